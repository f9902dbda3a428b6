#include "pose/seeds.h"

#include "match/upright.h"

#define NEED_SLACK 0.95F
#define UPRIGHT_BAR 0.95

enum { USUAL_SEEDS = 1 << 18, MOST_SEEDS = 1 << 22, BEAM_SEEDS = 1024, SCORE_BINS = 1024 };

float pxi_score_floor(const float *scores, size_t stride, size_t count, size_t wanted)
{
    uint32_t bins[SCORE_BINS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        const float score = *(const float *)((const char *)scores + i * stride);
        if (score > 0)
            bins[pxi_min((int64_t)(score * SCORE_BINS), SCORE_BINS)]++;
    }
    size_t reached = 0;
    for (int bin = SCORE_BINS; bin > 0; bin--) {
        reached += bins[bin];
        if (reached >= wanted)
            return (float)bin / SCORE_BINS;
    }
    return -1;
}

pxh_status pxi_reserve_trials(pxi_trials *trials, size_t extra)
{
    pxi_trial *items = pxi_grow(trials->items, sizeof *items, trials->count,
                                trials->count + extra + 1, &trials->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    trials->items = items;
    return PXH_OK;
}

bool pxi_rung_may_fit(const pxi_descent *descent, const pxi_rung *rung)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const double scale = exp(rung->log_scale - rung->step / 2);
    const double width = scale * (model->solid_u.high - model->solid_u.low);
    const double height = scale * (model->solid_v.high - model->solid_v.low);
    return PXI_LEAST_VISIBLE * width * height <=
           (double)descent->area_width * (double)descent->area_height;
}

static pxh_status too_many(void)
{
    return PXI_FAIL(PXH_ERROR_LIMIT, "too many poses might meet the threshold: tighten it, "
                                     "or narrow the angle and scale ranges");
}

/* Scans until the seeds fit: with a higher need for a beam, else with more room. */
static pxh_status collect_seeds(pxh_context *context, const pxi_descent *descent, pxi_scan *scan,
                                size_t allowed, pxi_seed **seeds, size_t *count)
{
    const size_t mark = context->scratch.used;
    for (size_t room = USUAL_SEEDS;;) {
        context->scratch.used = mark;
        PXI_TAKE(*seeds, &context->scratch, room);
        PXI_TRY(
            PXI_BACKEND(context, pose)->scan(context, descent->templ, scan, *seeds, room, count));
        const float former_need = scan->need;
        if (descent->beam)
            scan->need =
                fmaxf(former_need, pxi_score_floor(&(*seeds)->score, sizeof **seeds,
                                                   *count < room ? *count : room,
                                                   BEAM_SEEDS + 16 * (size_t)descent->beam));
        if (scan->need == former_need && *count > allowed)
            return too_many();
        if (*count <= room)
            return PXH_OK;
        if (scan->need == former_need)
            room = *count;
    }
}

static pxh_status sow_rung(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                           const pxi_rung *rung, pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const int64_t side = rung->side;
    const pxi_cells *cells = NULL;
    PXI_TRY(pxi_pyramid_level(pyramid, side, &cells));
    const pxh_rect wanted = {seeded.x / side - cells->x, seeded.y / side - cells->y,
                             seeded.width / side + 2, seeded.height / side + 2};
    pxi_scan scan = {
        .cells = cells->source,
        .wanted = pxi_rect_intersect(
            wanted, pxi_rect(0, 0, cells->source.image.width, cells->source.image.height)),
        .first_probe = rung->first_probe,
        .probes = rung->probes,
        .reach_x = rung->reach_x,
        .reach_y = rung->reach_y,
        .most_taps = rung->most_taps,
        .need = descent->beam ? -1
                              : NEED_SLACK * pxi_coarse_need(descent->bar, rung->share) *
                                    fmaxf(rung->closeness, 0),
        .is_glyph = descent->templ->pattern.scoring.is_glyph,
    };
    if (pxi_rect_is_empty(scan.wanted) || scan.probes == 0)
        return PXH_OK;

    const size_t mark = pyramid->context->scratch.used;
    pxi_seed *seeds = NULL;
    size_t count = 0;
    PXI_TRY(collect_seeds(pyramid->context, descent, &scan, MOST_SEEDS - trials->count, &seeds,
                          &count));
    PXI_TRY(pxi_reserve_trials(trials, count));
    for (const pxi_seed *seed = seeds; seed < seeds + count; seed++)
        if (seed->score >= scan.need)
            trials->items[trials->count++] = (pxi_trial){
                .pose = {((double)(cells->x + seed->x) + seed->dx + 0.5) * (double)side - 0.5,
                         ((double)(cells->y + seed->y) + seed->dy + 0.5) * (double)side - 0.5,
                         model->probes[seed->probe].angle, rung->log_scale},
                .rung = (int32_t)(rung - model->rungs),
                .score = seed->score,
            };
    pyramid->context->scratch.used = mark;
    return PXH_OK;
}

/* Makes the levels that will be needed, finest first, so that the pixels are read least often. */
static pxh_status make_levels(const pxi_descent *descent, pxi_pyramid *pyramid)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    for (int64_t made = 1;;) {
        int64_t next = INT64_MAX;
        for (const pxi_rung *rung = model->rungs; rung < model->rungs + model->rung_count; rung++)
            for (int i = pxi_rung_may_fit(descent, rung) ? 0 : rung->stages; i < rung->stages; i++)
                if (rung->stage[i].side > made)
                    next = pxi_min(next, rung->stage[i].side);
        if (next == INT64_MAX)
            return PXH_OK;
        const pxi_cells *cells = NULL;
        PXI_TRY(pxi_pyramid_level(pyramid, next, &cells));
        made = next;
    }
}

/* The rung that holds scale 1, if the ranges hold the template as it is. */
static const pxi_rung *upright_rung(const pxh_template *templ, double *angle)
{
    const pxi_model *model = pxi_pose_model(templ);
    const double turns = ceil(templ->angle.low / 360);
    *angle = 2 * PXI_PI * turns;
    if (360 * turns > templ->angle.high || templ->scale.low > 1 || templ->scale.high < 1)
        return NULL;
    const pxi_rung *rung = model->rungs;
    while (rung + 1 < model->rungs + model->rung_count && rung->log_scale + rung->step / 2 < 0)
        rung++;
    return rung;
}

/* A close copy at the template's own pose is found by the exact search, and needs only a last fit.
 */
static pxh_status sow_upright(const pxi_descent *descent, const pxi_pyramid *pyramid,
                              pxh_rect seeded, pxi_trials *trials)
{
    const pxh_template *templ = descent->templ;
    const pxi_cells *pixels = pyramid->levels;
    double angle = 0;
    const pxi_rung *rung = upright_rung(templ, &angle);
    if (!rung || descent->beam || templ->pattern.scoring.method != PXH_ZNCC)
        return PXH_OK;
    const pxh_part part = {pixels->source.image,
                           pixels->x,
                           pixels->y,
                           descent->area_width,
                           descent->area_height,
                           pxi_rect(seeded.x - templ->width / 2, seeded.y - templ->height / 2,
                                    seeded.width, seeded.height)};
    pxi_search search = pxi_start_search(templ, &(pxh_find_options){.limit = descent->wants_one},
                                         fmax(descent->bar, UPRIGHT_BAR));
    pxh_status status = pxi_search_upright(pyramid->context, &part, &search, 1);
    if (status == PXH_OK)
        status = search.found.count > MOST_SEEDS - trials->count
                     ? too_many()
                     : pxi_reserve_trials(trials, search.found.count);
    for (size_t i = 0; i < search.found.count && status == PXH_OK; i++)
        trials->items[trials->count++] = (pxi_trial){
            .pose = {search.found.items[i].x + (double)(templ->width - 1) / 2,
                     search.found.items[i].y + (double)(templ->height - 1) / 2, angle, 0},
            .rung = (int32_t)(rung - pxi_pose_model(templ)->rungs),
            .stage = rung->stages - 1,
            .score = (float)search.found.items[i].merit,
        };
    pxi_free(search.found.items);
    return status;
}

pxh_status pxi_sow(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                   pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    trials->count = 0;
    PXI_TRY(make_levels(descent, pyramid));
    for (const pxi_rung *rung = model->rungs; rung < model->rungs + model->rung_count; rung++)
        if (pxi_rung_may_fit(descent, rung))
            PXI_TRY(sow_rung(descent, pyramid, seeded, rung, trials));
    return sow_upright(descent, pyramid, seeded, trials);
}
