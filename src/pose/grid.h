/* Finds the points near a point, in constant time. */
#pragma once

#include "core/common.h"

/* Points are numbered by the caller, from 0 to below the count that the grid was made for. */
typedef struct pxi_grid {
    double per_reach;
    size_t bucket_mask;
    int32_t *first, *next; /* of a bucket, and of a point; -1 ends a bucket */
} pxi_grid;

pxh_status pxi_make_grid(size_t count, double reach, pxi_grid *grid);
void pxi_free_grid(pxi_grid *grid);
void pxi_grid_add(pxi_grid *grid, size_t point, double x, double y);

/* Whether `test` holds for some point. It is asked of all within the reach on both axes. */
bool pxi_grid_any(const pxi_grid *grid, double x, double y,
                  bool (*test)(const void *argument, size_t point), const void *argument);
