#include "match/select/suppression.h"

#include <stdlib.h>

#include "core/memory.h"

enum { MOST_BUCKETS = 1 << 26, NEAR_CELLS = 9 };

struct pxi_kept_box {
    int32_t x, y;
    int32_t next; /* in its bucket, counted from 1 */
};

int64_t pxi_least_shared(int64_t area, double overlap)
{
    int64_t shared = (int64_t)(2 * (double)area * overlap / (1 + overlap) * (1 - 0x1p-40));
    while (shared <= area && !((double)shared / (double)(2 * area - shared) > overlap))
        shared++;
    return shared;
}

pxh_status pxi_suppression_start(pxi_suppression *suppression, int64_t width, int64_t height,
                                 double overlap, bool shares_no_suppressor, size_t most_kept)
{
    size_t buckets = 16;
    while (buckets < 4 * most_kept && buckets < MOST_BUCKETS)
        buckets *= 2;
    /* Overlapping boxes share more than 2 * overlap / (1 + overlap) of each side. */
    const double free_share = (1 - overlap) / (1 + overlap);
    const int64_t steps = shares_no_suppressor ? 2 : 1;
    *suppression = (pxi_suppression){
        .width = width,
        .height = height,
        .least_shared = pxi_least_shared(width * height, overlap),
        .shares_no_suppressor = shares_no_suppressor,
        .reach_x = steps * llround((double)width * free_share) + 1,
        .reach_y = steps * llround((double)height * free_share) + 1,
        .bucket_mask = buckets - 1,
    };
    suppression->kept =
        pxi_allocate(most_kept * sizeof *suppression->kept + buckets * sizeof(int32_t));
    if (!suppression->kept)
        return PXH_ERROR_MEMORY;
    suppression->buckets = memset(suppression->kept + most_kept, 0, buckets * sizeof(int32_t));
    return PXH_OK;
}

void pxi_suppression_end(pxi_suppression *suppression)
{
    pxi_free(suppression->kept);
}

static int32_t *bucket_at(const pxi_suppression *suppression, int64_t column, int64_t row)
{
    const uint64_t scattered_row = (uint64_t)row * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    return &suppression->buckets[(scattered_row + (uint64_t)column) & suppression->bucket_mask];
}

static bool conflict(const pxi_suppression *suppression, int64_t dx, int64_t dy)
{
    const int64_t shared =
        pxi_max(suppression->width - dx, 0) * pxi_max(suppression->height - dy, 0);
    return (dx < suppression->reach_x) & (dy < suppression->reach_y) &
           (suppression->shares_no_suppressor | (shared >= suppression->least_shared));
}

PXI_INLINE bool conflicts_with_kept(const pxi_suppression *suppression, int32_t number, int64_t x,
                                    int64_t y)
{
    const struct pxi_kept_box box = suppression->kept[number - 1];
    return conflict(suppression, llabs(box.x - x), llabs(box.y - y)) &&
           (!suppression->confirm ||
            suppression->confirm(suppression->argument, (size_t)number - 1));
}

bool pxi_is_suppressed_by(const pxi_suppression *suppression, int32_t number, int64_t x, int64_t y)
{
    return number > 0 && number <= suppression->kept_count &&
           conflicts_with_kept(suppression, number, x, y);
}

int32_t pxi_find_suppressor(const pxi_suppression *suppression, int64_t x, int64_t y)
{
    static const int steps[] = {0, -1, 1};
    const int64_t column = x / suppression->reach_x, row = y / suppression->reach_y;
    /* One list of the boxes nearby is quicker to walk than nine that may each be empty. */
    int32_t links[NEAR_CELLS + 1];
    int waiting = 0;
#pragma GCC unroll 9
    for (int near = NEAR_CELLS - 1; near >= 0; near--) {
        links[waiting] = *bucket_at(suppression, column + steps[near % 3], row + steps[near / 3]);
        waiting += links[waiting] != 0;
    }
    while (waiting > 0) {
        const int32_t number = links[waiting - 1];
        if (conflicts_with_kept(suppression, number, x, y))
            return number;
        links[waiting - 1] = suppression->kept[number - 1].next;
        waiting -= links[waiting - 1] == 0;
    }
    return 0;
}

bool pxi_suppression_keep(pxi_suppression *suppression, int64_t x, int64_t y)
{
    if (pxi_suppresses(suppression, x, y))
        return false;
    int32_t *bucket = bucket_at(suppression, x / suppression->reach_x, y / suppression->reach_y);
    suppression->kept[suppression->kept_count] =
        (struct pxi_kept_box){(int32_t)x, (int32_t)y, *bucket};
    *bucket = ++suppression->kept_count;
    return true;
}
