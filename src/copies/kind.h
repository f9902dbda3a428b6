/* Telling from its pixels what a template shows. */
#pragma once

#include "copies/grey_levels.h"
#include "match/template.h"

typedef struct pxi_appearance {
    pxh_kind kind;
    pxi_grey_levels levels;
    pxi_ink ink; /* of a glyph */
    /* The channels whose luma shows the figure: all, or one if its colours are alike in luma. */
    int64_t first_channel, channel_count;
} pxi_appearance;

pxh_status pxi_classify(pxh_context *context, const pxh_template *templ,
                        pxi_appearance *appearance);

/* The template's own pixels and mask, whatever its matcher scores. */
PXI_INLINE const pxi_pattern *pxi_colours_of(const pxh_template *templ)
{
    return templ->pattern.scoring.is_glyph ? &templ->colours : &templ->pattern;
}
