/* The rules of growth.h for repeated patterns. For C and CUDA alike.
 *
 * Two overlapping nodes that fit well with different motions show a period, and either may belong
 * to a whole region that has slipped by it. So that period is tried on both, and then on their
 * neighbours for as long as it fits. Those nodes lose their fits. The nodes where it stops fitting
 * hold distinct content, and growth starts again from them. */
#pragma once

#include "motion/check.h"
#include "motion/nodes.h"

/* Starts the good node from its own motion, plus that by which `to` exceeds `from`. */
PXI_INLINE int64_t pxi_offer_period(const pxi_growth *growth, pxi_cell cell, const pxi_motion *from,
                                    const pxi_motion *to)
{
    const int64_t node = pxi_node_at(&growth->lattice, cell);
    const pxi_place place = pxi_place_of(&growth->lattice, cell);
    pxi_start start = {(int32_t)place.x, (int32_t)place.y, growth->lattice.fits[node].motion};
    for (int axis = 0; axis < 2; axis++)
        start.motion.terms[PXI_TERM_1][axis] +=
            to->terms[PXI_TERM_1][axis] - from->terms[PXI_TERM_1][axis];
    growth->starts[node] = start;
    growth->histories[node].has_tried_period = true;
    return node;
}

/* It begins a period's rounds, so it must be given every node. */
PXI_INLINE int64_t pxi_start_contradicted(const pxi_growth *growth, pxi_item item)
{
    const pxi_lattice *lattice = &growth->lattice;
    const pxi_cell cell = pxi_cell_of(lattice, item.number);
    const pxi_place place = pxi_place_of(lattice, cell);
    const pxi_fit *fit = pxi_good_fit(lattice, cell);
    pxi_cell other;
    growth->histories[item.number].has_tried_period = false;
    if (!fit || !pxi_is_contradicted(lattice, cell, place, fit, &other))
        return PXI_UNLISTED;
    const pxi_motion rival = pxi_continue_motion(lattice, other, place);
    return pxi_offer_period(growth, cell, &fit->motion, &rival);
}

/* A motion that leaves the frame cannot be ruled out. */
PXI_INLINE int64_t pxi_drop_repeated(const pxi_growth *growth, pxi_item item)
{
    const pxi_fit *rival = &growth->fits[item.index];
    pxi_fit *own = &growth->lattice.fits[item.number];
    pxi_node_history *history = &growth->histories[item.number];
    if (rival->flags != PXH_TRACK_NO_DATA &&
        !(pxi_is_ambiguous(own->score, rival->score) &&
          pxi_squared_gap(&own->motion, &rival->motion) > PXI_LEAST_PERIOD * PXI_LEAST_PERIOD))
        return PXI_UNLISTED;
    own->flags = PXH_TRACK_AMBIGUOUS;
    growth->lattice.states[item.number] = PXI_NODE_FAILED;
    history->standing = PXI_IMPROVABLE;
    history->attempts = 0;
    history->round = growth->round;
    return PXI_UNLISTED;
}

/* The item's node has just been tried, and its part is one of the cells around it. */
PXI_INLINE int64_t pxi_pass_period_on(const pxi_growth *growth, pxi_item item)
{
    const pxi_lattice *lattice = &growth->lattice;
    pxi_cell cell;
    if (!pxi_is_first_to_reach(growth, item, &cell) || !pxi_good_fit(lattice, cell) ||
        growth->histories[pxi_node_at(lattice, cell)].has_tried_period)
        return PXI_UNLISTED;
    return pxi_offer_period(growth, cell, &lattice->fits[item.number].motion,
                            &growth->starts[item.number].motion);
}

PXI_INLINE int64_t pxi_list_distinct(const pxi_growth *growth, pxi_item item)
{
    pxi_node_history *history = &growth->histories[item.number];
    if (!history->has_tried_period || growth->lattice.states[item.number] != PXI_NODE_GOOD)
        return PXI_UNLISTED;
    history->round = growth->round;
    return item.number;
}
