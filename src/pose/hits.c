#include "pose/hits.h"

#include <stdlib.h>

#include "match/select/suppression.h"
#include "pose/boxes.h"

/* Hits whose corners all lie this close are one, whatever overlap is allowed. */
#define SAME_POSE_PIXELS 1.0

/* About this many of a mask's pixels are tried when two hits are compared. */
enum { MASK_SAMPLES = 2048 };

static double degrees_of(const pxi_ranges *ranges, double radians)
{
    const pxh_range range = ranges->angle;
    double degrees = radians * (180 / PXI_PI);
    if (range.high - range.low < 360) {
        const double middle = (range.low + range.high) / 2;
        degrees = pxi_clip(degrees - 360 * round((degrees - middle) / 360), range);
    }
    if (ranges->angle_step > 0)
        degrees =
            range.low + ranges->angle_step * round((degrees - range.low) / ranges->angle_step);
    degrees = remainder(degrees, 360);
    return degrees == -180 ? 180 : degrees + 0.0;
}

pxi_linear pxi_hit_linear(const pxh_hit *hit)
{
    double cosine = cos(hit->angle * (PXI_PI / 180)), sine = sin(hit->angle * (PXI_PI / 180));
    if (fmod(hit->angle, 90) == 0) {
        cosine = round(cosine);
        sine = round(sine);
    }
    return pxi_make_linear(cosine, sine, hit->scale, hit->stretch, hit->mirrored);
}

void pxi_set_hit_pose(pxh_hit *hit, const pxh_template *templ, pxi_pose pose)
{
    const double u = (double)templ->width / 2, v = (double)templ->height / 2;
    hit->center = (pxh_point){pose.x, pose.y};
    hit->angle = degrees_of(&templ->ranges, pose.angle);
    hit->scale = pxi_clip(exp(pose.log_scale), templ->ranges.scale);
    hit->stretch = pxi_clip(exp(pose.log_stretch), templ->ranges.stretch);
    hit->mirrored = pose.mirrored;
    const pxi_linear map = pxi_hit_linear(hit);
    pxi_map_box(map, hit->center, (pxh_range){-u, u}, (pxh_range){-v, v}, hit->corners);
    hit->width = llround(2 * (fabs(map.xu) * u + fabs(map.xv) * v));
    hit->height = llround(2 * (fabs(map.yu) * u + fabs(map.yv) * v));
    hit->x = llround(pose.x - (double)(hit->width - 1) / 2);
    hit->y = llround(pose.y - (double)(hit->height - 1) / 2);
}

/* Whether a pixel of the mask lies within a pixel of (x, y). The slack keeps two readings of one
 * thin line together. */
static bool is_near_mask(const pxh_template *templ, double x, double y)
{
    const int64_t left = (int64_t)floor(x), top = (int64_t)floor(y);
    const pxh_rect box = {0, 0, templ->width, templ->height};
    for (int64_t row = top; row <= top + 1; row++)
        for (int64_t column = left; column <= left + 1; column++)
            if (pxi_rect_contains(box, column, row) &&
                templ->pattern.mask[row * box.width + column])
                return true;
    return false;
}

double pxi_shared_pixels(const pxh_template *templ, const pxh_hit *smaller, const pxh_hit *larger)
{
    const double of_box =
        pxi_shared_area(smaller->corners, larger->corners) / pxi_box_area(smaller->corners);
    if (!templ->pattern.mask || !(of_box > 0))
        return fmin(of_box, 1);

    const pxi_linear out = pxi_hit_linear(smaller), back = pxi_invert(pxi_hit_linear(larger));
    const pxh_point middle = {(double)(templ->width - 1) / 2, (double)(templ->height - 1) / 2};
    const int64_t stride = templ->pattern.scoring.pixels / MASK_SAMPLES + 1;
    int64_t seen = 0, tried = 0, shared = 0;
    for (int64_t y = 0; y < templ->height; y++)
        for (int64_t x = 0; x < templ->width; x++) {
            if (!templ->pattern.mask[y * templ->width + x] || seen++ < tried * stride)
                continue;
            const pxh_point offset = pxi_apply(out, (double)x - middle.x, (double)y - middle.y);
            const pxh_point there = pxi_apply(back, offset.x + smaller->center.x - larger->center.x,
                                              offset.y + smaller->center.y - larger->center.y);
            shared += is_near_mask(templ, there.x + middle.x, there.y + middle.y);
            tried++;
        }
    return (double)shared / (double)tried;
}

/* The order of upright hits, and then one that leaves no tie. */
static int compare_poses(const pxh_hit *a, const pxh_hit *b, double sign)
{
    const double keys[][2] = {
        {sign * b->score, sign * a->score},
        {a->difference, b->difference},
        {(double)a->y, (double)b->y},
        {(double)a->x, (double)b->x},
        {a->mirrored, b->mirrored},
        {fabs(a->angle), fabs(b->angle)},
        {a->angle, b->angle},
        {a->scale, b->scale},
        {a->stretch, b->stretch},
        {a->center.y, b->center.y},
        {a->center.x, b->center.x},
    };
    for (size_t i = 0; i < PXI_LENGTH(keys); i++)
        if (keys[i][0] < keys[i][1] || keys[i][0] > keys[i][1])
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

static double distance(pxh_point a, pxh_point b)
{
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static double diagonal(const pxh_hit *hit)
{
    return distance(hit->corners[0], hit->corners[2]);
}

typedef struct comparison {
    const pxh_template *templ;
    pxi_shared_support shared;
    double overlap;
    const pxh_hit *kept, *next;
} comparison;

static bool is_duplicate(const void *argument, size_t index)
{
    const comparison *pair = argument;
    const pxh_hit *a = &pair->kept[index], *b = pair->next;
    if (2 * distance(a->center, b->center) > diagonal(a) + diagonal(b))
        return false;
    bool is_same = true;
    for (int i = 0; i < 4; i++)
        is_same &= distance(a->corners[i], b->corners[i]) < SAME_POSE_PIXELS;
    if (is_same || pair->overlap >= 1)
        return is_same;
    const double shared = pxi_box_area(a->corners) < pxi_box_area(b->corners)
                              ? pair->shared(pair->templ, a, b)
                              : pair->shared(pair->templ, b, a);
    return shared / (2 - shared) > pair->overlap;
}

pxh_status pxi_select_poses(const pxh_template *templ, pxi_shared_support shared,
                            const pxh_find_options *options, pxh_hits *hits)
{
    if (hits->count < 2)
        return PXH_OK;
    qsort(hits->items, hits->count, sizeof *hits->items,
          pxi_lower_is_better(templ->pattern.scoring.method) ? compare_lower_first
                                                             : compare_higher_first);
    double longest = 0;
    for (size_t i = 0; i < hits->count; i++)
        longest = fmax(longest, diagonal(&hits->items[i]));
    const int64_t side = (int64_t)longest + 2;
    comparison pair = {templ, shared, options->overlap, hits->items, NULL};
    pxi_suppression suppression;
    PXI_TRY(pxi_suppression_start(&suppression, side, side, 0, false, hits->count));
    suppression.confirm = is_duplicate;
    suppression.argument = &pair;
    const size_t limit = options->limit ? (size_t)options->limit : hits->count;
    size_t kept = 0;
    for (size_t i = 0; i < hits->count && kept < limit; i++) {
        pair.next = &hits->items[i];
        if (pxi_suppression_keep(&suppression, llround(pair.next->center.x),
                                 llround(pair.next->center.y)))
            hits->items[kept++] = hits->items[i];
    }
    hits->count = kept;
    pxi_suppression_end(&suppression);
    return PXH_OK;
}
