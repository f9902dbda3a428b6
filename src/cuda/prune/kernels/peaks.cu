/* Finds the peaks in a map that an engine other than the fused one has made. */
#include "cuda/prune/kernels/peaks.cuh"

PXI_KERNEL(collect_map_peaks, pxi_round_arguments, round, PXI_TILE_THREADS)
{
    const pxi_gpu_job &job = pxi_load_job(round, round.map_job);
    pxi_await_previous_kernel();
    const int left = (int)blockIdx.x % round.tiles_across * PXI_TILE_WIDTH;
    const int top = (int)blockIdx.x / round.tiles_across * PXI_TILE_HEIGHT;
    const pxi_span span = pxi_wanted_span(job, left, top, PXI_TILE_WIDTH, PXI_TILE_HEIGHT);
    if (span.is_empty())
        return;
    const pxi_span known = {-left, -top, (int)round.map.width - left, (int)round.map.height - top};
    const auto collect = [&](auto sign) {
        pxi_collect_peaks({round, job, round.map_job, left, top, span, known}, round.map_error,
                          [&](int x, int y) {
                              return sign * *(const decltype(sign) *)pxi_pixel_at(
                                                &round.map, left + x, top + y);
                          });
    };
    if (round.map.type == PXH_FLOAT32)
        collect((float)pxi_similarity(job.pattern.scoring.method, 1));
    else
        collect(pxi_similarity(job.pattern.scoring.method, 1));
}

/* The candidates in an exact map need no confirming. It holds every neighbour of a wanted position.
 */
PXI_KERNEL(collect_exact_peaks, pxi_round_arguments, round, PXI_TILE_THREADS)
{
    const pxi_gpu_job &job = pxi_load_job(round, round.map_job);
    pxi_await_previous_kernel();
    const int x = (int)(blockIdx.x % round.tiles_across * PXI_TILE_WIDTH + threadIdx.x);
    const int top = (int)blockIdx.x / round.tiles_across * PXI_TILE_HEIGHT;
    const pxi_span span = pxi_wanted_span(job, x, top, 1, PXI_TILE_HEIGHT);
    const auto candidate_at = [&](int column, int y) {
        const double2 score = __ldg((const double2 *)pxi_pixel_at(&round.map, column, y));
        return pxi_candidate{pxi_similarity(job.pattern.scoring.method, score.x), score.y, column,
                             y};
    };
    const auto is_peak = [&](const pxi_candidate &own) {
        bool is_beaten = false;
#pragma unroll
        for (int neighbour = 0; neighbour < 8; neighbour++) {
            const int2 step = pxi_neighbour_step(neighbour);
            const bool exists = pxi_is_position(job, x + step.x, own.y + step.y);
            is_beaten |= candidate_at(x + exists * step.x, own.y + exists * step.y).similarity >
                         own.similarity;
        }
        return !is_beaten;
    };
    const auto read = [&](int y) {
        return span.holds(0, y) ? candidate_at(x, top + y) : pxi_candidate{NAN};
    };
    pxi_candidate best = {};
    bool has_best = false;
    pxi_in_batches<4>(span.top, span.bottom, 1, read, [&](int, const pxi_candidate &own) {
        const bool holds =
            pxi_is_needed(job, own, job.threshold) && (job.aim == PXI_AIM_BEST || is_peak(own));
        if (job.aim == PXI_AIM_ALL) {
            pxi_publish(round, holds, {own, round.map_job});
        } else if (holds && (!has_best || pxi_candidate_precedes(&own, &best))) {
            best = own;
            has_best = true;
        }
    });
    pxi_publish(round, pxi_leads_warp(has_best, best), {best, round.map_job});
}
