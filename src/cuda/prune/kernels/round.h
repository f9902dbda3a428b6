/* The arguments of the kernels that search.
 *
 * A round runs many searches of one image, each as a job, with one launch of each kernel. The cell
 * bound, or a dense engine's estimates, list candidates: positions that may reach the threshold.
 * The last kernel confirms them by their exact scores, and gives those that hold to the host. */
#pragma once

#include "cuda/dense/kernels/dense.h"
#include "match/levels.h"
#include "match/search.h"

enum {
    PXI_MAX_JOBS = 1024,
    PXI_PINNED_CANDIDATES = 1 << 15,
    PXI_CELL_BOUND_SIDE = PXI_TILE_WIDTH, /* a block's positions each way: two tiles */
    PXI_CELL_BOUND_THREADS = 256,
    PXI_CELL_THREADS = 128,
    PXI_CONFIRM_THREADS = 256, /* a warp for each neighbour */
    PXI_ALL_NEIGHBOURS = 255,
};

typedef enum pxi_aim {
    PXI_AIM_ALL,        /* every candidate */
    PXI_AIM_BEST,       /* the best position, so any score raises the threshold */
    PXI_AIM_TILE_PEAKS, /* a good candidate from each tile, to set a threshold by */
} pxi_aim;

typedef struct pxi_cell_grid {
    float *cells;
    int32_t side, columns, rows;
    int32_t pitch; /* a multiple of 4, padded with zeros */
} pxi_cell_grid;

typedef struct pxi_gpu_job {
    pxh_image image;
    pxi_aim aim;
    pxh_rect wanted;
    double threshold, tolerance;
    pxi_candidate last_needed;       /* no candidate after this one can become a hit */
    int32_t frame_height, first_row; /* of a stack of frames, and of the image in that; or 0 */
    pxi_gpu_pattern pattern, colours;
    pxi_fused_template fused;

    pxi_cell_grid grid; /* no cells: the search is dense */
    pxi_level level;
    /* Costs in nanoseconds: of testing a group against four directions, of confirming a candidate,
     * and the most that is worth spending. That is for a tile if the fused kernel can take it, and
     * otherwise for the whole search. */
    float quad_cost, candidate_cost, budget;

    /* If its estimates leave more windows than this to score, the job gives up. 0: it never does.
     */
    uint32_t most_windows;

    /* Two hits share fewer pixels than this. It is more than the template has unless the card may
     * suppress the job's candidates. No two hits then lie in one bin. */
    int32_t least_shared, bin_width, bin_height;
    int32_t defers_from; /* in a list this long, estimated peaks pass unscored. 0: they never do */
} pxi_gpu_job;

/* Up to 32 positions in a row. */
typedef struct pxi_candidate_run {
    double most; /* no similarity among them is greater */
    int32_t x, y;
    uint32_t bits;
    uint16_t job;
    uint16_t neighbours; /* the neighbours that may beat one of them, a bit each in reading order */
} pxi_candidate_run;

typedef struct pxi_confirmed {
    pxi_candidate candidate;
    int32_t job;
    uint16_t neighbours; /* of a deferred one, as in its run */
    bool is_deferred;    /* it has not been scored, and its similarity is an upper bound */
} pxi_confirmed;

typedef struct pxi_job_counters {
    unsigned long long threshold; /* as pxi_order_key; 0 until it is raised */
    double uncertain_limit; /* 0, or above the similarity of any window that a map left uncertain */
    uint32_t seed;          /* the greatest key of a seed so far, with its sign flipped */
    float spent;
    uint32_t gave_up;         /* too much survived a stage, so the job's list is incomplete */
    uint32_t windows;         /* counted only if there is a `most_windows` */
    uint32_t dense_positions; /* those that the bounds left to a dense engine */
} pxi_job_counters;

/* They are zero between rounds. Counts go on past their lists' capacities. */
typedef struct pxi_round_counters {
    unsigned long long candidates, confirmed, deferred; /* the last are among the confirmed */
    uint32_t dense_tiles, blocks_done;
    pxi_job_counters jobs[PXI_MAX_JOBS];
} pxi_round_counters;

/* What a round gives the host, in pinned memory. */
typedef struct pxi_round_results {
    pxi_round_counters counters;
    pxi_confirmed confirmed[PXI_PINNED_CANDIDATES];
} pxi_round_results;

typedef struct pxi_round_arguments {
    int32_t tiles_across, tiles_down; /* an even number down */
    int32_t job_count;
    int32_t capacity, confirmed_capacity; /* of the two lists */
    pxi_round_counters *counters;
    pxi_candidate_run *candidates;
    pxi_confirmed *confirmed;
    pxi_round_results *results;
    int32_t selects_from;       /* a list this long, or with any deferred, stays on the card */
    volatile uint64_t *mailbox; /* is posted once `results` is complete */

    /* The tiles that the bound leaves to the fused kernel, each as job * tiles + tile. NULL in a
     * round without the bound, where the kernel takes them all. */
    int32_t *dense_tiles;
    float *cell_similarities; /* [block][group], kept by the seeding of a lone job; else NULL */

    pxh_image map; /* for the kernels of peaks.cu: the scores of this job */
    int32_t map_job;
    double map_error;

    const pxi_gpu_job *jobs; /* NULL if there is only this one: */
    pxi_gpu_job job;
} pxi_round_arguments;

typedef struct pxi_cell_arguments {
    pxh_image image;
    pxi_cell_grid grid;
} pxi_cell_arguments;

/* Whether the confirmed candidates go to selection.cu, and not yet to the host. */
PXI_INLINE bool pxi_stays_on_card(const pxi_round_arguments *round, uint64_t confirmed,
                                  uint64_t deferred)
{
    return deferred > 0 || confirmed >= (uint64_t)round->selects_from;
}

/* Keys are ordered as their numbers are, and none is 0. */
PXI_INLINE uint64_t pxi_order_key(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

PXI_INLINE double pxi_raised_threshold(double threshold, uint64_t key)
{
    const uint64_t bits = key >> 63 ? key & INT64_MAX : ~key;
    double raised = 0;
    memcpy(&raised, &bits, sizeof raised);
    return key && raised > threshold ? raised : threshold;
}

/* The cells in a row that a block's groups cover, rounded up to fours. */
PXI_INLINE int pxi_cell_bound_width(const pxi_level_shape *shape)
{
    return PXI_CELL_BOUND_SIDE / shape->side + (shape->columns + 3) / 4 * 4;
}

/* Their pitch in shared memory. The rows that one warp reads fall in different banks. */
PXI_INLINE int pxi_cell_bound_pitch(const pxi_level_shape *shape)
{
    const int groups = PXI_CELL_BOUND_SIDE / shape->side;
    return groups < 32 ? groups + (shape->columns + 31) / 32 * 32 : pxi_cell_bound_width(shape);
}

PXI_INLINE int pxi_cell_bound_cell_count(const pxi_level_shape *shape)
{
    return pxi_cell_bound_pitch(shape) * (PXI_CELL_BOUND_SIDE / shape->side + shape->rows - 1);
}

/* Whether the taps are whole rows, long enough for four groups side by side to share most cells. */
PXI_INLINE bool pxi_has_tap_rows(const pxi_level_shape *shape)
{
    return shape->taps == shape->columns * shape->rows && shape->columns > 4;
}

/* Whole rows of weights are padded to fours with zeros. */
PXI_INLINE int pxi_cell_bound_weight_count(const pxi_level_shape *shape)
{
    return pxi_has_tap_rows(shape) ? (shape->columns + 3) / 4 * 4 * shape->rows : shape->taps;
}

/* A block's shared memory: cells, weights, the taps' offsets, bound thresholds, a list of
 * groups and, if a quarter holds several phases, another. */
PXI_INLINE int pxi_cell_bound_bytes(const pxi_level_shape *shape)
{
    const int groups = PXI_CELL_BOUND_SIDE / shape->side;
    return 4 * (pxi_cell_bound_cell_count(shape) + pxi_cell_bound_weight_count(shape) +
                shape->taps + shape->side * shape->side) +
           2 * groups * groups * (shape->side > 2 ? 2 : 1);
}
