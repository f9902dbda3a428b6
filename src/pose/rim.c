#include "pose/rim.h"

#include "pose/climb.h"

#define RIM_WIDTH 1.5F   /* in pixels */
#define RIM_EXCESS 1.15F /* a clean rim may raise the error by this factor */
#define LEAST_PROMISE 0.01F
#define WORTHWHILE 0.01F  /* gain in score */
#define SHORTEST_MOVE 0.1 /* of the corners, in pixels */

enum { MOVES = 2 * PXI_FREEDOMS, MOST_ROUNDS = 16, BATCH = 1024 };

typedef struct compass {
    pxi_trial *trial;
    double move;
} compass;

typedef struct survey {
    pxh_context *context;
    const pxh_template *templ;
    pxi_fit fit; /* takes no step */
    compass *compasses;
    pxi_trial *probes;
    size_t count;
} survey;

static pxh_status score_probes(const survey *state, size_t count)
{
    return count == 0 ? PXH_OK
                      : PXI_BACKEND(state->context, pose)
                            ->fit(state->context, state->templ, &state->fit, state->probes, count);
}

/* The score if the rim's error were no worse than the inside's. */
static float clean_score(const pxi_trial *whole, const pxi_trial *inside)
{
    const float gain = inside->covariance / inside->template_variance;
    const float explained = gain * gain * whole->template_variance;
    const float error = inside->window_variance * (1 - inside->score * inside->score);
    return sqrtf(explained / (explained + RIM_EXCESS * error));
}

/* Suspects are the trials that have lost score since the stage before, which did not see the rim.
 */
static pxh_status find_suspects(survey *state, double bar, pxi_trial *trials, size_t count)
{
    size_t suspects = 0;
    for (pxi_trial *trial = trials; trial < trials + count; trial++) {
        if (!(trial->score < trial->former_score - WORTHWHILE))
            continue;
        state->compasses[suspects] = (compass){trial, 1};
        state->probes[suspects] = *trial;
        state->probes[suspects].skips_rows = true;
        state->probes[suspects++].inset +=
            RIM_WIDTH * fmaxf(1, expf((float)-trial->pose.log_scale));
    }
    PXI_TRY(score_probes(state, suspects));
    state->count = 0;
    for (size_t i = 0; i < suspects; i++) {
        const pxi_trial *trial = state->compasses[i].trial;
        const float clean = clean_score(trial, &state->probes[i]);
        if (clean >= bar && clean > trial->score + LEAST_PROMISE)
            state->compasses[state->count++] = state->compasses[i];
    }
    return PXH_OK;
}

/* Moves the corners by about `distance`. Moves follow the template's own axes, so that one side can
 * come off the ground without another going on. */
static pxi_pose moved(const survey *state, pxi_pose pose, int freedom, double distance)
{
    const double corner = hypot((double)state->templ->width, (double)state->templ->height) / 2;
    double move[PXI_FREEDOMS] = {0};
    move[freedom] = freedom < PXI_TURN ? 1 : 1 / corner;
    return pxi_move_pose(&state->fit, pose, move, distance * exp(-pose.log_scale));
}

/* Each trial takes the best of its moves, or tries shorter ones next. */
static pxh_status run_round(survey *state)
{
    pxi_trial *probe = state->probes;
    for (const compass *at = state->compasses; at < state->compasses + state->count; at++)
        for (int move = 0; move < MOVES; move++, probe++) {
            *probe = *at->trial;
            probe->pose = moved(state, probe->pose, move / 2, move % 2 ? at->move : -at->move);
        }
    PXI_TRY(score_probes(state, MOVES * state->count));
    size_t kept = 0;
    for (size_t i = 0; i < state->count; i++) {
        compass at = state->compasses[i];
        const float before = at.trial->score;
        for (probe = state->probes + MOVES * i; probe < state->probes + MOVES * (i + 1); probe++)
            if (probe->score > at.trial->score)
                *at.trial = *probe;
        at.move /= at.trial->score > before + WORTHWHILE / 10 ? 1 : 2;
        if (at.move >= SHORTEST_MOVE)
            state->compasses[kept++] = at;
    }
    state->count = kept;
    return PXH_OK;
}

pxh_status pxi_clear_rims(pxh_context *context, const pxh_template *templ, const pxi_fit *last_fit,
                          double bar, pxi_trial *trials, size_t count)
{
    const size_t mark = context->scratch.used;
    survey state = {.context = context, .templ = templ, .fit = *last_fit};
    state.fit.most_steps = 0;
    PXI_TAKE(state.compasses, &context->scratch, BATCH);
    PXI_TAKE(state.probes, &context->scratch, BATCH * MOVES);
    for (size_t first = 0; first < count; first += BATCH) {
        PXI_TRY(find_suspects(&state, bar, trials + first,
                              count - first < BATCH ? count - first : BATCH));
        for (int round = 0; round < MOST_ROUNDS && state.count > 0; round++)
            PXI_TRY(run_round(&state));
    }
    context->scratch.used = mark;
    return PXH_OK;
}
