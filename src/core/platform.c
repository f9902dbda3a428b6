/* The calls of platform.h, for Linux. */
#define _GNU_SOURCE
#include "core/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HUGE_PAGE_SIZE = 2 << 20, CHILD_SECONDS = 60 };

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

bool pxi_platform_run_in_child(void (*work)(void *result), void *result, size_t size)
{
    char *shared = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(CHILD_SECONDS);
        work(result);
        memcpy(shared, result, size);
        shared[size] = true;
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    const bool is_done = shared[size];
    if (is_done)
        memcpy(result, shared, size);
    munmap(shared, size + 1);
    return is_done;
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
