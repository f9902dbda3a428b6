/* pxh_track: its arguments, and its patches in batches that bound its memory. */
#include <inttypes.h>

#include "core/image.h"
#include "core/rescale.h"
#include "motion/backend.h"
#include "motion/peak.h"
#include "motion/support.h"

enum {
    STENCIL_REACH = PXI_STENCIL / 2,
    LEAST_WINDOW = 4,
    BATCH_PATCHES = 1 << 17,
    BATCH_PIXELS = 1 << 26
};

static pxh_status check_sizes(const pxh_track_options *options)
{
    if (options->window < LEAST_WINDOW)
        return PXI_FAIL(PXH_ERROR_VALUE, "window must be at least %d, not %" PRId64, LEAST_WINDOW,
                        options->window);
    if (options->step < 1)
        return PXI_FAIL(PXH_ERROR_VALUE, "step must be at least 1, not %" PRId64, options->step);
    if (options->radius < 1)
        return PXI_FAIL(PXH_ERROR_VALUE, "radius must be at least 1, not %" PRId64,
                        options->radius);
    if (options->window > PXH_MAX_TRACK_SIDE || options->radius > PXH_MAX_TRACK_SIDE / 2)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "window is %" PRId64 " and radius %" PRId64 "; the limits are %d and %d",
                        options->window, options->radius, PXH_MAX_TRACK_SIDE,
                        PXH_MAX_TRACK_SIDE / 2);
    if (options->window * (2 * options->radius + 1) > PXH_MAX_TRACK_WORK)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "with a window of %" PRId64 " the radius limit is %" PRId64
                        ": follow so large a patch with best and subpixel",
                        options->window, (PXH_MAX_TRACK_WORK / options->window - 1) / 2);
    return PXH_OK;
}

static pxh_status read_shape(const pxh_image *before, const pxh_track_options *given,
                             pxh_track_options *options, int64_t *columns, int64_t *rows)
{
    *options = (pxh_track_options)PXH_TRACK_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(given, options));
    PXI_TRY(pxi_check_pixels(before, "the first frame"));
    PXI_TRY(check_sizes(options));
    if (!options->points && options->point_count > 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "points is NULL, but point_count is not 0");
    const int64_t needed = options->window + (options->points ? 0 : 2 * options->radius);
    if (before->width < needed || before->height < needed)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the frames (%" PRId64 "x%" PRId64 ") are smaller than %s (%" PRId64 ")",
                        before->width, before->height,
                        options->points ? "the window" : "the window plus twice the radius",
                        needed);
    *columns = options->points ? (int64_t)options->point_count
                               : (before->width - needed) / options->step + 1;
    *rows = options->points ? 1 : (before->height - needed) / options->step + 1;
    return PXH_OK;
}

pxh_status pxh_track_shape(const pxh_image *before, const pxh_track_options *options,
                           int64_t *columns, int64_t *rows)
{
    PXI_REQUIRE(columns);
    PXI_REQUIRE(rows);
    pxh_track_options chosen;
    return read_shape(before, options, &chosen, columns, rows);
}

static int64_t colour_channels(const pxh_image *frame)
{
    return frame->channels == 4 ? 3 : frame->channels;
}

static pxh_status check_frames(const pxh_context *context, const pxh_image *before,
                               const pxh_image *after)
{
    PXI_TRY(pxi_check_pixels(after, "the second frame"));
    PXI_TRY(pxi_check_reachable(context, before, "the first frame"));
    PXI_TRY(pxi_check_reachable(context, after, "the second frame"));
    if (before->width != after->width || before->height != after->height)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the frames differ in size: %" PRId64 "x%" PRId64 " and %" PRId64
                        "x%" PRId64,
                        before->width, before->height, after->width, after->height);
    if (before->type != after->type)
        return PXI_FAIL(PXH_ERROR_VALUE, "the first frame is %s but the second is %s",
                        pxh_type_name(before->type), pxh_type_name(after->type));
    if (colour_channels(before) != colour_channels(after))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the channels differ: the first frame has %" PRId64
                        " but the second has %" PRId64,
                        before->channels, after->channels);
    return PXH_OK;
}

typedef struct field {
    pxh_track_options options;
    int64_t columns, count;
    pxi_tracking whole;
    pxi_corner *corners, *cramped; /* of a batch, and those of its patches that are tracked again */
    pxi_motion *motions, *recentred;
} field;

/* A point far outside the frames, or NaN, gives a corner just outside them. */
static int32_t corner_of_point(double centre, int64_t window, int64_t length)
{
    const double corner = floor(centre - (double)(window - 1) / 2 + 0.5);
    return corner >= 0 && corner < (double)length ? (int32_t)corner : -1;
}

/* Lists the corners of the patches from `first`, and gives their number and the box around them. */
static int64_t list_corners(const field *state, int64_t first, pxh_rect *box)
{
    const pxh_track_options *options = &state->options;
    const pxh_image *frame = &state->whole.before.image;
    const int64_t most = pxi_min(state->count - first, BATCH_PATCHES);
    int64_t left = frame->width, top = frame->height, right = 0, bottom = 0, count = 0;
    for (int64_t column = first % state->columns, row = first / state->columns; count < most;) {
        const pxi_corner corner =
            options->points ? (pxi_corner){corner_of_point(options->points[column].x,
                                                           options->window, frame->width),
                                           corner_of_point(options->points[column].y,
                                                           options->window, frame->height),
                                           0, 0}
                            : (pxi_corner){(int32_t)(options->radius + column * options->step),
                                           (int32_t)(options->radius + row * options->step), 0, 0};
        state->corners[count++] = corner;
        left = pxi_min(left, corner.x);
        top = pxi_min(top, corner.y);
        right = pxi_max(right, corner.x + options->window);
        bottom = pxi_max(bottom, corner.y + options->window);
        if (++column < state->columns)
            continue;
        column = 0;
        row++;
        if ((right - left) * (bottom - top) >= BATCH_PIXELS)
            break;
    }
    *box = pxi_rect_intersect(pxi_rect_grow(pxi_rect(left, top, right - left, bottom - top),
                                            options->radius + STENCIL_REACH),
                              pxi_rect(0, 0, frame->width, frame->height));
    return count;
}

/* Whether the peak lies too near the search's border for a whole stencil. */
static bool is_cramped(pxi_motion motion, int32_t radius)
{
    const float reach = (float)(radius - STENCIL_REACH) + 0.5F;
    return (fabsf(motion.dx) > reach || fabsf(motion.dy) > reach) &&
           !(motion.flags & PXH_TRACK_BORDER);
}

/* Interpolates each cramped peak again, in a small search that is centred on it. */
static pxh_status recentre(pxh_context *context, const field *state, pxi_tracking tracking,
                           int64_t count)
{
    const int32_t radius = tracking.radius;
    size_t cramped = 0;
    for (int64_t i = 0; i < count; i++)
        if (is_cramped(state->motions[i], radius))
            state->cramped[cramped++] = (pxi_corner){state->corners[i].x, state->corners[i].y,
                                                     (int16_t)lrintf(state->motions[i].dx),
                                                     (int16_t)lrintf(state->motions[i].dy)};
    if (cramped == 0)
        return PXH_OK;
    tracking.radius = STENCIL_REACH;
    PXI_TRY(PXI_BACKEND(context, motion)
                ->track(context, &tracking, state->cramped, cramped, state->recentred));
    cramped = 0;
    for (pxi_motion *motion = state->motions; motion < state->motions + count; motion++) {
        if (!is_cramped(*motion, radius))
            continue;
        const pxi_corner corner = state->cramped[cramped];
        const pxi_motion again = state->recentred[cramped++];
        if (fabsf(again.dx) < 1 && fabsf(again.dy) < 1 && !(again.flags & PXH_TRACK_BORDER))
            *motion = (pxi_motion){(float)corner.shift_x + again.dx,
                                   (float)corner.shift_y + again.dy, again.score, motion->flags};
    }
    return PXH_OK;
}

static pxh_status track_batch(pxh_context *context, const field *state, pxh_rect box, int64_t count)
{
    const pxi_device_backend *device = PXI_BACKEND(context, device);
    const pxh_image before = pxi_crop(&state->whole.before.image, box);
    const pxh_image after = pxi_crop(&state->whole.after.image, box);
    const pxi_mark mark = pxi_arena_mark(device->scratch(context));
    pxi_tracking tracking = state->whole;
    PXI_TRY(device->input(context, &before, "before", &tracking.before.image));
    PXI_TRY(device->input(context, &after, "after", &tracking.after.image));
    for (int64_t i = 0; i < count; i++) {
        state->corners[i].x -= (int32_t)box.x;
        state->corners[i].y -= (int32_t)box.y;
    }
    PXI_TRY(PXI_BACKEND(context, motion)
                ->track(context, &tracking, state->corners, (size_t)count, state->motions));
    PXI_TRY(recentre(context, state, tracking, count));
    pxi_arena_release(mark);
    return pxi_poll_interrupt(context);
}

static pxh_status track_patches(pxh_context *context, field *state, pxh_vector *vectors)
{
    const pxh_point *points = state->options.points;
    const double middle = (double)(state->options.window - 1) / 2;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const int64_t most = pxi_min(state->count, BATCH_PATCHES);
    PXI_TAKE(state->corners, &context->scratch, most);
    PXI_TAKE(state->cramped, &context->scratch, most);
    PXI_TAKE(state->motions, &context->scratch, most);
    PXI_TAKE(state->recentred, &context->scratch, most);
    for (int64_t first = 0, count = 0; first < state->count; first += count) {
        pxh_rect box;
        count = list_corners(state, first, &box);
        PXI_TRY(track_batch(context, state, box, count));
        for (int64_t i = 0; i < count; i++) {
            const pxi_motion motion = state->motions[i];
            const pxh_point centre =
                points ? points[first + i]
                       : (pxh_point){(double)(box.x + state->corners[i].x) + middle,
                                     (double)(box.y + state->corners[i].y) + middle};
            vectors[first + i] =
                (pxh_vector){centre.x, centre.y, motion.dx, motion.dy, motion.score, motion.flags};
        }
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

/* Points have no neighbours, so patches around each doubtful one are tracked for the purpose. */
static pxh_status call_witnesses(pxh_context *context, field state, pxh_vector *vectors)
{
    const int64_t window = state.options.window;
    const pxh_vector *end = vectors + state.count;
    const int64_t room = pxi_min(state.count * PXI_WITNESSES, BATCH_PATCHES);
    pxh_point *points = NULL;
    pxh_vector *witnesses = NULL;
    PXI_TAKE(points, &context->scratch, room);
    PXI_TAKE(witnesses, &context->scratch, room);
    state.options.points = points;
    for (pxh_vector *last = vectors; last < end;) {
        for (state.count = 0; last < end && state.count < room; last++)
            for (int i = 0; i < PXI_WITNESSES && pxi_awaits_witnesses(last); i++)
                points[state.count++] = pxi_witness_point(last, i, window);
        state.columns = state.count;
        PXI_TRY(track_patches(context, &state, witnesses));
        for (const pxh_vector *heard = witnesses; vectors < last; vectors++)
            if (pxi_awaits_witnesses(vectors)) {
                pxi_settle_point(vectors, heard, window);
                heard += PXI_WITNESSES;
            }
    }
    return PXH_OK;
}

static pxh_status track_field(pxh_context *context, field *state, pxh_vector *vectors)
{
    PXI_TRY(pxi_rescale_source(context, NULL, 1, &state->whole.before));
    PXI_TRY(pxi_rescale_source(context, NULL, 1, &state->whole.after));
    PXI_TRY(track_patches(context, state, vectors));
    if (state->options.points)
        return call_witnesses(context, *state, vectors);
    pxi_settle_grid(vectors, state->columns, state->count / state->columns, state->options.window,
                    state->options.step);
    return PXH_OK;
}

pxh_status pxh_track(pxh_context *context, const pxh_image *before, const pxh_image *after,
                     const pxh_track_options *options, pxh_vector *vectors)
{
    PXI_REQUIRE(context);
    field state = {0};
    int64_t rows = 0;
    PXI_TRY(read_shape(before, options, &state.options, &state.columns, &rows));
    PXI_TRY(check_frames(context, before, after));
    state.count = state.columns * rows;
    if (state.count == 0)
        return PXH_OK;
    PXI_REQUIRE(vectors);
    state.whole = (pxi_tracking){pxi_plain_source(pxi_channels(before, 0, colour_channels(before))),
                                 pxi_plain_source(pxi_channels(after, 0, colour_channels(after))),
                                 (int32_t)state.options.window, (int32_t)state.options.radius};
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, track_field(context, &state, vectors));
}
