/* The candidates of the moments method. */
#include "match/moments.h"

#include "cuda/kernels/moments.h"
#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_moments;

enum { BAND_POSITIONS = 1 << 23 };

_Static_assert(sizeof(pxi_minimum) == sizeof(pxi_candidate), "minima are offered as they are");

static pxh_status search_band(pxh_context *context, const pxi_minima_arguments *job,
                              pxi_search *search)
{
    const int64_t positions = job->wanted.width * job->wanted.height;
    uint32_t count = 0;
    PXI_TRY(pxi_cuda_zero(context, job->count, sizeof count));
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_moments, "list_minima",
                            pxi_grid_of(positions, PXI_MOMENTS_THREADS), job));
    PXI_TRY(pxi_cuda_launch(
        context, &pxi_cuda_module_moments, "measure_differences",
        pxi_grid_of(pxi_min(32 * positions, 2 * pxi_enough_threads(context)), PXI_MOMENTS_THREADS),
        job));
    PXI_TRY(pxi_cuda_download(context, job->count, &count, sizeof count));
    const size_t mark = context->scratch.used;
    pxi_candidate *candidates = NULL;
    PXI_TAKE(candidates, &context->scratch, count);
    PXI_TRY(pxi_cuda_download(context, job->minima, candidates, count * sizeof *candidates));
    context->scratch.used = mark;
    return pxi_search_offer(search, candidates, count);
}

static pxh_status offer_minima(pxh_context *context, const pxh_image *image, const pxh_image *map,
                               pxh_range distances, pxi_search *search)
{
    pxi_arena *scratch = &context->cuda->scratch;
    const size_t mark = scratch->used;
    const pxh_rect wanted = search->wanted;
    const int64_t rows = pxi_min(wanted.height, pxi_divide_up(BAND_POSITIONS, wanted.width));
    pxi_minima_arguments job = {.map = *map,
                                .distances = distances,
                                .image = *image,
                                .scoring = search->templ->pattern.scoring};
    PXI_TRY(pxi_cuda_input(context, &search->templ->pattern.pixels, "the template", &job.pixels));
    PXI_TAKE(job.minima, scratch, rows * wanted.width);
    PXI_TAKE(job.count, scratch, 1);
    for (int64_t y = wanted.y; y < wanted.y + wanted.height; y += rows) {
        job.wanted = pxi_rect_intersect(wanted, pxi_rect(wanted.x, y, wanted.width, rows));
        PXI_TRY(search_band(context, &job, search));
    }
    scratch->used = mark;
    return PXH_OK;
}

static pxi_arena *scratch_of(pxh_context *context)
{
    return &context->cuda->scratch;
}

static pxh_status place(pxh_context *context, const pxh_image *image, pxh_image *placed)
{
    return pxi_cuda_input(context, image, "the image", placed);
}

const pxi_moments_backend pxi_cuda_moments = {scratch_of, place, offer_minima};
