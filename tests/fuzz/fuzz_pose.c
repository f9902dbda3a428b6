/* Searches over poses, by correlation and by shape, and what can be asked of their hits. A shape's
 * bounded search must give the exhaustive one's hits. */
#include "search.h"

static void use_hit(pxh_context *context, const search_scene *scene, const pxh_template *templ,
                    const pxh_hit *hit)
{
    g_assert(isfinite(hit->score) && isfinite(hit->center.x) && isfinite(hit->center.y));
    g_assert(hit->angle > -180 && hit->angle <= 180 && hit->scale > 0 && hit->stretch > 0);
    g_assert(scene->options.mirror || !hit->mirrored);
    const pxh_image *pixels = &scene->pixels;
    g_autofree float *samples = g_new(float, pixels->width * pixels->height * pixels->channels);
    const pxh_image aligned =
        pxh_image_view(samples, pixels->width, pixels->height, pixels->channels, PXH_FLOAT32);
    g_assert(pxh_align(context, &scene->image, hit, &aligned) == PXH_OK);
    g_autofree pxh_edge *edges = g_new(pxh_edge, pxh_template_edges(templ, NULL));
    g_assert(!edges || pxh_trace_edges(context, &scene->image, templ, hit, edges) == PXH_OK);
}

static void describe_miss(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                          const pxh_find_options *options)
{
    pxh_find_options loose = *options;
    loose.threshold = loose.tolerance = NULL;
    loose.verify = PXH_VERIFY_EXPLAIN;
    pxh_hit closest;
    bool found = false;
    char text[256];
    if (pxh_best(context, image, templ, &loose, &closest, &found) != PXH_OK)
        return;
    g_assert(pxh_describe_miss(templ, options, found ? &closest : NULL, text, sizeof text) ==
             PXH_OK);
    g_assert(strlen(text) > 0 && strlen(text) + 1 < sizeof text);
}

static void search(input *from, const search_scene *scene, const pxh_template *templ)
{
    search_request request;
    make_request(from, &request);
    pxh_context *context = context_for(PXH_ENGINE_AUTO, request.isa);
    pxh_hits hits = {0}, every = {0};
    const pxh_status status = pxh_find(context, &scene->image, templ, &request.options, &hits);
    if (status == PXH_OK && hits.count == 0)
        describe_miss(context, &scene->image, templ, &request.options);
    for (size_t i = 0; status == PXH_OK && i < hits.count; i += 1 + i)
        use_hit(context, scene, templ, &hits.items[i]);
    if (scene->options.method == PXH_SHAPE) {
        request.options.exhaustive = true;
        g_assert(pxh_find(context, &scene->image, templ, &request.options, &every) == status);
        assert_same_hits(&hits, &every);
    }
    pxh_hits_free(&hits);
    pxh_hits_free(&every);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < LEAST_INPUT)
        return 0;
    input from = {data, size, 0};
    search_scene scene;
    make_scene(&from, &scene);
    add_poses(&from, &scene);
    pxh_template *templ = make_template(&scene);
    if (templ)
        search(&from, &scene, templ);
    pxh_template_destroy(templ);
    free_scene(&scene);
    return 0;
}
