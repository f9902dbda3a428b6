/* A lattice is a regular grid of windows, its nodes, on one level of a pair of frames. It holds the
 * best fit so far of each, and predicts the motion between them.
 *
 * Places are those of a window's top left pixel, in that level's pixels. */
#pragma once

#include "motion/search.h"

typedef enum pxi_node_state {
    PXI_NODE_UNUSED, /* no vector that is wanted lies near it */
    PXI_NODE_UNTRIED,
    PXI_NODE_FAILED,
    PXI_NODE_GOOD,
} pxi_node_state;

enum { PXI_NO_NODE = -1 };

typedef struct pxi_place {
    double x, y;
} pxi_place;

typedef struct pxi_lattice {
    pxi_pair pair;
    pxi_fit_kind kind;
    int32_t factor; /* the frames' pixels that one of this level's spans */
    int64_t origin, spacing, columns, rows;

    uint8_t *states;
    pxi_fit *fits; /* unset until a node has been tried */
    int64_t *used; /* the nodes that are not unused, in order */
    int64_t used_count;
} pxi_lattice;

/* A node's column and row. */
typedef struct pxi_cell {
    int64_t column, row;
} pxi_cell;

PXI_INLINE pxi_cell pxi_cell_of(const pxi_lattice *lattice, int64_t node)
{
    const pxi_cell cell = {node % lattice->columns, node / lattice->columns};
    return cell;
}

PXI_INLINE pxi_place pxi_place_of(const pxi_lattice *lattice, pxi_cell cell)
{
    const pxi_place place = {(double)(lattice->origin + cell.column * lattice->spacing),
                             (double)(lattice->origin + cell.row * lattice->spacing)};
    return place;
}

/* The cells within `reach` of one, clipped to the lattice. */
PXI_INLINE pxh_rect pxi_cells_around(const pxi_lattice *lattice, pxi_cell cell, int64_t reach)
{
    return pxi_rect_intersect(pxi_rect_grow(pxi_rect(cell.column, cell.row, 1, 1), reach),
                              pxi_rect(0, 0, lattice->columns, lattice->rows));
}

/* The node's fit, or NULL unless there is such a node and it is good. */
PXI_INLINE const pxi_fit *pxi_good_fit(const pxi_lattice *lattice, pxi_cell cell)
{
    const int64_t node = cell.row * lattice->columns + cell.column;
    return pxi_rect_contains(pxi_rect(0, 0, lattice->columns, lattice->rows), cell.column,
                             cell.row) &&
                   lattice->states[node] == PXI_NODE_GOOD
               ? &lattice->fits[node]
               : NULL;
}

/* Whether there is such a node, and it has been tried and has pixels to go by. */
PXI_INLINE bool pxi_node_has_data(const pxi_lattice *lattice, pxi_cell cell)
{
    const int64_t node = cell.row * lattice->columns + cell.column;
    return pxi_rect_contains(pxi_rect(0, 0, lattice->columns, lattice->rows), cell.column,
                             cell.row) &&
           lattice->states[node] >= PXI_NODE_FAILED &&
           lattice->fits[node].flags != PXH_TRACK_NO_DATA;
}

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

pxi_cell pxi_nearest_cell(const pxi_lattice *lattice, pxi_place place);

/* From a node to a place, in nodes. */
float pxi_squared_distance(const pxi_lattice *lattice, pxi_cell cell, pxi_place place);

/* The place on `to` of the window that has the same centre as one on `from`. */
pxi_place pxi_carry_place(const pxi_lattice *from, const pxi_lattice *to, pxi_place place);

/* Sets the columns and rows from the fields above them, and leaves every node unused. */
pxh_status pxi_open_lattice(pxh_context *context, pxi_lattice *lattice);

/* Uses the nodes around a place; or all of them. Then pxi_list_nodes fills in `used`. */
void pxi_use_nodes_near(pxi_lattice *lattice, pxi_place place);
void pxi_use_all_nodes(pxi_lattice *lattice);
pxh_status pxi_list_nodes(pxh_context *context, pxi_lattice *lattice);

/* The motion of a node, continued to a place. */
pxi_motion pxi_continue_motion(const pxi_lattice *lattice, pxi_cell cell, pxi_place place);

/* The motion at a place by a good node, averaged with those around `middle` that agree with it. A
 * node at the place itself has no say. */
pxi_motion pxi_predict_from(const pxi_lattice *lattice, pxi_cell source, pxi_cell middle,
                            pxi_place place);

/* The same, by the nearest good node. Fails if there is none within a few nodes. */
bool pxi_predict(const pxi_lattice *lattice, pxi_place place, pxi_motion *motion);

/* Gives nodes that only shift a gradient, from the differences between good neighbours. */
void pxi_difference_gradients(pxi_lattice *lattice);

/* Calls `visit` for the items from 0 to `count` - 1, on several threads if there are many. */
pxh_status pxi_visit_each(pxh_context *context, int64_t count,
                          void (*visit)(void *argument, int64_t item), void *argument);
