/* The size of the dense engine's blocks: the least work that keeps its grids within the device's
 * budget. A large template has a budget in proportion to its size. */
#include "volume/job.h"

/* Longer transforms leave the cache, and save little overlap. */
enum { LONG_TRANSFORM = 288 };

/* A grid of this many points for each of the template's voxels gives blocks of about two thirds of
 * its side. Smaller ones are mostly overlap. */
enum { POINTS_PER_VOXEL = 4 };

/* The least length that the transforms take and that is no shorter than this. */
static int64_t fft_length(int64_t least)
{
    int64_t best = INT64_MAX;
    for (int64_t fives = 8; fives <= 8 * 25; fives *= 5) {
        for (int64_t threes = fives; threes <= fives * 27; threes *= 3) {
            int64_t length = threes;
            while (length < least)
                length *= 2;
            best = pxi_min(best, length);
        }
    }
    return best;
}

/* One way to cut an axis. */
typedef struct cut {
    int64_t block, grid, count;
} cut;

enum { MOST_CUTS = 24 };

static cut cut_axis(const pxi_volume_job *job, int axis, int64_t positions, int64_t border,
                    int64_t most)
{
    const int64_t block = pxi_piece_length(positions, most);
    const int64_t scored = pxi_min(block + 2 * border, job->positions.size[axis]);
    const int64_t margin = job->size[axis] - 1, overlap = job->device->halves_overlap ? margin : 0;
    const int64_t read =
        axis == PXI_X ? pxi_divide_up(scored + margin + overlap, 2) : scored + margin;
    return (cut){block, axis == PXI_Z && scored == 1 ? read : fft_length(read),
                 pxi_divide_up(positions, block)};
}

/* From the longest blocks that are worth having, down to a quarter of the template's side. */
static int list_cuts(const pxi_volume_job *job, int axis, int64_t positions, int64_t border,
                     cut cuts[MOST_CUTS])
{
    const int64_t side = job->size[axis], halves = axis == PXI_X ? 2 : 1;
    int64_t most = pxi_min(positions, halves * pxi_max(LONG_TRANSFORM - side + 1, 2 * side));
    int count = 0;
    do {
        cuts[count] = cut_axis(job, axis, positions, border, most);
        most = pxi_min(cuts[count++].block - 1, most * 7 / 8);
    } while (count < MOST_CUTS && most > side / 4);
    return count;
}

pxi_volume_plan pxi_plan_volume(const pxi_volume_job *job, const int64_t positions[PXI_AXES],
                                int64_t border)
{
    /* A mask has its sums transformed too. Only a block with unusable voxels needs the last. */
    const double grids = job->templ.pattern.mask ? PXI_VOLUME_SUMS - 1 : 1;
    const double most_points = fmax((double)job->device->grid_bytes / (2 * sizeof(double)) / grids,
                                    POINTS_PER_VOXEL * (double)pxi_volume_of(job->size));
    cut cuts[PXI_AXES][MOST_CUTS];
    int64_t counts[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++)
        counts[axis] = list_cuts(job, axis, positions[axis], border, cuts[axis]);

    pxi_volume_plan plan = {0};
    double least_excess = INFINITY, least_work = INFINITY;
    for (int32_t choice = 0; choice < pxi_volume_of(counts); choice++) {
        int64_t chosen[PXI_AXES];
        pxi_place_of(counts, choice, chosen);
        const cut x = cuts[PXI_X][chosen[PXI_X]], y = cuts[PXI_Y][chosen[PXI_Y]];
        const cut z = cuts[PXI_Z][chosen[PXI_Z]];
        const double area = (double)(x.grid * y.grid), points = area * (double)z.grid;
        const double excess = fmax(0, points - most_points);
        const double work = points * (double)x.count * (double)y.count * (double)z.count +
                            area * (double)job->size[PXI_Z];
        if (excess < least_excess || (excess == least_excess && work < least_work)) {
            least_excess = excess;
            least_work = work;
            plan = (pxi_volume_plan){{x.block, y.block, z.block},
                                     {x.grid, y.grid, z.grid},
                                     points * grids * job->device->point_cost};
        }
    }
    return plan;
}

double pxi_volume_window_cost(const pxi_volume_job *job)
{
    /* In voxels: the formula, and the start of each row. Wider types cost more than bytes. */
    enum { FORMULA = 512, ROW = 32, WIDE = 4 };
    const int64_t row = job->size[PXI_X] * (job->volume.type == PXH_UINT8 ? 1 : WIDE) + ROW;
    return job->device->voxel_cost * (double)(FORMULA + row * job->size[PXI_Y] * job->size[PXI_Z]);
}

double pxi_volume_dense_cost(const pxi_volume_job *job, int64_t positions)
{
    return job->plan.pass_cost * (double)positions / (double)pxi_volume_of(job->plan.block);
}
