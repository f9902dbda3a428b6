/* Bringing images of different types or colours to one form that matching takes. */
#include <inttypes.h>

#include "core/image.h"
#include "cpu/pool.h"

/* Pixels pass through doubles, a run of a row at a time. */
enum { RUN = 256, JOB_SAMPLES = 1 << 17, LANES = 4 };

/* BT.601 in 15 bits. They sum to one, so a grey stored as colour keeps its value. */
enum { LUMA_RED = 9798, LUMA_GREEN = 19235, LUMA_BLUE = 3735, LUMA_BITS = 15 };

static const pxh_range integer_ranges[] = {
    [PXH_UINT8] = {0, UINT8_MAX},
    [PXH_UINT16] = {0, UINT16_MAX},
    [PXH_INT16] = {INT16_MIN, INT16_MAX},
};

static bool is_within(pxh_range range, double low, double high)
{
    return range.low >= low && range.high <= high;
}

static pxh_range join(pxh_range a, pxh_range b)
{
    return (pxh_range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static pxh_type type_for_integers(pxh_range values)
{
    for (size_t type = 0; type < PXI_LENGTH(integer_ranges); type++)
        if (is_within(values, integer_ranges[type].low, integer_ranges[type].high))
            return (pxh_type)type;
    return is_within(values, -0x1p24, 0x1p24) ? PXH_FLOAT32 : PXH_FLOAT64;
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

/* `count` values of one channel, from (x, y) rightwards. */
static void load_run(const pxh_image *image, int64_t x, int64_t y, int64_t channel, int64_t count,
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

/* Integers round half up and saturate. */
PXI_INLINE void store_as(pxh_type type, const double *run, int64_t count, char *to, int64_t stride)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++, to += stride) {
        if (type == PXH_FLOAT64) {
            memcpy(to, &run[i], sizeof(double));
        } else if (type == PXH_FLOAT32) {
            memcpy(to, &(float){(float)run[i]}, sizeof(float));
        } else {
            const double low = integer_ranges[type].low, high = integer_ranges[type].high;
            const double raised = run[i] > low ? run[i] : low;
            const int value = (int)((raised < high ? raised : high) + (0.5 - low)) + (int)low;
            if (type == PXH_UINT8)
                *(uint8_t *)to = (uint8_t)value;
            else
                memcpy(to, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
        }
    }
}

static int64_t rows_per_job(const pxh_image *image)
{
    return pxi_divide_up(JOB_SAMPLES, image->width * image->channels);
}

static pxh_status run_on_rows(pxh_context *context, const pxh_image *image, pxi_job job, void *work)
{
    if (pxi_image_is_empty(image))
        return PXH_OK;
    PXI_TRY(pxi_begin_call(context));
    const double samples = (double)image->width * (double)image->height * (double)image->channels;
    const int64_t jobs = pxi_divide_up(image->height, rows_per_job(image));
    return pxi_end_call(context, pxi_parallel(context, jobs, samples, job, work));
}

static pxh_rect rows_of_job(const pxh_image *image, int64_t job)
{
    const int64_t rows = rows_per_job(image);
    return pxi_rect(0, job * rows, image->width, pxi_min(rows, image->height - job * rows));
}

/* The same samples as one channel, where that is possible: longer runs, read in order. */
static pxh_image flatten(const pxh_image *image)
{
    pxh_image flat = *image;
    if (pxi_rows_are_contiguous(image)) {
        flat.width *= flat.channels;
        flat.channels = 1;
        flat.pixel_stride = (int64_t)pxh_type_size(flat.type);
    }
    return flat;
}

typedef struct survey {
    pxh_image image;
    pxh_range found[PXI_MAX_THREADS];
} survey;

/* NaN compares false, so it is passed over. `run` has room to pad to whole lanes. */
static pxh_range widen(pxh_range range, double *run, int64_t count)
{
    double low[LANES], high[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        low[lane] = range.low;
        high[lane] = range.high;
        run[count + lane] = NAN;
    }
    for (int64_t i = 0; i < count; i += LANES)
        for (int lane = 0; lane < LANES; lane++) {
            low[lane] = low[lane] > run[i + lane] ? run[i + lane] : low[lane];
            high[lane] = high[lane] < run[i + lane] ? run[i + lane] : high[lane];
        }
    for (int lane = 0; lane < LANES; lane++) {
        range.low = low[lane] < range.low ? low[lane] : range.low;
        range.high = high[lane] > range.high ? high[lane] : range.high;
    }
    return range;
}

/* Infinities, and the huge values that mark missing data in float rasters, say nothing of scale. */
static void forget_no_data(double *run, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        run[i] = fabs(run[i]) < 1e30 ? run[i] : NAN;
}

static pxh_status survey_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    survey *work = argument;
    const pxh_image rows = pxi_crop(&work->image, rows_of_job(&work->image, job));
    pxh_range range = work->found[worker->index];
    double run[RUN + LANES];
    for (int64_t y = 0; y < rows.height; y++)
        for (int64_t x = 0; x < rows.width; x += RUN)
            for (int64_t channel = 0; channel < rows.channels; channel++) {
                const int64_t count = pxi_min(RUN, rows.width - x);
                load_run(&rows, x, y, channel, count, run);
                if (pxi_type_is_float(rows.type))
                    forget_no_data(run, count);
                range = widen(range, run, count);
            }
    work->found[worker->index] = range;
    return PXH_OK;
}

/* The range is reversed if the image holds no value. */
static pxh_status measure_values(pxh_context *context, const pxh_image *image, pxh_range *values)
{
    survey work = {.image = flatten(image)};
    *values = (pxh_range){INFINITY, -INFINITY};
    for (int i = 0; i < context->threads; i++)
        work.found[i] = *values;
    PXI_TRY(run_on_rows(context, &work.image, survey_rows, &work));
    for (int i = 0; i < context->threads; i++)
        *values = join(*values, work.found[i]);
    return PXH_OK;
}

static pxh_status check_source(const pxh_image *image)
{
    PXI_TRY(pxi_check_view(image, "the image"));
    if (image->memory != PXH_MEMORY_HOST)
        return PXI_FAIL(PXH_ERROR_VALUE, "only images in host memory can be converted");
    if (image->type == PXH_COMPLEX64 || image->type == PXH_COMPLEX128)
        return PXI_FAIL(PXH_ERROR_TYPE, "%s pixels cannot be matched", pxh_type_name(image->type));
    return PXH_OK;
}

pxh_status pxh_form_of(pxh_context *context, const pxh_image *image, pxh_form *form)
{
    PXI_REQUIRE(context);
    PXI_REQUIRE(form);
    PXI_TRY(check_source(image));
    *form = (pxh_form){.type = image->type, .colours = image->channels < 3 ? 1 : 3};
    if (image->type <= PXH_INT16 || image->type == PXH_BOOL) {
        form->values = image->type == PXH_BOOL ? (pxh_range){0, 1} : integer_ranges[image->type];
        form->white = image->type == PXH_INT16 ? 0 : form->values.high;
    } else {
        PXI_TRY(measure_values(context, image, &form->values));
    }
    if (pxi_type_is_float(image->type)) {
        /* Filters overshoot, so 0 to 1 is judged loosely. */
        form->white = is_within(form->values, -1, 2) ? 1 : 0;
        return PXH_OK;
    }
    if (!is_within(form->values, 1 - 0x1p53, 0x1p53 - 1))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "%s values from %g to %g fit no type that matching takes; scale them or "
                        "convert them to float64",
                        pxh_type_name(image->type), form->values.low, form->values.high);
    form->type = type_for_integers(form->values);
    return PXH_OK;
}

pxh_form pxh_common_form(const pxh_form *a, const pxh_form *b)
{
    if (!a || !b)
        return (pxh_form){0};
    pxh_form common = {.colours = pxi_min(a->colours, b->colours),
                       .values = join(a->values, b->values),
                       .white = a->white > 0 && b->white > 0 ? fmax(a->white, b->white) : 0};
    if (!pxi_type_is_float(a->type) && !pxi_type_is_float(b->type)) {
        common.type = type_for_integers(common.values);
        return common;
    }
    common.type = a->type == PXH_FLOAT64 || b->type == PXH_FLOAT64 ? PXH_FLOAT64 : PXH_FLOAT32;
    if (common.white > 0) {
        common.white = 1;
        common.values = (pxh_range){0, 1};
    }
    return common;
}

typedef struct conversion {
    pxh_image from, to;
    bool makes_luma;
    double multiplier, divisor;
} conversion;

static void load_luma(const pxh_image *image, int64_t x, int64_t y, int64_t count, double *run)
{
    double green[RUN], blue[RUN];
    load_run(image, x, y, 0, count, run);
    load_run(image, x, y, 1, count, green);
    load_run(image, x, y, 2, count, blue);
    /* About green, so that equal channels give exactly their value in floats too. */
    for (int64_t i = 0; i < count; i++)
        run[i] = green[i] + ((run[i] - green[i]) * LUMA_RED + (blue[i] - green[i]) * LUMA_BLUE) /
                                (1 << LUMA_BITS);
}

/* The usual conversion, in integers. It gives what the way through doubles does. */
static void convert_byte_luma(const conversion *work, int64_t x, int64_t y, int64_t count)
{
    const uint8_t *from = (const uint8_t *)pxi_pixel_at(&work->from, x, y);
    uint8_t *to = (uint8_t *)pxi_pixel_at(&work->to, x, y);
    const int64_t from_stride = work->from.pixel_stride, to_stride = work->to.pixel_stride;
    const int64_t next = work->from.channel_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *pixel = from + i * from_stride;
        const int sum =
            pixel[0] * LUMA_RED + pixel[next] * LUMA_GREEN + pixel[2 * next] * LUMA_BLUE;
        to[i * to_stride] = (uint8_t)((sum + (1 << (LUMA_BITS - 1))) >> LUMA_BITS);
    }
}

static void convert_run(const conversion *work, int64_t x, int64_t y, int64_t channel)
{
    const int64_t count = pxi_min(RUN, work->to.width - x);
    const bool is_luma = work->makes_luma && channel == 0;
    const bool is_scaled = work->multiplier != work->divisor;
    if (is_luma && !is_scaled && work->from.type == PXH_UINT8 && work->to.type == PXH_UINT8) {
        convert_byte_luma(work, x, y, count);
        return;
    }
    double run[RUN];
    if (is_luma)
        load_luma(&work->from, x, y, count, run);
    else
        load_run(&work->from, x, y, work->makes_luma ? 3 : channel, count, run);
    for (int64_t i = 0; is_scaled && i < count; i++)
        run[i] = run[i] * work->multiplier / work->divisor;
    char *to = pxi_pixel_at(&work->to, x, y) + channel * work->to.channel_stride;
    PXI_FOR_PIXEL_TYPE(work->to.type, store_as, run, count, to, work->to.pixel_stride);
}

static pxh_status convert_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const conversion *work = argument;
    const pxh_rect rows = rows_of_job(&work->to, job);
    for (int64_t y = rows.y; y < rows.y + rows.height; y++)
        for (int64_t x = 0; x < rows.width; x += RUN)
            for (int64_t channel = 0; channel < work->to.channels; channel++)
                convert_run(work, x, y, channel);
    return PXH_OK;
}

static pxh_status check_destination(const pxh_image *converted, const pxh_image *image,
                                    pxh_type type)
{
    const char *name = "the converted image";
    PXI_TRY(
        pxi_check_output(converted, name, image->width, image->height, converted->channels, type));
    if (converted->type > PXH_FLOAT64 || converted->memory != PXH_MEMORY_HOST)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s must be in host memory, of a type that matching takes",
                        name);
    const int64_t from = image->channels, to = converted->channels;
    if (to != from && (from > PXH_MAX_CHANNELS || to > from || to < 1 || (from == 3 && to == 2)))
        return PXI_FAIL(PXH_ERROR_VALUE, "%" PRId64 " channels cannot be converted to %" PRId64,
                        from, to);
    return pxi_check_apart(converted, name, image, "the image");
}

pxh_status pxh_convert(pxh_context *context, const pxh_image *image, const pxh_form *own,
                       const pxh_form *common, const pxh_image *converted)
{
    PXI_REQUIRE(context);
    PXI_REQUIRE(own);
    PXI_REQUIRE(common);
    PXI_REQUIRE(converted);
    PXI_TRY(check_source(image));
    PXI_TRY(check_destination(converted, image, common->type));
    const bool is_scaled = own->white > 0 && common->white > 0;
    conversion work = {.from = *image,
                       .to = *converted,
                       .makes_luma = image->channels >= 3 && converted->channels < 3,
                       .multiplier = is_scaled ? common->white : 1,
                       .divisor = is_scaled ? own->white : 1};
    if (image->channels == converted->channels && pxi_rows_are_contiguous(image) &&
        pxi_rows_are_contiguous(converted)) {
        work.from = flatten(image);
        work.to = flatten(converted);
    }
    return run_on_rows(context, &work.to, convert_rows, &work);
}
