/* The C API's views and options. Whatever it accepts, the bounded search, both dense engines and
 * the oracle must agree on. */
#include <float.h>
#include <glib.h>
#include <stdlib.h>

#include "../c/oracle.h"
#include "core/image.h"

typedef struct input {
    const uint8_t *data;
    size_t size, at;
} input;

static int64_t next_byte(input *from)
{
    return from->data[from->at++ % from->size];
}

static double next_number(input *from)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, -1, 0, 1, 1e300, 1e6};
    const int64_t byte = next_byte(from);
    return byte < (int64_t)PXI_LENGTH(odd) ? odd[byte] : (double)byte / 255;
}

/* Any strides that stay inside an allocation of just the view's extent, filled with the input. */
static pxh_image make_view(input *from, int64_t width, int64_t height, int64_t channels,
                           pxh_type type, void **memory)
{
    pxh_image view = pxh_image_view(NULL, width, height, channels, type);
    int64_t *strides[] = {&view.channel_stride, &view.pixel_stride, &view.row_stride};
    const int64_t lengths[] = {channels, width, height}, size = (int64_t)pxh_type_size(type);
    int64_t before = 0, extent = size;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t byte = next_byte(from);
        *strides[axis] = (*strides[axis] + (byte & 3) * (byte & 4 ? size : 1) * (byte >> 7)) *
                         (byte & 8 ? -1 : 1);
        before += pxi_max(0, -*strides[axis] * pxi_max(lengths[axis] - 1, 0));
        extent += llabs(*strides[axis]) * pxi_max(lengths[axis] - 1, 0);
    }
    uint8_t *bytes = *memory = malloc((size_t)extent);
    const int64_t stretch = next_byte(from) % 6;
    for (int64_t i = 0; i < extent; i++)
        bytes[i] = from->data[(size_t)((i / size >> stretch) * size + i % size) % from->size];
    view.data = bytes + before;
    return view;
}

static pxh_context *context_for(pxh_engine engine, int64_t isa)
{
    static const char *const names[] = {"portable", "avx2", NULL};
    static pxh_context *contexts[PXH_ENGINE_FFT + 1][PXI_LENGTH(names)];
    const pxh_context_options options = {sizeof options, PXH_DEVICE_CPU, 1,
                                         names[isa % 3], engine,         0};
    if (!contexts[engine][isa % 3])
        g_assert(pxh_context_create(&options, &contexts[engine][isa % 3]) == PXH_OK);
    return contexts[engine][isa % 3];
}

static void check_against_oracle(const oracle_problem *problem, const pxh_hit *hit)
{
    const oracle_score wanted = oracle_score_at(problem, hit->x, hit->y);
    g_assert(hit->score == wanted.value || isinf(wanted.size) ||
             fabs(hit->score - wanted.value) <=
                 1e-7 * fmax(fabs(wanted.value), wanted.size) + 1e-300);
}

static void compare_searches(input *from, const oracle_problem *problem, const pxh_template *templ)
{
    const double threshold = next_number(from), tolerance = 300 * next_number(from);
    const pxh_rect region = {next_byte(from) - 20, next_byte(from) - 20, 2 * next_byte(from),
                             next_byte(from)};
    const int64_t flags = next_byte(from), isa = next_byte(from);
    pxh_find_options options = {sizeof options,
                                flags & 1 ? &threshold : NULL,
                                flags & 2 ? &tolerance : NULL,
                                flags & 4 ? &region : NULL,
                                next_byte(from) % 8 - 1,
                                next_number(from),
                                false,
                                false,
                                false,
                                0,
                                PXH_VERIFY_OFF,
                                NULL};
    pxh_hits pruned = {0}, dense = {0};
    const pxh_status status =
        pxh_find(context_for(PXH_ENGINE_AUTO, isa), problem->image, templ, &options, &pruned);
    options.exhaustive = true;
    for (pxh_engine engine = PXH_ENGINE_DIRECT; engine <= PXH_ENGINE_FFT; engine++) {
        g_assert(pxh_find(context_for(engine, isa + engine), problem->image, templ, &options,
                          &dense) == status);
        g_assert(dense.count == pruned.count);
        for (size_t i = 0; i < dense.count; i++)
            g_assert(dense.items[i].x == pruned.items[i].x &&
                     dense.items[i].y == pruned.items[i].y &&
                     dense.items[i].score == pruned.items[i].score &&
                     dense.items[i].difference == pruned.items[i].difference);
    }
    for (size_t i = 0; problem->templ && i < pruned.count; i += 1 + i)
        check_against_oracle(problem, &pruned.items[i]);
    pxh_hits_free(&pruned);
    pxh_hits_free(&dense);
}

/* Each engine's map against the oracle, at a few places. */
static void compare_maps(input *from, const oracle_problem *problem, const pxh_template *templ)
{
    const int64_t columns = problem->image->width - problem->templ->width + 1,
                  rows = problem->image->height - problem->templ->height + 1;
    const pxh_type type = next_byte(from) % 2 ? PXH_FLOAT32 : PXH_FLOAT64;
    void *scores = malloc((size_t)(columns * rows) * pxh_type_size(type));
    const pxh_image map = pxh_image_view(scores, columns, rows, 1, type);
    const pxh_engine engine = next_byte(from) % 2 ? PXH_ENGINE_DIRECT : PXH_ENGINE_FFT;
    g_assert(pxh_score_map(context_for(engine, next_byte(from)), problem->image, templ, &map) ==
             PXH_OK);
    for (int i = 0; i < 4; i++) {
        const int64_t x = next_byte(from) % columns, y = next_byte(from) % rows;
        const oracle_score wanted = oracle_score_at(problem, x, y);
        const double got = get_sample(&map, x, y, 0);
        g_assert(isnan(got) == isnan(wanted.value));
        const double allowed = 1e-5 * fmax(fabs(wanted.value), wanted.size) + FLT_MIN;
        const bool may_overflow =
            fabs(wanted.value) + allowed > (type == PXH_FLOAT32 ? FLT_MAX : DBL_MAX);
        g_assert(isnan(got) || (isinf(got) && may_overflow) || fabs(got - wanted.value) <= allowed);
    }
    free(scores);
}

static bool has_nan(const pxh_image *view)
{
    for (int64_t i = 0; i < view->width * view->height * view->channels; i++)
        if (isnan(get_sample(view, i % view->width, i / view->width % view->height,
                             i / view->width / view->height)))
            return true;
    return false;
}

/* Narrow ranges keep the exhaustive search short. */
static void choose_shape_options(input *from, pxh_template_options *options, pxh_range *angle,
                                 pxh_range *scale)
{
    const int64_t flags = next_byte(from);
    angle->low = 360 * next_number(from);
    angle->high = angle->low + (double)(next_byte(from) % 8);
    scale->low = 0.5 + next_number(from);
    scale->high = scale->low + (double)(next_byte(from) % 3) / 32;
    options->angle = flags & 1 ? angle : NULL;
    options->scale = flags & 2 ? scale : NULL;
    options->stretch = flags & 4 ? scale : NULL;
    options->mirror = flags & 8;
    options->contrast = flags & 16 ? 50 * next_number(from) : 0;
    options->polarity = (pxh_polarity)(flags >> 6);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 32)
        return 0;
    input from = {data, size, 0};
    const pxh_type type = (pxh_type)(next_byte(&from) % (PXH_BOOL + 1));
    const int64_t channels = next_byte(&from) % 6, width = next_byte(&from),
                  height = next_byte(&from) / 2;
    void *memory[2];
    const pxh_image image = make_view(&from, width, height, channels, type, &memory[0]);
    const pxh_rect cut = {next_byte(&from), next_byte(&from) / 2, next_byte(&from) / 5,
                          next_byte(&from) / 5};
    const pxh_rect inside = pxi_rect_intersect(cut, pxi_rect(0, 0, width, height));
    const pxh_image pixels =
        pxi_crop(&image, pxi_rect_is_empty(inside) ? pxi_rect(0, 0, 0, 0) : inside);
    const pxh_image mask = make_view(&from, pixels.width, pixels.height, 1, PXH_UINT8, &memory[1]);
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = (pxh_method)(next_byte(&from) % 8);
    options.alpha = (pxh_alpha)(next_byte(&from) % 4);
    options.mask = next_byte(&from) % 4 ? NULL : &mask;
    pxh_range angle, scale;
    if (options.method == PXH_SHAPE)
        choose_shape_options(&from, &options, &angle, &scale);

    pxh_template *templ = NULL;
    if (pxh_template_create(context_for(PXH_ENGINE_AUTO, 2), &pixels, &options, &templ) == PXH_OK) {
        /* The oracle knows neither alpha, NaN as a mask, nor moments and shapes. */
        const bool is_plain = pxh_template_describe(templ).channels == channels &&
                              options.method < PXH_MOMENTS && !has_nan(&pixels);
        const oracle_problem problem = {&image, is_plain ? &pixels : NULL, options.mask,
                                        options.method};
        compare_searches(&from, &problem, templ);
        if (is_plain)
            compare_maps(&from, &problem, templ);
    }
    pxh_template_destroy(templ);
    free(memory[0]);
    free(memory[1]);
    return 0;
}
