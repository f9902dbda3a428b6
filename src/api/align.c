/* pxh_hit_matrix and pxh_align. */
#include "core/image.h"
#include "pose/backend.h"
#include "pose/hits.h"

/* Each way, for one pixel of the result. */
enum { MOST_SAMPLES = 16 };

void pxh_hit_matrix(const pxh_hit *hit, double matrix[2][3])
{
    if (!hit || !matrix)
        return;
    const pxi_linear map = pxi_hit_linear(hit);
    const double rows[2][3] = {{map.xu + 0.0, map.xv + 0.0, hit->center.x},
                               {map.yu + 0.0, map.yv + 0.0, hit->center.y}};
    memcpy(matrix, rows, sizeof rows);
}

static int32_t samples_for(double scale)
{
    return (int32_t)pxi_clip(round(scale), (pxh_range){1, MOST_SAMPLES});
}

/* Narrows the image to the pixels that are read, so that little of a host image goes to a GPU. The
 * edges that it gains lie beyond the reach of every sample. */
static void crop_to_copy(pxi_alignment *job)
{
    const double u = (double)job->aligned.width / 2, v = (double)job->aligned.height / 2;
    const double reach_x = fabs(job->map.xu) * u + fabs(job->map.xv) * v + 3;
    const double reach_y = fabs(job->map.yu) * u + fabs(job->map.yv) * v + 3;
    const pxh_range across = {0, (double)job->image.width - 1},
                    down = {0, (double)job->image.height - 1};
    const int64_t left = (int64_t)pxi_clip(job->centre.x - reach_x, across),
                  top = (int64_t)pxi_clip(job->centre.y - reach_y, down);
    job->image =
        pxi_crop(&job->image,
                 pxi_rect(left, top, (int64_t)pxi_clip(job->centre.x + reach_x, across) - left + 1,
                          (int64_t)pxi_clip(job->centre.y + reach_y, down) - top + 1));
    job->centre = (pxh_point){job->centre.x - (double)left, job->centre.y - (double)top};
}

static pxh_status check_alignment(const pxh_context *context, const pxh_image *image,
                                  const pxh_hit *hit, const pxh_image *aligned)
{
    PXI_REQUIRE(context);
    PXI_REQUIRE(hit);
    PXI_REQUIRE(aligned);
    PXI_TRY(pxi_check_pixels(image, "the image"));
    PXI_TRY(pxi_check_reachable(context, image, "the image"));
    const double width = hit->scale * hit->stretch;
    if (!isfinite(hit->center.x + hit->center.y + hit->angle) ||
        !(hit->scale > 0 && width > 0 && fmax(width, hit->scale) < 0x1p30))
        return PXI_FAIL(PXH_ERROR_VALUE, "the hit has no pose: its centre and angle must be "
                                         "finite, and its scale and stretch over 0");
    if (!pxi_type_is_float(aligned->type))
        return PXI_FAIL(PXH_ERROR_TYPE, "the result is %s but must be float32 or float64",
                        pxh_type_name(aligned->type));
    PXI_TRY(pxi_check_pixels(aligned, "the result"));
    PXI_TRY(pxi_check_output(aligned, "the result", aligned->width, aligned->height,
                             image->channels, aligned->type));
    PXI_TRY(pxi_check_reachable(context, aligned, "the result"));
    return pxi_check_apart(aligned, "the result", image, "the image");
}

pxh_status pxh_align(pxh_context *context, const pxh_image *image, const pxh_hit *hit,
                     const pxh_image *aligned)
{
    PXI_TRY(check_alignment(context, image, hit, aligned));
    pxi_alignment job = {*image,
                         *aligned,
                         pxi_hit_linear(hit),
                         hit->center,
                         samples_for(hit->scale * hit->stretch),
                         samples_for(hit->scale)};
    crop_to_copy(&job);
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, PXI_BACKEND(context, pose)->align(context, &job));
}
