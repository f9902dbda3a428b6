/* The inner loops of the pose search's scan. */
#pragma once

#include "core/isa.h"
#include "pose/detect/scan.h"

/* Kernels may pass the end of a row by up to so many columns, and of a block by so many rows. */
enum { PXI_SCAN_COLUMNS = 16, PXI_SCAN_ROWS = 4 };

/* One batch on one tile. Each member's scores lie `score_size` after those of the one before. */
typedef struct pxi_batch_job {
    const pxi_coarse_template *coarse;
    const pxi_tap *taps; /* the model's */
    int32_t members;
    bool is_glyph;
    const float *cells;
    float *scores;
    int64_t cell_stride, score_stride, score_size;
} pxi_batch_job;

/* Positions side by side, as many as a vector holds, of which some are open. */
typedef struct pxi_run {
    int16_t x, y;
    uint32_t open; /* a bit for each */
} pxi_run;

typedef struct pxi_pose_scan_kernels {
    int64_t run_length;

    /* Row `y` of the cells. `sums` has room for a row of the source and PXI_SCAN_COLUMNS more. */
    void (*shrink_row)(const pxi_source *from, double factor, int64_t y, float *sums, float *cells);

    /* The scores at `block`, a rectangle of both the cells and the scores. */
    void (*score)(const pxi_batch_job *job, pxh_rect block);

    /* Lists the runs of `block` in which a position passes the test, and returns their number.
     * The planes start at position (0, 0). */
    int64_t (*test_colours)(const pxi_colour_test *test, const float *const planes[PXI_MIXES],
                            int64_t stride, pxh_rect block, pxi_run *runs);

    /* The scores of the batch's first member in those runs; none where a position is not open. */
    void (*score_runs)(const pxi_batch_job *job, const pxi_run *runs, int64_t count);

    /* Adds the two tie breaks in turn to a row of scores, and raises a row of the best to them. It
     * may clear the scores past the row's end. */
    void (*raise_best)(float *scores, int64_t width, const float tie_breaks[2], float *best);

    /* Writes the peaks in one row that the best at their own position leaves as seeds, and returns
     * their number. The scores all round the row can be read. Seeds are `first` moved along x. */
    int64_t (*find_peaks)(const pxi_scan *scan, const float *scores, const float *best,
                          int64_t stride, int64_t width, pxi_seed first, pxi_seed *seeds);
} pxi_pose_scan_kernels;

PXI_DECLARE_KERNELS(pose_scan);
