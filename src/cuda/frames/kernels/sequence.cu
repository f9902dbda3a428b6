/* Comparing a frame with the last, and stacking frames into one image. */
#include "cuda/frames/kernels/sequence.h"
#include "cuda/runtime/kernels/device.cuh"

/* A thread takes one word in each row of a tile. */
template <typename Word> PXI_DEVICE void absorb_words(const pxi_absorb_arguments &job)
{
    struct word_pair {
        Word fresh, kept;
    };
    const int64_t thread = (int64_t)blockIdx.x * PXI_SEQUENCE_THREADS + threadIdx.x;
    const int64_t index = thread % job.row_words, row = thread / job.row_words;
    const int64_t top = row * PXI_CHANGE_TILE_SIDE;
    const auto word_at = [&](const pxh_image &image, int y) {
        return (Word *)pxi_pixel_at(&image, 0, top + y) + index;
    };
    pxi_in_batches<8>(
        0, (int)pxi_min(PXI_CHANGE_TILE_SIDE, job.frame.height - top), 1,
        [&](int y) {
            return word_pair{*word_at(job.frame, y), *word_at(job.kept, y)};
        },
        [&](int y, word_pair pair) {
            if (pair.fresh == pair.kept)
                return;
            *word_at(job.kept, y) = pair.fresh;
            job.changed.items[row * job.changed.columns + index / job.tile_words] = 1;
        });
}

PXI_KERNEL(absorb_frame, pxi_absorb_arguments, job, PXI_SEQUENCE_THREADS)
{
    if (job.word_bytes == sizeof(uint32_t))
        absorb_words<uint32_t>(job);
    else
        absorb_words<uint8_t>(job);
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
