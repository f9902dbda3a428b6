/* The tests of bounds.h for groups and their phases, on a plane of cells. */
#pragma once

#include "match/levels.h"

/* A span is this many neighbouring groups in a row, which are tested at once. */
enum { PXI_SPAN = 16, PXI_MAX_PHASES = PXI_MAX_CELL_SIDE * PXI_MAX_CELL_SIDE };

enum { PXI_GATHER_PADDING = 3 };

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

/* A level's bound thresholds. A group's or a quarter's is -infinity if one of its phases can never
 * be rejected. */
typedef struct pxi_bound_thresholds {
    double for_threshold; /* of the search; set it to NaN at first */
    float of_groups, of_quarters[PXI_QUARTERS], of_phases[PXI_MAX_PHASES];
} pxi_bound_thresholds;

typedef struct pxi_open_count {
    int64_t groups, spans; /* the open groups, and the spans that hold one */
    pxh_rect box;          /* around those */
} pxi_open_count;

/* A group or position that looks likely to score well. Its similarity is -infinity if none does. */
typedef struct pxi_lead {
    float similarity;
    int32_t x, y;
} pxi_lead;

/* Calls an inline function with `bound` as a constant first argument. */
#define PXI_FOR_BOUND(bound, function, ...)                                                        \
    ((bound) == PXI_BOUND_CENTRED    ? function(PXI_BOUND_CENTRED, __VA_ARGS__)                    \
     : (bound) == PXI_BOUND_ABSOLUTE ? function(PXI_BOUND_ABSOLUTE, __VA_ARGS__)                   \
     : (bound) == PXI_BOUND_RAW      ? function(PXI_BOUND_RAW, __VA_ARGS__)                        \
                                     : function(PXI_BOUND_DISTANCE, __VA_ARGS__))

/* A group or a span is named by the offset of its first cell. Arrays of phases and rows of
 * similarities have room for whole spans. */
typedef struct pxi_groups_kernels {
    void (*find_thresholds)(const pxi_level *level, float threshold, pxi_bound_thresholds *found);

    /* Copies the cells of these groups so that they form a span, with PXI_SPAN from tap to tap. It
     * writes up to PXI_GATHER_PADDING taps more. */
    void (*gather_span)(const pxi_placed_level *placed, const float *const groups[PXI_SPAN],
                        float *cells);

    /* Writes the cell similarities of a span's groups to the phases' mean. For a cosine, exactly
     * flat cells give -infinity. */
    void (*measure_span)(const pxi_placed_level *placed, int64_t span, float *similarities);

    /* Clears the bits of the groups below the threshold, and says whether a bit is left. */
    bool (*test_spans)(const float *similarities, int64_t count, float threshold, uint16_t *open);

    /* Writes, for each quarter of the phases, which of a span's open groups it does not reject. */
    void (*test_quarters)(const pxi_placed_level *placed, int64_t span, uint16_t open,
                          const float *thresholds, uint16_t survivors[PXI_QUARTERS]);

    /* Finds the greatest believable similarity. The first one is that of the area's corner. */
    pxi_lead (*find_lead)(const float *similarities, pxh_rect area, int64_t pitch, pxi_bound bound);

    /* Writes one group's cell similarity to each phase. `work` holds the taps and a span. */
    void (*measure_phases)(const pxi_placed_level *placed, int64_t group, float *work,
                           float *similarities);

    /* Writes a bit for each phase, which is set if the phase is below its own threshold. */
    void (*test_phases)(const float *similarities, const float *thresholds, int64_t count,
                        uint16_t *rejected);

    /* Counts the set bits of an area, in rows of spans. */
    pxi_open_count (*count_open)(const uint16_t *spans, int64_t pitch, pxh_rect area);

    /* Finds set bits by their ranks in reading order, which come ascending in each group's x. The
     * box starts at a span. */
    void (*find_open)(const uint16_t *spans, int64_t pitch, pxh_rect box, int64_t count,
                      pxh_rect *groups);
} pxi_groups_kernels;

PXI_DECLARE_KERNELS(groups);
