#include "search/pairing.h"

#include "failure.h"
#include "files/array.h"
#include "files/bands.h"

enum { SURVEY_BAND_BYTES = 16 << 20 };

/* A file's second or fourth channel is always alpha; an array's may be data. */
static int64_t count_colours(const picture *image, pxh_alpha alpha)
{
    const int64_t channels = image->pixels.channels;
    const pxh_alpha meaning = image->is_array ? alpha : PXH_ALPHA_LAST;
    return channels - ((channels == 4 && meaning != PXH_ALPHA_NONE) ||
                       (channels == 2 && meaning == PXH_ALPHA_LAST));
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
    /* Any other difference is for the library to refuse. */
    wanted.colours = own->colours == 3 && other->colours == 1 ? 1 : own->colours;
    return wanted;
}

bool is_same_form(const pxh_form *a, const pxh_form *b)
{
    return a->type == b->type && a->colours == b->colours && a->white == b->white;
}

bool adapt_pixels(pxh_context *context, const pxh_image *pixels, const pxh_form *own,
                  const pxh_form *wanted, bool keeps_alpha, adapted *result)
{
    pxh_image *view = &result->view, *copy = &result->copy;
    *view = *pixels;
    view->channels = keeps_alpha ? pixels->channels : own->colours;
    if (pixels->type == wanted->type && own->colours == wanted->colours)
        return true;
    const pxh_image from = *view;
    *view = pxh_image_view(NULL, from.width, from.height,
                           from.channels - own->colours + wanted->colours, wanted->type);
    if (!copy->data || copy->row_stride * copy->height < view->row_stride * view->height) {
        destroy_array(copy);
        if (!create_array(view->width, view->height, view->channels, view->type, copy))
            return false;
    }
    view->data = copy->data;
    return succeeded(pxh_convert(context, &from, own, wanted, view));
}
