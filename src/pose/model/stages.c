#include "pose/model/stages.h"

#include "pose/model/sites.h"

/* Point sets are shared by the stages whose cells are within a step of this ladder. */
enum { CELLS_PER_OCTAVE = 4 };

/* Slopes are measured across this many cells. */
#define SLOPE_SPAN 0.7

typedef double matrix[PXI_FREEDOMS][PXI_FREEDOMS];

static double dot(const float *a, const float *b, int32_t count)
{
    double sum = 0;
    for (int32_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* Leaves of `values` what no offset and no multiple of `basis` explains. The basis sums to 0. */
static void remove_parts(float *values, const float *basis, int32_t count)
{
    double sum = 0;
    for (int32_t i = 0; i < count; i++)
        sum += values[i];
    const double gain = basis ? dot(values, basis, count) / (dot(basis, basis, count) + 1e-30) : 0;
    for (int32_t i = 0; i < count; i++)
        values[i] -= (float)(sum / count + (basis ? gain * basis[i] : 0));
}

static void fill_rows(const pxi_planner *plan, const pxi_sites *sites, const pxi_point_set *set,
                      float *values)
{
    const double cell = set->cell, half = SLOPE_SPAN / 2 * cell;
    const float stretch = (float)exp(pxi_middle_stretch(plan->model));
    const int64_t stride = set->stride;
    memset(values, 0, (size_t)stride * PXI_POINT_ROWS * sizeof *values);
    for (int32_t i = sites->count; i < stride; i++)
        values[PXI_ROW_U * stride + i] = NAN;
    for (int32_t i = 0; i < sites->count; i++) {
        const float u = sites->items[i].u, v = sites->items[i].v;
        const float slope_u =
            (pxi_blurred_at(plan, u + half, v, cell) - pxi_blurred_at(plan, u - half, v, cell)) /
            (float)(2 * half);
        const float slope_v =
            (pxi_blurred_at(plan, u, v + half, cell) - pxi_blurred_at(plan, u, v - half, cell)) /
            (float)(2 * half);
        float derivatives[PXI_FREEDOMS];
        pxi_derive(u, v, slope_u, slope_v, stretch, derivatives);
        for (int k = 0; k < PXI_FREEDOMS; k++)
            values[k * stride + i] = derivatives[k];
        values[PXI_ROW_U * stride + i] = u;
        values[PXI_ROW_V * stride + i] = v;
        values[PXI_ROW_VALUE * stride + i] = sites->items[i].value;
    }
    remove_parts(values + PXI_ROW_VALUE * stride, NULL, sites->count);
    for (int k = 0; k < PXI_FREEDOMS; k++)
        remove_parts(values + k * stride, values + PXI_ROW_VALUE * stride, sites->count);
}

/* Gauss-Jordan elimination in place, for a positive definite matrix. */
static void invert(matrix a)
{
    for (int k = 0; k < PXI_FREEDOMS; k++) {
        const double inverse = 1 / a[k][k];
        a[k][k] = 1;
        for (int j = 0; j < PXI_FREEDOMS; j++)
            a[k][j] *= inverse;
        for (int i = 0; i < PXI_FREEDOMS; i++) {
            const double factor = i == k ? 0 : a[i][k];
            a[i][k] -= factor;
            for (int j = 0; j < PXI_FREEDOMS; j++)
                a[i][j] -= factor * a[k][j];
        }
    }
}

static void invert_normal_matrix(const pxi_model *model, const float *values, pxi_point_set *set)
{
    const int64_t stride = set->stride;
    const float *along_v = values + PXI_ALONG_V * stride, *value = values + PXI_ROW_VALUE * stride;
    set->energy = (float)dot(value, value, set->count);
    const double damping =
        PXI_DAMPING * (dot(values, values, set->count) + dot(along_v, along_v, set->count) +
                       PXI_DAMPING * set->energy / (model->radius * model->radius));
    matrix normal;
    for (int i = 0; i < PXI_FREEDOMS; i++) {
        for (int j = 0; j <= i; j++)
            normal[i][j] = normal[j][i] =
                (model->held >> i | model->held >> j) & 1
                    ? 0
                    : dot(values + i * stride, values + j * stride, set->count);
        normal[i][i] += damping * (i < PXI_TURN ? 1 : model->radius * model->radius) + 1e-30;
    }
    invert(normal);
    for (int i = 0; i < PXI_FREEDOMS; i++)
        for (int j = 0; j < PXI_FREEDOMS; j++)
            set->inverse[i][j] = model->held >> i & 1 ? 0 : (float)normal[i][j];
}

/* Cells alias what is finer than they are. This is how well their sharp means agree with the
 * points. */
static float measure_closeness(const pxi_planner *plan, const pxi_sites *sites,
                               const pxi_point_set *set, const float *values)
{
    float sharp[PXI_POINT_ROOM];
    for (int32_t i = 0; i < set->count; i++)
        sharp[i] = (float)pxi_box_mean(plan->sheet, sites->items[i].u, sites->items[i].v,
                                       fmax(set->cell, 1));
    remove_parts(sharp, NULL, set->count);
    const double covariance = dot(sharp, values + PXI_ROW_VALUE * (int64_t)set->stride, set->count);
    return (float)(fmax(covariance / sqrt(dot(sharp, sharp, set->count) * set->energy + 1e-30), 0));
}

static pxh_status add_point_set(pxi_planner *plan, float cell, float inset)
{
    pxi_model *model = plan->model;
    pxi_sites sites;
    PXI_TRY(pxi_choose_sites(plan, cell, inset, (int32_t)pxi_min(PXI_MOST_POINTS, PXI_POINT_ROOM),
                             &sites));
    const int64_t stride = pxi_round_up(sites.count + (sites.count == 0), PXI_POINT_PADDING);
    const size_t first = model->point_value_count, end = first + (size_t)stride * PXI_POINT_ROWS;
    float *values =
        pxi_grow(model->point_values, sizeof *values, first, end, &plan->point_value_capacity);
    if (!values)
        return PXH_ERROR_MEMORY;
    model->point_values = values;
    model->point_value_count = end;
    pxi_point_set *sets = pxi_grow(model->point_sets, sizeof *sets, model->point_set_count,
                                   model->point_set_count + 1, &plan->point_set_capacity);
    if (!sets)
        return PXH_ERROR_MEMORY;
    model->point_sets = sets;
    pxi_point_set *set = &sets[model->point_set_count++];
    *set = (pxi_point_set){.first = (int32_t)first,
                           .count = sites.count,
                           .stride = (int32_t)stride,
                           .cell = cell,
                           .inset = inset,
                           .share = sites.share,
                           .resolved = sites.resolved};
    fill_rows(plan, &sites, set, values + first);
    invert_normal_matrix(model, values + first, set);
    set->closeness = measure_closeness(plan, &sites, set, values + first);
    return PXH_OK;
}

/* Gives the number of the set for a stage, and makes it if need be. */
static pxh_status need_point_set(pxi_planner *plan, const pxi_scale_level *level, pxi_stage *stage)
{
    const pxi_model *model = plan->model;
    const double octaves = log2(pxi_cell_in_template(model, level, stage->size));
    const float cell = (float)exp2(round(octaves * CELLS_PER_OCTAVE) / CELLS_PER_OCTAVE);
    const float inset = (float)(level->inset < 0 ? level->inset : PXI_POINT_INSET);
    for (stage->points = 0; stage->points < (int32_t)model->point_set_count; stage->points++)
        if (model->point_sets[stage->points].cell == cell &&
            model->point_sets[stage->points].inset == inset)
            return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&plan->context->scratch);
    PXI_TRY(add_point_set(plan, cell, inset));
    pxi_arena_release(mark);
    return PXH_OK;
}

/* The least share of the points' energy that a move of one cell changes, along any freedom. */
static double stiffness(const pxi_model *model, const pxi_point_set *set)
{
    double loosest = 0;
    for (int i = 0; i < PXI_FREEDOMS; i++)
        loosest =
            fmax(loosest, set->inverse[i][i] * (i < PXI_TURN ? 1 : model->radius * model->radius));
    return set->cell * set->cell / (loosest * set->energy);
}

/* Whether the fit to the pixels can start from where this stage ends. */
static bool is_fine_enough(const pxi_scale_level *level, const pxi_stage *stage,
                           const pxi_point_set *set)
{
    const bool shows_detail = level->is_firm || set->share > 1 - PXI_FINE_DETAIL;
    return stage->size == 0 ||
           (stage->size <= 2 &&
            (set->cell <= 1 || (set->count > PXI_MOST_POINTS / 2 && shows_detail)));
}

/* Each stage halves the cells of the one before. After the first halving has weeded out false
 * seeds, a firm level's fits are exact enough to quarter them. */
static int32_t next_size(const pxi_scale_level *level, int32_t size)
{
    const int32_t next = size - (level->is_firm && size < level->size ? 4 : 2);
    return (int32_t)pxi_max(next, size > 2 ? 2 : 0);
}

pxh_status pxi_add_stages(pxi_planner *plan, pxi_scale_level *level)
{
    pxi_model *model = plan->model;
    for (int32_t size = level->size;; size = next_size(level, size)) {
        pxi_stage stage = {.size = size};
        PXI_TRY(need_point_set(plan, level, &stage));
        const pxi_point_set *set = &model->point_sets[stage.points];
        if (size == level->size)
            level->is_firm = level->inset > 0 && set->share >= PXI_FIRM_SHARE &&
                             stiffness(model, set) >= PXI_FIRM_STIFFNESS;
        if (set->count >= (size > 0 ? PXI_LEAST_POINTS : 2 * PXI_FREEDOMS) && set->share > 0)
            level->stages[level->stage_count++] = stage;
        if (is_fine_enough(level, &stage, set))
            break;
    }
    const double pixel = pxi_cell_in_template(model, level, 0);
    level->pixel_inset = pxi_scoring_inset(model, pixel);
    return pxi_need_texture(model, plan->sheet, pixel, &level->texture);
}
