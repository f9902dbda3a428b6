/* The transforms in double precision. */
#include "core/simd/simd.h"

typedef double real;
typedef vf64 vreal;
typedef vi64 vindex;
#define vreal_load vf64_load
#define vreal_store vf64_store
#define vreal_splat vf64_splat
#define vreal_fma vf64_fma
#define EACH_LANE EACH_F64_LANE

#include "cpu/dense/kernels/transforms.h"

/* Bytes and 32-bit sums are transposed while several still share each lane. Adding this to a whole
 * number leaves it in a double's low bits. */
#define WHOLE 0x1.8p52

PXI_INLINE void read_bytes(const uint8_t *pixels, int64_t pitch, int64_t count, double pivot,
                           real *work)
{
    for (int64_t x = 0; x < count; x += VECTOR_BYTES) {
        vreal eights[LANES];
#pragma GCC unroll 8
        for (int i = 0; i < LANES; i++)
            eights[i] = vreal_load(pixels + i * pitch + x);
        transpose_vectors(eights);
#pragma GCC unroll 8
        for (int64_t i = 0; i < LANES; i++) {
            if (x + 8 * i >= count)
                return;
#pragma GCC unroll 8
            for (int64_t byte = 0; byte < 8; byte++) {
                const vu64 bits = ((vu64)eights[i] >> 8 * byte & 255) | (vu64)vf64_splat(WHOLE);
                vreal_store(work + (x + 8 * i + byte) * POINT_PITCH, (vf64)bits - (WHOLE + pivot));
            }
        }
    }
}

static void forward_bytes(const pxi_fft_shape *shape, const pxi_fft_rows *rows, double pivot,
                          void *grid, int64_t y, void *scratch)
{
    const int64_t length = shape->across.length;
    real *work = scratch;
    for (int64_t part = 0; part < 2; part++) {
        const int64_t count = pxi_round_up(columns_in_part(shape, rows, part), 8);
        if (count > 0)
            read_bytes((const uint8_t *)rows->values + part * length, rows->pitch, count, pivot,
                       work + part * LANES);
        zero_part(work + part * LANES, count, length);
    }
    forward_across(shape, work, grid, y);
}

static void inverse_words(const pxi_fft_shape *shape, const void *grid, int64_t y,
                          const pxi_fft_rows *rows, void *scratch)
{
    const int64_t pitch = rows->pitch, length = shape->across.length, last = length - 2;
    real *work = scratch;
    inverse_across(shape, grid, y, work);
    for (int64_t part = 0; part < 2; part++) {
        const int64_t count = columns_in_part(shape, rows, part);
        uint32_t *words = rows->values;
        for (int64_t x = 0; x < count; x += (int64_t)2 * LANES) {
            vreal pairs[LANES];
#pragma GCC unroll 8
            for (int64_t i = 0; i < LANES; i++) {
                const real *pair = work + pxi_min(x + 2 * i, last) * POINT_PITCH + part * LANES;
                pairs[i] = (vreal)(((vu64)(vreal_load(pair) + WHOLE) & UINT32_MAX) |
                                   (vu64)(vreal_load(pair + POINT_PITCH) + WHOLE) << 32);
            }
            transpose_vectors(pairs);
#pragma GCC unroll 8
            for (int i = 0; i < LANES; i++)
                vreal_store(words + i * pitch + part * length + x, pairs[i]);
        }
    }
}

const pxi_fft_kernels PXI_KERNEL_TABLE(fft) = {TRANSFORMS, forward_bytes, inverse_words};
