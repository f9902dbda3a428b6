#include "pose/model/model.h"

#include <inttypes.h>

#include "pose/matcher.h"
#include "pose/model/plan.h"
#include "pose/model/resample.h"
#include "pose/ranges.h"

static const char model_kind;

static void destroy_model(pxi_attachment *attachment)
{
    pxi_model *model = (pxi_model *)attachment;
    for (int i = 0; i < PXI_TEXTURES; i++)
        pxi_free((void *)model->textures[i].texels);
    pxi_free(model->levels);
    pxi_free(model->coarse);
    pxi_free(model->point_sets);
    pxi_free(model->point_values);
    pxi_free(model->taps);
    pxi_free(model);
}

static float clearance_at(const pxi_float_template *sheet, int64_t x, int64_t y)
{
    const int64_t to_edge =
        pxi_min(pxi_min(x, sheet->width - 1 - x), pxi_min(y, sheet->height - 1 - y));
    const float to_hidden = sheet->clearance[y * sheet->width + x];
    return to_hidden < (float)to_edge + 0.5F ? to_hidden : (float)to_edge + 0.5F;
}

/* Finds the box around the mask and the point deepest within it, and counts the pixels that are not
 * on its edge. */
static int64_t measure_mask(const pxi_float_template *sheet, pxi_model *model)
{
    int64_t left = sheet->width, top = sheet->height, right = 0, bottom = 0;
    int64_t inner = 0;
    float deepest = 0;
    for (int64_t y = 0; y < sheet->height; y++)
        for (int64_t x = 0; x < sheet->width; x++) {
            const float clearance = clearance_at(sheet, x, y);
            if (clearance < 0)
                continue;
            left = pxi_min(left, x);
            top = pxi_min(top, y);
            right = pxi_max(right, x + 1);
            bottom = y + 1;
            inner += clearance > 1;
            if (clearance > deepest) {
                deepest = clearance;
                model->anchor_u = (float)x - (float)(sheet->width - 1) / 2;
                model->anchor_v = (float)y - (float)(sheet->height - 1) / 2;
            }
        }
    const pxh_point corner = {model->solid_u.low, model->solid_v.low};
    model->solid_u = (pxh_range){corner.x + (double)left, corner.x + (double)right};
    model->solid_v = (pxh_range){corner.y + (double)top, corner.y + (double)bottom};
    return inner;
}

/* The root mean square distance from the centre: of the box, or of the detail if that is more. */
static float typical_radius(const pxi_float_template *sheet)
{
    const int64_t width = sheet->width, height = sheet->height;
    double detail = 0, moment = 0;
    for (int64_t y = 1; y < height; y += 1 + height / 128)
        for (int64_t x = 1; x < width; x++) {
            const float *value = sheet->values[0] + y * width + x;
            const double u = (double)x - (double)width / 2, v = (double)y - (double)height / 2;
            const double across = value[0] - value[-1], down = value[0] - value[-width];
            if (sheet->clearance && sheet->clearance[y * width + x] < 0)
                continue;
            detail += across * across + down * down;
            moment += (across * across + down * down) * (u * u + v * v);
        }
    const double of_box = (double)(width * width + height * height) / 12;
    return (float)sqrt(detail > 0 ? fmax(moment / detail, 0.7 * of_box) : of_box);
}

static pxh_status make_tint(pxh_context *context, const pxh_template *templ, pxi_model *model)
{
    pxi_float_template sheet;
    PXI_TRY(pxi_make_float_template(&context->scratch, &templ->colours, &sheet));
    return pxi_make_texture(&sheet, 1, &model->textures[PXI_TINT_TEXTURE]);
}

static pxh_status fill_model(pxh_context *context, const pxh_template *templ, pxi_model *model)
{
    const bool is_glyph = templ->pattern.scoring.is_glyph;
    pxi_float_template sheet;
    PXI_TRY(pxi_make_float_template(&context->scratch, &templ->pattern, &sheet));
    model->unit = sheet.unit;
    for (int channel = 0; channel < PXH_MAX_CHANNELS; channel++)
        model->grey[channel] = is_glyph ? 1 : sheet.grey[channel];
    model->radius = typical_radius(&sheet);
    model->solid_u = (pxh_range){-(double)sheet.width / 2, (double)sheet.width / 2};
    model->solid_v = (pxh_range){-(double)sheet.height / 2, (double)sheet.height / 2};
    const int64_t inner = sheet.clearance
                              ? measure_mask(&sheet, model)
                              : pxi_max(sheet.width - 2, 0) * pxi_max(sheet.height - 2, 0);
    model->is_wiry = 4 * inner < sheet.pixels;
    if (templ->matcher != &pxi_pose_matcher) {
        model->held = 1U << PXI_TURN | 1U << PXI_GROW | 1U << PXI_STRETCH;
        int32_t texture = 0;
        return pxi_need_texture(model, &sheet, 1, &texture);
    }

    const pxi_ranges *ranges = &templ->ranges;
    model->bounds = pxi_bounds_of(ranges);
    model->held = (unsigned)(ranges->angle.low == ranges->angle.high) << PXI_TURN |
                  (unsigned)(ranges->scale.low == ranges->scale.high) << PXI_GROW |
                  (unsigned)(ranges->stretch.low == ranges->stretch.high) << PXI_STRETCH;
    if (is_glyph)
        PXI_TRY(make_tint(context, templ, model));
    return pxi_plan_poses(context, ranges, &sheet, model);
}

const pxi_model *pxi_pose_model(const pxh_template *templ)
{
    return (const pxi_model *)pxi_find_attachment(templ, &model_kind, 0);
}

pxh_status pxi_template_model(pxh_context *context, const pxh_template *templ,
                              const pxi_model **model)
{
    *model = pxi_pose_model(templ);
    if (*model)
        return PXH_OK;
    if (templ->width * templ->height > PXH_MAX_POSE_PIXELS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template is %" PRId64 "x%" PRId64
                        "; with angle, scale or subpixel the limit is %" PRId64 " pixels",
                        templ->width, templ->height, PXH_MAX_POSE_PIXELS);
    pxi_model *made = pxi_allocate_zeroed(sizeof *made);
    if (!made)
        return PXH_ERROR_MEMORY;
    made->attachment = (pxi_attachment){.kind = &model_kind, .destroy = destroy_model};
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxh_status status = fill_model(context, templ, made);
    pxi_arena_release(mark);
    if (status != PXH_OK) {
        destroy_model(&made->attachment);
        return status;
    }
    pxi_attach(templ, &made->attachment);
    *model = made;
    return PXH_OK;
}
