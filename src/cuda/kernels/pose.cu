/* The pose search: cells, the coarse scan, and fits. */
#include "cuda/kernels/device.cuh"
#include "cuda/kernels/pose.h"

PXI_DEVICE float sum_block(pxh_type type, const pxi_shrink_arguments &job, int64_t left,
                           int64_t top)
{
    float sum = 0;
    for (int y = 0; y < job.factor; y++)
        for (int x = 0; x < job.factor; x++)
            sum += pxi_read_typed(type, &job.from, left + x, top + y);
    return sum;
}

PXI_KERNEL(pose_shrink, pxi_shrink_arguments, job, PXI_POSE_THREADS)
{
    const int64_t index = (int64_t)blockIdx.x * PXI_POSE_THREADS + threadIdx.x;
    const int64_t x = index % job.cells.width, y = index / job.cells.width;
    if (y < job.cells.height)
        ((float *)job.cells.data)[index] = PXI_FOR_PIXEL_TYPE(job.from.image.type, sum_block, job,
                                                              x * job.factor, y * job.factor) *
                                           (1 / ((float)job.factor * (float)job.factor));
}

constexpr int SCAN_ROWS = PXI_SCAN_SIDE * PXI_SCAN_SIDE / PXI_POSE_THREADS;

PXI_DEVICE float read_cell(const pxh_image &cells, int x, int y)
{
    const char *row =
        (const char *)cells.data + min(max(y, 0), (int)cells.height - 1) * cells.row_stride;
    return ((const float *)row)[min(max(x, 0), (int)cells.width - 1)];
}

/* The scores at (x, y) and the positions just below it. */
PXI_DEVICE void score_column(const pxi_scan_arguments &job, const pxi_probe &probe, int x, int y,
                             float *scores)
{
    const pxh_image &cells = job.scan.cells.image;
    const pxi_probe_tap *taps = job.taps + probe.first_tap;
    float pivots[SCAN_ROWS];
    pxi_probe_sums sums[SCAN_ROWS] = {};
    for (int row = 0; row < SCAN_ROWS; row++)
        pivots[row] = read_cell(cells, x + taps->x, y + row + taps->y);
#pragma unroll 4
    for (int i = 1; i < probe.taps; i++) {
        const pxi_probe_tap tap = taps[i];
        for (int row = 0; row < SCAN_ROWS; row++)
            pxi_add_tap(&sums[row], read_cell(cells, x + tap.x, y + row + tap.y) - pivots[row],
                        tap.weight);
    }
    const pxh_rect positions = pxi_probe_positions(&probe, &cells);
    for (int row = 0; row < SCAN_ROWS; row++)
        scores[row * PXI_SCAN_SIDE] =
            pxi_rect_contains(positions, x, y + row)
                ? pxi_probe_score(sums[row], probe.taps, job.scan.is_glyph)
                : PXI_NO_SCORE;
}

PXI_KERNEL(pose_scan, pxi_scan_arguments, job, PXI_POSE_THREADS)
{
    const pxi_scan &scan = job.scan;
    const int number = scan.first_probe + (int)(blockIdx.x % scan.probes);
    const int tile = (int)(blockIdx.x / scan.probes);
    const int left = (int)scan.wanted.x + tile % job.columns * PXI_SCAN_TILE - 1;
    const int top = (int)scan.wanted.y + tile / job.columns * PXI_SCAN_TILE - 1;
    const int x = pxi_lane(), first = pxi_warp() * SCAN_ROWS;
    float *scores = pxi_shared_memory<float>();
    score_column(job, job.probes[number], left + x, top + first,
                 scores + first * PXI_SCAN_SIDE + x);
    __syncthreads();
    for (int y = max(first, 1); y < first + SCAN_ROWS && y <= PXI_SCAN_TILE; y++) {
        const float *score = scores + y * PXI_SCAN_SIDE + x;
        if (x < 1 || x > PXI_SCAN_TILE || !pxi_rect_contains(scan.wanted, left + x, top + y) ||
            !(*score >= scan.need) || !pxi_is_peak(score, PXI_SCAN_SIDE))
            continue;
        const unsigned long long slot = atomicAdd(job.count, 1ULL);
        if (slot < job.room)
            job.seeds[slot] = pxi_seed_at(score, PXI_SCAN_SIDE, left + x, top + y, number);
    }
}

PXI_DEVICE float *moments_of(const pxi_fit_arguments &job, int64_t trial, int slice, int plane)
{
    return job.moments +
           ((trial * job.most_slices + slice) * job.most_planes + plane) * PXI_MOMENTS;
}

PXI_DEVICE void sum_slice(pxh_type type, const pxi_source &source, const pxi_texture &texture,
                          int plane, const pxi_placement &at, int slice, int slices,
                          float (&moments)[PXI_MOMENTS])
{
    const float anchor = pxi_read_anchor(&source, &at);
    for (int y = at.top + slice; y <= at.bottom; y += slices) {
        int32_t first = 0, last = 0;
        pxi_row_span(&at, y, &first, &last);
        for (int x = first + pxi_lane(); x <= last; x += 32) {
            const pxi_samples sample =
                pxi_samples_at(&at, (float)x, (float)y,
                               pxi_read_typed(type, &source, at.x + x, at.y + y) - anchor);
            const pxi_spots spot = pxi_locate(&texture, sample.u, sample.v, at.inset, true);
            pxi_add_samples(moments, sample, pxi_interpolate(&texture, plane, &spot),
                            pxi_under_mask(&texture, &spot, at.inset));
        }
    }
}

PXI_KERNEL(pose_sum, pxi_fit_arguments, job, PXI_POSE_THREADS)
{
    const int warp = (int)blockIdx.x * (PXI_POSE_THREADS / 32) + pxi_warp();
    const int trial = warp / job.most_slices, slice = warp % job.most_slices;
    if (trial >= job.count || slice >= job.climbers[trial].slices)
        return;
    const pxi_placement at = job.climbers[trial].at;
    const pxi_texture texture = job.textures[job.trials[trial].texture];
    for (int plane = 0; plane < texture.planes; plane++) {
        const pxi_source source = pxi_plane_source(&job.fit, &texture, plane);
        float moments[PXI_MOMENTS] = {};
        PXI_FOR_PIXEL_TYPE(source.image.type, sum_slice, source, texture, plane, at, slice,
                           job.climbers[trial].slices, moments);
        float mine = 0;
#pragma unroll
        for (int i = 0; i < PXI_MOMENTS; i++) {
            const float sum = pxi_warp_sum(moments[i]);
            mine = i == pxi_lane() ? sum : mine;
        }
        if (pxi_lane() < PXI_MOMENTS)
            moments_of(job, trial, slice, plane)[pxi_lane()] = mine;
    }
}

PXI_DEVICE pxi_evidence gather_evidence(const pxi_fit_arguments &job, const pxi_texture &texture,
                                        int trial)
{
    const pxi_climber &climber = job.climbers[trial];
    pxi_evidence evidence = {};
    for (int plane = 0; plane < texture.planes; plane++) {
        const pxi_source source = pxi_plane_source(&job.fit, &texture, plane);
        double moments[PXI_MOMENTS] = {};
        for (int slice = 0; slice < climber.slices; slice++) {
#pragma unroll
            for (int i = 0; i < PXI_MOMENTS; i++)
                moments[i] += moments_of(job, trial, slice, plane)[i];
        }
        pxi_add_plane(&evidence, plane, pxi_read_anchor(&source, &climber.at), moments);
    }
    return evidence;
}

PXI_KERNEL(pose_climb, pxi_fit_arguments, job, PXI_CLIMB_THREADS)
{
    const int index = (int)(blockIdx.x * PXI_CLIMB_THREADS + threadIdx.x);
    if (index >= job.count || (!job.is_first && job.climbers[index].slices == 0))
        return;
    pxi_trial *trial = &job.trials[index];
    pxi_climber *climber = &job.climbers[index];
    const pxi_texture texture = job.textures[trial->texture];
    if (job.is_first) {
        climber->climb = pxi_start_climb(trial);
        climber->slices = min(pxi_slice_count(pxi_trial_samples(&job.fit, &texture, trial->pose)),
                              job.most_slices);
    } else {
        const pxi_evidence evidence = gather_evidence(job, texture, index);
        if (!pxi_climb_on(&job.fit, &texture, &evidence, &climber->climb, trial))
            climber->slices = 0;
    }
    climber->at = pxi_place(&job.fit, &texture, trial, climber->climb.pose);
}
