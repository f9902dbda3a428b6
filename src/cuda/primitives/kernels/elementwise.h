/* The arguments of elementwise.cu. */
#pragma once

#include "primitives/loop.h"

enum { PXI_LOOP_THREAD_BITS = 8, PXI_LOOP_THREADS = 1 << PXI_LOOP_THREAD_BITS };

/* The elements that one thread moves. */
#define PXI_LOOP_REPEATS(size) ((size) < 4 ? 8 : (size) < 16 ? 4 : 1)

/* A block's threads form a box, 2^bits on each axis, and repeat it along one. */
typedef struct pxi_loop_arguments {
    pxi_loop loop;
    int32_t bits[PXI_LOOP_AXES], repeated_axis;
    uint32_t blocks[PXI_LOOP_AXES];
} pxi_loop_arguments;
