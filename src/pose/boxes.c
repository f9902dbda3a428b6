#include "pose/boxes.h"

/* Each cut adds at most one corner to a convex polygon; the rest is room for rounding. */
enum { MOST_CORNERS = 4 << 4 };

/* Twice the area of the triangle; positive if it runs clockwise as displayed. */
static double turn(pxh_point a, pxh_point b, pxh_point c)
{
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

double pxi_box_area(const pxh_point box[4])
{
    return fabs(turn(box[0], box[1], box[2]));
}

/* Cuts one box by each side of the other. */
double pxi_shared_area(const pxh_point a[4], const pxh_point b[4])
{
    pxh_point polygons[2][MOST_CORNERS];
    const double inward = turn(b[0], b[1], b[2]) < 0 ? -1 : 1;
    int count = 4;
    memcpy(polygons[0], a, 4 * sizeof *a);
    for (int side = 0; side < 4; side++) {
        const pxh_point *from = polygons[side % 2];
        pxh_point *to = polygons[1 - side % 2];
        int kept = 0;
        for (int i = 0; i < count; i++) {
            const pxh_point here = from[i], next = from[(i + 1) % count];
            const double depth = inward * turn(b[side], b[(side + 1) % 4], here);
            const double next_depth = inward * turn(b[side], b[(side + 1) % 4], next);
            if (depth >= 0)
                to[kept++] = here;
            if ((depth >= 0) != (next_depth >= 0)) {
                const double part = depth / (depth - next_depth);
                to[kept++] = (pxh_point){here.x + part * (next.x - here.x),
                                         here.y + part * (next.y - here.y)};
            }
        }
        count = kept;
    }
    double area = 0;
    for (int i = 2; i < count; i++)
        area += turn(polygons[0][0], polygons[0][i - 1], polygons[0][i]) / 2;
    return fabs(area);
}

void pxi_map_box(pxi_linear map, pxh_point centre, pxh_range u, pxh_range v, pxh_point box[4])
{
    for (int i = 0; i < 4; i++) {
        const pxh_point offset =
            pxi_apply(map, i == 1 || i == 2 ? u.high : u.low, i < 2 ? v.low : v.high);
        box[i] = (pxh_point){centre.x + offset.x, centre.y + offset.y};
    }
}

double pxi_visible_share(const pxh_point box[4], pxh_rect area)
{
    const pxh_range x = {(double)area.x - 0.5, (double)(area.x + area.width) - 0.5};
    const pxh_range y = {(double)area.y - 0.5, (double)(area.y + area.height) - 0.5};
    bool is_within = true;
    for (int i = 0; i < 4; i++)
        is_within &=
            box[i].x >= x.low && box[i].x <= x.high && box[i].y >= y.low && box[i].y <= y.high;
    if (is_within)
        return 1;
    const pxh_point outline[] = {
        {x.low, y.low}, {x.high, y.low}, {x.high, y.high}, {x.low, y.high}};
    return pxi_shared_area(box, outline) / pxi_box_area(box);
}
