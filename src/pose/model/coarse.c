#include "pose/model/coarse.h"

#include <stdlib.h>

#include "pose/ranges.h"

enum { MOST_REACH = 1 << 14, SAMPLE_ANGLES = 3 };

/* How many parts of at most `spacing` cover the range. */
static double part_count(pxh_range range, double spacing)
{
    return fmax(1, ceil(fmin(range.high - range.low, 2 * PXI_PI) / spacing));
}

static double part_middle(pxh_range range, double index, double count)
{
    if (isinf(range.high))
        return 2 * PXI_PI * index / count;
    return range.low + (range.high - range.low) * (index + 0.5) / count;
}

/* How far a pose may lie from the middle of its part. */
static double slop(pxh_range range, double spacing)
{
    return fmin(range.high - range.low, spacing) / 2;
}

/* Multiples of a fine `angle_step` are sought like any angle, and chosen before the last fit. */
static bool takes_each_angle(const pxi_ranges *ranges, double spacing)
{
    return ranges->angle_step * (PXI_PI / 180) >= spacing;
}

static double angle_count(const pxi_planner *plan, double spacing)
{
    return takes_each_angle(plan->ranges, spacing) ? pxi_stepped_angle_count(plan->ranges)
                                                   : part_count(plan->model->bounds.angle, spacing);
}

double pxi_coarse_count(const pxi_planner *plan, double spacing)
{
    return angle_count(plan, spacing) * part_count(plan->model->bounds.log_stretch, spacing) *
           (plan->ranges->mirror ? 2 : 1);
}

/* Neighbouring angles follow each other, so that a batch has most of its cells in common. */
static pxi_pose coarse_pose(const pxi_planner *plan, const pxi_scale_level *level, int32_t index)
{
    const pxi_pose_bounds *bounds = &plan->model->bounds;
    const int32_t angles = (int32_t)angle_count(plan, level->spacing);
    const int32_t stretches = (int32_t)part_count(bounds->log_stretch, level->spacing);
    return (pxi_pose){
        .angle = takes_each_angle(plan->ranges, level->spacing)
                     ? pxi_stepped_angle(plan->ranges, index % angles) * (PXI_PI / 180)
                     : part_middle(bounds->angle, index % angles, angles),
        .log_scale = level->log_scale,
        .log_stretch = part_middle(bounds->log_stretch, index / angles % stretches, stretches),
        .mirrored = index >= angles * stretches,
    };
}

pxi_linear pxi_to_cells(const pxi_scale_level *level, pxi_pose pose)
{
    pose.log_scale -= log(pxi_cell_side(level->size));
    return pxi_pose_linear(pose);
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

/* Taps run column by column. */
static int32_t place_of(pxi_tap tap)
{
    return tap.x * (4 * MOST_REACH) + tap.y;
}

static int compare_places(const void *a, const void *b)
{
    const int32_t first = place_of(*(const pxi_tap *)a), second = place_of(*(const pxi_tap *)b);
    return (first > second) - (first < second);
}

/* Lists the cell nearest to each site, once. */
static int32_t list_nearest_cells(const pxi_sites *sites, pxi_linear map, pxi_tap *taps)
{
    for (int32_t i = 0; i < sites->count; i++) {
        const pxh_point cell = pxi_apply(map, sites->items[i].u, sites->items[i].v);
        taps[i] = (pxi_tap){(int16_t)lround(cell.x), (int16_t)lround(cell.y), 0};
    }
    qsort(taps, (size_t)sites->count, sizeof *taps, compare_places);
    int32_t count = 0;
    for (int32_t i = 0; i < sites->count; i++)
        if (count == 0 || place_of(taps[i]) != place_of(taps[count - 1]))
            taps[count++] = taps[i];
    return count;
}

static int32_t list_all_cells(int64_t reach_x, int64_t reach_y, pxi_tap *taps)
{
    int32_t count = 0;
    for (int64_t x = -reach_x; x <= reach_x; x++)
        for (int64_t y = -reach_y; y <= reach_y; y++)
            taps[count++] = (pxi_tap){(int16_t)x, (int16_t)y, 0};
    return count;
}

/* Writes the taps after the model's last, without counting them in. */
static pxh_status make_coarse(pxi_planner *plan, const pxi_level_plan *from, pxi_pose pose,
                              pxi_coarse_template *coarse)
{
    pxi_model *model = plan->model;
    const pxi_linear map = pxi_to_cells(&from->level, pose), back = pxi_invert(map);
    const double cell = pxi_cell_in_template(model, &from->level, from->level.size);
    const double inset = from->level.inset * cell;
    const double u = fmax((double)plan->sheet->width / 2 - inset, 0);
    const double v = fmax((double)plan->sheet->height / 2 - inset, 0);
    const int64_t reach_x = (int64_t)(fabs(map.xu) * u + fabs(map.xv) * v);
    const int64_t reach_y = (int64_t)(fabs(map.yu) * u + fabs(map.yv) * v);
    if (pxi_max(reach_x, reach_y) > MOST_REACH)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the template is too long and thin to turn or scale");
    const int64_t box = (2 * reach_x + 1) * (2 * reach_y + 1);
    const bool is_sparse =
        from->sites.is_thinned || box > MOST_REACH ||
        (double)from->sites.count * fabs(pxi_determinant(map)) * cell * cell > PXI_TAP_ROOM / 2.0;
    PXI_TRY(
        reserve_taps(plan, model->tap_count, (size_t)(is_sparse ? from->sites.count + 1 : box)));
    pxi_tap *taps = model->taps + model->tap_count;
    const int32_t listed = is_sparse ? list_nearest_cells(&from->sites, map, taps)
                                     : list_all_cells(reach_x, reach_y, taps);
    *coarse = (pxi_coarse_template){.first_tap = (int32_t)model->tap_count,
                                    .angle = (float)pose.angle,
                                    .log_stretch = (float)pose.log_stretch,
                                    .mirrored = pose.mirrored};
    for (int32_t i = 0; i < listed && coarse->taps < PXI_TAP_ROOM; i++) {
        const pxh_point at = pxi_apply(back, taps[i].x, taps[i].y);
        if (pxi_lies_within(plan->sheet, at.x, at.y, inset))
            taps[coarse->taps++] =
                (pxi_tap){taps[i].x, taps[i].y, pxi_blurred_at(plan, at.x, at.y, cell)};
    }
    normalise(taps, coarse->taps);
    return PXH_OK;
}

pxi_pose pxi_level_slop(const pxi_model *model, const pxi_ranges *ranges,
                        const pxi_scale_level *level)
{
    const pxi_pose_bounds *bounds = &model->bounds;
    return (pxi_pose){
        .angle = takes_each_angle(ranges, level->spacing) ? 0 : slop(bounds->angle, level->spacing),
        .log_scale = fmin(bounds->log_scale.high - bounds->log_scale.low, level->spacing / 2),
        .log_stretch = slop(bounds->log_stretch, level->spacing)};
}

/* The signs of a corner's stretch, angle and scale. */
static const int corner_signs[PXI_CORNERS][3] = {{1, 1, 1}, {1, -1, 1}, {-1, -1, -1}, {-1, 1, -1}};

pxi_pose pxi_corner_pose(pxi_pose middle, pxi_pose slop, int corner)
{
    middle.log_stretch += corner_signs[corner][0] * slop.log_stretch;
    middle.angle += corner_signs[corner][1] * slop.angle;
    middle.log_scale += corner_signs[corner][2] * slop.log_scale;
    return middle;
}

/* Correlates a coarse template with the cells of the furthest poses that it stands for. */
static double measure_closeness(const pxi_planner *plan, const pxi_scale_level *level,
                                const pxi_coarse_template *coarse, pxi_pose middle)
{
    const pxi_model *model = plan->model;
    const pxi_tap *taps = model->taps + coarse->first_tap;
    const double cell = fmax(pxi_cell_in_template(model, level, level->size), 1);
    const pxi_pose furthest = pxi_level_slop(model, plan->ranges, level);
    double least = 1;
    for (int corner = 0; corner < PXI_CORNERS; corner++) {
        const pxi_linear back =
            pxi_invert(pxi_to_cells(level, pxi_corner_pose(middle, furthest, corner)));
        const double dx = corner / 2 ? -0.5 : 0.5, dy = corner % 2 ? -0.5 : 0.5;
        double sum = 0, squares = 0, dot = 0;
        for (int32_t i = 0; i < coarse->taps; i++) {
            const pxh_point at = pxi_apply(back, taps[i].x + dx, taps[i].y + dy);
            const double value = pxi_box_mean(plan->sheet, at.x, at.y, cell);
            sum += value;
            squares += value * value;
            dot += value * taps[i].weight;
        }
        const double variance = coarse->taps ? squares - sum * sum / coarse->taps : 0;
        least = fmin(least, variance > 1e-12 ? dot / sqrt(variance) : 0);
    }
    return least;
}

pxh_status pxi_judge_level(pxi_planner *plan, pxi_level_plan *judged)
{
    pxi_scale_level *level = &judged->level;
    PXI_TRY(pxi_choose_sites(plan, pxi_cell_in_template(plan->model, level, level->size),
                             level->inset, PXI_MOST_TAPS, &judged->sites));
    level->resolved = judged->sites.resolved;
    judged->is_lone = pxi_coarse_count(plan, level->spacing) == 1;
    level->closeness = 1;
    judged->least_taps = INT32_MAX;
    /* Of a full turn, the first eighth shows every way of lying on the grid. */
    const double angles = fmin(angle_count(plan, level->spacing), PXH_MAX_POSES);
    const double stride =
        fmax(angles / (isinf(plan->model->bounds.angle.high) ? 16 : SAMPLE_ANGLES), 1);
    for (int i = 0; i < SAMPLE_ANGLES && i < angles; i++) {
        const pxi_pose pose = coarse_pose(plan, level, (int32_t)(i * stride));
        pxi_coarse_template coarse;
        PXI_TRY(make_coarse(plan, judged, pose, &coarse));
        level->closeness =
            fminf(level->closeness, (float)measure_closeness(plan, level, &coarse, pose));
        judged->least_taps = (int32_t)pxi_min(judged->least_taps, coarse.taps);
    }
    return pxi_poll_interrupt(plan->context);
}

/* Sets how far the taps reach, and widens the level's reach to hold them. */
static void measure_reach(const pxi_tap *taps, pxi_coarse_template *coarse, pxi_scale_level *level)
{
    for (int32_t i = 0; i < coarse->taps; i++) {
        coarse->left = (int32_t)pxi_max(coarse->left, -taps[i].x);
        coarse->top = (int32_t)pxi_max(coarse->top, -taps[i].y);
        coarse->right = (int32_t)pxi_max(coarse->right, taps[i].x);
        coarse->bottom = (int32_t)pxi_max(coarse->bottom, taps[i].y);
    }
    level->reach_x = (int32_t)pxi_max(level->reach_x, pxi_max(coarse->left, coarse->right));
    level->reach_y = (int32_t)pxi_max(level->reach_y, pxi_max(coarse->top, coarse->bottom));
    level->most_taps = (int32_t)pxi_max(level->most_taps, coarse->taps);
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

/* Keeps the places on which the coarse has a tap, and gives their number. */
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
    for (int32_t first = 0; first + 1 < level->coarse_count; first += PXI_COARSE_BATCH) {
        pxi_coarse_template *batch = plan->model->coarse + level->first_coarse + first;
        const pxi_coarse_template *end =
            batch + pxi_min(PXI_COARSE_BATCH, level->coarse_count - first);
        int32_t shared = batch->taps;
        for (int32_t i = 0; i < shared; i++)
            places[i] = place_of(taps[batch->first_tap + i]);
        for (const pxi_coarse_template *coarse = batch + 1; coarse < end; coarse++)
            shared = keep_covered(taps + coarse->first_tap, coarse->taps, places, shared);
        for (pxi_coarse_template *coarse = batch; coarse < end; coarse++) {
            put_first(places, shared, taps + coarse->first_tap, coarse->taps, spare);
            coarse->shared_taps = shared;
        }
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_add_coarse_templates(pxi_planner *plan, pxi_level_plan *to)
{
    pxi_model *model = plan->model;
    pxi_scale_level *level = &to->level;
    const int32_t count = (int32_t)pxi_coarse_count(plan, level->spacing);
    pxi_coarse_template *all =
        pxi_grow(model->coarse, sizeof *all, model->coarse_count,
                 model->coarse_count + (size_t)count, &plan->coarse_capacity);
    if (!all)
        return PXH_ERROR_MEMORY;
    model->coarse = all;
    level->first_coarse = (int32_t)model->coarse_count;
    for (int32_t i = 0; i < count; i++) {
        pxi_coarse_template *coarse = &all[model->coarse_count];
        PXI_TRY(make_coarse(plan, to, coarse_pose(plan, level, i), coarse));
        PXI_TRY(pxi_poll_interrupt(plan->context));
        if (coarse->taps < 2)
            continue;
        measure_reach(model->taps + coarse->first_tap, coarse, level);
        model->tap_count += (size_t)coarse->taps;
        model->coarse_count++;
        level->coarse_count++;
    }
    return bind_batches(plan, level);
}
