/* A pass over a block of a volume: what the card does around cuFFT's transforms of its slices. */
#include "cuda/runtime/kernels/device.cuh"
#include "cuda/volume/kernels/volume.h"

PXI_DEVICE int64_t thread_number()
{
    return (int64_t)blockIdx.x * PXI_VOLUME_THREADS + threadIdx.x;
}

/* ---- Grids ---- */

/* What the grid holds for one voxel. */
PXI_DEVICE double stage_voxel(const pxi_stage_voxels_arguments &task, double u, bool counts,
                              pxi_volume_totals &totals)
{
    const bool is_unusable = !pxi_frame_voxel(task.scale, task.pivot, task.clip, &u) && counts;
    u = counts ? u : 0;
    if (task.mask && task.sum != PXI_CROSS)
        return counts ? task.factor : 0;
    pxi_add_totals(&totals, {u * u, u * u * (u * u), fabs(u), is_unusable});
    return task.sum == PXI_SQUARES    ? u * u
           : task.sum == PXI_UNUSABLE ? is_unusable
                                      : u * task.factor;
}

template <typename T>
PXI_DEVICE void stage_points(const pxi_stage_voxels_arguments &task, pxi_volume_totals &totals)
{
    constexpr int SPAN = PXI_STAGED_POINTS * PXI_VOLUME_THREADS;
    struct halves {
        T values[2];
        bool counts[2];
    };
    const pxi_gpu_volume_grid &grid = task.grid;
    const uint32_t blocks = gridDim.x / grid.slices, z = blockIdx.x / blocks;
    const int area = grid.width * grid.height, first = (int)(blockIdx.x % blocks) * SPAN;
    const int width = (int)task.voxels.size[PXI_X], height = (int)task.voxels.size[PXI_Y];
    const auto load = [&](int point) {
        const int y = (int)((uint32_t)point / grid.width), left = point - y * grid.width;
        const T *row = (const T *)pxi_voxel_at(&task.voxels, 0, min(y, height - 1), z);
        halves own;
#pragma unroll
        for (int part = 0; part < 2; part++) {
            const int x = left + part * grid.shift;
            own.values[part] = __ldg(row + min(x, width - 1));
            own.counts[part] = x < width && y < height &&
                               (!task.mask || task.mask[pxi_index_of(task.voxels.size, x, y, z)]);
        }
        return own;
    };
    double2 *slice = (double2 *)grid.values + (int64_t)z * area;
    pxi_in_batches<4>(first + (int)threadIdx.x, min(first + SPAN, area), PXI_VOLUME_THREADS, load,
                      [&](int point, halves own) {
                          const double real =
                              stage_voxel(task, own.values[0], own.counts[0], totals);
                          slice[point] = make_double2(
                              real, stage_voxel(task, own.values[1], own.counts[1], totals));
                      });
}

/* Each slice has the same number of blocks. A voxel in both halves counts twice in the totals. */
PXI_KERNEL(stage_voxels, pxi_stage_voxels_arguments, task, PXI_VOLUME_THREADS, 4)
{
    pxi_volume_totals own = {};
    switch (task.voxels.type) {
    case PXH_UINT8: stage_points<uint8_t>(task, own); break;
    case PXH_UINT16: stage_points<uint16_t>(task, own); break;
    case PXH_INT16: stage_points<int16_t>(task, own); break;
    case PXH_FLOAT32: stage_points<float>(task, own); break;
    default: stage_points<double>(task, own);
    }
    if (!task.totals)
        return;
    own = {pxi_warp_sum(own.squares), pxi_warp_sum(own.squared_squares), pxi_warp_max(own.peak),
           __any_sync(PXI_WHOLE_WARP, own.has_unusable)};
    own = pxi_fold_warps(own, [](pxi_volume_totals a, pxi_volume_totals b) {
        pxi_add_totals(&a, b);
        return a;
    });
    if (threadIdx.x > 0)
        return;
    atomicAdd(&task.totals->squares, own.squares);
    atomicAdd(&task.totals->squared_squares, own.squared_squares);
    pxi_raise(&task.totals->peak, own.peak);
    if (own.has_unusable)
        atomicOr(&task.totals->has_unusable, 1);
}

/* Correlates each frequency along z, term by term. A warp takes 32 frequencies and a run of slices.
 * Neighbouring warps take the following runs, so that they share their loads in the cache. */
PXI_KERNEL(sum_along_z, pxi_sum_along_z_arguments, task, PXI_VOLUME_THREADS, 2)
{
    constexpr int OUTPUTS = PXI_SUMMED_SLICES, TAPS = 8;
    const int64_t area = (int64_t)task.to.width * task.to.height;
    const uint32_t warp = (uint32_t)(thread_number() / 32),
                   runs = (task.to.slices + OUTPUTS - 1) / OUTPUTS;
    const int64_t point = (int64_t)(warp / runs) * 32 + pxi_lane();
    const int z = (int)(warp % runs) * OUTPUTS;
    if (point >= area)
        return;
    const double2 *from = (const double2 *)task.from.values + point;
    const double2 *spectrum = (const double2 *)task.weights.values + point;
    double2 sums[OUTPUTS] = {};
#pragma unroll 1
    for (int first = 0; first < task.weights.slices; first += TAPS) {
        double2 weights[TAPS];
#pragma unroll
        for (int k = 0; k < TAPS; k++)
            weights[k] = first + k < task.weights.slices ? __ldg(spectrum + (first + k) * area)
                                                         : make_double2(0, 0);
#pragma unroll
        for (int i = 0; i < OUTPUTS + TAPS - 1; i++) {
            const double2 a = __ldg(from + min(z + first + i, task.from.slices - 1) * area);
#pragma unroll
            for (int k = 0; k < TAPS; k++) {
                if (i - k < 0 || i - k >= OUTPUTS)
                    continue;
                double2 &sum = sums[i - k];
                sum.x = fma(a.x, weights[k].x, fma(a.y, weights[k].y, sum.x));
                sum.y = fma(a.y, weights[k].x, fma(-a.x, weights[k].y, sum.y));
            }
        }
    }
#pragma unroll
    for (int i = 0; i < OUTPUTS; i++)
        if (z + i < task.to.slices)
            ((double2 *)task.to.values)[(z + i) * area + point] = sums[i];
}

/* ---- Sliding sums ---- */

PXI_DEVICE void store_sum(const pxi_sliding_sums &sums, int64_t at, double value)
{
    if (sums.is_narrow)
        ((int32_t *)sums.values)[at] = (int32_t)value;
    else
        ((double *)sums.values)[at] = value;
}

template <typename T> struct entering_and_leaving {
    T in, out;
};

/* Calls step(i, in, out) for each i below `count`. `out` is what entered `side` steps before, and
 * means nothing until there is such a one. */
template <typename T, typename Step>
PXI_DEVICE void slide(const T *first, int64_t stride, int count, int side, Step step)
{
    const auto load = [&](int i) {
        return entering_and_leaving<T>{__ldg(first + i * stride),
                                       __ldg(first + max(i - side, 0) * stride)};
    };
    pxi_in_batches<8>(0, count, 1, load,
                      [&](int i, entering_and_leaving<T> pair) { step(i, pair.in, pair.out); });
}

template <typename T>
PXI_DEVICE void slide_column(const pxi_volume_pass_arguments &work, int64_t column)
{
    const pxi_voxels &voxels = work.task.voxels;
    const pxi_volume_pass &pass = work.pass;
    const int64_t area = voxels.size[PXI_X] * voxels.size[PXI_Y],
                  plane = pxi_volume_of(work.along_z.size);
    const int side = (int)work.templ.voxels.size[PXI_Z];
    double squares = 0, sum = 0, unusable = 0;
    slide((const T *)pxi_voxel_at(&voxels, column % voxels.size[PXI_X], column / voxels.size[PXI_X],
                                  0),
          voxels.stride[PXI_Z] / (int64_t)sizeof(T), (int)voxels.size[PXI_Z], side,
          [&](int z, double in, double out) {
              unusable += !pxi_frame_voxel(pass.frame.scale, pass.frame.pivot[0], pass.clip, &in);
              unusable -=
                  !pxi_frame_voxel(pass.frame.scale, pass.frame.pivot[0], pass.clip, &out) &&
                  z >= side;
              out = z >= side ? out : 0;
              squares += (in - out) * (in + out);
              sum += in - out;
              if (z < side - 1)
                  return;
              const int64_t at = (z - side + 1) * area + column;
              store_sum(work.along_z, at, squares);
              store_sum(work.along_z, at + plane, sum);
              if (pass.has_unusable)
                  store_sum(work.along_z, at + 2 * plane, unusable);
          });
}

/* A thread takes one column of voxels through the slices. */
PXI_KERNEL(slide_along_z, pxi_volume_pass_arguments, work, PXI_VOLUME_THREADS)
{
    const int64_t column = thread_number();
    if (column >= work.along_z.size[PXI_X] * work.along_z.size[PXI_Y])
        return;
    switch (work.task.voxels.type) {
    case PXH_UINT8: return slide_column<uint8_t>(work, column);
    case PXH_UINT16: return slide_column<uint16_t>(work, column);
    case PXH_INT16: return slide_column<int16_t>(work, column);
    case PXH_FLOAT32: return slide_column<float>(work, column);
    default: return slide_column<double>(work, column);
    }
}

template <typename T>
PXI_DEVICE void slide_down(const pxi_volume_pass_arguments &work, int64_t x, int64_t slice)
{
    const int64_t width = work.along_z.size[PXI_X];
    const int side = (int)work.templ.voxels.size[PXI_Y];
    T *to = (T *)work.along_y.values + pxi_index_of(work.along_y.size, x, 0, slice);
    T sum = 0;
    slide((const T *)work.along_z.values + pxi_index_of(work.along_z.size, x, 0, slice), width,
          (int)work.along_z.size[PXI_Y], side, [&](int y, T in, T out) {
              sum += in - (y >= side ? out : 0);
              if (y >= side - 1)
                  to[(y - side + 1) * width] = sum;
          });
}

/* A thread takes one column of one slice of one plane. */
PXI_KERNEL(slide_along_y, pxi_volume_pass_arguments, work, PXI_VOLUME_THREADS)
{
    const int64_t width = work.along_z.size[PXI_X], slice = thread_number() / width;
    if (slice >= work.along_z.size[PXI_Z] * (2 + work.pass.has_unusable))
        return;
    if (work.along_z.is_narrow)
        slide_down<int32_t>(work, thread_number() % width, slice);
    else
        slide_down<double>(work, thread_number() % width, slice);
}

/* ---- Scores ---- */

/* A warp works through its row in turn, so it first asks for all of it. */
PXI_DEVICE void prefetch_row(const void *row, int64_t bytes)
{
    constexpr int LINE = 128;
    for (int64_t at = pxi_lane() * LINE; at < bytes; at += 32 * LINE)
        pxi_prefetch((const char *)row + at);
}

/* A warp's sums along one row, for 32 positions at a time. */
struct sliding_row {
    const pxi_sliding_sums &sums;
    int64_t first;
    double carried;

    __device__ __forceinline__ double at(int x) const
    {
        return sums.is_narrow ? __ldg((const int32_t *)sums.values + first + x)
                              : __ldg((const double *)sums.values + first + x);
    }

    __device__ __forceinline__ void start(int side)
    {
        const int64_t size = sums.is_narrow ? sizeof(int32_t) : sizeof(double);
        prefetch_row((const char *)sums.values + first * size, sums.size[PXI_X] * size);
        for (int x = pxi_lane(); x < side - 1; x += 32)
            carried += at(x);
        carried = pxi_warp_sum(carried);
    }

    /* What the window at x gains over the one before. */
    __device__ __forceinline__ double step(int x, int side) const
    {
        return at(x + side - 1) - (x > 0 ? at(x - 1) : 0);
    }

    __device__ __forceinline__ double advance(double own_step)
    {
        const double sum = carried + pxi_warp_scan(own_step);
        carried = __shfl_sync(PXI_WHOLE_WARP, sum, 31);
        return sum;
    }
};

/* Kept out of line, since most windows need no more than their estimate. */
static __device__ __noinline__ pxi_score resolve(const pxi_volume_pass_arguments &work,
                                                 double cross, double squares, double sum,
                                                 bool is_unusable, double estimate)
{
    const pxi_estimator &estimator = work.pass.estimator;
    const pxi_window_sums sums = {cross, squares, {sum, 0, 0, 0}};
    if (!work.task.windows && pxi_form_value(&estimator.bottom, 1, &sums) < estimator.blank_limit)
        estimate = estimator.blank_score;
    return pxi_resolve_window(&work.templ.scoring, &work.pass, &sums, is_unusable, estimate);
}

/* Returns whether the window is still pending. */
PXI_DEVICE bool finish_window(const pxi_volume_pass_arguments &work, const pxi_window_sums &sums,
                              bool is_unusable, int32_t index, char *in_map)
{
    const pxi_volume_task &task = work.task;
    if (task.windows) {
        pxi_volume_window *window = task.windows + pxi_count_windows_before(&task, index);
        if (window == task.windows + task.count || window->index != index ||
            window->score.value != PXI_PENDING)
            return false;
        window->score = resolve(work, sums.cross, sums.squares, sums.sum[0], is_unusable, NAN);
        return window->score.value == PXI_PENDING;
    }
    if (!task.is_fresh && pxi_load_score(&task.map, in_map) != PXI_PENDING)
        return false;
    const pxi_estimator &estimator = work.pass.estimator;
    double score = task.map.type == PXH_FLOAT32
                       ? pxi_estimate(&estimator, 1, estimator.is_normalised, true, &sums)
                       : pxi_estimate(&estimator, 1, estimator.is_normalised, false, &sums);
    if (score != score || is_unusable || !task.is_fresh)
        score = resolve(work, sums.cross, sums.squares, sums.sum[0], is_unusable, score).value;
    pxi_store_score(&task.map, in_map, score);
    return score == PXI_PENDING;
}

/* A warp takes one row of positions. */
PXI_KERNEL(finish_voxels, pxi_volume_pass_arguments, work, PXI_VOLUME_THREADS, 3)
{
    const int64_t *positions = work.task.positions;
    const uint32_t row = (uint32_t)(thread_number() / 32);
    const int y = (int)(row % (uint32_t)positions[PXI_Y]),
              z = (int)(row / (uint32_t)positions[PXI_Y]);
    const int width = (int)positions[PXI_X], side = (int)work.templ.voxels.size[PXI_X];
    if (z >= positions[PXI_Z])
        return;
    const pxi_gpu_volume_grid &grid = work.grids[PXI_CROSS];
    const int64_t in_grid = ((int64_t)z * grid.height + y) * grid.width * 2;
    prefetch_row(grid.values + in_grid, 2 * grid.shift * sizeof(double));
    const bool slides = !work.templ.mask;
    const int64_t first = pxi_index_of(work.along_y.size, 0, y, z),
                  plane = pxi_volume_of(work.along_y.size);
    sliding_row rows[] = {{work.along_y, first, 0},
                          {work.along_y, first + plane, 0},
                          {work.along_y, first + 2 * plane, 0}};
    const auto is_wanted = [&](int sum) { return sum != PXI_UNUSABLE || work.pass.has_unusable; };
#pragma unroll
    for (int sum = PXI_SQUARES; sum < PXI_VOLUME_SUMS; sum++)
        if (slides && is_wanted(sum))
            rows[sum - PXI_SQUARES].start(side);

    pxi_pending pending = {};
    for (int left = 0; left < width; left += 32) {
        const int x = min(left + pxi_lane(), width - 1);
        const int64_t at = in_grid + (x < grid.shift ? 2 * x : 2 * (x - grid.shift) + 1);
        double sums[PXI_VOLUME_SUMS] = {};
#pragma unroll
        for (int sum = 0; sum < PXI_VOLUME_SUMS; sum++)
            if (is_wanted(sum))
                sums[sum] = slides && sum != PXI_CROSS ? rows[sum - PXI_SQUARES].step(x, side)
                                                       : __ldg(work.grids[sum].values + at);
#pragma unroll
        for (int sum = 0; sum < PXI_VOLUME_SUMS; sum++) {
            if (slides && sum != PXI_CROSS && is_wanted(sum))
                sums[sum] = rows[sum - PXI_SQUARES].advance(sums[sum]);
            else if (!work.templ.scoring.is_float)
                sums[sum] = rint(sums[sum]);
        }
        const int32_t index = (int32_t)row * width + x;
        if (left + pxi_lane() < width &&
            finish_window(work, {sums[PXI_CROSS], sums[PXI_SQUARES], {sums[PXI_VALUES], 0, 0, 0}},
                          sums[PXI_UNUSABLE] > 0.5, index, pxi_voxel_at(&work.task.map, x, y, z)))
            pxi_add_pending(&pending, {1, pxi_pending_key(&work.pass, index)});
    }
    if (!__any_sync(PXI_WHOLE_WARP, pending.count != 0))
        return;
    pending = {pxi_warp_sum(pending.count), pxi_warp_max(pending.greatest_key)};
    if (pxi_lane() == 0) {
        atomicAdd(&work.pending->count, pending.count);
        atomicMax(&work.pending->greatest_key, pending.greatest_key);
    }
}
