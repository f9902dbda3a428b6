/* Staging a tile's pixels, choosing the frame of its sums, and stepping an engine through it. */
#include "cpu/dense/tile.h"

#include <float.h>

#include "core/image.h"

/* A window's frame keeps the pixels within this many of its greatest deviation. */
#define CLIP_IN_DEVIATIONS 64

/* Narrow tiles take several rows a step, to spread the cost of each call. */
enum { MAX_BLOCK_ROWS = 8, POSITIONS_PER_STEP = 512, POSITIONS_PER_CHECK_IN = 4096 };

pxh_status pxi_prepare_dense(pxh_context *context, const pxi_exact *exact, const pxi_plan *plan,
                             pxi_dense *dense)
{
    *dense = (pxi_dense){.exact = exact,
                         .plan = *plan,
                         .error = exact->templ->pattern.scoring.is_float ? PXI_FLOAT_ESTIMATE_ERROR
                                                                         : PXI_ESTIMATE_ERROR};
    if (plan->engine == PXI_DENSE_ONE_BY_ONE)
        return PXH_OK;
    dense->engine = plan->engine == PXI_DENSE_FFT ? &pxi_fft_engine : &pxi_direct_engine;
    return dense->engine->prepare(context, exact->templ, plan, &dense->operands);
}

pxi_plane_reader pxi_tile_reader(const pxi_tile *tile, int plane)
{
    return pxi_read_plane(&tile->pixels, &tile->templ->pattern.scoring, plane, tile->frame.scale,
                          tile->frame.pivot[plane]);
}

pxh_rect pxi_with_border(const pxi_dense *dense, pxh_rect positions)
{
    return pxi_rect_intersect(pxi_rect_grow(positions, dense->plan.border),
                              pxi_positions(&dense->exact->image, dense->exact->templ));
}

static pxh_status take_planes(pxi_tile *tile)
{
    const pxh_image *packed = &tile->packed;
    const bool pads = packed->type == PXH_UINT8;
    if (pxi_sample_step(packed) == 1 && !pads)
        return PXH_OK;
    pxh_image *planar = &tile->pixels;
    planar->pixel_stride = packed->channel_stride;
    planar->row_stride = pxi_round_up(
        (packed->width + pads * PXI_BYTE_COLUMN_PADDING) * planar->pixel_stride, PXI_ALIGNMENT);
    planar->channel_stride = (packed->height + pads * PXI_BYTE_ROW_PADDING) * planar->row_stride;
    planar->data =
        pxi_arena_take(tile->scratch, (size_t)(planar->channels * planar->channel_stride));
    return planar->data ? PXH_OK : PXH_ERROR_MEMORY;
}

void pxi_stage_rows(const pxi_tile *tile, int64_t y, int64_t count)
{
    if (tile->pixels.data == tile->packed.data)
        return;
    const pxh_rect rows = pxi_rect(0, y, tile->packed.width, count);
    const pxh_image packed = pxi_crop(&tile->packed, rows), planar = pxi_crop(&tile->pixels, rows);
    const int64_t padded = count + (y + count == tile->packed.height ? PXI_BYTE_ROW_PADDING : 0);
    for (int64_t c = 0; planar.type == PXH_UINT8 && c < planar.channels; c++)
        memset((char *)planar.data + c * planar.channel_stride, 0,
               (size_t)(padded * planar.row_stride));
    PXI_KERNELS(tile->isa, samples)->separate(&packed, &planar);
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

static void set_frame(pxi_tile *tile, const double *pivots, double peak, double spread)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    tile->frame =
        (pxi_frame){.scale = pxi_scale_for_method(scoring->method, scoring->scale, peak, spread)};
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
    set_frame(tile, pivots, peak, 0);
    tile->clip = tile->templ->pattern.scoring.is_float ? DBL_MAX : INFINITY;
}

void pxi_frame_window(pxi_tile *tile, int64_t x, int64_t y)
{
    const pxi_pattern *pattern = &tile->templ->pattern;
    const int64_t width = tile->templ->width, first = pattern->first_pixel;
    double pivots[PXH_MAX_CHANNELS] = {0}, peak = 0, half_deviation = 0;
    for (int plane = 0; plane < pattern->scoring.planes; plane++) {
        pivots[plane] = sample_at(tile, plane, x + first % width, y + first / width);
        for (int64_t i = first; i < width * tile->templ->height; i++) {
            if (pattern->mask && !pattern->mask[i])
                continue;
            const double value = sample_at(tile, plane, x + i % width, y + i / width);
            peak = fmax(peak, fabs(value));
            half_deviation = fmax(half_deviation, fabs(value / 2 - pivots[plane] / 2));
        }
    }
    tile->shared = NULL;
    set_frame(tile, pivots, peak, 2 * half_deviation);
    tile->clip = fmin(half_deviation * tile->frame.scale * (2 * CLIP_IN_DEVIATIONS), DBL_MAX / 2);
}

static pxh_status take_sum_rows(pxi_tile *tile)
{
    const int planes = tile->templ->pattern.scoring.planes;
    const int64_t pitch = pxi_round_up(tile->width, PXI_ROW_PADDING) + 8,
                  block = MAX_BLOCK_ROWS * pitch;
    double *rows = NULL;
    PXI_TAKE(rows, tile->scratch, (3 + planes) * block);
    tile->sums = (pxi_sum_rows){
        .cross = rows, .squares = rows + block, .unusable = rows + 2 * block, .pitch = pitch};
    for (int plane = 0; plane < planes; plane++)
        tile->sums.sum[plane] = rows + (3 + plane) * block;
    return PXH_OK;
}

static void place_tile(const pxi_dense *dense, pxh_rect positions, pxi_arena *scratch,
                       pxi_tile *tile)
{
    const pxi_exact *exact = dense->exact;
    tile->dense = dense;
    tile->templ = exact->templ;
    tile->isa = exact->isa;
    tile->scratch = scratch;
    tile->pixels = tile->packed = pxi_crop(&exact->image, pxi_footprint(positions, exact->templ));
    tile->width = positions.width;
    tile->height = positions.height;
    tile->top = positions.y;
    tile->shared = dense->shared;
    if (tile->shared) {
        tile->pixels =
            pxi_crop(&tile->shared->pixels, pxi_rect(0, tile->top - tile->shared->top,
                                                     tile->packed.width, tile->packed.height));
        tile->frame = tile->shared->frame;
        tile->clip = tile->shared->clip;
    } else if (dense->engine == &pxi_fft_engine) {
        frame_whole_tile(tile);
    } else {
        tile->frame.scale = 1; /* the direct engine has a fixed frame */
    }
}

pxh_status pxi_open_tile(const pxi_dense *dense, pxh_rect positions, const pxi_worker *worker,
                         pxi_tile *tile)
{
    place_tile(dense, positions, worker->scratch, tile);
    tile->worker = worker;
    if (!tile->shared) {
        PXI_TRY(take_planes(tile));
        pxi_stage_rows(tile, 0, tile->packed.height);
    }
    return take_sum_rows(tile);
}

pxh_status pxi_open_shared_tile(pxh_context *context, const pxi_dense *dense, pxh_rect positions,
                                pxi_tile *tile)
{
    place_tile(dense, positions, &context->scratch, tile);
    tile->has_unusable = false;
    PXI_TRY(take_planes(tile));
    return dense->engine->start_shared_pass(context, dense->operands, tile);
}

pxh_status pxi_start_pass(pxi_tile *tile)
{
    tile->has_unusable = false;
    PXI_TRY(tile->dense->engine->start_pass(tile->dense->operands, tile));
    return tile->templ->pattern.mask ? PXH_OK : pxi_start_box_sums(tile);
}

pxh_status pxi_next_sums(pxi_tile *tile, int64_t y, pxi_sum_rows *sums)
{
    const int64_t row = y & (tile->block_rows - 1);
    if (row == 0 && tile->width * tile->block_rows >= POSITIONS_PER_CHECK_IN)
        PXI_TRY(pxi_check_in(tile->worker));
    if (row == 0)
        tile->dense->engine->sum_rows(tile->dense->operands, tile, y);
    const bool has_mask = tile->templ->pattern.mask;
    *sums = tile->sums;
    sums->rows = pxi_min(tile->block_rows - row, tile->height - y);
    if (!has_mask && tile->width * sums->rows > POSITIONS_PER_STEP)
        sums->rows = 1;
    sums->cross += row * sums->pitch;
    if (!has_mask)
        pxi_advance_box_sums(tile, y, sums->rows);
    return PXH_OK;
}

static pxi_score score_of_sums(const pxi_tile *tile, const pxi_estimator *estimator,
                               const pxi_sum_rows *rows, int64_t at)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    const pxi_window_sums sums = pxi_sums_at(rows, scoring->planes, at);
    if (tile->has_unusable && rows->unusable[at] > 0.5)
        return (pxi_score){NAN, NAN};
    if (!pxi_frame_is_exact(scoring, &tile->frame))
        return (pxi_score){
            pxi_estimate(estimator, scoring->planes, estimator->is_normalised, false, &sums), NAN};
    const pxi_integer_sums whole = pxi_undo_pivots(scoring, &tile->frame, &sums);
    return pxi_score_of_integers(scoring, &whole);
}

pxh_status pxi_rescore_from_sums(pxi_tile *tile, const pxi_place *places, int64_t count,
                                 double error, pxi_score *scores, bool *is_exact)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    PXI_TRY(pxi_start_pass(tile));
    *is_exact = pxi_frame_is_exact(scoring, &tile->frame);
    const pxi_estimator estimator = pxi_estimator_within(scoring, &tile->frame, error);
    pxi_sum_rows sums;
    for (int64_t y = 0, i = 0; i < count; y += sums.rows) {
        PXI_TRY(pxi_next_sums(tile, y, &sums));
        for (; i < count && places[i].y < y + sums.rows; i++)
            scores[i] = score_of_sums(tile, &estimator, &sums,
                                      (places[i].y - y) * sums.pitch + places[i].x);
    }
    return PXH_OK;
}
