#include "cpu/kernels/scan.h"

#include "cpu/simd/simd.h"
#include "primitives/primitives.h"
#include "primitives/turns.h"

typedef uint64_t wrapping_vector __attribute__((vector_size(VECTOR_BYTES)));

#define Element uint32_t
#define Vector vu32
#define Indices vi32
#define LANES F32_LANES
#define EACH_LANE EACH_F32_LANE
#define TYPED(name) name##_uint32
#include "cpu/kernels/scan_template.h"

#define Element uint64_t
#define Vector wrapping_vector
#define Indices vi64
#define LANES F64_LANES
#define EACH_LANE EACH_F64_LANE
#define TYPED(name) name##_int64
#include "cpu/kernels/scan_template.h"

#define Element double
#define Vector vf64
#define Indices vi64
#define LANES F64_LANES
#define EACH_LANE EACH_F64_LANE
#define TYPED(name) name##_float64
#include "cpu/kernels/scan_template.h"

static void scan(pxh_type type, const pxi_scan_tile *tile)
{
    (type == PXH_UINT32 ? scan_uint32 : type == PXH_INT64 ? scan_int64 : scan_float64)(tile);
}

#if defined(PXI_KERNEL_AVX512) || defined(PXI_KERNEL_NEON)

static void add_byte_rows(const uint8_t *restrict bytes, int64_t stride, int64_t width,
                          int64_t height, uint32_t *restrict columns)
{
    for (; height >= 4; height -= 4, bytes += 4 * stride)
        for (int64_t x = 0; x < width; x++)
            columns[x] += (uint16_t)(bytes[x] + bytes[stride + x] + bytes[2 * stride + x] +
                                     bytes[3 * stride + x]);
    for (; height > 0; height--, bytes += stride)
        for (int64_t x = 0; x < width; x++)
            columns[x] += bytes[x];
}

/* Running sums are a product with a triangle of ones, which byte dot products form unshuffled. */
PXI_INLINE vu32 prefix_of_bytes(const uint8_t *bytes)
{
#define BIAS_THROUGH(lane, unused) (DOT_PIXEL_BIAS * ((lane) + 1))
#define ONES_THROUGH(lane, first)                                                                  \
    (((lane) >= (first)) + ((lane) >= (first) + 1) * 0x100 + ((lane) >= (first) + 2) * 0x10000 +   \
     ((lane) >= (first) + 3) * 0x1000000)
    vi32 sums = {EACH_F32_LANE(BIAS_THROUGH, 0)};
#pragma GCC unroll 4
    for (int first = 0; first < F32_LANES; first += 4) {
        uint32_t four = 0;
        memcpy(&four, bytes + first, sizeof four);
        sums = vi32_dot_bytes(sums, (vu8)vu32_splat(four),
                              (vi8)(vi32){EACH_F32_LANE(ONES_THROUGH, first)});
    }
    return (vu32)sums;
}

static void scan_bytes(const pxi_scan_tile *given, int64_t terms_stride)
{
#define LAST_F32_LANE(lane, unused) (F32_LANES - 1)
    const pxi_scan_tile tile = *given;
    uint32_t *columns = tile.columns;
    if (!tile.sums) {
        add_byte_rows(tile.terms, terms_stride, tile.width, tile.height, columns);
        return;
    }
    for (int64_t y = 0; y < tile.height; y++) {
        const uint8_t *bytes = (const uint8_t *)tile.terms + y * terms_stride;
        char *sums = tile.sums + y * tile.row_stride;
        vu32 running = vu32_splat(tile.carries ? (uint32_t)tile.carries[y].integer : 0);
        int64_t x = 0;
        for (; x + F32_LANES <= tile.width; x += F32_LANES) {
            const vu32 prefix = prefix_of_bytes(bytes + x);
            const vu32 table = running + prefix + vu32_load(columns + x);
            running += SHUFFLE(vi32, prefix, prefix, EACH_F32_LANE(LAST_F32_LANE, 0));
            vu32_store(columns + x, table);
            vu32_store(sums + 4 * x, table);
        }
#ifdef PXI_KERNEL_AVX512
        if (x < tile.width) { /* the columns have a spare vector */
            const __mmask16 lanes = (__mmask16)((1 << (tile.width - x)) - 1);
            const __m128i last = _mm_maskz_loadu_epi8(lanes, bytes + x);
            const vu32 row = running + prefix_of_bytes((const uint8_t *)&last);
            const vu32 table =
                vu32_load(columns + x) + (vu32)_mm512_maskz_mov_epi32(lanes, (__m512i)row);
            vu32_store(columns + x, table);
            _mm512_mask_storeu_epi32(sums + 4 * x, lanes, (__m512i)table);
            running = vu32_splat(row[F32_LANES - 1]);
            x = tile.width;
        }
#endif
        uint32_t sum = running[0];
        for (; x < tile.width; x++) {
            columns[x] += sum += bytes[x];
            memcpy(sums + 4 * x, &columns[x], sizeof sum);
        }
        if (tile.carries)
            tile.carries[y].integer = sum;
    }
}

#else
#define scan_bytes NULL
#endif

static void weigh(pxh_type type, int term, const void *values, pxh_rect rect, void *terms)
{
    if (type == PXH_INT64)
        weigh_int64(term, values, rect, terms);
    else
        weigh_float64(term, values, rect, terms);
}

PXI_INLINE bool convert_angles(bool is_single, const double *restrict radians, int64_t count,
                               uint64_t *restrict turns)
{
    /* The top bit is set by any magnitude from the limit up, NaN included. */
    const uint64_t headroom = (UINT64_C(1) << 63) - pxi_bits_of(PXI_ORDINARY_ANGLE_LIMIT);
    uint64_t seen = 0;
    for (int64_t i = 0; i < count; i++) {
        seen |= pxi_bits_of(fabs(radians[i])) + headroom;
        turns[i] = pxi_ordinary_turn(radians[i], is_single);
    }
    return seen >> 63 == 0;
}

static bool to_turns(const double *radians, int64_t count, bool is_single, uint64_t *turns)
{
    return is_single ? convert_angles(true, radians, count, turns)
                     : convert_angles(false, radians, count, turns);
}

/* pxi_double_phasor, to float's precision. */
PXI_INLINE void single_phasor(uint64_t turn, float *real, float *imaginary)
{
    const uint32_t top = (uint32_t)(turn >> 32), quarter = (top + (1U << 29)) >> 30;
    const float x = (float)(int32_t)(top << 2) * (float)(PXI_TWO_PI * 0x1p-34), square = x * x;
    const float sine =
        x + x * square *
                (-1.0F / 6 +
                 square * (1.0F / 120 + square * (-1.0F / 5040 + square * (1.0F / 362880))));
    const float cosine =
        1 +
        square * (-0.5F + square * (1.0F / 24 + square * (-1.0F / 720 + square * (1.0F / 40320))));
    const float sign = (uint32_t)turn & (uint32_t)PXI_NOT_A_TURN ? NAN : quarter & 2 ? -1.0F : 1.0F;
    *real = sign * (quarter & 1 ? -sine : cosine);
    *imaginary = sign * (quarter & 1 ? cosine : sine);
}

#define DEFINE_PHASORS(name, Real, unit_phasor)                                                    \
    static void name(const uint64_t *restrict turns, int64_t count, const double start[2],         \
                     char *restrict phasors)                                                       \
    {                                                                                              \
        typedef __typeof__(Real) __attribute__((aligned(1), may_alias)) unaligned;                 \
        const Real start_real = (Real)start[0], start_imaginary = (Real)start[1];                  \
        for (int64_t i = 0; i < count; i++) {                                                      \
            Real real = 0, imaginary = 0;                                                          \
            unit_phasor(turns[i], &real, &imaginary);                                              \
            ((unaligned *)phasors)[2 * i] = start_real * real - start_imaginary * imaginary;       \
            ((unaligned *)phasors)[2 * i + 1] = start_real * imaginary + start_imaginary * real;   \
        }                                                                                          \
    }

DEFINE_PHASORS(to_single_phasors, float, single_phasor)
DEFINE_PHASORS(to_double_phasors, double, pxi_double_phasor)

static void to_phasors(const uint64_t *turns, int64_t count, const double start[2], bool is_single,
                       char *phasors)
{
    (is_single ? to_single_phasors : to_double_phasors)(turns, count, start, phasors);
}

const pxi_scan_kernels PXI_KERNEL_TABLE(scan) = {scan, scan_bytes, weigh, to_turns, to_phasors};
