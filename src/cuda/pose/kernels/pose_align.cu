/* pxh_align: a thread for each pixel of the result. */
#include "cuda/pose/kernels/pose.h"
#include "cuda/runtime/kernels/device.cuh"
#include "pose/align.h"

PXI_KERNEL(pose_align, pxi_alignment, job, PXI_POSE_THREADS)
{
    const int64_t index = (int64_t)blockIdx.x * PXI_POSE_THREADS + threadIdx.x;
    if (index < job.aligned.width * job.aligned.height)
        pxi_align_pixel(&job, index % job.aligned.width, index / job.aligned.width);
}
