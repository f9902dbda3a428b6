/* The sieve that correlates the whole template, roughly: one FFT in float, of the channel sums. It
 * takes half the time of the dense engine for grey, and less for colour. */
#include "cpu/kernels/phases.h"
#include "cpu/kernels/shades.h"
#include "cpu/match/shading.h"
#include "cpu/match/sieve.h"
#include "cpu/match/spectra.h"

enum { MAX_TEMPLATE_AREA = 1 << 20, PADDING = 64 };

/* Below this share of the template's energy, the bound lets too much through. */
#define LEAST_NEED 0.001

/* The dense engine takes whole tiles, so what is left to it costs more than its share. */
#define SCATTERED_DENSE_FACTOR 2.5

typedef struct rough {
    pxi_spectra spectra;
    const float *centred; /* the template's channel sums, less about their mean */
    double mean, factor;  /* that turn them into weights */
    double share;         /* the weights' sum of squares */
    double patch_time;
    int32_t reach;
} rough;

typedef struct patch_state {
    pxi_shade_test test;
    pxi_fft_rows rows;
    char *grid, *work;
    int16_t *shades; /* below a row of zeros */
    uint32_t *sums, *squares;
    int64_t pitch;       /* of the shades */
    int64_t block, slid; /* the first row in `rows`, and the rows in the column sums */
} patch_state;

bool pxi_suits_rough_pass(const pxh_template *templ)
{
    const pxi_pattern *pattern = &templ->pattern;
    return pattern->scoring.method == PXH_ZNCC && pattern->scoring.variance > 0 && !pattern->mask &&
           pattern->scoring.pixels <= MAX_TEMPLATE_AREA && pxi_suits_float_bounds(pattern);
}

/* With g the dot product over the window's norm, zncc^2 <= 1 - share + g^2. */
static double need_at(const rough *pass, const pxi_ladder *ladder)
{
    const double least = fmax(pxi_pruning_bar(ladder) - PXI_BAR_SLACK, 0);
    return (pass->share - 1 + least * least) * (1 - 0x1p-12);
}

static pxh_status take_state(const rough *pass, const pxi_patch *patch, pxi_arena *scratch,
                             patch_state *state)
{
    const pxi_spectra *spectra = &pass->spectra;
    const int64_t lead = pxi_round_up(spectra->templ->width, 32) + 32;
    const int64_t shift = pxi_divide_up(patch->area.width, 2);
    const int64_t pitch = pxi_round_up(shift + spectra->shape.across.length, 32) + 48;
    float *values = NULL;
    *state = (patch_state){.pitch = pxi_round_up(patch->pixels.width, 32) + PADDING, .block = -1};
    PXI_TAKE(values, scratch, spectra->kernels->lanes * pitch);
    PXI_TAKE(state->grid, scratch, spectra->strips * spectra->strip_bytes);
    PXI_TAKE(state->work, scratch, spectra->work_bytes);
    PXI_TAKE(state->shades, scratch, (patch->pixels.height + 1) * state->pitch);
    PXI_TAKE(state->sums, scratch, 2 * (lead + state->pitch));
    memset(values, 0, sizeof *values * (size_t)(spectra->kernels->lanes * pitch));
    memset(state->shades, 0, sizeof *state->shades * (size_t)state->pitch);
    memset(state->sums, 0, sizeof *state->sums * 2 * (size_t)(lead + state->pitch));
    state->rows = (pxi_fft_rows){values, pitch, shift};
    state->shades += state->pitch;
    state->sums += lead;
    state->squares = state->sums + state->pitch + lead;
    return PXH_OK;
}

/* Returns the shades' sum of squares. */
static double transform_rows(const pxi_spectra *spectra, const pxi_shading *shading,
                             const patch_state *state)
{
    const int64_t lanes = spectra->kernels->lanes, width = shading->pixels.width;
    double squares = 0;
    for (int64_t top = 0; top < shading->pixels.height; top += lanes) {
        for (int64_t y = top; y < top + lanes; y++) {
            float *row = (float *)state->rows.values + (y - top) * state->rows.pitch;
            if (y >= shading->pixels.height) {
                memset(row, 0, sizeof *row * (size_t)width);
                continue;
            }
            pxi_sum_shading_row(shading, y);
            squares += PXI_KERNELS(shading->isa, shades)
                           ->rescale(shading->work, width, shading->scale, shading->offset, row,
                                     state->shades + y * state->pitch);
        }
        spectra->kernels->forward_rows(&spectra->shape, &state->rows, state->grid, top,
                                       state->work);
    }
    return squares;
}

static pxh_status start_patch(const void *shared, pxi_patch *patch, pxi_arena *scratch)
{
    const rough *pass = shared;
    const pxi_spectra *spectra = &pass->spectra;
    const pxi_scoring *scoring = &spectra->templ->pattern.scoring;
    pxi_shading shading;
    patch_state *state = NULL;
    PXI_TRY(pxi_start_shading(patch->ladder->exact->isa, &patch->pixels, pass->reach, scratch,
                              &shading));
    if (shading.scale == 0)
        return PXH_OK;
    PXI_TAKE(state, scratch, 1);
    PXI_TRY(take_state(pass, patch, scratch, state));
    const double squares = transform_rows(spectra, &shading, state);
    for (int64_t at = 0; at < spectra->strips * spectra->strip_bytes; at += spectra->strip_bytes) {
        char *strip = state->grid + at;
        spectra->kernels->forward_strip(&spectra->shape.down, patch->pixels.height, strip);
        spectra->kernels->multiply(spectra->shape.down.length, strip, spectra->grids[0] + at, true,
                                   strip);
        spectra->kernels->inverse_strip(&spectra->shape.down, strip);
    }
    /* The dot product has the unrounded values, and the norm has the shades. */
    const double rounding =
        shading.is_exact ? 0 : (0.5 + 2 * shading.error) * sqrt((double)scoring->pixels);
    state->test = (pxi_shade_test){
        .width = spectra->templ->width,
        .area = (int32_t)scoring->pixels,
        .margin = (float)(0x1p-24 * pxi_fft_roundings(spectra->points, 2 * squares, 1) + rounding),
        .is_absolute = scoring->is_glyph,
        .rejects_flat = shading.is_exact};
    patch->state = state;
    patch->cascade->time_spent += pass->patch_time;
    return PXH_OK;
}

static void test_row(const void *shared, const pxi_patch *patch, int64_t row, uint32_t *open)
{
    const rough *pass = shared;
    const pxi_spectra *spectra = &pass->spectra;
    const pxi_shades_kernels *kernels = PXI_KERNELS(patch->ladder->exact->isa, shades);
    const int64_t height = spectra->templ->height, block = row & -(int64_t)spectra->kernels->lanes;
    patch_state *state = patch->state;
    if (block != state->block)
        spectra->kernels->inverse_rows(&spectra->shape, state->grid, state->block = block, false,
                                       &state->rows, state->work);
    for (; state->slid < row + height; state->slid++)
        kernels->slide_down(state->shades + state->slid * state->pitch,
                            state->shades + pxi_max(state->slid - height, -1) * state->pitch,
                            patch->pixels.width, state->sums, state->squares);
    const float *dots = (const float *)state->rows.values + (row - block) * state->rows.pitch;
    state->test.need = (float)need_at(pass, patch->ladder);
    const int64_t best =
        kernels->test_row(&state->test, state->sums, state->squares, dots, patch->area.width, open);
    if (best < 0 || !pxi_wants_only_best(patch->ladder->collector->search))
        return;
    /* Scoring it first raises the bar past most of the other survivors. */
    pxi_raise_bar(patch->ladder->collector,
                  pxi_merit_at(&patch->cascade->scorer, patch->area.x + best, patch->area.y + row));
    state->test.need = (float)need_at(pass, patch->ladder);
    kernels->test_row(&state->test, state->sums, state->squares, dots, patch->area.width, open);
}

static void read_weights(const void *source, int64_t spectrum, int64_t y, double *weights)
{
    (void)spectrum;
    const rough *pass = source;
    const int64_t width = pass->spectra.templ->width;
    for (int64_t x = 0; x < width; x++)
        weights[x] = (pass->centred[y * width + x] - pass->mean) * pass->factor;
}

static pxh_status weigh_template(pxh_context *context, const pxi_pattern *pattern, rough *pass)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const double count = (double)scoring->pixels;
    float *centred = NULL;
    PXI_TAKE(centred, &context->scratch, scoring->pixels);
    PXI_KERNELS(context->isa, phases)->centre(pattern, centred);
    pass->centred = centred;
    for (int plane = 0; plane < scoring->planes; plane++)
        pass->mean += scoring->residual[plane] / count;
    pass->factor = 1 / sqrt(scoring->variance / count * scoring->planes);
    pass->share = scoring->planes == 1;
    for (int64_t i = 0; scoring->planes > 1 && i < scoring->pixels; i++)
        pass->share +=
            (centred[i] - pass->mean) * (centred[i] - pass->mean) * pass->factor * pass->factor;
    pass->reach = (int32_t)fmin(sqrt(INT32_MAX / count) - 2, INT16_MAX);
    return PXH_OK;
}

pxh_status pxi_correlate_roughly(pxi_hunt *hunt)
{
    const pxi_plan *plan = &hunt->rough_plan;
    const pxh_template *templ = hunt->ladder.exact->templ;
    rough pass = {.spectra = {.kernels = PXI_KERNELS(hunt->context->isa, float_fft),
                              .templ = templ,
                              .read = read_weights,
                              .source = &pass,
                              .count = 1},
                  .patch_time = plan->tile_time};
    if (pxi_open_time(hunt, SCATTERED_DENSE_FACTOR * hunt->dense_block_time) <
        plan->setup_time + 2 * plan->tile_time)
        return PXH_OK;
    PXI_TRY(weigh_template(hunt->context, &templ->pattern, &pass));
    const bool bar_will_rise =
        pxi_wants_only_best(hunt->ladder.collector->search) && pass.share > 0.8;
    if (need_at(&pass, &hunt->ladder) < LEAST_NEED && !bar_will_rise)
        return PXH_OK;
    PXI_TRY(pxi_make_spectra(hunt->context, plan, &pass.spectra));
    const pxi_sieve sieve = {plan->tile_width,
                             plan->tile_height,
                             plan->tile_time,
                             SCATTERED_DENSE_FACTOR * hunt->dense_block_time,
                             &pass,
                             start_patch,
                             test_row};
    return pxi_run_sieve(hunt, &sieve);
}
