#include "cpu/prune/cascade.h"

#include <float.h>

enum { WEIGHTS_IN_CACHE = 8192 };

pxh_status pxi_start_cascade(const pxi_ladder *ladder, pxi_arena *scratch, pxi_cascade *cascade)
{
    const int64_t side = ladder->side, room = side * side + PXI_SPAN;
    *cascade = (pxi_cascade){.ladder = ladder};
    PXI_TAKE(cascade->closeness, scratch, (1 + ladder->count) * room);
    for (int level = 0; level < ladder->count; level++) {
        cascade->needs[level].phases = cascade->closeness + (1 + level) * room;
        cascade->thresholds[level] = NAN;
    }
    return pxi_start_scorer(ladder->exact, scratch, 32, 8, &cascade->scorer);
}

double pxi_span_time(const pxi_ladder *ladder, int level)
{
    return (7 + 0.3 * ladder->levels[level].level->shape.taps) * ladder->slowdown;
}

double pxi_span_quarters_time(const pxi_ladder *ladder, int level)
{
    return (18 + 0.7 * ladder->levels[level].level->shape.taps) * ladder->slowdown;
}

double pxi_span_phases_time(const pxi_ladder *ladder, int level)
{
    const pxi_level_shape *shape = &ladder->levels[level].level->shape;
    const double phases = shape->side * shape->side;
    if (shape->side == 2)
        return pxi_span_quarters_time(ladder, level);
    return (20 + 0.6 * shape->taps + phases * (1 + 0.15 * shape->taps)) * ladder->slowdown;
}

double pxi_phases_time(const pxi_ladder *ladder, int level, int64_t phases)
{
    const pxi_placed_level *placed = &ladder->levels[level];
    const double products = (double)(phases * placed->level->shape.taps);
    const pxi_level_shape *shape = &placed->level->shape;
    const bool is_cached = shape->taps * shape->side * shape->side <= WEIGHTS_IN_CACHE;
    return 30 + placed->run_count +
           (0.08 * shape->taps + (is_cached ? 0.017 : 0.028) * products) * ladder->slowdown;
}

const pxi_needs *pxi_needs_at(pxi_cascade *cascade, int level)
{
    const pxi_ladder *ladder = cascade->ladder;
    const double threshold = pxi_pruning_threshold(ladder);
    if (threshold != cascade->thresholds[level]) {
        cascade->thresholds[level] = threshold;
        ladder->groups->find_needs(ladder->levels[level].level, (float)fmin(threshold, FLT_MAX),
                                   &cascade->needs[level]);
    }
    return &cascade->needs[level];
}

pxi_phase_set pxi_all_phases(const pxi_ladder *ladder, int level, int64_t column, int64_t row)
{
    const int64_t side = ladder->levels[level].level->shape.side;
    const int64_t width = pxi_min(side, ladder->positions.width - column * side);
    const int64_t height = pxi_min(side, ladder->positions.height - row * side);
    pxi_phase_set phases = {0};
    for (int64_t y = 0; y < height; y++)
        phases.rows[y] = (uint32_t)((UINT64_C(1) << width) - 1);
    return phases;
}

pxh_status pxi_score_positions(pxi_cascade *cascade, int64_t left, int64_t y, uint32_t bits)
{
    const int64_t summed_before = cascade->scorer.windows_summed;
    for (; bits; bits &= bits - 1) {
        const int64_t x = left + __builtin_ctz(bits);
        cascade->time_spent += 20;
        PXI_TRY(pxi_consider(cascade->ladder->collector, &cascade->scorer, x, y, PXI_ALL_RIVALS,
                             &cascade->found));
        PXI_TRY(pxi_check_in_scorer(&cascade->scorer, cascade->worker));
    }
    cascade->time_spent +=
        (double)(cascade->scorer.windows_summed - summed_before) * cascade->ladder->exact_time;
    return PXH_OK;
}

static pxh_status score_phases(pxi_cascade *cascade, int64_t left, int64_t top, int side,
                               const pxi_phase_set *phases)
{
    for (int y = 0; y < side; y++)
        if (phases->rows[y])
            PXI_TRY(pxi_score_positions(cascade, left, top + y, phases->rows[y]));
    return PXH_OK;
}

/* Returns how many phases it holds. */
static int take_quarter(const pxi_phase_set *phases, int half, int quarter, pxi_phase_set *taken)
{
    int count = 0;
    for (int y = 0; y < half; y++) {
        taken->rows[y] =
            phases->rows[quarter / 2 * half + y] >> quarter % 2 * half & ((1U << half) - 1);
        count += taken->rows[y] ? __builtin_popcount(taken->rows[y]) : 0;
    }
    return count;
}

static pxh_status visit(pxi_cascade *cascade, int level, int64_t column, int64_t row,
                        pxi_phase_set *phases)
{
    const pxi_ladder *ladder = cascade->ladder;
    const pxi_placed_level *placed = &ladder->levels[level];
    const int side = placed->level->shape.side, half = side / 2;
    const int64_t measured =
        ladder->members->test_phases(placed, row * placed->pitch + column,
                                     pxi_needs_at(cascade, level), phases, cascade->closeness);
    cascade->time_spent += pxi_phases_time(ladder, level, measured);
    uint32_t any = 0;
    for (int y = 0; y < side; y++)
        any |= phases->rows[y];
    if (!any)
        return PXH_OK;
    if (level + 1 == ladder->count || !placed[1].cells)
        return score_phases(cascade, column * side, row * side, side, phases);

    const double visit_time = pxi_phases_time(ladder, level + 1, (int64_t)half * half);
    for (int quarter = 0; quarter < 4; quarter++) {
        const int64_t child_column = 2 * column + quarter % 2, child_row = 2 * row + quarter / 2;
        pxi_phase_set child;
        const int count = take_quarter(phases, half, quarter, &child);
        if (count * ladder->exact_time > 1.5 * visit_time)
            PXI_TRY(visit(cascade, level + 1, child_column, child_row, &child));
        else if (count > 0)
            PXI_TRY(score_phases(cascade, child_column * half, child_row * half, half, &child));
    }
    return PXH_OK;
}

pxh_status pxi_descend(pxi_cascade *cascade, int level, int64_t column, int64_t row)
{
    pxi_phase_set phases = pxi_all_phases(cascade->ladder, level, column, row);
    return visit(cascade, level, column, row, &phases);
}
