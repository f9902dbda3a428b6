/* guard.h on Windows. */
#include <windows.h>

#include "os/guard.h"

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
