/* The stages of a round whose jobs and lists are ready. */
#pragma once

#include "cuda/prune/round.h"

typedef struct pxi_round {
    pxh_context *context;
    const pxi_gpu_piece *piece;
    pxi_gpu_task *tasks;
    pxi_gpu_job *jobs; /* one for each task, in host memory */
    pxi_round_arguments arguments;
    pxi_cell_grid grids[PXI_MAX_LEVELS]; /* by side; those that no job uses have no cells */
    int64_t bound_bytes, fused_bytes;    /* the most shared memory; 0 if no job needs the kernel */
    bool needs_seeds;
    int64_t positions, most_listed, exact_room;
} pxi_round;

PXI_INLINE int64_t pxi_round_tiles(const pxi_round *round)
{
    return (int64_t)round->arguments.tiles_across * round->arguments.tiles_down;
}

/* Runs the stages that apply, and returns once `arguments.results` is complete. */
pxh_status pxi_run_gpu_stages(pxi_round *work);

/* The last stage alone. */
pxh_status pxi_gpu_confirm(pxi_round *work);
