#include "match/template.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "core/image.h"
#include "match/matcher.h"

void pxi_destroy_attachments(pxh_template *templ)
{
    for (pxi_attachment *attachment = templ->attachments, *next; attachment; attachment = next) {
        next = attachment->next;
        attachment->destroy(attachment);
    }
}

pxi_attachment *pxi_find_attachment(const pxh_template *templ, const void *kind, int64_t variant)
{
    pxi_attachment *attachment = templ->attachments;
    while (attachment && (attachment->kind != kind || attachment->variant != variant))
        attachment = attachment->next;
    return attachment;
}

void pxi_attach(const pxh_template *templ, pxi_attachment *attachment)
{
    pxh_template *shared = (pxh_template *)templ;
    attachment->next = shared->attachments;
    while (!atomic_compare_exchange_weak(&shared->attachments, &attachment->next, attachment))
        ;
}

pxh_status pxi_image_for_template(const pxh_context *context, const pxh_image *image,
                                  const pxh_template *templ, pxh_image *view)
{
    PXI_REQUIRE(context);
    PXI_REQUIRE(templ);
    PXI_TRY(pxi_check_pixels(image, "the image"));
    PXI_TRY(pxi_check_reachable(context, image, "the image"));
    if (image->type != templ->pattern.pixels.type)
        return PXI_FAIL(PXH_ERROR_VALUE, "the image is %s but the template is %s",
                        pxh_type_name(image->type), pxh_type_name(templ->pattern.pixels.type));
    if (image->channels != templ->channels &&
        !(templ->may_skip_alpha && image->channels == templ->channels + 1))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the channels differ: the image has %" PRId64
                        " but the template has %" PRId64,
                        image->channels, templ->channels);
    *view = pxi_channels(image, 0, templ->channels);
    return PXH_OK;
}

pxh_status pxi_check_template_fits(const pxh_template *templ, pxh_rect area, const char *name)
{
    if (templ->matcher->fits(templ, area))
        return PXH_OK;
    const bool look_swapped = templ->width >= area.width && templ->height >= area.height;
    return PXI_FAIL(PXH_ERROR_VALUE,
                    "the template (%" PRId64 "x%" PRId64 ") is larger than %s (%" PRId64 "x%" PRId64
                    ")%s%s",
                    templ->width, templ->height, name, area.width, area.height,
                    templ->has_poses ? " at every angle and scale in its ranges" : "",
                    look_swapped ? "; are the two swapped?" : "");
}
