#include "pose/support.h"

/* Chance seldom reaches this score, so such a vector may differ from all around it. */
#define SURE_SCORE 0.8

/* Movements may differ by this share of the step; a patch under more strain loses its peak. */
#define MOST_STRAIN 0.125

static bool is_supported(const pxh_vector *vectors, pxh_rect grid, int64_t x, int64_t y,
                         double tolerance)
{
    const pxh_vector *own = &vectors[y * grid.width + x];
    int measured = 0, agreeing = 0;
    for (int near = 0; near < 9; near++) {
        const int64_t column = x + near % 3 - 1, row = y + near / 3 - 1;
        if (near == 4 || !pxi_rect_contains(grid, column, row))
            continue;
        const pxh_vector *other = &vectors[row * grid.width + column];
        const double dx = other->dx - own->dx, dy = other->dy - own->dy;
        measured += !isnan(dx);
        agreeing += dx * dx + dy * dy <= tolerance * tolerance;
    }
    return 2 * agreeing >= measured;
}

void pxi_flag_unsupported(pxh_vector *vectors, int64_t columns, int64_t rows, int64_t step)
{
    const double tolerance = fmax(1, MOST_STRAIN * (double)step);
    for (int64_t i = 0; i < columns * rows; i++)
        if (!vectors[i].flags && vectors[i].score < SURE_SCORE &&
            !is_supported(vectors, pxi_rect(0, 0, columns, rows), i % columns, i / columns,
                          tolerance))
            vectors[i].flags = PXH_TRACK_AMBIGUOUS;
}
