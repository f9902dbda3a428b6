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

pxh_status pxi_start_open_set(pxh_context *context, int64_t width, int64_t height,
                              pxi_open_set *open)
{
    enum { SIDE = PXI_MAX_CELL_SIDE };
    const pxh_rect box = {0, 0, pxi_divide_up(width, SIDE), pxi_divide_up(height, SIDE)};
    *open = (pxi_open_set){.isa = context->isa,
                           .width = width,
                           .height = height,
                           .side = SIDE,
                           .pitch = pitch_at(width, SIDE),
                           .box = box,
                           .count = INT64_MAX};
    int64_t spans = 0;
    for (int64_t side = SIDE; side >= 1; side /= 2)
        spans += pitch_at(width, side) * pxi_divide_up(height, side);
    PXI_TAKE(open->spans, &context->scratch, spans);
    PXI_TAKE(open->in_blocks, &context->scratch, block_count(open));
    memset(open->in_blocks, 1, sizeof *open->in_blocks * (size_t)block_count(open));
    memset(open->spans, 0xFF, sizeof *open->spans * (size_t)(open->pitch * box.height));
    for (int64_t y = 0; y < box.height; y++)
        trim_row(open, y);
    pxi_recount_open(open);
    return PXH_OK;
}

/* How many groups the set has after a split. Its last column and row may lack their second halves.
 */
static int64_t count_after_split(const pxi_open_set *open)
{
    const int64_t columns = pxi_divide_up(open->width, open->side / 2);
    const int64_t rows = pxi_divide_up(open->height, open->side / 2);
    const pxh_rect narrow = {columns / 2, 0, columns % 2, rows};
    const pxh_rect low = {0, rows / 2, columns, rows % 2};
    return 4 * open->count - 2 * pxi_count_open(open, narrow).groups -
           2 * pxi_count_open(open, low).groups +
           pxi_count_open(open, pxi_rect_intersect(narrow, low)).groups;
}

/* Each side's bits follow those of the side above it. */
static void split_once(pxi_open_set *open)
{
    const pxi_open_set coarse = *open;
    open->count = count_after_split(&coarse);
    open->span_count = pxi_spans_after_split(&coarse, 2);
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
    while (open->side > side)
        split_once(open);
}

pxi_open_count pxi_count_open(const pxi_open_set *open, pxh_rect groups)
{
    return PXI_KERNELS(open->isa, groups)
        ->count_open(open->spans, open->pitch, pxi_rect_intersect(groups, open->box));
}

void pxi_recount_open(pxi_open_set *open)
{
    const pxi_open_set before = *open;
    const int64_t side = open->side;
    int32_t *in_block = open->in_blocks;
    open->box = pxi_rect(0, 0, 0, 0);
    open->count = open->span_count = 0;
    for (int64_t y = 0; y < open->height; y += PXI_BLOCK_HEIGHT) {
        for (int64_t x = 0; x < open->width; x += PXI_BLOCK_WIDTH, in_block++) {
            if (*in_block == 0)
                continue;
            const pxi_open_count count =
                pxi_count_open(&before, pxi_rect(x / side, y / side, PXI_BLOCK_WIDTH / side,
                                                 PXI_BLOCK_HEIGHT / side));
            *in_block = (int32_t)(count.groups * side * side);
            open->count += count.groups;
            open->span_count += count.spans;
            open->box = count.groups > 0 ? pxi_rect_unite(open->box, count.box) : open->box;
        }
    }
    assert(open->count <= before.count);
}

void pxi_close_groups(pxi_open_set *open, pxh_rect groups)
{
    groups = pxi_rect_intersect(groups, open->box);
    for (int64_t y = groups.y; y < groups.y + groups.height; y++)
        pxi_clear_bits(pxi_span_at(open, 0, y), groups.x, groups.x + groups.width);
}

void pxi_sample_open(const pxi_open_set *open, int64_t count, pxh_rect *groups)
{
    const pxh_rect box = open->box;
    const bool is_full = open->count == box.width * box.height;
    for (int64_t i = 0; i < count; i++) {
        /* Steps of the golden ratio keep the samples from lining up. */
        const int64_t jitter = (i + 1) * 633 % 1024;
        const int64_t rank = (i * open->count + jitter * open->count / 1024) / count;
        groups[i] = is_full ? pxi_rect(box.x + rank % box.width, box.y + rank / box.width, 1, 1)
                            : pxi_rect(rank, 0, 1, 1);
    }
    if (!is_full)
        PXI_KERNELS(open->isa, groups)->find_open(open->spans, open->pitch, box, count, groups);
}
