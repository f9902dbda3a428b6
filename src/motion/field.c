/* The levels of a field, and the vectors that come from the finest.
 *
 * Each level is a lattice, which the one above it seeds. The finest is the caller's grid, if that
 * is spaced well for growth. Otherwise the caller's windows are fitted last, from its
 * predictions. */
#include "motion/field.h"

#include "core/explain.h"
#include "motion/frames.h"
#include "motion/growth.h"
#include "motion/lists.h"
#include "motion/search.h"

enum {
    /* A coarse fit is true to a tenth of a pixel, which is still a fair start at four times
     * that. */
    LEVEL_RATIO = 4,
    MOST_LEVELS = 16,
    LEAST_LEVEL_SIDE = 48,

    /* Coarse windows overlap little, since they only give starts. Their searches use a smaller
     * square, whose corners a turn of ten degrees moves by just two pixels. */
    COARSE_WINDOW = 24,
    COARSE_SPACING = 20,
    COARSE_SEARCHED = 16,

    MOST_SEARCHED = 256, /* a greater square would only slow a search */
    LEAST_SPACING = 8,
    LEAST_DEFORMING_WINDOW = 10, /* a smaller one has too few samples for a gradient */

    BATCH_VECTORS = 1 << 15,
    MOST_LONE_SEARCHES = 32, /* each is as dear as a wide seed */
};

typedef struct field {
    pxh_context *context;
    const pxi_field_request *request;
    pxi_lattice levels[MOST_LEVELS]; /* the finest first */
    int level_count;
    pxi_reach reach; /* of the finest */
    bool is_on_lattice;
    int64_t lone_searches;

    pxi_pass_state state; /* one batch of the caller's windows */
    pxi_list listed;      /* some of those */
} field;

/* ---- Levels ---- */

static void plan_finest_level(field *self, const pxi_pair *pair)
{
    const pxh_track_options *options = &self->request->options;
    const pxh_image *frame = &pair->before.source.image;
    const int64_t spacing = pxi_max(options->window / 2, LEAST_SPACING);
    self->is_on_lattice =
        !options->points && 3 * options->step >= 2 * spacing && options->step <= 2 * spacing;
    self->levels[0] = (pxi_lattice){
        .pair = *pair,
        .kind = options->deform && options->window >= LEAST_DEFORMING_WINDOW ? PXI_FIT_DEFORMATION
                                                                             : PXI_FIT_SHIFT,
        .factor = 1,
        .origin = self->is_on_lattice ? self->request->wanted.margin : 0,
        .spacing = self->is_on_lattice ? options->step : spacing};
    self->level_count = 1;
    self->reach = (pxi_reach){(int32_t)options->radius, 0, 0,
                              (int32_t)pxi_min(options->window, MOST_SEARCHED)};
    if (options->radius > 0)
        return;
    self->reach.near = (int32_t)pxi_max(PXI_USUAL_RADIUS, self->reach.searched / 4);
    self->reach.wide_x = (int32_t)pxi_max(pxi_divide_up(frame->width, 4), self->reach.near);
    self->reach.wide_y = (int32_t)pxi_max(pxi_divide_up(frame->height, 4), self->reach.near);
}

/* Coarse levels have no near search. On the aliases of a fine pattern it would see no rivals. */
static pxi_reach reach_of(const field *self, int level)
{
    const pxi_reach finest = self->reach;
    const int32_t factor = self->levels[level].factor;
    return level == 0
               ? finest
               : (pxi_reach){0, (int32_t)pxi_divide_up(pxi_max(finest.wide_x, finest.near), factor),
                             (int32_t)pxi_divide_up(pxi_max(finest.wide_y, finest.near), factor),
                             COARSE_SEARCHED};
}

static pxh_status add_coarse_levels(field *self)
{
    const int64_t start = pxi_stage_clock(self->context);
    const pxh_image *frame = &self->levels[0].pair.before.source.image;
    pxi_coarse_frame before = {.means = self->levels[0].pair.before};
    pxi_coarse_frame after = {.means = self->levels[0].pair.after};
    for (;; self->level_count++) {
        const pxi_reach reach = reach_of(self, self->level_count - 1);
        const pxi_frame finer[2] = {before.means, after.means};
        const pxh_image *image = &finer[0].source.image;
        if (pxi_max(reach.near, pxi_max(reach.wide_x, reach.wide_y)) <= PXI_CHEAP_REACH ||
            pxi_min(image->width, image->height) / LEVEL_RATIO < LEAST_LEVEL_SIDE)
            break;
        PXI_TRY(pxi_shrink_frame(self->context, &finer[0], LEVEL_RATIO, &before));
        PXI_TRY(pxi_shrink_frame(self->context, &finer[1], LEVEL_RATIO, &after));
        self->levels[self->level_count] =
            (pxi_lattice){.pair = {before.band, after.band, COARSE_WINDOW},
                          .kind = PXI_FIT_DEFORMATION,
                          .factor = self->levels[self->level_count - 1].factor * LEVEL_RATIO,
                          .spacing = COARSE_SPACING};
    }
    const pxh_image *coarsest = &before.means.source.image;
    if (self->level_count > 1)
        pxi_record_stage(self->context, PXI_STAGE_COARSE_LEVELS, frame->width * frame->height,
                         coarsest->width * coarsest->height, NAN,
                         pxi_stage_clock(self->context) - start);
    return PXH_OK;
}

/* Uses only the nodes around the caller's windows. */
static pxh_status use_nodes_near_windows(const field *self, pxi_lattice *lattice)
{
    pxh_context *context = self->context;
    const pxi_wanted *wanted = &self->request->wanted;
    const int64_t nodes = lattice->columns * lattice->rows;
    uint8_t *states = NULL;
    int64_t *used = NULL, count = 0;
    PXI_TAKE(states, &context->scratch, nodes);
    memset(states, PXI_NODE_UNUSED, (size_t)nodes);
    for (int64_t i = 0; i < wanted->columns * wanted->rows; i++) {
        pxi_place place;
        if (!pxi_place_wanted(wanted, &self->levels[0].pair, i, &place))
            continue;
        place = pxi_carry_place(&self->levels[0], lattice, place);
        const pxh_rect near =
            pxi_cells_around(lattice, pxi_nearest_cell(lattice, place), PXI_NEIGHBOURHOOD);
        for (int64_t row = near.y; row < near.y + near.height; row++)
            memset(states + row * lattice->columns + near.x, PXI_NODE_UNTRIED, (size_t)near.width);
    }
    PXI_TAKE(used, &context->scratch, nodes);
    for (int64_t node = 0; node < nodes; node++)
        if (states[node] != PXI_NODE_UNUSED)
            used[count++] = node;
    lattice->used.count = count;
    PXI_TAKE(lattice->used.numbers, pxi_device_scratch(context), count);
    PXI_TRY(PXI_SEND(context, used, lattice->used.numbers, count));
    return PXI_SEND(context, states, lattice->states, nodes);
}

static pxh_status solve_level(field *self, int level)
{
    const pxi_wanted *wanted = &self->request->wanted;
    pxi_lattice *lattice = &self->levels[level];
    const pxh_image *frame = &lattice->pair.before.source.image;
    const int64_t spanned = lattice->pair.window + 2 * lattice->origin;
    lattice->columns = (frame->width - spanned) / lattice->spacing + 1;
    lattice->rows = (frame->height - spanned) / lattice->spacing + 1;
    lattice->used = (pxi_list){NULL, lattice->columns * lattice->rows};
    PXI_TAKE(lattice->states, pxi_device_scratch(self->context), lattice->used.count);
    PXI_TAKE(lattice->fits, pxi_device_scratch(self->context), lattice->used.count);
    if (wanted->points || wanted->step > 4 * self->levels[0].spacing)
        PXI_TRY(use_nodes_near_windows(self, lattice));
    return pxi_solve_lattice(self->context, lattice,
                             level + 1 < self->level_count ? lattice + 1 : NULL,
                             reach_of(self, level));
}

/* ---- The caller's windows ---- */

static pxh_status run(const field *self, pxi_pass pass, pxi_list list, pxi_list *listed)
{
    return pxi_run_pass(self->context, pass, &self->state, list, listed);
}

/* The notes of the listed windows, and a search for each. One outside the frame is searched for at
 * its corner. */
static pxh_status plan_searches(field *self, int32_t reach_x, int32_t reach_y, pxi_note **notes,
                                pxi_search_range **ranges)
{
    pxi_vector_batch *batch = &self->state.batch;
    PXI_TRY(pxi_fetch_notes(self->context, PXI_NOTE_VECTORS, &self->state, &batch->notes,
                            self->listed, notes));
    PXI_TAKE(*ranges, &self->context->scratch, self->listed.count);
    for (int64_t i = 0; i < self->listed.count; i++) {
        pxi_place place;
        if (!pxi_place_wanted(&self->request->wanted, &batch->lattice.pair,
                              batch->first + (*notes)[i].number, &place))
            place = (pxi_place){0, 0};
        (*ranges)[i] =
            (pxi_search_range){(int32_t)place.x, (int32_t)place.y, 0, 0, reach_x + 1, reach_y + 1};
    }
    return PXH_OK;
}

/* Fits windows that are not nodes, and searches near those that fail. */
static pxh_status fit_off_lattice(field *self, pxi_list all)
{
    pxh_context *context = self->context;
    pxi_vector_batch *batch = &self->state.batch;
    const pxi_lattice *lattice = &batch->lattice;
    PXI_TRY(run(self, PXI_START_WANTED, all, NULL));
    PXI_TRY(
        pxi_fit_listed(context, &lattice->pair, lattice->kind, batch->starts, all, batch->fits));
    PXI_TRY(run(self, PXI_LIST_FAILURES, all, &self->listed));
    const int64_t count = self->listed.count;
    if (count == 0)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_note *notes = NULL;
    pxi_search_range *ranges = NULL;
    pxi_fit *found = NULL;
    PXI_TRY(plan_searches(self, self->reach.near, self->reach.near, &notes, &ranges));
    PXI_TAKE(found, &context->scratch, count);
    PXI_TRY(pxi_find_windows(context, &lattice->pair, self->reach.searched, lattice->kind, ranges,
                             count, found));
    PXI_TRY(PXI_SEND(context, found, batch->found, count));
    PXI_TRY(pxi_send_numbers(context, notes, count, &self->listed));
    pxi_arena_release(mark);
    return run(self, PXI_KEEP_FOUND, self->listed, NULL);
}

/* A far fit that stands alone is valid if a wide search finds the same place, and no likeness. */
static pxh_status search_lone_vectors(field *self)
{
    pxh_context *context = self->context;
    const int64_t count = pxi_min(self->listed.count, MOST_LONE_SEARCHES - self->lone_searches);
    if (count == 0)
        return PXH_OK;
    self->lone_searches += count;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_note *notes = NULL;
    pxi_search_range *ranges = NULL;
    pxi_peaks peaks[MOST_LONE_SEARCHES];
    PXI_TRY(plan_searches(self, self->reach.wide_x, self->reach.wide_y, &notes, &ranges));
    PXI_TRY(pxi_search_windows(context, &self->levels[0].pair, self->reach.searched, ranges, count,
                               peaks));
    int64_t confirmed = 0;
    for (int64_t i = 0; i < count; i++)
        if (!pxi_is_ambiguous(peaks[i].height, peaks[i].rival) &&
            hypotf(peaks[i].dx - notes[i].shift[0], peaks[i].dy - notes[i].shift[1]) < 1)
            notes[confirmed++] = notes[i];
    PXI_TRY(pxi_send_numbers(context, notes, confirmed, &self->listed));
    pxi_arena_release(mark);
    return run(self, PXI_CONFIRM_VECTORS, self->listed, NULL);
}

static pxh_status call_witnesses(field *self, pxi_list all)
{
    const pxi_vector_batch *batch = &self->state.batch;
    pxi_pair pair = batch->lattice.pair;
    pair.window = pxi_witness_side(pair.window);
    PXI_TRY(run(self, PXI_START_WITNESSES, all, &self->listed));
    if (self->listed.count == 0)
        return PXH_OK;
    PXI_TRY(pxi_fit_listed(self->context, &pair, PXI_FIT_DEFORMATION, batch->starts, self->listed,
                           batch->found));
    return run(self, PXI_HEAR_WITNESSES, self->listed, NULL);
}

static pxh_status write_batch(field *self, pxi_list all)
{
    const int64_t start = pxi_stage_clock(self->context);
    PXI_TRY(run(self, PXI_WRITE_VECTORS, all, &self->listed));
    const int64_t measured = pxi_stage_clock(self->context) - start;
    PXI_TRY(search_lone_vectors(self));
    if (!self->request->options.deform && self->request->options.window >= LEAST_DEFORMING_WINDOW)
        PXI_TRY(call_witnesses(self, all));
    if (!pxi_is_explaining(self->context))
        return PXH_OK;
    PXI_TRY(run(self, PXI_LIST_VALID, all, &self->listed));
    pxi_record_stage(self->context, PXI_STAGE_NEIGHBOUR_CHECK, all.count, self->listed.count, NAN,
                     measured);
    return PXH_OK;
}

static pxh_status open_batch(field *self, int64_t size)
{
    const pxi_wanted *wanted = &self->request->wanted;
    pxi_arena *scratch = pxi_device_scratch(self->context);
    pxi_vector_batch *batch = &self->state.batch;
    *batch =
        (pxi_vector_batch){self->levels[0],
                           *wanted,
                           self->reach,
                           .has_radius = self->request->options.radius > 0,
                           .is_on_lattice = self->is_on_lattice,
                           .is_dense = !wanted->points && wanted->step < self->levels[0].spacing};
    PXI_TAKE(self->listed.numbers, scratch, size);
    PXI_TAKE(batch->starts, scratch, size);
    PXI_TAKE(batch->found, scratch, size);
    if (!self->is_on_lattice)
        PXI_TAKE(batch->fits, scratch, size);
    if (!wanted->points)
        return PXH_OK;
    pxh_point *points = NULL;
    PXI_TAKE(points, scratch, wanted->columns);
    batch->wanted.points = points;
    return PXI_SEND(self->context, wanted->points, points, wanted->columns);
}

pxh_status pxi_measure_field(pxh_context *context, const pxi_pair *pair,
                             const pxi_field_request *request, pxh_vector *vectors)
{
    field self = {.context = context, .request = request};
    plan_finest_level(&self, pair);
    PXI_TRY(add_coarse_levels(&self));
    for (int level = self.level_count - 1; level >= 0; level--)
        PXI_TRY(solve_level(&self, level));

    pxi_vector_batch *batch = &self.state.batch;
    const int64_t total = request->wanted.columns * request->wanted.rows;
    const int64_t size = pxi_min(total, BATCH_VECTORS);
    const bool is_resident = request->options.memory == PXI_BACKEND(context, device)->memory;
    PXI_TRY(open_batch(&self, size));
    if (!is_resident)
        PXI_TAKE(batch->vectors, pxi_device_scratch(context), size);
    if (batch->lattice.kind == PXI_FIT_SHIFT)
        PXI_TRY(run(&self, PXI_DIFFERENCE_NODES, batch->lattice.used, NULL));
    for (; batch->first < total; batch->first += size) {
        const pxi_list all = {NULL, pxi_min(size, total - batch->first)};
        if (is_resident)
            batch->vectors = vectors + batch->first;
        if (self.is_on_lattice)
            batch->fits = batch->lattice.fits + batch->first;
        else
            PXI_TRY(fit_off_lattice(&self, all));
        PXI_TRY(write_batch(&self, all));
        if (!is_resident)
            PXI_TRY(PXI_FETCH(context, batch->vectors, vectors + batch->first, all.count));
    }
    return PXH_OK;
}
