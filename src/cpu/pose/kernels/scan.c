#include "cpu/pose/kernels/scan.h"

#include "core/simd/sources.h"

/* A block of positions has so many rows. The sums that a batch shares take more registers, so they
 * are made for fewer rows at a time. */
enum { ROWS = PXI_SCAN_ROWS, SHARED_ROWS = VECTOR_REGISTERS == 32 ? ROWS : ROWS / 2 };

PXI_INLINE void sum_columns(int64_t factor, const float *restrict sums, int64_t width,
                            float *restrict cells)
{
    const float per_sample = 1 / ((float)factor * (float)factor);
    for (int64_t x = 0; x < width; x++) {
        float sum = sums[x * factor];
        for (int64_t i = 1; i < factor; i++)
            sum += sums[x * factor + i];
        cells[x] = sum * per_sample;
    }
}

PXI_INLINE void sum_rows(source_layout layout, const pxi_source *source, int64_t top, int64_t rows,
                         float *sums)
{
    for (int64_t x = 0; x < source->image.width; x += F32_LANES) {
        vf32 sum = read_samples(layout, source, x, top);
        for (int64_t row = 1; row < rows; row++)
            sum += read_samples(layout, source, x, top + row);
        vf32_store(sums + x, sum);
    }
}

/* Of three samples, two cells each take an outer one and half of the middle one. */
static void shrink_by_thirds(const pxi_source *source, int64_t y, float *restrict sums,
                             float *restrict cells)
{
    const source_layout layout = layout_of(source);
    const int64_t middle = y / 2 * 3 + 1, width = source->image.width * 2 / 3;
    for (int64_t x = 0; x < source->image.width; x += F32_LANES)
        vf32_store(sums + x, read_samples(layout, source, x, middle + (y % 2 ? 1 : -1)) * 2 +
                                 read_samples(layout, source, x, middle));
    for (int64_t pair = 0; pair < width / 2; pair++) {
        cells[2 * pair] = (2 * sums[3 * pair] + sums[3 * pair + 1]) * (1.0F / 9);
        cells[2 * pair + 1] = (2 * sums[3 * pair + 2] + sums[3 * pair + 1]) * (1.0F / 9);
    }
    if (width % 2)
        cells[width - 1] = (2 * sums[width / 2 * 3] + sums[width / 2 * 3 + 1]) * (1.0F / 9);
}

static void shrink_row(const pxi_source *from, double fraction, int64_t y, float *sums,
                       float *cells)
{
    const pxi_source source = *from;
    const source_layout layout = layout_of(&source);
    const int64_t factor = (int64_t)fraction, width = source.image.width / factor;
    if ((double)factor != fraction) {
        shrink_by_thirds(&source, y, sums, cells);
        return;
    }
    switch (layout) {
    case LAYOUT_BYTES: sum_rows(LAYOUT_BYTES, &source, y * factor, factor, sums); break;
    case LAYOUT_FLOATS: sum_rows(LAYOUT_FLOATS, &source, y * factor, factor, sums); break;
    default: sum_rows(layout, &source, y * factor, factor, sums);
    }
    switch (factor) {
    case 1: memcpy(cells, sums, (size_t)width * sizeof *cells); break;
    case 2: sum_columns(2, sums, width, cells); break;
    case 3: sum_columns(3, sums, width, cells); break;
    case 4: sum_columns(4, sums, width, cells); break;
    default: sum_columns(factor, sums, width, cells);
    }
}

/* The cells under a block of positions. Sums are of each cell less its position's pivot. */
typedef struct block_cells {
    const float *rows[ROWS];
    vf32 pivots[ROWS];
} block_cells;

/* The taps of each member of a batch, and how far from a position each one's cell is in memory. */
typedef struct batch_taps {
    const pxi_tap *taps[PXI_COARSE_BATCH];
    int32_t offsets[PXI_COARSE_BATCH][PXI_TAP_ROOM];
} batch_taps;

PXI_INLINE block_cells cells_of_block(const float *cells, int64_t stride, int32_t pivot)
{
    block_cells at;
    for (int row = 0; row < ROWS; row++) {
        at.rows[row] = cells + row * stride;
        at.pivots[row] = vf32_load(at.rows[row] + pivot);
    }
    return at;
}

PXI_INLINE void add_shared_taps(const batch_taps *batch, int32_t count, const block_cells *at,
                                int first_row, pxi_batch_sums *to)
{
    pxi_batch_sums sums[SHARED_ROWS];
    for (int row = 0; row < SHARED_ROWS; row++)
        sums[row] = (pxi_batch_sums){{0}, {0}, {{0}}};
    for (int64_t i = 1; i < count; i++) {
        vf32 deviations[SHARED_ROWS];
        for (int row = 0; row < SHARED_ROWS; row++)
            deviations[row] = vf32_load(at->rows[first_row + row] + batch->offsets[0][i]) -
                              at->pivots[first_row + row];
        pxi_add_shared_tap(SHARED_ROWS, sums, deviations, batch->taps, i);
    }
    for (int row = 0; row < SHARED_ROWS; row++)
        to[first_row + row] = sums[row];
}

PXI_INLINE void add_taps(const block_cells *at, const pxi_tap *taps, const int32_t *offsets,
                         int64_t first, int64_t end, pxi_tap_sums sums[ROWS])
{
    for (int64_t i = first; i < end; i++)
        for (int row = 0; row < ROWS; row++)
            pxi_add_tap(&sums[row], vf32_load(at->rows[row] + offsets[i]) - at->pivots[row],
                        taps[i].weight);
}

PXI_INLINE void score_block(const pxi_batch_job *job, const batch_taps *batch, const float *cells,
                            float *scores)
{
    const int32_t shared = job->coarse->shared_taps;
    block_cells at = cells_of_block(cells, job->cell_stride, batch->offsets[0][0]);
    pxi_batch_sums together[ROWS];
    for (int row = 0; row < ROWS; row += SHARED_ROWS)
        add_shared_taps(batch, shared, &at, row, together);
    for (int member = 0; member < job->members; member++, scores += job->score_size) {
        const int32_t *offsets = batch->offsets[member], count = job->coarse[member].taps;
        const pxi_tap *taps = batch->taps[member];
        pxi_tap_sums sums[ROWS];
        if (shared == 0 && member > 0)
            at = cells_of_block(cells, job->cell_stride, offsets[0]);
        for (int row = 0; row < ROWS; row++)
            sums[row] = pxi_member_sums(&together[row], member);
        add_taps(&at, taps, offsets, shared, count, sums);
        for (int row = 0; row < ROWS; row++)
            vf32_store(scores + row * job->score_stride,
                       pxi_coarse_score(sums[row], count, job->is_glyph));
    }
}

static void list_offsets(const pxi_tap *taps, int32_t count, int64_t stride, int32_t *offsets)
{
    offsets[0] = 0;
    for (int32_t i = 0; i < count; i++)
        offsets[i] = taps[i].y * (int32_t)stride + taps[i].x;
}

static void score(const pxi_batch_job *shared, pxh_rect block)
{
    const pxi_batch_job job = *shared;
    batch_taps batch;
    for (int member = 0; member < PXI_COARSE_BATCH; member++) {
        const pxi_coarse_template *coarse = &job.coarse[member < job.members ? member : 0];
        batch.taps[member] = job.taps + coarse->first_tap;
        list_offsets(batch.taps[member], coarse->taps, job.cell_stride, batch.offsets[member]);
    }
    for (int64_t y = block.y; y < block.y + block.height; y += ROWS)
        for (int64_t x = block.x; x < block.x + block.width; x += F32_LANES)
            score_block(&job, &batch, job.cells + y * job.cell_stride + x,
                        job.scores + y * job.score_stride + x);
}

PXI_INLINE bool are_all(const vi32 conditions[ROWS])
{
    vi32 all = conditions[0];
    for (int row = 1; row < ROWS; row++)
        all &= conditions[row];
    return vi32_bits(all) == (1U << F32_LANES) - 1;
}

/* Whether any position of a block passes. `cells` has each limit's cell at position (0, 0). */
PXI_INLINE bool keeps_limits(const pxi_colour_test *test, const float *const *cells, int64_t offset,
                             int64_t stride, vi32 fails[ROWS])
{
    for (int32_t i = 0; i < test->count; i++) {
        for (int row = 0; row < ROWS; row++)
            fails[row] |=
                pxi_breaks_limit(vf32_load(cells[i] + offset + row * stride), &test->limits[i]);
        if (i % 2 && are_all(fails))
            return false;
    }
    return true;
}

static int64_t test_colours(const pxi_colour_test *test, const float *const planes[PXI_MIXES],
                            int64_t stride, pxh_rect block, pxi_run *runs)
{
    const float *cells[PXI_MOST_LIMITS], *greys[PXI_MOST_LIMITS];
    for (int32_t i = 0, grey = 0; i < test->count; i++) {
        cells[i] = planes[test->limits[i].plane] + test->limits[i].y * stride + test->limits[i].x;
        if (test->limits[i].plane == 0)
            greys[grey++] = cells[i];
    }
    const int64_t right = block.x + block.width, bottom = block.y + block.height;
    int64_t count = 0;
    for (int64_t y = block.y; y < bottom; y += ROWS)
        for (int64_t x = block.x; x < right; x += F32_LANES) {
            const int64_t offset = y * stride + x;
            vi32 fails[ROWS];
            for (int row = 0; row < ROWS; row++)
                fails[row] = ~lanes_below(y + row < bottom ? right - x : 0);
            if (!keeps_limits(test, cells, offset, stride, fails))
                continue;
            if (test->count > 0) {
                const block_cells at = cells_of_block(greys[0] + offset, stride, 0);
                pxi_tap_sums sums[ROWS] = {0};
                for (int32_t i = 1; i < test->grey_count; i++)
                    for (int row = 0; row < ROWS; row++)
                        pxi_add_tap(&sums[row],
                                    vf32_load(greys[i] + offset + row * stride) - at.pivots[row],
                                    0);
                for (int row = 0; row < ROWS; row++)
                    fails[row] |= pxi_lacks_contrast(sums[row].sum, sums[row].squares, test);
            }
            for (int row = 0; row < ROWS; row++) {
                runs[count] = (pxi_run){(int16_t)x, (int16_t)(y + row), vi32_bits(~fails[row])};
                count += runs[count].open != 0;
            }
        }
    return count;
}

static void score_runs(const pxi_batch_job *shared, const pxi_run *runs, int64_t count)
{
#define LANE_BIT(lane, unused) (1 << (lane))
    const vi32 lane_bits = {EACH_F32_LANE(LANE_BIT, 0)};
    const pxi_batch_job job = *shared;
    const pxi_tap *taps = job.taps + job.coarse->first_tap;
    int32_t offsets[PXI_TAP_ROOM];
    list_offsets(taps, job.coarse->taps, job.cell_stride, offsets);
    for (int64_t first = 0; first < count; first += ROWS) {
        pxi_run some[ROWS];
        block_cells at;
        pxi_tap_sums sums[ROWS] = {0};
        for (int row = 0; row < ROWS; row++) {
            some[row] = runs[pxi_min(first + row, count - 1)];
            at.rows[row] = job.cells + some[row].y * job.cell_stride + some[row].x;
            at.pivots[row] = vf32_load(at.rows[row] + offsets[0]);
        }
        add_taps(&at, taps, offsets, 1, job.coarse->taps, sums);
        for (int row = 0; row < ROWS; row++)
            vf32_store(job.scores + some[row].y * job.score_stride + some[row].x,
                       vf32_select((lane_bits & (int32_t)some[row].open) != 0,
                                   pxi_coarse_score(sums[row], job.coarse->taps, job.is_glyph),
                                   vf32_splat(PXI_NO_SCORE)));
    }
}

static void raise_best(float *scores, int64_t width, const float tie_breaks[2], float *best)
{
#define TIE_BREAK(lane, pair) (pair)[(lane) % 2]
    const vf32 bonus = {EACH_F32_LANE(TIE_BREAK, tie_breaks)};
    for (int64_t x = 0; x < width; x += F32_LANES) {
        const vf32 plain = vf32_load(scores + x), former = vf32_load(best + x);
        const vf32 here = vf32_select((plain > PXI_NO_SCORE) & lanes_below(width - x),
                                      plain + bonus, vf32_splat(PXI_NO_SCORE));
        vf32_store(scores + x, here);
        vf32_store(best + x, vf32_select(here > former, here, former));
    }
}

static int64_t find_peaks(const pxi_scan *scan, const float *scores, const float *best,
                          int64_t stride, int64_t width, pxi_seed first, pxi_seed *seeds)
{
    int64_t count = 0;
    for (int32_t x = 0; x < width; x += F32_LANES) {
        vi32 is_peak = (vf32_load(scores + x) >= pxi_seed_cutoff(scan, vf32_load(best + x))) &
                       lanes_below(width - x);
        if (!vi32_bits(is_peak))
            continue;
        is_peak &= pxi_is_peak(scores + x, 1, stride);
        for (uint32_t bits = vi32_bits(is_peak); bits; bits &= bits - 1) {
            const int32_t at = x + __builtin_ctz(bits);
            seeds[count++] = pxi_seed_at(scores + at, stride, first.x + at, first.y, first.coarse);
        }
    }
    return count;
}

const pxi_pose_scan_kernels PXI_KERNEL_TABLE(pose_scan) = {
    F32_LANES, shrink_row, score, test_colours, score_runs, raise_best, find_peaks};
