#include "cpu/motion/kernels/track.h"

#include "core/simd/sources.h"
#include "motion/peak.h"

/* Bytes are packed four rows to a word, so that one dot product takes a column of four. */
enum { PACKED_ROWS = 4 };

/* Every array is padded, so that whole vectors and whole blocks of offsets can be read. */
typedef struct bench {
    int32_t window, side, span;                  /* of the patch, the offsets and the area */
    int32_t patch_stride, stride, offset_stride; /* of the patch, the area and the surfaces */
    float *patch, *area, *runs, *sums, *squares;
    float *cross, *covariance, *variance, *surface;
    pxi_surface_peak *peaks;
} bench;

static float *take(char *memory, size_t *bytes, int64_t count)
{
    return take_vectors(memory, bytes, pxi_divide_up(count, F32_LANES));
}

/* Gives the size, and points into `memory` unless that is NULL. */
static size_t lay_out(const pxi_tracking *tracking, char *memory, bench *at)
{
    size_t bytes = 0;
    at->window = tracking->window;
    at->side = 2 * tracking->radius + 1;
    at->span = at->window + at->side - 1;
    at->patch_stride = (int32_t)pxi_round_up(at->window, F32_LANES);
    at->stride = (int32_t)pxi_round_up(at->span, F32_LANES);
    at->offset_stride = (int32_t)pxi_round_up(at->side + 1, F32_LANES);
    const int64_t area = (int64_t)at->stride * (at->span + F32_LANES + 2);
    const int64_t offsets = (int64_t)at->offset_stride * (at->side + F32_LANES);
    at->patch = take(memory, &bytes, (int64_t)at->patch_stride * (at->window + PACKED_ROWS));
    at->area = take(memory, &bytes, area);
    at->runs = take(memory, &bytes, area);
    at->sums = take(memory, &bytes, area);
    at->squares = take(memory, &bytes, area);
    at->cross = take(memory, &bytes, offsets);
    at->covariance = take(memory, &bytes, offsets);
    at->variance = take(memory, &bytes, offsets);
    at->surface = take(memory, &bytes, offsets);
    at->peaks = (pxi_surface_peak *)take(memory, &bytes, (int64_t)(at->side + 1) * (at->side + 1));
    return bytes;
}

static size_t workspace_bytes(const pxi_tracking *tracking)
{
    bench unused;
    return lay_out(tracking, NULL, &unused);
}

/* A square of samples less `pivot`: NaN outside the frame, and 0 past the square's right edge. */
PXI_INLINE void read_square(source_layout layout, const pxi_source *source, int64_t left,
                            int64_t top, int32_t side, float pivot, float *to, int32_t stride)
{
    for (int64_t y = top; y < top + side; y++, to += stride)
        for (int64_t i = 0; i < stride; i += F32_LANES) {
            const int64_t x = left + i, end = left + pxi_min(i + F32_LANES, side);
            const vf32 samples = y < 0 || y >= source->image.height ? vf32_splat(NAN)
                                 : x >= 0 && end <= source->image.width
                                     ? read_samples(layout, source, x, y)
                                     : read_slowly(source, x, y, NAN);
            vf32_store(to + i, vf32_select(lanes_below(side - i), samples - pivot, vf32_splat(0)));
        }
}

static void read_any_square(const pxi_source *source, int64_t left, int64_t top, int32_t side,
                            float pivot, float *to, int32_t stride)
{
    const pxi_source copy = *source;
    const source_layout layout = layout_of(source);
    if (layout == LAYOUT_BYTES)
        read_square(LAYOUT_BYTES, &copy, left, top, side, pivot, to, stride);
    else
        read_square(layout, &copy, left, top, side, pivot, to, stride);
}

static void sum_patch(const bench *at, float totals[PXI_PATCH_SUMS])
{
    const int64_t stride = at->patch_stride;
    vf32 sums[PXI_PATCH_SUMS] = {{0}};
    for (int64_t i = 0; i < stride * at->window; i += F32_LANES) {
        const vf32 value = vf32_load(at->patch + i);
        sums[PXI_SUM] += value;
        sums[PXI_SQUARES] = vf32_fma(value, value, sums[PXI_SQUARES]);
    }
    for (int64_t x = 0; x < at->window - 2; x += F32_LANES)
        for (int64_t y = 0; y < at->window - 2; y++) {
            vf32 near[3][3];
            for (int i = 0; i < 9; i++)
                near[i / 3][i % 3] = vf32_load(at->patch + (y + i / 3) * stride + x + i % 3);
            pxi_add_gradient(sums, near, lanes_below(at->window - 2 - x));
        }
    for (int i = 0; i < PXI_PATCH_SUMS; i++)
        totals[i] = vf32_sum(sums[i]);
}

/* Sums each window down its columns, then along its rows by doubling. */
PXI_INLINE void sum_windows(const bench *at, bool squares, float *sums)
{
    const int64_t stride = at->stride, window = at->window, side = at->side;
    float *runs = at->runs;
    for (int64_t x = 0; x < stride; x += F32_LANES)
        pxi_sum_runs(at->area + x, at->stride, squares, at->window, at->side, runs + x, at->stride);
    for (int64_t length = 1, done = 0; done < window; length *= 2) {
        for (int64_t i = 0; i < side * stride && (window & length); i += F32_LANES)
            vf32_store(sums + i,
                       vf32_load(runs + i + done) + (done ? vf32_load(sums + i) : vf32_splat(0)));
        done += window & length;
        for (int64_t i = 0; i < side * stride && done < window; i += F32_LANES)
            vf32_store(runs + i, vf32_load(runs + i) + vf32_load(runs + i + length));
    }
}

/* In place, each word takes its own row's byte and those of the three below. */
static void pack_bytes(float *samples, int32_t stride, int32_t width, int32_t height, float offset)
{
    for (int64_t x = 0; x < stride; x += F32_LANES) {
        vu32 words = {0};
        for (int64_t y = height - 1; y >= 0; y--) {
            const vf32 value = vf32_load(samples + y * stride + x) + offset;
            const vi32 is_real = (value == value) & lanes_below(width - x);
            const vi32 byte = pxi_truncate(vf32_select(is_real, value, vf32_splat(0)));
            words = words << 8 | (vu32)(byte & 255);
            vu32_store(samples + y * stride + x, words);
        }
    }
}

/* The patch's padding would spread them to windows that do not hold them. */
static void clear_non_finite(const bench *at)
{
    for (int64_t i = 0; i < (int64_t)at->stride * at->span; i += F32_LANES) {
        const vf32 value = vf32_load(at->area + i);
        vf32_store(at->area + i,
                   vf32_select(pxi_magnitude(value) < INFINITY, value, vf32_splat(0)));
    }
}

/* A load that crosses a cache line costs two, and every unaligned one of 64 bytes does. */
PXI_INLINE vf32 load_shifted(const float *aligned, int shift)
{
#if VECTOR_BYTES == 64 && !defined(__clang__)
    return __builtin_shuffle(vf32_load(aligned), vf32_load(aligned + F32_LANES),
                             (vi32){EACH_F32_LANE(LANE_NUMBER, 0)} + shift);
#else
    return vf32_load(aligned + shift);
#endif
}

/* The patch against the windows at `area` and the next ones across or down. */
PXI_INLINE vi32 correlate_block(bool is_bytes, const bench *at, const float *area, bool is_across)
{
    vi32 sums[F32_LANES] = {{0}};
    for (int64_t x = 0; x < at->window; x += F32_LANES)
        for (int64_t y = 0; y < at->window; y += is_bytes ? PACKED_ROWS : 1) {
            const vf32 weights = vf32_load(at->patch + y * at->patch_stride + x);
            const float *row = area + y * at->stride + x;
            PXI_UNROLL
            for (int i = 0; i < F32_LANES; i++) {
                const vf32 samples =
                    is_across ? load_shifted(row, i) : vf32_load(row + (int64_t)i * at->stride);
                sums[i] = is_bytes ? vi32_dot_bytes(sums[i], (vu8)samples, (vi8)weights)
                                   : (vi32)vf32_fma(samples, weights, (vf32)sums[i]);
            }
        }
    return sum_each(is_bytes, sums);
}

/* Blocks of offsets run along x. A few columns left over are cheaper in blocks along y. */
PXI_INLINE void correlate(bool is_bytes, const bench *at)
{
    const int64_t side = at->side, spare = side % F32_LANES;
    const int64_t across = spare * pxi_divide_up(side, F32_LANES) < side ? side - spare : side;
    for (int64_t y = 0; y < side; y++)
        for (int64_t x = 0; x < across; x += F32_LANES)
            vi32_store(at->cross + y * at->offset_stride + x,
                       correlate_block(is_bytes, at, at->area + y * at->stride + x, true));
    for (int64_t x = across; x < side; x++)
        for (int64_t y = 0; y < side; y += F32_LANES) {
            const vi32 sums = correlate_block(is_bytes, at, at->area + y * at->stride + x, false);
            for (int i = 0; i < F32_LANES; i++)
                memcpy(at->cross + (y + i) * at->offset_stride + x, &(int32_t){sums[i]},
                       sizeof(float));
        }
}

static void add_plane(const pxi_tracking *tracking, const bench *at, int plane, pxi_corner corner,
                      pxi_patch *patch)
{
    const pxi_source before = pxi_one_channel(tracking->before, plane);
    const pxi_source after = pxi_one_channel(tracking->after, plane);
    const float patch_pivot = pxi_track_pivot(&before, corner, at->window);
    const float area_pivot = pxi_track_pivot(&after, corner, at->window);
    const bool is_bytes = pxi_tracks_bytes(tracking);
    float totals[PXI_PATCH_SUMS];
    read_any_square(&before, corner.x, corner.y, at->window, patch_pivot, at->patch,
                    at->patch_stride);
    read_any_square(&after, corner.x + corner.shift_x - tracking->radius,
                    corner.y + corner.shift_y - tracking->radius, at->span, area_pivot, at->area,
                    at->stride);
    sum_patch(at, totals);
    pxi_add_patch_plane(patch, totals, at->window);
    sum_windows(at, false, at->sums);
    sum_windows(at, true, at->squares);
    if (is_bytes) {
        pack_bytes(at->patch, at->patch_stride, at->window, at->window, patch_pivot - 128);
        pack_bytes(at->area, at->stride, at->span, at->span, area_pivot);
        correlate(true, at);
    } else {
        clear_non_finite(at);
        correlate(false, at);
    }
    for (int64_t y = 0; y < at->side; y++)
        for (int64_t x = 0; x < at->side; x += F32_LANES) {
            const int64_t index = y * at->offset_stride + x;
            const vi32 is_real = lanes_below(at->side - x);
            const vf32 sum = (vf32)(vi32_load(at->sums + y * at->stride + x) & is_real);
            vf32 cross = (vf32)(vi32_load(at->cross + index) & is_real);
            vf32 covariance = plane ? vf32_load(at->covariance + index) : vf32_splat(0);
            vf32 variance = plane ? vf32_load(at->variance + index) : vf32_splat(0);
            if (is_bytes)
                cross = pxi_unbias((vi32)cross, DOT_PIXEL_BIAS, at->window,
                                   vi32_splat((int32_t)totals[PXI_SUM]),
                                   vi32_splat((int32_t)patch_pivot),
                                   pxi_truncate(vf32_select(sum == sum, sum, vf32_splat(0))),
                                   vi32_splat((int32_t)area_pivot));
            pxi_add_window_plane(&covariance, &variance, cross, sum,
                                 vf32_load(at->squares + y * at->stride + x),
                                 vf32_splat(totals[PXI_SUM]), at->window);
            vf32_store(at->covariance + index, covariance);
            vf32_store(at->variance + index, variance);
        }
}

static pxi_motion track_patch(const pxi_tracking *tracking, const bench *at, pxi_corner corner)
{
    pxi_patch patch = {0};
    for (int plane = 0; plane < tracking->before.image.channels; plane++)
        add_plane(tracking, at, plane, corner, &patch);

    const int64_t stride = at->offset_stride;
    float *surface = at->surface + 2 * stride;
    for (int64_t y = 0; y < at->side; y++)
        for (int64_t x = 0; x < at->side; x += F32_LANES) {
            const vf32 score = pxi_offset_score(vf32_load(at->covariance + y * stride + x),
                                                vf32_load(at->variance + y * stride + x),
                                                vf32_splat(sqrtf(patch.variance)));
            vf32_store(surface + y * stride + x,
                       vf32_select(lanes_below(at->side - x), score, vf32_splat(PXI_UNSCORED)));
        }
    int64_t count = 0;
    for (int32_t y = 0; y < at->side; y++)
        for (int32_t x = 0; x < at->side; x += F32_LANES) {
            const float *scores = surface + y * stride + x;
            uint32_t lanes =
                vi32_bits(pxi_is_local_maximum(scores, 1, stride) & lanes_below(at->side - x));
            for (; lanes; lanes &= lanes - 1) {
                const int lane = __builtin_ctz(lanes);
                at->peaks[count++] = (pxi_surface_peak){x + lane, y, scores[lane]};
            }
        }
    pxi_surface_peak best = {.score = PXI_UNSCORED};
    for (const pxi_surface_peak *peak = at->peaks; peak < at->peaks + count; peak++)
        best = peak->score > best.score ? *peak : best;
    float rival = PXI_UNSCORED;
    for (const pxi_surface_peak *peak = at->peaks; peak < at->peaks + count; peak++) {
        const float height =
            pxi_peak_height(surface + peak->y * stride + peak->x, 1, (int32_t)stride);
        rival = (peak->x != best.x || peak->y != best.y) && height > rival ? height : rival;
    }
    return pxi_read_surface(&patch, tracking->window,
                            (pxi_surface){surface, 1, (int32_t)stride, tracking->radius}, best,
                            rival);
}

static void track(const pxi_tracking *tracking, const pxi_corner *corners, int64_t count,
                  void *workspace, pxi_motion *motions)
{
    bench at;
    memset(workspace, 0, lay_out(tracking, workspace, &at));
    for (int64_t i = 0; i < (int64_t)at.offset_stride * (at.side + 3); i++)
        at.surface[i] = PXI_UNSCORED;
    for (int64_t i = 0; i < count; i++)
        motions[i] = pxi_patch_fits(tracking, corners[i]) ? track_patch(tracking, &at, corners[i])
                                                          : pxi_no_motion(PXH_TRACK_NO_DATA);
}

const pxi_track_kernels PXI_KERNEL_TABLE(track) = {workspace_bytes, track};
