/* Single windows of a volume: their exact scores, and the peaks among their estimates. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/volume/kernels/volume.h"

/* Calls use(w, t) for this lane's voxels under the mask. The order is that of score.h, in the
 * picture that has a row for each slice. */
template <typename T, typename Use>
PXI_DEVICE void for_each_voxel(const pxi_gpu_volume_template &templ, const pxi_voxels &window,
                               Use use)
{
    struct pair {
        T w, t;
        bool counts;
    };
    const int width = (int)window.size[PXI_X], area = width * (int)window.size[PXI_Y];
    for (int z = pxi_lane() / PXI_LANE_COLUMNS; z < window.size[PXI_Z]; z += PXI_LANE_ROWS) {
        const auto load = [&](int i) {
            const uint32_t x = (uint32_t)i % width, y = (uint32_t)i / width;
            return pair{__ldg((const T *)pxi_voxel_at(&window, x, y, z)),
                        __ldg((const T *)templ.voxels.data + z * area + i),
                        !templ.mask || __ldg(templ.mask + z * area + i)};
        };
        pxi_in_batches<8>(pxi_lane() % PXI_LANE_COLUMNS, area, PXI_LANE_COLUMNS, load,
                          [&](int, pair own) {
                              if (own.counts)
                                  use(own.w, own.t);
                          });
    }
}

template <typename T>
PXI_DEVICE pxi_score score_integers(const pxi_gpu_volume_template &templ, const pxi_voxels &window)
{
    int64_t cross = 0, squares = 0, sum = 0;
    for_each_voxel<T>(templ, window, [&](int32_t w, int32_t t) {
        cross = pxi_multiply_wide(w, t, cross);
        squares = pxi_multiply_wide(w, w, squares);
        sum += w;
    });
    return pxi_score_sums(
        templ.scoring, {pxi_warp_sum(cross), pxi_warp_sum(squares), {pxi_warp_sum(sum), 0, 0, 0}});
}

template <typename T>
PXI_DEVICE pxi_score score_floats(const pxi_gpu_volume_template &templ, const pxi_voxels &window)
{
    const pxi_scoring &scoring = templ.scoring;
    int64_t place[PXI_AXES];
    pxi_place_of(window.size, templ.first_voxel, place);
    const double first =
        *(const T *)pxi_voxel_at(&window, place[PXI_X], place[PXI_Y], place[PXI_Z]);
    pxi_float_window summed = pxi_start_float_window(scoring.scale, scoring.scale);
#pragma unroll 1
    for (int attempt = 0; attempt < 2; attempt++) {
        pxi_float_sums sums = {};
        for_each_voxel<T>(templ, window, [&](double w, double t) {
            pxi_add_float_sample(&sums, &scoring, 0, &summed.terms, first, w, t);
        });
        sums = pxi_merge_lanes(sums);
        pxi_add_float_plane(&summed, &scoring, 0, first, &sums);
        if (attempt > 0 || !pxi_rescale_float_window(&summed, &scoring))
            break;
    }
    return pxi_score_of_terms(&scoring, &summed.terms);
}

PXI_DEVICE pxi_score score_by_warp(const pxi_score_voxels_arguments &work, int32_t index)
{
    int64_t place[PXI_AXES];
    pxi_place_of(work.task.positions, index, place);
    const pxi_voxels window = pxi_crop_voxels(&work.task.voxels, place, work.templ.voxels.size);
    switch (window.type) {
    case PXH_UINT8: return score_integers<uint8_t>(work.templ, window);
    case PXH_UINT16: return score_integers<uint16_t>(work.templ, window);
    case PXH_INT16: return score_integers<int16_t>(work.templ, window);
    case PXH_FLOAT32: return score_floats<float>(work.templ, window);
    default: return score_floats<double>(work.templ, window);
    }
}

/* Each of a warp's first lanes looks at one window, and the warp scores the pending ones in turn.
 */
PXI_KERNEL(score_voxels, pxi_score_voxels_arguments, work, PXI_VOLUME_THREADS)
{
    const pxi_volume_task &task = work.task;
    for (int64_t first = (int64_t)pxi_grid_warp() * work.per_warp; first < task.count;
         first += (int64_t)pxi_grid_warps() * work.per_warp) {
        const int32_t number = (int32_t)pxi_min(first + pxi_lane(), task.count - 1);
        const int32_t index = task.windows ? task.windows[number].index : number;
        int64_t place[PXI_AXES];
        pxi_place_of(task.positions, index, place);
        char *in_map = pxi_voxel_at(&task.map, place[PXI_X], place[PXI_Y], place[PXI_Z]);
        const bool is_pending =
            pxi_lane() < pxi_min(work.per_warp, task.count - first) &&
            (task.is_fresh || PXI_PENDING == (task.windows ? task.windows[number].score.value
                                                           : pxi_load_score(&task.map, in_map)));
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, is_pending); rest; rest &= rest - 1) {
            const int lane = __ffs((int)rest) - 1;
            const pxi_score score = score_by_warp(work, __shfl_sync(PXI_WHOLE_WARP, index, lane));
            if (lane == pxi_lane() && task.windows)
                task.windows[number].score = score;
            else if (lane == pxi_lane())
                pxi_store_score(&task.map, in_map, score.value);
        }
    }
}

/* A thread takes one owned position. */
PXI_KERNEL(list_volume_peaks, pxi_volume_peaks_arguments, work, PXI_VOLUME_THREADS)
{
    const pxi_cuboid &owned = work.query.owned;
    const int32_t number = (int32_t)(blockIdx.x * PXI_VOLUME_THREADS + threadIdx.x);
    if (number >= pxi_volume_of(owned.size))
        return;
    int64_t place[PXI_AXES];
    pxi_place_of(owned.size, number, place);
#pragma unroll
    for (int axis = 0; axis < PXI_AXES; axis++)
        place[axis] += owned.start[axis];
    pxi_volume_survivor survivor;
    if (pxi_may_be_peak(&work.query, place, &survivor))
        work.survivors[atomicAdd(work.count, 1U)] = survivor;
}
