/* The pose search: cells, the coarse scan, and fits. */
#include "cuda/pose/kernels/pose.h"
#include "cuda/runtime/kernels/device.cuh"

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
constexpr int SCAN_SCORES = PXI_SCAN_SIDE * PXI_SCAN_SIDE;

/* A thread's positions: (x, y) and those just below it. */
struct column {
    const float *cells; /* at (x, y) */
    int stride, x, y, width, height;
    float pivots[SCAN_ROWS];
};

template <bool is_at_edge> PXI_DEVICE float cell_under(const column &at, pxi_tap tap, int row)
{
    const int dx = is_at_edge ? min(max((int)tap.x, -at.x), at.width - 1 - at.x) : tap.x;
    const int dy = is_at_edge ? min(max(tap.y + row, -at.y), at.height - 1 - at.y) : tap.y + row;
    return __ldg(at.cells + ((int64_t)dy * at.stride + dx));
}

template <bool is_at_edge> PXI_DEVICE void take_pivots(column &at, pxi_tap tap)
{
    for (int row = 0; row < SCAN_ROWS; row++)
        at.pivots[row] = cell_under<is_at_edge>(at, tap, row);
}

template <bool is_at_edge>
PXI_DEVICE void score_column(const pxi_detect_arguments &job, const pxi_coarse_template *batch,
                             int members, column at, float *scores)
{
    const pxi_tap *taps[PXI_COARSE_BATCH];
    for (int member = 0; member < PXI_COARSE_BATCH; member++)
        taps[member] = job.taps + batch[member < members ? member : 0].first_tap;
    const int shared = batch->shared_taps;
    pxi_batch_sums together[SCAN_ROWS] = {};
    take_pivots<is_at_edge>(at, *taps[0]);
#pragma unroll 2
    for (int i = 1; i < shared; i++) {
        float deviations[SCAN_ROWS];
        for (int row = 0; row < SCAN_ROWS; row++)
            deviations[row] = cell_under<is_at_edge>(at, taps[0][i], row) - at.pivots[row];
        pxi_add_shared_tap(SCAN_ROWS, together, deviations, taps, i);
    }
#pragma unroll
    for (int member = 0; member < PXI_COARSE_BATCH; member++) {
        if (member == members)
            break;
        const int count = batch[member].taps;
        pxi_probe_sums sums[SCAN_ROWS];
        for (int row = 0; row < SCAN_ROWS; row++)
            sums[row] = pxi_member_sums(&together[row], member);
        if (shared == 0 && member > 0)
            take_pivots<is_at_edge>(at, *taps[member]);
#pragma unroll 2
        for (int i = shared; i < count; i++) {
            const pxi_tap tap = taps[member][i];
            for (int row = 0; row < SCAN_ROWS; row++)
                pxi_add_tap(&sums[row], cell_under<is_at_edge>(at, tap, row) - at.pivots[row],
                            tap.weight);
        }
        const pxh_rect positions = pxi_probe_positions(&batch[member], &job.scan.cells.image);
        for (int row = 0; row < SCAN_ROWS; row++)
            scores[member * SCAN_SCORES + row * PXI_SCAN_SIDE] =
                pxi_rect_contains(positions, at.x, at.y + row)
                    ? pxi_probe_score(sums[row], count, job.scan.is_glyph)
                    : PXI_NO_SCORE;
    }
}

PXI_DEVICE void raise_leader(const pxi_detect_arguments &job, int32_t grade, int x, int y)
{
    const pxi_scan &scan = job.scan;
    const int across = x - (int)scan.plots.x, down = y - (int)scan.plots.y, side = scan.plot_side;
    atomicMax(job.leaders + down / side * scan.plots.width + across / side,
              (unsigned long long)pxi_leader_key(grade, across % side, down % side));
}

/* Reports one position of a batch whose first probe has that number. */
PXI_DEVICE void reap_position(const pxi_detect_arguments &job, const float *score, int number,
                              int members, int x, int y)
{
    int32_t grade = 0;
    for (int member = 0; member < members; member++, score += SCAN_SCORES) {
        grade = max(grade, pxi_grade(*score, number + member));
        if (!(*score >= job.scan.need) || !pxi_is_peak(score, 1, PXI_SCAN_SIDE))
            continue;
        const unsigned long long slot = atomicAdd(job.count, 1ULL);
        if (slot < job.room)
            job.seeds[slot] = pxi_seed_at(score, PXI_SCAN_SIDE, x, y, number + member);
    }
    if (job.scan.plot_side)
        raise_leader(job, grade, x, y);
}

PXI_KERNEL(pose_scan, pxi_detect_arguments, job, PXI_POSE_THREADS, 3)
{
    const pxi_scan &scan = job.scan;
    const pxh_image &cells = scan.cells.image;
    const int batches = (scan.probes + PXI_COARSE_BATCH - 1) / PXI_COARSE_BATCH;
    const int tile = (int)blockIdx.x / batches,
              skipped = (int)blockIdx.x % batches * PXI_COARSE_BATCH;
    const int number = scan.first_probe + skipped;
    const int members = min(scan.probes - skipped, (int)PXI_COARSE_BATCH);
    const int left = (int)scan.wanted.x + tile % job.columns * PXI_SCAN_TILE - 1;
    const int top = (int)scan.wanted.y + tile / job.columns * PXI_SCAN_TILE - 1;
    const int x = pxi_lane(), first = pxi_warp() * SCAN_ROWS;
    const column at = {(const float *)pxi_pixel_at(&cells, left + x, top + first),
                       (int)(cells.row_stride / (int64_t)sizeof(float)),
                       left + x,
                       top + first,
                       (int)cells.width,
                       (int)cells.height,
                       {}};
    float *scores = pxi_shared_memory<float>() + x;
    if (left < scan.reach_x || left + PXI_SCAN_SIDE + scan.reach_x > at.width ||
        at.y < scan.reach_y || at.y + SCAN_ROWS + scan.reach_y > at.height)
        score_column<true>(job, job.probes + number, members, at, scores + first * PXI_SCAN_SIDE);
    else
        score_column<false>(job, job.probes + number, members, at, scores + first * PXI_SCAN_SIDE);
    __syncthreads();
    for (int y = max(first, 1); y < first + SCAN_ROWS && y <= PXI_SCAN_TILE; y++)
        if (x >= 1 && x <= PXI_SCAN_TILE && pxi_rect_contains(scan.wanted, left + x, top + y))
            reap_position(job, scores + y * PXI_SCAN_SIDE, number, members, left + x, top + y);
}

PXI_DEVICE float *moments_of(const pxi_fit_arguments &job, int64_t hypothesis, int slice, int plane)
{
    return job.moments +
           ((hypothesis * job.most_slices + slice) * job.most_planes + plane) * PXI_MOMENTS;
}

PXI_DEVICE void sum_slice(pxh_type type, const pxi_source &source, const pxi_texture &texture,
                          int plane, const pxi_placement &at, int slice, int slices,
                          float (&moments)[PXI_MOMENTS])
{
    /* A warp takes a block of 8 x 4 samples, whose texels lie close together and which a short row
     * fills. Where most rows are skipped, it takes one at a time. */
    const int width = at.row_quota == UINT32_MAX ? 8 : 32, rows = 32 / width;
    const float anchor = pxi_read_anchor(&source, &at);
    for (int y = at.top + slice * rows + pxi_lane() / width; y <= at.bottom; y += slices * rows) {
        const pxi_spans span = pxi_row_spans(&at, y);
        const int last = span.is_read ? span.last : -1;
#pragma unroll 2
        for (int x = span.first + pxi_lane() % width; x <= last; x += width) {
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
    const int hypothesis = warp / job.most_slices, slice = warp % job.most_slices;
    if (hypothesis >= job.count || slice >= job.climbers[hypothesis].slices)
        return;
    const pxi_placement at = job.climbers[hypothesis].at;
    const pxi_texture texture = job.textures[job.hypotheses[hypothesis].texture];
    for (int plane = 0; plane < texture.planes; plane++) {
        const pxi_source source = pxi_plane_source(&job.fit, &texture, plane);
        float moments[PXI_MOMENTS] = {};
        PXI_FOR_PIXEL_TYPE(source.image.type, sum_slice, source, texture, plane, at, slice,
                           job.climbers[hypothesis].slices, moments);
        float mine = 0;
#pragma unroll
        for (int i = 0; i < PXI_MOMENTS; i++) {
            const float sum = pxi_warp_sum(moments[i]);
            mine = i == pxi_lane() ? sum : mine;
        }
        if (pxi_lane() < PXI_MOMENTS)
            moments_of(job, hypothesis, slice, plane)[pxi_lane()] = mine;
    }
}

PXI_DEVICE pxi_evidence gather_evidence(const pxi_fit_arguments &job, const pxi_texture &texture,
                                        int hypothesis)
{
    const pxi_climber &climber = job.climbers[hypothesis];
    pxi_evidence evidence = {};
    for (int plane = 0; plane < texture.planes; plane++) {
        const pxi_source source = pxi_plane_source(&job.fit, &texture, plane);
        double moments[PXI_MOMENTS] = {};
#pragma unroll 4
        for (int slice = 0; slice < climber.slices; slice++) {
#pragma unroll
            for (int i = 0; i < PXI_MOMENTS; i++)
                moments[i] += moments_of(job, hypothesis, slice, plane)[i];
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
    pxi_hypothesis *hypothesis = &job.hypotheses[index];
    pxi_climber *climber = &job.climbers[index];
    const pxi_texture texture = job.textures[hypothesis->texture];
    if (job.is_first) {
        climber->climb = pxi_start_gauss_newton(hypothesis);
        climber->slices =
            min(pxi_slice_count(pxi_hypothesis_samples(&job.fit, &texture, hypothesis->pose)),
                job.most_slices);
    } else {
        const pxi_evidence evidence = gather_evidence(job, texture, index);
        if (!pxi_gauss_newton_step(&job.fit, &texture, &evidence, &climber->climb, hypothesis))
            climber->slices = 0;
    }
    climber->at = pxi_place(&job.fit, &texture, hypothesis, climber->climb.pose);
}
