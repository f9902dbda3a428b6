/* pxh_track and its arguments. */
#include <inttypes.h>

#include "core/image.h"
#include "motion/field.h"
#include "motion/frames.h"

enum { LEAST_WINDOW = 4 };

static pxh_status check_sizes(const pxh_track_options *options)
{
    if (options->window < LEAST_WINDOW)
        return PXI_FAIL(PXH_ERROR_VALUE, "window must be at least %d, not %" PRId64, LEAST_WINDOW,
                        options->window);
    if (options->step < 1)
        return PXI_FAIL(PXH_ERROR_VALUE, "step must be at least 1, not %" PRId64, options->step);
    if (options->radius < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "radius must be at least 1, or 0 for none, not %" PRId64,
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

static pxh_status read_request(const pxh_image *before, const pxh_track_options *given,
                               pxi_field_request *request)
{
    pxh_track_options *options = &request->options;
    *options = (pxh_track_options)PXH_TRACK_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(given, options));
    PXI_TRY(pxi_check_pixels(before, "the first frame"));
    PXI_TRY(check_sizes(options));
    if (!options->points && options->point_count > 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "points is NULL, but point_count is not 0");
    const int64_t margin = options->points   ? 0
                           : options->radius ? options->radius
                                             : PXI_USUAL_RADIUS;
    const int64_t needed = options->window + 2 * margin;
    if (before->width < needed || before->height < needed)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the frames (%" PRId64 "x%" PRId64 ") are smaller than %s (%" PRId64 ")",
                        before->width, before->height,
                        options->points   ? "the window"
                        : options->radius ? "the window plus twice the radius"
                                          : "the window plus the grid's margins",
                        needed);
    /* A step past the frame gives one window, and so does the frame's side, without overflow. */
    options->step = pxi_min(options->step, pxi_max(before->width, before->height));
    request->wanted =
        (pxi_wanted){options->points, margin, options->step,
                     options->points ? (int64_t)options->point_count
                                     : (before->width - needed) / options->step + 1,
                     options->points ? 1 : (before->height - needed) / options->step + 1};
    return PXH_OK;
}

pxh_status pxh_track_shape(const pxh_image *before, const pxh_track_options *options,
                           int64_t *columns, int64_t *rows)
{
    PXI_REQUIRE(columns);
    PXI_REQUIRE(rows);
    pxi_field_request request;
    PXI_TRY(read_request(before, options, &request));
    *columns = request.wanted.columns;
    *rows = request.wanted.rows;
    return PXH_OK;
}

static pxh_image view_vectors(const pxi_field_request *request, pxh_vector *vectors)
{
    pxh_image view = pxh_image_view(vectors, sizeof *vectors,
                                    request->wanted.columns * request->wanted.rows, 1, PXH_UINT8);
    view.memory = request->options.memory;
    return view;
}

static pxh_status track(pxh_context *context, const pxh_image *before, const pxh_image *after,
                        const pxi_field_request *request, pxh_vector *vectors)
{
    pxi_pair pair = {.window = (int32_t)request->options.window};
    pxh_image result = view_vectors(request, vectors);
    if (result.memory != PXH_MEMORY_HOST) /* this only checks that they lie on the right card */
        PXI_TRY(PXI_BACKEND(context, device)->input(context, &result, "the result", &result));
    PXI_TRY(pxi_open_frames(context, before, after, request->options.mask, &pair));
    return pxi_measure_field(context, &pair, request, vectors);
}

pxh_status pxh_track(pxh_context *context, const pxh_image *before, const pxh_image *after,
                     const pxh_track_options *options, pxh_vector *vectors)
{
    PXI_REQUIRE(context);
    pxi_field_request request;
    PXI_TRY(read_request(before, options, &request));
    PXI_TRY(pxi_check_frames(context, before, after, request.options.mask));
    if (before->width != after->width || before->height != after->height)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the frames differ in size: %" PRId64 "x%" PRId64 " and %" PRId64
                        "x%" PRId64,
                        before->width, before->height, after->width, after->height);
    if (request.wanted.columns == 0)
        return PXH_OK;
    PXI_REQUIRE(vectors);
    const pxh_image result = view_vectors(&request, vectors);
    PXI_TRY(pxi_check_view(&result, "the result"));
    PXI_TRY(pxi_check_reachable(context, &result, "the result"));
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, track(context, before, after, &request, vectors));
}
