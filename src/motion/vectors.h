/* The rules of field.h for one of the caller's windows: where it lies and starts, and the vector
 * that its fit gives. For C and CUDA alike. */
#pragma once

#include "motion/check.h"
#include "motion/items.h"

/* The windows that the caller wants: around points, or else on a grid. */
typedef struct pxi_wanted {
    const pxh_point *points;
    int64_t margin; /* between the frame's edge and the grid's first window */
    int64_t step, columns, rows;
} pxi_wanted;

/* A run of those windows. The arrays lie in the device's memory. */
typedef struct pxi_vector_batch {
    pxi_lattice lattice; /* the finest */
    pxi_wanted wanted;
    pxi_reach reach;
    bool has_radius, is_on_lattice;
    bool is_dense; /* the grid is finer than the lattice, whose searches have then covered it */
    int64_t first;
    pxi_start *starts;
    pxi_fit *fits;
    pxh_vector *vectors;
    pxi_fit *found; /* these two in the order of the list */
    pxi_note *notes;
} pxi_vector_batch;

/* A point lies in the window on the nearest whole pixels. Fails if that leaves the frame. */
PXI_INLINE bool pxi_place_wanted(const pxi_wanted *wanted, const pxi_pair *pair, int64_t number,
                                 pxi_place *place)
{
    if (!wanted->points) {
        const int64_t row = number / wanted->columns, column = number % wanted->columns;
        place->x = (double)(wanted->margin + column * wanted->step);
        place->y = (double)(wanted->margin + row * wanted->step);
        return true;
    }
    const pxh_image *frame = &pair->before.source.image;
    const double to_corner = (double)pair->window / 2 - 1;
    place->x = floor(wanted->points[number].x - to_corner);
    place->y = floor(wanted->points[number].y - to_corner);
    return place->x >= 0 && place->x <= (double)(frame->width - pair->window) && place->y >= 0 &&
           place->y <= (double)(frame->height - pair->window);
}

PXI_INLINE int64_t pxi_difference_node(const pxi_vector_batch *batch, pxi_item item)
{
    pxi_difference_gradient(&batch->lattice, item.number);
    return PXI_UNLISTED;
}

/* ---- Windows that are not nodes ---- */

/* A window outside the frame is fitted at its corner, and the result is not used. One with no
 * prediction starts from NaN, fails at once, and is left to the search. */
PXI_INLINE int64_t pxi_start_wanted(const pxi_vector_batch *batch, pxi_item item)
{
    pxi_start start = {0, 0, {{{0}}}};
    pxi_place place;
    if (pxi_place_wanted(&batch->wanted, &batch->lattice.pair, batch->first + item.number,
                         &place)) {
        start.x = (int32_t)place.x;
        start.y = (int32_t)place.y;
        if (!pxi_predict(&batch->lattice, place, &start.motion))
            start.motion.terms[PXI_TERM_1][0] = NAN;
    }
    batch->starts[item.number] = start;
    return PXI_UNLISTED;
}

/* Each window that had no start; and unless the grid is dense, each whose fit failed. */
PXI_INLINE int64_t pxi_list_failure(const pxi_vector_batch *batch, pxi_item item)
{
    const pxi_fit *fit = &batch->fits[item.number];
    const float start = batch->starts[item.number].motion.terms[PXI_TERM_1][0];
    return !pxi_fit_is_good(fit) && pxi_fit_may_improve(fit) && (!batch->is_dense || start != start)
               ? item.number
               : PXI_UNLISTED;
}

PXI_INLINE int64_t pxi_keep_found(const pxi_vector_batch *batch, pxi_item item)
{
    const pxi_fit *found = &batch->found[item.index];
    if (pxi_fit_is_good(found) || !(found->score < batch->fits[item.number].score))
        batch->fits[item.number] = *found;
    return PXI_UNLISTED;
}

/* ---- Vectors ---- */

/* To a window that only shifts, strain looks like content that changes. So under this score, such a
 * fit has to be precise. */
#define PXI_UNSTRAINED_SCORE 0.8F

PXI_INLINE bool pxi_is_within_reach(const pxi_vector_batch *batch, const pxi_motion *motion)
{
    return pxi_travel(motion) <= (float)batch->reach.near + 0.5F;
}

PXI_INLINE bool pxi_verdict_suffices(const pxi_vector_batch *batch, pxi_verdict verdict,
                                     const pxi_motion *motion)
{
    return verdict >= (pxi_is_within_reach(batch, motion) ? PXI_ALONE : PXI_CONFIRMED);
}

PXI_INLINE int64_t pxi_confirm_vector(const pxi_vector_batch *batch, pxi_item item)
{
    batch->vectors[item.number].flags = 0;
    batch->vectors[item.number].valid = true;
    return PXI_UNLISTED;
}

/* Lists the vector if its fit is far and stands alone, so that only a wide search can confirm it.
 */
PXI_INLINE int64_t pxi_write_vector(const pxi_vector_batch *batch, pxi_item item)
{
    const pxi_lattice *lattice = &batch->lattice;
    const int64_t number = batch->first + item.number;
    const double to_centre = (double)(lattice->pair.window - 1) / 2;
    pxi_fit fit = batch->fits[item.number];
    pxi_place place;
    if (!pxi_place_wanted(&batch->wanted, &lattice->pair, number, &place))
        fit.flags = PXH_TRACK_NO_DATA;
    const pxh_point centre = {place.x + to_centre, place.y + to_centre};
    const pxh_point point = batch->wanted.points ? batch->wanted.points[number] : centre;
    pxh_vector *vector = &batch->vectors[item.number];
    const pxh_vector unknown = {point.x,
                                point.y,
                                NAN,
                                NAN,
                                fit.flags & PXH_TRACK_FLAT ? 0 : NAN,
                                fit.flags,
                                false,
                                {0},
                                {{NAN, NAN}, {NAN, NAN}},
                                NAN,
                                {0}};
    *vector = unknown;
    if (fit.flags & (PXH_TRACK_FLAT | PXH_TRACK_NO_DATA))
        return PXI_UNLISTED;

    /* A window that only shifts has the gradient of the nodes around it. */
    for (int term = PXI_TERM_X; term <= PXI_TERM_Y; term++)
        for (int axis = 0; axis < 2 && !batch->is_on_lattice && lattice->kind == PXI_FIT_SHIFT;
             axis++)
            fit.motion.terms[term][axis] = batch->starts[item.number].motion.terms[term][axis];
    const pxi_motion motion =
        pxi_motion_about(&fit.motion, (float)(point.x - centre.x), (float)(point.y - centre.y));
    vector->dx = motion.terms[PXI_TERM_1][0];
    vector->dy = motion.terms[PXI_TERM_1][1];
    vector->score = fit.score;
    vector->error = fit.error;
    for (int axis = 0; axis < 2; axis++)
        for (int by = 0; by < 2; by++)
            vector->gradient[axis][by] = motion.terms[PXI_TERM_X + by][axis];

    if (batch->has_radius && !pxi_is_within_reach(batch, &motion))
        vector->flags |= PXH_TRACK_BORDER;
    if (vector->flags)
        return PXI_UNLISTED;
    const bool may_be_strained = lattice->kind == PXI_FIT_SHIFT && fit.error > PXI_PRECISE_ERROR &&
                                 fit.score < PXI_UNSTRAINED_SCORE;
    const pxi_verdict verdict = pxi_fit_is_good(&fit) && !may_be_strained
                                    ? pxi_check_neighbours(lattice, place, &fit)
                                    : PXI_REFUTED;
    vector->flags = PXH_TRACK_AMBIGUOUS;
    if (pxi_verdict_suffices(batch, verdict, &motion))
        return pxi_confirm_vector(batch, item);
    return verdict == PXI_ALONE ? item.number : PXI_UNLISTED;
}

PXI_INLINE int64_t pxi_note_vector(const pxi_vector_batch *batch, pxi_item item)
{
    const pxi_fit *fit = &batch->fits[item.number];
    const float *shift = fit->motion.terms[PXI_TERM_1];
    const pxi_note note = {item.number, {shift[0], shift[1]}, fit->score, 0};
    batch->notes[item.index] = note;
    return PXI_UNLISTED;
}

PXI_INLINE int64_t pxi_list_valid(const pxi_vector_batch *batch, pxi_item item)
{
    return batch->vectors[item.number].valid ? item.number : PXI_UNLISTED;
}

/* ---- Witnesses ----
 *
 * A window that only shifts fits poorly under strain, just as it does across the edge of a shadow.
 * Its witness, a deforming fit of its middle, tells the two apart. */

PXI_INLINE int32_t pxi_witness_side(int32_t window)
{
    const int32_t ample = 32;
    return window <= ample ? window : ample + window % 2;
}

/* Lists a vector that is ambiguous although its fit converged, far beyond chance. */
PXI_INLINE int64_t pxi_start_witness(const pxi_vector_batch *batch, pxi_item item)
{
    const pxi_pair *pair = &batch->lattice.pair;
    const pxi_fit *fit = &batch->fits[item.number];
    const pxh_vector *vector = &batch->vectors[item.number];
    pxi_place place;
    if (vector->flags != PXH_TRACK_AMBIGUOUS || fit->flags || fit->evidence < PXI_AMPLE_EVIDENCE ||
        !pxi_place_wanted(&batch->wanted, pair, batch->first + item.number, &place))
        return PXI_UNLISTED;
    const int32_t inset = (pair->window - pxi_witness_side(pair->window)) / 2;
    pxi_start start = {(int32_t)place.x + inset, (int32_t)place.y + inset, fit->motion};
    for (int axis = 0; axis < 2; axis++)
        for (int by = 0; by < 2; by++)
            start.motion.terms[PXI_TERM_X + by][axis] = (float)vector->gradient[axis][by];
    batch->starts[item.number] = start;
    return item.number;
}

/* The error of the vector's own fit counts the strain as noise, so the witness gives a better. */
PXI_INLINE int64_t pxi_hear_witness(const pxi_vector_batch *batch, pxi_item item)
{
    const pxi_fit *witness = &batch->found[item.index];
    const float gap = pxi_squared_gap(&witness->motion, &batch->fits[item.number].motion);
    pxi_place place;
    if (pxi_fit_is_good(witness) && gap <= PXI_CLEANER_TOLERANCE * PXI_CLEANER_TOLERANCE &&
        pxi_place_wanted(&batch->wanted, &batch->lattice.pair, batch->first + item.number,
                         &place) &&
        pxi_verdict_suffices(batch, pxi_check_neighbours(&batch->lattice, place, witness),
                             &witness->motion)) {
        batch->vectors[item.number].error = sqrtf(witness->error * witness->error + gap);
        return pxi_confirm_vector(batch, item);
    }
    return PXI_UNLISTED;
}
