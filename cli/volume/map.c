/* A volume's score map, as a .npy array. */
#include "files/array.h"
#include "files/save.h"
#include "text.h"
#include "volume/pair.h"
#include "volume/volume.h"

/* An array's three axes are an image's rows, columns and channels. */
static bool score(pxh_context *context, const pxh_volume *volume, const pxh_volume *templ,
                  const pxh_volume_options *options, pxh_type type, pxh_image *array)
{
    if (!create_array(MAX(0, volume->height - templ->height + 1),
                      MAX(0, volume->depth - templ->depth + 1),
                      MAX(1, volume->width - templ->width + 1), type, array))
        return false;
    const pxh_volume map =
        pxh_volume_view(array->data, array->channels, array->width, array->height, type);
    return succeeded(pxh_volume_score_map(context, volume, templ, options, &map));
}

bool map_volume(const invocation *call, pxh_type type, const char *output_path)
{
    if (!has_extension(output_path, ".npy") && !g_str_equal(output_path, "-"))
        return about_file(output_path, FAIL("a volume's map is written to a .npy"));
    volume_file templ = {0}, volume = {0}, mask = {0};
    pxh_volume_options options = PXH_VOLUME_OPTIONS_INIT;
    pxh_image array = {0};
    const bool is_written =
        read_volume_settings(&mask, &options) && read_volume_file(call->operands[0], &templ) &&
        read_volume_file(call->operands[1], &volume) && check_array_output(output_path) &&
        pair_volumes(call->context, &volume, &templ) &&
        about_file(call->operands[1],
                   score(call->context, &volume.view, &templ.view, &options, type, &array)) &&
        save_array(call->context, output_path, &array, 3);
    destroy_array(&array);
    close_volume_file(&templ);
    close_volume_file(&volume);
    close_volume_file(&mask);
    return is_written;
}
