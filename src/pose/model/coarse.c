/* Making a level's probes, and judging how well they stand for its poses. */
#include "pose/model/level_plan.h"

#define PROBE_BLUR 1.5 /* in cells: a cell's mean over its phases is about this wide */
#define OVERHANG 0.3   /* the share of a probe's reach that may leave the image */

enum { MOST_REACH = 1 << 14, SAMPLE_ANGLES = 3 };

/* In template pixels. */
static double cell_size(const pxi_scale_level *level)
{
    return (double)level->side * exp(-level->log_scale);
}

int32_t pxi_angle_count(const pxi_model *model, double step)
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

/* Narrows [*first, *last] to the y at which |slope * y + offset| <= most. */
static void narrow(double slope, double offset, double most, int64_t *first, int64_t *last)
{
    slope = fabs(slope) < 1e-9 ? 1e-9 : slope;
    const double middle = -offset / slope, half = most / fabs(slope);
    *first = pxi_max(*first, (int64_t)floor(middle - half));
    *last = pxi_min(*last, (int64_t)ceil(middle + half));
}

static void normalise(pxi_tap *taps, int32_t count)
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

static pxh_status reserve_taps(pxi_planner *plan, size_t count, size_t extra)
{
    pxi_tap *taps =
        pxi_grow(plan->model->taps, sizeof *taps, count, count + extra, &plan->tap_capacity);
    if (!taps)
        return PXH_ERROR_MEMORY;
    plan->model->taps = taps;
    return PXH_OK;
}

/* Writes the probe's taps after the model's last, without counting them in. */
static pxh_status make_probe(pxi_planner *plan, const pxi_level_plan *from, double angle,
                             pxi_coarse_template *probe)
{
    pxi_model *model = plan->model;
    const pxi_texture *texture = from->weights;
    const double cell = cell_size(&from->level), cosine = cell * cos(angle),
                 sine = cell * sin(angle);
    const double turn = slop(model->angle, from->level.step);
    const double growth = slop(model->log_scale, from->level.step);
    const int64_t reach = (int64_t)(hypotf(texture->half_width, texture->half_height) / cell);
    *probe = (pxi_coarse_template){.first_tap = (int32_t)model->tap_count, .angle = (float)angle};
    if (reach > MOST_REACH)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the template is too long and thin to turn or scale");
    for (int64_t x = -reach; x <= reach; x++) {
        int64_t first = -reach, last = reach;
        narrow(-sine, cosine * (double)x, texture->half_width, &first, &last);
        narrow(cosine, sine * (double)x, texture->half_height, &first, &last);
        PXI_TRY(reserve_taps(plan, model->tap_count + (size_t)probe->taps,
                             (size_t)pxi_max(last - first, 0) + 1));
        for (int64_t y = first; y <= last; y++) {
            const float u = (float)(cosine * (double)x - sine * (double)y);
            const float v = (float)(sine * (double)x + cosine * (double)y);
            const double play = (turn + growth) / 3 * sqrtf(u * u + v * v);
            const double inset = from->caution * (PXI_CELL_INSET * cell + play);
            float value = 0;
            if (pxi_sample_texture(texture, u, v,
                                   inset > PXI_LEAST_INSET ? (float)inset : PXI_LEAST_INSET,
                                   &value))
                model->taps[probe->first_tap + probe->taps++] =
                    (pxi_tap){(int16_t)x, (int16_t)y, value};
        }
    }
    normalise(model->taps + probe->first_tap, probe->taps);
    return PXH_OK;
}

/* Holds a probe against the cells of the furthest poses that it stands for. */
static void judge_probe(const pxi_planner *plan, const pxi_coarse_template *probe,
                        pxi_level_plan *judged, double *share)
{
    static const int signs[][4] = {{1, 1, 1, 1}, {1, -1, -1, 1}, {-1, 1, -1, -1}, {-1, -1, 1, -1}};
    const pxi_model *model = plan->model;
    const pxi_tap *taps = model->taps + probe->first_tap;
    for (int corner = 0; corner < 4; corner++) {
        const int *sign = signs[corner];
        const double angle = probe->angle + sign[2] * slop(model->angle, judged->level.step);
        const double cell =
            cell_size(&judged->level) * exp(sign[3] * slop(model->log_scale, judged->level.step));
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
        judged->level.closeness = fminf(judged->level.closeness, (float)closeness);
        *share += fmax(variance, 0) * cell * cell / 4;
    }
    judged->least_taps = (int32_t)pxi_min(judged->least_taps, probe->taps);
}

pxh_status pxi_judge_draft(pxi_planner *plan, pxi_level_plan *draft)
{
    pxi_model *model = plan->model;
    draft->level.closeness = 1;
    draft->least_taps = INT32_MAX;
    int32_t weights = 0;
    PXI_TRY(pxi_need_texture(model, plan->sheet, true, PROBE_BLUR * cell_size(&draft->level),
                             &weights));
    draft->weights = &model->textures[weights];

    /* Of a full turn, the first eighth shows every way of lying on the grid. */
    const int samples = (int)pxi_min(pxi_angle_count(model, draft->level.step), SAMPLE_ANGLES);
    double share = 0;
    for (int i = 0; i < samples; i++) {
        pxi_coarse_template probe;
        const double angle = angle_at(model, i, isinf(model->angle.high) ? 16 : samples);
        PXI_TRY(make_probe(plan, draft, angle, &probe));
        judge_probe(plan, &probe, draft, &share);
    }
    draft->level.share = (float)fmin(share / samples / (double)plan->sheet->pixels, 1);
    return pxi_poll_interrupt(plan->context);
}

/* Sets where the probe may lie, and widens the level's reach to hold it. */
static void bound_probe(const pxi_tap *taps, pxi_coarse_template *probe, pxi_scale_level *level)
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
    level->reach_x = (int32_t)pxi_max(level->reach_x, pxi_max(left, right));
    level->reach_y = (int32_t)pxi_max(level->reach_y, pxi_max(top, bottom));
    level->most_taps = (int32_t)pxi_max(level->most_taps, probe->taps);
}

/* Taps are made column by column. */
static int32_t place_of(pxi_tap tap)
{
    return tap.x * (4 * MOST_REACH) + tap.y;
}

/* Moves the taps whose places are listed to the front, and keeps the order of both kinds. */
static void put_first(const int32_t *places, int32_t listed, pxi_tap *taps, int32_t count,
                      pxi_tap *spare)
{
    int32_t first = 0, others = 0;
    for (int32_t i = 0; i < count; i++)
        if (first < listed && place_of(taps[i]) == places[first])
            taps[first++] = taps[i];
        else
            spare[others++] = taps[i];
    memcpy(taps + first, spare, (size_t)others * sizeof *taps);
}

/* Keeps the places on which the probe has a tap, and gives their number. */
static int32_t keep_covered(const pxi_tap *taps, int32_t count, int32_t *places, int32_t listed)
{
    int32_t kept = 0;
    for (int32_t i = 0, tap = 0; i < listed; i++) {
        while (tap < count && place_of(taps[tap]) < places[i])
            tap++;
        if (tap < count && place_of(taps[tap]) == places[i])
            places[kept++] = places[i];
    }
    return kept;
}

static pxh_status bind_batches(const pxi_planner *plan, const pxi_scale_level *level)
{
    pxi_arena *scratch = &plan->context->scratch;
    const pxi_mark mark = pxi_arena_mark(scratch);
    pxi_tap *taps = plan->model->taps, *spare = NULL;
    int32_t *places = NULL;
    PXI_TAKE(places, scratch, level->most_taps);
    PXI_TAKE(spare, scratch, level->most_taps);
    for (int32_t first = 0; first + 1 < level->probes; first += PXI_COARSE_BATCH) {
        pxi_coarse_template *batch = plan->model->probes + level->first_probe + first;
        const pxi_coarse_template *end = batch + pxi_min(PXI_COARSE_BATCH, level->probes - first);
        int32_t shared = batch->taps;
        for (int32_t i = 0; i < shared; i++)
            places[i] = place_of(taps[batch->first_tap + i]);
        for (const pxi_coarse_template *probe = batch + 1; probe < end; probe++)
            shared = keep_covered(taps + probe->first_tap, probe->taps, places, shared);
        for (pxi_coarse_template *probe = batch; probe < end; probe++) {
            put_first(places, shared, taps + probe->first_tap, probe->taps, spare);
            probe->shared_taps = shared;
        }
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_add_probes(pxi_planner *plan, pxi_level_plan *to)
{
    pxi_model *model = plan->model;
    const int32_t count = pxi_angle_count(model, to->level.step);
    pxi_coarse_template *probes =
        pxi_grow(model->probes, sizeof *probes, model->probe_count,
                 model->probe_count + (size_t)count, &plan->probe_capacity);
    if (!probes)
        return PXH_ERROR_MEMORY;
    model->probes = probes;
    to->level.first_probe = (int32_t)model->probe_count;
    for (int32_t i = 0; i < count; i++) {
        pxi_coarse_template *probe = &probes[model->probe_count];
        PXI_TRY(make_probe(plan, to, angle_at(model, i, count), probe));
        PXI_TRY(pxi_poll_interrupt(plan->context));
        if (probe->taps < 2)
            continue;
        bound_probe(model->taps + probe->first_tap, probe, &to->level);
        model->tap_count += (size_t)probe->taps;
        model->probe_count++;
        to->level.probes++;
    }
    return bind_batches(plan, &to->level);
}
