/* Exact scores for a map's uncertain windows. A run is 32 windows in a row. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/dense/kernels/flat.cuh"

PXI_DEVICE int runs_across(const pxi_rescore_arguments &task)
{
    return (int)pxi_divide_up(task.map.width, 32);
}

/* Whether a flat window is sure to, without its sums. */
PXI_DEVICE bool scores_zero(const pxi_rescore_arguments &task, int x, int y)
{
    const pxi_gpu_pattern &pattern = task.pattern;
    const char *pixel = pxi_pixel_at(&task.image, x + pattern.first_x, y + pattern.first_y);
    bool is_zero = pxi_is_centred(pattern.scoring.method) && pattern.scoring.variance > 0;
    for (int plane = 0; is_zero && plane < pattern.scoring.planes; plane++) {
        double sample[1];
        pxi_read_samples(task.image, pattern.scoring.is_glyph, plane, sample,
                         [&](int) { return pixel; });
        is_zero = isfinite(sample[0]);
    }
    return is_zero;
}

PXI_DEVICE double score_flat_run(const pxi_rescore_arguments &task, int x, int y, uint32_t flat,
                                 pxi_flat_memo &memo)
{
    const auto score_at = [&](int column) {
        return scores_zero(task, column, y)
                   ? pxi_score{}
                   : pxi_score_by_warp(task.image, task.pattern, column, y);
    };
    return pxi_score_flat_windows(task.image, task.pattern, x, y, flat, memo, score_at).value;
}

/* The NaN of a score must not pass for the mark of an uncertain window. */
PXI_DEVICE void write_rescored(const pxh_image &map, int x, int y, double score)
{
    pxi_write_score(map, x, y, isnan(score) ? NAN : score);
}

/* Rescores the flat ones among a lane's `rows` of the 32 x 32 windows from (x, y), and returns the
 * rest. Flat windows that overlap have one colour. */
PXI_DEVICE uint32_t rescore_flat_block(const pxi_rescore_arguments &task, int x, int y,
                                       uint32_t rows, pxi_flat_memo &memo)
{
    const uint32_t flat = pxi_flat_block(task.image, task.pattern, x, y, rows);
    const uint32_t fresh = task.pattern.height > 1 ? flat & ~(flat << 1) : flat;
    double score = 0;
    for (uint32_t rest = __reduce_or_sync(PXI_WHOLE_WARP, flat); rest; rest &= rest - 1) {
        const int row = __ffs((int)rest) - 1;
        if (const uint32_t lanes = __ballot_sync(PXI_WHOLE_WARP, fresh >> row & 1)) {
            const double next = score_flat_run(task, x, y + row, lanes, memo);
            score = fresh >> row & 1 ? next : score;
        }
        if (flat >> row & 1)
            write_rescored(task.map, x + pxi_lane(), y + row, score);
    }
    return rows & ~flat;
}

PXI_DEVICE void list_runs(const pxi_rescore_arguments &task, int x, int y, uint32_t rows)
{
    const uint32_t runs = __reduce_or_sync(PXI_WHOLE_WARP, rows), own = 1U << pxi_lane();
    const int windows = __reduce_add_sync(PXI_WHOLE_WARP, __popc(rows));
    uint32_t slot = 0;
    if (runs && pxi_lane() == 0) {
        atomicAdd(&task.uncertain->listed, (uint32_t)windows);
        slot = atomicAdd(&task.uncertain->runs, (uint32_t)__popc(runs));
    }
    slot = __shfl_sync(PXI_WHOLE_WARP, slot, 0) + __popc(runs & (own - 1));
    if (runs & own)
        task.runs[slot] = (y + pxi_lane()) * runs_across(task) + x / 32;
}

/* Warps take blocks of 32 runs in turn, rescore their flat windows, and list the runs that remain.
 */
PXI_KERNEL(list_uncertain, pxi_rescore_arguments, task, PXI_RESCORE_THREADS, PXI_RESCORE_BLOCKS)
{
    /* Fewer windows than this are scored sooner than their block is tested for flatness. */
    const int least_flat_block = task.pattern.scoring.is_float ? 1 : 8;
    pxi_await_previous_kernel();
    if (!task.uncertain->has_any)
        return;
    const pxh_image map = task.map;
    const int across = runs_across(task), blocks = across * (int)pxi_divide_up(map.height, 32);
    pxi_flat_memo memo = {};
    for (int block = pxi_grid_warp(); block < blocks; block += pxi_grid_warps()) {
        const int x = block % across * 32, y = block / across * 32, own = x + pxi_lane();
        uint32_t rows = 0;
        pxi_in_batches<32>(
            0, own < map.width ? min(32, (int)map.height - y) : 0, 1,
            [&](int row) { return pxi_is_uncertain(map, own, y + row); },
            [&](int row, bool is_uncertain) { rows |= (uint32_t)is_uncertain << row; });
        if (__reduce_add_sync(PXI_WHOLE_WARP, __popc(rows)) >= least_flat_block)
            rows = rescore_flat_block(task, x, y, rows, memo);
        list_runs(task, x, y, rows);
    }
}

/* Returns the windows that it leaves uncertain. */
PXI_DEVICE uint32_t rescore_run(const pxi_rescore_arguments &task, int x, int y, bool only_flat,
                                pxi_flat_memo &memo)
{
    const int own = x + pxi_lane();
    const uint32_t bits =
        __ballot_sync(PXI_WHOLE_WARP, own < task.map.width &&
                                          (!task.uncertain || pxi_is_uncertain(task.map, own, y)));
    const bool may_be_flat =
        __popc(bits) >= PXI_LEAST_FLAT_RUN && (!task.uncertain || task.pattern.mask);
    const uint32_t flat = may_be_flat ? pxi_blank_windows(task.image, task.pattern, x, y, bits) : 0;
    const uint32_t rescored = only_flat ? flat : bits;
    const bool is_flat = flat >> pxi_lane() & 1, is_rescored = rescored >> pxi_lane() & 1;
    const double if_flat = score_flat_run(task, x, y, flat, memo);
    const double if_not =
        pxi_score_by_lanes(task.image, task.pattern, is_rescored && !is_flat, own, y).value;
    if (is_rescored)
        write_rescored(task.map, own, y, is_flat ? if_flat : if_not);
    return bits & ~rescored;
}

/* Warps take the listed runs in turn. */
PXI_KERNEL(rescore_uncertain, pxi_rescore_arguments, task, PXI_RESCORE_THREADS, PXI_RESCORE_BLOCKS)
{
    pxi_await_previous_kernel();
    const int across = runs_across(task);
    const int runs = task.uncertain ? (int)task.uncertain->runs : across * (int)task.map.height;
    const bool only_flat = task.uncertain && task.uncertain->listed > task.most;
    pxi_flat_memo memo = {};
    unsigned long long sample = 0;
    uint32_t left = 0;
    const int end = task.most_runs ? min(runs, task.first_run + task.most_runs) : runs;
    for (int turn = task.first_run + pxi_grid_warp(); turn < end; turn += pxi_grid_warps()) {
        const int run = task.uncertain ? task.runs[turn] : turn, x = run % across * 32,
                  y = run / across;
        const uint32_t rest = rescore_run(task, x, y, only_flat, memo);
        if (!rest)
            continue;
        const uint32_t place = y * (int)task.map.width + x + __ffs((int)rest) - 1;
        const uint32_t rank = (place + 1) * (0x9e3779b1U + 0x3c6ef372U * task.pass);
        sample = max(sample, (unsigned long long)rank << 32 | place);
        left += __popc(rest);
    }
    if (left > 0 && pxi_lane() == 0) {
        atomicAdd(&task.uncertain->left, left);
        atomicMax(&task.uncertain->sample, sample);
    }
}

/* Tells the host how many windows are left, and in the high half how many runs were listed. */
PXI_KERNEL(post_uncertain, pxi_rescore_arguments, task, 1)
{
    pxi_await_previous_kernel();
    *task.mailbox = (uint64_t)task.uncertain->runs << 32 | task.uncertain->left;
}
