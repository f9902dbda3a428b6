/* Drawing vectors as arrows, over squares whose colour shows a quantity. */
#include "draw/vectors.h"

#include <math.h>
#include <stdlib.h>

#include "draw/canvas.h"
#include "failure.h"

static const colour arrow_ink = {1, 0.85, 0.1}, cross_ink = {1, 0.3, 0.3}, white = {1, 1, 1};

static double speed(const pxh_vector *vector)
{
    return hypot(vector->dx, vector->dy);
}

/* Positive where the field turns counter-clockwise as displayed, like a hit's angle. */
static double vorticity(const pxh_vector *vector)
{
    return vector->gradient[0][1] - vector->gradient[1][0];
}

/* The greatest change of any length, as a share of it. A rigid turn has none. */
static double strain(const pxh_vector *vector)
{
    const double(*gradient)[2] = vector->gradient;
    const double mean =
        hypot(2 + gradient[0][0] + gradient[1][1], gradient[1][0] - gradient[0][1]) / 2;
    const double spread =
        hypot(gradient[0][0] - gradient[1][1], gradient[1][0] + gradient[0][1]) / 2;
    return fabs(mean - 1) + spread;
}

struct quantity {
    const char *name;
    double (*of)(const pxh_vector *vector);
    bool is_signed;
};

const char *parse_quantity(const char *text, void *target)
{
    static const quantity quantities[] = {
        {"speed", speed, false}, {"vorticity", vorticity, true}, {"strain", strain, false}};
    for (size_t i = 0; i < G_N_ELEMENTS(quantities); i++)
        if (strcmp(text, quantities[i].name) == 0) {
            *(const quantity **)target = &quantities[i];
            return NULL;
        }
    return "speed, vorticity or strain";
}

static int compare_sizes(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The magnitude that all but a fiftieth of the valid vectors stay under; 0 if there are none. */
static double usual_top(const vector_field *field, double (*of)(const pxh_vector *vector))
{
    g_autofree double *sizes = g_new(double, field->count + 1);
    size_t valid = 0;
    for (size_t i = 0; i < field->count; i++)
        if (!field->vectors[i].flags)
            sizes[valid++] = fabs(of(&field->vectors[i]));
    qsort(sizes, valid, sizeof *sizes, compare_sizes);
    return valid > 0 ? sizes[valid * 49 / 50] : 0;
}

/* Scales arrows to about fill their room: by a whole number, or by one over that. */
static double choose_gain(const vector_field *field)
{
    const double gain = 0.9 * field->spacing / fmax(usual_top(field, speed), 0.25);
    return gain > 0.5 ? round(gain) : 1 / round(1 / gain);
}

/* From -1 to 1: blue through black to red if it is signed, and else purple through teal to
 * yellow. */
static colour colour_at(double place, bool is_signed)
{
    static const colour scales[2][3] = {{{0.27, 0, 0.33}, {0.13, 0.57, 0.55}, {0.99, 0.9, 0.15}},
                                        {{0.2, 0.55, 1}, {0.08, 0.08, 0.08}, {1, 0.25, 0.15}}};
    const colour middle = scales[is_signed][1], end = scales[is_signed][place < 0 ? 0 : 2];
    const double share = fmin(fabs(place), 1);
    return (colour){middle.red + share * (end.red - middle.red),
                    middle.green + share * (end.green - middle.green),
                    middle.blue + share * (end.blue - middle.blue)};
}

/* Returns the words for the legend. */
static char *paint_quantity(const canvas *sheet, const vector_field *field)
{
    const quantity *shown = field->shown;
    const double top = usual_top(field, shown->of), side = field->spacing, opacity = 0.8;
    cairo_save(sheet->pen);
    cairo_set_antialias(sheet->pen, CAIRO_ANTIALIAS_NONE); /* or seams show between the squares */
    for (const pxh_vector *vector = field->vectors; vector < field->vectors + field->count;
         vector++) {
        if (vector->flags)
            continue;
        const double share = top > 0 ? shown->of(vector) / top : 0;
        const colour ink = colour_at(shown->is_signed ? share : 2 * share - 1, shown->is_signed);
        cairo_set_source_rgba(sheet->pen, ink.red, ink.green, ink.blue, opacity);
        cairo_rectangle(sheet->pen, vector->x - side / 2, vector->y - side / 2, side, side);
        cairo_fill(sheet->pen);
    }
    cairo_restore(sheet->pen);
    return shown->is_signed ? g_strdup_printf("; %s %.2g blue, %.2g red", shown->name, -top, top)
                            : g_strdup_printf("; %s 0 purple, %.2g yellow", shown->name, top);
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

static void draw_field(const canvas *sheet, const vector_field *field)
{
    const double gain = choose_gain(field), spacing = field->spacing;
    const double width = fmin(1.2 * sheet->unit, fmax(0.6, spacing / 10));
    const colour ink = field->shown ? white : arrow_ink;
    cairo_set_source_rgba(sheet->pen, 0, 0, 0, 0.35); /* arrows get lost among bright particles */
    cairo_paint(sheet->pen);
    g_autofree char *colours = field->shown ? paint_quantity(sheet, field) : g_strdup("");
    for (const pxh_vector *vector = field->vectors; vector < field->vectors + field->count;
         vector++) {
        if (vector->flags)
            trace_cross(sheet->pen, vector, fmin(2 * sheet->unit, spacing / 6));
        else
            trace_arrow(sheet->pen, vector, gain);
        stroke_path(sheet, vector->flags ? cross_ink : ink, width);
    }
    g_autofree char *legend = g_strdup_printf("arrows \u00d7%.3g%s", gain, colours);
    draw_label(sheet, (pxh_point){-1, -1}, ink, legend);
}

bool draw_vectors(pxh_context *context, picture *image, const vector_field *field, const char *path)
{
    canvas sheet = {0};
    bool is_drawn = about_file(image->path, open_canvas(context, image, &sheet));
    if (is_drawn) {
        draw_field(&sheet, field);
        is_drawn = save_canvas(context, &sheet, path);
    }
    close_canvas(&sheet);
    return is_drawn;
}
