/* Finds whether integer sums fit their type: from the pixels' type if it can, and else from the
 * pixels. */
#include "primitives/fit.h"

#include "core/image.h"
#include "primitives/primitives.h"

typedef __int128 wide;

/* How large the terms of a sum can be, and how many there are. */
typedef struct summation {
    pxh_type type; /* of the result */
    double count;
    bool has_moments;
    double longest_side;
} summation;

static wide read_integer(const pxh_image *image, int64_t x, int64_t y, int64_t channel)
{
    const char *at = pxi_pixel_at(image, x, y) + channel * image->channel_stride;
    switch (image->type) {
#define READ(type, Element)                                                                        \
    case type: {                                                                                   \
        Element value;                                                                             \
        memcpy(&value, at, sizeof value);                                                          \
        return value;                                                                              \
    }
        PXI_EACH_INTEGER_TYPE(READ)
#undef READ
    default: return *at != 0;
    }
}

static bool surely_fits(const summation *sums, pxh_range values)
{
    const double peak = fmax(-values.low, values.high);
    if (sums->type == PXH_UINT32)
        return values.low >= 0 && peak * sums->count <= UINT32_MAX;
    const double weight = sums->has_moments ? fmax(peak, sums->longest_side) : 1;
    return peak * weight * sums->count < 0x1.ffffp62;
}

static pxh_range range_of_type(pxh_type type)
{
    const double span = type == PXH_BOOL ? 2 : ldexp(1, 8 * (int)pxh_type_size(type));
    return pxi_type_is_signed(type) ? (pxh_range){-span / 2, span / 2} : (pxh_range){0, span - 1};
}

static pxh_status measure_range(pxh_context *context, const pxh_image *image, pxh_range *values)
{
    pxh_image extremes;
    PXI_TRY(pxi_scratch_image(context, 1, 1, image->channels, image->type, &extremes));
    *values = (pxh_range){0, 0};
    const int reductions = pxi_type_is_signed(image->type) ? 2 : 1;
    for (int i = 0; i < reductions; i++) {
        PXI_TRY(pxh_block_reduce(context, image, image->width, image->height,
                                 i == 0 ? PXH_REDUCE_MAX : PXH_REDUCE_MIN, &extremes));
        for (int64_t channel = 0; channel < image->channels; channel++) {
            const double value = (double)read_integer(&extremes, 0, 0, channel);
            *values = (pxh_range){fmin(values->low, value), fmax(values->high, value)};
        }
    }
    return PXH_OK;
}

/* Sets `host` to the image in host memory if its sums are in doubt, and else to an empty one. */
static pxh_status find_doubt(pxh_context *context, const pxh_image *image, const summation *sums,
                             pxh_image *host)
{
    *host = (pxh_image){0};
    if (pxi_type_is_float(image->type) || surely_fits(sums, range_of_type(image->type)))
        return PXH_OK;
    pxh_range values;
    PXI_TRY(measure_range(context, image, &values));
    if (surely_fits(sums, values))
        return PXH_OK;
    *host = *image;
    if (image->memory == PXH_MEMORY_HOST)
        return PXH_OK;
    PXI_TRY(pxi_scratch_image(context, image->width, image->height, image->channels, image->type,
                              host));
    return pxh_copy(context, image, host);
}

/* Once in many elements, whatever their shape. */
static pxh_status poll_seldom(pxh_context *context, int64_t *count)
{
    return ++*count % (1 << 20) ? PXH_OK : pxi_poll_interrupt(context);
}

static pxh_status check_sum(wide sum, pxh_type type)
{
    if (type == PXH_UINT32 ? sum >= 0 && sum <= UINT32_MAX : sum >= INT64_MIN && sum <= INT64_MAX)
        return PXH_OK;
    return PXI_FAIL(PXH_ERROR_VALUE, "a sum reaches %.10g, which does not fit in %s: %s",
                    (double)sum, pxh_type_name(type),
                    type == PXH_UINT32 ? "use int64" : "convert the image to float64");
}

pxh_status pxi_check_total(uint64_t total)
{
    return check_sum(total, PXH_UINT32);
}

static wide term_at(const pxh_image *image, int64_t x, int64_t y, int64_t channel, int term)
{
    const wide value = read_integer(image, x, y, channel);
    const wide weights[] = {1, value, x, y};
    return value * weights[term];
}

/* A value is checked before it is squared, so that 128 bits hold the square. */
static pxh_status check_table(pxh_context *context, const pxh_image *image, int64_t channel,
                              int term, pxh_type type, wide *columns)
{
    memset(columns, 0, (size_t)image->width * sizeof *columns);
    int64_t seen = 0;
    for (int64_t y = 0; y < image->height; y++) {
        wide row = 0;
        for (int64_t x = 0; x < image->width; x++) {
            if (term == PXI_TERM_SQUARE)
                PXI_TRY(check_sum(read_integer(image, x, y, channel), type));
            row += term_at(image, x, y, channel, term);
            columns[x] += row;
            PXI_TRY(check_sum(columns[x], type));
            PXI_TRY(poll_seldom(context, &seen));
        }
    }
    return PXH_OK;
}

pxh_status pxi_check_tables_fit(pxh_context *context, const pxh_image *image, int count,
                                pxh_type type, bool *must_check_total)
{
    const summation sums = {type, (double)image->width * (double)image->height, count > 1,
                            (double)pxi_max(image->width, image->height)};
    *must_check_total = type == PXH_UINT32 && pxh_type_size(image->type) <= 2 &&
                        !pxi_type_is_signed(image->type) &&
                        !surely_fits(&sums, range_of_type(image->type));
    if (*must_check_total)
        return PXH_OK;
    pxh_image host;
    PXI_TRY(find_doubt(context, image, &sums, &host));
    if (pxi_image_is_empty(&host))
        return PXH_OK;
    wide *columns = NULL;
    PXI_TAKE(columns, &context->scratch, host.width);
    for (int64_t channel = 0; channel < host.channels; channel++)
        for (int term = 0; term < count; term++)
            PXI_TRY(check_table(context, &host, channel, term, type, columns));
    return PXH_OK;
}

pxh_status pxi_check_row_sums_fit(pxh_context *context, const pxh_image *image)
{
    const summation sums = {.type = PXH_INT64, .count = (double)image->width};
    pxh_image host;
    PXI_TRY(find_doubt(context, image, &sums, &host));
    int64_t seen = 0;
    for (int64_t y = 0; y < host.height; y++) {
        for (int64_t channel = 0; channel < host.channels; channel++) {
            wide sum = 0;
            for (int64_t x = 0; x < host.width; x++) {
                sum += read_integer(&host, x, y, channel);
                PXI_TRY(check_sum(sum, PXH_INT64));
                PXI_TRY(poll_seldom(context, &seen));
            }
        }
    }
    return PXH_OK;
}

static pxh_status check_block(pxh_context *context, const pxh_image *block, int64_t *seen)
{
    for (int64_t channel = 0; channel < block->channels; channel++) {
        wide sum = 0;
        for (int64_t y = 0; y < block->height; y++) {
            for (int64_t x = 0; x < block->width; x++) {
                sum += read_integer(block, x, y, channel);
                PXI_TRY(poll_seldom(context, seen));
            }
        }
        PXI_TRY(check_sum(sum, PXH_INT64));
    }
    return PXH_OK;
}

pxh_status pxi_check_block_sums_fit(pxh_context *context, const pxh_image *image,
                                    int64_t block_width, int64_t block_height)
{
    const summation sums = {.type = PXH_INT64, .count = (double)block_width * (double)block_height};
    pxh_image host;
    PXI_TRY(find_doubt(context, image, &sums, &host));
    const pxh_rect whole = {0, 0, host.width, host.height};
    int64_t seen = 0;
    for (int64_t y = 0; y < host.height; y += block_height) {
        for (int64_t x = 0; x < host.width; x += block_width) {
            const pxh_image block = pxi_crop(
                &host, pxi_rect_intersect(whole, pxi_rect(x, y, block_width, block_height)));
            PXI_TRY(check_block(context, &block, &seen));
        }
    }
    return PXH_OK;
}
