/* Choosing an engine. Costs are nanoseconds on the context's card. */
#pragma once

#include "cuda/costs.h"
#include "cuda/dense/operands.h"

/* How much longer than the card of costs.h this one takes. */
PXI_INLINE double pxi_gpu_slowness(const pxh_context *context)
{
    return (double)pxi_gpu_costs.multiprocessors / context->cuda->card.multiprocessors;
}

PXI_INLINE double pxi_area(pxh_rect rect)
{
    return (double)rect.width * (double)rect.height;
}

typedef enum pxi_gpu_engine {
    PXI_GPU_ONE_BY_ONE,
    PXI_GPU_FUSED,
    PXI_GPU_DIGITS,
    PXI_GPU_BLOCKS,  /* an FFT that each block holds */
    PXI_GPU_FOURIER, /* cuFFT */
} pxi_gpu_engine;

typedef struct pxi_gpu_plan {
    pxi_gpu_engine engine;
    int32_t grid_width, grid_height; /* of a transform */
    double cost;
    bool is_linear; /* the block engine writes the scores themselves */
} pxi_gpu_plan;

/* For a map of this size and type. It fails only if the context asks for cuFFT and there is none.
 */
pxh_status pxi_gpu_plan_map(const pxh_context *context, const pxh_template *templ,
                            pxh_rect positions, pxh_type map_type, pxi_gpu_plan *plan);

/* Whether the engine's sums are the true integers, whatever the image. */
bool pxi_gpu_has_exact_sums(const pxi_gpu_plan *plan, const pxh_template *templ);

/* For a map of PXI_EXACT_CHANNELS, where `usual` is the plan for estimates. The cost is infinite if
 * no engine can make one. */
pxi_gpu_plan pxi_gpu_plan_exact_map(const pxh_context *context, const pxh_template *templ,
                                    pxh_rect positions, const pxi_gpu_plan *usual);

/* Whether the work should be cut in two, so that an interrupt is heard soon. */
bool pxi_gpu_is_too_long(const pxi_gpu_plan *plan, double cost);

/* To score one window exactly, with the card full of such work. */
double pxi_gpu_exact_cost(const pxh_context *context, const pxh_template *templ);

/* How many runs of 32 windows one kernel may score exactly, if an interrupt is to be heard soon. */
int32_t pxi_gpu_runs_at_once(const pxh_context *context, const pxh_template *templ);

/* Fills in the terms that correlate_digits adds up, and returns the number of sums. */
int pxi_list_terms(const pxh_template *templ, pxi_correlate_arguments *task);
