/* The rough pass: it correlates whole templates, but in float and on the channel sums. That takes
 * half the dense engine's time for one grey template, and less for colour or for a party. */
#include "cpu/kernels/phases.h"
#include "cpu/match/correlation.h"

enum { MAX_TEMPLATE_AREA = 1 << 20 };

/* Below this need the bound lets too much through. */
#define LEAST_NEED 0.001
/* The dense engine takes whole tiles, so what is left to it costs more than its share. */
#define SCATTERED_DENSE_FACTOR 2.5

typedef struct weights {
    float *centred; /* the template's channel sums, less about their mean */
    int64_t width;
    double mean, factor;
} weights;

static bool can_join(const pxi_hunt *hunt)
{
    const pxi_pattern *pattern = &hunt->exact.templ->pattern;
    return hunt->block_count > 0 && pattern->scoring.method == PXH_ZNCC &&
           pattern->scoring.variance > 0 && !pattern->mask &&
           pattern->scoring.pixels <= MAX_TEMPLATE_AREA && pxi_suits_float_bounds(pattern);
}

static pxi_plan plan_for(pxi_hunt *const *hunts, int count)
{
    pxi_rough_request request = {.channels = hunts[0]->exact.templ->channels, .templates = count};
    for (int i = 0; i < count; i++) {
        request.width = pxi_max(request.width, hunts[i]->exact.templ->width);
        request.height = pxi_max(request.height, hunts[i]->exact.templ->height);
        request.positions.width =
            pxi_max(request.positions.width, hunts[i]->ladder.positions.width);
        request.positions.height =
            pxi_max(request.positions.height, hunts[i]->ladder.positions.height);
        request.multiple = pxi_max(request.multiple, hunts[i]->ladder.side);
    }
    return pxi_plan_rough(hunts[0]->context, &request);
}

void pxi_plan_rough_pass(pxi_hunt *party, int count)
{
    pxi_hunt *joined[PXI_MAX_PARTY];
    int joined_count = 0;
    for (int i = 0; i < count; i++)
        if (can_join(&party[i]))
            joined[joined_count++] = &party[i];
    if (joined_count == 0)
        return;
    const pxi_plan plan = plan_for(joined, joined_count);
    for (int i = 0; i < joined_count; i++) {
        const double ratio = pxi_plan_time(&plan) / pxi_plan_time(&joined[i]->plan);
        joined[i]->sure_block_time *= ratio < 0.8 ? ratio : 1;
        joined[i]->shares_rough_pass = ratio < 0.8 && joined_count > 3;
    }
}

static void read_weights(const void *source, int64_t spectrum, int64_t y, double *values)
{
    (void)spectrum;
    const weights *from = source;
    for (int64_t x = 0; x < from->width; x++)
        values[x] = (from->centred[y * from->width + x] - from->mean) * from->factor;
}

/* Also gives their sum of squares. */
static pxh_status weigh_template(pxh_context *context, const pxi_pattern *pattern, weights *made,
                                 double *share)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const double count = (double)scoring->pixels;
    *made = (weights){.width = pattern->pixels.width,
                      .factor = 1 / sqrt(scoring->variance / count * scoring->planes)};
    PXI_TAKE(made->centred, &context->scratch, scoring->pixels);
    PXI_KERNELS(context->isa, phases)->centre(pattern, made->centred);
    for (int plane = 0; plane < scoring->planes; plane++)
        made->mean += scoring->residual[plane] / count;
    double squares = 0;
    for (int64_t i = 0; scoring->planes > 1 && i < scoring->pixels; i++)
        squares += (made->centred[i] - made->mean) * (made->centred[i] - made->mean);
    *share = scoring->planes > 1 ? squares * made->factor * made->factor : 1;
    return PXH_OK;
}

static bool is_promising(const pxi_hunt *hunt, double share)
{
    const bool bar_will_rise = pxi_wants_only_best(hunt->collector.search) && share > 0.8;
    return bar_will_rise || pxi_rough_need(share, &hunt->ladder) >= LEAST_NEED;
}

pxh_status pxi_run_rough_pass(pxi_hunt *party, int count)
{
    pxh_context *context = party->context;
    pxi_rough_party *rough = NULL;
    weights all[PXI_MAX_PARTY];
    pxi_sieve sieve = {.other_time_factor = SCATTERED_DENSE_FACTOR};
    PXI_TAKE(rough, &context->scratch, 1);
    for (pxi_hunt *hunt = party; hunt < party + count; hunt++) {
        const double whole_time = hunt->sure_block_time * (double)hunt->block_count;
        const bool is_planned = pxi_has_rough_pass(hunt);
        hunt->sure_block_time = hunt->dense_block_time;
        if (!is_planned ||
            pxi_open_time(hunt, SCATTERED_DENSE_FACTOR * hunt->dense_block_time) < 0.2 * whole_time)
            continue;
        double *share = &rough->members[sieve.count].share;
        PXI_TRY(weigh_template(context, &hunt->exact.templ->pattern, &all[sieve.count], share));
        if (is_promising(hunt, *share))
            sieve.hunts[sieve.count++] = hunt;
    }
    if (sieve.count == 0)
        return PXH_OK;

    const pxi_plan plan = plan_for(sieve.hunts, sieve.count);
    rough->count = sieve.count;
    rough->isa = context->isa;
    rough->greatest_width = rough->greatest_area = 0;
    for (int i = 0; i < sieve.count; i++) {
        const pxh_template *templ = sieve.hunts[i]->exact.templ;
        rough->greatest_width = pxi_max(rough->greatest_width, templ->width);
        rough->greatest_area = pxi_max(rough->greatest_area, templ->width * templ->height);
        rough->members[i].spectra = (pxi_spectra){.kernels = PXI_KERNELS(context->isa, float_fft),
                                                  .templ = templ,
                                                  .read = read_weights,
                                                  .source = &all[i],
                                                  .count = 1};
        PXI_TRY(pxi_make_spectra(context, &plan, &rough->members[i].spectra));
    }
    /* The plan's time is one template's, with its share of the patch; that is about a turn's again.
     */
    sieve.patch_width = plan.tile_width;
    sieve.patch_height = plan.tile_height;
    sieve.patch_time = sieve.turn_time = plan.tile_time * sieve.count / (sieve.count + 1);
    pxi_sieve_by_correlation(rough, &sieve);
    return pxi_run_sieve(&sieve);
}
