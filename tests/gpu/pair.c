#include "pair.h"

#include "core/image.h"

pxh_context *open_gpu(pxh_engine engine)
{
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    pxh_context *context = NULL;
    options.device = 0;
    options.engine = engine;
    assert_ok(pxh_context_create(&options, &context));
    return context;
}

pair pair_create(pxh_engine engine)
{
    pair both = {.gpu = open_gpu(engine)};
    assert_ok(pxh_context_create(NULL, &both.cpu));
    return both;
}

void pair_destroy(pair *both)
{
    pxh_context_destroy(both->cpu);
    pxh_context_destroy(both->gpu);
}

test_image make_picture(random_state *random, int64_t width, int64_t height, int64_t channels,
                        pxh_type type)
{
    const test_image made = test_image_create(width, height, channels, type, NULL);
    const double a = 0.05 + 0.1 * random_unit(random), b = 0.05 + 0.1 * random_unit(random);
    for (int64_t i = 0; i < width * height * channels; i++) {
        const int64_t column = i / channels % width, row = i / channels / width;
        const double x = (double)column, y = (double)row;
        set_sample(&made.view, column, row, i % channels,
                   128 + 55 * sin(a * x + 3 * sin(0.4 * b * y + 1e-4 * x * y)) +
                       55 * cos(b * y + 2 * sin(0.3 * a * x) + (double)(i % channels)) +
                       6 * random_unit(random));
    }
    return made;
}

void fill_rect(const pxh_image *image, pxh_rect rect, double value)
{
    for (int64_t y = rect.y; y < rect.y + rect.height; y++)
        for (int64_t i = 0; i < rect.width * image->channels; i++)
            set_sample(image, rect.x + i / image->channels, y, i % image->channels, value);
}

pxh_template *cut_template(pxh_context *context, const pxh_image *image, pxh_rect rect,
                           pxh_method method, const pxh_image *mask)
{
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    const pxh_image cut = pxi_crop(image, rect);
    pxh_template *templ = NULL;
    options.method = method;
    options.mask = mask;
    assert_ok(pxh_template_create(context, &cut, &options, &templ));
    return templ;
}

void assert_maps_close(const pxh_image *got, const pxh_image *wanted)
{
    for (int64_t y = 0; y < got->height; y++) {
        for (int64_t x = 0; x < got->width; x++) {
            const double a = get_sample(got, x, y, 0), b = get_sample(wanted, x, y, 0);
            if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= 2e-6 * fmax(1, fabs(b))))
                fail_msg("(%d, %d) scores %.9g, not %.9g", (int)x, (int)y, a, b);
        }
    }
}

void assert_hits_equal(const pxh_hits *got, const pxh_hits *wanted)
{
    assert_int_equal(got->count, wanted->count);
    if (got->count > 0)
        assert_memory_equal(got->items, wanted->items, got->count * sizeof *got->items);
}

void assert_maps_agree(const pair *both, const pxh_image *image, const pxh_template *templ)
{
    const pxh_template_info info = pxh_template_describe(templ);
    const int64_t width = image->width - info.width + 1, height = image->height - info.height + 1;
    test_image got = test_image_create(width, height, 1, PXH_FLOAT32, NULL);
    test_image wanted = test_image_create(width, height, 1, PXH_FLOAT32, NULL);
    assert_ok(pxh_score_map(both->gpu, image, templ, &got.view));
    assert_ok(pxh_score_map(both->cpu, image, templ, &wanted.view));
    assert_maps_close(&got.view, &wanted.view);
    test_image_destroy(&got);
    test_image_destroy(&wanted);
}

size_t assert_hits_agree(const pair *both, const pxh_image *image, const pxh_template *templ,
                         double threshold, int64_t limit)
{
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    pxh_hits got = {0}, wanted = {0};
    options.threshold = &threshold;
    options.limit = limit;
    assert_ok(pxh_find(both->cpu, image, templ, &options, &wanted));
    for (int exhaustive = 0; exhaustive < 2; exhaustive++) {
        options.exhaustive = exhaustive;
        assert_ok(pxh_find(both->gpu, image, templ, &options, &got));
        assert_hits_equal(&got, &wanted);
    }
    const size_t count = wanted.count;
    pxh_hits_free(&got);
    pxh_hits_free(&wanted);
    return count;
}
