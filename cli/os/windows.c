/* system.h on Windows. windows.manifest makes UTF-8 the encoding of arguments and paths. */
#include "os/system.h"

#include <fcntl.h>
#include <glib.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

/* No shell here expands *.png, so this has the C library do it. */
int _dowildcard = -1;

static UINT former_code_page;

static void restore_console(void)
{
    fflush(stdout);
    SetConsoleOutputCP(former_code_page);
}

static GMutex unfinished_lock;
static const char *unfinished_path;
static int unfinished_descriptor;

/* This runs on a thread of its own, and then the process ends. An open file cannot be removed, so
 * further writes are sent to NUL. The lock is kept, so that no such file is taken for finished. */
static BOOL on_interrupt(DWORD event)
{
    (void)event;
    g_mutex_lock(&unfinished_lock);
    if (unfinished_path) {
        if (unfinished_descriptor >= 0)
            _dup2(_open("NUL", _O_WRONLY), unfinished_descriptor);
        remove(unfinished_path);
    }
    SetConsoleOutputCP(former_code_page);
    return FALSE;
}

void remove_if_interrupted(const char *path, int descriptor)
{
    g_mutex_lock(&unfinished_lock);
    unfinished_path = path;
    unfinished_descriptor = descriptor;
    g_mutex_unlock(&unfinished_lock);
}

void prepare_process(void)
{
    _set_fmode(_O_BINARY);
    for (int descriptor = 0; descriptor < 3; descriptor++)
        _setmode(descriptor, _O_BINARY);
    former_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
    SetConsoleCtrlHandler(on_interrupt, TRUE);
}

/* isatty would say yes of NUL. */
bool is_terminal(FILE *stream)
{
    HANDLE handle = (HANDLE)_get_osfhandle(fileno(stream));
    DWORD mode = 0;
    return GetConsoleMode(handle, &mode) &&
           SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

static HANDLE open_to_query(const char *path)
{
    return CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

/* stat gives every file the same number here. */
char *file_identity(const char *path)
{
    const bool is_standard = g_str_equal(path, "-");
    HANDLE file = is_standard ? GetStdHandle(STD_INPUT_HANDLE) : open_to_query(path);
    BY_HANDLE_FILE_INFORMATION about;
    const bool is_known =
        GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &about);
    if (!is_standard)
        CloseHandle(file);
    return is_known ? g_strdup_printf("%lu:%lu:%lu", about.dwVolumeSerialNumber,
                                      about.nFileIndexHigh, about.nFileIndexLow)
                    : NULL;
}

char *resolve_links(const char *path)
{
    char resolved[4096];
    HANDLE file = open_to_query(path);
    const DWORD length = GetFinalPathNameByHandleA(file, resolved, sizeof resolved, 0);
    CloseHandle(file);
    return g_strdup(length > 0 && length < sizeof resolved ? resolved : path);
}

/* A new file takes its permissions from its folder. */
void set_permissions(int descriptor, unsigned mode)
{
    (void)descriptor, (void)mode;
}
