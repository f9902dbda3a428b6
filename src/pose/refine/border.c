#include "pose/refine/border.h"

#include "pose/refine/gauss_newton.h"

#define RIM_WIDTH 1.5F       /* in pixels */
#define LEAST_PROMISE 0.008F /* of gain in score */
#define WORTHWHILE 0.002F    /* a move that gains less is followed by shorter ones */
#define SHORTEST_MOVE 0.2    /* of the corners, in pixels */

enum { MOVES = 2 * PXI_FREEDOMS, NO_MOVE = -1, MOST_ROUNDS = 16, BATCH = 4096 };

/* A compass search. Moves come in opposite pairs. */
typedef struct compass {
    pxi_hypothesis *hypothesis;
    double distance;
    int way_back;       /* the move to the pose that it came from */
    size_t ends[MOVES]; /* of each move's attempts, of which there is one or none */
} compass;

typedef struct survey {
    pxh_context *context;
    const pxh_template *templ;
    pxi_fit fit;   /* takes no step */
    double corner; /* its distance from the centre */
    compass *compasses;
    pxi_hypothesis *attempts;
    size_t count;
} survey;

static pxh_status score_attempts(const survey *state, size_t count)
{
    return pxi_fit_hypotheses(state->context, state->templ, &state->fit, state->attempts, count);
}

/* The score if the border's error were no worse than the inside's. */
static float clean_score(const pxi_hypothesis *whole, const pxi_hypothesis *inside)
{
    const float gain = inside->covariance / inside->template_variance;
    const float explained = gain * gain * whole->template_variance;
    const float error = inside->window_variance * (1 - inside->score * inside->score);
    return sqrtf(explained / (explained + error));
}

/* Scores the inside of each compass's hypothesis, and keeps those that have enough to gain. */
static pxh_status keep_hopeful(survey *state)
{
    const size_t suspects = state->count;
    for (size_t i = 0; i < suspects; i++) {
        pxi_hypothesis *inside = &state->attempts[i];
        *inside = *state->compasses[i].hypothesis;
        inside->inset += RIM_WIDTH * fmaxf(1, expf((float)-inside->pose.log_scale));
    }
    PXI_TRY(score_attempts(state, suspects));
    state->count = 0;
    for (size_t i = 0; i < suspects; i++) {
        const pxi_hypothesis *hypothesis = state->compasses[i].hypothesis;
        const float clean = clean_score(hypothesis, &state->attempts[i]);
        if (clean >= hypothesis->need && clean > hypothesis->score + LEAST_PROMISE)
            state->compasses[state->count++] = state->compasses[i];
    }
    return PXH_OK;
}

/* Moves the corners by about `distance`. Moves follow the template's own axes, so that one side can
 * come off the background without another going on. */
static pxi_pose moved(const survey *state, pxi_pose pose, int freedom, double distance)
{
    double move[PXI_FREEDOMS] = {0};
    move[freedom] = freedom < PXI_TURN ? 1 : 1 / state->corner;
    return pxi_move_pose(&state->fit, pose, move, distance * expf((float)-pose.log_scale));
}

static bool is_same_pose(pxi_pose a, pxi_pose b)
{
    return a.x == b.x && a.y == b.y && a.angle == b.angle && a.log_scale == b.log_scale;
}

static size_t list_attempts(survey *state)
{
    size_t count = 0;
    for (compass *at = state->compasses; at < state->compasses + state->count; at++)
        for (int move = 0; move < MOVES; move++) {
            const pxi_pose pose = moved(state, at->hypothesis->pose, move / 2,
                                        move % 2 ? at->distance : -at->distance);
            if (move != at->way_back && !is_same_pose(pose, at->hypothesis->pose)) {
                state->attempts[count] = *at->hypothesis;
                state->attempts[count++].pose = pose;
            }
            at->ends[move] = count;
        }
    return count;
}

/* Each hypothesis takes the best of its moves, or tries shorter ones next. */
static pxh_status run_round(survey *state)
{
    PXI_TRY(score_attempts(state, list_attempts(state)));
    size_t kept = 0;
    for (size_t i = 0, attempt = 0; i < state->count; i++) {
        compass at = state->compasses[i];
        const float before = at.hypothesis->score;
        for (int move = 0; move < MOVES; attempt = at.ends[move++])
            if (attempt < at.ends[move] && state->attempts[attempt].score > at.hypothesis->score) {
                *at.hypothesis = state->attempts[attempt];
                at.way_back = move ^ 1;
            }
        if (!(at.hypothesis->score > before + WORTHWHILE)) {
            at.distance /= 2;
            at.way_back = NO_MOVE;
        }
        if (at.distance >= SHORTEST_MOVE)
            state->compasses[kept++] = at;
    }
    state->count = kept;
    return PXH_OK;
}

pxh_status pxi_clear_borders(pxh_context *context, const pxh_template *templ,
                             const pxi_fit *last_fit, pxi_hypothesis *hypotheses, size_t count)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const size_t room = count < BATCH ? count : BATCH;
    survey state = {.context = context, .templ = templ, .fit = *last_fit};
    state.fit.most_steps = 0;
    state.corner = hypot((double)templ->width, (double)templ->height) / 2;
    PXI_TAKE(state.compasses, &context->scratch, room);
    PXI_TAKE(state.attempts, &context->scratch, room * MOVES);
    for (pxi_hypothesis *hypothesis = hypotheses; hypothesis < hypotheses + count;) {
        for (state.count = 0; hypothesis < hypotheses + count && state.count < BATCH; hypothesis++)
            if (hypothesis->is_front_runner && hypothesis->score < 1 - LEAST_PROMISE)
                state.compasses[state.count++] = (compass){hypothesis, 1, NO_MOVE, {0}};
        PXI_TRY(keep_hopeful(&state));
        for (int round = 0; round < MOST_ROUNDS && state.count > 0; round++)
            PXI_TRY(run_round(&state));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}
