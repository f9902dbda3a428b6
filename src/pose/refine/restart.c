#include "pose/refine/restart.h"

#include "core/explain.h"

/* Along the direction that a point set leaves loosest, moves are up to this many times as long. */
enum { RIDGE_STEPS = 3, MOST_MOVES = 2 * (PXI_FREEDOMS + RIDGE_STEPS), BATCH = 2048 };

/* A border is moved by a pixel, and then by halves of that. */
enum { BORDER_ROUNDS = 12 };
#define SHORTEST_BORDER_MOVE 0.2F

typedef struct walker {
    pxi_hypothesis *hypothesis;
    float distance; /* in pixels */
    size_t end;     /* of its attempts */
} walker;

typedef struct pattern_search {
    pxh_context *context;
    const pxh_template *templ;
    pxi_fit_operation *operation;
    pxi_fit fit;
    bool follows_ridges;
    float radius;   /* at which a turn is measured */
    float shortest; /* a walker that gains nothing halves its distance, down to this */
    int rounds;
    walker *walkers;
    pxi_hypothesis *attempts;
    size_t count;
} pattern_search;

/* The move of one template pixel that changes the points least, by power iteration. */
static void find_ridge(const pxi_point_set *set, float radius, float move[PXI_FREEDOMS])
{
    for (int i = 0; i < PXI_FREEDOMS; i++)
        move[i] = 1 / (float)(i + 1);
    for (int round = 0; round < 4; round++) {
        float next[PXI_FREEDOMS] = {0}, squares = 0;
        for (int i = 0; i < PXI_FREEDOMS; i++) {
            for (int j = 0; j < PXI_FREEDOMS; j++)
                next[i] += set->inverse[i][j] * set->energy * move[j] *
                           (i < PXI_TURN ? 1 : radius) * (j < PXI_TURN ? 1 : radius);
            squares += next[i] * next[i];
        }
        for (int i = 0; i < PXI_FREEDOMS; i++)
            move[i] = squares > 0 && squares < INFINITY ? next[i] / sqrtf(squares) : 0;
    }
    for (int i = PXI_TURN; i < PXI_FREEDOMS; i++)
        move[i] /= radius;
}

/* Adds an attempt to each side. Moves follow the template's own axes, so that one edge of it can
 * come off the background without another going on. */
static size_t add_pair(const pattern_search *search, const pxi_hypothesis *from,
                       const pxi_frame *frame, const float move[PXI_FREEDOMS], float distance,
                       size_t count)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        pxi_hypothesis *attempt = &search->attempts[count++];
        *attempt = *from;
        attempt->pose = pxi_move_pose(&search->fit, from->pose, frame, move,
                                      (float)sign * distance / frame->scale);
        attempt->cutoff = from->score;
    }
    return count;
}

static size_t list_attempts(const pattern_search *search, const walker *one, size_t count)
{
    const pxi_model *model = pxi_pose_model(search->templ);
    const pxi_hypothesis *from = one->hypothesis;
    const pxi_frame frame = pxi_frame_of(from->pose);
    for (int freedom = 0; freedom < PXI_FREEDOMS; freedom++) {
        float move[PXI_FREEDOMS] = {0};
        move[freedom] = freedom < PXI_TURN ? 1 : 1 / search->radius;
        if (!(search->fit.held >> freedom & 1))
            count = add_pair(search, from, &frame, move, one->distance, count);
    }
    if (!search->follows_ridges)
        return count;
    float ridge[PXI_FREEDOMS];
    const pxi_stage *coarser = &model->levels[from->level].stages[from->stage - (from->stage > 0)];
    find_ridge(&model->point_sets[coarser->points], search->radius, ridge);
    ridge[PXI_TURN] *= from->pose.mirrored ? -1 : 1;
    for (int steps = 1; steps <= RIDGE_STEPS; steps++)
        count = add_pair(search, from, &frame, ridge, (float)steps * one->distance, count);
    return count;
}

static pxh_status run_round(pattern_search *search)
{
    size_t attempts = 0, kept = 0;
    for (walker *one = search->walkers; one < search->walkers + search->count; one++)
        one->end = attempts = list_attempts(search, one, attempts);
    PXI_TRY(search->operation(search->context, search->templ, &search->fit, search->attempts,
                              attempts));
    for (size_t i = 0, attempt = 0; i < search->count; i++) {
        walker one = search->walkers[i];
        const float before = one.hypothesis->score, cutoff = one.hypothesis->cutoff;
        for (; attempt < one.end; attempt++)
            if (search->attempts[attempt].score > one.hypothesis->score)
                *one.hypothesis = search->attempts[attempt];
        one.hypothesis->cutoff = cutoff;
        if (!(one.hypothesis->score > before + PXI_NOTABLE_GAIN))
            one.distance /= 2;
        if (one.distance >= search->shortest)
            search->walkers[kept++] = one;
    }
    search->count = kept;
    return PXH_OK;
}

static bool is_firm(const pattern_search *search, const pxi_hypothesis *one)
{
    return pxi_pose_model(search->templ)->levels[one->level].is_firm;
}

/* The score if the border's error were no worse than the inside's. */
static float clean_score(const pxi_hypothesis *whole, const pxi_hypothesis *inside)
{
    const float gain = inside->covariance / inside->template_variance;
    const float explained = gain * gain * whole->template_variance;
    const float error = inside->window_variance * (1 - inside->score * inside->score);
    return sqrtf(explained / (explained + error));
}

/* Scores the inside of each walker's template, and keeps the walkers that have enough to gain. */
static pxh_status keep_spoiled_borders(pattern_search *search)
{
    const size_t suspects = search->count;
    for (size_t i = 0; i < suspects; i++) {
        pxi_hypothesis *inside = &search->attempts[i];
        *inside = *search->walkers[i].hypothesis;
        inside->inset += (float)PXI_BORDER_WIDTH * fmaxf(1, expf((float)-inside->pose.log_scale));
    }
    PXI_TRY(
        pxi_fit_pixels(search->context, search->templ, &search->fit, search->attempts, suspects));
    search->count = 0;
    for (size_t i = 0; i < suspects; i++) {
        const pxi_hypothesis *whole = search->walkers[i].hypothesis;
        const float clean = clean_score(whole, &search->attempts[i]);
        if (clean >= whole->cutoff && clean > whole->score + PXI_BORDER_LOSS)
            search->walkers[search->count++] = search->walkers[i];
    }
    return PXH_OK;
}

/* Searches from each leader that the stage has cost at least `loss`. Firm levels need no restarts.
 */
static pxh_status walk(pattern_search *search, float distance, double loss,
                       pxi_hypothesis *hypotheses, size_t count)
{
    pxh_context *context = search->context;
    const int64_t start = pxi_stage_clock(context);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const size_t room = count < BATCH ? count : BATCH;
    int64_t walked = 0;
    PXI_TAKE(search->walkers, &context->scratch, room);
    PXI_TAKE(search->attempts, &context->scratch, room * MOST_MOVES);
    for (pxi_hypothesis *one = hypotheses; one < hypotheses + count;) {
        for (search->count = 0; one < hypotheses + count && search->count < BATCH; one++)
            if (one->is_leader && one->score < one->former_score - loss &&
                !(search->follows_ridges && is_firm(search, one)))
                search->walkers[search->count++] = (walker){one, distance, 0};
        if (!search->follows_ridges)
            PXI_TRY(keep_spoiled_borders(search));
        walked += (int64_t)search->count;
        for (int round = 0; round < search->rounds && search->count > 0; round++)
            PXI_TRY(run_round(search));
    }
    pxi_arena_release(mark);
    if (walked > 0)
        pxi_record_stage(context,
                         search->follows_ridges ? PXI_STAGE_POSE_RESTART : PXI_STAGE_POSE_BORDER,
                         walked, walked, NAN, pxi_stage_clock(context) - start);
    return PXH_OK;
}

pxh_status pxi_restart_losers(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                              pxi_hypothesis *hypotheses, size_t count)
{
    const float distance = (float)(PXI_RESTART_SPACING * fit->side);
    pattern_search search = {.context = context,
                             .templ = templ,
                             .operation = PXI_BACKEND(context, pose)->fit_points,
                             .fit = *fit,
                             .follows_ridges = true,
                             .radius = fit->radius,
                             .shortest = distance,
                             .rounds = (int)PXI_RESTART_ROUNDS};
    return walk(&search, distance, PXI_RESTART_LOSS, hypotheses, count);
}

pxh_status pxi_clear_borders(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_hypothesis *hypotheses, size_t count)
{
    pattern_search search = {.context = context,
                             .templ = templ,
                             .operation = pxi_fit_pixels,
                             .fit = *fit,
                             .radius = hypotf((float)templ->width, (float)templ->height) / 2,
                             .shortest = SHORTEST_BORDER_MOVE,
                             .rounds = BORDER_ROUNDS};
    search.fit.most_steps = 0;
    /* An inside without contrast says nothing of what the border costs. */
    if (pxi_pose_model(templ)->inner_share < PXI_OUTLINE_SHARE)
        return PXH_OK;
    return walk(&search, 1, PXI_BORDER_LOSS, hypotheses, count);
}
