/* One thread's descent from a group that survived its test, through its phases and finer cells, to
 * exact scores. */
#pragma once

#include "cpu/prune/collector.h"
#include "cpu/prune/kernels/members.h"

#define PXI_NOT_SURVEYED UINT32_MAX

/* What a survey has left of a level's groups: a bit for each in a span, or PXI_NOT_SURVEYED. */
typedef struct pxi_survey {
    uint32_t *spans; /* NULL if the level does not suit one */
    int64_t pitch;
    bool is_done;
} pxi_survey;

/* What the threads of one bounded search share. */
typedef struct pxi_ladder {
    const pxi_exact *exact;
    const pxi_groups_kernels *groups;
    const pxi_members_kernels *members;
    pxi_collector *collector;
    pxh_rect positions;
    int32_t side; /* of the coarsest groups */
    int count;
    pxi_placed_level levels[PXI_MAX_LEVELS]; /* `cells` is NULL until the plane is built */
    pxi_survey surveys[PXI_MAX_LEVELS];
    double slowdown, exact_time;
    double hoped_threshold; /* the bounds act as if the threshold were at least this */
} pxi_ladder;

PXI_INLINE double pxi_pruning_threshold(const pxi_ladder *ladder)
{
    const double threshold = ladder->collector->threshold;
    return threshold > ladder->hoped_threshold ? threshold : ladder->hoped_threshold;
}

/* -1 if there is none. */
PXI_INLINE int pxi_level_of_side(const pxi_ladder *ladder, int32_t side)
{
    const int level = __builtin_ctz((unsigned)ladder->side) - __builtin_ctz((unsigned)side);
    return level >= 0 && level < ladder->count ? level : -1;
}

typedef struct pxi_cascade {
    _Alignas(PXI_ALIGNMENT) const pxi_ladder *ladder;
    const pxi_worker *worker; /* of its latest job */
    pxi_scorer scorer;
    pxi_candidates found;
    double time_spent; /* by the cost model */
    pxi_needs needs[PXI_MAX_LEVELS];
    double thresholds[PXI_MAX_LEVELS]; /* that the needs are for */
    float *closeness;                  /* of the latest group's phases */
} pxi_cascade;

/* Free its `found.items` afterwards. */
pxh_status pxi_start_cascade(const pxi_ladder *ladder, pxi_arena *scratch, pxi_cascade *cascade);

/* For the threshold as it stands now. */
const pxi_needs *pxi_needs_at(pxi_cascade *cascade, int level);

/* Adds the group's candidates to `found`. */
pxh_status pxi_descend(pxi_cascade *cascade, int level, int64_t column, int64_t row);

/* Adds the candidates among the positions (left + bit, y) to `found`. */
pxh_status pxi_score_positions(pxi_cascade *cascade, int64_t left, int64_t y, uint32_t bits);

/* The group's phases that lie within the image. */
pxi_phase_set pxi_all_phases(const pxi_ladder *ladder, int level, int64_t column, int64_t row);

/* Of testing one span's groups, their quarters, all of their phases, and some of one group's
 * phases. */
double pxi_span_time(const pxi_ladder *ladder, int level);
double pxi_span_quarters_time(const pxi_ladder *ladder, int level);
double pxi_span_phases_time(const pxi_ladder *ladder, int level);
double pxi_phases_time(const pxi_ladder *ladder, int level, int64_t phases);
