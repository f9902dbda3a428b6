/* One pool of threads for the process. It starts on first use and survives fork(). */
#pragma once

#include "core/context.h"

typedef struct pxi_worker {
    int index;          /* below context->threads; 0 is the calling thread */
    pxi_arena *scratch; /* what a job takes is released when it returns */
    struct pxi_batch *batch;
} pxi_worker;

/* For jobs that may run long: fails once the caller wants to stop, or another job has failed. */
pxh_status pxi_check_in(const pxi_worker *worker);

typedef pxh_status (*pxi_job)(void *argument, int64_t job, const pxi_worker *worker);

/* Runs jobs 0 to count-1, and stops at the first failure. Each thread starts on its own run of
 * consecutive jobs, so that one stage finds the data of the last in its cache.
 * `nanoseconds` estimates the whole on one core: small work stays on the calling thread, as does
 * work that finds the pool busy. Jobs must not use the context. */
pxh_status pxi_parallel(pxh_context *context, int64_t count, double nanoseconds, pxi_job job,
                        void *argument);
