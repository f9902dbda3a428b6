/* Bringing each hit's window to its rule. */
#include "copies/verify.h"

#include "copies/backend.h"
#include "copies/repeats.h"
#include "copies/rules.h"
#include "core/explain.h"
#include "core/image.h"
#include "core/pool.h"
#include "pose/hits.h"

/* On one core. A download from a GPU also costs as much as this many bytes, whatever its size. */
#define NANOSECONDS_A_CELL 8.0
#define NANOSECONDS_A_JOB 2e4
#define JUDGING_SHARE 0.2 /* of that, once a photograph's cells are read */
enum { DOWNLOAD_BYTES = 200000, MOST_DOWNLOADED_BYTES = 64 << 20 };

typedef struct verify_task {
    const pxi_claim *claims;
    const pxi_host_view *views; /* one for each claim, or NULL */
    pxi_host_view shared;

    /* Unless these are NULL, a device has read each claim's cells, and the views have no pixels. */
    const pxi_cell_reading *readings;
    const float *cells;
    int64_t cell_stride;

    int64_t count, per_job;
    const pxi_planes_kernels *kernels;
    bool is_explained;
} verify_task;

/* The part's pixels that a hit's cells read, in the whole image. */
static pxh_rect reach_of(const pxh_part *part, const pxh_hit *hit)
{
    return pxi_rect_intersect(pxi_rect_grow(pxi_rect(hit->x, hit->y, hit->width, hit->height), 2),
                              pxi_rect(part->x, part->y, part->pixels.width, part->pixels.height));
}

static void give_verdict(pxh_hit *hit, pxh_flaw flaw, double mismatch, pxh_point in_template)
{
    const pxh_point offset = pxi_apply(pxi_hit_linear(hit), in_template.x, in_template.y);
    hit->flaw = flaw;
    hit->mismatch = mismatch;
    hit->flaw_at = (pxh_point){hit->center.x + offset.x, hit->center.y + offset.y};
}

/* True if the hit fails. A window that overhangs the image is not tested. */
static bool test_pairs(const pxi_claim *claim, const pxi_host_view *view)
{
    const pxi_reference *reference = claim->reference;
    pxh_hit *hit = claim->hit;
    const pxh_rect box = {hit->x - view->x, hit->y - view->y, hit->width, hit->height};
    if (!claim->meets_pairs || box.x < 0 || box.y < 0 || box.x + box.width > view->pixels.width ||
        box.y + box.height > view->pixels.height)
        return false;
    const pxh_image window = pxi_crop(&view->pixels, box);
    const pxi_pair *pair = pxi_failed_pair(
        &reference->pairs,
        reference->appearance.kind == PXH_KIND_GLYPH ? &reference->appearance.ink : NULL, &window);
    if (pair)
        give_verdict(hit, PXH_FLAW_DETAIL, isnan(hit->mismatch) ? 1 : hit->mismatch,
                     (pxh_point){(double)(pair->light_x + pair->dark_x + 3 - hit->width) / 2,
                                 (double)(pair->light_y + pair->dark_y + 3 - hit->height) / 2});
    return pair != NULL;
}

static pxi_placement place_in(const pxh_hit *hit, int64_t x, int64_t y)
{
    return (pxi_placement){{hit->center.x - (double)x, hit->center.y - (double)y},
                           pxi_hit_linear(hit)};
}

static pxh_status apply_rule(const verify_task *task, const pxi_claim *claim,
                             const pxi_host_view *view, pxi_arena *scratch)
{
    pxh_hit *hit = claim->hit;
    pxi_reference own = *claim->reference;
    const pxi_reference *reference = &own;
    const pxi_raster *raster = &own.raster;
    pxi_window window = {reference, task->kernels, .score = hit->score,
                         .is_explained = task->is_explained};
    PXI_TAKE(window.work, scratch, (PXI_RULE_PLANES + 1 + view->pixels.channels) * raster->size);
    /* A smaller copy has lost detail, so the template is read again in cells of the image's pixels.
     */
    const double pixel = 1 / (hit->scale * sqrt(hit->stretch));
    if (pixel > 1.05 * raster->step && own.appearance.kind != PXH_KIND_PHOTOGRAPHED) {
        own.raster = pxi_make_raster(own.templ->width, own.templ->height, pixel);
        PXI_TAKE(own.figure, scratch, pxi_kept_planes(reference) * raster->size);
        pxi_read_template(task->kernels, &own, window.work);
    }
    window.weights = window.work + PXI_RULE_PLANES * raster->size;
    window.channels = window.weights + raster->size;
    const int64_t index = claim - task->claims;
    window.blur = task->cells ? pxi_unpack_cells(&task->readings[index], view->pixels.channels,
                                                 task->cells + index * task->cell_stride,
                                                 window.channels, window.weights)
                              : pxi_read_cells(raster, &view->pixels, reference->appearance.levels,
                                               place_in(hit, view->x, view->y), window.channels,
                                               window.weights);
    window.is_resampled = window.blur != claim->reference->blur;
    for (int32_t i = 0; i < raster->size; i++)
        window.weights[i] *= reference->weights[i];

    const pxh_kind kind = reference->appearance.kind;
    const pxi_verdict verdict = kind == PXH_KIND_DRAWN   ? pxi_judge_drawn(&window)
                                : kind == PXH_KIND_GLYPH ? pxi_judge_glyph(&window)
                                                         : pxi_judge_photographed(&window);
    if (claim->needs_difference && !verdict.flaw)
        hit->difference = pxi_difference_from_ink(&window) / reference->appearance.levels.gain;
    give_verdict(hit, verdict.flaw, verdict.mismatch, pxi_cell_centre(raster, verdict.cell));
    return PXH_OK;
}

/* A few pixels show too little detail to judge, and some place in a photograph resembles any such
 * figure. So the fewer a drawn hit has, the higher it must score: for 8 x 8, 0.8, or 0.88 among all
 * poses. */
static bool is_like_chance(const pxi_claim *claim)
{
    const pxh_template *templ = claim->reference->templ;
    const pxh_kind kind = claim->reference->appearance.kind;
    const pxh_hit *hit = claim->hit;
    const double pixels =
        (double)templ->pattern.scoring.pixels * fmin(hit->scale * hit->scale * hit->stretch, 1);
    return (kind == PXH_KIND_DRAWN || (kind == PXH_KIND_GLYPH && templ->has_poses)) &&
           hit->score < 1 - fmax(pixels, 64) / (templ->has_poses ? 540 : 320);
}

static pxh_status verify_claim(const verify_task *task, const pxi_claim *claim,
                               const pxi_host_view *view, pxi_arena *scratch)
{
    const pxi_appearance *appearance = &claim->reference->appearance;
    pxh_hit *hit = claim->hit;
    if (appearance->kind == PXH_KIND_SWATCH) {
        const double levels = hit->difference * appearance->levels.gain;
        /* The proposer's threshold is the same test, but for rounding. */
        give_verdict(hit,
                     levels <= PXI_SWATCH_TOLERANCE * (1 + 1e-9) ? PXH_FLAW_NONE : PXH_FLAW_COLOUR,
                     fmin(levels / 255, 1), (pxh_point){0, 0});
    } else if (hit->difference == 0 && hit->score == 1 && !claim->needs_difference) {
        give_verdict(hit, PXH_FLAW_NONE, 0, (pxh_point){0, 0});
    } else if (task->is_explained || !test_pairs(claim, view)) {
        PXI_TRY(apply_rule(task, claim, view, scratch));
        if (!hit->flaw && is_like_chance(claim))
            hit->flaw = PXH_FLAW_DETAIL;
        if (task->is_explained && !hit->flaw)
            test_pairs(claim, view);
    }
    return PXH_OK;
}

static pxh_status verify_some(void *argument, int64_t job, const pxi_worker *worker)
{
    const verify_task *task = argument;
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    for (int64_t i = job * task->per_job; i < pxi_min((job + 1) * task->per_job, task->count);
         i++) {
        PXI_TRY(verify_claim(task, &task->claims[i], task->views ? &task->views[i] : &task->shared,
                             worker->scratch));
        pxi_arena_release(mark);
    }
    return PXH_OK;
}

static double cost_of(const pxi_claim *claims, size_t count)
{
    double cost = 0;
    for (size_t i = 0; i < count; i++)
        cost += 10 + NANOSECONDS_A_CELL * claims[i].reference->raster.size;
    return cost;
}

static pxh_status run_task(pxh_context *context, verify_task *task)
{
    const double cost =
        cost_of(task->claims, (size_t)task->count) * (task->cells ? JUDGING_SHARE : 1);
    task->per_job = 1 + (int64_t)(NANOSECONDS_A_JOB * (double)task->count / cost);
    return pxi_parallel(context, pxi_divide_up(task->count, task->per_job), cost, verify_some,
                        task);
}

/* For claims that share a view. */
static pxh_status verify_distinct(pxh_context *context, verify_task *task)
{
    if (task->count < 2 || !pxi_stage_is_on(context, PXI_STAGE_REPEATS))
        return run_task(context, task);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_repeats repeats;
    PXI_TRY(
        pxi_find_repeats(&context->scratch, &task->shared, task->claims, task->count, &repeats));
    verify_task distinct = *task;
    distinct.claims = repeats.distinct;
    distinct.count = repeats.distinct_count;
    PXI_TRY(run_task(context, &distinct));
    pxi_repeat_verdicts(&repeats, task->claims, task->count);
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status download(pxh_context *context, const pxh_part *part, pxh_rect rect,
                           pxi_host_view *view)
{
    const pxh_image from = pxi_crop(
        &part->pixels, pxi_rect(rect.x - part->x, rect.y - part->y, rect.width, rect.height));
    *view = (pxi_host_view){.x = rect.x, .y = rect.y};
    PXI_TRY(pxi_scratch_image(context, from.width, from.height, from.channels, from.type,
                              &view->pixels));
    return pxh_copy(context, &from, &view->pixels);
}

/* The floats in the largest claim's cells, if all are photographs in cells of many pixels; else 0.
 */
static int64_t coarse_cell_count(const pxh_part *part, const verify_task *task)
{
    int64_t most = 0;
    for (int64_t i = 0; i < task->count; i++) {
        const pxi_reference *reference = task->claims[i].reference;
        if (reference->appearance.kind != PXH_KIND_PHOTOGRAPHED || reference->raster.step < 2)
            return 0;
        most = pxi_max(most, (int64_t)reference->raster.width * reference->raster.height);
    }
    return most * part->pixels.channels;
}

/* Has the device read the cells, which are far fewer than the windows' pixels. */
static pxh_status verify_from_cells(pxh_context *context, const pxh_part *part, verify_task task)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_cell_reading *readings = NULL;
    float *cells = NULL;
    PXI_TAKE(readings, &context->scratch, task.count);
    PXI_TAKE(cells, &context->scratch, task.count * task.cell_stride);
    for (int64_t i = 0; i < task.count; i++) {
        const pxi_reference *reference = task.claims[i].reference;
        readings[i] = pxi_plan_reading(&reference->raster, reference->appearance.levels,
                                       place_in(task.claims[i].hit, part->x, part->y));
    }
    PXI_TRY(PXI_BACKEND(context, copies)
                ->read_cells(context, &part->pixels, readings, (size_t)task.count, task.cell_stride,
                             cells));
    task.readings = readings;
    task.cells = cells;
    PXI_TRY(run_task(context, &task));
    pxi_arena_release(mark);
    return PXH_OK;
}

/* Downloads the cells, the box around all of the windows, or each by itself: whichever is quickest.
 */
static pxh_status verify_from_device(pxh_context *context, const pxh_part *part, verify_task task)
{
    const int64_t pixel_bytes = part->pixels.channels * (int64_t)pxh_type_size(part->pixels.type);
    pxh_rect around = {0};
    int64_t apart = 0;
    for (int64_t i = 0; i < task.count; i++) {
        const pxh_rect reach = reach_of(part, task.claims[i].hit);
        around = pxi_rect_unite(around, reach);
        apart += reach.width * reach.height * pixel_bytes + DOWNLOAD_BYTES;
    }
    const int64_t together = around.width * around.height * pixel_bytes;
    task.cell_stride = coarse_cell_count(part, &task);
    const int64_t of_cells = task.count * task.cell_stride * (int64_t)sizeof(float);
    if (pxi_min(together, apart) > MOST_DOWNLOADED_BYTES && task.count > 1) {
        verify_task rest = task;
        task.count /= 2;
        rest.claims += task.count;
        rest.count -= task.count;
        PXI_TRY(verify_from_device(context, part, task));
        return verify_from_device(context, part, rest);
    }
    if (of_cells > 0 && of_cells < pxi_min(together, apart))
        return verify_from_cells(context, part, task);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_host_view *views = NULL;
    if (together <= apart)
        PXI_TRY(download(context, part, around, &task.shared));
    else
        PXI_TAKE(views, &context->scratch, task.count);
    for (int64_t i = 0; views && i < task.count; i++)
        PXI_TRY(download(context, part, reach_of(part, task.claims[i].hit), &views[i]));
    task.views = views;
    PXI_TRY(views ? run_task(context, &task) : verify_distinct(context, &task));
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_verify(pxh_context *context, const pxh_part *part, const pxi_claim *claims,
                      size_t count, bool is_explained)
{
    if (count == 0)
        return PXH_OK;
    const int64_t start = pxi_stage_clock(context);
    verify_task task = {.claims = claims,
                        .shared = {part->pixels, part->x, part->y},
                        .count = (int64_t)count,
                        .kernels = PXI_KERNELS(context->isa, planes),
                        .is_explained = is_explained};
    PXI_TRY(part->pixels.memory == PXH_MEMORY_HOST ? verify_distinct(context, &task)
                                                   : verify_from_device(context, part, task));
    if (pxi_is_explaining(context)) {
        int64_t copies = 0;
        for (size_t i = 0; i < count; i++)
            copies += !claims[i].hit->flaw;
        pxi_record_stage(context, PXI_STAGE_VERIFY, task.count, copies, cost_of(claims, count),
                         pxi_stage_clock(context) - start);
    }
    return PXH_OK;
}
