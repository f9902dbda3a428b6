/* Brings each operation's arrays to the card, if they are not there, and its results back. */
#include "cuda/primitives/operations.h"

#include "core/image.h"

/* The kernels take any strides, so an aligned view on the card serves as it is. */
static pxh_status place(pxh_context *context, const pxh_image *view, const char *name,
                        bool is_input, pxh_image *resident)
{
    *resident = *view;
    if (view->memory == PXH_MEMORY_CUDA && pxi_image_is_aligned(view))
        return pxi_cuda_check_view(context, view, name);
    return (is_input ? pxi_cuda_input : pxi_cuda_output)(context, view, name, resident);
}

static pxh_status place_both(pxh_context *context, const pxh_image *input, const pxh_image *output,
                             pxh_image *from, pxh_image *to)
{
    PXI_TRY(place(context, input, "the input", true, from));
    return place(context, output, "the output", false, to);
}

static pxh_status tables(pxh_context *context, const pxh_image *image, const pxh_image *outputs,
                         int count, bool must_check_total)
{
    pxh_image from, to[PXI_TERM_COUNT];
    PXI_TRY(place(context, image, "the image", true, &from));
    for (int i = 0; i < count; i++)
        PXI_TRY(place(context, &outputs[i], "the table", false, &to[i]));
    PXI_TRY(pxi_cuda_tables(context, &from, to, count, must_check_total));
    for (int i = 0; i < count; i++)
        PXI_TRY(pxi_cuda_deliver(context, &to[i], &outputs[i]));
    return PXH_OK;
}

static pxh_status row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums)
{
    pxh_image from, to;
    PXI_TRY(place_both(context, image, sums, &from, &to));
    PXI_TRY(pxi_cuda_row_scan(context, &from, &to));
    return pxi_cuda_deliver(context, &to, sums);
}

static pxh_status phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                              double start_imaginary, const pxh_image *phasors)
{
    pxh_image from, to;
    PXI_TRY(place_both(context, phase, phasors, &from, &to));
    PXI_TRY(pxi_cuda_phasor_scan(context, &from, start_real, start_imaginary, &to));
    return pxi_cuda_deliver(context, &to, phasors);
}

static pxh_status block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                               int64_t block_height, pxh_reduction reduction,
                               const pxh_image *blocks)
{
    pxh_image from, to;
    PXI_TRY(place_both(context, image, blocks, &from, &to));
    PXI_TRY(pxi_cuda_block_reduce(context, &from, block_width, block_height, reduction, &to));
    return pxi_cuda_deliver(context, &to, blocks);
}

static pxh_status windows(pxh_context *context, const pxh_image *image, const pxi_window *window,
                          const pxi_target *target, const pxh_image *output)
{
    pxh_image from, to;
    PXI_TRY(place_both(context, image, output, &from, &to));
    PXI_TRY(pxi_cuda_windows(context, &from, window, target, &to));
    return pxi_cuda_deliver(context, &to, output);
}

static pxh_status flip(pxh_context *context, const pxh_image *image, pxh_flip_axes axes)
{
    pxh_image resident;
    PXI_TRY(place(context, image, "the image", true, &resident));
    PXI_TRY(pxi_cuda_flip(context, &resident, axes));
    return pxi_cuda_deliver(context, &resident, image);
}

static pxh_status add(pxh_context *context, const pxh_image *a, const pxh_image *b,
                      const pxh_image *sum)
{
    pxh_image left, right, to;
    PXI_TRY(place(context, a, "a", true, &left));
    PXI_TRY(place(context, b, "b", true, &right));
    PXI_TRY(place(context, sum, "the output", false, &to));
    PXI_TRY(pxi_cuda_add(context, &left, &right, &to));
    return pxi_cuda_deliver(context, &to, sum);
}

const pxi_primitives_backend pxi_cuda_primitives = {
    .tables = tables,
    .row_scan = row_scan,
    .phasor_scan = phasor_scan,
    .block_reduce = block_reduce,
    .windows = windows,
    .flip = flip,
    .add = add,
    .matmul = pxi_cuda_matmul,
};
