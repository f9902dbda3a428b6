/* Upright searches, verified or not, with any views and options. Whatever is accepted, the bounded
 * search, one in parts, both dense engines and the oracle must agree on. */
#include <float.h>
#include <stdlib.h>

#include "../c/oracle.h"
#include "search.h"

static void check_against_oracle(const oracle_problem *problem, const pxh_hit *hit)
{
    const oracle_score wanted = oracle_score_at(problem, hit->x, hit->y);
    g_assert(hit->score == wanted.value || isinf(wanted.size) ||
             fabs(hit->score - wanted.value) <=
                 1e-7 * fmax(fabs(wanted.value), wanted.size) + 1e-300);
}

static void compare_searches(input *from, const oracle_problem *problem, const pxh_template *templ)
{
    search_request request;
    make_request(from, &request);
    pxh_hits pruned = {0}, dense = {0};
    const pxh_status status = pxh_find(context_for(PXH_ENGINE_AUTO, request.isa), problem->image,
                                       templ, &request.options, &pruned);
    if (status == PXH_OK)
        compare_parts(from, problem->image, templ, &request, &pruned);
    request.options.exhaustive = true;
    for (pxh_engine engine = PXH_ENGINE_DIRECT; engine <= PXH_ENGINE_FFT; engine++) {
        g_assert(pxh_find(context_for(engine, request.isa + engine), problem->image, templ,
                          &request.options, &dense) == status);
        assert_same_hits(&dense, &pruned);
    }
    /* The oracle scores whole windows by their own values. */
    const pxh_find_options *options = &request.options;
    const bool is_plain = problem->templ && !options->overhang && !options->subpixel &&
                          (options->threshold || options->verify == PXH_VERIFY_OFF);
    for (size_t i = 0; is_plain && i < pruned.count; i += 1 + i)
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < LEAST_INPUT)
        return 0;
    input from = {data, size, 0};
    search_scene scene;
    make_scene(&from, &scene);
    pxh_template *templ = scene.options.method == PXH_SHAPE ? NULL : make_template(&scene);
    if (templ) {
        /* The oracle knows neither alpha, NaN as a mask, polarity nor moments. */
        const bool is_plain = pxh_template_describe(templ).channels == scene.image.channels &&
                              scene.options.method < PXH_MOMENTS &&
                              scene.options.polarity == PXH_POLARITY_SAME &&
                              !has_nan(&scene.pixels);
        const oracle_problem problem = {&scene.image, is_plain ? &scene.pixels : NULL,
                                        scene.options.mask, scene.options.method};
        compare_searches(&from, &problem, templ);
        if (is_plain)
            compare_maps(&from, &problem, templ);
    }
    pxh_template_destroy(templ);
    free_scene(&scene);
    return 0;
}
