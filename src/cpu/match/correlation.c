#include "cpu/match/correlation.h"

#include "cpu/kernels/shades.h"
#include "cpu/match/shading.h"

enum { PADDING = 64 };

/* The windows' sums of squares about their means, for one size of template. */
typedef struct variances {
    int64_t width, height; /* of that template */
    float *values;
    int64_t rows;             /* that `values` holds: all of them in a party, else one */
    uint32_t *sums, *squares; /* down each column */
    int64_t lead, rows_slid;
} variances;

typedef struct patch_state {
    pxi_shading shading;
    int16_t *shades; /* below a row of zeros */
    int64_t pitch;   /* of the shades and the variances */
    double squares;
    char *grid, *product, *work;
    pxi_fft_rows rows;
    int64_t first_row; /* in `rows` */
    variances known;
    pxi_shade_test test;
} patch_state;

static pxh_status take_memory(const pxi_rough_party *party, const pxi_patch *patch,
                              pxi_arena *scratch, patch_state *state)
{
    const pxi_spectra *spectra = &party->members[0].spectra;
    const int64_t shift = pxi_divide_up(patch->width, 2), lanes = spectra->kernels->lanes;
    const int64_t row_pitch = pxi_round_up(shift + spectra->shape.across.length, 32) + 48;
    float *values = NULL;
    PXI_TAKE(values, scratch, lanes * row_pitch);
    state->rows = (pxi_fft_rows){memset(values, 0, sizeof *values * (size_t)(lanes * row_pitch)),
                                 row_pitch, shift};
    PXI_TAKE(state->work, scratch, spectra->work_bytes);
    PXI_TAKE(state->grid, scratch, spectra->strips * spectra->strip_bytes);
    state->product = state->grid;
    if (party->count > 1)
        PXI_TAKE(state->product, scratch, spectra->strips * spectra->strip_bytes);

    const int64_t pitch = state->pitch = pxi_round_up(patch->pixels.width, 32) + PADDING;
    PXI_TAKE(state->shades, scratch, (patch->pixels.height + 1) * pitch);
    state->shades =
        (int16_t *)memset(state->shades, 0, sizeof *state->shades * (size_t)pitch) + pitch;
    variances *known = &state->known;
    *known = (variances){.rows = party->count > 1 ? patch->pixels.height : 1,
                         .lead = pxi_round_up(party->greatest_width, 32) + 32};
    PXI_TAKE(known->values, scratch, known->rows * pitch);
    PXI_TAKE(known->sums, scratch, 2 * (known->lead + pitch));
    known->sums += known->lead;
    known->squares = known->sums + pitch + known->lead;
    return PXH_OK;
}

static void transform_rows(const pxi_spectra *spectra, patch_state *state)
{
    const pxi_shading *shading = &state->shading;
    const int64_t lanes = spectra->kernels->lanes, width = shading->pixels.width;
    state->squares = 0;
    for (int64_t top = 0; top < shading->pixels.height; top += lanes) {
        for (int64_t y = top; y < top + lanes; y++) {
            float *row = (float *)state->rows.values + (y - top) * state->rows.pitch;
            if (y >= shading->pixels.height) {
                memset(row, 0, sizeof *row * (size_t)width);
                continue;
            }
            pxi_sum_shading_row(shading, y);
            state->squares += PXI_KERNELS(shading->isa, shades)
                                  ->rescale(shading->work, width, shading->scale, shading->offset,
                                            row, state->shades + y * state->pitch);
        }
        spectra->kernels->forward_rows(&spectra->shape, &state->rows, state->grid, top,
                                       state->work);
    }
}

static pxh_status start_patch(const void *shared, pxi_patch *patch, pxi_arena *scratch)
{
    const pxi_rough_party *party = shared;
    const int32_t reach =
        (int32_t)fmin(sqrt(INT32_MAX / (double)party->greatest_area) - 2, INT16_MAX);
    patch_state *state = NULL;
    PXI_TAKE(state, scratch, 1);
    PXI_TRY(pxi_start_shading(party->isa, &patch->pixels, reach, scratch, &state->shading));
    if (state->shading.scale == 0)
        return PXH_OK;
    PXI_TRY(take_memory(party, patch, scratch, state));
    transform_rows(&party->members[0].spectra, state);
    patch->state = state;
    return PXH_OK;
}

static void start_turn(const void *shared, const pxi_patch *patch)
{
    const pxi_spectra *spectra = &((const pxi_rough_party *)shared)->members[patch->index].spectra;
    const pxh_template *templ = spectra->templ;
    patch_state *state = patch->state;
    variances *known = &state->known;
    const bool is_first_turn = known->width == 0;
    for (int64_t at = 0; at < spectra->strips * spectra->strip_bytes; at += spectra->strip_bytes) {
        if (is_first_turn)
            spectra->kernels->forward_strip(&spectra->shape.down, patch->pixels.height,
                                            state->grid + at);
        spectra->kernels->inverse_strip(&spectra->shape.down, state->grid + at,
                                        spectra->grids[0] + at, state->product + at);
    }
    state->first_row = -1;
    if (known->width != templ->width || known->height != templ->height) {
        known->width = templ->width;
        known->height = templ->height;
        known->rows_slid = 0;
        memset(known->sums - known->lead, 0,
               sizeof *known->sums * 2 * (size_t)(known->lead + state->pitch));
    }

    /* The dot product has the unrounded values, and the norm has the shades. */
    const bool is_exact = state->shading.is_exact;
    const double rounding =
        is_exact ? 0
                 : (0.5 + 2 * state->shading.error) * sqrt((double)(templ->width * templ->height));
    state->test = (pxi_shade_test){
        .margin =
            (float)(0x1p-24 * pxi_fft_roundings(spectra->points, 2 * state->squares, 1) + rounding),
        .is_absolute = templ->pattern.scoring.is_glyph,
        .rejects_flat = is_exact};
}

static const float *variance_row(const pxi_patch *patch, int64_t row)
{
    patch_state *state = patch->state;
    const pxi_shades_kernels *kernels = PXI_KERNELS(state->shading.isa, shades);
    variances *known = &state->known;
    for (; known->rows_slid < row + known->height; known->rows_slid++) {
        const int64_t finished = known->rows_slid + 1 - known->height;
        kernels->slide_down(state->shades + known->rows_slid * state->pitch,
                            state->shades + pxi_max(finished - 1, -1) * state->pitch,
                            patch->pixels.width, known->sums, known->squares);
        if (finished == row || (finished >= 0 && known->rows > 1))
            kernels->find_variances(
                known->sums, known->squares, known->width, known->height, patch->area.width,
                known->values + (known->rows > 1 ? finished : 0) * state->pitch);
    }
    return known->values + (known->rows > 1 ? row : 0) * state->pitch;
}

static void test_row(const void *shared, const pxi_patch *patch, int64_t row, uint32_t *open)
{
    const pxi_rough_template *member = &((const pxi_rough_party *)shared)->members[patch->index];
    const pxi_spectra *spectra = &member->spectra;
    patch_state *state = patch->state;
    const pxi_shades_kernels *kernels = PXI_KERNELS(state->shading.isa, shades);
    const int64_t first_row = row & -(int64_t)spectra->kernels->lanes;
    if (first_row != state->first_row)
        spectra->kernels->inverse_rows(&spectra->shape, state->product, first_row, false,
                                       &state->rows, state->work);
    state->first_row = first_row;
    const float *dots = (const float *)state->rows.values + (row - first_row) * state->rows.pitch;
    const float *norms = variance_row(patch, row);
    state->test.need = (float)pxi_rough_need(member->share, patch->ladder);
    if (!kernels->test_row(&state->test, dots, norms, patch->area.width, open) ||
        !pxi_wants_only_best(patch->ladder->collector->search))
        return;
    /* Scoring the most promising survivor first raises the bar past most of the others. */
    const int64_t best = kernels->find_best(&state->test, dots, norms, patch->area.width);
    pxi_raise_bar(patch->ladder->collector,
                  pxi_merit_at(&patch->cascade->scorer, patch->area.x + best, patch->area.y + row));
    state->test.need = (float)pxi_rough_need(member->share, patch->ladder);
    kernels->test_row(&state->test, dots, norms, patch->area.width, open);
}

void pxi_sieve_by_correlation(const pxi_rough_party *party, pxi_sieve *sieve)
{
    sieve->shared = party;
    sieve->start_patch = start_patch;
    sieve->start_turn = start_turn;
    sieve->test_row = test_row;
}
