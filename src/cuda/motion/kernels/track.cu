/* Tracking. Bytes are packed four rows to a word, so that one dot product takes a column of four.
 */
#include "cuda/motion/kernels/track.h"
#include "cuda/runtime/kernels/device.cuh"

constexpr int PACKED_ROWS = 4, BYTE_BIAS = 128, OFFSETS = PXI_TRACK_CHUNK + 1;

PXI_DEVICE pxi_source plane_of(pxh_type type, const pxi_source &source, int plane)
{
    pxi_source one = source;
    one.image.data = (char *)source.image.data + plane * source.image.channel_stride;
    one.image.channels = 1;
    one.image.type = type;
    one.weights[0] = 1;
    one.pivot[0] = source.pivot[plane];
    return one;
}

/* A square of samples less `pivot`: NaN outside the frame, and 0 past the square's right edge. */
PXI_DEVICE void read_square(pxh_type type, const pxi_source &source, int left, int top, int side,
                            float pivot, float *to, int stride)
{
    constexpr int ACROSS = 16, DOWN = PXI_TRACK_THREADS / ACROSS;
    const int lane = (int)threadIdx.x % ACROSS, width = (int)source.image.width,
              height = (int)source.image.height;
    pxi_source row = source;
    for (int y = (int)threadIdx.x / ACROSS; y < side; y += DOWN) {
        const bool has_row = (unsigned)(top + y) < (unsigned)height;
        row.image.data = pxi_pixel_at(&source.image, left + lane, top + y);
#pragma unroll 3
        for (int x = 0; x < stride - 4; x += ACROSS) {
            const bool is_in = x + lane < side,
                       is_there = has_row && (unsigned)(left + x + lane) < (unsigned)width;
            to[y * stride + x + lane] = !is_in     ? 0
                                        : is_there ? pxi_read_typed(type, &row, x, 0) - pivot
                                                   : NAN;
        }
    }
}

/* Each warp takes a band of rows, and leaves its sums in `totals`. */
PXI_DEVICE void sum_patch(const float *patch, int window, int stride, float *totals)
{
    const int rows = (window + PXI_TRACK_WARPS - 1) / PXI_TRACK_WARPS;
    const int first = pxi_warp() * rows, end = min(first + rows, window);
    float sums[PXI_PATCH_SUMS] = {};
    for (int x = pxi_lane(); x < window && first < end; x += 32) {
        const int columns[3] = {max(x - 1, 0), x, min(x + 1, window - 1)};
        float near[3][3];
        for (int i = 0; i < 3; i++) {
            near[1][i] = patch[max(first - 1, 0) * stride + columns[i]];
            near[2][i] = patch[first * stride + columns[i]];
        }
        for (int y = first; y < end; y++) {
            for (int i = 0; i < 3; i++) {
                near[0][i] = near[1][i];
                near[1][i] = near[2][i];
                near[2][i] = patch[min(y + 1, window - 1) * stride + columns[i]];
            }
            sums[PXI_SUM] += near[1][1];
            sums[PXI_SQUARES] = fmaf(near[1][1], near[1][1], sums[PXI_SQUARES]);
            pxi_add_gradient(sums, near, x > 0 && x < window - 1 && y > 0 && y < window - 1);
        }
    }
    for (int i = 0; i < PXI_PATCH_SUMS; i++) {
        const float sum = pxi_warp_sum(sums[i]);
        if (pxi_lane() == 0)
            totals[pxi_warp() * PXI_PATCH_SUMS + i] = sum;
    }
}

/* In place, for one column. Floats lose NaN and infinity instead, which the patch's padding would
 * spread to windows that do not hold them. */
template <bool is_bytes>
PXI_DEVICE void pack_column(float *column, int stride, int height, float offset)
{
    uint32_t word = 0;
#pragma unroll 8
    for (int y = height - 1; y >= 0; y--) {
        const float value = column[y * stride];
        const float finite = fabsf(value) < INFINITY ? value : 0;
        word = word << 8 | (__float_as_uint(value + (offset + 0x1.8p23F)) & 255); /* exact */
        column[y * stride] = is_bytes ? __uint_as_float(word) : finite;
    }
}

/* Sums hold the bits of integers for bytes, and of floats otherwise. */
template <bool is_bytes> PXI_DEVICE int multiply_add(int sample, int weight, int sum)
{
    return is_bytes ? __dp4a(sample, weight, sum)
                    : __float_as_int(fmaf(__int_as_float(sample), __int_as_float(weight),
                                          __int_as_float(sum)));
}

template <int count> PXI_DEVICE void load_words(const float *from, int (&words)[count])
{
    for (int i = 0; i < count; i += 4) {
        const uint4 four = *(const uint4 *)(from + i);
        words[i] = (int)four.x;
        words[i + 1] = (int)four.y;
        words[i + 2] = (int)four.z;
        words[i + 3] = (int)four.w;
    }
}

template <bool is_bytes>
PXI_DEVICE void correlate_row(const float *patch, const float *area, int window,
                              int (&sums)[OFFSETS])
{
    for (int x = 0; x < window; x += PXI_TRACK_CHUNK) {
        int weights[PXI_TRACK_CHUNK], samples[2 * PXI_TRACK_CHUNK];
        load_words(patch + x, weights);
        load_words(area + x, samples);
#pragma unroll
        for (int i = 0; i < PXI_TRACK_CHUNK; i++) {
#pragma unroll
            for (int dx = 0; dx < OFFSETS; dx++)
                sums[dx] = multiply_add<is_bytes>(samples[i + dx], weights[i], sums[dx]);
        }
    }
}

/* A warp takes four rows of offsets, and shares the patch's rows among eight lanes for each. */
template <bool is_bytes> PXI_DEVICE void correlate(const pxi_track_layout &at, float *memory)
{
    const int window = at.window, tasks = (at.side + 3) / 4 * at.chunks;
    for (int task = pxi_warp(); task < tasks; task += PXI_TRACK_WARPS) {
        const int dy = task / at.chunks * 4 + pxi_lane() % 4;
        const int left = task % at.chunks * PXI_TRACK_CHUNK;
        const float *area = memory + at.area + dy * at.stride + left;
        int sums[OFFSETS] = {};
        for (int top = pxi_lane() / 4 * PACKED_ROWS; top < window && dy < at.side; top += 32)
            for (int y = top; y < min(top + (is_bytes ? 1 : PACKED_ROWS), window); y++)
                correlate_row<is_bytes>(memory + y * at.patch_stride, area + y * at.stride, window,
                                        sums);
#pragma unroll
        for (int dx = 0; dx < OFFSETS; dx++) {
            int sum = sums[dx];
            for (int distance = 4; distance < 32; distance *= 2) {
                const int other = __shfl_xor_sync(PXI_WHOLE_WARP, sum, distance);
                sum = is_bytes ? sum + other
                               : __float_as_int(__int_as_float(sum) + __int_as_float(other));
            }
            const bool is_mine =
                dx < PXI_TRACK_CHUNK ? left + dx < at.side : left + dx == at.side - 1;
            if (pxi_lane() < 4 && dy < at.side && is_mine)
                memory[at.cross + dy * at.side + left + dx] = __int_as_float(sum);
        }
    }
}

/* Finishes the windows' sums, and packs the samples. The threads that count down take the sums. */
template <bool is_bytes>
PXI_DEVICE void sum_and_pack(const pxi_track_layout &at, float *memory, float patch_pivot,
                             float area_pivot)
{
    const int window = at.window;
    for (int i = PXI_TRACK_THREADS - 1 - (int)threadIdx.x; i < 2 * at.side; i += PXI_TRACK_THREADS)
        pxi_sum_runs(memory + at.runs + i * at.run_stride, 1, false, window, at.side,
                     memory + at.sums + i * at.side, 1);
    for (int x = (int)threadIdx.x; x < at.span + window; x += PXI_TRACK_THREADS) {
        const bool is_area = x < at.span;
        pack_column<is_bytes>(is_area ? memory + at.area + x : memory + x - at.span,
                              is_area ? at.stride : at.patch_stride, is_area ? at.span : window,
                              (is_area ? area_pivot : patch_pivot) - BYTE_BIAS);
    }
}

template <bool is_bytes>
PXI_DEVICE void add_plane(const pxi_track_arguments &job, const pxi_track_layout &at, float *memory,
                          int plane, pxi_corner corner, pxi_patch *patch)
{
    const int window = at.window, radius = at.radius;
    const pxh_type type = is_bytes ? PXH_UINT8 : job.tracking.before.image.type;
    const pxi_source before = plane_of(type, job.tracking.before, plane);
    const pxi_source after = plane_of(type, job.tracking.after, plane);
    const float patch_pivot = pxi_track_pivot(&before, corner, window);
    const float area_pivot = pxi_track_pivot(&after, corner, window);
    PXI_FOR_PIXEL_TYPE(type, read_square, before, corner.x, corner.y, window, patch_pivot, memory,
                       at.patch_stride);
    PXI_FOR_PIXEL_TYPE(type, read_square, after, corner.x + corner.shift_x - radius,
                       corner.y + corner.shift_y - radius, at.span, area_pivot, memory + at.area,
                       at.stride);
    __syncthreads();
    sum_patch(memory, window, at.patch_stride, memory + at.totals);
    for (int i = (int)threadIdx.x; i < 2 * at.span; i += PXI_TRACK_THREADS) {
        const int squares = i >= at.span, x = i - squares * at.span;
        pxi_sum_runs(memory + at.area + x, at.stride, squares, window, at.side,
                     memory + at.runs + squares * at.side * at.run_stride + x, at.run_stride);
    }
    __syncthreads();
    float total = 0, totals[PXI_PATCH_SUMS];
    for (int warp = 0; warp < PXI_TRACK_WARPS; warp++)
        total += memory[at.totals + warp * PXI_PATCH_SUMS + pxi_lane() % PXI_PATCH_SUMS];
    for (int i = 0; i < PXI_PATCH_SUMS; i++)
        totals[i] = __shfl_sync(PXI_WHOLE_WARP, total, i);
    pxi_add_patch_plane(patch, totals, window);
    sum_and_pack<is_bytes>(at, memory, patch_pivot, area_pivot);
    __syncthreads();
    correlate<is_bytes>(at, memory);
    __syncthreads();
    for (int i = (int)threadIdx.x; i < at.side * at.side; i += PXI_TRACK_THREADS) {
        const float sum = memory[at.sums + i];
        float cross = memory[at.cross + i];
        if (is_bytes)
            cross = pxi_unbias(__float_as_int(cross), BYTE_BIAS, window, (int)totals[PXI_SUM],
                               (int)patch_pivot, sum == sum ? (int)sum : 0, (int)area_pivot);
        if (plane == 0)
            memory[at.covariance + i] = memory[at.variance + i] = 0;
        pxi_add_window_plane(&memory[at.covariance + i], &memory[at.variance + i], cross, sum,
                             memory[at.sums + at.side * at.side + i], totals[PXI_SUM], window);
    }
    __syncthreads();
}

/* The block's greatest value, and the least index that goes with it. */
PXI_DEVICE void choose_best(float *value, int *index, float *spare)
{
    const auto take = [&](float other, int other_index) {
        if (other > *value || (other == *value && other_index < *index)) {
            *value = other;
            *index = other_index;
        }
    };
    for (int distance = 16; distance > 0; distance /= 2) {
        const float other = __shfl_xor_sync(PXI_WHOLE_WARP, *value, distance);
        take(other, __shfl_xor_sync(PXI_WHOLE_WARP, *index, distance));
    }
    if (pxi_lane() == 0) {
        spare[2 * pxi_warp()] = *value;
        spare[2 * pxi_warp() + 1] = __int_as_float(*index);
    }
    __syncthreads();
    for (int warp = 0; warp < PXI_TRACK_WARPS; warp++)
        take(spare[2 * warp], __float_as_int(spare[2 * warp + 1]));
}

PXI_DEVICE void sight_peaks(const pxi_track_arguments &job, const pxi_track_layout &at,
                            float *memory, const pxi_patch &patch)
{
    const int stride = at.side + 2, count = stride * stride;
    float *surface = memory + at.surface, best = PXI_UNSCORED, rival = PXI_UNSCORED;
    int best_index = 0, unused = 0;
    for (int i = (int)threadIdx.x; i < count; i += PXI_TRACK_THREADS) {
        const unsigned x = i % stride - 1, y = i / stride - 1, offset = y * at.side + x;
        const float score =
            x < (unsigned)at.side && y < (unsigned)at.side
                ? pxi_offset_score(memory[at.covariance + offset], memory[at.variance + offset],
                                   sqrtf(patch.variance))
                : PXI_UNSCORED;
        surface[i] = job.surfaces[(int64_t)blockIdx.x * count + i] = score;
        best_index = score > best ? i : best_index;
        best = score > best ? score : best;
    }
    choose_best(&best, &best_index, memory + at.totals);
    for (int i = (int)threadIdx.x; i < count; i += PXI_TRACK_THREADS)
        if (i != best_index && surface[i] > PXI_UNSCORED &&
            pxi_is_local_maximum(surface + i, 1, stride))
            rival = fmaxf(rival, pxi_peak_height(surface + i, 1, stride));
    choose_best(&rival, &unused, memory + at.totals + 2 * PXI_TRACK_WARPS);
    if (threadIdx.x == 0)
        job.sightings[blockIdx.x] = {
            patch, {best_index % stride - 1, best_index / stride - 1, best}, rival};
}

template <bool is_bytes>
PXI_DEVICE void sight_patch(const pxi_track_arguments &job, const pxi_track_layout &at,
                            float *memory)
{
    const pxi_corner corner = job.corners[blockIdx.x];
    if (!pxi_patch_fits(&job.tracking, corner))
        return;
    pxi_patch patch = {};
    for (int plane = 0; plane < job.tracking.before.image.channels; plane++)
        add_plane<is_bytes>(job, at, memory, plane, corner, &patch);
    sight_peaks(job, at, memory, patch);
}

PXI_KERNEL(track_bytes, pxi_track_arguments, job, PXI_TRACK_THREADS, 5)
{
    sight_patch<true>(job, job.layout, pxi_shared_memory<float>());
}

PXI_KERNEL(track_floats, pxi_track_arguments, job, PXI_TRACK_THREADS, 5)
{
    sight_patch<false>(job, job.layout, pxi_shared_memory<float>());
}

PXI_KERNEL(track_usual_bytes, pxi_track_arguments, job, PXI_TRACK_THREADS, 7)
{
    sight_patch<true>(job, pxi_lay_out_tracking(PXI_USUAL_WINDOW, PXI_USUAL_RADIUS),
                      pxi_shared_memory<float>());
}

PXI_KERNEL(track_usual_floats, pxi_track_arguments, job, PXI_TRACK_THREADS, 7)
{
    sight_patch<false>(job, pxi_lay_out_tracking(PXI_USUAL_WINDOW, PXI_USUAL_RADIUS),
                       pxi_shared_memory<float>());
}

PXI_KERNEL(track_large, pxi_track_arguments, job, PXI_TRACK_THREADS)
{
    sight_patch<false>(job, job.layout, job.workspaces + (int64_t)blockIdx.x * job.layout.size);
}

PXI_KERNEL(track_read_surfaces, pxi_track_arguments, job, PXI_READ_THREADS)
{
    const int64_t index = (int64_t)blockIdx.x * PXI_READ_THREADS + threadIdx.x;
    const int stride = job.layout.side + 2;
    if (index >= job.count)
        return;
    const pxi_sighting *seen = &job.sightings[index];
    job.motions[index] = pxi_patch_fits(&job.tracking, job.corners[index])
                             ? pxi_read_surface(&seen->patch, job.tracking.window,
                                                {job.surfaces + (index * stride + 1) * stride + 1,
                                                 1, stride, job.tracking.radius},
                                                seen->best, seen->rival)
                             : pxi_no_motion(PXH_TRACK_NO_DATA);
}
