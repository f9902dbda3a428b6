#include "pose/refine/ridge.h"

#include "pose/refine/gauss_newton.h"

#define LOOSE_ERROR 0.5 /* a ridge ends where the error has grown by this share */
#define SPACING 1.3     /* between starts, in samples */

enum { USUAL_RIDGES = 2 };

typedef double matrix[PXI_FREEDOMS][PXI_FREEDOMS];

/* The covariance of a pose's freedoms, in template pixels at the typical radius, at which the error
 * grows by LOOSE_ERROR. It is 0 for those that are held. */
static void find_looseness(const pxi_model *model, const pxi_hypothesis *hypothesis, matrix loose)
{
    const double radius = model->radius;
    const double error = LOOSE_ERROR * (1.001 / (hypothesis->score * hypothesis->score) - 1);
    const double units[] = {1, 1, model->angle.low < model->angle.high ? 1 / radius : 0,
                            model->log_scale.low < model->log_scale.high ? 1 / radius : 0};
    for (int i = 0; i < PXI_FREEDOMS; i++) {
        for (int j = 0; j <= i; j++)
            loose[i][j] = loose[j][i] =
                units[i] * units[j] * hypothesis->curvature[pxi_moment(j, i)];
        loose[i][i] += 1e-4 * (hypothesis->curvature[0] + hypothesis->curvature[2]) + 1e-30;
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

size_t pxi_list_ridge_starts(const pxi_model *model, const pxi_fit *fit,
                             const pxi_hypothesis *former, bool tries_all, pxi_hypothesis *starts)
{
    const double spacing = SPACING * (double)fit->side * exp(-former->pose.log_scale);
    size_t count = 0;
    matrix loose;
    find_looseness(model, former, loose);
    for (int number = 0; number < (tries_all ? PXI_FREEDOMS : USUAL_RIDGES); number++) {
        double ridge[PXI_FREEDOMS];
        const double length = take_ridge(loose, ridge);
        const double tried_length = tries_all && length > 1e-9 ? fmax(length, spacing) : length;
        ridge[PXI_TURN] /= model->radius;
        ridge[PXI_GROW] /= model->radius;
        for (int i = -PXI_STARTS_EACH_WAY; i <= PXI_STARTS_EACH_WAY; i++) {
            if (i == 0 || !((fabs((double)i) - 0.4) * spacing < tried_length))
                continue;
            starts[count] = *former;
            starts[count++].pose = pxi_move_pose(fit, former->pose, ridge, i * spacing / length);
        }
    }
    return count;
}
