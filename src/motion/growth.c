/* The seeds and the growth of growth.h. */
#include "motion/growth.h"

#include "motion/peak.h"

enum {
    BATCH_NODES = 1 << 15, /* go to the device together */
    MOST_ATTEMPTS = 6,     /* of growth at one node, which ends it between rival motions */

    /* Seeds lie on every so many nodes each way, at first. Growth gives the nodes between them
     * better starts than a coarser level does, and cheaper ones than a search. */
    PREDICTED_STRIDE = 2,
    LEAST_STRIDED_NODES = 1024, /* a smaller lattice gains less than a second round costs */
    SEARCHED_STRIDE = 4,
    CHALLENGED_STRIDE = 8,

    /* A wide search costs about a sixth of tracking the whole level. A few come first, since one is
     * often enough, and the rest by the root of the share that is then still open. */
    FIRST_WIDE_SEEDS = 4,
    NODES_PER_CHEAP_SEED = 4, /* within PXI_CHEAP_REACH, more seeds save rounds of growth */
    MOST_WIDE_SEEDS = 16,
    /* On a level this small, they cost little however few nodes are open. */
    SMALL_LEVEL_PIXELS = 1 << 16,
};

/* Starts closer than this many pixels end in the same fit. */
#define SAME_START 0.5F

/* Fits closer than this many pixels have found the same motion. */
#define SAME_MOTION 1.0F

/* Only a true likeness of the window could beat a fit with such a score. */
#define HIGH_SCORE 0.95F

/* A coarse level has no neighbour check, so its fits need this much evidence of their own. */
#define COARSE_EVIDENCE 15.0F

/* What growth needs to know of most nodes, in a byte that is quicker to reach than their fits. */
typedef enum standing { IMPROVABLE, HIGH_AND_FAR, HIGH_AND_NEAR, UNUSED, STANDINGS } standing;

typedef struct node_history {
    float start[2]; /* the latest */
    float contrast;
    uint8_t attempts;
    uint8_t source; /* 1 + the direction of the neighbour that it is to grow from; or 0 */
    bool is_fresh, was_searched_wide;
} node_history;

typedef struct growth {
    pxh_context *context;
    pxi_lattice *lattice;
    const pxi_lattice *coarser;
    pxi_reach reach;
    node_history *histories;
    uint8_t *standings;
    int64_t good_count, standing_counts[STANDINGS];

    int64_t *chosen, chosen_count; /* the nodes to try next */
    int64_t *fresh, fresh_count;   /* those that have become good, or better, and not yet grown */

    const int64_t *batch; /* of the chosen */
    int64_t *nodes;       /* those of them that have a start */
    pxi_start *starts;
    pxi_search_range *ranges;
    pxi_fit *fits;
} growth;

static bool is_far(const growth *state, const pxi_motion *motion)
{
    return pxi_travel(motion) > (float)state->reach.near + 1;
}

/* Of two motions that fit about equally well, as on a repeated pattern, a near one beats a far. */
static bool is_better(const growth *state, const pxi_fit *fit, const pxi_fit *old)
{
    const bool is_near = !is_far(state, &fit->motion);
    if (is_near == !is_far(state, &old->motion))
        return fit->score > old->score;
    return is_near ? pxi_is_ambiguous(old->score, fit->score)
                   : !pxi_is_ambiguous(fit->score, old->score);
}

/* A failed fit is what the caller will see. A neighbour's start is likelier than a search's. */
static void keep_fit(growth *state, int64_t node, const pxi_fit *fit, bool is_from_search)
{
    pxi_lattice *lattice = state->lattice;
    node_history *history = &state->histories[node];
    const pxi_fit *old = &lattice->fits[node];
    const pxi_node_state was = lattice->states[node];
    const bool is_good =
        pxi_fit_is_good(fit) && (lattice->factor == 1 || fit->evidence >= COARSE_EVIDENCE);
    if (fit->residual < INFINITY)
        history->contrast = fit->residual / fit->misfit;
    if (was == PXI_NODE_GOOD
            ? !is_good || !is_better(state, fit, old)
            : !is_good && was == PXI_NODE_FAILED && is_from_search && !(fit->score > old->score))
        return;
    lattice->fits[node] = *fit;
    lattice->states[node] = is_good ? PXI_NODE_GOOD : PXI_NODE_FAILED;
    state->good_count += is_good && was != PXI_NODE_GOOD;
    state->standing_counts[state->standings[node]]--;
    state->standings[node] = !is_good || fit->score < HIGH_SCORE ? IMPROVABLE
                             : is_far(state, &fit->motion)       ? HIGH_AND_FAR
                                                                 : HIGH_AND_NEAR;
    state->standing_counts[state->standings[node]]++;
    if (is_good && !history->is_fresh) {
        history->is_fresh = true;
        state->fresh[state->fresh_count++] = node;
    }
}

static pxi_start unmoved_start(const pxi_lattice *lattice, int64_t node)
{
    const pxi_place place = pxi_place_of(lattice, pxi_cell_of(lattice, node));
    return (pxi_start){(int32_t)place.x, (int32_t)place.y, {{{NAN, NAN}}}};
}

/* ---- Fits from a prediction. A start of NaN means that there is none ---- */

static void start_from_coarser(void *argument, int64_t item)
{
    const growth *state = argument;
    const pxi_lattice *lattice = state->lattice, *coarser = state->coarser;
    pxi_start *start = &state->starts[item];
    *start = unmoved_start(lattice, state->batch[item]);
    if (!pxi_predict(coarser, pxi_carry_place(lattice, coarser, (pxi_place){start->x, start->y}),
                     &start->motion))
        return;
    const float scale = (float)coarser->factor / (float)lattice->factor;
    /* Quadratic terms do not hold beyond the window in which they were measured. */
    const bool is_within = (float)lattice->pair.window <= scale * (float)coarser->pair.window;
    for (int axis = 0; axis < 2; axis++) {
        start->motion.terms[PXI_TERM_1][axis] *= scale;
        for (int term = PXI_TERM_XX; term < PXI_TERMS; term++)
            start->motion.terms[term][axis] *= is_within ? 1 / scale : 0;
    }
}

static void start_from_neighbour(void *argument, int64_t item)
{
    const growth *state = argument;
    const pxi_lattice *lattice = state->lattice;
    const pxi_cell cell = pxi_cell_of(lattice, state->batch[item]);
    const int direction = state->histories[state->batch[item]].source - 1;
    const pxi_cell source = {cell.column + 1 - direction % 3, cell.row + 1 - direction / 3};
    const pxi_place place = pxi_place_of(lattice, cell);
    state->starts[item] = (pxi_start){(int32_t)place.x, (int32_t)place.y,
                                      pxi_predict_from(lattice, source, cell, place)};
}

/* Drops the starts that are missing or were tried before, and gives the number left. */
static int64_t keep_new_starts(growth *state, int64_t count)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        node_history *history = &state->histories[state->batch[i]];
        const float *shift = state->starts[i].motion.terms[PXI_TERM_1];
        const float dx = shift[0] - history->start[0], dy = shift[1] - history->start[1];
        /* The first start from a neighbour has the better gradient, so it is always tried. */
        const bool is_first_growth = history->source && history->attempts == 0;
        const bool is_repeat = dx * dx + dy * dy < SAME_START * SAME_START && !is_first_growth;
        history->attempts += history->source && !is_repeat;
        history->source = 0;
        if (isnan(shift[0]) || is_repeat)
            continue;
        memcpy(history->start, shift, sizeof history->start);
        state->nodes[kept] = state->batch[i];
        if (kept++ != i)
            state->starts[kept - 1] = state->starts[i];
    }
    return kept;
}

static pxh_status fit_chosen(growth *state, void (*find_start)(void *state, int64_t item))
{
    const pxi_lattice *lattice = state->lattice;
    for (int64_t first = 0; first < state->chosen_count; first += BATCH_NODES) {
        const int64_t listed = pxi_min(BATCH_NODES, state->chosen_count - first);
        state->batch = state->chosen + first;
        PXI_TRY(pxi_visit_each(state->context, listed, find_start, state));
        const int64_t count = keep_new_starts(state, listed);
        PXI_TRY(pxi_fit_windows(state->context, &lattice->pair, lattice->kind, state->starts, count,
                                state->fits));
        for (int64_t i = 0; i < count; i++)
            keep_fit(state, state->nodes[i], &state->fits[i], false);
    }
    return PXH_OK;
}

/* ---- Growth ---- */

/* Whether a start from the good node at `source` could mend or better the one at `cell`. */
static bool may_gain(const growth *state, pxi_cell source, const pxi_fit *offered, pxi_cell cell,
                     int64_t node)
{
    const pxi_lattice *lattice = state->lattice;
    const pxi_fit *own = &lattice->fits[node];
    switch (lattice->states[node]) {
    case PXI_NODE_UNTRIED: return true;
    case PXI_NODE_FAILED: return !(own->flags & PXH_TRACK_FLAT);
    default: break;
    }
    if (offered->misfit < own->misfit / 2 && is_better(state, offered, own))
        return true; /* only a part of the window may be in place */
    const pxi_motion continued = pxi_continue_motion(lattice, source, pxi_place_of(lattice, cell));
    return pxi_squared_gap(&continued, &own->motion) > SAME_MOTION * SAME_MOTION &&
           is_better(state, offered, own);
}

/* Chooses the neighbours of a fresh node. Each grows from the best that it borders. */
static void choose_neighbours(growth *state, int64_t fresh)
{
    const pxi_lattice *lattice = state->lattice;
    const pxi_fit *offered = &lattice->fits[fresh];
    /* A high score is final, unless its motion is far and this one is near. */
    const standing highest =
        state->standing_counts[HIGH_AND_FAR] > 0 && !is_far(state, &offered->motion) ? HIGH_AND_FAR
                                                                                     : IMPROVABLE;
    state->histories[fresh].is_fresh = false;
    if (highest == IMPROVABLE && state->standing_counts[IMPROVABLE] == 0)
        return;
    const pxi_cell source = pxi_cell_of(lattice, fresh);
    const pxh_rect near = pxi_cells_around(lattice, source, 1);
    for (pxi_cell cell = {0, near.y}; cell.row < near.y + near.height; cell.row++)
        for (cell.column = near.x; cell.column < near.x + near.width; cell.column++) {
            const int64_t node = cell.row * lattice->columns + cell.column;
            node_history *history = &state->histories[node];
            if (state->standings[node] > highest || node == fresh ||
                history->attempts >= MOST_ATTEMPTS || !may_gain(state, source, offered, cell, node))
                continue;
            const int old = history->source - 1;
            if (old < 0)
                state->chosen[state->chosen_count++] = node;
            else if (lattice->fits[node + (1 - old / 3) * lattice->columns + 1 - old % 3].score >=
                     offered->score)
                continue;
            history->source =
                (uint8_t)(1 + (cell.row - source.row + 1) * 3 + cell.column - source.column + 1);
        }
}

static pxh_status grow(growth *state)
{
    while (state->fresh_count > 0) {
        state->chosen_count = 0;
        for (int64_t i = 0; i < state->fresh_count; i++)
            choose_neighbours(state, state->fresh[i]);
        state->fresh_count = 0;
        PXI_TRY(fit_chosen(state, start_from_neighbour));
    }
    return PXH_OK;
}

/* ---- Seeds ---- */

/* Until some node is good, a lack of data may be the fault of a wrong start. */
static bool is_open(const growth *state, int64_t node)
{
    const pxi_fit *fit = &state->lattice->fits[node];
    const pxi_node_state own = state->lattice->states[node];
    return own == PXI_NODE_UNTRIED ||
           (own == PXI_NODE_FAILED &&
            (pxi_fit_may_improve(fit) ||
             (fit->flags == PXH_TRACK_NO_DATA && state->good_count == 0)));
}

static bool is_on_stride(const pxi_lattice *lattice, int64_t node, int64_t stride)
{
    const pxi_cell cell = pxi_cell_of(lattice, node);
    return ((cell.column ^ pxi_min(stride - 1, lattice->columns) / 2) & (stride - 1)) == 0 &&
           ((cell.row ^ pxi_min(stride - 1, lattice->rows) / 2) & (stride - 1)) == 0;
}

/* The stride is a power of two. */
static void choose_open(growth *state, int64_t stride)
{
    const pxi_lattice *lattice = state->lattice;
    state->chosen_count = 0;
    for (int64_t i = 0; i < lattice->used_count && state->good_count < lattice->used_count; i++)
        if (is_open(state, lattice->used[i]) && is_on_stride(lattice, lattice->used[i], stride))
            state->chosen[state->chosen_count++] = lattice->used[i];
}

static pxh_status seed_from_coarser(growth *state, int64_t stride)
{
    choose_open(state, stride);
    PXI_TRY(fit_chosen(state, start_from_coarser));
    return grow(state);
}

typedef enum search_kind { SEARCH_NEAR, SEARCH_AROUND_START, SEARCH_WIDE } search_kind;

static pxh_status search_chosen(growth *state, search_kind kind)
{
    const pxi_lattice *lattice = state->lattice;
    const pxi_reach reach = state->reach;
    for (int64_t first = 0; first < state->chosen_count; first += BATCH_NODES) {
        const int64_t count = pxi_min(BATCH_NODES, state->chosen_count - first);
        const int64_t *nodes = state->chosen + first;
        for (int64_t i = 0; i < count; i++) {
            const pxi_start window = unmoved_start(lattice, nodes[i]);
            const float *start = state->histories[nodes[i]].start;
            /* One more than the reach, so that a peak at the reach has its neighbours. */
            state->ranges[i] =
                (pxi_search_range){window.x,
                                   window.y,
                                   kind == SEARCH_AROUND_START ? (int32_t)lrintf(start[0]) : 0,
                                   kind == SEARCH_AROUND_START ? (int32_t)lrintf(start[1]) : 0,
                                   1 + (kind == SEARCH_WIDE ? reach.wide_x : reach.near),
                                   1 + (kind == SEARCH_WIDE ? reach.wide_y : reach.near)};
        }
        PXI_TRY(pxi_find_windows(state->context, &lattice->pair, reach.searched, lattice->kind,
                                 state->ranges, count, state->fits));
        for (int64_t i = 0; i < count; i++)
            keep_fit(state, nodes[i], &state->fits[i], true);
    }
    return grow(state);
}

/* The second search leaves out the nodes of the first. */
static pxh_status seed_near(growth *state)
{
    choose_open(state, SEARCHED_STRIDE);
    PXI_TRY(search_chosen(state, SEARCH_NEAR));
    choose_open(state, 1);
    int64_t kept = 0;
    for (int64_t i = 0; i < state->chosen_count; i++)
        if (!is_on_stride(state->lattice, state->chosen[i], SEARCHED_STRIDE))
            state->chosen[kept++] = state->chosen[i];
    state->chosen_count = kept;
    return search_chosen(state, SEARCH_NEAR);
}

/* A start may have been right to within a few pixels, and yet too far off for a fit. */
static pxh_status seed_around_starts(growth *state)
{
    choose_open(state, 1);
    int64_t kept = 0;
    for (int64_t i = 0; i < state->chosen_count; i++) {
        const float *start = state->histories[state->chosen[i]].start;
        if (fmaxf(fabsf(start[0]), fabsf(start[1])) > (float)state->reach.near / 2)
            state->chosen[kept++] = state->chosen[i];
    }
    state->chosen_count = kept;
    return search_chosen(state, SEARCH_AROUND_START);
}

/* Splits the open nodes into runs, and takes from each the one with the most contrast. Of untried
 * nodes, which are all alike, that is one whose column is spread from the others'. */
static pxh_status seed_wide(growth *state, int64_t most)
{
    const pxh_image *frame = &state->lattice->pair.before.source.image;
    choose_open(state, 1);
    const int64_t open = state->chosen_count;
    const int64_t earned =
        frame->width * frame->height <= SMALL_LEVEL_PIXELS
            ? MOST_WIDE_SEEDS
            : (int64_t)(MOST_WIDE_SEEDS * sqrt((double)open / (double)state->lattice->used_count));
    const bool is_cheap = pxi_max(state->reach.wide_x, state->reach.wide_y) <= PXI_CHEAP_REACH;
    const int64_t runs =
        pxi_min(pxi_max(pxi_min(most, earned), is_cheap ? open / NODES_PER_CHEAP_SEED : 0), open);
    state->chosen_count = 0;
    for (int64_t run = 0; run < runs; run++) {
        const int64_t first = open * run / runs, length = open * (run + 1) / runs - first;
        const int64_t favoured = (int64_t)(fmod(0.4 + 0.618 * (double)run, 1) * (double)length);
        int64_t best = PXI_NO_NODE;
        for (int64_t i = 0; i < length; i++) {
            const int64_t node = state->chosen[first + (favoured + i) % length];
            const node_history *history = &state->histories[node];
            if (!history->was_searched_wide &&
                (best == PXI_NO_NODE || history->contrast > state->histories[best].contrast))
                best = node;
        }
        if (best == PXI_NO_NODE)
            continue;
        state->histories[best].was_searched_wide = true;
        state->chosen[state->chosen_count++] = best;
    }
    return search_chosen(state, SEARCH_WIDE);
}

static bool borders_failure(const pxi_lattice *lattice, int64_t node)
{
    const pxh_rect near = pxi_cells_around(lattice, pxi_cell_of(lattice, node), 1);
    for (int64_t row = near.y; row < near.y + near.height; row++)
        for (int64_t i = row * lattice->columns + near.x, end = i + near.width; i < end; i++)
            if (lattice->states[i] == PXI_NODE_FAILED &&
                lattice->fits[i].flags != PXH_TRACK_NO_DATA)
                return true;
    return false;
}

/* A far motion may have led to a likeness of the window, as among markers that look the same. So
 * some nodes of every such region are searched nearby too. */
static pxh_status challenge_far_motions(growth *state)
{
    const pxi_lattice *lattice = state->lattice;
    state->chosen_count = 0;
    for (int64_t i = 0, far_count = 0; i < lattice->used_count; i++) {
        const int64_t node = lattice->used[i];
        if (state->standings[node] != HIGH_AND_NEAR && lattice->states[node] == PXI_NODE_GOOD &&
            is_far(state, &lattice->fits[node].motion) &&
            (far_count++ == 0 || is_on_stride(lattice, node, CHALLENGED_STRIDE) ||
             borders_failure(lattice, node)))
            state->chosen[state->chosen_count++] = node;
    }
    return search_chosen(state, SEARCH_NEAR);
}

static pxh_status take_lists(growth *state)
{
    const pxi_lattice *lattice = state->lattice;
    pxi_arena *scratch = &state->context->scratch;
    const int64_t batch = pxi_min(lattice->used_count, BATCH_NODES);
    PXI_TAKE(state->histories, scratch, lattice->columns * lattice->rows);
    PXI_TAKE(state->chosen, scratch, lattice->used_count);
    PXI_TAKE(state->fresh, scratch, lattice->used_count);
    PXI_TAKE(state->nodes, scratch, batch);
    PXI_TAKE(state->starts, scratch, batch);
    PXI_TAKE(state->ranges, scratch, batch);
    PXI_TAKE(state->fits, scratch, batch);
    PXI_TAKE(state->standings, scratch, lattice->columns * lattice->rows);
    memset(state->standings, UNUSED, (size_t)(lattice->columns * lattice->rows));
    for (int64_t i = 0; i < lattice->used_count; i++) {
        state->histories[lattice->used[i]] = (node_history){.start = {NAN, NAN}};
        state->standings[lattice->used[i]] = IMPROVABLE;
    }
    state->standing_counts[IMPROVABLE] = lattice->used_count;
    return PXH_OK;
}

pxh_status pxi_solve_lattice(pxh_context *context, pxi_lattice *lattice, const pxi_lattice *coarser,
                             pxi_reach reach)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    growth state = {.context = context, .lattice = lattice, .coarser = coarser, .reach = reach};
    PXI_TRY(take_lists(&state));
    if (coarser && (lattice->factor == 1 || lattice->used_count >= LEAST_STRIDED_NODES))
        PXI_TRY(seed_from_coarser(&state, PREDICTED_STRIDE));
    if (coarser)
        PXI_TRY(seed_from_coarser(&state, 1));
    if (reach.near > 0)
        PXI_TRY(seed_near(&state));
    if (reach.wide_x > 0) {
        PXI_TRY(seed_wide(&state, FIRST_WIDE_SEEDS));
        PXI_TRY(seed_wide(&state, MOST_WIDE_SEEDS));
    }
    if (reach.near > 0 && reach.wide_x > 0) {
        PXI_TRY(seed_around_starts(&state));
        PXI_TRY(challenge_far_motions(&state));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}
