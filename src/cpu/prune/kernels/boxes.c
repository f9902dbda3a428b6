/* Summed-area tables, and the test of a row of positions against a box model, step by step. */
#include "cpu/prune/kernels/boxes.h"

#include "cpu/dense/kernels/sliding.h"

typedef uint16_t half_vu16 __attribute__((vector_size(VECTOR_BYTES / 2)));

PXI_INLINE void add_row(bool is_narrow, const float *values, int64_t count, const void *above,
                        void *row)
{
    running_sum across = {0};
    for (int64_t x = 0; x < count; x += F32_LANES) {
        const vu32 sums = accumulate(&across, nearest_integers(vf32_load(values + x)));
        if (is_narrow) {
            half_vu16 narrow;
            memcpy(&narrow, (const uint16_t *)above + x, sizeof narrow);
            narrow += __builtin_convertvector(sums, half_vu16);
            memcpy((uint16_t *)row + x, &narrow, sizeof narrow);
        } else {
            vu32_store((uint32_t *)row + x, vu32_load((const uint32_t *)above + x) + sums);
        }
    }
}

static void add_table_row(const float *values, int64_t count, bool is_narrow, const void *above,
                          void *row)
{
    if (is_narrow)
        add_row(true, values, count, above, row);
    else
        add_row(false, values, count, above, row);
}

PXI_INLINE vu32 wide_box_sums(const char *table, const pxi_box *box)
{
    return (vu32_load(table + box->corners[0]) - vu32_load(table + box->corners[1])) -
           (vu32_load(table + box->corners[2]) - vu32_load(table + box->corners[3]));
}

/* Two vectors of positions: from a narrow table the even and the odd, else the first and
 * the next. */
PXI_INLINE void box_sums(bool is_narrow, const char *table, const pxi_box *box, vu32 sums[2])
{
    if (is_narrow) {
        const vu32 pairs =
            (vu32)((vu16_load(table + box->corners[0]) - vu16_load(table + box->corners[1])) -
                   (vu16_load(table + box->corners[2]) - vu16_load(table + box->corners[3])));
        sums[0] = pairs & UINT16_MAX;
        sums[1] = pairs >> 16;
    } else {
        sums[0] = wide_box_sums(table, box);
        sums[1] = wide_box_sums(table + VECTOR_BYTES, box);
    }
}

typedef struct box_totals {
    vu32 pivot;
    vf32 sum, squares, dot;
} box_totals;

PXI_INLINE void add_box(box_totals *totals, const pxi_box *box, vu32 sums)
{
    const vf32 excess = signed_to_float(sums - totals->pivot * (uint32_t)box->area);
    totals->sum += excess;
    totals->squares = vf32_fma(excess * box->per_area, excess, totals->squares);
    totals->dot = vf32_fma(excess, vf32_splat(box->mean), totals->dot);
}

PXI_INLINE uint32_t rejected_lanes(const box_totals *totals, const pxi_box_step *step,
                                   bool is_absolute)
{
    const vf32 dot = vf32_fma(totals->sum, vf32_splat(-step->mean), totals->dot);
    const vf32 squares =
        vf32_fma(totals->sum * -step->per_area, totals->sum, totals->squares * (1 - 0x1p-11F));
    const vf32 along = is_absolute ? dot : (vf32)((vi32)dot & (dot > 0));
    return vi32_bits(vf32_fma(along, along, vf32_splat(step->floor)) <= squares * step->least);
}

PXI_INLINE uint32_t spread_bits(uint32_t bits)
{
    bits = (bits | bits << 8) & 0x00FF00FF;
    bits = (bits | bits << 4) & 0x0F0F0F0F;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

enum { PAIR = 2 * F32_LANES, PAIRS_PER_RUN = PXI_BOX_RUN / PAIR, OVERHEAD_IN_BOXES = 3 };

/* Two vectors of positions that are still in play. */
typedef struct pair {
    box_totals totals[2];
    uint32_t alive[2];
    int32_t x;
} pair;

/* The pivot is a whole number, and a flat window's very value. */
PXI_INLINE void start_pair(bool is_narrow, const pxi_box *box, const char *table, pair *started)
{
    vu32 sums[2];
    box_sums(is_narrow, table, box, sums);
    for (int i = 0; i < 2; i++) {
        started->totals[i] =
            (box_totals){.pivot = nearest_integers(signed_to_float(sums[i]) * box->per_area)};
        started->alive[i] = (1U << F32_LANES) - 1;
        add_box(&started->totals[i], box, sums[i]);
    }
}

/* Takes every pair through one step, and returns how many stay in play. It does not branch on the
 * outcome, so that one pair's latency hides behind the next. */
PXI_INLINE int64_t run_step(bool is_narrow, bool is_first, const pxi_box_test *test,
                            const pxi_box_step *step, const char *row, pair *pairs, int64_t count)
{
    const pxi_box *first = test->boxes + (is_first ? 1 : step[-1].boxes),
                  *end = test->boxes + step->boxes;
    int64_t kept = 0;
    for (int64_t n = 0; n < count; n++) {
        const char *table = row + (int64_t)pairs[n].x * (is_narrow ? 2 : 4);
        pair next;
        if (is_first)
            start_pair(is_narrow, test->boxes, table, &next);
        for (int i = 0; !is_first && i < 2; i++) {
            next.totals[i] = pairs[n].totals[i];
            next.alive[i] = pairs[n].alive[i];
        }
        for (const pxi_box *box = first; box < end; box++) {
            vu32 sums[2];
            box_sums(is_narrow, table, box, sums);
            add_box(&next.totals[0], box, sums[0]);
            add_box(&next.totals[1], box, sums[1]);
        }
        for (int i = 0; i < 2; i++) {
            pairs[n].totals[i] = next.totals[i];
            pairs[n].alive[i] =
                next.alive[i] & ~rejected_lanes(&next.totals[i], step, test->is_absolute);
        }
    }
    for (int64_t n = 0; n < count; n++)
        if (pairs[n].alive[0] | pairs[n].alive[1])
            pairs[kept++] = pairs[n];
    return kept;
}

PXI_INLINE int64_t test_runs(bool is_narrow, const pxi_box_test *test, const char *row,
                             int64_t runs, uint32_t *open)
{
    pair pairs[PXI_MAX_BOX_RUNS * PAIRS_PER_RUN];
    int64_t count = 0;
    for (int32_t x = 0; x < runs * PXI_BOX_RUN; x += PAIR)
        if (open[x / PXI_BOX_RUN] >> x % PXI_BOX_RUN & (uint32_t)((UINT64_C(1) << PAIR) - 1))
            pairs[count++].x = x;
    int64_t boxes_read = count * (test->steps[0].boxes + OVERHEAD_IN_BOXES);
    count = run_step(is_narrow, true, test, test->steps, row, pairs, count);
    for (const pxi_box_step *step = test->steps + 1;
         count > 0 && step < test->steps + test->step_count; step++) {
        boxes_read += count * (step->boxes - step[-1].boxes + 2 * OVERHEAD_IN_BOXES);
        count = run_step(is_narrow, false, test, step, row, pairs, count);
    }
    uint32_t survivors[PXI_MAX_BOX_RUNS] = {0};
    for (const pair *next = pairs; next < pairs + count; next++)
        survivors[next->x / PXI_BOX_RUN] |=
            (is_narrow ? spread_bits(next->alive[0]) | spread_bits(next->alive[1]) << 1
                       : next->alive[0] | next->alive[1] << F32_LANES)
            << next->x % PXI_BOX_RUN;
    for (int64_t run = 0; run < runs; run++)
        open[run] &= survivors[run];
    return boxes_read / PAIRS_PER_RUN;
}

static int64_t test_row(const pxi_box_test *test, const void *table_row, int64_t runs,
                        uint32_t *open)
{
    return test->is_narrow ? test_runs(true, test, table_row, runs, open)
                           : test_runs(false, test, table_row, runs, open);
}

static int32_t find_value(const float *values, float value)
{
    for (int32_t i = 0;; i += F32_LANES) {
        const uint32_t bits = vi32_bits(vf32_load(values + i) == value);
        if (bits)
            return i + __builtin_ctz(bits);
    }
}

static pxi_extremes find_extremes(const float *values, int64_t count)
{
    enum { LANES = 4 * F32_LANES };
    float least[LANES], greatest[LANES];
    for (int i = 0; i < LANES; i++)
        greatest[i] = -(least[i] = INFINITY);
    for (int64_t start = 0; start < count; start += LANES) {
        for (int i = 0; i < LANES; i++) {
            least[i] = values[start + i] < least[i] ? values[start + i] : least[i];
            greatest[i] = values[start + i] > greatest[i] ? values[start + i] : greatest[i];
        }
    }
#pragma GCC unroll 6
    for (int half = LANES / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; i++) {
            least[i] = least[i + half] < least[i] ? least[i + half] : least[i];
            greatest[i] = greatest[i + half] > greatest[i] ? greatest[i + half] : greatest[i];
        }
    }
    if (least[0] > greatest[0])
        return (pxi_extremes){least[0], greatest[0], 0, 0};
    return (pxi_extremes){least[0], greatest[0], find_value(values, least[0]),
                          find_value(values, greatest[0])};
}

const pxi_boxes_kernels PXI_KERNEL_TABLE(boxes) = {add_table_row, test_row, find_extremes};
