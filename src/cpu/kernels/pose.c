#include "cpu/kernels/pose.h"

#include "core/memory.h"
#include "cpu/kernels/sources.h"
#include "pose/climb.h"

enum { BLOCK_ROWS = VECTOR_REGISTERS == 32 ? 4 : 3, QUEUE_SAMPLES = 1024, ROWS_AHEAD = 12 };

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

PXI_INLINE void score_block(const float *cells, int64_t stride, const pxi_probe_tap *taps,
                            int32_t count, bool is_glyph, float *scores, int64_t score_stride)
{
    vf32 pivots[BLOCK_ROWS];
    pxi_probe_sums sums[BLOCK_ROWS];
    for (int row = 0; row < BLOCK_ROWS; row++) {
        pivots[row] = vf32_load(cells + (row + taps->y) * stride + taps->x);
        sums[row] = (pxi_probe_sums){{0}, {0}, {0}};
    }
    for (const pxi_probe_tap *tap = taps + 1; tap < taps + count; tap++) {
        const float *under = cells + tap->y * stride + tap->x;
        for (int row = 0; row < BLOCK_ROWS; row++)
            pxi_add_tap(&sums[row], vf32_load(under + row * stride) - pivots[row], tap->weight);
    }
    for (int row = 0; row < BLOCK_ROWS; row++)
        vf32_store(scores + row * score_stride, pxi_probe_score(sums[row], count, is_glyph));
}

static void score(const float *cells, int64_t cell_stride, const pxi_probe_tap *taps, int32_t count,
                  bool is_glyph, pxh_rect block, float *scores, int64_t score_stride)
{
    for (int64_t y = block.y; y < block.y + block.height; y += BLOCK_ROWS)
        for (int64_t x = block.x; x < block.x + block.width; x += F32_LANES)
            score_block(cells + y * cell_stride + x, cell_stride, taps, count, is_glyph,
                        scores + y * score_stride + x, score_stride);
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
        is_peak &= pxi_is_peak(scores + x, stride);
        for (uint32_t bits = vi32_bits(is_peak); bits; bits &= bits - 1) {
            const int32_t at = x + __builtin_ctz(bits);
            seeds[count++] = pxi_seed_at(scores + at, stride, first.x + at, first.y, first.probe);
        }
    }
    return count;
}

/* Rows are queued end to end, so that short ones fill the vectors. */
typedef struct queue {
    float window[QUEUE_SAMPLES + 2 * F32_LANES], u[QUEUE_SAMPLES + 2 * F32_LANES],
        v[QUEUE_SAMPLES + 2 * F32_LANES];
} queue;

/* Three short loops keep more loads in flight than one long one. */
static void drain(queue *waiting, int32_t count, const pxi_texture *shared, int plane, float inset,
                  double moments[PXI_MOMENTS])
{
    enum { MOST_VECTORS = QUEUE_SAMPLES / F32_LANES + 1, PADDED_MOMENTS = 32 };
    const pxi_texture texture = *shared;
    const int64_t vectors = pxi_divide_up(count, F32_LANES);
    pxi_spots spots[MOST_VECTORS];
    pxi_shade shades[MOST_VECTORS];
    vf32_store(waiting->window + count, vf32_splat(0));
    vf32_store(waiting->u + count, vf32_splat(0));
    vf32_store(waiting->v + count, vf32_splat(0));
    for (int64_t i = 0; i < vectors; i++)
        spots[i] = pxi_locate(&texture, vf32_load(waiting->u + i * F32_LANES),
                              vf32_load(waiting->v + i * F32_LANES), inset,
                              lanes_below(count - i * F32_LANES));
    for (int64_t i = 0; i < vectors; i++) {
        shades[i] = pxi_interpolate(&texture, plane, &spots[i]);
        spots[i].counts = pxi_under_mask(&texture, &spots[i], inset);
    }
    vf32 lanes[PADDED_MOMENTS];
    PXI_UNROLL
    for (int i = 0; i < PADDED_MOMENTS; i++)
        lanes[i] = vf32_splat(0);
    for (int64_t i = 0; i < vectors; i++) {
        const pxi_samples samples = {vf32_load(waiting->window + i * F32_LANES),
                                     vf32_load(waiting->u + i * F32_LANES),
                                     vf32_load(waiting->v + i * F32_LANES)};
        pxi_add_samples(lanes, samples, shades[i], spots[i].counts);
    }
    float sums[PADDED_MOMENTS];
    PXI_UNROLL
    for (int first = 0; first < PXI_MOMENTS; first += F32_LANES) {
        vi32 block[F32_LANES];
        PXI_UNROLL
        for (int i = 0; i < F32_LANES; i++)
            block[i] = (vi32)lanes[first + i];
        vi32_store(sums + first, sum_each(false, block));
    }
    for (int i = 0; i < PXI_MOMENTS; i++)
        moments[i] += sums[i];
}

PXI_INLINE void prefetch_row(const pxi_source *source, const pxi_placement *at, int32_t y,
                             int32_t x)
{
    if (y > at->bottom)
        return;
    const char *first = pxi_pixel_at(&source->image, at->x + x, at->y + y);
    __builtin_prefetch(first);
    __builtin_prefetch(first + PXI_ALIGNMENT);
}

PXI_INLINE void add_rows(source_layout layout, const pxi_source *restrict source,
                         const pxi_texture *texture, int plane, const pxi_placement *restrict at,
                         pxi_evidence *evidence)
{
    const vf32 offsets = {EACH_F32_LANE(LANE_NUMBER, 0)};
    const float anchor = pxi_read_anchor(source, at);
    double moments[PXI_MOMENTS] = {0};
    queue waiting;
    int32_t count = 0;
    for (int32_t y = at->top; y < at->top + ROWS_AHEAD; y++)
        prefetch_row(source, at, y, at->left);
    for (int32_t y = at->top; y <= at->bottom; y++) {
        int32_t first = 0, last = 0;
        pxi_row_span(at, y, &first, &last);
        prefetch_row(source, at, y + ROWS_AHEAD, first);
        for (int32_t x = first; x <= last; x += F32_LANES) {
            const vf32 window = read_samples(layout, source, at->x + x, at->y + y) - anchor;
            const pxi_samples samples = pxi_samples_at(at, offsets + (float)x, (float)y, window);
            vf32_store(waiting.window + count, samples.window);
            vf32_store(waiting.u + count, samples.u);
            vf32_store(waiting.v + count, samples.v);
            count += (int32_t)pxi_min(last + 1 - x, F32_LANES);
            if (count >= QUEUE_SAMPLES) {
                drain(&waiting, count, texture, plane, at->inset, moments);
                count = 0;
            }
        }
    }
    drain(&waiting, count, texture, plane, at->inset, moments);
    pxi_add_plane(evidence, plane, anchor, moments);
}

static void add_plane(const pxi_source *source, const pxi_texture *texture, int plane,
                      const pxi_placement *at, pxi_evidence *evidence)
{
    const source_layout layout = layout_of(source);
    if (layout == LAYOUT_FLOATS)
        add_rows(LAYOUT_FLOATS, source, texture, plane, at, evidence);
    else
        add_rows(layout, source, texture, plane, at, evidence);
}

static void fit_trial(const pxi_fit *fit, const pxi_texture *texture, pxi_trial *trial)
{
    pxi_climb climb = pxi_start_climb(trial);
    pxi_evidence evidence;
    do {
        const pxi_placement at = pxi_place(fit, texture, trial, climb.pose);
        memset(&evidence, 0, sizeof evidence);
        for (int plane = 0; plane < texture->planes; plane++) {
            const pxi_source source = pxi_plane_source(fit, texture, plane);
            add_plane(&source, texture, plane, &at, &evidence);
        }
    } while (pxi_climb_on(fit, texture, &evidence, &climb, trial));
}

const pxi_pose_kernels PXI_KERNEL_TABLE(pose) = {shrink_row, read_tile, score, find_peaks,
                                                 fit_trial};
