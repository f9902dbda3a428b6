/* The arguments of the kernels that search.
 *
 * A round runs many searches of one image. Bounds or estimates name contenders, which may reach the
 * threshold; the judge scores those exactly, and reports the candidates among them. */
#pragma once

#include "cuda/dense/kernels/dense.h"
#include "match/levels.h"
#include "match/search.h"

enum {
    PXI_MAX_JOBS = 1024,
    PXI_REPORTED_FINDS = 1 << 15,
    PXI_SWEEP_SIDE = PXI_TILE_WIDTH, /* a block's positions each way: two tiles */
    PXI_SWEEP_THREADS = 256,
    PXI_CELL_THREADS = 128,
    PXI_JUDGE_THREADS = 256, /* a warp for each neighbour */
    PXI_ALL_NEIGHBOURS = 255,
};

typedef enum pxi_aim {
    PXI_AIM_ALL,    /* every candidate */
    PXI_AIM_BEST,   /* the best position, so any score raises the threshold */
    PXI_AIM_SURVEY, /* a good candidate from each tile, to set a threshold by */
} pxi_aim;

typedef struct pxi_cell_grid {
    float *cells;
    int32_t side, columns, rows;
} pxi_cell_grid;

typedef struct pxi_gpu_job {
    pxi_aim aim;
    pxh_rect wanted;
    double threshold, tolerance;
    pxi_candidate last_needed; /* may itself be needed */
    pxi_gpu_pattern pattern, colours;
    pxi_fused_template fused;

    pxi_cell_grid grid; /* no cells: the search is dense */
    pxi_level level;
    /* Nanoseconds: to test a group's phases, to judge a contender, and the most that is worth
     * spending on a tile if the fused kernel can take it, else on the whole search. */
    float group_time, contender_time, budget;
} pxi_gpu_job;

/* Up to 32 positions in a row. */
typedef struct pxi_contender {
    double most; /* no similarity among them is greater */
    int32_t x, y;
    uint32_t bits;
    uint16_t job;
    uint16_t rivals; /* the neighbours that may beat one of them, a bit each in reading order */
} pxi_contender;

typedef struct pxi_find {
    pxi_candidate candidate;
    int64_t job;
} pxi_find;

typedef struct pxi_job_tally {
    unsigned long long threshold; /* as pxi_order_key; 0 until it is raised */
    unsigned long long seed;      /* the same, for the closest seed so far */
    double doubt_limit; /* 0, or above the similarity of any window that a map left doubtful */
    float spent;
    uint32_t gave_up;     /* too much survived the bounds, and the job's finds are not all there */
    uint32_t dense_tiles; /* those that the bounds left to a dense engine */
} pxi_job_tally;

/* Zero between rounds. Counts go on past their lists' capacities. */
typedef struct pxi_tally {
    unsigned long long contenders, finds;
    uint32_t blocks_done;
    pxi_job_tally jobs[PXI_MAX_JOBS];
} pxi_tally;

/* In pinned host memory. */
typedef struct pxi_report {
    pxi_tally tally;
    pxi_find finds[PXI_REPORTED_FINDS];
} pxi_report;

typedef struct pxi_round_arguments {
    pxh_image image;
    int32_t tiles_across, tiles_down; /* an even number down */
    int32_t job_count, capacity;
    pxi_tally *tally;
    pxi_contender *contenders;
    pxi_find *finds; /* those past the report's */
    pxi_report *report;
    volatile uint64_t *mailbox; /* is posted once the report is complete */
    uint8_t *is_dense;          /* [job][tile]: the bounds left it to the fused kernel */
    float *closeness;           /* [block][group], kept by the seeding of a lone job; else NULL */

    pxh_image map; /* for collect_map_peaks: the scores of this job */
    int32_t map_job;
    int32_t map_fineness; /* they are this many times closer than an estimate need be */

    const pxi_gpu_job *jobs; /* NULL if there is only this one: */
    pxi_gpu_job job;
} pxi_round_arguments;

typedef struct pxi_cell_arguments {
    pxh_image image;
    pxi_cell_grid grid;
} pxi_cell_arguments;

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

/* A sweep block's cells in shared memory. The rows that one warp reads fall in different banks. */
PXI_INLINE int pxi_sweep_pitch(const pxi_level_shape *shape)
{
    const int groups = PXI_SWEEP_SIDE / shape->side;
    return groups + (groups < 32 ? (shape->columns + 30) / 32 * 32 : shape->columns - 1);
}

PXI_INLINE int pxi_sweep_cell_count(const pxi_level_shape *shape)
{
    return pxi_sweep_pitch(shape) * (PXI_SWEEP_SIDE / shape->side + shape->rows - 1);
}

/* Whether the taps are whole rows, enough that four groups in a column share a cell. */
PXI_INLINE bool pxi_has_tap_rows(const pxi_level_shape *shape)
{
    return shape->taps == shape->columns * shape->rows && shape->rows >= 4;
}

/* The weights that those four groups give each of their cells. */
PXI_INLINE int pxi_sweep_stack_count(const pxi_level_shape *shape)
{
    return pxi_has_tap_rows(shape) ? shape->columns * (shape->rows + 3) : 0;
}

/* Stacked weights, taps, cells, needs and surviving groups. */
PXI_INLINE int pxi_sweep_bytes(const pxi_level_shape *shape)
{
    const int groups = PXI_SWEEP_SIDE / shape->side;
    return 16 * pxi_sweep_stack_count(shape) + 8 * shape->taps + 4 * pxi_sweep_cell_count(shape) +
           4 * shape->side * shape->side + 2 * groups * groups;
}
