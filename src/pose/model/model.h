/* What a template holds for the correlation pose search and for `subpixel`. docs/poses.md explains
 * the search. */
#pragma once

#include "match/template.h"
#include "pose/detect/scan.h"
#include "pose/model/texture.h"
#include "pose/refine/point_fit.h"

/* Cells come in sizes 0, 1, 2..., whose sides are 1, 1.5, 2, 3, 4, 6... pixels. */
enum { PXI_CELL_SIZES = 48, PXI_MAX_STAGES = PXI_CELL_SIZES / 2 + 1 };

PXI_INLINE double pxi_cell_side(int size)
{
    return (double)((int64_t)(2 + size % 2) << size / 2) / 2;
}

/* A fit of one of the model's point sets to cells of one size. */
typedef struct pxi_stage {
    int32_t size, points;
} pxi_stage;

/* One step of scale: its coarse templates, and the fits that their seeds go through. */
typedef struct pxi_scale_level {
    double log_scale, spacing; /* which is the same in angle, log scale and log stretch */
    int32_t size;              /* of the cells that it scans */
    float inset;               /* in cells; negative if the template is extended past its border */
    float resolved;            /* as in pxi_sites */
    float closeness; /* the least correlation of a coarse template with a pose that it stands for */
    int32_t first_coarse, coarse_count, reach_x, reach_y, most_taps;
    bool is_firm; /* its cells show much of the template and fix every freedom, so fits do not stray
                   */
    int32_t stage_count; /* after them comes the fit to the pixels */
    pxi_stage stages[PXI_MAX_STAGES];
    int32_t texture;
    float pixel_inset;
} pxi_scale_level;

/* A texel is (t * scale - pivot) / unit, with the scale and pivots of the pattern's scoring. */
typedef struct pxi_model {
    pxi_attachment attachment;
    pxi_texture textures[PXI_TEXTURES]; /* only those in use have texels */
    double unit;
    float grey[PXH_MAX_CHANNELS]; /* the mix of channels that keeps the most contrast */
    float radius, anchor_u, anchor_v;
    bool is_wiry;               /* most of its pixels lie on its edge */
    pxh_range solid_u, solid_v; /* the box around the mask */
    pxi_pose_bounds bounds;
    unsigned held; /* a bit for each freedom that the ranges fix */

    /* The rest is for poses alone. */
    float inner_share; /* of the variance, more than a pixel within the border */
    pxi_scale_level *levels;
    pxi_coarse_template *coarse;
    pxi_tap *taps;
    pxi_point_set *point_sets;
    float *point_values;
    size_t level_count, coarse_count, tap_count, point_set_count, point_value_count;
} pxi_model;

/* Builds it on first use; the template owns it. */
pxh_status pxi_template_model(pxh_context *context, const pxh_template *templ,
                              const pxi_model **model);

/* NULL if there is none yet. A template of the pose matcher has one from the start. */
const pxi_model *pxi_pose_model(const pxh_template *templ);

/* The correlation to expect in a part of the template that holds `share` of its variance, from a
 * copy that scores a quarter of the way from `threshold` to 1 and has all of its error there. */
PXI_INLINE float pxi_partial_score(double threshold, double share)
{
    const double score = threshold + (1 - threshold) / 4;
    return (float)sqrt(share / (share + 1 / (score * score) - 1 + 1e-9));
}

/* Scores take the pixels that lie wholly on the template, since the others blend with the
 * background. `cell` is a pixel's size in the template's. */
PXI_INLINE float pxi_scoring_inset(const pxi_model *model, double cell)
{
    return model->is_wiry ? PXI_LEAST_INSET : (float)(fmax(cell, 1) / 2 - 0.03);
}
