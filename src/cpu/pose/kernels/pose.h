/* The inner loops of the pose search's coarse scan. */
#pragma once

#include "core/isa.h"
#include "pose/detect/scan.h"

/* Rows of scores are padded to this, and so is their number to PXI_SCAN_ROWS. */
enum { PXI_SCAN_COLUMNS = 16, PXI_SCAN_ROWS = 12 };

/* One batch on one tile. Each member's scores lie `score_size` after those of the one before. */
typedef struct pxi_batch_job {
    const pxi_coarse_template *probes;
    const pxi_tap *taps; /* the model's */
    int32_t members;
    bool is_glyph;
    const float *cells;
    float *scores;
    int64_t cell_stride, score_stride, score_size;
} pxi_batch_job;

typedef struct pxi_pose_kernels {
    /* Row `y` of the cells. `sums` has room for a row of the source and PXI_SCAN_COLUMNS more. */
    void (*shrink_row)(const pxi_source *from, int64_t factor, int64_t y, float *sums,
                       float *cells);

    /* Samples of any rectangle that meets the source; those beyond it repeat the nearest. `tile`
     * has room for PXI_SCAN_COLUMNS more. */
    void (*read_tile)(const pxi_source *source, pxh_rect rect, float *tile);

    /* The scores at `block`, a rectangle of both the cells and the scores. */
    void (*score)(const pxi_batch_job *job, pxh_rect block);

    /* Raises a row of grades to those of the scores. Both have PXI_SCAN_COLUMNS to spare. */
    void (*raise_grades)(const float *scores, int64_t width, int32_t probe, int32_t *grades);

    /* Writes the peaks that reach `need` in one row, and returns their number. The scores all round
     * the row can be read, and PXI_SCAN_COLUMNS more. Seeds are `first` moved along x. */
    int64_t (*find_peaks)(const float *scores, int64_t stride, int64_t width, float need,
                          pxi_seed first, pxi_seed *seeds);
} pxi_pose_kernels;

PXI_DECLARE_KERNELS(pose);
