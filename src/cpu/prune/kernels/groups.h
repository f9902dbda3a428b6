/* The tests of bounds.h for whole groups, on a plane of cells. */
#pragma once

#include "match/levels.h"

enum { PXI_SPAN = 16 }; /* neighbouring groups in a row, tested at once */

/* Taps that lie side by side. */
typedef struct pxi_tap_run {
    int32_t offset, length;
} pxi_tap_run;

/* A level, with its taps as offsets into one plane of cells. */
typedef struct pxi_placed_level {
    const pxi_level *level;
    const float *cells;
    int64_t pitch;
    int32_t *offsets;
    pxi_tap_run *runs;
    int32_t run_count;
} pxi_placed_level;

/* The closeness that reaches one threshold. */
typedef struct pxi_needs {
    float group; /* -infinity if some phase can never be rejected */
    float quarters[PXI_QUARTERS];
    float *phases;
} pxi_needs;

/* Calls an inline function with `bound` as a constant first argument. */
#define PXI_FOR_BOUND(bound, function, ...)                                                        \
    ((bound) == PXI_BOUND_CENTRED    ? function(PXI_BOUND_CENTRED, __VA_ARGS__)                    \
     : (bound) == PXI_BOUND_ABSOLUTE ? function(PXI_BOUND_ABSOLUTE, __VA_ARGS__)                   \
     : (bound) == PXI_BOUND_RAW      ? function(PXI_BOUND_RAW, __VA_ARGS__)                        \
                                     : function(PXI_BOUND_DISTANCE, __VA_ARGS__))

typedef struct pxi_groups_kernels {
    void (*find_needs)(const pxi_level *level, float threshold, pxi_needs *needs);

    /* The closeness to the phases' mean of each span's groups. A span is its first cell's offset.
     * For a cosine, exactly flat cells give -infinity. */
    void (*measure_spans)(const pxi_placed_level *placed, const int64_t *spans, int64_t count,
                          float *closeness);

    /* A bit for each group that is not rejected. */
    void (*test_spans)(const float *closeness, int64_t count, float need, uint16_t *survivors);

    /* The index of about the greatest of a block's or a group's closenesses, or -1 if none is
     * promising. */
    int64_t (*find_greatest)(const float *closeness, int64_t count, pxi_bound bound);
} pxi_groups_kernels;

PXI_DECLARE_KERNELS(groups);
