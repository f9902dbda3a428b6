#include "cpu/pose/kernels/fit.h"

#include "core/memory.h"
#include "core/simd/sources.h"

/* A large fit goes by strips, so that the texels of one row are still in the cache for the next. */
enum { STRIP_WIDTH = 96, ROWS_AHEAD = 12 };
enum { QUEUE_SAMPLES = 1024, QUEUE_ROOM = QUEUE_SAMPLES + STRIP_WIDTH + 2 * F32_LANES };

/* Rows are queued end to end, so that short ones fill the vectors. */
typedef struct queue {
    _Alignas(PXI_ALIGNMENT) float window[QUEUE_ROOM], u[QUEUE_ROOM], v[QUEUE_ROOM];
} queue;

/* Short loops keep more loads in flight than one long one. */
PXI_INLINE void drain_with(int freedoms, queue *waiting, int64_t count, const pxi_texture *shared,
                           int plane, const pxi_placement *at, double moments[PXI_MOMENTS])
{
    enum { MOST_VECTORS = QUEUE_ROOM / F32_LANES, PADDED_MOMENTS = 48 };
    const float inset = at->inset, aspect = at->aspect;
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
        shades[i] = pxi_shade_at(&texture, plane, &spots[i]);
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
        pxi_add_samples(freedoms, lanes, aspect, samples, shades[i], spots[i].counts);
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

static void drain(int freedoms, queue *waiting, int64_t count, const pxi_texture *texture,
                  int plane, const pxi_placement *at, double moments[PXI_MOMENTS])
{
    switch (freedoms) {
    case 0: drain_with(0, waiting, count, texture, plane, at, moments); break;
    case PXI_GROW: drain_with(PXI_GROW, waiting, count, texture, plane, at, moments); break;
    case PXI_STRETCH: drain_with(PXI_STRETCH, waiting, count, texture, plane, at, moments); break;
    default: drain_with(PXI_FREEDOMS, waiting, count, texture, plane, at, moments);
    }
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

PXI_INLINE void add_rows(source_layout layout, int freedoms, const pxi_source *shared_source,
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
                    drain(freedoms, &waiting, count, texture, plane, shared_at, moments);
                    count = 0;
                }
            }
        }
    }
    drain(freedoms, &waiting, count, texture, plane, shared_at, moments);
    pxi_add_plane(evidence, plane, anchor, moments);
}

static void add_plane(int freedoms, const pxi_source *source, const pxi_texture *texture, int plane,
                      const pxi_placement *at, pxi_evidence *evidence)
{
    const source_layout layout = layout_of(source);
    if (layout == LAYOUT_FLOATS)
        add_rows(LAYOUT_FLOATS, freedoms, source, texture, plane, at, evidence);
    else if (layout == LAYOUT_BYTES)
        add_rows(LAYOUT_BYTES, freedoms, source, texture, plane, at, evidence);
    else
        add_rows(layout, freedoms, source, texture, plane, at, evidence);
}

static void fit_pixels(const pxi_fit *fit, const pxi_texture *texture, pxi_hypothesis *hypothesis)
{
    pxi_iteration iteration = pxi_start_iteration(hypothesis);
    pxi_evidence evidence;
    do {
        const pxi_placement at = pxi_place(fit, texture, hypothesis->inset, &iteration);
        memset(&evidence, 0, sizeof evidence);
        for (int plane = 0; plane < texture->planes; plane++) {
            const pxi_source source = pxi_plane_source(fit, texture, plane);
            add_plane(iteration.is_last ? 0 : pxi_freedoms_of(fit), &source, texture, plane, &at,
                      &evidence);
        }
    } while (pxi_step_on_pixels(fit, texture, &evidence, &iteration, hypothesis));
}

/* Adds up the lanes of each of the vectors, of which there are SHORT_SUMS. */
enum { SHORT_SUMS = F32_LANES > 8 ? F32_LANES : 8 };

PXI_INLINE void sum_lanes(const vf32 *lanes, float *sums)
{
    PXI_UNROLL
    for (int first = 0; first < SHORT_SUMS; first += F32_LANES) {
        vi32 block[F32_LANES];
        PXI_UNROLL
        for (int i = 0; i < F32_LANES; i++)
            block[i] = (vi32)lanes[first + i];
        vi32_store(sums + first, sum_each(false, block));
    }
}

static pxi_point_line sample_points(const pxi_fit *fit, const pxi_point_set *set,
                                    const float *values, const pxi_iteration *iteration,
                                    vf32 *samples)
{
    const pxi_point_map map = pxi_map_points(fit, iteration);
    const int64_t stride = set->stride, vectors = pxi_divide_up(set->count, F32_LANES);
    pxi_spots spots[PXI_POINT_ROOM / F32_LANES];
    vf32 lanes[SHORT_SUMS] = {{0}};
    float sums[SHORT_SUMS];
    for (int64_t i = 0; i < vectors; i++)
        spots[i] = pxi_locate_points(&map, vf32_load(values + PXI_ROW_U * stride + i * F32_LANES),
                                     vf32_load(values + PXI_ROW_V * stride + i * F32_LANES));
    for (int64_t i = 0; i < vectors; i++) {
        samples[i] = pxi_sample_points(&map, &spots[i]);
        pxi_add_points(lanes, samples[i],
                       vf32_load(values + PXI_ROW_VALUE * stride + i * F32_LANES));
    }
    sum_lanes(lanes, sums);
    return pxi_fit_line(sums, set, fit->is_glyph);
}

static void fit_points(const pxi_fit *fit, const pxi_point_set *set, const float *values,
                       pxi_hypothesis *hypothesis)
{
    vf32 samples[PXI_POINT_ROOM / F32_LANES];
    pxi_iteration iteration = pxi_start_iteration(hypothesis);
    for (;;) {
        const pxi_point_line line = sample_points(fit, set, values, &iteration, samples);
        const pxi_verdict verdict = pxi_accept(fit, line.score, &iteration, hypothesis);
        if (verdict == PXI_RETREATED)
            continue;
        if (verdict == PXI_FINISHED || iteration.is_last || line.score <= 0)
            return;
        vf32 lanes[SHORT_SUMS] = {{0}};
        float products[SHORT_SUMS];
        for (int64_t i = 0; i * F32_LANES < set->count; i++)
            pxi_add_residuals(lanes, &line, samples[i], values + i * F32_LANES, set->stride);
        sum_lanes(lanes, products);
        if (!pxi_step_on_points(fit, set, &line, products, &iteration, hypothesis))
            return;
    }
}

const pxi_pose_fit_kernels PXI_KERNEL_TABLE(pose_fit) = {fit_points, fit_pixels};
