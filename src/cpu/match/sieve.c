#include "cpu/match/sieve.h"

#include "core/image.h"

/* The share of a patch's allowance that may go on scoring survivors. */
#define SCORING_SHARE 0.6

typedef struct listed_patch {
    pxh_rect area;
    double other_time; /* of finishing it in another way */
} listed_patch;

typedef struct sieve_pass {
    const pxi_sieve *sieve;
    listed_patch *patches;
    pxi_trial trial;
    bool stops_when_found;
} sieve_pass;

/* One row of groups in a patch: a bit for each position. */
typedef struct band {
    int64_t top, height, words;
    uint32_t *open, *survivors; /* one row, and `height` rows */
} band;

static pxi_block_state *block_at(const pxi_hunt *hunt, int64_t column, int64_t row)
{
    return &hunt->blocks[row / PXI_SPAN * hunt->block_columns + column / PXI_SPAN];
}

/* Shrinks the area to its open blocks. */
static listed_patch bound_open_blocks(const pxi_hunt *hunt, const pxi_sieve *sieve, pxh_rect area)
{
    const int64_t side = hunt->ladder.side, size = PXI_SPAN * side;
    int64_t left = INT64_MAX, top = INT64_MAX, right = 0, bottom = 0;
    double time = 0;
    for (int64_t y = area.y / size * size; y < area.y + area.height; y += size) {
        for (int64_t x = area.x / size * size; x < area.x + area.width; x += size) {
            const pxi_block_state *block = block_at(hunt, x / side, y / side);
            if (!pxi_block_is_open(block))
                continue;
            const pxh_rect inside = pxi_rect_intersect(area, pxi_rect(x, y, size, size));
            time += fmin(block->time_left, sieve->other_block_time) *
                    (double)(inside.width * inside.height) / (double)(size * size);
            left = pxi_min(left, x);
            top = pxi_min(top, y);
            right = pxi_max(right, x + size);
            bottom = y + size;
        }
    }
    return (listed_patch){
        time > 0 ? pxi_rect_intersect(area, pxi_rect(left, top, right - left, bottom - top)) : area,
        time};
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
static bool list_open(const pxi_hunt *hunt, pxh_rect area, const band *rows)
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
static void close_groups(const pxi_hunt *hunt, pxh_rect area, const band *rows,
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

/* Returns the number of survivors, and leaves their columns in `open`. */
static int64_t test_band(const pxi_sieve *sieve, const pxi_patch *patch, const band *rows)
{
    for (int64_t y = 0; y < rows->height; y++) {
        uint32_t *survivors = memcpy(rows->survivors + y * rows->words, rows->open,
                                     sizeof *rows->open * (size_t)rows->words);
        sieve->test_row(sieve->shared, patch, rows->top + y - patch->area.y, survivors);
    }
    int64_t count = 0;
    memset(rows->open, 0, sizeof *rows->open * (size_t)rows->words);
    for (int64_t y = 0; y < rows->height; y++) {
        for (int64_t word = 0; word < rows->words; word++) {
            const uint32_t bits = rows->survivors[y * rows->words + word];
            rows->open[word] |= bits;
            count += bits ? __builtin_popcount(bits) : 0;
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
static pxh_status sift(const pxi_hunt *hunt, const pxi_sieve *sieve, const pxi_patch *patch,
                       double patience, pxi_cascade *cascade, band rows, double *share_left)
{
    const pxh_rect area = patch->area;
    const int64_t side = hunt->ladder.side, bottom = area.y + area.height;
    const double start = cascade->time_spent;
    double allowance = SCORING_SHARE * patience;
    int64_t rows_left = 0;
    for (rows.top = area.y; rows.top < bottom; rows.top += side) {
        rows.height = pxi_min(side, bottom - rows.top);
        if (cascade->time_spent - start >
                patience * (0.7 + (double)(rows.top - area.y) / (double)area.height) &&
            sieve->patch_time == 0) {
            rows_left += bottom - rows.top;
            break;
        }
        if (!list_open(hunt, area, &rows))
            continue;
        const double scoring =
            (double)test_band(sieve, patch, &rows) * (hunt->ladder.exact_time + 20);
        const bool scores = scoring <= allowance;
        if (scores && scoring > 0)
            PXI_TRY(score_band(cascade, area, &rows));
        allowance -= scores ? scoring : 0;
        rows_left += scores ? 0 : rows.height;
        close_groups(hunt, area, &rows, scores ? NULL : rows.open);
    }
    *share_left = fmin(1, 2 * (double)rows_left / (double)area.height);
    return PXH_OK;
}

static pxh_status sift_patch(pxi_hunt *hunt, void *argument, int64_t index, pxi_cascade *cascade,
                             pxi_arena *scratch)
{
    sieve_pass *pass = argument;
    const pxi_ladder *ladder = &hunt->ladder;
    const listed_patch listed = pass->patches[index];
    if (pxi_trial_has_failed(&pass->trial) ||
        (pass->stops_when_found && ladder->collector->bar >= ladder->hoped_bar))
        return PXH_OK;
    pxi_patch patch = {
        ladder, listed.area,
        pxi_crop(&ladder->exact->image, pxi_footprint(listed.area, ladder->exact->templ)), NULL,
        cascade};
    band rows = {.words = pxi_divide_up(listed.area.width, PXI_WORD_BITS)};
    PXI_TAKE(rows.open, scratch, (1 + ladder->side) * rows.words);
    rows.survivors = rows.open + rows.words;
    const double start = cascade->time_spent;
    double share_left = 1;
    PXI_TRY(pass->sieve->start_patch(pass->sieve->shared, &patch, scratch));
    if (patch.state)
        PXI_TRY(sift(hunt, pass->sieve, &patch, listed.other_time, cascade, rows, &share_left));
    pxi_record_trial(&pass->trial,
                     (1 - share_left) * listed.other_time - (cascade->time_spent - start));
    return PXH_OK;
}

static void review_blocks(const pxi_hunt *hunt)
{
    static const uint16_t none[PXI_SPAN];
    for (pxi_block_state *block = hunt->blocks; block < hunt->blocks + hunt->block_count; block++) {
        block->closeness = NULL;
        if (memcmp(block->open, none, sizeof none) == 0)
            block->time_left = 0;
    }
}

pxh_status pxi_run_sieve(pxi_hunt *hunt, const pxi_sieve *sieve)
{
    const pxh_rect positions = hunt->ladder.positions;
    const int64_t columns = pxi_divide_up(positions.width, sieve->patch_width);
    const int64_t all = columns * pxi_divide_up(positions.height, sieve->patch_height);
    sieve_pass pass = {.sieve = sieve,
                       .stops_when_found = hunt->ladder.collector->bar < hunt->ladder.hoped_bar};
    PXI_TAKE(pass.patches, &hunt->context->scratch, all);
    int64_t count = 0;
    int32_t *order = NULL;
    PXI_TAKE(order, &hunt->context->scratch, all);
    pxi_scatter(all, hunt->context->threads, order);
    for (const int32_t *next = order; next < order + all; next++) {
        const pxh_rect area = {*next % columns * sieve->patch_width,
                               *next / columns * sieve->patch_height, sieve->patch_width,
                               sieve->patch_height};
        pass.patches[count] = bound_open_blocks(hunt, sieve, pxi_rect_intersect(positions, area));
        count += pass.patches[count].other_time > sieve->patch_time;
    }
    /* A few large patches say too little about each other. */
    pxi_start_trial(&pass.trial, count, count > 8 ? pxi_plan_time(&hunt->plan) : 1e15);
    PXI_TRY(pxi_run_block_jobs(hunt, count, (double)(sieve->patch_width * sieve->patch_height),
                               sift_patch, &pass));
    review_blocks(hunt);
    return PXH_OK;
}
