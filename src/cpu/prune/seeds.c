/* A high first threshold for a search with a limit, from the positions whose cells match best. */
#include "cpu/prune/stages.h"

/* A climb cannot be interrupted. */
enum { SPARE_SEEDS = 3, MAX_CLIMB = 12, MOST_CLIMBING_TIME = 20000000 };

typedef struct seed {
    float closeness;
    int32_t x, y;
} seed;

typedef struct seeding {
    float *closeness; /* of every block's groups */
    seed *seeds;      /* one a block */
} seeding;

/* The group's best phase; its closeness is -infinity if none is promising. */
static seed best_phase(pxi_cascade *cascade, int level, int64_t column, int64_t row)
{
    const pxi_ladder *ladder = cascade->ladder;
    const pxi_placed_level *placed = &ladder->levels[level];
    const int64_t side = placed->level->shape.side;
    pxi_phase_set phases;
    memset(&phases, 0xFF, sizeof phases);
    const int64_t measured =
        ladder->members->test_phases(placed, row * placed->pitch + column,
                                     pxi_needs_at(cascade, level), &phases, cascade->closeness);
    const int64_t phase = measured ? ladder->groups->find_greatest(cascade->closeness, side * side,
                                                                   placed->level->shape.bound)
                                   : -1;
    if (phase < 0)
        return (seed){.closeness = -INFINITY};
    return (seed){cascade->closeness[phase],
                  (int32_t)pxi_min(column * side + phase % side, ladder->positions.width - 1),
                  (int32_t)pxi_min(row * side + phase / side, ladder->positions.height - 1)};
}

/* Each block offers the best phase of its best group. */
static pxh_status find_seed(pxi_search_state *hunt, void *argument, int64_t index,
                            pxi_cascade *cascade, pxi_arena *scratch)
{
    (void)scratch;
    const seeding *task = argument;
    const pxi_ladder *ladder = &hunt->ladder;
    const int64_t groups = (int64_t)PXI_SPAN * PXI_SPAN;
    pxi_block_state *block = &hunt->blocks[index];
    block->closeness = task->closeness + index * groups;
    pxi_measure_block(ladder, block, block->closeness);
    const int64_t group = ladder->groups->find_greatest(block->closeness, groups,
                                                        ladder->levels[0].level->shape.bound);
    task->seeds[index] = group < 0 ? (seed){.closeness = -INFINITY}
                                   : best_phase(cascade, 0, block->column + group % PXI_SPAN,
                                                block->row + group / PXI_SPAN);
    return PXH_OK;
}

/* Moves the best of the seeds to the front. */
static void pick_best(seed *seeds, int64_t count)
{
    seed *best = seeds;
    for (seed *next = seeds + 1; next < seeds + count; next++)
        best = next->closeness > best->closeness ? next : best;
    const seed first = *seeds;
    *seeds = *best;
    *best = first;
}

/* Moves uphill, and says whether it reached a peak. */
static bool climb(const pxi_ladder *ladder, pxi_scorer *scorer, seed *at)
{
    const int steps = (int)fmin(MAX_CLIMB, MOST_CLIMBING_TIME / 8.0 / ladder->exact_time);
    for (int step = 0; step < steps; step++) {
        const seed from = *at;
        double best = pxi_similarity_at(scorer, from.x, from.y);
        for (int near = 0; near < 9; near++) {
            const seed to = {0, from.x + near % 3 - 1, from.y + near / 3 - 1};
            if (pxi_rect_contains(ladder->positions, to.x, to.y) &&
                pxi_similarity_at(scorer, to.x, to.y) > best) {
                best = pxi_similarity_at(scorer, to.x, to.y);
                *at = to;
            }
        }
        if (at->x == from.x && at->y == from.y)
            return true;
    }
    return false;
}

/* The peaks go to a search of their own, since the sweep will find them again. */
static pxh_status raise_threshold_from_peaks(pxi_search_state *hunt, seed *seeds, int64_t count)
{
    pxi_cascade *cascade = &hunt->cascades[0];
    pxi_search trial = *hunt->ladder.collector->search;
    trial.found = (pxi_candidates){0};
    trial.next_trim = 0;
    for (int64_t i = 0; i < count; i++) {
        PXI_TRY(pxi_poll_interrupt(hunt->context));
        if (climb(&hunt->ladder, &cascade->scorer, &seeds[i]))
            PXI_TRY(pxi_append_candidate(
                &cascade->found, pxi_candidate_at(&cascade->scorer, seeds[i].x, seeds[i].y)));
    }
    const pxh_status status = pxi_search_offer(&trial, cascade->found.items, cascade->found.count);
    cascade->found.count = 0;
    pxi_free(trial.found.items);
    pxi_raise_threshold(hunt->ladder.collector, trial.threshold);
    return status;
}

pxh_status pxi_seed_threshold(pxi_search_state *hunt)
{
    const pxi_ladder *ladder = &hunt->ladder;
    const pxi_search *search = ladder->collector->search;
    const int64_t count = hunt->block_count;
    const double climbing_time = (double)search->limit * (40 * ladder->exact_time + (double)count);
    if (search->limit > count || climbing_time > 0.05 * pxi_plan_cost(&hunt->plan))
        return PXH_OK;

    pxi_arena *scratch = &hunt->context->scratch;
    seeding task = {0};
    PXI_TAKE(task.closeness, scratch, count * PXI_SPAN * PXI_SPAN);
    PXI_TAKE(task.seeds, scratch, count);
    PXI_TRY(pxi_run_block_jobs(hunt, count, PXI_SPAN * pxi_span_time(ladder, 0), find_seed, &task));

    const int64_t chosen = pxi_min(count, 2 * search->limit + SPARE_SEEDS);
    for (int64_t i = 0; i < chosen; i++)
        pick_best(task.seeds + i, count - i);
    if (!pxi_wants_only_best(search))
        return raise_threshold_from_peaks(hunt, task.seeds, chosen);
    for (const seed *next = task.seeds; next < task.seeds + chosen; next++) {
        PXI_TRY(pxi_poll_interrupt(hunt->context));
        pxi_raise_threshold(ladder->collector,
                            pxi_similarity_at(&hunt->cascades[0].scorer, next->x, next->y));
    }
    return PXH_OK;
}

void pxi_follow_lead(pxi_cascade *cascade, int level, int64_t column, int64_t row)
{
    pxi_collector *collector = cascade->ladder->collector;
    seed lead = best_phase(cascade, level, column, row);
    if (lead.closeness == -INFINITY ||
        !(pxi_similarity_at(&cascade->scorer, lead.x, lead.y) > collector->threshold))
        return;
    climb(cascade->ladder, &cascade->scorer, &lead);
    pxi_raise_threshold(collector, pxi_similarity_at(&cascade->scorer, lead.x, lead.y));
}

void pxi_sample_threshold(pxi_search_state *hunt)
{
    enum { MOST_SAMPLES = 256 };
    const pxi_ladder *ladder = &hunt->ladder;
    if (!pxi_wants_only_best(hunt->collector.search) || ladder->count > 0)
        return;
    const double count =
        fmin(0.005 * pxi_plan_cost(&hunt->plan) / ladder->exact_time, MOST_SAMPLES);
    for (int i = 0; i < (int)count; i++) { /* a golden-ratio lattice */
        const double across = fmod(0.618034 * i, 1), down = (i + 0.5) / count;
        pxi_raise_threshold(ladder->collector,
                            pxi_similarity_at(&hunt->cascades[0].scorer,
                                              (int64_t)(across * (double)ladder->positions.width),
                                              (int64_t)(down * (double)ladder->positions.height)));
    }
}
