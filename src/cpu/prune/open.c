/* Splitting, counting and sampling the open set. */
#include "cpu/prune/open.h"

#include <assert.h>

/* Splitting a row may write one span past its end. */
static int64_t pitch_at(int64_t width, int64_t side)
{
    return pxi_divide_up(width, side * PXI_SPAN) + 1;
}

static int64_t block_count(const pxi_open_set *open)
{
    return pxi_divide_up(open->width, PXI_BLOCK_WIDTH) *
           pxi_divide_up(open->height, PXI_BLOCK_HEIGHT);
}

void pxi_clear_bits(uint16_t *spans, int64_t from, int64_t to)
{
    if (from >= to)
        return;
    const int64_t first = from / PXI_SPAN, last = (to - 1) / PXI_SPAN;
    const uint32_t before = (1U << from % PXI_SPAN) - 1, after = ~1U << (to - 1) % PXI_SPAN;
    spans[first] &= (uint16_t)(first == last ? before | after : before);
    if (first == last)
        return;
    memset(spans + first + 1, 0, sizeof *spans * (size_t)(last - first - 1));
    spans[last] &= (uint16_t)after;
}

/* Clears the bits that follow the box in its last span. */
static void trim_row(const pxi_open_set *open, int64_t y)
{
    const int64_t end = open->box.x + open->box.width;
    pxi_clear_bits(pxi_span_at(open, 0, y), end, pxi_round_up(end, PXI_SPAN));
}

pxh_status pxi_start_open_set(pxi_arena *scratch, int64_t width, int64_t height, pxi_open_set *open)
{
    enum { SIDE = PXI_MAX_CELL_SIDE };
    const pxh_rect box = {0, 0, pxi_divide_up(width, SIDE), pxi_divide_up(height, SIDE)};
    *open = (pxi_open_set){.width = width,
                           .height = height,
                           .side = SIDE,
                           .pitch = pitch_at(width, SIDE),
                           .box = box,
                           .count = INT64_MAX};
    int64_t spans = 0;
    for (int64_t side = SIDE; side >= 1; side /= 2)
        spans += pitch_at(width, side) * pxi_divide_up(height, side);
    PXI_TAKE(open->spans, scratch, spans);
    PXI_TAKE(open->in_blocks, scratch, block_count(open));
    memset(open->spans, 0xFF, sizeof *open->spans * (size_t)(open->pitch * box.height));
    for (int64_t y = 0; y < box.height; y++)
        trim_row(open, y);
    pxi_recount_open(open);
    return PXH_OK;
}

/* Each side's bits follow those of the side above it. */
static void split_once(pxi_open_set *open)
{
    const pxi_open_set coarse = *open;
    open->side /= 2;
    open->spans += coarse.pitch * pxi_divide_up(open->height, coarse.side);
    open->pitch = pitch_at(open->width, open->side);
    open->box = pxi_open_box(&coarse, open->side);
    const int64_t spans = pxi_divide_up(coarse.box.width, PXI_SPAN);
    for (int64_t y = open->box.y; y < open->box.y + open->box.height; y += 2) {
        const uint16_t *restrict from = pxi_span_at(&coarse, coarse.box.x, y / 2);
        uint16_t *restrict to = pxi_span_at(open, open->box.x, y);
        for (int64_t i = 0; i < spans; i++) {
            const uint32_t bits = pxi_double_bits(from[i]);
            to[2 * i] = (uint16_t)bits;
            to[2 * i + 1] = (uint16_t)(bits >> PXI_SPAN);
        }
        trim_row(open, y);
        if (y + 1 < open->box.y + open->box.height)
            memcpy(to + open->pitch, to, sizeof *to * 2 * (size_t)spans);
    }
}

void pxi_split_groups(pxi_open_set *open, int32_t side)
{
    if (open->side <= side)
        return;
    const bool is_full = open->count == open->box.width * open->box.height;
    while (open->side > side)
        split_once(open);
    open->count = open->box.width * open->box.height;
    open->span_count = pxi_divide_up(open->box.width, PXI_SPAN) * open->box.height;
    if (!is_full)
        pxi_recount_open(open);
}

/* Counts the bits of the spans [first, end). Most runs of them are all clear or all set. */
PXI_INLINE pxi_open_count count_spans(const uint16_t *spans, int64_t first, int64_t end)
{
    const uint64_t low = 0x7FFF7FFF7FFF7FFF;
    pxi_open_count count = {0};
    int64_t i = first;
    for (; i + 4 <= end; i += 4) {
        uint64_t four = 0;
        memcpy(&four, spans + i, sizeof four);
        if (!four)
            continue;
        count.groups += ~four ? pxi_count_bits(four) : 64;
        const uint64_t are_open = ((((four & low) + low) | four) & ~low) >> 15;
        count.spans += (int64_t)(are_open * 0x0001000100010001 >> 48);
    }
    for (; i < end; i++) {
        count.groups += spans[i] ? pxi_count_bits(spans[i]) : 0;
        count.spans += spans[i] != 0;
    }
    return count;
}

/* The same for the bits [from, to). */
static pxi_open_count count_row(const uint16_t *spans, int64_t from, int64_t to)
{
    const int64_t first = from / PXI_SPAN, last = (to - 1) / PXI_SPAN;
    pxi_open_count count = count_spans(spans, first, last + 1);
    if (count.groups > 0)
        count.groups -=
            pxi_count_bits((uint64_t)(spans[first] & ((1U << from % PXI_SPAN) - 1)) << 32 |
                           (uint32_t)spans[last] >> ((to - 1) % PXI_SPAN + 1));
    return count;
}

pxi_open_count pxi_count_open(const pxi_open_set *open, pxh_rect groups)
{
    groups = pxi_rect_intersect(groups, open->box);
    pxi_open_count count = {0};
    for (int64_t y = groups.y; groups.width > 0 && y < groups.y + groups.height; y++) {
        const pxi_open_count row =
            count_row(pxi_span_at(open, 0, y), groups.x, groups.x + groups.width);
        count.groups += row.groups;
        count.spans += row.spans;
    }
    return count;
}

/* Adds a row's spans [first, end), of which the outer two are open, to the counts and the box. */
static void recount_row(pxi_open_set *open, int64_t y, int64_t first, int64_t end)
{
    const uint16_t *spans = pxi_span_at(open, 0, y);
    const int64_t side = open->side;
    const int shift = __builtin_ctzll(PXI_BLOCK_WIDTH / PXI_SPAN) - __builtin_ctzll((uint64_t)side);
    int32_t *blocks =
        open->in_blocks + y * side / PXI_BLOCK_HEIGHT * pxi_divide_up(open->width, PXI_BLOCK_WIDTH);
    for (int64_t block = first >> shift; block << shift < end; block++) {
        const pxi_open_count count =
            count_spans(spans, pxi_max(first, block << shift), pxi_min(end, (block + 1) << shift));
        blocks[block] += (int32_t)(count.groups * side * side);
        open->count += count.groups;
        open->span_count += count.spans;
    }
    const int64_t width = (end - 1 - first) * PXI_SPAN + 32 - __builtin_clz(spans[end - 1]);
    open->box = pxi_rect_unite(open->box, pxi_rect(first * PXI_SPAN, y, width, 1));
}

PXI_INLINE bool are_clear(const uint16_t *four)
{
    uint64_t bits = 0;
    memcpy(&bits, four, sizeof bits);
    return !bits;
}

void pxi_recount_open(pxi_open_set *open)
{
    const pxi_open_set before = *open;
    const pxh_rect box = before.box;
    open->box = pxi_rect(0, 0, 0, 0);
    open->count = open->span_count = 0;
    memset(open->in_blocks, 0, sizeof *open->in_blocks * (size_t)block_count(open));
    for (int64_t y = box.y; y < box.y + box.height; y++) {
        const uint16_t *spans = pxi_span_at(open, 0, y);
        int64_t first = box.x / PXI_SPAN, end = pxi_divide_up(box.x + box.width, PXI_SPAN);
        while (first + 4 <= end && are_clear(spans + first))
            first += 4;
        while (first < end && !spans[first])
            first++;
        while (first + 4 <= end && are_clear(spans + end - 4))
            end -= 4;
        while (first < end && !spans[end - 1])
            end--;
        if (first < end)
            recount_row(open, y, first, end);
    }
    assert(open->count <= before.count);
    assert(open->box.x + open->box.width <= box.x + box.width);
}

void pxi_close_groups(pxi_open_set *open, pxh_rect groups)
{
    groups = pxi_rect_intersect(groups, open->box);
    for (int64_t y = groups.y; y < groups.y + groups.height; y++)
        pxi_clear_bits(pxi_span_at(open, 0, y), groups.x, groups.x + groups.width);
}

/* The column of the row's open group number `rank`. */
static int64_t find_bit(const uint16_t *spans, int64_t from, int64_t rank)
{
    int64_t span = from / PXI_SPAN;
    for (; pxi_count_bits(spans[span]) <= rank; span++)
        rank -= pxi_count_bits(spans[span]);
    uint32_t bits = spans[span];
    for (; rank > 0; rank--)
        bits &= bits - 1;
    return span * PXI_SPAN + __builtin_ctz(bits);
}

void pxi_sample_open(const pxi_open_set *open, int64_t count, pxh_rect *groups)
{
    const pxh_rect box = open->box;
    const bool is_full = open->count == box.width * box.height;
    int64_t y = box.y - 1, before = 0, in_row = 0;
    for (int64_t i = 0; i < count; i++) {
        /* Steps of the golden ratio keep the samples from lining up. */
        const int64_t jitter = (i + 1) * 633 % 1024;
        const int64_t rank = (i * open->count + jitter * open->count / 1024) / count;
        while (before + in_row <= rank) {
            before += in_row;
            y++;
            in_row = is_full ? box.width
                             : count_row(pxi_span_at(open, 0, y), box.x, box.x + box.width).groups;
        }
        groups[i] = pxi_rect(find_bit(pxi_span_at(open, 0, y), box.x, rank - before), y, 1, 1);
    }
}
