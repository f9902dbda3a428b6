/* One pass of the dense engine over a block of a volume, for C and CUDA alike.
 *
 * A pass takes every window's sums in one frame, as match/estimate.h describes. Voxels further than
 * `clip` from the pivot are unusable: they count as 0, and cost the other windows no accuracy. A
 * window that the pass cannot vouch for stays pending, for a later pass or an exact score. */
#pragma once

#include "match/estimate.h"
#include "volume/voxels.h"

/* Stands in place of a score. Neither zncc nor ssd can have this value. */
#define PXI_PENDING (-INFINITY)

typedef struct pxi_volume_window {
    pxi_score score;
    int32_t index; /* among the task's positions */
} pxi_volume_window;

/* Scores to work out: a map of estimates, or the exact scores of a list of windows. */
typedef struct pxi_volume_task {
    pxi_voxels voxels; /* on the device, aligned, with neighbours along x side by side */
    int64_t positions[PXI_AXES];
    pxi_voxels map;             /* likewise; unused if there is a list */
    pxi_volume_window *windows; /* in host memory and in the order of their indices, or NULL */
    int64_t count;              /* of the windows, or of the map's positions */
    bool is_fresh;              /* the map is unwritten, so all of it is pending */
} pxi_volume_task;

/* What a pass sums over each window: u * v, u^2, u, and a flag for each unusable voxel. */
typedef enum pxi_volume_sum {
    PXI_CROSS,
    PXI_SQUARES,
    PXI_VALUES,
    PXI_UNUSABLE,
    PXI_VOLUME_SUMS,
} pxi_volume_sum;

/* Of u, over the usable voxels of the block. */
typedef struct pxi_volume_totals {
    double squares, squared_squares, peak;
    int32_t has_unusable;
} pxi_volume_totals;

PXI_INLINE void pxi_add_totals(pxi_volume_totals *totals, pxi_volume_totals more)
{
    totals->squares += more.squares;
    totals->squared_squares += more.squared_squares;
    totals->peak = pxi_greater(more.peak, totals->peak);
    totals->has_unusable |= more.has_unusable;
}

/* The windows that a pass leaves pending. */
typedef struct pxi_pending {
    unsigned long long count;
    unsigned long long greatest_key;
} pxi_pending;

PXI_INLINE void pxi_add_pending(pxi_pending *pending, pxi_pending more)
{
    pending->count += more.count;
    if (more.greatest_key > pending->greatest_key)
        pending->greatest_key = more.greatest_key;
}

typedef struct pxi_volume_pass {
    pxi_frame frame;
    double clip;
    bool unusable_is_nan; /* only NaN and infinity are unusable */
    pxi_score flat;       /* of a window that holds the pivot alone; used if `clip` is 0 */
    uint32_t number;      /* of earlier passes over the block */

    /* From pxi_complete_pass. */
    pxi_estimator estimator;
    bool has_unusable;
} pxi_volume_pass;

/* Turns a voxel into u, and says whether it is usable. */
PXI_INLINE bool pxi_frame_voxel(double scale, double pivot, double clip, double *value)
{
    const double u = *value * scale - pivot;
    const bool is_usable = fabs(u) <= clip;
    *value = is_usable ? u : 0;
    return is_usable;
}

/* The pending window with the greatest key lends the next pass its frame. That choice is scattered,
 * yet does not depend on the order of the work. The low half of a key is the index. */
PXI_INLINE unsigned long long pxi_pending_key(const pxi_volume_pass *pass, int32_t index)
{
    uint32_t bits = ((uint32_t)index + 1) * 0x9E3779B1U + pass->number * 0x632BE5ABU;
    bits = (bits ^ bits >> 15) * 0x85EBCA6BU;
    return (unsigned long long)bits << 32 | (uint32_t)index;
}

/* The score of a window that is pending. `estimate` is NaN if it is uncertain, or if only an exact
 * score will do. */
PXI_INLINE pxi_score pxi_resolve_window(const pxi_scoring *scoring, const pxi_volume_pass *pass,
                                        const pxi_window_sums *sums, bool is_unusable,
                                        double estimate)
{
    pxi_score score = {PXI_PENDING, NAN};
    if (is_unusable) {
        score.value = pass->unusable_is_nan ? NAN : PXI_PENDING;
    } else if (pass->clip == 0) {
        score = pass->flat;
    } else if (estimate == estimate) {
        score.value = estimate;
    } else if (pxi_frame_is_exact(scoring, &pass->frame)) {
        const pxi_integer_sums whole = pxi_undo_pivots(scoring, &pass->frame, sums);
        score = pxi_score_of_integers(scoring, &whole);
    }
    return score;
}

/* How many of the task's windows have a lesser index. */
PXI_INLINE int64_t pxi_count_windows_before(const pxi_volume_task *task, int32_t index)
{
    int64_t low = 0, high = task->count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (task->windows[middle].index < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

PXI_INLINE double pxi_load_score(const pxi_voxels *map, const char *from)
{
    return map->type == PXH_FLOAT32 ? *(const float *)from : *(const double *)from;
}

PXI_INLINE void pxi_store_score(const pxi_voxels *map, char *to, double score)
{
    if (map->type == PXH_FLOAT32)
        *(float *)to = (float)score;
    else
        *(double *)to = score;
}
