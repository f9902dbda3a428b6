/* What GPU operations build on. All of it is for use between pxi_begin_call and pxi_end_call, and
 * works in the order of the context's stream. */
#pragma once

#include "core/context.h"
#include "cuda/runtime/driver.h"

enum { PXI_CUDA_MAX_DEVICES = 32 };

typedef struct pxi_cuda_card {
    char name[128];
    int capability; /* 90 for compute capability 9.0 */
    int multiprocessors;
    int shared_bytes;    /* the most that one block may have */
    int double_slowness; /* float's speed over double's */
    int reads_pageable;  /* a copy from ordinary host memory may then outlast its call */
    size_t memory;
} pxi_cuda_card;

typedef struct pxi_cuda_primary {
    CUcontext handle;
    unsigned long long identity; /* a reset keeps the handle, but changes this */
} pxi_cuda_primary;

/* Pinned host memory, which kernels may also read and write. */
typedef struct pxi_cuda_staging {
    void *memory;
    size_t size;
    CUevent idle; /* recorded after its latest use */
} pxi_cuda_staging;

/* Something that an operation keeps from call to call, such as a library's handle. It is the first
 * member of the struct that holds the rest, and is destroyed with the context. */
typedef struct pxi_cuda_state {
    const void *kind; /* the address of something private to the state's module */
    void (*destroy)(struct pxi_cuda_state *state);
    struct pxi_cuda_state *next;
} pxi_cuda_state;

typedef struct pxi_cuda {
    pxi_arena scratch; /* device memory until the call ends, aligned to 256 bytes */
    pxi_cuda_card card;
    int32_t frame_height; /* 0, unless the image being searched is a stack; see frames/backend.h */

    /* The rest is the runtime's own. */
    pxi_cuda_primary primary;
    pxi_cuda_state *states;
    struct pxi_cuda_functions *functions;
    struct pxi_cuda_cache *cache;
    pxi_cuda_staging stagings[2];
    unsigned next_staging;
    bool is_busy;      /* this call's work may still be running */
    bool borrows_host; /* that work reads the caller's pinned memory */
    bool is_behind;    /* an earlier call's work, up to `finished`, may still be running */
    bool awaits_mail;
    void *mailbox;
    CUevent finished;
    void *last_stream;
} pxi_cuda;

/* The one that the context has, or else a new one, zeroed. NULL if memory ran out. */
pxi_cuda_state *pxi_cuda_open_state(pxh_context *context, const void *kind, size_t size,
                                    void (*destroy)(pxi_cuda_state *state));

/* Host memory that kernels can reach, for cuMemFreeHost to free. A failure leaves `memory` alone.
 */
pxh_status pxi_cuda_allocate_pinned(size_t bytes, void **memory);

/* An empty arena of the card's memory. */
pxi_arena pxi_cuda_arena(pxh_context *context);

/* Gives the blocks of scratch that are not in use back to the driver. */
void pxi_cuda_free_unused_scratch(pxh_context *context);

/* The stream, for work that the caller is about to queue by itself. */
PXI_INLINE CUstream pxi_cuda_stream(pxh_context *context)
{
    context->cuda->is_busy = true;
    return (CUstream)context->stream;
}

/* ---- Waiting (wait.c). An interrupt ends a wait, and leaves the work running ---- */

pxh_status pxi_cuda_wait(pxh_context *context);
pxh_status pxi_cuda_await_event(pxh_context *context, CUevent event);

/* A word of pinned memory, which the host sees change sooner than it sees a stream end. One kernel
 * must post there, with anything but UINT64_MAX. */
pxh_status pxi_cuda_open_mailbox(pxh_context *context, volatile uint64_t **word);
pxh_status pxi_cuda_await_mail(pxh_context *context);

/* ---- Kernels (launch.c) ---- */

/* The code of NAME.cu is `extern pxi_cuda_module pxi_cuda_module_NAME`. */
typedef struct pxi_cuda_module {
    const void *code;
    CUmodule loaded[PXI_CUDA_MAX_DEVICES];
} pxi_cuda_module;

typedef struct pxi_cuda_grid {
    int64_t blocks, threads;
    size_t shared_bytes;        /* dynamic */
    int64_t blocks_y, blocks_z; /* 0 means 1; at most 65535 */
    bool may_start_early;       /* the kernel begins with pxi_await_previous_kernel */
} pxi_cuda_grid;

/* Every kernel takes one struct, and no two in the library share a name. */
pxh_status pxi_cuda_launch(pxh_context *context, pxi_cuda_module *module, const char *kernel,
                           pxi_cuda_grid grid, const void *arguments);

/* Loads a kernel, as its first launch would. */
pxh_status pxi_cuda_load(pxh_context *context, pxi_cuda_module *module, const char *kernel);

pxh_status pxi_cuda_zero(pxh_context *context, void *memory, size_t bytes);

/* ---- Moving pixels (transfer.c). Views are checked and not empty ---- */

/* Refuses a view that claims GPU memory but does not lie on the context's card. */
pxh_status pxi_cuda_check_view(const pxh_context *context, const pxh_image *view, const char *name);

/* An uninitialised, unpadded image in device scratch. */
pxh_status pxi_cuda_scratch_image(pxh_context *context, int64_t width, int64_t height,
                                  int64_t channels, pxh_type type, pxh_image *image);

/* Any strides, in any direction but host to host. Host memory is done with when the call ends, and
 * a host destination is complete on return. */
pxh_status pxi_cuda_copy(pxh_context *context, const pxh_image *from, const pxh_image *to);
pxh_status pxi_cuda_download(pxh_context *context, const void *from, void *to, size_t bytes);

/* For the library's own host memory, which may be reused on return. */
pxh_status pxi_cuda_upload(pxh_context *context, const void *from, void *to, size_t bytes);

/* Gives a device view with aligned elements and contiguous rows, though any row stride: `view`
 * itself if it is one, else scratch. An input's pixels are copied there now, and an output's are
 * copied back by pxi_cuda_deliver. Both call pxi_cuda_check_view. */
pxh_status pxi_cuda_input(pxh_context *context, const pxh_image *view, const char *name,
                          pxh_image *resident);
pxh_status pxi_cuda_output(pxh_context *context, const pxh_image *view, const char *name,
                           pxh_image *resident);
pxh_status pxi_cuda_deliver(pxh_context *context, const pxh_image *resident, const pxh_image *view);

/* ---- Constant data (cache.c) ---- */

/* Host bytes that never change, such as those of a template's attachment. */
typedef struct pxi_cuda_constant {
    const void *memory;
    size_t bytes;
    uint64_t serial;
} pxi_cuda_constant;

pxi_cuda_constant pxi_cuda_make_constant(const void *memory, size_t bytes);

/* Its copy on the card, valid until the call ends. The context caches the copies, so neither a
 * repeated call nor a new template allocates, and destroying a template never touches the card. */
pxh_status pxi_cuda_resident(pxh_context *context, const pxi_cuda_constant *constant,
                             const void **copy);

/* ---- Between the runtime's own files ---- */

void *pxi_cuda_allocate(pxh_context *context, size_t bytes);
void pxi_cuda_release(pxh_context *context, void *memory);
void pxi_cuda_renew_cache(pxh_context *context);
void pxi_cuda_destroy_cache(pxh_context *context);
