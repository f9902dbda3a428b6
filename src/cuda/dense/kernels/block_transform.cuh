/* The FFT of 128 x 128 real values, in one block's registers and shared memory.
 *
 * Rows y and y + 64 are the two parts of a complex row. That makes the tile a polynomial modulo
 * x^128 - 1 and y^64 - i, in which correlation is a product, and no real spectrum needs untangling.
 * A butterfly splits the modulus z^2n - r^2 into z^n - r and z^n + r. Moduli form a binary tree:
 * node j has the root r = roots[j] and the children 2j and 2j + 1. x starts at node 0, y at node 2.
 *
 * A thread holds 32 points. It takes five levels down its column; eight threads then share what is
 * left of two rows, in two more steps. */
#pragma once

#include "cuda/dense/kernels/fourier.h"
#include "cuda/runtime/kernels/device.cuh"

/* `node` is 0 or 1 where the compiler knows that the root is 1 or i. */
PXI_DEVICE void pxi_split(double2 &low, double2 &high, double2 root, int node)
{
    if (node < 2) {
        const double2 turned = node ? make_double2(-high.y, high.x) : high;
        high = make_double2(low.x - turned.x, low.y - turned.y);
        low = make_double2(low.x + turned.x, low.y + turned.y);
        return;
    }
    const double2 sum = make_double2(fma(root.x, high.x, fma(-root.y, high.y, low.x)),
                                     fma(root.x, high.y, fma(root.y, high.x, low.y)));
    high = make_double2(fma(2.0, low.x, -sum.x), fma(2.0, low.y, -sum.y));
    low = sum;
}

PXI_DEVICE double2 pxi_times_conjugate(double2 a, double2 b)
{
    return make_double2(fma(a.x, b.x, a.y * b.y), fma(a.y, b.x, -a.x * b.y));
}

/* Undoes a split, and doubles the points. */
PXI_DEVICE void pxi_merge(double2 &low, double2 &high, double2 root, int node)
{
    const double2 gap = make_double2(low.x - high.x, low.y - high.y);
    low = make_double2(low.x + high.x, low.y + high.y);
    high = node == 0   ? gap
           : node == 1 ? make_double2(gap.y, -gap.x)
                       : pxi_times_conjugate(gap, root);
}

/* Takes 2^levels points down the tree, or back up. root_at(level, i) is that of a level's ith node.
 * Only a tree that `starts_at_top` passes through nodes 0 and 1. */
template <int levels, bool is_inverse, bool starts_at_top = false, typename Roots>
PXI_DEVICE void pxi_butterflies(double2 *points, Roots root_at)
{
#pragma unroll
    for (int step = 0; step < levels; step++) {
        const int level = is_inverse ? levels - 1 - step : step, half = 1 << (levels - 1 - level);
#pragma unroll
        for (int i = 0; i < 1 << (levels - 1); i++) {
            const int low = i / half * 2 * half + i % half, node = starts_at_top ? i / half : 2;
            if (is_inverse)
                pxi_merge(points[low], points[low + half], root_at(level, i / half), node);
            else
                pxi_split(points[low], points[low + half], root_at(level, i / half), node);
        }
    }
}

struct pxi_block_transform {
    static constexpr int HELD = 32,
                         PITCH = PXI_BLOCK_SIDE / 8 * 9; /* a spare point after every 8 */
    const pxi_block_arguments &block;
    double2 points[HELD];

    /* The pixel whose value is value(i). */
    // clang-format off
    PXI_DEVICE int column() { return (int)threadIdx.x % PXI_BLOCK_SIDE; }
    PXI_DEVICE int row(int i) { return (int)threadIdx.x / PXI_BLOCK_SIDE + 2 * i; }
    __device__ __forceinline__ double &value(int i) { return i < HELD ? points[i].x : points[i - HELD].y; }
    PXI_DEVICE double2 *shared_roots() { return pxi_shared_memory<double2>(); }
    PXI_DEVICE double2 *grid() { return shared_roots() + PXI_BLOCK_ROOTS; }
    // clang-format on

    __device__ __forceinline__ double2 root(int node) const
    {
        return make_double2(block.roots[node][0], block.roots[node][1]);
    }

    __device__ __forceinline__ pxi_block_transform(const pxi_block_arguments &given) : block(given)
    {
        if (threadIdx.x < PXI_BLOCK_ROOTS)
            shared_roots()[threadIdx.x] = root((int)threadIdx.x);
    }

    PXI_DEVICE double2 &own_place(int point)
    {
        return grid()[row(point) * PITCH + column() + column() / 8];
    }

    /* A place in shared memory where a value waits for read_buffered, so that the loop that makes
     * it need not be unrolled. */
    PXI_DEVICE double &buffered(int i)
    {
        return ((double *)&own_place(i % HELD))[i / HELD];
    }

    __device__ __forceinline__ void read_buffered()
    {
#pragma unroll
        for (int i = 0; i < HELD; i++)
            points[i] = own_place(i);
    }

    /* From the values to shared memory, or back. */
    template <bool is_inverse> __device__ __forceinline__ void columns()
    {
        if (is_inverse)
            read_buffered();
        pxi_butterflies<5, is_inverse>(points,
                                       [&](int level, int i) { return root((2 << level) + i); });
#pragma unroll
        for (int i = 0; i < HELD && !is_inverse; i++)
            own_place(i) = points[i];
    }

    /* Every eighth point of two rows. */
    template <bool is_inverse> __device__ __forceinline__ void rows()
    {
        const int pair = (int)threadIdx.x / 8;
        double2 *own = grid() + 2 * pair * PITCH + threadIdx.x % 8;
        const double2 between = shared_roots()[2 * HELD + pair];
#pragma unroll
        for (int i = 0; i < HELD; i++)
            points[i] = own[9 * i];
#pragma unroll
        for (int i = 0; i < HELD / 2 && !is_inverse; i++)
            pxi_split(points[i], points[i + HELD / 2], between, 2);
#pragma unroll
        for (int first = 0; first < HELD; first += HELD / 2)
            pxi_butterflies<4, is_inverse, true>(points + first,
                                                 [&](int, int i) { return root(i); });
#pragma unroll
        for (int i = 0; i < HELD / 2 && is_inverse; i++)
            pxi_merge(points[i], points[i + HELD / 2], between, 2);
#pragma unroll
        for (int i = 0; i < HELD; i++)
            own[9 * i] = points[i];
    }

    /* The last three levels, on runs of eight neighbours. A thread has two runs in each of its
     * rows. use(index, points, roots, place) gets each transformed. */
    template <typename Use> PXI_DEVICE void runs(Use use)
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int node = (int)threadIdx.x % 8 + 8 * half;
            const double2 *roots = shared_roots();
            const double2 evens[] = {roots[node], roots[2 * node], roots[4 * node],
                                     roots[4 * node + 2]};
            const auto root_at = [&](int level, int i) {
                const double2 even = evens[level + i / 2];
                return i % 2 ? make_double2(-even.y, even.x) : even;
            };
#pragma unroll
            for (int row = 0; row < 2; row++) {
                double2 *place = grid() + ((int)threadIdx.x / 8 * 2 + row) * PITCH + 9 * node;
                double2 eight[8];
#pragma unroll
                for (int i = 0; i < 8; i++)
                    eight[i] = place[i];
                pxi_butterflies<3, false>(eight, root_at);
                use(2 * half + row, eight, root_at, place);
            }
        }
    }

    /* These two come between columns<false> and columns<true>, with the block's barrier each side.
     * The first undoes the transforms' gain in advance. */
    __device__ __forceinline__ void write_spectrum(double2 *spectrum)
    {
        rows<false>();
        __syncwarp();
        runs([&](int index, double2 *eight, auto, double2 *) {
#pragma unroll
            for (int i = 0; i < 8; i++)
                spectrum[(8 * index + i) * PXI_BLOCK_THREADS + threadIdx.x] =
                    make_double2(eight[i].x / PXI_BLOCK_POINTS, eight[i].y / PXI_BLOCK_POINTS);
        });
    }

    __device__ __forceinline__ void correlate(const double2 *spectrum)
    {
        rows<false>();
#pragma unroll
        for (int i = 0; i < HELD; i++)
            points[i] = __ldg(spectrum + i * PXI_BLOCK_THREADS + threadIdx.x);
        __syncwarp();
        runs([&](int index, double2 *eight, auto root_at, double2 *place) {
#pragma unroll
            for (int i = 0; i < 8; i++)
                eight[i] = pxi_times_conjugate(eight[i], points[8 * index + i]);
            pxi_butterflies<3, true>(eight, root_at);
#pragma unroll
            for (int i = 0; i < 8; i++)
                place[i] = eight[i];
        });
        __syncwarp();
        rows<true>();
    }
};
