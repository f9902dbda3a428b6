/* The arguments of ink.cu. */
#pragma once

#include "copies/grey_levels.h"

enum { PXI_INK_THREADS = 256 };

typedef struct pxi_ink_arguments {
    pxh_image image, distances;
    pxi_ink ink;
} pxi_ink_arguments;
