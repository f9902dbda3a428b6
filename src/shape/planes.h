/* Bit planes that tell where an image has edges of each direction, for C and CUDA alike.
 *
 * At level l a cell has a side of s = 2^l pixels. The bit of cell Q is set if an edge lies from
 * pixel sQ - 1 to pixel sQ + 3s - 2, on both axes. So level 0 says "within a pixel of here", and a
 * bit of level l is set whenever level 0 has one from sQ to sQ + 3s - 3.
 *
 * Each level above 0 has as many planes again, each the union of a plane and the next direction's.
 * The marks, from which level 0 is made, have a bit for the edge's own pixel alone. */
#pragma once

#include "shape/edges.h"

enum { PXI_SHAPE_LEVELS = 5 };

/* Which planes there are: first those that tell an edge's sign, then those that ignore it. */
typedef struct pxi_plane_set {
    int32_t with_sign; /* 0 or PXI_DIRECTIONS */
    int32_t count;     /* that, and perhaps half of PXI_DIRECTIONS */
} pxi_plane_set;

/* A plane is stored as strips 32 cells wide, each a word a row from top to bottom, so that a vector
 * reads a block of rows at once. Bit 0 is the leftmost. */
typedef struct pxi_planes {
    uint32_t *words;
    int32_t first_strip, first_row; /* strip 0 and row 0 start at the image's corner */
    int32_t strips, rows;
    int32_t last_live_strip, last_live_row; /* no bit is set beyond these */
} pxi_planes;

/* Nor before these. A level also holds every word that the next one's live words are made from. */
enum { PXI_FIRST_LIVE_STRIP = -1, PXI_FIRST_LIVE_ROW = -2 };

typedef struct pxi_plane_pyramid {
    pxi_plane_set set;
    int32_t top; /* the highest level */
    pxi_planes marks, levels[PXI_SHAPE_LEVELS];
} pxi_plane_pyramid;

/* The finding of the edges in one image. */
typedef struct pxi_edge_job {
    pxi_source channels[PXH_MAX_CHANNELS]; /* each has the map's width and height */
    pxi_edge_limits limits;
    pxi_edge_map map;
    pxi_plane_set set; /* may be empty */
    pxi_planes marks;
} pxi_edge_job;

PXI_INLINE size_t pxi_plane_bytes(const pxi_planes *planes)
{
    return sizeof *planes->words * (size_t)planes->strips * (size_t)planes->rows;
}

PXI_INLINE int32_t pxi_word_index(const pxi_planes *planes, int32_t plane, int32_t strip,
                                  int32_t row)
{
    return (plane * planes->strips + strip - planes->first_strip) * planes->rows + row -
           planes->first_row;
}

PXI_INLINE uint32_t *pxi_word_at(const pxi_planes *planes, int32_t plane, int32_t strip,
                                 int32_t row)
{
    return planes->words + pxi_word_index(planes, plane, strip, row);
}

/* A bit for each plane that an edge is marked in. */
PXI_INLINE pxi_naturals pxi_planes_of_edge(pxi_plane_set set, pxi_naturals word)
{
    const pxi_naturals bits = pxi_edge_directions(word);
    const pxi_naturals folded = (bits | bits >> PXI_DIRECTIONS / 2) << set.with_sign;
    return ((set.with_sign ? bits : folded) | folded) & ((1U << set.count) - 1);
}

PXI_INLINE int32_t pxi_next_plane(pxi_plane_set set, int32_t plane)
{
    return plane + 1 == set.with_sign ? 0 : plane + 1 == set.count ? set.with_sign : plane + 1;
}

/* A word of level 0, from the marks' word at its place. Strips lie `rows` apart. */
PXI_INLINE uint32_t pxi_dilate_word(const uint32_t *at, int32_t rows)
{
    const uint32_t left = at[-rows - 1] | at[-rows] | at[-rows + 1], own = at[-1] | at[0] | at[1];
    const uint32_t right = at[rows - 1] | at[rows] | at[rows + 1];
    return own | own << 1 | own >> 1 | left >> 31 | right << 31;
}

PXI_INLINE uint32_t pxi_even_bits(uint32_t word)
{
    word &= 0x55555555;
    word = (word | word >> 1) & 0x33333333;
    word = (word | word >> 2) & 0x0f0f0f0f;
    word = (word | word >> 4) & 0x00ff00ff;
    return (word | word >> 8) & 0xffff;
}

/* A word of a higher level, from the word below at twice its strip and row. Cell Q is the union of
 * cells 2Q and 2Q + 3 there. */
PXI_INLINE uint32_t pxi_pool_word(const uint32_t *at, int32_t rows)
{
    const uint32_t first = at[0] | at[3], second = at[rows] | at[rows + 3];
    const uint32_t third = at[2 * rows] | at[2 * rows + 3];
    return pxi_even_bits(first | first >> 3 | second << 29) |
           pxi_even_bits(second | second >> 3 | third << 29) << 16;
}
