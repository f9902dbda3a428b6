/* One round of searches: a few launches for them all, and one wait. */
#pragma once

#include "cuda/dense/dense.h"

/* A search's progress on one piece of the view. */
typedef struct pxi_gpu_task {
    pxi_search *search;
    pxi_aim aim;
    bool is_dense, has_tile_peaks;
    bool rescores_uncertain; /* those of a map have been found to matter */
    int64_t exact_room;      /* if not 0, its map is exact, and has at most this many candidates */
    double threshold;        /* these two may be ahead of the search's own */
    pxi_candidate last_needed; /* in the image's coordinates */

    /* The latest round's results, in the view's coordinates and the host's scratch. */
    pxi_gpu_plan plan;
    double bound_cost; /* as predicted; 0 without the cell bound */
    bool gave_up;
    pxi_candidate *found;
    size_t found_count;
} pxi_gpu_task;

typedef struct pxi_gpu_piece {
    pxh_image pixels; /* from pxi_gpu_pixels */
    int64_t x, y;     /* where they lie in the view */
    pxh_rect wanted;  /* positions, in the view */
} pxi_gpu_piece;

/* Takes up to PXI_MAX_JOBS tasks that have their plans, and that each want some of the piece. If
 * `overflowed`, there was too much to list and there are no results. */
pxh_status pxi_run_round(pxh_context *context, const pxi_gpu_piece *piece, pxi_gpu_task *tasks,
                         size_t count, bool *overflowed);

/* Float estimates of extreme scores would overflow, and leave every window a candidate. */
PXI_INLINE pxh_type pxi_estimate_type(const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    return !pxi_is_cosine(scoring->method) && !pxi_suits_float_bounds(&templ->pattern)
               ? PXH_FLOAT64
               : PXH_FLOAT32;
}
