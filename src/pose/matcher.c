/* The matcher that finds turned and scaled copies by correlation. */
#include "pose/matcher.h"

static pxh_status prepare(pxh_context *context, const pxh_template_options *options,
                          pxh_template *templ)
{
    templ->default_threshold = options->method == PXH_ZNCC ? 0.8 : NAN;
    return pxi_prepare_poses(context, options, templ);
}

static pxh_status search(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                         size_t count, pxh_hits *hits)
{
    for (size_t i = 0; i < count; i++)
        PXI_TRY(pxi_search_poses(context, &scope->part, scope->area, &searches[i], scope->selects,
                                 &hits[i]));
    return PXH_OK;
}

static pxh_status select_hits(const pxh_template *templ, const pxh_find_options *options,
                              pxh_hits *candidates)
{
    return pxi_select_poses(candidates, templ->pattern.scoring.method, options->overlap,
                            options->limit);
}

const pxi_matcher pxi_pose_matcher = {.prepare = prepare,
                                      .margin = pxi_pose_margin,
                                      .fits = pxi_some_pose_fits,
                                      .search = search,
                                      .select = select_hits,
                                      .refines_centres = true};
