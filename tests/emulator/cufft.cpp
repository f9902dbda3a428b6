/* cuFFT's batched two-dimensional complex transforms in double. */
#include <cufft.h>

#include <complex>
#include <vector>

#include "card.h"

namespace
{

using Complex = std::complex<double>;

struct Plan {
    long long width, height, count;
    void *work;
};

auto &plans = *new std::vector<Plan>;

/* `roots` are those of the whole length, which is `step` times this one. */
void transform(const Complex *from, size_t stride, size_t length, const Complex *roots, size_t step,
               Complex *to)
{
    if (length == 1) {
        *to = *from;
        return;
    }
    const size_t radix = length % 2 == 0 ? 2 : length % 3 == 0 ? 3 : 5, part = length / radix;
    for (size_t i = 0; i < radix; i++)
        transform(from + i * stride, stride * radix, part, roots, step * radix, to + i * part);
    for (size_t k = 0; k < part; k++) {
        Complex sums[5];
        for (size_t j = 0; j < radix; j++) {
            const size_t turn = k + j * part;
            sums[j] = to[k];
            for (size_t i = 1; i < radix; i++)
                sums[j] += to[k + i * part] * roots[(i == 1 ? turn : i * turn % length) * step];
        }
        for (size_t j = 0; j < radix; j++)
            to[k + j * part] = sums[j];
    }
}

void transform_lines(Complex *grid, size_t length, size_t stride, size_t lines, size_t line_stride,
                     int direction)
{
    std::vector<Complex> roots(length), line(length);
    for (size_t i = 0; i < length; i++)
        roots[i] = std::polar(1.0, direction * 2 * M_PI * (double)i / (double)length);
    for (; lines > 0; lines--, grid += line_stride) {
        transform(grid, stride, length, roots.data(), 1, line.data());
        for (size_t i = 0; i < length; i++)
            grid[i * stride] = line[i];
    }
}

} // namespace

cufftResult cufftGetVersion(int *version)
{
    *version = CUFFT_VERSION;
    return pxi_emulator.has_libraries ? CUFFT_SUCCESS : CUFFT_SETUP_FAILED;
}

cufftResult cufftCreate(cufftHandle *handle)
{
    const emulator::Access access;
    *handle = (cufftHandle)plans.size();
    plans.emplace_back();
    pxi_emulator.held_objects++;
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle)
{
    const emulator::Access access;
    pxi_emulator.held_objects--;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle, int)
{
    return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle, cudaStream_t)
{
    return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int, long long *lengths, long long *, long long,
                                long long, long long *, long long, long long, cufftType,
                                long long count, size_t *work_bytes)
{
    const emulator::Access access;
    plans[handle] = {lengths[1], lengths[0], count, nullptr};
    *work_bytes = 16;
    return emulator::failure_is_due() ? CUFFT_ALLOC_FAILED : CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void *work)
{
    const emulator::Access access;
    plans[handle].work = work;
    return CUFFT_SUCCESS;
}

cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex *, cufftDoubleComplex *grids,
                         int direction)
{
    const emulator::Access access;
    const Plan &plan = plans[handle];
    *(char *)plan.work = 0;
    for (long long i = 0; i < plan.count; i++) {
        Complex *grid = (Complex *)grids + i * plan.width * plan.height;
        transform_lines(grid, plan.width, 1, plan.height, plan.width, direction);
        transform_lines(grid, plan.height, plan.width, plan.width, 1, direction);
    }
    return CUFFT_SUCCESS;
}
