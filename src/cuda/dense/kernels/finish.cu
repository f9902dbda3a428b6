/* From planes of sums to a map. Windows with no mask get their own sums here. */
#include "cuda/dense/kernels/blanks.cuh"
#include "cuda/dense/kernels/boxes.cuh"

PXI_KERNEL(sum_strips, pxi_finish_arguments, task, PXI_FINISH_THREADS, 4)
{
    pxi_await_previous_kernel();
    const uint32_t index = blockIdx.x * PXI_FINISH_THREADS + threadIdx.x;
    const uint32_t pitch = (uint32_t)pxi_round_up(task.image.width, 4);
    const int x = (int)(index % pitch), strip = (int)(index / pitch);
    if (strip >= task.image.height / PXI_STRIP_ROWS)
        return;
    const char *column = pxi_nearest_pixel(task.image, x, strip * PXI_STRIP_ROWS);
    double squares = 0;
    int unusable = 0;
    for (int plane = 0; plane < task.pattern.scoring.planes; plane++) {
        const pxi_framing framing(*task.frame, plane);
        double values[PXI_STRIP_ROWS], sum = 0;
        pxi_read_samples(task.image, task.pattern.scoring.is_glyph, plane, values,
                         [&](int y) { return column + y * task.image.row_stride; });
#pragma unroll
        for (int y = 0; y < PXI_STRIP_ROWS; y++) {
            unusable += !framing.bring_in(values[y]);
            sum += values[y];
            squares = fma(values[y], values[y], squares);
        }
        *strip_at(task, FIRST_PLANE + plane, strip, x) = sum;
    }
    *strip_at(task, SQUARES, strip, x) = squares;
    if (task.frame->has_unusable)
        *strip_at(task, UNUSABLE, strip, x) = unusable;
}

/* A thread's four columns of the planes of sums. */
struct sum_reader {
    const pxi_sum_planes &layout;
    double rounding; /* adding and subtracting it leaves a whole number, or changes nothing */
    int64_t columns[4];

    __device__ __forceinline__ void place(int i, int x)
    {
        const int tile = x / layout.tile_width;
        columns[i] = layout.are_paired ? tile / 2 * 2 * layout.tile_size + tile % 2 +
                                             2 * (x - tile * layout.tile_width)
                                       : x;
    }

    __device__ __forceinline__ int64_t row(int y) const
    {
        if (!layout.are_paired)
            return y * layout.pitch;
        const int tile = y / layout.tile_height;
        return tile * layout.tiles_across * layout.tile_size +
               2 * (y - tile * layout.tile_height) * layout.pitch;
    }

    /* Starts the loads. Narrow sums become the low bits of 2^52, for `value` to take out. */
    __device__ __forceinline__ void fetch(int plane, int64_t start, double (&bits)[4]) const
    {
        start += plane * layout.plane_size;
        if (layout.is_narrow) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                bits[i] =
                    __hiloint2double(0x43300000, ((const int *)layout.data + start)[columns[i]]);
        } else {
#pragma unroll
            for (int i = 0; i < 4; i++)
                bits[i] = ((const double *)layout.data + start)[columns[i]];
        }
    }

    __device__ __forceinline__ double value(double bits) const
    {
        return bits + rounding - (layout.is_narrow ? 0x1p52 : rounding);
    }
};

/* The float32 case of pxi_estimate, in fewer instructions. Returns whether the score is sure. */
template <int planes>
PXI_DEVICE bool estimate_quickly(const pxi_estimator &estimator, const pxi_window_sums &sums,
                                 float &score)
{
    const pxi_form &above = estimator.top, &below = estimator.bottom;
    double top = fma(above.cross, sums.cross, fma(above.squares, sums.squares, above.constant));
    double bottom = fma(below.squares, sums.squares, below.constant);
#pragma unroll
    for (int plane = 0; plane < planes; plane++) {
        const double sum = sums.sum[plane];
        top = fma(above.sum[plane], sum, top);
        bottom = fma(fma(below.sum_squared, sum, below.sum[plane]), sum, bottom);
    }
    score = (float)(top * estimator.top_factor);
    const float ratio =
        score * pxi_quick_inverse_root((float)(bottom * estimator.bottom_factor) + 0x1p-126F);
    const bool is_sound = (bottom >= below.least) & (fabsf(ratio) <= (float)estimator.most);
    score = !estimator.is_normalised ? score : estimator.is_absolute ? fabsf(ratio) : ratio;
    return (fabs(top) >= above.least) & (is_sound | !estimator.is_normalised);
}

/* A window with too little contrast for a cosine's usual error may have enough for a far greater
 * one. Returns that rough cosine if it shows the window to be below the threshold, and else NaN. */
PXI_DEVICE double estimate_if_below(const pxi_finish_arguments &task,
                                    const pxi_estimator &estimator, const pxi_window_sums &sums)
{
    constexpr double ROUGHNESS = 1024;
    const double bottom = pxi_form_value(&estimator.bottom, PXH_MAX_CHANNELS, &sums);
    if (!pxi_is_cosine(task.pattern.scoring.method) || !(estimator.top_factor > 0) ||
        !(ROUGHNESS * bottom > estimator.bottom.least))
        return NAN;
    const double top = pxi_form_value(&estimator.top, PXH_MAX_CHANNELS, &sums);
    const double ratio = top * estimator.top_factor / sqrt(bottom * estimator.bottom_factor);
    const double cosine = estimator.is_absolute ? fabs(ratio) : ratio;
    return cosine + 2 * ROUGHNESS * PXI_FLOAT_ESTIMATE_ERROR < task.needs.threshold ? cosine : NAN;
}

PXI_DEVICE pxi_score score_exactly(const pxi_finish_arguments &task, const pxi_gpu_frame &frame,
                                   const pxi_window_sums &sums)
{
    const pxi_integer_sums whole = pxi_undo_pivots(&task.pattern.scoring, &frame.frame, &sums);
    return pxi_score_of_integers(&task.pattern.scoring, &whole);
}

/* Handles every case but the usual one, and returns whether the window is uncertain. */
static __device__ __noinline__ bool write_slowly(const pxi_finish_arguments &task,
                                                 const pxi_gpu_frame &frame, int x, int y,
                                                 pxi_window_sums sums, bool is_unusable)
{
    if (task.map.channels == PXI_EXACT_CHANNELS) {
        *(pxi_score *)pxi_pixel_at(&task.map, x, y) = score_exactly(task, frame, sums);
        return false;
    }
    if (task.pass > 0 && !pxi_is_uncertain(task.map, x, y))
        return false;
    const pxi_estimator &estimator = frame.estimator;
    double score = NAN;
    if (!is_unusable && frame.bins_per_unit > 0 && pxi_is_blank(task, frame, x, y, sums))
        score = estimator.blank_score;
    else if (!is_unusable)
        score = pxi_estimate(&estimator, PXH_MAX_CHANNELS, estimator.is_normalised, false, &sums);
    if (isnan(score) && frame.is_exact)
        score = score_exactly(task, frame, sums).value;
    if (isnan(score) && !is_unusable)
        score = estimate_if_below(task, estimator, sums);
    /* A scale above 1 can also overflow a finite pixel. */
    const bool has_no_data = is_unusable && task.pass == 0 && frame.frame.scale <= 1;
    const bool is_uncertain = isnan(score) && !has_no_data;
    pxi_write_score(task.map, x, y, score, !is_uncertain);
    return is_uncertain;
}

/* Returns whether any of this thread's windows is uncertain. */
template <int planes, bool sums_boxes, bool has_unusable>
PXI_DEVICE bool finish_strip(const pxi_finish_arguments &task, const pxi_gpu_frame &frame)
{
    constexpr int READ = sums_boxes ? 1 : PXI_SUM_PLANES + planes + has_unusable;
    const int used_planes = planes == 1 ? 1 : task.pattern.scoring.planes;
    const int span = pxi_finish_span(&task), across = ((int)task.map.width + span - 1) / span;
    const int left = (int)blockIdx.x % across * span, top = (int)blockIdx.x / across * task.rows;
    const int count = min(span, (int)task.map.width - left);
    const int bottom = min(top + task.rows, (int)task.map.height);
    const bool is_usual = task.pass == 0 && task.map.type == PXH_FLOAT32;
    sum_reader reader = {task.sums, task.sums.needs_rounding ? 0x1.8p52 : 0};
#pragma unroll
    for (int i = 0; i < 4; i++)
        reader.place(i, left + min((int)threadIdx.x + i * PXI_FINISH_THREADS, count - 1));
    box_sums<planes, has_unusable> boxes = {task, frame, left + 4 * (int)threadIdx.x};
    if (sums_boxes)
        boxes.start(top);
    bool has_uncertain = false;
#pragma unroll 1
    for (int y = top; y < bottom; y++) {
        const int64_t row = reader.row(y);
        double read[READ][4];
#pragma unroll
        for (int plane = 0; plane < READ; plane++)
            reader.fetch(min(plane, PXI_SUM_PLANES + used_planes - !has_unusable), row,
                         read[plane]);
        if (sums_boxes && y > top)
            boxes.add_rows(y + task.pattern.height - 1, y - 1, -1);
        if (sums_boxes)
            boxes.scan();
        float *scores = (float *)pxi_pixel_at(&task.map, 0, y) + left + threadIdx.x;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int column = (int)threadIdx.x + i * PXI_FINISH_THREADS;
            if (column >= count)
                break;
            const auto sum_of = [&](int quantity, int plane) {
                return sums_boxes ? boxes.window(quantity, column)
                                  : reader.value(read[plane % READ][i]);
            };
            pxi_window_sums sums = {reader.value(read[PXI_SUM_CROSS][i]),
                                    sum_of(SQUARES, PXI_SUM_SQUARES)};
#pragma unroll
            for (int plane = 0; plane < planes; plane++)
                sums.sum[plane] =
                    plane < used_planes ? sum_of(FIRST_PLANE + plane, PXI_SUM_PLANES + plane) : 0;
            const bool is_unusable = has_unusable && sum_of(UNUSABLE, READ - 1) > 0.5;
            float score = 0;
            if (estimate_quickly<planes>(frame.estimator, sums, score) & is_usual & !is_unusable)
                scores[i * PXI_FINISH_THREADS] = score;
            else
                has_uncertain |= write_slowly(task, frame, left + column, y, sums, is_unusable);
        }
    }
    return has_uncertain;
}

template <int planes, bool sums_boxes> PXI_DEVICE void finish(const pxi_finish_arguments &task)
{
    __shared__ pxi_gpu_frame frame;
    pxi_await_previous_kernel();
    if (threadIdx.x < sizeof frame / 8)
        ((uint64_t *)&frame)[threadIdx.x] = ((const uint64_t *)task.frame)[threadIdx.x];
    __syncthreads();
    const bool has_uncertain = frame.has_unusable
                                   ? finish_strip<planes, sums_boxes, true>(task, frame)
                                   : finish_strip<planes, sums_boxes, false>(task, frame);
    if (__syncthreads_or(has_uncertain) && threadIdx.x == 0)
        task.uncertain->has_any = 1;
}

PXI_KERNEL(finish_grey_boxes, pxi_finish_arguments, task, PXI_FINISH_THREADS, 2)
{
    finish<1, true>(task);
}

PXI_KERNEL(finish_colour_boxes, pxi_finish_arguments, task, PXI_FINISH_THREADS, 2)
{
    finish<PXH_MAX_CHANNELS, true>(task);
}

PXI_KERNEL(finish_grey, pxi_finish_arguments, task, PXI_FINISH_THREADS, 3)
{
    finish<1, false>(task);
}

PXI_KERNEL(finish_colour, pxi_finish_arguments, task, PXI_FINISH_THREADS, 2)
{
    finish<PXH_MAX_CHANNELS, false>(task);
}
