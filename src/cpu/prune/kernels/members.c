#include "cpu/prune/kernels/members.h"

#include "core/simd/simd.h"

enum { CHUNK_VECTORS = 4, CHUNK_PHASES = CHUNK_VECTORS * F32_LANES };

static const vi32 lane_numbers = {EACH_F32_LANE(LANE_NUMBER, 0)};

/* Some directions, whose weights lie side by side for each tap. */
typedef struct directions {
    const float *weights, *level, *energy, *needs;
} directions;

typedef struct lane_windows {
    float level[F32_LANES], squares[F32_LANES], error[F32_LANES];
} lane_windows;

enum { MOST_AT_ONCE = VECTOR_REGISTERS / 2 };

PXI_INLINE void describe_lanes(pxi_bound bound, const pxi_level_shape *shape, vf32 pivot, vf32 sum,
                               vf32 squares, lane_windows *windows)
{
    float pivots[F32_LANES], sums[F32_LANES], all_squares[F32_LANES];
    vf32_store(pivots, pivot);
    vf32_store(sums, sum);
    vf32_store(all_squares, squares);
#pragma GCC unroll 1
    for (int i = 0; i < F32_LANES; i++) {
        const pxi_cell_window window =
            pxi_describe_cells(bound, shape, (pxi_cell_sums){pivots[i], sums[i], all_squares[i]});
        windows->level[i] = window.level;
        windows->squares[i] = window.squares;
        windows->error[i] = window.error;
    }
}

/* A bit for each lane that one of the first `count` directions does not reject. */
PXI_INLINE uint32_t judge_lanes(pxi_bound bound, int count, const pxi_level_shape *shape,
                                const lane_windows *windows, const vf32 *sums, directions set)
{
    float dots[MOST_AT_ONCE][F32_LANES];
#pragma GCC unroll 16
    for (int n = 0; n < count; n++)
        vf32_store(dots[n], sums[n]);
    int32_t survives[F32_LANES];
#pragma GCC unroll 1
    for (int i = 0; i < F32_LANES; i++) {
        const pxi_cell_window window = {windows->level[i], windows->squares[i], windows->error[i]};
        int32_t all_rejected = -1;
#pragma GCC unroll 16
        for (int n = 0; n < count; n++)
            all_rejected &= -(pxi_cell_similarity(bound, shape, window, dots[n][i], set.level[n],
                                                  set.energy[n]) < set.needs[n]);
        survives[i] = ~all_rejected;
    }
    return vi32_bits(vi32_load(survives));
}

typedef struct quarter_sums {
    vf32 sum, squares, dots[PXI_QUARTERS];
} quarter_sums;

PXI_INLINE void add_tap(quarter_sums *sums, vf32 cell, const float *weights)
{
    sums->sum += cell;
    sums->squares = vf32_fma(cell, cell, sums->squares);
#pragma GCC unroll 4
    for (int n = 0; n < PXI_QUARTERS; n++)
        sums->dots[n] = vf32_fma(cell, vf32_splat(weights[n]), sums->dots[n]);
}

/* At side 2 the quarters are the phases. Two taps at a time hide the additions' latency. */
PXI_INLINE uint32_t test_lane_quarters(pxi_bound bound, const pxi_placed_level *placed,
                                       const float *cells, const pxi_needs *needs)
{
    const pxi_level *level = placed->level;
    const pxi_level_shape shape = level->shape;
    const directions set =
        shape.side == 2 ? (directions){level->weights, level->level, level->energy, needs->quarters}
                        : (directions){level->quarter_weights, level->quarter_level,
                                       level->quarter_energy, needs->quarters};
    const int32_t *offsets = placed->offsets;
    const vf32 pivot = vf32_load(cells + offsets[0]);
    quarter_sums even = {0}, odd = {0};
    for (int64_t tap = shape.taps % 2; tap < shape.taps; tap += 2) { /* the first adds nothing */
        add_tap(&even, vf32_load(cells + offsets[tap]) - pivot, set.weights + tap * PXI_QUARTERS);
        add_tap(&odd, vf32_load(cells + offsets[tap + 1]) - pivot,
                set.weights + (tap + 1) * PXI_QUARTERS);
    }
    vf32 dots[PXI_QUARTERS];
#pragma GCC unroll 4
    for (int n = 0; n < PXI_QUARTERS; n++)
        dots[n] = even.dots[n] + odd.dots[n];
    lane_windows windows;
    describe_lanes(bound, &shape, pivot, even.sum + odd.sum, even.squares + odd.squares, &windows);
    return judge_lanes(bound, PXI_QUARTERS, &shape, &windows, dots, set);
}

PXI_INLINE uint32_t test_lane_phases(pxi_bound bound, const pxi_placed_level *placed,
                                     const float *cells, const pxi_needs *needs)
{
    const pxi_level *level = placed->level;
    const pxi_level_shape shape = level->shape;
    const int32_t *offsets = placed->offsets;
    const int64_t phases = (int64_t)shape.side * shape.side;
    const vf32 pivot = vf32_load(cells + offsets[0]);
    vf32 sum = {0}, squares = {0};
    for (int tap = 1; tap < shape.taps; tap++) {
        const vf32 cell = vf32_load(cells + offsets[tap]) - pivot;
        sum += cell;
        squares += cell * cell;
    }
    lane_windows windows;
    describe_lanes(bound, &shape, pivot, sum, squares, &windows);
    uint32_t survivors = 0;
    for (int first = 0; first < phases; first += MOST_AT_ONCE) {
        const directions set = {level->weights + first, level->level + first, level->energy + first,
                                needs->phases + first};
        vf32 dots[MOST_AT_ONCE] = {0};
        for (int64_t tap = 1; tap < shape.taps; tap++) {
            const vf32 cell = vf32_load(cells + offsets[tap]) - pivot;
#pragma GCC unroll 16
            for (int n = 0; n < MOST_AT_ONCE; n++)
                dots[n] = vf32_fma(cell, vf32_splat(set.weights[tap * phases + n]), dots[n]);
        }
        survivors |= judge_lanes(bound, MOST_AT_ONCE, &shape, &windows, dots, set);
    }
    return survivors;
}

PXI_INLINE uint16_t test_span(pxi_bound bound, bool by_quarters, const pxi_placed_level *placed,
                              int64_t span, const pxi_needs *needs, uint16_t groups)
{
    uint32_t survivors = 0;
    for (int i = 0; i < PXI_SPAN; i += F32_LANES) {
        const float *cells = placed->cells + span + i;
        if (groups >> i & ((1U << F32_LANES) - 1))
            survivors |= (by_quarters ? test_lane_quarters(bound, placed, cells, needs)
                                      : test_lane_phases(bound, placed, cells, needs))
                         << i;
    }
    return survivors & groups;
}

static uint16_t test_span_quarters(const pxi_placed_level *placed, int64_t span,
                                   const pxi_needs *needs, uint16_t groups)
{
    return PXI_FOR_BOUND(placed->level->shape.bound, test_span, true, placed, span, needs, groups);
}

static uint16_t test_span_phases(const pxi_placed_level *placed, int64_t span,
                                 const pxi_needs *needs, uint16_t groups)
{
    if (placed->level->shape.side == 2)
        return test_span_quarters(placed, span, needs, groups);
    return PXI_FOR_BOUND(placed->level->shape.bound, test_span, false, placed, span, needs, groups);
}

/* Writes the cells less the first, and returns their dot product with the phases' mean. */
PXI_INLINE float gather_cells(const pxi_placed_level *placed, const float *cells, float *gathered,
                              pxi_cell_sums *sums)
{
    const float pivot = cells[placed->runs[0].offset], *weights = placed->level->group_weights;
    vf32 sum = {0}, squares = {0}, dot = {0};
    for (const pxi_tap_run *run = placed->runs; run < placed->runs + placed->run_count; run++) {
        for (int32_t i = 0; i < run->length; i += F32_LANES) {
            const vf32 cell = (vf32)((vi32)(vf32_load(cells + run->offset + i) - pivot) &
                                     (lane_numbers < run->length - i));
            vf32_store(gathered + i, cell);
            sum += cell;
            squares = vf32_fma(cell, cell, squares);
            dot = vf32_fma(cell, vf32_load(weights + i), dot);
        }
        gathered += run->length;
        weights += run->length;
    }
    *sums = (pxi_cell_sums){pivot, vf32_sum(sum), vf32_sum(squares)};
    return vf32_sum(dot);
}

/* Four chains of additions: one for each vector or, if there is one vector, for each fourth tap. */
PXI_INLINE void dot_phases(int vectors, const float *gathered, int64_t taps, const float *weights,
                           int64_t phases, float *dots)
{
    vf32 sums[CHUNK_VECTORS] = {0};
    const int64_t ways = CHUNK_VECTORS / vectors;
    int64_t tap = 0;
    for (; tap + ways <= taps; tap += ways) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < CHUNK_VECTORS; i++)
            sums[i] = vf32_fma(
                vf32_splat(gathered[tap + i / vectors]),
                vf32_load(weights + (tap + i / vectors) * phases + i % vectors * F32_LANES),
                sums[i]);
    }
    for (; tap < taps; tap++)
        for (int64_t i = 0; i < vectors; i++)
            sums[i] = vf32_fma(vf32_splat(gathered[tap]),
                               vf32_load(weights + tap * phases + i * F32_LANES), sums[i]);
#pragma GCC unroll 4
    for (int i = CHUNK_VECTORS - 1; i >= vectors; i--)
        sums[i - vectors] += sums[i];
    memcpy(dots, sums, sizeof(vf32) * (size_t)vectors);
}

/* Returns a bit for each rejected phase of the vectors from `first`. */
PXI_INLINE uint64_t reject_phases(pxi_bound bound, int vectors, const pxi_level *level,
                                  pxi_cell_window window, const float *gathered, int first,
                                  const pxi_needs *needs, float *restrict closeness)
{
    const pxi_level_shape shape = level->shape;
    float dots[CHUNK_PHASES];
    dot_phases(vectors, gathered, shape.taps, level->weights + first,
               (int64_t)shape.side * shape.side, dots);
#pragma GCC unroll 1
    for (int i = 0; i < vectors * F32_LANES; i++)
        closeness[first + i] = pxi_cell_similarity(
            bound, &shape, window, dots[i], level->level[first + i], level->energy[first + i]);
    uint64_t rejected = 0;
    for (int i = 0; i < vectors * F32_LANES; i += F32_LANES)
        rejected |= (uint64_t)vi32_bits(vf32_load(closeness + first + i) <
                                        vf32_load(needs->phases + first + i))
                    << i;
    return rejected;
}

PXI_INLINE int64_t test_chunks(pxi_bound bound, int vectors, const pxi_level *level,
                               pxi_cell_window window, const float *gathered,
                               const pxi_needs *needs, pxi_phase_set *phases, float *closeness)
{
    const int side = level->shape.side, shift = __builtin_ctz((unsigned)side),
              chunk = vectors * F32_LANES;
    const int rows = (int)pxi_max(1, pxi_min(side, chunk >> shift));
    const uint64_t row_bits = (UINT64_C(1) << pxi_min(side, chunk)) - 1;
    int64_t measured = 0;
    for (int first = 0; first < side * side; first += chunk) {
        uint32_t *row = phases->rows + (first >> shift);
        const int column = first & (side - 1);
        uint32_t alive = 0;
        for (int i = 0; i < rows; i++)
            alive |= row[i];
        if (!(alive >> column & row_bits))
            continue;
        const uint64_t rejected =
            reject_phases(bound, vectors, level, window, gathered, first, needs, closeness);
        for (int i = 0; i < rows; i++)
            row[i] &= ~(uint32_t)((rejected >> i * side & row_bits) << column);
        measured += chunk;
    }
    return measured;
}

PXI_INLINE int64_t test_phases_for(pxi_bound bound, const pxi_placed_level *placed, int64_t offset,
                                   const pxi_needs *needs, pxi_phase_set *phases, float *closeness)
{
    const pxi_level *level = placed->level;
    const int count = level->shape.side * level->shape.side;
    float gathered[PXI_MAX_TAPS + PXI_SPAN];
    pxi_cell_sums sums;
    const float dot = gather_cells(placed, placed->cells + offset, gathered, &sums);
    const pxi_cell_window window = pxi_describe_cells(bound, &level->shape, sums);
    if (pxi_cell_similarity(bound, &level->shape, window, dot, level->group_level,
                            level->group_energy) < needs->group) {
        *phases = (pxi_phase_set){0};
        return 0;
    }
    if (count >= CHUNK_PHASES)
        return test_chunks(bound, CHUNK_VECTORS, level, window, gathered, needs, phases, closeness);
    if (count >= 2 * F32_LANES)
        return test_chunks(bound, 2, level, window, gathered, needs, phases, closeness);
    return test_chunks(bound, 1, level, window, gathered, needs, phases, closeness);
}

static int64_t test_phases(const pxi_placed_level *placed, int64_t offset, const pxi_needs *needs,
                           pxi_phase_set *phases, float *closeness)
{
    return PXI_FOR_BOUND(placed->level->shape.bound, test_phases_for, placed, offset, needs, phases,
                         closeness);
}

const pxi_members_kernels PXI_KERNEL_TABLE(members) = {test_span_quarters, test_span_phases,
                                                       test_phases};
