/* system.h on Linux and macOS. */
#include "os/system.h"

#include <glib.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool is_terminal(FILE *stream)
{
    return isatty(fileno(stream));
}

char *file_identity(const char *path)
{
    struct stat status;
    if ((g_str_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0)
        return NULL;
    return g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

char *resolve_links(const char *path)
{
    char *resolved = realpath(path, NULL), *copy = g_strdup(resolved ? resolved : path);
    free(resolved);
    return copy;
}

void set_permissions(int descriptor, unsigned mode)
{
    fchmod(descriptor, mode & 0777);
}

static const char *_Atomic unfinished_path;

static void remove_unfinished(int number)
{
    const char *path = unfinished_path;
    if (path)
        unlink(path);
    signal(number, SIG_DFL);
    raise(number);
}

void remove_if_interrupted(const char *path, int descriptor)
{
    (void)descriptor;
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    unfinished_path = path;
    for (size_t i = 0; path && i < G_N_ELEMENTS(numbers); i++)
        if (signal(numbers[i], remove_unfinished) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}
