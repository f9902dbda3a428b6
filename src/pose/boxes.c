#include "pose/boxes.h"

#include "pose/matcher.h"
#include "pose/refine/gauss_newton.h"

/* Each cut adds at most one corner to a convex polygon; the rest is room for rounding. */
enum { MOST_CORNERS = 4 << 4 };

/* Twice the area of the triangle; positive if it runs clockwise as displayed. */
static double turn(pxh_point a, pxh_point b, pxh_point c)
{
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

double pxi_box_area(const pxh_point box[4])
{
    return turn(box[0], box[1], box[2]);
}

/* Cuts one box by each side of the other. */
double pxi_shared_area(const pxh_point a[4], const pxh_point b[4])
{
    pxh_point polygons[2][MOST_CORNERS];
    int count = 4;
    memcpy(polygons[0], a, 4 * sizeof *a);
    for (int side = 0; side < 4; side++) {
        const pxh_point *from = polygons[side % 2];
        pxh_point *to = polygons[1 - side % 2];
        int kept = 0;
        for (int i = 0; i < count; i++) {
            const pxh_point here = from[i], next = from[(i + 1) % count];
            const double depth = turn(b[side], b[(side + 1) % 4], here);
            const double next_depth = turn(b[side], b[(side + 1) % 4], next);
            if (depth >= 0)
                to[kept++] = here;
            if ((depth >= 0) != (next_depth >= 0)) {
                const double part = depth / (depth - next_depth);
                to[kept++] = (pxh_point){here.x + part * (next.x - here.x),
                                         here.y + part * (next.y - here.y)};
            }
        }
        count = kept;
    }
    double area = 0;
    for (int i = 2; i < count; i++)
        area += turn(polygons[0][0], polygons[0][i - 1], polygons[0][i]) / 2;
    return area;
}

static void make_box(pxh_range across, pxh_range down, pxh_point box[4])
{
    box[0] = (pxh_point){across.low, down.low};
    box[1] = (pxh_point){across.high, down.low};
    box[2] = (pxh_point){across.high, down.high};
    box[3] = (pxh_point){across.low, down.high};
}

/* The box around the mask, relative to the pose's centre. */
static void turn_solid_box(const pxi_model *model, pxi_pose pose, pxh_point box[4])
{
    const double scale = exp(pose.log_scale);
    const double cosine = scale * cos(pose.angle), sine = scale * sin(pose.angle);
    make_box(model->solid_u, model->solid_v, box);
    for (int i = 0; i < 4; i++)
        box[i] =
            (pxh_point){cosine * box[i].x + sine * box[i].y, cosine * box[i].y - sine * box[i].x};
}

double pxi_visible_share(const pxi_model *model, pxi_pose pose, int64_t width, int64_t height)
{
    const double reach = model->reach * expf((float)pose.log_scale);
    const pxh_range across = {-0.5 - pose.x, (double)width - 0.5 - pose.x};
    const pxh_range down = {-0.5 - pose.y, (double)height - 0.5 - pose.y};
    if (across.low < -reach && across.high > reach && down.low < -reach && down.high > reach)
        return 1;
    pxh_point box[4], area[4];
    make_box(across, down, area);
    turn_solid_box(model, pose, box);
    return pxi_shared_area(box, area) / pxi_box_area(box);
}

pxi_pose pxi_pull_inside(const pxi_model *model, pxi_pose pose, int64_t width, int64_t height,
                         double most)
{
    pxh_point box[4], inside = {pose.x, pose.y};
    turn_solid_box(model, pose, box);
    for (int i = 0; i < 4; i++) {
        inside.x = pxi_within(inside.x, -0.5 - box[i].x, (double)width - 0.5 - box[i].x);
        inside.y = pxi_within(inside.y, -0.5 - box[i].y, (double)height - 0.5 - box[i].y);
    }
    pose.x += pxi_within(inside.x - pose.x, -most, most);
    pose.y += pxi_within(inside.y - pose.y, -most, most);
    return pose;
}

bool pxi_fitting_pose(const pxh_template *templ, int64_t width, int64_t height, pxi_pose *pose)
{
    const double across = templ->scale.low * (double)templ->width;
    const double down = templ->scale.low * (double)templ->height;
    for (int64_t i = (int64_t)floor(4 * templ->angle.low); (double)i < 4 * templ->angle.high + 1;
         i++) {
        const double degrees = fmin(fmax((double)i / 4, templ->angle.low), templ->angle.high);
        const double angle = degrees * (PXI_PI / 180);
        const double cosine = fabs(cos(angle)), sine = fabs(sin(angle));
        *pose = (pxi_pose){(double)(width - 1) / 2, (double)(height - 1) / 2, angle,
                           log(templ->scale.low)};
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
