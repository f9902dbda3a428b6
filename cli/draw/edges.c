#include "draw/edges.h"

#include "files/array.h"
#include "files/bands.h"

static const colour missing_ink = {1, 0.19, 0.19};

/* The tracing of one template's hits. */
typedef struct tracing {
    pxh_context *context;
    const pxh_template *templ;
    const pxh_hits *hits;
    pxh_form own_form, form;
    pxi_ground ground;
    adapted laid, pixels;
    GArray *edges;
} tracing;

/* Traces the hits whose centres the band owns. */
static bool trace_band(const pxh_part *band, void *argument)
{
    tracing *work = argument;
    if (!lay_on_ground(&band->pixels, work->ground, &work->laid) ||
        !adapt_pixels(work->context, &work->laid.view, &work->own_form, &work->form, false,
                      &work->pixels))
        return false;
    for (size_t i = 0; i < work->hits->count; i++) {
        pxh_hit hit = work->hits->items[i];
        const int64_t row = CLAMP(llround(hit.center.y), 0, band->whole_height - 1);
        if (row < band->owned.y || row >= band->owned.y + band->owned.height)
            continue;
        const guint first = work->edges->len;
        g_array_set_size(work->edges, first + (guint)pxh_template_edges(work->templ, NULL));
        pxh_edge *edges = &g_array_index(work->edges, pxh_edge, 0);
        hit.center.y -= (double)band->y;
        if (!succeeded(pxh_trace_edges(work->context, &work->pixels.view, work->templ, &hit,
                                       edges + first)))
            return false;
        for (guint j = first; j < work->edges->len; j++)
            edges[j].place.y += (double)band->y;
    }
    return true;
}

static bool trace_hits(const searcher *search, size_t index, picture *image, tracing *work)
{
    pattern *source = &search->patterns[index];
    work->hits = &search->findings[index].hits;
    if (!template_for(search->context, source, &work->own_form, &work->templ))
        return false;
    work->form = form_for_pair(&work->own_form, &source->form);
    work->ground = ground_for(image, &source->file, template_settings.alpha);
    const int64_t height = image->pixels.height;
    const pxh_part whole = {
        .pixels = image->pixels, .whole_height = height, .owned.height = height};
    return work->hits->count == 0 ||
           (image->pixels.data
                ? trace_band(&whole, work)
                : visit_bands(image, search->band_bytes, pxh_template_describe(work->templ).margin,
                              trace_band, work));
}

static void stroke_edges(const canvas *sheet, const tracing *work, bool is_shown, colour ink)
{
    const GArray *edges = work->edges;
    double width = 2 * sheet->unit;
    for (size_t i = 0; i < work->hits->count; i++)
        width =
            fmin(width, (double)MIN(work->hits->items[i].width, work->hits->items[i].height) / 40);

    cairo_set_source_rgb(sheet->pen, ink.red, ink.green, ink.blue);
    cairo_set_line_width(sheet->pen, fmax(width, 1));
    for (guint i = 0; i < edges->len; i++) {
        const pxh_edge *edge = &g_array_index(edges, pxh_edge, i);
        if (edge->is_shown != is_shown)
            continue;
        const pxh_point along = {-edge->normal.y * edge->length, edge->normal.x * edge->length};
        cairo_move_to(sheet->pen, edge->place.x - along.x / 2, edge->place.y - along.y / 2);
        cairo_rel_line_to(sheet->pen, along.x, along.y);
        cairo_stroke(sheet->pen);
    }
}

bool draw_edges(const canvas *sheet, const searcher *search, picture *image, const colour *inks,
                size_t ink_count)
{
    if (template_settings.method != PXH_SHAPE)
        return true;
    tracing work = {.context = search->context,
                    .edges = g_array_new(false, false, sizeof(pxh_edge))};
    bool is_done = measure_for_patterns(search->context, image, search->patterns, search->count,
                                        &work.own_form);
    for (size_t i = 0; is_done && i < search->count; i++) {
        g_array_set_size(work.edges, 0);
        is_done = trace_hits(search, i, image, &work);
        /* What one hit lacks may be an edge of another that lies on top, so those come last. */
        stroke_edges(sheet, &work, false, missing_ink);
        stroke_edges(sheet, &work, true, inks[i % ink_count]);
    }
    g_array_unref(work.edges);
    destroy_array(&work.laid.copy);
    destroy_array(&work.pixels.copy);
    return is_done;
}
