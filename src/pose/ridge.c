#include "pose/ridge.h"

#include "pose/climb.h"

#define LOOSE_ERROR 0.5 /* a ridge ends where the error has grown by this share */
#define SPACING 1.3     /* between starts, in samples */
#define NOTABLE_LOSS 0.02F
#define SEVERE_LOSS 0.2F /* after it, every direction gets a start */
#define NOTABLE_GAIN 0.002F

enum {
    USUAL_RIDGES = 2,
    STARTS_EACH_WAY = 3,
    MOST_STARTS = PXI_FREEDOMS * 2 * STARTS_EACH_WAY,
    BATCH = 1024
};

typedef double matrix[PXI_FREEDOMS][PXI_FREEDOMS];

/* The covariance of a pose's freedoms, in template pixels at the typical radius, at which the error
 * grows by LOOSE_ERROR. It is 0 for those that are held. */
static void find_looseness(const pxi_model *model, const pxi_trial *trial, matrix loose)
{
    const double radius = model->radius;
    const double error = LOOSE_ERROR * (1.001 / (trial->score * trial->score) - 1);
    const double units[] = {1, 1, model->angle.low < model->angle.high ? 1 / radius : 0,
                            model->log_scale.low < model->log_scale.high ? 1 / radius : 0};
    for (int i = 0; i < PXI_FREEDOMS; i++) {
        for (int j = 0; j <= i; j++)
            loose[i][j] = loose[j][i] = units[i] * units[j] * trial->curvature[pxi_moment(j, i)];
        loose[i][i] += 1e-4 * (trial->curvature[0] + trial->curvature[2]) + 1e-30;
    }
    for (int k = 0; k < PXI_FREEDOMS; k++) {
        const double inverse = 1 / loose[k][k];
        loose[k][k] = 1;
        for (int j = 0; j < PXI_FREEDOMS; j++)
            loose[k][j] *= inverse;
        for (int i = 0; i < PXI_FREEDOMS; i++) {
            const double factor = i == k ? 0 : loose[i][k];
            loose[i][k] -= factor;
            for (int j = 0; j < PXI_FREEDOMS; j++)
                loose[i][j] -= factor * loose[k][j];
        }
    }
    for (int i = 0; i < PXI_FREEDOMS; i++)
        for (int j = 0; j < PXI_FREEDOMS; j++)
            loose[i][j] *= units[i] > 0 && units[j] > 0 ? error : 0;
}

/* Takes out the loosest freedom with those that follow it, and gives that ridge's half length. */
static double take_ridge(matrix loose, double ridge[PXI_FREEDOMS])
{
    int loosest = 0;
    for (int i = 1; i < PXI_FREEDOMS; i++)
        loosest = loose[i][i] > loose[loosest][loosest] ? i : loosest;
    const double deviation = sqrt(fmax(loose[loosest][loosest], 1e-30));
    double squares = 0;
    for (int i = 0; i < PXI_FREEDOMS; i++) {
        ridge[i] = loose[i][loosest] / deviation;
        squares += ridge[i] * ridge[i];
    }
    for (int i = 0; i < PXI_FREEDOMS; i++)
        for (int j = 0; j < PXI_FREEDOMS; j++)
            loose[i][j] -= ridge[i] * ridge[j];
    return sqrt(squares);
}

/* Writes trials along the ridges of `former`, the trial as it entered the stage. */
static size_t list_starts(const pxi_model *model, const pxi_fit *fit, const pxi_trial *former,
                          bool is_severe, pxi_trial *starts)
{
    const double spacing = SPACING * (double)fit->side * exp(-former->pose.log_scale);
    size_t count = 0;
    matrix loose;
    find_looseness(model, former, loose);
    for (int number = 0; number < (is_severe ? PXI_FREEDOMS : USUAL_RIDGES); number++) {
        double ridge[PXI_FREEDOMS];
        const double length = take_ridge(loose, ridge);
        const double tried_length = is_severe && length > 1e-9 ? fmax(length, spacing) : length;
        ridge[PXI_TURN] /= model->radius;
        ridge[PXI_GROW] /= model->radius;
        for (int i = -STARTS_EACH_WAY; i <= STARTS_EACH_WAY; i++) {
            if (i == 0 || !((fabs((double)i) - 0.4) * spacing < tried_length))
                continue;
            starts[count] = *former;
            starts[count++].pose = pxi_move_pose(fit, former->pose, ridge, i * spacing / length);
        }
    }
    return count;
}

typedef struct retries {
    pxi_trial *formers, *starts;
    size_t *owners, *start_owners; /* the numbers of their trials */
} retries;

static pxh_status fit_batch(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                            double bar, const retries *room, pxi_trial *trials, size_t count)
{
    const pxi_pose_backend *backend = PXI_BACKEND(context, pose);
    size_t promising = 0, starts = 0;
    for (size_t i = 0; i < count; i++)
        if (trials[i].may_retry && trials[i].score >= bar) {
            room->formers[promising] = trials[i];
            room->owners[promising++] = i;
        }
    PXI_TRY(backend->fit(context, templ, fit, trials, count));
    for (size_t i = 0; i < promising; i++) {
        const float loss = room->formers[i].score - trials[room->owners[i]].score;
        if (!(loss > NOTABLE_LOSS))
            continue;
        size_t added = list_starts(pxi_pose_model(templ), fit, &room->formers[i],
                                   loss > SEVERE_LOSS, room->starts + starts);
        while (added-- > 0)
            room->start_owners[starts++] = room->owners[i];
    }
    if (starts > 0)
        PXI_TRY(backend->fit(context, templ, fit, room->starts, starts));
    for (size_t i = 0; i < starts; i++) {
        pxi_trial *trial = &trials[room->start_owners[i]];
        if (room->starts[i].score > trial->score + NOTABLE_GAIN)
            *trial = room->starts[i];
    }
    return PXH_OK;
}

pxh_status pxi_fit_along_ridges(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                                double bar, pxi_trial *trials, size_t count)
{
    const size_t mark = context->scratch.used;
    retries room;
    PXI_TAKE(room.formers, &context->scratch, BATCH);
    PXI_TAKE(room.owners, &context->scratch, BATCH);
    PXI_TAKE(room.starts, &context->scratch, BATCH * MOST_STARTS);
    PXI_TAKE(room.start_owners, &context->scratch, BATCH * MOST_STARTS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (size_t promising = 0; end < count && promising < BATCH; end++)
            promising += trials[end].may_retry && trials[end].score >= bar;
        PXI_TRY(fit_batch(context, templ, fit, bar, &room, trials + first, end - first));
    }
    context->scratch.used = mark;
    return PXH_OK;
}
