#include "cpu/pose/kernels/fit.h"

#include "core/memory.h"
#include "core/simd/sources.h"
#include "pose/refine/gauss_newton.h"

/* A large fit goes by strips, so that the texels of one row are still in the cache for the next. */
enum { STRIP_WIDTH = 96, ROWS_AHEAD = 12 };
enum { QUEUE_SAMPLES = 1024, QUEUE_ROOM = QUEUE_SAMPLES + STRIP_WIDTH + 2 * F32_LANES };

/* Rows are queued end to end, so that short ones fill the vectors. */
typedef struct queue {
    _Alignas(PXI_ALIGNMENT) float window[QUEUE_ROOM], u[QUEUE_ROOM], v[QUEUE_ROOM];
} queue;

/* Short loops keep more loads in flight than one long one. */
static void drain(queue *waiting, int64_t count, const pxi_texture *shared, int plane, float inset,
                  double moments[PXI_MOMENTS])
{
    enum { MOST_VECTORS = QUEUE_ROOM / F32_LANES, PADDED_MOMENTS = 32 };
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
    for (int64_t i = 0; i < vectors; i++)
        shades[i] = pxi_interpolate(&texture, plane, &spots[i]);
    for (int64_t i = 0; i < vectors && texture.is_masked; i++)
        spots[i].counts = pxi_under_mask(&texture, &spots[i], inset);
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

PXI_INLINE void prefetch_row(const pxi_source *source, const pxi_placement *at, int32_t x,
                             int32_t y)
{
    const char *first = pxi_pixel_at(&source->image, at->x + x, at->y + y);
    __builtin_prefetch(first);
    __builtin_prefetch(first + PXI_ALIGNMENT);
}

/* Queues row `y` from `first` to `last`. The rows below are fetched ahead. */
PXI_INLINE int64_t queue_row(source_layout layout, const pxi_source *source,
                             const pxi_placement *at, float anchor, int32_t y, int32_t first,
                             int32_t last, queue *waiting, int64_t count)
{
    vi32 columns = (vi32){EACH_F32_LANE(LANE_NUMBER, 0)} + first;
    if (y + ROWS_AHEAD <= at->bottom)
        prefetch_row(source, at, first, y + ROWS_AHEAD);
    for (int64_t x = first, end = count; x <= last; x += F32_LANES, end += F32_LANES) {
        const vf32 window = read_samples(layout, source, at->x + x, at->y + y) - anchor;
        const pxi_samples samples = pxi_samples_at(at, pxi_to_reals(columns), (float)y, window);
        vf32_store(waiting->window + end, samples.window);
        vf32_store(waiting->u + end, samples.u);
        vf32_store(waiting->v + end, samples.v);
        columns += F32_LANES;
    }
    return count + last + 1 - first;
}

PXI_INLINE void add_rows(source_layout layout, const pxi_source *shared_source,
                         const pxi_texture *texture, int plane, const pxi_placement *shared_at,
                         pxi_evidence *evidence)
{
    /* Copies, which the stores to the queue cannot be taken to change. */
    const pxi_source source = *shared_source;
    const pxi_placement at = *shared_at;
    const float anchor = pxi_read_anchor(&source, &at);
    double moments[PXI_MOMENTS] = {0};
    queue waiting;
    int64_t count = 0;
    for (int32_t y = at.top; y < at.top + ROWS_AHEAD && y <= at.bottom; y++)
        prefetch_row(&source, &at, at.left, y);
    for (int32_t top = at.top; top <= at.bottom; top += F32_LANES) {
        const pxi_spans spans = pxi_row_spans(&at, (vi32){EACH_F32_LANE(LANE_NUMBER, 0)} + top);
        int32_t firsts[F32_LANES], lasts[F32_LANES];
        vi32_store(firsts, spans.first);
        vi32_store(lasts, spans.last);
        for (int32_t left = at.left; left <= at.right; left += STRIP_WIDTH) {
            const int32_t right = left + STRIP_WIDTH - 1;
            uint32_t rows =
                vi32_bits(spans.is_read & (spans.first <= right) & (spans.last >= left));
            for (; rows; rows &= rows - 1) {
                const int row = __builtin_ctz(rows);
                count = queue_row(layout, &source, &at, anchor, top + row,
                                  (int32_t)pxi_max(firsts[row], left),
                                  (int32_t)pxi_min(lasts[row], right), &waiting, count);
                if (count >= QUEUE_SAMPLES) {
                    drain(&waiting, count, texture, plane, at.inset, moments);
                    count = 0;
                }
            }
        }
    }
    drain(&waiting, count, texture, plane, at.inset, moments);
    pxi_add_plane(evidence, plane, anchor, moments);
}

static void add_plane(const pxi_source *source, const pxi_texture *texture, int plane,
                      const pxi_placement *at, pxi_evidence *evidence)
{
    const source_layout layout = layout_of(source);
    if (layout == LAYOUT_FLOATS)
        add_rows(LAYOUT_FLOATS, source, texture, plane, at, evidence);
    else if (layout == LAYOUT_BYTES)
        add_rows(LAYOUT_BYTES, source, texture, plane, at, evidence);
    else
        add_rows(layout, source, texture, plane, at, evidence);
}

static void fit_hypothesis(const pxi_fit *fit, const pxi_texture *texture,
                           pxi_hypothesis *hypothesis)
{
    pxi_gauss_newton climb = pxi_start_gauss_newton(hypothesis);
    pxi_evidence evidence;
    do {
        const pxi_placement at = pxi_place(fit, texture, hypothesis, climb.pose);
        memset(&evidence, 0, sizeof evidence);
        for (int plane = 0; plane < texture->planes; plane++) {
            const pxi_source source = pxi_plane_source(fit, texture, plane);
            add_plane(&source, texture, plane, &at, &evidence);
        }
    } while (pxi_gauss_newton_step(fit, texture, &evidence, &climb, hypothesis));
}

const pxi_fit_kernels PXI_KERNEL_TABLE(fit) = {fit_hypothesis};
