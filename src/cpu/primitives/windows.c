/* Window features and their distances; primitives/window_sums.h has the method.
 *
 * A job takes the positions of some anchor rows, in a strip of columns. Sums from an anchor upward
 * are needed in the opposite order to that in which they arise. So only every GROUP-th is kept, and
 * the rest are formed again a group at a time, which keeps a tall window's sums in cache. */
#include "core/image.h"
#include "core/pool.h"
#include "cpu/primitives/kernels/features.h"
#include "cpu/primitives/kernels/widen.h"
#include "cpu/primitives/operations.h"

enum {
    GROUP = 16,
    MIN_STRIP = 512,
    WINDOWS_PER_STRIP = 8,
    JOB_POSITIONS = 1 << 15,
    NANOSECONDS_PER_SAMPLE = 4,
};

typedef struct task {
    const pxh_image *image, *output;
    const pxi_window *window;
    const pxi_target *target;
    pxi_isa isa;
    int64_t strip_width, strips, anchors, anchors_per_job;
} task;

typedef struct strip {
    const task *work;
    const pxi_features_kernels *kernels;
    pxh_image pixels, output;
    pxi_window window;
    int64_t samples, row; /* in a row of pixels, and doubles in a row of columns */
    double *values, *pivots, *kept, *group, *lower, *sums, *results;
} strip;

static void read_row(const strip *at, int64_t y, double *values)
{
    const pxh_image row = pxi_crop(&at->pixels, pxi_rect(0, y, at->pixels.width, 1));
    PXI_KERNELS(at->work->isa, widen)->widen(&row, PXH_FLOAT64, values);
}

static void add_row(const strip *at, const double *from, int64_t y, int64_t anchor, double *to)
{
    read_row(at, y, at->values);
    at->kernels->add_row(from, at->values, at->pivots, at->samples, (double)(y - anchor), to);
}

static void store_distances(const strip *at, const pxh_image *row)
{
    const double if_undefined = at->work->target->if_undefined;
    for (int64_t x = 0; x < row->width; x++)
        at->results[x] = isnan(at->results[x]) ? if_undefined : at->results[x];
    if (row->type == PXH_FLOAT64) {
        pxi_store_tile(at->work->isa, at->results, row);
        return;
    }
    float *singles = (float *)(at->results + row->width);
    for (int64_t x = 0; x < row->width; x++)
        singles[x] = (float)at->results[x];
    pxi_store_tile(at->work->isa, singles, row);
}

static void finish_row(const strip *at, const double *columns, int64_t y)
{
    const pxh_image row = pxi_crop(&at->output, pxi_rect(0, y, at->output.width, 1));
    const pxi_target *target = at->work->target;
    if (target)
        memset(at->results, 0, (size_t)row.width * sizeof *at->results);
    for (int64_t channel = 0; channel < at->pixels.channels; channel++) {
        at->kernels->slide(&at->window, columns + channel, at->pivots + channel, at->samples,
                           at->pixels.channels, row.width, at->sums);
        if (target) {
            at->kernels->to_distances(&at->window, target, (int)channel, at->sums, row.width,
                                      at->results);
            continue;
        }
        const pxh_image four = pxi_channels(&row, channel * PXI_FEATURE_COUNT, PXI_FEATURE_COUNT);
        const bool is_direct = pxi_rows_are_contiguous(&four) && pxi_image_is_aligned(&four);
        at->kernels->to_features(&at->window, at->sums, row.width,
                                 is_direct ? four.data : at->results);
        if (!is_direct)
            pxi_store_tile(at->work->isa, at->results, &four);
    }
    if (target)
        store_distances(at, &row);
}

/* Group g holds rows anchor - g * GROUP and up; kept row g sums all the rows below those. */
static void keep_upper_sums(const strip *at, int64_t anchor, int64_t groups)
{
    memset(at->kept, 0, (size_t)at->row * sizeof *at->kept);
    for (int64_t up = 0; up < (groups - 1) * GROUP; up++) {
        double *to = at->kept + (up / GROUP + 1) * at->row;
        add_row(at, up % GROUP ? to : to - at->row, anchor - up, anchor, to);
    }
}

static pxh_status run_anchor(const strip *at, int64_t anchor, const pxi_worker *worker)
{
    const int64_t height = at->window.height;
    const int64_t first = pxi_max(0, anchor - height + 1);
    const int64_t end = pxi_min(anchor + 1, at->output.height);
    const int64_t groups = (anchor - first) / GROUP + 1;
    read_row(at, anchor, at->pivots);
    keep_upper_sums(at, anchor, groups);
    memset(at->lower, 0, (size_t)at->row * sizeof *at->lower);
    int64_t last = anchor; /* the last row in `lower` */
    for (int64_t y = first; y < end;) {
        const int64_t group = (anchor - y) / GROUP, bottom = anchor - group * GROUP;
        for (int64_t up = 0; up <= bottom - y; up++)
            add_row(at, up ? at->group + (up - 1) * at->row : at->kept + group * at->row,
                    bottom - up, anchor, at->group + up * at->row);
        for (; y <= bottom && y < end; y++) {
            while (last < y + height - 1)
                add_row(at, at->lower, ++last, anchor, at->lower);
            double *columns = at->group + (bottom - y) * at->row;
            at->kernels->join_rows(columns, at->lower, at->samples,
                                   (double)(y + last - 2 * anchor) / 2);
            finish_row(at, columns, y);
        }
        if (groups > 1)
            PXI_TRY(pxi_check_in(worker));
    }
    return PXH_OK;
}

static pxh_status run_job(void *argument, int64_t job, const pxi_worker *worker)
{
    const task *work = argument;
    const int64_t x = job % work->strips * work->strip_width, height = work->window->height;
    const int64_t width = pxi_min(work->strip_width, work->output->width - x);
    strip at = {.work = work,
                .kernels = PXI_KERNELS(work->isa, features),
                .pixels = pxi_crop(work->image, pxi_rect(x, 0, width + work->window->width - 1,
                                                         work->image->height)),
                .output = pxi_crop(work->output, pxi_rect(x, 0, width, work->output->height)),
                .window = *work->window};
    at.window.origin_x += x;
    at.samples = at.pixels.width * at.pixels.channels;
    at.row = PXI_COLUMN_PLANES * at.samples;
    PXI_TAKE(at.values, worker->scratch, at.samples);
    PXI_TAKE(at.pivots, worker->scratch, at.samples);
    PXI_TAKE(at.kept, worker->scratch, at.row * pxi_divide_up(height, GROUP));
    PXI_TAKE(at.group, worker->scratch, at.row * pxi_min(height, GROUP));
    PXI_TAKE(at.lower, worker->scratch, at.row);
    PXI_TAKE(at.sums, worker->scratch, PXI_SUMS_PLANES * width);
    PXI_TAKE(at.results, worker->scratch, PXI_FEATURE_COUNT * width);
    const int64_t first = job / work->strips * work->anchors_per_job;
    for (int64_t i = first; i < pxi_min(work->anchors, first + work->anchors_per_job); i++)
        PXI_TRY(run_anchor(&at, pxi_anchor(i, height, at.window.origin_y), worker));
    return PXH_OK;
}

pxh_status pxi_cpu_windows(pxh_context *context, const pxh_image *image, const pxi_window *window,
                           const pxi_target *target, const pxh_image *output)
{
    task work = {
        .image = image, .output = output, .window = window, .target = target, .isa = context->isa};
    work.strips =
        pxi_divide_up(output->width, pxi_max(MIN_STRIP, WINDOWS_PER_STRIP * window->width));
    work.strip_width = pxi_divide_up(output->width, work.strips);
    work.strips = pxi_divide_up(output->width, work.strip_width);
    work.anchors = pxi_anchor_count(output->height, window->height, window->origin_y);
    work.anchors_per_job = pxi_divide_up(JOB_POSITIONS, work.strip_width * window->height);
    const double samples = (double)(image->width * image->height * image->channels);
    return pxi_parallel(context, work.strips * pxi_divide_up(work.anchors, work.anchors_per_job),
                        samples * NANOSECONDS_PER_SAMPLE, run_job, &work);
}
