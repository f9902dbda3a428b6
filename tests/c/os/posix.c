/* guard.h on Linux and macOS. */
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/guard.h"

size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

char *map_guarded(size_t size)
{
    const size_t page = page_size();
    char *all = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool is_mapped = all != MAP_FAILED;
    return is_mapped && mprotect(all + page, size, PROT_READ | PROT_WRITE) == 0 ? all + page : NULL;
}

void unmap_guarded(char *start, size_t size)
{
    munmap(start - page_size(), size + 2 * page_size());
}
