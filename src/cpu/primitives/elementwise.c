/* Flips and sums: a loop nest, cut into boxes for the threads. */
#include "cpu/kernels/elementwise.h"

#include "cpu/pool.h"
#include "cpu/primitives/operations.h"

enum {
    /* Threads that write to one new huge page both clear it, so large boxes keep them apart. */
    MIN_BOX_BYTES = 256 << 10,
    MAX_BOX_BYTES = 8 << 20,
    BOXES_PER_THREAD = 2,
    SHORT_RUN = 8,
    SMALL_ELEMENT = 256,
    CROSSED_RUN = 32, /* as many rows as stay in cache when their stride is a power of two */
    BYTES_PER_NANOSECOND = 20,
};

typedef struct boxes {
    pxi_loop loop;
    const pxi_elementwise_kernels *kernels;
    pxh_type type;
    int64_t extent[PXI_LOOP_AXES], count[PXI_LOOP_AXES];
} boxes;

static pxh_status run_box(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const boxes *work = argument;
    pxi_loop box = work->loop;
    for (int axis = 0; axis < PXI_LOOP_AXES; job /= work->count[axis++]) {
        const int64_t first = job % work->count[axis] * work->extent[axis];
        box.axes[axis].length = pxi_min(work->extent[axis], box.axes[axis].length - first);
        for (int i = 0; i < box.operands; i++)
            box.data[i] += first * box.axes[axis].stride[i];
    }
    for (int64_t z = 0; z < box.axes[2].length; z++) {
        pxi_loop plane = box;
        for (int i = 0; i < box.operands; i++)
            plane.data[i] += z * box.axes[2].stride[i];
        if (box.operands == 2)
            work->kernels->exchange(&plane);
        else
            work->kernels->add(&plane, work->type);
    }
    return PXH_OK;
}

static pxh_status run(pxh_context *context, pxi_loop loop, pxh_type type)
{
    /* A short run goes outermost, but a box takes all of it. */
    const pxi_axis first = loop.axes[0];
    const bool is_rotated = first.length < SHORT_RUN && loop.axes[1].length > first.length;
    if (is_rotated) {
        loop.axes[0] = loop.axes[1];
        loop.axes[1] = loop.axes[2];
        loop.axes[2] = first;
    }
    boxes work = {.loop = loop, .kernels = PXI_KERNELS(context->isa, elementwise), .type = type};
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
