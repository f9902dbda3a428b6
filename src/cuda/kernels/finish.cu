/* From planes of sums to a map. Windows with no mask get their own sums here: running sums down the
 * columns of a strip, and a scan along each row. */
#include "cuda/kernels/blanks.cuh"

enum { SQUARES, UNUSABLE, FIRST_PLANE };
constexpr int WARPS = PXI_FINISH_THREADS / 32;

PXI_DEVICE double *strip_at(const pxi_finish_arguments &task, int quantity, int strip, int x)
{
    const int64_t strips = task.image.height / PXI_STRIP_ROWS;
    return task.strips + (quantity * strips + strip) * pxi_round_up(task.image.width, 4) + x;
}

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

/* A thread's four columns, summed over the rows of the current windows. Columns past the image's
 * edge repeat its last, and no window holds them. */
template <int planes, bool has_unusable> struct box_sums {
    static constexpr int QUANTITIES = FIRST_PLANE + planes;
    const pxi_finish_arguments &task;
    const pxi_gpu_frame &frame;
    int x;
    double columns[QUANTITIES][4];

    __device__ __forceinline__ bool is_used(int quantity) const
    {
        return quantity == UNUSABLE ? has_unusable
                                    : quantity <= FIRST_PLANE ||
                                          quantity < FIRST_PLANE + task.pattern.scoring.planes;
    }

    /* Adds the first row, and the second times `sign`. */
    __device__ __forceinline__ void add_rows(int first, int second, double sign)
    {
        const pxh_image &image = task.image;
        const int last = (int)image.width - 1, step = (int)image.pixel_stride;
        const char *rows[] = {pxi_pixel_at(&image, 0, first), pxi_pixel_at(&image, 0, second)};
#pragma unroll
        for (int plane = 0; plane < planes; plane++) {
            if (!is_used(FIRST_PLANE + plane))
                break;
            const pxi_framing framing(frame, plane);
            double values[8];
            pxi_read_samples(image, task.pattern.scoring.is_glyph, plane, values, [&](int i) {
                return rows[i / 4] + pxi_multiply_wide(min(x + i % 4, last), step, 0);
            });
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const double weight = i < 4 ? 1 : sign;
                if (!has_unusable)
                    values[i] = framing.shift(values[i]);
                else if (!framing.bring_in(values[i]))
                    columns[UNUSABLE][i % 4] += weight;
                columns[FIRST_PLANE + plane][i % 4] += weight * values[i];
                columns[SQUARES][i % 4] =
                    fma(weight * values[i], values[i], columns[SQUARES][i % 4]);
            }
        }
    }

    __device__ __forceinline__ void start(int top)
    {
        const int end = top + task.pattern.height;
        const int first = (top + PXI_STRIP_ROWS - 1) / PXI_STRIP_ROWS;
        const int strips = task.strips ? end / PXI_STRIP_ROWS - first : 0;
        const int64_t pitch = pxi_divide_up(task.image.width, 4) * 2;
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!strips || !is_used(quantity) || x >= task.image.width)
                continue;
            const double2 *sums = (const double2 *)strip_at(task, quantity, first, x);
#pragma unroll 4
            for (int strip = 0; strip < strips; strip++, sums += pitch) {
                const double2 left = sums[0], right = sums[1];
                columns[quantity][0] += left.x;
                columns[quantity][1] += left.y;
                columns[quantity][2] += right.x;
                columns[quantity][3] += right.y;
            }
        }
        const int count = end - top - strips * PXI_STRIP_ROWS;
        const auto loose_row = [&](int i) {
            return top + i + (top + i < first * PXI_STRIP_ROWS ? 0 : strips * PXI_STRIP_ROWS);
        };
#pragma unroll 1
        for (int i = 0; i < count; i += 2)
            add_rows(loose_row(i), loose_row(min(i + 1, count - 1)), i + 1 < count);
    }

    /* For each quantity: the sum of the columns before each, and then the warps' totals. */
    static __device__ __forceinline__ double *scanned(int quantity)
    {
        return pxi_shared_memory<double>() + quantity * (PXI_FINISH_COLUMNS + WARPS);
    }

    __device__ __forceinline__ void scan() const
    {
        double before[QUANTITIES];
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!is_used(quantity))
                continue;
            const double *own = columns[quantity], total = (own[0] + own[1]) + (own[2] + own[3]);
            const double through = pxi_warp_scan(total);
            before[quantity] = through - total;
            if (pxi_lane() == 31)
                scanned(quantity)[PXI_FINISH_COLUMNS + pxi_warp()] = through;
        }
        __syncthreads();
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!is_used(quantity))
                continue;
            const double *own = columns[quantity];
            double sum = before[quantity];
#pragma unroll
            for (int warp = 0; warp < WARPS - 1; warp++)
                if (warp < pxi_warp())
                    sum += scanned(quantity)[PXI_FINISH_COLUMNS + warp];
            double2 *to = (double2 *)scanned(quantity) + 2 * threadIdx.x;
            to[0] = make_double2(sum, sum + own[0]);
            sum += own[0] + own[1];
            to[1] = make_double2(sum, sum + own[2]);
        }
        __syncthreads();
    }

    __device__ __forceinline__ double window(int quantity, int column) const
    {
        const double *sums = scanned(quantity) + column;
        return is_used(quantity) ? sums[task.pattern.width] - sums[0] : 0;
    }
};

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

PXI_DEVICE double score_exactly(const pxi_scoring &scoring, const pxi_frame &frame,
                                const pxi_window_sums &sums)
{
    pxi_integer_sums whole = {(int64_t)sums.cross, (int64_t)sums.squares};
#pragma unroll
    for (int plane = 0; plane < PXH_MAX_CHANNELS; plane++) {
        const int64_t a = (int64_t)frame.pivot[plane], b = (int64_t)frame.template_pivot[plane];
        const int64_t sum = (int64_t)sums.sum[plane];
        whole.sum[plane] = sum + scoring.pixels * a;
        whole.cross += b * sum + a * scoring.sum[plane];
        whole.squares += a * (sum + whole.sum[plane]);
    }
    return pxi_score_of_integers(&scoring, &whole).value;
}

/* Every case but the usual one. Returns whether the window is doubtful. */
static __device__ __noinline__ bool write_slowly(const pxi_finish_arguments &task,
                                                 const pxi_gpu_frame &frame, int x, int y,
                                                 pxi_window_sums sums, bool is_unusable)
{
    if (task.pass > 0 && !pxi_is_doubt(task.map, x, y))
        return false;
    const pxi_estimator &estimator = frame.estimator;
    double score = NAN;
    if (!is_unusable && frame.bins_per_unit > 0 && pxi_is_blank(task, frame, x, y, sums))
        score = estimator.blank_score;
    else if (!is_unusable)
        score = pxi_estimate(&estimator, PXH_MAX_CHANNELS, estimator.is_normalised, false, &sums);
    if (isnan(score) && frame.is_exact)
        score = score_exactly(task.pattern.scoring, frame.frame, sums);
    /* A scale above 1 can also overflow a finite pixel. */
    const bool has_no_data = is_unusable && task.pass == 0 && frame.frame.scale <= 1;
    const bool is_doubtful = isnan(score) && !has_no_data;
    if (is_doubtful)
        pxi_mark_doubt(task.map, x, y);
    else
        pxi_write_score(task.map, x, y, score);
    return is_doubtful;
}

/* Returns the number of this thread's doubtful windows. */
template <int planes, bool sums_boxes, bool has_unusable>
PXI_DEVICE int finish_strip(const pxi_finish_arguments &task, const pxi_gpu_frame &frame)
{
    constexpr int READ = sums_boxes ? 1 : PXI_SUM_PLANES + planes + has_unusable;
    const int used_planes = planes == 1 ? 1 : task.pattern.scoring.planes;
    const int span = pxi_finish_span(&task), across = ((int)task.map.width + span - 1) / span;
    const int left = (int)blockIdx.x % across * span, top = (int)blockIdx.x / across * task.rows;
    const int count = min(span, (int)task.map.width - left);
    const int bottom = min(top + task.rows, (int)task.map.height);
    const bool is_usual = task.pass == 0 && task.map.type == PXH_FLOAT32;
    const bool rounds = task.sums.are_paired && !task.pattern.scoring.is_float;
    sum_reader reader = {task.sums, rounds ? 0x1.8p52 : 0};
#pragma unroll
    for (int i = 0; i < 4; i++)
        reader.place(i, left + min((int)threadIdx.x + i * PXI_FINISH_THREADS, count - 1));
    box_sums<planes, has_unusable> boxes = {task, frame, left + 4 * (int)threadIdx.x};
    if (sums_boxes)
        boxes.start(top);
    int doubts = 0;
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
                doubts += write_slowly(task, frame, left + column, y, sums, is_unusable);
        }
    }
    return doubts;
}

template <int planes, bool sums_boxes> PXI_DEVICE void finish(const pxi_finish_arguments &task)
{
    __shared__ pxi_gpu_frame frame;
    pxi_await_previous_kernel();
    if (threadIdx.x < sizeof frame / 8)
        ((uint64_t *)&frame)[threadIdx.x] = ((const uint64_t *)task.frame)[threadIdx.x];
    __syncthreads();
    const int own = frame.has_unusable ? finish_strip<planes, sums_boxes, true>(task, frame)
                                       : finish_strip<planes, sums_boxes, false>(task, frame);
    const int doubts = __reduce_add_sync(PXI_WHOLE_WARP, own);
    if (doubts > 0 && pxi_lane() == 0)
        atomicAdd(&task.doubts->marked, (unsigned long long)doubts);
}

PXI_KERNEL(finish_grey_boxes, pxi_finish_arguments, task, PXI_FINISH_THREADS, 3)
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
