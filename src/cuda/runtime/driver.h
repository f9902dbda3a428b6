/* The CUDA driver, loaded on first use so that the library also runs where there is none. */
#pragma once

#include <cuda.h>

#include "core/error.h"

/* cuda.h turns these into their current names, such as cuMemAlloc_v2. */
#define PXI_DRIVER_FUNCTIONS(X)                                                                    \
    X(cuInit)                                                                                      \
    X(cuGetErrorString)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxPopCurrent)                                                                             \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleGetFunction)                                                                         \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuLaunchKernelEx)                                                                            \
    X(cuMemGetInfo)                                                                                \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuMemcpyDtoHAsync)                                                                           \
    X(cuMemsetD8Async)                                                                             \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamWaitEvent)                                                                           \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)

#define PXI_DRIVER_FIELD(name) __typeof__(name) *(name);
typedef struct pxi_cuda_driver {
    PXI_DRIVER_FUNCTIONS(PXI_DRIVER_FIELD)
} pxi_cuda_driver;

/* Filled in once pxi_cuda_start_driver has succeeded. */
extern pxi_cuda_driver pxi_driver;

/* Fails, and says why, if there is no usable driver or this is the forked child of its user. */
pxh_status pxi_cuda_start_driver(void);

/* Whether there is a driver that nothing in this process has started. Asking does not start it. */
bool pxi_cuda_driver_is_unstarted(void);

/* Sets the message for a driver call that failed. */
pxh_status pxi_cuda_failure(CUresult result, const char *call);

PXI_INLINE pxh_status pxi_cuda_status(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return PXH_OK;
    return pxi_cuda_failure(result, call) == PXH_ERROR_MEMORY ? PXH_ERROR_MEMORY : PXH_ERROR_DEVICE;
}

/* Calls the driver and evaluates to a status. */
#define PXI_CUDA(name, ...) pxi_cuda_status(pxi_driver.name(__VA_ARGS__), #name)

/* Asks the current card. It is false once a fault has made the context unusable. */
bool pxi_cuda_has_less_free_than(size_t bytes);
/* With less memory free, cuFFT and cuBLAS fail with errors that do not name the cause. */
enum { PXI_ROOM_FOR_A_LIBRARY = 256 << 20 };

/* Loads lib<name>.so.<version>, such as "cufft" and CUFFT_VER_MAJOR: a copy that the process
 * already holds, the system's, the CUDA toolkit's, or one that pip put beside us. Then finds its
 * `count` symbols. The failure is PXH_ERROR_LIBRARY. */
pxh_status pxi_cuda_load_library(const char *name, int version, const char *const *symbols,
                                 void **functions, size_t count);
