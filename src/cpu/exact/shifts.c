/* The table of shifts, likeliest first, and the comparison of two areas. */
#include "cpu/exact/shifts.h"

const pxi_shift pxi_shifts[] = {{0, -1}, {-1, 0},  {-1, -1}, {1, -1}, {0, -2}, {-2, 0}, {-2, -1},
                                {2, -1}, {-1, -2}, {1, -2},  {0, -3}, {-3, 0}, {0, -4}, {-4, 0},
                                {0, -5}, {-5, 0},  {0, -6},  {-6, 0}, {0, -7}, {0, -8}, {-8, 0}};

bool pxi_area_repeats(const pxh_image *packed, pxh_rect area, pxi_shift by)
{
    const size_t bytes = (size_t)pxi_bytes_spanned(packed, area.width);
    for (int64_t y = area.y + area.height - 1; y >= area.y; y--)
        if (memcmp(pxi_pixel_at(packed, area.x, y), pxi_pixel_at(packed, area.x + by.x, y + by.y),
                   bytes) != 0)
            return false;
    return true;
}
