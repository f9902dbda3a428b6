/* The platform layer on Linux, beside posix.c. */
#define _GNU_SOURCE
#include "core/platform.h"

#include <assert.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

void *pxi_platform_allocate(size_t bytes, size_t alignment)
{
    const bool is_huge = bytes >= HUGE_PAGE_SIZE;
    void *memory = NULL;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_SIZE : alignment, bytes) != 0)
        return NULL;
    if (is_huge)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

/* The number at `index` in the first line of a file, or 0 if there is none. */
static int64_t read_number(const char *folder, const char *name, int index)
{
    char path[PATH_MAX + 32], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *cursor = fgets(line, sizeof line, file);
    fclose(file);
    int64_t number = 0;
    for (int i = 0; cursor && i <= index; i++)
        number = strtoll(cursor, &cursor, 10);
    return number;
}

/* The least quota of a group and those above it, in either version of cgroups. A container may see
 * its own group as the root, so folders that are not there are passed over. */
static int64_t quota_of_group(const char *root, const char *hierarchy, char *group)
{
    int64_t cores = INT32_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, hierarchy, group) >=
            (int)sizeof folder)
            continue;
        const int64_t quota = read_number(folder, *hierarchy ? "cpu.cfs_quota_us" : "cpu.max", 0);
        const int64_t period = *hierarchy ? read_number(folder, "cpu.cfs_period_us", 0)
                                          : read_number(folder, "cpu.max", 1);
        if (quota > 0 && period > 0)
            cores = pxi_min(cores, pxi_divide_up(quota, period));
    }
    return cores;
}

int pxi_platform_core_quota(const char *root)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    if (!groups)
        return INT32_MAX;
    int64_t cores = INT32_MAX;
    /* Each line is "number:controllers:group". Version 2 names no controllers. */
    while (fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && !*controllers)
            cores = pxi_min(cores, quota_of_group(root, "", group));
        while (group && controllers)
            if (strcmp(strsep(&controllers, ","), "cpu") == 0)
                cores = pxi_min(cores, quota_of_group(root, "/cpu", group));
    }
    fclose(groups);
    return (int)cores;
}

int pxi_platform_core_count(void)
{
    cpu_set_t allowed;
    const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? CPU_COUNT(&allowed)
                              : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)pxi_max(1, pxi_min(cores, pxi_platform_core_quota("")));
}

void pxi_platform_return_free_memory(void)
{
#ifdef __GLIBC__ /* which keeps what each thread has freed */
    malloc_trim(0);
#endif
}

/* glibc does not trim the top of a thread's heap, and has eight such heaps for each core. */
void pxi_platform_discard(void *memory, size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)memory % page;
    if (bytes >= lead + page)
        madvise((char *)memory + lead, (bytes - lead) / page * page, MADV_DONTNEED);
}

bool pxi_platform_has_neon_dot(void)
{
#ifdef __aarch64__
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

/* In glibc and musl, a mutex of zeros is ready for use. */
static_assert(sizeof(pthread_mutex_t) <= sizeof(pxi_lock), "a lock holds a mutex");

void pxi_lock_acquire(pxi_lock *lock)
{
    pthread_mutex_lock((pthread_mutex_t *)lock);
}

void pxi_lock_release(pxi_lock *lock)
{
    pthread_mutex_unlock((pthread_mutex_t *)lock);
}

const struct pxi_library_names pxi_library_names = {
    "libopenblas.so.0", "libcuda.so.1", "lib", ".so.", "", {"lib64", "lib"}};
