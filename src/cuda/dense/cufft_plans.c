/* Loads cuFFT, and keeps a context's latest plans. */
#include "cuda/dense/cufft_plans.h"

#include <cufft.h>

#include "core/platform.h"

#define CUFFT_FUNCTIONS(X)                                                                         \
    X(cufftGetVersion)                                                                             \
    X(cufftCreate)                                                                                 \
    X(cufftDestroy)                                                                                \
    X(cufftSetAutoAllocation)                                                                      \
    X(cufftMakePlanMany64)                                                                         \
    X(cufftSetWorkArea)                                                                            \
    X(cufftSetStream)                                                                              \
    X(cufftExecZ2Z)
#define QUOTE(name) #name,

enum { KEPT_PLANS = 16 };

static struct {
    CUFFT_FUNCTIONS(PXI_DRIVER_FIELD)
} cufft;

typedef struct transform_plan {
    pxi_grid_shape shape; /* zero while there is no plan */
    cufftHandle handle;
    size_t work_bytes;
    uint64_t last_use;
} transform_plan;

typedef struct plan_cache {
    pxi_cuda_state state;
    transform_plan plans[KEPT_PLANS];
    uint64_t uses;
} plan_cache;

static pxh_status check(cufftResult result, const char *call)
{
    if (result == CUFFT_SUCCESS)
        return PXH_OK;
    if (result == CUFFT_ALLOC_FAILED || pxi_cuda_has_less_free_than(PXI_ROOM_FOR_A_LIBRARY))
        return PXI_FAIL(PXH_ERROR_MEMORY, "out of GPU memory in %s", call);
    return PXI_FAIL(PXH_ERROR_DEVICE, "the GPU failed in %s (cuFFT error %d)", call, (int)result);
}

#define CUFFT(name, ...) check(cufft.name(__VA_ARGS__), #name)

pxh_status pxi_load_cufft(void)
{
    static const char *const symbols[] = {CUFFT_FUNCTIONS(QUOTE)};
    static pxi_lock lock;
    static bool is_loaded;
    pxi_lock_acquire(&lock);
    const pxh_status status = is_loaded
                                  ? PXH_OK
                                  : pxi_cuda_load_library("cufft", CUFFT_VER_MAJOR, symbols,
                                                          (void **)&cufft, PXI_LENGTH(symbols));
    is_loaded = status == PXH_OK;
    pxi_lock_release(&lock);
    int version = 0;
    if (status == PXH_OK && cufft.cufftGetVersion(&version) != CUFFT_SUCCESS)
        return PXI_FAIL(PXH_ERROR_LIBRARY, "libcufft was found, but does not start");
    return status;
}

static void destroy_plans(pxi_cuda_state *state)
{
    plan_cache *cache = (plan_cache *)state;
    for (const transform_plan *plan = cache->plans; plan < cache->plans + KEPT_PLANS; plan++)
        if (plan->shape.count)
            cufft.cufftDestroy(plan->handle);
    pxi_free(cache);
}

static pxh_status make_plan(pxi_grid_shape shape, transform_plan *plan)
{
    long long lengths[] = {shape.height, shape.width};
    PXI_TRY(CUFFT(cufftCreate, &plan->handle));
    pxh_status status = CUFFT(cufftSetAutoAllocation, plan->handle, 0);
    if (status == PXH_OK)
        status = CUFFT(cufftMakePlanMany64, plan->handle, 2, lengths, NULL, 1, 0, NULL, 1, 0,
                       CUFFT_Z2Z, shape.count, &plan->work_bytes);
    if (status == PXH_OK)
        plan->shape = shape;
    else
        cufft.cufftDestroy(plan->handle);
    return status;
}

static pxh_status find_plan(pxh_context *context, pxi_grid_shape shape, transform_plan **found)
{
    plan_cache *cache =
        (plan_cache *)pxi_cuda_open_state(context, &cufft, sizeof *cache, destroy_plans);
    if (!cache)
        return PXH_ERROR_MEMORY;
    transform_plan *plan = cache->plans;
    for (transform_plan *next = plan; next < cache->plans + KEPT_PLANS; next++) {
        const bool is_match = memcmp(&next->shape, &shape, sizeof shape) == 0;
        plan = is_match || next->last_use < plan->last_use ? next : plan;
        if (is_match)
            break;
    }
    *found = plan;
    plan->last_use = ++cache->uses;
    if (memcmp(&plan->shape, &shape, sizeof shape) == 0)
        return PXH_OK;
    if (plan->shape.count) {
        PXI_TRY(pxi_cuda_wait(context)); /* queued work may still use its tables */
        cufft.cufftDestroy(plan->handle);
        plan->shape.count = 0;
    }
    return make_plan(shape, plan);
}

pxh_status pxi_transform_grids(pxh_context *context, pxi_grid_shape shape, double *grids,
                               bool is_inverse)
{
    transform_plan *plan = NULL;
    char *work = NULL;
    PXI_TRY(find_plan(context, shape, &plan));
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    PXI_TAKE(work, &context->cuda->scratch, plan->work_bytes);
    pxi_arena_release(mark);
    PXI_TRY(CUFFT(cufftSetWorkArea, plan->handle, work));
    PXI_TRY(CUFFT(cufftSetStream, plan->handle, pxi_cuda_stream(context)));
    return CUFFT(cufftExecZ2Z, plan->handle, (cufftDoubleComplex *)grids,
                 (cufftDoubleComplex *)grids, is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
}
