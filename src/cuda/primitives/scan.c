/* Row scans. With rows enough to fill the card, each element is read and written once. Otherwise
 * rows are cut into segments, whose totals are found and scanned first. */
#include "cuda/kernels/scan.h"

#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_scan;

enum { MIN_STEPS_PER_SEGMENT = 4, MAX_UNCUT_STEPS = 16, SECTOR_LINES_BITS = 2 };

static int choose_group_bits(const pxh_image *input)
{
    const int bits = pxi_bits_to_hold(pxi_divide_up(input->width, PXI_SCAN_LANE_STEP), 5);
    /* If lines lie side by side in memory, a warp takes several, to use whole sectors. */
    if (pxi_is_column_major(input) || input->channels > 1)
        return (int)pxi_min(bits, 5 - SECTOR_LINES_BITS);
    return (int)pxi_max(bits, pxi_bits_to_hold(input->width / 2, 2));
}

/* `totals_kernel` scans what `kernel` sums to, which has `type`. */
static pxh_status scan(pxh_context *context, const char *kernel, const char *totals_kernel,
                       pxh_type type, pxi_scan_arguments job)
{
    const int64_t lines = job.input.height * job.input.channels;
    job.group_bits = choose_group_bits(&job.input);
    const int64_t step = (int64_t)PXI_SCAN_LANE_STEP << job.group_bits;
    const int64_t threads = lines << job.group_bits;
    int64_t steps = pxi_divide_up(job.input.width, step);
    if (2 * threads < pxi_enough_threads(context) && steps > MAX_UNCUT_STEPS)
        steps = pxi_max(MIN_STEPS_PER_SEGMENT, steps * threads / (4 * pxi_enough_threads(context)));
    job.segment_length = steps * step;
    job.segments = pxi_divide_up(job.input.width, job.segment_length);
    const pxi_cuda_grid grid = pxi_grid_of(threads * job.segments, PXI_SCAN_THREADS);
    if (job.segments > 1) {
        pxh_image totals;
        PXI_TRY(pxi_cuda_scratch_image(context, job.segments, lines, 1, type, &totals));
        job.totals = totals.data;
        pxi_scan_arguments rehearsal = job;
        rehearsal.output.data = NULL;
        PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_scan, kernel, grid, &rehearsal));
        PXI_TRY(scan(context, totals_kernel, totals_kernel, type,
                     (pxi_scan_arguments){.input = totals, .output = totals}));
    }
    return pxi_cuda_launch(context, &pxi_cuda_module_scan, kernel, grid, &job);
}

pxh_status pxi_cuda_row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums)
{
    const char *kernel = sums->type == PXH_FLOAT64 ? "scan_reals" : "scan_integers";
    return scan(context, kernel, kernel, sums->type,
                (pxi_scan_arguments){.input = *image, .output = *sums});
}

pxh_status pxi_cuda_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                                double start_imaginary, const pxh_image *phasors)
{
    const bool is_plain = choose_group_bits(phase) == 5 && phase->pixel_stride == sizeof(float) &&
                          phasors->pixel_stride == 2 * sizeof(float);
    return scan(context,
                phase->type == PXH_FLOAT64 ? "scan_double_angles"
                : is_plain                 ? "scan_plain_angles"
                                           : "scan_single_angles",
                "scan_turns", PXH_UINT64,
                (pxi_scan_arguments){.input = *phase,
                                     .output = *phasors,
                                     .start_real = start_real,
                                     .start_imaginary = start_imaginary});
}
