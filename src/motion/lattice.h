/* A lattice is a regular grid of windows, its nodes, on one level of a pair of frames. It holds the
 * best fit so far of each, in the device's memory. For C and CUDA alike.
 *
 * Places are those of a window's top left pixel, in that level's pixels. */
#pragma once

#include "motion/windows.h"

typedef enum pxi_node_state {
    PXI_NODE_UNUSED, /* no vector that is wanted lies near it */
    PXI_NODE_UNTRIED,
    PXI_NODE_FAILED,
    PXI_NODE_GOOD,
} pxi_node_state;

/* In nodes. Growth and the neighbour check use this many on each side of a point, and a prediction
 * is continued no further. */
enum { PXI_NEIGHBOURHOOD = 2 };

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
    pxi_list used;
} pxi_lattice;

/* A node's column and row. */
typedef struct pxi_cell {
    int64_t column, row;
} pxi_cell;

PXI_INLINE pxi_cell pxi_cell_at(int64_t column, int64_t row)
{
    const pxi_cell cell = {column, row};
    return cell;
}

PXI_INLINE pxi_cell pxi_cell_of(const pxi_lattice *lattice, int64_t node)
{
    return pxi_cell_at(node % lattice->columns, node / lattice->columns);
}

PXI_INLINE int64_t pxi_node_at(const pxi_lattice *lattice, pxi_cell cell)
{
    return cell.row * lattice->columns + cell.column;
}

/* The cells of a square of 3 x 3 are numbered in reading order. */
enum { PXI_MIDDLE_CELL = 4, PXI_SQUARE_CELLS = 9 };

PXI_INLINE pxi_cell pxi_cell_beside(pxi_cell middle, int number, int64_t apart)
{
    return pxi_cell_at(middle.column + (number % 3 - 1) * apart,
                       middle.row + (number / 3 - 1) * apart);
}

/* Cells beyond the lattice are unused. */
PXI_INLINE pxi_node_state pxi_state_at(const pxi_lattice *lattice, pxi_cell cell)
{
    return pxi_rect_contains(pxi_rect(0, 0, lattice->columns, lattice->rows), cell.column, cell.row)
               ? (pxi_node_state)lattice->states[pxi_node_at(lattice, cell)]
               : PXI_NODE_UNUSED;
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

/* The node's fit, or NULL unless it is good. */
PXI_INLINE const pxi_fit *pxi_good_fit(const pxi_lattice *lattice, pxi_cell cell)
{
    return pxi_state_at(lattice, cell) == PXI_NODE_GOOD ? &lattice->fits[pxi_node_at(lattice, cell)]
                                                        : NULL;
}

/* Whether the node has been tried, and has pixels to go by. */
PXI_INLINE bool pxi_node_has_data(const pxi_lattice *lattice, pxi_cell cell)
{
    return pxi_state_at(lattice, cell) >= PXI_NODE_FAILED &&
           lattice->fits[pxi_node_at(lattice, cell)].flags != PXH_TRACK_NO_DATA;
}

PXI_INLINE int64_t pxi_nearest_index(const pxi_lattice *lattice, double coordinate, int64_t count)
{
    const double index = (coordinate - (double)lattice->origin) / (double)lattice->spacing;
    return pxi_min(pxi_max((int64_t)(index + 0.5), 0), count - 1);
}

PXI_INLINE pxi_cell pxi_nearest_cell(const pxi_lattice *lattice, pxi_place place)
{
    return pxi_cell_at(pxi_nearest_index(lattice, place.x, lattice->columns),
                       pxi_nearest_index(lattice, place.y, lattice->rows));
}

/* From a node to a place, in nodes. */
PXI_INLINE float pxi_squared_distance(const pxi_lattice *lattice, pxi_cell cell, pxi_place place)
{
    const pxi_place own = pxi_place_of(lattice, cell);
    const float dx = (float)(place.x - own.x), dy = (float)(place.y - own.y);
    return (dx * dx + dy * dy) / (float)(lattice->spacing * lattice->spacing);
}

/* The place on `to` of the window that has the same centre as one on `from`. */
PXI_INLINE pxi_place pxi_carry_place(const pxi_lattice *from, const pxi_lattice *to,
                                     pxi_place place)
{
    const double scale = (double)from->factor / to->factor;
    const double offset = (scale * from->pair.window - to->pair.window) / 2;
    const pxi_place carried = {scale * place.x + offset, scale * place.y + offset};
    return carried;
}
