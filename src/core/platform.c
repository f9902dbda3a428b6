#define _GNU_SOURCE
#include "core/platform.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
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

/* The file's number at `index`, or 0 if there is none. */
static int64_t read_number(const char *path, int index)
{
    char line[64] = "";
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

static int64_t cgroup_core_quota(void)
{
    int64_t quota = read_number("/sys/fs/cgroup/cpu.max", 0);
    int64_t period = read_number("/sys/fs/cgroup/cpu.max", 1);
    if (quota <= 0) {
        quota = read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
        period = read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? pxi_divide_up(quota, period) : INT32_MAX;
}

int pxi_platform_core_count(void)
{
    cpu_set_t allowed;
    const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? CPU_COUNT(&allowed)
                              : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)pxi_max(1, pxi_min(cores, cgroup_core_quota()));
}

int64_t pxi_platform_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

bool pxi_platform_has_neon_dot(void)
{
#ifdef __aarch64__
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

void *pxi_platform_load_library(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void *pxi_platform_find_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}

bool pxi_platform_own_folder(char *folder, size_t size)
{
    static const char anchor;
    Dl_info info;
    const char *slash = dladdr(&anchor, &info) ? strrchr(info.dli_fname, '/') : NULL;
    return slash && snprintf(folder, size, "%.*s", (int)(slash - info.dli_fname), info.dli_fname) <
                        (int)size;
}
