/* Reading, screening and summing rows of pixels of any type, in double. */
#include "cpu/exact/kernels/samples.h"

#include "core/simd/simd.h"
#include "match/score.h"

PXI_INLINE vf64 load_plane(pxh_type type, const pxi_plane_reader *reader, int64_t channels,
                           const char *row, int64_t x)
{
    vf64 sum = vf64_from_samples(type, row, x);
    vf64 lost = {0}; /* as a pxi_channel_sum */
    for (int64_t c = 1; c < channels; c++) {
        const vf64 value = vf64_from_samples(type, row + c * reader->pixels.channel_stride, x);
        const vf64 rounded = sum + value, taken = rounded - sum;
        lost += (sum - (rounded - taken)) + (value - taken);
        sum = rounded;
    }
    if (pxi_type_is_float(type) && channels > 1)
        sum += (vf64)((vi64)lost & (lost == lost));
    return (pxi_type_is_float(type) ? sum * reader->scale : sum) - reader->pivot;
}

PXI_INLINE void read_contiguous(pxh_type type, const pxi_plane_reader *shared, int64_t channels,
                                const char *row, int64_t count, double *restrict values)
{
    const pxi_plane_reader reader = *shared;
    for (int64_t x = 0; x < count - F64_LANES; x += F64_LANES)
        vf64_store(values + x, load_plane(type, &reader, channels, row, x));
    vf64_store(values + count - F64_LANES,
               load_plane(type, &reader, channels, row, count - F64_LANES));
}

PXI_INLINE void read_strided(pxh_type type, const pxi_plane_reader *reader, int64_t channels,
                             int64_t stride, const char *row, int64_t count,
                             double *restrict values)
{
    const double scale = reader->scale, pivot = reader->pivot;
    for (int64_t x = 0; x < count; x++) {
        const char *pixel = row + x * stride;
        pxi_channel_sum sum = {pxi_sample(pixel, 0, type), 0};
        for (int64_t c = 1; c < channels; c++)
            sum = pxi_add_channel(sum,
                                  pxi_sample(pixel + c * reader->pixels.channel_stride, 0, type));
        const bool may_lose = pxi_type_is_float(type) && channels > 1;
        values[x] = (may_lose ? pxi_total_of_channels(sum) : sum.rounded) * scale - pivot;
    }
}

PXI_INLINE void read_type(pxh_type type, const pxi_plane_reader *reader, pxh_rect rect,
                          double *values, int64_t pitch)
{
    const int64_t channels = reader->pixels.channels;
    const int64_t size = type == PXH_UINT8     ? 1
                         : type == PXH_FLOAT64 ? 8
                         : type == PXH_FLOAT32 ? 4
                                               : 2;
    const int64_t stride = reader->pixels.pixel_stride;
    const bool is_contiguous = stride == size && rect.width >= F64_LANES;
    for (int64_t y = 0; y < rect.height; y++, values += pitch) {
        const char *row = pxi_pixel_at(&reader->pixels, rect.x, rect.y + y);
        if (is_contiguous && channels == 1)
            read_contiguous(type, reader, 1, row, rect.width, values);
        else if (is_contiguous)
            read_contiguous(type, reader, channels, row, rect.width, values);
        else if (channels == 1 && stride == 3 * size) /* A constant stride allows vectors. */
            read_strided(type, reader, 1, 3 * size, row, rect.width, values);
        else if (channels == 1)
            read_strided(type, reader, 1, stride, row, rect.width, values);
        else
            read_strided(type, reader, channels, stride, row, rect.width, values);
    }
}

static void read(const pxi_plane_reader *reader, pxh_rect rect, double *values, int64_t pitch)
{
    PXI_FOR_PIXEL_TYPE(reader->pixels.type, read_type, reader, rect, values, pitch);
}

PXI_INLINE void slide_columns(pxh_type type, const pxi_plane_reader *reader, int64_t channels,
                              const char *entering, const char *leaving, int64_t x, vi64 lanes,
                              double *sums, double *squares)
{
    const vf64 in = load_plane(type, reader, channels, entering, x);
    const vf64 out = leaving ? load_plane(type, reader, channels, leaving, x) : vf64_splat(0);
    const vf64 change = (vf64)((vi64)(in - out) & lanes);
    vf64_store(sums + x, vf64_load(sums + x) + change);
    vf64_store(squares + x, vf64_fma(change, in + out, vf64_load(squares + x)));
}

PXI_INLINE void slide_row(pxh_type type, const pxi_plane_reader *shared, int64_t channels,
                          const char *entering, const char *leaving, double *sums, double *squares)
{
    const pxi_plane_reader reader = *shared;
    const int64_t count = reader.pixels.width, rest = count % F64_LANES;
    if (rest) /* first, so that the overlapping load below need not wait for these stores */
        slide_columns(type, &reader, channels, entering, leaving, count - F64_LANES,
                      (vi64){EACH_F64_LANE(LANE_NUMBER, 0)} >= F64_LANES - rest, sums, squares);
    for (int64_t x = 0; x < count - rest; x += F64_LANES) {
        const int64_t below = reader.pixels.row_stride + x * reader.pixels.pixel_stride;
        __builtin_prefetch(entering + below);
        __builtin_prefetch((leaving ? leaving : entering) + below);
        slide_columns(type, &reader, channels, entering, leaving, x, vi64_splat(-1), sums, squares);
    }
}

PXI_INLINE void slide_type(pxh_type type, const pxi_plane_reader *reader, int64_t entering,
                           int64_t leaving, double *sums, double *squares)
{
    const char *in = pxi_pixel_at(&reader->pixels, 0, entering);
    const char *out = leaving < 0 ? NULL : pxi_pixel_at(&reader->pixels, 0, leaving);
    if (reader->pixels.channels > 1)
        slide_row(type, reader, reader->pixels.channels, in, out, sums, squares);
    else if (out)
        slide_row(type, reader, 1, in, out, sums, squares);
    else
        slide_row(type, reader, 1, in, NULL, sums, squares);
}

static void slide_down(const pxi_plane_reader *reader, int64_t entering, int64_t leaving,
                       double *sums, double *squares)
{
    PXI_FOR_PIXEL_TYPE(reader->pixels.type, slide_type, reader, entering, leaving, sums, squares);
}

static bool screen(double *restrict values, int64_t count, double clip, double *restrict flags)
{
    vf64_store(values + count, vf64_splat(0));
    vi64 all_good = vi64_splat(-1);
    for (int64_t x = 0; x < count; x += F64_LANES) {
        const vf64 value = vf64_load(values + x);
        const vi64 is_good = vf64_abs(value) <= clip;
        vf64_store(values + x, vf64_select(is_good, value, vf64_splat(0)));
        vf64_store(flags + x, vf64_select(is_good, vf64_load(flags + x), vf64_splat(1)));
        all_good &= is_good;
    }
    return vi64_bits(~all_good) != 0;
}

static pxi_row_totals total(const double *values, int64_t count)
{
    enum { CHAINS = 4 };
    vf64 squares[CHAINS] = {0}, peaks[CHAINS] = {0};
    for (int64_t x = 0; x < count; x += (int64_t)CHAINS * F64_LANES) {
        for (int64_t i = 0; i < CHAINS; i++) {
            const vf64 next = vf64_load(values + x + i * F64_LANES);
            squares[i] = vf64_fma(next, next, squares[i]);
            peaks[i] = vf64_greater(vf64_abs(next), peaks[i]);
        }
    }
    const vf64 lanes =
        vf64_greater(vf64_greater(peaks[0], peaks[1]), vf64_greater(peaks[2], peaks[3]));
    double peak = 0;
    for (int i = 0; i < F64_LANES; i++)
        peak = lanes[i] > peak ? lanes[i] : peak;
    const double sum = vf64_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
    return (pxi_row_totals){sum, isnan(sum) ? NAN : peak};
}

static void square(const double *values, int64_t count, bool is_first, double *squares)
{
    for (int64_t x = 0; x < count; x += F64_LANES) {
        const vf64 value = vf64_load(values + x);
        vf64_store(squares + x,
                   vf64_fma(value, value, is_first ? vf64_splat(0) : vf64_load(squares + x)));
    }
}

PXI_INLINE void separate_row(size_t size, int64_t step, int64_t channels, const char *restrict from,
                             int64_t count, char *restrict to, int64_t plane_stride)
{
    PXI_INDEPENDENT
    for (int64_t x = 0; x < count; x++)
        for (int64_t c = 0; c < channels; c++)
            memcpy(to + c * plane_stride + x * (int64_t)size, from + (x * step + c) * (int64_t)size,
                   size);
}

PXI_INLINE void separate_rows(size_t size, const pxh_image *packed, const pxh_image *planar)
{
    const int64_t step = packed->pixel_stride / (int64_t)size, channels = packed->channels;
    for (int64_t y = 0; y < packed->height; y++) {
        const char *from = pxi_pixel_at(packed, 0, y);
        char *to = pxi_pixel_at(planar, 0, y);
        if (step == 1)
            memcpy(to, from, (size_t)packed->width * size);
        else if (step == 3 && channels == 3)
            separate_row(size, 3, 3, from, packed->width, to, planar->channel_stride);
        else if (step == 4 && channels == 3)
            separate_row(size, 4, 3, from, packed->width, to, planar->channel_stride);
        else
            for (int64_t c = 0; c < channels; c++)
                separate_row(size, step, 1, from + c * (int64_t)size, packed->width,
                             to + c * planar->channel_stride, 0);
    }
}

static void separate(const pxh_image *packed, const pxh_image *planar)
{
    switch (planar->pixel_stride) {
    case 1: separate_rows(1, packed, planar); break;
    case 2: separate_rows(2, packed, planar); break;
    case 4: separate_rows(4, packed, planar); break;
    default: separate_rows(8, packed, planar);
    }
}

/* Rows are padded to whole vectors. Even and odd pixels each get 16-bit lanes. */
static void square_bytes(const pxh_image *planar, const pxh_image *digits)
{
    for (int64_t y = 0; y < planar->height; y++) {
        for (int64_t x = 0; x < planar->width; x += VECTOR_BYTES) {
            vu16 low[2] = {0}, high[2] = {0};
            for (int64_t c = 0; c < planar->channels; c++) {
                const vu16 pair =
                    vu16_load(pxi_pixel_at(planar, x, y) + c * planar->channel_stride);
                const vu16 squares[2] = {(pair & 255) * (pair & 255), (pair >> 8) * (pair >> 8)};
                for (int i = 0; i < 2; i++) {
                    low[i] += squares[i] & 255;
                    high[i] += squares[i] >> 8;
                }
            }
            vu16 carried[2] = {low[0], low[1]};
            for (int64_t digit = 0; digit < digits->channels; digit++) {
                vu16_store(pxi_pixel_at(digits, x, y) + digit * digits->channel_stride,
                           (carried[0] & 255) | carried[1] << 8);
                for (int i = 0; i < 2; i++)
                    carried[i] = (carried[i] >> 8) + (digit == 0 ? high[i] : vu16_splat(0));
            }
        }
    }
}

const pxi_samples_kernels PXI_KERNEL_TABLE(samples) = {read,   slide_down, screen,      total,
                                                       square, separate,   square_bytes};
