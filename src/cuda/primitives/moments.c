/* The candidates of the moments method. */
#include "match/moments.h"

#include "cuda/dense/dense.h"
#include "cuda/dense/operands.h"
#include "cuda/primitives/kernels/moments.h"
#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_moments;

enum { BAND_POSITIONS = 1 << 23, MOST_MEASURED = 1 << 18, PIXELS_FOR_A_BLOCK = 4096 };

#define PIXELS_PER_POLL (INT64_C(1) << 33)

_Static_assert(sizeof(pxi_minimum) == sizeof(pxi_candidate), "minima are offered as they are");

static pxh_status measure_and_offer(pxh_context *context, pxi_minima_arguments job,
                                    pxi_candidate *candidates, pxi_search *search)
{
    job.by_blocks =
        !job.pattern.scoring.is_float && job.pattern.scoring.pixels >= PIXELS_FOR_A_BLOCK;
    const int64_t threads = (int64_t)job.measured * (job.by_blocks ? PXI_MOMENTS_THREADS : 32);
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_moments, "measure_differences",
                            pxi_grid_of(threads, PXI_MOMENTS_THREADS), &job));
    PXI_TRY(pxi_cuda_download(context, job.minima, candidates, job.measured * sizeof *candidates));
    return pxi_search_offer(search, candidates, job.measured);
}

static pxh_status search_band(pxh_context *context, pxi_minima_arguments job, pxi_search *search)
{
    uint32_t count = 0;
    PXI_TRY(pxi_cuda_zero(context, job.count, sizeof count));
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_moments, "list_minima",
                            pxi_grid_of(job.wanted.width * job.wanted.height, PXI_MOMENTS_THREADS),
                            &job));
    PXI_TRY(pxi_cuda_download(context, job.count, &count, sizeof count));
    const int64_t most = pxi_min(MOST_MEASURED, PIXELS_PER_POLL / job.pattern.scoring.pixels);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_candidate *candidates = NULL;
    PXI_TAKE(candidates, &context->scratch, pxi_min(count, most));
    for (; count > 0; count -= job.measured, job.minima += job.measured) {
        job.measured = (uint32_t)pxi_min(count, most);
        PXI_TRY(measure_and_offer(context, job, candidates, search));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status offer_minima(pxh_context *context, const pxh_image *image, const pxh_image *map,
                               pxh_range distances, pxi_search *search)
{
    pxi_arena *scratch = &context->cuda->scratch;
    const pxi_mark mark = pxi_arena_mark(scratch);
    const pxh_rect wanted = search->wanted;
    const int64_t rows = pxi_min(wanted.height, pxi_divide_up(BAND_POSITIONS, wanted.width));
    pxi_minima_arguments job = {.map = *map, .distances = distances, .image = *image};
    PXI_TRY(pxi_gpu_patterns(context, search->templ, &job.pattern, NULL));
    PXI_TAKE(job.minima, scratch, rows * wanted.width);
    PXI_TAKE(job.count, scratch, 1);
    for (int64_t y = wanted.y; y < wanted.y + wanted.height; y += rows) {
        job.wanted = pxi_rect_intersect(wanted, pxi_rect(wanted.x, y, wanted.width, rows));
        PXI_TRY(search_band(context, job, search));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxi_arena *scratch_of(pxh_context *context)
{
    return &context->cuda->scratch;
}

const pxi_moments_backend pxi_cuda_moments = {scratch_of, pxi_gpu_pixels, offer_minima};
