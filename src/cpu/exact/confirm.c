/* Greedy suppression from a heap, in which a candidate sinks to its place once it is scored. */
#include "cpu/exact/confirm.h"

#include "core/explain.h"
#include "core/image.h"
#include "cpu/exact/scorer.h"
#include "match/select/suppression.h"

enum { CANDIDATES_PER_POLL = 1 << 12 };

typedef struct confirming {
    pxh_context *context;
    const pxh_part *part;
    pxi_search *search;
    pxi_exact exact;
    void *buffer;
    pxi_provisional *heap;
    int64_t count;
} confirming;

static void sink(const confirming *task, int64_t at)
{
    pxi_provisional *heap = task->heap;
    const pxi_provisional sinking = heap[at];
    for (int64_t child = 2 * at + 1; child < task->count; at = child, child = 2 * at + 1) {
        child += child + 1 < task->count &&
                 pxi_candidate_precedes(&heap[child + 1].candidate, &heap[child].candidate);
        if (!pxi_candidate_precedes(&heap[child].candidate, &sinking.candidate))
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static pxh_status make_heap(confirming *task)
{
    const pxi_search *search = task->search;
    PXI_TAKE(task->heap, &task->context->scratch, search->found.count + search->deferred.count);
    for (size_t i = 0; i < search->found.count; i++)
        task->heap[task->count++] = (pxi_provisional){search->found.items[i], 0, true};
    for (size_t i = 0; i < search->deferred.count; i++) {
        pxi_provisional *next = &task->heap[task->count++];
        *next = search->deferred.items[i];
        /* It must come ahead of any exact candidate that it might tie with. */
        next->candidate.difference = next->is_exact ? next->candidate.difference : -1;
    }
    for (int64_t at = task->count / 2; at-- > 0;)
        sink(task, at);
    return PXH_OK;
}

/* Packs just this window, since the part may be too large to pack whole. Beyond the part, the
 * similarity is NaN. */
static pxh_status score(confirming *task, pxi_candidate *candidate)
{
    const pxh_image *pixels = &task->part->pixels;
    const pxh_rect at = {candidate->x - task->part->x, candidate->y - task->part->y, 1, 1};
    const pxi_mark mark = pxi_arena_mark(&task->context->scratch);
    candidate->similarity = NAN;
    if (!pxi_rect_contains(pxi_positions(pixels, task->exact.templ), at.x, at.y))
        return PXH_OK;
    pxh_rect area = pxi_footprint(at, task->exact.templ);
    area.width = pxi_min(area.width + PXI_ALIGNMENT, pixels->width - at.x); /* for whole vectors */
    const pxh_image window = pxi_crop(pixels, area);
    PXI_TRY(pxi_pack_image(task->context, &window, &task->exact.image));
    const pxi_exact *exact = &task->exact;
    const pxi_score made = pxi_score_window(exact, &exact->scored, 0, 0, task->buffer);
    candidate->similarity = pxi_similarity(exact->templ->pattern.scoring.method, made.value);
    candidate->difference =
        exact->templ->pattern.scoring.is_glyph
            ? pxi_score_window(exact, &exact->colours, 0, 0, task->buffer).difference
            : made.difference;
    pxi_arena_release(mark);
    return pxi_poll_interrupt(task->context);
}

static pxh_status keep_if_peak(confirming *task, const pxi_provisional *top,
                               pxi_suppression *suppression)
{
    const pxi_candidate *own = &top->candidate;
    for (unsigned rivals = top->rivals; rivals; rivals &= rivals - 1) {
        const int near = __builtin_ctz(rivals);
        pxi_candidate rival = {.x = own->x + near % 3 - 1, .y = own->y + near / 3 - 1};
        PXI_TRY(score(task, &rival));
        if (rival.similarity > own->similarity)
            return PXH_OK;
    }
    pxi_suppression_keep(suppression, own->x, own->y);
    return pxi_append_candidate(&task->search->found, *own);
}

/* Every hit that is kept precedes all that is still in the heap, whatever its exact score. */
static pxh_status drain_heap(confirming *task, pxi_suppression *suppression)
{
    pxi_search *search = task->search;
    pxi_provisional *top = task->heap;
    search->found.count = 0;
    while (task->count > 0 && (!search->limit || search->found.count < (size_t)search->limit)) {
        pxi_candidate *own = &top->candidate;
        const bool is_alive = own->similarity >= search->threshold &&
                              own->difference <= search->tolerance &&
                              !pxi_suppresses(suppression, own->x, own->y);
        if (is_alive && !top->is_exact) {
            PXI_TRY(score(task, own));
            own->similarity = isnan(own->similarity) ? -INFINITY : own->similarity;
            top->is_exact = true;
        } else {
            PXI_TRY(is_alive ? keep_if_peak(task, top, suppression) : PXH_OK);
            *top = task->heap[--task->count];
        }
        sink(task, 0);
        if (task->count % CANDIDATES_PER_POLL == 0)
            PXI_TRY(pxi_poll_interrupt(task->context));
    }
    return PXH_OK;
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
    PXI_TRY(make_heap(&task));

    const int64_t count = task.count;
    pxi_suppression suppression;
    PXI_TRY(pxi_suppression_start(&suppression, templ->width, templ->height, search->overlap, false,
                                  (size_t)(search->limit ? pxi_min(search->limit, count) : count)));
    const pxh_status status = drain_heap(&task, &suppression);
    pxi_suppression_end(&suppression);
    pxi_arena_release(mark);
    pxi_record_stage(context, PXI_STAGE_DEFERRED, count, (int64_t)search->found.count, NAN,
                     pxi_stage_clock(context) - start);
    return status;
}
