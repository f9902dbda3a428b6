/* Planning the grid of poses: its steps, and the groups of them that share a bound at each level.
 */
#include "pose/ranges.h"
#include "shape/shape.h"

/* The most that one step moves a point. Just under 1, so that 2^l steps fit a group of level l. */
#define STEP_PIXELS 0.98

/* A group may turn a normal by less than the angle between two planes. */
#define GROUP_RADIANS (0.97 * 2 * PXI_PI / PXI_DIRECTIONS)

/* What rounding may add to a group's movement, as a share of the reach. */
#define ROUNDING 4e-6

enum {
    MOST_REACH = 2048,
    MOST_STEPS = UINT16_MAX,
    MOST_GROWTH = 4,      /* of a group along one axis, from a level to the next */
    RADIUS_PER_CELL = 5,  /* a coarser cell than this rejects too little to pay */
    RADIUS_PER_NEAR = 12, /* peaks nearer than this are one copy's */
};

/* How far a unit along each axis moves a point, at most. */
typedef struct levers {
    double of[PXI_AXES];
    double least_stretch;
} levers;

static double steps_across(pxh_range range, double lever)
{
    return ceil((range.high - range.low) * lever / STEP_PIXELS);
}

static pxi_axis axis_across(pxh_range range, double steps)
{
    return (pxi_axis){.count = (int32_t)fmin(steps, MOST_STEPS) + 1,
                      .first = range.low,
                      .step = steps > 0 ? (range.high - range.low) / steps : 0,
                      .low = (float)range.low,
                      .high = (float)range.high};
}

static pxi_axis plan_angles(const pxi_ranges *ranges, double lever)
{
    const pxh_range range = {ranges->angle.low * (PXI_PI / 180),
                             ranges->angle.high * (PXI_PI / 180)};
    if (ranges->angle_step > 0) {
        pxi_axis axis = axis_across(range, pxi_stepped_angle_count(ranges) - 1);
        axis.low = axis.high;
        return axis;
    }
    if (ranges->angle.high - ranges->angle.low < 360)
        return axis_across(range, steps_across(range, lever));
    /* A full turn starts upright, and holds the quarter turns. */
    const double steps = 8 * ceil(steps_across(range, lever) / 8);
    pxi_axis axis = axis_across((pxh_range){0, 2 * PXI_PI}, steps);
    axis.count--;
    axis.wraps = true;
    axis.low = -INFINITY;
    axis.high = INFINITY;
    return axis;
}

/* Whether groups of these sizes keep what count.h relies on. A turn moves a point at right angles
 * to a change of scale. */
static bool may_group(const pxi_shape_model *model, const levers *lever, int level,
                      const int32_t sizes[PXI_AXES])
{
    double spans[PXI_AXES], moves[PXI_AXES];
    for (int i = 0; i < PXI_AXES; i++) {
        spans[i] = (double)(pxi_min(sizes[i], model->axes[i].count) - 1) * model->axes[i].step;
        moves[i] = spans[i] * lever->of[i];
    }
    return hypot(moves[PXI_ANGLE], moves[PXI_SCALE]) + moves[PXI_STRETCH] <=
               (1 << level) - 1 - ROUNDING * model->reach &&
           spans[PXI_ANGLE] + spans[PXI_STRETCH] / lever->least_stretch / 2 <= GROUP_RADIANS;
}

/* Gives the level the fewest groups that may be made of whole groups of the level below. */
static void plan_groups(pxi_shape_model *model, const levers *lever, int level)
{
    double fewest = INFINITY;
    for (int choice = 0; choice < MOST_GROWTH * MOST_GROWTH * MOST_GROWTH; choice++) {
        int32_t sizes[PXI_AXES];
        double groups = 1;
        for (int i = 0, rest = choice; i < PXI_AXES; i++, rest /= MOST_GROWTH) {
            sizes[i] = model->axes[i].group[level - 1] * (rest % MOST_GROWTH + 1);
            groups *= (double)pxi_divide_up(model->axes[i].count, sizes[i]);
        }
        if (choice > 0 && (groups >= fewest || !may_group(model, lever, level, sizes)))
            continue;
        fewest = groups;
        for (int i = 0; i < PXI_AXES; i++)
            model->axes[i].group[level] = sizes[i];
    }
}

static void plan_readings(bool mirror, pxh_polarity polarity, pxi_shape_model *model)
{
    const int allowed =
        (mirror ? PXI_MIRRORED : 0) |
        (polarity == PXH_POLARITY_EITHER && model->planes.with_sign ? PXI_INVERTED : 0);
    for (int reading = 0; reading <= allowed; reading++)
        if (!(reading & ~allowed))
            model->readings[model->reading_count++] = reading;
}

pxh_status pxi_plan_grid(const pxi_ranges *ranges, pxh_polarity polarity, double half_width,
                         pxi_shape_model *model)
{
    const double radius = model->radius * fmax(ranges->stretch.high, 1);
    const levers lever = {{radius * ranges->scale.high, radius, half_width * ranges->scale.high},
                          ranges->stretch.low};
    model->axes[PXI_ANGLE] = plan_angles(ranges, lever.of[PXI_ANGLE]);
    model->axes[PXI_SCALE] =
        axis_across(ranges->scale, steps_across(ranges->scale, lever.of[PXI_SCALE]));
    model->axes[PXI_STRETCH] =
        axis_across(ranges->stretch, steps_across(ranges->stretch, lever.of[PXI_STRETCH]));
    double poses = 1;
    for (int i = 0; i < PXI_AXES; i++)
        poses *= model->axes[i].count;
    if (lever.of[PXI_ANGLE] > MOST_REACH || poses > PXH_MAX_SHAPE_POSES ||
        model->axes[PXI_ANGLE].count > MOST_STEPS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the ranges are too wide for this shape: they give %.3g poses and a radius "
                        "of %.0f, and the limits are %d and %d. Narrow the scale or the stretch",
                        poses, lever.of[PXI_ANGLE], PXH_MAX_SHAPE_POSES, MOST_REACH);
    model->reach = (int32_t)ceil(lever.of[PXI_ANGLE]) + 1;

    const double least_radius = model->radius * ranges->scale.low;
    model->top =
        (int32_t)pxi_clamp(ilogb(lever.of[PXI_ANGLE] / RADIUS_PER_CELL), 1, PXI_SHAPE_LEVELS - 1);
    model->near =
        (int32_t)pxi_clamp((int64_t)(least_radius / RADIUS_PER_NEAR), PXI_PEAK_SIDE, PXI_TILE / 2);
    for (int i = 0; i < PXI_AXES; i++) {
        pxi_axis *axis = &model->axes[i];
        /* Steps are sized for the greatest scale, and move a smaller copy less. */
        const double shrinkage = i == PXI_SCALE ? 1 : ranges->scale.low / ranges->scale.high;
        axis->near =
            axis->count > 1
                ? (int32_t)fmin(model->near / (axis->step * lever.of[i] * shrinkage), axis->count)
                : 0;
        axis->group[0] = 1;
    }
    for (int level = 1; level < PXI_SHAPE_LEVELS; level++)
        plan_groups(model, &lever, level);
    plan_readings(ranges->mirror, polarity, model);
    return PXH_OK;
}
