/* `subpixel`: a fit from each hit that lies on whole pixels, in which only the centre moves. */
#include "pose/boxes.h"
#include "pose/hits.h"
#include "pose/matcher.h"
#include "pose/pyramid.h"

#define ROUNDING_NOISE 1e-4 /* an exact copy keeps its exact centre */

enum { VIEW_SIDE = 4096, HALO = 3, MOST_FITS = 1 << 16 };

typedef struct refinement {
    pxh_context *context;
    const pxh_part *part;
    const pxh_template *templ;
    pxi_source source;
    pxh_hit **batch;
    pxi_hypothesis *hypotheses;
    size_t count;
} refinement;

/* The part's pixels around the batch's hits. */
static pxh_rect batch_view(const refinement *state)
{
    const pxh_part *part = state->part;
    int64_t left = INT64_MAX, top = INT64_MAX, right = 0, bottom = 0;
    for (size_t i = 0; i < state->count; i++) {
        const pxh_hit *hit = state->batch[i];
        left = pxi_min(left, hit->x);
        top = pxi_min(top, hit->y);
        right = pxi_max(right, hit->x + hit->width);
        bottom = pxi_max(bottom, hit->y + hit->height);
    }
    const pxh_rect boxes = {left - part->x, top - part->y, right - left, bottom - top};
    return pxi_rect_intersect(pxi_rect_grow(boxes, HALO),
                              pxi_rect(0, 0, part->pixels.width, part->pixels.height));
}

static double settle(double centre, double refined)
{
    return fabs(refined - centre) < ROUNDING_NOISE ? centre : refined;
}

static pxh_status refine_batch(refinement *state)
{
    if (state->count == 0)
        return PXH_OK;
    pxi_pose_pyramid pyramid;
    PXI_TRY(pxi_open_pyramid(state->context, &state->source, state->part->x, state->part->y,
                             batch_view(state), &pyramid));
    pxi_fit fit = pxi_fit_to(&pyramid.pixels, state->templ);
    fit.drift = 1;
    fit.precision = 0.01F;
    fit.most_steps = 12;
    for (size_t i = 0; i < state->count; i++)
        state->hypotheses[i] = (pxi_hypothesis){
            .pose = {.x = state->batch[i]->center.x,
                     .y = state->batch[i]->center.y,
                     .angle = state->batch[i]->angle * (PXI_PI / 180),
                     .mirrored = state->batch[i]->mirrored},
            .inset = pxi_scoring_inset(pxi_pose_model(state->templ), 1),
        };
    PXI_TRY(pxi_fit_pixels(state->context, state->templ, &fit, state->hypotheses, state->count));
    pxi_close_pyramid(&pyramid);
    for (size_t i = 0; i < state->count; i++) {
        pxh_hit *hit = state->batch[i];
        const pxi_pose pose = state->hypotheses[i].pose;
        const pxh_point center = {settle(hit->center.x, pose.x), settle(hit->center.y, pose.y)};
        const pxh_range u = {-(double)state->templ->width / 2, (double)state->templ->width / 2};
        const pxh_range v = {-(double)state->templ->height / 2, (double)state->templ->height / 2};
        hit->center = center;
        pxi_map_box(pxi_hit_linear(hit), center, u, v, hit->corners);
    }
    state->count = 0;
    return PXH_OK;
}

static pxh_status refine_view(refinement *state, pxh_rect view, pxh_hit *hits, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (pxi_rect_contains(view, hits[i].x, hits[i].y))
            state->batch[state->count++] = &hits[i];
        if (state->count == MOST_FITS)
            PXI_TRY(refine_batch(state));
    }
    return refine_batch(state);
}

pxh_status pxi_refine_centres(pxh_context *context, const pxh_part *part, const pxh_template *templ,
                              pxh_hit *hits, size_t count)
{
    if (count == 0 || !(templ->pattern.scoring.variance > 0))
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxi_model *model = NULL;
    refinement state = {.context = context, .part = part, .templ = templ};
    PXI_TRY(pxi_template_model(context, templ, &model));
    PXI_TRY(pxi_choose_source(context, templ, &part->pixels, &state.source));
    PXI_TAKE(state.batch, &context->scratch, pxi_min((int64_t)count, MOST_FITS));
    PXI_TAKE(state.hypotheses, &context->scratch, pxi_min((int64_t)count, MOST_FITS));
    for (int64_t y = 0; y < part->pixels.height; y += VIEW_SIDE)
        for (int64_t x = 0; x < part->pixels.width; x += VIEW_SIDE)
            PXI_TRY(refine_view(&state, pxi_rect(part->x + x, part->y + y, VIEW_SIDE, VIEW_SIDE),
                                hits, count));
    pxi_arena_release(mark);
    return PXH_OK;
}
