/* Fitting a window's motion: the passes over its pixels, for C and CUDA alike. step.h solves.
 *
 * The second frame is sampled through the cubic B-spline, with no prefilter. At whole pixels that
 * smooths by (1 4 1) / 6 each way, so the first frame is smoothed alike. This is exact B-spline
 * interpolation of the smoothed frames, yet a missing sample spoils only its near neighbours.
 *
 * A team fits one window: a CPU thread with its vector lanes, or a GPU block. It walks strips of
 * TEAM_LANES columns. The file that includes this one defines the team first:
 *
 *   team_index                          the type that indexes its memory quickest
 *   team_first_column(), team_lanes()   a member's column in a strip, and each lane's beyond that
 *   team_number(), team_size(at)        a member's number, and how many there are
 *   team_band(at, n, &first, &end)      the rows of a member's nth band; false past its last
 *   team_wait()                         a barrier
 *   team_sum(at, values, count, totals)      totals over lanes and members, then a barrier
 *   team_read(at, frame, colour, rect, to)   a tile, less a pivot; it may fill the tile's pitch
 *
 * It defines team_warp afterwards. */
#pragma once

#include "motion/step.h"

/* Both filters leave their weights whole, so values are this many times the frames' own. */
#define FILTER_GAIN 36.0F

/* Gives each of a member's strips: its column x, and the rows of its band from `first` to `end`.
 * For a constant layout, every count of turns is plain to the compiler. */
#define FOR_EACH_STRIP(at)                                                                         \
    for (int32_t band = 0, first, end; team_band(at, band, &first, &end); band++)                  \
        for (int32_t passed = 0, x = team_first_column(); passed < (at)->width;                    \
             passed += TEAM_LANES, x += TEAM_LANES)

/* The place in the tile of the second frame for each pixel of the window, as a polynomial in the
 * coordinates of step.h. */
typedef struct placement {
    pxi_motion places;
    float half;
} placement;

/* Whether this is the member that does the work of one. */
TEAM_FUNCTION bool team_leads(void)
{
    return team_number() == 0;
}

/* Of the window's side, less half a pixel. */
TEAM_FUNCTION float half_of(const pxi_fit_layout *at)
{
    return (float)(at->window - 1) / 2;
}

/* Samples the tile at each place. */
TEAM_FUNCTION void team_warp(const pxi_fit_layout *at, const float *tile, const placement *where,
                             float *moved);

/* The four weights of the B-spline, times 6, for a place `t` past the second sample. */
TEAM_FUNCTION void spline_weights(pxi_reals t, pxi_reals weights[4])
{
    const pxi_reals s = 1 - t, t2 = t * t, s2 = s * s;
    weights[0] = s2 * s;
    weights[3] = t2 * t;
    weights[1] = pxi_fma(t2, pxi_fma(t, pxi_spread(3), pxi_spread(-6)), pxi_spread(4));
    weights[2] = (6 - weights[0]) - (weights[1] + weights[3]);
}

TEAM_FUNCTION pxi_reals weigh_four(const pxi_reals weights[4], pxi_reals a, pxi_reals b,
                                   pxi_reals c, pxi_reals d)
{
    return pxi_fma(weights[3], d, pxi_fma(weights[2], c, pxi_fma(weights[1], b, weights[0] * a)));
}

TEAM_FUNCTION pxi_reals weigh_row(const pxi_reals weights[4], const float *row)
{
    return weigh_four(weights, pxi_load(row), pxi_load(row + 1), pxi_load(row + 2),
                      pxi_load(row + 3));
}

TEAM_FUNCTION pxi_reals weigh_square(const pxi_reals along[4], const pxi_reals over[4],
                                     const float *corner, team_index pitch)
{
    return weigh_four(over, weigh_row(along, corner), weigh_row(along, corner + pitch),
                      weigh_row(along, corner + 2 * pitch), weigh_row(along, corner + 3 * pitch));
}

/* The coordinate of each column of a strip. Columns past the window repeat the last. */
TEAM_FUNCTION pxi_reals strip_coordinates(int32_t x, float half)
{
    const pxi_reals coordinates = (team_lanes() + ((float)x - half)) / half;
    return pxi_choose(coordinates < 1, coordinates, pxi_spread(1));
}

/* The places of a strip's columns along one axis, as a polynomial in y. */
TEAM_FUNCTION void strip_places(const pxi_motion *places, int axis, pxi_reals x, pxi_reals in_y[3])
{
    const float(*terms)[2] = places->terms;
    in_y[0] =
        terms[PXI_TERM_1][axis] + x * (terms[PXI_TERM_X][axis] + x * terms[PXI_TERM_XX][axis]);
    in_y[1] = terms[PXI_TERM_Y][axis] + x * terms[PXI_TERM_XY][axis];
    in_y[2] = pxi_spread(terms[PXI_TERM_YY][axis]);
}

TEAM_FUNCTION pxi_reals place_in_row(const pxi_reals in_y[3], pxi_reals y)
{
    return pxi_fma(pxi_fma(in_y[2], y, in_y[1]), y, in_y[0]);
}

/* One colour's planes. `moved` later holds the errors. */
typedef struct planes {
    float *level, *slope_x, *slope_y, *moved;
} planes;

TEAM_FUNCTION planes planes_of(const pxi_fit_layout *at, float *memory, int colour)
{
    float *first = memory + at->planes + (int64_t)colour * PXI_FIT_PLANES * at->plane_size;
    const planes own = {first, first + at->plane_size, first + 2 * (int64_t)at->plane_size,
                        first + 3 * (int64_t)at->plane_size};
    return own;
}

/* What the members of a team share, besides the planes. */
typedef struct team_state {
    pxi_fit_state progress;
    pxi_fit_sums sums;
    float slope_sums[PXI_MAX_COLOURS][3]; /* the count, and the slopes along x and y */
} team_state;

/* A pass is quicker where no pixel can be missing, so each is compiled for both cases. */
#define WITH_OR_WITHOUT_GAPS(pass, has_gaps, ...)                                                  \
    ((has_gaps) ? pass(true, __VA_ARGS__) : pass(false, __VA_ARGS__))

/* The value, or 0 where the pixel is missing. */
TEAM_FUNCTION pxi_reals if_present(bool has_gaps, pxi_reals pixel, pxi_reals value)
{
    return has_gaps ? pxi_choose(pixel == pixel, value, pxi_spread(0)) : value;
}

/* A row of the tile, smoothed and differenced along x. */
typedef struct filtered_row {
    pxi_reals smooth, steep;
} filtered_row;

TEAM_FUNCTION filtered_row filter_row(const float *row)
{
    const pxi_reals left = pxi_load(row), right = pxi_load(row + 2);
    const filtered_row filtered = {pxi_fma(pxi_load(row + 1), pxi_spread(4), left + right),
                                   right - left};
    return filtered;
}

/* Smooths the tile into the levels, and takes the spline's slopes. A missing level has no slope. */
TEAM_FUNCTION void smooth_window(bool has_gaps, const pxi_fit_layout *at, const float *tile,
                                 planes to, float *slope_sums)
{
    const team_index pitch = at->pitch, tile_pitch = at->tile_pitch;
    pxi_reals sums[3] = {pxi_spread(0), pxi_spread(0), pxi_spread(0)};
    FOR_EACH_STRIP(at) {
        const pxi_reals outside =
            pxi_choose(team_lanes() < (float)(at->window - x), pxi_spread(0), pxi_spread(NAN));
        const float *row = tile + first * tile_pitch + x;
        filtered_row above = filter_row(row), here = filter_row(row + tile_pitch);
        for (team_index y = first, i = y * pitch + x; y < end; y++, i += pitch, row += tile_pitch) {
            const filtered_row below = filter_row(row + 2 * tile_pitch);
            const pxi_reals smooth =
                pxi_fma(here.smooth, pxi_spread(4), above.smooth + below.smooth);
            const pxi_reals level = has_gaps ? smooth + outside : smooth;
            const pxi_reals slope_x = if_present(
                has_gaps, level, 3 * pxi_fma(here.steep, pxi_spread(4), above.steep + below.steep));
            const pxi_reals slope_y =
                if_present(has_gaps, level, 3 * (below.smooth - above.smooth));
            pxi_store(to.level + i, level);
            pxi_store(to.slope_x + i, slope_x);
            pxi_store(to.slope_y + i, slope_y);
            sums[0] += if_present(has_gaps, level, pxi_spread(1));
            sums[1] += slope_x;
            sums[2] += slope_y;
            above = here, here = below;
        }
    }
    team_sum(at, sums, 3, slope_sums);
}

/* team_warp for a shift, whose weights are the same for every pixel. */
TEAM_FUNCTION void shift_window(const pxi_fit_layout *at, const float *tile, const placement *where,
                                float *moved)
{
    const float left = where->places.terms[PXI_TERM_1][0] - where->half;
    const float top = where->places.terms[PXI_TERM_1][1] - where->half;
    const team_index pitch = at->pitch, tile_pitch = at->tile_pitch;
    pxi_reals across[4], down[4];
    spline_weights(pxi_spread(left - floorf(left)), across);
    spline_weights(pxi_spread(top - floorf(top)), down);
    tile += ((team_index)top - 1) * tile_pitch + (team_index)left - 1;
    FOR_EACH_STRIP(at) {
        const float *row = tile + first * tile_pitch + x;
        pxi_reals a = weigh_row(across, row), b = weigh_row(across, row + tile_pitch);
        pxi_reals c = weigh_row(across, row + 2 * tile_pitch);
        for (team_index y = first; y < end; y++, row += tile_pitch) {
            const pxi_reals d = weigh_row(across, row + 3 * tile_pitch);
            pxi_store(moved + y * pitch + x, weigh_four(down, a, b, c, d));
            a = b, b = c, c = d;
        }
    }
}

/* Also marks in `moved` the pixels that the first frame lacks. */
TEAM_FUNCTION void sum_levels(bool has_gaps, const pxi_fit_layout *at, planes from, float *totals)
{
    const team_index pitch = at->pitch;
    pxi_reals sums[PXI_LEVEL_SUMS];
    for (int i = 0; i < PXI_LEVEL_SUMS; i++)
        sums[i] = pxi_spread(0);
    FOR_EACH_STRIP(at)
        for (team_index y = first, i = y * pitch + x; y < end; y++, i += pitch) {
            const pxi_reals any_level = pxi_load(from.level + i);
            pxi_reals any_moved = pxi_load(from.moved + i);
            if (has_gaps) {
                any_moved = pxi_fma(any_level, pxi_spread(0), any_moved);
                pxi_store(from.moved + i, any_moved);
            }
            const pxi_reals level = if_present(has_gaps, any_moved, any_level);
            const pxi_reals moved = if_present(has_gaps, any_moved, any_moved);
            sums[PXI_SUM_COUNT] += if_present(has_gaps, any_moved, pxi_spread(1));
            sums[PXI_SUM_LEVEL] += level;
            sums[PXI_SUM_MOVED] += moved;
            sums[PXI_SUM_LEVEL_SQUARES] = pxi_fma(level, level, sums[PXI_SUM_LEVEL_SQUARES]);
            sums[PXI_SUM_MOVED_SQUARES] = pxi_fma(moved, moved, sums[PXI_SUM_MOVED_SQUARES]);
            sums[PXI_SUM_PRODUCTS] = pxi_fma(level, moved, sums[PXI_SUM_PRODUCTS]);
        }
    team_sum(at, sums, PXI_LEVEL_SUMS, totals);
}

/* Adds a strip's sums, by powers of y, to the window's sums by monomials, which lie `step`
 * apart. */
TEAM_FUNCTION void add_strip(int degree, const pxi_reals *by_y, pxi_reals x, int step,
                             pxi_reals *sums)
{
    PXI_UNROLL
    for (int j = 0; j <= degree; j++) {
        pxi_reals product = by_y[j];
        PXI_UNROLL
        for (int i = 0; i + j <= degree; i++, product *= x)
            sums[(ptrdiff_t)pxi_monomial(i, j) * step] += product;
    }
}

/* Adds a times b, by each power of y. */
TEAM_FUNCTION void add_powers(int degree, pxi_reals a, pxi_reals b, const float *powers,
                              pxi_reals *by_y)
{
    by_y[0] = degree == 0 ? pxi_fma(a, b, by_y[0]) : by_y[0] + a * b;
    PXI_UNROLL
    for (int j = 1; j <= degree; j++)
        by_y[j] = pxi_fma(a * b, pxi_spread(powers[j - 1]), by_y[j]);
}

/* Slopes are taken less their mean, since a ramp that moves only changes the offset. */
TEAM_FUNCTION float mean_slope(const team_state *team, int colour, int axis)
{
    return team->slope_sums[colour][1 + axis] / pxi_at_least(team->slope_sums[colour][0], 1);
}

/* The Hessian's sums. `degree` is twice that of the motion. */
TEAM_FUNCTION void sum_slopes(bool has_gaps, int degree, const pxi_fit_layout *at, float *memory,
                              team_state *team)
{
    const int count = (pxi_monomial(0, degree) + 1) * PXI_ENTRIES;
    const team_index pitch = at->pitch;
    pxi_reals sums[PXI_MONOMIALS * PXI_ENTRIES];
    PXI_UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = pxi_spread(0);
    for (int colour = 0; colour < at->colours; colour++) {
        const planes from = planes_of(at, memory, colour);
        const float mean_x = mean_slope(team, colour, 0), mean_y = mean_slope(team, colour, 1);
        FOR_EACH_STRIP(at) {
            pxi_reals by_y[PXI_ENTRIES][PXI_ROW_POWERS + 1];
            PXI_UNROLL
            for (int i = 0; i < PXI_ENTRIES * (degree + 1); i++)
                by_y[i % PXI_ENTRIES][i / PXI_ENTRIES] = pxi_spread(0);
            for (team_index y = first, i = y * pitch + x; y < end; y++, i += pitch) {
                const pxi_reals moved = pxi_load(from.moved + i);
                const pxi_reals along_x =
                    if_present(has_gaps, moved, pxi_load(from.slope_x + i) - mean_x);
                const pxi_reals along_y =
                    if_present(has_gaps, moved, pxi_load(from.slope_y + i) - mean_y);
                const float *powers = memory + y * PXI_ROW_POWERS;
                add_powers(degree, along_x, along_x, powers, by_y[PXI_XX]);
                add_powers(degree, along_x, along_y, powers, by_y[PXI_XY]);
                add_powers(degree, along_y, along_y, powers, by_y[PXI_YY]);
            }
            PXI_UNROLL
            for (int entry = 0; entry < PXI_ENTRIES; entry++)
                add_strip(degree, by_y[entry], strip_coordinates(x, half_of(at)), PXI_ENTRIES,
                          sums + entry);
        }
    }
    team_sum(at, sums, count, team->sums.slopes);
}

/* Replaces `moved` with the errors, which are 0 where a pixel is missing, and sums them. */
TEAM_FUNCTION void sum_errors(bool has_gaps, int degree, const pxi_fit_layout *at, float *memory,
                              float gain, team_state *team)
{
    const int count = 1 + 2 * (pxi_monomial(0, degree) + 1);
    const team_index pitch = at->pitch;
    pxi_reals sums[1 + PXI_UNKNOWNS];
    PXI_UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = pxi_spread(0);
    for (int colour = 0; colour < at->colours; colour++) {
        const planes from = planes_of(at, memory, colour);
        const float *levels = team->sums.levels[colour];
        const float offset = (levels[PXI_SUM_MOVED] - gain * levels[PXI_SUM_LEVEL]) /
                             pxi_at_least(levels[PXI_SUM_COUNT], 1);
        const float mean_x = mean_slope(team, colour, 0), mean_y = mean_slope(team, colour, 1);
        FOR_EACH_STRIP(at) {
            pxi_reals by_y[2][3], squares = pxi_spread(0);
            PXI_UNROLL
            for (int i = 0; i < 2 * (degree + 1); i++)
                by_y[i % 2][i / 2] = pxi_spread(0);
            for (team_index y = first, i = y * pitch + x; y < end; y++, i += pitch) {
                const pxi_reals any_error = pxi_fma(pxi_load(from.level + i), pxi_spread(-gain),
                                                    pxi_load(from.moved + i) - offset);
                const pxi_reals error = if_present(has_gaps, any_error, any_error);
                const float *powers = memory + y * PXI_ROW_POWERS;
                pxi_store(from.moved + i, error);
                squares = pxi_fma(error, error, squares);
                add_powers(degree, error, pxi_load(from.slope_x + i) - mean_x, powers, by_y[0]);
                add_powers(degree, error, pxi_load(from.slope_y + i) - mean_y, powers, by_y[1]);
            }
            sums[0] += squares;
            PXI_UNROLL
            for (int axis = 0; axis < 2; axis++)
                add_strip(degree, by_y[axis], strip_coordinates(x, half_of(at)), 2,
                          sums + 1 + axis);
        }
    }
    team_sum(at, sums, count, team->sums.errors);
}

/* `column` holds the errors above the pixel, at it and below it. */
TEAM_FUNCTION void add_detail(const float *errors, const pxi_reals column[3], pxi_reals slope_x,
                              pxi_reals slope_y, pxi_reals sums[PXI_DETAIL_SUMS])
{
    const pxi_reals error = column[1], right = pxi_load(errors + 1), below = column[2];
    const pxi_reals across = right - pxi_load(errors - 1), down = below - column[0];
    const pxi_reals weight = pxi_fma(slope_x, slope_x, slope_y * slope_y);
    sums[PXI_XX] = pxi_fma(slope_x, across, sums[PXI_XX]);
    sums[PXI_XY] = pxi_fma(slope_x, down, pxi_fma(slope_y, across, sums[PXI_XY]));
    sums[PXI_YY] = pxi_fma(slope_y, down, sums[PXI_YY]);
    sums[PXI_SUM_ROUGHNESS] =
        pxi_fma(right - error, right - error,
                pxi_fma(below - error, below - error, sums[PXI_SUM_ROUGHNESS]));
    sums[PXI_SUM_WEIGHTS] += weight;
    sums[PXI_SUM_WEIGHT_SQUARES] = pxi_fma(weight, weight, sums[PXI_SUM_WEIGHT_SQUARES]);
    sums[PXI_SUM_WEIGHTED_ERRORS] = pxi_fma(weight * error, error, sums[PXI_SUM_WEIGHTED_ERRORS]);
}

/* The sums that show how the errors are spread. They leave out the window's border. */
TEAM_FUNCTION void sum_detail(const pxi_fit_layout *at, float *memory, team_state *team)
{
    const team_index pitch = at->pitch;
    pxi_reals sums[PXI_DETAIL_SUMS];
    for (int i = 0; i < PXI_DETAIL_SUMS; i++)
        sums[i] = pxi_spread(0);
    for (int colour = 0; colour < at->colours; colour++) {
        const planes from = planes_of(at, memory, colour);
        FOR_EACH_STRIP(at) {
            pxi_reals strip[PXI_DETAIL_SUMS];
            for (int i = 0; i < PXI_DETAIL_SUMS; i++)
                strip[i] = pxi_spread(0);
            const team_index top = first + (first == 0), bottom = end - (end == at->window);
            const float *errors = from.moved + top * pitch + x;
            pxi_reals near[3] = {pxi_load(errors - pitch), pxi_load(errors), pxi_spread(0)};
            for (team_index y = top, i = y * pitch + x; y < bottom; y++, i += pitch) {
                near[2] = pxi_load(from.moved + i + pitch);
                add_detail(from.moved + i, near, pxi_load(from.slope_x + i),
                           pxi_load(from.slope_y + i), strip);
                near[0] = near[1], near[1] = near[2];
            }
            const pxi_reals column = team_lanes() + (float)x;
            const pxi_wholes is_inner = (column > 0) & (column < (float)(at->window - 1));
            for (int i = 0; i < PXI_DETAIL_SUMS; i++)
                sums[i] += pxi_choose(is_inner, strip[i], pxi_spread(0));
        }
    }
    sums[PXI_XX] /= 2; /* the differences span two pixels, and XY holds two products */
    sums[PXI_XY] /= 4;
    sums[PXI_YY] /= 2;
    team_sum(at, sums, PXI_DETAIL_SUMS, team->sums.detail);
}

/* The samples of the second frame that the tile holds, from the window's top left pixel. */
typedef struct held_tile {
    int32_t first[2], sides[2];
} held_tile;

typedef enum tile_state { TILE_IS_HELD, TILE_IS_NEW, TILE_IS_IMPOSSIBLE } tile_state;

/* Finds a tile that serves the motion, which may be the one that is held. There is none if the
 * window is deformed so far that it would not fit, or if the motion is not finite. */
TEAM_FUNCTION tile_state place_window(const pxi_fit_layout *at, const pxi_motion *motion,
                                      placement *where, held_tile *tile)
{
    const float half = half_of(at);
    const float slack = 0.25F; /* for rounding, and for a team_warp that reaches a little too far */
    float(*terms)[2] = where->places.terms;
    held_tile needed;
    bool is_held = at->colours == 1;
    where->places = *motion;
    where->half = half;
    for (int axis = 0; axis < 2; axis++) {
        float reach = 0;
        terms[PXI_TERM_X + axis][axis] += half;
        for (int term = PXI_TERM_X; term < PXI_TERMS; term++)
            reach += fabsf(terms[term][axis]);
        const float centre = terms[PXI_TERM_1][axis] += half;
        if (!(2 * reach + PXI_TILE_MARGINS <= (float)at->tile_side && fabsf(centre) < 0x1p22F))
            return TILE_IS_IMPOSSIBLE;
        needed.first[axis] = (int32_t)floorf(centre - reach) - 2;
        needed.sides[axis] = (int32_t)(2 * reach) + PXI_TILE_MARGINS;
        const float in_held = centre - (float)tile->first[axis];
        is_held = is_held && in_held - reach - slack >= 1 &&
                  in_held + reach + slack < (float)(tile->sides[axis] - 2);
    }
    if (!is_held)
        *tile = needed;
    for (int axis = 0; axis < 2; axis++)
        terms[PXI_TERM_1][axis] -= (float)tile->first[axis];
    return is_held ? TILE_IS_HELD : TILE_IS_NEW;
}

TEAM_FUNCTION void begin_fit(bool deforms, const pxi_fit_layout *at, const pxi_start *start,
                             float *memory, pxi_fit_state *state)
{
    const float half = half_of(at);
    for (int32_t y = team_number(); y < at->window && deforms; y += team_size(at)) {
        float *powers = memory + (ptrdiff_t)y * PXI_ROW_POWERS, power = 1;
        for (int j = 0; j < PXI_ROW_POWERS; j++)
            powers[j] = power *= (float)y * (1 / half) - 1;
    }
    if (!team_leads())
        return;
    const pxi_fit unrated = {pxi_motion_in_units(start->motion, deforms ? half : 0),
                             0,
                             0,
                             INFINITY,
                             INFINITY,
                             INFINITY,
                             0,
                             PXH_TRACK_AMBIGUOUS};
    const pxi_fit_state begun = {unrated, unrated.motion, half, 0, 0, false};
    *state = begun;
}

/* Takes the sums at the present motion, and one step. `counted` is the number of pixels that the
 * Hessian's sums cover, and `has_gaps` is of the first frame. Returns false when the fit has ended.
 */
TEAM_FUNCTION bool iterate(bool deforms, bool has_gaps, const pxi_pair *pair, pxi_fit_kind kind,
                           const pxi_fit_layout *at, const pxi_start *start, float *memory,
                           team_state *team, held_tile *tile, float *counted)
{
    pxi_fit_state *state = &team->progress;
    placement where;
    const tile_state placed = place_window(at, &state->fit.motion, &where, tile);
    if (placed == TILE_IS_IMPOSSIBLE)
        return false;
    const pxh_rect rect =
        pxi_rect((int64_t)start->x + tile->first[0], (int64_t)start->y + tile->first[1],
                 tile->sides[0], tile->sides[1]);
    has_gaps = has_gaps || !pxi_has_no_gaps(&pair->after, rect);
    for (int colour = 0; colour < at->colours; colour++) {
        const planes own = planes_of(at, memory, colour);
        if (placed == TILE_IS_NEW) {
            team_read(at, &pair->after, colour, rect, memory + at->tile);
            team_wait();
        }
        if (deforms)
            team_warp(at, memory + at->tile, &where, own.moved);
        else
            shift_window(at, memory + at->tile, &where, own.moved);
        WITH_OR_WITHOUT_GAPS(sum_levels, has_gaps, at, own, team->sums.levels[colour]);
    }
    const pxi_contrast contrast = pxi_contrast_of(&team->sums, at->colours);
    const bool has_data =
        contrast.count >= PXI_LEAST_PRESENT * (float)at->window * (float)at->window;
    if (!has_data || !(contrast.level_variance > 0 && contrast.gain > 0) ||
        kind == PXI_FIT_NOTHING) {
        const float score =
            contrast.gain * sqrtf(contrast.level_variance / contrast.moved_variance);
        if (team_leads()) {
            state->fit.score = !has_data ? NAN : fabsf(score) < INFINITY ? score : 0;
            state->fit.residual = sqrtf(contrast.moved_variance / contrast.count);
            state->fit.flags = !has_data                      ? PXH_TRACK_NO_DATA
                               : contrast.level_variance <= 0 ? PXH_TRACK_FLAT
                                                              : PXH_TRACK_AMBIGUOUS;
        }
        return false;
    }
    if (contrast.count != *counted)
        WITH_OR_WITHOUT_GAPS(sum_slopes, has_gaps, deforms ? 4 : 0, at, memory, team);
    *counted = contrast.count;
    WITH_OR_WITHOUT_GAPS(sum_errors, has_gaps, deforms ? 2 : 0, at, memory, contrast.gain, team);
    sum_detail(at, memory, team);
    if (team_leads())
        pxi_take_step(deforms ? PXI_UNKNOWNS : 2, &team->sums, contrast, state);
    team_wait();
    return !state->is_done;
}

/* `deforms` repeats `kind` as a constant. The leader writes the result. */
TEAM_FUNCTION void fit_window(bool deforms, const pxi_pair *pair, pxi_fit_kind kind,
                              const pxi_fit_layout *at, const pxi_start *start, float *memory,
                              team_state *team, pxi_fit *result)
{
    const pxh_rect rect = pxi_rect_grow(pxi_rect(start->x, start->y, at->window, at->window), 1);
    const bool has_gaps = at->width != at->window || !pxi_has_no_gaps(&pair->before, rect);
    begin_fit(deforms, at, start, memory, &team->progress);
    for (int colour = 0; colour < at->colours; colour++) {
        team_read(at, &pair->before, colour, rect, memory + at->tile);
        team_wait();
        WITH_OR_WITHOUT_GAPS(smooth_window, has_gaps, at, memory + at->tile,
                             planes_of(at, memory, colour), team->slope_sums[colour]);
    }
    held_tile tile = {{0, 0}, {0, 0}};
    for (float counted = 0;
         iterate(deforms, has_gaps, pair, kind, at, start, memory, team, &tile, &counted);)
        continue;
    if (!team_leads())
        return;
    pxi_fit fit = team->progress.fit;
    fit.motion = pxi_motion_in_units(fit.motion, 1 / half_of(at));
    fit.residual /= FILTER_GAIN;
    /* A window at the fixed edge of a mask may be centred on a pixel that the mask leaves out. */
    if (!pxi_mask_keeps(&pair->before.mask, start->x + at->window / 2, start->y + at->window / 2))
        fit.flags = PXH_TRACK_NO_DATA;
    *result = fit;
}
