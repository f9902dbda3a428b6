/* The rounds of growth.h. The device applies the rules of nodes.h, and the host learns only how
 * many nodes each round has, unless it has searches to plan. */
#include "motion/growth.h"

#include "motion/lists.h"
#include "motion/search.h"

enum {
    BATCH_NODES = 1 << 15,      /* are fitted together */
    LEAST_STRIDED_NODES = 1024, /* a smaller lattice gains less than a second round costs */

    /* A wide search costs about a sixth of tracking the whole level. A few come first, since one is
     * often enough, and the rest by the root of the share that is then still open. */
    FIRST_WIDE_SEEDS = 4,
    NODES_PER_CHEAP_SEED = 4, /* within PXI_CHEAP_REACH, more seeds save rounds of growth */
    MOST_WIDE_SEEDS = 16,
    /* On a level this small, they cost little however few nodes are open. */
    SMALL_LEVEL_PIXELS = 1 << 16,

    /* Where a pattern repeats unevenly, a period stops fitting too soon, and another goes on. */
    MOST_PERIODS = 3,
};

typedef struct solver {
    pxh_context *context;
    pxi_pass_state state;
    pxi_list chosen, next; /* the nodes of this round, and room for those of the next */
    pxi_list unsolved;     /* those that were not good when growth last ended */
    int64_t *unsolved_room;
} solver;

static pxh_status run(const solver *self, pxi_pass pass, pxi_list list, pxi_list *listed)
{
    return pxi_run_pass(self->context, pass, &self->state, list, listed);
}

/* ---- Growth ---- */

/* `keep` is the pass that judges the fits. */
static pxh_status fit_chosen(solver *self, pxi_pass keep)
{
    pxi_growth *growth = &self->state.growth;
    growth->round++;
    for (int64_t first = 0; first < self->chosen.count; first += BATCH_NODES) {
        const pxi_list batch = pxi_list_from(self->chosen, first, BATCH_NODES);
        PXI_TRY(pxi_fit_listed(self->context, &growth->lattice.pair, growth->lattice.kind,
                               growth->starts, batch, growth->fits));
        PXI_TRY(run(self, keep, batch, NULL));
    }
    return PXH_OK;
}

/* Fits the nodes that `start` lists beside the chosen ones, and then those beside them, and so on.
 */
static pxh_status spread(solver *self, pxi_pass start, pxi_pass keep)
{
    while (self->chosen.count > 0) {
        const pxi_list fitted = self->chosen;
        self->chosen = self->next;
        self->next = fitted;
        PXI_TRY(run(self, start, fitted, &self->chosen));
        PXI_TRY(fit_chosen(self, keep));
    }
    return PXH_OK;
}

/* From the chosen nodes, which have been fitted. */
static pxh_status grow(solver *self)
{
    pxi_growth *growth = &self->state.growth;
    if (self->chosen.count == 0)
        return PXH_OK;
    growth->seeding = PXI_FROM_NEIGHBOURS;
    PXI_TRY(spread(self, PXI_START_NEIGHBOURS, PXI_KEEP_FITS));
    self->unsolved.numbers = self->unsolved_room;
    PXI_TRY(run(self, PXI_LIST_UNSOLVED, growth->lattice.used, &self->unsolved));
    growth->has_good_node = self->unsolved.count < growth->lattice.used.count;
    return PXH_OK;
}

/* The rounds of repeats.h. */
static pxh_status regrow_repeats(solver *self)
{
    pxi_growth *growth = &self->state.growth;
    growth->prefers_near = false;
    for (int period = 0; period < MOST_PERIODS; period++) {
        growth->seeding = PXI_BY_PERIOD;
        PXI_TRY(run(self, PXI_START_CONTRADICTED, growth->lattice.used, &self->chosen));
        if (self->chosen.count == 0)
            break;
        PXI_TRY(fit_chosen(self, PXI_DROP_REPEATED));
        PXI_TRY(spread(self, PXI_PASS_PERIOD_ON, PXI_DROP_REPEATED));
        PXI_TRY(run(self, PXI_LIST_DISTINCT, growth->lattice.used, &self->chosen));
        PXI_TRY(grow(self));
    }
    return PXH_OK;
}

/* ---- Seeds ---- */

static pxh_status seed_from_coarser(solver *self, pxi_seeding seeding)
{
    self->state.growth.seeding = seeding;
    PXI_TRY(run(self, PXI_START_FROM_COARSER, self->unsolved, &self->chosen));
    PXI_TRY(fit_chosen(self, PXI_KEEP_FITS));
    return grow(self);
}

/* Splits the open nodes into runs, and keeps from each the one with the most contrast. Of untried
 * nodes, which are all alike, that is one whose column is spread from the others'. */
static int64_t keep_wide_seeds(const pxi_growth *growth, pxi_note *notes, int64_t open,
                               int64_t most)
{
    const pxh_image *frame = &growth->lattice.pair.before.source.image;
    const int64_t earned =
        frame->width * frame->height <= SMALL_LEVEL_PIXELS
            ? MOST_WIDE_SEEDS
            : (int64_t)(MOST_WIDE_SEEDS * sqrt((double)open / (double)growth->lattice.used.count));
    const bool is_cheap = pxi_max(growth->reach.wide_x, growth->reach.wide_y) <= PXI_CHEAP_REACH;
    const int64_t runs =
        pxi_min(pxi_max(pxi_min(most, earned), is_cheap ? open / NODES_PER_CHEAP_SEED : 0), open);
    int64_t kept = 0;
    for (int64_t run = 0; run < runs; run++) {
        const int64_t first = open * run / runs, length = open * (run + 1) / runs - first;
        const int64_t favoured = (int64_t)(fmod(0.4 + 0.618 * (double)run, 1) * (double)length);
        const pxi_note *best = NULL;
        for (int64_t i = 0; i < length; i++) {
            const pxi_note *note = &notes[first + (favoured + i) % length];
            if (!(note->merit < 0) && (!best || note->merit > best->merit))
                best = note;
        }
        if (best)
            notes[kept++] = *best;
    }
    return kept;
}

/* One more than the reach, so that a peak at the reach has its neighbours. */
static pxi_search_range range_of(const pxi_growth *growth, const pxi_note *note)
{
    const pxi_place place =
        pxi_place_of(&growth->lattice, pxi_cell_of(&growth->lattice, note->number));
    const bool is_wide = growth->seeding == PXI_WIDE,
               is_moved = growth->seeding == PXI_AROUND_START;
    return (pxi_search_range){(int32_t)place.x,
                              (int32_t)place.y,
                              is_moved ? (int32_t)lrintf(note->shift[0]) : 0,
                              is_moved ? (int32_t)lrintf(note->shift[1]) : 0,
                              1 + (is_wide ? growth->reach.wide_x : growth->reach.near),
                              1 + (is_wide ? growth->reach.wide_y : growth->reach.near)};
}

/* The notes are those of the chosen nodes. */
static pxh_status search_chosen(solver *self, const pxi_note *notes)
{
    pxh_context *context = self->context;
    pxi_growth *growth = &self->state.growth;
    pxi_search_range *ranges = NULL;
    pxi_fit *fits = NULL;
    PXI_TAKE(ranges, &context->scratch, pxi_min(self->chosen.count, BATCH_NODES));
    PXI_TAKE(fits, &context->scratch, pxi_min(self->chosen.count, BATCH_NODES));
    growth->round++;
    for (int64_t first = 0; first < self->chosen.count; first += BATCH_NODES) {
        const pxi_list batch = pxi_list_from(self->chosen, first, BATCH_NODES);
        for (int64_t i = 0; i < batch.count; i++)
            ranges[i] = range_of(growth, &notes[first + i]);
        PXI_TRY(pxi_find_windows(context, &growth->lattice.pair, growth->reach.searched,
                                 growth->lattice.kind, ranges, batch.count, fits));
        PXI_TRY(PXI_SEND(context, fits, growth->fits, batch.count));
        PXI_TRY(run(self, PXI_KEEP_FITS, batch, NULL));
    }
    return PXH_OK;
}

/* `wide_seeds` is for PXI_WIDE. */
static pxh_status seed_by_search(solver *self, pxi_seeding seeding, int64_t wide_seeds)
{
    pxi_growth *growth = &self->state.growth;
    growth->seeding = seeding;
    PXI_TRY(run(self, PXI_LIST_SEARCHED,
                seeding == PXI_CHALLENGED ? growth->lattice.used : self->unsolved, &self->chosen));
    int64_t count = self->chosen.count;
    if (count == 0)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&self->context->scratch);
    pxi_note *notes = NULL;
    PXI_TRY(pxi_fetch_notes(self->context, PXI_NOTE_NODES, &self->state, &growth->notes,
                            self->chosen, &notes));
    if (seeding == PXI_WIDE)
        count = keep_wide_seeds(growth, notes, count, wide_seeds);
    PXI_TRY(pxi_send_numbers(self->context, notes, count, &self->chosen));
    PXI_TRY(search_chosen(self, notes));
    pxi_arena_release(mark);
    return grow(self);
}

static pxh_status take_lists(solver *self)
{
    pxi_growth *growth = &self->state.growth;
    const pxi_lattice *lattice = &growth->lattice;
    pxi_arena *scratch = pxi_device_scratch(self->context);
    PXI_TAKE(growth->histories, scratch, lattice->columns * lattice->rows);
    PXI_TAKE(growth->starts, scratch, lattice->columns * lattice->rows);
    PXI_TAKE(growth->fits, scratch, pxi_min(lattice->used.count, BATCH_NODES));
    PXI_TAKE(self->chosen.numbers, scratch, lattice->used.count);
    PXI_TAKE(self->next.numbers, scratch, lattice->used.count);
    PXI_TAKE(self->unsolved_room, scratch, lattice->used.count);
    return PXH_OK;
}

pxh_status pxi_solve_lattice(pxh_context *context, const pxi_lattice *lattice,
                             const pxi_lattice *coarser, pxi_reach reach)
{
    const pxi_mark mark = pxi_arena_mark(pxi_device_scratch(context));
    solver self = {context,
                   .state.growth = {*lattice, coarser ? *coarser : *lattice, .reach = reach,
                                    .prefers_near = true},
                   .unsolved = lattice->used};
    PXI_TRY(take_lists(&self));
    PXI_TRY(run(&self, PXI_OPEN_NODES, lattice->used, NULL));
    if (coarser && (lattice->factor == 1 || lattice->used.count >= LEAST_STRIDED_NODES))
        PXI_TRY(seed_from_coarser(&self, PXI_PREDICTED_ON_STRIDE));
    if (coarser)
        PXI_TRY(seed_from_coarser(&self, PXI_PREDICTED));
    if (reach.near > 0) {
        PXI_TRY(seed_by_search(&self, PXI_NEAR_ON_STRIDE, 0));
        PXI_TRY(seed_by_search(&self, PXI_NEAR_OFF_STRIDE, 0));
    }
    if (reach.wide_x > 0) {
        PXI_TRY(seed_by_search(&self, PXI_WIDE, FIRST_WIDE_SEEDS));
        PXI_TRY(seed_by_search(&self, PXI_WIDE, MOST_WIDE_SEEDS));
    }
    if (reach.near > 0 && reach.wide_x > 0) {
        PXI_TRY(seed_by_search(&self, PXI_AROUND_START, 0));
        PXI_TRY(seed_by_search(&self, PXI_CHALLENGED, 0));
    }
    if (lattice->factor == 1)
        PXI_TRY(regrow_repeats(&self));
    pxi_arena_release(mark);
    return PXH_OK;
}
