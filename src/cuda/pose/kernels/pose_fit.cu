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
    pxi_hypothesis hypothesis;
    pxi_iteration iteration;
    pxi_placement at;
    bool goes_on;
    float anchors[PXH_MAX_CHANNELS];
    double moments[PXH_MAX_CHANNELS][PXI_MOMENTS];
    float of_warps[PXI_PIXEL_FIT_THREADS / 32][PXI_MOMENTS];
};

/* A pixel, and the template there. */
struct pairing {
    pxi_samples sample;
    pxi_shade shade;
    pxi_wholes counts;
};

/* A warp takes a block of 8 x 4 pixels, whose texels lie close together and which a short row
 * fills. `bytes` is NULL unless `is_plain`: the plane is one channel of bytes, and has no mask. Its
 * loads then have no branches between them, and overlap. */
template <int freedoms, bool is_plain>
PXI_DEVICE void sum_rows(const pxi_source &source, const uint8_t *bytes, const pxi_texture &texture,
                         int plane, const pxi_placement &at, float anchor, int top, int bottom,
                         float (&moments)[PXI_MOMENTS])
{
    const int step = (int)source.image.pixel_stride;
    for (int y = top + (int)threadIdx.x / 8; y <= bottom; y += (int)blockDim.x / 8) {
        const pxi_spans span = pxi_row_spans(&at, y);
        const uint8_t *row =
            is_plain ? bytes + (at.y + y) * source.image.row_stride + at.x * step : NULL;
        pxi_in_batches<is_plain ? 3 : 1>(
            span.first + pxi_lane() % 8, span.is_read ? span.last + 1 : 0, 8,
            [&](int x) {
                const float pixel =
                    is_plain ? (float)__ldg(row + x * step) : pxi_read(&source, at.x + x, at.y + y);
                const pxi_samples sample = pxi_samples_at(&at, (float)x, (float)y, pixel - anchor);
                const pxi_spots spot = pxi_locate(&texture, sample.u, sample.v, at.inset, true);
                return pairing{sample, pxi_shade_at(&texture, plane, &spot),
                               is_plain ? spot.counts : pxi_under_mask(&texture, &spot, at.inset)};
            },
            [&](int, const pairing &pair) {
                pxi_add_samples(freedoms, moments, at.aspect, pair.sample, pair.shade, pair.counts);
            });
    }
}

template <int freedoms>
PXI_DEVICE void add_to_block(const float (&moments)[PXI_MOMENTS], pixel_fit &state, int plane)
{
#pragma unroll
    for (int high = 0; high < PXI_TERMS; high++)
#pragma unroll
        for (int low = 0; low <= high; low++) {
            const int i = pxi_moment(low, high);
            const bool is_summed = pxi_has_term(freedoms, low) && pxi_has_term(freedoms, high);
            const float sum = is_summed ? pxi_warp_sum(moments[i]) : 0;
            if (pxi_lane() == 0)
                state.of_warps[pxi_warp()][i] = sum;
        }
    __syncthreads();
    for (int i = (int)threadIdx.x; i < PXI_MOMENTS; i += (int)blockDim.x) {
        double sum = state.moments[plane][i];
        for (int warp = 0; warp < (int)blockDim.x / 32; warp++)
            sum += state.of_warps[warp][i];
        state.moments[plane][i] = sum;
    }
    __syncthreads();
}

template <int freedoms>
PXI_DEVICE void sum_plane(const pxi_fit &fit, const pxi_texture &texture, int plane,
                          pixel_fit &state)
{
    const pxi_source source = pxi_plane_source(&fit, &texture, plane);
    const pxh_image &image = source.image;
    const bool is_plain = image.type == PXH_UINT8 && !texture.is_masked &&
                          (texture.planes > 1 || (image.channels == 1 && source.weights[0] == 1));
    const uint8_t *bytes = (const uint8_t *)image.data + plane * image.channel_stride;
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
        if (is_plain)
            sum_rows<freedoms, true>(source, bytes, texture, plane, at, anchor, top, bottom,
                                     moments);
        else
            sum_rows<freedoms, false>(source, NULL, texture, plane, at, anchor, top, bottom,
                                      moments);
        add_to_block<freedoms>(moments, state, plane);
    }
}

/* The whole block copies, since either side may lie across the bus. */
PXI_DEVICE void copy_hypothesis(const pxi_hypothesis *from, pxi_hypothesis *to)
{
    static_assert(sizeof *from <= 32 * sizeof(uint32_t), "a block has at least one warp");
    if (threadIdx.x < sizeof *from / sizeof(uint32_t))
        ((uint32_t *)to)[threadIdx.x] = ((const uint32_t *)from)[threadIdx.x];
    __syncthreads();
}

PXI_KERNEL(pose_fit_pixels, pxi_pixel_fit_arguments, job, PXI_PIXEL_FIT_THREADS)
{
    __shared__ pixel_fit state;
    pxi_hypothesis *hypothesis = &state.hypothesis;
    copy_hypothesis(&job.hypotheses[blockIdx.x], hypothesis);
    const pxi_texture texture = job.textures[hypothesis->reference];
    if (threadIdx.x == 0) {
        state.iteration = pxi_start_iteration(hypothesis);
        state.at = pxi_place(&job.fit, &texture, hypothesis->inset, &state.iteration);
    }
    __syncthreads();
    do {
        const int freedoms = state.iteration.is_last ? 0 : pxi_freedoms_of(&job.fit);
        for (int plane = 0; plane < texture.planes; plane++)
            if (freedoms == 0)
                sum_plane<0>(job.fit, texture, plane, state);
            else if (freedoms == PXI_GROW)
                sum_plane<PXI_GROW>(job.fit, texture, plane, state);
            else
                sum_plane<PXI_FREEDOMS>(job.fit, texture, plane, state);
        __syncthreads();
        if (threadIdx.x == 0) {
            pxi_evidence evidence = {};
#pragma unroll
            for (int plane = 0; plane < PXH_MAX_CHANNELS; plane++)
                if (plane < texture.planes)
                    pxi_add_plane(&evidence, plane, state.anchors[plane], state.moments[plane]);
            state.goes_on =
                pxi_step_on_pixels(&job.fit, &texture, &evidence, &state.iteration, hypothesis);
            if (state.goes_on)
                state.at = pxi_place(&job.fit, &texture, hypothesis->inset, &state.iteration);
        }
        __syncthreads();
    } while (state.goes_on);
    copy_hypothesis(hypothesis, &job.hypotheses[blockIdx.x]);
}
