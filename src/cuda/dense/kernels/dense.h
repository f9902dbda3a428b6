/* The arguments of the kernels that make score maps. Images have aligned elements and any strides.
 */
#pragma once

#include "match/estimate.h"

/* A pxi_pattern on the card. */
typedef struct pxi_gpu_pattern {
    pxi_scoring scoring;
    const void *pixels;
    const uint8_t *mask;
    int32_t width, height;
    int32_t pitch; /* of both, in pixels; a multiple of 4, padded with zeros */
    int32_t first_x, first_y;
} pxi_gpu_pattern;

/* ---- The direct engine ----
 * Sliding a row of template bytes along a row of pixels is a product with a banded matrix. Each
 * step of it takes 32 pixels to 16 positions, and its fragments are 20 entries of 16 bytes. */

enum {
    PXI_TILE_WIDTH = 128, /* a block's positions */
    PXI_TILE_HEIGHT = 64,
    PXI_TILE_THREADS = 128,
    PXI_TILE_WORDS = PXI_TILE_WIDTH * PXI_TILE_HEIGHT + 64,
    PXI_BAND_ENTRIES = 20,
    PXI_CHUNK_STEPS = 5, /* the part of a large template that is taken at once */
    PXI_CHUNK_ROWS = 128,
    PXI_FUSED_WIDTH = 128, /* the largest template whose sums fit the fused kernel */
    PXI_FUSED_HEIGHT = 256,
    PXI_STATIC_BYTES = 2048, /* that kernel's other shared memory, at most */
    PXI_MAX_TERMS = 32,
    PXI_MAX_SUMS = 3 + PXH_MAX_CHANNELS,
};

/* Steps that cover a template row at all 16 positions. */
PXI_INLINE int pxi_band_steps(int64_t width)
{
    return (int)pxi_divide_up(width + 15, 32);
}

/* A tile's pixels lie in shared memory as [y % 4][x / 16][y / 4][x % 16], so that the tensor cores
 * find every fourth row of a column of 16 pixels in one run. */
typedef struct pxi_tile_layout {
    int columns, column_bytes;
} pxi_tile_layout;

/* Columns of odd length start in different banks. */
PXI_INLINE pxi_tile_layout pxi_lay_out_tile(int steps, int rows)
{
    const pxi_tile_layout layout = {PXI_TILE_WIDTH / 16 - 1 + 2 * steps,
                                    16 * ((PXI_TILE_HEIGHT + rows + 3) / 4 | 1)};
    return layout;
}

PXI_INLINE int pxi_tile_place(pxi_tile_layout layout, int x, int y)
{
    return ((y & 3) * layout.columns + (x >> 4)) * layout.column_bytes + (y >> 2) * 16 + (x & 15);
}

/* With a spare column, into which window sums may read. */
PXI_INLINE int pxi_tile_bytes(int steps, int rows)
{
    const pxi_tile_layout layout = pxi_lay_out_tile(steps, rows);
    return (4 * layout.columns + 1) * layout.column_bytes;
}

PXI_INLINE int64_t pxi_fused_bytes(int64_t width, int64_t height)
{
    return 4 * PXI_TILE_WORDS + pxi_tile_bytes(pxi_band_steps(width), (int)height);
}

/* An estimator's forms for grey bytes about the pivot 0, where every coefficient is whole. */
typedef struct pxi_byte_forms {
    int64_t constant;
    int32_t cross, squares, sum;
    int32_t bottom_squares, bottom_sum_squared;
    float factor, least_bottom, most;
} pxi_byte_forms;

typedef struct pxi_fused_template {
    const void *bands; /* [step][row][entry]; NULL if the fused kernel does not apply */
    pxi_byte_forms forms;
} pxi_fused_template;

typedef struct pxi_fused_arguments {
    pxh_image image, map;
    pxi_gpu_pattern pattern;
    pxi_fused_template fused;
} pxi_fused_arguments;

/* Planes of bytes: each plane's digits, lowest first, and then those of the squares. */
typedef struct pxi_digit_planes {
    uint8_t *bytes;
    int64_t pitch, plane_size;
    int32_t height;
} pxi_digit_planes;

typedef struct pxi_split_arguments {
    pxh_image image;
    pxi_digit_planes to;
    int32_t planes, digits, square_digits, pivot;
    bool is_glyph;
} pxi_split_arguments;

/* One plane of digits against one table of bands, times 256^power. */
typedef struct pxi_term {
    uint8_t plane, table, power;
} pxi_term;

/* Planes of window sums. Without a mask there is only the first. */
enum { PXI_SUM_CROSS, PXI_SUM_SQUARES, PXI_SUM_PLANES /* each plane's, then unusable pixels */ };

/* Each is one run of rows; or else tiles, row after row of them, each pair of which are the real
 * and imaginary parts of one grid. */
typedef struct pxi_sum_planes {
    void *data; /* uint32_t if narrow, else double */
    bool is_narrow, are_paired;
    bool needs_rounding; /* to whole numbers */
    int32_t tile_width, tile_height, tiles_across;
    int64_t pitch, tile_size, plane_size; /* in elements */
} pxi_sum_planes;

typedef struct pxi_correlate_arguments {
    pxi_digit_planes from;
    pxi_sum_planes to; /* padded to whole blocks */
    const void *bands; /* [table][step][row][entry] */
    int32_t steps, rows;
    uint8_t first_term[PXI_MAX_SUMS + 1]; /* of each sum; its powers never rise */
    pxi_term terms[PXI_MAX_TERMS];
} pxi_correlate_arguments;

/* ---- From sums to scores ---- */

enum {
    PXI_FINISH_THREADS = 256,
    PXI_FINISH_COLUMNS = 4 * PXI_FINISH_THREADS,
    PXI_STRIP_ROWS = 16,
    PXI_MOST_FINISH_ROWS = 48,
    PXI_BOX_WIDTH = 928, /* wider windows are summed by correlation, as masked ones are */
    PXI_RESCORE_THREADS = 128,
    PXI_RESCORE_BLOCKS = 4, /* on one multiprocessor */
    PXI_VALUE_BINS = 1 << 15,
    PXI_EXACT_CHANNELS = 2, /* of an exact map, which has a pxi_score for each position */
};

/* What is known of the pixels that were summed, u being a sample in the frame. */
typedef struct pxi_pixel_totals {
    double squares; /* no less than the sum of u^2 */
    double peak;    /* nor this than any pixel's u^2 */

    /* The same for any one input of a transform: of u, and of the pixels' u^2. */
    double grid_squares, grid_squared_squares;
} pxi_pixel_totals;

typedef struct pxi_gpu_frame {
    pxi_frame frame;
    double clip; /* a sample farther from the pivot is unusable, and is summed as 0 */
    pxi_pixel_totals totals;
    int32_t has_unusable;
    bool is_exact;        /* the sums are the true integers, so nothing is uncertain */
    double bins_per_unit; /* of the histogram in blanks.cuh; 0 if there is none */
    pxi_estimator estimator;
} pxi_gpu_frame;

/* How many pixels a running sum may span. */
PXI_INLINE double pxi_box_pixels(int64_t height)
{
    return (double)(PXI_FINISH_COLUMNS * (height + 1));
}

/* Adds the error of `depth` roundings of sums over that many pixels. */
PXI_INLINE void pxi_add_rounding(pxi_gpu_frame *made, double depth, double pixels)
{
    const double squares = fmin(made->totals.squares, pixels * made->totals.peak);
    made->frame.squares_error += depth * 0x1p-53 * squares + 0x1p-900;
    made->frame.sum_error += depth * 0x1p-53 * sqrt(pixels * squares);
}

/* Adds the rounding of finish.cu's running sums to a frame that has its totals, and completes it.
 * A window's sum is the difference of two scans, in which only its own columns' errors remain. */
PXI_INLINE void pxi_complete_frame(const pxi_gpu_pattern *pattern, bool sums_boxes, double error,
                                   pxi_gpu_frame *made)
{
    enum { SCAN_DEPTH = 20, COLUMN_DEPTH = 3 * PXI_STRIP_ROWS + 2 * PXI_MOST_FINISH_ROWS };
    const pxi_scoring *scoring = &pattern->scoring;
    const pxi_pixel_totals *totals = &made->totals;
    pxi_frame *frame = &made->frame;
    const double scanned = pxi_box_pixels(pattern->height), rows = pattern->height + 1.0;
    frame->most_squares = fmin(totals->squares, (double)scoring->pixels * totals->peak);
    if (sums_boxes &&
        (scoring->is_float || fmin(totals->squares, scanned * totals->peak) >= 0x1p52)) {
        pxi_add_rounding(made, scoring->planes * COLUMN_DEPTH + rows / PXI_STRIP_ROWS,
                         pattern->width * rows);
        pxi_add_rounding(made, 2 * SCAN_DEPTH, scanned);
    }
    made->is_exact = !made->has_unusable && pxi_frame_is_exact(scoring, frame);
    made->estimator = pxi_estimator_within(scoring, frame, error);
}

/* A window is uncertain if its estimate's error bound is too wide. The map marks it with a NaN of
 * its own until it is rescored. These count such windows. */
typedef struct pxi_uncertain_counts {
    uint32_t has_any;
    uint32_t listed, runs;     /* those that are not flat, and the runs of 32 that hold them */
    uint32_t left;             /* for another pass */
    unsigned long long sample; /* the low half is one of those, as y * width + x */
} pxi_uncertain_counts;

/* A search has other needs of a map than its reader would. */
typedef struct pxi_search_needs {
    /* Of a score that is not uncertain. Only a linear plan can do better than PXI_ESTIMATE_ERROR.
     */
    double error;

    /* An uncertain window that is surely below this similarity may get any lower score. */
    double threshold;

    /* Given only with a linear plan. Uncertain windows then stay marked in the map, and the limit
     * is raised above their scores. */
    double *uncertain_limit;
} pxi_search_needs;

typedef struct pxi_finish_arguments {
    pxh_image image, map;
    pxi_gpu_pattern pattern;
    pxi_sum_planes sums;
    const pxi_gpu_frame *frame;
    double *strips; /* [quantity][strip][x]: sums down each column's strips; may be NULL */
    const unsigned long long *histogram;
    pxi_uncertain_counts *uncertain;
    pxi_search_needs needs;
    bool sums_boxes;
    int32_t rows; /* of one block */
    int32_t pass; /* later ones write only the uncertain windows */
} pxi_finish_arguments;

/* The positions across that one block takes. */
PXI_INLINE int pxi_finish_span(const pxi_finish_arguments *task)
{
    return (PXI_FINISH_COLUMNS - (task->sums_boxes ? task->pattern.width : 0)) / 4 * 4;
}

typedef struct pxi_rescore_arguments {
    pxh_image image, map;
    pxi_gpu_pattern pattern;
    pxi_uncertain_counts *uncertain; /* NULL: every window is uncertain */
    int32_t *runs;                   /* room for them all */
    int64_t most; /* with more uncertain windows than this, only flat ones are rescored */
    volatile uint64_t *mailbox;   /* for post_uncertain */
    int32_t first_run, most_runs; /* of the list; 0 and 0 for all of it */
    int32_t pass;
} pxi_rescore_arguments;
