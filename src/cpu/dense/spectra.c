/* The twiddles and radices of a transform, and the spectra of a template's weights. */
#include "cpu/dense/spectra.h"

/* In place. */
static void fit_to_element(const pxi_fft_kernels *kernels, double *values, int64_t count)
{
    for (int64_t i = 0; kernels->element_size == sizeof(float) && i < count; i++) {
        const float narrow = (float)values[i];
        memcpy((char *)values + i * (int64_t)sizeof narrow, &narrow, sizeof narrow);
    }
}

/* The roots of unity of one order. Each is the product of two from short tables, a few units in the
 * last place from true. */
typedef struct roots {
    int64_t order;
    int fine_bits;
    double (*coarse)[2], (*fine)[2];
} roots;

static void compute_root(int64_t order, int64_t k, double root[2])
{
    const double angle =
        -6.28318530717958647692 * (double)(2 * k > order ? k - order : k) / (double)order;
    root[0] = cos(angle);
    root[1] = sin(angle);
}

static pxh_status make_roots(pxi_arena *scratch, int64_t order, roots *made)
{
    *made = (roots){order, (64 - __builtin_clzll((uint64_t)order)) / 2, NULL, NULL};
    const int64_t stride = (int64_t)1 << made->fine_bits;
    PXI_TAKE(made->coarse, scratch, pxi_divide_up(order, stride));
    PXI_TAKE(made->fine, scratch, stride);
    for (int64_t k = 0; k < order; k += stride)
        compute_root(order, k, made->coarse[k >> made->fine_bits]);
    for (int64_t k = 0; k < stride; k++)
        compute_root(order, k, made->fine[k]);
    return PXH_OK;
}

/* `k` is nearer to 0 than the order is. */
static void look_up_root(const roots *all, int64_t k, double root[2])
{
    k += k < 0 ? all->order : 0;
    const double *coarse = all->coarse[k >> all->fine_bits];
    const double *fine = all->fine[k & (((int64_t)1 << all->fine_bits) - 1)];
    root[0] = coarse[0] * fine[0] - coarse[1] * fine[1];
    root[1] = coarse[0] * fine[1] + coarse[1] * fine[0];
}

/* The first stage is one long run, so it takes the radix whose twiddles are too many for the
 * registers. The last has the radix 4. */
static int64_t choose_radix(int64_t left, bool is_first)
{
    const int twos = __builtin_ctzll((uint64_t)left);
    if (is_first)
        return twos % 2 == 0 ? 4 : twos > 3 ? 8 : 2;
    return left % 5 == 0 ? 5 : left % 3 == 0 ? 3 : 4;
}

pxh_status pxi_plan_fft_axis(pxh_context *context, int64_t length, bool is_across,
                             const pxi_fft_kernels *kernels, pxi_fft_axis *axis)
{
    /* Across, every frequency is a quarter less than a whole number. */
    const int64_t unit = is_across ? 4 : 1;
    /* A stage has as many twiddles as it adds runs. */
    double *twiddles = NULL;
    int64_t *frequencies = NULL; /* the lowest of the run that starts at each point */
    roots all;
    PXI_TAKE(twiddles, &context->scratch, 2 * length);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    PXI_TAKE(frequencies, &context->scratch, length);
    PXI_TRY(make_roots(&context->scratch, unit * length, &all));
    axis->length = length;
    frequencies[0] = is_across ? -1 : 0;
    pxi_fft_stage *stage = axis->stages;
    double *next = twiddles;
    for (int64_t runs = 1, span = length; span > 1; stage++) {
        const int64_t radix = choose_radix(span, runs == 1), gap = span / radix;
        const char *table = (const char *)twiddles + (next - twiddles) * kernels->element_size;
        *stage = (pxi_fft_stage){radix, gap, runs > 1 || is_across ? table : NULL};
        for (int64_t start = 0; start < length; start += span) {
            for (int64_t k = 1; k < radix; k++, next += 2) {
                look_up_root(&all, k * frequencies[start] * gap, next);
                frequencies[start + k * gap] = frequencies[start] + k * runs * unit;
            }
        }
        runs *= radix;
        span = gap;
    }
    fit_to_element(kernels, twiddles, next - twiddles);
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status transform_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    const pxi_spectra *spectra = argument;
    const int64_t lanes = spectra->kernels->lanes, pitch = pxi_round_up(spectra->width, lanes);
    const int64_t spectrum = job % spectra->count, y = job / spectra->count * lanes;
    const int64_t width = spectra->width, size = spectra->kernels->element_size;
    const double unscaling = 1 / spectra->points;
    char *work = NULL, *values = NULL;
    double *weights = NULL;
    PXI_TAKE(work, worker->scratch, spectra->work_bytes);
    PXI_TAKE(values, worker->scratch, lanes * pitch * size);
    PXI_TAKE(weights, worker->scratch, width);
    memset(values, 0, (size_t)(lanes * pitch * size));
    for (int64_t row = 0; row < pxi_min(lanes, spectra->height - y); row++) {
        spectra->read(spectra->source, spectrum, y + row, weights);
        for (int64_t x = 0; x < width; x++)
            weights[x] *= unscaling;
        fit_to_element(spectra->kernels, weights, width);
        memcpy(values + row * pitch * size, weights, (size_t)(width * size));
    }
    const pxi_fft_rows rows = {values, pitch, width};
    spectra->kernels->forward_rows(&spectra->stored, &rows, spectra->grids[spectrum], y, work);
    return PXH_OK;
}

static pxh_status transform_strip(void *argument, int64_t strip, const pxi_worker *worker)
{
    (void)worker;
    const pxi_spectra *spectra = argument;
    for (int64_t i = 0; i < spectra->count; i++)
        spectra->kernels->forward_strip(&spectra->shape.down, spectra->height,
                                        spectra->grids[i] + strip * spectra->strip_bytes, NULL);
    return PXH_OK;
}

/* A block of rows writes to every strip. In new huge pages, the first block would clear the whole
 * grid with no chance to hear an interrupt. */
static pxh_status touch_strips(const pxi_spectra *spectra, char *grid, int64_t strip_bytes,
                               const pxi_worker *worker)
{
    for (int64_t strip = 0; pxi_grids_are_large(spectra) && strip < spectra->strips; strip++) {
        PXI_TRY(pxi_check_in(worker));
        grid[strip * strip_bytes] = 0;
    }
    return PXH_OK;
}

pxh_status pxi_touch_grid(const pxi_spectra *spectra, char *grid, const pxi_worker *worker)
{
    return touch_strips(spectra, grid, spectra->strip_bytes, worker);
}

static int64_t stored_bytes(const pxi_spectra *spectra)
{
    return spectra->stored.strip_pitch * spectra->kernels->element_size;
}

static pxh_status touch_spectrum(void *argument, int64_t spectrum, const pxi_worker *worker)
{
    const pxi_spectra *spectra = argument;
    return touch_strips(spectra, spectra->grids[spectrum], stored_bytes(spectra), worker);
}

pxh_status pxi_make_spectra(pxh_context *context, const pxi_plan *plan, pxi_spectra *spectra)
{
    /* So that a row of the grid does not fall in one set of the cache. */
    enum { PADDING_ROWS = 9 };
    const pxi_fft_kernels *kernels = spectra->kernels;
    spectra->shape.strip_pitch = (plan->fft_height + PADDING_ROWS) * 2 * kernels->lanes;
    spectra->points = (double)(plan->fft_width * plan->fft_height);
    spectra->strips = plan->fft_width / kernels->lanes;
    spectra->strip_bytes = spectra->shape.strip_pitch * kernels->element_size;
    spectra->work_bytes = plan->fft_width * 2 * kernels->lanes * kernels->element_size;
    PXI_TRY(pxi_plan_fft_axis(context, plan->fft_width, true, kernels, &spectra->shape.across));
    PXI_TRY(pxi_plan_fft_axis(context, plan->fft_height, false, kernels, &spectra->shape.down));
    const int64_t blocks = pxi_divide_up(spectra->height, kernels->lanes);
    spectra->stored = spectra->shape;
    if (spectra->is_partial)
        spectra->stored.strip_pitch = (blocks * kernels->lanes + 1) * 2 * kernels->lanes;
    for (int64_t i = 0; i < spectra->count; i++)
        PXI_TAKE(spectra->grids[i], &context->scratch, spectra->strips * stored_bytes(spectra));
    PXI_TRY(pxi_parallel(context, spectra->count, 0, touch_spectrum, spectra));
    PXI_TRY(pxi_parallel(context, spectra->count * blocks, plan->setup_cost / 3, transform_rows,
                         spectra));
    if (spectra->is_partial)
        return PXH_OK;
    return pxi_parallel(context, spectra->strips, plan->setup_cost / 2, transform_strip, spectra);
}

const char *pxi_spectrum_strip(const pxi_spectra *spectra, int64_t spectrum, int64_t strip,
                               char *buffer)
{
    const char *stored = spectra->grids[spectrum] + strip * stored_bytes(spectra);
    if (!spectra->is_partial)
        return stored;
    const int64_t row_bytes = (int64_t)2 * spectra->kernels->lanes * spectra->kernels->element_size;
    memcpy(buffer, stored, (size_t)(spectra->height * row_bytes));
    spectra->kernels->forward_strip(&spectra->shape.down, spectra->height, buffer,
                                    stored + stored_bytes(spectra));
    return buffer;
}
