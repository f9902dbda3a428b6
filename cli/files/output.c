#include "files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "failure.h"
#include "os/system.h"

static GMutex inputs_lock;
static GHashTable *inputs;

void protect_input(const char *path)
{
    char *identity = file_identity(path);
    if (!identity)
        return;
    g_mutex_lock(&inputs_lock);
    if (!inputs)
        inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(inputs, identity);
    g_mutex_unlock(&inputs_lock);
}

static bool is_input(const char *path)
{
    g_autofree char *identity = file_identity(path);
    g_mutex_lock(&inputs_lock);
    const bool is_known = inputs && identity && g_hash_table_contains(inputs, identity);
    g_mutex_unlock(&inputs_lock);
    return is_known;
}

static bool fail_with_errno(void)
{
    return FAIL("%s", g_strerror(errno));
}

bool check_output(const char *path)
{
    struct stat status;
    if (g_str_equal(path, "-"))
        return !is_terminal(stdout) || FAIL("an array would garble the terminal; redirect it");
    if (stat(path, &status) != 0) {
        g_autofree char *folder = g_path_get_dirname(path);
        return (errno == ENOENT && access(folder, W_OK) == 0) || fail_with_errno();
    }
    if (S_ISDIR(status.st_mode))
        return FAIL("is a folder");
    if (S_ISREG(status.st_mode) && is_input(path))
        return FAIL("is an input, and will not be overwritten");
    return access(path, W_OK) == 0 || fail_with_errno();
}

static void release(output *file)
{
    remove_if_interrupted(NULL, -1);
    g_free(file->final_path);
    g_free(file->temporary_path);
    *file = (output){0};
}

/* `replaced` is NULL for a new file. */
static FILE *open_beside(const char *path, const struct stat *replaced, output *file)
{
    file->final_path = resolve_links(path); /* a link stays a link */
    g_autofree char *folder = g_path_get_dirname(file->final_path);
    file->temporary_path = g_build_filename(folder, ".pixhound-XXXXXX", NULL);
    remove_if_interrupted(file->temporary_path, -1);
    const int descriptor = g_mkstemp_full(file->temporary_path, O_WRONLY, 0666);
    if (descriptor < 0)
        return NULL;
    remove_if_interrupted(file->temporary_path, descriptor);
    if (replaced)
        set_permissions(descriptor, replaced->st_mode);
    return fdopen(descriptor, "wb");
}

bool open_output(const char *path, output *file)
{
    *file = (output){0};
    if (!check_output(path))
        return false;
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (g_str_equal(path, "-"))
        file->stream = fdopen(dup(STDOUT_FILENO), "wb");
    else if (exists && !S_ISREG(status.st_mode))
        file->stream = fopen(path, "wb");
    else
        file->stream = open_beside(path, exists ? &status : NULL, file);
    if (file->stream)
        return true;
    fail_with_errno();
    release(file);
    return false;
}

bool close_output(output *file)
{
    bool is_whole = !ferror(file->stream) || fail_with_errno();
    remove_if_interrupted(file->temporary_path, -1);
    if (fclose(file->stream) != 0 && is_whole)
        is_whole = fail_with_errno();
    if (file->temporary_path && is_whole && g_rename(file->temporary_path, file->final_path) != 0)
        is_whole = fail_with_errno();
    if (file->temporary_path && !is_whole)
        unlink(file->temporary_path);
    release(file);
    return is_whole;
}
