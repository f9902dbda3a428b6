/* The passes of motion/passes.h, with a thread for each item. */
#include "cuda/motion/kernels/motion.h"
#include "cuda/runtime/kernels/device.cuh"

/* The tally counts the listed items in its low bits, and the blocks that have done so above them.
 */
constexpr int COUNT_BITS = 38;

PXI_DEVICE void append(const pxi_pass_arguments &job, int64_t number)
{
    __shared__ uint32_t block_count;
    __shared__ uint64_t block_first;
    if (threadIdx.x == 0)
        block_count = 0;
    __syncthreads();
    const uint32_t place = number != PXI_UNLISTED ? atomicAdd(&block_count, 1U) : 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        const uint64_t tally = atomicAdd(job.tally, (1ULL << COUNT_BITS) + block_count);
        block_first = tally & ((1ULL << COUNT_BITS) - 1);
        /* The host needs only the count. What reads the list comes later on the stream. */
        if (tally >> COUNT_BITS == gridDim.x - 1)
            *job.mailbox = block_first + block_count;
    }
    __syncthreads();
    if (number != PXI_UNLISTED)
        job.listed[block_first + place] = number;
}

PXI_KERNEL(motion_pass, pxi_pass_arguments, job, PXI_PASS_THREADS)
{
    const int64_t thread = (int64_t)blockIdx.x * PXI_PASS_THREADS + threadIdx.x;
    const int64_t index = thread / job.parts;
    int64_t number = PXI_UNLISTED;
    if (index < job.list.count)
        number = pxi_apply_rule(job.pass, &job.state,
                                {index, pxi_listed(job.list, index), (int)(thread % job.parts)});
    if (job.listed)
        append(job, number);
}
