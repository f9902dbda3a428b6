/* Dealing a plan's tiles out to threads. Mostly each thread takes whole tiles. Those of a large
 * template overlap so much that it is quicker for all threads to transform one larger tile
 * together, and then each to score a band of its rows. */
#pragma once

#include "cpu/dense/tile.h"

/* Gets a tile or a band. It may score those positions with the plan's border, or with less of it
 * where the image ends. */
typedef pxh_status (*pxi_dense_job)(void *argument, const pxi_dense *dense, pxh_rect positions,
                                    const pxi_worker *worker);

pxh_status pxi_run_dense_tiles(pxh_context *context, const pxi_dense *dense, const pxh_rect *tiles,
                               int64_t count, pxi_dense_job job, void *argument);
