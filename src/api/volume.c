/* The public calls for volumes, and their arguments. Messages give shapes as depth, height and
 * width, in the order of an array's axes. */
#include <inttypes.h>

#include "core/image.h"
#include "volume/search.h"

#define SHAPE "(%" PRId64 ", %" PRId64 ", %" PRId64 ")"
#define SIDES(size) (size)[PXI_Z], (size)[PXI_Y], (size)[PXI_X]

typedef struct request {
    pxh_volume_options options;
    pxi_voxels volume, templ, mask; /* the mask's data is NULL if there is none */
} request;

pxh_volume pxh_volume_view(const void *data, int64_t width, int64_t height, int64_t depth,
                           pxh_type type)
{
    const pxh_image image = pxh_image_view(data, height, depth, width, type);
    return (pxh_volume){.data = image.data,
                        .width = width,
                        .height = height,
                        .depth = depth,
                        .slice_stride = image.row_stride,
                        .row_stride = image.pixel_stride,
                        .voxel_stride = image.channel_stride,
                        .type = type,
                        .memory = image.memory};
}

void pxh_volume_hits_free(pxh_volume_hits *hits)
{
    if (!hits)
        return;
    pxi_free(hits->items);
    *hits = (pxh_volume_hits){0};
}

static pxh_status read_view(const pxh_context *context, const pxh_volume *given, const char *name,
                            pxi_voxels *voxels)
{
    if (!given)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is NULL", name);
    *voxels = (pxi_voxels){given->data,
                           {given->width, given->height, given->depth},
                           {given->voxel_stride, given->row_stride, given->slice_stride},
                           given->type,
                           given->memory};
    const pxh_image image = pxi_voxels_as_image(voxels);
    PXI_TRY(pxi_check_view(&image, name));
    if (pxi_image_is_empty(&image))
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is empty: its shape is " SHAPE, name,
                        SIDES(voxels->size));
    if (pxi_max(given->width, pxi_max(given->height, given->depth)) > PXH_MAX_IMAGE_SIDE)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "%s has shape " SHAPE "; the limit is %" PRId64 " voxels a side", name,
                        SIDES(voxels->size), PXH_MAX_IMAGE_SIDE);
    return pxi_check_reachable(context, &image, name);
}

static pxh_status check_pair(const pxi_voxels *volume, const pxi_voxels *templ)
{
    const pxh_image voxel = pxh_image_view(volume->data, 1, 1, 1, volume->type);
    PXI_TRY(pxi_check_pixels(&voxel, "the volume"));
    if (volume->type != templ->type)
        return PXI_FAIL(PXH_ERROR_VALUE, "the volume is %s but the template is %s",
                        pxh_type_name(volume->type), pxh_type_name(templ->type));
    int longer = 0, shorter = 0;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        longer += templ->size[axis] > volume->size[axis];
        shorter += templ->size[axis] < volume->size[axis];
    }
    if (longer)
        return PXI_FAIL(
            PXH_ERROR_VALUE,
            "the template, of shape " SHAPE ", is larger than the volume, of shape " SHAPE "%s",
            SIDES(templ->size), SIDES(volume->size), shorter ? "" : "; are the two swapped?");
    if (pxi_volume_of(templ->size) > PXH_MAX_TEMPLATE_PIXELS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template has shape " SHAPE "; the limit is %" PRId64 " voxels",
                        SIDES(templ->size), PXH_MAX_TEMPLATE_PIXELS);
    return PXH_OK;
}

static pxh_status read_mask(const pxh_context *context, request *asked)
{
    const pxi_voxels *mask = &asked->mask;
    PXI_TRY(read_view(context, asked->options.mask, "the mask", &asked->mask));
    if (mask->type == PXH_COMPLEX64 || mask->type == PXH_COMPLEX128)
        return PXI_FAIL(PXH_ERROR_TYPE, "the mask is complex");
    if (memcmp(mask->size, asked->templ.size, sizeof mask->size) != 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "the mask has shape " SHAPE " but the template has " SHAPE,
                        SIDES(mask->size), SIDES(asked->templ.size));
    return PXH_OK;
}

static pxh_status read_request(const pxh_context *context, const pxh_volume *volume,
                               const pxh_volume *templ, const pxh_volume_options *options,
                               request *asked)
{
    PXI_REQUIRE(context);
    *asked = (request){.options = PXH_VOLUME_OPTIONS_INIT};
    PXI_TRY(pxi_read_options(options, &asked->options));
    const pxh_method method = asked->options.method;
    if (!pxh_method_name(method))
        return PXI_FAIL(PXH_ERROR_VALUE, "method %d does not exist", (int)method);
    if (method != PXH_ZNCC && method != PXH_SSD)
        return PXI_FAIL(PXH_ERROR_VALUE, "a volume is matched by zncc or ssd, not by %s",
                        pxh_method_name(method));
    PXI_TRY(read_view(context, volume, "the volume", &asked->volume));
    PXI_TRY(read_view(context, templ, "the template", &asked->templ));
    PXI_TRY(check_pair(&asked->volume, &asked->templ));
    return asked->options.mask ? read_mask(context, asked) : PXH_OK;
}

static pxh_status start_job(pxh_context *context, const request *asked, pxi_volume_job *job)
{
    return pxi_start_volume_job(context, &asked->volume, &asked->templ,
                                asked->mask.data ? &asked->mask : NULL, asked->options.method, job);
}

/* ---- Maps ---- */

static pxh_status read_map(const pxh_context *context, const request *asked,
                           const pxh_volume *given, pxi_voxels *map)
{
    int64_t size[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++)
        size[axis] = asked->volume.size[axis] - asked->templ.size[axis] + 1;
    PXI_TRY(read_view(context, given, "the map", map));
    if (!pxi_type_is_float(map->type))
        return PXI_FAIL(PXH_ERROR_TYPE, "the map is %s but must be float32 or float64",
                        pxh_type_name(map->type));
    if (memcmp(map->size, size, sizeof size) != 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "the map has shape " SHAPE " but must have " SHAPE,
                        SIDES(map->size), SIDES(size));
    const pxh_image output = pxi_voxels_as_image(map), input = pxi_voxels_as_image(&asked->volume);
    PXI_TRY(pxi_check_output(&output, "the map", output.width, output.height, output.channels,
                             map->type));
    return pxi_check_apart(&output, "the map", &input, "the volume");
}

static void move_axis_to_z(pxi_voxels *voxels, int moved)
{
    const pxi_voxels given = *voxels;
    for (int axis = moved; axis < PXI_AXES; axis++) {
        const int from = axis == PXI_Z ? moved : axis + 1;
        voxels->size[axis] = given.size[from];
        voxels->stride[axis] = given.stride[from];
    }
}

/* The engine works on whole slices. So a thin axis, such as that of a picture's colours, takes the
 * place of z. */
static void choose_slices(request *asked, pxi_voxels *map)
{
    enum { THIN = 16 };
    const int64_t *size = asked->volume.size;
    const int thinnest = size[PXI_X] <= size[PXI_Y] ? PXI_X : PXI_Y;
    if (size[thinnest] >= pxi_min(THIN, size[PXI_Z]))
        return;
    pxi_voxels *views[] = {&asked->volume, &asked->templ, &asked->mask, map};
    for (size_t i = 0; i < PXI_LENGTH(views); i++)
        move_axis_to_z(views[i], thinnest);
}

pxh_status pxh_volume_score_map(pxh_context *context, const pxh_volume *volume,
                                const pxh_volume *templ, const pxh_volume_options *options,
                                const pxh_volume *map)
{
    request asked;
    pxi_voxels scores;
    PXI_TRY(read_request(context, volume, templ, options, &asked));
    PXI_TRY(read_map(context, &asked, map, &scores));
    choose_slices(&asked, &scores);
    PXI_TRY(pxi_begin_call(context));
    pxi_volume_job job;
    pxh_status status = start_job(context, &asked, &job);
    if (status == PXH_OK)
        status = pxi_map_volume(&job, &scores);
    pxi_end_volume_job(&job);
    return pxi_end_call(context, status);
}

/* ---- Searches ---- */

static pxh_status check_search(const request *asked)
{
    const pxh_volume_options *options = &asked->options;
    const int64_t *size = asked->volume.size;
    if (options->threshold && isnan(*options->threshold))
        return PXI_FAIL(PXH_ERROR_VALUE, "threshold is NaN");
    if (options->limit < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "limit is negative");
    if (!(options->overlap >= 0 && options->overlap <= 1))
        return PXI_FAIL(PXH_ERROR_VALUE, "overlap must be from 0 to 1, not %g", options->overlap);
    if (size[PXI_Y] * size[PXI_Z] > PXH_MAX_IMAGE_SIDE)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the volume has shape " SHAPE "; the limit of a search is %" PRId64
                        " rows in all slices together",
                        SIDES(size), PXH_MAX_IMAGE_SIDE);
    return PXH_OK;
}

static pxh_status run_search(const request *asked, pxi_volume_search *search, pxh_context *context,
                             pxh_volume_hits *hits)
{
    PXI_TRY(start_job(context, asked, search->job));
    PXI_TRY(pxi_search_volume(search));
    PXI_TRY(pxi_select_volume_hits(search, hits));
    return asked->options.subpixel ? pxi_refine_volume_hits(search->job, hits) : PXH_OK;
}

/* `unless_given` is the least similarity to accept if the options have no threshold. */
static pxh_status find_hits(pxh_context *context, const request *asked, double unless_given,
                            pxh_volume_hits *hits)
{
    const pxh_volume_options *options = &asked->options;
    PXI_TRY(pxi_begin_call(context));
    pxi_volume_job job;
    pxi_volume_search search = {
        .job = &job,
        .options = options,
        .threshold = options->threshold ? pxi_similarity(options->method, *options->threshold)
                                        : unless_given,
        .last_needed = {.similarity = -INFINITY,
                        .difference = INFINITY,
                        .x = INT32_MAX,
                        .y = INT32_MAX},
    };
    const pxh_status status = pxi_end_call(context, run_search(asked, &search, context, hits));
    pxi_free(search.found.items);
    pxi_end_volume_job(&job);
    hits->count = status == PXH_OK ? hits->count : 0;
    return status;
}

pxh_status pxh_volume_find(pxh_context *context, const pxh_volume *volume, const pxh_volume *templ,
                           const pxh_volume_options *options, pxh_volume_hits *hits)
{
    PXI_REQUIRE(hits);
    hits->count = 0;
    request asked;
    PXI_TRY(read_request(context, volume, templ, options, &asked));
    PXI_TRY(check_search(&asked));
    const bool has_default = pxi_is_correlation(asked.options.method);
    if (!has_default && !asked.options.threshold && !asked.options.limit)
        return PXI_FAIL(PXH_ERROR_VALUE, "method %s needs a threshold or a limit",
                        pxh_method_name(asked.options.method));
    return find_hits(context, &asked, has_default ? 0.9 : -INFINITY, hits);
}

pxh_status pxh_volume_best(pxh_context *context, const pxh_volume *volume, const pxh_volume *templ,
                           const pxh_volume_options *options, pxh_volume_hit *hit, bool *found)
{
    PXI_REQUIRE(hit);
    PXI_REQUIRE(found);
    *found = false;
    request asked;
    PXI_TRY(read_request(context, volume, templ, options, &asked));
    PXI_TRY(check_search(&asked));
    asked.options.limit = 1;
    pxh_volume_hits hits = {0};
    const pxh_status status = find_hits(context, &asked, -INFINITY, &hits);
    *found = hits.count > 0;
    if (*found)
        *hit = hits.items[0];
    pxh_volume_hits_free(&hits);
    return status;
}
