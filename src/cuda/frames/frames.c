/* Comparing and stacking frames on the GPU. */
#include "cuda/frames/kernels/sequence.h"
#include "cuda/runtime/runtime.h"
#include "frames/backend.h"

extern pxi_cuda_module pxi_cuda_module_sequence;

static pxh_status launch(pxh_context *context, const char *kernel, int64_t threads,
                         const void *arguments)
{
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(threads, PXI_SEQUENCE_THREADS),
                                .threads = PXI_SEQUENCE_THREADS};
    return pxi_cuda_launch(context, &pxi_cuda_module_sequence, kernel, grid, arguments);
}

static pxh_status pack(pxh_context *context, const pxh_image *frame, pxh_image *packed)
{
    return pxi_cuda_input(context, frame, "the image", packed);
}

static pxh_status absorb(pxh_context *context, const pxh_image *frame, const pxh_image *kept,
                         const pxi_tile_flags *changed)
{
    const int64_t row_bytes = pxi_packed_row_bytes(frame);
    const int64_t bits =
        (int64_t)(uintptr_t)frame->data | frame->row_stride | kept->row_stride | row_bytes;
    const int32_t word_bytes = bits % (int64_t)sizeof(uint32_t) ? 1 : sizeof(uint32_t);
    const size_t tiles = (size_t)(changed->columns * changed->rows);
    pxi_absorb_arguments job = {
        .frame = *frame,
        .kept = *kept,
        .changed = *changed,
        .row_words = row_bytes / word_bytes,
        .word_bytes = word_bytes,
        .tile_words = (int32_t)(PXI_CHANGE_TILE_SIDE * frame->pixel_stride / word_bytes)};
    PXI_TAKE(job.changed.items, &context->cuda->scratch, tiles);
    PXI_TRY(pxi_cuda_zero(context, job.changed.items, tiles));
    PXI_TRY(launch(context, "absorb_frame", job.row_words * changed->rows, &job));
    return pxi_cuda_download(context, job.changed.items, changed->items, tiles);
}

static pxh_status stack(pxh_context *context, const pxh_image *frames, size_t count,
                        pxh_image *stacked)
{
    const char **starts = NULL, **resident = NULL;
    PXI_TAKE(starts, &context->scratch, count);
    PXI_TAKE(resident, &context->cuda->scratch, count);
    for (size_t i = 0; i < count; i++) {
        PXI_TRY(pxi_cuda_check_view(context, &frames[i], "the image"));
        starts[i] = frames[i].data;
    }
    PXI_TRY(pxi_cuda_upload(context, starts, resident, count * sizeof *starts));
    PXI_TRY(pxi_cuda_scratch_image(context, frames->width, frames->height * (int64_t)count,
                                   frames->channels, frames->type, stacked));
    const pxi_stack_arguments job = {*frames, resident, *stacked,
                                     (int32_t)pxh_type_size(frames->type)};
    return launch(context, "stack_frames", stacked->width * stacked->height, &job);
}

static void set_frame_height(pxh_context *context, int64_t height)
{
    context->cuda->frame_height = (int32_t)height;
}

const pxi_frames_backend pxi_cuda_frames = {pack, absorb, stack, set_frame_height};
