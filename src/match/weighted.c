/* pxh_weighted_map's arguments, and the template's side of its sums. */
#include "match/weighted.h"

#include <inttypes.h>

#include "core/image.h"
#include "match/map.h"

static pxh_status load_channel(pxh_context *context, const pxh_image *from, int64_t channel,
                               double *to)
{
    const pxh_form form = {.type = PXH_FLOAT64, .colours = 1};
    const pxh_image source = pxi_channels(from, pxi_min(channel, from->channels - 1), 1);
    const pxh_image target = pxh_image_view(to, from->width, from->height, 1, PXH_FLOAT64);
    return pxh_convert(context, &source, &form, &form, &target);
}

static pxh_status load_planes(pxh_context *context, const pxh_image *pixels,
                              const pxh_image *weights, pxi_weighted *work)
{
    const int64_t area = work->width * work->height;
    for (int64_t c = 0; c < work->channels; c++) {
        pxi_weighted_plane *each = &work->planes[c];
        PXI_TAKE(each->weights, &context->scratch, area);
        PXI_TAKE(each->values, &context->scratch, area);
        PXI_TRY(load_channel(context, weights, c, each->weights));
        PXI_TRY(load_channel(context, pixels, c, each->values));
        for (int64_t i = 0; i < area; i++) {
            if (!pxi_type_is_float(weights->type))
                each->weights[i] = each->weights[i] != 0;
            if (!(each->weights[i] >= 0 && each->weights[i] < INFINITY))
                return PXI_FAIL(PXH_ERROR_VALUE, "the mask holds %g; weights must be 0 or more",
                                each->weights[i]);
        }
    }
    return PXH_OK;
}

/* Marks the pixels that count in any channel, and returns whether that is all there is to it. */
static bool find_support(pxi_weighted *work, uint8_t *support)
{
    bool is_binary = true;
    for (int64_t i = 0; i < work->width * work->height; i++) {
        bool has_nan = false;
        support[i] = 0;
        for (int64_t c = 0; c < work->channels; c++) {
            has_nan |= isnan(work->planes[c].values[i]);
            support[i] |= work->planes[c].weights[i] > 0;
        }
        support[i] &= !has_nan;
        for (int64_t c = 0; c < work->channels; c++) {
            work->planes[c].weights[i] *= support[i];
            is_binary &= work->planes[c].weights[i] == support[i];
        }
    }
    return is_binary;
}

static void choose_pivot(const pxi_weighted *work, pxi_weighted_plane *each)
{
    const int64_t area = work->width * work->height;
    for (int64_t i = 0; i < area; i++) {
        each->anchor = each->weight_sum > 0 ? each->anchor : i;
        each->weight_sum += each->weights[i] * work->weight_scale;
    }
    if (each->weight_sum == 0 || !pxi_is_centred(work->method))
        return;
    each->per_weight = work->weight_scale / each->weight_sum;
    const double anchor = each->values[each->anchor];
    double mean = 0;
    for (int64_t i = 0; i < area; i++) {
        const double share = each->weights[i] * work->weight_scale / each->weight_sum;
        mean += share > 0 ? share * (each->values[i] - anchor) : 0;
    }
    each->pivot = anchor + mean;
    each->residue = anchor - each->pivot + mean;
}

/* Returns the greatest m v under the weights' scale. */
static double centre_plane(const pxi_weighted *work, pxi_weighted_plane *each)
{
    double peak = 0;
    choose_pivot(work, each);
    for (int64_t i = 0; i < work->width * work->height; i++) {
        const double weight = each->weights[i];
        each->values[i] = weight > 0 ? each->values[i] - each->pivot - each->residue : 0;
        each->square_weight_sum += weight * weight;
        each->value_sum += weight * weight * each->values[i];
        peak = fmax(peak, fabs(weight * work->weight_scale * each->values[i]));
    }
    return peak;
}

static void sum_planes(pxi_weighted *work)
{
    const int64_t area = work->width * work->height;
    double heaviest = 0, peak = 0;
    for (int64_t c = 0; c < work->channels; c++)
        for (int64_t i = 0; i < area; i++)
            heaviest = fmax(heaviest, work->planes[c].weights[i]);
    work->weight_scale = pxi_scale_for(heaviest) / 2;
    for (int64_t c = 0; c < work->channels; c++)
        peak = fmax(peak, centre_plane(work, &work->planes[c]));
    work->value_scale = pxi_scale_for(peak);
    for (const pxi_weighted_plane *each = work->planes; each < work->planes + work->channels;
         each++) {
        for (int64_t i = 0; i < area; i++) {
            const double term =
                each->weights[i] * work->weight_scale * each->values[i] * work->value_scale;
            work->scaled_energy += term * term;
        }
    }
}

static pxh_status apply_weights(pxh_context *context, const pxh_image *image, pxi_weighted *work,
                                const pxh_template *plain, const pxh_image *map)
{
    pxh_image view;
    PXI_TRY(pxi_check_map_call(context, image, plain, map, &view));
    sum_planes(work);
    return pxi_cpu_weighted_map(context, &view, work, plain, map);
}

static pxh_status weigh(pxh_context *context, const pxh_image *image, const pxh_image *pixels,
                        const pxh_image *weights, const pxh_image *map, pxi_weighted *work)
{
    pxh_image support;
    PXI_TRY(load_planes(context, pixels, weights, work));
    PXI_TRY(pxi_scratch_image(context, work->width, work->height, 1, PXH_UINT8, &support));
    const bool is_binary = find_support(work, support.data);

    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = work->method;
    options.alpha = PXH_ALPHA_NONE;
    options.mask = &support;
    pxh_template *plain = NULL;
    PXI_TRY(pxh_template_create(context, pixels, &options, &plain));
    const pxh_status status = is_binary ? pxh_score_map(context, image, plain, map)
                                        : apply_weights(context, image, work, plain, map);
    pxh_template_destroy(plain);
    return status;
}

static pxh_status check_weights(const pxh_image *weights, const pxh_image *pixels)
{
    PXI_TRY(pxi_check_pixels(pixels, "the template"));
    PXI_TRY(pxi_check_view(weights, "the mask"));
    if (pixels->width * pixels->height > PXH_MAX_TEMPLATE_PIXELS)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the template is past the limit of %" PRId64 " pixels",
                        PXH_MAX_TEMPLATE_PIXELS);
    if (weights->width != pixels->width || weights->height != pixels->height ||
        (weights->channels != 1 && weights->channels != pixels->channels))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the mask is %" PRId64 "x%" PRId64 "x%" PRId64
                        " but must be the template's %" PRId64 "x%" PRId64
                        ", with one channel or all of its %" PRId64,
                        weights->width, weights->height, weights->channels, pixels->width,
                        pixels->height, pixels->channels);
    return PXH_OK;
}

pxh_status pxh_weighted_map(pxh_context *context, const pxh_image *image, const pxh_image *pixels,
                            const pxh_image *weights, pxh_method method, const pxh_image *map)
{
    PXI_REQUIRE(context);
    PXI_TRY(check_weights(weights, pixels));
    if (!(pxi_is_product(method) || pxi_is_distance(method)) || context->device != PXH_DEVICE_CPU)
        return PXI_FAIL(PXH_ERROR_VALUE, "weights serve OpenCV's six methods, on the CPU");
    pxi_weighted work = {.method = method,
                         .width = pixels->width,
                         .height = pixels->height,
                         .channels = pixels->channels};
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, weigh(context, image, pixels, weights, map, &work));
}
