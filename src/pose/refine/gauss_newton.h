/* The steps of a fit, for C and CUDA alike. A device runs:
 *
 *     pxi_gauss_newton climb = pxi_start_gauss_newton(hypothesis);
 *     do
 *         gather the evidence at climb.pose;
 *     while (pxi_gauss_newton_step(fit, texture, &evidence, &climb, hypothesis));
 */
#pragma once

#include "pose/refine/fit.h"

/* Distances are in samples. */
#define PXI_LONGEST_STEP 1.0
#define PXI_TRUSTED_STEP 0.05 /* below this, samples that enter and leave outweigh the gain */
#define PXI_DAMPING 1e-3 /* holds still what the template cannot show, such as a disc's angle */
#define PXI_OPTIMISM 2.0 /* how far the gain to come may exceed one step's forecast */
#define PXI_PATIENCE                                                                               \
    0.1F /* the share of its need that a fit may lack at first; less at each step */
#define PXI_NEGLIGIBLE_GAIN 0.002 /* as a share of what the score lacks of 1 */

enum { PXI_PATIENT_STEPS = 3 };

typedef struct pxi_gauss_newton {
    pxi_pose pose, start;
    double length; /* of the step that led to `pose` */
    int32_t steps;
    bool is_last; /* that step promised next to nothing */
} pxi_gauss_newton;

PXI_INLINE pxi_gauss_newton pxi_start_gauss_newton(pxi_hypothesis *hypothesis)
{
    const pxi_gauss_newton climb = {hypothesis->pose, hypothesis->pose, 0, 0, false};
    hypothesis->score = NAN;
    return climb;
}

typedef struct pxi_step {
    double move[PXI_FREEDOMS]; /* in texels, and in texels per template pixel */
    double forecast;           /* of the score after it */
} pxi_step;

/* Solves the normal equations, leaving out the freedoms whose bits are set in `held`. */
PXI_INLINE pxi_step pxi_regress(const pxi_evidence *evidence, double radius, unsigned held)
{
    enum { SIZE = PXI_WINDOW + 1 };
    const double *covariance = evidence->covariance;
    const double damping = PXI_DAMPING * (covariance[pxi_moment(PXI_ALONG_U, PXI_ALONG_U)] +
                                          covariance[pxi_moment(PXI_ALONG_V, PXI_ALONG_V)]);
    double matrix[SIZE][SIZE], inverse[SIZE], solution[SIZE];
    PXI_UNROLL
    for (int i = 0; i < SIZE; i++) {
        PXI_UNROLL
        for (int j = i; j < SIZE; j++)
            matrix[i][j] = covariance[pxi_moment(i, j)];
        matrix[i][i] += i < PXI_TURN ? damping : i < PXI_FREEDOMS ? damping * radius * radius : 0;
    }
    PXI_UNROLL
    for (int i = 0; i < PXI_WINDOW; i++) {
        inverse[i] = (held >> i & 1) || !(matrix[i][i] > 0) ? 0 : 1 / matrix[i][i];
        PXI_UNROLL
        for (int j = i + 1; j < SIZE; j++) {
            PXI_UNROLL
            for (int k = j; k < SIZE; k++)
                matrix[j][k] -= matrix[i][j] * inverse[i] * matrix[i][k];
        }
    }
    PXI_UNROLL
    for (int i = PXI_TEMPLATE; i >= 0; i--) {
        solution[i] = matrix[i][PXI_WINDOW];
        PXI_UNROLL
        for (int j = i + 1; j < PXI_WINDOW; j++)
            solution[i] -= matrix[i][j] * solution[j];
        solution[i] *= inverse[i];
    }
    /* Far from the peak the gain can come out with the wrong sign, or next to nothing. */
    const double plain_gain = covariance[pxi_moment(PXI_TEMPLATE, PXI_WINDOW)] /
                              covariance[pxi_moment(PXI_TEMPLATE, PXI_TEMPLATE)];
    const double ratio = solution[PXI_TEMPLATE] / plain_gain;
    const double per_gain = 1 / (plain_gain * (ratio > 0.5 ? ratio : 0.5));
    pxi_step step;
    PXI_UNROLL
    for (int i = 0; i < PXI_FREEDOMS; i++)
        step.move[i] = solution[i] * per_gain;
    const double unexplained =
        matrix[PXI_WINDOW][PXI_WINDOW] / covariance[pxi_moment(PXI_WINDOW, PXI_WINDOW)];
    step.forecast = sqrt(unexplained < 1 ? 1 - unexplained : 0);
    return step;
}

PXI_INLINE double pxi_within(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

PXI_INLINE bool pxi_pushes_out(pxh_range range, double value, double move)
{
    return (value <= range.low && move <= 0) || (value >= range.high && move >= 0);
}

/* The best step that does not push against the end of a range. */
PXI_INLINE pxi_step pxi_choose_step(const pxi_fit *fit, const pxi_evidence *evidence, pxi_pose pose)
{
    unsigned held = (unsigned)(fit->angle.low == fit->angle.high) << PXI_TURN |
                    (unsigned)(fit->log_scale.low == fit->log_scale.high) << PXI_GROW;
    for (;;) {
        const pxi_step step = pxi_regress(evidence, fit->radius, held);
        const unsigned stuck =
            (unsigned)pxi_pushes_out(fit->angle, pose.angle, step.move[PXI_TURN]) << PXI_TURN |
            (unsigned)pxi_pushes_out(fit->log_scale, pose.log_scale, -step.move[PXI_GROW])
                << PXI_GROW;
        if (!(stuck & ~held))
            return step;
        held |= stuck;
    }
}

/* The pose after `amount` times a move of the template's own freedoms, within the ranges. */
PXI_INLINE pxi_pose pxi_move_pose(const pxi_fit *fit, pxi_pose from,
                                  const double move[PXI_FREEDOMS], double amount)
{
    const double size = amount * expf((float)from.log_scale);
    const double cosine = size * cosf((float)from.angle), sine = size * sinf((float)from.angle);
    const pxi_pose to = {
        from.x - cosine * move[PXI_ALONG_U] - sine * move[PXI_ALONG_V],
        from.y + sine * move[PXI_ALONG_U] - cosine * move[PXI_ALONG_V],
        pxi_within(from.angle + amount * move[PXI_TURN], fit->angle.low, fit->angle.high),
        pxi_within(from.log_scale - amount * move[PXI_GROW], fit->log_scale.low,
                   fit->log_scale.high),
        0,
        false,
    };
    return to;
}

/* Moves the climb's pose, and sets its length. */
PXI_INLINE void pxi_take_step(const pxi_fit *fit, const pxi_texture *texture, const pxi_step *step,
                              pxi_gauss_newton *climb)
{
    const double *move = step->move;
    const pxi_pose from = climb->pose;
    const double side = (double)fit->side, drift = fit->drift * side;
    const double scale = expf((float)from.log_scale), radius = fit->radius * scale;
    const double wanted =
        sqrt(scale * scale * (move[0] * move[0] + move[1] * move[1]) +
             radius * radius *
                 (move[PXI_TURN] * move[PXI_TURN] + move[PXI_GROW] * move[PXI_GROW])) /
        (texture->density * side);
    climb->length = 0;
    if (!(wanted < INFINITY))
        return;
    const double unit =
        (wanted > PXI_LONGEST_STEP ? PXI_LONGEST_STEP / wanted : 1) / texture->density;
    pxi_pose to = pxi_move_pose(fit, from, move, unit);
    to.x = pxi_within(to.x, climb->start.x - drift, climb->start.x + drift);
    to.y = pxi_within(to.y, climb->start.y - drift, climb->start.y + drift);
    const double dx = to.x - from.x, dy = to.y - from.y;
    const double turn = to.angle - from.angle, growth = to.log_scale - from.log_scale;
    climb->length =
        sqrt(dx * dx + dy * dy + radius * radius * (turn * turn + growth * growth)) / side;
    climb->pose = to;
}

PXI_INLINE float pxi_evidence_score(const pxi_evidence *evidence, bool is_glyph)
{
    const double *covariance = evidence->covariance;
    const double window = covariance[pxi_moment(PXI_WINDOW, PXI_WINDOW)];
    const double templ = covariance[pxi_moment(PXI_TEMPLATE, PXI_TEMPLATE)];
    if (!(window < INFINITY))
        return NAN;
    if (window <= 0 || templ <= 0)
        return 0;
    const double zncc = covariance[pxi_moment(PXI_TEMPLATE, PXI_WINDOW)] / sqrt(window * templ);
    const double score = is_glyph ? fabs(zncc) : zncc;
    return score > 1 - PXI_ROUNDING ? 1 : (float)pxi_within(score, -1, 1);
}

PXI_INLINE void pxi_record(const pxi_fit *fit, const pxi_texture *texture,
                           const pxi_evidence *evidence, pxi_pose pose, float score,
                           pxi_hypothesis *hypothesis)
{
    hypothesis->pose = pose;
    hypothesis->score = score;
    hypothesis->covariance = (float)evidence->covariance[pxi_moment(PXI_TEMPLATE, PXI_WINDOW)];
    hypothesis->window_variance = (float)evidence->covariance[pxi_moment(PXI_WINDOW, PXI_WINDOW)];
    hypothesis->template_variance =
        (float)evidence->covariance[pxi_moment(PXI_TEMPLATE, PXI_TEMPLATE)];
    const float per_variance = texture->density * texture->density / hypothesis->template_variance;
    if (fit->scores_result)
        hypothesis->means = evidence->means;
    for (int i = 0; i < PXI_CURVATURES && !fit->scores_result; i++)
        hypothesis->curvature[i] = (float)evidence->covariance[i] * per_variance;
}

/* Takes the evidence at the climb's pose, and says whether there is another pose to try. The
 * hypothesis holds the best so far. */
PXI_INLINE bool pxi_gauss_newton_step(const pxi_fit *fit, const pxi_texture *texture,
                                      const pxi_evidence *evidence, pxi_gauss_newton *climb,
                                      pxi_hypothesis *hypothesis)
{
    const float score = pxi_evidence_score(evidence, fit->is_glyph);
    const bool may_go_on = climb->steps++ < fit->most_steps && !climb->is_last;
    if (score != score || (score < hypothesis->score && climb->length > PXI_TRUSTED_STEP)) {
        const pxi_pose far = climb->pose, best = hypothesis->pose;
        const pxi_pose halfway = {(far.x + best.x) / 2,
                                  (far.y + best.y) / 2,
                                  (far.angle + best.angle) / 2,
                                  (far.log_scale + best.log_scale) / 2,
                                  0,
                                  false};
        climb->pose = halfway;
        climb->length /= 2;
        return may_go_on && climb->length > fmax((double)fit->precision, PXI_TRUSTED_STEP);
    }
    pxi_record(fit, texture, evidence, climb->pose, score, hypothesis);
    if (!may_go_on || score <= 0)
        return false;

    const pxi_step step = pxi_choose_step(fit, evidence, climb->pose);
    const double gain = step.forecast - score;
    const float slack = climb->steps <= PXI_PATIENT_STEPS
                            ? PXI_PATIENCE * fabsf(hypothesis->need) / (float)climb->steps
                            : 0;
    if (score + PXI_OPTIMISM * gain < hypothesis->need - slack)
        return false;
    pxi_take_step(fit, texture, &step, climb);
    climb->is_last = gain < PXI_NEGLIGIBLE_GAIN * (1 - score);
    if (climb->length >= fit->precision && !(climb->is_last && climb->length < PXI_TRUSTED_STEP))
        return true;
    if (!fit->scores_result)
        hypothesis->pose = climb->pose;
    return false;
}
