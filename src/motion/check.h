/* The neighbour check, which decides whether a good fit is a valid vector. For C and CUDA
 * alike.
 *
 * A fit can be good and yet wrong in three ways. The window may have met a chance likeness, which
 * the windows that do not overlap it will not share. It may have slipped along a repeated pattern.
 * Or its content may move in two ways, as where a texture slides under the fixed edge of a shadow.
 * Then it fits far worse than windows nearby, and is right only if it moves as they do. */
#pragma once

#include "motion/predict.h"

typedef enum pxi_verdict {
    PXI_REFUTED,
    PXI_ALONE, /* unconfirmed, but beyond chance unless a likeness lies within reach */
    PXI_CONFIRMED,
} pxi_verdict;

/* A fit stands alone with this score and evidence. The best of a search among unrelated windows
 * seldom reaches either. */
#define PXI_STRONG_SCORE 0.85F
#define PXI_STRONG_EVIDENCE 25.0F

/* A search reaches this by chance about one time in a thousand. */
#define PXI_FAIR_EVIDENCE 10.0F

/* A residual that a displacement of this many pixels would explain cannot hide a second motion. */
#define PXI_HARMLESS_MISFIT 0.3F

/* A neighbour is cleaner if it has at most this share of the fit's residual, and of its misfit.
 * Contrast alone changes only one of them. */
#define PXI_CLEANER_RESIDUAL 0.4F
#define PXI_CLEANER_MISFIT 0.6F

/* In half windows. A window that only grazes a textured region has no cleaner one nearer. */
enum { PXI_CLEANER_REACH = 3 };

/* In pixels, between a fit and a cleaner neighbour's motion continued to it. */
#define PXI_CLEANER_TOLERANCE 0.5F

/* In pixels, between windows that lie a window's side apart. */
#define PXI_DISTANT_TOLERANCE 1.0F

/* With this score, both halves of a window are in place. No finer pattern than this survives the
 * smoothing. */
#define PXI_CLEAN_SCORE 0.9F
#define PXI_LEAST_PERIOD 2.5F

typedef struct pxi_votes {
    float asked, agreeing;
} pxi_votes;

/* Whether the mean of the two gradients accounts for the difference of the two movements, which is
 * exact up to second order. */
PXI_INLINE bool pxi_moves_with(const pxi_fit *fit, const pxi_fit *neighbour, float x, float y,
                               float tolerance)
{
    const pxi_motion *own = &fit->motion, *other = &neighbour->motion;
    float squares = 0, change = 0;
    for (int axis = 0; axis < 2; axis++) {
        const float difference = other->terms[PXI_TERM_1][axis] - own->terms[PXI_TERM_1][axis];
        const float expected =
            (x * (own->terms[PXI_TERM_X][axis] + other->terms[PXI_TERM_X][axis]) +
             y * (own->terms[PXI_TERM_Y][axis] + other->terms[PXI_TERM_Y][axis])) /
            2;
        squares += (difference - expected) * (difference - expected);
        change += expected * expected;
    }
    /* The fits' errors count threefold, since their gradients are uncertain too. Half of the change
     * is allowed for the higher orders. */
    return squares <= tolerance * tolerance + change / 4 +
                          3 * (fit->error * fit->error + neighbour->error * neighbour->error);
}

/* Whether enough of the eight nodes about a window's side away move with the fit: two if its
 * evidence is strong, and four if it is weak. Where there are fewer than eight, half that may
 * do. */
PXI_INLINE bool pxi_is_confirmed(const pxi_lattice *lattice, pxi_place place, const pxi_fit *fit)
{
    const pxi_cell middle = pxi_nearest_cell(lattice, place);
    const int64_t apart =
        pxi_max((lattice->pair.window + lattice->spacing / 2) / lattice->spacing, 1);
    const int needed = fit->evidence >= PXI_STRONG_EVIDENCE ? 2
                       : fit->evidence >= PXI_FAIR_EVIDENCE ? 3
                                                            : 4;
    int asked = 0, agreeing = 0;
    for (int near = 0; near < PXI_SQUARE_CELLS && agreeing < needed; near++) {
        const pxi_cell cell = pxi_cell_beside(middle, near, apart);
        if (near == PXI_MIDDLE_CELL || !pxi_node_has_data(lattice, cell))
            continue;
        const pxi_fit *other = pxi_good_fit(lattice, cell);
        const pxi_place there = pxi_place_of(lattice, cell);
        asked++;
        agreeing += other && pxi_moves_with(fit, other, (float)(there.x - place.x),
                                            (float)(there.y - place.y), PXI_DISTANT_TOLERANCE);
    }
    return agreeing >= needed || (agreeing >= (needed + 1) / 2 && 8 * agreeing >= needed * asked);
}

/* Asks the cleaner nodes nearby. The cleanest and nearest weigh most, since one that is only a
 * little cleaner may be astray in the same way. */
PXI_INLINE pxi_votes pxi_ask_cleaner(const pxi_lattice *lattice, pxi_place place,
                                     const pxi_fit *fit)
{
    const int64_t reach =
        pxi_divide_up((int64_t)PXI_CLEANER_REACH * lattice->pair.window, 2 * lattice->spacing);
    const pxh_rect near = pxi_cells_around(lattice, pxi_nearest_cell(lattice, place), reach);
    const float residual = PXI_CLEANER_RESIDUAL * fit->residual,
                misfit = PXI_CLEANER_MISFIT * fit->misfit;
    pxi_votes votes = {0, 0};
    for (pxi_cell cell = {0, near.y}; cell.row < near.y + near.height; cell.row++)
        for (cell.column = near.x; cell.column < near.x + near.width; cell.column++) {
            const int64_t node = pxi_node_at(lattice, cell);
            const pxi_fit *other = &lattice->fits[node];
            if (lattice->states[node] != PXI_NODE_GOOD || other->residual > residual ||
                other->misfit > misfit)
                continue;
            const pxi_motion continued = pxi_continue_motion(lattice, cell, place);
            const float distance = pxi_squared_distance(lattice, cell, place) + 1;
            const float doubt = fmaxf(other->misfit, PXI_HARMLESS_MISFIT / 3) * distance;
            votes.asked += 1 / (doubt * doubt);
            if (pxi_squared_gap(&continued, &fit->motion) <=
                PXI_CLEANER_TOLERANCE * PXI_CLEANER_TOLERANCE)
                votes.agreeing += 1 / (doubt * doubt);
        }
    return votes;
}

/* Whether an overlapping window fits about as well with another motion. Then the pixels that they
 * share repeat, and either may have slipped by a period. `middle` is the nearest cell to the place,
 * and `cell` gets that window's. */
PXI_INLINE bool pxi_is_contradicted(const pxi_lattice *lattice, pxi_cell middle, pxi_place place,
                                    const pxi_fit *fit, pxi_cell *cell)
{
    if (fit->score < PXI_CLEAN_SCORE || lattice->spacing >= lattice->pair.window)
        return false;
    for (int near = 1; near < PXI_SQUARE_CELLS; near += 2) {
        *cell = pxi_cell_beside(middle, near, 1);
        const pxi_fit *other = pxi_good_fit(lattice, *cell);
        if (!other || other->score < PXI_CLEAN_SCORE || other->misfit > 2 * fit->misfit)
            continue;
        const pxi_place there = pxi_place_of(lattice, *cell);
        if (!pxi_moves_with(fit, other, (float)(there.x - place.x), (float)(there.y - place.y),
                            PXI_LEAST_PERIOD))
            return true;
    }
    return false;
}

/* For a good fit of the window at `place`, which need not be a node. */
PXI_INLINE pxi_verdict pxi_check_neighbours(const pxi_lattice *lattice, pxi_place place,
                                            const pxi_fit *fit)
{
    pxi_cell other;
    if (pxi_is_contradicted(lattice, pxi_nearest_cell(lattice, place), place, fit, &other))
        return PXI_REFUTED;
    if (fit->misfit > PXI_HARMLESS_MISFIT) {
        const pxi_votes cleaner = pxi_ask_cleaner(lattice, place, fit);
        if (cleaner.asked > 0)
            return 2 * cleaner.agreeing > cleaner.asked ? PXI_CONFIRMED : PXI_REFUTED;
    }
    const bool is_strong = fit->score >= PXI_STRONG_SCORE && fit->evidence >= PXI_STRONG_EVIDENCE;
    if (pxi_is_confirmed(lattice, place, fit))
        return PXI_CONFIRMED;
    return is_strong ? PXI_ALONE : PXI_REFUTED;
}
