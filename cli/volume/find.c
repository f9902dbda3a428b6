/* Searching volumes, and printing their hits. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "terminal.h"
#include "text.h"
#include "volume/pair.h"
#include "volume/volume.h"

typedef struct volume_run {
    pxh_context *context;
    const volume_search *search;
    pxh_volume_options options;
    double threshold; /* NaN if there is none */
    volume_file *templates;
    bool has_found, has_failed;
} volume_run;

static void print_csv(const char *volume, const char *templ, const pxh_volume_hit *hit)
{
    g_autofree char *volume_field = csv_path(volume);
    g_autofree char *template_field = csv_path(templ);
    const double numbers[] = {hit->score, hit->difference, hit->center[0], hit->center[1],
                              hit->center[2]};
    printf("%s,%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64,
           volume_field, template_field, hit->x, hit->y, hit->z, hit->width, hit->height,
           hit->depth);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        printf(",%s", exact_number(numbers[i]).text);
    putchar('\n');
}

static void print_json(const char *volume, const char *templ, const pxh_volume_hit *hit)
{
    g_autofree char *volume_text = valid_text(volume);
    g_autofree char *template_text = valid_text(templ);
    json_set_alloc_funcs(g_malloc, g_free); /* which never return NULL */
    json_auto_t *object = json_pack(
        "{ss ss sI sI sI sI sI sI so so s[fff]}", "image", volume_text, "template", template_text,
        "x", (json_int_t)hit->x, "y", (json_int_t)hit->y, "z", (json_int_t)hit->z, "width",
        (json_int_t)hit->width, "height", (json_int_t)hit->height, "depth", (json_int_t)hit->depth,
        "score", json_number(hit->score), "difference", json_number(hit->difference), "center",
        hit->center[0], hit->center[1], hit->center[2]);
    g_autofree char *line = json_dumps(object, 0);
    puts(line);
}

static void print_text(const char *names, const pxh_volume_hit *hit)
{
    printf("%s%sx=%" PRId64 " y=%" PRId64 " z=%" PRId64 "%s width=%" PRId64 " height=%" PRId64
           " depth=%" PRId64 " score=%s difference=%.4g center=%.2f,%.2f,%.2f\n",
           names, style(stdout, STYLE_STRONG), hit->x, hit->y, hit->z, style(stdout, STYLE_PLAIN),
           hit->width, hit->height, hit->depth, short_score(hit->score).text, hit->difference,
           hit->center[0], hit->center[1], hit->center[2]);
}

static void print_all(const printer *print, const char *volume, const char *templ,
                      const pxh_volume_hit *hits, size_t count)
{
    g_autofree char *volume_prefix = name_prefix(volume, print->names_image);
    g_autofree char *template_prefix = name_prefix(templ, print->names_template);
    g_autofree char *names = g_strconcat(volume_prefix, template_prefix, NULL);
    if (print->format == FORMAT_COUNT)
        printf("%s%zu\n", names, count);
    for (size_t i = 0; i < count && !ferror(stdout); i++) {
        if (print->format == FORMAT_JSON)
            print_json(volume, templ, &hits[i]);
        else if (print->format == FORMAT_CSV)
            print_csv(volume, templ, &hits[i]);
        else if (print->format == FORMAT_TEXT)
            print_text(names, &hits[i]);
    }
}

static void report_miss(const volume_run *run, const char *volume, const char *templ,
                        const pxh_volume_hit *nearest)
{
    g_autofree char *reason =
        nearest ? g_strdup_printf("the best score is %s, at x=%" PRId64 " y=%" PRId64 " z=%" PRId64
                                  ", and the threshold is %g",
                                  short_score(nearest->score).text, nearest->x, nearest->y,
                                  nearest->z, run->threshold)
                : g_strdup("no window has a score");
    print_miss(volume, templ, reason);
}

static bool meets_threshold(const volume_run *run, double score)
{
    return run->options.method == PXH_SSD ? !(score > run->threshold) : !(score < run->threshold);
}

/* The best place is sought only for --best, or to report a miss. */
static bool search_pair(volume_run *run, const volume_file *volume, const volume_file *templ,
                        pxh_volume_hits *hits)
{
    const volume_search *search = run->search;
    pxh_volume_options options = run->options;
    options.threshold = isnan(run->threshold) ? NULL : &run->threshold;
    if (!search->best &&
        !succeeded(pxh_volume_find(run->context, &volume->view, &templ->view, &options, hits)))
        return false;
    pxh_volume_hit nearest;
    bool has_nearest = false;
    if ((search->best || (hits->count == 0 && !search->quiet)) &&
        !succeeded(pxh_volume_best(run->context, &volume->view, &templ->view, &run->options,
                                   &nearest, &has_nearest)))
        return false;
    const bool is_found = hits->count > 0 || (has_nearest && meets_threshold(run, nearest.score));
    run->has_found |= is_found;
    if (search->quiet)
        return true;
    print_all(&search->print, volume->file.path, templ->file.path,
              search->best ? &nearest : hits->items, search->best ? has_nearest : hits->count);
    if (!is_found)
        report_miss(run, volume->file.path, templ->file.path, has_nearest ? &nearest : NULL);
    return true;
}

static bool search_file(volume_run *run, const char *path)
{
    volume_file volume = {0};
    pxh_volume_hits hits = {0};
    bool is_searched = read_volume_file(path, &volume);
    for (guint i = 0; i < run->search->templates->len && is_searched; i++)
        is_searched = pair_volumes(run->context, &volume, &run->templates[i]) &&
                      about_file(path, search_pair(run, &volume, &run->templates[i], &hits));
    pxh_volume_hits_free(&hits);
    close_volume_file(&volume);
    return is_searched;
}

/* A bad volume is reported and passed over. */
static bool search_files(const invocation *call, volume_run *run, volume_file *mask)
{
    const volume_search *search = run->search;
    if (!read_volume_settings(mask, &run->options))
        return false;
    if (isnan(run->threshold) && run->options.method == PXH_ZNCC)
        run->threshold = 0.9;
    if (isnan(run->threshold) && run->options.method == PXH_SSD && !search->best &&
        !run->options.limit)
        return FAIL("--method ssd needs --threshold, --limit or --best");
    for (guint i = 0; i < search->templates->len; i++)
        if (!read_volume_file(search->templates->pdata[i], &run->templates[i]))
            return false;
    if (search->print.format == FORMAT_CSV)
        puts("image,template,x,y,z,width,height,depth,score,difference,center_x,center_y,center_z");
    for (int i = 1; i < call->operand_count; i++) {
        if (!search_file(run, call->operands[i])) {
            report_failure();
            run->has_failed = true;
        }
        if (!flush_standard_output())
            return false;
    }
    return !run->has_failed;
}

exit_status find_in_volumes(const invocation *call, const volume_search *search)
{
    g_autofree volume_file *templates = g_new0(volume_file, search->templates->len);
    volume_file mask = {0};
    volume_run run = {.context = call->context,
                      .search = search,
                      .options = search->options,
                      .threshold = search->threshold,
                      .templates = templates};
    const bool is_done = search_files(call, &run, &mask);
    for (guint i = 0; i < search->templates->len; i++)
        close_volume_file(&templates[i]);
    close_volume_file(&mask);
    if (!is_done)
        return STATUS_ERROR;
    return run.has_found ? STATUS_OK : STATUS_NOT_FOUND;
}
