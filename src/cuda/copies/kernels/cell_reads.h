/* The arguments of cell_reads.cu. */
#pragma once

#include "copies/cell.h"

enum { PXI_READ_THREADS = 256 };

typedef struct pxi_read_arguments {
    pxh_image image;
    const pxi_cell_reading *readings;
    float *cells;
    int64_t stride; /* between the cells of one reading and the next */
} pxi_read_arguments;
