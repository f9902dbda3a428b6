/* The bound of match/bounds.h, on cells that are cuboids of voxels. */
#pragma once

#include "core/isa.h"
#include "match/bounds.h"
#include "volume/voxels.h"

enum {
    PXI_MAX_VOXEL_CELL_SIDE = 16,
    PXI_GROUPS_AT_ONCE = 48, /* kernels may read and write whole multiples of these two */
    PXI_PHASES_AT_ONCE = 64,
};

/* No float cell is nearer to 0 than this, unless every voxel in it equals the ground. */
#define PXI_LEAST_CELL 0x1p-60F

/* The template's cells at one size. Weights sum to zero over the taps. */
typedef struct pxi_volume_level {
    pxi_level_shape shape;
    int64_t side[PXI_AXES];
    int64_t reach[PXI_AXES]; /* every tap lies within this many cells */
    int32_t *taps;           /* indices within `reach` */
    int64_t phases, phase_pitch;

    float *group_weights; /* [tap]: the phases' mean */
    float group_level, group_energy;
    float *weights;                         /* [tap][phase_pitch] */
    float *level, *energy, *share, *spread; /* [phase_pitch] */
} pxi_volume_level;

typedef struct pxi_voxel_cells_kernels {
    /* Sums the voxels, less the ground, into a row of `count` cells. `voxels` is one cell high and
     * deep, and `spare` has room for twice its width. */
    void (*shrink)(const pxi_voxels *voxels, int64_t count, double ground, double *spare,
                   float *cells);

    /* The cell similarity to the phases' mean, for the groups at `count` neighbouring cells. A
     * group's taps lie at `offsets` from its cell. */
    void (*test_groups)(const pxi_volume_level *level, const int32_t *offsets, const float *cells,
                        int64_t count, float *similarities);

    /* One group's cell similarity to each phase. */
    void (*test_phases)(const pxi_volume_level *level, const int32_t *offsets, const float *cells,
                        float *similarities);
} pxi_voxel_cells_kernels;

PXI_DECLARE_KERNELS(voxel_cells);
