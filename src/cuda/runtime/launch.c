/* Loading kernels on first use, and launching them. */
#include <stdio.h>

#include "core/platform.h"
#include "cuda/runtime/runtime.h"

enum { FUNCTION_SLOTS = 512, NAME_SIZE = 56, MOST_BLOCKS_Y_OR_Z = 65535 };

enum { ROOM_FOR_A_KERNEL = 8 << 20 };

/* A cache: kernels whose names collide take turns. */
struct pxi_cuda_functions {
    struct function_slot {
        char name[NAME_SIZE];
        CUfunction function;
        bool can_await; /* its code is new enough for pxi_await_previous_kernel */
    } slots[FUNCTION_SLOTS];
};

/* The driver may load a module lazily, so either of two calls can find that it has no code. */
static pxh_status loading_status(const pxh_context *context, CUresult result, const char *call)
{
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
        result == CUDA_ERROR_INVALID_IMAGE)
        return PXI_FAIL(PXH_ERROR_DEVICE,
                        "the GPU (%s) is unsupported: this pixhound holds no code for it, or its "
                        "driver is older than CUDA %d.%d",
                        context->cuda->card.name, CUDA_VERSION / 1000, CUDA_VERSION / 10 % 100);
    return pxi_cuda_status(result, call);
}

static pxh_status load_module(const pxh_context *context, pxi_cuda_module *module, CUmodule *loaded)
{
    static pxi_lock lock;
    pxi_lock_acquire(&lock);
    *loaded = module->loaded[context->device];
    const CUresult result =
        *loaded ? CUDA_SUCCESS : pxi_driver.cuModuleLoadData(loaded, module->code);
    if (result == CUDA_SUCCESS)
        module->loaded[context->device] = *loaded;
    pxi_lock_release(&lock);
    return loading_status(context, result, "cuModuleLoadData");
}

static pxh_status load_function(const pxh_context *context, pxi_cuda_module *module,
                                const char *name, CUfunction *function)
{
    CUmodule loaded = NULL;
    int static_bytes = 0;
    /* A kernel that once finds no room to load fails for good, as an unknown error. */
    if (pxi_cuda_has_less_free_than(ROOM_FOR_A_KERNEL))
        return pxi_cuda_status(CUDA_ERROR_OUT_OF_MEMORY, name);
    PXI_TRY(load_module(context, module, &loaded));
    PXI_TRY(loading_status(context, pxi_driver.cuModuleGetFunction(function, loaded, name), name));
    PXI_TRY(PXI_CUDA(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                     *function));
    return PXI_CUDA(cuFuncSetAttribute, *function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    context->cuda->card.shared_bytes - static_bytes);
}

static pxh_status find_function(const pxh_context *context, pxi_cuda_module *module,
                                const char *name, const struct function_slot **found)
{
    pxi_cuda *cuda = context->cuda;
    if (!cuda->functions)
        cuda->functions = pxi_allocate_zeroed(sizeof *cuda->functions);
    if (!cuda->functions)
        return PXH_ERROR_MEMORY;
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = 31 * hash + (uint8_t)*letter;
    struct function_slot *slot = &cuda->functions->slots[hash % FUNCTION_SLOTS];
    if (strcmp(slot->name, name) != 0) {
        CUfunction function = NULL;
        int version = 0;
        PXI_TRY(load_function(context, module, name, &function));
        PXI_TRY(PXI_CUDA(cuFuncGetAttribute, &version, CU_FUNC_ATTRIBUTE_PTX_VERSION, function));
        snprintf(slot->name, sizeof slot->name, "%s", name);
        slot->function = function;
        slot->can_await = version >= 90;
    }
    *found = slot;
    return PXH_OK;
}

pxh_status pxi_cuda_load(pxh_context *context, pxi_cuda_module *module, const char *kernel)
{
    const struct function_slot *slot = NULL;
    return find_function(context, module, kernel, &slot);
}

pxh_status pxi_cuda_launch(pxh_context *context, pxi_cuda_module *module, const char *kernel,
                           pxi_cuda_grid grid, const void *arguments)
{
    if (grid.blocks > INT32_MAX || pxi_max(grid.blocks_y, grid.blocks_z) > MOST_BLOCKS_Y_OR_Z)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the work is too large for the GPU kernel %s", kernel);
    const struct function_slot *slot = NULL;
    PXI_TRY(find_function(context, module, kernel, &slot));
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {.gridDimX = (unsigned)grid.blocks,
                                   .gridDimY = (unsigned)pxi_max(grid.blocks_y, 1),
                                   .gridDimZ = (unsigned)pxi_max(grid.blocks_z, 1),
                                   .blockDimX = (unsigned)grid.threads,
                                   .blockDimY = 1,
                                   .blockDimZ = 1,
                                   .sharedMemBytes = (unsigned)grid.shared_bytes,
                                   .hStream = pxi_cuda_stream(context),
                                   .attrs = &early,
                                   .numAttrs = grid.may_start_early && slot->can_await};
    void *parameters[] = {(void *)arguments};
    return pxi_cuda_status(pxi_driver.cuLaunchKernelEx(&config, slot->function, parameters, NULL),
                           kernel);
}

pxh_status pxi_cuda_zero(pxh_context *context, void *memory, size_t bytes)
{
    return PXI_CUDA(cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, pxi_cuda_stream(context));
}
