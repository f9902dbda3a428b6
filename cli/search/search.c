#include "search/search.h"

#include "files/array.h"
#include "files/bands.h"
#include "search/hint.h"
#include "terminal.h"

/* A template as it meets one picture. Those that need the picture in one form are searched
 * together, so that each finds just what it would alone. */
typedef struct pairing {
    const pxh_template *templ;
    pxh_form image_form;
    pxi_ground ground;
    size_t leader; /* the first pairing with that form and ground */
} pairing;

typedef struct job {
    const searcher *search;
    const picture *image;
    pxh_form form; /* the picture's own */
    pairing *pairings;
    adapted laid, pixels;
    bool is_whole;
    bool selects_later; /* the lists hold candidates until every band and form has been searched */
    pxh_find_options nearest_options;
} job;

const double *any_score(const pattern *source)
{
    static const double lowest = -INFINITY, highest = INFINITY;
    return describe_pattern(source).lower_is_better ? &highest : &lowest;
}

bool verifies(const pxh_find_options *options)
{
    return template_settings.method == PXH_ZNCC &&
           (options->verify == PXH_VERIFY_ON ||
            (options->verify == PXH_VERIFY_AUTO && !options->threshold));
}

static bool pair_templates(job *work, int64_t *margin)
{
    const searcher *search = work->search;
    for (size_t i = 0; i < search->count; i++) {
        pairing *pair = &work->pairings[i];
        if (!template_for(search->context, &search->patterns[i], &work->form, &pair->templ))
            return false;
        pair->image_form = form_for_pair(&work->form, &search->patterns[i].form);
        pair->ground = ground_for(work->image, &search->patterns[i].file, template_settings.alpha);
        while (pair->leader < i &&
               (!is_same_form(&work->pairings[pair->leader].image_form, &pair->image_form) ||
                work->pairings[pair->leader].ground != pair->ground))
            pair->leader++;
        *margin = MAX(*margin, pxh_template_describe(pair->templ).margin);
    }
    return true;
}

/* When one hit is wanted, a band need only match the best of those above it. A pose's search is
 * not exhaustive, so there a higher threshold could change the answer, and one would
 * change what counts as a copy. */
static bool search_band(pxh_context *context, const pxh_part *band, const pxh_template *templ,
                        pxh_find_options options, pxh_hits *candidates)
{
    double best = 0;
    if (options.limit == 1 && candidates->count > 0 && !has_pose() && !verifies(&options) &&
        !options.compete) {
        if (!succeeded(pxh_select_hits(templ, &options, candidates)))
            return false;
        best = candidates->items[0].score;
        options.threshold = &best;
    }
    return succeeded(pxh_find_part(context, band, templ, &options, candidates));
}

/* The list that a pass fills; NULL if the pass leaves this template out. */
static pxh_hits *list_of(const job *work, size_t index, size_t leader, bool is_nearest)
{
    finding *found = &work->search->findings[index];
    if (work->pairings[index].leader != leader ||
        (is_nearest && found->hits.count > 0 && !work->search->options.compete))
        return NULL;
    return is_nearest ? &found->nearest : &found->hits;
}

static bool run_pass(const job *work, const pxh_part *part, size_t leader, bool is_nearest)
{
    const searcher *search = work->search;
    const pxh_find_options *options = is_nearest ? &work->nearest_options : &search->options;
    g_autofree const pxh_template **templates = g_new(const pxh_template *, search->count);
    g_autofree pxh_hits **homes = g_new(pxh_hits *, search->count);
    g_autofree pxh_hits *lists = g_new(pxh_hits, search->count);
    size_t count = 0;
    for (size_t i = 0; i < search->count; i++) {
        homes[count] = list_of(work, i, leader, is_nearest);
        if (homes[count]) {
            templates[count] = work->pairings[i].templ;
            lists[count] = *homes[count];
            count++;
        }
    }
    bool is_done = true;
    if (!work->selects_later && count > 0)
        is_done = succeeded(
            pxh_find_many(search->context, &part->pixels, templates, count, options, lists));
    for (size_t i = 0; i < count; i++) {
        if (work->selects_later && is_done)
            is_done = search_band(search->context, part, templates[i], *options, &lists[i]);
        *homes[i] = lists[i];
    }
    return is_done;
}

static bool search_part(const pxh_part *given, void *argument)
{
    job *work = argument;
    const searcher *search = work->search;
    for (size_t i = 0; i < search->count; i++) {
        if (work->pairings[i].leader != i)
            continue;
        if (!lay_on_ground(&given->pixels, work->pairings[i].ground, &work->laid) ||
            !adapt_pixels(search->context, &work->laid.view, &work->form,
                          &work->pairings[i].image_form, false, &work->pixels))
            return false;
        pxh_part part = *given;
        part.pixels = work->pixels.view;
        if (!run_pass(work, &part, i, false) ||
            (search->wants_nearest && !run_pass(work, &part, i, true)))
            return false;
        finding *found = &search->findings[i];
        if (search->wants_nearest && search->wants_hint && work->is_whole && found->hits.count == 0)
            found->hint = hint_at_poses(search->context, &search->patterns[i], &work->form,
                                        &part.pixels, search->options);
    }
    if (!work->is_whole && work->image->page_count <= 1)
        show_progress((double)search->files_done +
                          (double)given->owned.y / (double)given->whole_height,
                      search->file_count);
    return true;
}

static bool select_hits(const job *work)
{
    const searcher *search = work->search;
    g_autofree const pxh_template **templates = g_new(const pxh_template *, search->count);
    g_autofree pxh_hits *lists = g_new(pxh_hits, search->count);
    for (size_t i = 0; i < search->count; i++) {
        templates[i] = work->pairings[i].templ;
        lists[i] = search->findings[i].hits;
    }
    bool is_done = succeeded(pxh_select_many(templates, search->count, &search->options, lists));
    for (size_t i = 0; i < search->count; i++) {
        search->findings[i].hits = lists[i];
        is_done = is_done && succeeded(pxh_select_hits(templates[i], &work->nearest_options,
                                                       &search->findings[i].nearest));
    }
    return is_done;
}

bool search_picture(const searcher *search, picture *image)
{
    g_autofree pairing *pairings = g_new0(pairing, search->count);
    job work = {.search = search,
                .image = image,
                .pairings = pairings,
                .is_whole = image->pixels.data != NULL,
                .nearest_options = search->options};
    work.nearest_options.threshold = any_score(search->patterns);
    work.nearest_options.tolerance = NULL;
    work.nearest_options.limit = 1;
    work.nearest_options.compete = false;
    work.nearest_options.verify = verifies(&search->options) ? PXH_VERIFY_EXPLAIN : PXH_VERIFY_OFF;
    work.selects_later = !work.is_whole;
    for (size_t i = 0; i < search->count; i++) {
        search->findings[i].hits.count = search->findings[i].nearest.count = 0;
        g_clear_pointer(&search->findings[i].hint, g_free);
    }

    int64_t margin = 0;
    if (!measure_for_patterns(search->context, image, search->patterns, search->count,
                              &work.form) ||
        !pair_templates(&work, &margin))
        return false;
    for (size_t i = 0; i < search->count; i++)
        work.selects_later |= search->options.compete && pairings[i].leader > 0;
    const pxh_rect all = {0, 0, image->pixels.width, image->pixels.height};
    const pxh_part whole = {image->pixels, 0, 0, all.width, all.height, all};
    const bool is_searched =
        (work.is_whole ? search_part(&whole, &work)
                       : visit_bands(image, search->band_bytes, margin, search_part, &work)) &&
        (!work.selects_later || select_hits(&work));
    destroy_array(&work.laid.copy);
    destroy_array(&work.pixels.copy);
    return is_searched;
}
