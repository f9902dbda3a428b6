/* Reads runs of pixels of any real type as doubles, and writes them back. */
#include "core/runs.h"

#include "core/image.h"

enum { JOB_SAMPLES = 1 << 17 };

const pxh_range pxi_integer_ranges[] = {
    [PXH_UINT8] = {0, UINT8_MAX},
    [PXH_UINT16] = {0, UINT16_MAX},
    [PXH_INT16] = {INT16_MIN, INT16_MAX},
};

pxh_status pxi_check_convertible(const pxh_image *image)
{
    PXI_TRY(pxi_check_view(image, "the image"));
    if (image->memory != PXH_MEMORY_HOST)
        return PXI_FAIL(PXH_ERROR_VALUE, "only images in host memory can be converted");
    if (image->type == PXH_COMPLEX64 || image->type == PXH_COMPLEX128)
        return PXI_FAIL(PXH_ERROR_TYPE, "%s pixels cannot be matched", pxh_type_name(image->type));
    return PXH_OK;
}

PXI_INLINE double load(pxh_type type, const char *from)
{
    union {
        uint8_t uint8;
        int8_t int8;
        uint16_t uint16;
        int16_t int16;
        uint32_t uint32;
        int32_t int32;
        uint64_t uint64;
        int64_t int64;
        float float32;
        double float64;
    } held;
#define LOAD(member) (memcpy(&held.member, from, sizeof held.member), (double)held.member)
    switch (type) {
    case PXH_BOOL: return *from != 0;
    case PXH_UINT8: return LOAD(uint8);
    case PXH_INT8: return LOAD(int8);
    case PXH_UINT16: return LOAD(uint16);
    case PXH_INT16: return LOAD(int16);
    case PXH_UINT32: return LOAD(uint32);
    case PXH_INT32: return LOAD(int32);
    case PXH_UINT64: return LOAD(uint64);
    case PXH_INT64: return LOAD(int64);
    case PXH_FLOAT32: return LOAD(float32);
    default: return LOAD(float64);
    }
#undef LOAD
}

PXI_INLINE void load_as(pxh_type type, const char *from, int64_t stride, int64_t count, double *run)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        run[i] = load(type, from + i * stride);
}

void pxi_load_run(const pxh_image *image, int64_t x, int64_t y, int64_t channel, int64_t count,
                  double *run)
{
    const char *from = pxi_pixel_at(image, x, y) + channel * image->channel_stride;
    const int64_t stride = image->pixel_stride;
    switch (image->type) {
    case PXH_BOOL: load_as(PXH_BOOL, from, stride, count, run); break;
    case PXH_INT8: load_as(PXH_INT8, from, stride, count, run); break;
    case PXH_UINT32: load_as(PXH_UINT32, from, stride, count, run); break;
    case PXH_INT32: load_as(PXH_INT32, from, stride, count, run); break;
    case PXH_UINT64: load_as(PXH_UINT64, from, stride, count, run); break;
    case PXH_INT64: load_as(PXH_INT64, from, stride, count, run); break;
    default: PXI_FOR_PIXEL_TYPE(image->type, load_as, from, stride, count, run);
    }
}

PXI_INLINE void store_as(pxh_type type, const double *run, int64_t count, char *to, int64_t stride)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++, to += stride) {
        if (type == PXH_FLOAT64) {
            memcpy(to, &run[i], sizeof(double));
        } else if (type == PXH_FLOAT32) {
            memcpy(to, &(float){(float)run[i]}, sizeof(float));
        } else {
            const double low = pxi_integer_ranges[type].low, high = pxi_integer_ranges[type].high;
            const double raised = run[i] > low ? run[i] : low;
            const int value = (int)((raised < high ? raised : high) + (0.5 - low)) + (int)low;
            if (type == PXH_UINT8)
                *(uint8_t *)to = (uint8_t)value;
            else
                memcpy(to, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
        }
    }
}

void pxi_store_run(const pxh_image *image, int64_t x, int64_t y, int64_t channel, int64_t count,
                   const double *run)
{
    char *to = pxi_pixel_at(image, x, y) + channel * image->channel_stride;
    PXI_FOR_PIXEL_TYPE(image->type, store_as, run, count, to, image->pixel_stride);
}

static int64_t rows_per_job(const pxh_image *image)
{
    return pxi_divide_up(JOB_SAMPLES, image->width * image->channels);
}

pxh_status pxi_run_on_rows(pxh_context *context, const pxh_image *image, pxi_job job, void *work)
{
    if (pxi_image_is_empty(image))
        return PXH_OK;
    PXI_TRY(pxi_begin_call(context));
    const double samples = (double)image->width * (double)image->height * (double)image->channels;
    const int64_t jobs = pxi_divide_up(image->height, rows_per_job(image));
    return pxi_end_call(context, pxi_parallel(context, jobs, samples, job, work));
}

pxh_rect pxi_rows_of_job(const pxh_image *image, int64_t job)
{
    const int64_t rows = rows_per_job(image);
    return pxi_rect(0, job * rows, image->width, pxi_min(rows, image->height - job * rows));
}

pxh_image pxi_flatten(const pxh_image *image)
{
    pxh_image flat = *image;
    if (pxi_rows_are_contiguous(image)) {
        flat.width *= flat.channels;
        flat.channels = 1;
        flat.pixel_stride = (int64_t)pxh_type_size(flat.type);
    }
    return flat;
}
