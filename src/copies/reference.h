/* What a template holds for finding its copies. docs/copies.md gives the rules.
 *
 * A search for copies has two steps. A matcher proposes candidates at a threshold that copies
 * reach, and verification compares each candidate with the template by the rule for its kind. */
#pragma once

#include "copies/kind.h"
#include "copies/pairs.h"
#include "copies/raster.h"

/* One search for candidates. */
typedef struct pxi_proposer {
    const pxh_template
        *templ;       /* the template itself, or one made from it that the reference owns */
    double threshold; /* a similarity */
} pxi_proposer;

/* A glyph's first searches the image's distances from its ink, and any second one its pixels. */
enum { PXI_MOST_PROPOSERS = 2 };

/* A swatch's copies differ from it by at most this root mean square, in levels. Video and JPEG move
 * a colour by up to 3, and neighbouring greys of a theme are 6 or more apart. */
#define PXI_SWATCH_TOLERANCE 5.0

typedef struct pxi_reference {
    pxi_attachment attachment;
    const pxh_template *templ;
    pxi_appearance appearance;
    pxi_proposer proposers[PXI_MOST_PROPOSERS];
    int proposer_count;
    pxi_pairs pairs; /* for the first proposer's candidates */

    /* Planes, which a swatch lacks. Hidden cells and margins continue the cells beside them. */
    pxi_raster raster;
    float *figure;   /* the luma, or a glyph's alpha from 0 to 255 */
    float *channels; /* one plane each; a drawn template alone has them */
    float *weights;  /* 1, but 0 where hidden, and less along the outline, where the ground shows */
    float blur;      /* as pxi_read_cells gives it */
    float range;     /* of the figure */
    float ground;    /* the commonest level of a drawn figure */
} pxi_reference;

/* Makes it on first use. It lasts as long as the template. */
pxh_status pxi_reference_of(pxh_context *context, const pxh_template *templ,
                            const pxi_reference **reference);

/* Whether a glyph is black, grey or white. */
bool pxi_ink_is_neutral(const pxi_reference *reference);
