/* Predicting the motion between a lattice's nodes, for C and CUDA alike. */
#pragma once

#include "motion/lattice.h"

/* Predictions of one motion differ by less than this many pixels, the reach of a fit's step. */
#define PXI_SAME_PREDICTION 1.5F

/* In nodes, squared. One further than a diagonal would have next to no weight. */
#define PXI_FURTHEST_PREDICTOR 2.01F

/* Neighbours whose shifts differ by more than this share of their distance lie across a break. A
 * window that only shifts loses its peak under such a strain. */
#define PXI_MOST_STRAIN 0.25F

/* The distance between two motions' movements at their centres, squared. */
PXI_INLINE float pxi_squared_gap(const pxi_motion *a, const pxi_motion *b)
{
    const float dx = a->terms[PXI_TERM_1][0] - b->terms[PXI_TERM_1][0];
    const float dy = a->terms[PXI_TERM_1][1] - b->terms[PXI_TERM_1][1];
    return dx * dx + dy * dy;
}

/* The greater of the centre's movements along x and y. */
PXI_INLINE float pxi_travel(const pxi_motion *motion)
{
    const float x = fabsf(motion->terms[PXI_TERM_1][0]), y = fabsf(motion->terms[PXI_TERM_1][1]);
    return x > y ? x : y;
}

/* The motion of a node, continued to a place. */
PXI_INLINE pxi_motion pxi_continue_motion(const pxi_lattice *lattice, pxi_cell cell,
                                          pxi_place place)
{
    const pxi_place own = pxi_place_of(lattice, cell);
    return pxi_motion_about(&lattice->fits[pxi_node_at(lattice, cell)].motion,
                            (float)(place.x - own.x), (float)(place.y - own.y));
}

/* The motion at a place by a good node, averaged with those around `middle` that agree with it. A
 * node at the place itself has no say. */
PXI_INLINE pxi_motion pxi_predict_from(const pxi_lattice *lattice, pxi_cell source, pxi_cell middle,
                                       pxi_place place)
{
    const pxi_motion leading = pxi_continue_motion(lattice, source, place);
    const pxh_rect near = pxi_cells_around(lattice, middle, 1);
    const float spacing = (float)lattice->spacing, per_area = 1 / (spacing * spacing);
    const pxi_place corner = pxi_place_of(lattice, pxi_cell_at(near.x, near.y));
    const float first_x = (float)(place.x - corner.x), first_y = (float)(place.y - corner.y);
    pxi_motion sum = {{{0}}};
    float weights = 0;
    for (int row = 0; row < near.height; row++)
        for (int column = 0; column < near.width; column++) {
            const int64_t node = (near.y + row) * lattice->columns + near.x + column;
            if (lattice->states[node] != PXI_NODE_GOOD)
                continue;
            const float x = first_x - (float)column * spacing, y = first_y - (float)row * spacing;
            const float distance = (x * x + y * y) * per_area; /* squared, in nodes */
            if (distance == 0 || distance > PXI_FURTHEST_PREDICTOR)
                continue;
            const pxi_motion motion = pxi_motion_about(&lattice->fits[node].motion, x, y);
            if (pxi_squared_gap(&motion, &leading) > PXI_SAME_PREDICTION * PXI_SAME_PREDICTION)
                continue;
            /* The error of a continued motion grows with at least the square of the distance. */
            const float weight = 1 / (distance * distance);
            for (int term = 0; term < PXI_TERMS; term++)
                for (int axis = 0; axis < 2; axis++)
                    sum.terms[term][axis] += weight * motion.terms[term][axis];
            weights += weight;
        }
    if (weights == 0)
        return leading;
    for (int term = 0; term < PXI_TERMS; term++)
        for (int axis = 0; axis < 2; axis++)
            sum.terms[term][axis] *= 1 / weights;
    return sum;
}

/* The same, by the nearest good node. Fails if there is none within a few nodes. */
PXI_INLINE bool pxi_predict(const pxi_lattice *lattice, pxi_place place, pxi_motion *motion)
{
    const pxi_cell middle = pxi_nearest_cell(lattice, place);
    pxi_cell source = middle;
    if (!pxi_good_fit(lattice, source)) {
        const pxh_rect near = pxi_cells_around(lattice, source, PXI_NEIGHBOURHOOD);
        float least = INFINITY;
        for (pxi_cell cell = {0, near.y}; cell.row < near.y + near.height; cell.row++)
            for (cell.column = near.x; cell.column < near.x + near.width; cell.column++)
                if (pxi_good_fit(lattice, cell) &&
                    pxi_squared_distance(lattice, cell, place) < least) {
                    least = pxi_squared_distance(lattice, cell, place);
                    source = cell;
                }
        if (least == INFINITY)
            return false;
    }
    *motion = pxi_squared_distance(lattice, source, place) > 0
                  ? pxi_predict_from(lattice, source, middle, place)
                  : pxi_continue_motion(lattice, source, place);
    return true;
}

/* The motion of a good neighbour that is not across a break, or else the node's own. */
PXI_INLINE const pxi_motion *pxi_motion_beside(const pxi_lattice *lattice, const pxi_motion *own,
                                               pxi_cell cell)
{
    const pxi_fit *fit = pxi_good_fit(lattice, cell);
    const float most = PXI_MOST_STRAIN * (float)lattice->spacing;
    return fit && pxi_squared_gap(own, &fit->motion) <= most * most ? &fit->motion : own;
}

/* Gives a node that only shifts a gradient, from the differences between its good neighbours. */
PXI_INLINE void pxi_difference_gradient(const pxi_lattice *lattice, int64_t node)
{
    const pxi_cell cell = pxi_cell_of(lattice, node);
    pxi_motion *own = &lattice->fits[node].motion;
    for (int by = 0; by < 2 && lattice->states[node] == PXI_NODE_GOOD; by++) {
        const pxi_motion *low =
            pxi_motion_beside(lattice, own, pxi_cell_at(cell.column - !by, cell.row - by));
        const pxi_motion *high =
            pxi_motion_beside(lattice, own, pxi_cell_at(cell.column + !by, cell.row + by));
        const int64_t distance = pxi_max((low != own) + (high != own), 1) * lattice->spacing;
        for (int axis = 0; axis < 2; axis++)
            own->terms[PXI_TERM_X + by][axis] =
                (high->terms[PXI_TERM_1][axis] - low->terms[PXI_TERM_1][axis]) / (float)distance;
    }
}
