/* The cores that a process may use, on trees of files that stand in for the system's. */
#define _GNU_SOURCE
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/platform.h"
#include "support.h"

static void write_file(const char *root, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void test_the_least_quota_above_the_process_counts(void **state)
{
    const char *root = *state;
    assert_int_equal(pxi_platform_core_quota(root), INT32_MAX);
    write_file(root, "proc/self/cgroup", "0::/jobs/7/step\n");
    write_file(root, "sys/fs/cgroup/jobs/7/step/cpu.max", "max 100000\n");
    write_file(root, "sys/fs/cgroup/jobs/8/cpu.max", "100000 100000\n");
    assert_int_equal(pxi_platform_core_quota(root), INT32_MAX);
    write_file(root, "sys/fs/cgroup/cpu.max", "800000 100000\n");
    assert_int_equal(pxi_platform_core_quota(root), 8);
    write_file(root, "sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
    write_file(root, "sys/fs/cgroup/jobs/7/cpu.max", "400000 100000\n");
    assert_int_equal(pxi_platform_core_quota(root), 3);

    write_file(root, "proc/self/cgroup", "5:cpuset:/set\n4:cpuacct,cpu:/docker/hidden\n");
    write_file(root, "sys/fs/cgroup/cpu/set/cpu.cfs_quota_us", "100000\n");
    write_file(root, "sys/fs/cgroup/cpu/set/cpu.cfs_period_us", "100000\n");
    write_file(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    write_file(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    assert_int_equal(pxi_platform_core_quota(root), INT32_MAX);
    write_file(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
    assert_int_equal(pxi_platform_core_quota(root), 2);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    char root[] = "/tmp/pixhound-XXXXXX";
    if (!mkdtemp(root))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_the_least_quota_above_the_process_counts, root),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failures != 0;
}
