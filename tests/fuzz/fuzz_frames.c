/* Frames that change. A watcher must give the hits of pxh_find_many, and pxh_find_each those of
 * pxh_find. */
#include "search.h"

enum { TEMPLATES = 2, FRAMES = 4 };

/* Copies one part of the image over another, or fills that, and may then crop the frame. */
static pxh_image next_frame(input *from, const pxh_image *image)
{
    const pxh_image source = next_crop(from, image), target = next_crop(from, image);
    const int64_t flags = next_byte(from);
    const double fill = 255 * next_number(from);
    for (int64_t y = 0; y < MIN(source.height, target.height); y++)
        for (int64_t x = 0; x < MIN(source.width, target.width); x++)
            for (int64_t channel = 0; channel < image->channels; channel++)
                set_sample(&target, x, y, channel,
                           flags & 1 ? fill : get_sample(&source, x, y, channel));
    const int64_t lost = flags & 2 ? MIN(flags / 4, image->width - 1) : 0;
    return pxi_crop(image, pxi_rect(lost, 0, image->width - lost, image->height));
}

static void compare_watcher(pxh_context *context, pxh_watcher *watcher, const pxh_image *frame,
                            const pxh_template *const *templates, size_t count,
                            const pxh_find_options *options)
{
    pxh_hits watched[TEMPLATES] = {{0}}, found[TEMPLATES] = {{0}};
    const pxh_status status = pxh_find_many(context, frame, templates, count, options, found);
    g_assert(pxh_watcher_update(context, watcher, frame, watched, NULL) == status);
    for (size_t i = 0; i < count; i++) {
        if (status == PXH_OK)
            assert_same_hits(&watched[i], &found[i]);
        pxh_hits_free(&watched[i]);
        pxh_hits_free(&found[i]);
    }
}

static void compare_each(pxh_context *context, const pxh_image *frames, const pxh_template *templ,
                         const pxh_find_options *options)
{
    pxh_hits each[FRAMES] = {{0}}, alone = {0};
    const pxh_status status = pxh_find_each(context, frames, FRAMES, templ, options, each);
    for (int i = 0; i < FRAMES; i++) {
        if (status == PXH_OK && i % 2) {
            g_assert(pxh_find(context, &frames[i], templ, options, &alone) == PXH_OK);
            assert_same_hits(&each[i], &alone);
        }
        pxh_hits_free(&each[i]);
    }
    pxh_hits_free(&alone);
}

static void watch(input *from, const pxh_image *image, const pxh_template *const *templates,
                  size_t count)
{
    search_request request;
    make_request(from, &request);
    pxh_context *context = context_for(PXH_ENGINE_AUTO, request.isa);
    pxh_watcher *watcher = NULL;
    if (pxh_watcher_create(templates, count, &request.options, &watcher) != PXH_OK)
        return;
    pxh_image frames[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        frames[i] = next_frame(from, image);
        compare_watcher(context, watcher, &frames[i], templates, count, &request.options);
    }
    pxh_watcher_destroy(watcher);
    compare_each(context, frames, templates[0], &request.options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < LEAST_INPUT)
        return 0;
    input from = {data, size, 0};
    search_scene scene;
    make_scene(&from, &scene);
    pxh_template *first = make_template(&scene);
    scene.pixels = next_crop(&from, &scene.image);
    scene.options.mask = NULL;
    if (next_byte(&from) % 8 == 7)
        add_poses(&from, &scene);
    pxh_template *second = first ? make_template(&scene) : NULL;
    if (first)
        watch(&from, &scene.image, (const pxh_template *[]){first, second}, second ? 2 : 1);
    pxh_template_destroy(first);
    pxh_template_destroy(second);
    free_scene(&scene);
    return 0;
}
