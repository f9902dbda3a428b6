/* The iteration that both kinds of fit share, for C and CUDA alike. A fit regresses the image's
 * samples on the template and on its derivatives, which gives the step that maximises the
 * linearised zncc. A device runs:
 *
 *     pxi_iteration iteration = pxi_start_iteration(hypothesis);
 *     do
 *         gather the sums at iteration.pose;
 *     while (the fit's own step function, which calls pxi_accept and then pxi_take_step);
 */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"
#include "pose/pose.h"
#include "pose/tuning.h"

/* The ways in which template coordinates can move under the image. */
enum { PXI_ALONG_U, PXI_ALONG_V, PXI_TURN, PXI_GROW, PXI_STRETCH, PXI_FREEDOMS };

/* Of each plane. */
typedef struct pxi_means {
    float window[PXH_MAX_CHANNELS], templ[PXH_MAX_CHANNELS];
} pxi_means;

/* A pose on its way to a hit. Its centre is in the searched area's pixels. */
typedef struct pxi_hypothesis {
    pxi_pose pose;

    /* The search's own. */
    int32_t level;
    uint8_t stage;
    bool is_outranked; /* in the latest ranking */
    bool is_leader;    /* it entered the stage among the best of its neighbourhood */
    float former_score;

    /* For the fit. */
    int32_t reference; /* the number of a point set, or of a texture */
    float inset;       /* for a texture, in its pixels */
    float cutoff;      /* the fit gives up once this is out of reach */

    /* Results. A fit to points gives just the score. */
    float score;                                          /* zncc; NaN if there is none */
    float covariance, window_variance, template_variance; /* per pixel, summed over the planes */
    pxi_means means;
} pxi_hypothesis;

typedef struct pxi_fit {
    pxi_source source;         /* each sample is a cell, in which distances below are measured */
    double side;               /* of a cell, in pixels */
    double origin_x, origin_y; /* the centre of sample (0, 0) */
    pxi_pose_bounds bounds;
    unsigned held;            /* a bit for each freedom that must not move */
    float radius;             /* turns an angle into a typical distance in the template */
    float anchor_u, anchor_v; /* a point well within the mask */
    float drift;              /* the furthest that a centre may move on each axis */
    float precision;          /* a shorter step ends the fit */
    int32_t most_steps;
    bool is_glyph;
} pxi_fit;

/* The template's derivative by each freedom, at (u, v). `aspect` is the stretch, and is negative
 * for a mirror image. */
PXI_INLINE void pxi_derive(pxi_reals u, pxi_reals v, pxi_reals slope_u, pxi_reals slope_v,
                           float aspect, pxi_reals derivatives[PXI_FREEDOMS])
{
    derivatives[PXI_ALONG_U] = slope_u;
    derivatives[PXI_ALONG_V] = slope_v;
    derivatives[PXI_TURN] = pxi_fma(u * aspect, slope_v, v * (-1 / aspect) * slope_u);
    derivatives[PXI_STRETCH] = u * slope_u;
    derivatives[PXI_GROW] = pxi_fma(v, slope_v, derivatives[PXI_STRETCH]);
}

/* A pose's pxi_linear in single precision, which is enough within a template. */
typedef struct pxi_frame {
    float xu, xv, yu, yv;
    float scale, aspect;
} pxi_frame;

PXI_INLINE pxi_frame pxi_frame_of(pxi_pose pose)
{
    const float cosine = cosf((float)pose.angle), sine = sinf((float)pose.angle);
    const float scale = expf((float)pose.log_scale);
    const float stretch = pose.log_stretch == 0 ? 1 : expf((float)pose.log_stretch);
    const float aspect = pose.mirrored ? -stretch : stretch;
    const pxi_frame frame = {cosine * scale * aspect, sine * scale, -sine * scale * aspect,
                             cosine * scale,          scale,        aspect};
    return frame;
}

typedef struct pxi_step {
    float move[PXI_FREEDOMS]; /* in template pixels, radians and logarithms */
    float forecast;           /* of the score after it */
} pxi_step;

/* The pose after `amount` times a move, within the bounds. */
PXI_INLINE pxi_pose pxi_move_pose(const pxi_fit *fit, pxi_pose pose, const pxi_frame *frame,
                                  const float move[PXI_FREEDOMS], float amount)
{
    pose.x -= amount * (frame->xu * move[PXI_ALONG_U] + frame->xv * move[PXI_ALONG_V]);
    pose.y -= amount * (frame->yu * move[PXI_ALONG_U] + frame->yv * move[PXI_ALONG_V]);
    if (!(fit->held >> PXI_TURN & 1))
        pose.angle = pxi_clip(pose.angle + amount * move[PXI_TURN], fit->bounds.angle);
    pose.log_scale = pxi_clip(pose.log_scale - amount * move[PXI_GROW], fit->bounds.log_scale);
    pose.log_stretch =
        pxi_clip(pose.log_stretch - amount * move[PXI_STRETCH], fit->bounds.log_stretch);
    return pose;
}

/* The part of one freedom's move that the bounds allow. */
PXI_INLINE float pxi_allowed_move(const pxi_fit *fit, pxi_pose pose, int freedom, float move)
{
    const double value = freedom == PXI_TURN   ? pose.angle
                         : freedom == PXI_GROW ? pose.log_scale
                                               : pose.log_stretch;
    const pxh_range range = freedom == PXI_TURN   ? fit->bounds.angle
                            : freedom == PXI_GROW ? fit->bounds.log_scale
                                                  : fit->bounds.log_stretch;
    const double sign = freedom == PXI_TURN ? 1 : -1, wanted = value + sign * move;
    const double allowed = pxi_clip(wanted, range);
    return allowed == wanted ? move : (float)(sign * (allowed - value));
}

typedef struct pxi_iteration {
    pxi_pose pose;
    pxi_frame frame; /* of that pose */
    double start_x, start_y;
    float length; /* of the step that led to it */
    int32_t steps;
    bool is_last; /* that step promised next to nothing */
} pxi_iteration;

PXI_INLINE pxi_iteration pxi_start_iteration(pxi_hypothesis *hypothesis)
{
    const pxi_pose pose = hypothesis->pose;
    const pxi_iteration iteration = {pose, pxi_frame_of(pose), pose.x, pose.y, 0, 0, false};
    hypothesis->score = NAN;
    return iteration;
}

typedef enum pxi_verdict { PXI_ACCEPTED, PXI_RETREATED, PXI_FINISHED } pxi_verdict;

/* Takes the score at the iteration's pose. The hypothesis holds the best pose so far, and a step
 * that made it worse is halved. */
PXI_INLINE pxi_verdict pxi_accept(const pxi_fit *fit, float score, pxi_iteration *iteration,
                                  pxi_hypothesis *hypothesis)
{
    iteration->is_last |= iteration->steps++ >= fit->most_steps;
    if (score == score && !(score < hypothesis->score && iteration->length > PXI_TRUSTED_STEP)) {
        hypothesis->pose = iteration->pose;
        hypothesis->score = score;
        return PXI_ACCEPTED;
    }
    iteration->length /= 2;
    if (iteration->is_last || iteration->length <= fmaxf(fit->precision, PXI_TRUSTED_STEP))
        return PXI_FINISHED;
    pxi_pose *far = &iteration->pose;
    far->x = (far->x + hypothesis->pose.x) / 2;
    far->y = (far->y + hypothesis->pose.y) / 2;
    far->angle = (far->angle + hypothesis->pose.angle) / 2;
    far->log_scale = (far->log_scale + hypothesis->pose.log_scale) / 2;
    far->log_stretch = (far->log_stretch + hypothesis->pose.log_stretch) / 2;
    iteration->frame = pxi_frame_of(*far);
    return PXI_RETREATED;
}

/* In cells. */
PXI_INLINE float pxi_step_length(const pxi_fit *fit, float along, float across, float turn,
                                 float growth, float stretch, float scale)
{
    const float radius = fit->radius * scale;
    return sqrtf(along * along + across * across +
                 radius * radius * (turn * turn + growth * growth + stretch * stretch)) /
           (float)fit->side;
}

/* Moves the iteration's pose unless the cutoff is out of reach, and says whether the new pose is
 * worth scoring. */
PXI_INLINE bool pxi_take_step(const pxi_fit *fit, const pxi_step *step,
                              const pxi_hypothesis *hypothesis, pxi_iteration *iteration)
{
    const float *move = step->move;
    const float score = hypothesis->score, gain = step->forecast - score,
                scale = iteration->frame.scale;
    const float slack = PXI_PATIENCE * fabsf(hypothesis->cutoff) / (float)iteration->steps;
    const float wanted = pxi_step_length(fit, scale * move[PXI_ALONG_U], scale * move[PXI_ALONG_V],
                                         move[PXI_TURN], move[PXI_GROW], move[PXI_STRETCH], scale);
    if (score + PXI_OPTIMISM * gain < hypothesis->cutoff - slack || !(wanted < INFINITY))
        return false;
    const pxi_pose from = iteration->pose;
    pxi_pose to = pxi_move_pose(fit, from, &iteration->frame, move,
                                wanted > PXI_LONGEST_STEP ? PXI_LONGEST_STEP / wanted : 1);
    const double drift = fit->drift * fit->side;
    const pxh_range across = {iteration->start_x - drift, iteration->start_x + drift};
    const pxh_range down = {iteration->start_y - drift, iteration->start_y + drift};
    to.x = pxi_clip(to.x, across);
    to.y = pxi_clip(to.y, down);
    iteration->length = pxi_step_length(
        fit, (float)(to.x - from.x), (float)(to.y - from.y), (float)(to.angle - from.angle),
        (float)(to.log_scale - from.log_scale), (float)(to.log_stretch - from.log_stretch), scale);
    iteration->pose = to;
    iteration->is_last = gain < PXI_NEGLIGIBLE_GAIN * (1 - score);
    if (iteration->length < fit->precision ||
        (iteration->is_last && iteration->length < PXI_TRUSTED_STEP))
        return false;
    iteration->frame = pxi_frame_of(to);
    return true;
}

/* The sample nearest to a pose's centre, and the offset from it to the centre. What is measured
 * from there does not depend on where the image was cut. */
typedef struct pxi_centre {
    int64_t x, y;
    float dx, dy;
} pxi_centre;

PXI_INLINE pxi_centre pxi_centre_of(const pxi_fit *fit, pxi_pose pose)
{
    const double x = floor((pose.x - fit->origin_x) / fit->side + 0.5);
    const double y = floor((pose.y - fit->origin_y) / fit->side + 0.5);
    const pxi_centre centre = {(int64_t)x, (int64_t)y,
                               (float)(pose.x - (fit->origin_x + x * fit->side)) / (float)fit->side,
                               (float)(pose.y - (fit->origin_y + y * fit->side)) /
                                   (float)fit->side};
    return centre;
}
