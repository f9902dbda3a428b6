/* How a search tells its caller what it did, and learns which stages the caller has turned off.
 *
 *     if (pxi_stage_is_on(context, PXI_STAGE_CELL_BOUND)) {
 *         const int64_t start = pxi_stage_clock(context);
 *         ...
 *         if (pxi_is_explaining(context))
 *             pxi_record_stage(context, PXI_STAGE_CELL_BOUND, before, count_open(), cost,
 *                              pxi_stage_clock(context) - start);
 *     }
 *
 * Without a report each of these calls is one test of a field. */
#pragma once

#include "core/context.h"
#include "core/stages.h"

/* Whether anyone reads the figures. Counting that takes time belongs behind this. */
PXI_INLINE bool pxi_is_explaining(const pxh_context *context)
{
    return context->report != NULL;
}

/* Always true of a needed stage. */
PXI_INLINE bool pxi_stage_is_on(const pxh_context *context, pxi_stage_id stage)
{
    return !context->is_stage_off[stage];
}

/* Nanoseconds, read once the device has finished the work that is queued. Without a report it
 * gives 0 and does not wait. On a GPU it is for the calling thread only. */
int64_t pxi_stage_clock(pxh_context *context);

/* Adds one run to the stage's row of the report, if there is a report. `positions_out` is at most
 * `positions_in`. Times are in nanoseconds. The prediction is for one core or one card, and is NAN
 * if the stage makes none. Any thread may call it. */
void pxi_record_stage(const pxh_context *context, pxi_stage_id stage, int64_t positions_in,
                      int64_t positions_out, double predicted, int64_t measured);
