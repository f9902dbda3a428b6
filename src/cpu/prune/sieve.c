#include "cpu/prune/sieve.h"

#include "core/image.h"

/* The share of a patch's allowance that may go on scoring survivors. */
#define SCORING_SHARE 0.6

/* Over the whole area's share, since the other way too has its survivors to score. */
#define MOST_OTHER_TIME 1.6

/* Fewer in a word are quicker scored than compared. */
enum { FEWEST_REPEATS = 3 };

typedef struct sieve_pass {
    pxi_trial trial;
    const pxi_sieve *sieve;
    pxh_rect reach; /* the greatest template sizes */
    bool stops_when_found;
} sieve_pass;

/* One row of groups in a patch: a bit for each position. */
typedef struct band {
    int64_t top, height, words;
    uint32_t *open, *survivors; /* one row, and `height` rows */
} band;

static pxi_block_state *block_at(const pxi_search_state *hunt, int64_t column, int64_t row)
{
    return &hunt->blocks[row / PXI_SPAN * hunt->block_columns + column / PXI_SPAN];
}

/* Of finishing the area in another way. Widens `bounds` to the open blocks in it. */
static double other_way_time(const pxi_search_state *hunt, const pxi_sieve *sieve, pxh_rect area,
                             pxh_rect *bounds)
{
    const int64_t side = hunt->ladder.side, size = PXI_SPAN * side;
    double time = 0;
    area = pxi_rect_intersect(area, hunt->ladder.positions);
    for (int64_t y = area.y / size * size; y < area.y + area.height && area.width > 0; y += size) {
        for (int64_t x = area.x / size * size; x < area.x + area.width && area.height > 0;
             x += size) {
            const pxi_block_state *block = block_at(hunt, x / side, y / side);
            if (!pxi_block_is_open(block))
                continue;
            const pxh_rect inside = pxi_rect_intersect(area, pxi_rect(x, y, size, size));
            time += fmin(PXI_ESTIMATE_MARGIN * block->time_left,
                         sieve->other_time_factor * hunt->sure_block_time) *
                    (double)(inside.width * inside.height) / hunt->block_area;
            *bounds = pxi_rect_unite(*bounds, inside);
        }
    }
    return fmin(time, MOST_OTHER_TIME * hunt->sure_block_time * (double)(area.width * area.height) /
                          hunt->block_area);
}

static void set_bits(uint32_t *words, int64_t from, int64_t to)
{
    for (int64_t word = from / PXI_WORD_BITS; word * PXI_WORD_BITS < to; word++) {
        const int64_t low = pxi_max(from - word * PXI_WORD_BITS, 0),
                      high = pxi_min(to - word * PXI_WORD_BITS, PXI_WORD_BITS);
        words[word] |= (uint32_t)((UINT64_C(1) << high) - (UINT64_C(1) << low));
    }
}

/* The groups that a block has in the columns [first, end). */
static uint32_t groups_within(int64_t block_column, int64_t first, int64_t end)
{
    return (1U << pxi_min(end - block_column, PXI_SPAN)) - (1U << pxi_max(first - block_column, 0));
}

/* Patches may share a block, but never a group. False if none is open. */
static bool list_open(const pxi_search_state *hunt, pxh_rect area, const band *rows)
{
    const int shift = __builtin_ctz((unsigned)hunt->ladder.side);
    const int64_t row = rows->top >> shift, first = area.x >> shift,
                  end = ((area.x + area.width - 1) >> shift) + 1;
    uint32_t any = 0;
    memset(rows->open, 0, sizeof *rows->open * (size_t)rows->words);
    for (int64_t column = first / PXI_SPAN * PXI_SPAN; column < end; column += PXI_SPAN) {
        uint32_t groups =
            __atomic_load_n(&block_at(hunt, column, row)->open[row % PXI_SPAN], __ATOMIC_RELAXED) &
            groups_within(column, first, end);
        for (any |= groups; groups;) {
            const uint32_t carried = groups + (groups & -groups); /* past the lowest run of ones */
            set_bits(rows->open, (column - first + __builtin_ctz(groups)) << shift,
                     pxi_min((column - first + __builtin_ctz(carried)) << shift, area.width));
            groups &= carried;
        }
    }
    return any;
}

/* Closes the band's groups, but for those with a bit in `kept`, which may be NULL. */
static void close_groups(const pxi_search_state *hunt, pxh_rect area, const band *rows,
                         const uint32_t *kept)
{
    const int shift = __builtin_ctz((unsigned)hunt->ladder.side);
    const int64_t row = rows->top >> shift, first = area.x >> shift,
                  end = ((area.x + area.width - 1) >> shift) + 1;
    const uint32_t group_bits = (uint32_t)((UINT64_C(1) << hunt->ladder.side) - 1);
    for (int64_t column = first / PXI_SPAN * PXI_SPAN; column < end; column += PXI_SPAN) {
        uint32_t closed = groups_within(column, first, end);
        for (uint32_t groups = kept ? closed : 0; groups; groups &= groups - 1) {
            const int64_t x = (column - first + __builtin_ctz(groups)) << shift;
            closed &= kept[x / PXI_WORD_BITS] >> x % PXI_WORD_BITS & group_bits
                          ? ~(groups & -groups)
                          : ~0U;
        }
        __atomic_fetch_and(&block_at(hunt, column, row)->open[row % PXI_SPAN], (uint16_t)~closed,
                           __ATOMIC_RELAXED);
    }
}

/* A window with the very pixels of the one above ties with it and comes later, so is not the best.
 * No bound rejects those, and a plateau has many. */
static void reject_repeats(const pxi_patch *patch, const band *rows)
{
    const pxi_search *search = patch->ladder->collector->search;
    const int64_t first_row = pxi_max(search->wanted.y + 1 - rows->top, 0);
    for (int64_t i = first_row * rows->words; i < rows->height * rows->words; i++) {
        const uint32_t bits = rows->survivors[i];
        if (!bits || __builtin_popcount(bits) < FEWEST_REPEATS)
            continue;
        const int first = __builtin_ctz(bits), end = PXI_WORD_BITS - __builtin_clz(bits);
        if (pxi_windows_repeat(patch->ladder->exact,
                               patch->area.x + i % rows->words * PXI_WORD_BITS + first,
                               rows->top + i / rows->words, end - first))
            rows->survivors[i] = 0;
    }
}

/* Returns the number of survivors, and if there are any leaves their columns in `open`. */
static int64_t test_band(const pxi_sieve *sieve, pxi_patch *patch, const band *rows)
{
    const int64_t words = rows->words;
    uint32_t *restrict open = rows->open, *survivors = rows->survivors, any = 0;
    for (int64_t y = 0; y < rows->height; y++)
        for (int64_t word = 0; word < words; word++)
            survivors[y * words + word] = open[word];
    for (int64_t y = 0; y < rows->height; y++) {
        patch->open_above = y > 0 ? survivors + (y - 1) * words : NULL;
        sieve->test_row(sieve->shared, patch, rows->top + y - patch->area.y, survivors + y * words);
    }
    for (int64_t i = 0; i < rows->height * words; i++)
        any |= survivors[i];
    if (any && pxi_wants_only_best(patch->ladder->collector->search))
        reject_repeats(patch, rows);
    int64_t count = 0;
    for (int64_t word = 0; any && word < words; word++) {
        open[word] = 0;
        for (int64_t i = word; i < rows->height * words; i += words) {
            open[word] |= survivors[i];
            count += survivors[i] ? __builtin_popcount(survivors[i]) : 0;
        }
    }
    return count;
}

static pxh_status score_band(pxi_cascade *cascade, pxh_rect area, const band *rows)
{
    for (int64_t word = 0; word < rows->words; word++)
        for (int64_t y = 0; rows->open[word] && y < rows->height; y++)
            PXI_TRY(pxi_score_positions(cascade, area.x + word * PXI_WORD_BITS, rows->top + y,
                                        rows->survivors[y * rows->words + word]));
    return pxi_collect(cascade->ladder->collector, &cascade->found);
}

/* Returns, in `share_left`, how much of the patch stays open. */
static pxh_status sift(const pxi_search_state *hunt, const pxi_sieve *sieve, pxi_patch *patch,
                       double patience, band rows, double *share_left)
{
    pxi_cascade *cascade = patch->cascade;
    const pxh_rect area = patch->area;
    const int64_t side = hunt->ladder.side, bottom = area.y + area.height;
    const double start = cascade->time_spent;
    double scored = 0;
    int64_t rows_left = 0;
    for (rows.top = area.y; rows.top < bottom; rows.top += side) {
        const double progress = (double)(rows.top - area.y) / (double)area.height;
        const bool is_slow =
            sieve->turn_time == 0 && cascade->time_spent - start > patience * (0.7 + progress);
        if (is_slow || rows_left > area.height / 8 + side) {
            rows_left += bottom - rows.top;
            break;
        }
        rows.height = pxi_min(side, bottom - rows.top);
        if (!list_open(hunt, area, &rows))
            continue;
        const double scoring =
            (double)test_band(sieve, patch, &rows) * (hunt->ladder.exact_time + 20);
        const bool scores = scored + scoring <= SCORING_SHARE * patience * (0.4 + progress);
        if (scores && scoring > 0)
            PXI_TRY(score_band(cascade, area, &rows));
        scored += scores ? scoring : 0;
        rows_left += scores ? 0 : rows.height;
        close_groups(hunt, area, &rows, scores ? NULL : rows.open);
    }
    *share_left = fmin(1, 2 * (double)rows_left / (double)area.height);
    return PXH_OK;
}

/* Adds the time that it saves to `saved`. */
static pxh_status take_turn(const pxi_sieve *sieve, pxh_rect area, const pxi_worker *worker,
                            pxi_patch *patch, band rows, double *saved)
{
    const pxi_search_state *hunt = sieve->hunts[patch->index];
    pxh_rect bounds = {0};
    const double other_time = other_way_time(hunt, sieve, area, &bounds);
    if (other_time <= sieve->turn_time)
        return PXH_OK;
    patch->ladder = &hunt->ladder;
    patch->cascade = pxi_cascade_of(hunt, worker);
    patch->area = pxi_rect_intersect(area, hunt->ladder.positions);
    rows.words = pxi_divide_up(patch->area.width, PXI_WORD_BITS);
    const double start = patch->cascade->time_spent;
    double share_left = 1;
    sieve->start_turn(sieve->shared, patch);
    PXI_TRY(sift(hunt, sieve, patch, other_time, rows, &share_left));
    *saved +=
        (1 - share_left) * other_time - sieve->turn_time - (patch->cascade->time_spent - start);
    return pxi_check_in(worker);
}

static pxh_status sift_patch(void *argument, int64_t index, const pxi_worker *worker)
{
    sieve_pass *pass = argument;
    const pxi_sieve *sieve = pass->sieve;
    const pxi_search_state *first = sieve->hunts[0];
    if (pxi_trial_has_failed(&pass->trial) ||
        (pass->stops_when_found && first->collector.threshold >= first->ladder.hoped_threshold))
        return PXH_OK;
    const pxh_image *image = &first->exact.image;
    const pxh_rect area = sieve->patches[index];
    const pxh_rect covered = {area.x, area.y, area.width + pass->reach.width - 1,
                              area.height + pass->reach.height - 1};
    pxi_patch patch = {
        .pixels = pxi_crop(
            image, pxi_rect_intersect(covered, pxi_rect(0, 0, image->width, image->height))),
        .width = area.width};
    const int64_t words = pxi_divide_up(area.width, PXI_WORD_BITS);
    band rows = {0};
    PXI_TAKE(rows.open, worker->scratch, (1 + PXI_MAX_CELL_SIDE) * words);
    rows.survivors = rows.open + words;
    PXI_TRY(sieve->start_patch(sieve->shared, &patch, worker->scratch));
    double saved = -sieve->patch_time;
    for (; patch.state && patch.index < sieve->count; patch.index++)
        PXI_TRY(take_turn(sieve, area, worker, &patch, rows, &saved));
    pxi_record_trial(&pass->trial, patch.state ? saved : 0);
    return PXH_OK;
}

static void review_blocks(const pxi_search_state *hunt)
{
    static const uint16_t none[PXI_SPAN];
    for (pxi_block_state *block = hunt->blocks; block < hunt->blocks + hunt->block_count; block++) {
        block->closeness = NULL;
        if (memcmp(block->open, none, sizeof none) == 0)
            block->time_left = 0;
    }
}

/* The part of the area that is worth sieving; it may be empty. */
static pxh_rect choose_patch(const pxi_sieve *sieve, pxh_rect area)
{
    pxh_rect bounds = {0};
    double gain = -sieve->patch_time;
    for (int i = 0; i < sieve->count; i++)
        gain += fmax(0, other_way_time(sieve->hunts[i], sieve, area, &bounds) - sieve->turn_time);
    if (gain <= 0)
        return pxi_rect(0, 0, 0, 0);
    /* Ragged at one hunt's edge, it would split another's groups. */
    bounds.width = pxi_round_up(bounds.width, PXI_MAX_CELL_SIDE);
    bounds.height = pxi_round_up(bounds.height, PXI_MAX_CELL_SIDE);
    return pxi_rect_intersect(bounds, area);
}

pxh_status pxi_choose_patches(pxi_sieve *sieve)
{
    pxh_context *context = sieve->hunts[0]->context;
    pxh_rect positions = {0};
    for (int i = 0; i < sieve->count; i++)
        positions = pxi_rect_unite(positions, sieve->hunts[i]->ladder.positions);
    const int64_t columns = pxi_divide_up(positions.width, sieve->patch_width);
    const int64_t all = columns * pxi_divide_up(positions.height, sieve->patch_height);
    int32_t *order = NULL;
    PXI_TAKE(sieve->patches, &context->scratch, all);
    PXI_TAKE(order, &context->scratch, all);
    pxi_scatter(all, context->threads, order);
    sieve->patch_count = 0;
    for (const int32_t *next = order; next < order + all; next++) {
        const pxh_rect area = {*next % columns * sieve->patch_width,
                               *next / columns * sieve->patch_height, sieve->patch_width,
                               sieve->patch_height};
        const pxh_rect patch = choose_patch(sieve, pxi_rect_intersect(positions, area));
        if (!pxi_rect_is_empty(patch))
            sieve->patches[sieve->patch_count++] = patch;
    }
    return PXH_OK;
}

pxh_status pxi_run_sieve(const pxi_sieve *sieve)
{
    const pxi_search_state *first = sieve->hunts[0];
    const int64_t count = sieve->patch_count;
    sieve_pass pass = {.sieve = sieve,
                       .stops_when_found =
                           first->collector.threshold < first->ladder.hoped_threshold};
    for (int i = 0; i < sieve->count; i++) {
        const pxh_template *templ = sieve->hunts[i]->exact.templ;
        pass.reach = pxi_rect_unite(pass.reach, pxi_rect(0, 0, templ->width, templ->height));
    }
    /* A few large patches say too little about each other. */
    pxi_start_trial(&pass.trial, count,
                    count > 8 ? pxi_plan_cost(&first->plan) * sieve->count : 1e15);
    PXI_TRY(pxi_parallel(first->context, count,
                         (double)(count * sieve->patch_width * sieve->patch_height), sift_patch,
                         &pass));
    for (int i = 0; i < sieve->count; i++)
        review_blocks(sieve->hunts[i]);
    return PXH_OK;
}
