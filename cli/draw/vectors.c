#include <stdlib.h>

#include "draw/canvas.h"
#include "draw/draw.h"

static const colour arrow_ink = {1, 0.85, 0.1}, cross_ink = {1, 0.3, 0.3};

static int compare_lengths(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Lengthens arrows until all but the longest twentieth about fill their room. */
static double choose_gain(const pxh_vector *vectors, size_t count, double spacing)
{
    g_autofree double *lengths = g_new(double, count + 1);
    size_t valid = 0;
    for (size_t i = 0; i < count; i++)
        if (!vectors[i].flags)
            lengths[valid++] = hypot(vectors[i].dx, vectors[i].dy);
    qsort(lengths, valid, sizeof *lengths, compare_lengths);
    const double usual = valid > 0 ? lengths[valid * 19 / 20] : spacing;
    return fmax(1, round(0.9 * spacing / fmax(usual, 0.25)));
}

static void trace_arrow(cairo_t *pen, const pxh_vector *vector, double gain)
{
    const double dx = gain * vector->dx, dy = gain * vector->dy;
    const double x = vector->x + dx, y = vector->y + dy, back = 0.3, aside = 0.16;
    cairo_move_to(pen, vector->x, vector->y);
    cairo_line_to(pen, x, y);
    cairo_move_to(pen, x - back * dx + aside * dy, y - back * dy - aside * dx);
    cairo_line_to(pen, x, y);
    cairo_line_to(pen, x - back * dx - aside * dy, y - back * dy + aside * dx);
}

static void trace_cross(cairo_t *pen, const pxh_vector *vector, double arm)
{
    cairo_move_to(pen, vector->x - arm, vector->y - arm);
    cairo_rel_line_to(pen, 2 * arm, 2 * arm);
    cairo_move_to(pen, vector->x - arm, vector->y + arm);
    cairo_rel_line_to(pen, 2 * arm, -2 * arm);
}

static void draw_field(const canvas *sheet, const pxh_vector *vectors, size_t count, double spacing)
{
    const double gain = choose_gain(vectors, count, spacing);
    const double width = fmin(1.2 * sheet->unit, fmax(0.6, spacing / 10));
    cairo_set_source_rgba(sheet->pen, 0, 0, 0, 0.35); /* arrows get lost among bright particles */
    cairo_paint(sheet->pen);
    for (const pxh_vector *vector = vectors; vector < vectors + count; vector++) {
        if (vector->flags)
            trace_cross(sheet->pen, vector, fmin(2 * sheet->unit, spacing / 6));
        else
            trace_arrow(sheet->pen, vector, gain);
        stroke_path(sheet, vector->flags ? cross_ink : arrow_ink, width);
    }
    g_autofree char *legend = g_strdup_printf("arrows \u00d7%g", gain);
    draw_label(sheet, (pxh_point){-1, -1}, arrow_ink, legend);
}

bool draw_vectors(pxh_context *context, picture *image, const pxh_vector *vectors, size_t count,
                  double spacing, const char *path)
{
    canvas sheet = {0};
    bool is_drawn = about_file(image->path, open_canvas(context, image, &sheet));
    if (is_drawn) {
        draw_field(&sheet, vectors, count, spacing);
        is_drawn = save_canvas(context, &sheet, path);
    }
    close_canvas(&sheet);
    return is_drawn;
}
