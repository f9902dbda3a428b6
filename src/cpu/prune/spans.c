/* One block's search at one level, span by span. */
#include <float.h>

#include "cpu/prune/blocks.h"

/* The share of its patience by which a block may fall behind. */
#define TRIAL_SHARE 0.25
/* The most that testing quarters may take of the phases' time, and of the patience. */
#define QUARTERS_SHARE 0.7

/* A block's spans at one level. */
typedef struct span_list {
    int level;
    double span_time, group_time; /* of testing every phase */
    double deadline;              /* for the cascade's time spent */
    int64_t count;
    int64_t *offsets;
    uint16_t *survivors;
    int64_t untested_count; /* of the spans that no survey has tested */
    int64_t *untested, *untested_offsets;
    struct span_place {
        int16_t column, row; /* of its first group, within the block */
    } * places;
} span_list;

static int32_t side_at(const pxi_ladder *ladder, int level)
{
    return ladder->levels[level].level->shape.side;
}

/* The bits of the coarsest groups that the row's span number `span` lies in. */
static uint32_t parents_of_span(uint16_t open, int level, int span)
{
    return open >> (span * PXI_SPAN >> level) & pxi_low_bits(PXI_SPAN >> level);
}

static uint16_t children_of(uint32_t parents, int level)
{
    uint32_t children = level == 0 ? parents : 0;
    for (; level > 0 && parents; parents &= parents - 1)
        children |= (uint32_t)pxi_low_bits(1 << level) << (__builtin_ctz(parents) << level);
    return (uint16_t)children;
}

static span_list start_spans(const pxi_ladder *ladder, int level)
{
    const int64_t side = side_at(ladder, level);
    return (span_list){.level = level,
                       .span_time = pxi_span_phases_time(ladder, level),
                       .group_time = pxi_phases_time(ladder, level, side * side)};
}

/* Lists the spans with open groups, row by row; `survivors` gets those groups. */
static pxh_status list_spans(const pxi_ladder *ladder, const pxi_block_state *block,
                             span_list *spans, pxi_arena *scratch)
{
    const int level = spans->level;
    const int64_t most = PXI_SPAN << 2 * level;
    PXI_TAKE(spans->offsets, scratch, 3 * most);
    PXI_TAKE(spans->places, scratch, most);
    PXI_TAKE(spans->survivors, scratch, 2 * most);
    spans->untested = spans->offsets + most;
    spans->untested_offsets = spans->untested + most;
    const pxi_survey *survey = &ladder->surveys[level];
    const int64_t left = (int64_t)block->column << level, top = (int64_t)block->row << level;
    const int64_t columns = pxi_divide_up(ladder->positions.width, side_at(ladder, level)) - left;
    const int64_t rows = pxi_divide_up(ladder->positions.height, side_at(ladder, level)) - top;
    for (int y = 0; y < pxi_min(PXI_SPAN << level, rows); y++) {
        for (int x = 0; x < pxi_min(PXI_SPAN << level, columns); x += PXI_SPAN) {
            const uint32_t marks =
                survey->is_done ? survey->spans[(top + y) * survey->pitch + (left + x) / PXI_SPAN]
                                : PXI_NOT_SURVEYED;
            if (!marks)
                continue;
            const uint32_t parents = parents_of_span(block->open[y >> level], level, x / PXI_SPAN);
            const uint16_t groups = children_of(parents, level) & pxi_low_bits(columns - x) & marks;
            spans->offsets[spans->count] = spans->untested_offsets[spans->untested_count] =
                (top + y) * ladder->levels[level].pitch + left + x;
            spans->places[spans->count] = (struct span_place){(int16_t)x, (int16_t)y};
            spans->survivors[spans->count] = groups;
            spans->untested[spans->untested_count] = spans->count;
            spans->untested_count += groups != 0 && marks == PXI_NOT_SURVEYED;
            spans->count += groups != 0;
        }
    }
    return PXH_OK;
}

static pxh_status test_groups(pxi_cascade *cascade, const pxi_block_state *block, span_list *spans,
                              pxi_arena *scratch)
{
    const pxi_ladder *ladder = cascade->ladder;
    const int64_t count = spans->untested_count;
    uint16_t *passed = spans->survivors + spans->count;
    float *closeness = block->closeness; /* of every open span at the coarsest level */
    if (!closeness || spans->level > 0 || count < spans->count) {
        PXI_TAKE(closeness, scratch, (PXI_SPAN << 2 * spans->level) * PXI_SPAN);
        ladder->groups->measure_spans(&ladder->levels[spans->level], spans->untested_offsets, count,
                                      closeness);
        cascade->time_spent += (double)count * pxi_span_time(ladder, spans->level);
    }
    ladder->groups->test_spans(closeness, count, pxi_needs_at(cascade, spans->level)->group,
                               passed);
    for (int64_t i = 0; i < count; i++)
        spans->survivors[spans->untested[i]] &= passed[i];
    return PXH_OK;
}

/* Closes the groups that hold no survivor. */
static void close_rejected(pxi_block_state *block, const span_list *spans)
{
    memset(block->open, 0, sizeof block->open);
    for (int64_t i = 0; i < spans->count; i++) {
        const struct span_place at = spans->places[i];
        uint32_t parents = spans->level == 0 ? spans->survivors[i] : 0;
        for (uint32_t bits = spans->survivors[i]; spans->level > 0 && bits; bits &= bits - 1)
            parents |= 1U << ((at.column + __builtin_ctz(bits)) >> spans->level);
        block->open[at.row >> spans->level] |= (uint16_t)parents;
    }
}

/* Of testing the phases of a span's survivors, together or one by one. */
static double first_test_time(const span_list *spans, int64_t span)
{
    const double apart = pxi_count_bits(spans->survivors[span]) * spans->group_time;
    return apart < spans->span_time ? apart : spans->span_time;
}

static float first_tests_time(const span_list *spans)
{
    double time = 0;
    for (int64_t i = 0; i < spans->count; i++)
        time += spans->survivors[i] ? first_test_time(spans, i) : 0;
    return (float)time;
}

/* Narrows the survivors by their quarters, where that pays. False if it tests none. */
static bool test_quarters(pxi_cascade *cascade, span_list *spans, double patience)
{
    const pxi_ladder *ladder = cascade->ladder;
    const pxi_needs *needs = pxi_needs_at(cascade, spans->level);
    const double each = pxi_span_quarters_time(ladder, spans->level);
    for (int i = 0; i < PXI_QUARTERS; i++)
        if (needs->quarters[i] <= -FLT_MAX)
            return false;
    int64_t count = 0, *chosen = spans->untested;
    for (int64_t i = 0; i < spans->count; i++) {
        chosen[count] = i;
        count += QUARTERS_SHARE * first_test_time(spans, i) > each;
    }
    if (count == 0 || (double)count * each > QUARTERS_SHARE * patience)
        return false;
    for (const int64_t *i = chosen; i < chosen + count; i++)
        spans->survivors[*i] = ladder->members->test_span_quarters(
            &ladder->levels[spans->level], spans->offsets[*i], needs, spans->survivors[*i]);
    cascade->time_spent += (double)count * each;
    return true;
}

static pxh_status descend_into_span(pxi_cascade *cascade, const pxi_block_state *block,
                                    const span_list *spans, int64_t span)
{
    const int level = spans->level;
    const int64_t column = ((int64_t)block->column << level) + spans->places[span].column;
    const int64_t row = ((int64_t)block->row << level) + spans->places[span].row;
    uint32_t groups = spans->survivors[span];
    if (first_test_time(spans, span) == spans->span_time) {
        groups = cascade->ladder->members->test_span_phases(
            &cascade->ladder->levels[level], spans->offsets[span], pxi_needs_at(cascade, level),
            (uint16_t)groups);
        cascade->time_spent += spans->span_time;
    }
    for (; groups && cascade->time_spent <= spans->deadline; groups &= groups - 1)
        PXI_TRY(pxi_descend(cascade, level, column + __builtin_ctz(groups), row));
    return PXH_OK;
}

/* A row of the coarsest groups is reported and closed whole, or not at all. `time_left` starts as
 * the time of the first tests, and so measures progress. */
static pxh_status descend_into_survivors(pxi_cascade *cascade, pxi_block_state *block,
                                         span_list *spans, double patience)
{
    const int level = spans->level;
    const double start = cascade->time_spent, all = block->time_left;
    double done = 0;
    for (int64_t i = 0; i < spans->count; i++) {
        if (spans->survivors[i]) {
            done += first_test_time(spans, i);
            spans->deadline = start + patience * (TRIAL_SHARE + done / all);
            PXI_TRY(descend_into_span(cascade, block, spans, i));
            if (cascade->time_spent > spans->deadline) {
                block->time_left = (float)((cascade->time_spent - start) * 1.5 * all / done);
                cascade->found.count = 0;
                return PXH_OK;
            }
        }
        if (i + 1 == spans->count ||
            spans->places[i + 1].row >> level != spans->places[i].row >> level) {
            block->open[spans->places[i].row >> level] = 0;
            if (cascade->found.count > 0)
                PXI_TRY(pxi_collect(cascade->ladder->collector, &cascade->found));
        }
    }
    block->time_left = 0;
    return PXH_OK;
}

pxh_status pxi_search_block(pxi_cascade *cascade, pxi_block_state *block, int level,
                            const pxi_fallback *fallback, pxi_arena *scratch)
{
    const pxi_ladder *ladder = cascade->ladder;
    span_list spans = start_spans(ladder, level);
    PXI_TRY(list_spans(ladder, block, &spans, scratch));
    if (ladder->surveys[level].is_done &&
        (double)spans.untested_count * pxi_span_time(ladder, level) > fallback->dense_time)
        return PXH_OK;
    block->level = level;
    block->threshold = pxi_pruning_threshold(ladder);
    PXI_TRY(test_groups(cascade, block, &spans, scratch));
    block->closeness = NULL; /* it lined up with the rows that were open */
    close_rejected(block, &spans);
    block->time_left = first_tests_time(&spans);
    if (block->time_left == 0)
        return PXH_OK;
    const double patience = pxi_fallback_time(ladder, block, level, fallback);
    if (test_quarters(cascade, &spans, patience)) {
        close_rejected(block, &spans);
        block->time_left = first_tests_time(&spans);
    }
    return block->time_left == 0 || block->time_left > patience
               ? PXH_OK
               : descend_into_survivors(cascade, block, &spans, patience);
}
