/* The context's insides, and the bracket around every public call that uses one. */
#pragma once

#include "core/error.h"
#include "core/isa.h"
#include "core/memory.h"

enum { PXI_MAX_THREADS = 256, PXI_STAGE_SWITCHES = 96 };

struct pxh_context {
    int device;
    int threads;       /* for this call */
    int asked_threads; /* 0 for the default, which may change between calls */
    pxi_isa isa;
    pxh_engine engine;
    void *stream;
    struct pxi_cuda *cuda; /* NULL on the CPU */

    pxi_arena scratch;         /* for the calling thread, until the call ends */
    pxi_arena *worker_scratch; /* PXI_MAX_THREADS of them; see pxi_parallel */
    int workers_used;          /* how many of those have ever held memory */
    int depth;                 /* public calls in progress, since one may make another */

    bool (*should_stop)(void *user);
    void *should_stop_user;
    int64_t next_poll; /* nanoseconds; 0 until the call's first poll */

    pxh_report *report; /* NULL unless the caller wants one; see explain.h */
    bool is_stage_off[PXI_STAGE_SWITCHES];
};

/* A public call does its work between these two, which nest. pxi_end_call returns `status`
 * and follows only a pxi_begin_call that succeeded. */
pxh_status pxi_begin_call(pxh_context *context);
pxh_status pxi_end_call(pxh_context *context, pxh_status status);

/* Fails if the caller wants the call stopped. Cheap; for the calling thread only. */
pxh_status pxi_poll_interrupt(pxh_context *context);

/* Refuses GPU memory on a CPU context. */
pxh_status pxi_check_reachable(const pxh_context *context, const pxh_image *image,
                               const char *name);

/* An uninitialised, unpadded host image in the context's scratch. */
pxh_status pxi_scratch_image(pxh_context *context, int64_t width, int64_t height, int64_t channels,
                             pxh_type type, pxh_image *image);
