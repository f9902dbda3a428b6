/* guard.h and threads.h on Windows. */
#include <windows.h>

#include "os/guard.h"
#include "os/threads.h"

size_t page_size(void)
{
    return 4096;
}

char *map_guarded(size_t size)
{
    char *all = VirtualAlloc(NULL, size + 2 * page_size(), MEM_RESERVE, PAGE_NOACCESS);
    return all ? VirtualAlloc(all + page_size(), size, MEM_COMMIT, PAGE_READWRITE) : NULL;
}

void unmap_guarded(char *start, size_t size)
{
    (void)size;
    VirtualFree(start - page_size(), 0, MEM_RELEASE);
}

static DWORD WINAPI run_thread(void *argument)
{
    const pxi_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool run_threads(pxi_thread *threads, int count)
{
    HANDLE handles[MAX_TEST_THREADS];
    int started = 0;
    for (; started < pxi_min(count, MAX_TEST_THREADS); started++) {
        handles[started] = CreateThread(NULL, 0, run_thread, &threads[started], 0, NULL);
        if (!handles[started])
            break;
    }
    for (int i = 0; i < started; i++) {
        WaitForSingleObject(handles[i], INFINITE);
        CloseHandle(handles[i]);
    }
    return started == count;
}
