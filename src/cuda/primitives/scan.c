/* Row scans. With rows enough to fill the card, each element is read and written once. Otherwise
 * rows are cut into segments, whose totals are found and scanned first. */
#include "cuda/primitives/kernels/scan.h"

#include <stdio.h>

#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_scan;

enum { MIN_STEPS_PER_SEGMENT = 4, MAX_UNCUT_STEPS = 16 };

static pxh_status launch(pxh_context *context, const char *kind, const char *variant,
                         int64_t threads, const pxi_row_scan_arguments *job)
{
    char name[40];
    snprintf(name, sizeof name, "scan_%s%s", kind, variant);
    return pxi_cuda_launch(context, &pxi_cuda_module_scan, name,
                           pxi_grid_of(threads, PXI_SCAN_THREADS), job);
}

static bool has_plain_angles(const pxi_row_scan_arguments *job)
{
    return job->output.type == PXH_COMPLEX64 && job->group_bits == 5 &&
           job->input.pixel_stride == sizeof(float) &&
           job->output.pixel_stride == 2 * sizeof(float);
}

/* `totals_kind` scans what `kind` sums to, which has `type`. */
static pxh_status scan(pxh_context *context, const char *kind, const char *totals_kind,
                       pxh_type type, pxi_row_scan_arguments job)
{
    const bool lines_are_adjacent = pxi_is_column_major(&job.input) || job.input.channels > 1;
    if (job.input.width <= (lines_are_adjacent ? 16 : 64)) {
        job.group_bits = pxi_bits_to_hold(pxi_divide_up(job.input.width, 2), 5);
        const int64_t groups = pxi_divide_up(job.input.height, PXI_SCAN_PAIRS) * job.input.channels;
        return launch(context, kind, "_short", groups << job.group_bits, &job);
    }
    const int64_t lines = job.input.height * job.input.channels;
    /* If lines lie side by side in memory, a warp takes several, to use whole sectors. */
    job.group_bits = pxi_bits_to_hold(pxi_divide_up(job.input.width, PXI_SCAN_LANE_STEP),
                                      lines_are_adjacent ? 3 : 5);
    const int64_t step = (int64_t)PXI_SCAN_LANE_STEP << job.group_bits;
    const int64_t threads = lines << job.group_bits;
    int64_t steps = pxi_divide_up(job.input.width, step);
    if (2 * threads < pxi_enough_threads(context) && steps > MAX_UNCUT_STEPS)
        steps = pxi_max(MIN_STEPS_PER_SEGMENT, steps * threads / (4 * pxi_enough_threads(context)));
    job.segment_length = steps * step;
    job.segments = pxi_divide_up(job.input.width, job.segment_length);
    const char *variant = has_plain_angles(&job) ? "_plain" : "";
    if (job.segments > 1) {
        pxh_image totals;
        PXI_TRY(pxi_cuda_scratch_image(context, job.segments, lines, 1, type, &totals));
        job.totals = totals.data;
        pxi_row_scan_arguments rehearsal = job;
        rehearsal.output.data = NULL;
        PXI_TRY(launch(context, kind, variant, threads * job.segments, &rehearsal));
        PXI_TRY(scan(context, totals_kind, totals_kind, type,
                     (pxi_row_scan_arguments){.input = totals, .output = totals}));
    }
    return launch(context, kind, variant, threads * job.segments, &job);
}

pxh_status pxi_cuda_row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums)
{
    const char *kind = sums->type == PXH_FLOAT64 ? "reals" : "integers";
    return scan(context, kind, kind, sums->type,
                (pxi_row_scan_arguments){.input = *image, .output = *sums});
}

pxh_status pxi_cuda_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                                double start_imaginary, const pxh_image *phasors)
{
    return scan(context, phase->type == PXH_FLOAT32 ? "single_angles" : "double_angles", "turns",
                PXH_UINT64,
                (pxi_row_scan_arguments){.input = *phase,
                                         .output = *phasors,
                                         .start_real = start_real,
                                         .start_imaginary = start_imaginary});
}
