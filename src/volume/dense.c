/* Scoring every position of a block: which passes to make, and how far to trust them.
 *
 * The first pass is framed about the template's mean. It leaves pending the windows that may be
 * perfect, and those that are flat or faint beside the rest of the block. While many are left, a
 * further pass is framed about one of them. The last few are scored exactly, one by one. */
#include <float.h>

#include "core/explain.h"
#include "volume/job.h"

/* A window's frame keeps the voxels within this many of its greatest deviation. */
#define CLIP_IN_DEVIATIONS 64

enum { MOST_FRUITLESS_PASSES = 3 };

void pxi_complete_pass(const pxi_volume_job *job, const pxi_volume_task *task,
                       const pxi_volume_totals *totals, pxi_volume_pass *pass)
{
    const pxi_scoring *scoring = &job->templ.pattern.scoring;
    const double count = (double)scoring->pixels, points = (double)pxi_volume_of(job->plan.grid);
    /* A voxel may lie in both halves of a grid. An engine that sums along z in place of a transform
     * rounds up to four times a slice, where pxi_fft_error allows 24 a stage. */
    const double summing = 1 + (double)job->size[PXI_Z] / (6 * log2(points));
    const double gain = 2 * summing * summing;
    pxi_frame *frame = &pass->frame;
    frame->template_pivot[0] = scoring->pivot[0];
    frame->most_squares = fmin(totals->squares, count * totals->peak * totals->peak);
    frame->cross_error =
        pxi_fft_error(points, gain * totals->squares, scoring->energy, scoring->is_float);
    if (job->templ.pattern.mask) {
        frame->sum_error = pxi_fft_error(points, gain * totals->squares, count, scoring->is_float);
        frame->squares_error =
            pxi_fft_error(points, gain * totals->squared_squares, count, scoring->is_float);
        if (!(frame->squares_error < INFINITY))
            frame->most_squares = INFINITY;
    } else if (scoring->is_float || frame->most_squares >= 0x1p51) {
        /* A sliding sum rounds up to four times at each step along each axis. */
        const int64_t *size = task->voxels.size;
        const double error = (double)(size[PXI_X] + size[PXI_Y] + size[PXI_Z] + 16) * 0x1p-51;
        frame->squares_error = error * frame->most_squares + 0x1p-900;
        frame->sum_error = error * sqrt(count * frame->most_squares);
    }
    pass->has_unusable = totals->has_unusable;
    pass->estimator = pxi_make_estimator(scoring, frame);
    if (!scoring->is_float)
        pxi_recognise_blanks(scoring, frame, 1, &pass->estimator);
}

/* A scale above 1 could overflow a finite voxel. */
static pxi_volume_pass frame_template(const pxi_scoring *scoring)
{
    const double scale = fmin(scoring->scale, 1);
    return (pxi_volume_pass){
        .frame = {.scale = scale, .pivot = {scoring->pivot[0] / scoring->scale * scale}},
        .clip = DBL_MAX,
        .unusable_is_nan = true};
}

static pxh_status frame_window(const pxi_volume_job *job, const pxi_volume_task *task,
                               int32_t index, pxi_volume_pass *pass)
{
    const pxi_pattern *pattern = &job->templ.pattern;
    int64_t place[PXI_AXES];
    pxi_place_of(task->positions, index, place);
    const pxi_voxels view = pxi_crop_voxels(&task->voxels, place, job->size);
    pxi_voxels window;
    PXI_TRY(pxi_scratch_voxels(job->context, PXH_MEMORY_HOST, job->size, view.type, &window));
    PXI_TRY(pxi_copy_voxels(job->context, &view, &window));

    const double pivot = pxi_sample(window.data, pattern->first_pixel, window.type);
    double peak = 0, deviation = 0;
    for (int64_t i = 0; i < pxi_volume_of(job->size); i++) {
        const double value = pxi_sample(window.data, i, window.type);
        if (!pattern->mask || pattern->mask[i]) {
            peak = pxi_greater(fabs(value), peak);
            deviation = pxi_greater(fabs(value - pivot), deviation);
        }
    }
    /* Only at the scale 1 does a difference of 0 prove that two voxels are equal. */
    const double scale = deviation == 0
                             ? 1
                             : pxi_scale_for_method(pattern->scoring.method, pattern->scoring.scale,
                                                    peak, deviation);
    *pass = (pxi_volume_pass){.frame = {.scale = scale, .pivot = {pivot * scale}},
                              .clip = fmin(deviation * scale * CLIP_IN_DEVIATIONS, DBL_MAX / 2)};
    if (pass->clip > 0)
        return PXH_OK;
    pxi_volume_window flat = {{PXI_PENDING, NAN}, index};
    pxi_volume_task alone = *task;
    alone.windows = &flat;
    alone.count = 1;
    PXI_TRY(job->device->score_pending(job, &alone));
    pass->flat = flat.score;
    return PXH_OK;
}

/* Runs the pass with this number, if it can give what the task wants. */
static pxh_status run_pass(const pxi_volume_job *job, const pxi_volume_task *task, uint32_t number,
                           pxi_pending *pending)
{
    const pxi_scoring *scoring = &job->templ.pattern.scoring;
    pxi_volume_pass pass = frame_template(scoring);
    int32_t example = (int32_t)(uint32_t)pending->greatest_key;
    if (task->windows && pending->count == (uint64_t)task->count)
        example = task->windows[task->count * (number + 1) / (MOST_FRUITLESS_PASSES + 2)].index;
    if (number > 0 || (task->windows && scoring->is_float))
        PXI_TRY(frame_window(job, task, example, &pass));
    if (task->windows && scoring->is_float && pass.clip > 0)
        return PXH_OK;
    pass.number = number;
    *pending = (pxi_pending){0};
    return job->device->run_pass(job, task, &pass, pending);
}

pxh_status pxi_run_volume_task(const pxi_volume_job *job, pxi_volume_task *task)
{
    const double windows_per_pass = job->plan.pass_cost / pxi_volume_window_cost(job);
    const pxi_marks marks = pxi_mark_scratch(job->context);
    pxi_pending pending = {.count = (uint64_t)task->count};
    task->is_fresh = !task->windows;
    for (uint32_t number = 0, fruitless = 0; job->engine && fruitless < MOST_FRUITLESS_PASSES &&
                                             (double)pending.count > windows_per_pass;
         number++) {
        const uint64_t before = pending.count;
        PXI_TRY(run_pass(job, task, number, &pending));
        pxi_release_scratch(marks);
        task->is_fresh = false;
        fruitless += (double)(before - pending.count) <= windows_per_pass / 4;
    }
    PXI_TRY(pending.count ? job->device->score_pending(job, task) : PXH_OK);
    pxi_release_scratch(marks);
    return pxi_poll_interrupt(job->context);
}

pxh_status pxi_prepare_volume_engine(pxi_volume_job *job)
{
    const double one_by_one = (double)pxi_volume_of(job->plan.block) * pxi_volume_window_cost(job);
    return one_by_one > job->plan.pass_cost ? job->device->prepare_engine(job) : PXH_OK;
}

static pxh_status map_block(const pxi_volume_job *job, const pxi_cuboid *block,
                            const pxi_voxels *map)
{
    const pxi_voxels part = pxi_crop_voxels(map, block->start, block->size);
    pxi_volume_task task;
    PXI_TRY(pxi_start_volume_task(job, block, &task));
    PXI_TRY(pxi_resident_voxels(job->context, &part, &task.map));
    PXI_TRY(pxi_run_volume_task(job, &task));
    return task.map.data == part.data ? PXH_OK : pxi_copy_voxels(job->context, &task.map, &part);
}

pxh_status pxi_map_volume(pxi_volume_job *job, const pxi_voxels *map)
{
    const int64_t start = pxi_stage_clock(job->context), count = pxi_volume_of(map->size);
    pxi_tiling tiling = {.whole = job->positions};
    job->plan = pxi_plan_volume(job, job->positions.size, 0);
    memcpy(tiling.block, job->plan.block, sizeof tiling.block);
    PXI_TRY(pxi_prepare_volume_engine(job));
    const pxi_marks marks = pxi_mark_scratch(job->context);
    for (int64_t number = 0; number < pxi_block_count(&tiling); number++) {
        const pxi_cuboid block = pxi_block_at(&tiling, number);
        PXI_TRY(map_block(job, &block, map));
        pxi_release_scratch(marks);
    }
    pxi_record_stage(job->context, PXI_STAGE_DENSE, count, count, pxi_volume_dense_cost(job, count),
                     pxi_stage_clock(job->context) - start);
    return PXH_OK;
}
