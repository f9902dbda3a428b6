/* The positions form a strip along each side. A strip's pixels are padded with zeros, so that score
 * maps give the window's side of each sum, and summed-area tables give the template's. Peaks are
 * then scored from their own pixels. */
#include "match/overhang.h"

#include "core/explain.h"
#include "core/image.h"
#include "core/source.h"

enum { PIECE_LENGTH = 4096 };

/* Maps are far closer than this to the scores that are summed directly. */
#define ESTIMATE_SLACK 1e-6

/* Over the pixels that are under the mask and inside the area. Values are less the pivots. */
typedef struct partial_sums {
    double count, templ_squares, templ[PXH_MAX_CHANNELS];
    double cross, squares, window[PXH_MAX_CHANNELS];
} partial_sums;

typedef struct overhang_search {
    pxh_context *context;
    const pxi_scope *scope;
    pxi_search *search;
    const pxi_pattern *pattern;
    double pivot[PXH_MAX_CHANNELS];
    double least_count;
    pxh_image tables;             /* of the count, the squares and each plane */
    pxh_template *weights, *mask; /* for maps of sum(wt), and of one plane's sum(w) */
} overhang_search;

/* A plane of the pattern's, from a host image's pixel. */
static double plane_at(const pxh_image *pixels, const pxi_scoring *scoring, int plane, int64_t x,
                       int64_t y)
{
    const char *pixel = pxi_pixel_at(pixels, x, y);
    double value = pxi_element(pixels->type, pixel + plane * pixels->channel_stride);
    for (int64_t c = 1; scoring->is_glyph && c < pixels->channels; c++)
        value += pxi_element(pixels->type, pixel + c * pixels->channel_stride);
    return value;
}

static double *doubles_at(const pxh_image *image, int64_t x, int64_t y)
{
    return (double *)pxi_pixel_at(image, x, y);
}

static pxh_status take_zeros(pxh_context *context, int64_t width, int64_t height, int64_t channels,
                             pxh_image *image)
{
    PXI_TRY(pxi_scratch_image(context, width, height, channels, PXH_FLOAT64, image));
    memset(image->data, 0, (size_t)(height * image->row_stride));
    return PXH_OK;
}

static pxh_status make_filter(pxh_context *context, const pxh_image *pixels,
                              const pxi_pattern *pattern, pxh_template **filter)
{
    const pxh_image mask =
        pxh_image_view(pattern->mask, pixels->width, pixels->height, 1, PXH_UINT8);
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_CCORR;
    options.alpha = PXH_ALPHA_NONE;
    options.mask = pattern->mask ? &mask : NULL;
    return pxh_template_create(context, pixels, &options, filter);
}

static pxh_status prepare_template(overhang_search *state)
{
    const pxi_pattern *pattern = state->pattern;
    const pxi_scoring *scoring = &pattern->scoring;
    const int64_t width = pattern->pixels.width, height = pattern->pixels.height;
    /* These methods are the same when both sides lose one offset, and then less cancels. */
    const bool may_shift = pxi_is_centred(scoring->method) || (pxi_is_distance(scoring->method) &&
                                                               !pxi_is_normalised(scoring->method));
    for (int plane = 0; may_shift && plane < scoring->planes; plane++)
        state->pivot[plane] = scoring->pivot[plane] / scoring->scale;
    pxh_image terms;
    PXI_TRY(take_zeros(state->context, width, height, 2 + scoring->planes, &terms));
    PXI_TRY(take_zeros(state->context, width + 1, height + 1, terms.channels, &state->tables));
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            double *term = doubles_at(&terms, x, y);
            term[0] = !pattern->mask || pattern->mask[y * width + x];
            for (int plane = 0; term[0] > 0 && plane < scoring->planes; plane++) {
                term[2 + plane] =
                    plane_at(&pattern->pixels, scoring, plane, x, y) - state->pivot[plane];
                term[1] += term[2 + plane] * term[2 + plane];
            }
            for (int64_t c = 0; c < terms.channels; c++)
                doubles_at(&state->tables, x + 1, y + 1)[c] =
                    term[c] + doubles_at(&state->tables, x, y + 1)[c] +
                    doubles_at(&state->tables, x + 1, y)[c] - doubles_at(&state->tables, x, y)[c];
        }
    }
    const pxh_image ones = pxi_channels(&terms, 0, 1),
                    planes = pxi_channels(&terms, 2, scoring->planes);
    PXI_TRY(make_filter(state->context, &ones, pattern, &state->mask));
    return make_filter(state->context, &planes, pattern, &state->weights);
}

/* The template's pixels that lie inside the area at a position. */
static pxh_rect visible_part(const overhang_search *state, int64_t x, int64_t y)
{
    const pxh_rect area = state->scope->area;
    return pxi_rect_intersect(
        pxi_rect(0, 0, state->pattern->pixels.width, state->pattern->pixels.height),
        pxi_rect(area.x - x, area.y - y, area.width, area.height));
}

static double table_sum(const overhang_search *state, pxh_rect rect, int64_t channel)
{
    const int64_t right = rect.x + rect.width, bottom = rect.y + rect.height;
    const pxh_image *tables = &state->tables;
    return pxi_rect_is_empty(rect) ? 0
                                   : doubles_at(tables, right, bottom)[channel] -
                                         doubles_at(tables, rect.x, bottom)[channel] -
                                         doubles_at(tables, right, rect.y)[channel] +
                                         doubles_at(tables, rect.x, rect.y)[channel];
}

static bool is_allowed(const overhang_search *state, int64_t x, int64_t y)
{
    return table_sum(state, visible_part(state, x, y), 0) >= state->least_count;
}

static double similarity_of(const pxi_scoring *whole, const partial_sums *sums,
                            double squared_difference)
{
    /* A variance that is this small a share of its terms is rounding alone. */
    const double flat = 1e-11;
    pxi_scoring scoring = {.method = whole->method,
                           .planes = whole->planes,
                           .is_glyph = whole->is_glyph,
                           .pixels = (int64_t)sums->count,
                           .scale = 1,
                           .squares = sums->templ_squares,
                           .variance = sums->count * sums->templ_squares};
    pxi_terms terms = {1,
                       1,
                       sums->cross,
                       sums->squares,
                       sums->count * sums->cross,
                       sums->count * sums->squares,
                       squared_difference};
    for (int plane = 0; plane < whole->planes; plane++) {
        terms.covariance -= sums->window[plane] * sums->templ[plane];
        terms.variance -= sums->window[plane] * sums->window[plane];
        scoring.variance -= sums->templ[plane] * sums->templ[plane];
    }
    terms.variance = terms.variance > flat * sums->count * sums->squares ? terms.variance : 0;
    scoring.variance =
        scoring.variance > flat * sums->count * scoring.squares ? scoring.variance : 0;
    return pxi_similarity(whole->method, pxi_score_of_terms(&scoring, &terms).value);
}

/* Sums one window directly against `pattern`, and returns the sum of squared differences. `pixels`
 * is its visible part. */
static double sum_window(const pxi_pattern *pattern, const double *pivot, const pxh_image *pixels,
                         pxh_rect visible, partial_sums *sums)
{
    double squared_difference = 0;
    *sums = (partial_sums){0};
    for (int64_t y = 0; y < visible.height; y++) {
        for (int64_t x = 0; x < visible.width; x++) {
            if (pattern->mask &&
                !pattern->mask[(visible.y + y) * pattern->pixels.width + visible.x + x])
                continue;
            sums->count++;
            for (int plane = 0; plane < pattern->scoring.planes; plane++) {
                const double w = plane_at(pixels, &pattern->scoring, plane, x, y) - pivot[plane];
                const double t = plane_at(&pattern->pixels, &pattern->scoring, plane, visible.x + x,
                                          visible.y + y) -
                                 pivot[plane];
                sums->window[plane] += w;
                sums->templ[plane] += t;
                sums->cross += w * t;
                sums->squares += w * w;
                sums->templ_squares += t * t;
                squared_difference += (w - t) * (w - t);
            }
        }
    }
    return squared_difference;
}

/* Some positions, and the host pixels at `held` that their windows show. */
typedef struct piece {
    pxh_rect positions, held;
    pxh_image pixels;
} piece;

static pxi_candidate score_position(const overhang_search *state, const piece *strip, int64_t x,
                                    int64_t y)
{
    const pxi_pattern *pattern = state->pattern;
    const pxh_rect visible = visible_part(state, x, y);
    const pxh_image pixels = pxi_crop(&strip->pixels, pxi_rect(x + visible.x - strip->held.x,
                                                               y + visible.y - strip->held.y,
                                                               visible.width, visible.height));
    partial_sums sums;
    double squared_difference = sum_window(pattern, state->pivot, &pixels, visible, &sums);
    pxi_candidate candidate = {similarity_of(&pattern->scoring, &sums, squared_difference), 0,
                               (int32_t)x, (int32_t)y};
    if (pattern->scoring.is_glyph) {
        pattern = &state->search->templ->colours;
        squared_difference =
            sum_window(pattern, (double[PXH_MAX_CHANNELS]){0}, &pixels, visible, &sums);
    }
    candidate.difference = sqrt(squared_difference / fmax(sums.count * pattern->scoring.planes, 1));
    return candidate;
}

/* Maps of sum(wt), sum(ww) and each plane's sum(w), in that order. */
static pxh_status map_sums(const overhang_search *state, const piece *strip, pxh_image *maps)
{
    const pxi_scoring *scoring = &state->pattern->scoring;
    const pxh_rect footprint = pxi_footprint(strip->positions, state->search->templ);
    pxh_image padded;
    PXI_TRY(take_zeros(state->context, footprint.width, footprint.height, 1 + scoring->planes,
                       &padded));
    for (int64_t y = 0; y < strip->held.height; y++) {
        for (int64_t x = 0; x < strip->held.width; x++) {
            double *values = doubles_at(&padded, strip->held.x - footprint.x + x,
                                        strip->held.y - footprint.y + y);
            for (int plane = 0; plane < scoring->planes; plane++) {
                values[1 + plane] =
                    plane_at(&strip->pixels, scoring, plane, x, y) - state->pivot[plane];
                values[0] += values[1 + plane] * values[1 + plane];
            }
        }
    }
    for (int i = 0; i < 2 + scoring->planes; i++) {
        const pxh_image planes =
            i ? pxi_channels(&padded, i - 1, 1) : pxi_channels(&padded, 1, scoring->planes);
        PXI_TRY(pxi_scratch_image(state->context, strip->positions.width, strip->positions.height,
                                  1, PXH_FLOAT64, &maps[i]));
        PXI_TRY(pxh_score_map(state->context, &planes, i ? state->mask : state->weights, &maps[i]));
    }
    return PXH_OK;
}

/* Replaces the first map with similarities, and with NaN where too much overhangs. */
static void estimate_scores(const overhang_search *state, pxh_rect positions, const pxh_image *maps)
{
    const pxi_scoring *scoring = &state->pattern->scoring;
    for (int64_t y = 0; y < positions.height; y++) {
        for (int64_t x = 0; x < positions.width; x++) {
            const pxh_rect visible = visible_part(state, positions.x + x, positions.y + y);
            double mapped[2 + PXH_MAX_CHANNELS] = {0};
            for (int i = 0; i < 2 + scoring->planes; i++) /* rounding makes integers' sums exact */
                mapped[i] = scoring->is_float ? *doubles_at(&maps[i], x, y)
                                              : rint(*doubles_at(&maps[i], x, y));
            partial_sums sums = {table_sum(state, visible, 0), table_sum(state, visible, 1),
                                 .cross = mapped[0], .squares = mapped[1]};
            for (int plane = 0; plane < scoring->planes; plane++) {
                sums.templ[plane] = table_sum(state, visible, 2 + plane);
                sums.window[plane] = mapped[2 + plane];
            }
            const double squared_difference = sums.squares - 2 * sums.cross + sums.templ_squares;
            *doubles_at(maps, x, y) =
                sums.count >= state->least_count
                    ? similarity_of(scoring, &sums, squared_difference < 0 ? 0 : squared_difference)
                    : NAN;
        }
    }
}

/* (x, y) is in the map of estimates. Only a float's estimates have rounding to decide a tie. */
static pxh_status offer_if_peak(const overhang_search *state, const piece *strip,
                                const pxh_image *map, int64_t x, int64_t y)
{
    const pxi_scoring *scoring = &state->pattern->scoring;
    const double slack =
        ESTIMATE_SLACK * (pxi_is_normalised(scoring->method) ? 1 : scoring->squares);
    const double estimate = *doubles_at(map, x, y), tie = scoring->is_float ? slack : 0;
    if (!(estimate >= state->search->threshold - slack))
        return PXH_OK;
    for (int i = 0; i < 9; i++)
        if (*doubles_at(map, x + i % 3 - 1, y + i / 3 - 1) > estimate + tie)
            return PXH_OK;
    PXI_TRY(pxi_poll_interrupt(state->context));
    const int64_t left = strip->positions.x + x, top = strip->positions.y + y;
    const pxi_candidate candidate = score_position(state, strip, left, top);
    for (int i = 0; i < 9; i++)
        if (i != 4 && *doubles_at(map, x + i % 3 - 1, y + i / 3 - 1) > estimate - tie &&
            score_position(state, strip, left + i % 3 - 1, top + i / 3 - 1).similarity >
                candidate.similarity)
            return PXH_OK;
    return pxi_search_offer(state->search, &candidate, 1);
}

static pxh_status search_piece(const overhang_search *state, pxh_rect wanted)
{
    const pxh_part *part = &state->scope->part;
    piece strip = {.positions = pxi_rect_grow(wanted, 1)};
    strip.held =
        pxi_rect_intersect(pxi_footprint(strip.positions, state->search->templ),
                           pxi_rect(part->x, part->y, part->pixels.width, part->pixels.height));
    const pxh_image from =
        pxi_crop(&part->pixels, pxi_rect(strip.held.x - part->x, strip.held.y - part->y,
                                         strip.held.width, strip.held.height));
    pxh_image maps[2 + PXH_MAX_CHANNELS] = {{0}};
    PXI_TRY(pxi_scratch_image(state->context, from.width, from.height, from.channels, from.type,
                              &strip.pixels));
    PXI_TRY(pxh_copy(state->context, &from, &strip.pixels));
    PXI_TRY(map_sums(state, &strip, maps));
    estimate_scores(state, strip.positions, maps);
    state->search->wanted = wanted;
    for (int64_t y = 1; y <= wanted.height; y++)
        for (int64_t x = 1; x <= wanted.width; x++)
            PXI_TRY(offer_if_peak(state, &strip, maps, x, y));
    return PXH_OK;
}

/* Moves an end of `inside` outwards, by `step`, for as long as the overhang is allowed. */
static int64_t depth_of(const overhang_search *state, int64_t x, int64_t y, int step_x, int step_y)
{
    int64_t depth = 0;
    while (is_allowed(state, x + (depth + 1) * step_x, y + (depth + 1) * step_y))
        depth++;
    return depth;
}

static pxh_status search_strips(const overhang_search *state, int64_t *searched)
{
    const pxh_template *templ = state->search->templ;
    const pxh_rect area = state->scope->area;
    const pxh_rect inside = {area.x, area.y, area.width - templ->width + 1,
                             area.height - templ->height + 1};
    const int64_t end_x = inside.x + inside.width, end_y = inside.y + inside.height;
    const int64_t left = depth_of(state, area.x, area.y, -1, 0),
                  top = depth_of(state, area.x, area.y, 0, -1);
    const int64_t right = depth_of(state, end_x - 1, area.y, 1, 0),
                  bottom = depth_of(state, area.x, end_y - 1, 0, 1);
    const pxh_rect strips[] = {{area.x - left, area.y - top, left + inside.width + right, top},
                               {area.x - left, end_y, left + inside.width + right, bottom},
                               {area.x - left, area.y, left, inside.height},
                               {end_x, area.y, right, inside.height}};
    pxh_rect owned = pxi_rect_intersect(state->scope->part.owned, area);
    if (pxi_rect_is_empty(owned))
        return PXH_OK;
    owned = pxi_rect_unite(owned, pxi_rect(owned.x - (owned.x == area.x ? left : 0),
                                           owned.y - (owned.y == area.y ? top : 0), 1, 1));
    for (size_t i = 0; i < PXI_LENGTH(strips); i++) {
        const pxh_rect strip = pxi_rect_intersect(strips[i], owned);
        *searched += strip.width * strip.height;
        for (int64_t y = strip.y; y < strip.y + strip.height; y += PIECE_LENGTH) {
            for (int64_t x = strip.x; x < strip.x + strip.width; x += PIECE_LENGTH) {
                const pxi_mark mark = pxi_arena_mark(&state->context->scratch);
                PXI_TRY(search_piece(
                    state, pxi_rect_intersect(strip, pxi_rect(x, y, PIECE_LENGTH, PIECE_LENGTH))));
                pxi_arena_release(mark);
            }
        }
    }
    return PXH_OK;
}

pxh_status pxi_search_overhang(pxh_context *context, const pxi_scope *scope, pxi_search *search)
{
    const double *overhang = search->options->overhang;
    const pxi_pattern *pattern = &search->templ->pattern;
    if (!overhang || *overhang == 0)
        return PXH_OK;
    if (!pxi_is_product(pattern->scoring.method) && !pxi_is_distance(pattern->scoring.method))
        return PXI_FAIL(PXH_ERROR_VALUE, "method %s takes no overhang",
                        pxh_method_name(pattern->scoring.method));
    const int64_t start = pxi_stage_clock(context), known = (int64_t)search->found.count;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    overhang_search state = {
        context, scope, search, pattern,
        .least_count = fmax(ceil((1 - *overhang) * (double)pattern->scoring.pixels - 1e-6), 1)};
    int64_t searched = 0;
    search->origin_x = search->origin_y = 0;
    pxh_status status = prepare_template(&state);
    if (status == PXH_OK)
        status = search_strips(&state, &searched);
    pxh_template_destroy(state.weights);
    pxh_template_destroy(state.mask);
    pxi_arena_release(mark);
    pxi_record_stage(context, PXI_STAGE_OVERHANG, searched,
                     pxi_max((int64_t)search->found.count - known, 0), NAN,
                     pxi_stage_clock(context) - start);
    return status;
}
