#include "draw/canvas.h"
#include "draw/draw.h"
#include "draw/edges.h"
#include "text.h"

static const colour palette[] = {{0.2, 1, 0.3},  {1, 0.45, 0.9}, {0.2, 0.85, 1}, {1, 0.85, 0.1},
                                 {1, 0.55, 0.2}, {0.7, 0.65, 1}, {1, 1, 1}};

static void draw_box(const canvas *sheet, const pxh_hit *hit, colour ink)
{
    for (size_t i = 0; i < G_N_ELEMENTS(hit->corners); i++)
        cairo_line_to(sheet->pen, hit->corners[i].x, hit->corners[i].y);
    cairo_close_path(sheet->pen);
    /* A turned box alone would not show which way up the template is. */
    if (!isnan(template_settings.angle.low)) {
        cairo_new_sub_path(sheet->pen);
        cairo_arc(sheet->pen, hit->corners[0].x, hit->corners[0].y, 2 * sheet->unit, 0, 2 * G_PI);
    }
    stroke_path(sheet, ink, 1 + sheet->unit);
}

static void label_box(const canvas *sheet, const pxh_hit *hit, colour ink, const char *text)
{
    /* The highest corner; or the left one, if two are nearly level. */
    const double lean = 0.1;
    pxh_point top = hit->corners[0];
    for (size_t i = 1; i < G_N_ELEMENTS(hit->corners); i++)
        if (hit->corners[i].y + lean * hit->corners[i].x < top.y + lean * top.x)
            top = hit->corners[i];
    draw_label(sheet, (pxh_point){top.x - sheet->unit, top.y - sheet->unit}, ink, text);
}

static void label_hit(const canvas *sheet, const pxh_hit *hit, colour ink, const char *name,
                      size_t number)
{
    g_autofree char *text = g_strdup_printf(fabs(hit->score) < 10 ? "%s%zu: %.2f" : "%s%zu: %.3g",
                                            name, number, hit->score);
    label_box(sheet, hit, ink, text);
}

/* What starts a label: the template's name without folder or extension, if there are several. */
static char *label_prefix(const searcher *search, size_t index)
{
    g_autofree char *name = stem_of(search->patterns[index].file.path);
    g_autofree char *text = printable_text(name);
    return search->count > 1 ? g_strconcat(text, " ", NULL) : g_strdup("");
}

/* A dashed box for the closest place, and a ring where it differs most. */
static void draw_miss(const canvas *sheet, const pxh_hit *closest, const char *name)
{
    const colour red = {1, 0.4, 0.35};
    const double dash = 4 * sheet->unit;
    cairo_set_dash(sheet->pen, &dash, 1, 0);
    draw_box(sheet, closest, red);
    cairo_set_dash(sheet->pen, NULL, 0, 0);
    if (closest->flaw == PXH_FLAW_DETAIL || closest->flaw == PXH_FLAW_COLOUR) {
        cairo_arc(sheet->pen, closest->flaw_at.x, closest->flaw_at.y, 8 * sheet->unit, 0, 2 * G_PI);
        stroke_path(sheet, red, sheet->unit);
    }
    g_autofree char *text = g_strconcat(name, "closest", NULL);
    label_box(sheet, closest, red, text);
}

static void draw_findings(const canvas *sheet, const searcher *search)
{
    for (size_t i = 0; i < search->count; i++) {
        const finding *found = &search->findings[i];
        g_autofree char *name = label_prefix(search, i);
        if (found->hits.count == 0 && found->nearest.count > 0)
            draw_miss(sheet, found->nearest.items, name);
    }
    for (size_t i = 0; i < search->count; i++)
        for (size_t j = 0; j < search->findings[i].hits.count; j++)
            draw_box(sheet, &search->findings[i].hits.items[j], palette[i % G_N_ELEMENTS(palette)]);
    for (size_t i = 0; i < search->count; i++) {
        const pxh_hits *hits = &search->findings[i].hits;
        g_autofree char *name = label_prefix(search, i);
        for (size_t j = hits->count; j > 0; j--) /* the best ends up on top */
            label_hit(sheet, &hits->items[j - 1], palette[i % G_N_ELEMENTS(palette)], name, j);
    }
}

bool draw_hits(const searcher *search, picture *image, const char *path)
{
    canvas sheet = {0};
    bool is_drawn = about_file(
        image->path, open_canvas(search->context, image, &sheet) &&
                         draw_edges(&sheet, search, image, palette, G_N_ELEMENTS(palette)));
    if (is_drawn) {
        draw_findings(&sheet, search);
        is_drawn = save_canvas(search->context, &sheet, path);
    }
    close_canvas(&sheet);
    return is_drawn;
}
