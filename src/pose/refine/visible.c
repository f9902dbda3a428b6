#include "pose/refine/visible.h"
#include "pose/refine/gauss_newton.h"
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

double pxi_model_visible_share(const pxi_model *model, pxi_pose pose, int64_t width, int64_t height)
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
