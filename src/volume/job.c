/* A job's template, and the moving of voxels to where a device can read them. */
#include "volume/job.h"

#include "core/image.h"
#include "core/pool.h"
#include "match/mask.h"

pxi_marks pxi_mark_scratch(pxh_context *context)
{
    return (pxi_marks){pxi_arena_mark(&context->scratch),
                       pxi_arena_mark(PXI_BACKEND(context, device)->scratch(context))};
}

void pxi_release_scratch(pxi_marks marks)
{
    pxi_arena_release(marks.device);
    pxi_arena_release(marks.host);
}

pxi_voxels pxi_unpadded_voxels(void *data, const int64_t size[PXI_AXES], pxh_type type)
{
    const pxh_image image = pxh_image_view(data, size[PXI_Y], size[PXI_Z], size[PXI_X], type);
    return pxi_image_as_voxels(&image);
}

pxh_status pxi_scratch_voxels(pxh_context *context, pxh_memory memory, const int64_t size[PXI_AXES],
                              pxh_type type, pxi_voxels *voxels)
{
    pxi_arena *scratch = memory == PXH_MEMORY_HOST ? &context->scratch
                                                   : PXI_BACKEND(context, device)->scratch(context);
    *voxels = pxi_unpadded_voxels(NULL, size, type);
    voxels->memory = memory;
    PXI_TAKE(voxels->data, scratch, size[PXI_Z] * voxels->stride[PXI_Z]);
    return PXH_OK;
}

/* The host copies strided pixels quickly only along an image's rows, so it goes by slices. */
static pxh_status copy_slice(void *argument, int64_t z, const pxi_worker *worker)
{
    (void)worker;
    const pxi_voxels *views = argument;
    const pxh_image from = pxi_slice_of(&views[0], z), to = pxi_slice_of(&views[1], z);
    pxi_copy_pixels(&from, &to);
    return PXH_OK;
}

pxh_status pxi_copy_voxels(pxh_context *context, const pxi_voxels *from, const pxi_voxels *to)
{
    pxi_voxels views[] = {*from, *to};
    if (from->memory == PXH_MEMORY_HOST && to->memory == PXH_MEMORY_HOST)
        return pxi_parallel(context, from->size[PXI_Z], (double)pxi_volume_of(from->size) / 4,
                            copy_slice, views);
    const pxh_image images[] = {pxi_voxels_as_image(from), pxi_voxels_as_image(to)};
    return pxh_copy(context, &images[0], &images[1]);
}

pxh_status pxi_resident_voxels(pxh_context *context, const pxi_voxels *view, pxi_voxels *resident)
{
    const pxh_memory memory = PXI_BACKEND(context, device)->memory;
    const pxh_image image = pxi_voxels_as_image(view);
    *resident = *view;
    if (view->memory == memory && pxi_image_is_aligned(&image) &&
        view->stride[PXI_X] == (int64_t)pxh_type_size(view->type))
        return PXH_OK;
    return pxi_scratch_voxels(context, memory, view->size, view->type, resident);
}

pxh_status pxi_start_volume_task(const pxi_volume_job *job, const pxi_cuboid *positions,
                                 pxi_volume_task *task)
{
    int64_t size[PXI_AXES];
    *task = (pxi_volume_task){.count = pxi_volume_of(positions->size)};
    for (int axis = 0; axis < PXI_AXES; axis++) {
        task->positions[axis] = positions->size[axis];
        size[axis] = positions->size[axis] + job->size[axis] - 1;
    }
    const pxi_voxels view = pxi_crop_voxels(&job->volume, positions->start, size);
    PXI_TRY(pxi_resident_voxels(job->context, &view, &task->voxels));
    return task->voxels.data == view.data ? PXH_OK
                                          : pxi_copy_voxels(job->context, &view, &task->voxels);
}

/* Copies to `data`, and gives that as a picture with a row for each slice. */
static pxh_status unfold(pxh_context *context, const pxi_voxels *from, void *data, pxh_image *image)
{
    const pxi_voxels copy = pxi_unpadded_voxels(data, from->size, from->type);
    *image = pxh_image_view(data, from->size[PXI_X] * from->size[PXI_Y], from->size[PXI_Z], 1,
                            from->type);
    return data ? pxi_copy_voxels(context, from, &copy) : PXH_ERROR_MEMORY;
}

static pxh_status make_pattern(pxh_context *context, const pxi_voxels *templ,
                               const pxi_voxels *mask, pxh_method method, pxi_pattern *pattern)
{
    const size_t count = (size_t)pxi_volume_of(templ->size);
    PXI_TRY(
        unfold(context, templ, pxi_allocate(count * pxh_type_size(templ->type)), &pattern->pixels));
    if (mask || pxi_type_is_float(templ->type)) {
        pattern->mask = pxi_allocate(count);
        if (!pattern->mask)
            return PXH_ERROR_MEMORY;
        memset(pattern->mask, 255, count);
        pxi_hide_nans(&pattern->pixels, pattern->mask);
    }
    if (mask) {
        pxh_image given;
        PXI_TRY(unfold(context, mask,
                       pxi_arena_take(&context->scratch, count * pxh_type_size(mask->type)),
                       &given));
        pxi_hide_zeros(&given, pattern->mask);
    }
    return pxi_finish_pattern(context->isa, method, pattern);
}

pxh_status pxi_start_volume_job(pxh_context *context, const pxi_voxels *volume,
                                const pxi_voxels *templ, const pxi_voxels *mask, pxh_method method,
                                pxi_volume_job *job)
{
    *job = (pxi_volume_job){
        .context = context,
        .device = PXI_BACKEND(context, volume),
        .volume = *volume,
        .templ = {.width = templ->size[PXI_X] * templ->size[PXI_Y],
                  .height = templ->size[PXI_Z],
                  .channels = 1},
    };
    for (int axis = 0; axis < PXI_AXES; axis++) {
        job->size[axis] = templ->size[axis];
        job->positions.size[axis] = volume->size[axis] - templ->size[axis] + 1;
    }
    PXI_TRY(make_pattern(context, templ, mask, method, &job->templ.pattern));
    return job->device->prepare_scorer(job);
}

void pxi_end_volume_job(pxi_volume_job *job)
{
    pxi_free_pattern(&job->templ.pattern);
}
