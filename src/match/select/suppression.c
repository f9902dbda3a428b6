#include "match/select/suppression.h"

#include <stdlib.h>

#include "core/memory.h"

enum { MOST_BUCKETS = 1 << 26, NEAR_CELLS = 9 };

struct pxi_kept_box {
    int32_t x, y;
    int32_t next; /* in its bucket, counted from 1 */
};

pxh_status pxi_spacing_start(pxi_spacing *spacing, int64_t width, int64_t height, double overlap,
                             bool shares_no_suppressor, size_t most_kept)
{
    size_t buckets = 16;
    while (buckets < 4 * most_kept && buckets < MOST_BUCKETS)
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
    const int64_t shared = pxi_max(spacing->width - dx, 0) * pxi_max(spacing->height - dy, 0);
    const int64_t either = 2 * spacing->width * spacing->height - shared;
    return (dx < spacing->reach_x) & (dy < spacing->reach_y) &
           (spacing->shares_no_suppressor | ((double)shared / (double)either > spacing->overlap));
}

bool pxi_spacing_keep(pxi_spacing *spacing, int64_t x, int64_t y)
{
    static const int steps[] = {0, -1, 1};
    const int64_t column = x / spacing->reach_x, row = y / spacing->reach_y;
    /* One list of the boxes nearby is quicker to walk than nine that may each be empty. */
    int32_t links[NEAR_CELLS + 1];
    int waiting = 0;
#pragma GCC unroll 9
    for (int near = NEAR_CELLS - 1; near >= 0; near--) {
        links[waiting] = *bucket_at(spacing, column + steps[near % 3], row + steps[near / 3]);
        waiting += links[waiting] != 0;
    }
    while (waiting > 0) {
        const struct pxi_kept_box box = spacing->kept[links[waiting - 1] - 1];
        if (conflict(spacing, llabs(box.x - x), llabs(box.y - y)))
            return false;
        links[waiting - 1] = box.next;
        waiting -= box.next == 0;
    }
    int32_t *bucket = bucket_at(spacing, column, row);
    spacing->kept[spacing->kept_count] = (struct pxi_kept_box){(int32_t)x, (int32_t)y, *bucket};
    *bucket = ++spacing->kept_count;
    return true;
}
