/* Visiting the open groups a span at a time. Scattered groups are first gathered into spans of
 * their own, so that a test costs in proportion to what is open. */
#pragma once

#include "core/pool.h"
#include "cpu/costs.h"
#include "cpu/prune/open.h"

typedef struct pxi_span {
    const pxi_placed_level *placed; /* over the image's cells, or over the gathered ones */
    int64_t offset;                 /* of its first cell in those */
    uint16_t open;
    bool is_gathered;
    int32_t x[PXI_SPAN], y[PXI_SPAN]; /* of each group if it is gathered, else of the first */
} pxi_span;

/* It may close the span's own groups. */
typedef void pxi_span_visitor(void *argument, const pxi_span *span);

/* Visits the open groups in a rectangle of them that starts at a span. */
pxh_status pxi_visit_spans(const pxi_open_set *open, const pxi_placed_level *placed,
                           pxh_rect groups, const pxi_worker *worker, pxi_span_visitor *visit,
                           void *argument);

/* What visiting costs if each visit does `span_cost` of work: for one group that lies alone, and
 * for so many groups in so many spans. */
double pxi_scattered_cost(const pxi_costs *costs, const pxi_level_shape *shape, double span_cost);
double pxi_visiting_cost(const pxi_costs *costs, const pxi_level_shape *shape, double span_cost,
                         double groups, double spans);

/* Splits the open set's box into bands of rows, a few for each thread. */
int64_t pxi_count_bands(const pxh_context *context, const pxi_open_set *open);
pxh_rect pxi_band_of(const pxi_open_set *open, int64_t count, int64_t index);
