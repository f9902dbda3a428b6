/* Score maps under weights, tile by tile. A window is uncertain where the FFT's sums cancel too far
 * to be trusted. One such window is summed directly, and a further pass rescores those like it. */
#include <float.h>

#include "core/image.h"
#include "core/runs.h"
#include "cpu/dense/dense.h"
#include "cpu/dense/kernels/weighted.h"
#include "cpu/dense/weighted_sums.h"
#include "cpu/dense/weighted_window.h"
#include "cpu/exact/packed.h"

/* Rounding leaves a sum within about 1e-15 of the greatest that its tile could give, so what is
 * above this share of that has six good digits. */
#define LEAST_SHARE 1e-9
/* Smaller sums may have underflowed, and greater values may overflow. */
#define LEAST_SUM 1e-200
#define GREATEST_VALUE 1e100

enum { CLIP_IN_SPREADS = 64 };

typedef struct weighing {
    pxi_weighted_spectra spectra;
    pxi_plan plan;
    pxh_image image; /* packed */
    const pxh_image *map;
} weighing;

typedef struct tile {
    const weighing *work;
    const pxi_worker *worker;
    pxh_image pixels; /* float64 planes */
    int64_t width;    /* in positions */
    double *scores;
    int64_t *uncertain, uncertain_count; /* indices of the scores */
} tile;

/* Writes NaN where the sums are uncertain, and says whether there is one. */
static bool estimate_scores(const tile *self, const pxi_weighted_sums *sums, double *scores)
{
    const pxi_weighted *weighted = self->work->spectra.weighted;
    const int64_t area = sums->width * sums->height;
    const double energy = pxi_weighted_unscale(weighted, weighted->scaled_energy,
                                               weighted->value_scale, weighted->value_scale);
    const bool energy_is_usable =
        (energy > LEAST_SUM && energy < INFINITY) || weighted->scaled_energy == 0;
    const double noise = energy_is_usable ? LEAST_SHARE * sums->most_squares + LEAST_SUM : NAN;
    const pxi_weighted_row all = {sums->cross, sums->squares, area,
                                  energy,      noise,         noise + LEAST_SHARE * energy};
    const bool has_uncertain =
        PXI_KERNELS(self->work->spectra.isa, weighted)->estimate(weighted->method, &all, scores);
    for (int64_t i = 0; sums->strays && i < area; i++)
        scores[i] = sums->strays[i] > 0.5 ? NAN : scores[i];
    return has_uncertain || sums->strays;
}

static pxh_status run_first_pass(tile *self)
{
    const pxi_weighted_spectra *spectra = &self->work->spectra;
    pxi_weighted_frame frame = {.clip = GREATEST_VALUE};
    for (int64_t c = 0; c < self->pixels.channels; c++)
        frame.pivots[c] = spectra->weighted->planes[c].pivot;
    pxi_weighted_sums sums;
    PXI_TRY(pxi_take_weighted_sums(spectra, &self->pixels, &frame, false, self->worker, &sums));
    if (!estimate_scores(self, &sums, self->scores))
        return PXH_OK;
    for (int64_t i = 0; i < sums.width * sums.height; i++) {
        self->uncertain[self->uncertain_count] = i;
        self->uncertain_count += isnan(self->scores[i]) ? 1 : 0;
    }
    return PXH_OK;
}

/* Around a window with NaN, the strays are the pixels that are not finite. Around a flat one, they
 * are those of other values. Around any other, they are those far enough off to spoil its sums. */
static pxi_weighted_frame frame_window(const pxi_weighted_window *window, pxh_method method)
{
    pxi_weighted_frame frame = {.clip = DBL_MAX};
    if (isnan(window->score))
        return frame;
    const bool has_pivots = pxi_is_centred(method) || window->spread == 0;
    double reach = window->spread;
    for (int c = 0; c < PXH_MAX_CHANNELS; c++) {
        frame.pivots[c] = has_pivots ? window->firsts[c] : 0;
        reach = has_pivots ? reach : fmax(reach, fabs(window->firsts[c]));
    }
    frame.clip = fmin(CLIP_IN_SPREADS * reach, GREATEST_VALUE);
    return frame;
}

static pxi_weighted_window sum_window(const tile *self, int64_t at)
{
    return pxi_sum_weighted_window(self->work->spectra.weighted, &self->pixels, at % self->width,
                                   at / self->width);
}

static pxh_status rescore_like(void *argument, int64_t index)
{
    tile *self = argument;
    const pxi_mark mark = pxi_arena_mark(self->worker->scratch);
    const pxi_weighted_window summed = sum_window(self, self->uncertain[index]), *window = &summed;
    const pxi_weighted_spectra *spectra = &self->work->spectra;
    const pxi_weighted_frame frame = frame_window(window, spectra->weighted->method);
    const bool is_nan = isnan(window->score), shares_score = is_nan || window->spread == 0;
    pxi_weighted_sums sums;
    double *estimates = NULL;
    PXI_TRY(
        pxi_take_weighted_sums(spectra, &self->pixels, &frame, shares_score, self->worker, &sums));
    if (!shares_score) {
        PXI_TAKE(estimates, self->worker->scratch, sums.width * sums.height);
        estimate_scores(self, &sums, estimates);
    }
    const int64_t count = self->uncertain_count;
    self->uncertain_count = 0;
    for (const int64_t *at = self->uncertain; at < self->uncertain + count; at++) {
        if (estimates ? isnan(estimates[*at]) : (sums.strays[*at] > 0.5) != is_nan)
            self->uncertain[self->uncertain_count++] = *at;
        else
            self->scores[*at] = estimates ? estimates[*at] : window->score;
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status rescore_uncertain(tile *self)
{
    const pxi_weighted *weighted = self->work->spectra.weighted;
    const double window_cost = pxi_costs_of(self->work->spectra.isa)->weighted_sample *
                               (double)(weighted->width * weighted->height * weighted->channels);
    PXI_TRY(pxi_rescore_by_passes(&self->uncertain_count, self->work->plan.tile_cost / window_cost,
                                  rescore_like, self));
    for (const int64_t *at = self->uncertain; at < self->uncertain + self->uncertain_count; at++) {
        PXI_TRY(pxi_check_in(self->worker));
        self->scores[*at] = sum_window(self, *at).score;
    }
    return PXH_OK;
}

static pxh_status open_tile(tile *self, pxh_rect positions)
{
    const pxi_weighted *weighted = self->work->spectra.weighted;
    const pxh_rect area = {positions.x, positions.y, positions.width + weighted->width - 1,
                           positions.height + weighted->height - 1};
    pxi_arena *scratch = self->worker->scratch;
    double *planes = NULL;
    PXI_TAKE(self->scores, scratch, positions.width * positions.height);
    PXI_TAKE(self->uncertain, scratch, positions.width * positions.height);
    PXI_TAKE(planes, scratch, weighted->channels * area.width * area.height);
    self->pixels = pxh_image_view(planes, area.width, area.height, 1, PXH_FLOAT64);
    self->pixels.channels = weighted->channels;
    self->pixels.channel_stride = self->pixels.row_stride * area.height;
    for (int64_t c = 0; c < weighted->channels; c++) {
        const pxi_plane_reader reader = {pxi_channels(&self->work->image, c, 1), 1, 0};
        PXI_TRY(pxi_check_in(self->worker));
        PXI_KERNELS(self->work->spectra.isa, samples)
            ->read(&reader, area, planes + c * area.width * area.height, area.width);
    }
    return PXH_OK;
}

static pxh_status weigh_tile(void *argument, int64_t index, const pxi_worker *worker)
{
    const weighing *work = argument;
    const pxh_image *map = work->map;
    const pxh_rect positions =
        pxi_tile_positions(&work->plan, pxi_rect(0, 0, map->width, map->height), index);
    tile self = {.work = work, .worker = worker, .width = positions.width};
    PXI_TRY(open_tile(&self, positions));
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    PXI_TRY(run_first_pass(&self));
    pxi_arena_release(mark);
    PXI_TRY(rescore_uncertain(&self));
    for (int64_t y = 0; y < positions.height; y++)
        pxi_store_run(map, positions.x, positions.y + y, 0, positions.width,
                      self.scores + y * positions.width);
    return PXH_OK;
}

pxh_status pxi_cpu_weighted_map(pxh_context *context, const pxh_image *image,
                                const pxi_weighted *weighted, const pxh_template *plain,
                                const pxh_image *map)
{
    weighing work = {.plan = pxi_plan_fft(context, plain, pxi_positions(image, plain)), .map = map};
    PXI_TRY(pxi_pack_image(context, image, &work.image));
    PXI_TRY(pxi_make_weighted_spectra(context, weighted, &work.plan, &work.spectra));
    return pxi_run_tiles(context, &work.plan, work.plan.columns * work.plan.rows,
                         3 * pxi_plan_cost(&work.plan), weigh_tile, &work);
}
