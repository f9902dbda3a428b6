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
#define team_number() ((int)threadIdx.x)
#define team_size(at) (32 * (at)->bands)
#define team_wait __syncthreads

PXI_DEVICE bool team_band(const pxi_fit_layout *at, int32_t band, int32_t *first, int32_t *end)
{
    *first = pxi_warp() * at->band_rows;
    *end = at->bands * at->band_rows == at->window ? *first + at->band_rows
                                                   : min(*first + at->band_rows, at->window);
    return band == 0;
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

PXI_DEVICE void team_sum(const pxi_fit_layout *at, const float *values, int count, float *totals)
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
#pragma unroll
    for (int first = 0; first < count; first += 32) {
        const int i = first + (int)threadIdx.x;
        if (i >= count || pxi_warp() > 0)
            break;
        float total = partial[i];
        for (int warp = 1; warp < at->bands; warp++)
            total += partial[warp * MOST_SUMS + i];
        totals[i] = total;
    }
    __syncthreads();
}

static __device__ __noinline__ void read_any_tile(const pxi_frame *frame, int colour, pxh_rect rect,
                                                  int window, float *to, int pitch)
{
    const float pivot = pxi_tile_pivot(frame, colour, rect, window);
    visit_samples(*frame, colour, rect,
                  [&](int x, int y, float sample) { to[y * pitch + x] = sample - pivot; });
}

/* Each thread takes four bytes at a time, from the two aligned words that hold them. A byte put
 * under the exponent of 2^23 is that float plus itself. */
PXI_DEVICE void read_grey_bytes(const pxi_fit_layout *at, const uint8_t *corner, int stride,
                                int width, int height, float *to)
{
    const uint32_t exponent = 0x4b000000;
    const float pivot =
        __uint_as_float(exponent | __ldg(corner + (height - 1) / 2 * stride + (width - 1) / 2));
    const int across = (width + 3) / 4, skew = (int)((uintptr_t)corner % 4);
    const auto rows_of = [&](int threads) {
        return (int)(((float)threads + 0.5F) / (float)across);
    };
    const int top = rows_of((int)threadIdx.x), step = rows_of(team_size(at));
    const int x = 4 * ((int)threadIdx.x - top * across);
    struct quad {
        uint32_t low, high, shift;
    };
    pxi_in_batches<5>(
        top < step ? top : height, height, step,
        [&](int y) {
            const uint32_t offset = y * stride + x + skew;
            const uint32_t *words = (const uint32_t *)(corner - skew) + offset / 4;
            return quad{__ldg(words), __ldg(words + 1), 8 * offset};
        },
        [&](int y, quad read) {
            const uint32_t bytes = __funnelshift_r(read.low, read.high, read.shift);
            const auto sample = [&](int i) {
                return __uint_as_float(__byte_perm(bytes, exponent, 0x7440 + i)) - pivot;
            };
            *(float4 *)(to + y * at->tile_pitch + x) =
                make_float4(sample(0), sample(1), sample(2), sample(3));
        });
}

PXI_DEVICE void team_read(const pxi_fit_layout *at, const pxi_frame *frame, int colour,
                          pxh_rect rect, float *to)
{
    /* The words reach so many bytes past a row's ends. */
    constexpr int LEFT = 3, RIGHT = 7, MOST_QUICK_SIDE = 1024;
    const pxh_image &image = frame->source.image;
    if (image.type == PXH_UINT8 && image.pixel_stride == 1 &&
        pxi_has_no_gaps(frame,
                        pxi_rect(rect.x - LEFT, rect.y, rect.width + LEFT + RIGHT, rect.height)) &&
        at->tile_side <= MOST_QUICK_SIDE && has_short_rows(image, rect))
        read_grey_bytes(at,
                        (const uint8_t *)image.data + colour * image.channel_stride +
                            rect.y * image.row_stride + rect.x,
                        (int)image.row_stride, (int)rect.width, (int)rect.height, to);
    else
        read_any_tile(frame, colour, rect, at->window, to, at->tile_pitch);
}

#include "motion/fit.h"

PXI_DEVICE void team_warp(const pxi_fit_layout *at, const float *tile, const placement *where,
                          float *moved)
{
    const int tile_pitch = at->tile_pitch;
    const float per_half = 1 / where->half;
    FOR_EACH_STRIP(at) {
        float across[3], down[3];
        strip_places(&where->places, 0, strip_coordinates(x, where->half), across);
        strip_places(&where->places, 1, strip_coordinates(x, where->half), down);
        /* A store would hold up the next row's loads, so several rows are sampled first. */
        pxi_in_batches<4>(
            0, end - first, 1,
            [&](int y) {
                const float row = (float)(first + y) * per_half - 1;
                const float place_x = place_in_row(across, row), place_y = place_in_row(down, row);
                const int left = (int)place_x, top = (int)place_y;
                float along[4], over[4];
                spline_weights(place_x - (float)left, along);
                spline_weights(place_y - (float)top, over);
                return weigh_square(along, over, tile + (top - 1) * tile_pitch + left - 1,
                                    tile_pitch);
            },
            [&](int y, float sample) { moved[(first + y) * at->pitch + x] = sample; });
    }
}

PXI_DEVICE void fit_own_window(bool deforms, const pxi_window_fit_arguments &job,
                               const pxi_fit_layout &layout, float *memory)
{
    __shared__ team_state team;
    const pxi_start start = job.starts[pxi_listed(job.list, job.first + blockIdx.x)];
    fit_window(deforms, &job.pair, job.kind, &layout, &start, memory, &team,
               job.fits + job.first + blockIdx.x);
}

PXI_DEVICE float *own_workspace(const pxi_window_fit_arguments &job)
{
    return job.workspaces + (int64_t)blockIdx.x * job.layout.size;
}

PXI_KERNEL(motion_deform, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS)
{
    fit_own_window(true, job, job.layout, pxi_shared_memory<float>());
}

PXI_KERNEL(motion_shift, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS, 2)
{
    fit_own_window(false, job, job.layout, pxi_shared_memory<float>());
}

PXI_KERNEL(motion_deform_large, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS)
{
    fit_own_window(true, job, job.layout, own_workspace(job));
}

PXI_KERNEL(motion_shift_large, pxi_window_fit_arguments, job, PXI_MOST_FIT_THREADS, 2)
{
    fit_own_window(false, job, job.layout, own_workspace(job));
}

#define DEFINE_FIXED_FIT(name, kind, window, rows, blocks)                                         \
    PXI_KERNEL(name, pxi_window_fit_arguments, job, 32 * (window) / (rows), blocks)                \
    {                                                                                              \
        fit_own_window((kind) == PXI_FIT_DEFORMATION, job,                                         \
                       pxi_lay_out_fit(window, 1, kind, 32, rows), pxi_shared_memory<float>());    \
    }
PXI_FOR_EACH_FIXED_FIT(DEFINE_FIXED_FIT)
