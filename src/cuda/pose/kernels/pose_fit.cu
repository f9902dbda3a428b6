/* The pose search's fits. Each runs to its end in one launch. */
#include "cuda/pose/kernels/pose.h"
#include "cuda/runtime/kernels/device.cuh"

constexpr int POINTS_PER_LANE = PXI_POINT_ROOM / 32;

/* Every lane gets the same sums, and so takes the same steps. */
PXI_DEVICE bool step_on_points(const pxi_fit &fit, const pxi_point_set &set, const float *values,
                               pxi_iteration &iteration, pxi_hypothesis &hypothesis)
{
    const pxi_point_map map = pxi_map_points(&fit, &iteration);
    const int stride = set.stride, count = set.count;
    float samples[POINTS_PER_LANE], sums[PXI_POINT_SUMS] = {}, products[PXI_FREEDOMS] = {};
#pragma unroll
    for (int i = 0; i < POINTS_PER_LANE; i++) {
        const int point = min(i * 32 + pxi_lane(), count - 1);
        const pxi_spots spot = pxi_locate_points(&map, values[PXI_ROW_U * stride + point],
                                                 values[PXI_ROW_V * stride + point]);
        const float sample = pxi_sample_points(&map, &spot);
        samples[i] = i * 32 + pxi_lane() < count ? sample : NAN;
        pxi_add_points(sums, samples[i], values[PXI_ROW_VALUE * stride + point]);
    }
    for (float &sum : sums)
        sum = pxi_warp_sum(sum);
    const pxi_point_line line = pxi_fit_line(sums, &set, fit.is_glyph);
    const pxi_verdict verdict = pxi_accept(&fit, line.score, &iteration, &hypothesis);
    if (verdict != PXI_ACCEPTED || iteration.is_last || line.score <= 0)
        return verdict == PXI_RETREATED;
#pragma unroll
    for (int i = 0; i < POINTS_PER_LANE; i++)
        pxi_add_residuals(products, &line, samples[i], values + min(i * 32 + pxi_lane(), count - 1),
                          stride);
    for (float &product : products)
        product = pxi_warp_sum(product);
    return pxi_step_on_points(&fit, &set, &line, products, &iteration, &hypothesis);
}

PXI_KERNEL(pose_fit_points, pxi_point_fit_arguments, job, PXI_POINT_FIT_THREADS)
{
    const int index = (int)blockIdx.x * (PXI_POINT_FIT_THREADS / 32) + pxi_warp();
    if (index >= job.count)
        return;
    pxi_hypothesis hypothesis = job.hypotheses[index];
    const pxi_point_set &set = job.sets[hypothesis.reference];
    pxi_iteration iteration = pxi_start_iteration(&hypothesis);
    while (step_on_points(job.fit, set, job.values + set.first, iteration, hypothesis))
        continue;
    if (pxi_lane() == 0) {
        job.hypotheses[index].pose = hypothesis.pose;
        job.hypotheses[index].score = hypothesis.score;
    }
}

/* A thread sums about this many samples in single precision. */
constexpr int SAMPLES_PER_SUM = 256;

/* What a block shares. Its first thread takes the steps. */
struct pixel_fit {
    pxi_iteration iteration;
    pxi_placement at;
    bool goes_on;
    float anchors[PXH_MAX_CHANNELS];
    double moments[PXH_MAX_CHANNELS][PXI_MOMENTS];
    float of_warps[PXI_PIXEL_FIT_THREADS / 32][PXI_MOMENTS];
};

/* A warp takes a block of 8 x 4 pixels, whose texels lie close together and which a short row
 * fills. */
template <int freedoms>
PXI_DEVICE void sum_rows(const pxi_source &source, const pxi_texture &texture, int plane,
                         const pxi_placement &at, float anchor, int top, int bottom,
                         float (&moments)[PXI_MOMENTS])
{
    const bool is_bytes = source.image.type == PXH_UINT8;
    for (int y = top + (int)threadIdx.x / 8; y <= bottom; y += (int)blockDim.x / 8) {
        const pxi_spans span = pxi_row_spans(&at, y);
        const int last = span.is_read ? span.last : -1;
#pragma unroll 2
        for (int x = span.first + pxi_lane() % 8; x <= last; x += 8) {
            const float pixel = is_bytes ? pxi_read_typed(PXH_UINT8, &source, at.x + x, at.y + y)
                                         : pxi_read(&source, at.x + x, at.y + y);
            const pxi_samples sample = pxi_samples_at(&at, (float)x, (float)y, pixel - anchor);
            const pxi_spots spot = pxi_locate(&texture, sample.u, sample.v, at.inset, true);
            pxi_add_samples(freedoms, moments, at.aspect, sample,
                            pxi_shade_at(&texture, plane, &spot),
                            pxi_under_mask(&texture, &spot, at.inset));
        }
    }
}

PXI_DEVICE void add_to_block(const float (&moments)[PXI_MOMENTS], pixel_fit &state, int plane)
{
#pragma unroll
    for (int i = 0; i < PXI_MOMENTS; i++) {
        const float sum = pxi_warp_sum(moments[i]);
        if (pxi_lane() == 0)
            state.of_warps[pxi_warp()][i] = sum;
    }
    __syncthreads();
    for (int i = (int)threadIdx.x; i < PXI_MOMENTS; i += (int)blockDim.x)
        for (int warp = 0; warp < (int)blockDim.x / 32; warp++)
            state.moments[plane][i] += state.of_warps[warp][i];
    __syncthreads();
}

PXI_DEVICE void sum_plane(const pxi_fit &fit, const pxi_texture &texture, int plane,
                          pixel_fit &state)
{
    const pxi_source source = pxi_plane_source(&fit, &texture, plane);
    const pxi_placement at = state.at;
    const float anchor = pxi_read_anchor(&source, &at);
    const int rows = (int)blockDim.x / 8 * (8 * SAMPLES_PER_SUM / max(at.right - at.left, 1) + 1);
    if (threadIdx.x == 0)
        state.anchors[plane] = anchor;
    for (int i = (int)threadIdx.x; i < PXI_MOMENTS; i += (int)blockDim.x)
        state.moments[plane][i] = 0;
    for (int top = at.top; top <= at.bottom; top += rows) {
        float moments[PXI_MOMENTS] = {};
        const int bottom = min(top + rows - 1, at.bottom);
        if (fit.most_steps == 0)
            sum_rows<0>(source, texture, plane, at, anchor, top, bottom, moments);
        else
            sum_rows<PXI_FREEDOMS>(source, texture, plane, at, anchor, top, bottom, moments);
        add_to_block(moments, state, plane);
    }
}

PXI_KERNEL(pose_fit_pixels, pxi_pixel_fit_arguments, job, PXI_PIXEL_FIT_THREADS)
{
    __shared__ pixel_fit state;
    pxi_hypothesis *hypothesis = &job.hypotheses[blockIdx.x];
    const pxi_texture texture = job.textures[hypothesis->reference];
    if (threadIdx.x == 0) {
        state.iteration = pxi_start_iteration(hypothesis);
        state.at = pxi_place(&job.fit, &texture, hypothesis->inset, &state.iteration);
    }
    __syncthreads();
    do {
        for (int plane = 0; plane < texture.planes; plane++)
            sum_plane(job.fit, texture, plane, state);
        __syncthreads();
        if (threadIdx.x == 0) {
            pxi_evidence evidence = {};
#pragma unroll
            for (int plane = 0; plane < PXH_MAX_CHANNELS; plane++)
                if (plane < texture.planes)
                    pxi_add_plane(&evidence, plane, state.anchors[plane], state.moments[plane]);
            state.goes_on =
                pxi_step_on_pixels(&job.fit, &texture, &evidence, &state.iteration, hypothesis);
            state.at = pxi_place(&job.fit, &texture, hypothesis->inset, &state.iteration);
        }
        __syncthreads();
    } while (state.goes_on);
}
