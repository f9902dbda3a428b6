/* Copies between views of any strides. */
#include "cuda/runtime/kernels/copy.h"
#include "cuda/runtime/kernels/device.cuh"

template <typename Word, typename Index> PXI_DEVICE void copy_words(const pxi_copy_arguments &copy)
{
    const Index channels = copy.from.channels, width = copy.from.width;
    const Index count = channels * width * (Index)copy.from.height;
    const Index step = (Index)gridDim.x * PXI_COPY_THREADS;
    for (Index i = (Index)blockIdx.x * PXI_COPY_THREADS + threadIdx.x; i < count; i += step) {
        const int64_t channel = i % channels, x = i / channels % width, y = i / channels / width;
        const char *from = pxi_pixel_at(&copy.from, x, y) + channel * copy.from.channel_stride;
        char *to = pxi_pixel_at(&copy.to, x, y) + channel * copy.to.channel_stride;
        for (int offset = 0; offset < copy.element_bytes; offset += sizeof(Word))
            *(Word *)(to + offset) = *(const Word *)(from + offset);
    }
}

template <typename Word> PXI_DEVICE void copy_words(const pxi_copy_arguments &copy)
{
    if (copy.from.width * copy.from.height * copy.from.channels <= INT32_MAX)
        copy_words<Word, uint32_t>(copy);
    else
        copy_words<Word, uint64_t>(copy);
}

PXI_KERNEL(copy_elements, pxi_copy_arguments, copy, PXI_COPY_THREADS)
{
    switch (copy.word_bytes) {
    case 1: copy_words<uint8_t>(copy); break;
    case 2: copy_words<uint16_t>(copy); break;
    case 4: copy_words<uint32_t>(copy); break;
    case 8: copy_words<uint2>(copy); break;
    default: copy_words<uint4>(copy);
    }
}
