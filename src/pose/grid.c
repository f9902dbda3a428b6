#include "pose/grid.h"

#include "core/memory.h"

pxh_status pxi_make_grid(size_t count, double reach, pxi_grid *grid)
{
    size_t buckets = 16;
    while (buckets < 2 * count)
        buckets *= 2;
    *grid = (pxi_grid){.per_reach = 1 / reach, .bucket_mask = buckets - 1};
    grid->first = pxi_allocate((buckets + count) * sizeof *grid->first);
    if (!grid->first)
        return PXH_ERROR_MEMORY;
    grid->next = grid->first + buckets;
    memset(grid->first, -1, buckets * sizeof *grid->first);
    return PXH_OK;
}

void pxi_free_grid(pxi_grid *grid)
{
    pxi_free(grid->first);
}

static int64_t square_of(const pxi_grid *grid, double coordinate)
{
    return (int64_t)floor(coordinate * grid->per_reach);
}

static int32_t *bucket_at(const pxi_grid *grid, int64_t column, int64_t row)
{
    const uint64_t scattered_row = (uint64_t)row * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    return &grid->first[(scattered_row + (uint64_t)column) & grid->bucket_mask];
}

void pxi_grid_add(pxi_grid *grid, size_t point, double x, double y)
{
    int32_t *first = bucket_at(grid, square_of(grid, x), square_of(grid, y));
    grid->next[point] = *first;
    *first = (int32_t)point;
}

bool pxi_grid_any(const pxi_grid *grid, double x, double y,
                  bool (*test)(const void *argument, size_t point), const void *argument)
{
    static const int steps[] = {0, -1, 1};
    const int64_t column = square_of(grid, x), row = square_of(grid, y);
    for (int near = 0; near < 9; near++) {
        int32_t point = *bucket_at(grid, column + steps[near % 3], row + steps[near / 3]);
        for (; point >= 0; point = grid->next[point])
            if (test(argument, (size_t)point))
                return true;
    }
    return false;
}
