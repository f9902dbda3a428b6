/* Starting a search's state, and the costs and levels that several stages need. */
#include "cpu/prune/state.h"

#include <float.h>

#include "cpu/prune/stages.h"

/* A speculation that fails is wasted, so none of its stages may cost more than this share of a
 * search without bounds. */
#define SPECULATIVE_SHARE 0.6

/* A sample of exact scores has at most this size, and this share of a dense search's cost. */
enum { MOST_SAMPLES = 32, SAMPLE_STEP = 13 /* which has no factor of that size */ };
#define MOST_SAMPLING_SHARE 0.03

/* A sample ends early if this share reaches the threshold. A lesser share must be known better. */
#define NEARLY_ALL 0.75

/* The FFT filter finds this many peaks by itself, and so soon raises the threshold of such a limit.
 */
enum { FEW_HITS = 8 };

pxh_status pxi_start_state(pxh_context *context, pxi_pyramid *pyramid, pxi_search *search,
                           int batch_size, pxi_search_state *state)
{
    const pxh_template *templ = search->templ;
    const pxh_rect positions = pxi_positions(&pyramid->image, templ);
    *state = (pxi_search_state){
        .context = context,
        .templ = templ,
        .pyramid = pyramid,
        .speculation = search->speculation,
        .costs = pxi_costs_of(context->isa),
        .batch_size = batch_size,
        .plan = pxi_plan_dense(context, templ, positions, 1, PXI_ANY_TILE_SIDE),
        .reaching_share = NAN,
        .exact_cost = pxi_exact_cost(context->isa, templ),
    };
    pxi_start_collector(search, &state->collector);
    state->dense_rate = state->costs->peak_listing +
                        pxi_plan_cost(&state->plan) / (double)(positions.width * positions.height);
    state->filter_rate = state->dense_rate;
    PXI_TRY(pxi_prepare_exact(context, &pyramid->image, templ, &state->exact));
    PXI_TRY(pxi_start_open_set(context, positions.width, positions.height, &state->open));
    if (!pxi_bounds_may_pay(state)) {
        state->speculation = -INFINITY;
        return PXH_OK;
    }
    state->filter_rate = fmin(state->dense_rate, pxi_fft_filter_rate(state, 1));
    return pxi_reserve_seeds(state);
}

void pxi_end_state(pxi_search_state *state)
{
    pxi_end_collector(&state->collector);
}

bool pxi_bounds_may_pay(const pxi_search_state *state)
{
    const double setup = state->costs->pruning_setup + pxi_placing_cost(state, PXI_MAX_CELL_SIDE);
    return !state->collector.search->exhaustive && pxi_plan_cost(&state->plan) > 5 * setup;
}

double pxi_stage_budget(const pxi_search_state *state)
{
    const double positions = (double)(state->open.width * state->open.height);
    return pxi_is_speculating(state) ? SPECULATIVE_SHARE * state->filter_rate * positions : DBL_MAX;
}

double pxi_finishing_cost_in(const pxi_search_state *state, pxh_rect groups, double position_cost,
                             double rate)
{
    const pxi_open_set *open = &state->open;
    groups = pxi_rect_intersect(groups, pxi_rect(0, 0, pxi_divide_up(open->width, open->side),
                                                 pxi_divide_up(open->height, open->side)));
    return fmin((double)pxi_count_open(open, groups).groups * position_cost,
                (double)(groups.width * groups.height) * rate) *
           open->side * open->side;
}

double pxi_finishing_cost(const pxi_search_state *state, double position_cost, double rate)
{
    const pxi_open_set *open = &state->open;
    /* A tile reads a margin of the template's size, so even a small one costs that much. */
    const double least_area = (double)(state->templ->width * state->templ->height);
    const int32_t *in_block = open->in_blocks;
    double cost = 0;
    for (int64_t y = 0; y < open->height; y += PXI_BLOCK_HEIGHT) {
        for (int64_t x = 0; x < open->width; x += PXI_BLOCK_WIDTH, in_block++) {
            const double area = (double)(pxi_min(PXI_BLOCK_WIDTH, open->width - x) *
                                         pxi_min(PXI_BLOCK_HEIGHT, open->height - y));
            const double one_by_one = *in_block * position_cost;
            const double at_once = rate * (area > least_area ? area : least_area);
            cost += one_by_one < at_once ? one_by_one : at_once;
        }
    }
    return fmin(cost, rate * (double)(open->width * open->height));
}

pxh_status pxi_sample_scores(pxi_search_state *state)
{
    if (!isnan(state->reaching_share))
        return PXH_OK;
    const pxi_search *search = state->collector.search;
    const double dense = pxi_finishing_cost(state, state->exact_cost, state->dense_rate);
    const int64_t count =
        (int64_t)fmin(MOST_SAMPLES, MOST_SAMPLING_SHARE * dense / state->exact_cost);
    const int64_t side = state->open.side;
    pxh_rect picks[MOST_SAMPLES];
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(&state->exact, &state->context->scratch, 1, 1, &scorer));
    pxi_sample_open(&state->open, count, picks);
    double taken = 0, reaching = 0;
    /* The picks are in reading order. This order spreads them, so that it can stop early. */
    for (int64_t i = 0; i < MOST_SAMPLES; i++) {
        const pxh_rect *pick = &picks[i * SAMPLE_STEP % MOST_SAMPLES];
        if (pick >= picks + count)
            continue;
        const double similarity = pxi_similarity_at(&scorer, pick->x * side, pick->y * side);
        taken++;
        if (pxi_wants_only_best(search))
            pxi_raise_threshold(&state->collector, similarity);
        else if (!search->limit || search->limit > FEW_HITS)
            reaching += similarity >= state->collector.threshold;
        if (reaching > PXI_MOST_REACHING * (double)count && reaching > NEARLY_ALL * taken)
            break;
    }
    state->reaching_share = reaching / fmax(taken, 1);
    return PXH_OK;
}

float pxi_update_thresholds(const pxi_search_state *state, const pxi_level *level,
                            pxi_bound_thresholds *thresholds)
{
    const double threshold = pxi_pruning_threshold(state);
    if (threshold != thresholds->for_threshold) {
        thresholds->for_threshold = threshold;
        PXI_KERNELS(state->exact.isa, groups)
            ->find_thresholds(level, (float)fmin(threshold, FLT_MAX), thresholds);
    }
    return thresholds->of_groups;
}

pxh_status pxi_place_level(pxi_search_state *state, int32_t side, pxi_placed_level *placed)
{
    pxh_context *context = state->context;
    const pxi_cell_plane *plane = pxi_plane_of(state->pyramid, side);
    const pxi_level *level = NULL;
    PXI_TRY(pxi_template_level(state->templ, side, context->isa, &context->scratch, &level));
    /* Without a limit finer cells are mostly needed too, and one pass over the image makes both. */
    const bool stops_at_8 = state->collector.search->limit && (side > 8 || state->seed_side >= 8);
    const bool needs_4 = side > 4 && !stops_at_8 && pxi_shape_level(state->templ, 4).taps > 0;
    PXI_TRY(pxi_build_pyramid(context, state->pyramid, needs_4 ? 4 : (int32_t)pxi_min(side, 8)));
    *placed = (pxi_placed_level){.level = level, .cells = plane->cells, .pitch = plane->pitch};
    PXI_TAKE(placed->offsets, &context->scratch, level->shape.taps);
    PXI_TAKE(placed->runs, &context->scratch, level->shape.taps);
    for (int32_t tap = 0; tap < level->shape.taps; tap++) {
        const int32_t offset = placed->offsets[tap] =
            (int32_t)(level->taps[tap].y * plane->pitch + level->taps[tap].x);
        if (tap == 0 || offset != placed->offsets[tap - 1] + 1)
            placed->runs[placed->run_count++] = (pxi_tap_run){offset, 0};
        placed->runs[placed->run_count - 1].length++;
    }
    return PXH_OK;
}

double pxi_placing_cost(const pxi_search_state *state, int32_t side)
{
    return state->costs->level_pixel * (double)(state->templ->width * state->templ->height) +
           pxi_pyramid_cost(state->costs, state->pyramid, side) / state->batch_size;
}

double pxi_span_cost(const pxi_costs *costs, const pxi_level_shape *shape)
{
    return costs->span + costs->span_tap * shape->taps;
}

double pxi_quarters_cost(const pxi_costs *costs, const pxi_level_shape *shape)
{
    return costs->quarters + costs->quarters_tap * shape->taps;
}

double pxi_phases_cost(const pxi_costs *costs, const pxi_level_shape *shape)
{
    return costs->group_phases + shape->rows +
           shape->taps * (costs->group_tap + costs->phase_tap * shape->side * shape->side);
}
