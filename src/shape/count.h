/* The score on the grid of poses, and its bound, for C and CUDA alike.
 *
 * A pose's count is how many probes land on a set bit of level 0, in the plane of their direction.
 * At a higher level, the same count bounds that of every position in a cell at every pose of a
 * group. A group moves no probe by more than s - 1 pixels, and the cell adds as many, so wherever
 * the probe lands is covered by the one bit that it reads (see planes.h). A group turns no normal
 * by more than one direction, which a union of planes covers.
 *
 * A word of a plane holds 32 positions, so they are counted side by side: bit i of slice k is bit k
 * of the number for position i. */
#pragma once

#include "shape/model.h"

enum {
    PXI_SLICES = 7,    /* PXI_PROBES is 2 to this power */
    PXI_PEAK_SIDE = 4, /* each square of positions with this side offers its best */
};

/* What a device is asked to search. */
typedef struct pxi_shape_scan {
    pxi_shape_model model;
    pxi_plane_pyramid pyramid; /* the search starts at its top */
    int32_t x, y;              /* the first position: a corner of a cell at any level */
    int32_t width, height;     /* multiples of PXI_PEAK_SIDE */
    int32_t least_count;       /* from 1 to PXI_PROBES */
} pxi_shape_scan;

/* The best position of its square at one pose, with at least the scan's least count. */
typedef struct pxi_shape_peak {
    int32_t x, y, count;
    pxi_grid_pose pose;
} pxi_shape_peak;

/* Blocks of positions are PXI_TILE cells wide, and as tall as a device likes. */
PXI_INLINE int32_t pxi_blocks_along(int32_t positions, int level, int32_t cells)
{
    return (positions + (cells << level) - 1) / (cells << level);
}

/* ---- Where the probes read ---- */

typedef struct pxi_placement {
    float xu, xv, yu, yv; /* at the middle of the group */
    float x, y;           /* lead from there to the least pixel that a probe may land on */
    const int32_t *first_directions, *last_directions;
    int32_t least_turn, greatest_turn;
    bool is_mirrored;
} pxi_placement;

PXI_INLINE pxi_placement pxi_place_group(const pxi_shape_model *model, int level,
                                         pxi_grid_pose group)
{
    int32_t ends[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++)
        ends[axis] = pxi_group_end(model, level, group, axis);
    const bool is_mirrored = group.reading & PXI_MIRRORED;
    const pxi_turn turn = pxi_turn_at(model, group.index[PXI_ANGLE] + ends[PXI_ANGLE]);
    const float scale =
        pxi_axis_value(&model->axes[PXI_SCALE], group.index[PXI_SCALE] + ends[PXI_SCALE]);
    const float along_u =
        (is_mirrored ? -scale : scale) *
        pxi_axis_value(&model->axes[PXI_STRETCH], group.index[PXI_STRETCH] + ends[PXI_STRETCH]);
    const float lead = 0.5F - 0.5F * (float)((1 << level) - 1);
    const int32_t *directions = (const int32_t *)(model->block + model->directions);
    /* The constant rounds to the nearest plane, and a mirror or an inversion adds a half turn. */
    const int32_t start = 2048 + (is_mirrored != ((group.reading & PXI_INVERTED) != 0)) * 32768;
    const pxi_placement placement = {turn.cosine * along_u,
                                     turn.sine * scale,
                                     -turn.sine * along_u,
                                     turn.cosine * scale,
                                     lead,
                                     lead,
                                     directions + group.index[PXI_STRETCH] * PXI_PROBES,
                                     directions + ends[PXI_STRETCH] * PXI_PROBES,
                                     start - pxi_turn_at(model, 2 * ends[PXI_ANGLE]).direction,
                                     start -
                                         pxi_turn_at(model, 2 * group.index[PXI_ANGLE]).direction,
                                     is_mirrored};
    return placement;
}

/* A probe's bits for the scan's first block start at bit `shift` of word `index`. */
typedef struct pxi_probe_tap {
    int32_t index, shift;
} pxi_probe_tap;

PXI_INLINE int32_t pxi_floor_of(float value)
{
    return (int32_t)value - ((float)(int32_t)value > value);
}

PXI_INLINE pxi_probe_tap pxi_tap_probe(const pxi_shape_scan *scan, int level,
                                       const pxi_placement *at, const pxi_point_batch *batch,
                                       int lane, int probe)
{
    const float u = batch->u[lane], v = batch->v[lane];
    const int32_t x = (scan->x + pxi_floor_of(at->xu * u + at->xv * v + at->x)) >> level;
    const int32_t y = (scan->y + pxi_floor_of(at->yu * u + at->yv * v + at->y)) >> level;

    const int32_t sign = at->is_mirrored ? -1 : 1;
    const int32_t first = sign * at->first_directions[probe];
    const int32_t last = sign * at->last_directions[probe];
    const int32_t least = ((first < last ? first : last) + at->least_turn) >> 12;
    const int32_t greatest = ((first < last ? last : first) + at->greatest_turn) >> 12;
    const pxi_plane_set set = scan->pyramid.set;
    const int32_t with_sign = least & (PXI_DIRECTIONS - 1);
    const int32_t without_sign = set.with_sign + (least & (PXI_DIRECTIONS / 2 - 1));
    const int32_t plane = (batch->has_sign[lane] != 0 ? with_sign : without_sign) +
                          (greatest != least ? set.count : 0);
    const pxi_probe_tap tap = {pxi_word_index(&scan->pyramid.levels[level], plane, x >> 5, y),
                               x & 31};
    return tap;
}

/* ---- Counting ---- */

/* How many more probes each position may miss. A batch takes 16 from that, and adds those shown. */
typedef struct pxi_tally {
    pxi_naturals slices[PXI_SLICES];
    pxi_naturals is_open; /* until that number falls below 0 */
} pxi_tally;

PXI_INLINE pxi_tally pxi_start_tally(int32_t least_count)
{
    pxi_tally tally;
    memset(&tally, 0, sizeof tally);
    PXI_UNROLL
    for (int k = 0; k < PXI_SLICES; k++)
        tally.slices[k] -= (uint32_t)(PXI_PROBES - least_count) >> k & 1;
    tally.is_open -= 1;
    return tally;
}

/* Adds two bits to a slice, and returns the carry. */
PXI_INLINE pxi_naturals pxi_add_bits(pxi_naturals *slice, pxi_naturals a, pxi_naturals b)
{
    const pxi_naturals differ = a ^ b, carry = (a & b) | (differ & *slice);
    *slice ^= differ;
    return carry;
}

enum { PXI_BATCH_SLICES = 4, PXI_TALLY_BATCH = 1 << PXI_BATCH_SLICES };

/* Counts one pair of a batch of probes by Harley and Seal's adders, which keep carries in `held`
 * until they have two. The pairs must come in order, in an unrolled loop. */
PXI_INLINE void pxi_tally_pair(pxi_tally *tally, pxi_naturals held[3], int pair, pxi_naturals first,
                               pxi_naturals second)
{
    pxi_naturals carry = pxi_add_bits(tally->slices, first, second);
    PXI_UNROLL
    for (int k = 1; k < PXI_BATCH_SLICES; k++) {
        if (!(pair >> (k - 1) & 1)) {
            held[k - 1] = carry;
            return;
        }
        carry = pxi_add_bits(tally->slices + k, held[k - 1], carry);
    }
    PXI_UNROLL
    for (int k = PXI_BATCH_SLICES; k < PXI_SLICES; k++) {
        const pxi_naturals slice = tally->slices[k];
        tally->slices[k] = ~(slice ^ carry);
        carry |= slice;
    }
    tally->is_open &= carry;
}

/* ---- Peaks ---- */

/* The 16 bits of a square, from four words of a slice. */
PXI_INLINE uint32_t pxi_square_bits(const uint32_t *rows, int column)
{
    uint32_t bits = 0;
    PXI_UNROLL
    for (int row = 0; row < PXI_PEAK_SIDE; row++)
        bits |= (rows[row] >> column & 15) << 4 * row;
    return bits;
}

/* Finds the first position with the greatest count in the square at (column, row) of a block, and
 * adds it to the block's corner in `peak`. `tally` holds a pxi_tally's members, `rows` words each.
 * Returns false if none has the least count. */
PXI_INLINE bool pxi_find_peak(const pxi_shape_scan *scan, const uint32_t *tally, int rows,
                              int column, int row, pxi_shape_peak *peak)
{
    uint32_t best = pxi_square_bits(tally + PXI_SLICES * rows + row, column);
    if (!best || peak->x + column >= scan->x + scan->width ||
        peak->y + row >= scan->y + scan->height)
        return false;
    peak->count = scan->least_count;
    for (int k = PXI_SLICES - 1; k >= 0; k--) {
        const uint32_t more = best & pxi_square_bits(tally + k * rows + row, column);
        best = more ? more : best;
        peak->count += more ? 1 << k : 0;
    }
    int place = 0;
    while (!(best >> place & 1))
        place++;
    peak->x += column + place % PXI_PEAK_SIDE;
    peak->y += row + place / PXI_PEAK_SIDE;
    return true;
}
