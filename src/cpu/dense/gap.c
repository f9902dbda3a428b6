/* Listing a tile's different values, to find the least gap between two of them. */
#include "cpu/dense/gap.h"

#include <stdlib.h>

/* Enough for any 8-bit picture turned to float, and for the sum of its channels. */
enum { MOST_VALUES = 2048, SLOT_BITS = 12, SLOTS = 1 << SLOT_BITS };

typedef struct value_set {
    double values[MOST_VALUES];
    uint16_t slots[SLOTS]; /* an index in `values`, counted from 1 */
    int count;
} value_set;

/* False if the set is full. */
static bool add_value(value_set *set, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    size_t slot = (bits ^ bits >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS);
    for (; set->slots[slot]; slot = (slot + 1) % SLOTS)
        if (set->values[set->slots[slot] - 1] == value)
            return true;
    if (set->count == MOST_VALUES)
        return false;
    set->values[set->count++] = value;
    set->slots[slot] = (uint16_t)set->count;
    return true;
}

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double plane_gap(const pxi_tile *tile, int plane, value_set *set, double *row)
{
    const pxi_plane_reader reader =
        pxi_read_plane(&tile->pixels, &tile->templ->pattern.scoring, plane, 1, 0);
    memset(set->slots, 0, sizeof set->slots);
    set->count = 0;
    add_value(set, 0);
    for (int64_t y = 0; y < tile->pixels.height; y++) {
        PXI_KERNELS(tile->isa, samples)
            ->read(&reader, pxi_rect(0, y, tile->pixels.width, 1), row, 0);
        for (int64_t x = 0; x < tile->pixels.width; x++)
            if ((x == 0 || row[x] != row[x - 1]) && isfinite(row[x]) &&
                !add_value(set, row[x] + 0.0))
                return 0;
    }
    qsort(set->values, (size_t)set->count, sizeof *set->values, compare_values);
    double gap = INFINITY;
    for (int i = 1; i < set->count; i++)
        gap = fmin(gap, set->values[i] - set->values[i - 1]);
    return gap;
}

pxh_status pxi_find_least_gap(const pxi_tile *tile, double *gap)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    *gap = 1;
    if (!scoring->is_float)
        return PXH_OK;
    value_set *set = NULL;
    double *row = NULL;
    PXI_TAKE(set, tile->scratch, 1);
    PXI_TAKE(row, tile->scratch, tile->pixels.width);
    *gap = INFINITY;
    for (int plane = 0; *gap > 0 && plane < scoring->planes; plane++)
        *gap = fmin(*gap, plane_gap(tile, plane, set, row));
    return PXH_OK;
}
