/* Comparing a frame with the last, and stacking frames into one image. */
#include "cuda/frames/kernels/sequence.h"
#include "cuda/runtime/kernels/device.cuh"

template <typename Word>
PXI_DEVICE void absorb_word(const pxi_absorb_arguments &job, int64_t index, int64_t y)
{
    const Word word = ((const Word *)pxi_pixel_at(&job.frame, 0, y))[index];
    Word *kept = (Word *)pxi_pixel_at(&job.kept, 0, y) + index;
    if (*kept == word)
        return;
    *kept = word;
    job.changed.items[y / PXI_CHANGE_TILE_SIDE * job.changed.columns + index / job.tile_words] = 1;
}

/* A thread takes one word in each row of a tile. */
PXI_KERNEL(absorb_frame, pxi_absorb_arguments, job, PXI_SEQUENCE_THREADS)
{
    const int64_t thread = (int64_t)blockIdx.x * PXI_SEQUENCE_THREADS + threadIdx.x;
    const int64_t index = thread % job.row_words,
                  top = thread / job.row_words * PXI_CHANGE_TILE_SIDE;
    for (int64_t y = top; y < pxi_min(top + PXI_CHANGE_TILE_SIDE, job.frame.height); y++) {
        if (job.word_bytes == sizeof(uint32_t))
            absorb_word<uint32_t>(job, index, y);
        else
            absorb_word<uint8_t>(job, index, y);
    }
}

/* A thread takes one pixel, byte by byte, since a frame need not be aligned. A stack has fewer
 * pixels than an int counts. */
PXI_KERNEL(stack_frames, pxi_stack_arguments, job, PXI_SEQUENCE_THREADS)
{
    const int pixel = (int)(blockIdx.x * PXI_SEQUENCE_THREADS + threadIdx.x);
    const int width = (int)job.frame.width, height = (int)job.frame.height;
    const int x = pixel % width, y = pixel / width;
    if (y >= job.stacked.height)
        return;
    const char *from =
        job.starts[y / height] + y % height * job.frame.row_stride + x * job.frame.pixel_stride;
    char *to = pxi_pixel_at(&job.stacked, x, y);
    for (int channel = 0; channel < job.frame.channels; channel++)
        for (int byte = 0; byte < job.sample_bytes; byte++)
            *to++ = from[channel * job.frame.channel_stride + byte];
}
