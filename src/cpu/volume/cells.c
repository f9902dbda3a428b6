/* Searching a volume by the bound on cells. One test against the phases' mean rejects a whole group
 * of positions. The groups that are left are tested phase by phase, and what survives that is
 * scored exactly. A block where too much survives is left to a finer level or the dense engine. */
#include <stdatomic.h>

#include "core/explain.h"
#include "core/pool.h"
#include "cpu/volume/level.h"
#include "cpu/volume/volume.h"

enum { GROUPS_PER_RUN = 100 * PXI_GROUPS_AT_ONCE, GROUPS_PER_JOB = 64 };

/* Nanoseconds with AVX2: to shrink a voxel, and for one tap of a group or of a phase. */
#define VOXEL_COST 0.1
#define GROUP_TAP_COST 0.06
#define PHASE_TAP_COST 0.03

/* The phases, and then the exact scores, may each cost this share of a block's dense search. */
#define BUDGET_SHARE 0.4

/* A run of neighbouring groups in one layer. */
typedef struct group_run {
    float greatest;        /* cell similarity; infinite if any is NaN */
    float seed_similarity; /* of the best phase of its best group */
    int32_t seed;          /* that position, or -1 */
} group_run;

typedef struct cell_search {
    pxi_volume_search *search;
    const pxi_voxel_cells_kernels *kernels;
    pxi_volume_level level;
    float *phase_thresholds;
    bool wants_seeds;

    /* Of the block in hand. Groups have the indices of their cells. */
    int64_t number;
    pxi_marks marks;
    pxi_search_block block;
    int64_t groups[PXI_AXES], size[PXI_AXES]; /* of the groups, and of the cells */
    double ground;
    float *cells;
    int32_t *offsets;
    int64_t runs_per_layer, run_length;
    group_run *runs;
    float *similarities; /* [run][run_length] */

    int32_t *open; /* groups */
    int64_t open_count, most_survivors;
    pxi_volume_survivor *survivors;
    _Atomic int64_t survivor_count;
} cell_search;

static pxh_status shrink_layer(void *argument, int64_t z, const pxi_worker *worker)
{
    const cell_search *state = argument;
    const int64_t *side = state->level.side, *size = state->size;
    const int64_t row[] = {size[PXI_X] * side[PXI_X], side[PXI_Y], side[PXI_Z]};
    double *spare = NULL;
    PXI_TAKE(spare, worker->scratch, 2 * row[PXI_X]);
    for (int64_t y = 0; y < size[PXI_Y]; y++) {
        const int64_t start[] = {side[PXI_X] - 1, (y + 1) * side[PXI_Y] - 1,
                                 (z + 1) * side[PXI_Z] - 1};
        const pxi_voxels voxels = pxi_crop_voxels(&state->block.task.voxels, start, row);
        state->kernels->shrink(&voxels, size[PXI_X], state->ground, spare,
                               state->cells + pxi_index_of(size, 0, y, z));
    }
    return PXH_OK;
}

/* The index of the group's position with that phase, or -1 if it lies outside the block. */
static int32_t find_position(const cell_search *state, int32_t group, int32_t phase)
{
    const int64_t *positions = state->block.task.positions;
    int64_t place[PXI_AXES], within[PXI_AXES];
    pxi_place_of(state->size, group, place);
    pxi_place_of(state->level.side, phase, within);
    for (int axis = 0; axis < PXI_AXES; axis++)
        place[axis] = place[axis] * state->level.side[axis] + within[axis];
    return (int32_t)pxi_neighbour_index(positions, place, PXI_SELF);
}

static int32_t first_group(const cell_search *state, int64_t run)
{
    return (int32_t)pxi_index_of(state->size, run % state->runs_per_layer * state->run_length, 0,
                                 run / state->runs_per_layer);
}

/* Rounding lifts the cosine of a nearly flat window far above 1, which is no sign of a match. */
static bool is_better_seed(float similarity, float best)
{
    return (similarity > best) & (similarity < 1.01F);
}

static pxh_status choose_seed(const cell_search *state, int32_t group, const pxi_worker *worker,
                              group_run *run)
{
    float *similarities = NULL;
    PXI_TAKE(similarities, worker->scratch, state->level.phase_pitch);
    state->kernels->test_phases(&state->level, state->offsets, state->cells + group, similarities);
    for (int32_t phase = 0; phase < state->level.phases; phase++) {
        if (is_better_seed(similarities[phase], run->seed_similarity) &&
            find_position(state, group, phase) >= 0) {
            run->seed_similarity = similarities[phase];
            run->seed = find_position(state, group, phase);
        }
    }
    return PXH_OK;
}

/* A run also spans the cells at the end of each row, where no group starts. They get -infinity. */
static pxh_status test_run(void *argument, int64_t number, const pxi_worker *worker)
{
    const cell_search *state = argument;
    const int64_t width = state->size[PXI_X],
                  start = number % state->runs_per_layer * state->run_length;
    const int64_t in_layer = (state->groups[PXI_Y] - 1) * width + state->groups[PXI_X];
    const int64_t count = pxi_min(state->run_length, in_layer - start);
    const int32_t first = first_group(state, number);
    float *similarities = state->similarities + number * state->run_length;
    state->kernels->test_groups(&state->level, state->offsets, state->cells + first, count,
                                similarities);
    group_run run = {-INFINITY, -INFINITY, -1};
    float best = -INFINITY;
    int64_t best_at = -1;
    for (int64_t i = 0, x = start % width; i < state->run_length;
         i++, x = x + 1 < width ? x + 1 : 0) {
        if (i >= count || x >= state->groups[PXI_X])
            similarities[i] = -INFINITY;
        if (similarities[i] <= best)
            continue;
        run.greatest = isnan(similarities[i]) ? INFINITY : fmaxf(run.greatest, similarities[i]);
        if (is_better_seed(similarities[i], best))
            best = similarities[best_at = i];
    }
    if (state->wants_seeds && best_at >= 0)
        PXI_TRY(choose_seed(state, first + (int32_t)best_at, worker, &run));
    state->runs[number] = run;
    return PXH_OK;
}

/* Cells are taken about the block's first voxel, which is often the background. One that is far
 * from the template's values would cost them their accuracy, and a distance has no offset to spare.
 */
static double choose_ground(const cell_search *state)
{
    enum { MOST_DEVIATIONS = 1024 };
    const pxi_scoring *scoring = &state->search->job->templ.pattern.scoring;
    const pxi_voxels *voxels = &state->block.task.voxels;
    const double corner = pxi_sample(voxels->data, 0, voxels->type);
    const double deviation = sqrt(scoring->variance) / (double)scoring->pixels;
    return state->level.shape.bound == PXI_BOUND_CENTRED &&
                   fabs(corner - scoring->pivot[0]) <= MOST_DEVIATIONS * deviation
               ? corner
               : 0;
}

static int64_t count_runs(const cell_search *state)
{
    return state->runs_per_layer * state->groups[PXI_Z];
}

static double shrinking_cost(const cell_search *state)
{
    return VOXEL_COST * (double)pxi_volume_of(state->block.task.voxels.size);
}

static double group_cost(const cell_search *state)
{
    return GROUP_TAP_COST * (double)(pxi_volume_of(state->groups) * state->level.shape.taps);
}

/* Makes the block the one in hand, with every group's cell similarity. */
static pxh_status test_groups(cell_search *state, const pxi_tiling *tiling, int64_t number)
{
    const pxi_volume_job *job = state->search->job;
    const pxi_volume_level *level = &state->level;
    pxi_arena *scratch = &job->context->scratch;
    const pxi_cuboid owned = pxi_block_at(tiling, number);
    if (state->number == number)
        return PXH_OK;
    pxi_release_scratch(state->marks);
    state->number = number;
    PXI_TRY(pxi_start_search_block(job, &owned, &state->block));
    for (int axis = 0; axis < PXI_AXES; axis++) {
        state->groups[axis] = pxi_divide_up(state->block.task.positions[axis], level->side[axis]);
        state->size[axis] = state->groups[axis] + level->reach[axis] - 1;
    }
    const int64_t cells = pxi_volume_of(state->size);
    const int64_t in_layer = (state->groups[PXI_Y] - 1) * state->size[PXI_X] + state->groups[PXI_X];
    state->run_length =
        pxi_round_up(pxi_piece_length(in_layer, GROUPS_PER_RUN), PXI_GROUPS_AT_ONCE);
    state->runs_per_layer = pxi_divide_up(in_layer, state->run_length);
    state->ground = choose_ground(state);
    PXI_TAKE(state->cells, scratch, cells + PXI_GROUPS_AT_ONCE);
    PXI_TAKE(state->offsets, scratch, level->shape.taps);
    PXI_TAKE(state->runs, scratch, count_runs(state));
    PXI_TAKE(state->similarities, scratch, count_runs(state) * state->run_length);
    memset(state->cells + cells, 0, sizeof(float) * PXI_GROUPS_AT_ONCE);
    for (int32_t tap = 0; tap < level->shape.taps; tap++) {
        int64_t place[PXI_AXES];
        pxi_place_of(level->reach, level->taps[tap], place);
        state->offsets[tap] =
            (int32_t)pxi_index_of(state->size, place[PXI_X], place[PXI_Y], place[PXI_Z]);
    }
    PXI_TRY(
        pxi_parallel(job->context, state->size[PXI_Z], shrinking_cost(state), shrink_layer, state));
    PXI_TRY(pxi_parallel(job->context, count_runs(state), group_cost(state), test_run, state));
    return pxi_poll_interrupt(job->context);
}

/* The best of all positions is at least as good as the block's most likely one. */
static pxh_status seed_block(cell_search *state, float *greatest)
{
    pxi_volume_search *search = state->search;
    const group_run *best = state->runs;
    *greatest = -INFINITY;
    for (const group_run *run = state->runs; run < state->runs + count_runs(state); run++) {
        best = run->seed_similarity > best->seed_similarity ? run : best;
        *greatest = fmaxf(*greatest, run->greatest);
    }
    if (best->seed < 0)
        return PXH_OK;
    pxi_volume_window window = {{PXI_PENDING, NAN}, best->seed};
    pxi_volume_task task = state->block.task;
    task.windows = &window;
    task.count = 1;
    PXI_TRY(pxi_run_volume_task(search->job, &task));
    search->threshold = fmax(search->threshold, pxi_volume_similarity(search, window.score));
    return PXH_OK;
}

static pxh_status test_phases(void *argument, int64_t number, const pxi_worker *worker)
{
    cell_search *state = argument;
    float *similarities = NULL;
    PXI_TAKE(similarities, worker->scratch, state->level.phase_pitch);
    const int64_t end = pxi_min((number + 1) * GROUPS_PER_JOB, state->open_count);
    for (int64_t i = number * GROUPS_PER_JOB;
         i < end && state->survivor_count <= state->most_survivors; i++) {
        state->kernels->test_phases(&state->level, state->offsets, state->cells + state->open[i],
                                    similarities);
        for (int32_t phase = 0; phase < state->level.phases; phase++) {
            if (similarities[phase] < state->phase_thresholds[phase])
                continue;
            const int32_t index = find_position(state, state->open[i], phase);
            const int64_t at = index < 0 ? INT64_MAX : atomic_fetch_add(&state->survivor_count, 1);
            if (at < state->most_survivors)
                state->survivors[at] = (pxi_volume_survivor){.index = index};
        }
    }
    return PXH_OK;
}

/* Lists the survivors of the block in hand, unless they would cost more than the budget. */
static pxh_status list_survivors(cell_search *state, float group_threshold, bool *is_affordable)
{
    const pxi_volume_job *job = state->search->job;
    const double budget = BUDGET_SHARE * pxi_volume_dense_cost(job, state->block.task.count);
    const double phase_cost =
        PHASE_TAP_COST * (double)(state->level.shape.taps * state->level.phase_pitch);
    const int64_t most_open = pxi_min((int64_t)(budget / phase_cost), pxi_volume_of(state->groups));
    state->most_survivors =
        pxi_min((int64_t)(budget / pxi_volume_window_cost(job)), state->block.task.count);
    state->open_count = 0;
    state->survivor_count = 0;
    PXI_TAKE(state->open, &job->context->scratch, most_open);
    PXI_TAKE(state->survivors, &job->context->scratch, state->most_survivors);
    *is_affordable = false;
    for (int64_t run = 0; run < count_runs(state); run++) {
        const float *similarities = state->similarities + run * state->run_length;
        for (int64_t i = state->runs[run].greatest < group_threshold ? 0 : state->run_length;
             i-- > 0;) {
            if (similarities[i] < group_threshold)
                continue;
            if (state->open_count == most_open)
                return PXH_OK;
            state->open[state->open_count++] = first_group(state, run) + (int32_t)i;
        }
    }
    PXI_TRY(pxi_parallel(job->context, pxi_divide_up(state->open_count, GROUPS_PER_JOB),
                         (double)state->open_count * phase_cost, test_phases, state));
    *is_affordable = state->survivor_count <= state->most_survivors;
    return PXH_OK;
}

/* `greatest` is that of the block's groups, or infinite if it is not known. */
static pxh_status search_block(cell_search *state, const pxi_tiling *tiling, int64_t number,
                               float greatest, bool *is_done)
{
    pxh_context *context = state->search->job->context;
    const int64_t start = pxi_stage_clock(context);
    const int64_t positions = pxi_volume_of(pxi_block_at(tiling, number).size);
    const float threshold = pxi_volume_level_thresholds(&state->level, state->search->threshold,
                                                        state->phase_thresholds);
    if (threshold == -INFINITY)
        return PXH_OK;
    double cost = 0;
    state->survivor_count = 0;
    *is_done = greatest < threshold;
    if (!*is_done) {
        const bool is_in_hand = state->number == number;
        PXI_TRY(test_groups(state, tiling, number));
        PXI_TRY(list_survivors(state, threshold, is_done));
        cost = is_in_hand ? NAN : shrinking_cost(state) + group_cost(state);
    }
    pxi_record_stage(context, PXI_STAGE_CELL_BOUND, positions,
                     *is_done ? pxi_min(state->survivor_count, positions) : positions, cost,
                     pxi_stage_clock(context) - start);
    return *is_done ? pxi_confirm_survivors(state->search, &state->block, state->survivors,
                                            state->survivor_count)
                    : PXH_OK;
}

/* Every block is seeded before any is searched, since the copy may lie in the last. */
static pxh_status search_level(cell_search *state, const pxi_tiling *tiling, bool *is_done)
{
    pxh_context *context = state->search->job->context;
    const int64_t count = pxi_block_count(tiling), start = pxi_stage_clock(context);
    float *greatest = NULL;
    PXI_TAKE(greatest, &context->scratch, count);
    PXI_TAKE(state->phase_thresholds, &context->scratch, state->level.phases);
    state->marks = pxi_mark_scratch(context);
    state->number = -1;
    for (int64_t number = 0; number < count; number++) {
        greatest[number] = INFINITY;
        PXI_TRY(state->wants_seeds ? test_groups(state, tiling, number) : PXH_OK);
        PXI_TRY(state->wants_seeds ? seed_block(state, &greatest[number]) : PXH_OK);
    }
    const int64_t positions = pxi_volume_of(tiling->whole.size);
    if (state->wants_seeds)
        pxi_record_stage(context, PXI_STAGE_SEED, positions, positions, NAN,
                         pxi_stage_clock(context) - start);
    state->wants_seeds = false;
    for (int64_t number = count; number-- > 0;)
        if (!is_done[number])
            PXI_TRY(search_block(state, tiling, number, greatest[number], &is_done[number]));
    return PXH_OK;
}

pxh_status pxi_search_volume_by_cells(pxi_volume_search *search, const pxi_tiling *tiling,
                                      bool *is_done)
{
    /* The first level costs about as much as reading the voxels; the second, a fifth of a map. */
    static const int64_t taps_per_position[] = {8, 48};
    pxh_context *context = search->job->context;
    const pxi_marks marks = pxi_mark_scratch(context);
    cell_search state = {.search = search,
                         .kernels = PXI_KERNELS(context->isa, voxel_cells),
                         .wants_seeds = search->options->limit == 1 &&
                                        pxi_stage_is_on(context, PXI_STAGE_SEED)};
    int64_t most_samples = INT64_MAX;
    for (size_t i = 0; i < PXI_LENGTH(taps_per_position); i++) {
        if (!memchr(is_done, false, (size_t)pxi_block_count(tiling)))
            break;
        pxi_release_scratch(marks);
        PXI_TRY(
            pxi_make_volume_level(search->job, taps_per_position[i], most_samples, &state.level));
        if (state.level.shape.taps == 0)
            continue;
        most_samples = state.level.phases;
        PXI_TRY(search_level(&state, tiling, is_done));
    }
    return PXH_OK;
}
