/* The two things that a device does with a window, a square of pixels in the first frame.
 *
 * A search shifts it by every whole offset in a rectangle, and reports the best peak of the zncc.
 * A fit starts from a guess at its motion, and improves that by Gauss-Newton steps. */
#pragma once

#include "motion/frame.h"

/* A motion is a polynomial in a pixel's offset (x, y) from the window's centre. */
enum { PXI_TERM_1, PXI_TERM_X, PXI_TERM_Y, PXI_TERM_XX, PXI_TERM_XY, PXI_TERM_YY, PXI_TERMS };

/* The coefficients of the movement along x and along y. */
typedef struct pxi_motion {
    float terms[PXI_TERMS][2];
} pxi_motion;

/* The movement along one axis of the pixel at (x, y). */
PXI_INLINE float pxi_movement_at(const pxi_motion *motion, int axis, float x, float y)
{
    const float(*terms)[2] = motion->terms;
    return terms[PXI_TERM_1][axis] +
           x * (terms[PXI_TERM_X][axis] + x * terms[PXI_TERM_XX][axis] +
                y * terms[PXI_TERM_XY][axis]) +
           y * (terms[PXI_TERM_Y][axis] + y * terms[PXI_TERM_YY][axis]);
}

/* The same polynomial about the centre (x, y). */
PXI_INLINE pxi_motion pxi_motion_about(const pxi_motion *motion, float x, float y)
{
    pxi_motion moved = *motion;
    for (int axis = 0; axis < 2; axis++) {
        const float xy = motion->terms[PXI_TERM_XY][axis];
        moved.terms[PXI_TERM_1][axis] = pxi_movement_at(motion, axis, x, y);
        moved.terms[PXI_TERM_X][axis] += 2 * x * motion->terms[PXI_TERM_XX][axis] + y * xy;
        moved.terms[PXI_TERM_Y][axis] += 2 * y * motion->terms[PXI_TERM_YY][axis] + x * xy;
    }
    return moved;
}

/* What a batch of windows shares. The frames have the same channels, but may differ in size. */
typedef struct pxi_pair {
    pxi_frame before, after;
    int32_t window; /* the side */
} pxi_pair;

/* Some windows, by their numbers. Those lie in the device's memory, in any order. */
typedef struct pxi_list {
    int64_t *numbers; /* NULL for all from 0 */
    int64_t count;
} pxi_list;

PXI_INLINE int64_t pxi_listed(pxi_list list, int64_t index)
{
    return list.numbers ? list.numbers[index] : index;
}

/* ---- Searches ---- */

/* The edges of a tile of offsets. */
enum { PXI_LEFT_EDGE = 1, PXI_RIGHT_EDGE = 2, PXI_TOP_EDGE = 4, PXI_BOTTOM_EDGE = 8 };

typedef struct pxi_search_tile {
    int32_t x, y;                     /* the window's top left pixel */
    int32_t left, top, columns, rows; /* the offsets */
    uint32_t shared_edges;            /* their offsets belong to other tiles, and hold no peak */
} pxi_search_tile;

/* Below every zncc. */
#define PXI_UNSCORED (-2.0F)

/* Heights are estimates of the zncc at the top of a peak, or PXI_UNSCORED if there is no such
 * peak. */
typedef struct pxi_peaks {
    float dx, dy, height; /* of the highest */
    float rival;          /* the height of the next */
} pxi_peaks;

/* ---- Fits ---- */

typedef enum pxi_fit_kind {
    PXI_FIT_NOTHING, /* only scores the starting shift */
    PXI_FIT_SHIFT,
    PXI_FIT_DEFORMATION,
} pxi_fit_kind;

typedef struct pxi_start {
    int32_t x, y; /* the window's top left pixel */
    pxi_motion motion;
} pxi_start;

typedef struct pxi_fit {
    pxi_motion motion;
    float score;    /* the zncc */
    float evidence; /* twice the log of how much likelier a match is than chance */
    float error;    /* the standard error of the centre's movement, in pixels */
    float residual; /* the root mean square of what is left unexplained where slopes are steep */
    float misfit;   /* the displacement, in pixels, that would leave such a residual */
    float grain;    /* the width of the residual's autocorrelation: under 1 pixel for noise */
    uint32_t flags; /* FLAT, EDGE or NO_DATA; or AMBIGUOUS, if the steps did not converge */
} pxi_fit;

/* Under noise, an error of a whole pixel is four times this standard error. */
#define PXI_PRECISE_ERROR 0.25F

/* Far beyond chance. */
#define PXI_AMPLE_EVIDENCE 30.0F

/* Whether a fit is precise, and too close for chance. Others may start from a good one, but it is
 * valid only once it has passed the neighbour check. */
PXI_INLINE bool pxi_fit_is_good(const pxi_fit *fit)
{
    /* Content that itself changes, in blobs of a coarse grain, has no movement that is defined
     * finely. */
    const float error_per_grain = 0.6F, least_grain = 0.7F, most_error = 1;
    /* The best peak of a search reaches this by chance a few times in a hundred. */
    const float least_evidence = 3;
    return !fit->flags && fit->evidence >= least_evidence && fit->error <= most_error &&
           (fit->error <= PXI_PRECISE_ERROR ||
            fit->error <= error_per_grain * (fit->grain - least_grain));
}

/* Whether another start might mend a fit that is not good. One that is imprecise, but far beyond
 * chance, is already at the peak that a search would find. */
PXI_INLINE bool pxi_fit_may_improve(const pxi_fit *fit)
{
    return !(fit->flags & (PXH_TRACK_FLAT | PXH_TRACK_EDGE | PXH_TRACK_NO_DATA)) &&
           (fit->flags || fit->evidence < PXI_AMPLE_EVIDENCE);
}

enum {
    PXI_ROW_POWERS = 4, /* each row's coordinate, its square and so on */
    PXI_FIT_PLANES = 4, /* the level, its two slopes, and the second frame as the motion moves it */
    PXI_TILE_MARGINS = 7 /* three for the spline, two for rounding, and one to spare on each side */
};

/* A fit's working memory, in floats from its start, which holds the powers of each row. */
typedef struct pxi_fit_layout {
    int32_t window, colours;
    int32_t width, pitch, plane_size; /* the width is that of the strips */
    int32_t tile_side, tile_pitch;    /* the samples that the window needs from either frame */
    int32_t tile, planes, size;
    int32_t band_rows, bands; /* the rows are taken so many at a time */
} pxi_fit_layout;

/* Strips are `lanes` wide, and the tile has room for a strip that overhangs. */
PXI_INLINE pxi_fit_layout pxi_lay_out_fit(int32_t window, int64_t colours, pxi_fit_kind kind,
                                          int32_t lanes, int32_t band_rows)
{
    /* This holds a window that has turned by 45 degrees and grown by an eighth. */
    const int32_t widest = kind == PXI_FIT_DEFORMATION ? window * 8 / 5 : window;
    pxi_fit_layout at;
    at.window = window;
    at.colours = (int32_t)colours;
    at.width = (int32_t)pxi_round_up(at.window, lanes);
    /* A strip is read downwards, so long rows of a power of two would crowd a few sets of a cache.
     */
    at.pitch = at.width % 128 == 0 ? at.width + 16 : at.width;
    at.plane_size = at.pitch * at.window;
    at.tile_side = widest + PXI_TILE_MARGINS;
    at.tile_pitch = (int32_t)pxi_round_up(at.tile_side, lanes);
    at.tile = (int32_t)pxi_round_up((int64_t)at.window * PXI_ROW_POWERS, lanes);
    at.planes = at.tile + at.tile_pitch * (at.tile_side + 1);
    at.size = at.planes + at.colours * PXI_FIT_PLANES * at.plane_size;
    at.band_rows = band_rows;
    at.bands = (int32_t)pxi_divide_up(window, band_rows);
    return at;
}
