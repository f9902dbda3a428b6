/* One template in many frames.
 *
 * The CPU gives each thread whole frames, if they are small. A GPU stacks frames into one tall
 * image and searches that, leaving out the windows that straddle two of them. */
#include "core/image.h"
#include "core/platform.h"
#include "core/pool.h"
#include "frames/backend.h"
#include "frames/candidates.h"
#include "match/select/hits.h"
#include "match/upright.h"
#include "pose/matcher.h"

/* A larger frame keeps all threads, or a card, busy by itself. A stack's size bounds the memory. */
enum { SMALL_FRAME_PIXELS = 1 << 20, STACK_PIXELS = 1 << 26 };

typedef struct frames_search {
    pxh_context *context;
    const pxh_image *frames;
    const pxh_template *templ;
    const pxh_find_options *options;
    pxh_hits *hits;
    pxh_context **contexts; /* one for each worker, made on first use */
} frames_search;

static pxh_status search_frame(pxh_context *context, const frames_search *search, size_t index)
{
    return pxh_find(context, &search->frames[index], search->templ, search->options,
                    &search->hits[index]);
}

static bool is_small(const pxh_image *frame)
{
    return frame->width * frame->height <= SMALL_FRAME_PIXELS;
}

/* ---- Over threads ---- */

static bool should_worker_stop(void *worker)
{
    return pxi_check_in(worker) != PXH_OK;
}

static pxh_status make_worker_context(const pxh_context *parent, pxh_context **made)
{
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.threads = 1;
    options.isa = pxi_isa_name(parent->isa);
    options.engine = parent->engine;
    PXI_TRY(pxh_context_create(&options, made));
    (*made)->report = parent->report;
    memcpy((*made)->is_stage_off, parent->is_stage_off, sizeof parent->is_stage_off);
    return PXH_OK;
}

static pxh_status search_on_worker(void *argument, int64_t job, const pxi_worker *worker)
{
    const frames_search *search = argument;
    pxh_context **own = &search->contexts[worker->index];
    if (!*own)
        PXI_TRY(make_worker_context(search->context, own));
    pxh_context_set_interrupt(*own, should_worker_stop, (void *)worker);
    return search_frame(*own, search, (size_t)job + 1);
}

/* The first frame goes alone. It prepares the template, and shows what a frame costs. */
static pxh_status search_over_threads(frames_search search, size_t count)
{
    pxh_context *context = search.context, *contexts[PXI_MAX_THREADS] = {0};
    const int64_t start = pxi_platform_nanoseconds();
    PXI_TRY(search_frame(context, &search, 0));
    const double cost = (double)(pxi_platform_nanoseconds() - start) * (double)(count - 1);
    search.contexts = contexts;
    const pxh_status status =
        pxi_parallel(context, (int64_t)count - 1, cost, search_on_worker, &search);
    for (int i = 0; i < context->threads; i++)
        pxh_context_destroy(contexts[i]);
    return status;
}

/* ---- As a stack ---- */

/* A template of one row has neighbouring positions in different frames, and none between them. */
static bool may_stack(pxh_context *context, const pxh_template *templ,
                      const pxh_find_options *options)
{
    return templ->matcher == &pxi_upright_matcher && templ->height > 1 &&
           !(options->overhang && *options->overhang > 0) &&
           pxi_may_select_later(context, templ, options);
}

static bool have_one_layout(const pxh_image *a, const pxh_image *b)
{
    return a->width == b->width && a->height == b->height && a->channels == b->channels &&
           a->row_stride == b->row_stride && a->pixel_stride == b->pixel_stride &&
           a->channel_stride == b->channel_stride && a->type == b->type && a->memory == b->memory;
}

static pxh_status stack_frames(pxh_context *context, const pxh_image *frames, size_t count,
                               pxh_image *stacked)
{
    const int64_t height = frames->height;
    bool are_in_place = true;
    for (size_t i = 1; i < count; i++)
        are_in_place &= (uintptr_t)frames[i].data - (uintptr_t)frames[i - 1].data ==
                        (uintptr_t)height * (uintptr_t)frames->row_stride;
    *stacked = *frames;
    stacked->height *= (int64_t)count;
    if (are_in_place)
        return PXH_OK;
    if (frames->memory != PXH_MEMORY_HOST)
        return PXI_BACKEND(context, frames)->stack(context, frames, count, stacked);
    PXI_TRY(pxi_scratch_image(context, stacked->width, stacked->height, stacked->channels,
                              stacked->type, stacked));
    for (size_t i = 0; i < count; i++) {
        const pxh_image to =
            pxi_crop(stacked, pxi_rect(0, (int64_t)i * height, frames->width, height));
        pxi_copy_pixels(&frames[i], &to);
    }
    return PXH_OK;
}

/* Gives each frame its candidates, in its own coordinates. */
static pxh_status distribute(const frames_search *search, pxh_rect area, const pxh_hits *candidates)
{
    for (size_t i = 0; i < candidates->count; i++) {
        pxh_hit hit = candidates->items[i];
        const int64_t frame = hit.y / area.height, down = area.y - frame * area.height;
        const pxh_point shift = {(double)area.x, (double)down};
        hit.x += area.x;
        hit.y += down;
        pxi_place_hit(&hit, search->templ,
                      (pxh_point){hit.center.x + shift.x, hit.center.y + shift.y});
        if (!isnan(hit.mismatch))
            hit.flaw_at = (pxh_point){hit.flaw_at.x + shift.x, hit.flaw_at.y + shift.y};
        PXI_TRY(pxi_extend_hits(&search->hits[frame], &hit, 1));
    }
    return PXH_OK;
}

static pxh_status find_in_stack(const frames_search *search, const pxh_image *stacked,
                                pxh_rect area)
{
    pxh_context *context = search->context;
    const pxh_part whole = {.pixels = *stacked,
                            .whole_width = stacked->width,
                            .whole_height = stacked->height,
                            .owned = {0, 0, stacked->width, stacked->height}};
    pxh_find_options options = *search->options;
    options.region = NULL;
    options.limit = 0;
    options.subpixel = false;
    pxh_hits candidates = {0};
    PXI_BACKEND(context, frames)->set_frame_height(context, area.height);
    pxh_status status =
        pxi_find_in_part(context, &whole, &search->templ, 1, &options, false, &candidates);
    PXI_BACKEND(context, frames)->set_frame_height(context, 0);
    if (status == PXH_OK)
        status = distribute(search, area, &candidates);
    pxh_hits_free(&candidates);
    return status;
}

static pxh_status search_stack(frames_search search, size_t count)
{
    pxh_context *context = search.context;
    const pxh_image *first = search.frames;
    const pxh_rect *region = search.options->region;
    pxh_image *views = NULL, stacked;
    pxh_rect area;
    PXI_TRY(pxi_choose_area(first->width, first->height, region, &area));
    PXI_TRY(pxi_check_template_fits(search.templ, area, region ? "the region" : "the image"));
    PXI_TAKE(views, &context->scratch, count);
    for (size_t i = 0; i < count; i++)
        views[i] = pxi_crop(&search.frames[i], area);
    PXI_TRY(stack_frames(context, views, count, &stacked));
    PXI_TRY(find_in_stack(&search, &stacked, area));
    for (size_t i = 0; i < count; i++) {
        pxh_hits *hits = &search.hits[i];
        if (hits->count == 0)
            continue;
        PXI_TRY(pxi_select_many(&search.templ, 1, search.options, hits));
        const pxh_part part = {pxi_channels(&views[i], 0, search.templ->channels),
                               area.x,
                               area.y,
                               first->width,
                               first->height,
                               area};
        if (search.options->subpixel)
            PXI_TRY(pxi_refine_centres(context, &part, search.templ, hits->items, hits->count));
    }
    return PXH_OK;
}

/* ---- The whole ---- */

/* How many of the frames, from the first, are searched together. */
static size_t count_together(const frames_search *search, size_t count)
{
    const pxh_image *frames = search->frames;
    const bool stacks = PXI_BACKEND(search->context, frames)->stack != NULL;
    if (!is_small(frames) || (stacks ? !may_stack(search->context, search->templ, search->options)
                                     : search->context->threads == 1))
        return 1;
    if (stacks)
        count = (size_t)pxi_min((int64_t)count, STACK_PIXELS / (frames->width * frames->height));
    size_t end = 1;
    while (end < count && (stacks ? have_one_layout(frames, &frames[end]) : is_small(&frames[end])))
        end++;
    return end;
}

static pxh_status search_frames(frames_search search, size_t count)
{
    pxh_context *context = search.context;
    const pxi_mark host = pxi_arena_mark(&context->scratch);
    const pxi_mark device = pxi_arena_mark(PXI_BACKEND(context, device)->scratch(context));
    while (count > 0) {
        const size_t together = count_together(&search, count);
        if (together == 1)
            PXI_TRY(search_frame(context, &search, 0));
        else if (PXI_BACKEND(context, frames)->stack)
            PXI_TRY(search_stack(search, together));
        else
            PXI_TRY(search_over_threads(search, together));
        pxi_arena_release(device);
        pxi_arena_release(host);
        PXI_TRY(pxi_poll_interrupt(context));
        search.frames += together;
        search.hits += together;
        count -= together;
    }
    return PXH_OK;
}

pxh_status pxh_find_each(pxh_context *context, const pxh_image *frames, size_t count,
                         const pxh_template *templ, const pxh_find_options *options, pxh_hits *hits)
{
    if (count > 0) {
        PXI_REQUIRE(frames);
        PXI_REQUIRE(hits);
    }
    for (size_t i = 0; i < count; i++)
        hits[i].count = 0;
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    PXI_TRY(pxi_check_templates(&templ, 1, &chosen));
    for (size_t i = 0; i < count; i++)
        PXI_TRY(pxi_image_for_template(context, &frames[i], templ, &(pxh_image){0}));
    PXI_TRY(pxi_begin_call(context));
    const frames_search search = {context, frames, templ, &chosen, hits, NULL};
    const pxh_status status = pxi_end_call(context, search_frames(search, count));
    for (size_t i = 0; i < count && status != PXH_OK; i++)
        hits[i].count = 0;
    return status;
}
