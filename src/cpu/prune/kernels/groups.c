#include "cpu/prune/kernels/groups.h"

#include <float.h>

#include "core/simd/simd.h"

enum { BATCH = VECTOR_REGISTERS / 8 };

static const vi32 lane_numbers = {EACH_F32_LANE(LANE_NUMBER, 0)};

PXI_INLINE float least_lane(vf32 values)
{
    float least = values[0];
    for (int lane = 1; lane < F32_LANES; lane++)
        least = values[lane] < least ? values[lane] : least;
    return least;
}

/* The need, widened by each spread. */
PXI_INLINE vf32 widen_needs(pxi_bound bound, const float *needs, const float *spreads)
{
    float widened[F32_LANES];
#pragma GCC unroll 1
    for (int i = 0; i < F32_LANES; i++) {
        const float wide = pxi_widen_threshold(bound, needs[i], spreads[i]);
        /* Flat cells can be rejected wherever each phase can reject them. */
        widened[i] = needs[i] >= -FLT_MAX ? (wide > -FLT_MAX ? wide : -FLT_MAX) : -INFINITY;
    }
    return vf32_load(widened);
}

PXI_INLINE void needs_for(pxi_bound bound, const pxi_level *level, float threshold,
                          pxi_needs *needs)
{
    const pxi_level_shape shape = level->shape;
    const int phases = shape.side * shape.side;
    float *restrict phase_needs = needs->phases;
    vf32 least[1 + PXI_QUARTERS];
    for (int i = 0; i <= PXI_QUARTERS; i++)
        least[i] = vf32_splat(INFINITY);
    for (int start = 0; start < phases; start += F32_LANES) {
        int32_t quarters[F32_LANES];
#pragma GCC unroll 1
        for (int i = 0; i < F32_LANES; i++) {
            phase_needs[start + i] =
                pxi_phase_threshold(bound, &shape, threshold, level->share[start + i]);
            quarters[i] = pxi_quarter_of_phase(shape.side, start + i);
        }
        const vf32 whole = widen_needs(bound, phase_needs + start, level->spread + start);
        least[0] =
            vf32_select((whole < least[0]) & (lane_numbers < phases - start), whole, least[0]);
        const vf32 part = widen_needs(bound, phase_needs + start, level->quarter_spread + start);
        for (int i = 1; i <= PXI_QUARTERS; i++)
            least[i] =
                vf32_select((part < least[i]) & (vi32_load(quarters) == i - 1), part, least[i]);
    }
    needs->group = least_lane(least[0]);
    for (int i = 0; i < PXI_QUARTERS; i++)
        needs->quarters[i] = shape.side > 2 ? least_lane(least[1 + i]) : phase_needs[i];
}

static void find_needs(const pxi_level *level, float threshold, pxi_needs *needs)
{
    PXI_FOR_BOUND(level->shape.bound, needs_for, level, threshold, needs);
}

typedef struct group_sums {
    float pivot[F32_LANES], sum[F32_LANES], squares[F32_LANES], dot[F32_LANES];
} group_sums;

PXI_INLINE void finish_groups(pxi_bound bound, const pxi_level *level, const group_sums *sums,
                              float *restrict closeness)
{
    const pxi_level_shape shape = level->shape;
    const float mean_level = level->group_level, mean_energy = level->group_energy;
#pragma GCC unroll 1
    for (int i = 0; i < F32_LANES; i++) {
        const pxi_cell_window window = pxi_describe_cells(
            bound, &shape, (pxi_cell_sums){sums->pivot[i], sums->sum[i], sums->squares[i]});
        const float value =
            pxi_cell_similarity(bound, &shape, window, sums->dot[i], mean_level, mean_energy);
        closeness[i] = bound != PXI_BOUND_DISTANCE && window.error == 0 ? -INFINITY : value;
    }
}

PXI_INLINE void sum_batch(const pxi_placed_level *placed, const float *const cells[BATCH],
                          group_sums done[BATCH])
{
    const int32_t *offsets = placed->offsets;
    const float *weights = placed->level->group_weights;
    vf32 pivot[BATCH], sum[BATCH] = {0}, squares[BATCH] = {0}, dot[BATCH] = {0};
#pragma GCC unroll 4
    for (int i = 0; i < BATCH; i++)
        pivot[i] = vf32_load(cells[i] + offsets[0]);
    for (int32_t tap = 1, taps = placed->level->shape.taps; tap < taps; tap++) {
        const vf32 weight = vf32_splat(weights[tap]);
#pragma GCC unroll 4
        for (int i = 0; i < BATCH; i++) {
            const vf32 cell = vf32_load(cells[i] + offsets[tap]) - pivot[i];
            sum[i] += cell;
            squares[i] = vf32_fma(cell, cell, squares[i]);
            dot[i] = vf32_fma(cell, weight, dot[i]);
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < BATCH; i++) {
        vf32_store(done[i].pivot, pivot[i]);
        vf32_store(done[i].sum, sum[i]);
        vf32_store(done[i].squares, squares[i]);
        vf32_store(done[i].dot, dot[i]);
    }
}

static void measure_spans(const pxi_placed_level *placed, const int64_t *spans, int64_t count,
                          float *closeness)
{
    const int64_t groups = count * PXI_SPAN;
    for (int64_t start = 0; start < groups; start += (int64_t)BATCH * F32_LANES) {
        const float *cells[BATCH];
        group_sums sums[BATCH];
        for (int64_t i = 0; i < BATCH; i++) {
            const int64_t group = pxi_min(start + i * F32_LANES, groups - F32_LANES);
            cells[i] = placed->cells + spans[group / PXI_SPAN] + group % PXI_SPAN;
        }
        sum_batch(placed, cells, sums);
        for (int64_t i = 0; i < BATCH && start + i * F32_LANES < groups; i++)
            PXI_FOR_BOUND(placed->level->shape.bound, finish_groups, placed->level, &sums[i],
                          closeness + start + i * F32_LANES);
    }
}

static void test_spans(const float *closeness, int64_t count, float need, uint16_t *survivors)
{
    for (int64_t span = 0; span < count; span++) {
        uint32_t rejected = 0;
        for (int64_t i = 0; i < PXI_SPAN; i += F32_LANES)
            rejected |= vi32_bits(vf32_load(closeness + span * PXI_SPAN + i) < need) << i;
        survivors[span] = (uint16_t)~rejected;
    }
}

/* Floats of one sign order as their bits do, so the index can ride in the low bits. */
static int64_t find_greatest(const float *values, int64_t count, pxi_bound bound)
{
    enum { INDEX_MASK = PXI_MAX_CELL_SIDE * PXI_MAX_CELL_SIDE - 1 };
    /* A greater cosine comes from cells that are too flat to measure. */
    const bool is_distance = bound == PXI_BOUND_DISTANCE;
    const float most = is_distance ? INFINITY : 1.02F;
    int32_t best = -1;
    for (int32_t i = 0; i < count; i++) {
        const float value = values[i];
        int32_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        const int32_t key = is_distance ? (bits < 0 ? ~bits : INT32_MAX) : bits;
        bits = ((value <= most) & (value > -INFINITY)) ? (key & ~INDEX_MASK) | i : -1;
        best = bits > best ? bits : best;
    }
    return best < 0 ? -1 : best & INDEX_MASK;
}

const pxi_groups_kernels PXI_KERNEL_TABLE(groups) = {find_needs, measure_spans, test_spans,
                                                     find_greatest};
