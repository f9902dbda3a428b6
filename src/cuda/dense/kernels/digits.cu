/* The direct engine for any integer pixels and masks: every window sum is a few correlations of
 * byte digits. */
#include "cuda/dense/kernels/bands.cuh"

PXI_DEVICE void write_digits(const pxi_digit_planes &to, uint8_t *place, int count,
                             const uint64_t (&values)[4])
{
    for (int digit = 0; digit < count; digit++) {
        uint32_t word = 0;
#pragma unroll
        for (int i = 0; i < 4; i++)
            word |= (uint32_t)(values[i] >> 8 * digit & 255) << 8 * i;
        *(uint32_t *)(place + digit * to.plane_size) = word;
    }
}

PXI_KERNEL(split_digits, pxi_split_arguments, task, PXI_FINISH_THREADS)
{
    const pxi_digit_planes &to = task.to;
    const uint32_t quad = blockIdx.x * PXI_FINISH_THREADS + threadIdx.x;
    const uint32_t across = (uint32_t)to.pitch / 4;
    const int x = (int)(quad % across * 4), y = (int)(quad / across);
    if (y >= to.height)
        return;
    const char *pixels[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        pixels[i] = pxi_nearest_pixel(task.image, x + i, y);
    uint8_t *place = to.bytes + 4 * (int64_t)quad;
    uint64_t values[4], squares[4] = {};
    for (int plane = 0; plane < task.planes; plane++, place += task.digits * to.plane_size) {
        int32_t samples[4];
        pxi_read_samples(task.image, task.is_glyph, plane, samples,
                         [&](int i) { return pixels[i]; });
#pragma unroll
        for (int i = 0; i < 4; i++) {
            values[i] = (uint32_t)(samples[i] - task.pivot);
            squares[i] += values[i] * values[i];
        }
        write_digits(to, place, task.digits, values);
    }
    write_digits(to, place, task.square_digits, squares);
}

/* The sums of one block, in the plane that blockIdx.y names. */
struct sum_tile {
    const pxi_correlate_arguments &task;
    int left, top;
    pxi_tile_sums sums;
    bool is_started;

    template <typename T> __device__ __forceinline__ T *place() const
    {
        return (T *)task.to.data + blockIdx.y * task.to.plane_size + top * task.to.pitch + left;
    }

    /* Wide sums leave the registers before they can overflow. */
    __device__ __forceinline__ void flush(int power)
    {
        double *to = place<double>();
        const double weight = (double)(UINT64_C(1) << 8 * power);
        const int64_t pitch = task.to.pitch;
        if (is_started)
            sums.each(
                [&](uint32_t &sum, int x, int y) { atomicAdd(to + y * pitch + x, weight * sum); });
        else
            sums.each([&](uint32_t &sum, int x, int y) { to[y * pitch + x] = weight * sum; });
        sums = {};
        is_started = true;
    }

    __device__ __forceinline__ void add_chunk(pxi_term term, int first_step, int row)
    {
        const pxi_digit_planes &from = task.from;
        const int steps = min(task.steps - first_step, (int)PXI_CHUNK_STEPS);
        const int rows = min(task.rows - row, (int)PXI_CHUNK_ROWS);
        const int64_t step = term.table * task.steps + first_step;
        uint8_t *tile = pxi_shared_memory<uint8_t>();
        __syncthreads();
        pxi_load_tile({(const char *)from.bytes + term.plane * from.plane_size, from.pitch,
                       (int)from.pitch, from.height},
                      left + 32 * first_step, top + row, steps, rows, tile);
        pxi_correlate_tile(sums, tile,
                           (const uint4 *)task.bands + (step * task.rows + row) * PXI_BAND_ENTRIES,
                           task.rows, steps, rows);
    }
};

PXI_KERNEL(correlate_digits, pxi_correlate_arguments, task, PXI_TILE_THREADS, 3)
{
    pxi_await_previous_kernel();
    const int across = (int)(task.to.pitch / PXI_TILE_WIDTH);
    sum_tile tile = {task, (int)blockIdx.x % across * PXI_TILE_WIDTH,
                     (int)blockIdx.x / across * PXI_TILE_HEIGHT};
    const int chunks_down = (int)pxi_divide_up(task.rows, PXI_CHUNK_ROWS);
    const int chunks = chunks_down * (int)pxi_divide_up(task.steps, PXI_CHUNK_STEPS);
    const int first = task.first_term[blockIdx.y], end = task.first_term[blockIdx.y + 1];
    for (int i = first; i < end; i++) {
        const pxi_term term = task.terms[i];
        const int next_power = i + 1 < end ? task.terms[i + 1].power : 0;
        /* Three chunks' products fit in 32 bits. */
        const bool may_go_on = chunks == 1 && i + 1 < end && next_power == term.power && i % 3 != 0;
#pragma unroll 1
        for (int chunk = 0; chunk < chunks; chunk++) {
            tile.add_chunk(term, chunk / chunks_down * PXI_CHUNK_STEPS,
                           chunk % chunks_down * PXI_CHUNK_ROWS);
            if (!task.to.is_narrow && !may_go_on)
                tile.flush(term.power);
        }
        if (task.to.is_narrow && next_power != term.power)
            tile.sums.each([&](uint32_t &sum, int, int) { sum <<= 8; });
    }
    if (task.to.is_narrow) {
        uint32_t *to = tile.place<uint32_t>();
        tile.sums.each([&](uint32_t sum, int x, int y) { to[y * task.to.pitch + x] = sum; });
    }
}
