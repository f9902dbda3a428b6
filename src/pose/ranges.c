/* Checking and clipping `angle` and `scale`. */
#include "pose/matcher.h"
#include "pose/model/model.h"

/* Scales are clipped to where the template keeps this many pixels, or all that it has. */
enum { LEAST_PIXELS = 64, LEAST_SIDE = 2 };

static pxh_status check_range(const pxh_range *range, const char *name, const char *hint)
{
    if (!isfinite(range->low) || !isfinite(range->high))
        return PXI_FAIL(PXH_ERROR_VALUE, "the %s range (%g, %g) is not finite", name, range->low,
                        range->high);
    if (range->low > range->high)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the %s range (%g, %g) is reversed: give the low end first%s", name,
                        range->low, range->high, hint);
    return PXH_OK;
}

/* Moves the range by whole turns, so that a float holds its angles well. */
static pxh_status set_angle(pxh_range given, pxh_template *templ)
{
    PXI_TRY(check_range(&given, "angle", ", as in (170, 190) to cross 180 degrees"));
    const double low = remainder(given.low, 360);
    templ->angle = given.high - given.low >= 360 ? (pxh_range){-180, 180}
                   : low == given.low            ? given
                                                 : (pxh_range){low, low + (given.high - given.low)};
    return PXH_OK;
}

static pxh_status set_scale(pxh_range given, pxh_template *templ)
{
    PXI_TRY(check_range(&given, "scale", ""));
    if (given.low < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "the scale range (%g, %g) is negative", given.low,
                        given.high);
    if (given.low > PXH_MAX_SCALE)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the scale range starts at %g; the limit is %d", given.low,
                        PXH_MAX_SCALE);
    const double least = fmin(1, fmax(sqrt(LEAST_PIXELS / (double)templ->pattern.scoring.pixels),
                                      LEAST_SIDE / (double)pxi_min(templ->width, templ->height)));
    if (given.high < least)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "at scale %g the template shrinks to too few pixels to match; the least "
                        "scale for it is %.3g",
                        given.high, least);
    templ->scale = (pxh_range){fmax(given.low, least), fmin(given.high, PXH_MAX_SCALE)};
    return PXH_OK;
}

pxh_status pxi_prepare_poses(pxh_context *context, const pxh_template_options *options,
                             pxh_template *templ)
{
    const pxh_method method = options->method;
    if (!options->angle && !options->scale)
        return PXH_OK;
    PXI_TRY(set_angle(options->angle ? *options->angle : (pxh_range){0, 0}, templ));
    PXI_TRY(set_scale(options->scale ? *options->scale : (pxh_range){1, 1}, templ));
    if (method == PXH_CCOEFF || method == PXH_CCORR || method == PXH_MOMENTS)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "method %s does not peak where a copy lies, so it cannot take an angle or "
                        "scale: use zncc, ncc, ssd or ssd_normed",
                        pxh_method_name(method));
    if (!(templ->pattern.scoring.variance > 0))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the template has one colour, so it shows no angle or scale: include some "
                        "of its surroundings");
    if (templ->pattern.scoring.pixels < 9 || pxi_min(templ->width, templ->height) < LEAST_SIDE)
        return PXI_FAIL(PXH_ERROR_VALUE, "the template is too small to turn or scale: it needs 9 "
                                         "pixels, in at least 2 rows and 2 columns");
    templ->has_poses = true;
    const pxi_model *model = NULL;
    return pxi_template_model(context, templ, &model);
}
