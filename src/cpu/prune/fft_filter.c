/* The rough pass: the sieve that correlates whole templates, but in float and on the channel sums.
 * That takes half the dense engine's time for one grey template, and less for colour or a party. */
#include "cpu/prune/sieve.h"
#include "match/kernels/phases.h"

enum { MAX_TEMPLATE_AREA = 1 << 20 };

/* Below this need the bound lets too much through. */
#define LEAST_NEED 0.001
/* The dense engine takes whole tiles, so what is left to it costs more than its share. */
#define SCATTERED_DENSE_FACTOR 4

typedef struct rough_pass {
    const pxi_correlator *correlator;
    pxi_unit_weights weights[PXI_MAX_PARTY];
    double shares[PXI_MAX_PARTY]; /* the weights' sums of squares */
} rough_pass;

typedef struct patch_state {
    pxi_correlation correlation;
    pxi_shade_test test;
    pxi_row_bounds bounds, above; /* of the latest two rows with survivors */
    int64_t bounded_row;
} patch_state;

/* Their score is the dot product itself. */
static bool is_linear(const pxi_scoring *scoring)
{
    return scoring->method == PXH_CCORR || scoring->method == PXH_CCOEFF;
}

/* The template's sum of squares, about its mean if the method takes that off. */
static double energy_of(const pxi_scoring *scoring)
{
    return pxi_is_centred(scoring->method) ? scoring->variance / (double)scoring->pixels
                                           : scoring->squares;
}

/* With g the dot product over the window's norm, zncc^2 <= 1 - share + g^2. This is the least g^2
 * that reaches the threshold. It is negative if any window may, whatever the rounding in `share`.
 */
static double squared_cosine_need(double share, const pxi_ladder *ladder)
{
    const double least = fmax(pxi_pruning_threshold(ladder) - PXI_THRESHOLD_SLACK, 0);
    return (share - 1 + least * least - 0x1p-22) * (1 - 0x1p-12);
}

/* ---- One patch ---- */

static pxh_status start_patch(const void *shared, pxi_patch *patch, pxi_arena *scratch)
{
    patch_state *state = NULL;
    PXI_TAKE(state, scratch, 1);
    PXI_TRY(pxi_start_correlation(((const rough_pass *)shared)->correlator, &patch->pixels,
                                  patch->width, scratch, &state->correlation));
    if (state->correlation.quantiser.scale == 0)
        return PXH_OK;
    PXI_TRY(pxi_take_row_bounds(scratch, patch->width, &state->bounds));
    PXI_TRY(pxi_take_row_bounds(scratch, patch->width, &state->above));
    patch->state = state;
    return PXH_OK;
}

static void start_turn(const void *shared, const pxi_patch *patch)
{
    (void)shared;
    patch_state *state = patch->state;
    state->test = pxi_correlate_with(&state->correlation, patch->index);
    state->test.is_absolute = patch->ladder->exact->templ->pattern.scoring.is_glyph;
    state->bounded_row = -2;
}

static float find_need(const rough_pass *pass, const pxi_patch *patch)
{
    const pxi_scoring *scoring = &patch->ladder->exact->templ->pattern.scoring;
    if (!is_linear(scoring))
        return (float)squared_cosine_need(pass->shares[patch->index], patch->ladder);
    const pxi_quantiser *quantiser = &((const patch_state *)patch->state)->correlation.quantiser;
    const double sum = scoring->method == PXH_CCORR
                           ? scoring->residual[0] + (double)scoring->pixels * scoring->pivot[0]
                           : 0;
    const double factor = pass->weights[patch->index].factor;
    const double offset = quantiser->offset * sum * factor;
    const double need = pxi_pruning_threshold(patch->ladder) * quantiser->scale * factor - offset;
    return (float)(need - 0x1p-22 * fabs(need) - 0x1p-36 * fabs(offset));
}

/* Rejects the survivors that a neighbour in this row or the one above surely beats, and theirs.
 * A window with NaN beats none, and the channel sums do not say which of two is better. */
static void reject_slopes(const pxi_patch *patch, int64_t row, uint32_t *open)
{
    const patch_state *state = patch->state;
    const pxi_quantised_kernels *kernels = PXI_KERNELS(patch->ladder->exact->isa, quantised);
    if (state->correlation.quantiser.has_nan ||
        patch->ladder->exact->templ->pattern.scoring.planes > 1)
        return;
    kernels->reject_beaten(state->bounds.upper, state->bounds.lower, patch->area.width, open);
    if (state->bounded_row + 1 != row)
        return;
    kernels->reject_beaten(state->bounds.upper, state->above.lower, patch->area.width, open);
    if (patch->open_above)
        kernels->reject_beaten(state->above.upper, state->bounds.lower, patch->area.width,
                               patch->open_above);
}

static void test_row(const void *shared, const pxi_patch *patch, int64_t row, uint32_t *open)
{
    patch_state *state = patch->state;
    const pxi_ladder *ladder = patch->ladder;
    const pxi_quantised_kernels *kernels = PXI_KERNELS(ladder->exact->isa, quantised);
    const pxi_shade_row values = {pxi_dots_at(&state->correlation, row),
                                  is_linear(&ladder->exact->templ->pattern.scoring)
                                      ? NULL
                                      : pxi_variances_at(&state->correlation, row),
                                  patch->area.width};
    state->test.need = find_need(shared, patch);
    if (!kernels->test_row(&state->test, &values, open))
        return;
    const pxi_row_bounds spare = state->above;
    state->above = state->bounds;
    state->bounds = spare;
    const int64_t best = kernels->bound_row(&state->test, &values, &state->bounds);
    if (pxi_wants_only_best(ladder->collector->search)) {
        /* Scoring the most promising survivor first raises the threshold past most of the others.
         */
        pxi_raise_threshold(
            ladder->collector,
            pxi_similarity_at(&patch->cascade->scorer, patch->area.x + best, patch->area.y + row));
        state->test.need = find_need(shared, patch);
        kernels->test_row(&state->test, &values, open);
    }
    reject_slopes(patch, row, open);
    state->bounded_row = row;
}

/* ---- The party ---- */

static bool can_join(const pxi_search_state *hunt)
{
    const pxi_pattern *pattern = &hunt->exact.templ->pattern;
    const pxi_scoring *scoring = &pattern->scoring;
    const bool has_bound =
        scoring->method == PXH_ZNCC || (is_linear(scoring) && hunt->exact.templ->channels == 1);
    return hunt->block_count > 0 && has_bound && energy_of(scoring) > 0 && !pattern->mask &&
           scoring->pixels <= MAX_TEMPLATE_AREA && pxi_suits_float_bounds(pattern);
}

static pxi_plan plan_for(pxi_search_state *const *hunts, int count)
{
    pxi_rough_request request = {.channels = hunts[0]->exact.templ->channels};
    for (int i = 0; i < count; i++) {
        const pxh_template *templ = hunts[i]->exact.templ;
        pxi_join_rough_request(&request, templ->width, templ->height, hunts[i]->ladder.positions);
        request.multiple = pxi_max(request.multiple, hunts[i]->ladder.side);
    }
    return pxi_plan_rough(hunts[0]->context, &request);
}

void pxi_plan_rough_pass(pxi_search_state *party, int count)
{
    pxi_search_state *joined[PXI_MAX_PARTY];
    int joined_count = 0;
    for (int i = 0; i < count; i++)
        if (can_join(&party[i]))
            joined[joined_count++] = &party[i];
    if (joined_count == 0)
        return;
    const pxi_plan plan = plan_for(joined, joined_count);
    for (int i = 0; i < joined_count; i++) {
        const double ratio = pxi_plan_cost(&plan) / pxi_plan_cost(&joined[i]->plan);
        joined[i]->sure_block_time *= ratio < 0.8 ? ratio : 1;
        joined[i]->shares_rough_pass = ratio < 0.8 && joined_count > 3;
    }
}

/* The template's channel sums over its norm. Also gives their sum of squares. */
static pxh_status weigh_template(pxh_context *context, const pxi_pattern *pattern,
                                 pxi_unit_weights *made, double *share)
{
    const pxi_scoring *scoring = &pattern->scoring;
    float *centred = NULL;
    PXI_TAKE(centred, &context->scratch, scoring->pixels);
    *made = (pxi_unit_weights){centred, pattern->pixels.width, pattern->pixels.height, 0,
                               1 / sqrt(energy_of(scoring) * scoring->planes)};
    const double pivot =
        PXI_KERNELS(context->isa, phases)
            ->centre(pattern, &(pxi_box_plane){centred, made->width, made->height});
    for (int plane = 0; plane < scoring->planes; plane++)
        made->mean += scoring->residual[plane] / (double)scoring->pixels;
    made->mean = pxi_is_centred(scoring->method) ? made->mean : -pivot;
    double squares = 0;
    for (int64_t i = 0; scoring->planes > 1 && i < scoring->pixels; i++)
        squares += (centred[i] - made->mean) * (centred[i] - made->mean);
    *share = scoring->planes > 1 ? squares * made->factor * made->factor : 1;
    return PXH_OK;
}

static bool is_promising(const pxi_search_state *hunt, double share)
{
    if (pxi_wants_only_best(hunt->collector.search) && share > 0.8) /* the threshold will rise */
        return true;
    return is_linear(&hunt->exact.templ->pattern.scoring)
               ? hunt->collector.threshold > -INFINITY
               : squared_cosine_need(share, &hunt->ladder) >= LEAST_NEED;
}

pxh_status pxi_run_rough_pass(pxi_search_state *party, int count)
{
    pxh_context *context = party->context;
    rough_pass pass;
    pxi_sieve sieve = {.other_time_factor = SCATTERED_DENSE_FACTOR,
                       .shared = &pass,
                       .start_patch = start_patch,
                       .start_turn = start_turn,
                       .test_row = test_row};
    for (pxi_search_state *hunt = party; hunt < party + count; hunt++) {
        const double whole_time = hunt->sure_block_time * (double)hunt->block_count;
        const bool is_planned = pxi_has_rough_pass(hunt);
        hunt->sure_block_time = hunt->dense_block_time;
        if (!is_planned ||
            pxi_open_time(hunt, SCATTERED_DENSE_FACTOR * hunt->dense_block_time) < 0.2 * whole_time)
            continue;
        PXI_TRY(weigh_template(context, &hunt->exact.templ->pattern, &pass.weights[sieve.count],
                               &pass.shares[sieve.count]));
        if (!is_promising(hunt, pass.shares[sieve.count]))
            continue;
        pxi_sample_threshold(hunt);
        sieve.hunts[sieve.count++] = hunt;
    }
    if (sieve.count == 0)
        return PXH_OK;

    const pxi_plan plan = plan_for(sieve.hunts, sieve.count);
    sieve.patch_width = plan.tile_width;
    sieve.patch_height = plan.tile_height;
    sieve.patch_time = sieve.turn_time = pxi_rough_turn_time(&plan, sieve.count);
    PXI_TRY(pxi_choose_patches(&sieve));
    if (sieve.patch_count == 0)
        return PXH_OK;
    PXI_TRY(pxi_make_correlator(context, &plan, pxi_kind_of_sums(&party->pyramid->image, 1),
                                pass.weights, sieve.count, &pass.correlator));
    return pxi_run_sieve(&sieve);
}
