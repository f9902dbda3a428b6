/* Grey bytes with no mask: correlation, window sums, scores and peaks in one pass over a tile. */
#include "cuda/dense/kernels/bands.cuh"
#include "cuda/prune/kernels/peaks.cuh"

constexpr int ROWS_PER_WARP = PXI_TILE_HEIGHT / (PXI_TILE_THREADS / 32);

/* A tile's correlations, and then its scores. Rows 8 apart fall in different banks. */
PXI_DEVICE int word_at(int x, int y)
{
    return y * PXI_TILE_WIDTH + (y >> 3) * 8 + x;
}

/* Running sums over a lane's four columns: of the first, the first two, the third, the last two. */
struct column_sums {
    uint32_t sum[4], squares[4];

    __device__ __forceinline__ void add(uint32_t word, uint32_t other)
    {
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            const uint32_t pairs = __byte_perm(word, other, i ? 0x7362 : 0x5140);
            sum[i] = __dp4a(pairs, 0x0101U, sum[i]);
            sum[i + 1] = __dp4a(pairs, 0x01010101U, sum[i + 1]);
            squares[i] = __dp4a(pairs & 0xffff, pairs, squares[i]);
            squares[i + 1] = __dp4a(pairs, pairs, squares[i + 1]);
        }
    }
};

/* A warp's row of windows, four to a lane. A window's sums are the first window's, plus the columns
 * gained on the way to it, less the columns lost. */
struct window_row {
    const uint8_t *left, *right, *beyond; /* the words that this lane reads in the first row */
    int width;
    uint32_t in_first; /* this lane's columns that the first window holds */
    column_sums gained, lost;
    uint32_t first_sum, first_squares;

    struct words {
        uint32_t left, right; /* a lane's columns, and those a window's width on */
    };

    __device__ __forceinline__ words read(int offset) const
    {
        const auto word = [&](const uint8_t *column) {
            return *(const uint32_t *)(column + offset);
        };
        return {word(left), __funnelshift_r(word(right), word(beyond), 8 * width)};
    }

    __device__ __forceinline__ void add_to_first(uint32_t word)
    {
        first_sum = __dp4a(word & in_first, 0x01010101U, first_sum);
        first_squares = __dp4a(word & in_first, word, first_squares);
    }

    __device__ __forceinline__ void add(words row, words other)
    {
        gained.add(row.right, other.right);
        lost.add(row.left, other.left);
        add_to_first(row.left);
        add_to_first(other.left);
    }

    __device__ __forceinline__ void slide(words entering, words leaving)
    {
        gained.add(entering.right, leaving.left);
        lost.add(entering.left, leaving.right);
        add_to_first(entering.left);
        first_sum -= __dp4a(leaving.left & in_first, 0x01010101U, 0U);
        first_squares -= __dp4a(leaving.left & in_first, leaving.left, 0U);
    }
};

PXI_DEVICE void total_windows(const uint32_t (&gained)[4], const uint32_t (&lost)[4],
                              uint32_t first, int32_t (&totals)[4])
{
    const uint32_t two = gained[1] - lost[1], four = two + gained[3] - lost[3];
    const uint32_t start = __reduce_add_sync(PXI_WHOLE_WARP, first) + pxi_warp_scan(four) - four;
    totals[0] = (int32_t)start;
    totals[1] = (int32_t)(start + gained[0] - lost[0]);
    totals[2] = (int32_t)(start + two);
    totals[3] = (int32_t)(start + two + gained[2] - lost[2]);
}

static __device__ __noinline__ float score_exactly(const pxi_scoring &scoring, int32_t cross,
                                                   int32_t squares, int32_t sum)
{
    const pxi_integer_sums sums = {cross, squares, {sum, 0, 0, 0}};
    return (float)pxi_score_of_integers(&scoring, &sums).value;
}

/* Turns a lane's four correlations into scores. */
PXI_DEVICE float4 score_windows(const pxi_scoring &scoring, const pxi_byte_forms &forms,
                                const window_row &windows, int4 correlations, bool is_inside)
{
    const int32_t cross[] = {correlations.x, correlations.y, correlations.z, correlations.w};
    int32_t sum[4], squares[4];
    total_windows(windows.gained.sum, windows.lost.sum, windows.first_sum, sum);
    total_windows(windows.gained.squares, windows.lost.squares, windows.first_squares, squares);
    float scores[4];
    bool is_sure = true;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int64_t top = pxi_multiply_wide(
            forms.cross, cross[i],
            pxi_multiply_wide(forms.squares, squares[i],
                              pxi_multiply_wide(forms.sum, sum[i], forms.constant)));
        const float bottom = (float)pxi_multiply_wide(
            forms.bottom_squares, squares[i],
            pxi_multiply_wide(forms.bottom_sum_squared * sum[i], sum[i], 0));
        scores[i] = (float)top * forms.factor * pxi_quick_inverse_root(fmaxf(bottom, 1));
        is_sure &= (bottom >= forms.least_bottom) & (fabsf(scores[i]) <= forms.most);
    }
    if (!is_sure && is_inside) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            scores[i] = score_exactly(scoring, cross[i], squares[i], sum[i]);
    }
    return make_float4(scores[0], scores[1], scores[2], scores[3]);
}

/* Leaves the scores of the tile's first `rows` rows in shared memory, each warp those of its own
 * rows, and calls `finish_row` with each in turn. */
template <typename Finish>
PXI_DEVICE void score_tile(const pxh_image &image, const pxi_gpu_pattern &pattern,
                           const pxi_fused_template &fused, int left, int top, int rows,
                           Finish finish_row)
{
    uint32_t *words = pxi_shared_memory<uint32_t>();
    uint8_t *tile = (uint8_t *)(words + PXI_TILE_WORDS);
    const int width = pattern.width, height = pattern.height, steps = pxi_band_steps(width);
    pxi_load_tile({(const char *)image.data, image.row_stride, (int)image.width, (int)image.height},
                  left, top, steps, height, tile);
    pxi_tile_sums sums = {};
    const int columns = (int)image.width - width + 1 - left;
    pxi_correlate_tile(sums, tile, (const uint4 *)fused.bands, height, steps, height);
    sums.each([&](uint32_t sum, int x, int y) { words[word_at(x, y)] = sum; });

    const int first = ROWS_PER_WARP * pxi_warp(), end = min(first + ROWS_PER_WARP, rows);
    const pxi_tile_layout layout = pxi_lay_out_tile(steps, height);
    const auto column = [&](int x) {
        return tile + pxi_tile_place(layout, 4 * pxi_lane() + x, first);
    };
    window_row windows = {column(0), column(width & ~3), column((width & ~3) + 4), width,
                          pxi_low_bytes(width - 4 * pxi_lane())};
    const auto read = [&](int y) { return windows.read(pxi_tile_place(layout, 0, y)); };
    int y = 0;
#pragma unroll 2
    for (; y < height / 4; y++) {
        windows.add(read(4 * y), read(4 * y + 1));
        windows.add(read(4 * y + 2), read(4 * y + 3));
    }
#pragma unroll 1
    for (y *= 4; y < height; y++)
        windows.add(read(y), {});
    const pxi_byte_forms forms = fused.forms;
    __syncthreads();
#pragma unroll 2
    for (y = 0; y < end - first; y++) {
        const auto entering = read(y + height), leaving = read(y);
        uint32_t *row = words + word_at(0, first + y);
        ((float4 *)row)[pxi_lane()] =
            score_windows(pattern.scoring, forms, windows, ((const int4 *)row)[pxi_lane()],
                          4 * pxi_lane() < columns);
        windows.slide(entering, leaving);
        finish_row((const float *)row);
    }
}

PXI_KERNEL(map_fused, pxi_fused_arguments, task, PXI_TILE_THREADS, 4)
{
    const int across = (int)pxi_divide_up(task.map.width, PXI_TILE_WIDTH);
    const int left = (int)blockIdx.x % across * PXI_TILE_WIDTH;
    const int top = (int)blockIdx.x / across * PXI_TILE_HEIGHT;
    const int columns = (int)task.map.width - left - pxi_lane();
    char *map = pxi_pixel_at(&task.map, left + pxi_lane(), top + ROWS_PER_WARP * pxi_warp());
    pxi_await_previous_kernel();
    score_tile(task.image, task.pattern, task.fused, left, top, (int)task.map.height - top,
               [&](const float *scores) {
                   __syncwarp();
#pragma unroll
                   for (int x = 0; x < PXI_TILE_WIDTH; x += 32) {
                       const float score = scores[pxi_lane() + x];
                       if (x < columns)
                           ((float *)map)[x] = score;
                   }
                   map += task.map.row_stride;
               });
}

PXI_DEVICE void search_tile(const pxi_round_arguments &round, const pxi_gpu_job &job, int index,
                            int tile)
{
    const int left = tile % round.tiles_across * PXI_TILE_WIDTH;
    const int top = tile / round.tiles_across * PXI_TILE_HEIGHT;
    const pxi_span span = pxi_wanted_span(job, left, top, PXI_TILE_WIDTH, PXI_TILE_HEIGHT);
    if (!job.fused.bands || span.is_empty())
        return;
    score_tile(job.image, job.pattern, job.fused, left, top, span.bottom, [](const float *) {});
    __syncthreads();
    const float *scores = pxi_shared_memory<float>();
    const float sign = (float)pxi_similarity(job.pattern.scoring.method, 1);
    pxi_collect_peaks({round, job, index, left, top, span, span}, PXI_ESTIMATE_ERROR,
                      [=](int x, int y) { return sign * scores[word_at(x, y)]; });
}

/* The blocks share out the tiles that the bound has listed. Without a bound, each takes one. */
PXI_KERNEL(search_fused, pxi_round_arguments, round, PXI_TILE_THREADS, 4)
{
    pxi_await_previous_kernel();
    const int tiles = round.tiles_across * round.tiles_down;
    const int count = round.dense_tiles ? (int)round.counters->dense_tiles : (int)gridDim.x;
#pragma unroll 1
    for (int i = (int)blockIdx.x; i < count; i += (int)gridDim.x) {
        const int entry = round.dense_tiles ? round.dense_tiles[i] : i, index = entry / tiles;
        search_tile(round, pxi_load_job(round, index), index, entry % tiles);
        __syncthreads();
    }
}
