/* The arguments of copy.cu. */
#pragma once

#include "core/common.h"

enum { PXI_COPY_THREADS = 256 };

typedef struct pxi_copy_arguments {
    pxh_image from, to; /* `from` gives the shape */
    int32_t element_bytes;
    int32_t word_bytes; /* divides the element's size and every address */
} pxi_copy_arguments;
