#include "cpu/prune/blocks.h"

/* A finer level's test also leaves survivors to descend into. */
#define FINER_TESTS_PER_SEARCH 1.3

void pxi_open_block(const pxi_ladder *ladder, int64_t column, int64_t row, pxi_block_state *block)
{
    const int64_t columns = pxi_divide_up(ladder->positions.width, ladder->side);
    const int64_t rows = pxi_divide_up(ladder->positions.height, ladder->side);
    *block =
        (pxi_block_state){.column = (int32_t)column, .row = (int32_t)row, .time_left = INFINITY};
    for (int64_t y = 0; y < pxi_min(PXI_SPAN, rows - row); y++)
        block->open[y] = pxi_low_bits(columns - column);
}

pxh_rect pxi_open_positions(const pxi_ladder *ladder, const pxi_block_state *block)
{
    uint32_t columns = 0, rows = 0;
    for (int y = 0; y < PXI_SPAN; y++) {
        columns |= block->open[y];
        rows |= (uint32_t)(block->open[y] != 0) << y;
    }
    if (!rows)
        return pxi_rect(0, 0, 0, 0);
    const int64_t side = ladder->side, left = __builtin_ctz(columns), top = __builtin_ctz(rows);
    return pxi_rect_intersect(ladder->positions,
                              pxi_rect((block->column + left) * side, (block->row + top) * side,
                                       (32 - __builtin_clz(columns) - left) * side,
                                       (32 - __builtin_clz(rows) - top) * side));
}

void pxi_measure_block(const pxi_ladder *ladder, const pxi_block_state *block, float *closeness)
{
    int64_t spans[PXI_SPAN], rows = 0;
    for (; rows < PXI_SPAN && block->open[rows]; rows++)
        spans[rows] = (block->row + rows) * ladder->levels[0].pitch + block->column;
    ladder->groups->measure_spans(&ladder->levels[0], spans, rows, closeness);
    for (int64_t y = 0; y < PXI_SPAN; y++)
        for (uint32_t closed = (uint16_t)~block->open[y]; closed; closed &= closed - 1)
            closeness[y * PXI_SPAN + __builtin_ctz(closed)] = -INFINITY;
}

double pxi_measuring_time(const pxi_ladder *ladder, const pxi_block_state *block, int level)
{
    int64_t spans = 0;
    static const uint16_t first_of_each_span[PXI_MAX_LEVELS] = {1, 0x101, 0x1111, 0x5555, 0xFFFF};
    for (int y = 0; y < PXI_SPAN; y++) {
        uint32_t any = block->open[y];
        for (int distance = 1; distance < PXI_SPAN >> level; distance *= 2)
            any |= any >> distance;
        spans += pxi_count_bits(any & first_of_each_span[level]);
    }
    return (double)(spans << level) * pxi_span_time(ladder, level);
}

double pxi_fallback_time(const pxi_ladder *ladder, const pxi_block_state *block, int level,
                         const pxi_fallback *fallback)
{
    /* A scan takes whole runs of positions, and has a table to build. */
    int rows = 0;
    for (int y = 0; y < PXI_SPAN; y++)
        rows += block->open[y] != 0;
    const double scan = fallback->scan_time * PXI_SPAN * (0.8 * rows + 0.2 * PXI_SPAN);
    const double finer = fallback->may_go_finer
                             ? FINER_TESTS_PER_SEARCH * pxi_measuring_time(ladder, block, level + 1)
                             : INFINITY;
    return fmin(fmin(fallback->dense_time, scan),
                fmin(finer, FINER_TESTS_PER_SEARCH * fallback->survey_time));
}
