/* Prefix sums: compiles scan_template.h for each type, and adds a quicker path for bytes. */
#include "cpu/primitives/kernels/scan.h"

#include "core/simd/simd.h"
#include "primitives/primitives.h"

enum { NARROW_TABLE = 8 };

typedef uint64_t wrapping_vector __attribute__((vector_size(VECTOR_BYTES)));

#define Element uint32_t
#define Vector vu32
#define Indices vi32
#define LANES F32_LANES
#define EACH_LANE EACH_F32_LANE
#define TYPED(name) name##_uint32
#include "cpu/primitives/kernels/scan_template.h"

#define Element uint64_t
#define Vector wrapping_vector
#define Indices vi64
#define LANES F64_LANES
#define EACH_LANE EACH_F64_LANE
#define TYPED(name) name##_int64
#include "cpu/primitives/kernels/scan_template.h"

#define Element double
#define Vector vf64
#define Indices vi64
#define LANES F64_LANES
#define EACH_LANE EACH_F64_LANE
#define TYPED(name) name##_float64
#include "cpu/primitives/kernels/scan_template.h"

static void scan(pxh_type type, const pxi_scan_tile *tile)
{
    (type == PXH_UINT32 ? scan_uint32 : type == PXH_INT64 ? scan_int64 : scan_float64)(tile);
}

#ifndef PXI_KERNEL_PORTABLE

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

/* In every lane. */
PXI_INLINE vu8 four_bytes(const uint8_t *bytes)
{
    uint32_t four = 0;
    memcpy(&four, bytes, sizeof four);
    return (vu8)vu32_splat(four);
}

/* Running sums are a product with a triangle of ones, which byte dot products form unshuffled. */
PXI_INLINE vu32 prefix_of_bytes(int64_t channels, const uint8_t *bytes)
{
#define BIAS_THROUGH(lane, unused) (DOT_PIXEL_BIAS * ((lane) / (int)channels + 1))
#define TAKES(lane, byte) ((lane) >= (byte) && ((lane) - (byte)) % channels == 0)
#define ONES_THROUGH(lane, first)                                                                  \
    (TAKES(lane, first) + TAKES(lane, (first) + 1) * 0x100 + TAKES(lane, (first) + 2) * 0x10000 +  \
     TAKES(lane, (first) + 3) * 0x1000000)
#define ONES(first) ((vi8)(vi32){EACH_F32_LANE(ONES_THROUGH, first)})
#ifdef PXI_KERNEL_AVX2 /* whose quick product saturates, though never with ones */
    const __m256i pairs =
        _mm256_add_epi16(_mm256_maddubs_epi16((__m256i)four_bytes(bytes), (__m256i)ONES(0)),
                         _mm256_maddubs_epi16((__m256i)four_bytes(bytes + 4), (__m256i)ONES(4)));
    return (vu32)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
    vi32 sums = {EACH_F32_LANE(BIAS_THROUGH, 0)};
#pragma GCC unroll 4
    for (int first = 0; first < F32_LANES; first += 4)
        sums = vi32_dot_bytes(sums, four_bytes(bytes + first), ONES(first));
    return (vu32)sums;
#endif
}

/* From `x` to `width`, which is less than a vector. Returns the row's sum in the first lane, if it
 * has one channel. The columns have a spare vector. */
PXI_INLINE vu32 finish_byte_row(int64_t channels, const uint8_t *bytes, int64_t x, int64_t width,
                                vu32 running, uint32_t *columns, char *sums)
{
#ifdef PXI_KERNEL_AVX512
    const __mmask16 lanes = (__mmask16)((1 << (width - x)) - 1);
    const __m128i last = _mm_maskz_loadu_epi8(lanes, bytes + x);
    const vu32 row = running + prefix_of_bytes(channels, (const uint8_t *)&last);
    const vu32 table = vu32_load(columns + x) + (vu32)_mm512_maskz_mov_epi32(lanes, (__m512i)row);
    vu32_store(columns + x, table);
    _mm512_mask_storeu_epi32(sums + 4 * x, lanes, (__m512i)table);
    return vu32_splat(row[F32_LANES - 1]);
#else
#ifdef PXI_KERNEL_AVX2
    if (x > 0) {
        uint64_t last = 0;
        memcpy(&last, bytes + width - sizeof last, sizeof last);
        last >>= 8 * (F32_LANES - (width - x));
        const vi32 lanes = (vi32){0, 1, 2, 3, 4, 5, 6, 7} < vi32_splat((int32_t)(width - x));
        const vu32 row = running + prefix_of_bytes(channels, (const uint8_t *)&last);
        const vu32 table = vu32_load(columns + x) + (row & (vu32)lanes);
        vu32_store(columns + x, table);
        _mm256_maskstore_epi32((int *)(void *)(sums + 4 * x), (__m256i)lanes, (__m256i)table);
        return vu32_splat(row[F32_LANES - 1]);
    }
#endif
    for (int64_t lane = 0; x < width; x++, lane = (lane + 1) % channels) {
        columns[x] += running[lane] += bytes[x];
        memcpy(sums + 4 * x, &columns[x], sizeof *columns);
    }
    return running;
#endif
}

/* `whole` is the width of a row's whole vectors. */
PXI_INLINE void scan_byte_rows(int64_t channels, int64_t whole, pxi_scan_tile tile,
                               int64_t terms_stride)
{
    uint32_t *columns = tile.columns;
    for (int64_t y = 0; y < tile.height; y++) {
        const uint8_t *bytes = (const uint8_t *)tile.terms + y * terms_stride;
        char *sums = tile.sums + y * tile.row_stride;
        vu32 running = vu32_splat(tile.carries ? (uint32_t)tile.carries[y].integer : 0);
        int64_t x = 0;
#pragma GCC unroll 2
        for (; x < whole; x += F32_LANES) {
            const vu32 prefix = prefix_of_bytes(channels, bytes + x);
            const vu32 table = running + prefix + vu32_load(columns + x);
            running = advance_uint32(channels, running, prefix);
            vu32_store(columns + x, table);
            vu32_store(sums + 4 * x, table);
        }
        if (x < tile.width)
            running = finish_byte_row(channels, bytes, x, tile.width, running, columns, sums);
        if (tile.carries)
            tile.carries[y].integer = running[0];
    }
}

/* With a constant number of vectors, the row above stays in registers. */
PXI_INLINE void scan_narrow_byte_rows(int64_t whole, pxi_scan_tile tile, int64_t terms_stride)
{
    vu32 held[2];
    uint32_t *columns = tile.columns;
    for (int64_t i = 0; i <= whole / F32_LANES; i++)
        held[i] = vu32_load(columns + i * F32_LANES);
    tile.carries = NULL;
    tile.columns = held;
    scan_byte_rows(1, whole, tile, terms_stride);
    for (int64_t i = 0; i <= whole / F32_LANES; i++)
        vu32_store(columns + i * F32_LANES, held[i]);
}

static void scan_bytes(const pxi_scan_tile *tile, int64_t terms_stride)
{
    const int64_t whole = tile->width / F32_LANES * F32_LANES;
    const bool may_be_narrow = F32_LANES == 16 && !tile->carries; /* needs masked tails */
    if (!tile->sums)
        add_byte_rows(tile->terms, terms_stride, tile->width, tile->height, tile->columns);
    else if (tile->channels == 2)
        scan_byte_rows(2, whole, *tile, terms_stride);
    else if (tile->channels == 3)
        scan_byte_rows(3, whole, *tile, terms_stride);
    else if (tile->channels == 4)
        scan_byte_rows(4, whole, *tile, terms_stride);
    else if (may_be_narrow && whole == 0)
        scan_narrow_byte_rows(0, *tile, terms_stride);
    else if (may_be_narrow && whole == F32_LANES)
        scan_narrow_byte_rows(F32_LANES, *tile, terms_stride);
    else
        scan_byte_rows(1, whole, *tile, terms_stride);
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

const pxi_scan_kernels PXI_KERNEL_TABLE(scan) = {scan, scan_bytes, weigh};
