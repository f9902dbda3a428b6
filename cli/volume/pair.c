#include "volume/pair.h"

#include "files/array.h"
#include "files/output.h"
#include "search/pattern.h"

static pxh_volume view_file(const picture *file)
{
    const pxh_image *first = &file->pixels;
    return (pxh_volume){.data = first->data,
                        .width = first->width,
                        .height = first->height,
                        .depth = file->depth,
                        .slice_stride = file->slice_stride,
                        .row_stride = first->row_stride,
                        .voxel_stride = first->pixel_stride,
                        .type = first->type};
}

bool read_volume_file(const char *path, volume_file *read)
{
    protect_input(path);
    const bool is_read = read_volume(path, &read->file);
    read->view = view_file(&read->file);
    return is_read;
}

void close_volume_file(volume_file *read)
{
    close_picture(&read->file);
    destroy_array(&read->converted);
}

bool read_volume_settings(volume_file *mask, pxh_volume_options *options)
{
    options->method = template_settings.method;
    options->mask = template_settings.mask ? &mask->view : NULL;
    return !options->mask || read_volume_file(template_settings.mask, mask);
}

static pxh_image slice_of(const picture *file, int64_t z)
{
    pxh_image slice = file->pixels;
    slice.data = (char *)slice.data + z * file->slice_stride;
    return slice;
}

static bool measure(pxh_context *context, const picture *file, pxh_form *form)
{
    for (int64_t z = 0; z < MAX(file->depth, 1); z++) {
        const pxh_image slice = slice_of(file, z);
        pxh_form own;
        if (!about_file(file->path, succeeded(pxh_form_of(context, &slice, &own))))
            return false;
        *form = z == 0 ? own : pxh_common_form(form, &own);
    }
    return true;
}

static bool convert(pxh_context *context, volume_file *read, const pxh_form *own,
                    const pxh_form *common)
{
    const pxh_volume given = read->view;
    if (given.type == common->type)
        return true;
    destroy_array(&read->converted);
    if (!about_file(read->file.path, create_array(given.width * given.height, given.depth, 1,
                                                  common->type, &read->converted)))
        return false;
    read->view =
        pxh_volume_view(read->converted.data, given.width, given.height, given.depth, common->type);
    for (int64_t z = 0; z < given.depth; z++) {
        const pxh_image from = slice_of(&read->file, z);
        const pxh_image to = pxh_image_view((char *)read->view.data + z * read->view.slice_stride,
                                            given.width, given.height, 1, common->type);
        if (!about_file(read->file.path, succeeded(pxh_convert(context, &from, own, common, &to))))
            return false;
    }
    return true;
}

bool pair_volumes(pxh_context *context, volume_file *volume, volume_file *templ)
{
    volume->view = view_file(&volume->file);
    templ->view = view_file(&templ->file);
    if (volume->view.type == templ->view.type && volume->view.type <= PXH_FLOAT64)
        return true;
    pxh_form of_volume, of_template;
    if (!measure(context, &volume->file, &of_volume) ||
        !measure(context, &templ->file, &of_template))
        return false;
    const pxh_form common = pxh_common_form(&of_volume, &of_template);
    return convert(context, volume, &of_volume, &common) &&
           convert(context, templ, &of_template, &common);
}
