#include "files/inputs.h"

#include "files/output.h"
#include "text.h"

static const char image_extensions[] =
    ".png .apng .jpg .jpeg .jpe .jfif .tif .tiff .bmp .ico .webp .gif .pbm .pgm .ppm .pnm .pam "
    ".pfm "
    ".heic .heif .avif .jxl .jp2 .j2k .exr .hdr .tga .fits .fit .fts .npy";

static void clear_input(void *item)
{
    g_free(((input *)item)->path);
}

static void add_input(GArray *inputs, const char *path, bool is_optional)
{
    const input added = {g_strdup(path), is_optional};
    g_array_append_val(inputs, added);
    protect_input(path);
}

static int compare_names(const void *a, const void *b)
{
    return g_strcmp0(*(char *const *)a, *(char *const *)b);
}

/* A folder that cannot be listed is left as an input, to fail by name in its turn. */
static void add_folder(GArray *inputs, const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing) {
        add_input(inputs, folder, false);
        return;
    }
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (name[0] != '.')
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, compare_names);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        const bool looks_like_image = has_extension(path, image_extensions);
        if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
            if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK))
                add_folder(inputs, path);
        } else if (looks_like_image || g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            add_input(inputs, path, !looks_like_image);
        }
    }
}

GArray *list_inputs(char *const *operands, int count)
{
    GArray *inputs = g_array_new(FALSE, FALSE, sizeof(input));
    g_array_set_clear_func(inputs, clear_input);
    for (int i = 0; i < count; i++) {
        if (!g_str_equal(operands[i], "-") && g_file_test(operands[i], G_FILE_TEST_IS_DIR))
            add_folder(inputs, operands[i]);
        else
            add_input(inputs, operands[i], false);
    }
    return inputs;
}
