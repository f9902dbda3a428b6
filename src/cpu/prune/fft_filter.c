/* The FFT filter makes the cell bound's test for all of a tile's groups at once, by a correlation
 * in float. At side 1, where a cell is a pixel's sum over its channels, it is a stage of its own.
 * There it bounds a grey score from both sides, and so also closes what a neighbour surely beats.
 */
#include "core/explain.h"
#include "core/image.h"
#include "cpu/prune/correlation.h"
#include "cpu/prune/stages.h"

/* On a smooth picture, about this share of the positions that reach the threshold is unbeaten. */
#define PEAK_SHARE 0.02

/* The stage may cost this share of finishing without it. */
#define MOST_SHARE 0.8

/* One search's part in the filter. */
typedef struct member {
    pxi_search_state *state;
    pxi_placed_level placed; /* at side 1 it has only the level */
} member;

typedef struct filter {
    member members[PXI_MAX_BATCH];
    int count;
    int32_t side;
    pxh_image cells;
    pxh_rect groups; /* around every member's open ones */
    pxi_plan plan;
    const pxi_correlator *correlator;
} filter;

/* One member's turn on one tile. */
typedef struct turn {
    const member *own;
    pxi_correlation *tile;
    pxh_rect area;   /* the tile's groups */
    pxh_rect groups; /* those in the member's box */
    pxi_quantised_test test;
    pxi_bound_thresholds thresholds;
    float *upper[2], *lower[2]; /* bounds on the even and the odd rows */
    float best_lead;
    pxi_scorer scorer;
    float *work;
} turn;

static void join_request(const pxi_search_state *state, const pxi_level_shape *shape,
                         pxi_filter_request *request)
{
    request->width = pxi_max(request->width, shape->columns);
    request->height = pxi_max(request->height, shape->rows);
    request->channels = shape->side == 1 ? state->templ->channels : 1;
    request->templates++;
    request->positions =
        pxi_rect_unite(request->positions, pxi_open_box(&state->open, shape->side));
    request->multiple = PXI_SPAN;
}

double pxi_fft_filter_rate(const pxi_search_state *state, int32_t side)
{
    if (side == 1 &&
        (state->templ->pattern.mask || !pxi_stage_is_on(state->context, PXI_STAGE_FFT_FILTER)))
        return INFINITY;
    const pxi_level_shape shape = pxi_shape_level(state->templ, side);
    if (shape.taps == 0 || shape.taps < shape.columns * shape.rows)
        return INFINITY;
    pxi_filter_request request = {0};
    join_request(state, &shape, &request);
    request.templates = state->batch_size;
    const pxi_plan plan = pxi_plan_filter(state->context, &request);
    return pxi_plan_cost(&plan) / (double)(request.positions.width * request.positions.height);
}

static bool bounds_both_ways(const pxi_search_state *state, int32_t side)
{
    return side == 1 && state->templ->pattern.scoring.planes == 1;
}

pxh_status pxi_predict_fft_filter(pxi_search_state *state, int32_t side, double *cost)
{
    if (!(state->filter_rate < state->dense_rate))
        return PXH_OK;
    const double without = pxi_finishing_cost(state, state->exact_cost, state->dense_rate);
    const double all = pxi_finishing_cost(state, state->exact_cost, state->filter_rate);
    if (all > MOST_SHARE * without || all > pxi_stage_budget(state))
        return PXH_OK;

    /* Where much of the picture reaches the threshold, only the dense search can sort it out. */
    PXI_TRY(pxi_sample_scores(state));
    const double share = state->reaching_share;
    const double survivors = share * (double)pxi_open_positions(&state->open) *
                             (bounds_both_ways(state, side) ? PEAK_SHARE : 1);
    if (all + fmin(survivors * state->exact_cost, 2 * share * without) < without)
        *cost = all;
    return PXH_OK;
}

/* The threshold for the similarities of this turn, which are in quanta. */
static float threshold_of(turn *self)
{
    const pxi_search_state *state = self->own->state;
    const pxi_quantiser *quantiser = &self->tile->quantiser;
    if (self->test.bound != PXI_BOUND_NONE)
        return pxi_update_thresholds(state, self->own->placed.level, &self->thresholds) *
               (self->test.bound == PXI_BOUND_DISTANCE ? quantiser->scale : 1);

    /* A linear score is the dot product, apart from the template's norm and the offset. */
    const pxi_scoring *scoring = &state->templ->pattern.scoring;
    const bool is_centred = pxi_is_centred(scoring->method);
    const double pixels = (double)scoring->pixels;
    const double norm = sqrt(is_centred ? scoring->variance / pixels : scoring->squares);
    const double sum = is_centred ? 0 : scoring->residual[0] + pixels * scoring->pivot[0];
    const double offset = quantiser->offset * sum / norm;
    const double threshold = pxi_pruning_threshold(state) * quantiser->scale / norm - offset;
    return (float)(threshold - 0x1p-21 * fabs(threshold) - 0x1p-36 * fabs(offset));
}

/* With a limit, each row whose best group is the tile's best so far may raise the threshold. */
static pxh_status follow_lead(turn *self, const float *similarities, int64_t y)
{
    pxi_search_state *state = self->own->state;
    pxi_lead lead =
        PXI_KERNELS(state->exact.isa, groups)
            ->find_lead(similarities, pxi_rect(self->groups.x, y, self->groups.width, 1), 0,
                        self->test.bound);
    if (!(lead.similarity > self->best_lead))
        return PXH_OK;
    self->best_lead = lead.similarity;
    if (state->open.side > 1)
        lead = pxi_best_phase(state, &self->own->placed, lead, self->work);
    return pxi_try_position(&state->collector, &self->scorer, lead.x, lead.y);
}

static bool has_centred_cosine(const turn *self)
{
    return self->test.bound == PXI_BOUND_CENTRED || self->test.bound == PXI_BOUND_ABSOLUTE;
}

static pxh_status test_rows(turn *self)
{
    const pxi_search_state *state = self->own->state;
    const pxi_quantised_kernels *kernels = PXI_KERNELS(state->exact.isa, quantised);
    const pxi_groups_kernels *tests = PXI_KERNELS(state->exact.isa, groups);
    const pxh_rect groups = self->groups;
    const int64_t spans = pxi_divide_up(groups.width, PXI_SPAN);
    /* A window with NaN beats none, whatever its bounds say. */
    const bool has_slopes =
        bounds_both_ways(state, state->open.side) && !self->tile->quantiser.has_nan;
    const bool is_cosine = has_centred_cosine(self);
    const bool needs_bounds = has_slopes || state->collector.search->limit;
    int64_t bounded_y = -2;
    for (int64_t y = groups.y; y < groups.y + groups.height; y++) {
        uint16_t *open = pxi_span_at(&state->open, groups.x, y);
        float *upper = self->upper[y % 2], *lower = self->lower[y % 2];
        const pxi_quantised_row row =
            pxi_correlated_row(self->tile, groups.x - self->area.x, y - self->area.y, groups.width);
        const float threshold = threshold_of(self);
        if (is_cosine && threshold > 0 &&
            (!kernels->test_cosines(&self->test, &row, threshold, open) || !needs_bounds))
            continue;
        kernels->bound_row(&self->test, &row, true, upper);
        if (!tests->test_spans(upper, spans, threshold, open))
            continue;
        if (has_slopes)
            kernels->bound_row(&self->test, &row, false, lower);
        if (state->collector.search->limit) {
            PXI_TRY(follow_lead(self, has_slopes ? lower : upper, y));
            tests->test_spans(upper, spans, threshold_of(self), open);
        }
        if (!has_slopes)
            continue;
        kernels->reject_beaten(upper, lower, spans, open);
        if (bounded_y + 1 == y) {
            kernels->reject_beaten(upper, self->lower[bounded_y % 2], spans, open);
            kernels->reject_beaten(self->upper[bounded_y % 2], lower, spans,
                                   open - state->open.pitch);
        }
        bounded_y = y;
    }
    return PXH_OK;
}

/* Rounding hides whether a window is flat, and so has the cosine 0. If many groups survive, that
 * may be why. Equal cells prove it, unless their own sums were rounded. */
static pxh_status close_flat_windows(const filter *pass, turn *self, pxi_arena *scratch)
{
    enum { FEWEST_SURVIVORS = 256 };
    const pxi_open_set *open = &self->own->state->open;
    const pxi_level_shape *shape = &self->own->placed.level->shape;
    const pxh_rect groups = self->groups;
    if (self->test.is_exact || !(pass->side == 1 || pass->correlator->kind.is_exact) ||
        !has_centred_cosine(self) || threshold_of(self) == -INFINITY ||
        pxi_count_open(open, groups).groups < FEWEST_SURVIVORS)
        return PXH_OK;
    const pxh_image cells =
        pxi_crop(&pass->cells, pxi_rect(groups.x, groups.y, groups.width + shape->columns - 1,
                                        groups.height + shape->rows - 1));
    return pxi_close_flat_windows(open, groups, &cells, shape->columns, shape->rows, scratch);
}

static pxh_status take_turn(const filter *pass, int index, pxi_correlation *tile, pxh_rect area,
                            pxi_arena *scratch)
{
    const pxi_search_state *state = pass->members[index].state;
    turn self;
    self.own = &pass->members[index];
    self.tile = tile;
    self.area = area;
    self.groups = pxi_rect_intersect(area, state->open.box);
    self.thresholds.for_threshold = NAN;
    self.best_lead = -INFINITY;
    if (!pxi_correlate_with(tile, index, &self.test))
        return PXH_OK;
    const int64_t pitch = pxi_round_up(area.width, PXI_SPAN) + 3 * (int64_t)PXI_SPAN;
    float *rows = NULL;
    PXI_TAKE(rows, scratch, 4 * pitch);
    for (int64_t i = 0; i < 2; i++) {
        self.upper[i] = rows + 2 * i * pitch + PXI_SPAN;
        self.lower[i] = self.upper[i] + pitch;
    }
    if (state->collector.search->limit) {
        PXI_TRY(pxi_start_scorer(&state->exact, scratch, 4, 4, &self.scorer));
        PXI_TAKE(self.work, scratch, self.own->placed.level->shape.taps + PXI_SPAN);
    }
    PXI_TRY(test_rows(&self));
    return close_flat_windows(pass, &self, scratch);
}

/* What the member's open groups in the area cost without the FFT. */
static double cost_without(const filter *pass, const member *one, pxh_rect area)
{
    const pxi_search_state *state = one->state;
    if (pass->side == 1)
        return pxi_finishing_cost_in(state, area, state->exact_cost, state->dense_rate);
    return (double)pxi_count_open(&state->open, area).spans *
           pxi_span_cost(state->costs, &one->placed.level->shape);
}

static pxh_status filter_tile(void *argument, int64_t index, const pxi_worker *worker)
{
    const filter *pass = argument;
    const pxh_rect area = pxi_tile_positions(&pass->plan, pass->groups, index);
    /* The work on the image costs about as much as one turn. */
    const double turn_cost = pass->plan.tile_cost * pass->count / (pass->count + 1);
    double gains[PXI_MAX_BATCH] = {0}, gain = -turn_cost;
    for (int i = 0; i < pass->count; i++) {
        gains[i] = cost_without(pass, &pass->members[i], area) - turn_cost;
        gain += fmax(0, gains[i]);
    }
    pxi_correlation tile;
    bool can_correlate = false;
    if (gain > 0)
        PXI_TRY(pxi_start_correlation(pass->correlator, &pass->cells, area, worker, &tile,
                                      &can_correlate));
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    for (int i = 0; i < pass->count; i++, pxi_arena_release(mark)) {
        const member *one = &pass->members[i];
        if (can_correlate && gains[i] > 0)
            PXI_TRY(take_turn(pass, i, &tile, area, worker->scratch));
        else if (pass->side > 1 && (gain <= 0 || gains[i] <= 0))
            PXI_TRY(pxi_test_groups(one->state, &one->placed, area, worker));
        PXI_TRY(pxi_check_in(worker));
    }
    return PXH_OK;
}

pxh_status pxi_run_fft_filter(const pxi_batch_of_searches *batch, int32_t side)
{
    pxh_context *context = batch->states[0]->context;
    const pxi_pyramid *pyramid = batch->states[0]->pyramid;
    filter pass = {.count = batch->count, .side = side, .cells = pxi_cells_of(pyramid, side)};
    pxi_filter_request request = {0};
    pxi_correlated_level levels[PXI_MAX_BATCH];
    for (int i = 0; i < batch->count; i++) {
        member *one = &pass.members[i];
        pxi_search_state *state = one->state = batch->states[i];
        pxi_split_groups(&state->open, side);
        state->closed_may_reach |= bounds_both_ways(state, side);
        PXI_TRY(side > 1 ? pxi_place_level(state, side, &one->placed)
                         : pxi_template_level(state->templ, side, context->isa, &context->scratch,
                                              &one->placed.level));
        join_request(state, &one->placed.level->shape, &request);
        levels[i] = (pxi_correlated_level){one->placed.level,
                                           pxi_is_linear(state->templ->pattern.scoring.method)};
    }
    pass.groups = request.positions;
    pass.plan = pxi_plan_filter(context, &request);
    PXI_TRY(pxi_make_correlator(context, &pass.plan, pxi_kind_of_sums(&pyramid->image, side),
                                levels, pass.count, &pass.correlator));
    return pxi_run_tiles(context, &pass.plan, pass.plan.columns * pass.plan.rows,
                         pass.count * pxi_plan_cost(&pass.plan), filter_tile, &pass);
}
