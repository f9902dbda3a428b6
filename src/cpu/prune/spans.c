/* Choosing which spans to test where they lie, and gathering the groups of the others. */
#include "cpu/prune/spans.h"

/* Gathering a group costs about as much as testing it. */
enum { MOST_GATHERED = PXI_SPAN / 2 };

enum { BANDS_PER_THREAD = 4, MOST_SPANS_PER_BAND = 1 << 12 };

/* With more taps, the gathered cells would not stay in the cache. */
static bool may_gather(const pxi_level_shape *shape)
{
    return shape->taps <= PXI_MAX_TAPS;
}

typedef struct visit {
    const pxi_groups_kernels *kernels;
    const pxi_placed_level *placed;
    pxi_span_visitor *visitor;
    void *argument;
    pxi_placed_level gathered;
    float *cells;
    pxi_span pending;
    int count; /* of the pending groups */
} visit;

static pxh_status start_gathering(visit *self, pxi_arena *scratch)
{
    const int32_t taps = self->placed->level->shape.taps;
    PXI_TAKE(self->cells, scratch, (taps + PXI_GATHER_PADDING) * PXI_SPAN);
    self->gathered = (pxi_placed_level){.level = self->placed->level, .cells = self->cells};
    PXI_TAKE(self->gathered.offsets, scratch, taps);
    for (int32_t tap = 0; tap < taps; tap++)
        self->gathered.offsets[tap] = tap * PXI_SPAN;
    self->pending = (pxi_span){.placed = &self->gathered, .is_gathered = true};
    return PXH_OK;
}

static void visit_pending(visit *self)
{
    const float *groups[PXI_SPAN];
    for (int i = 0; i < PXI_SPAN; i++) {
        const int lane = i < self->count ? i : 0;
        groups[i] = self->placed->cells + self->pending.y[lane] * self->placed->pitch +
                    self->pending.x[lane];
    }
    self->kernels->gather_span(self->placed, groups, self->cells);
    self->pending.open = (uint16_t)((1U << self->count) - 1);
    self->count = 0;
    self->visitor(self->argument, &self->pending);
}

static void visit_span(visit *self, int32_t x, int32_t y, uint32_t open)
{
    if (!self->cells || pxi_count_bits(open) > MOST_GATHERED) {
        pxi_span span;
        span.placed = self->placed;
        span.offset = y * self->placed->pitch + x;
        span.open = (uint16_t)open;
        span.is_gathered = false;
        span.x[0] = x;
        span.y[0] = y;
        self->visitor(self->argument, &span);
        return;
    }
    for (; open; open &= open - 1) {
        self->pending.x[self->count] = x + __builtin_ctz(open);
        self->pending.y[self->count] = y;
        if (++self->count == PXI_SPAN)
            visit_pending(self);
    }
}

pxh_status pxi_visit_spans(const pxi_open_set *open, const pxi_placed_level *placed,
                           pxh_rect groups, const pxi_worker *worker, pxi_span_visitor *visitor,
                           void *argument)
{
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    visit self = {.kernels = PXI_KERNELS(open->isa, groups),
                  .placed = placed,
                  .visitor = visitor,
                  .argument = argument};
    PXI_TRY(may_gather(&placed->level->shape) ? start_gathering(&self, worker->scratch) : PXH_OK);
    groups = pxi_rect_intersect(groups, open->box);
    for (int64_t y = groups.y; y < groups.y + groups.height; y++) {
        const uint16_t *spans = pxi_span_at(open, groups.x, y);
        for (int64_t i = 0; i * PXI_SPAN < groups.width; i++)
            if (spans[i])
                visit_span(&self, (int32_t)(groups.x + i * PXI_SPAN), (int32_t)y, spans[i]);
        PXI_TRY(self.cells ? PXH_OK : pxi_check_in(worker));
    }
    if (self.count > 0)
        visit_pending(&self);
    pxi_arena_release(mark);
    return PXH_OK;
}

double pxi_scattered_cost(const pxi_costs *costs, const pxi_level_shape *shape, double span_cost)
{
    const double gathering = costs->gather + costs->gather_tap * shape->taps;
    return may_gather(shape) ? (span_cost + gathering) / PXI_SPAN : span_cost;
}

double pxi_visiting_cost(const pxi_costs *costs, const pxi_level_shape *shape, double span_cost,
                         double groups, double spans)
{
    return fmin(spans * span_cost,
                (groups + PXI_SPAN) * pxi_scattered_cost(costs, shape, span_cost));
}

int64_t pxi_count_bands(const pxh_context *context, const pxi_open_set *open)
{
    const int64_t for_threads = context->threads > 1 ? BANDS_PER_THREAD * context->threads : 1;
    return pxi_min(open->box.height, pxi_max(for_threads, open->span_count / MOST_SPANS_PER_BAND));
}

pxh_rect pxi_band_of(const pxi_open_set *open, int64_t count, int64_t index)
{
    const pxh_rect box = open->box;
    const int64_t top = box.height * index / count, bottom = box.height * (index + 1) / count;
    return pxi_rect(box.x, box.y + top, box.width, bottom - top);
}
