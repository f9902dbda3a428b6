/* The direct engine, for bytes: exact sums by dot products with t - 128 and with the mask. */
#include "cpu/dense/kernels/direct.h"
#include "cpu/dense/tile.h"

enum { TEMPLATE_PIVOT = 128 };

typedef struct operands {
    pxi_byte_weights planes[PXH_MAX_CHANNELS], mask;
} operands;

/* Plane -1 is the mask. */
static pxh_status lay_out_weights(pxh_context *context, const pxi_pattern *pattern, int plane,
                                  pxi_byte_weights *weights)
{
    const int64_t width = pattern->pixels.width, height = pattern->pixels.height;
    const int64_t in_word = PXI_KERNELS(context->isa, direct)->weights_in_word;
    const int64_t pitch = pxi_round_up(width, in_word), planes = pattern->scoring.planes;
    const uint8_t *pixels = pattern->pixels.data;
    int16_t *rows = NULL;
    PXI_TAKE(rows, &context->scratch, height * pitch);
    memset(rows, 0, sizeof *rows * (size_t)(height * pitch));
    for (int64_t y = 0; y < height; y++) {
        int16_t *restrict row = rows + y * pitch;
        for (int64_t x = 0; plane >= 0 && planes == 1 && x < width; x++)
            row[x] = (int16_t)(pixels[y * width + x] - TEMPLATE_PIVOT);
        for (int64_t x = 0; plane >= 0 && planes > 1 && x < width; x++)
            row[x] = (int16_t)(pixels[(y * width + x) * planes + plane] - TEMPLATE_PIVOT);
        for (int64_t x = 0; pattern->mask && x < width; x++)
            row[x] = (int16_t)(!pattern->mask[y * width + x] ? 0 : plane < 0 ? 1 : row[x]);
    }
    for (int64_t i = 0; in_word == 4 && i < height * pitch; i++)
        ((int8_t *)rows)[i] = (int8_t)rows[i];
    const int64_t count = pattern->scoring.pixels;
    *weights = (pxi_byte_weights){rows, pitch / in_word, height,
                                  plane < 0 ? count
                                            : pattern->scoring.sum[plane] - TEMPLATE_PIVOT * count};
    return PXH_OK;
}

static pxh_status prepare(pxh_context *context, const pxh_template *templ, const pxi_plan *plan,
                          const void **shared)
{
    (void)plan;
    operands *made = NULL;
    PXI_TAKE(made, &context->scratch, 1);
    *shared = made;
    for (int plane = 0; plane < templ->pattern.scoring.planes; plane++)
        PXI_TRY(lay_out_weights(context, &templ->pattern, plane, &made->planes[plane]));
    return templ->pattern.mask ? lay_out_weights(context, &templ->pattern, -1, &made->mask)
                               : PXH_OK;
}

static pxh_status start_pass(const void *shared, pxi_tile *tile)
{
    (void)shared;
    const pxh_template *templ = tile->templ;
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const int64_t greatest = UINT8_MAX * templ->channels / scoring->planes;
    tile->block_rows = PXI_DIRECT_ROWS;
    tile->clip = INFINITY;
    tile->frame = (pxi_frame){
        .scale = 1,
        .template_pivot = {TEMPLATE_PIVOT, TEMPLATE_PIVOT, TEMPLATE_PIVOT, TEMPLATE_PIVOT},
        .most_squares = (double)(scoring->pixels * scoring->planes * greatest * greatest),
    };
    if (!templ->pattern.mask)
        return PXH_OK;

    pxh_image *digits = NULL;
    char *bytes = NULL;
    PXI_TAKE(digits, tile->scratch, 1);
    PXI_TAKE(bytes, tile->scratch, pxi_square_digits(templ) * tile->pixels.channel_stride);
    *digits = tile->pixels;
    digits->channels = pxi_square_digits(templ);
    digits->data = memset(bytes, 0, (size_t)(digits->channels * digits->channel_stride));
    PXI_KERNELS(tile->isa, samples)->square_bytes(&tile->pixels, digits);
    tile->state = digits;
    return PXH_OK;
}

static void correlate(const pxi_tile *tile, const pxh_image *planar, int64_t channel, int64_t y,
                      const pxi_byte_weights *weights, double factor, bool is_first, double *sums)
{
    const char *pixels = pxi_pixel_at(planar, 0, y) + channel * planar->channel_stride;
    PXI_KERNELS(tile->isa, direct)
        ->correlate((const uint8_t *)pixels, planar->row_stride, weights, tile->width, factor,
                    is_first, sums, tile->sums.pitch);
}

static void sum_rows(const void *shared, pxi_tile *tile, int64_t y)
{
    const operands *weights = shared;
    const bool is_glyph = tile->templ->pattern.scoring.is_glyph;
    for (int64_t c = 0; c < tile->pixels.channels; c++)
        correlate(tile, &tile->pixels, c, y, &weights->planes[is_glyph ? 0 : c], 1, c == 0,
                  tile->sums.cross);
    if (!tile->templ->pattern.mask)
        return;
    const pxh_image *digits = tile->state;
    for (int64_t c = 0; c < tile->pixels.channels; c++)
        correlate(tile, &tile->pixels, c, y, &weights->mask, 1, true, tile->sums.sum[c]);
    for (int64_t digit = 0; digit < digits->channels; digit++)
        correlate(tile, digits, digit, y, &weights->mask, (double)(1 << 8 * digit), digit == 0,
                  tile->sums.squares);
}

static void sum_words(const void *shared, pxi_tile *tile, int64_t y, uint32_t *crosses,
                      int64_t pitch)
{
    for (int64_t c = 0; c < tile->pixels.channels; c++)
        PXI_KERNELS(tile->isa, direct)
            ->correlate_words((const uint8_t *)pxi_pixel_at(&tile->pixels, 0, y) +
                                  c * tile->pixels.channel_stride,
                              tile->pixels.row_stride, &((const operands *)shared)->planes[c],
                              tile->width, c == 0, crosses, pitch);
}

const pxi_engine pxi_direct_engine = {prepare, start_pass, NULL, sum_rows, sum_words};
