/* Greedy suppression over two queues: the candidates sorted by their upper bounds, and a heap of
 * those that have been scored since. */
#include "cpu/exact/confirm.h"

#include "core/explain.h"
#include "core/image.h"
#include "cpu/dense/plan.h"
#include "cpu/exact/scorer.h"
#include "match/select/order.h"
#include "match/select/suppression.h"

enum { CANDIDATES_PER_POLL = 1 << 12 };

/* Scores that cost this many nanoseconds are worth a second suppression, to share them out. */
enum { LEAST_COST_TO_SHARE = 3000 };

typedef struct confirming {
    pxh_context *context;
    const pxh_part *part;
    pxi_search *search;
    pxi_exact exact;
    void *buffer;
    pxi_candidate *sorted; /* a deferred one has -1 less its index for a difference */
    pxi_provisional *heap;
    int64_t count, scored;
    pxi_provisional **likely; /* to become hits */
    int32_t *suppressors; /* the number of the likely hit that suppresses each sorted one, or 0 */
} confirming;

static void push(confirming *task, pxi_provisional item)
{
    int64_t at = task->scored++;
    for (; at > 0 && pxi_candidate_precedes(&item.candidate, &task->heap[(at - 1) / 2].candidate);
         at = (at - 1) / 2)
        task->heap[at] = task->heap[(at - 1) / 2];
    task->heap[at] = item;
}

static pxi_provisional pop(confirming *task)
{
    pxi_provisional *heap = task->heap;
    const pxi_provisional top = heap[0], last = heap[--task->scored];
    int64_t at = 0;
    for (int64_t child = 1; child < task->scored; at = child, child = 2 * at + 1) {
        child += child + 1 < task->scored &&
                 pxi_candidate_precedes(&heap[child + 1].candidate, &heap[child].candidate);
        if (!pxi_candidate_precedes(&heap[child].candidate, &last.candidate))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

static pxh_status sort_all(confirming *task)
{
    const pxi_search *search = task->search;
    const size_t count = search->found.count + search->deferred.count;
    PXI_TAKE(task->sorted, &task->context->scratch, count);
    PXI_TAKE(task->heap, &task->context->scratch, count);
    PXI_TAKE(task->suppressors, &task->context->scratch, count);
    memset(task->suppressors, 0, count * sizeof *task->suppressors);
    for (size_t i = 0; i < search->found.count; i++)
        task->sorted[task->count++] = search->found.items[i];
    for (size_t i = 0; i < search->deferred.count; i++) {
        task->sorted[task->count] = search->deferred.items[i].candidate;
        task->sorted[task->count++].difference = -1 - (double)i;
    }
    return pxi_sort_candidates(task->context, task->sorted, count);
}

/* The window lies at the corner of the exact's image. */
static void score_at(const pxi_exact *exact, void *buffer, pxi_candidate *candidate)
{
    const pxi_scoring *scoring = &exact->templ->pattern.scoring;
    const pxi_score made = pxi_score_window(exact, &exact->scored, 0, 0, buffer);
    candidate->similarity = pxi_similarity(scoring->method, made.value);
    candidate->difference = scoring->is_glyph
                                ? pxi_score_window(exact, &exact->colours, 0, 0, buffer).difference
                                : made.difference;
}

/* Beyond the part, the similarity is NaN. If the part is not packed, it may be too large to pack,
 * so this packs just the window, and then serves the calling thread alone. */
static pxh_status score(const confirming *task, void *buffer, pxi_candidate *candidate)
{
    const pxh_image *pixels = &task->part->pixels;
    const pxh_rect at = {candidate->x - task->part->x, candidate->y - task->part->y, 1, 1};
    const pxi_mark mark = pxi_arena_mark(&task->context->scratch);
    pxi_exact exact = task->exact;
    candidate->similarity = NAN;
    if (!pxi_rect_contains(pxi_positions(pixels, exact.templ), at.x, at.y))
        return PXH_OK;
    pxh_rect area = pxi_footprint(at, exact.templ);
    area.width = pxi_min(area.width + PXI_ALIGNMENT, pixels->width - at.x); /* for whole vectors */
    const pxh_image window = pxi_crop(pixels, area);
    PXI_TRY(pxi_pack_image(task->context, &window, &exact.image));
    score_at(&exact, buffer, candidate);
    if (exact.image.data != window.data)
        pxi_arena_release(mark);
    return PXH_OK;
}

/* Leaves the exact candidate no rivals. If one beats it, its similarity becomes NaN. */
static pxh_status score_rivals(const confirming *task, void *buffer, pxi_provisional *item)
{
    pxi_candidate *own = &item->candidate;
    for (; item->rivals && !isnan(own->similarity); item->rivals &= (uint16_t)(item->rivals - 1)) {
        const int near = __builtin_ctz(item->rivals);
        pxi_candidate rival = {.x = own->x + near % 3 - 1, .y = own->y + near / 3 - 1};
        PXI_TRY(score(task, buffer, &rival));
        own->similarity = rival.similarity > own->similarity ? NAN : own->similarity;
    }
    return PXH_OK;
}

static pxh_status score_likely_hit(void *argument, int64_t index, const pxi_worker *worker)
{
    const confirming *task = argument;
    pxi_provisional *item = task->likely[index];
    void *buffer = NULL;
    PXI_TRY(pxi_take_window_buffer(&task->exact, worker->scratch, &buffer));
    PXI_TRY(item->is_exact ? PXH_OK : score(task, buffer, &item->candidate));
    item->is_exact = true;
    return score_rivals(task, buffer, item);
}

/* The hits by upper bounds are mostly the hits by exact scores, so all threads score those first.
 */
static pxh_status score_likely_hits(confirming *task, pxi_suppression *suppression, int64_t most)
{
    int64_t count = 0;
    PXI_TAKE(task->likely, &task->context->scratch, most);
    for (int64_t i = 0; i < task->count && suppression->kept_count < most; i++) {
        const pxi_candidate *next = &task->sorted[i];
        task->suppressors[i] = pxi_find_suppressor(suppression, next->x, next->y);
        if (!task->suppressors[i] && pxi_suppression_keep(suppression, next->x, next->y) &&
            next->difference < 0)
            task->likely[count++] = &task->search->deferred.items[(size_t)(-1 - next->difference)];
    }
    return pxi_parallel(task->context, count,
                        (double)count * pxi_exact_cost(task->exact.isa, task->exact.templ),
                        score_likely_hit, task);
}

static pxh_status keep_if_peak(confirming *task, pxi_provisional top, pxi_suppression *suppression)
{
    if (top.rivals) {
        PXI_TRY(score_rivals(task, task->buffer, &top));
        PXI_TRY(pxi_poll_interrupt(task->context));
    }
    if (isnan(top.candidate.similarity))
        return PXH_OK;
    pxi_suppression_keep(suppression, top.candidate.x, top.candidate.y);
    return pxi_append_candidate(&task->search->found, top.candidate);
}

/* Scores the candidate if it was deferred, and puts it in the heap if it still qualifies. */
static pxh_status admit(confirming *task, const pxi_candidate *next)
{
    const pxi_search *search = task->search;
    pxi_provisional item = next->difference < 0
                               ? search->deferred.items[(size_t)(-1 - next->difference)]
                               : (pxi_provisional){*next, 0, true};
    PXI_TRY(item.is_exact ? PXH_OK : score(task, task->buffer, &item.candidate));
    if (item.candidate.similarity >= search->threshold &&
        item.candidate.difference <= search->tolerance)
        push(task, item);
    return item.is_exact ? PXH_OK : pxi_poll_interrupt(task->context);
}

/* A hit is kept only once it precedes all that is still queued, whatever the exact scores. */
static pxh_status select_hits(confirming *task, pxi_suppression *suppression, int64_t most)
{
    pxi_search *search = task->search;
    const pxi_candidate *next = task->sorted, *end = next + task->count;
    search->found.count = 0;
    for (int64_t step = 1; (next < end || task->scored > 0) && search->found.count < (size_t)most;
         step++) {
        if (task->scored > 0 &&
            (next == end || pxi_candidate_precedes(&task->heap->candidate, next))) {
            const pxi_provisional top = pop(task);
            if (!pxi_suppresses(suppression, top.candidate.x, top.candidate.y))
                PXI_TRY(keep_if_peak(task, top, suppression));
        } else {
            const int32_t likeliest = task->suppressors[next - task->sorted];
            if (!pxi_is_suppressed_by(suppression, likeliest, next->x, next->y) &&
                !pxi_suppresses(suppression, next->x, next->y))
                PXI_TRY(admit(task, next));
            next++;
        }
        PXI_TRY(step % CANDIDATES_PER_POLL ? PXH_OK : pxi_poll_interrupt(task->context));
    }
    return PXH_OK;
}

/* Runs a pass over the candidates with a suppression of its own. */
static pxh_status run_pass(confirming *task,
                           pxh_status (*pass)(confirming *, pxi_suppression *, int64_t most))
{
    const pxi_search *search = task->search;
    const int64_t most = search->limit ? pxi_min(search->limit, task->count) : task->count;
    pxi_suppression suppression;
    PXI_TRY(pxi_suppression_start(&suppression, search->templ->width, search->templ->height,
                                  search->overlap, false, (size_t)most));
    const pxh_status status = pass(task, &suppression, most);
    pxi_suppression_end(&suppression);
    return status;
}

pxh_status pxi_confirm_deferred(pxh_context *context, const pxh_part *part, pxi_search *search)
{
    const pxh_template *templ = search->templ;
    const int64_t start = pxi_stage_clock(context);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxh_image corner = pxi_crop(&part->pixels, pxi_rect(0, 0, templ->width, templ->height));
    confirming task = {.context = context, .part = part, .search = search};
    pxh_image packed;
    PXI_TRY(pxi_pack_image(context, &corner, &packed));
    PXI_TRY(pxi_prepare_exact(context, &packed, templ, &task.exact));
    PXI_TRY(pxi_take_window_buffer(&task.exact, &context->scratch, &task.buffer));
    PXI_TRY(sort_all(&task));
    if (context->threads > 1 && pxi_is_packed(&part->pixels) &&
        pxi_exact_cost(context->isa, templ) > LEAST_COST_TO_SHARE)
        PXI_TRY(run_pass(&task, score_likely_hits));
    PXI_TRY(run_pass(&task, select_hits));
    pxi_arena_release(mark);
    pxi_record_stage(context, PXI_STAGE_DEFERRED, task.count, (int64_t)search->found.count, NAN,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}
