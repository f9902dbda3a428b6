/* The cost table: every coefficient from which the CPU predicts how long matching will take.
 *
 * A cost is in nanoseconds on one core with AVX-512, and only their ratios matter. Each row says
 * which kind of instruction sets its pace, and so how it grows on other instruction sets.
 * `test_kernels --time` prints the coefficients beside the kernels that they stand for. */
#pragma once

#include "core/isa.h"

// clang-format off
#define PXI_COSTS(X)                                                                               \
    /* The exact score of one window. */                                                           \
    X(byte_window, 80, SCALAR)                                                                     \
    X(byte_sample, 0.022, VECTOR)                                                                  \
    X(window, 100, SCALAR)              /* of pixels other than bytes */                           \
    X(channel_sample, 0.3, SCALAR)      /* taking a sample out from among the channels */          \
    X(integer_sample, 0.07, VECTOR)                                                                \
    X(float32_sample, 0.12, VECTOR)                                                                \
    X(float64_sample, 0.2, VECTOR)                                                                 \
    X(weighted_sample, 2, SCALAR)                                                                  \
    X(window_from_sums, 60, SCALAR)     /* where a dense engine has the window's sums */           \
                                                                                                   \
    /* The dense engines. */                                                                       \
    X(tile, 500, SCALAR)                                                                           \
    X(barrier, 20000, SCALAR)           /* threads wait for each other, and swap their data */     \
    X(running_sum, 0.05, VECTOR)        /* for each pixel and plane, in each direction */          \
    X(estimate, 0.16, VECTOR)           /* turning a position's sums into its score */             \
    X(estimate_plane, 0.08, VECTOR)                                                                \
    X(peak_listing, 0.25, VECTOR)       /* for each position of a dense search */                  \
    X(direct_position, 0.1, SCALAR)                                                                \
    X(direct_product, 0.0021, BYTE_DOT)                                                            \
                                                                                                   \
    /* A transform in double, for each point and axis. One in float takes half. */                 \
    X(fft_setup, 20000, SCALAR)         /* once, for a template's spectra */                       \
    X(fft_line, 3, VECTOR)              /* for each row or column */                               \
    X(fft_point, 0.18, VECTOR)                                                                     \
    X(fft_pass, 0.075, VECTOR)                                                                     \
    X(fft_beyond_l1, 0.08, VECTOR)      /* more if a line outgrows the first cache */              \
    X(fft_beyond_l2, 0.2, SCALAR)       /* more if the grids outgrow the second */                 \
    X(fft_beyond_l3, 0.5, SCALAR)                                                                  \
                                                                                                   \
    /* The FFT filter's other work, for each value of a tile, in each direction. */                \
    X(filter_test, 0.06, VECTOR)                                                                   \
    X(filter_variance, 0.07, VECTOR)                                                               \
    X(filter_channel, 0.035, VECTOR)                                                               \
                                                                                                   \
    /* The bounds on cells. */                                                                     \
    X(pruning_setup, 5000, SCALAR)                                                                 \
    X(level_pixel, 1, SCALAR)           /* making one level, for each pixel of the template */     \
    X(pyramid_byte, 0.02, SCALAR)                                                                  \
    X(pyramid_cell, 0.3, SCALAR)                                                                   \
    X(gather, 25, SCALAR)               /* gathering scattered groups into a span */               \
    X(gather_tap, 0.9, SCALAR)                                                                     \
    X(span, 7, VECTOR)                  /* testing a span of groups tap by tap */                  \
    X(span_tap, 0.42, VECTOR)                                                                      \
    X(quarters, 18, VECTOR)             /* testing the quarters of a span's groups */              \
    X(quarters_tap, 0.9, VECTOR)                                                                   \
    X(group_phases, 60, SCALAR)         /* testing all of one group's phases */                    \
    X(group_tap, 0.08, VECTOR)                                                                     \
    X(phase_tap, 0.02, VECTOR)                                                                     \
                                                                                                   \
    /* The box filter. */                                                                          \
    X(box_model, 30000, SCALAR)                                                                    \
    X(box_model_pixel, 25, SCALAR)                                                                 \
    X(box_table_pixel, 0.1, VECTOR)                                                                \
    X(box_table_byte, 0.06, VECTOR)                                                                \
    X(narrow_box, 2, VECTOR)            /* one box, for a run of positions */                      \
    X(wide_box, 2.6, VECTOR)                                                                       \
                                                                                                   \
    X(repeat_byte, 0.05, SCALAR)        /* comparing the image with itself, shifted */
// clang-format on

#define PXI_COST_FIELD(name, nanoseconds, pace) double name;

typedef struct pxi_costs {
    PXI_COSTS(PXI_COST_FIELD)
} pxi_costs;

const pxi_costs *pxi_costs_of(pxi_isa isa);
