#include "pose/matcher.h"

#include "pose/hits.h"
#include "pose/model/model.h"
#include "pose/quarter_turns.h"
#include "pose/ranges.h"

static pxh_status prepare(pxh_context *context, const pxh_template_options *options,
                          pxh_template *templ)
{
    templ->default_threshold = options->method == PXH_ZNCC ? 0.8 : NAN;
    const pxh_method method = options->method;
    PXI_TRY(pxi_set_ranges(options, templ));
    if (method == PXH_CCOEFF || method == PXH_CCORR || method == PXH_MOMENTS)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "method %s does not peak where a copy lies, so it cannot take an angle or "
                        "scale: use zncc, ncc, ssd or ssd_normed",
                        pxh_method_name(method));
    if (!(templ->pattern.scoring.variance > 0))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the template has one colour, so it shows no angle or scale: include some "
                        "of its surroundings");
    if (templ->pattern.scoring.pixels < 9 || pxi_min(templ->width, templ->height) < 2)
        return PXI_FAIL(PXH_ERROR_VALUE, "the template is too small to turn or scale: it needs 9 "
                                         "pixels, in at least 2 rows and 2 columns");
    const pxi_model *model = NULL;
    PXI_TRY(pxi_template_model(context, templ, &model));
    /* Under a mask that leaves only the outline, an upright search can prune nothing. */
    if (!pxi_is_correlation(method) ||
        (templ->pattern.mask && model->inner_share < PXI_OUTLINE_SHARE))
        return PXH_OK;
    bool is_firm = true;
    for (size_t i = 0; i < model->level_count; i++)
        is_firm &= model->levels[i].is_firm;
    return pxi_attach_quarter_turns(context, options, is_firm, templ);
}

static pxh_status search(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                         size_t count, pxh_hits *hits)
{
    for (size_t i = 0; i < count; i++)
        PXI_TRY(pxi_search_poses(context, scope, &searches[i], &hits[i]));
    return PXH_OK;
}

static pxh_status select_hits(const pxh_template *templ, const pxh_find_options *options,
                              pxh_hits *candidates)
{
    return pxi_select_poses(templ, pxi_shared_pixels, options, candidates);
}

const pxi_matcher pxi_pose_matcher = {.prepare = prepare,
                                      .margin = pxi_pose_margin,
                                      .fits = pxi_some_pose_fits,
                                      .search = search,
                                      .select = select_hits,
                                      .refines_centres = true};
