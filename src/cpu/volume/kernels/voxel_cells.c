#include "cpu/volume/kernels/voxel_cells.h"

#include "core/simd/simd.h"

/* Bytes are summed in 16 bits, and other integers in 32. Floats keep their magnitudes' sum too. */
PXI_INLINE void add_row(pxh_type type, const char *restrict row, int64_t width, double ground,
                        void *restrict sums)
{
    for (int64_t x = 0; x < width; x++) {
        if (type == PXH_UINT8) {
            ((uint16_t *)sums)[x] += ((const uint8_t *)row)[x];
        } else if (!pxi_type_is_float(type)) {
            ((int32_t *)sums)[x] +=
                type == PXH_INT16 ? ((const int16_t *)row)[x] : ((const uint16_t *)row)[x];
        } else {
            const double value = pxi_sample(row, x, type) - ground;
            ((double *)sums)[x] += value;
            ((double *)sums)[width + x] += fabs(value);
        }
    }
}

PXI_INLINE void shrink_type(pxh_type type, pxi_voxels voxels, int64_t count, double ground,
                            void *spare, float *cells)
{
    const int64_t width = voxels.size[PXI_X], side = width / count;
    const int64_t samples = side * voxels.size[PXI_Y] * voxels.size[PXI_Z];
    memset(spare, 0, (size_t)width * (type == PXH_UINT8 ? 2 : pxi_type_is_float(type) ? 16 : 4));
    for (int64_t z = 0; z < voxels.size[PXI_Z]; z++)
        for (int64_t y = 0; y < voxels.size[PXI_Y]; y++)
            add_row(type, pxi_voxel_at(&voxels, 0, y, z), width, ground, spare);
    for (int64_t cell = 0; cell < count; cell++) {
        int64_t whole = -samples * (int64_t)(pxi_type_is_float(type) ? 0 : ground);
        double sum = 0, magnitude = 0;
#pragma GCC unroll 1
        for (int64_t x = cell * side; x < (cell + 1) * side; x++) {
            if (pxi_type_is_float(type)) {
                sum += ((double *)spare)[x];
                magnitude += ((double *)spare)[width + x];
            } else {
                whole += type == PXH_UINT8 ? ((uint16_t *)spare)[x] : ((int32_t *)spare)[x];
            }
        }
        cells[cell] = !pxi_type_is_float(type)                      ? (float)whole
                      : magnitude > 0 && fabs(sum) < PXI_LEAST_CELL ? PXI_LEAST_CELL
                                                                    : (float)sum;
    }
}

static void shrink(const pxi_voxels *voxels, int64_t count, double ground, double *spare,
                   float *cells)
{
    PXI_FOR_PIXEL_TYPE(voxels->type, shrink_type, *voxels, count, ground, spare, cells);
}

/* Cells that are all 0 are truly so. That rejects a plain background, which rounding would not. */
PXI_INLINE pxi_cell_window describe(pxi_bound bound, const pxi_level_shape *shape,
                                    pxi_cell_sums sums)
{
    pxi_cell_window window = pxi_describe_cells(bound, shape, sums);
    window.error = ((sums.pivot == 0) & (sums.squares == 0)) ? 0 : window.error;
    return window;
}

PXI_INLINE void test_groups_by(pxi_bound bound, const pxi_volume_level *shared,
                               const int32_t *offsets, const float *cells, int64_t count,
                               float *restrict similarities)
{
    enum { VECTORS = 3, GROUPS = VECTORS * F32_LANES };
    const pxi_volume_level level = *shared;
    for (int64_t first = 0; first < count; first += GROUPS, cells += GROUPS) {
        vf32 pivots[VECTORS], sums[VECTORS] = {0}, squares[VECTORS] = {0}, dots[VECTORS] = {0};
        for (int i = 0; i < VECTORS; i++)
            pivots[i] = vf32_load(cells + offsets[0] + i * F32_LANES);
        for (int32_t tap = 1; tap < level.shape.taps; tap++) {
            const vf32 weight = vf32_splat(level.group_weights[tap]);
            const float *at = cells + offsets[tap];
#pragma GCC unroll 3
            for (int i = 0; i < VECTORS; i++) {
                const vf32 cell = vf32_load(at + i * F32_LANES) - pivots[i];
                sums[i] += cell;
                squares[i] = vf32_fma(cell, cell, squares[i]);
                dots[i] = vf32_fma(cell, weight, dots[i]);
            }
        }
        float lanes[3][GROUPS];
#pragma GCC unroll 3
        for (int i = 0; i < VECTORS; i++) {
            vf32_store(lanes[0] + i * F32_LANES, sums[i]);
            vf32_store(lanes[1] + i * F32_LANES, squares[i]);
            vf32_store(lanes[2] + i * F32_LANES, dots[i]);
        }
        for (int i = 0; i < GROUPS; i++) {
            const pxi_cell_sums own = {cells[offsets[0] + i], lanes[0][i], lanes[1][i]};
            similarities[first + i] =
                pxi_cell_similarity(bound, &level.shape, describe(bound, &level.shape, own),
                                    lanes[2][i], level.group_level, level.group_energy);
        }
    }
}

static void test_groups(const pxi_volume_level *level, const int32_t *offsets, const float *cells,
                        int64_t count, float *similarities)
{
    if (level->shape.bound == PXI_BOUND_DISTANCE)
        test_groups_by(PXI_BOUND_DISTANCE, level, offsets, cells, count, similarities);
    else
        test_groups_by(PXI_BOUND_CENTRED, level, offsets, cells, count, similarities);
}

PXI_INLINE void test_phases_by(pxi_bound bound, const pxi_volume_level *shared,
                               const int32_t *offsets, const float *cells,
                               float *restrict similarities)
{
    enum { VECTORS = F32_LANES > 8 ? 4 : 8, PHASES = VECTORS * F32_LANES };
    const pxi_volume_level level = *shared;
    for (int64_t first = 0; first < level.phases; first += PHASES) {
        pxi_cell_sums sums = {cells[offsets[0]], 0, 0};
        vf32 dots[VECTORS] = {0};
        for (int32_t tap = 1; tap < level.shape.taps; tap++) {
            const float cell = cells[offsets[tap]] - sums.pivot;
            const float *weights = level.weights + tap * level.phase_pitch + first;
            sums.sum += cell;
            sums.squares += cell * cell;
#pragma GCC unroll 8
            for (int i = 0; i < VECTORS; i++)
                dots[i] = vf32_fma(vf32_splat(cell), vf32_load(weights + i * F32_LANES), dots[i]);
        }
#pragma GCC unroll 8
        for (int i = 0; i < VECTORS; i++)
            vf32_store(similarities + first + i * F32_LANES, dots[i]);
        const pxi_cell_window window = describe(bound, &level.shape, sums);
        for (int64_t phase = first; phase < first + PHASES; phase++)
            similarities[phase] =
                pxi_cell_similarity(bound, &level.shape, window, similarities[phase],
                                    level.level[phase], level.energy[phase]);
    }
}

static void test_phases(const pxi_volume_level *level, const int32_t *offsets, const float *cells,
                        float *similarities)
{
    if (level->shape.bound == PXI_BOUND_DISTANCE)
        test_phases_by(PXI_BOUND_DISTANCE, level, offsets, cells, similarities);
    else
        test_phases_by(PXI_BOUND_CENTRED, level, offsets, cells, similarities);
}

const pxi_voxel_cells_kernels PXI_KERNEL_TABLE(voxel_cells) = {shrink, test_groups, test_phases};
