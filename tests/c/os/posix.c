/* guard.h and threads.h on Linux and macOS. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/guard.h"
#include "os/threads.h"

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

static void *run_thread(void *argument)
{
    const pxi_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

bool run_threads(pxi_thread *threads, int count)
{
    pthread_t handles[MAX_TEST_THREADS];
    int started = 0;
    while (started < pxi_min(count, MAX_TEST_THREADS) &&
           pthread_create(&handles[started], NULL, run_thread, &threads[started]) == 0)
        started++;
    for (int i = 0; i < started; i++)
        pthread_join(handles[i], NULL);
    return started == count;
}
