/* The dense search: candidates from a tile's estimated scores. */
#pragma once

#include "cpu/dense/dense.h"
#include "cpu/prune/collector.h"

/* Which positions still need searching; NULL means all. */
typedef struct pxi_filter {
    bool (*is_open)(const void *owner, int64_t x, int64_t y);
    const void *owner;
} pxi_filter;

/* Searches the listed tiles of a plan with a border of 1; NULL lists the first `count`. */
pxh_status pxi_search_tiles(pxh_context *context, const pxi_exact *exact, const pxi_plan *plan,
                            const int32_t *tiles, int64_t count, const pxi_filter *filter,
                            pxi_collector *collector);
