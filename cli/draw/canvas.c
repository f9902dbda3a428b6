#include "draw/canvas.h"

#include <math.h>

#include "failure.h"
#include "files/array.h"
#include "files/bands.h"
#include "files/save.h"

/* cairo stops at 32767 a side, and viewers struggle long before. */
enum { MAX_SIDE = 16384, MAX_PIXELS = 40000000, SIDE_PER_UNIT = 1000 };

/* The three colours of cairo's pixels, which are 0x00RRGGBB words. */
static pxh_image colours_of(const canvas *sheet)
{
    const bool is_little = G_BYTE_ORDER == G_LITTLE_ENDIAN;
    pxh_image view = sheet->pixels;
    view.data = (char *)view.data + (is_little ? 2 : 1);
    view.channels = 3;
    view.channel_stride = is_little ? -1 : 1;
    return view;
}

static int shrink_factor(const pxh_image *pixels)
{
    const double width = (double)pixels->width, height = (double)pixels->height;
    return (int)ceil(fmax(fmax(width, height) / MAX_SIDE, sqrt(width * height / MAX_PIXELS)));
}

/* Every `factor`th pixel of an array; the mean of each block of a file. */
static bool shrink(pxh_context *context, picture *image, int factor, pxh_image *view,
                   pxh_image *copy)
{
    *view = image->pixels;
    if (view->data) {
        view->width = (view->width + factor - 1) / factor;
        view->height = (view->height + factor - 1) / factor;
        view->pixel_stride *= factor;
        view->row_stride *= factor;
        return true;
    }
    if (!shrink_picture(context, image, factor, copy))
        return false;
    *view = *copy;
    return true;
}

static bool stretch(pxh_context *context, const pxh_image *view, const pxh_image *bytes)
{
    const pxh_form floats = {.type = PXH_FLOAT32}, plain = {.type = PXH_UINT8};
    pxh_image copy;
    pxh_form form;
    bool is_done = create_array(view->width, view->height, view->channels, floats.type, &copy) &&
                   succeeded(pxh_convert(context, view, &floats, &floats, &copy)) &&
                   succeeded(pxh_form_of(context, &copy, &form));
    if (is_done) {
        const double low = form.values.low, span = form.values.high - low;
        const double gain = span > 0 ? UINT8_MAX / span : 0;
        float *values = copy.data;
        for (int64_t i = 0; i < copy.width * copy.height * copy.channels; i++)
            values[i] = (float)((values[i] - low) * gain);
        is_done = succeeded(pxh_convert(context, &copy, &floats, &plain, bytes));
    }
    destroy_array(&copy);
    return is_done;
}

static bool paint(pxh_context *context, pxh_image view, canvas *sheet)
{
    if (!create_array(view.width, view.height, 4, PXH_UINT8, &sheet->pixels))
        return false;
    view.channel_stride = view.channels < 3 ? 0 : view.channel_stride;
    view.channels = 3;
    const pxh_image colours = colours_of(sheet);
    return view.type == PXH_UINT8 ? succeeded(pxh_copy(context, &view, &colours))
                                  : stretch(context, &view, &colours);
}

bool open_canvas(pxh_context *context, picture *image, canvas *sheet)
{
    const int factor = shrink_factor(&image->pixels);
    pxh_image view, copy = {0};
    const bool is_painted =
        shrink(context, image, factor, &view, &copy) && paint(context, view, sheet);
    destroy_array(&copy);
    if (!is_painted)
        return false;
    cairo_surface_t *surface =
        cairo_image_surface_create_for_data(sheet->pixels.data, CAIRO_FORMAT_RGB24, (int)view.width,
                                            (int)view.height, (int)sheet->pixels.row_stride);
    sheet->pen = cairo_create(surface);
    cairo_surface_destroy(surface);
    sheet->unit = factor * fmax(1, (double)MAX(view.width, view.height) / SIDE_PER_UNIT);
    cairo_scale(sheet->pen, 1.0 / factor, 1.0 / factor);
    cairo_translate(sheet->pen, 0.5, 0.5); /* pixel centres lie on integers */
    cairo_set_line_join(sheet->pen, CAIRO_LINE_JOIN_ROUND);
    cairo_set_line_cap(sheet->pen, CAIRO_LINE_CAP_ROUND);
    return true;
}

bool save_canvas(pxh_context *context, const canvas *sheet, const char *path)
{
    const cairo_status_t status = cairo_status(sheet->pen);
    if (status != CAIRO_STATUS_SUCCESS)
        return about_file(path, FAIL("drawing failed: %s", cairo_status_to_string(status)));
    cairo_surface_flush(cairo_get_target(sheet->pen));
    const pxh_image colours = colours_of(sheet);
    return save_array(context, path, &colours, 3);
}

void close_canvas(canvas *sheet)
{
    g_clear_pointer(&sheet->pen, cairo_destroy);
    destroy_array(&sheet->pixels);
}

void stroke_path(const canvas *sheet, colour ink, double width)
{
    cairo_set_source_rgba(sheet->pen, 0, 0, 0, 0.55);
    cairo_set_line_width(sheet->pen, width + 1.5 * sheet->unit);
    cairo_stroke_preserve(sheet->pen);
    cairo_set_source_rgb(sheet->pen, ink.red, ink.green, ink.blue);
    cairo_set_line_width(sheet->pen, width);
    cairo_stroke(sheet->pen);
}

void draw_label(const canvas *sheet, pxh_point corner, colour tag, const char *text)
{
    cairo_t *pen = sheet->pen;
    const double size = 11 * sheet->unit, padding = size / 5;
    cairo_text_extents_t extents;
    double left = 0, top = 0, right = 0, bottom = 0;
    cairo_set_font_size(pen, size);
    cairo_text_extents(pen, text, &extents);
    cairo_clip_extents(pen, &left, &top, &right, &bottom);
    const double width = extents.x_advance + 2 * padding, height = size + padding;
    const double x = fmax(left, fmin(corner.x, right - width));
    const double y = fmax(top + height, fmin(corner.y, bottom));
    cairo_set_source_rgb(pen, tag.red, tag.green, tag.blue);
    cairo_rectangle(pen, x, y - height, width, height);
    cairo_fill(pen);
    cairo_set_source_rgb(pen, 0, 0, 0);
    cairo_move_to(pen, x + padding, y - padding);
    cairo_show_text(pen, text);
    cairo_new_path(pen);
}
