#include "pose/refine/retry.h"

#include "pose/refine/gauss_newton.h"
#include "pose/refine/ridge.h"

/* The losses in score that call for starts along ridges, at other sizes, and in every direction. */
#define NOTABLE_LOSS 0.02F
#define MARKED_LOSS 0.08F
#define SEVERE_LOSS 0.2F
#define NOTABLE_GAIN 0.002F
#define SIZE_SPACING 0.25 /* in the level's steps */

enum { SIZES_EACH_WAY = 2, MOST_STARTS = PXI_MOST_RIDGE_STARTS + 2 * SIZES_EACH_WAY + 1 };
enum { BATCH = 2048 };

typedef struct retries {
    pxh_context *context;
    const pxh_template *templ;
    const pxi_fit *fit;
    pxi_hypothesis *formers, *starts; /* a former is a hypothesis as it entered the stage */
    pxi_hypothesis **owners, **start_owners;
    size_t former_count;
} retries;

/* A pose that is too large has its border on the background, which can throw the fit of a small
 * template.
 */
static size_t list_sized_starts(const pxi_model *model, const pxi_fit *fit,
                                const pxi_hypothesis *former, pxi_hypothesis *starts)
{
    const double move[PXI_FREEDOMS] = {[PXI_GROW] =
                                           SIZE_SPACING * model->levels[former->level].step};
    size_t count = 0;
    for (int steps = -SIZES_EACH_WAY; steps <= SIZES_EACH_WAY; steps++) {
        starts[count] = *former;
        starts[count].pose = pxi_move_pose(fit, former->pose, move, steps);
        count += starts[count].pose.log_scale != former->pose.log_scale;
    }
    return count;
}

/* A seed has not been fitted, and so has no ridges. */
static size_t list_starts(const retries *state, const pxi_hypothesis *former, float loss,
                          pxi_hypothesis *starts)
{
    const pxi_model *model = pxi_pose_model(state->templ);
    size_t count = 0;
    if (loss > NOTABLE_LOSS && former->curvature[0] + former->curvature[2] > 0)
        count += pxi_list_ridge_starts(model, state->fit, former, loss > SEVERE_LOSS, starts);
    if (loss > MARKED_LOSS)
        count += list_sized_starts(model, state->fit, former, starts + count);
    return count;
}

static pxh_status retry(const retries *state)
{
    size_t starts = 0;
    for (size_t i = 0; i < state->former_count; i++) {
        const pxi_hypothesis *former = &state->formers[i];
        size_t added = list_starts(state, former, former->score - state->owners[i]->score,
                                   state->starts + starts);
        while (added-- > 0)
            state->start_owners[starts++] = state->owners[i];
    }
    PXI_TRY(pxi_fit_hypotheses(state->context, state->templ, state->fit, state->starts, starts));
    for (size_t i = 0; i < starts; i++)
        if (state->starts[i].score > state->start_owners[i]->score + NOTABLE_GAIN)
            *state->start_owners[i] = state->starts[i];
    return PXH_OK;
}

pxh_status pxi_fit_with_retries(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                                pxi_hypothesis *hypotheses, size_t count)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const size_t room = count < BATCH ? count : BATCH;
    retries state = {.context = context, .templ = templ, .fit = fit};
    PXI_TAKE(state.formers, &context->scratch, room);
    PXI_TAKE(state.owners, &context->scratch, room);
    PXI_TAKE(state.starts, &context->scratch, room * MOST_STARTS);
    PXI_TAKE(state.start_owners, &context->scratch, room * MOST_STARTS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (state.former_count = 0; end < count && state.former_count < BATCH; end++)
            if (hypotheses[end].may_retry) {
                state.formers[state.former_count] = hypotheses[end];
                state.owners[state.former_count++] = &hypotheses[end];
            }
        PXI_TRY(pxi_fit_hypotheses(context, templ, fit, hypotheses + first, end - first));
        PXI_TRY(retry(&state));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}
