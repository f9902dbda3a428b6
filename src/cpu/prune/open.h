/* The open set: the positions that may still be candidates, and have not yet been offered.
 *
 * It holds a bit for each group of `side` x `side` positions, and starts with the coarsest side.
 * Bits are only ever cleared, and the side only shrinks. Only a proof, or offering a position,
 * clears its bit: a predicted cost chooses what is tried, and never what is open. */
#pragma once

#include "cpu/prune/kernels/groups.h"

/* Open groups are counted in blocks of this many positions, which is about a tile's worth. */
enum { PXI_BLOCK_WIDTH = PXI_SPAN * PXI_MAX_CELL_SIDE, PXI_BLOCK_HEIGHT = 128 };

typedef struct pxi_open_set {
    pxi_isa isa;
    int64_t width, height; /* in positions */
    int32_t side;
    uint16_t *spans; /* threads may write to different spans at once */
    int64_t pitch;

    /* As of the latest pxi_recount_open. The box is in groups, starts at a span, and holds every
     * open group. Spans outside it are undefined. */
    pxh_rect box;
    int64_t count;      /* of the open groups */
    int64_t span_count; /* of the spans that hold one; after a split it is an estimate */
    int32_t *in_blocks; /* open positions, with groups at the edges counted as whole */
} pxi_open_set;

/* Opens every position. The memory for all sides is taken now, from the context's scratch. */
pxh_status pxi_start_open_set(pxh_context *context, int64_t width, int64_t height,
                              pxi_open_set *open);

/* Splits the groups until they have at most this side. A copy that was made before keeps its own
 * bits, box and counts, but must not be recounted. */
void pxi_split_groups(pxi_open_set *open, int32_t side);

/* Brings the count and the box up to date after bits were cleared. */
void pxi_recount_open(pxi_open_set *open);

/* The rectangles here are in groups, and may reach beyond the box. */
pxi_open_count pxi_count_open(const pxi_open_set *open, pxh_rect groups);
void pxi_close_groups(pxi_open_set *open, pxh_rect groups);

/* Picks `count` open groups, spread evenly over the set, which is not empty. */
void pxi_sample_open(const pxi_open_set *open, int64_t count, pxh_rect *groups);

PXI_INLINE uint16_t *pxi_span_at(const pxi_open_set *open, int64_t x, int64_t y)
{
    return open->spans + y * open->pitch + x / PXI_SPAN;
}

/* Closes the groups from (x, y) on that have a bit in `bits`. They lie in one span. */
PXI_INLINE void pxi_close_bits(const pxi_open_set *open, uint32_t x, uint32_t y, uint32_t bits)
{
    *pxi_span_at(open, x, y) &= (uint16_t) ~(bits << x % PXI_SPAN);
}

PXI_INLINE bool pxi_is_open(const pxi_open_set *open, int64_t x, int64_t y)
{
    return pxi_rect_contains(open->box, x, y) && *pxi_span_at(open, x, y) >> x % PXI_SPAN & 1;
}

/* Groups at the edges count as whole. */
PXI_INLINE int64_t pxi_open_positions(const pxi_open_set *open)
{
    return pxi_min(open->count * open->side * open->side, open->width * open->height);
}

/* The box in groups of another side, which is no greater. */
PXI_INLINE pxh_rect pxi_open_box(const pxi_open_set *open, int32_t side)
{
    const int64_t factor = open->side / side;
    const pxh_rect box = open->box;
    return pxi_rect_intersect(
        pxi_rect(box.x * factor, box.y * factor, box.width * factor, box.height * factor),
        pxi_rect(0, 0, pxi_divide_up(open->width, side), pxi_divide_up(open->height, side)));
}

/* A span splits into `factor` rows of as many spans, of which its open groups fill some. */
PXI_INLINE int64_t pxi_spans_after_split(const pxi_open_set *open, int64_t factor)
{
    return factor * pxi_min(open->span_count * factor,
                            open->span_count + open->count * (factor - 1) / PXI_SPAN * 2);
}

/* Code outside the kernels has no instruction for this. */
PXI_INLINE int pxi_count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (int)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
}

/* Each of the 16 bits, twice. */
PXI_INLINE uint32_t pxi_double_bits(uint32_t bits)
{
    bits = (bits | bits << 8) & 0x00FF00FF;
    bits = (bits | bits << 4) & 0x0F0F0F0F;
    bits = (bits | bits << 2) & 0x33333333;
    bits = (bits | bits << 1) & 0x55555555;
    return bits | bits << 1;
}

/* Clears the bits [from, to) of a row of spans. */
void pxi_clear_bits(uint16_t *spans, int64_t from, int64_t to);
