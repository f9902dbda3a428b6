/* A template as shape matching holds it, and the matcher. docs/shapes.md gives the method. */
#pragma once

#include "match/matcher.h"
#include "pose/pose.h"
#include "shape/backend.h"

extern const pxi_matcher pxi_shape_matcher;

/* One of the template's edge points, in the pixels of its pxi_shape_picture. */
typedef struct pxi_outline_point {
    int32_t x, y;
    uint32_t word;    /* as in an edge map */
    int16_t strength; /* the word's, less the typical one */
    bool has_sign;
} pxi_outline_point;

PXI_INLINE pxh_point pxi_crest_of(pxi_outline_point point)
{
    const double offset = pxi_edge_byte(point.word, 2) / (PXI_OFFSET_UNIT * PXI_NORMAL_UNIT);
    return (pxh_point){point.x + offset * pxi_edge_byte(point.word, 0),
                       point.y + offset * pxi_edge_byte(point.word, 1)};
}

typedef struct pxi_outline {
    pxi_outline_point *points; /* chain after chain, in the context's scratch */
    int32_t count;
    int32_t template_factor, image_factor; /* by which each is shrunk */
    pxi_edge_limits limits;                /* for images */
    pxi_source reading;                    /* the scale and pivots for images */
} pxi_outline;

typedef struct pxi_shape {
    pxi_attachment attachment;
    pxi_shape_model model;
    pxi_outline outline; /* without its points */
    pxh_point anchor;    /* in template coordinates */

    /* For each pixel of the shrunk template in `box`, whose anchor is at (0, 0): the directions of
     * the points nearby, as in pxi_edge_directions. */
    uint16_t *nearby;
    pxh_rect box;
} pxi_shape;

/* What a map does to normals, but for their length. */
PXI_INLINE pxi_linear pxi_normal_map(pxi_linear map)
{
    const pxi_linear inverse = pxi_invert(map);
    return (pxi_linear){inverse.xu, inverse.yu, inverse.xv, inverse.yv};
}

/* NULL unless the template's method is PXH_SHAPE. */
const pxi_shape *pxi_shape_of(const pxh_template *templ);

/* ---- outline.c ---- */

/* Chooses the template's edge points, or refuses a template that has too few. */
pxh_status pxi_find_outline(pxh_context *context, const pxh_template_options *options,
                            const pxh_template *templ, pxi_outline *outline);

/* ---- model.c ---- */

/* Fills in the rest of a zeroed shape. Its arrays are the shape's to free, even after a failure. */
pxh_status pxi_build_shape(const pxh_template *templ, pxh_polarity polarity,
                           const pxi_outline *outline, pxi_shape *shape);

/* One of the model's points, in template coordinates. */
pxh_edge pxi_shape_point(const pxi_shape *shape, int32_t index);

/* ---- grid.c ---- */

/* Sets the axes, readings, levels and reach of a model whose radius is set, or refuses the ranges.
 * No point is further than `half_width` from the anchor along u. */
pxh_status pxi_plan_grid(const pxi_ranges *ranges, pxh_polarity polarity, double half_width,
                         pxi_shape_model *model);

/* ---- view.c ---- */

/* The edges of a rectangle of the image, in the device's scratch. */
typedef struct pxi_shape_view {
    pxh_rect rect; /* in working pixels from the area's corner; it starts on a tile */
    pxi_edge_job edges;
} pxi_shape_view;

/* How far from the working pixels that are wanted a view may read. */
enum { PXI_VIEW_MARGIN = 2 * PXI_TILE + PXI_EDGE_HALO };

/* Finds edges that are those of the whole area wherever they lie in `wanted`, which is in working
 * pixels and meets the area. The part holds the pixels that this needs. */
pxh_status pxi_open_view(pxh_context *context, const pxi_shape *shape, const pxi_scope *scope,
                         pxh_rect wanted, pxi_shape_view *view);

/* Sets the positions of a scan that has its model and top level, and makes its planes. */
pxh_status pxi_prepare_scan(pxh_context *context, const pxi_shape_view *view, pxh_rect positions,
                            pxi_shape_scan *scan);

/* ---- peaks.c ---- */

/* Starts a fit from each peak that no neighbour beats. The fits are in the context's scratch. */
pxh_status pxi_choose_seeds(pxh_context *context, const pxi_shape_model *model,
                            const pxi_shape_peaks *peaks, pxi_shape_fit **fits, size_t *count);

/* ---- search.c ---- */

/* The matcher's `margin` and `search`. */
int64_t pxi_shape_margin(const pxh_template *templ);
pxh_status pxi_search_shapes(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                             size_t count, pxh_hits *hits);

/* ---- duplicates.c ---- */

/* The matcher's `select`. */
pxh_status pxi_select_shapes(const pxh_template *templ, const pxh_find_options *options,
                             pxh_hits *candidates);

/* ---- trace.c ---- */

/* Fills a traced edge for each of the model's points. The image is checked, and holds just the
 * template's channels. */
pxh_status pxi_trace_shape(pxh_context *context, const pxh_image *image, const pxi_shape *shape,
                           const pxh_hit *hit, pxh_edge *edges);
