/* The inner loops of tracking and registration. */
#pragma once

#include "core/isa.h"
#include "cpu/dense/kernels/fft.h"
#include "motion/windows.h"

typedef struct pxi_coarse_kernels {
    /* Row `y` of the cells of motion/backend.h, counted from the first within the frame. `work`
     * holds two rows of the frame, each padded to PXI_PLANE_PADDING. */
    void (*shrink_row)(const pxi_frame *frame, int64_t factor, int64_t y, int64_t count,
                       float *work, float *cells);

    /* It reads and writes whole vectors. */
    void (*band_pass_row)(const float *cells, int64_t pitch, int64_t count, float *band);
} pxi_coarse_kernels;

/* A search correlates by the FFT. */
typedef struct pxi_search_plan {
    const pxi_pair *pair;
    const pxi_fft_kernels *fft;
    pxi_fft_shape shape;
    int64_t columns, rows; /* of the greatest tile */
} pxi_search_plan;

/* Workspaces are aligned, and zeroed before their first use. */
typedef struct pxi_window_search_kernels {
    size_t (*workspace_bytes)(const pxi_search_plan *plan);
    pxi_peaks (*search)(const pxi_search_plan *plan, const pxi_search_tile *tile, void *workspace);
} pxi_window_search_kernels;

/* A fit takes so many rows at a time, so that its strips find the lines of the last in the cache.
 */
enum { PXI_CPU_BAND_ROWS = 32 };

typedef struct pxi_window_fit_kernels {
    int32_t lanes; /* for pxi_lay_out_fit, which gives the size of the workspace */
    void (*fit)(const pxi_pair *pair, pxi_fit_kind kind, const pxi_start *start, float *workspace,
                pxi_fit *fit);
} pxi_window_fit_kernels;

PXI_DECLARE_KERNELS(coarse);
PXI_DECLARE_KERNELS(window_search);
PXI_DECLARE_KERNELS(window_fit);
