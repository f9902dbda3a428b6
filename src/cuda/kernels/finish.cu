/* From planes of sums to a map. Windows with no mask get their own sums here: running sums down the
 * columns of a strip, and a scan along each row. */
#include "cuda/kernels/pixels.cuh"

enum { SQUARES, UNUSABLE, FIRST_PLANE };
constexpr int WARP_COLUMNS = 128, WARPS = PXI_FINISH_THREADS / 32;

PXI_DEVICE double *strip_at(const pxi_finish_arguments &task, int quantity, int64_t strip, int x)
{
    const int64_t strips = task.image.height / PXI_STRIP_ROWS;
    return task.strips + (quantity * strips + strip) * task.image.width + x;
}

PXI_KERNEL(sum_strips, pxi_finish_arguments, task, PXI_FINISH_THREADS, 3)
{
    pxi_await_previous_kernel();
    const uint32_t index = blockIdx.x * PXI_FINISH_THREADS + threadIdx.x;
    const int x = (int)(index % (uint32_t)task.image.width);
    const int strip = (int)(index / (uint32_t)task.image.width);
    if (strip >= task.image.height / PXI_STRIP_ROWS)
        return;
    const char *pixels[PXI_STRIP_ROWS];
#pragma unroll
    for (int y = 0; y < PXI_STRIP_ROWS; y++)
        pixels[y] = pxi_pixel_at(&task.image, x, strip * PXI_STRIP_ROWS + y);
    double squares = 0;
    int unusable = 0;
    for (int plane = 0; plane < task.pattern.scoring.planes; plane++) {
        double values[PXI_STRIP_ROWS], sum = 0;
        pxi_read_samples(task.image, task.pattern.scoring.is_glyph, plane, pixels, values);
#pragma unroll
        for (int y = 0; y < PXI_STRIP_ROWS; y++) {
            unusable += !pxi_frame_sample(*task.frame, plane, values[y]);
            sum += values[y];
            squares = fma(values[y], values[y], squares);
        }
        *strip_at(task, FIRST_PLANE + plane, strip, x) = sum;
    }
    *strip_at(task, SQUARES, strip, x) = squares;
    if (task.frame->has_unusable)
        *strip_at(task, UNUSABLE, strip, x) = unusable;
}

/* A thread's four columns, summed over the rows of the current windows. */
template <int planes> struct box_sums {
    static constexpr int QUANTITIES = FIRST_PLANE + planes;
    const pxi_finish_arguments &task;
    const pxi_gpu_frame &frame;
    int x;
    double columns[QUANTITIES][4];

    __device__ __forceinline__ bool is_used(int quantity) const
    {
        return quantity == UNUSABLE ? frame.has_unusable
                                    : quantity < FIRST_PLANE + task.pattern.scoring.planes;
    }

    /* Adds the first row, and the second times `sign`. */
    __device__ __forceinline__ void add_rows(int first, int second, double sign)
    {
        const char *pixels[8];
#pragma unroll
        for (int i = 0; i < 8; i++)
            pixels[i] = pxi_nearest_pixel(task.image, x + i % 4, i < 4 ? first : second);
#pragma unroll
        for (int plane = 0; plane < planes; plane++) {
            if (!is_used(FIRST_PLANE + plane))
                break;
            double values[8];
            pxi_read_samples(task.image, task.pattern.scoring.is_glyph, plane, pixels, values);
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const bool is_usable = pxi_frame_sample(frame, plane, values[i]);
                const double weight = x + i % 4 >= task.image.width ? 0 : i < 4 ? 1 : sign;
                const double weighted = weight * values[i];
                columns[FIRST_PLANE + plane][i % 4] += weighted;
                columns[SQUARES][i % 4] = fma(weighted, values[i], columns[SQUARES][i % 4]);
                if (!is_usable)
                    columns[UNUSABLE][i % 4] += weight;
            }
        }
    }

    __device__ __forceinline__ void start(int top)
    {
        const int end = top + task.pattern.height;
#pragma unroll 2
        for (; task.strips && top + PXI_STRIP_ROWS <= end; top += PXI_STRIP_ROWS) {
#pragma unroll
            for (int i = 0; i < 4 * QUANTITIES; i++)
                if (is_used(i / 4) && x + i % 4 < task.image.width)
                    columns[i / 4][i % 4] +=
                        *strip_at(task, i / 4, top / PXI_STRIP_ROWS, x + i % 4);
        }
        for (; top < end; top += 2)
            add_rows(top, min(top + 1, end - 1), top + 1 < end);
    }

    /* For each quantity: the sums of the columns before each in its warp, then the warps' totals.
     */
    static __device__ __forceinline__ double *scanned(int quantity)
    {
        return pxi_shared_memory<double>() + quantity * (PXI_FINISH_COLUMNS + WARPS);
    }

    __device__ __forceinline__ void scan() const
    {
        __syncthreads();
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!is_used(quantity))
                continue;
            const double *own = columns[quantity], two = own[0] + own[1], three = two + own[2];
            const double through = pxi_warp_scan(three + own[3]);
            const double lower = __shfl_up_sync(PXI_WHOLE_WARP, through, 1);
            const double before = pxi_lane() > 0 ? lower : 0;
            double2 *to = (double2 *)scanned(quantity) + 2 * threadIdx.x;
            to[0] = make_double2(before, before + own[0]);
            to[1] = make_double2(before + two, before + three);
            if (pxi_lane() == 31)
                scanned(quantity)[PXI_FINISH_COLUMNS + pxi_warp()] = through;
        }
        __syncthreads();
    }

    __device__ __forceinline__ double window(int quantity, int column) const
    {
        if (!is_used(quantity))
            return 0;
        const double *sums = scanned(quantity);
        const int end = column + task.pattern.width;
        double sum = sums[end] - sums[column];
        for (int warp = column / WARP_COLUMNS; warp < end / WARP_COLUMNS; warp++)
            sum += sums[PXI_FINISH_COLUMNS + warp];
        return sum;
    }
};

/* `tile` and `offset` are what the position's column and row add up to. */
PXI_DEVICE double read_sum(const pxi_finish_arguments &task, int plane, int tile, int64_t offset)
{
    const pxi_sum_planes &sums = task.sums;
    const int odd = tile & (sums.interleave - 1);
    const int64_t index =
        plane * sums.plane_size + (tile - odd) * sums.tile_size + offset * sums.interleave + odd;
    if (sums.is_narrow)
        return ((const uint32_t *)sums.data)[index];
    return ((const double *)sums.data)[index];
}

static __device__ __noinline__ double score_exactly(const pxi_scoring &scoring,
                                                    const pxi_frame &frame, pxi_window_sums sums)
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

/* Returns whether the window is doubtful. */
template <int planes>
PXI_DEVICE bool write_estimate(const pxi_finish_arguments &task, const pxi_gpu_frame &frame, int x,
                               int y, pxi_window_sums sums, double unusable)
{
    if (task.pass > 0 && !pxi_is_doubt(task.map, x, y))
        return false;
    const pxi_estimator &estimator = frame.estimator;
    double score = task.map.type == PXH_FLOAT32
                       ? pxi_estimate(&estimator, planes, estimator.is_normalised, true, &sums)
                       : pxi_estimate(&estimator, planes, estimator.is_normalised, false, &sums);
    bool is_doubtful = isnan(score);
    if (unusable > 0.5) { /* a scale above 1 can also overflow a finite pixel */
        score = NAN;
        is_doubtful = task.pass > 0 || frame.frame.scale > 1;
    } else if (is_doubtful && frame.is_exact) {
        score = score_exactly(task.pattern.scoring, frame.frame, sums);
        is_doubtful = false;
    }
    if (is_doubtful)
        pxi_mark_doubt(task.map, x, y);
    else
        pxi_write_score(task.map, x, y, score);
    return is_doubtful;
}

PXI_DEVICE const pxi_gpu_frame &share_frame(const pxi_gpu_frame *from)
{
    __shared__ pxi_gpu_frame frame;
    if (threadIdx.x < sizeof frame / 8)
        ((uint64_t *)&frame)[threadIdx.x] = ((const uint64_t *)from)[threadIdx.x];
    __syncthreads();
    return frame;
}

template <int planes, bool sums_boxes> PXI_DEVICE void finish(const pxi_finish_arguments &task)
{
    pxi_await_previous_kernel();
    const pxi_gpu_frame &frame = share_frame(task.frame);
    const pxi_sum_planes &layout = task.sums;
    const int used_planes = task.pattern.scoring.planes;
    const int span = PXI_FINISH_COLUMNS - (sums_boxes ? task.pattern.width : 0);
    const int across = (int)pxi_divide_up(task.map.width, span);
    const int left = (int)blockIdx.x % across * span,
              top = (int)blockIdx.x / across * PXI_STRIP_ROWS;
    const int count = min(span, (int)task.map.width - left);
    const int bottom = min(top + PXI_STRIP_ROWS, (int)task.map.height);
    int tiles[4], offsets[4], doubts = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int x = left + min((int)threadIdx.x + i * PXI_FINISH_THREADS, count - 1);
        tiles[i] = x / layout.tile_width;
        offsets[i] = x % layout.tile_width;
    }
    box_sums<planes> boxes = {task, frame, left + 4 * (int)threadIdx.x};
    if (sums_boxes)
        boxes.start(top);
    const auto whole = [&](double sum) { return task.pattern.scoring.is_float ? sum : rint(sum); };
    for (int y = top; y < bottom; y++) {
        const int first_tile = y / layout.tile_height * layout.tiles_across;
        const int64_t row = y % layout.tile_height * layout.pitch;
        double read[4][sums_boxes ? 1 : PXI_SUM_PLANES + planes + 1] = {};
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const auto sum_in = [&](int plane) {
                return read_sum(task, plane, first_tile + tiles[i], row + offsets[i]);
            };
            read[i][PXI_SUM_CROSS] = sum_in(PXI_SUM_CROSS);
            if constexpr (!sums_boxes) {
#pragma unroll
                for (int plane = PXI_SUM_SQUARES; plane < PXI_SUM_PLANES + planes; plane++)
                    read[i][plane] = plane < PXI_SUM_PLANES + used_planes ? sum_in(plane) : 0;
                if (frame.has_unusable)
                    read[i][PXI_SUM_PLANES + planes] = sum_in(PXI_SUM_PLANES + used_planes);
            }
        }
        if (sums_boxes) {
            boxes.scan();
            boxes.add_rows(y + task.pattern.height, y, -1);
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int column = (int)threadIdx.x + i * PXI_FINISH_THREADS;
            if (column >= count)
                break;
            const auto sum_of = [&](int quantity, int plane) {
                if constexpr (sums_boxes)
                    return boxes.window(quantity, column);
                else
                    return whole(read[i][plane]);
            };
            pxi_window_sums sums = {whole(read[i][PXI_SUM_CROSS]),
                                    sum_of(SQUARES, PXI_SUM_SQUARES)};
#pragma unroll
            for (int plane = 0; plane < planes; plane++)
                sums.sum[plane] = sum_of(FIRST_PLANE + plane, PXI_SUM_PLANES + plane);
            doubts += write_estimate<planes>(task, frame, left + column, y, sums,
                                             sum_of(UNUSABLE, PXI_SUM_PLANES + planes));
        }
    }
    doubts = __reduce_add_sync(PXI_WHOLE_WARP, doubts);
    if (doubts > 0 && pxi_lane() == 0)
        atomicAdd(&task.doubts->marked, (unsigned long long)doubts);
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
