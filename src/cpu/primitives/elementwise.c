/* Flips and sums: a loop nest, cut into boxes for the threads. */
#include "core/pool.h"
#include "cpu/primitives/kernels/add.h"
#include "cpu/primitives/kernels/exchange.h"
#include "cpu/primitives/kernels/rearrange.h"
#include "cpu/primitives/operations.h"

enum {
    /* Threads that write to one new huge page both clear it, so large boxes keep them apart. */
    MIN_BOX_BYTES = 256 << 10,
    MAX_BOX_BYTES = 8 << 20,
    BOXES_PER_THREAD = 2,
    SHORT_RUN = 8,
    SMALL_ELEMENT = 256,
    STAGED_BYTES = 8192,
    CROSSED_RUN = 32, /* as many rows as stay in cache when their stride is a power of two */
    BYTES_PER_NANOSECOND = 20,
};

typedef struct boxes {
    pxi_loop loop;
    pxi_isa isa;
    pxh_type type;
    int64_t extent[PXI_LOOP_AXES], count[PXI_LOOP_AXES];
} boxes;

/* Whether it pays to copy an addend into the sum's layout, and add whole vectors. */
static bool is_worth_staging(const pxi_loop *loop, int operand)
{
    const int64_t size = loop->size, stride = loop->axes[0].stride[operand];
    if (loop->axes[0].stride[0] != size || loop->axes[0].length < 2 * (int64_t)SHORT_RUN ||
        stride == size)
        return false;
    return (size <= 4 && loop->axes[1].stride[operand] == size) ||
           (size <= 2 && stride != 0 && stride >= -size && stride <= 4 * size);
}

static void stage(const boxes *work, pxi_loop *tile, int operand, char *staged)
{
    const pxi_axis inner = tile->axes[0], outer = tile->axes[1];
    const int64_t row_bytes = inner.length * tile->size;
    PXI_KERNELS(work->isa, rearrange)
        ->copy(&(pxi_loop){.data = {staged, tile->data[operand]},
                           .axes = {{inner.length, {tile->size, inner.stride[operand]}},
                                    {outer.length, {row_bytes, outer.stride[operand]}}},
                           .size = tile->size,
                           .operands = 2});
    tile->data[operand] = staged;
    tile->axes[0].stride[operand] = tile->size;
    tile->axes[1].stride[operand] = row_bytes;
}

static void add_plane(const boxes *work, const pxi_loop *plane)
{
    if (!is_worth_staging(plane, 1) && !is_worth_staging(plane, 2)) {
        PXI_KERNELS(work->isa, add)->add(plane, work->type);
        return;
    }
    _Alignas(64) char staged[2][STAGED_BYTES];
    const int64_t room = STAGED_BYTES / plane->size;
    const int64_t width = pxi_min(plane->axes[0].length, room), height = room / width;
    for (int64_t y = 0; y < plane->axes[1].length; y += height) {
        for (int64_t x = 0; x < plane->axes[0].length; x += width) {
            pxi_loop tile = *plane;
            pxi_narrow_axis(&tile, 0, x, width);
            pxi_narrow_axis(&tile, 1, y, height);
            for (int operand = 1; operand <= 2; operand++)
                if (is_worth_staging(plane, operand))
                    stage(work, &tile, operand, staged[operand - 1]);
            PXI_KERNELS(work->isa, add)->add(&tile, work->type);
        }
    }
}

static pxh_status run_box(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const boxes *work = argument;
    pxi_loop box = work->loop;
    for (int axis = 0; axis < PXI_LOOP_AXES; job /= work->count[axis++])
        pxi_narrow_axis(&box, axis, job % work->count[axis] * work->extent[axis],
                        work->extent[axis]);
    for (int64_t z = 0; z < box.axes[2].length; z++) {
        pxi_loop plane = box;
        pxi_narrow_axis(&plane, 2, z, 1);
        if (box.operands == 2)
            PXI_KERNELS(work->isa, exchange)->exchange(&plane);
        else
            add_plane(work, &plane);
    }
    return PXH_OK;
}

/* Whether the kernels take a short innermost run in a piece or two. */
static bool has_short_vectors(const pxi_loop *loop)
{
    return loop->operands == 2 && loop->axes[0].length >= 4 && 8 % loop->size == 0 &&
           pxi_mirrored_bytes(loop) > 0;
}

static pxh_status run(pxh_context *context, pxi_loop loop, pxh_type type)
{
    /* A short run goes outermost, but a box takes all of it. */
    const pxi_axis first = loop.axes[0];
    const bool is_rotated =
        first.length < SHORT_RUN && loop.axes[1].length > first.length && !has_short_vectors(&loop);
    if (is_rotated)
        pxi_rotate_axes(&loop);
    boxes work = {.loop = loop, .isa = context->isa, .type = type};
    const int64_t bytes =
        loop.size * loop.axes[0].length * loop.axes[1].length * loop.axes[2].length;
    const int64_t share = pxi_divide_up(bytes, (int64_t)BOXES_PER_THREAD * context->threads);
    const int64_t box_bytes = is_rotated ? MIN_BOX_BYTES / 4 / first.length
                                         : pxi_max(MIN_BOX_BYTES, pxi_min(share, MAX_BOX_BYTES));
    int64_t room = pxi_divide_up(box_bytes, loop.size), jobs = 1;
    for (int axis = 0; axis < PXI_LOOP_AXES; axis++) {
        const int64_t length = loop.axes[axis].length;
        const int64_t most = axis == 0 && pxi_loop_is_crossed(&loop) ? CROSSED_RUN
                             : axis == 2 && is_rotated               ? length
                                                                     : room;
        work.extent[axis] = pxi_min(length, pxi_max(1, most));
        work.count[axis] = pxi_divide_up(length, work.extent[axis]);
        room /= work.extent[axis];
        jobs *= work.count[axis];
    }
    return pxi_parallel(context, jobs, (double)bytes / BYTES_PER_NANOSECOND, run_box, &work);
}

pxh_status pxi_cpu_flip(pxh_context *context, const pxh_image *image, pxh_flip_axes axes)
{
    pxi_loop exchanges[2];
    const int count = pxi_plan_flip(image, axes, exchanges);
    for (pxi_loop *loop = exchanges; loop < exchanges + count; loop++) {
        if (pxi_loop_is_contiguous(loop) && loop->axes[0].length * loop->size <= SMALL_ELEMENT)
            pxi_absorb_run(loop);
        PXI_TRY(run(context, *loop, image->type));
    }
    return PXH_OK;
}

pxh_status pxi_cpu_add(pxh_context *context, const pxh_image *a, const pxh_image *b,
                       const pxh_image *sum)
{
    return run(context, pxi_loop_over((const pxh_image *[]){sum, a, b}, 3), sum->type);
}
