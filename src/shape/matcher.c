/* The matcher that finds a template by its edges. */
#include <inttypes.h>

#include "pose/ranges.h"
#include "shape/shape.h"

/* In working pixels. It keeps the index of any word of a view's planes within 27 bits. */
enum { MOST_MARGIN = 3000 };

const pxi_shape *pxi_shape_of(const pxh_template *templ)
{
    return (const pxi_shape *)pxi_find_attachment(templ, &pxi_shape_matcher, 0);
}

static void destroy_shape(pxi_attachment *attachment)
{
    pxi_shape *shape = (pxi_shape *)attachment;
    pxi_free((void *)shape->model.block);
    pxi_free(shape->nearby);
    pxi_free(shape);
}

static pxh_status prepare(pxh_context *context, const pxh_template_options *options,
                          pxh_template *templ)
{
    if (templ->width * templ->height > PXH_MAX_POSE_PIXELS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template is %" PRId64 "x%" PRId64 "; the limit for a shape is %" PRId64
                        " pixels",
                        templ->width, templ->height, PXH_MAX_POSE_PIXELS);
    templ->default_threshold = 0.6;
    PXI_TRY(pxi_set_ranges(options, templ));
    pxi_outline outline;
    PXI_TRY(pxi_find_outline(context, options, templ, &outline));
    pxi_shape *shape = pxi_allocate_zeroed(sizeof *shape);
    if (!shape)
        return PXH_ERROR_MEMORY;
    shape->attachment = (pxi_attachment){.kind = &pxi_shape_matcher, .destroy = destroy_shape};
    pxi_attach(templ, &shape->attachment);
    PXI_TRY(pxi_build_shape(templ, options->polarity, &outline, shape));
    if (pxi_shape_margin(templ) > MOST_MARGIN * (int64_t)outline.image_factor)
        return PXI_FAIL(
            PXH_ERROR_LIMIT,
            "the shape lies too far from the template's centre: crop the template to it");
    return PXH_OK;
}

const pxi_matcher pxi_shape_matcher = {.prepare = prepare,
                                       .margin = pxi_shape_margin,
                                       .fits = pxi_some_pose_fits,
                                       .search = pxi_search_shapes,
                                       .select = pxi_select_shapes,
                                       .refines_centres = true};
