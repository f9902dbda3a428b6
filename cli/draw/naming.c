#include "draw/naming.h"

#include <errno.h>

#include "failure.h"
#include "files/save.h"
#include "text.h"

/* The input's name as a PNG, numbered if an earlier input has taken it. */
static char *choose_name(const char *path, GHashTable *taken)
{
    g_autofree char *stem = stem_of(path);
    char *name = g_strconcat(stem, ".png", NULL);
    for (int number = 2; g_hash_table_contains(taken, name); number++) {
        g_free(name);
        name = g_strdup_printf("%s-%d.png", stem, number);
    }
    g_hash_table_add(taken, name);
    return name;
}

static bool make_folder(const char *folder)
{
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR) && has_extension(folder, OUTPUT_EXTENSIONS))
        return FAIL("there are several images to draw, so --draw needs a folder");
    return g_mkdir_with_parents(folder, 0777) == 0 || FAIL("%s", g_strerror(errno));
}

bool check_drawing(const char *path)
{
    return g_str_equal(path, "-") ? FAIL("--draw needs a file: the results go to standard output")
                                  : check_array_output(path);
}

GPtrArray *plan_drawings(const char *target, const GArray *inputs)
{
    if (g_str_equal(target, "-") && !check_drawing(target))
        return NULL;
    const bool is_folder = inputs->len > 1 ||
                           (*target && G_IS_DIR_SEPARATOR(target[strlen(target) - 1])) ||
                           g_file_test(target, G_FILE_TEST_IS_DIR);
    if (is_folder && !about_file(target, make_folder(target)))
        return NULL;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < inputs->len; i++) {
        const char *name = choose_name(g_array_index(inputs, input, i).path, taken);
        g_ptr_array_add(paths, g_build_filename(target, is_folder ? name : NULL, NULL));
        if (!check_drawing(paths->pdata[i]))
            return NULL;
    }
    return g_steal_pointer(&paths);
}

char *name_page_drawing(const char *path, int64_t page)
{
    const char *extension = strrchr(path, '.');
    return g_strdup_printf("%.*s-page%" G_GINT64_FORMAT "%s", (int)(extension - path), path, page,
                           extension);
}
