#include "pose/refine/ranking.h"

#include "core/context.h"

enum { LANES = 4, STEPS_PER_PIXEL = 256, RANKED_PER_POLL = 1 << 14 };

/* Added to the log stretch of a mirror image, which puts it beyond any finite turn. */
#define MIRROR_DISTANCE 16.0F

typedef float reals __attribute__((vector_size(LANES * 4), aligned(4), may_alias));
typedef int32_t wholes __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

/* A hypothesis, packed. Distances are in whole steps, so that they do not depend on the origin. */
typedef struct entrant {
    int64_t x, y;
    float angle, log_scale, aspect, score, most_turn, most_growth, lead;
    int32_t reach, tolerated;
} entrant;

/* The rivals, sorted into squares in reading order. Arrays have LANES to spare. */
typedef struct roster {
    int64_t left, top, columns, rows;
    int shift;       /* a square's side is 2 to this power */
    int32_t *starts; /* of each square, and the end of the last */
    int32_t *x, *y;
    float *angle, *log_scale, *aspect, *score;
} roster;

static entrant enter(const pxi_hypothesis *hypothesis, pxi_rivalry terms)
{
    const pxi_pose pose = hypothesis->pose;
    return (entrant){(int64_t)(pose.x * STEPS_PER_PIXEL),
                     (int64_t)(pose.y * STEPS_PER_PIXEL),
                     (float)pose.angle,
                     (float)pose.log_scale,
                     (float)pose.log_stretch + (pose.mirrored ? MIRROR_DISTANCE : 0),
                     hypothesis->score,
                     (float)terms.turn,
                     (float)terms.growth,
                     terms.lead,
                     (int32_t)pxi_min((int64_t)(terms.reach * STEPS_PER_PIXEL), INT32_MAX / 4),
                     terms.tolerated};
}

/* Squares are about as wide as the reach, and no more numerous than the entrants. Gives the least
 * score of those that are judged, which a rival must beat to matter. */
static float lay_out(const entrant *entrants, size_t count, roster *list)
{
    int64_t left = INT64_MAX, top = INT64_MAX, right = INT64_MIN, bottom = INT64_MIN, reach = 0;
    float least = INFINITY;
    for (const entrant *one = entrants; one < entrants + count; one++) {
        left = pxi_min(left, one->x);
        top = pxi_min(top, one->y);
        right = pxi_max(right, one->x);
        bottom = pxi_max(bottom, one->y);
        reach = pxi_max(reach, one->reach);
        least = one->tolerated != PXI_UNJUDGED && one->score < least ? one->score : least;
    }
    *list = (roster){.left = left, .top = top};
    do {
        list->shift++;
        list->columns = ((right - left) >> list->shift) + 1;
        list->rows = ((bottom - top) >> list->shift) + 1;
    } while (INT64_C(1) << list->shift < reach ||
             (double)list->columns * (double)list->rows > (double)count);
    return least;
}

static int64_t column_of(const roster *list, int64_t x)
{
    return pxi_min(pxi_max(x - list->left, 0) >> list->shift, list->columns - 1);
}

static int64_t row_of(const roster *list, int64_t y)
{
    return pxi_min(pxi_max(y - list->top, 0) >> list->shift, list->rows - 1);
}

static int32_t *square_of(const roster *list, const entrant *one)
{
    return &list->starts[row_of(list, one->y) * list->columns + column_of(list, one->x)];
}

static pxh_status make_roster(pxi_arena *scratch, const entrant *entrants, size_t count,
                              roster *list)
{
    const float least = lay_out(entrants, count, list);
    const size_t squares = (size_t)(list->columns * list->rows), room = count + LANES;
    PXI_TAKE(list->starts, scratch, squares + 1);
    PXI_TAKE(list->x, scratch, 2 * room);
    PXI_TAKE(list->angle, scratch, 4 * room);
    memset(list->starts, 0, (squares + 1) * sizeof *list->starts);
    list->y = (int32_t *)memset(list->x, 0, 2 * room * sizeof *list->x) + room;
    list->log_scale = (float *)memset(list->angle, 0, 4 * room * sizeof *list->angle) + room;
    list->aspect = list->log_scale + room;
    list->score = list->aspect + room;
    for (const entrant *one = entrants; one < entrants + count; one++)
        *square_of(list, one) += one->score > least;
    for (size_t i = 0; i < squares; i++)
        list->starts[i + 1] += list->starts[i];
    for (const entrant *one = entrants; one < entrants + count; one++) {
        if (!(one->score > least))
            continue;
        const int32_t place = --*square_of(list, one);
        list->x[place] = (int32_t)(uint32_t)one->x;
        list->y[place] = (int32_t)(uint32_t)one->y;
        list->angle[place] = one->angle;
        list->log_scale[place] = one->log_scale;
        list->aspect[place] = one->aspect;
        list->score[place] = one->score;
    }
    return PXH_OK;
}

/* Coordinates are kept modulo 2^32, which leaves near ones their distance. */
static wholes is_near(const int32_t *coordinates, int64_t own, int32_t reach)
{
    typedef uint32_t naturals __attribute__((vector_size(LANES * 4), aligned(4), may_alias));
    return *(const naturals *)coordinates - (uint32_t)(own - reach) <= 2 * (uint32_t)reach;
}

static reals distance(reals a, float b)
{
    return (reals)((wholes)(a - b) & INT32_MAX);
}

/* How many of those from `first` to `end` outrank the entrant. */
static int32_t count_ahead(const roster *list, const entrant *own, int32_t first, int32_t end)
{
    wholes ahead = {0};
    for (int32_t i = first; i < end; i += LANES) {
        const reals turn = distance(*(const reals *)(list->angle + i), own->angle);
        ahead -=
            ((wholes){0, 1, 2, 3} < end - i) &
            (*(const reals *)(list->score + i) > own->score + own->lead) &
            is_near(list->x + i, own->x, own->reach) & is_near(list->y + i, own->y, own->reach) &
            (distance(*(const reals *)(list->log_scale + i), own->log_scale) <= own->most_growth) &
            (distance(*(const reals *)(list->aspect + i), own->aspect) <= own->most_turn) &
            ((turn <= own->most_turn) | (distance(turn, (float)(2 * PXI_PI)) <= own->most_turn));
    }
    return ahead[0] + ahead[1] + ahead[2] + ahead[3];
}

static bool is_outranked(const roster *list, const entrant *own)
{
    const int64_t first = column_of(list, own->x - own->reach);
    const int64_t last = column_of(list, own->x + own->reach);
    const int64_t last_row = row_of(list, own->y + own->reach);
    int32_t ahead = 0;
    for (int64_t row = row_of(list, own->y - own->reach);
         row <= last_row && ahead <= own->tolerated; row++) {
        const int32_t *starts = list->starts + row * list->columns;
        ahead += count_ahead(list, own, starts[first], starts[last + 1]);
    }
    return ahead > own->tolerated;
}

pxh_status pxi_rank_hypotheses(pxh_context *context, pxi_rivalry_rule rule, const void *argument,
                               pxi_hypothesis *hypotheses, size_t count)
{
    if (count == 0)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    entrant *entrants = NULL;
    roster list;
    PXI_TAKE(entrants, &context->scratch, count);
    for (size_t i = 0; i < count; i++)
        entrants[i] = enter(&hypotheses[i], rule(argument, &hypotheses[i]));
    PXI_TRY(make_roster(&context->scratch, entrants, count, &list));
    for (size_t i = 0; i < count; i++) {
        hypotheses[i].is_outranked =
            entrants[i].tolerated != PXI_UNJUDGED && is_outranked(&list, &entrants[i]);
        if ((i + 1) % RANKED_PER_POLL == 0)
            PXI_TRY(pxi_poll_interrupt(context));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}
