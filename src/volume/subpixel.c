/* A hit's centre to a fraction of a voxel, on the host.
 *
 * Gauss-Newton steps move the window, which cubic convolution resamples, until what is left of it
 * after gain and offset is orthogonal to the template's gradients. An identical window stays put.
 */
#include "core/pool.h"
#include "volume/search.h"

enum {
    MARGIN = 2, /* the cubic reads this far beyond a window that has moved by up to a voxel */
    TAPS = 2 * MARGIN + 1,
    MOST_STEPS = 16,
    BATCH_VOXELS = 1 << 22,
};

#define LEAST_STEP 1e-3

typedef struct refinement {
    const pxi_volume_job *job;
    double *values;                     /* the template less its mean, and 0 outside the mask */
    double *gradients[PXI_AXES];        /* likewise less their means */
    double squares;                     /* of the values */
    double inverse[PXI_AXES][PXI_AXES]; /* of the gradients' Gram matrix */
    pxh_volume_hit *hits;
    pxi_voxels *copies; /* each hit's window, with as much of its margin as the volume has */
} refinement;

static bool counts(const pxi_pattern *pattern, int64_t index)
{
    return !pattern->mask || pattern->mask[index];
}

static double dot(const double *a, const double *b, int64_t count)
{
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Subtracts the mean under the mask, and clears the rest. */
static void centre(const pxi_pattern *pattern, double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += counts(pattern, i) ? values[i] : 0;
    const double mean = sum / (double)pattern->scoring.pixels;
    for (int64_t i = 0; i < count; i++)
        values[i] = counts(pattern, i) ? values[i] - mean : 0;
}

/* By central differences, where both neighbours count. The part along the values goes, since a
 * change of gain would explain it. */
static void take_gradient(const refinement *work, int axis)
{
    const pxi_pattern *pattern = &work->job->templ.pattern;
    const int64_t *size = work->job->size, count = pxi_volume_of(size);
    const int64_t step = pxi_index_of(size, axis == PXI_X, axis == PXI_Y, axis == PXI_Z);
    double *gradient = work->gradients[axis];
    for (int64_t i = 0; i < count; i++) {
        const int64_t along = (uint32_t)i / (uint32_t)step % (uint32_t)size[axis];
        const bool is_inside = along > 0 && along < size[axis] - 1 && counts(pattern, i - step) &&
                               counts(pattern, i + step);
        gradient[i] = is_inside ? (work->values[i + step] - work->values[i - step]) / 2 : 0;
    }
    centre(pattern, gradient, count);
    const double share = dot(gradient, work->values, count) / work->squares;
    for (int64_t i = 0; i < count; i++)
        gradient[i] -= share * work->values[i];
}

/* A little damping leaves the centre alone in any direction along which the template is constant.
 */
static void invert_gram_matrix(refinement *work)
{
    double gram[PXI_AXES][PXI_AXES];
    for (int i = 0; i < PXI_AXES; i++)
        for (int j = 0; j < PXI_AXES; j++)
            gram[i][j] =
                dot(work->gradients[i], work->gradients[j], pxi_volume_of(work->job->size)) /
                    work->squares +
                (i == j ? 1e-6 : 0);
    double cofactors[PXI_AXES][PXI_AXES];
    for (int i = 0; i < PXI_AXES; i++)
        for (int j = 0; j < PXI_AXES; j++)
            cofactors[i][j] = gram[(i + 1) % 3][(j + 1) % 3] * gram[(i + 2) % 3][(j + 2) % 3] -
                              gram[(i + 1) % 3][(j + 2) % 3] * gram[(i + 2) % 3][(j + 1) % 3];
    const double determinant = dot(gram[0], cofactors[0], PXI_AXES);
    for (int i = 0; i < PXI_AXES; i++)
        for (int j = 0; j < PXI_AXES; j++)
            work->inverse[i][j] = cofactors[i][j] / determinant;
}

static pxh_status prepare(refinement *work)
{
    const pxi_pattern *pattern = &work->job->templ.pattern;
    const int64_t count = pxi_volume_of(work->job->size);
    PXI_TAKE(work->values, &work->job->context->scratch, (1 + PXI_AXES) * count);
    for (int64_t i = 0; i < count; i++)
        work->values[i] =
            pxi_sample(pattern->pixels.data, i, pattern->pixels.type) * pattern->scoring.scale -
            pattern->scoring.pivot[0];
    centre(pattern, work->values, count);
    work->squares = dot(work->values, work->values, count);
    for (int axis = 0; axis < PXI_AXES; axis++) {
        work->gradients[axis] = work->values + (1 + axis) * count;
        take_gradient(work, axis);
    }
    invert_gram_matrix(work);
    return PXH_OK;
}

/* Keys's kernel. */
static double cubic(double distance)
{
    const double t = fabs(distance);
    return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((2.5 - 0.5 * t) * t - 4) * t + 2 : 0;
}

/* Resamples along one axis, which loses its margin. `size` is updated. */
static void shift_along(const double *restrict from, int64_t size[PXI_AXES], int axis,
                        double offset, double *restrict to)
{
    const int64_t step = pxi_index_of(size, axis == PXI_X, axis == PXI_Y, axis == PXI_Z);
    const int64_t lines = pxi_volume_of(size) / (step * size[axis]), pitch = step * size[axis];
    double weights[TAPS];
    for (int tap = 0; tap < TAPS; tap++)
        weights[tap] = cubic(tap - MARGIN - offset);
    size[axis] -= TAPS - 1;
    const int64_t length = step * size[axis];
    for (int64_t line = 0; line < lines; line++, from += pitch, to += length) {
        for (int64_t i = 0; i < length; i++) {
            double sum = 0;
            for (int tap = 0; tap < TAPS; tap++)
                sum += weights[tap] * from[i + tap * step];
            to[i] = sum;
        }
    }
}

/* Reads the window and its margin, about its first voxel. The volume's edge is repeated, and what
 * is not finite reads as that voxel. */
static void read_window(const refinement *work, int64_t number, const int64_t padded[PXI_AXES],
                        double *values)
{
    const pxi_pattern *pattern = &work->job->templ.pattern;
    const pxh_volume_hit *hit = &work->hits[number];
    const pxi_voxels *copy = &work->copies[number];
    const int64_t lead[] = {pxi_min(hit->x, MARGIN), pxi_min(hit->y, MARGIN),
                            pxi_min(hit->z, MARGIN)};
    int64_t first[PXI_AXES];
    pxi_place_of(work->job->size, (int32_t)pattern->first_pixel, first);
    const double pivot =
        pxi_sample(pxi_voxel_at(copy, first[PXI_X] + lead[PXI_X], first[PXI_Y] + lead[PXI_Y],
                                first[PXI_Z] + lead[PXI_Z]),
                   0, copy->type);
    for (int32_t i = 0; i < pxi_volume_of(padded); i++) {
        int64_t at[PXI_AXES];
        pxi_place_of(padded, i, at);
        for (int axis = 0; axis < PXI_AXES; axis++)
            at[axis] = pxi_max(0, pxi_min(at[axis] - MARGIN + lead[axis], copy->size[axis] - 1));
        const double value =
            pxi_sample(pxi_voxel_at(copy, at[PXI_X], at[PXI_Y], at[PXI_Z]), 0, copy->type) - pivot;
        values[i] = isfinite(value) ? value * pattern->scoring.scale : 0;
    }
}

/* Returns whether a further step is worth taking. Values and gradients sum to 0, so the window's
 * mean drops out. */
static bool take_step(const refinement *work, const double *window, double offset[PXI_AXES])
{
    const int64_t count = pxi_volume_of(work->job->size);
    const double gain = dot(window, work->values, count);
    double slopes[PXI_AXES], longest = 0;
    for (int axis = 0; axis < PXI_AXES; axis++)
        slopes[axis] = dot(window, work->gradients[axis], count) / gain;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const double step = dot(work->inverse[axis], slopes, PXI_AXES);
        if (!(gain > 0 && isfinite(step)))
            return false;
        const double moved = fmax(-1, fmin(1, offset[axis] - step));
        longest = fmax(longest, fabs(moved - offset[axis]));
        offset[axis] = moved;
    }
    return longest >= LEAST_STEP;
}

static pxh_status refine_hit(void *argument, int64_t number, const pxi_worker *worker)
{
    const refinement *work = argument;
    pxh_volume_hit *hit = &work->hits[number];
    int64_t padded[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++)
        padded[axis] = work->job->size[axis] + TAPS - 1;
    const int64_t count = pxi_volume_of(padded);
    double *values = NULL, offset[PXI_AXES] = {0};
    PXI_TAKE(values, worker->scratch, 3 * count);
    read_window(work, number, padded, values);
    bool goes_on = hit->difference > 0;
    for (int step = 0; step < MOST_STEPS && goes_on; step++) {
        int64_t size[] = {padded[PXI_X], padded[PXI_Y], padded[PXI_Z]};
        shift_along(values, size, PXI_Z, offset[PXI_Z], values + count);
        shift_along(values + count, size, PXI_Y, offset[PXI_Y], values + 2 * count);
        shift_along(values + 2 * count, size, PXI_X, offset[PXI_X], values + count);
        goes_on = take_step(work, values + count, offset);
        PXI_TRY(pxi_check_in(worker));
    }
    for (int axis = 0; axis < PXI_AXES; axis++)
        hit->center[axis] += offset[axis];
    return PXH_OK;
}

static pxh_status copy_window(const pxi_volume_job *job, const pxh_volume_hit *hit,
                              pxi_voxels *copy)
{
    int64_t start[] = {hit->x, hit->y, hit->z}, size[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const int64_t end = pxi_min(start[axis] + job->size[axis] + MARGIN, job->volume.size[axis]);
        start[axis] = pxi_max(0, start[axis] - MARGIN);
        size[axis] = end - start[axis];
    }
    const pxi_voxels view = pxi_crop_voxels(&job->volume, start, size);
    PXI_TRY(pxi_scratch_voxels(job->context, PXH_MEMORY_HOST, size, view.type, copy));
    return pxi_copy_voxels(job->context, &view, copy);
}

pxh_status pxi_refine_volume_hits(const pxi_volume_job *job, const pxh_volume_hits *hits)
{
    enum { MOST_HITS = 64, NANOSECONDS_PER_VOXEL = 20 };
    pxi_voxels copies[MOST_HITS];
    refinement work = {.job = job, .copies = copies};
    const int64_t count = (int64_t)hits->count, voxels = pxi_volume_of(job->size);
    if (count == 0 || job->templ.pattern.scoring.variance == 0)
        return PXH_OK;
    PXI_TRY(prepare(&work));
    const pxi_marks marks = pxi_mark_scratch(job->context);
    const int64_t most = pxi_min(MOST_HITS, pxi_divide_up(BATCH_VOXELS, voxels));
    for (int64_t first = 0; first < count; first += most) {
        const int64_t batch = pxi_min(most, count - first);
        work.hits = hits->items + first;
        for (int64_t i = 0; i < batch; i++)
            PXI_TRY(copy_window(job, &work.hits[i], &copies[i]));
        PXI_TRY(pxi_parallel(job->context, batch, (double)(batch * voxels * NANOSECONDS_PER_VOXEL),
                             refine_hit, &work));
        pxi_release_scratch(marks);
        PXI_TRY(pxi_poll_interrupt(job->context));
    }
    return PXH_OK;
}
