/* How device-independent code reaches a device. Each area of the library declares a table of whole
 * operations, and src/cpu and src/cuda each fill it in. */
#pragma once

#include "core/context.h"

#define PXI_DECLARE_BACKEND(area) extern const pxi_##area##_backend pxi_cpu_##area, pxi_cuda_##area

#ifdef PXI_HAVE_CUDA
#define PXI_BACKEND(context, area)                                                                 \
    ((context)->device == PXH_DEVICE_CPU ? &pxi_cpu_##area : &pxi_cuda_##area)
#else
#define PXI_BACKEND(context, area) (&pxi_cpu_##area)
#endif

/* The device itself. The first six entries are NULL where there is nothing to do. */
typedef struct pxi_device_backend {
    pxh_status (*open)(pxh_context *context); /* leaves nothing to close if it fails */
    void (*close)(pxh_context *context);
    void (*name)(const pxh_context *context, char *name, size_t size);
    pxh_status (*begin_call)(pxh_context *context); /* around the outermost call */
    pxh_status (*end_call)(pxh_context *context, pxh_status status);
    void (*finish)(pxh_context *context); /* waits for queued work; a later call reports failure */

    pxh_memory memory;
    void *(*allocate)(pxh_context *context, size_t bytes); /* NULL, with the message set */
    void (*release)(pxh_context *context, void *memory);
    pxi_arena *(*scratch)(pxh_context *context); /* in the device's memory, until the call ends */
    /* Gives the view itself, or a copy in that scratch which the device can read. */
    pxh_status (*input)(pxh_context *context, const pxh_image *view, const char *name,
                        pxh_image *resident);
    /* Checked views that are not empty, in host memory or the device's. */
    pxh_status (*copy)(pxh_context *context, const pxh_image *from, const pxh_image *to);
} pxi_device_backend;

PXI_DECLARE_BACKEND(device);

/* pxh_probe_gpu, for a build with CUDA. */
pxh_status pxi_cuda_probe(int device, pxh_context_info *info);
