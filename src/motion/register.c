/* pxh_register: the shift between two whole frames.
 *
 * A coarse level proposes a few shifts. Each is put to windows that are spread over its overlap, at
 * full size. They decide whether it stands out from chance, and give it to a fraction of a pixel.
 * If no shift stands, a finer level proposes again. */
#include <stdlib.h>

#include "core/explain.h"
#include "motion/candidates.h"
#include "motion/frames.h"
#include "motion/peak.h"
#include "motion/search.h"

enum {
    /* At this side of the smaller frame, a tenth of it still has cells enough to beat chance. */
    FIRST_LEVEL_SIDE = 128,
    LEAST_LEVEL_SIDE = 16,
    /* Finer levels are tried up to the first count of shifts. The second bounds the memory. */
    MOST_RETRIED_SHIFTS = 5 << 19,
    MOST_SHIFTS = 1 << 26,

    WINDOW = 64,
    FAINT_WINDOW = 256, /* for a shift that is plain on the coarse level, but lost in noise here */
    LEAST_WINDOW = 6,
    WINDOWS_A_SIDE = 6,
    MOST_WINDOWS = WINDOWS_A_SIDE * WINDOWS_A_SIDE,
    /* In pixels beyond a cell, for frames that also differ by a slight turn or a lens's
     * distortion. */
    SPARE_REACH = 6,
};

/* A candidate with less than this share of the first one's strength is no rival to it. */
#define RIVAL_STRENGTH 0.5
/* The first one is plain if the second has less than this share. */
#define PLAIN_STRENGTH 0.75

/* The best peak of a window's search has about this much evidence by chance. */
#define CHANCE_EVIDENCE 20.0F
/* What a shift needs beyond that: if a good share of the windows agree, and if only a few do. */
#define LEAST_EVIDENCE 40.0
#define AMPLE_EVIDENCE 200.0
#define AGREEING_SHARE 0.3
#define HIGH_SCORE 0.95F

/* No window is trusted to better than this many pixels, which is the bias of interpolation. */
#define LEAST_ERROR 0.01

typedef struct registration {
    pxh_context *context;
    pxi_pair pair;
    double least_overlap;
    int32_t factor;
    pxi_shift_candidates candidates;

    /* The windows that judge one candidate. */
    pxi_search_range ranges[MOST_WINDOWS];
    pxi_fit fits[MOST_WINDOWS];
    int64_t count;
} registration;

static const pxh_image *image_of(const pxi_frame *frame)
{
    return &frame->source.image;
}

/* The share of the smaller frame that overlaps the other. */
static double overlap_at(const pxi_pair *pair, double dx, double dy)
{
    const pxh_image *a = image_of(&pair->before), *b = image_of(&pair->after);
    const double width = fmin((double)a->width, (double)b->width - dx) - fmax(0, -dx);
    const double height = fmin((double)a->height, (double)b->height - dy) - fmax(0, -dy);
    return fmax(width, 0) * fmax(height, 0) /
           (double)pxi_min(a->width * a->height, b->width * b->height);
}

/* ---- Placing the windows ---- */

/* The window within a block that is centred where the coarse levels agree most. */
static pxi_search_range window_in(const registration *state, pxi_shift_candidate shift,
                                  pxh_rect block)
{
    const pxh_image *before = &state->candidates.before, *after = &state->candidates.after;
    const int64_t factor = state->factor, window = state->pair.window;
    const pxh_rect cells =
        pxi_rect_intersect(pxi_rect_intersect(pxi_rect(block.x / factor, block.y / factor,
                                                       block.width / factor, block.height / factor),
                                              pxi_rect(0, 0, before->width, before->height)),
                           pxi_rect(-shift.dx, -shift.dy, after->width, after->height));
    int64_t left = block.x, top = block.y;
    float most = 0;
    for (int64_t y = cells.y; y < cells.y + cells.height; y++)
        for (int64_t x = cells.x; x < cells.x + cells.width; x++) {
            const float product = *(const float *)pxi_pixel_at(before, x, y) *
                                  *(const float *)pxi_pixel_at(after, x + shift.dx, y + shift.dy);
            if (product > most) {
                most = product;
                left = x * factor + (factor - window) / 2;
                top = y * factor + (factor - window) / 2;
            }
        }
    const int32_t reach = state->factor + SPARE_REACH;
    return (pxi_search_range){(int32_t)pxi_clamp(left, block.x, block.x + block.width - window),
                              (int32_t)pxi_clamp(top, block.y, block.y + block.height - window),
                              (int32_t)(shift.dx * factor),
                              (int32_t)(shift.dy * factor),
                              reach,
                              reach};
}

/* Cuts the overlap into blocks, and puts a window of at most `side` in each. */
static void place_windows(registration *state, pxi_shift_candidate shift, int64_t side)
{
    const pxh_image *before = image_of(&state->pair.before), *after = image_of(&state->pair.after);
    const pxh_rect shared =
        pxi_rect_intersect(pxi_rect(0, 0, before->width, before->height),
                           pxi_rect(-shift.dx * state->factor, -shift.dy * state->factor,
                                    after->width, after->height));
    const int64_t window = pxi_min(side, pxi_min(shared.width, shared.height));
    state->pair.window = (int32_t)window;
    state->count = 0;
    if (window < LEAST_WINDOW)
        return;
    const int64_t rows = pxi_min(shared.height / window,
                                 MOST_WINDOWS / pxi_min(shared.width / window, WINDOWS_A_SIDE));
    const int64_t columns = pxi_min(shared.width / window, MOST_WINDOWS / rows);
    const int64_t width = shared.width / columns, height = shared.height / rows;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            state->ranges[state->count++] = window_in(
                state, shift,
                pxi_rect(shared.x + column * width, shared.y + row * height, width, height));
}

/* ---- Judging a candidate ---- */

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static double distance_from(const pxi_fit *fit, pxh_point shift)
{
    return hypot(fit->motion.terms[PXI_TERM_1][0] - shift.x,
                 fit->motion.terms[PXI_TERM_1][1] - shift.y);
}

/* Averages the windows that lie near the median. Fails if they do not stand out from chance. */
static bool find_consensus(const registration *state, pxh_point *shift)
{
    const pxi_fit *good[MOST_WINDOWS];
    double values[2][MOST_WINDOWS];
    int good_count = 0, asked = 0;
    for (const pxi_fit *fit = state->fits; fit < state->fits + state->count; fit++) {
        asked += !(fit->flags & (PXH_TRACK_FLAT | PXH_TRACK_NO_DATA));
        if (!pxi_fit_is_good(fit))
            continue;
        values[0][good_count] = fit->motion.terms[PXI_TERM_1][0];
        values[1][good_count] = fit->motion.terms[PXI_TERM_1][1];
        good[good_count++] = fit;
    }
    if (good_count == 0)
        return false;
    const pxh_point middle = {median(values[0], good_count), median(values[1], good_count)};
    for (int i = 0; i < good_count; i++)
        values[0][i] = distance_from(good[i], middle);
    /* Windows scatter by more than a pixel where the frames also turn, and then all of them
     * count. */
    const double scatter = median(values[0], good_count);
    const double tolerance = good_count >= AGREEING_SHARE * asked ? fmax(2 * scatter, 1) : 1;
    const double least_error = fmax(scatter, LEAST_ERROR);
    double weights = 0, evidence = 0, best_score = 0;
    int agreeing = 0;
    *shift = (pxh_point){0, 0};
    for (int i = 0; i < good_count; i++) {
        if (distance_from(good[i], middle) > tolerance)
            continue;
        const double weight =
            1 / ((double)good[i]->error * good[i]->error + least_error * least_error);
        shift->x += weight * good[i]->motion.terms[PXI_TERM_1][0];
        shift->y += weight * good[i]->motion.terms[PXI_TERM_1][1];
        weights += weight;
        evidence += good[i]->evidence - CHANCE_EVIDENCE;
        best_score = fmax(best_score, good[i]->score);
        agreeing++;
    }
    if (agreeing == 0)
        return false;
    *shift = (pxh_point){shift->x / weights, shift->y / weights};
    const bool is_shared = agreeing >= AGREEING_SHARE * asked;
    return (agreeing >= 3 || best_score >= HIGH_SCORE || agreeing == asked) &&
           evidence >= (is_shared ? LEAST_EVIDENCE : AMPLE_EVIDENCE);
}

/* The windows' zncc at one shift, each weighted by its variance. */
static pxh_status score_shift(registration *state, pxh_point shift, double *score)
{
    pxi_start starts[MOST_WINDOWS];
    for (int64_t i = 0; i < state->count; i++)
        starts[i] = (pxi_start){
            state->ranges[i].x, state->ranges[i].y, {{{(float)shift.x, (float)shift.y}}}};
    PXI_TRY(pxi_fit_windows(state->context, &state->pair, PXI_FIT_NOTHING, starts, state->count,
                            state->fits));
    double sum = 0, weights = 0;
    for (const pxi_fit *fit = state->fits; fit < state->fits + state->count; fit++) {
        const double weight = (double)fit->residual * fit->residual;
        sum += fit->flags != PXH_TRACK_NO_DATA && weight > 0 ? weight * fit->score : 0;
        weights += fit->flags != PXH_TRACK_NO_DATA && weight > 0 ? weight : 0;
    }
    *score = weights > 0 ? fmin(sum / weights, 1) : 0;
    return PXH_OK;
}

static pxh_status judge(registration *state, pxi_shift_candidate candidate, int64_t side,
                        pxh_shift *result, bool *stands)
{
    place_windows(state, candidate, side);
    PXI_TRY(pxi_find_windows(state->context, &state->pair, state->pair.window, PXI_FIT_SHIFT,
                             state->ranges, state->count, state->fits));
    pxh_point shift = {0, 0};
    *stands = find_consensus(state, &shift);
    *result = (pxh_shift){shift.x, shift.y, 0, overlap_at(&state->pair, shift.x, shift.y), {0}};
    /* The least overlap may be the whole, which a measured shift misses by its error. */
    const double slack = 1e-3;
    *stands = *stands && result->overlap >= state->least_overlap - slack;
    return *stands ? score_shift(state, shift, &result->score) : PXH_OK;
}

typedef enum outcome { NO_SHIFT, ONE_SHIFT, RIVAL_SHIFTS } outcome;

static pxh_status judge_candidates(registration *state, pxh_shift *best, outcome *found)
{
    const pxi_shift_candidate *items = state->candidates.items;
    const int count = state->candidates.count;
    const bool is_plain = count == 1 || items[1].strength < PLAIN_STRENGTH * items[0].strength;
    double rival = PXI_UNSCORED;
    for (int i = 0; i < count && items[i].strength >= RIVAL_STRENGTH * items[0].strength; i++) {
        pxh_shift shift;
        bool stands = false;
        PXI_TRY(judge(state, items[i], WINDOW, &shift, &stands));
        if (!stands && i == 0 && is_plain && state->pair.window == WINDOW)
            PXI_TRY(judge(state, items[i], FAINT_WINDOW, &shift, &stands));
        if (!stands || (*found && hypot(shift.dx - best->dx, shift.dy - best->dy) < SPARE_REACH))
            continue;
        rival = *found ? fmax(rival, fmin(shift.score, best->score)) : rival;
        if (!*found || shift.score > best->score)
            *best = shift;
        *found = ONE_SHIFT;
    }
    if (rival > PXI_UNSCORED && pxi_is_ambiguous((float)best->score, (float)rival))
        *found = RIVAL_SHIFTS;
    return PXH_OK;
}

/* ---- Levels ---- */

static double shift_count(const pxi_pair *pair, int64_t factor)
{
    const pxh_image *a = image_of(&pair->before), *b = image_of(&pair->after);
    return (double)(a->width + b->width) * (double)(a->height + b->height) /
           (double)(factor * factor);
}

static int64_t shortest_side(const pxi_pair *pair)
{
    const pxh_image *a = image_of(&pair->before), *b = image_of(&pair->after);
    return pxi_min(pxi_min(a->width, a->height), pxi_min(b->width, b->height));
}

static int32_t first_factor(const pxi_pair *pair)
{
    const pxh_image *a = image_of(&pair->before), *b = image_of(&pair->after);
    const double side = sqrt((double)pxi_min(a->width * a->height, b->width * b->height));
    const int64_t wanted =
        pxi_min((int64_t)(side / FIRST_LEVEL_SIDE), shortest_side(pair) / LEAST_LEVEL_SIDE);
    return (int32_t)pxi_max(wanted, (int64_t)ceil(sqrt(shift_count(pair, 1) / MOST_SHIFTS)));
}

static pxh_status try_level(registration *state, pxh_shift *shift, outcome *found)
{
    pxh_context *context = state->context;
    const pxi_mark host = pxi_arena_mark(&context->scratch);
    const int64_t start = pxi_stage_clock(context);
    PXI_TRY(pxi_list_shifts(context, &state->pair, state->factor, state->least_overlap,
                            &state->candidates));
    const int64_t shifts = (int64_t)shift_count(&state->pair, state->factor);
    pxi_record_stage(context, PXI_STAGE_COARSE_SHIFTS, shifts, state->candidates.count, NAN,
                     pxi_stage_clock(context) - start);
    PXI_TRY(judge_candidates(state, shift, found));
    pxi_arena_release(host);
    return PXH_OK;
}

static pxh_status register_frames(pxh_context *context, const pxh_image *before,
                                  const pxh_image *after, const pxh_register_options *options,
                                  pxh_shift *shift, bool *is_found)
{
    registration state = {.context = context, .least_overlap = options->min_overlap};
    PXI_TRY(pxi_open_frames(context, before, after, options->mask, &state.pair));
    state.factor = first_factor(&state.pair);
    if (state.factor > 1 && shortest_side(&state.pair) / state.factor < LEAST_WINDOW)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "one frame is too small for so large another: look for it with best");
    outcome found = NO_SHIFT;
    pxh_shift best = {0};
    PXI_TRY(try_level(&state, &best, &found));
    while (found == NO_SHIFT && state.factor > 1 &&
           shift_count(&state.pair, (state.factor + 1) / 2) <= MOST_RETRIED_SHIFTS) {
        state.factor = (state.factor + 1) / 2;
        PXI_TRY(try_level(&state, &best, &found));
    }
    *is_found = found == ONE_SHIFT;
    if (*is_found)
        *shift = best;
    return PXH_OK;
}

pxh_status pxh_register(pxh_context *context, const pxh_image *before, const pxh_image *after,
                        const pxh_register_options *given, pxh_shift *shift, bool *found)
{
    PXI_REQUIRE(context);
    PXI_REQUIRE(shift);
    PXI_REQUIRE(found);
    pxh_register_options options = PXH_REGISTER_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(given, &options));
    PXI_TRY(pxi_check_frames(context, before, after, options.mask));
    if (!(options.min_overlap > 0 && options.min_overlap <= 1))
        return PXI_FAIL(PXH_ERROR_VALUE, "min_overlap must be above 0 and at most 1, not %g",
                        options.min_overlap);
    *found = false;
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, register_frames(context, before, after, &options, shift, found));
}
