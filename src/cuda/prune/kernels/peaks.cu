/* Lists the candidates in a map that an engine other than the fused one has made. */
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
        pxi_collect_peaks({round, job, round.map_job, left, top, span, known}, round.map_fineness,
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
