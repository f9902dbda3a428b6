/* Making the coarse levels of a frame: the means of its cells, and their band-pass. */
#include "cpu/motion/kernels/motion.h"
#include "cpu/motion/kernels/tiles.h"

/* Samples are read this many at a time, so that they stay in the nearest cache. */
enum { RUN = 512 };

PXI_INLINE void sum_cells(int64_t factor, const float *sums, const float *counts, int64_t count,
                          float *cells)
{
    for (int64_t cell = 0; cell < count; cell++) {
        float sum = 0, present = 0;
        for (int64_t x = cell * factor; x < (cell + 1) * factor; x++) {
            sum += sums[x];
            present += counts[x];
        }
        cells[cell] = pxi_cell_mean(sum, present, factor);
    }
}

static void shrink_row(const pxi_frame *frame, int64_t factor, int64_t y, int64_t count,
                       float *work, float *cells)
{
    const pxi_source source = pxi_all_channels(frame->source);
    const int64_t width = count * factor, padded = pxi_round_up(width, F32_LANES);
    float *sums = work, *counts = work + padded, samples[RUN];
    memset(work, 0, 2 * (size_t)padded * sizeof *work);
    for (int64_t row = y * factor; row < (y + 1) * factor; row++)
        for (int64_t left = 0; left < width; left += RUN) {
            const pxh_rect run = {left, row, pxi_min(RUN, width - left), 1};
            read_tile(frame, &source, run, 0, samples, RUN);
            for (int64_t i = 0, x = left; i < run.width; i += F32_LANES, x += F32_LANES) {
                const vf32 sample = vf32_load(samples + i);
                vf32_store(sums + x, vf32_load(sums + x) + pxi_zero_missing(sample));
                vf32_store(counts + x, vf32_load(counts + x) + pxi_count_present(sample));
            }
        }
    if (factor == 4) /* tracking's, which the compiler then does in vectors */
        sum_cells(4, sums, counts, count, cells);
    else
        sum_cells(factor, sums, counts, count, cells);
}

static void band_pass_row(const float *cells, int64_t pitch, int64_t count, float *band)
{
    for (int64_t x = 0; x < count; x += F32_LANES)
        vf32_store(band + x, pxi_band_pass(cells + x, pitch));
}

const pxi_coarse_kernels PXI_KERNEL_TABLE(coarse) = {shrink_row, band_pass_row};
