/* What a template holds for poses and for `subpixel`. docs/poses.md explains the search. */
#pragma once

#include "match/template.h"
#include "pose/detect/scan.h"
#include "pose/model/texture.h"
#include "pose/pose.h"

/* Textures come blurred by 1, 1.5, 2, 3, 4, 6... template pixels: first in grey, then with the
 * template's own planes. The last holds a glyph's colours. */
enum {
    PXI_BLURS = 32,
    PXI_GREY_TEXTURES = 0,
    PXI_FULL_TEXTURES = PXI_BLURS,
    PXI_TINT_TEXTURE = 2 * PXI_BLURS,
    PXI_TEXTURES,
    PXI_MAX_STAGES = 16,
};

/* A fit at one cell size. */
typedef struct pxi_stage {
    int64_t side;
    int32_t texture;
    float inset;
    bool is_quick; /* the other stages skip rows, except for the last */
    float share;   /* of the template's variance that it surely sees */
    float detail;  /* the share that is too fine for it */
} pxi_stage;

/* One step of scale: its probes, and the fits that their seeds go through. */
typedef struct pxi_scale_level {
    double log_scale, step; /* the step is the same in angle and in log scale */
    int64_t side;
    float share;
    float closeness; /* the least correlation of a probe with a pose that it stands for */
    int32_t first_probe, probes, reach_x, reach_y, most_taps;
    int32_t stages; /* two or more; the last is at full resolution, on all planes */
    pxi_stage stage[PXI_MAX_STAGES];
} pxi_scale_level;

/* A texel is (t * scale - pivot) / unit, with the scale and pivots of the pattern's scoring. */
typedef struct pxi_model {
    pxi_attachment attachment;
    pxi_texture textures[PXI_TEXTURES]; /* only those in use have texels */
    double unit;
    float grey[PXH_MAX_CHANNELS]; /* the mix of channels that keeps the most contrast */
    float radius, anchor_u, anchor_v;
    bool is_wiry;               /* most of its pixels lie on its edge */
    pxh_range solid_u, solid_v; /* the box around the mask... */
    double reach;               /* ...and how far its furthest corner is from the centre */

    /* The rest is for poses alone. */
    pxh_range angle, log_scale; /* a full turn is unbounded */
    pxi_scale_level *levels;
    pxi_coarse_template *probes;
    pxi_tap *taps;
    size_t level_count, probe_count, tap_count;
} pxi_model;

/* Builds it on first use; the template owns it. */
pxh_status pxi_template_model(pxh_context *context, const pxh_template *templ,
                              const pxi_model **model);

/* NULL if there is none yet. A template with poses has one from the start. */
const pxi_model *pxi_pose_model(const pxh_template *templ);

/* The least correlation in a part of the template that holds `share` of its variance, for a copy
 * that scores a quarter of the way from `threshold` to 1 and has nearly all of its error in that
 * part. */
PXI_INLINE float pxi_coarse_need(double threshold, double share)
{
    const double score = threshold + (1 - threshold) / 4, error = 0.9 * (1 / (score * score) - 1);
    return (float)(0.99 * sqrt(share / (share + error + 1e-9)));
}

/* Scores take the pixels that lie wholly on the template, since the others blend with the
 * background. `cell` is a pixel's size in the template's. */
PXI_INLINE float pxi_scoring_inset(const pxi_model *model, double cell)
{
    return model->is_wiry ? PXI_LEAST_INSET : (float)(fmax(cell, 1) / 2 - 0.03);
}
