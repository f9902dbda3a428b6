#include "cpu/shape/kernels/shape.h"

/* A vector holds a block: a row of positions in each lane. */
enum { BLOCK_ROWS = F32_LANES, EVERY_ROW = (1 << BLOCK_ROWS) - 1 };

typedef struct probe_taps {
    int32_t indices[PXI_PROBES];
    uint32_t right[PXI_PROBES], left[PXI_PROBES]; /* shifts of the two words that a row lies in */
} probe_taps;

PXI_INLINE void tap_probes(const pxi_shape_scan *restrict scan, int level, pxi_grid_pose group,
                           probe_taps *restrict taps)
{
    const pxi_placement placement = pxi_place_group(&scan->model, level, group);
    const pxi_point_batch *batch = pxi_batches_at(&scan->model, scan->model.probes);
    for (int first = 0; first < PXI_PROBES; first += PXI_POINT_LANES, batch++) {
        PXI_INDEPENDENT
        for (int lane = 0; lane < PXI_POINT_LANES; lane++) {
            const pxi_probe_tap tap =
                pxi_tap_probe(scan, level, &placement, batch, lane, first + lane);
            taps->indices[first + lane] = tap.index;
            taps->right[first + lane] = (uint32_t)tap.shift;
            taps->left[first + lane] = (uint32_t)(32 - tap.shift);
        }
    }
}

/* A shift by 32 must leave nothing, as x86's instructions do but C's operator need not. */
PXI_INLINE vu32 read_probe(const uint32_t *strip, const uint32_t *next_strip,
                           const probe_taps *taps, int64_t probe)
{
    const vu32 low = vu32_load(strip + taps->indices[probe]),
               high = vu32_load(next_strip + taps->indices[probe]);
    const uint32_t right = taps->right[probe], left = taps->left[probe];
#if defined(PXI_KERNEL_AVX512)
    return (vu32)(_mm512_srlv_epi32((__m512i)low, _mm512_set1_epi32((int)right)) |
                  _mm512_sllv_epi32((__m512i)high, _mm512_set1_epi32((int)left)));
#elif defined(PXI_KERNEL_AVX2)
    return (vu32)(_mm256_srlv_epi32((__m256i)low, _mm256_set1_epi32((int)right)) |
                  _mm256_sllv_epi32((__m256i)high, _mm256_set1_epi32((int)left)));
#else
    return low >> right | high << 1 << (left - 1);
#endif
}

/* Returns false as soon as every position is out. */
PXI_INLINE bool tally_block(const pxi_planes *planes, const probe_taps *taps, int32_t least_count,
                            pxi_shape_block block, pxi_tally *result)
{
    const uint32_t *low = planes->words + block.x * planes->rows + block.y * BLOCK_ROWS;
    const uint32_t *high = low + planes->rows;
    pxi_tally tally = pxi_start_tally(least_count);
    for (int64_t first = 0; first < PXI_PROBES; first += PXI_TALLY_BATCH) {
        vu32 held[PXI_BATCH_SLICES - 1];
        PXI_UNROLL
        for (int pair = 0; pair < PXI_TALLY_BATCH / 2; pair++)
            pxi_tally_pair(&tally, held, pair, read_probe(low, high, taps, first + 2 * pair),
                           read_probe(low, high, taps, first + 2 * pair + 1));
        if (vi32_bits(tally.is_open == 0) == EVERY_ROW)
            return false;
    }
    *result = tally;
    return true;
}

static int32_t bound(const pxi_shape_scan *scan, int level, pxi_grid_pose group,
                     const pxi_shape_block *blocks, int32_t count, pxi_shape_block *children)
{
    const int32_t columns = pxi_blocks_along(scan->width, level - 1, PXI_TILE);
    const int32_t rows = pxi_blocks_along(scan->height, level - 1, BLOCK_ROWS);
    probe_taps taps;
    tap_probes(scan, level, group, &taps);
    int32_t listed = 0;
    for (int32_t i = 0; i < count; i++) {
        pxi_tally tally;
        if (!tally_block(&scan->pyramid.levels[level], &taps, scan->least_count, blocks[i], &tally))
            continue;
        for (int right = 0; right < 2; right++) {
            const uint32_t open_rows = vi32_bits((tally.is_open >> 16 * right & 0xffff) != 0);
            for (int down = 0; down < 2; down++) {
                const pxi_shape_block child = {2 * blocks[i].x + right, 2 * blocks[i].y + down};
                const uint32_t half =
                    open_rows >> down * BLOCK_ROWS / 2 & EVERY_ROW >> BLOCK_ROWS / 2;
                children[listed] = child;
                listed += (half != 0) & (child.x < columns) & (child.y < rows);
            }
        }
    }
    return listed;
}

static int32_t count_pose(const pxi_shape_scan *scan, pxi_grid_pose pose,
                          const pxi_shape_block *blocks, int32_t count, pxi_shape_peak *peaks)
{
    probe_taps taps;
    tap_probes(scan, 0, pose, &taps);
    int32_t listed = 0;
    for (int32_t i = 0; i < count; i++) {
        pxi_tally tally;
        if (!tally_block(scan->pyramid.levels, &taps, scan->least_count, blocks[i], &tally))
            continue;
        uint32_t words[(PXI_SLICES + 1) * BLOCK_ROWS];
        memcpy(words, &tally, sizeof words);
        for (int row = 0; row < BLOCK_ROWS; row += PXI_PEAK_SIDE)
            for (int column = 0; column < PXI_TILE; column += PXI_PEAK_SIDE) {
                peaks[listed] = (pxi_shape_peak){scan->x + blocks[i].x * PXI_TILE,
                                                 scan->y + blocks[i].y * BLOCK_ROWS, 0, pose};
                listed += pxi_find_peak(scan, words, BLOCK_ROWS, column, row, &peaks[listed]);
            }
    }
    return listed;
}

static void sum_pass(const pxi_shape_model *model, const pxi_edge_map *map,
                     const pxi_fitter *fitter, float *totals)
{
    enum { VECTORS = PXI_POINT_LANES / F32_LANES };
    const pxi_point_batch *batches = pxi_batches_at(model, fitter->batches);
    vf32 sums[VECTORS][PXI_FIT_SUMS];
    memset(sums, 0, sizeof sums);
    for (int32_t i = 0; i < fitter->batch_count; i++)
        for (int vector = 0; vector < VECTORS; vector++)
            pxi_add_points(map, fitter, batches + i, vector * F32_LANES, sums[vector]);
    for (int k = 0; k < (fitter->is_scoring ? PXI_SCORE_SUMS : PXI_FIT_SUMS); k++) {
        for (int half = VECTORS / 2; half > 0; half /= 2)
            for (int vector = 0; vector < half; vector++)
                sums[vector][k] += sums[vector + half][k];
        totals[k] = vf32_sum(sums[0][k]);
    }
}

static void fit_seed(const pxi_shape_model *model, const pxi_edge_map *map, pxi_shape_fit *fit)
{
    pxi_fitter fitter = pxi_start_fit(model, fit->seed);
    float totals[PXI_FIT_SUMS] = {0};
    do
        sum_pass(model, map, &fitter, totals);
    while (!pxi_finish_pass(model, totals, &fitter));
    *fit = fitter.fit;
}

const pxi_shape_kernels PXI_KERNEL_TABLE(shape) = {BLOCK_ROWS, bound, count_pose, fit_seed};
