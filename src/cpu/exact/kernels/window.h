/* The exact sums of one window. */
#pragma once

#include "core/isa.h"
#include "match/score.h"

enum {
    PXI_WINDOW_LANES = PXI_LANE_ROWS * PXI_LANE_COLUMNS,
    PXI_WINDOW_MAX_EXACT = 1 << 17, /* so many squares of a glyph's 16-bit sample fit in 53 bits */
};

/* A byte template, laid out as the image's pixels are, in rows of whole steps. */
typedef struct pxi_byte_operands {
    const int16_t *weights; /* 0 outside the mask */
    const int16_t *counts;  /* all ones under the mask, else 0 */
    const int16_t *ones;    /* a row for each plane, with 1 where that plane is */
    int64_t row_length, height;
    int64_t counts_pitch; /* 0 if every row has the same */
    int planes;
} pxi_byte_operands;

/* Rows of one plane. They have `pitch` samples, which is a multiple of PXI_LANE_COLUMNS. */
typedef struct pxi_plane_operands {
    const char *window; /* samples of `type` side by side, in rows that are `row_stride` apart */
    int64_t row_stride;
    pxh_type type;
    const double *templ;
    const int64_t *counts; /* all ones under the mask, else 0 */
    int64_t pitch, rows;
    int64_t counts_pitch; /* 0 if every row has the same */
    const char *ahead;    /* rows of as many samples that will be needed next, to prefetch */
    int64_t ahead_stride;
} pxi_plane_operands;

typedef struct pxi_float_lanes {
    double sum[PXI_WINDOW_LANES], squares[PXI_WINDOW_LANES], cross[PXI_WINDOW_LANES];
    double squared_difference[PXI_WINDOW_LANES], spread[PXI_WINDOW_LANES], gap[PXI_WINDOW_LANES];
} pxi_float_lanes;

typedef struct pxi_window_kernels {
    int64_t step_bytes;

    /* Reads whole steps of each row. */
    pxi_integer_sums (*sum_bytes)(const pxi_byte_operands *operands, const uint8_t *window,
                                  int64_t row_stride);

    /* Adds to the sums. */
    void (*sum_integers)(const pxi_plane_operands *operands, int plane, pxi_integer_sums *sums);

    /* Adds to the lanes. The first row's number is a multiple of PXI_LANE_ROWS. */
    void (*sum_floats)(const pxi_plane_operands *operands, const pxi_scoring *scoring, int plane,
                       const pxi_terms *scales, double first, pxi_float_lanes *lanes);
    pxi_float_sums (*merge_lanes)(pxi_float_lanes *lanes);
} pxi_window_kernels;

PXI_DECLARE_KERNELS(window);
