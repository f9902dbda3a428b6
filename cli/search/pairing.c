#include "search/pairing.h"

#include "failure.h"
#include "files/array.h"
#include "files/bands.h"

enum { SURVEY_BAND_BYTES = 16 << 20 };

/* An image file says whether its last channel is alpha; for an array, the user does. */
static int64_t count_colours(const picture *image, pxh_alpha alpha)
{
    const int64_t channels = image->pixels.channels;
    if (!image->is_array)
        return channels - (image->last_channel != PXI_LAST_IS_DATA);
    return channels - ((channels == 4 && alpha != PXH_ALPHA_NONE) ||
                       (channels == 2 && alpha == PXH_ALPHA_LAST));
}

bool assume_form(pxh_context *context, const picture *image, pxh_alpha alpha, pxh_form *form)
{
    pxh_image none = image->pixels;
    none.height = 0;
    if (!succeeded(pxh_form_of(context, &none, form)))
        return false;
    form->colours = count_colours(image, alpha);
    return true;
}

typedef struct survey {
    pxh_context *context;
    pxh_form *form;
} survey;

static bool survey_band(const pxh_part *band, void *user)
{
    const survey *work = user;
    pxh_form form;
    if (!succeeded(pxh_form_of(work->context, &band->pixels, &form)))
        return false;
    *work->form = band->y == 0 ? form : pxh_common_form(work->form, &form);
    return true;
}

bool measure_picture(pxh_context *context, picture *image, pxh_alpha alpha, pxh_form *form)
{
    if (image->pixels.type <= PXH_INT16)
        return assume_form(context, image, alpha, form);
    const bool is_measured =
        image->pixels.data
            ? succeeded(pxh_form_of(context, &image->pixels, form))
            : visit_bands(image, SURVEY_BAND_BYTES, 0, survey_band, &(survey){context, form});
    form->colours = count_colours(image, alpha);
    return is_measured;
}

pxh_form form_for_pair(const pxh_form *own, const pxh_form *other)
{
    pxh_form wanted = pxh_common_form(own, other);
    /* Colour gives way to grey, and a fourth band to either. Any other difference is for the
     * library to refuse. */
    const bool gives_way =
        (own->colours == 3 || own->colours == 4) && (other->colours == 1 || other->colours == 3);
    wanted.colours = gives_way ? other->colours : own->colours;
    return wanted;
}

bool is_same_form(const pxh_form *a, const pxh_form *b)
{
    return a->type == b->type && a->colours == b->colours && a->white == b->white;
}

/* Points `view` at a copy's memory, which grows as needed. */
static bool make_room(pxh_image *copy, pxh_image *view)
{
    if (!copy->data || copy->row_stride * copy->height < view->row_stride * view->height) {
        destroy_array(copy);
        if (!create_array(view->width, view->height, view->channels, view->type, copy))
            return false;
    }
    view->data = copy->data;
    return true;
}

bool adapt_pixels(pxh_context *context, const pxh_image *pixels, const pxh_form *own,
                  const pxh_form *wanted, bool keeps_alpha, adapted *result)
{
    pxh_image *view = &result->view;
    *view = *pixels;
    view->channels = keeps_alpha ? pixels->channels : own->colours;
    if (pixels->type == wanted->type && own->colours == wanted->colours)
        return true;
    const pxh_image from = *view;
    *view = pxh_image_view(NULL, from.width, from.height,
                           from.channels - own->colours + wanted->colours, wanted->type);
    return make_room(&result->copy, view) &&
           succeeded(pxh_convert(context, &from, own, wanted, view));
}

pxi_ground ground_for(const picture *image, const picture *templ, pxh_alpha alpha)
{
    const bool have_alpha =
        image->last_channel != PXI_LAST_IS_DATA && templ->last_channel != PXI_LAST_IS_DATA;
    return have_alpha && alpha != PXH_ALPHA_NONE ? pxi_choose_ground(&templ->pixels)
                                                 : PXI_NO_GROUND;
}

bool lay_on_ground(const pxh_image *pixels, pxi_ground ground, adapted *result)
{
    pxh_image *view = &result->view;
    *view = *pixels;
    if (ground == PXI_NO_GROUND || !pxi_needs_ground(pixels))
        return true;
    *view = pxh_image_view(NULL, pixels->width, pixels->height, pixels->channels - 1, pixels->type);
    if (!make_room(&result->copy, view))
        return false;
    pxi_lay_on_ground(pixels, ground, view);
    return true;
}
