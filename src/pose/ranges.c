#include "pose/ranges.h"

/* Scales are clipped to where the template keeps this many pixels, or all that it has. */
enum { LEAST_PIXELS = 64, LEAST_SIDE = 2, MOST_STRETCH = 8 };

/* In steps: a multiple that only rounding puts outside the range is within it. */
#define STEP_SLACK 1e-9

bool pxi_wants_poses(const pxh_template_options *options)
{
    return options->angle || options->scale || options->stretch || options->angle_step != 0 ||
           options->mirror;
}

static pxh_status check_range(pxh_range range, const char *name, const char *hint)
{
    if (!isfinite(range.low) || !isfinite(range.high))
        return PXI_FAIL(PXH_ERROR_VALUE, "the %s range (%g, %g) is not finite", name, range.low,
                        range.high);
    if (range.low > range.high)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the %s range (%g, %g) is reversed: give the low end first%s", name,
                        range.low, range.high, hint);
    return PXH_OK;
}

/* Narrows the range to its first and last multiples of the step. */
static pxh_status keep_multiples(double step, pxh_range *range)
{
    if (!(step > 0 && step <= 360))
        return PXI_FAIL(PXH_ERROR_VALUE, "angle_step must be over 0 and at most 360, not %g", step);
    const bool is_full = range->high - range->low >= 360;
    const double first = is_full ? 0 : ceil(range->low / step - STEP_SLACK);
    const double last =
        is_full ? ceil(360 / step - STEP_SLACK) - 1 : floor(range->high / step + STEP_SLACK);
    if (!(first <= last))
        return PXI_FAIL(PXH_ERROR_VALUE, "the angle range (%g, %g) holds no multiple of %g",
                        range->low, range->high, step);
    if (!(last - first < PXH_MAX_POSES))
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "angle_step %g gives more than %d angles: leave it out to get any angle",
                        step, PXH_MAX_POSES);
    /* A full turn takes the multiples in (-180, 180], as hits report them. */
    const double back = is_full ? last - floor(180 / step + STEP_SLACK) : 0;
    *range = (pxh_range){(first - back) * step, (last - back) * step};
    return PXH_OK;
}

/* Moves the range by whole turns, so that a float holds its angles well. */
static pxh_status set_angle(const pxh_template_options *options, pxi_ranges *ranges)
{
    pxh_range given = options->angle             ? *options->angle
                      : options->angle_step != 0 ? (pxh_range){-180, 180}
                                                 : (pxh_range){0, 0};
    PXI_TRY(check_range(given, "angle", ", as in (170, 190) to cross 180 degrees"));
    if (options->angle_step != 0)
        PXI_TRY(keep_multiples(options->angle_step, &given));
    const double low = remainder(given.low, 360);
    ranges->angle_step = options->angle_step;
    ranges->angle = given.high - given.low >= 360 ? (pxh_range){-180, 180}
                    : low == given.low            ? given
                                       : (pxh_range){low, low + (given.high - given.low)};
    return PXH_OK;
}

static pxh_status set_stretch(pxh_range given, pxi_ranges *ranges)
{
    PXI_TRY(check_range(given, "stretch", ""));
    if (given.low < 1.0 / MOST_STRETCH || given.high > MOST_STRETCH)
        return PXI_FAIL(given.low > 0 ? PXH_ERROR_LIMIT : PXH_ERROR_VALUE,
                        "the stretch range (%g, %g) must lie from 1/%d to %d", given.low,
                        given.high, MOST_STRETCH, MOST_STRETCH);
    ranges->stretch = given;
    return PXH_OK;
}

static pxh_status set_scale(pxh_range given, pxh_template *templ)
{
    PXI_TRY(check_range(given, "scale", ""));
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
    templ->ranges.scale = (pxh_range){fmax(given.low, least), fmin(given.high, PXH_MAX_SCALE)};
    return PXH_OK;
}

pxh_status pxi_set_ranges(const pxh_template_options *options, pxh_template *templ)
{
    const pxh_range one = {1, 1};
    templ->has_poses = pxi_wants_poses(options);
    templ->ranges.mirror = options->mirror;
    PXI_TRY(set_angle(options, &templ->ranges));
    PXI_TRY(set_stretch(options->stretch ? *options->stretch : one, &templ->ranges));
    return set_scale(options->scale ? *options->scale : one, templ);
}

pxi_pose_bounds pxi_bounds_of(const pxi_ranges *ranges)
{
    const pxh_range angle = ranges->angle;
    return (pxi_pose_bounds){
        angle.high - angle.low >= 360
            ? (pxh_range){-INFINITY, INFINITY}
            : (pxh_range){angle.low * (PXI_PI / 180), angle.high * (PXI_PI / 180)},
        {log(ranges->scale.low), log(ranges->scale.high)},
        {log(ranges->stretch.low), log(ranges->stretch.high)},
    };
}

int32_t pxi_stepped_angle_count(const pxi_ranges *ranges)
{
    return (int32_t)lround((ranges->angle.high - ranges->angle.low) / ranges->angle_step) + 1;
}

double pxi_stepped_angle(const pxi_ranges *ranges, int32_t index)
{
    return ranges->angle.low + index * ranges->angle_step;
}

/* Without a step, it tries every quarter of a degree and both ends of the range. */
bool pxi_fitting_pose(const pxh_template *templ, int64_t width, int64_t height, pxi_pose *pose)
{
    const pxi_ranges *ranges = &templ->ranges;
    const double across = ranges->scale.low * ranges->stretch.low * (double)templ->width;
    const double down = ranges->scale.low * (double)templ->height;
    const double step = ranges->angle_step > 0 ? ranges->angle_step : 0.25;
    const double start =
        ranges->angle_step > 0 ? ranges->angle.low : floor(ranges->angle.low / step) * step;
    for (int32_t i = 0; start + (i - 1) * step < ranges->angle.high; i++) {
        const double degrees = fmin(fmax(start + i * step, ranges->angle.low), ranges->angle.high);
        const double angle = degrees * (PXI_PI / 180);
        const double cosine = fabs(cos(angle)), sine = fabs(sin(angle));
        *pose = (pxi_pose){.x = (double)(width - 1) / 2,
                           .y = (double)(height - 1) / 2,
                           .angle = angle,
                           .log_scale = log(ranges->scale.low),
                           .log_stretch = log(ranges->stretch.low)};
        if (cosine * across + sine * down < (double)width + 0.5 &&
            sine * across + cosine * down < (double)height + 0.5)
            return true;
    }
    return false;
}

bool pxi_some_pose_fits(const pxh_template *templ, pxh_rect area)
{
    pxi_pose pose;
    return pxi_fitting_pose(templ, area.width, area.height, &pose);
}
