/* Block reductions. Blocks too few to fill the card are cut into parts, whose results form an image
 * that is reduced in turn. */
#include "cuda/primitives/kernels/reduce.h"

#include <stdio.h>

#include "core/image.h"
#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_reduce;

enum { WARP_BITS = 5, FEW_LOADS = 32, MOST_LOADS = 4096, SMALL_AREA = 16, SMALL_SIDE = 8 };

/* The elements that one load takes, if there is a kernel for that and the layout suits it. */
static int64_t choose_pack(const pxh_image *image, int64_t block_width, pxh_type accumulator)
{
    const int64_t size = (int64_t)pxh_type_size(image->type), count = size == 4 ? 4 : 8;
    const bool has_kernel = accumulator == PXH_INT64
                                ? image->type == PXH_UINT8 || image->type == PXH_UINT16
                            : accumulator == PXH_FLOAT64 ? image->type == PXH_FLOAT32
                                                         : size <= 4;
    const int64_t offsets =
        (int64_t)(uintptr_t)image->data | (image->height > 1 ? image->row_stride : 0);
    return has_kernel && image->channels == 1 && image->pixel_stride == size &&
                   offsets % (count * size) == 0 && (image->width | block_width) % count == 0
               ? count
               : 1;
}

static int64_t loads_of(const pxi_reduce_axis *axis)
{
    return pxi_divide_up(axis->part, INT64_C(1) << axis->lane_bits);
}

/* Lanes go across a block first, for wide loads; then down it; and then the block is cut. */
static int64_t share_out(const pxh_context *context, int64_t blocks, pxi_reduce_arguments *job)
{
    pxi_reduce_axis *x = &job->x, *y = &job->y;
    x->part = x->block;
    y->part = y->block;
    x->lane_bits = pxi_bits_to_hold(
        pxi_min(x->block, x->block * y->block / PXI_REDUCE_BATCH) / 2 + 1, WARP_BITS);
    y->lane_bits = 0;
    for (;;) {
        x->parts = pxi_divide_up(x->block, x->part);
        y->parts = pxi_divide_up(y->block, y->part);
        const int bits = x->lane_bits + y->lane_bits;
        const int64_t threads = blocks * x->parts * y->parts << bits;
        const bool is_narrow = job->image.width * job->image.channels < 32 && bits < WARP_BITS;
        const int64_t most =
            threads < 4 * pxi_enough_threads(context) || is_narrow ? FEW_LOADS : MOST_LOADS;
        if (loads_of(x) * loads_of(y) <= most)
            return threads;
        if (bits < WARP_BITS && (is_narrow || y->block <= FEW_LOADS << (WARP_BITS - x->lane_bits)))
            y->lane_bits++;
        else if (loads_of(y) > PXI_REDUCE_BATCH || loads_of(x) == 1)
            y->part = pxi_divide_up(y->part, 2);
        else
            x->part = pxi_round_up(pxi_divide_up(x->part, 2), INT64_C(1) << x->lane_bits);
    }
}

static pxh_status reduce(pxh_context *context, pxh_type accumulator, pxi_reduce_arguments job)
{
    char name[40];
    const int64_t pack = choose_pack(&job.image, job.x.block, accumulator);
    const bool is_sum = accumulator == PXH_INT64 || accumulator == PXH_FLOAT64;
    snprintf(name, sizeof name, pack > 1 ? "reduce_%s_by_%s" : "reduce_%s",
             pxh_type_name(accumulator), pxh_type_name(is_sum ? job.image.type : accumulator));
    job.image.width /= pack;
    job.image.pixel_stride *= pack;
    job.x.block /= pack;

    const pxh_image blocks = job.results;
    const pxi_cuda_grid grid =
        pxi_grid_of(share_out(context, blocks.width * blocks.height * blocks.channels, &job),
                    PXI_REDUCE_THREADS);
    if (job.x.parts * job.y.parts == 1)
        return pxi_cuda_launch(context, &pxi_cuda_module_reduce, name, grid, &job);

    pxi_reduce_arguments rest = job;
    PXI_TRY(pxi_cuda_scratch_image(context, blocks.width * job.x.parts, blocks.height * job.y.parts,
                                   blocks.channels, accumulator, &job.results));
    job.of_results = rest.of_image = (pxi_ranking){0};
    job.x.mean_block = 0;
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_reduce, name, grid, &job));
    rest.image = job.results;
    rest.x.block = job.x.parts;
    rest.y.block = job.y.parts;
    return reduce(context, accumulator, rest);
}

static pxh_status start(pxh_context *context, pxh_type accumulator, pxi_reduce_arguments job)
{
    const int64_t count = job.results.width * job.results.height * job.results.channels;
    const bool is_small = job.x.block * job.y.block <= SMALL_AREA ||
                          (pxi_max(job.x.block, job.y.block) <= SMALL_SIDE &&
                           choose_pack(&job.image, job.x.block, accumulator) == 1);
    if (!is_small || count > INT32_MAX)
        return reduce(context, accumulator, job);
    char name[40];
    snprintf(name, sizeof name, "reduce_%s_small", pxh_type_name(accumulator));
    return pxi_cuda_launch(
        context, &pxi_cuda_module_reduce, name,
        pxi_grid_of(pxi_divide_up(count, PXI_REDUCE_SMALL_BLOCKS), PXI_REDUCE_THREADS), &job);
}

pxh_status pxi_cuda_block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                                 int64_t block_height, pxh_reduction reduction,
                                 const pxh_image *blocks)
{
    const int64_t size = (int64_t)pxh_type_size(image->type);
    const pxi_ranking ranking = pxi_ranking_of(image->type, size, reduction == PXH_REDUCE_MIN);
    const bool is_turned = pxi_is_column_major(image), is_mean = reduction == PXH_REDUCE_MEAN;
    const pxi_reduce_axis across = {
        .block = block_width, .mean_block = is_mean ? block_width : 0, .mean_length = image->width};
    const pxi_reduce_axis down = {.block = block_height,
                                  .mean_block = is_mean ? block_height : 0,
                                  .mean_length = image->height};
    return start(context, pxi_accumulator_type(reduction, image->type, size),
                 (pxi_reduce_arguments){.image = is_turned ? pxi_transposed(image) : *image,
                                        .results = is_turned ? pxi_transposed(blocks) : *blocks,
                                        .x = is_turned ? down : across,
                                        .y = is_turned ? across : down,
                                        .of_image = ranking,
                                        .of_results = ranking});
}
