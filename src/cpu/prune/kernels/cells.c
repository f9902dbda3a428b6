/* Sums of pixels over cells and channels, for each type and layout. */
#include "cpu/prune/kernels/cells.h"

#include "core/simd/simd.h"
#include "match/score.h"

#define ALTERNATE_LANE(lane, first) (2 * (lane) + (first))

PXI_INLINE vf32 sum_pairs(vf32 a, vf32 b)
{
    return SHUFFLE(vi32, a, b, EACH_F32_LANE(ALTERNATE_LANE, 0)) +
           SHUFFLE(vi32, a, b, EACH_F32_LANE(ALTERNATE_LANE, 1));
}

/* Sums each four bytes of a row, down `rows` rows; `weights` picks among the four. */
static void sum_quads(const pxh_image *image, int64_t rows, int64_t bytes, uint32_t weights,
                      float *quads)
{
    const vu16 even_picks = (vu16)vu32_splat((weights & 0x10001) * UINT16_MAX);
    const vu16 odd_picks = (vu16)vu32_splat((weights >> 8 & 0x10001) * UINT16_MAX);
    const uint8_t *pixels = image->data;
    const int64_t stride = image->row_stride, whole = bytes / 4 * 4;
    int64_t done = 0;
    for (; whole >= VECTOR_BYTES && done < whole; done += VECTOR_BYTES) {
        done = pxi_min(done, whole - VECTOR_BYTES);
        /* The even bytes' sums are what is left of the words' once the odd bytes' are taken off. */
        vu16 words = {0}, odd = {0};
        for (int64_t y = 0; y < rows; y += 2) {
            const vu16 upper = vu16_load(pixels + y * stride + done);
            const vu16 lower = vu16_load(pixels + (y + 1) * stride + done);
            words += upper + lower;
            odd += (upper >> 8) + (lower >> 8);
        }
        const vu32 pairs = (vu32)(((words - (odd << 8)) & even_picks) + (odd & odd_picks));
        vf32_store(quads + done / 4,
                   __builtin_convertvector((vi32)((pairs & UINT16_MAX) + (pairs >> 16)), vf32));
    }
    for (; done < bytes; done += 4) {
        int32_t sum = 0;
        for (int64_t y = 0; y < rows; y++)
            for (int64_t i = 0; i < 4; i++)
                sum += weights >> 8 * i & 1 ? pixels[y * stride + done + i] : 0;
        quads[done / 4] = (float)sum;
    }
}

/* Sums each two bytes of two rows. There are at least STEP such sums. */
static void sum_byte_pairs(const pxh_image *image, int64_t count, float *cells)
{
    enum { STEP = VECTOR_BYTES / 2 };
    const uint8_t *upper = image->data, *lower = upper + image->row_stride;
    for (int64_t next = 0; next < count; next += STEP) {
        const int64_t x = pxi_min(next, count - STEP);
        const vu16 a = vu16_load(upper + 2 * x), b = vu16_load(lower + 2 * x);
        uint16_t sums[STEP];
        vu16_store(sums, (a & 255) + (a >> 8) + (b & 255) + (b >> 8));
        for (int i = 0; i < STEP; i += F32_LANES)
            vf32_store(cells + x + i, __builtin_convertvector(vi32_from_u16(sums + i), vf32));
    }
}

/* Sums each two 16-bit samples of a row, down `rows` rows. There are at least F32_LANES sums. */
PXI_INLINE void sum_short_pairs(bool is_signed, const pxh_image *image, int64_t rows, int64_t count,
                                float *pairs)
{
    const char *pixels = image->data;
    const int64_t stride = image->row_stride;
    const int16_t flip = is_signed ? 0 : INT16_MIN; /* makes them signed */
    for (int64_t next = 0; next < count; next += F32_LANES) {
        const int64_t x = pxi_min(next, count - F32_LANES);
        vi32 sums = vi32_splat(-2 * flip * (int32_t)rows);
        for (int64_t y = 0; y < rows; y += 2)
            sums += vi32_dot_shorts(
                vi32_dot_shorts((vi32){0}, vi16_load(pixels + y * stride + 4 * x) ^ flip,
                                vi16_splat(1)),
                vi16_load(pixels + (y + 1) * stride + 4 * x) ^ flip, vi16_splat(1));
        vf32_store(pairs + x, __builtin_convertvector(sums, vf32));
    }
}

/* Compilers do not see that the way through double could be skipped. */
PXI_INLINE float sample_as_float(const void *samples, int64_t index, pxh_type type)
{
    switch (type) {
    case PXH_UINT8: return ((const uint8_t *)samples)[index];
    case PXH_UINT16: return ((const uint16_t *)samples)[index];
    case PXH_INT16: return ((const int16_t *)samples)[index];
    default: return (float)pxi_sample(samples, index, type);
    }
}

PXI_INLINE void sum_down(pxh_type type, const pxh_image *image, int64_t rows, int64_t count,
                         float *restrict sums)
{
    for (int64_t y = 0; y < rows; y += 2) {
        const void *upper = pxi_pixel_at(image, 0, y), *lower = pxi_pixel_at(image, 0, y + 1);
        if (y == 0)
            for (int64_t i = 0; i < count; i++)
                sums[i] = sample_as_float(upper, i, type) + sample_as_float(lower, i, type);
        else
            for (int64_t i = 0; i < count; i++)
                sums[i] += sample_as_float(upper, i, type) + sample_as_float(lower, i, type);
    }
}

/* In place: the first `used` of each `step` values become one. */
PXI_INLINE void sum_runs(int64_t step, int64_t used, int64_t count, float *values)
{
    PXI_INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        float sum = values[i * step];
        for (int64_t j = 1; j < used; j++)
            sum += values[i * step + j];
        values[i] = sum;
    }
}

/* No vector's width is a multiple of 3. So among three vectors of samples, each lane holds the
 * first of one run of three, the second of another and the third of another. */
#define HOLDS(lane, rank) ((lane) % 3 == (rank) ? (lane) : F32_LANES + (lane))
#define ALSO_HOLDS(lane, rank)                                                                     \
    ((2 * F32_LANES + (lane)) % 3 == (rank) ? F32_LANES + (lane) : (lane))
#define IN_ORDER(lane, rank) ((3 * (lane) + (rank)) % F32_LANES)
#define OF_RANK(a, b, c, rank)                                                                     \
    SHUFFLE(vi32,                                                                                  \
            SHUFFLE(vi32, SHUFFLE(vi32, a, b, EACH_F32_LANE(HOLDS, rank)), c,                      \
                    EACH_F32_LANE(ALSO_HOLDS, rank)),                                              \
            a, EACH_F32_LANE(IN_ORDER, rank))

/* `to` may be `values`. It reads and writes up to a vector's worth beyond them. */
static void sum_threes(const float *values, int64_t count, float *to)
{
    for (int64_t i = 0; i < count; i += F32_LANES, values += (int64_t)3 * F32_LANES) {
        const vf32 a = vf32_load(values), b = vf32_load(values + F32_LANES),
                   c = vf32_load(values + (int64_t)2 * F32_LANES);
        vf32_store(to + i, OF_RANK(a, b, c, 0) + OF_RANK(a, b, c, 1) + OF_RANK(a, b, c, 2));
    }
}

/* Leaves `count` sums, each of `run` neighbours, in `to`, and up to a vector beyond. `run` is a
 * power of two or three times one. */
static void sum_across(float *values, int64_t run, int64_t count, float *to)
{
    if (run == 1)
        memcpy(to, values, sizeof *to * (size_t)count);
    for (; run % 2 == 0; run /= 2)
        for (int64_t i = 0; i < count * run / 2; i += F32_LANES)
            vf32_store((run == 2 ? to : values) + i,
                       sum_pairs(vf32_load(values + 2 * i), vf32_load(values + 2 * i + F32_LANES)));
    if (run == 3)
        sum_threes(values, count, to);
}

PXI_INLINE void add_pixels(pxh_type type, int64_t step, int64_t channels, const void *samples,
                           int64_t count, float *restrict sums)
{
    for (int64_t x = 0; x < count; x++) {
        pxi_channel_sum sum = {pxi_sample(samples, x * step, type), 0};
        for (int64_t c = 1; c < channels; c++)
            sum = pxi_add_channel(sum, pxi_sample(samples, x * step + c, type));
        sums[x] += (float)pxi_total_of_channels(sum);
    }
}

PXI_INLINE void add_float_row(pxh_type type, const pxh_image *packed, int64_t y, int64_t count,
                              float *sums)
{
    const int64_t step = pxi_sample_step(packed), channels = packed->channels;
    if (step == 3 && channels == 3)
        add_pixels(type, 3, 3, pxi_pixel_at(packed, 0, y), count, sums);
    else if (step == 4 && channels == 3)
        add_pixels(type, 4, 3, pxi_pixel_at(packed, 0, y), count, sums);
    else if (step == 2)
        add_pixels(type, 2, 2, pxi_pixel_at(packed, 0, y), count, sums);
    else
        add_pixels(type, step, channels, pxi_pixel_at(packed, 0, y), count, sums);
}

/* If so they are added first, as a pxi_channel_sum. */
static bool channels_may_cancel(const pxh_image *packed)
{
    return pxi_type_is_float(packed->type) && packed->channels > 1;
}

static void sum_float_rows(const pxh_image *packed, int64_t top, int64_t rows, int64_t count,
                           float *sums)
{
    memset(sums, 0, sizeof *sums * (size_t)count);
    for (int64_t y = top; y < top + rows; y++) {
        if (packed->type == PXH_FLOAT32)
            add_float_row(PXH_FLOAT32, packed, y, count, sums);
        else
            add_float_row(PXH_FLOAT64, packed, y, count, sums);
    }
}

/* A vector of bytes holds more than a vector of pixels; `lead` of them come before the first. Pixel
 * number `lane` starts in one word and, if it takes three bytes, may end in the next. */
#define FIRST_WORD(lane, lead) (((lead) + 3 * (lane)) / 4)
#define SECOND_WORD(lane, lead) (((lead) + 3 * (lane) + 2) / 4)
#define FIRST_PICKS(lane, unused) (0x010101U << 8 * (3 * (lane) % 4))
#define SECOND_PICKS(lane, unused) (uint32_t)(UINT64_C(0x010101) << 8 * (3 * (lane) % 4) >> 32)
#define ADD_THREES(sums, words, lead)                                                              \
    vi32_dot_bytes(                                                                                \
        vi32_dot_bytes(sums, (vu8)SHUFFLE(vi32, words, words, EACH_F32_LANE(FIRST_WORD, lead)),    \
                       (vi8)(vu32){EACH_F32_LANE(FIRST_PICKS, 0)}),                                \
        (vu8)SHUFFLE(vi32, words, words, EACH_F32_LANE(SECOND_WORD, lead)),                        \
        (vi8)(vu32){EACH_F32_LANE(SECOND_PICKS, 0)})

/* The channel sums of a vector of pixels, down `rows` rows. It reads either no byte before them or,
 * if `reads_back`, none after. */
PXI_INLINE vf32 sum_colour_vector(int64_t step, bool reads_back, const uint8_t *pixels,
                                  int64_t stride, int64_t rows)
{
    const int64_t lead = !reads_back ? 0 : step == 4 ? 1 : F32_LANES;
    vi32 sums = vi32_splat(3 * DOT_PIXEL_BIAS * (int32_t)rows);
    for (int64_t y = 0; y < rows; y++) {
        const vi32 words = vi32_load(pixels + y * stride - lead);
        sums = step == 4 ? vi32_dot_bytes(sums, (vu8)words, (vi8)vu32_splat(0x010101U << 8 * lead))
               : reads_back ? ADD_THREES(sums, words, F32_LANES)
                            : ADD_THREES(sums, words, 0);
    }
    return __builtin_convertvector(sums, vf32);
}

PXI_INLINE void sum_colour_rows(int64_t step, const pxh_image *packed, int64_t top, int64_t rows,
                                int64_t count, float *sums)
{
    const uint8_t *pixels = (const uint8_t *)pxi_pixel_at(packed, 0, top);
    const int64_t stride = packed->row_stride;
    vf32_store(sums, sum_colour_vector(step, false, pixels, stride, rows));
    for (int64_t next = F32_LANES; next < count; next += F32_LANES) {
        const int64_t x = pxi_min(next, count - F32_LANES);
        vf32_store(sums + x, sum_colour_vector(step, true, pixels + x * step, stride, rows));
    }
}

/* For the kinds of pixel whose channels are summed ahead of their rows; else false. */
static bool sum_pixel_by_pixel(const pxh_image *packed, int64_t top, int64_t rows, int64_t count,
                               float *sums)
{
    const bool is_byte_colour =
        packed->type == PXH_UINT8 && packed->channels == 3 && count >= (int64_t)2 * F32_LANES;
    if (is_byte_colour && packed->pixel_stride == 3)
        sum_colour_rows(3, packed, top, rows, count, sums);
    else if (is_byte_colour)
        sum_colour_rows(4, packed, top, rows, count, sums);
    else if (channels_may_cancel(packed))
        sum_float_rows(packed, top, rows, count, sums);
    return is_byte_colour || channels_may_cancel(packed);
}

static void sum_pixels(const pxh_image *packed, int64_t side, int64_t count, float *work,
                       float *cells)
{
    const int64_t step = pxi_sample_step(packed), channels = packed->channels;
    const int64_t samples = (count * side - 1) * step + channels;
    if (packed->type == PXH_UINT8 && side * step % 4 == 0 && (step != 3 || channels == 3)) {
        uint32_t weights = 0;
        for (int64_t i = 0; i < 4; i++)
            weights |= (uint32_t)(i % step < channels) << 8 * i;
        sum_quads(packed, side, samples, weights, side * step == 4 ? cells : work);
        if (side * step > 4)
            sum_across(work, side * step / 4, count, cells);
        return;
    }
    const int64_t pairs = side * step / 2; /* in a cell's row */
    if (pxh_type_size(packed->type) <= 2 && channels == step && count * pairs >= VECTOR_BYTES / 2) {
        float *sums = pairs == 1 ? cells : work;
        if (packed->type == PXH_UINT8)
            sum_byte_pairs(packed, count * pairs, sums);
        else if (packed->type == PXH_INT16)
            sum_short_pairs(true, packed, side, count * pairs, sums);
        else
            sum_short_pairs(false, packed, side, count * pairs, sums);
        if (pairs > 1)
            sum_across(work, pairs, count, cells);
        return;
    }
    if (sum_pixel_by_pixel(packed, 0, side, count * side, work)) {
        sum_across(work, side, count, cells);
        return;
    }
    PXI_FOR_PIXEL_TYPE(packed->type, sum_down, packed, side, samples, work);
    if (step == 4 && channels == 3)
        sum_runs(4, 3, count * side, work);
    else if (channels < step)
        sum_runs(step, channels, count * side, work);
    sum_across(work, channels < step ? side : side * step, count, cells);
}

PXI_INLINE void convert_samples(pxh_type type, const void *samples, int64_t count,
                                float *restrict values)
{
    enum { CHUNK = 64 };
    for (int64_t next = 0; count >= CHUNK && next < count; next += CHUNK)
        for (int64_t start = pxi_min(next, count - CHUNK), i = 0; i < CHUNK; i++)
            values[start + i] = sample_as_float(samples, start + i, type);
    for (int64_t i = 0; count < CHUNK && i < count; i++)
        values[i] = sample_as_float(samples, i, type);
}

static void sum_channels(const pxh_image *packed, int64_t y, float *sums)
{
    enum { ROWS_AHEAD = 6 };
    pxi_prefetch_rows(packed, y + ROWS_AHEAD, y + ROWS_AHEAD + 1);
    if (sum_pixel_by_pixel(packed, y, 1, packed->width, sums))
        return;
    const int64_t step = pxi_sample_step(packed), channels = packed->channels;
    PXI_FOR_PIXEL_TYPE(packed->type, convert_samples, pxi_pixel_at(packed, 0, y),
                       (packed->width - 1) * step + channels, sums);
    if (step == 3 && channels == 3)
        sum_threes(sums, packed->width, sums);
    else if (step == 4 && channels == 3)
        sum_runs(4, 3, packed->width, sums);
    else if (step > 1)
        sum_runs(step, channels, packed->width, sums);
}

/* It reads and writes up to a vector beyond the rows. */
static void sum_cells(const float *upper, const float *lower, int64_t count, float *cells)
{
    for (int64_t i = 0; i < count; i += F32_LANES) {
        const int64_t left = 2 * i, right = left + F32_LANES;
        vf32_store(cells + i, sum_pairs(vf32_load(upper + left) + vf32_load(lower + left),
                                        vf32_load(upper + right) + vf32_load(lower + right)));
    }
}

const pxi_cells_kernels PXI_KERNEL_TABLE(cells) = {sum_pixels, sum_channels, sum_cells};
