#include "match/spacing.h"

#include <stdlib.h>

#include "core/memory.h"

struct pxi_kept_box {
    int64_t x, y;
    int32_t next; /* in its bucket, counted from 1 */
};

pxh_status pxi_spacing_start(pxi_spacing *spacing, int64_t width, int64_t height, double overlap,
                             bool shares_no_suppressor, size_t most_kept)
{
    size_t buckets = 16;
    while (buckets < most_kept)
        buckets *= 2;
    /* Overlapping boxes share more than 2 * overlap / (1 + overlap) of each side. */
    const double free_share = (1 - overlap) / (1 + overlap);
    const int64_t steps = shares_no_suppressor ? 2 : 1;
    *spacing = (pxi_spacing){
        .width = width,
        .height = height,
        .overlap = overlap,
        .shares_no_suppressor = shares_no_suppressor,
        .reach_x = steps * llround((double)width * free_share) + 1,
        .reach_y = steps * llround((double)height * free_share) + 1,
        .bucket_mask = buckets - 1,
    };
    spacing->kept = pxi_allocate(most_kept * sizeof *spacing->kept + buckets * sizeof(int32_t));
    if (!spacing->kept)
        return PXH_ERROR_MEMORY;
    spacing->buckets = memset(spacing->kept + most_kept, 0, buckets * sizeof(int32_t));
    return PXH_OK;
}

void pxi_spacing_end(pxi_spacing *spacing)
{
    pxi_free(spacing->kept);
}

static int32_t *bucket_at(const pxi_spacing *spacing, int64_t column, int64_t row)
{
    const uint64_t scattered_row = (uint64_t)row * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    return &spacing->buckets[(scattered_row + (uint64_t)column) & spacing->bucket_mask];
}

static bool conflict(const pxi_spacing *spacing, int64_t dx, int64_t dy)
{
    if (dx >= spacing->reach_x || dy >= spacing->reach_y)
        return false;
    const int64_t shared = pxi_max(spacing->width - dx, 0) * pxi_max(spacing->height - dy, 0);
    const int64_t either = 2 * spacing->width * spacing->height - shared;
    return spacing->shares_no_suppressor || (double)shared / (double)either > spacing->overlap;
}

bool pxi_spacing_keep(pxi_spacing *spacing, int64_t x, int64_t y)
{
    static const int steps[] = {0, -1, 1};
    const int64_t column = x / spacing->reach_x, row = y / spacing->reach_y;
    for (int near = 0; near < 9; near++) {
        int32_t link = *bucket_at(spacing, column + steps[near % 3], row + steps[near / 3]);
        for (; link; link = spacing->kept[link - 1].next)
            if (conflict(spacing, llabs(spacing->kept[link - 1].x - x),
                         llabs(spacing->kept[link - 1].y - y)))
                return false;
    }
    int32_t *bucket = bucket_at(spacing, column, row);
    spacing->kept[spacing->kept_count] = (struct pxi_kept_box){x, y, *bucket};
    *bucket = ++spacing->kept_count;
    return true;
}
