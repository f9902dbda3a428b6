/* The pose search's inner loops. */
#pragma once

#include "cpu/isa.h"
#include "pose/fit.h"
#include "pose/scan.h"

/* Rows of scores are padded to this, and so is their number to PXI_SCAN_ROWS. */
enum { PXI_SCAN_COLUMNS = 16, PXI_SCAN_ROWS = 12 };

typedef struct pxi_pose_kernels {
    /* Row `y` of the cells. `sums` has room for a row of the source and PXI_SCAN_COLUMNS more. */
    void (*shrink_row)(const pxi_source *from, int64_t factor, int64_t y, float *sums,
                       float *cells);

    /* Samples of any rectangle that meets the source; those beyond it repeat the nearest. `tile`
     * has room for PXI_SCAN_COLUMNS more. */
    void (*read_tile)(const pxi_source *source, pxh_rect rect, float *tile);

    /* The scores at `block`, a rectangle of both `cells` and `scores`, whose strides differ. */
    void (*score)(const float *cells, int64_t cell_stride, const pxi_probe_tap *taps, int32_t count,
                  bool is_glyph, pxh_rect block, float *scores, int64_t score_stride);

    /* Writes the peaks that reach `need` in one row, and returns their number. The scores all round
     * the row can be read, and PXI_SCAN_COLUMNS more. Seeds are `first` moved along x. */
    int64_t (*find_peaks)(const float *scores, int64_t stride, int64_t width, float need,
                          pxi_seed first, pxi_seed *seeds);

    void (*fit)(const pxi_fit *fit, const pxi_texture *texture, pxi_trial *trial);
} pxi_pose_kernels;

PXI_DECLARE_KERNELS(pose);
