/* The levels of a field, and the vectors that come from the finest.
 *
 * Each level is a lattice, which the one above it seeds. The finest is the caller's grid, if that
 * is spaced well for growth. Otherwise the caller's windows are fitted last, from its
 * predictions. */
#include "motion/field.h"

#include "core/explain.h"
#include "motion/check.h"
#include "motion/frames.h"
#include "motion/growth.h"
#include "motion/peak.h"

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
    bool is_dense; /* the grid is finer than the lattice, whose searches have then covered it */
    int64_t lone_searches;

    /* One batch of the caller's windows. */
    pxh_vector *vectors;
    int64_t first, count;
    pxi_start *starts;
    pxi_fit *fits;
    uint8_t *verdicts;
} field;

/* ---- The caller's windows ---- */

/* A point lies in the window on the nearest whole pixels. Fails if that leaves the frame. */
static bool place_of_vector(const field *state, int64_t number, pxi_place *place)
{
    const pxi_field_request *request = state->request;
    const pxh_track_options *options = &request->options;
    if (!options->points) {
        const int64_t row = number / request->columns, column = number % request->columns;
        *place = (pxi_place){(double)(request->margin + column * options->step),
                             (double)(request->margin + row * options->step)};
        return true;
    }
    const pxh_image *frame = &state->levels[0].pair.before.source.image;
    const double to_corner = (double)options->window / 2 - 1;
    *place = (pxi_place){floor(options->points[number].x - to_corner),
                         floor(options->points[number].y - to_corner)};
    return place->x >= 0 && place->x <= (double)(frame->width - options->window) && place->y >= 0 &&
           place->y <= (double)(frame->height - options->window);
}

/* ---- Levels ---- */

static void plan_finest_level(field *state, const pxi_pair *pair)
{
    const pxh_track_options *options = &state->request->options;
    const pxh_image *frame = &pair->before.source.image;
    const int64_t spacing = pxi_max(options->window / 2, LEAST_SPACING);
    state->is_on_lattice =
        !options->points && 3 * options->step >= 2 * spacing && options->step <= 2 * spacing;
    state->is_dense = !options->points && options->step < spacing;
    state->levels[0] = (pxi_lattice){
        .pair = *pair,
        .kind = options->deform && options->window >= LEAST_DEFORMING_WINDOW ? PXI_FIT_DEFORMATION
                                                                             : PXI_FIT_SHIFT,
        .factor = 1,
        .origin = state->is_on_lattice ? state->request->margin : 0,
        .spacing = state->is_on_lattice ? options->step : spacing};
    state->level_count = 1;
    state->reach = (pxi_reach){(int32_t)options->radius, 0, 0,
                               (int32_t)pxi_min(options->window, MOST_SEARCHED)};
    if (options->radius > 0)
        return;
    state->reach.near = (int32_t)pxi_max(PXI_USUAL_RADIUS, state->reach.searched / 4);
    state->reach.wide_x = (int32_t)pxi_max(pxi_divide_up(frame->width, 4), state->reach.near);
    state->reach.wide_y = (int32_t)pxi_max(pxi_divide_up(frame->height, 4), state->reach.near);
}

/* Coarse levels have no near search. On the aliases of a fine pattern it would see no rivals. */
static pxi_reach reach_of(const field *state, int level)
{
    const pxi_reach finest = state->reach;
    const int32_t factor = state->levels[level].factor;
    return level == 0
               ? finest
               : (pxi_reach){0, (int32_t)pxi_divide_up(pxi_max(finest.wide_x, finest.near), factor),
                             (int32_t)pxi_divide_up(pxi_max(finest.wide_y, finest.near), factor),
                             COARSE_SEARCHED};
}

static pxh_status add_coarse_levels(field *state)
{
    const int64_t start = pxi_stage_clock(state->context);
    const pxh_image *frame = &state->levels[0].pair.before.source.image;
    pxi_coarse_frame before = {.means = state->levels[0].pair.before};
    pxi_coarse_frame after = {.means = state->levels[0].pair.after};
    for (;; state->level_count++) {
        const pxi_reach reach = reach_of(state, state->level_count - 1);
        const pxi_frame finer[2] = {before.means, after.means};
        const pxh_image *image = &finer[0].source.image;
        if (pxi_max(reach.near, pxi_max(reach.wide_x, reach.wide_y)) <= PXI_CHEAP_REACH ||
            pxi_min(image->width, image->height) / LEVEL_RATIO < LEAST_LEVEL_SIDE)
            break;
        PXI_TRY(pxi_shrink_frame(state->context, &finer[0], LEVEL_RATIO, &before));
        PXI_TRY(pxi_shrink_frame(state->context, &finer[1], LEVEL_RATIO, &after));
        state->levels[state->level_count] =
            (pxi_lattice){.pair = {before.band, after.band, COARSE_WINDOW},
                          .kind = PXI_FIT_DEFORMATION,
                          .factor = state->levels[state->level_count - 1].factor * LEVEL_RATIO,
                          .spacing = COARSE_SPACING};
    }
    const pxh_image *coarsest = &before.means.source.image;
    if (state->level_count > 1)
        pxi_record_stage(state->context, PXI_STAGE_COARSE_LEVELS, frame->width * frame->height,
                         coarsest->width * coarsest->height, NAN,
                         pxi_stage_clock(state->context) - start);
    return PXH_OK;
}

static pxh_status solve_level(field *state, int level)
{
    const pxi_field_request *request = state->request;
    pxi_lattice *lattice = &state->levels[level];
    PXI_TRY(pxi_open_lattice(state->context, lattice));
    if (!request->options.points && request->options.step <= 4 * state->levels[0].spacing)
        pxi_use_all_nodes(lattice);
    else
        for (int64_t i = 0; i < request->columns * request->rows; i++) {
            pxi_place place;
            if (place_of_vector(state, i, &place))
                pxi_use_nodes_near(lattice, pxi_carry_place(&state->levels[0], lattice, place));
        }
    PXI_TRY(pxi_list_nodes(state->context, lattice));
    if (lattice->used_count == 0)
        return PXH_OK;
    return pxi_solve_lattice(state->context, lattice,
                             level + 1 < state->level_count ? lattice + 1 : NULL,
                             reach_of(state, level));
}

/* ---- Windows that are not nodes ---- */

/* A window outside the frame is fitted at its corner, and the result is not used. One with no
 * prediction fails at once, and is left to the search. */
static void start_from_lattice(void *argument, int64_t item)
{
    const field *state = argument;
    pxi_start *start = &state->starts[item];
    pxi_place place;
    *start = (pxi_start){0};
    if (!place_of_vector(state, state->first + item, &place))
        return;
    start->x = (int32_t)place.x;
    start->y = (int32_t)place.y;
    if (!pxi_predict(&state->levels[0], place, &start->motion))
        start->motion.terms[PXI_TERM_1][0] = NAN;
}

/* Searches near each window that had no start; and unless the grid is dense, each whose fit
 * failed. */
static pxh_status search_failures(field *state)
{
    const pxi_lattice *lattice = &state->levels[0];
    pxi_arena *scratch = &state->context->scratch;
    const pxi_mark mark = pxi_arena_mark(scratch);
    pxi_search_range *ranges = NULL;
    pxi_fit *found = NULL;
    int64_t *items = NULL, count = 0;
    PXI_TAKE(ranges, scratch, state->count);
    PXI_TAKE(found, scratch, state->count);
    PXI_TAKE(items, scratch, state->count);
    for (int64_t i = 0; i < state->count; i++)
        if (!pxi_fit_is_good(&state->fits[i]) && pxi_fit_may_improve(&state->fits[i]) &&
            (!state->is_dense || isnan(state->starts[i].motion.terms[PXI_TERM_1][0]))) {
            const int32_t reach = state->reach.near + 1;
            ranges[count] =
                (pxi_search_range){state->starts[i].x, state->starts[i].y, 0, 0, reach, reach};
            items[count++] = i;
        }
    PXI_TRY(pxi_find_windows(state->context, &lattice->pair, state->reach.searched, lattice->kind,
                             ranges, count, found));
    for (int64_t i = 0; i < count; i++) {
        pxi_fit *fit = &state->fits[items[i]];
        if (pxi_fit_is_good(&found[i]) || !(found[i].score < fit->score))
            *fit = found[i];
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status fit_off_lattice(field *state)
{
    const pxi_lattice *lattice = &state->levels[0];
    PXI_TRY(pxi_visit_each(state->context, state->count, start_from_lattice, state));
    PXI_TRY(pxi_fit_windows(state->context, &lattice->pair, lattice->kind, state->starts,
                            state->count, state->fits));
    PXI_TRY(search_failures(state));
    for (int64_t i = 0; i < state->count && lattice->kind == PXI_FIT_SHIFT; i++)
        for (int term = PXI_TERM_X; term <= PXI_TERM_Y; term++)
            memcpy(state->fits[i].motion.terms[term], state->starts[i].motion.terms[term],
                   2 * sizeof(float));
    return PXH_OK;
}

/* ---- Vectors ---- */

static void write_vector(void *argument, int64_t item)
{
    const field *state = argument;
    const pxh_track_options *options = &state->request->options;
    const int64_t number = state->first + item;
    const pxi_fit *fit = &state->fits[item];
    const double to_centre = (double)(options->window - 1) / 2;
    pxi_place place;
    const bool is_inside = place_of_vector(state, number, &place);
    const pxh_point centre = {place.x + to_centre, place.y + to_centre};
    const pxh_point point = options->points ? options->points[number] : centre;
    pxh_vector *vector = &state->vectors[number];
    *vector = (pxh_vector){point.x,
                           point.y,
                           NAN,
                           NAN,
                           NAN,
                           is_inside ? fit->flags : PXH_TRACK_NO_DATA,
                           .gradient = {{NAN, NAN}, {NAN, NAN}},
                           .error = NAN};
    state->verdicts[item] = PXI_REFUTED;
    if (vector->flags & (PXH_TRACK_FLAT | PXH_TRACK_NO_DATA)) {
        vector->score = vector->flags & PXH_TRACK_FLAT ? 0 : NAN;
        return;
    }
    const pxi_motion motion =
        pxi_motion_about(&fit->motion, (float)(point.x - centre.x), (float)(point.y - centre.y));
    vector->dx = motion.terms[PXI_TERM_1][0];
    vector->dy = motion.terms[PXI_TERM_1][1];
    vector->score = fit->score;
    vector->error = fit->error;
    for (int axis = 0; axis < 2; axis++)
        for (int by = 0; by < 2; by++)
            vector->gradient[axis][by] = motion.terms[PXI_TERM_X + by][axis];

    const bool is_near = pxi_travel(&motion) <= (float)state->reach.near + 0.5F;
    if (pxi_fit_is_good(fit))
        state->verdicts[item] = (uint8_t)pxi_check_neighbours(&state->levels[0], place, fit);
    if (options->radius > 0 && !is_near)
        vector->flags |= PXH_TRACK_BORDER;
    else if (!vector->flags && state->verdicts[item] < (is_near ? PXI_ALONE : PXI_CONFIRMED))
        vector->flags = PXH_TRACK_AMBIGUOUS;
}

/* A far fit that stands alone is valid if a wide search finds the same place, and no likeness. */
static pxh_status search_lone_vectors(field *state)
{
    pxi_search_range ranges[MOST_LONE_SEARCHES];
    pxi_peaks peaks[MOST_LONE_SEARCHES];
    pxh_vector *lone[MOST_LONE_SEARCHES];
    int64_t count = 0;
    for (int64_t i = 0; i < state->count && state->lone_searches < MOST_LONE_SEARCHES; i++) {
        pxh_vector *vector = &state->vectors[state->first + i];
        pxi_place place;
        if (state->verdicts[i] != PXI_ALONE || vector->flags != PXH_TRACK_AMBIGUOUS ||
            !place_of_vector(state, state->first + i, &place))
            continue;
        ranges[count] = (pxi_search_range){(int32_t)place.x,        (int32_t)place.y,       0, 0,
                                           state->reach.wide_x + 1, state->reach.wide_y + 1};
        lone[count++] = vector;
        state->lone_searches++;
    }
    PXI_TRY(pxi_search_windows(state->context, &state->levels[0].pair, state->reach.searched,
                               ranges, count, peaks));
    for (int64_t i = 0; i < count; i++)
        if (!pxi_is_ambiguous(peaks[i].height, peaks[i].rival) &&
            hypot(peaks[i].dx - lone[i]->dx, peaks[i].dy - lone[i]->dy) < 1)
            lone[i]->flags = 0;
    return PXH_OK;
}

static pxh_status write_batch(field *state)
{
    const int64_t start = pxi_stage_clock(state->context);
    PXI_TRY(pxi_visit_each(state->context, state->count, write_vector, state));
    if (pxi_is_explaining(state->context)) {
        int64_t valid = 0;
        for (int64_t i = 0; i < state->count; i++)
            valid += !state->vectors[state->first + i].flags;
        pxi_record_stage(state->context, PXI_STAGE_NEIGHBOUR_CHECK, state->count, valid, NAN,
                         pxi_stage_clock(state->context) - start);
    }
    return search_lone_vectors(state);
}

pxh_status pxi_measure_field(pxh_context *context, const pxi_pair *pair,
                             const pxi_field_request *request, pxh_vector *vectors)
{
    field state = {.context = context, .request = request, .vectors = vectors};
    pxi_lattice *finest = &state.levels[0];
    plan_finest_level(&state, pair);
    PXI_TRY(add_coarse_levels(&state));
    for (int level = state.level_count - 1; level >= 0; level--)
        PXI_TRY(solve_level(&state, level));
    if (finest->kind == PXI_FIT_SHIFT)
        pxi_difference_gradients(finest);

    const int64_t total = request->columns * request->rows, batch = pxi_min(total, BATCH_VECTORS);
    PXI_TAKE(state.verdicts, &context->scratch, batch);
    if (!state.is_on_lattice) {
        PXI_TAKE(state.starts, &context->scratch, batch);
        PXI_TAKE(state.fits, &context->scratch, batch);
    }
    for (; state.first < total; state.first += batch) {
        state.count = pxi_min(batch, total - state.first);
        if (state.is_on_lattice)
            state.fits = finest->fits + state.first;
        else
            PXI_TRY(fit_off_lattice(&state));
        PXI_TRY(write_batch(&state));
    }
    return PXH_OK;
}
