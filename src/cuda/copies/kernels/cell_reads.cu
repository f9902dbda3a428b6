/* The cells of the windows that are verified, by a block a window. */
#include "cuda/copies/kernels/cell_reads.h"
#include "cuda/runtime/kernels/device.cuh"

PXI_KERNEL(read_cells, pxi_read_arguments, job, PXI_READ_THREADS)
{
    const pxi_cell_reading *reading = &job.readings[blockIdx.x];
    const int width = reading->raster.width, area = width * reading->raster.height;
    float *cells = job.cells + blockIdx.x * job.stride;
    for (int i = (int)threadIdx.x; i < job.stride; i += PXI_READ_THREADS)
        cells[i] = NAN;
    __syncthreads();
    for (int i = (int)threadIdx.x; i < area; i += PXI_READ_THREADS)
        PXI_FOR_PIXEL_TYPE(job.image.type, pxi_read_cell, &job.image, reading, i % width, i / width,
                           cells + i, area);
}
