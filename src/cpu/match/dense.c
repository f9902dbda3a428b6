#include "cpu/match/dense.h"

#include <float.h>

#include "core/image.h"

/* A later pass keeps the pixels within this many of the chosen window's deviations. */
#define CLIP_IN_DEVIATIONS 64
enum { MAX_FRUITLESS_PASSES = 2 };

typedef struct place {
    int32_t x, y;
} place;

typedef struct scoring_job {
    const pxi_dense *dense;
    pxh_rect positions;
    const pxh_image *scores;
    pxi_tile tile;
    place *doubts; /* in reading order, relative to `positions` */
    int64_t doubt_count;
} scoring_job;

pxh_status pxi_prepare_dense(pxh_context *context, const pxi_exact *exact, const pxi_plan *plan,
                             pxi_dense *dense)
{
    *dense = (pxi_dense){.exact = exact, .plan = *plan};
    if (plan->engine == PXI_DENSE_ONE_BY_ONE)
        return PXH_OK;
    dense->engine = plan->engine == PXI_DENSE_FFT ? &pxi_fft_engine : &pxi_direct_engine;
    return dense->engine->prepare(context, exact->templ, plan, &dense->operands);
}

static void write_score(const pxh_image *scores, place at, double score)
{
    void *to = pxi_pixel_at(scores, at.x, at.y);
    if (scores->type == PXH_FLOAT32)
        *(float *)to = (float)score;
    else
        *(double *)to = score;
}

static pxh_status stage_pixels(const pxi_engine *engine, const pxh_image *packed, pxi_tile *tile)
{
    tile->pixels = *packed;
    if (pxi_sample_step(packed) == 1 && engine->column_padding == 0)
        return PXH_OK;
    pxh_image *planar = &tile->pixels;
    planar->pixel_stride = packed->channel_stride;
    planar->row_stride = pxi_round_up(
        (packed->width + engine->column_padding) * planar->pixel_stride, PXI_ALIGNMENT);
    planar->channel_stride = (packed->height + engine->row_padding) * planar->row_stride;
    const size_t size = (size_t)(planar->channels * planar->channel_stride);
    planar->data = pxi_arena_take(tile->scratch, size);
    if (!planar->data)
        return PXH_ERROR_MEMORY;
    if (engine->column_padding)
        memset(planar->data, 0, size);
    PXI_KERNELS(tile->isa, samples)->separate(packed, planar);
    return PXH_OK;
}

static double sample_at(const pxi_tile *tile, int plane, int64_t x, int64_t y)
{
    const pxi_plane_reader reader =
        pxi_read_plane(&tile->pixels, &tile->templ->pattern.scoring, plane, 1, 0);
    double value = 0;
    PXI_KERNELS(tile->isa, samples)->read(&reader, pxi_rect(x, y, 1, 1), &value, 0);
    return value;
}

/* The median of three samples, so that a stray huge value is seldom the pivot. */
static double typical_sample(const pxi_tile *tile, int plane)
{
    double samples[3];
    for (int64_t i = 0; i < 3; i++) {
        samples[i] = sample_at(tile, plane, tile->pixels.width * (2 * i + 1) / 6,
                               tile->pixels.height * ((2 * i + 3) % 6) / 6);
        samples[i] = isfinite(samples[i]) ? samples[i] : 0;
    }
    return fmax(fmin(samples[0], samples[1]), fmin(fmax(samples[0], samples[1]), samples[2]));
}

static void set_frame(pxi_tile *tile, const double *pivots, double peak)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    tile->frame = (pxi_frame){.scale = pxi_safe_scale(scoring->scale, peak)};
    for (int plane = 0; plane < scoring->planes; plane++)
        tile->frame.pivot[plane] = pivots[plane] * tile->frame.scale;
}

static void frame_whole_tile(pxi_tile *tile)
{
    double pivots[PXH_MAX_CHANNELS] = {0}, peak = 0;
    for (int plane = 0; plane < tile->templ->pattern.scoring.planes; plane++) {
        pivots[plane] = typical_sample(tile, plane);
        peak = fmax(peak, fabs(pivots[plane]));
    }
    set_frame(tile, pivots, peak);
    tile->clip = tile->templ->pattern.scoring.is_float ? DBL_MAX : INFINITY;
}

/* Leaves out the pixels that are far from this window's, so that their size costs no accuracy. */
static void frame_around_window(pxi_tile *tile, place at)
{
    const pxi_pattern *pattern = &tile->templ->pattern;
    const int64_t width = tile->templ->width, first = pattern->first_pixel;
    double pivots[PXH_MAX_CHANNELS] = {0}, peak = 0, half_deviation = 0;
    for (int plane = 0; plane < pattern->scoring.planes; plane++) {
        pivots[plane] = sample_at(tile, plane, at.x + first % width, at.y + first / width);
        for (int64_t i = first; i < width * tile->templ->height; i++) {
            if (pattern->mask && !pattern->mask[i])
                continue;
            const double value = sample_at(tile, plane, at.x + i % width, at.y + i / width);
            peak = fmax(peak, fabs(value));
            half_deviation = fmax(half_deviation, fabs(value / 2 - pivots[plane] / 2));
        }
    }
    set_frame(tile, pivots, peak);
    tile->clip = fmin(half_deviation * tile->frame.scale * (2 * CLIP_IN_DEVIATIONS), DBL_MAX / 2);
}

static pxh_status take_sum_rows(pxi_tile *tile)
{
    const pxi_pattern *pattern = &tile->templ->pattern;
    tile->pitch = pxi_round_up(tile->width, PXI_ROW_PADDING) + PXI_ROW_PADDING / 2 - 8;
    const int64_t block = PXI_MAX_BLOCK_ROWS * tile->pitch,
                  other = pattern->mask ? block : tile->pitch;
    const int64_t count = block + (2 + pattern->scoring.planes) * other;
    double *rows = NULL;
    PXI_TAKE(rows, tile->scratch, count);
    memset(rows, 0, sizeof *rows * (size_t)count);
    tile->sums =
        (pxi_sum_rows){.cross = rows, .squares = rows + block, .unusable = rows + block + other};
    for (int plane = 0; plane < pattern->scoring.planes; plane++)
        tile->sums.sum[plane] = rows + block + (2 + plane) * other;
    return PXH_OK;
}

/* The sums of row y, which goes up by one from 0. */
static pxi_sum_rows next_sums(scoring_job *job, const pxi_box_sums *box, int64_t y)
{
    pxi_tile *tile = &job->tile;
    const int64_t offset = (y & (tile->block_rows - 1)) * tile->pitch;
    if (offset == 0)
        job->dense->engine->sum_rows(job->dense->operands, tile, y);
    pxi_sum_rows sums = tile->sums;
    sums.cross += offset;
    if (!tile->templ->pattern.mask) {
        pxi_advance_box_sums(tile, box, y);
        return sums;
    }
    sums.squares += offset;
    sums.unusable += offset;
    for (int plane = 0; plane < tile->templ->pattern.scoring.planes; plane++)
        sums.sum[plane] += offset;
    return sums;
}

static bool is_unusable(const pxi_tile *tile, const pxi_sum_rows *sums, int64_t x)
{
    return tile->has_unusable && sums->unusable[x] > 0.5;
}

static void list_doubts(scoring_job *job, const pxi_sum_rows *sums, int32_t y)
{
    /* A scale above 1 can also overflow a finite pixel. */
    const bool unusable_is_nan = job->tile.frame.scale <= 1;
    const void *row = pxi_pixel_at(job->scores, 0, y);
    for (int32_t x = 0; x < job->tile.width; x++) {
        const bool unusable = is_unusable(&job->tile, sums, x);
        if (unusable && unusable_is_nan)
            write_score(job->scores, (place){x, y}, NAN);
        else if (unusable || isnan(pxi_sample(row, x, job->scores->type)))
            job->doubts[job->doubt_count++] = (place){x, y};
    }
}

static pxh_status start_pass(scoring_job *job, pxi_box_sums *box, pxi_estimator *estimator)
{
    pxi_tile *tile = &job->tile;
    tile->has_unusable = false;
    PXI_TRY(job->dense->engine->start_tile(job->dense->operands, tile));
    if (!tile->templ->pattern.mask)
        PXI_TRY(pxi_start_box_sums(tile, box));
    *estimator = pxi_make_estimator(&tile->templ->pattern.scoring, &tile->frame);
    return PXH_OK;
}

static pxh_status run_first_pass(scoring_job *job)
{
    pxi_tile *tile = &job->tile;
    pxi_box_sums box;
    pxi_estimator estimator;
    frame_whole_tile(tile);
    PXI_TRY(start_pass(job, &box, &estimator));
    for (int32_t y = 0; y < tile->height; y++) {
        const pxi_sum_rows sums = next_sums(job, &box, y);
        const bool has_doubts =
            PXI_KERNELS(tile->isa, rows)
                ->estimate(&estimator, tile->templ->pattern.scoring.planes, &sums, tile->width,
                           job->scores->type, pxi_pixel_at(job->scores, 0, y));
        if (has_doubts || tile->has_unusable)
            list_doubts(job, &sums, y);
    }
    return PXH_OK;
}

/* Settles the doubtful windows that resemble the one at `around`. */
static pxh_status run_later_pass(scoring_job *job, place around)
{
    pxi_tile *tile = &job->tile;
    pxi_box_sums box;
    pxi_estimator estimator;
    double *estimates = NULL;
    PXI_TAKE(estimates, tile->scratch, tile->width);
    frame_around_window(tile, around);
    PXI_TRY(start_pass(job, &box, &estimator));
    const place *doubt = job->doubts, *end = doubt + job->doubt_count;
    job->doubt_count = 0;
    for (int32_t y = 0; doubt < end; y++) {
        const pxi_sum_rows sums = next_sums(job, &box, y);
        PXI_KERNELS(tile->isa, rows)
            ->estimate(&estimator, tile->templ->pattern.scoring.planes, &sums, tile->width,
                       PXH_FLOAT64, estimates);
        for (; doubt < end && doubt->y == y; doubt++) {
            if (is_unusable(tile, &sums, doubt->x) || isnan(estimates[doubt->x]))
                job->doubts[job->doubt_count++] = *doubt;
            else
                write_score(job->scores, *doubt, estimates[doubt->x]);
        }
    }
    return PXH_OK;
}

static void settle_exactly(scoring_job *job, pxi_scorer *scorer, bool only_flat)
{
    const pxh_method method = job->tile.templ->pattern.scoring.method;
    const int64_t count = job->doubt_count;
    job->doubt_count = 0;
    for (const place *doubt = job->doubts; doubt < job->doubts + count; doubt++) {
        const int64_t x = job->positions.x + doubt->x, y = job->positions.y + doubt->y;
        if (only_flat && !pxi_window_is_flat(scorer, x, y))
            job->doubts[job->doubt_count++] = *doubt;
        else
            write_score(job->scores, *doubt, pxi_merit(method, pxi_merit_at(scorer, x, y)));
    }
}

static pxh_status settle_doubts(scoring_job *job)
{
    pxi_arena *scratch = job->tile.scratch;
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(job->dense->exact, scratch, job->tile.width, 2, &scorer));
    settle_exactly(job, &scorer, true);

    const double windows_per_pass =
        job->dense->plan.tile_time / pxi_exact_time(job->tile.isa, job->tile.templ);
    const size_t mark = scratch->used;
    for (int64_t fruitless = 0; job->dense->engine == &pxi_fft_engine &&
                                fruitless < MAX_FRUITLESS_PASSES &&
                                (double)job->doubt_count > 2 * windows_per_pass;) {
        const int64_t before = job->doubt_count;
        PXI_TRY(run_later_pass(job,
                               job->doubts[before * (fruitless + 1) / (MAX_FRUITLESS_PASSES + 1)]));
        scratch->used = mark;
        fruitless += (double)(before - job->doubt_count) < windows_per_pass;
    }
    settle_exactly(job, &scorer, false);
    return PXH_OK;
}

static pxh_status estimate_tile(scoring_job *job)
{
    const pxi_exact *exact = job->dense->exact;
    const pxh_image packed = pxi_crop(&exact->image, pxi_footprint(job->positions, exact->templ));
    PXI_TRY(stage_pixels(job->dense->engine, &packed, &job->tile));
    PXI_TRY(take_sum_rows(&job->tile));
    const size_t mark = job->tile.scratch->used;
    PXI_TRY(run_first_pass(job));
    job->tile.scratch->used = mark;
    return PXH_OK;
}

pxh_status pxi_score_tile(const pxi_dense *dense, pxh_rect positions, const pxh_image *scores,
                          pxi_arena *scratch)
{
    scoring_job job = {
        .dense = dense,
        .positions = positions,
        .scores = scores,
        .tile = {.templ = dense->exact->templ,
                 .isa = dense->exact->isa,
                 .scratch = scratch,
                 .width = positions.width,
                 .height = positions.height},
    };
    const size_t mark = scratch->used;
    PXI_TAKE(job.doubts, scratch, positions.width * positions.height);
    if (dense->engine)
        PXI_TRY(estimate_tile(&job));
    for (int32_t y = 0; !dense->engine && y < positions.height; y++)
        for (int32_t x = 0; x < positions.width; x++)
            job.doubts[job.doubt_count++] = (place){x, y};
    if (job.doubt_count > 0)
        PXI_TRY(settle_doubts(&job));
    scratch->used = mark;
    return PXH_OK;
}
