/* Tracking and registration, with any views and options. The frames show one picture, and
 * their results must keep to the header's contracts. */
#include <stdlib.h>

#include "input.h"

enum { MOST_POINTS = 8, MOST_FITTED_PIXELS = 1 << 19 };

static void check_vector(const pxh_vector *vector, const pxh_track_options *options)
{
    g_assert(vector->valid == (vector->flags == 0) && vector->flags < 2 * PXH_TRACK_NO_DATA);
    if (vector->flags & (PXH_TRACK_FLAT | PXH_TRACK_NO_DATA))
        g_assert(isnan(vector->dx) && isnan(vector->dy));
    if (!vector->valid)
        return;
    g_assert(isfinite(vector->dx) && isfinite(vector->dy));
    g_assert(vector->score > 0 && vector->score <= 1);
    g_assert(vector->error >= 0 && vector->error <= hypot(1, 0.5));
    for (int i = 0; i < 4; i++)
        g_assert(isfinite(vector->gradient[i / 2][i % 2]));
    g_assert(options->radius == 0 ||
             fmax(fabs(vector->dx), fabs(vector->dy)) <= (double)options->radius + 0.5);
}

static void track(input *from, pxh_context *context, const pxh_image frames[2],
                  const pxh_image *mask)
{
    pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
    pxh_point points[MOST_POINTS];
    const int64_t flags = next_byte(from);
    options.window = next_byte(from) / 2;
    const int64_t step = next_byte(from);
    options.step = step == UINT8_MAX ? INT64_MAX : step;
    options.radius = flags & 1 ? next_byte(from) / 4 - 1 : 0;
    options.deform = flags & 2;
    options.mask = mask;
    options.points = flags & 4 ? points : NULL;
    options.point_count = flags & 4 ? (size_t)(flags >> 5) + 1 : 0;
    for (size_t i = 0; i < options.point_count; i++) {
        points[i].x = (double)frames[0].width * next_number(from);
        points[i].y = (double)frames[0].height * next_number(from);
    }
    int64_t columns = 0, rows = 0;
    if (pxh_track_shape(&frames[0], &options, &columns, &rows) != PXH_OK ||
        columns * rows * options.window * options.window > MOST_FITTED_PIXELS)
        return;
    g_autofree pxh_vector *vectors = g_new(pxh_vector, columns * rows);
    if (pxh_track(context, &frames[0], &frames[1], &options, vectors) == PXH_OK)
        for (int64_t i = 0; i < columns * rows; i++)
            check_vector(&vectors[i], &options);
}

static void register_frames(input *from, pxh_context *context, const pxh_image frames[2],
                            const pxh_image *mask)
{
    const pxh_register_options options = {sizeof options, next_number(from), mask};
    const int64_t left = next_byte(from) * frames[1].width / 256;
    const int64_t top = next_byte(from) * frames[1].height / 256;
    const pxh_image part =
        pxi_crop(&frames[1], pxi_rect(left, top, frames[1].width - left, frames[1].height - top));
    pxh_shift shift;
    bool found = false;
    if (pxh_register(context, &frames[0], &part, &options, &shift, &found) != PXH_OK || !found)
        return;
    g_assert(isfinite(shift.dx) && isfinite(shift.dy) && fabs(shift.score) <= 1);
    g_assert(shift.overlap >= options.min_overlap - 1e-3 && shift.overlap <= 1);
}

/* The picture from row `top`, sheared beyond some row, and under a patch of one value. */
static void draw_moved(input *from, const pxh_image *picture, int64_t top, const pxh_image *frame)
{
    const int64_t shear = next_byte(from), straight_rows = next_byte(from);
    const int64_t corner = next_byte(from), side = next_byte(from) / 2;
    const double fill = 255 * next_number(from);
    for (int64_t y = 0; y < frame->height; y++)
        for (int64_t x = 0; x < frame->width; x++) {
            const int64_t column = (x + MAX(y - straight_rows, 0) * shear / 512) % picture->width;
            const bool is_filled = pxi_rect_contains(pxi_rect(corner, corner, side, side), x, y);
            for (int64_t channel = 0; channel < frame->channels; channel++)
                set_sample(frame, x, y, channel,
                           is_filled ? fill : get_sample(picture, column, top + y, channel));
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < LEAST_INPUT)
        return 0;
    input from = {data, size, 0};
    const pxh_type type = next_type(&from), mask_type = next_type(&from);
    const int64_t flags = next_byte(&from), channels = next_byte(&from) % 6;
    const int64_t width = next_byte(&from), height = next_byte(&from);
    const int64_t dx = next_byte(&from) / 4, dy = next_byte(&from) / 4;
    void *memory[3];
    const pxh_image picture = make_view(&from, width + dx, height + dy, channels, type, &memory[0]);
    const pxh_image mask = make_view(&from, width, height, 1, mask_type, &memory[1]);
    const pxh_image frames[] = {pxi_crop(&picture, pxi_rect(dx, 0, width, height)),
                                make_view(&from, width, height, channels, type, &memory[2])};
    if (type != PXH_BOOL)
        draw_moved(&from, &picture, dy, &frames[1]);
    pxh_context *context = context_for(PXH_ENGINE_AUTO, flags >> 2);
    (flags & 1 ? register_frames : track)(&from, context, frames, flags & 2 ? &mask : NULL);
    for (size_t i = 0; i < PXI_LENGTH(memory); i++)
        free(memory[i]);
    return 0;
}
