/* The rules of growth.h for one node: where it starts, which fit it keeps, and whether it is a
 * seed. For C and CUDA alike. */
#pragma once

#include "motion/items.h"
#include "motion/peak.h"
#include "motion/predict.h"

enum {
    PXI_MOST_ATTEMPTS = 6, /* of growth at one node, which ends it between rival motions */

    /* Seeds lie on every so many nodes each way, at first. Growth gives the nodes between them
     * better starts than a coarser level does, and cheaper ones than a search. */
    PXI_PREDICTED_STRIDE = 2,
    PXI_SEARCHED_STRIDE = 8,
    PXI_CHALLENGED_STRIDE = 8,
};

/* Starts closer than this many pixels end in the same fit. */
#define PXI_SAME_START 0.5F

/* Fits closer than this many pixels have found the same motion. */
#define PXI_SAME_MOTION 1.0F

/* Only a true likeness of the window could beat a fit with such a score. */
#define PXI_HIGH_SCORE 0.95F

/* A coarse level has no neighbour check, so its fits need this much evidence of their own. */
#define PXI_COARSE_EVIDENCE 15.0F

typedef enum pxi_standing { PXI_IMPROVABLE, PXI_HIGH_AND_FAR, PXI_HIGH_AND_NEAR } pxi_standing;

typedef struct pxi_node_history {
    float start[2]; /* the latest */
    float contrast;
    int32_t round; /* in which it last had something new for its neighbours */
    uint8_t standing, attempts;
    bool was_searched_wide, has_tried_period;
} pxi_node_history;

/* How the nodes of a round are chosen and started. */
typedef enum pxi_seeding {
    PXI_FROM_NEIGHBOURS,
    PXI_BY_PERIOD,
    PXI_PREDICTED_ON_STRIDE,
    PXI_PREDICTED,
    PXI_NEAR_ON_STRIDE, /* this and the rest are searches */
    PXI_NEAR_OFF_STRIDE,
    PXI_WIDE,
    PXI_AROUND_START,
    PXI_CHALLENGED,
} pxi_seeding;

/* The arrays lie in the device's memory. */
typedef struct pxi_growth {
    pxi_lattice lattice, coarser;
    pxi_reach reach;
    pxi_seeding seeding;
    int32_t round;
    bool has_good_node;
    bool prefers_near;           /* or else no motion counts as far */
    pxi_node_history *histories; /* these two by node */
    pxi_start *starts;
    pxi_fit *fits; /* these two in the order of the list */
    pxi_note *notes;
} pxi_growth;

PXI_INLINE int64_t pxi_open_node(const pxi_growth *growth, pxi_item item)
{
    const pxi_node_history none = {{NAN, NAN}, 0, 0, PXI_IMPROVABLE, 0, false, false};
    growth->histories[item.number] = none;
    growth->lattice.states[item.number] = PXI_NODE_UNTRIED;
    return PXI_UNLISTED;
}

PXI_INLINE int64_t pxi_list_unsolved(const pxi_growth *growth, pxi_item item)
{
    return growth->lattice.states[item.number] != PXI_NODE_GOOD ? item.number : PXI_UNLISTED;
}

/* ---- Keeping fits ---- */

PXI_INLINE bool pxi_is_far(const pxi_growth *growth, const pxi_motion *motion)
{
    return growth->prefers_near && pxi_travel(motion) > (float)growth->reach.near + 1;
}

/* Of two motions that fit about equally well, as on a repeated pattern, a near one beats a far. */
PXI_INLINE bool pxi_is_better(const pxi_growth *growth, const pxi_fit *fit, const pxi_fit *old)
{
    const bool is_near = !pxi_is_far(growth, &fit->motion);
    if (is_near == !pxi_is_far(growth, &old->motion))
        return fit->score > old->score;
    return is_near ? pxi_is_ambiguous(old->score, fit->score)
                   : !pxi_is_ambiguous(fit->score, old->score);
}

/* A failed fit is what the caller will see. A neighbour's start is likelier than a search's. */
PXI_INLINE int64_t pxi_keep_fit(const pxi_growth *growth, pxi_item item)
{
    const pxi_lattice *lattice = &growth->lattice;
    pxi_node_history *history = &growth->histories[item.number];
    const pxi_fit fit = growth->fits[item.index], *old = &lattice->fits[item.number];
    const int was = lattice->states[item.number];
    const bool is_from_search = growth->seeding >= PXI_NEAR_ON_STRIDE;
    const bool is_good =
        pxi_fit_is_good(&fit) && (lattice->factor == 1 || fit.evidence >= PXI_COARSE_EVIDENCE);
    if (growth->seeding == PXI_WIDE)
        history->was_searched_wide = true;
    if (fit.residual < INFINITY)
        history->contrast = fit.residual / fit.misfit;
    if (was == PXI_NODE_GOOD
            ? !is_good || !pxi_is_better(growth, &fit, old)
            : !is_good && was == PXI_NODE_FAILED && is_from_search && !(fit.score > old->score))
        return PXI_UNLISTED;
    lattice->fits[item.number] = fit;
    lattice->states[item.number] = is_good ? PXI_NODE_GOOD : PXI_NODE_FAILED;
    history->standing = !is_good || fit.score < PXI_HIGH_SCORE ? PXI_IMPROVABLE
                        : pxi_is_far(growth, &fit.motion)      ? PXI_HIGH_AND_FAR
                                                               : PXI_HIGH_AND_NEAR;
    history->round = is_good ? growth->round : 0;
    return PXI_UNLISTED;
}

/* ---- Growth ---- */

/* Lists the node, unless such a start was its last. */
PXI_INLINE int64_t pxi_offer_start(const pxi_growth *growth, pxi_cell cell,
                                   const pxi_motion *motion)
{
    const int64_t node = pxi_node_at(&growth->lattice, cell);
    pxi_node_history *history = &growth->histories[node];
    const float *shift = motion->terms[PXI_TERM_1];
    const float dx = shift[0] - history->start[0], dy = shift[1] - history->start[1];
    const bool is_growth = growth->seeding == PXI_FROM_NEIGHBOURS;
    /* The first start from a neighbour has the better gradient, so it is always tried. */
    if (dx * dx + dy * dy < PXI_SAME_START * PXI_SAME_START &&
        !(is_growth && history->attempts == 0))
        return PXI_UNLISTED;
    history->attempts += is_growth;
    history->start[0] = shift[0];
    history->start[1] = shift[1];
    const pxi_place place = pxi_place_of(&growth->lattice, cell);
    const pxi_start start = {(int32_t)place.x, (int32_t)place.y, *motion};
    growth->starts[node] = start;
    return node;
}

/* Whether the node became good or better in the latest round, or repeats.h marked it then. */
PXI_INLINE bool pxi_is_fresh(const pxi_growth *growth, pxi_cell cell)
{
    return pxi_state_at(&growth->lattice, cell) != PXI_NODE_UNUSED &&
           growth->histories[pxi_node_at(&growth->lattice, cell)].round == growth->round;
}

/* The item's part is one of the cells around its node. Of the fresh nodes that border that cell,
 * only the item of the first sees to it. */
PXI_INLINE bool pxi_is_first_to_reach(const pxi_growth *growth, pxi_item item, pxi_cell *cell)
{
    *cell = pxi_cell_beside(pxi_cell_of(&growth->lattice, item.number), item.part, 1);
    if (item.part == PXI_MIDDLE_CELL || growth->histories[item.number].round != growth->round ||
        pxi_state_at(&growth->lattice, *cell) == PXI_NODE_UNUSED ||
        (growth->seeding == PXI_FROM_NEIGHBOURS &&
         growth->histories[pxi_node_at(&growth->lattice, *cell)].standing == PXI_HIGH_AND_NEAR))
        return false;
    for (int near = PXI_SQUARE_CELLS - 2 - item.part; near >= 0; near--)
        if (near != PXI_MIDDLE_CELL && pxi_is_fresh(growth, pxi_cell_beside(*cell, near, 1)))
            return false;
    return true;
}

/* Whether a start from the good node at `source` could mend or better the one at `cell`. */
PXI_INLINE bool pxi_may_gain(const pxi_growth *growth, pxi_cell source, pxi_cell cell)
{
    const pxi_lattice *lattice = &growth->lattice;
    const int64_t node = pxi_node_at(lattice, cell);
    const pxi_fit *own = &lattice->fits[node];
    const pxi_fit *offered = &lattice->fits[pxi_node_at(lattice, source)];
    if (lattice->states[node] != PXI_NODE_GOOD)
        return lattice->states[node] == PXI_NODE_UNTRIED || !(own->flags & PXH_TRACK_FLAT);
    /* A high score is final, unless its motion is far and this one is near. */
    if (growth->histories[node].standing == PXI_HIGH_AND_FAR &&
        pxi_is_far(growth, &offered->motion))
        return false;
    if (!pxi_is_better(growth, offered, own))
        return false;
    if (offered->misfit < own->misfit / 2)
        return true; /* only a part of the window may be in place */
    const pxi_motion continued = pxi_continue_motion(lattice, source, pxi_place_of(lattice, cell));
    return pxi_squared_gap(&continued, &own->motion) > PXI_SAME_MOTION * PXI_SAME_MOTION;
}

/* The item's node has just been fitted, and its part is one of the cells around it. That cell grows
 * from the best fresh node that it borders. */
PXI_INLINE int64_t pxi_start_neighbour(const pxi_growth *growth, pxi_item item)
{
    const pxi_lattice *lattice = &growth->lattice;
    pxi_cell cell;
    if (!pxi_is_first_to_reach(growth, item, &cell) ||
        growth->histories[pxi_node_at(lattice, cell)].attempts >= PXI_MOST_ATTEMPTS)
        return PXI_UNLISTED;
    pxi_cell source = cell;
    float best = PXI_UNSCORED;
    for (int near = PXI_SQUARE_CELLS - 1 - item.part; near < PXI_SQUARE_CELLS; near++) {
        const pxi_cell other = pxi_cell_beside(cell, near, 1);
        if (near == PXI_MIDDLE_CELL || !pxi_is_fresh(growth, other))
            continue;
        const float score = lattice->fits[pxi_node_at(lattice, other)].score;
        if (score > best && pxi_may_gain(growth, other, cell)) {
            best = score;
            source = other;
        }
    }
    if (best == PXI_UNSCORED)
        return PXI_UNLISTED;
    const pxi_motion motion = pxi_predict_from(lattice, source, cell, pxi_place_of(lattice, cell));
    return pxi_offer_start(growth, cell, &motion);
}

/* ---- Seeds ---- */

/* Until some node is good, a lack of data may be the fault of a wrong start. */
PXI_INLINE bool pxi_is_open(const pxi_growth *growth, int64_t node)
{
    const pxi_fit *fit = &growth->lattice.fits[node];
    const int own = growth->lattice.states[node];
    return own == PXI_NODE_UNTRIED ||
           (own == PXI_NODE_FAILED &&
            (pxi_fit_may_improve(fit) ||
             (fit->flags == PXH_TRACK_NO_DATA && !growth->has_good_node)));
}

/* The stride is a power of two. */
PXI_INLINE bool pxi_is_on_stride(const pxi_lattice *lattice, pxi_cell cell, int64_t stride)
{
    return ((cell.column ^ pxi_min(stride - 1, lattice->columns) / 2) & (stride - 1)) == 0 &&
           ((cell.row ^ pxi_min(stride - 1, lattice->rows) / 2) & (stride - 1)) == 0;
}

PXI_INLINE int64_t pxi_start_from_coarser(const pxi_growth *growth, pxi_item item)
{
    const pxi_lattice *lattice = &growth->lattice, *coarser = &growth->coarser;
    const pxi_cell cell = pxi_cell_of(lattice, item.number);
    pxi_motion motion;
    if (!pxi_is_open(growth, item.number) ||
        (growth->seeding == PXI_PREDICTED_ON_STRIDE &&
         !pxi_is_on_stride(lattice, cell, PXI_PREDICTED_STRIDE)) ||
        !pxi_predict(coarser, pxi_carry_place(lattice, coarser, pxi_place_of(lattice, cell)),
                     &motion))
        return PXI_UNLISTED;
    const float scale = (float)coarser->factor / (float)lattice->factor;
    /* Quadratic terms do not hold beyond the window in which they were measured. */
    const bool is_within = (float)lattice->pair.window <= scale * (float)coarser->pair.window;
    for (int axis = 0; axis < 2; axis++) {
        motion.terms[PXI_TERM_1][axis] *= scale;
        for (int term = PXI_TERM_XX; term < PXI_TERMS; term++)
            motion.terms[term][axis] *= is_within ? 1 / scale : 0;
    }
    return pxi_offer_start(growth, cell, &motion);
}

PXI_INLINE bool pxi_has_far_motion(const pxi_growth *growth, pxi_cell cell)
{
    const pxi_fit *fit = pxi_good_fit(&growth->lattice, cell);
    return fit && pxi_is_far(growth, &fit->motion);
}

/* A far motion may have led to a likeness of the window, as among markers that look the same. So
 * some nodes of every such region are searched nearby too: its first, those beside a failure, and a
 * few more. */
PXI_INLINE bool pxi_is_challenged(const pxi_growth *growth, int64_t node)
{
    const pxi_lattice *lattice = &growth->lattice;
    if (growth->histories[node].standing == PXI_HIGH_AND_NEAR)
        return false;
    const pxi_cell cell = pxi_cell_of(lattice, node);
    if (!pxi_has_far_motion(growth, cell))
        return false;
    bool is_first = true;
    for (int near = 0; near < PXI_SQUARE_CELLS; near++) {
        const pxi_cell other = pxi_cell_beside(cell, near, 1);
        if (pxi_state_at(lattice, other) == PXI_NODE_FAILED && pxi_node_has_data(lattice, other))
            return true;
        is_first = is_first && !(near < PXI_MIDDLE_CELL && pxi_has_far_motion(growth, other));
    }
    return is_first || pxi_is_on_stride(lattice, cell, PXI_CHALLENGED_STRIDE);
}

PXI_INLINE bool pxi_is_searched(const pxi_growth *growth, int64_t node)
{
    if (growth->seeding == PXI_CHALLENGED)
        return pxi_is_challenged(growth, node);
    if (!pxi_is_open(growth, node))
        return false;
    /* A start may have been right to within a few pixels, and yet too far off for a fit. */
    const float *start = growth->histories[node].start;
    if (growth->seeding == PXI_AROUND_START)
        return fmaxf(fabsf(start[0]), fabsf(start[1])) > (float)growth->reach.near / 2;
    return growth->seeding == PXI_WIDE ||
           pxi_is_on_stride(&growth->lattice, pxi_cell_of(&growth->lattice, node),
                            PXI_SEARCHED_STRIDE) == (growth->seeding == PXI_NEAR_ON_STRIDE);
}

PXI_INLINE int64_t pxi_list_searched(const pxi_growth *growth, pxi_item item)
{
    return pxi_is_searched(growth, item.number) ? item.number : PXI_UNLISTED;
}

/* Its latest start, and its contrast; or a negative merit, if it has had its wide search. */
PXI_INLINE int64_t pxi_note_node(const pxi_growth *growth, pxi_item item)
{
    const pxi_node_history *history = &growth->histories[item.number];
    const pxi_note note = {item.number,
                           {history->start[0], history->start[1]},
                           history->was_searched_wide ? -1 : history->contrast,
                           0};
    growth->notes[item.index] = note;
    return PXI_UNLISTED;
}
