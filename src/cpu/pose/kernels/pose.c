#include "cpu/pose/kernels/pose.h"

#include "core/simd/sources.h"

enum {
    MOST_ROWS = 4,
    LONE_ROWS = VECTOR_REGISTERS == 32 ? 4 : 3,
    COARSE_BATCH_ROWS = VECTOR_REGISTERS == 32 ? 3 : 2,
};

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

static void shrink_row(const pxi_source *from, int64_t factor, int64_t y, float *sums, float *cells)
{
    const pxi_source source = *from;
    const source_layout layout = layout_of(&source);
    const int64_t width = source.image.width / factor;
    for (int64_t row = 0; row < factor; row++)
        for (int64_t x = 0; x < width * factor; x += F32_LANES)
            vf32_store(sums + x, read_samples(layout, &source, x, y * factor + row) +
                                     (row ? vf32_load(sums + x) : vf32_splat(0)));
    switch (factor) {
    case 2: sum_columns(2, sums, width, cells); break;
    case 3: sum_columns(3, sums, width, cells); break;
    case 4: sum_columns(4, sums, width, cells); break;
    default: sum_columns(factor, sums, width, cells);
    }
}

static void read_tile(const pxi_source *source, pxh_rect rect, float *tile)
{
    const source_layout layout = layout_of(source);
    const int64_t first = pxi_max(-rect.x, 0);
    const int64_t end = pxi_min(rect.width, source->image.width - rect.x);
    for (int64_t y = 0; y < rect.height; y++, tile += rect.width) {
        const int64_t row = pxi_clamp(rect.y + y, 0, source->image.height - 1);
        for (int64_t x = first; x < end; x += F32_LANES)
            vf32_store(tile + x, read_samples(layout, source, rect.x + x, row));
        for (int64_t x = 0; x < first; x++)
            tile[x] = tile[first];
        for (int64_t x = end; x < rect.width; x++)
            tile[x] = tile[end - 1];
    }
}

/* The cells under a block of positions, less those under one tap. */
typedef struct footing {
    const float *cells;
    int64_t stride;
    vf32 pivots[MOST_ROWS];
} footing;

PXI_INLINE vf32 cells_under(const footing *at, pxi_tap tap, int row)
{
    return vf32_load(at->cells + tap.y * at->stride + tap.x + row * at->stride);
}

PXI_INLINE footing stand_on(int rows, const float *cells, int64_t stride, pxi_tap pivot)
{
    footing at = {.cells = cells, .stride = stride};
    for (int row = 0; row < rows; row++)
        at.pivots[row] = cells_under(&at, pivot, row);
    return at;
}

/* Adds the probe's taps from `first` on, and writes its scores. */
PXI_INLINE void finish_probe(int rows, const pxi_batch_job *job, const footing *at, int member,
                             int32_t first, pxi_probe_sums sums[MOST_ROWS], float *scores)
{
    const pxi_coarse_template *probe = &job->probes[member];
    const pxi_tap *taps = job->taps + probe->first_tap;
    for (const pxi_tap *tap = taps + first; tap < taps + probe->taps; tap++)
        for (int row = 0; row < rows; row++)
            pxi_add_tap(&sums[row], cells_under(at, *tap, row) - at->pivots[row], tap->weight);
    for (int row = 0; row < rows; row++)
        vf32_store(scores + member * job->score_size + row * job->score_stride,
                   pxi_probe_score(sums[row], probe->taps, job->is_glyph));
}

/* Taps run down columns, so most find all but one of their rows already loaded. */
PXI_INLINE void score_alone(const pxi_batch_job *job, int member, const float *cells, float *scores)
{
    const pxi_coarse_template *probe = &job->probes[member];
    const pxi_tap *tap = job->taps + probe->first_tap, *end = tap + probe->taps;
    const footing at = stand_on(LONE_ROWS, cells, job->cell_stride, *tap);
    pxi_probe_sums sums[MOST_ROWS];
    for (int row = 0; row < LONE_ROWS; row++)
        sums[row] = (pxi_probe_sums){{0}, {0}, {0}};
    while (tap < end) {
        const pxi_tap top = *tap;
        vf32 under[LONE_ROWS];
        for (int row = 1; row < LONE_ROWS; row++)
            under[row] = cells_under(&at, top, row - 1);
        int down = 0;
        do {
            for (int row = 1; row < LONE_ROWS; row++)
                under[row - 1] = under[row];
            under[LONE_ROWS - 1] = cells_under(&at, top, down + LONE_ROWS - 1);
            for (int row = 0; row < LONE_ROWS; row++)
                pxi_add_tap(&sums[row], under[row] - at.pivots[row], tap->weight);
        } while (++tap < end && tap->x == top.x && tap->y == top.y + ++down);
    }
    finish_probe(LONE_ROWS, job, &at, member, probe->taps, sums, scores);
}

PXI_INLINE void score_together(const pxi_batch_job *job, const float *cells, float *scores)
{
    const pxi_tap *taps[PXI_COARSE_BATCH];
    for (int member = 0; member < PXI_COARSE_BATCH; member++)
        taps[member] = job->taps + job->probes[member < job->members ? member : 0].first_tap;
    const footing at = stand_on(COARSE_BATCH_ROWS, cells, job->cell_stride, *taps[0]);
    const int32_t shared = job->probes->shared_taps;
    pxi_batch_sums together[COARSE_BATCH_ROWS];
    for (int row = 0; row < COARSE_BATCH_ROWS; row++)
        together[row] = (pxi_batch_sums){{0}, {0}, {{0}}};
    for (int64_t i = 1; i < shared; i++) {
        vf32 deviations[COARSE_BATCH_ROWS];
        for (int row = 0; row < COARSE_BATCH_ROWS; row++)
            deviations[row] = cells_under(&at, taps[0][i], row) - at.pivots[row];
        pxi_add_shared_tap(COARSE_BATCH_ROWS, together, deviations, taps, i);
    }
    PXI_UNROLL
    for (int member = 0; member < PXI_COARSE_BATCH; member++) {
        pxi_probe_sums sums[MOST_ROWS];
        for (int row = 0; row < COARSE_BATCH_ROWS; row++)
            sums[row] = pxi_member_sums(&together[row], member);
        if (member < job->members)
            finish_probe(COARSE_BATCH_ROWS, job, &at, member, shared, sums, scores);
    }
}

static void score(const pxi_batch_job *shared, pxh_rect block)
{
    const pxi_batch_job job = *shared;
    const bool is_bound = job.probes->shared_taps > 0;
    for (int64_t y = block.y; y < block.y + block.height;
         y += is_bound ? COARSE_BATCH_ROWS : LONE_ROWS)
        for (int64_t x = block.x; x < block.x + block.width; x += F32_LANES) {
            const float *cells = job.cells + y * job.cell_stride + x;
            float *scores = job.scores + y * job.score_stride + x;
            if (is_bound)
                score_together(&job, cells, scores);
            else
                for (int member = 0; member < job.members; member++)
                    score_alone(&job, member, cells, scores);
        }
}

static void raise_grades(const float *scores, int64_t width, int32_t probe, int32_t *grades)
{
    for (int64_t x = 0; x < width; x += F32_LANES) {
        const vi32 grade = pxi_grade(vf32_load(scores + x), probe), former = vi32_load(grades + x);
        const vi32 is_higher = (grade > former) & lanes_below(width - x);
        vi32_store(grades + x, (grade & is_higher) | (former & ~is_higher));
    }
}

static int64_t find_peaks(const float *scores, int64_t stride, int64_t width, float need,
                          pxi_seed first, pxi_seed *seeds)
{
    int64_t count = 0;
    for (int32_t x = 0; x < width; x += F32_LANES) {
        const vf32 here = vf32_load(scores + x);
        vi32 is_peak = (here >= need) & lanes_below(width - x);
        if (!vi32_bits(is_peak))
            continue;
        is_peak &= pxi_is_peak(scores + x, 1, stride);
        for (uint32_t bits = vi32_bits(is_peak); bits; bits &= bits - 1) {
            const int32_t at = x + __builtin_ctz(bits);
            seeds[count++] = pxi_seed_at(scores + at, stride, first.x + at, first.y, first.probe);
        }
    }
    return count;
}

const pxi_pose_kernels PXI_KERNEL_TABLE(pose) = {shrink_row, read_tile, score, raise_grades,
                                                 find_peaks};
