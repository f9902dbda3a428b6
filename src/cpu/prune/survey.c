/* The survey: a level's group test by FFT, which beats summing the taps where they are many. It
 * only marks the groups that it rejects, and leaves the rest to the sweep. */
#include "core/image.h"
#include "cpu/prune/stages.h"

/* Below these needs too many groups survive. The finest cells take longest to try. */
#define LEAST_NEED 0.2F
#define LEAST_NEED_AT_SIDE_2 0.3F

/* With less of the image open than this, planning patches is not worth its time. */
#define LEAST_OPEN_SHARE 0.3

/* Past this share of the spans so far, the survey gives up. */
#define MOST_CROWDED_SHARE 0.5

typedef struct member {
    pxi_search_state *hunt;
    int level;
    float need;
    pxh_rect groups;
} member;

typedef struct survey {
    member members[PXI_MAX_PARTY];
    int count;
    int32_t side;
    pxh_rect groups; /* of any member */
    pxi_plan plan;
    double turn_time; /* also that of a patch's own transform */
    const pxi_correlator *correlator;
    int32_t *patches;
    int64_t patch_count;
    _Atomic int64_t spans_seen, crowded_spans; /* so far; a crowded one has several survivors */
} survey;

/* What testing the area's open groups tap by tap would take, or finishing them in another way. */
static double time_without(const survey *pass, const member *one, pxh_rect groups)
{
    const pxi_search_state *hunt = one->hunt;
    const int64_t size = PXI_SPAN << one->level;
    double time = 0;
    groups = pxi_rect_intersect(groups, one->groups);
    for (int64_t y = groups.y / size; y * size < groups.y + groups.height && groups.width; y++) {
        for (int64_t x = groups.x / size; x * size < groups.x + groups.width && groups.height;
             x++) {
            const pxi_block_state *block = &hunt->blocks[y * hunt->block_columns + x];
            if (!pxi_block_is_open(block))
                continue;
            const pxh_rect inside =
                pxi_rect_intersect(groups, pxi_rect(x * size, y * size, size, size));
            time += fmin(pxi_measuring_time(&hunt->ladder, block, one->level),
                         2 * hunt->sure_block_time) *
                    (double)(inside.width * inside.height) / (double)(size * size);
        }
    }
    return time - pass->turn_time;
}

/* One thread's patch. */
typedef struct surveyor {
    pxi_correlation patch;
    uint32_t *open; /* a row's bits */
    pxi_row_bounds bounds;
    int worker;
} surveyor;

/* The most promising group of some rows. */
typedef struct lead {
    float closeness;
    int64_t column, row;
} lead;

static void mark_groups(survey *pass, int index, pxh_rect area, surveyor *self)
{
    enum { ROWS_PER_LEAD = 16 };
    const member *one = &pass->members[index];
    const pxi_ladder *ladder = &one->hunt->ladder;
    const pxi_quantised_kernels *kernels = PXI_KERNELS(ladder->exact->isa, quantised);
    const pxi_survey *marks = &ladder->surveys[one->level];
    const int64_t row_spans = pxi_divide_up(area.width, PXI_SPAN);
    pxi_shade_test test = pxi_correlate_with(&self->patch, index);
    test.need = one->need * one->need * (1 - 0x1p-12F);
    test.is_absolute = ladder->exact->templ->pattern.scoring.is_glyph;
    int64_t crowded_spans = 0;
    lead best = {0};
    for (int64_t row = 0; row < area.height; row++) {
        const pxi_shade_row values = {pxi_dots_at(&self->patch, row),
                                      pxi_variances_at(&self->patch, row), area.width};
        memset(self->open, 0xFF, sizeof *self->open * (size_t)pxi_divide_up(row_spans, 2));
        if (kernels->test_row(&test, &values, self->open) &&
            pxi_wants_only_best(ladder->collector->search)) {
            const int64_t x = kernels->bound_row(&test, &values, &self->bounds);
            if (self->bounds.lower[x] > best.closeness)
                best = (lead){self->bounds.lower[x], area.x + x, area.y + row};
        }
        if (best.closeness > 0 && ((row + 1) % ROWS_PER_LEAD == 0 || row + 1 == area.height)) {
            pxi_follow_lead(&one->hunt->cascades[self->worker], one->level, best.column, best.row);
            best.closeness = 0;
        }
        uint32_t *to = marks->spans + (area.y + row) * marks->pitch + area.x / PXI_SPAN;
        for (int64_t span = 0; span < row_spans; span++) {
            to[span] = (uint16_t)(self->open[span / 2] >> span % 2 * PXI_SPAN);
            crowded_spans += (to[span] & (to[span] - 1)) != 0;
        }
    }
    pass->spans_seen += row_spans * area.height;
    pass->crowded_spans += crowded_spans;
}

static pxh_status survey_patch(void *argument, int64_t index, const pxi_worker *worker)
{
    survey *pass = argument;
    if ((double)pass->crowded_spans > MOST_CROWDED_SHARE * (double)pass->spans_seen)
        return PXH_OK;
    const pxi_cell_plane *plane =
        &pass->members[0].hunt->pyramid->planes[pxi_plane_index(pass->side)];
    const pxh_rect area = pxi_tile_positions(&pass->plan, pass->groups, pass->patches[index]);
    pxh_image cells = pxh_image_view(plane->cells, plane->columns, plane->rows, 1, PXH_FLOAT32);
    cells.row_stride = plane->pitch * (int64_t)sizeof *plane->cells;
    const pxh_rect covered = {area.x, area.y, area.width + pass->correlator->greatest_width - 1,
                              area.height + pass->correlator->greatest_height - 1};
    cells =
        pxi_crop(&cells, pxi_rect_intersect(covered, pxi_rect(0, 0, cells.width, cells.height)));

    surveyor self = {.worker = worker->index};
    PXI_TAKE(self.open, worker->scratch, pxi_divide_up(area.width, 32));
    PXI_TRY(pxi_take_row_bounds(worker->scratch, area.width, &self.bounds));
    PXI_TRY(
        pxi_start_correlation(pass->correlator, &cells, area.width, worker->scratch, &self.patch));
    /* A cell of finite pixels may be NaN too, if its sum overflowed both ways. */
    if (self.patch.quantiser.scale == 0 || self.patch.quantiser.has_nan)
        return PXH_OK;
    for (int i = 0; i < pass->count; i++) {
        const member *one = &pass->members[i];
        if (time_without(pass, one, area) > 0)
            mark_groups(pass, i, pxi_rect_intersect(area, one->groups), &self);
        PXI_TRY(pxi_check_in(worker));
    }
    return PXH_OK;
}

double pxi_survey_time(pxi_search_state *hunt, int level)
{
    const float least = hunt->ladder.side >> level == 2 ? LEAST_NEED_AT_SIDE_2 : LEAST_NEED;
    if (level >= hunt->ladder.count || !hunt->ladder.surveys[level].spans ||
        pxi_needs_at(&hunt->cascades[0], level)->group < least)
        return INFINITY;
    return (hunt->shares_rough_pass ? 0.7 : 1.7) * (PXI_SPAN * PXI_SPAN << 2 * level) *
           hunt->ladder.slowdown;
}

static void consider(survey *pass, pxi_search_state *hunt, pxi_rough_request *request)
{
    const pxi_ladder *ladder = &hunt->ladder;
    const int level = pxi_level_of_side(ladder, pass->side);
    if (level < 0 || level < hunt->swept_levels || ladder->surveys[level].is_done ||
        pxi_survey_time(hunt, level) == INFINITY)
        return;
    const pxi_level_shape *shape = &ladder->levels[level].level->shape;
    const member one = {hunt, level, pxi_needs_at(&hunt->cascades[0], level)->group,
                        pxi_rect(0, 0, pxi_divide_up(ladder->positions.width, pass->side),
                                 pxi_divide_up(ladder->positions.height, pass->side))};
    if (time_without(pass, &one, one.groups) <
        LEAST_OPEN_SHARE * pxi_survey_time(hunt, level) * (double)hunt->block_count)
        return;
    pass->members[pass->count++] = one;
    pxi_join_rough_request(request, shape->columns, shape->rows, one.groups);
}

/* Returns the time that they would save. */
static double choose_patches(survey *pass)
{
    double saved = -pass->plan.setup_cost * pass->count -
                   pxi_pyramid_cost(pass->members[0].hunt->pyramid, pass->side);
    for (int32_t i = 0; i < pass->plan.columns * pass->plan.rows; i++) {
        const pxh_rect area = pxi_tile_positions(&pass->plan, pass->groups, i);
        double gain = -pass->turn_time;
        for (const member *one = pass->members; one < pass->members + pass->count; one++)
            gain += fmax(0, time_without(pass, one, area));
        pass->patches[pass->patch_count] = i;
        pass->patch_count += gain > 0;
        saved += fmax(0, gain);
    }
    return saved;
}

static pxh_status start_member(const member *one, pxi_unit_weights *weights)
{
    const pxi_level *level = one->hunt->ladder.levels[one->level].level;
    *weights =
        (pxi_unit_weights){level->group_weights, level->shape.columns, level->shape.rows, 0, 1};
    for (int32_t tap = 0; tap < level->shape.taps; tap++)
        weights->mean += level->group_weights[tap];
    weights->mean /= level->shape.taps;

    pxi_survey *marks = &one->hunt->ladder.surveys[one->level];
    memset(marks->spans, 0xFF, sizeof *marks->spans * (size_t)(marks->pitch * one->groups.height));
    marks->is_done = true;
    return pxi_build_level(one->hunt, one->level);
}

pxh_status pxi_survey_level(pxi_search_state *party, int count, int32_t side)
{
    pxh_context *context = party->context;
    survey pass = {.side = side};
    pxi_rough_request request = {.channels = 1, .multiple = PXI_SPAN};
    for (pxi_search_state *hunt = party; hunt < party + count; hunt++)
        consider(&pass, hunt, &request);
    if (pass.count == 0)
        return PXH_OK;
    pass.groups = request.positions;
    pass.plan = pxi_plan_rough(context, &request);
    pass.turn_time = pxi_rough_turn_time(&pass.plan, pass.count);
    PXI_TAKE(pass.patches, &context->scratch, pass.plan.columns * pass.plan.rows);
    if (choose_patches(&pass) <= 0)
        return PXH_OK;

    pxi_unit_weights weights[PXI_MAX_PARTY];
    for (int i = 0; i < pass.count; i++)
        PXI_TRY(start_member(&pass.members[i], &weights[i]));
    PXI_TRY(pxi_make_correlator(context, &pass.plan, pxi_kind_of_sums(&party->pyramid->image, side),
                                weights, pass.count, &pass.correlator));
    return pxi_parallel(context, pass.patch_count,
                        (double)(pass.patch_count * (pass.count + 1)) * pass.turn_time,
                        survey_patch, &pass);
}
