/* Volumes, with any views and options. The bounded search must give the exhaustive one's hits, and
 * the best place must be the first of them. */
#include <stdlib.h>

#include "input.h"

/* An image's rows are the slices, and its channels the voxels of a row. */
static pxh_volume make_volume(input *from, const int64_t sides[3], pxh_type type, void **memory)
{
    const pxh_image view = make_view(from, sides[1], sides[2], sides[0], type, memory);
    return (pxh_volume){
        view.data,           sides[0], sides[1],       sides[2], view.row_stride, view.pixel_stride,
        view.channel_stride, type,     PXH_MEMORY_HOST};
}

static void compare_searches(int64_t isa, const pxh_volume *volume, const pxh_volume *templ,
                             pxh_volume_options options)
{
    pxh_context *context = context_for(PXH_ENGINE_AUTO, isa);
    pxh_volume_hits pruned = {0}, dense = {0};
    const pxh_status status = pxh_volume_find(context, volume, templ, &options, &pruned);
    if (status == PXH_OK && pruned.count > 0) {
        pxh_volume_hit best;
        bool found = false;
        g_assert(pxh_volume_best(context, volume, templ, &options, &best, &found) == PXH_OK);
        g_assert(found && best.score == pruned.items[0].score);
    }
    options.exhaustive = true;
    context = context_for(isa & 4 ? PXH_ENGINE_DIRECT : PXH_ENGINE_FFT, isa + 1);
    g_assert(pxh_volume_find(context, volume, templ, &options, &dense) == status);
    g_assert_cmpuint(dense.count, ==, pruned.count);
    for (size_t i = 0; i < dense.count; i++) {
        const pxh_volume_hit *one = &dense.items[i], *other = &pruned.items[i];
        g_assert(one->x == other->x && one->y == other->y && one->z == other->z &&
                 one->score == other->score);
    }
    pxh_volume_hits_free(&pruned);
    pxh_volume_hits_free(&dense);
}

static void fill_map(int64_t isa, const pxh_volume *volume, const pxh_volume *templ,
                     const pxh_volume_options *options)
{
    pxh_volume map =
        pxh_volume_view(NULL, volume->width - templ->width + 1, volume->height - templ->height + 1,
                        volume->depth - templ->depth + 1, PXH_FLOAT32);
    const int64_t count = map.width * map.height * map.depth;
    g_autofree float *scores = map.data = g_new(float, count);
    if (pxh_volume_score_map(context_for(PXH_ENGINE_AUTO, isa), volume, templ, options, &map) !=
        PXH_OK)
        return;
    for (int64_t i = 0; i < count; i++)
        g_assert(options->method == PXH_SSD ? !(scores[i] < 0) : !(fabsf(scores[i]) > 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < LEAST_INPUT)
        return 0;
    input from = {data, size, 0};
    const pxh_type type = next_type(&from), mask_type = next_type(&from);
    int64_t sides[3], cut[3], corner[3];
    for (int axis = 0; axis < 3; axis++) {
        sides[axis] = next_byte(&from) / (axis == 0 ? 4 : 7);
        cut[axis] = next_byte(&from) * (sides[axis] + 1) / 256;
        corner[axis] = cut[axis] > 0 ? next_byte(&from) % (sides[axis] - cut[axis] + 1) : 0;
    }
    void *memory[2];
    const pxh_volume volume = make_volume(&from, sides, type, &memory[0]);
    const pxh_volume mask = make_volume(&from, cut, mask_type, &memory[1]);
    pxh_volume templ = volume;
    templ.data = (char *)volume.data + corner[0] * volume.voxel_stride +
                 corner[1] * volume.row_stride + corner[2] * volume.slice_stride;
    templ.width = cut[0], templ.height = cut[1], templ.depth = cut[2];

    pxh_volume_options options = PXH_VOLUME_OPTIONS_INIT;
    const int64_t flags = next_byte(&from), isa = next_byte(&from);
    const double threshold = next_number(&from) * (flags & 1 ? 1e6 : 1);
    options.method = flags & 1 ? PXH_SSD : PXH_ZNCC;
    options.subpixel = flags & 2;
    options.mask = flags & 4 ? &mask : NULL;
    options.threshold = flags & 8 ? &threshold : NULL;
    options.limit = next_byte(&from) % 8 - 1;
    options.overlap = next_number(&from);
    compare_searches(isa, &volume, &templ, options);
    fill_map(isa, &volume, &templ, &options);
    free(memory[0]);
    free(memory[1]);
    return 0;
}
