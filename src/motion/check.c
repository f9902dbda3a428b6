/* The neighbour check of check.h. */
#include "motion/check.h"

/* A fit stands alone with this score and evidence. The best of a search among unrelated windows
 * seldom reaches either. */
#define STRONG_SCORE 0.85F
#define STRONG_EVIDENCE 25.0F

/* A search reaches this by chance about one time in a thousand. */
#define FAIR_EVIDENCE 10.0F

/* A residual that a displacement of this many pixels would explain cannot hide a second motion. */
#define HARMLESS_MISFIT 0.3F

/* A neighbour is cleaner if it has at most this share of the fit's residual, and of its misfit.
 * Contrast alone changes only one of them. */
#define CLEANER_RESIDUAL 0.4F
#define CLEANER_MISFIT 0.6F

/* In half windows. A window that only grazes a textured region has no cleaner one nearer. */
enum { CLEANER_REACH = 3 };

/* In pixels, between a fit and a cleaner neighbour's motion continued to it. */
#define CLEANER_TOLERANCE 0.5F

/* In pixels, between windows that lie a window's side apart. */
#define DISTANT_TOLERANCE 1.0F

/* With this score, both halves of a window are in place. No finer pattern than this survives the
 * smoothing. */
#define CLEAN_SCORE 0.9F
#define LEAST_PERIOD 2.5F

typedef struct poll {
    float asked, agreeing;
} poll;

/* Whether the mean of the two gradients accounts for the difference of the two movements, which is
 * exact up to second order. */
static bool moves_with(const pxi_fit *fit, const pxi_fit *neighbour, float x, float y,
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
static bool is_confirmed(const pxi_lattice *lattice, pxi_place place, const pxi_fit *fit)
{
    const pxi_cell middle = pxi_nearest_cell(lattice, place);
    const int64_t apart =
        pxi_max((lattice->pair.window + lattice->spacing / 2) / lattice->spacing, 1);
    const int needed = fit->evidence >= STRONG_EVIDENCE ? 2
                       : fit->evidence >= FAIR_EVIDENCE ? 3
                                                        : 4;
    int asked = 0, agreeing = 0;
    for (int near = 0; near < 9 && agreeing < needed; near++) {
        const pxi_cell cell = {middle.column + (near % 3 - 1) * apart,
                               middle.row + (near / 3 - 1) * apart};
        if (near == 4 || !pxi_node_has_data(lattice, cell))
            continue;
        const pxi_fit *other = pxi_good_fit(lattice, cell);
        const pxi_place there = pxi_place_of(lattice, cell);
        asked++;
        agreeing += other && moves_with(fit, other, (float)(there.x - place.x),
                                        (float)(there.y - place.y), DISTANT_TOLERANCE);
    }
    return agreeing >= needed || (agreeing >= (needed + 1) / 2 && 8 * agreeing >= needed * asked);
}

/* Asks the cleaner nodes nearby. The cleanest and nearest weigh most, since one that is only a
 * little cleaner may be astray in the same way. */
static poll ask_cleaner(const pxi_lattice *lattice, pxi_place place, const pxi_fit *fit)
{
    const int64_t reach =
        pxi_divide_up((int64_t)CLEANER_REACH * lattice->pair.window, 2 * lattice->spacing);
    const pxh_rect near = pxi_cells_around(lattice, pxi_nearest_cell(lattice, place), reach);
    const float residual = CLEANER_RESIDUAL * fit->residual, misfit = CLEANER_MISFIT * fit->misfit;
    poll votes = {0, 0};
    for (pxi_cell cell = {0, near.y}; cell.row < near.y + near.height; cell.row++)
        for (cell.column = near.x; cell.column < near.x + near.width; cell.column++) {
            const int64_t node = cell.row * lattice->columns + cell.column;
            const pxi_fit *other = &lattice->fits[node];
            if (lattice->states[node] != PXI_NODE_GOOD || other->residual > residual ||
                other->misfit > misfit)
                continue;
            const pxi_motion continued = pxi_continue_motion(lattice, cell, place);
            const float distance = pxi_squared_distance(lattice, cell, place) + 1;
            const float doubt = fmaxf(other->misfit, HARMLESS_MISFIT / 3) * distance;
            votes.asked += 1 / (doubt * doubt);
            if (pxi_squared_gap(&continued, &fit->motion) <= CLEANER_TOLERANCE * CLEANER_TOLERANCE)
                votes.agreeing += 1 / (doubt * doubt);
        }
    return votes;
}

/* Whether an overlapping window fits about as well with another motion. Then the pixels that they
 * share repeat, and either may have slipped by a period. */
static bool is_contradicted(const pxi_lattice *lattice, pxi_place place, const pxi_fit *fit)
{
    const pxi_cell middle = pxi_nearest_cell(lattice, place);
    for (int near = 1; near < 9 && lattice->spacing < lattice->pair.window; near += 2) {
        const pxi_cell cell = {middle.column + near % 3 - 1, middle.row + near / 3 - 1};
        const pxi_fit *other = pxi_good_fit(lattice, cell);
        if (!other || other->score < CLEAN_SCORE || other->misfit > 2 * fit->misfit)
            continue;
        const pxi_place there = pxi_place_of(lattice, cell);
        if (!moves_with(fit, other, (float)(there.x - place.x), (float)(there.y - place.y),
                        LEAST_PERIOD))
            return true;
    }
    return false;
}

pxi_verdict pxi_check_neighbours(const pxi_lattice *lattice, pxi_place place, const pxi_fit *fit)
{
    if (fit->score >= CLEAN_SCORE && is_contradicted(lattice, place, fit))
        return PXI_REFUTED;
    if (fit->misfit > HARMLESS_MISFIT) {
        const poll cleaner = ask_cleaner(lattice, place, fit);
        if (cleaner.asked > 0)
            return 2 * cleaner.agreeing > cleaner.asked ? PXI_CONFIRMED : PXI_REFUTED;
    }
    const bool is_strong = fit->score >= STRONG_SCORE && fit->evidence >= STRONG_EVIDENCE;
    if (is_confirmed(lattice, place, fit))
        return PXI_CONFIRMED;
    return is_strong ? PXI_ALONE : PXI_REFUTED;
}
