/* pxh_score_map. */
#include "match/map.h"

#include "core/image.h"
#include "match/matcher.h"

pxh_status pxi_check_map_call(const pxh_context *context, const pxh_image *image,
                              const pxh_template *templ, const pxh_image *map, pxh_image *view)
{
    PXI_TRY(pxi_image_for_template(context, image, templ, view));
    PXI_TRY(pxi_check_template_fits(templ, pxi_rect(0, 0, view->width, view->height), "the image"));
    if (!templ->matcher->score_map)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "a template with poses, or with method shape, has no single score map");
    PXI_REQUIRE(map);
    if (!pxi_type_is_float(map->type))
        return PXI_FAIL(PXH_ERROR_TYPE, "the map is %s but must be float32 or float64",
                        pxh_type_name(map->type));
    const pxh_rect positions = pxi_positions(view, templ);
    PXI_TRY(pxi_check_output(map, "the map", positions.width, positions.height, 1, map->type));
    PXI_TRY(pxi_check_reachable(context, map, "the map"));
    return pxi_check_apart(map, "the map", image, "the image");
}

pxh_status pxh_score_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                         const pxh_image *map)
{
    pxh_image view;
    PXI_TRY(pxi_check_map_call(context, image, templ, map, &view));
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, templ->matcher->score_map(context, &view, templ, map));
}
