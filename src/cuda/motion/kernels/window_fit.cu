/* The team of motion/fit.h on the GPU: a block. A warp's lanes are a strip's columns, and its warps
 * share out the rows. */
#include "cuda/motion/kernels/motion.h"
#include "cuda/motion/kernels/tiles.cuh"
#include "motion/step.h"

typedef int32_t team_index;

#define TEAM_FUNCTION PXI_DEVICE
#define TEAM_LANES 32
#define team_first_column pxi_lane
#define team_lanes() 0.0F
#define team_leads() (threadIdx.x == 0)
#define team_wait __syncthreads

PXI_DEVICE void team_rows(int32_t count, int32_t *first, int32_t *end)
{
    const int warps = (int)blockDim.x / 32, share = (count + warps - 1) / warps;
    *first = min(pxi_warp() * share, count);
    *end = min(*first + share, count);
}

constexpr int MOST_SUMS = PXI_MONOMIALS * PXI_ENTRIES;

PXI_DEVICE float *warp_totals()
{
    __shared__ float totals[PXI_MOST_FIT_THREADS / 32 * MOST_SUMS];
    return totals;
}

/* Sums up to `group` values over the warp, and leaves total i in lane i. Each exchange halves the
 * values that a lane holds, so there are far fewer than for each sum alone. */
template <int group> PXI_DEVICE float sum_group(const float *values, int count)
{
    float held[group];
#pragma unroll
    for (int i = 0; i < group; i++)
        held[i] = i < count ? values[i] : 0;
#pragma unroll
    for (int half = group / 2; half > 0; half /= 2) {
        const bool is_upper = pxi_lane() & half;
#pragma unroll
        for (int i = 0; i < group / 2; i++)
            if (i < half)
                held[i] =
                    (is_upper ? held[i + half] : held[i]) +
                    __shfl_xor_sync(PXI_WHOLE_WARP, is_upper ? held[i] : held[i + half], half);
    }
#pragma unroll
    for (int distance = group; distance < 32; distance *= 2)
        held[0] += __shfl_xor_sync(PXI_WHOLE_WARP, held[0], distance);
    return held[0];
}

PXI_DEVICE void team_sum(const float *values, int count, float *totals)
{
    float *partial = warp_totals();
#pragma unroll
    for (int first = 0; first < count; first += 16) {
        const int left = count - first;
        const float total = left <= 4   ? sum_group<4>(values + first, left)
                            : left <= 8 ? sum_group<8>(values + first, left)
                                        : sum_group<16>(values + first, left);
        if (pxi_lane() < min(left, 16))
            partial[pxi_warp() * MOST_SUMS + first + pxi_lane()] = total;
    }
    __syncthreads();
    for (int i = (int)threadIdx.x; i < count; i += (int)blockDim.x) {
        float total = 0;
        for (int warp = 0; warp < (int)blockDim.x / 32; warp++)
            total += partial[warp * MOST_SUMS + i];
        totals[i] = total;
    }
    __syncthreads();
}

PXI_DEVICE void team_read(const pxi_frame *frame, int colour, pxh_rect rect, float pivot, float *to,
                          int pitch)
{
    visit_samples(*frame, colour, rect,
                  [&](int x, int y, float sample) { to[y * pitch + x] = sample - pivot; });
}

#include "motion/fit.h"

PXI_DEVICE void team_warp(const pxi_fit_layout *at, const float *tile, const placement *where,
                          float *moved)
{
    const int tile_pitch = at->tile_pitch;
    const float per_half = 1 / where->half;
    int32_t first, end;
    team_rows(at->window, &first, &end);
    for (int x = pxi_lane(); x < at->pitch; x += TEAM_LANES) {
        float across[3], down[3];
        strip_places(&where->places, 0, strip_coordinates(x, where->half), across);
        strip_places(&where->places, 1, strip_coordinates(x, where->half), down);
#pragma unroll 2
        for (int y = first; y < end; y++) {
            const float row = (float)y * per_half - 1;
            const float place_x = place_in_row(across, row), place_y = place_in_row(down, row);
            const int left = (int)place_x, top = (int)place_y;
            float along[4], over[4];
            spline_weights(place_x - (float)left, along);
            spline_weights(place_y - (float)top, over);
            moved[y * at->pitch + x] =
                weigh_square(along, over, tile + (top - 1) * tile_pitch + left - 1, tile_pitch);
        }
    }
}

template <bool deforms, bool is_large>
PXI_DEVICE void fit_own_window(const pxi_window_fit_arguments &job)
{
    __shared__ team_state team;
    float *memory = is_large ? job.workspaces + (int64_t)blockIdx.x * job.layout.size
                             : pxi_shared_memory<float>();
    const pxi_start start = job.starts[pxi_listed(job.list, job.first + blockIdx.x)];
    fit_window(deforms, &job.pair, job.kind, &job.layout, &start, memory, &team,
               job.fits + job.first + blockIdx.x);
}

PXI_KERNEL(motion_deform, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS)
{
    fit_own_window<true, false>(job);
}

PXI_KERNEL(motion_shift, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS, 2)
{
    fit_own_window<false, false>(job);
}

PXI_KERNEL(motion_deform_large, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS)
{
    fit_own_window<true, true>(job);
}

PXI_KERNEL(motion_shift_large, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS, 2)
{
    fit_own_window<false, true>(job);
}
