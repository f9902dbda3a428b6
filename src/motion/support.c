#include "motion/support.h"

#include "motion/motion.h"

/* Movements may differ by this share of their distance; a patch under more strain loses its peak.
 */
#define MOST_STRAIN 0.125

typedef struct poll {
    int measured, agreeing;
} poll;

bool pxi_awaits_witnesses(const pxh_vector *vector)
{
    return vector->flags & (PXI_TRACK_WEAK | PXI_TRACK_LIKE_CHANCE);
}

/* Patches this far apart share too little content to share a chance peak. */
static int64_t witness_distance(int64_t window)
{
    return window / 2;
}

pxh_point pxi_witness_point(const pxh_vector *vector, int number, int64_t window)
{
    const double distance = (double)witness_distance(window);
    return (pxh_point){vector->x + (number & 1 ? distance : -distance),
                       vector->y + (number & 2 ? distance : -distance)};
}

static void hear(const pxh_vector *own, const pxh_vector *witness, int64_t distance, poll *votes)
{
    const double strained = MOST_STRAIN * (double)distance, most = strained > 1 ? strained : 1;
    const double dx = witness->dx - own->dx, dy = witness->dy - own->dy;
    votes->measured += !isnan(dx);
    votes->agreeing += dx * dx + dy * dy <= most * most;
}

static void settle(pxh_vector *vector, poll votes)
{
    const bool stands = votes.measured > 0 ? 2 * votes.agreeing >= votes.measured
                                           : !(vector->flags & PXI_TRACK_LIKE_CHANCE);
    vector->flags = stands ? 0 : PXH_TRACK_AMBIGUOUS;
}

void pxi_settle_point(pxh_vector *vector, const pxh_vector witnesses[PXI_WITNESSES], int64_t window)
{
    poll votes = {0, 0};
    for (int i = 0; i < PXI_WITNESSES; i++)
        hear(vector, &witnesses[i], witness_distance(window), &votes);
    settle(vector, votes);
}

void pxi_settle_grid(pxh_vector *vectors, int64_t columns, int64_t rows, int64_t window,
                     int64_t step)
{
    const int64_t apart = pxi_divide_up(witness_distance(window), step);
    for (int64_t i = 0; i < columns * rows; i++) {
        if (!pxi_awaits_witnesses(&vectors[i]))
            continue;
        poll votes = {0, 0};
        for (int near = 0; near < 9; near++) {
            const int64_t x = i % columns + (near % 3 - 1) * apart;
            const int64_t y = i / columns + (near / 3 - 1) * apart;
            if (near != 4 && pxi_rect_contains(pxi_rect(0, 0, columns, rows), x, y))
                hear(&vectors[i], &vectors[y * columns + x], apart * step, &votes);
        }
        settle(&vectors[i], votes);
    }
}
