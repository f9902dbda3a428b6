/* The kernels of luma.h. Most are plain loops, which the compiler turns into vectors. */
#include "copies/kernels/luma.h"

#include "core/simd/simd.h"

PXI_INLINE void convert_run(pxh_type type, const char *restrict samples, int64_t count,
                            pxi_grey_levels levels, uint8_t *restrict bytes)
{
    const int64_t size = type == PXH_FLOAT64 ? 8 : type == PXH_FLOAT32 ? 4 : 2;
    for (int64_t i = 0; i < count; i++)
        bytes[i] = pxi_level_byte(pxi_grey_level(levels, pxi_element(type, samples + i * size)));
}

PXI_INLINE void convert_pixels(pxh_type type, const pxh_image *image, pxi_grey_levels levels,
                               int64_t y, uint8_t *bytes)
{
    for (int64_t x = 0; x < image->width; x++)
        for (int64_t c = 0; c < image->channels; c++)
            *bytes++ = pxi_byte_at(type, image, levels, pxi_pixel_at(image, x, y), c);
}

/* A row as bytes with the channels side by side, and `step` of them a pixel. */
static const uint8_t *row_of_bytes(const pxh_image *image, pxi_grey_levels levels, int64_t y,
                                   uint8_t *work, int64_t *step)
{
    const int64_t size = (int64_t)pxh_type_size(image->type);
    const char *row = pxi_pixel_at(image, 0, y);
    *step = image->pixel_stride / size;
    const bool is_run = (image->channel_stride == size || image->channels == 1) &&
                        *step * size == image->pixel_stride &&
                        (*step == image->channels || (*step == 4 && image->channels == 3));
    if (is_run && image->type == PXH_UINT8)
        return (const uint8_t *)row;
    if (is_run) {
        PXI_FOR_PIXEL_TYPE(image->type, convert_run, row,
                           (image->width - 1) * *step + image->channels, levels, work);
    } else {
        PXI_FOR_PIXEL_TYPE(image->type, convert_pixels, image, levels, y, work);
        *step = image->channels;
    }
    return work;
}

/* Calls a loop with its layout as constants. */
#define FOR_LAYOUT(step, channels, loop, ...)                                                      \
    ((step) == 1       ? loop(1, 1, __VA_ARGS__)                                                   \
     : (step) == 2     ? loop(2, 2, __VA_ARGS__)                                                   \
     : (step) == 3     ? loop(3, 3, __VA_ARGS__)                                                   \
     : (channels) == 3 ? loop(4, 3, __VA_ARGS__)                                                   \
                       : loop(4, 4, __VA_ARGS__))

#if VECTOR_BYTES > 16
#define WORD_OF_PIXEL(lane, step) ((lane) * (step) / 4)
#define BIT_OF_PIXEL(lane, step) ((lane) * (step) % 4 * 8)

/* The luma of F32_LANES pixels of three channels. It reads less than half as many beyond them. */
PXI_INLINE vu32 mix_vector(int64_t step, const uint8_t *pixels)
{
    const vu32 words = vu32_load(pixels);
    if (step == 4)
        return (vu32)vu8_average(vu8_average((vu8)words, (vu8)(words >> 16)), (vu8)(words >> 8)) &
               255;
    const vu32 mixed =
        (vu32)vu8_average(vu8_average((vu8)words, vu8_load(pixels + 2)), vu8_load(pixels + 1));
    return SHUFFLE(vi32, mixed, mixed, EACH_F32_LANE(WORD_OF_PIXEL, 3)) >>
               (vu32){EACH_F32_LANE(BIT_OF_PIXEL, 3)} &
           255;
}

/* Compilers part the channels first, which takes twice as long. Returns how many it has mixed. */
PXI_INLINE int64_t mix_vectors(int64_t step, const uint8_t *pixels, int64_t count, uint8_t *luma)
{
    const int64_t end = count - (step == 4 ? 1 : F32_LANES / 2);
    if (end < VECTOR_BYTES)
        return 0;
    for (int64_t next = 0; next < end; next += VECTOR_BYTES) {
        const int64_t x = pxi_min(next, end - VECTOR_BYTES);
        vu32 words[4];
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4; i++)
            words[i] = mix_vector(step, pixels + (x + i * F32_LANES) * step);
        vu8_store(luma + x, vu8_narrow(words));
    }
    return end;
}
#else
#define mix_vectors(...) 0
#endif

PXI_INLINE void mix_luma(int64_t step, int64_t channels, const uint8_t *restrict pixels,
                         int64_t count, uint8_t *restrict luma)
{
    for (int64_t x = channels == 3 ? mix_vectors(step, pixels, count, luma) : 0; x < count; x++)
        luma[x] = pxi_binomial(pixels[x * step], pixels[x * step + pxi_middle_channel(channels)],
                               pixels[x * step + channels - 1]);
}

static void luma_row(const pxh_image *image, pxi_grey_levels levels, int64_t y, uint8_t *work,
                     uint8_t *luma)
{
    int64_t step = 0;
    const uint8_t *pixels = row_of_bytes(image, levels, y, work, &step);
    FOR_LAYOUT(step, image->channels, mix_luma, pixels, image->width, luma);
}

PXI_INLINE void measure_distances(int64_t step, int64_t channels, const uint8_t *restrict pixels,
                                  int64_t count, pxi_ink ink, uint8_t *restrict distances)
{
    for (int64_t x = 0; x < count; x++) {
        uint8_t distance = 0;
        for (int64_t c = 0; c < channels; c++) {
            const uint8_t a = pixels[x * step + c], b = ink.colour[c];
            const uint8_t apart = (uint8_t)((a > b ? a : b) - (a < b ? a : b));
            distance = apart > distance ? apart : distance;
        }
        distances[x] = distance;
    }
    for (int64_t x = 0; x < count; x++)
        distances[x] = pxi_ink_root(distances[x]);
}

static void ink_distance_row(const pxh_image *image, const pxi_ink *ink, int64_t y, uint8_t *work,
                             uint8_t *distances)
{
    int64_t step = 0;
    const uint8_t *pixels = row_of_bytes(image, ink->levels, y, work, &step);
    FOR_LAYOUT(step, image->channels, measure_distances, pixels, image->width, *ink, distances);
}

static void smooth_row(const uint8_t *const rows[3], int64_t count, uint8_t *restrict work,
                       int8_t *restrict smooth)
{
    const uint8_t *above = rows[0], *middle = rows[1], *below = rows[2];
    const int64_t whole_vectors = pxi_round_up(count, VECTOR_BYTES);
    for (int64_t x = 0; x < whole_vectors + VECTOR_BYTES; x++)
        work[x] = pxi_binomial(above[x], middle[x], below[x]);
    for (int64_t x = 0; x < whole_vectors; x++)
        smooth[x] = pxi_smooth_luma(work + x);
}

/* Lessens each lane by the number of these PXI_PAIRS_A_PASS tests that it fails. */
PXI_INLINE vi8 run_tests(const int8_t *smooth, const pxi_pair_test *tests, const vi8 *least,
                         vi8 left)
{
    for (int i = 0; i < PXI_PAIRS_A_PASS; i++)
        left += least[i] > vi8_load(smooth + tests[i].light) - vi8_load(smooth + tests[i].dark);
    return left;
}

/* A lane holds how many more tests it may fail, and is out once that is negative. Each pass keeps a
 * list of the vectors with a lane that is not, so no branch depends on the pixels. */
static int64_t test_pairs(const int8_t *smooth, int64_t count, const pxi_pair_test *given,
                          int test_count, int spare, int32_t *work, int32_t *passed)
{
    int64_t open = pxi_divide_up(count, VECTOR_BYTES);
    int32_t *starts = work;
    int8_t *lanes = (int8_t *)(work + open);
    for (int first = 0; first < test_count && open > 0; first += PXI_PAIRS_A_PASS) {
        pxi_pair_test tests[PXI_PAIRS_A_PASS];
        vi8 least[PXI_PAIRS_A_PASS];
        for (int i = 0; i < PXI_PAIRS_A_PASS; i++) {
            tests[i] = first + i < test_count ? given[first + i] : (pxi_pair_test){0};
            least[i] = vi8_splat(tests[i].least);
        }
        int64_t kept = 0;
        for (int64_t i = 0; i < open; i++) {
            const int32_t start = first ? starts[i] : (int32_t)(i * VECTOR_BYTES);
            const vi8 left =
                run_tests(smooth + start, tests, least,
                          first ? vi8_load(lanes + i * VECTOR_BYTES) : vi8_splat((int8_t)spare));
            starts[kept] = start;
            vi8_store(lanes + kept * VECTOR_BYTES, left);
            kept += vi32_bits((vi32)(left < 0) == -1) != (1U << F32_LANES) - 1;
        }
        open = kept;
    }
    int64_t found = 0;
    for (int64_t i = 0; i < open; i++) {
        for (int32_t lane = 0; lane < VECTOR_BYTES; lane++) {
            passed[found] = starts[i] + lane;
            found += lanes[i * VECTOR_BYTES + lane] >= 0 && starts[i] + lane < count;
        }
    }
    return found;
}

const pxi_luma_kernels PXI_KERNEL_TABLE(luma) = {luma_row, ink_distance_row, smooth_row,
                                                 test_pairs};
