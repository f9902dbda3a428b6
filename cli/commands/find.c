#include "draw/draw.h"
#include "draw/naming.h"
#include "files/readahead.h"
#include "options.h"
#include "search/print.h"
#include "terminal.h"
#include "volume/volume.h"

enum { BANDS_IN_MEMORY = 4, MAX_MEGABYTES = 1 << 24 };

static struct {
    GPtrArray *templates;
    double threshold, tolerance, overhang; /* NaN unless given */
    pxh_rect region;                       /* empty unless given */
    pxh_find_options options;
    int64_t page, megabytes;
    bool best, json, csv, count, quiet, volume, verify, no_verify;
    const char *drawing;
} settings = {.threshold = NAN,
              .tolerance = NAN,
              .overhang = NAN,
              .options = PXH_FIND_OPTIONS_INIT,
              .megabytes = 128};

typedef struct find_run {
    searcher search;
    printer print;
    GArray *inputs;
    GPtrArray *drawings; /* or NULL */
    double threshold;    /* NaN if there is none, as in a search for copies */
    bool has_searched, has_found, has_failed;
} find_run;

static bool meets_threshold(const find_run *run, const pxh_hit *hit)
{
    return describe_pattern(run->search.patterns).lower_is_better ? !(hit->score > run->threshold)
                                                                  : !(hit->score < run->threshold);
}

static char *explain_miss(const find_run *run, size_t index)
{
    const finding *found = &run->search.findings[index];
    const pxh_hits *best = found->hits.count > 0 ? &found->hits : &found->nearest;
    const pxh_template *templ = own_template(&run->search.patterns[index]);
    pxh_find_options options = run->search.options;
    options.threshold = isnan(run->threshold) ? NULL : &run->threshold;
    char text[256] = "";
    pxh_describe_miss(templ, &options, best->count > 0 ? best->items : NULL, text, sizeof text);
    return g_strjoin("\n", text, found->hint, NULL);
}

/* Returns whether it is a match, which the best place need not be. */
static bool report_hits(find_run *run, const picture *image, size_t index)
{
    finding *found = &run->search.findings[index];
    const bool is_found = found->hits.count > 0 && meets_threshold(run, found->hits.items);
    found->is_in_file |= is_found;
    run->has_found |= is_found;
    const pxh_hits *shown =
        settings.best && found->hits.count == 0 ? &found->nearest : &found->hits;
    if (!settings.quiet && (shown->count > 0 || settings.count)) {
        hide_progress();
        print_hits(&run->print, image->path, run->search.patterns[index].file.path, shown);
    }
    return is_found;
}

static void report_miss(const find_run *run, const picture *image, size_t index)
{
    const bool is_series = image->wants_every_page && image->page > 1;
    g_autofree char *reason =
        is_series ? g_strdup_printf("%" G_GINT64_FORMAT " pages were searched, and --best gives "
                                    "the closest place on each",
                                    image->page)
                  : explain_miss(run, index);
    hide_progress();
    print_miss(image->path, run->search.patterns[index].file.path, reason);
}

/* Of a file's later pages, only those with hits are drawn. */
static bool draw_page(const find_run *run, picture *image, const char *path, bool has_hits)
{
    if (!image->wants_every_page || image->page == 1)
        return draw_hits(&run->search, image, path);
    g_autofree char *numbered = name_page_drawing(path, image->page);
    return !has_hits || draw_hits(&run->search, image, numbered);
}

static bool search_page(find_run *run, picture *image, const char *drawing)
{
    searcher *search = &run->search;
    /* The closest place costs more than the hits, and a miss names it only for a lone page. */
    const bool may_be_alone = !has_pages(image) || (image->page_count == 0 && image->page == 1);
    search->wants_nearest = (!settings.quiet || drawing) && (may_be_alone || settings.best);
    const bool is_held = picture_size(image) <= BANDS_IN_MEMORY * search->band_bytes;
    if (!about_page(image, (!is_held || decode_picture(image)) && search_picture(search, image)))
        return false;
    run->has_searched = true;
    run->print.page = image->page;
    run->print.names_page = has_pages(image);
    bool has_hits = false;
    if (may_be_alone)
        hide_progress();
    for (size_t i = 0; i < search->count; i++)
        has_hits |= report_hits(run, image, i);
    return !drawing || draw_page(run, image, drawing, has_hits);
}

static bool search_input(find_run *run, readahead *queue, size_t index, picture *image)
{
    const input *file = &g_array_index(run->inputs, input, index);
    const searcher *search = &run->search;
    if (!take_picture(queue, image))
        return (file->is_optional && image->is_unrecognised) || about_page(image, false);
    for (size_t i = 0; i < search->count; i++)
        search->findings[i].is_in_file = false;
    for (bool has_page = true; has_page;) {
        if (!search_page(run, image, run->drawings ? run->drawings->pdata[index] : NULL))
            return false;
        if (has_pages(image) && (fflush(stdout) != 0 || ferror(stdout)))
            return true; /* nobody is listening, which the caller reports */
        if (has_pages(image) && image->page > 1)
            show_page_progress(image->page, image->page_count);
        if (!about_page(image, open_next_page(image, &has_page)))
            return false;
    }
    for (size_t i = 0; i < search->count; i++)
        if (!search->findings[i].is_in_file && !settings.quiet)
            report_miss(run, image, i);
    return true;
}

/* Fails only if standard output does; a bad file is reported and passed over. */
static bool search_inputs(find_run *run)
{
    const int64_t largest_bytes = MIN(settings.megabytes, MAX_MEGABYTES) << 20;
    readahead *queue =
        start_readahead(run->inputs, settings.page, largest_bytes, (int)common.threads);
    searcher *search = &run->search;
    search->band_bytes = largest_bytes / BANDS_IN_MEMORY;
    search->file_count = run->inputs->len;
    bool is_heard = true;
    print_header(&run->print);
    for (; search->files_done < search->file_count && is_heard; search->files_done++) {
        picture image;
        show_progress((double)search->files_done, search->file_count);
        if (!search_input(run, queue, search->files_done, &image)) {
            report_failure();
            run->has_failed = true;
        }
        forget_failure();
        close_picture(&image);
        is_heard = flush_standard_output();
    }
    stop_readahead(queue);
    return is_heard;
}

static bool check_settings(const invocation *call)
{
    int pipes = g_strcmp0(template_settings.mask, "-") == 0;
    for (int i = 1; i < call->operand_count; i++)
        pipes += g_str_equal(call->operands[i], "-");
    for (guint i = 0; i < settings.templates->len; i++)
        pipes += g_str_equal(settings.templates->pdata[i], "-");
    if (pipes > 1)
        return FAIL("standard input can be read only once");
    if (settings.json + settings.csv + settings.count + settings.quiet > 1)
        return FAIL("choose one of --json, --csv, --count and --quiet");
    if (settings.verify && settings.no_verify)
        return FAIL("choose one of --verify and --no-verify");
    if (settings.best && (settings.options.limit > 0 || settings.count))
        return FAIL("--best gives one place, so it goes with neither --limit nor --count");
    if (!(settings.options.overlap >= 0 && settings.options.overlap <= 1))
        return FAIL("--overlap must be from 0 to 1");
    return !(settings.tolerance < 0) || FAIL("--tolerance must be 0 or more");
}

static bool choose_options(find_run *run)
{
    const pxh_template_info info = describe_pattern(run->search.patterns);
    pxh_find_options *options = &run->search.options;
    *options = settings.options;
    options->verify = settings.verify      ? PXH_VERIFY_ON
                      : settings.no_verify ? PXH_VERIFY_OFF
                                           : PXH_VERIFY_AUTO;
    options->threshold = isnan(settings.threshold) ? NULL : &settings.threshold;
    const bool is_verified = verifies(options);
    run->threshold =
        options->threshold || is_verified ? settings.threshold : info.default_threshold;
    options->tolerance = isnan(settings.tolerance) ? NULL : &settings.tolerance;
    options->overhang = isnan(settings.overhang) ? NULL : &settings.overhang;
    options->region = settings.region.width > 0 ? &settings.region : NULL;
    if (settings.best && !is_verified)
        options->threshold = any_score(run->search.patterns);
    options->limit = settings.best ? 1 : options->limit;
    return options->threshold || options->limit || !isnan(info.default_threshold) ||
           FAIL("--method %s needs --threshold, --limit or --best", pxh_method_name(info.method));
}

static printer choose_printer(const invocation *call)
{
    return (printer){
        .format = settings.json    ? FORMAT_JSON
                  : settings.csv   ? FORMAT_CSV
                  : settings.count ? FORMAT_COUNT
                                   : FORMAT_TEXT,
        .names_image =
            call->operand_count > 2 || g_file_test(call->operands[1], G_FILE_TEST_IS_DIR),
        .names_template = settings.templates->len > 1,
        .shows_pose = has_pose(),
    };
}

static bool find_all(const invocation *call, find_run *run)
{
    const searcher *search = &run->search;
    if (!check_settings(call) ||
        !read_patterns(call->context, (char **)settings.templates->pdata, search->count,
                       search->patterns) ||
        !choose_options(run))
        return false;
    run->print = choose_printer(call);
    run->inputs = list_inputs(call->operands + 1, call->operand_count - 1);
    run->search.wants_hint = !has_pose() && run->inputs->len == 1 && search->count == 1;
    if (settings.drawing) {
        run->drawings = plan_drawings(settings.drawing, run->inputs);
        if (!run->drawings)
            return false;
    }
    return search_inputs(run) && !run->has_failed &&
           (run->has_searched || about_file(call->operands[1], FAIL("the folder holds no images")));
}

static exit_status run_on_volumes(const invocation *call)
{
    if (!check_settings(call) ||
        !check_given_among(VOLUME_OPTIONS " template threshold limit best overlap subpixel "
                                          "exhaustive json csv count quiet",
                           "--volume"))
        return STATUS_ERROR;
    volume_search search = {.templates = settings.templates,
                            .options = PXH_VOLUME_OPTIONS_INIT,
                            .threshold = settings.threshold,
                            .best = settings.best,
                            .quiet = settings.quiet,
                            .print = choose_printer(call)};
    search.options.limit = settings.options.limit;
    search.options.overlap = settings.options.overlap;
    search.options.subpixel = settings.options.subpixel;
    search.options.exhaustive = settings.options.exhaustive;
    return find_in_volumes(call, &search);
}

static const char *parse_template(const char *text, void *target)
{
    GPtrArray **templates = target;
    *templates = *templates ? *templates : g_ptr_array_new();
    g_ptr_array_add(*templates, (void *)text);
    return NULL;
}

static exit_status run_find(const invocation *call)
{
    settings.templates = settings.templates ? settings.templates : g_ptr_array_new();
    g_ptr_array_insert(settings.templates, 0, call->operands[0]);
    if (settings.volume)
        return run_on_volumes(call);
    const size_t count = settings.templates->len;
    g_autofree pattern *patterns = g_new0(pattern, count);
    g_autofree finding *findings = g_new0(finding, count);
    find_run run = {.search = {call->context, patterns, findings, count}};
    const bool is_done = find_all(call, &run);

    for (size_t i = 0; i < count; i++) {
        pxh_hits_free(&findings[i].hits);
        pxh_hits_free(&findings[i].nearest);
        g_free(findings[i].hint);
    }
    close_patterns(patterns, count);
    g_clear_pointer(&run.inputs, g_array_unref);
    g_clear_pointer(&run.drawings, g_ptr_array_unref);
    if (!is_done)
        return STATUS_ERROR;
    return run.has_found ? STATUS_OK : STATUS_NOT_FOUND;
}

static const command_option search_options[] = {
    {"template", 'e', "FILE", parse_template, &settings.templates,
     "Search for this template too; repeat it for more"},
    {"threshold", 't', "T", parse_number, &settings.threshold,
     "Give every place that scores T or better, whether or not it is a copy"},
    {"verify", 0, NULL, NULL, &settings.verify, "Keep only the copies, even with --threshold"},
    {"no-verify", 0, NULL, NULL, &settings.no_verify,
     "Keep look-alikes too; the threshold is then 0.9, or 0.8 with poses"},
    {"compete", 0, NULL, NULL, &settings.options.compete,
     "Give each place to the template that fits it best"},
    {"limit", 'n', "N", parse_count, &settings.options.limit,
     "Give at most N hits for each image and template"},
    {"best", 'b', NULL, NULL, &settings.best,
     "Give the best hit; or if there is none, the best place however poor, and exit 1"},
    {"tolerance", 0, "D", parse_number, &settings.tolerance,
     "Drop hits whose pixels differ by more than D, as a root mean square"},
    {"overlap", 0, "F", parse_number, &settings.options.overlap,
     "The greatest intersection over union of two hits (default 0.3)"},
    {"overhang", 0, "F", parse_number, &settings.overhang,
     "The share of the template that may lie outside the image (default 0, or 0.1 with poses, or "
     "0.4 for shapes)"},
    {"region", 0, "X,Y,W,H", parse_rect, &settings.region, "Search only this rectangle"},
    {"subpixel", 0, NULL, NULL, &settings.options.subpixel,
     "Refine each centre to a fraction of a pixel"},
    {"exhaustive", 0, NULL, NULL, &settings.options.exhaustive,
     "Score every position; the hits are the same"},
    {0},
};

static const command_option file_options[] = {
    {"json", 0, NULL, NULL, &settings.json, "Print each hit as a line of JSON"},
    {"csv", 0, NULL, NULL, &settings.csv, "Print the hits as CSV"},
    {"count", 'c', NULL, NULL, &settings.count, "Print only the number of hits"},
    {"quiet", 'q', NULL, NULL, &settings.quiet, "Print only errors"},
    {"draw", 'd', "FILE", parse_text, &settings.drawing,
     "Save the image with its hits boxed and labelled; for several images, name a folder"},
    {"page", 0, "N", parse_count, &settings.page,
     "Search only this page of each image, counting from 1"},
    {"volume", 0, NULL, NULL, &settings.volume,
     "Match in three dimensions: each file is a stack of pages, or a .npy of three axes"},
    {"memory", 0, "MB", parse_count, &settings.megabytes,
     "Stream a file in bands if it decodes to more than this (default 128)"},
    {0},
};

static const command_example examples[] = {
    {"find icon.png screen.png --draw hits.png", "Every copy of an icon, with a picture"},
    {"find part.png parts.png --angle -180:180 --count", "Count parts that lie at any angle"},
    {"find icon.png screen.png --scale 1:2 --json", "Copies at up to twice the size, as JSON"},
    {"find icon.png - --best < screen.png", "The best place in a picture from another program"},
    {"find icon.png --template part.png screen.png parts.png --csv", "Two templates in two images"},
    {0},
};

const command find_command = {
    .name = "find",
    .operands = "TEMPLATE IMAGE|FOLDER...",
    .least_operands = 2,
    .most_operands = ANY_NUMBER,
    .summary = "Find every copy of a template",
    .description =
        "Prints the copies in each image in turn, best first. x and y are the top left pixel of "
        "the "
        "upright box; difference is how far the pixels are from the template's. A template's "
        "transparent pixels do not count. Folders are searched with their subfolders, and - is "
        "standard input. Every page of a file is searched, and every frame on a pipe as it "
        "arrives; "
        "page counts them from 1.\n"
        "The exit status is 0 if anything is found, and 1 if not. A miss says on standard error "
        "what came closest, and why it is no copy. A bad file is named, the rest are searched, and "
        "the "
        "status is 2.",
    .options = {search_options, pose_options, template_options, file_options},
    .examples = examples,
    .run = run_find,
};
