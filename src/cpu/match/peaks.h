/* The dense search: candidates from a tile's estimated scores. */
#pragma once

#include "cpu/match/collector.h"
#include "cpu/match/dense.h"

/* Which positions still need searching; NULL means all. */
typedef struct pxi_filter {
    bool (*is_open)(const void *owner, int64_t x, int64_t y);
    const void *owner;
} pxi_filter;

/* `dense` is planned with a border of 1. */
pxh_status pxi_search_tile(const pxi_dense *dense, pxh_rect positions, const pxi_filter *filter,
                           pxi_collector *collector, pxi_arena *scratch);
