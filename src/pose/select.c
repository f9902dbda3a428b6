/* Ordering hits with poses, and suppression among their rotated boxes. */
#include <stdlib.h>

#include "pose/boxes.h"
#include "pose/grid.h"
#include "pose/matcher.h"

/* Hits whose corners all lie this close are one, whatever overlap is allowed. */
#define SAME_POSE_PIXELS 1.0

/* The order of upright hits, and then one that leaves no tie. */
static int compare_poses(const pxh_hit *a, const pxh_hit *b, double sign)
{
    const double keys[][2] = {
        {sign * b->score, sign * a->score},
        {a->difference, b->difference},
        {(double)a->y, (double)b->y},
        {(double)a->x, (double)b->x},
        {fabs(a->angle), fabs(b->angle)},
        {a->angle, b->angle},
        {a->scale, b->scale},
        {a->center.y, b->center.y},
        {a->center.x, b->center.x},
    };
    for (size_t i = 0; i < PXI_LENGTH(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static int compare_higher_first(const void *a, const void *b)
{
    return compare_poses(a, b, 1);
}

static int compare_lower_first(const void *a, const void *b)
{
    return compare_poses(a, b, -1);
}

static double squared_distance(pxh_point a, pxh_point b)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

static double diagonal(const pxh_hit *hit)
{
    return sqrt(squared_distance(hit->corners[0], hit->corners[2]));
}

typedef struct contest {
    const pxh_hit *kept, *challenger;
    double overlap;
} contest;

static bool suppresses(const void *argument, size_t index)
{
    const contest *held = argument;
    const pxh_hit *a = &held->kept[index], *b = held->challenger;
    if (2 * sqrt(squared_distance(a->center, b->center)) > diagonal(a) + diagonal(b))
        return false;
    if (squared_distance(a->corners[0], b->corners[0]) < SAME_POSE_PIXELS &&
        squared_distance(a->corners[2], b->corners[2]) < SAME_POSE_PIXELS)
        return true;
    const double shared = pxi_shared_area(a->corners, b->corners);
    const double either = pxi_box_area(a->corners) + pxi_box_area(b->corners) - shared;
    return held->overlap < 1 && shared / either > held->overlap;
}

pxh_status pxi_select_poses(pxh_hits *hits, pxh_method method, double overlap, int64_t limit)
{
    if (hits->count < 2)
        return PXH_OK;
    qsort(hits->items, hits->count, sizeof *hits->items,
          pxi_lower_is_better(method) ? compare_lower_first : compare_higher_first);
    double reach = 1;
    for (size_t i = 0; i < hits->count; i++)
        reach = fmax(reach, diagonal(&hits->items[i]));
    pxi_grid grid;
    PXI_TRY(pxi_make_grid(hits->count, reach, &grid));
    size_t kept = 0;
    for (size_t i = 0; i < hits->count && (!limit || kept < (size_t)limit); i++) {
        const contest held = {hits->items, &hits->items[i], overlap};
        const pxh_point center = hits->items[i].center;
        if (pxi_grid_any(&grid, center.x, center.y, suppresses, &held))
            continue;
        pxi_grid_add(&grid, kept, center.x, center.y);
        hits->items[kept++] = hits->items[i];
    }
    hits->count = kept;
    pxi_free_grid(&grid);
    return PXH_OK;
}
