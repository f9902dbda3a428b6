#include "pose/pass.h"

#include "pose/boxes.h"

enum { MOST_HYPOTHESES = 1 << 22 };

/* A share of the box that the next fit may well bring back inside by itself. */
#define PULL_SLACK 0.03

pxh_status pxi_reserve_hypotheses(pxi_hypotheses *hypotheses, size_t extra)
{
    if (extra > MOST_HYPOTHESES - hypotheses->count)
        return PXI_FAIL(
            PXH_ERROR_LIMIT,
            "too many poses might meet the threshold: tighten it, or narrow the ranges");
    pxi_hypothesis *items = pxi_grow(hypotheses->items, sizeof *items, hypotheses->count,
                                     hypotheses->count + extra + 1, &hypotheses->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    hypotheses->items = items;
    return PXH_OK;
}

bool pxi_level_may_fit(const pxi_pass *pass, const pxi_scale_level *level)
{
    const pxi_model *model = pass->model;
    const double growth =
        exp(2 * level->log_scale - level->spacing + model->bounds.log_stretch.low);
    const double area = growth * (model->solid_u.high - model->solid_u.low) *
                        (model->solid_v.high - model->solid_v.low);
    return (1 - pass->overhang) * area <= (double)pass->area_width * (double)pass->area_height;
}

static void place_box(const pxi_model *model, pxi_pose pose, pxh_point box[4])
{
    const pxi_frame frame = pxi_frame_of(pose);
    pxi_map_box((pxi_linear){frame.xu, frame.xv, frame.yu, frame.yv}, (pxh_point){pose.x, pose.y},
                model->solid_u, model->solid_v, box);
}

double pxi_overhang_of(const pxi_pass *pass, pxi_pose pose)
{
    pxh_point box[4];
    place_box(pass->model, pose, box);
    return 1 - pxi_visible_share(box, pxi_rect(0, 0, pass->area_width, pass->area_height));
}

pxi_pose pxi_pull_inside(const pxi_pass *pass, pxi_pose pose, double most)
{
    if (pxi_overhang_of(pass, pose) <= pass->overhang + PULL_SLACK)
        return pose;
    pxh_point box[4], move = {0, 0};
    place_box(pass->model, pose, box);
    for (int i = 0; i < 4; i++) {
        move.x = pxi_clip(move.x,
                          (pxh_range){-0.5 - box[i].x, (double)pass->area_width - 0.5 - box[i].x});
        move.y = pxi_clip(move.y,
                          (pxh_range){-0.5 - box[i].y, (double)pass->area_height - 0.5 - box[i].y});
    }
    pose.x += pxi_clip(move.x, (pxh_range){-most, most});
    pose.y += pxi_clip(move.y, (pxh_range){-most, most});
    return pose;
}

float pxi_expected_score(const pxi_pass *pass, const pxi_scale_level *level, float share)
{
    return pxi_partial_score(pass->coarse_threshold,
                             level->inset < 0 ? fmin(share, PXI_EXTENDED_SHARE) : share);
}
