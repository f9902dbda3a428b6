#include "pose/model/colour_tests.h"

#include <stdlib.h>

#include "pose/model/coarse.h"

/* A round takes the highest and the lowest cell of each plane. Tints take part in the first few. */
enum { TINT_ROUNDS = 2 };

/* Each corner of a coarse template's poses is sampled at so many shifts of half a cell. The last
 * sample is the coarse template's own pose. */
enum { SHIFTS = 3, SAMPLES = PXI_CORNERS * SHIFTS + 1 };

const float pxi_tint_weights[PXI_TINTS][PXH_MAX_CHANNELS] = {{0.5F, 0, -0.5F},
                                                             {-0.25F, 0.5F, -0.25F}};

static const char tests_kind;

typedef struct attached_tests {
    pxi_attachment attachment;
    pxi_colour_test tests[];
} attached_tests;

/* One mix of the template's channels, as the grey plane of its own sheet. A texel t of it is
 * t * gain + offset in the image's cells. */
typedef struct mix {
    pxi_float_template sheet;
    double gain, offset, tolerance;
} mix;

/* A tap that may get a limit. */
typedef struct candidate {
    int16_t x, y;
    float values[PXI_MIXES]; /* NaN once it is taken */
    bool is_crowded[PXI_MIXES];
} candidate;

/* What the limits of one coarse template are chosen from. */
typedef struct chooser {
    const mix *mixes;
    int planes;
    double cell, pixel; /* their sides in the template */

    /* From cells to the template: at each corner, and then at the middle. */
    pxi_linear backs[PXI_CORNERS + 1];

    candidate candidates[PXI_TAP_ROOM];
    int32_t count;
    double sums[SAMPLES], squares[SAMPLES]; /* of the grey cells so far */
} chooser;

bool pxi_tests_tints(const pxh_template *templ, const pxi_scale_level *level)
{
    return templ->pattern.scoring.planes == 3 && level->coarse_count >= PXI_TINTED_POSES;
}

static pxh_status make_mix(const pxi_search *search, const pxi_float_template *sheet,
                           const float *weights, mix *made)
{
    const pxi_scoring *scoring = &search->templ->pattern.scoring;
    const int64_t area = sheet->width * sheet->height;
    *made = (mix){*sheet, .gain = sheet->unit / scoring->scale};
    float *values = NULL;
    PXI_TAKE(values, sheet->scratch, area);
    made->sheet.values[0] = memset(values, 0, (size_t)area * sizeof *values);
    double sum = 0;
    for (int plane = 0; plane < sheet->planes; plane++) {
        sum += weights[plane];
        made->offset += weights[plane] * scoring->pivot[plane] / scoring->scale;
        for (int64_t i = 0; i < area; i++)
            values[i] += weights[plane] * sheet->values[1 + plane][i];
    }
    made->tolerance = search->luma_tolerance * fabs(sum);
    for (int plane = 0; plane < sheet->planes; plane++)
        made->tolerance += search->chroma_tolerance * fabs(weights[plane] - sum / sheet->planes);
    /* Hidden pixels keep the colour of the nearest one that counts. */
    made->sheet.clearance = NULL;
    return pxi_make_table(&made->sheet, 0);
}

/* Lists the taps that keep off the background at every pose. */
static void list_candidates(const pxi_float_template *sheet, const pxi_tap *taps, int32_t count,
                            double growth, chooser *state)
{
    for (const pxi_tap *tap = taps; tap < taps + count; tap++) {
        const pxh_point at = pxi_apply(state->backs[PXI_CORNERS], tap->x, tap->y);
        const double inset =
            PXI_LIMIT_INSET * state->cell + growth * sqrt(at.x * at.x + at.y * at.y);
        if (!pxi_lies_within(sheet, at.x, at.y, inset))
            continue;
        candidate *one = &state->candidates[state->count++];
        *one = (candidate){tap->x, tap->y, {tap->weight}, {false}};
        const bool shows_tint =
            state->planes > 1 &&
            pxi_lies_within(sheet, at.x, at.y, inset + PXI_TINT_INSET * state->pixel);
        for (int plane = 1; plane < state->planes; plane++)
            one->values[plane] = shows_tint ? (float)pxi_box_mean(&state->mixes[plane].sheet, at.x,
                                                                  at.y, PXI_CELL_BLUR * state->cell)
                                            : NAN;
    }
}

/* Takes the candidate with the greatest value times `sign`, or NULL. Neighbours mostly pass or fail
 * together, so those of earlier ones come last. */
static const candidate *take_extreme(chooser *state, int plane, float sign)
{
    candidate *best = NULL, *end = state->candidates + state->count;
    for (candidate *one = state->candidates; one < end; one++)
        if (!isnan(one->values[plane]) &&
            (!best || (one->is_crowded[plane] == best->is_crowded[plane]
                           ? sign * one->values[plane] > sign * best->values[plane]
                           : best->is_crowded[plane])))
            best = one;
    if (!best)
        return NULL;
    best->values[plane] = NAN;
    for (candidate *one = state->candidates; one < end; one++)
        one->is_crowded[plane] |= abs(one->x - best->x) + abs(one->y - best->y) <= 1;
    return best;
}

static double sample_mix(const chooser *state, int plane, int corner, double x, double y)
{
    const mix *from = &state->mixes[plane];
    const pxh_point at = pxi_apply(state->backs[corner], x, y);
    return from->gain * pxi_box_mean(&from->sheet, at.x, at.y, state->cell);
}

static pxh_range widen(pxh_range range, double value)
{
    return (pxh_range){value < range.low ? value : range.low,
                       value > range.high ? value : range.high};
}

/* A limit takes in the cell's values at the furthest poses. It also takes in those a pixel off,
 * since the parts of a copy that is drawn anew move by themselves, and JPEG spreads the tints. Such
 * a copy may be sharper than its template too, which matters in cells of few of the template's
 * pixels. */
static pxi_cell_limit measure_limit(chooser *state, const candidate *at, int plane)
{
    static const double ring[][2] = {{1, 1},  {-1, -1}, {1, 0},  {1, -1},
                                     {-1, 1}, {0, 1},   {-1, 0}, {0, -1}};
    pxh_range seen = {INFINITY, -INFINITY};
    for (int i = 0; i < SAMPLES; i++) {
        const double *way = ring[i % PXI_LENGTH(ring)], shift = i < SAMPLES - 1 ? 0.5 : 0;
        const double value =
            sample_mix(state, plane, i / SHIFTS, at->x + shift * way[0], at->y + shift * way[1]);
        seen = widen(seen, value);
        state->sums[i] += plane == 0 ? value : 0;
        state->squares[i] += plane == 0 ? value * value : 0;
    }
    const double shift = hypot(0.5, (plane == 0 ? 1 : fmax(state->pixel, 1)) / state->cell);
    for (size_t i = 0; i < PXI_LENGTH(ring); i++)
        seen = widen(seen, sample_mix(state, plane, PXI_CORNERS, at->x + shift * ring[i][0],
                                      at->y + shift * ring[i][1]));
    const mix *from = &state->mixes[plane];
    const double sharpening = 1 + PXI_SHARPENING / (state->cell * state->cell);
    return (pxi_cell_limit){at->x, at->y, (int16_t)plane,
                            (float)(from->offset + (seen.low + seen.high) / 2),
                            (float)(from->tolerance + sharpening * (seen.high - seen.low) / 2)};
}

static void choose_limits(chooser *state, pxi_colour_test *test)
{
    for (int turn = 0; test->count < PXI_MOST_LIMITS; turn++) {
        const int plane = turn < 2 * TINT_ROUNDS * state->planes ? turn / 2 % state->planes : 0;
        const candidate *taken = take_extreme(state, plane, turn % 2 ? -1 : 1);
        if (taken) {
            test->limits[test->count++] = measure_limit(state, taken, plane);
            test->grey_count += plane == 0;
        } else if (plane == 0) {
            break;
        }
    }
    double least = INFINITY;
    for (int i = 0; i < SAMPLES && test->count > 0; i++)
        least = fmin(least, state->squares[i] - state->sums[i] * state->sums[i] / test->grey_count);
    test->least_variance =
        test->count > 0 ? (float)(PXI_LEAST_CONTRAST * PXI_LEAST_CONTRAST * least) : 0;
}

static void start_choice(const pxh_template *templ, const pxi_float_template *sheet,
                         const pxi_scale_level *level, const pxi_coarse_template *coarse,
                         chooser *state)
{
    const pxi_model *model = pxi_pose_model(templ);
    const pxi_pose middle = {
        0, 0, coarse->angle, level->log_scale, coarse->log_stretch, coarse->mirrored};
    const pxi_pose slop = pxi_level_slop(model, &templ->ranges, level);
    state->planes = pxi_tests_tints(templ, level) ? PXI_MIXES : 1;
    state->cell = pxi_cell_in_template(model, level, level->size);
    state->pixel = pxi_cell_in_template(model, level, 0);
    state->count = 0;
    memset(state->sums, 0, sizeof state->sums);
    memset(state->squares, 0, sizeof state->squares);
    for (int corner = 0; corner <= PXI_CORNERS; corner++)
        state->backs[corner] = pxi_invert(pxi_to_cells(
            level, corner < PXI_CORNERS ? pxi_corner_pose(middle, slop, corner) : middle));
    list_candidates(sheet, model->taps + coarse->first_tap, coarse->taps,
                    slop.log_scale + slop.log_stretch, state);
}

static pxh_status choose_tests(pxh_context *context, const pxi_search *search,
                               pxi_colour_test *tests)
{
    const pxh_template *templ = search->templ;
    const pxi_model *model = pxi_pose_model(templ);
    pxi_float_template sheet;
    mix mixes[PXI_MIXES];
    chooser *state = NULL;
    PXI_TAKE(state, &context->scratch, 1);
    state->mixes = mixes;
    PXI_TRY(pxi_make_float_template(&context->scratch, &templ->pattern, &sheet));
    for (int plane = 0; plane < (sheet.planes == 3 ? PXI_MIXES : 1); plane++)
        PXI_TRY(make_mix(search, &sheet, plane ? pxi_tint_weights[plane - 1] : model->grey,
                         &mixes[plane]));
    for (const pxi_scale_level *level = model->levels; level < model->levels + model->level_count;
         level++)
        for (int32_t i = level->first_coarse; i < level->first_coarse + level->coarse_count; i++) {
            start_choice(templ, &sheet, level, &model->coarse[i], state);
            choose_limits(state, &tests[i]);
            PXI_TRY(pxi_poll_interrupt(context));
        }
    return PXH_OK;
}

static void destroy_tests(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

pxh_status pxi_template_colour_tests(pxh_context *context, const pxi_search *search,
                                     const pxi_colour_test **tests)
{
    attached_tests *attached = (attached_tests *)pxi_find_attachment(search->templ, &tests_kind, 0);
    if (!attached) {
        attached =
            pxi_allocate_zeroed(sizeof *attached + pxi_pose_model(search->templ)->coarse_count *
                                                       sizeof *attached->tests);
        if (!attached)
            return PXH_ERROR_MEMORY;
        attached->attachment = (pxi_attachment){.kind = &tests_kind, .destroy = destroy_tests};
        const pxi_mark mark = pxi_arena_mark(&context->scratch);
        const pxh_status status = choose_tests(context, search, attached->tests);
        pxi_arena_release(mark);
        if (status != PXH_OK) {
            pxi_free(attached);
            return status;
        }
        pxi_attach(search->templ, &attached->attachment);
    }
    *tests = attached->tests;
    return PXH_OK;
}
