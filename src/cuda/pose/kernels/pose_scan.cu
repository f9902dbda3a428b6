/* The pose search's cells, and its scan. */
#include "cuda/pose/kernels/pose.h"
#include "cuda/runtime/kernels/device.cuh"

/* With a factor of 1.5, two cells each take an outer one of three samples and half of the middle.
 */
PXI_DEVICE float mean_of_cell(pxh_type type, const pxi_shrink_arguments &job, int64_t column,
                              int64_t row)
{
    float sum = 0;
    if (job.factor == 0) {
        for (int y = 0; y < 2; y++)
            for (int x = 0; x < 2; x++)
                sum += (float)((x + 1) * (y + 1)) *
                       pxi_read_typed(type, &job.from, column / 2 * 3 + 1 + (column % 2 ? x : -x),
                                      row / 2 * 3 + 1 + (row % 2 ? y : -y));
        return sum * (1.0F / 9);
    }
    /* Columns are summed first, as a CPU's vectors do it. */
    for (int x = 0; x < job.factor; x++) {
        float down = 0;
        for (int y = 0; y < job.factor; y++)
            down += pxi_read_typed(type, &job.from, column * job.factor + x, row * job.factor + y);
        sum += down;
    }
    return sum * (1 / ((float)job.factor * (float)job.factor));
}

PXI_KERNEL(pose_shrink, pxi_shrink_arguments, job, PXI_POSE_THREADS)
{
    const int64_t index = (int64_t)blockIdx.x * PXI_POSE_THREADS + threadIdx.x;
    const int64_t x = index % job.cells.width, y = index / job.cells.width;
    if (y < job.cells.height)
        ((float *)job.cells.data)[index] =
            PXI_FOR_PIXEL_TYPE(job.from.image.type, mean_of_cell, job, x, y);
}

constexpr int SCAN_ROWS = PXI_SCAN_SIDE * PXI_SCAN_SIDE / PXI_POSE_THREADS;
constexpr int SCAN_SCORES = PXI_SCAN_SIDE * PXI_SCAN_SIDE;

/* A thread's positions: (x, y) and those just below it. */
struct column {
    const float *cells; /* at (x, y) */
    int stride, x, y, width, height;
    float pivots[SCAN_ROWS];
};

template <bool is_at_edge> PXI_DEVICE float cell_under(const column &at, pxi_tap tap, int row)
{
    const int dx = is_at_edge ? min(max((int)tap.x, -at.x), at.width - 1 - at.x) : tap.x;
    const int dy = is_at_edge ? min(max(tap.y + row, -at.y), at.height - 1 - at.y) : tap.y + row;
    return __ldg(at.cells + (dy * at.stride + dx));
}

template <bool is_at_edge> PXI_DEVICE void take_pivots(column &at, pxi_tap tap)
{
    for (int row = 0; row < SCAN_ROWS; row++)
        at.pivots[row] = cell_under<is_at_edge>(at, tap, row);
}

constexpr uint32_t EVERY_ROW = (1 << SCAN_ROWS) - 1;

/* A bit for each row that fails. The rows go together, so that their loads overlap. */
PXI_DEVICE uint32_t test_rows(const pxi_scan &scan, const pxi_colour_test &test, const column &at)
{
    pxi_tap_sums sums[SCAN_ROWS] = {};
    float pivots[SCAN_ROWS] = {};
    uint32_t fails = 0;
    const int count = test.count;
    for (int i = 0; i < count && fails != EVERY_ROW; i++) {
        const pxi_cell_limit limit = test.limits[i];
        const float *plane = limit.plane == 0   ? (const float *)scan.cells.data
                             : limit.plane == 1 ? scan.tints[0]
                                                : scan.tints[1];
#pragma unroll
        for (int row = 0; row < SCAN_ROWS; row++) {
            const int x = at.x + limit.x, y = at.y + row + limit.y;
            const bool is_within = x >= 0 && x < at.width && y >= 0 && y < at.height;
            const float cell = is_within ? __ldg(plane + (y * at.stride + x)) : NAN;
            fails |= (uint32_t)pxi_breaks_limit(cell, &limit) << row;
            pivots[row] = i == 0 ? cell : pivots[row];
            pxi_add_tap(&sums[row], limit.plane == 0 ? cell - pivots[row] : 0, 0);
        }
    }
    for (int row = 0; row < SCAN_ROWS && count > 0; row++)
        fails |= (uint32_t)pxi_lacks_contrast(sums[row].sum, sums[row].squares, &test) << row;
    return fails;
}

/* A bit for each member and row that fails its colour test. `first` is the batch's place in the
 * scan. */
PXI_DEVICE uint32_t test_column(const pxi_scan &scan, int first, int members, const column &at)
{
    uint32_t fails = 0;
    for (int member = 0; member < members && scan.colour_tests; member++)
        fails |= test_rows(scan, scan.colour_tests[first + member], at) << member * SCAN_ROWS;
    return fails;
}

template <bool is_at_edge>
PXI_DEVICE void score_column(const pxi_detect_arguments &job, const pxi_coarse_template *batch,
                             int members, uint32_t fails, column at, float *scores)
{
    const pxi_tap *taps[PXI_COARSE_BATCH];
    for (int member = 0; member < PXI_COARSE_BATCH; member++)
        taps[member] = job.taps + batch[member < members ? member : 0].first_tap;
    const int shared = batch->shared_taps;
    pxi_batch_sums together[SCAN_ROWS] = {};
    take_pivots<is_at_edge>(at, *taps[0]);
#pragma unroll 4
    for (int i = 1; i < shared; i++) {
        float deviations[SCAN_ROWS];
        for (int row = 0; row < SCAN_ROWS; row++)
            deviations[row] = cell_under<is_at_edge>(at, taps[0][i], row) - at.pivots[row];
        pxi_add_shared_tap(SCAN_ROWS, together, deviations, taps, i);
    }
#pragma unroll
    for (int member = 0; member < PXI_COARSE_BATCH; member++) {
        if (member == members)
            break;
        const int count = batch[member].taps;
        pxi_tap_sums sums[SCAN_ROWS];
        for (int row = 0; row < SCAN_ROWS; row++)
            sums[row] = pxi_member_sums(&together[row], member);
        if (shared == 0 && member > 0)
            take_pivots<is_at_edge>(at, *taps[member]);
#pragma unroll 4
        for (int i = shared; i < count; i++) {
            const pxi_tap tap = taps[member][i];
            for (int row = 0; row < SCAN_ROWS; row++)
                pxi_add_tap(&sums[row], cell_under<is_at_edge>(at, tap, row) - at.pivots[row],
                            tap.weight);
        }
        const pxh_rect positions = pxi_coarse_positions(&job.scan, &batch[member]);
        for (int row = 0; row < SCAN_ROWS; row++) {
            const float score = pxi_coarse_score(sums[row], count, job.scan.is_glyph);
            scores[member * SCAN_SCORES + row * PXI_SCAN_SIDE] =
                pxi_rect_contains(positions, at.x, at.y + row) && score > PXI_NO_SCORE &&
                        !(fails >> (member * SCAN_ROWS + row) & 1)
                    ? score + pxi_tie_break(&job.scan, at.x, at.y + row)
                    : PXI_NO_SCORE;
        }
    }
}

PXI_DEVICE int32_t *best_at(const pxi_detect_arguments &job, int x, int y)
{
    return job.best + (y - job.rivals.y) * job.rivals.width + (x - job.rivals.x);
}

PXI_DEVICE void raise_best(const pxi_detect_arguments &job, const float *score, int members, int x,
                           int y)
{
    float best = PXI_NO_SCORE;
    for (int member = 0; member < members; member++)
        best = fmaxf(best, score[member * SCAN_SCORES]);
    if (best >= job.scan.cutoff)
        atomicMax(best_at(job, x, y), __float_as_int(best - PXI_NO_SCORE));
}

PXI_DEVICE bool nears_rivals(const pxi_detect_arguments &job, float score, int x, int y)
{
    const float rival =
        pxi_best_rival((const float *)best_at(job, x, y), job.rivals.width) + PXI_NO_SCORE;
    return score >= pxi_seed_cutoff(&job.scan, rival);
}

PXI_DEVICE void append(const pxi_seed_list &list, pxi_seed seed)
{
    const unsigned long long slot = atomicAdd(list.count, 1ULL);
    if (slot < list.room)
        list.items[slot] = seed;
}

/* Reports one position of a batch whose first coarse template has that number. */
PXI_DEVICE void report_peaks(const pxi_detect_arguments &job, const float *score, int number,
                             int members, int x, int y)
{
    for (int member = 0; member < members; member++, score += SCAN_SCORES)
        if (*score >= job.scan.cutoff && pxi_is_peak(score, 1, PXI_SCAN_SIDE) &&
            nears_rivals(job, *score, x, y))
            append(job.peaks, pxi_seed_at(score, PXI_SCAN_SIDE, x, y, number + member));
}

PXI_KERNEL(pose_scan, pxi_detect_arguments, job, PXI_POSE_THREADS, 3)
{
    const pxi_scan &scan = job.scan;
    const pxh_image &cells = scan.cells;
    const int batches = (scan.coarse_count + PXI_COARSE_BATCH - 1) / PXI_COARSE_BATCH;
    const int tile = (int)blockIdx.x / batches,
              skipped = (int)blockIdx.x % batches * PXI_COARSE_BATCH;
    const int number = scan.first_coarse + skipped;
    const int members = min(scan.coarse_count - skipped, (int)PXI_COARSE_BATCH);
    const int left = (int)job.rivals.x + tile % job.columns * PXI_SCAN_TILE - 1;
    const int top = (int)job.rivals.y + tile / job.columns * PXI_SCAN_TILE - 1;
    const int x = pxi_lane(), first = pxi_warp() * SCAN_ROWS;
    const column at = {(const float *)pxi_pixel_at(&cells, left + x, top + first),
                       (int)(cells.row_stride / (int64_t)sizeof(float)),
                       left + x,
                       top + first,
                       (int)cells.width,
                       (int)cells.height,
                       {}};
    float *scores = pxi_shared_memory<float>() + x;
    const uint32_t fails = test_column(scan, skipped, members, at);
    if (fails == (1U << members * SCAN_ROWS) - 1)
        for (int i = 0; i < members * SCAN_ROWS; i++)
            scores[i / SCAN_ROWS * SCAN_SCORES + (first + i % SCAN_ROWS) * PXI_SCAN_SIDE] =
                PXI_NO_SCORE;
    else if (left < scan.reach_x || left + PXI_SCAN_SIDE + scan.reach_x > at.width ||
             at.y < scan.reach_y || at.y + SCAN_ROWS + scan.reach_y > at.height)
        score_column<true>(job, job.coarse + number, members, fails, at,
                           scores + first * PXI_SCAN_SIDE);
    else
        score_column<false>(job, job.coarse + number, members, fails, at,
                            scores + first * PXI_SCAN_SIDE);
    __syncthreads();
    for (int y = max(first, 1); y < first + SCAN_ROWS && y <= PXI_SCAN_TILE; y++) {
        if (x < 1 || x > PXI_SCAN_TILE || !pxi_rect_contains(job.rivals, left + x, top + y))
            continue;
        raise_best(job, scores + y * PXI_SCAN_SIDE, members, left + x, top + y);
        if (pxi_rect_contains(scan.wanted, left + x, top + y))
            report_peaks(job, scores + y * PXI_SCAN_SIDE, number, members, left + x, top + y);
    }
}

/* If the peaks overflowed, it says so with a count of seeds that passes their room. */
PXI_KERNEL(pose_sift, pxi_detect_arguments, job, PXI_POSE_THREADS)
{
    const unsigned long long count = *job.peaks.count;
    if (count > job.peaks.room) {
        *job.seeds.count = count;
        return;
    }
    for (size_t i = blockIdx.x * PXI_POSE_THREADS + threadIdx.x; i < count;
         i += gridDim.x * PXI_POSE_THREADS) {
        const pxi_seed peak = job.peaks.items[i];
        if (nears_rivals(job, peak.score, peak.x, peak.y))
            append(job.seeds, peak);
    }
}
