#include "pose/plan.h"

#include "pose/fit.h"

/* Distances are in cells. bench/pose_recall.py measures what these choices find. */
#define STEP_DISTANCE 0.9 /* between neighbouring poses, at the template's typical radius */
#define LONGEST_STEP 0.25 /* in radians, and in log scale */
#define PROBE_BLUR 1.5    /* a cell's mean over its phases is about this wide */
#define CELL_INSET 0.9    /* keeps the ground out of a cell, though the pose is not exact */
#define SHARE_INSET 0.25F /* texels beyond that, since the outermost cells seldom count */
#define OVERHANG 0.3      /* the share of a probe's reach that may leave the image */
#define PLANNED_BAR 0.8
#define LEAST_TAPS 48
#define SPREAD_ERROR 2.2
#define SPREAD_SHARE 0.2
#define FEW_CELLS 18
#define AMPLE_SHARE 0.45
#define SPARE_TAPS 200 /* for each pixel of an image, over all poses */
#define LEAST_CLOSENESS 0.3
#define LEAST_SIGNIFICANCE 2.4 /* of a probe's need, in standard deviations of chance */

enum { MOST_TAPS = 1 << 25, MOST_REACH = 1 << 14, SAMPLE_ANGLES = 3 };

typedef struct planner {
    pxh_context *context;
    pxi_sheet *sheet;
    pxi_model *model;
    size_t rung_capacity, probe_capacity, tap_capacity;
} planner;

/* A rung, and how its probes are made. */
typedef struct draft {
    pxi_rung rung;
    double caution; /* the share of CELL_INSET that is kept */
    const pxi_texture *weights;
    int32_t least_taps;
} draft;

pxh_status pxi_need_texture(pxi_model *model, pxi_sheet *sheet, bool is_grey, double blur,
                            int32_t *texture)
{
    const int32_t index = (int32_t)pxi_clamp(lround(2 * log2(blur) - 0.1), 0, PXI_BLURS - 1);
    is_grey |= sheet->planes == 1;
    *texture = (is_grey ? PXI_GREY_TEXTURES : PXI_FULL_TEXTURES) + index;
    if (model->textures[*texture].texels)
        return PXH_OK;
    pxi_texture *made = &model->textures[*texture];
    PXI_TRY(pxi_make_texture(sheet, is_grey, ldexp(index % 2 ? 1.5 : 1, index / 2), made));
    made->half_width = (float)fmax(-model->solid_u.low, model->solid_u.high);
    made->half_height = (float)fmax(-model->solid_v.low, model->solid_v.high);
    return PXH_OK;
}

/* Sides go 1, 2, 3, 4, 6, 8, 12... */
static int64_t side_below(int64_t side)
{
    return side % 3 == 0 ? side / 3 * 2 : side > 2 ? side / 4 * 3 : side - 1;
}

/* In template pixels. */
static double cell_size(const pxi_rung *rung)
{
    return (double)rung->side * exp(-rung->log_scale);
}

/* The angles that a range holds: how many probes it takes, and where they lie. */
static int32_t angle_count(const pxi_model *model, double step)
{
    const double span = fmin(model->angle.high - model->angle.low, 2 * PXI_PI);
    return (int32_t)fmin(fmax(1, ceil(span / step)), PXH_MAX_POSES + 1);
}

static double angle_at(const pxi_model *model, double index, int32_t count)
{
    if (isinf(model->angle.high))
        return 2 * PXI_PI * index / count;
    return model->angle.low + (model->angle.high - model->angle.low) * (index + 0.5) / count;
}

/* How far a pose may lie from its probe's. */
static double slop(pxh_range range, double step)
{
    return fmin(range.high - range.low, step) / 2;
}

/* Narrows [*first, *last] to the x at which |slope * x + offset| <= most. */
static void narrow(double slope, double offset, double most, int64_t *first, int64_t *last)
{
    slope = fabs(slope) < 1e-9 ? 1e-9 : slope;
    const double middle = -offset / slope, half = most / fabs(slope);
    *first = pxi_max(*first, (int64_t)floor(middle - half));
    *last = pxi_min(*last, (int64_t)ceil(middle + half));
}

/* Fails for a point that is not `inset` within the template. */
PXI_INLINE bool sample(const pxi_texture *texture, float u, float v, float inset, float *value)
{
    const pxi_spots spot = pxi_locate(texture, u, v, inset, true);
    *value = pxi_interpolate(texture, 0, &spot).value;
    return pxi_under_mask(texture, &spot, inset);
}

static void normalise(pxi_probe_tap *taps, int32_t count)
{
    double sum = 0, squares = 0;
    for (int32_t i = 0; i < count; i++)
        sum += taps[i].weight;
    for (int32_t i = 0; i < count; i++)
        squares += (taps[i].weight - sum / count) * (taps[i].weight - sum / count);
    const double factor = squares > 1e-12 ? 1 / sqrt(squares) : 0;
    for (int32_t i = 0; i < count; i++)
        taps[i].weight = (float)((taps[i].weight - sum / count) * factor);
}

static pxh_status reserve_taps(planner *plan, size_t count, size_t extra)
{
    pxi_probe_tap *taps =
        pxi_grow(plan->model->taps, sizeof *taps, count, count + extra, &plan->tap_capacity);
    if (!taps)
        return PXH_ERROR_MEMORY;
    plan->model->taps = taps;
    return PXH_OK;
}

/* Writes the probe's taps after the model's last, without counting them in. */
static pxh_status make_probe(planner *plan, const draft *from, double angle, pxi_probe *probe)
{
    pxi_model *model = plan->model;
    const pxi_texture *texture = from->weights;
    const double cell = cell_size(&from->rung), cosine = cell * cos(angle),
                 sine = cell * sin(angle);
    const double turn = slop(model->angle, from->rung.step);
    const double growth = slop(model->log_scale, from->rung.step);
    const int64_t reach = (int64_t)(hypotf(texture->half_width, texture->half_height) / cell);
    *probe = (pxi_probe){.first_tap = (int32_t)model->tap_count, .angle = (float)angle};
    if (reach > MOST_REACH)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the template is too long and thin to turn or scale");
    for (int64_t y = -reach; y <= reach; y++) {
        int64_t first = -reach, last = reach;
        narrow(cosine, -sine * (double)y, texture->half_width, &first, &last);
        narrow(sine, cosine * (double)y, texture->half_height, &first, &last);
        PXI_TRY(reserve_taps(plan, model->tap_count + (size_t)probe->taps,
                             (size_t)pxi_max(last - first, 0) + 1));
        for (int64_t x = first; x <= last; x++) {
            const float u = (float)(cosine * (double)x - sine * (double)y);
            const float v = (float)(sine * (double)x + cosine * (double)y);
            const double play = (turn + growth) / 3 * sqrtf(u * u + v * v);
            const double inset = from->caution * (CELL_INSET * cell + play);
            float value = 0;
            if (sample(texture, u, v, inset > PXI_LEAST_INSET ? (float)inset : PXI_LEAST_INSET,
                       &value))
                model->taps[probe->first_tap + probe->taps++] =
                    (pxi_probe_tap){(int16_t)x, (int16_t)y, value};
        }
    }
    normalise(model->taps + probe->first_tap, probe->taps);
    return PXH_OK;
}

/* Holds a probe against the cells of the furthest poses that it stands for. */
static void judge_probe(const planner *plan, const pxi_probe *probe, draft *judged, double *share)
{
    static const int signs[][4] = {{1, 1, 1, 1}, {1, -1, -1, 1}, {-1, 1, -1, -1}, {-1, -1, 1, -1}};
    const pxi_model *model = plan->model;
    const pxi_probe_tap *taps = model->taps + probe->first_tap;
    for (int corner = 0; corner < 4; corner++) {
        const int *sign = signs[corner];
        const double angle = probe->angle + sign[2] * slop(model->angle, judged->rung.step);
        const double cell =
            cell_size(&judged->rung) * exp(sign[3] * slop(model->log_scale, judged->rung.step));
        const double cosine = cell * cos(angle), sine = cell * sin(angle);
        double sum = 0, squares = 0, dot = 0;
        for (int32_t i = 0; i < probe->taps; i++) {
            const double x = taps[i].x + 0.5 * sign[0], y = taps[i].y + 0.5 * sign[1];
            const double value = pxi_box_mean(plan->sheet, cosine * x - sine * y,
                                              sine * x + cosine * y, cell > 1 ? cell : 1);
            sum += value;
            squares += value * value;
            dot += value * taps[i].weight;
        }
        const double variance = probe->taps ? squares - sum * sum / probe->taps : 0;
        const double closeness = variance > 1e-12 ? dot / sqrt(variance) : 0;
        judged->rung.closeness = fminf(judged->rung.closeness, (float)closeness);
        *share += fmax(variance, 0) * cell * cell / 4;
    }
    judged->least_taps = (int32_t)pxi_min(judged->least_taps, probe->taps);
}

/* Tries a cell size for the rung that starts at `low`. */
static pxh_status try_side(planner *plan, double low, int64_t side, double caution, draft *sketch)
{
    pxi_model *model = plan->model;
    const double step =
        fmin(STEP_DISTANCE * (double)side / (model->radius * exp(low)), LONGEST_STEP);
    *sketch = (draft){.rung = {.log_scale = low + fmin(step, model->log_scale.high - low) / 2,
                               .step = step,
                               .side = side,
                               .closeness = 1},
                      .caution = caution,
                      .least_taps = INT32_MAX};
    int32_t weights = 0;
    PXI_TRY(pxi_need_texture(model, plan->sheet, true, PROBE_BLUR * cell_size(&sketch->rung),
                             &weights));
    sketch->weights = &model->textures[weights];

    /* Of a full turn, the first eighth shows every way of lying on the grid. */
    const int samples = (int)pxi_min(angle_count(model, step), SAMPLE_ANGLES);
    double share = 0;
    for (int i = 0; i < samples; i++) {
        pxi_probe probe;
        const double angle = angle_at(model, i, isinf(model->angle.high) ? 16 : samples);
        PXI_TRY(make_probe(plan, sketch, angle, &probe));
        judge_probe(plan, &probe, sketch, &share);
    }
    sketch->rung.share = (float)fmin(share / samples / (double)plan->sheet->pixels, 1);
    return pxi_poll_interrupt(plan->context);
}

static double significance(const draft *sketch)
{
    return pxi_coarse_need(PLANNED_BAR, sketch->rung.share) * sketch->rung.closeness *
           sqrt(sketch->least_taps);
}

static bool stands_out(const draft *sketch)
{
    return sketch->least_taps >= LEAST_TAPS && sketch->rung.closeness >= LEAST_CLOSENESS &&
           significance(sketch) >= LEAST_SIGNIFICANCE;
}

/* Whether the rung sees too little of the template, and could afford the next finer cells. */
static bool wants_finer(const pxi_model *model, const draft *sketch)
{
    const pxi_rung *rung = &sketch->rung;
    const double finer = (double)side_below(rung->side), ratio = (double)rung->side / finer;
    const double step = rung->step / ratio;
    const double poses =
        angle_count(model, step) * fmax(1, (model->log_scale.high - model->log_scale.low) / step);
    return rung->side > 1 && rung->share < AMPLE_SHARE &&
           poses * sketch->least_taps * ratio * ratio <= SPARE_TAPS * finer * finer;
}

/* The coarsest cells in which a copy stands out from chance. Failing that, single pixels, and those
 * nearer the edge if that is where the template's detail lies. */
static pxh_status draft_rung(planner *plan, double low, draft *best)
{
    const double coarsest = exp(low) * sqrt((double)plan->sheet->pixels / LEAST_TAPS);
    int64_t side = 1;
    while ((double)side < coarsest)
        side *= 2;
    for (; side >= 1; side = side_below(side)) {
        if (side > 1 && (double)side > coarsest)
            continue;
        PXI_TRY(try_side(plan, low, side, 1, best));
        if (stands_out(best) && !wants_finer(plan->model, best))
            return PXH_OK;
    }
    for (int halves = 1; halves >= 0; halves--) {
        draft bolder;
        PXI_TRY(try_side(plan, low, 1, halves / 2.0, &bolder));
        if (significance(&bolder) > 1.25 * significance(best))
            *best = bolder;
    }
    return PXH_OK;
}

/* The share of the template's variance in the texels that a stage reads. */
static float stage_share(const planner *plan, const pxi_stage *stage)
{
    const pxi_texture *texture = &plan->model->textures[stage->texture];
    const int32_t stride = texture->width * texture->height > 4096 ? 3 : 1;
    const float spacing = 1 / texture->density, inset = stage->inset + SHARE_INSET * spacing;
    double count = 0, sum = 0, squares = 0;
    for (int32_t y = 0; y < texture->height; y += stride)
        for (int32_t x = 0; x < texture->width; x += stride) {
            const float u = ((float)x - (float)(texture->width - 1) / 2) * spacing;
            const float v = ((float)y - (float)(texture->height - 1) / 2) * spacing;
            float value = 0;
            if (!sample(texture, u, v, inset, &value))
                continue;
            count++;
            sum += value;
            squares += value * value;
        }
    const double area = (double)(stride * stride) * spacing * spacing;
    const double energy = count ? fmax(squares - sum * sum / count, 0) * area : 0;
    return (float)fmin(energy / (double)plan->sheet->pixels, 1);
}

static double box_cells(const planner *plan, const pxi_rung *rung, int64_t side)
{
    return (double)(plan->sheet->width * plan->sheet->height) * exp(2 * rung->log_scale) /
           (double)(side * side);
}

/* In a few cells that hold little of the template, the need for the worst kind of error is met by
 * chance nearly everywhere. There the error is taken to be spread over coarse and fine detail. */
static float workable_share(float share, double cells)
{
    return (float)fmax(share, fmin(fmin(SPREAD_ERROR * share, SPREAD_SHARE), FEW_CELLS / cells));
}

static pxh_status add_stage(const planner *plan, draft *to, int64_t side, bool is_last)
{
    pxi_stage *stage = &to->rung.stage[to->rung.stages++];
    const double cell = (double)side * exp(-to->rung.log_scale);
    const float inset =
        is_last ? pxi_scoring_inset(plan->model, cell) : (float)(to->caution * CELL_INSET * cell);
    *stage = (pxi_stage){
        side, 0, fmaxf(inset, PXI_LEAST_INSET),
        to->rung.stages == 1 || box_cells(plan, &to->rung, side) <= 2 * PXI_ENOUGH_SAMPLES, 0};
    PXI_TRY(pxi_need_texture(plan->model, plan->sheet, !is_last, cell, &stage->texture));
    if (!is_last && stage->is_quick)
        stage->share = fminf(stage_share(plan, stage), to->rung.stages == 1 ? to->rung.share : 1);
    const double ratio = (double)to->rung.side / (double)side;
    stage->share = workable_share(stage->share, to->least_taps * ratio * ratio);
    return PXH_OK;
}

/* The first halving weeds out false seeds. After it, a fit is exact enough to skip a size. */
static pxh_status add_stages(const planner *plan, draft *to)
{
    for (int64_t side = to->rung.side; side > 1;) {
        PXI_TRY(add_stage(plan, to, side, false));
        side = side == 3 ? 2 : side == to->rung.side ? side / 2 : side == 6 ? 2 : side / 4;
    }
    if (to->rung.side == 1 || plan->sheet->planes > 1 ||
        box_cells(plan, &to->rung, 1) > 3 * PXI_ENOUGH_SAMPLES)
        PXI_TRY(add_stage(plan, to, 1, false));
    return add_stage(plan, to, 1, true);
}

/* Sets where the probe may lie, and widens the rung's reach to hold it. */
static void bound_probe(const pxi_probe_tap *taps, pxi_probe *probe, pxi_rung *rung)
{
    int64_t left = 0, top = 0, right = 0, bottom = 0;
    for (int32_t i = 0; i < probe->taps; i++) {
        left = pxi_max(left, -taps[i].x);
        top = pxi_max(top, -taps[i].y);
        right = pxi_max(right, taps[i].x);
        bottom = pxi_max(bottom, taps[i].y);
    }
    probe->left = (int32_t)((double)left * (1 - OVERHANG));
    probe->top = (int32_t)((double)top * (1 - OVERHANG));
    probe->right = (int32_t)((double)right * (1 - OVERHANG));
    probe->bottom = (int32_t)((double)bottom * (1 - OVERHANG));
    rung->reach_x = (int32_t)pxi_max(rung->reach_x, pxi_max(left, right));
    rung->reach_y = (int32_t)pxi_max(rung->reach_y, pxi_max(top, bottom));
    rung->most_taps = (int32_t)pxi_max(rung->most_taps, probe->taps);
}

/* Refuses before the work is done, reckoning that the rungs to come take half as much as this one.
 */
static pxh_status check_limits(const pxi_model *model, const draft *next)
{
    const double left = model->log_scale.high - next->rung.log_scale;
    const double poses = angle_count(model, next->rung.step) * fmax(1, left / next->rung.step / 2);
    if ((double)model->probe_count + poses > PXH_MAX_POSES)
        return PXI_FAIL(
            PXH_ERROR_LIMIT,
            "the angle and scale ranges take more than %d poses of this template: narrow them",
            PXH_MAX_POSES);
    if ((double)model->tap_count + poses * next->least_taps > MOST_TAPS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template's poses would take more than %zu MB: narrow the angle and "
                        "scale ranges, or crop the template",
                        MOST_TAPS * sizeof(pxi_probe_tap) >> 20);
    return PXH_OK;
}

static pxh_status add_probes(planner *plan, draft *to)
{
    pxi_model *model = plan->model;
    const int32_t count = angle_count(model, to->rung.step);
    pxi_probe *probes = pxi_grow(model->probes, sizeof *probes, model->probe_count,
                                 model->probe_count + (size_t)count, &plan->probe_capacity);
    if (!probes)
        return PXH_ERROR_MEMORY;
    model->probes = probes;
    to->rung.first_probe = (int32_t)model->probe_count;
    for (int32_t i = 0; i < count; i++) {
        pxi_probe *probe = &probes[model->probe_count];
        PXI_TRY(make_probe(plan, to, angle_at(model, i, count), probe));
        PXI_TRY(pxi_poll_interrupt(plan->context));
        if (probe->taps < 2)
            continue;
        bound_probe(model->taps + probe->first_tap, probe, &to->rung);
        model->tap_count += (size_t)probe->taps;
        model->probe_count++;
        to->rung.probes++;
    }
    return PXH_OK;
}

pxh_status pxi_plan_poses(pxh_context *context, pxi_sheet *sheet, pxi_model *model)
{
    planner plan = {.context = context, .sheet = sheet, .model = model};
    PXI_TRY(pxi_make_table(sheet, 0));
    double low = model->log_scale.low;
    do {
        draft next = {0};
        PXI_TRY(draft_rung(&plan, low, &next));
        PXI_TRY(check_limits(model, &next));
        PXI_TRY(add_probes(&plan, &next));
        PXI_TRY(add_stages(&plan, &next));
        next.rung.share = workable_share(next.rung.share, next.least_taps);
        pxi_rung *rungs = pxi_grow(model->rungs, sizeof *rungs, model->rung_count,
                                   model->rung_count + 1, &plan.rung_capacity);
        if (!rungs)
            return PXH_ERROR_MEMORY;
        model->rungs = rungs;
        rungs[model->rung_count++] = next.rung;
        low += next.rung.step;
    } while (low < model->log_scale.high);
    return PXH_OK;
}
