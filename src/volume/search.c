/* Finding a volume's peaks, block by block. The bound on cells settles what blocks it can, and the
 * dense engine the rest. Either gives survivors, whose exact scores decide. */
#include "volume/search.h"

#include <float.h>
#include <stdlib.h>

#include "core/explain.h"

/* The bound on cells takes blocks of at most this many positions. */
enum { SEARCH_BLOCK_POSITIONS = 1 << 24 };

pxh_status pxi_start_search_block(const pxi_volume_job *job, const pxi_cuboid *owned,
                                  pxi_search_block *block)
{
    pxi_cuboid scored;
    block->owned = *owned;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const int64_t end = owned->start[axis] + owned->size[axis];
        block->origin[axis] = scored.start[axis] = pxi_max(0, owned->start[axis] - 1);
        scored.size[axis] = pxi_min(end + 1, job->positions.size[axis]) - scored.start[axis];
        block->owned.start[axis] -= scored.start[axis];
    }
    return pxi_start_volume_task(job, &scored, &block->task);
}

/* ---- Exact scores ---- */

/* A set of indices from `first` to `last`, which can tell each member's place in their order. */
typedef struct index_set {
    int64_t first, last;
    uint64_t *bits;
    int32_t *before; /* how many members lie ahead of each word */
} index_set;

/* The three low bits stand for the indices from `index` up. */
static void add_members(const index_set *set, int64_t index, uint64_t three)
{
    uint64_t *word = &set->bits[(uint64_t)(index - set->first) / 64];
    const uint64_t shift = (uint64_t)(index - set->first) % 64;
    word[0] |= three << shift;
    if (shift > 61)
        word[1] |= three >> (64 - shift);
}

/* -1 if it is no member. */
static int64_t rank_of(const index_set *set, int64_t index)
{
    if (index < 0)
        return -1;
    const int64_t word = (index - set->first) / 64;
    const uint64_t bit = UINT64_C(1) << (index - set->first) % 64;
    return set->bits[word] & bit
               ? set->before[word] + __builtin_popcountll(set->bits[word] & (bit - 1))
               : -1;
}

/* The set spans every neighbour of the survivors. */
static pxh_status gather_survivors(pxi_arena *scratch, const int64_t size[PXI_AXES],
                                   const pxi_volume_survivor *survivors, int64_t count,
                                   index_set *set)
{
    const int64_t reach = pxi_index_of(size, 1, 1, 1);
    *set = (index_set){.first = INT32_MAX};
    for (int64_t i = 0; i < count; i++) {
        set->first = pxi_min(set->first, survivors[i].index - reach);
        set->last = pxi_max(set->last, survivors[i].index + reach);
    }
    const int64_t words = (set->last - set->first) / 64 + 1;
    PXI_TAKE(set->bits, scratch, words);
    PXI_TAKE(set->before, scratch, words + 1);
    memset(set->bits, 0, sizeof *set->bits * (size_t)words);
    for (int64_t i = 0; i < count; i++) {
        const uint32_t members = survivors[i].close | 1U << PXI_SELF;
        for (int row = 0; row < PXI_NEIGHBOURS / 3; row++)
            add_members(set, survivors[i].index - reach + pxi_index_of(size, 0, row % 3, row / 3),
                        members >> 3 * row & 7);
    }
    set->before[0] = 0;
    for (int64_t word = 0; word < words; word++)
        set->before[word + 1] =
            set->before[word] + (set->bits[word] ? __builtin_popcountll(set->bits[word]) : 0);
    return PXH_OK;
}

static pxh_status score_members(const pxi_volume_job *job, const index_set *set,
                                pxi_volume_task *task)
{
    const int64_t words = (set->last - set->first) / 64 + 1;
    task->count = set->before[words];
    PXI_TAKE(task->windows, &job->context->scratch, task->count);
    pxi_volume_window *window = task->windows;
    for (int64_t word = 0; word < words; word++)
        for (uint64_t left = set->bits[word]; left; left &= left - 1)
            *window++ = (pxi_volume_window){
                {PXI_PENDING, NAN}, (int32_t)(set->first + 64 * word + __builtin_ctzll(left))};
    return pxi_run_volume_task(job, task);
}

static pxh_status offer_if_peak(pxi_volume_search *search, const pxi_search_block *block,
                                const index_set *set, const pxi_volume_window *windows,
                                int32_t index)
{
    const pxi_score score = windows[rank_of(set, index)].score;
    int64_t place[PXI_AXES];
    pxi_place_of(block->task.positions, index, place);
    const int64_t row = (block->origin[PXI_Z] + place[PXI_Z]) * search->job->positions.size[PXI_Y] +
                        block->origin[PXI_Y] + place[PXI_Y];
    const pxi_candidate peak = {.similarity = pxi_volume_similarity(search, score),
                                .difference = score.difference,
                                .x = (int32_t)(block->origin[PXI_X] + place[PXI_X]),
                                .y = (int32_t)row};
    if (!(peak.similarity >= search->threshold) || !pxi_cuboid_contains(&block->owned, place) ||
        !pxi_candidate_precedes(&peak, &search->last_needed))
        return PXH_OK;
    for (int neighbour = 0; neighbour < PXI_NEIGHBOURS; neighbour++) {
        const int64_t rank =
            rank_of(set, pxi_neighbour_index(block->task.positions, place, neighbour));
        if (rank >= 0 && pxi_volume_similarity(search, windows[rank].score) > peak.similarity)
            return PXH_OK;
    }
    return pxi_keep_volume_peak(search, peak);
}

pxh_status pxi_confirm_survivors(pxi_volume_search *search, const pxi_search_block *block,
                                 const pxi_volume_survivor *survivors, int64_t count)
{
    enum { SURVIVORS_PER_POLL = 1 << 16 };
    if (count == 0)
        return PXH_OK;
    pxh_context *context = search->job->context;
    const int64_t start = pxi_stage_clock(context);
    const pxi_marks marks = pxi_mark_scratch(context);
    pxi_volume_task task = block->task;
    index_set set;
    PXI_TRY(gather_survivors(&context->scratch, task.positions, survivors, count, &set));
    PXI_TRY(score_members(search->job, &set, &task));
    const size_t known = search->options->limit == 1 ? 0 : search->found.count;
    for (int64_t i = 0; i < count; i++) {
        PXI_TRY(offer_if_peak(search, block, &set, task.windows, survivors[i].index));
        PXI_TRY((i + 1) % SURVIVORS_PER_POLL ? PXH_OK : pxi_poll_interrupt(context));
    }
    pxi_release_scratch(marks);
    pxi_record_stage(context, PXI_STAGE_CONFIRM, task.count, (int64_t)(search->found.count - known),
                     (double)task.count * pxi_volume_window_cost(search->job),
                     pxi_stage_clock(context) - start);
    return pxi_trim_volume_peaks(search);
}

/* ---- The dense search ---- */

/* The least estimate of a similarity that may meet the threshold. */
static float find_floor(const pxi_volume_search *search)
{
    const double floor =
        search->threshold -
        pxi_estimate_slack(search->job->templ.pattern.scoring.method, search->threshold);
    return floor >= -FLT_MAX ? (float)fmin(floor, FLT_MAX) : -INFINITY;
}

static int compare_descending(const void *a, const void *b)
{
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

/* Moves the survivors that reach `floor` to the front, and counts them. */
static int64_t take_front(pxi_volume_survivor *survivors, int64_t count, float floor)
{
    int64_t taken = 0;
    for (int64_t i = 0; i < count; i++) {
        const pxi_volume_survivor survivor = survivors[i];
        if (survivor.similarity >= floor) {
            survivors[i] = survivors[taken];
            survivors[taken++] = survivor;
        }
    }
    return taken;
}

/* With a limit, the best few raise the threshold, which spares most of the rest. So survivors are
 * confirmed in batches that grow fourfold, which a sorted sample divides. */
static pxh_status confirm_best_first(pxi_volume_search *search, const pxi_search_block *block,
                                     pxi_volume_survivor *survivors, int64_t count)
{
    enum { SAMPLES = 1024 };
    float sample[SAMPLES];
    const int64_t sampled = search->options->limit ? pxi_min(SAMPLES, count / 16) : 0;
    for (int64_t i = 0; i < sampled; i++)
        sample[i] = survivors[i * count / sampled].similarity;
    qsort(sample, (size_t)sampled, sizeof *sample, compare_descending);
    for (int64_t rank = 0;; rank = 4 * rank + 3) {
        const bool is_last = rank >= sampled || sample[rank] <= find_floor(search);
        const int64_t taken =
            take_front(survivors, count, is_last ? find_floor(search) : sample[rank]);
        PXI_TRY(pxi_confirm_survivors(search, block, survivors, taken));
        if (is_last)
            return PXH_OK;
        survivors += taken;
        count -= taken;
    }
}

static pxh_status search_block_densely(pxi_volume_search *search, const pxi_cuboid *owned)
{
    const pxi_volume_job *job = search->job;
    pxh_context *context = job->context;
    const int64_t start = pxi_stage_clock(context), positions = pxi_volume_of(owned->size);
    pxi_search_block block;
    PXI_TRY(pxi_start_search_block(job, owned, &block));
    PXI_TRY(pxi_scratch_voxels(context, block.task.voxels.memory, block.task.positions, PXH_FLOAT32,
                               &block.task.map));
    PXI_TRY(pxi_run_volume_task(job, &block.task));

    pxi_peak_query query = {.method = search->job->templ.pattern.scoring.method,
                            .scores = (const float *)block.task.map.data,
                            .owned = block.owned,
                            .floor = find_floor(search)};
    memcpy(query.size, block.task.positions, sizeof query.size);
    pxi_volume_survivor *survivors = NULL;
    int64_t count = 0;
    PXI_TRY(job->device->list_peaks(job, &query, &survivors, &count));
    pxi_record_stage(context, PXI_STAGE_DENSE, positions, count,
                     pxi_volume_dense_cost(job, positions), pxi_stage_clock(context) - start);
    return confirm_best_first(search, &block, survivors, count);
}

static pxh_status search_densely(pxi_volume_search *search, pxi_cuboid positions)
{
    pxi_volume_job *job = search->job;
    pxi_tiling tiling = {.whole = positions};
    memcpy(tiling.block, job->plan.block, sizeof tiling.block);
    PXI_TRY(job->engine ? PXH_OK : pxi_prepare_volume_engine(job));
    const pxi_marks marks = pxi_mark_scratch(job->context);
    for (int64_t number = 0; number < pxi_block_count(&tiling); number++) {
        const pxi_cuboid owned = pxi_block_at(&tiling, number);
        PXI_TRY(search_block_densely(search, &owned));
        pxi_release_scratch(marks);
    }
    return PXH_OK;
}

/* Cuts whichever axis holds the most templates, so that few voxels are read twice. */
static void shrink_blocks(const pxi_volume_job *job, pxi_tiling *tiling)
{
    int64_t *block = tiling->block;
    while (pxi_volume_of(block) > SEARCH_BLOCK_POSITIONS) {
        int longest = PXI_Z;
        for (int axis = PXI_Y; axis >= PXI_X; axis--)
            if ((block[axis] - 1) * job->size[longest] > (block[longest] - 1) * job->size[axis])
                longest = axis;
        block[longest] = pxi_piece_length(tiling->whole.size[longest], block[longest] * 7 / 8);
    }
}

static pxh_status search_blocks(pxi_volume_search *search)
{
    pxi_volume_job *job = search->job;
    const bool tries_cells = job->device->search_by_cells && !search->options->exhaustive &&
                             pxi_stage_is_on(job->context, PXI_STAGE_CELL_BOUND);
    pxi_tiling tiling = {.whole = job->positions};
    memcpy(tiling.block, job->positions.size, sizeof tiling.block);
    if (tries_cells)
        shrink_blocks(job, &tiling);
    job->plan = pxi_plan_volume(job, tiling.block, 1);

    const int64_t count = pxi_block_count(&tiling);
    bool *is_done = NULL;
    PXI_TAKE(is_done, &job->context->scratch, count);
    memset(is_done, 0, (size_t)count);
    const pxi_marks marks = pxi_mark_scratch(job->context);
    PXI_TRY(tries_cells ? job->device->search_by_cells(search, &tiling, is_done) : PXH_OK);
    pxi_release_scratch(marks);
    for (int64_t number = 0; number < count; number++)
        PXI_TRY(is_done[number] ? PXH_OK : search_densely(search, pxi_block_at(&tiling, number)));
    return PXH_OK;
}

/* By zncc, a template of one value ties with every window but its copies, and the least difference
 * wins. A search by ssd finds that window without scoring them all. */
pxh_status pxi_search_volume(pxi_volume_search *search)
{
    pxi_scoring *scoring = &search->job->templ.pattern.scoring;
    if (search->options->limit != 1 || !pxi_is_correlation(scoring->method) ||
        scoring->variance > 0)
        return search_blocks(search);
    const double threshold = search->threshold;
    scoring->method = PXH_SSD;
    search->ranks_by_difference = true;
    search->threshold = threshold > 0 ? 0 : -INFINITY;
    PXI_TRY(search_blocks(search));
    scoring->method = search->options->method;
    pxi_candidate *nearest = search->found.items;
    if (search->found.count > 0) {
        nearest->similarity = nearest->difference == 0;
        search->found.count = nearest->similarity >= threshold;
    }
    return PXH_OK;
}
