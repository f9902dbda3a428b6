/* The image is cut into tiles. A thread makes a tile's smoothed luma once, while it is in the
 * cache, and runs every template's pairs over it. */
#include "cpu/copies/pair_search.h"

#include <stdatomic.h>

#include "copies/kernels/luma.h"
#include "core/explain.h"
#include "core/image.h"
#include "cpu/exact/scorer.h"

/* Tiles overlap by a template, so they are at least a few templates tall. Rows are tested a few at
 * a time, which keeps the lists of open vectors in the first cache. */
enum { TILE_WIDTH = 4096, TILE_HEIGHT = 288, TEMPLATES_A_TILE = 3, BYTES_A_RUN = 16 << 10 };

/* With fewer pairs than this, so many positions pass that the matcher is quicker. */
enum { FEWEST_PAIRS = 2, MOST_SURVIVORS = 1 << 15 };

/* Nanoseconds on one core: for a pixel's luma, for a position's tests, for a sample of an exact
 * score, and for a position in the upright matcher at the thresholds of copies. */
#define LUMA_COST 0.1
#define TEST_COST 0.05
#define SAMPLE_COST 0.06
#define MATCHER_COST 1.5

typedef struct position {
    int32_t x, y;
} position;

/* One template's part in the search. Positions are in the part's pixels. */
typedef struct member {
    const pxi_pairs *pairs;
    pxi_search *search;
    bool *is_done;
    position *survivors;
    int64_t room;
    _Atomic int64_t count; /* above `room` once the template is left to the matcher */
    pxi_exact exact;
} member;

typedef struct pair_task {
    const pxi_luma_kernels *kernels;
    const pxh_image *image;
    pxi_grey_levels levels;
    member *members;
    int64_t count;
    pxh_rect positions; /* those that any member wants */
    int64_t widest, tallest, tile_width, tile_height, columns;
} pair_task;

static pxh_status smooth_tile(const pair_task *task, pxh_rect area, int64_t pitch,
                              pxi_arena *scratch, int8_t **smooth)
{
    const pxh_image pixels = pxi_crop(task->image, area);
    const int64_t luma_pitch = pitch + PXI_LUMA_PADDING;
    uint8_t *rows = NULL;
    PXI_TAKE(*smooth, scratch, pitch * area.height + PXI_LUMA_PADDING);
    PXI_TAKE(rows, scratch, 7 * luma_pitch);
    memset(rows, 0, (size_t)(3 * luma_pitch));
    uint8_t *work = rows + 3 * luma_pitch;
    for (int64_t y = 0; y < area.height; y++) {
        task->kernels->luma_row(&pixels, task->levels, y, work, rows + y % 3 * luma_pitch);
        const uint8_t *const three[] = {rows + (y + 1) % 3 * luma_pitch,
                                        rows + (y + 2) % 3 * luma_pitch, rows + y % 3 * luma_pitch};
        if (y >= 2)
            task->kernels->smooth_row(three, pitch, work, *smooth + (y - 2) * pitch);
    }
    memset(*smooth + (area.height - 2) * pitch, 0, (size_t)(2 * pitch + PXI_LUMA_PADDING));
    return PXH_OK;
}

/* The rows of the tile are tested as one long run, and what passes beyond their ends is dropped. */
static void test_member(const pair_task *task, member *tested, pxh_rect tile, const int8_t *smooth,
                        int64_t pitch, int32_t *work, int32_t *passed)
{
    const pxi_pairs *pairs = tested->pairs;
    const pxh_rect wanted = pxi_rect_intersect(tile, tested->search->wanted);
    pxi_pair_test tests[PXI_MOST_PAIRS];
    for (int i = 0; i < pairs->count; i++) {
        const pxi_pair *pair = &pairs->items[i];
        tests[i] = (pxi_pair_test){(int32_t)(pair->light_y * pitch + pair->light_x),
                                   (int32_t)(pair->dark_y * pitch + pair->dark_x), pair->least};
    }
    const int64_t end = (wanted.height - 1) * pitch + wanted.width;
    for (int64_t start = 0; wanted.width > 0 && start < end && tested->count <= tested->room;
         start += BYTES_A_RUN) {
        const int64_t found =
            task->kernels->test_pairs(smooth + start, pxi_min(BYTES_A_RUN, end - start), tests,
                                      pairs->count, pairs->spare, work, passed);
        int64_t kept = 0;
        for (int64_t i = 0; i < found; i++) {
            passed[kept] = (int32_t)start + passed[i];
            kept += passed[kept] % (int32_t)pitch < wanted.width;
        }
        const int64_t first = kept ? atomic_fetch_add(&tested->count, kept) : 0;
        for (int64_t i = 0; i < kept && first + kept <= tested->room; i++)
            tested->survivors[first + i] = (position){(int32_t)tile.x + passed[i] % (int32_t)pitch,
                                                      (int32_t)tile.y + passed[i] / (int32_t)pitch};
    }
}

static pxh_status test_tile(void *argument, int64_t job, const pxi_worker *worker)
{
    const pair_task *task = argument;
    const pxh_rect tile = pxi_rect_intersect(
        task->positions, pxi_rect(task->positions.x + job % task->columns * task->tile_width,
                                  task->positions.y + job / task->columns * task->tile_height,
                                  task->tile_width, task->tile_height));
    const pxh_rect area = pxi_rect_intersect(
        pxi_rect(tile.x, tile.y, tile.width + task->widest - 1, tile.height + task->tallest - 1),
        pxi_rect(0, 0, task->image->width, task->image->height));
    /* Rows that were a power of two apart would share the cache's sets. */
    const int64_t pitch = pxi_round_up(area.width, PXI_ALIGNMENT) | PXI_ALIGNMENT;
    int8_t *smooth = NULL;
    int32_t *work = NULL, *passed = NULL;
    PXI_TRY(smooth_tile(task, area, pitch, worker->scratch, &smooth));
    PXI_TAKE(work, worker->scratch, BYTES_A_RUN + PXI_LUMA_PADDING);
    PXI_TAKE(passed, worker->scratch, BYTES_A_RUN + PXI_LUMA_PADDING);
    for (int64_t i = 0; i < task->count; i++) {
        test_member(task, &task->members[i], tile, smooth, pitch, work, passed);
        if (i % 64 == 63)
            PXI_TRY(pxi_check_in(worker));
    }
    return PXH_OK;
}

static bool is_peak(pxi_scorer *scorer, pxh_rect positions, position at, double similarity)
{
    for (int64_t y = at.y - 1; y <= at.y + 1; y++)
        for (int64_t x = at.x - 1; x <= at.x + 1; x++)
            if (pxi_rect_contains(positions, x, y) && pxi_similarity_at(scorer, x, y) > similarity)
                return false;
    return true;
}

static pxh_status score_survivors(void *argument, int64_t job, const pxi_worker *worker)
{
    enum { REMEMBERED_COLUMNS = 64, REMEMBERED_ROWS = 8 };
    const pair_task *task = argument;
    member *scored = &task->members[job];
    if (scored->count == 0 || scored->count > scored->room)
        return PXH_OK;
    const pxh_rect positions = pxi_positions(task->image, scored->search->templ);
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(&scored->exact, worker->scratch, REMEMBERED_COLUMNS, REMEMBERED_ROWS,
                             &scorer));
    for (const position *at = scored->survivors; at < scored->survivors + scored->count; at++) {
        PXI_TRY(pxi_check_in_scorer(&scorer, worker));
        const double similarity = pxi_similarity_at(&scorer, at->x, at->y);
        if (similarity >= scored->search->threshold &&
            is_peak(&scorer, positions, *at, similarity)) {
            const pxi_candidate candidate = pxi_candidate_at(&scorer, at->x, at->y);
            PXI_TRY(pxi_search_offer(scored->search, &candidate, 1));
        }
    }
    return PXH_OK;
}

static double score_cost(const member *scored)
{
    const pxi_scoring *scoring = &scored->search->templ->pattern.scoring;
    return 30 + SAMPLE_COST * (double)(scoring->pixels * scoring->planes);
}

static int64_t area_of(pxh_rect rect)
{
    return rect.width * rect.height;
}

static pxh_status test_positions(pxh_context *context, pair_task *task)
{
    const int64_t start = pxi_stage_clock(context);
    int64_t wanted = 0, survivors = 0;
    for (member *each = task->members; each < task->members + task->count; each++) {
        const int64_t area = area_of(each->search->wanted);
        task->positions = pxi_rect_unite(task->positions, each->search->wanted);
        task->widest = pxi_max(task->widest, each->search->templ->width);
        task->tallest = pxi_max(task->tallest, each->search->templ->height);
        each->room = pxi_clamp((int64_t)(MATCHER_COST * (double)area / score_cost(each)), 256,
                               MOST_SURVIVORS);
        PXI_TAKE(each->survivors, &context->scratch, each->room);
        wanted += area;
    }
    const pxh_rect positions = task->positions;
    const double cost = LUMA_COST * (double)area_of(positions) + TEST_COST * (double)wanted;
    const int64_t rows =
        pxi_divide_up(positions.height, pxi_max(TILE_HEIGHT, TEMPLATES_A_TILE * task->tallest));
    task->tile_height = pxi_max(
        pxi_divide_up(positions.height, pxi_round_up(rows, context->threads)), task->tallest);
    task->tile_width =
        pxi_piece_length(positions.width, pxi_max(TILE_WIDTH, TEMPLATES_A_TILE * task->widest));
    task->columns = pxi_divide_up(positions.width, task->tile_width);
    PXI_TRY(pxi_parallel(context,
                         task->columns * pxi_divide_up(positions.height, task->tile_height), cost,
                         test_tile, task));
    for (const member *each = task->members; each < task->members + task->count; each++)
        survivors += each->count <= each->room ? each->count : area_of(each->search->wanted);
    pxi_record_stage(context, PXI_STAGE_PAIR_TEST, wanted, survivors, cost,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}

static pxh_status score_positions(pxh_context *context, pair_task *task)
{
    const int64_t start = pxi_stage_clock(context);
    pxh_image packed = {0};
    double cost = 0;
    int64_t survivors = 0, candidates = 0;
    for (member *each = task->members; each < task->members + task->count; each++) {
        *each->is_done = each->count <= each->room;
        if (each->count == 0 || !*each->is_done)
            continue;
        if (!packed.data)
            PXI_TRY(pxi_pack_image(context, task->image, &packed));
        PXI_TRY(pxi_prepare_exact(context, &packed, each->search->templ, &each->exact));
        cost += (double)each->count * score_cost(each);
        survivors += each->count;
    }
    PXI_TRY(pxi_parallel(context, task->count, cost, score_survivors, task));
    for (const member *each = task->members; each < task->members + task->count; each++)
        candidates += (int64_t)each->search->found.count;
    pxi_record_stage(context, PXI_STAGE_PAIR_SCORE, survivors, candidates, cost,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}

pxh_status pxi_search_by_pairs(pxh_context *context, const pxh_part *part,
                               const pxi_pairs *const *pairs, pxi_search *searches, size_t count,
                               bool *is_done)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxh_rect owned = {part->owned.x - part->x, part->owned.y - part->y, part->owned.width,
                            part->owned.height};
    member *members = NULL;
    bool *is_taken = NULL;
    PXI_TAKE(members, &context->scratch, count);
    PXI_TAKE(is_taken, &context->scratch, count);
    for (size_t i = 0; i < count; i++) {
        searches[i].wanted =
            pxi_rect_intersect(owned, pxi_positions(&part->pixels, searches[i].templ));
        searches[i].origin_x = (int32_t)part->x;
        searches[i].origin_y = (int32_t)part->y;
        is_taken[i] = pairs[i]->count < FEWEST_PAIRS || pxi_rect_is_empty(searches[i].wanted);
    }
    /* Templates with the same levels share the luma. */
    for (size_t first = 0; first < count; first++) {
        if (is_taken[first])
            continue;
        pair_task task = {PXI_KERNELS(context->isa, luma), &part->pixels, pairs[first]->levels,
                          .members = members};
        for (size_t i = first; i < count; i++) {
            const pxi_grey_levels levels = pairs[i]->levels;
            if (is_taken[i] || levels.origin != task.levels.origin ||
                levels.gain != task.levels.gain)
                continue;
            is_taken[i] = true;
            members[task.count++] = (member){pairs[i], &searches[i], .is_done = &is_done[i]};
        }
        const pxi_mark before = pxi_arena_mark(&context->scratch);
        PXI_TRY(test_positions(context, &task));
        PXI_TRY(score_positions(context, &task));
        pxi_arena_release(before);
    }
    pxi_arena_release(mark);
    return PXH_OK;
}
