/* The cell similarities of groups, quarters and phases, summed tap by tap, and their tests. */
#include "cpu/prune/kernels/groups.h"

#include <float.h>

#include "core/simd/squares.h"

/* So many chains of additions hide their latency. */
enum { CHUNK_VECTORS = 4, SPAN_VECTORS = PXI_SPAN / F32_LANES };

static const vi32 lane_numbers = {EACH_F32_LANE(LANE_NUMBER, 0)};

PXI_INLINE vf32 lesser_where(vi32 counts, vf32 next, vf32 least)
{
    return vf32_select((next < least) & counts, next, least);
}

PXI_INLINE float least_lane(vf32 values)
{
    return -vf32_greatest(-values);
}

PXI_INLINE vf32 widen_thresholds(pxi_bound bound, const float *thresholds, const float *spreads)
{
    float widened[F32_LANES];
#pragma GCC unroll 1
    for (int i = 0; i < F32_LANES; i++) {
        const float wide = pxi_widen_threshold(bound, thresholds[i], spreads[i]);
        /* Flat cells can be rejected wherever each phase can reject them. */
        widened[i] = thresholds[i] >= -FLT_MAX ? (wide > -FLT_MAX ? wide : -FLT_MAX) : -INFINITY;
    }
    return vf32_load(widened);
}

PXI_INLINE void thresholds_for(pxi_bound bound, const pxi_level *level, float threshold,
                               pxi_bound_thresholds *restrict found)
{
    const pxi_level_shape shape = level->shape;
    const int phases = shape.side * shape.side;
    vf32 least[1 + PXI_QUARTERS];
    for (int i = 0; i <= PXI_QUARTERS; i++)
        least[i] = vf32_splat(INFINITY);
    for (int start = 0; start < phases; start += F32_LANES) {
        float *own = found->of_phases + start;
        int32_t quarters[F32_LANES];
#pragma GCC unroll 1
        for (int i = 0; i < F32_LANES; i++) {
            own[i] = pxi_phase_threshold(bound, &shape, threshold, level->share[start + i]);
            quarters[i] = pxi_quarter_of_phase(shape.side, start + i);
        }
        const vi32 is_phase = lane_numbers < phases - start;
        const vf32 part = widen_thresholds(bound, own, level->quarter_spread + start);
        for (int i = 0; i < PXI_QUARTERS; i++)
            least[i] = lesser_where(is_phase & (vi32_load(quarters) == i), part, least[i]);
        least[PXI_QUARTERS] = lesser_where(
            is_phase, widen_thresholds(bound, own, level->spread + start), least[PXI_QUARTERS]);
    }
    for (int i = 0; i < PXI_QUARTERS; i++)
        found->of_quarters[i] = least_lane(least[i]);
    found->of_groups = least_lane(least[PXI_QUARTERS]);
}

static void find_thresholds(const pxi_level *level, float threshold, pxi_bound_thresholds *found)
{
    PXI_FOR_BOUND(level->shape.bound, thresholds_for, level, threshold, found);
}

typedef struct group_sums {
    float pivot[F32_LANES], sum[F32_LANES], squares[F32_LANES], dot[F32_LANES];
} group_sums;

PXI_INLINE void finish_groups(pxi_bound bound, const pxi_level_shape *shared, float mean_level,
                              float mean_energy, const group_sums *sums,
                              float *restrict similarities)
{
    const pxi_level_shape shape = *shared;
#pragma GCC unroll 1
    for (int i = 0; i < F32_LANES; i++) {
        const pxi_cell_window window = pxi_describe_cells(
            bound, &shape, (pxi_cell_sums){sums->pivot[i], sums->sum[i], sums->squares[i]});
        const float value =
            pxi_cell_similarity(bound, &shape, window, sums->dot[i], mean_level, mean_energy);
        similarities[i] = bound != PXI_BOUND_DISTANCE && window.error == 0 ? -INFINITY : value;
    }
}

/* One chain for each vector of a span, and for each of several taps at a time. */
typedef struct span_sums {
    vf32 sum[CHUNK_VECTORS], squares[CHUNK_VECTORS], dot[CHUNK_VECTORS];
} span_sums;

PXI_INLINE void add_span_tap(span_sums *sums, int way, const float *cells,
                             const vf32 pivots[SPAN_VECTORS], float weight)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < SPAN_VECTORS; i++) {
        const int64_t chain = way * SPAN_VECTORS + i;
        const vf32 cell = vf32_load(cells + i * F32_LANES) - pivots[i];
        sums->sum[way / 2 * SPAN_VECTORS + i] += cell;
        sums->squares[chain] = vf32_fma(cell, cell, sums->squares[chain]);
        sums->dot[chain] = vf32_fma(cell, vf32_splat(weight), sums->dot[chain]);
    }
}

PXI_INLINE void measure_span_for(pxi_bound bound, const pxi_placed_level *placed,
                                 const float *cells, float *similarities)
{
    enum { WAYS = CHUNK_VECTORS / SPAN_VECTORS };
    const pxi_level *level = placed->level;
    const int32_t *offsets = placed->offsets;
    const float *weights = level->group_weights;
    vf32 pivots[SPAN_VECTORS];
    span_sums sums = {0};
#pragma GCC unroll 4
    for (int64_t i = 0; i < SPAN_VECTORS; i++)
        pivots[i] = vf32_load(cells + offsets[0] + i * F32_LANES);
    /* The first tap adds nothing. */
    int64_t tap = 1;
    for (; tap + WAYS <= level->shape.taps; tap += WAYS)
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            add_span_tap(&sums, way, cells + offsets[tap + way], pivots, weights[tap + way]);
    for (; tap < level->shape.taps; tap++)
        add_span_tap(&sums, 0, cells + offsets[tap], pivots, weights[tap]);
#pragma GCC unroll 4
    for (int i = CHUNK_VECTORS - 1; i >= SPAN_VECTORS; i--) {
        if (i < (WAYS + 1) / 2 * SPAN_VECTORS)
            sums.sum[i - SPAN_VECTORS] += sums.sum[i];
        sums.squares[i - SPAN_VECTORS] += sums.squares[i];
        sums.dot[i - SPAN_VECTORS] += sums.dot[i];
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < SPAN_VECTORS; i++) {
        group_sums done;
        vf32_store(done.pivot, pivots[i]);
        vf32_store(done.sum, sums.sum[i]);
        vf32_store(done.squares, sums.squares[i]);
        vf32_store(done.dot, sums.dot[i]);
        finish_groups(bound, &level->shape, level->group_level, level->group_energy, &done,
                      similarities + i * F32_LANES);
    }
}

static void measure_span(const pxi_placed_level *placed, int64_t span, float *similarities)
{
    PXI_FOR_BOUND(placed->level->shape.bound, measure_span_for, placed, placed->cells + span,
                  similarities);
}

static void gather_span(const pxi_placed_level *placed, const float *const groups[PXI_SPAN],
                        float *cells)
{
    for (int64_t first = 0; first < PXI_SPAN; first += F32_LANES) {
        const float *from[F32_LANES];
        memcpy(from, groups + first, sizeof from);
        float *to = cells + first;
        for (const pxi_tap_run *run = placed->runs; run < placed->runs + placed->run_count; run++) {
            const int64_t offset = run->offset, length = run->length;
            for (int64_t i = 0; i < length; i += 4) {
                vf32 taps[4];
                vf32_fetch_fours(from, offset + i, taps);
#pragma GCC unroll 4
                for (int64_t k = 0; k < 4; k++)
                    vf32_store(to + (i + k) * PXI_SPAN, taps[k]);
            }
            to += length * PXI_SPAN;
        }
    }
}

static bool test_spans(const float *similarities, int64_t count, float threshold, uint16_t *open)
{
    uint32_t any = 0;
    for (int64_t span = 0; span < count; span++) {
        uint32_t rejected = 0;
        for (int64_t i = 0; i < PXI_SPAN; i += F32_LANES)
            rejected |= vi32_bits(vf32_load(similarities + span * PXI_SPAN + i) < threshold) << i;
        any |= open[span] &= (uint16_t)~rejected;
    }
    return any;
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

PXI_INLINE void test_lane_quarters(pxi_bound bound, const pxi_placed_level *placed,
                                   const float *cells, const float *thresholds, uint32_t *survivors)
{
    const pxi_level *level = placed->level;
    const pxi_level_shape shape = level->shape;
    const int32_t *offsets = placed->offsets;
    const float *weights = level->quarter_weights;
    const vf32 pivot = vf32_load(cells + offsets[0]);
    /* Two taps at a time hide the additions' latency. The first adds nothing, so may be left out.
     */
    quarter_sums even = {0}, odd = {0};
    for (int64_t tap = shape.taps % 2; tap < shape.taps; tap += 2) {
        add_tap(&even, vf32_load(cells + offsets[tap]) - pivot, weights + tap * PXI_QUARTERS);
        add_tap(&odd, vf32_load(cells + offsets[tap + 1]) - pivot,
                weights + (tap + 1) * PXI_QUARTERS);
    }
    group_sums sums;
    vf32_store(sums.pivot, pivot);
    vf32_store(sums.sum, even.sum + odd.sum);
    vf32_store(sums.squares, even.squares + odd.squares);
#pragma GCC unroll 4
    for (int n = 0; n < PXI_QUARTERS; n++) {
        float similarities[F32_LANES];
        vf32_store(sums.dot, even.dots[n] + odd.dots[n]);
        finish_groups(bound, &shape, level->quarter_level[n], level->quarter_energy[n], &sums,
                      similarities);
        survivors[n] = vi32_bits(~(vf32_load(similarities) < thresholds[n]));
    }
}

static void test_quarters(const pxi_placed_level *placed, int64_t span, uint16_t open,
                          const float *thresholds, uint16_t survivors[PXI_QUARTERS])
{
    memset(survivors, 0, sizeof *survivors * PXI_QUARTERS);
    for (uint32_t left = open; left;) {
        const int first = __builtin_ctz(left);
        uint32_t lanes[PXI_QUARTERS];
        PXI_FOR_BOUND(placed->level->shape.bound, test_lane_quarters, placed,
                      placed->cells + span + first, thresholds, lanes);
        for (int n = 0; n < PXI_QUARTERS; n++)
            survivors[n] |= (uint16_t)(lanes[n] << first & open);
        left &= ~0U << (first + F32_LANES);
    }
}

/* -infinity beyond the row, and where it is NaN or not below `most`. */
PXI_INLINE vf32 load_believable(const float *row, int32_t x, int32_t width, float most)
{
    const vf32 next = vf32_load(row + x);
    return vf32_select((next < most) & (lane_numbers < width - x), next, vf32_splat(-INFINITY));
}

static pxi_lead find_lead(const float *similarities, pxh_rect area, int64_t pitch, pxi_bound bound)
{
    /* A greater cosine comes from cells that are too flat to measure. */
    const float most = bound == PXI_BOUND_DISTANCE || bound == PXI_BOUND_NONE ? INFINITY : 1.02F;
    const int32_t width = (int32_t)area.width;
    vf32 greatest = vf32_splat(-INFINITY);
    for (int32_t x = 0; x < width; x += F32_LANES)
        for (int64_t y = 0; y < area.height; y++)
            greatest =
                vf32_greater(load_believable(similarities + y * pitch, x, width, most), greatest);
    const float best = vf32_greatest(greatest);
    for (int32_t x = 0; best > -INFINITY && x < width; x += F32_LANES) {
        for (int64_t y = 0; y < area.height; y++) {
            const uint32_t bits = vi32_bits((vf32_load(similarities + y * pitch + x) == best) &
                                            (lane_numbers < width - x));
            if (bits)
                return (pxi_lead){best, (int32_t)area.x + x + __builtin_ctz(bits),
                                  (int32_t)(area.y + y)};
        }
    }
    return (pxi_lead){-INFINITY, (int32_t)area.x, (int32_t)area.y};
}

/* Writes the cells less the first, followed by zeros up to a whole vector. */
PXI_INLINE pxi_cell_sums gather_cells(const pxi_placed_level *placed, const float *cells,
                                      float *gathered)
{
    const float pivot = cells[placed->runs[0].offset];
    vf32 sum = {0}, squares = {0};
    for (const pxi_tap_run *run = placed->runs; run < placed->runs + placed->run_count; run++) {
        for (int32_t i = 0; i < run->length; i += F32_LANES) {
            const vf32 cell = (vf32)((vi32)(vf32_load(cells + run->offset + i) - pivot) &
                                     (lane_numbers < run->length - i));
            vf32_store(gathered + i, cell);
            sum += cell;
            squares = vf32_fma(cell, cell, squares);
        }
        gathered += run->length;
    }
    vf32_store(gathered, vf32_splat(0));
    return (pxi_cell_sums){pivot, vf32_sum(sum), vf32_sum(squares)};
}

/* Four chains of additions: one for each vector or, if there is one vector, for each fourth tap. */
PXI_INLINE void dot_phases(int vectors, const float *gathered, int64_t taps, const float *weights,
                           int64_t phases, float *dots)
{
    vf32 sums[CHUNK_VECTORS] = {0};
    const int64_t ways = CHUNK_VECTORS / vectors;
    for (int64_t tap = 0; tap < taps; tap += ways) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < CHUNK_VECTORS; i++)
            sums[i] = vf32_fma(
                vf32_splat(gathered[tap + i / vectors]),
                vf32_load(weights + (tap + i / vectors) * phases + i % vectors * F32_LANES),
                sums[i]);
    }
#pragma GCC unroll 4
    for (int i = CHUNK_VECTORS - 1; i >= vectors; i--)
        sums[i - vectors] += sums[i];
    memcpy(dots, sums, sizeof(vf32) * (size_t)vectors);
}

PXI_INLINE void finish_phases(pxi_bound bound, const pxi_level *level, pxi_cell_sums sums,
                              float *restrict similarities)
{
    const pxi_level_shape shape = level->shape;
    const pxi_cell_window window = pxi_describe_cells(bound, &shape, sums);
    for (int first = 0; first < shape.side * shape.side; first += PXI_SPAN) {
#pragma GCC unroll 1
        for (int i = first; i < first + PXI_SPAN; i++)
            similarities[i] = pxi_cell_similarity(bound, &shape, window, similarities[i],
                                                  level->level[i], level->energy[i]);
    }
}

static void measure_phases(const pxi_placed_level *placed, int64_t group, float *work,
                           float *similarities)
{
    enum { CHUNK = CHUNK_VECTORS * F32_LANES };
    const pxi_level *level = placed->level;
    const int64_t taps = level->shape.taps, phases = (int64_t)level->shape.side * level->shape.side;
    const pxi_cell_sums sums = gather_cells(placed, placed->cells + group, work);
    if (phases < CHUNK)
        dot_phases(PXI_SPAN / F32_LANES, work, taps, level->weights, phases, similarities);
    for (int64_t first = 0; phases >= CHUNK && first < phases; first += CHUNK)
        dot_phases(CHUNK_VECTORS, work, taps, level->weights + first, phases, similarities + first);
    PXI_FOR_BOUND(level->shape.bound, finish_phases, level, sums, similarities);
}

static void test_phases(const float *similarities, const float *thresholds, int64_t count,
                        uint16_t *rejected)
{
    for (int64_t first = 0; first < count; first += PXI_SPAN) {
        uint32_t bits = 0;
        for (int64_t i = 0; i < PXI_SPAN; i += F32_LANES)
            bits |=
                vi32_bits(vf32_load(similarities + first + i) < vf32_load(thresholds + first + i))
                << i;
        rejected[first / PXI_SPAN] = (uint16_t)bits;
    }
}

/* Four spans make a word, whose lowest bits are the first span's on a little-endian processor.
 * Spans beyond `width` may be another thread's. */
PXI_INLINE uint64_t read_word(const uint16_t *first, int64_t width)
{
    uint64_t word = 0;
    if (width <= 48)
        return first[0] | (uint64_t)first[width > 16] << 16 |
               (uint64_t)first[width > 32 ? 2 : 0] << 32;
    memcpy(&word, first, sizeof word);
    return word;
}

/* Adds the bits of a strip that is a word wide, less those outside the mask, and trims its rows to
 * those that hold one. It returns their union. */
PXI_INLINE uint64_t count_words(const uint16_t *column, int64_t pitch, int64_t width, uint64_t mask,
                                pxh_rect *rows, pxi_open_count *count)
{
    const uint64_t low = 0x7FFF7FFF7FFF7FFF;
    int64_t top = rows->y, bottom = rows->y + rows->height;
    while (top < bottom && !(read_word(column + top * pitch, width) & mask))
        top++;
    while (top < bottom && !(read_word(column + (bottom - 1) * pitch, width) & mask))
        bottom--;
    uint64_t any = 0;
    for (int64_t y = top; y < bottom; y++) {
        const uint64_t word = read_word(column + y * pitch, width) & mask;
        any |= word;
        count->groups += __builtin_popcountll(word);
        count->spans += __builtin_popcountll((((word & low) + low) | word) & ~low);
    }
    rows->y = top;
    rows->height = bottom - top;
    return any;
}

/* The same for a strip that is a whole vector wide. */
PXI_INLINE vu64 count_vectors(const uint16_t *column, int64_t pitch, pxh_rect *rows,
                              pxi_open_count *count)
{
    int64_t top = rows->y, bottom = rows->y + rows->height;
    while (top < bottom && !vi32_bits(vi32_load(column + top * pitch) != 0))
        top++;
    while (top < bottom && !vi32_bits(vi32_load(column + (bottom - 1) * pitch) != 0))
        bottom--;
    vu16 any = {0};
    vi32 groups = {0}, spans = {0};
    for (int64_t y = top; y < bottom; y++) {
        const vu16 bits = vu16_load(column + y * pitch), twos = bits - (bits >> 1 & 0x5555);
        const vu16 fours = (twos & 0x3333) + (twos >> 2 & 0x3333);
        const vu16 sixteens = ((fours + (fours >> 4)) & 0x0F0F) * 0x0101 >> 8;
        any |= bits;
        groups = vi32_dot_shorts(groups, (vi16)sixteens, vi16_splat(1));
        spans = vi32_dot_shorts(spans, (vi16)(bits != 0), vi16_splat(-1));
    }
    for (int lane = 0; lane < F32_LANES; lane++) {
        count->groups += groups[lane];
        count->spans += spans[lane];
    }
    rows->y = top;
    rows->height = bottom - top;
    return (vu64)any;
}

/* `any` has the columns from x that hold a bit in those rows. */
PXI_INLINE void widen_box(pxi_open_count *count, int64_t x, uint64_t any, pxh_rect rows)
{
    if (!any)
        return;
    const int64_t left = __builtin_ctzll(any) / PXI_SPAN * (int64_t)PXI_SPAN;
    count->box = pxi_rect_unite(
        count->box, pxi_rect(x + left, rows.y, 64 - __builtin_clzll(any) - left, rows.height));
}

static pxi_open_count count_open(const uint16_t *spans, int64_t pitch, pxh_rect area)
{
    enum { VECTOR_BITS = 8 * VECTOR_BYTES, MOST_VECTOR_ROWS = INT32_MAX / 32 };
    const int64_t end = area.width > 0 ? area.x + area.width : 0;
    pxi_open_count count = {0};
    for (int64_t x = area.x / PXI_SPAN * PXI_SPAN; x < end;) {
        const uint16_t *column = spans + x / PXI_SPAN;
        pxh_rect rows = area;
        if (x >= area.x && x + VECTOR_BITS <= end && area.height <= MOST_VECTOR_ROWS) {
            const vu64 any = count_vectors(column, pitch, &rows, &count);
            for (int i = 0; i < F64_LANES; i++, x += 64)
                widen_box(&count, x, any[i], rows);
            continue;
        }
        const uint64_t mask =
            UINT64_MAX << pxi_max(area.x - x, 0) & UINT64_MAX >> pxi_max(x + 64 - end, 0);
        const uint64_t any = count_words(column, pitch, end - x, mask, &rows, &count);
        widen_box(&count, x, any, rows);
        x += 64;
    }
    return count;
}

static void find_open(const uint16_t *spans, int64_t pitch, pxh_rect box, int64_t count,
                      pxh_rect *groups)
{
    const pxh_rect *last = groups + count;
    int64_t before = 0;
    for (int64_t y = box.y; groups < last; y++) {
        for (int64_t x = box.x, left = box.width; left > 0; x += 64, left -= 64) {
            uint64_t word = read_word(spans + y * pitch + (uint64_t)x / PXI_SPAN, left);
            word &= left < 64 ? UINT64_MAX >> (64 - left) : UINT64_MAX;
            const int64_t after = before + __builtin_popcountll(word);
            for (; groups < last && groups->x < after; groups++) {
                for (; before < groups->x; before++)
                    word &= word - 1;
                *groups = pxi_rect(x + __builtin_ctzll(word), y, 1, 1);
            }
            before = after;
        }
    }
}

const pxi_groups_kernels PXI_KERNEL_TABLE(groups) = {
    find_thresholds, gather_span,    measure_span, test_spans, test_quarters,
    find_lead,       measure_phases, test_phases,  count_open, find_open};
