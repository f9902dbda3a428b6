/* The platform layer on macOS, beside posix.c. */
#include "core/platform.h"

#include <os/lock.h>
#include <stdlib.h>
#include <sys/sysctl.h>

void *pxi_platform_allocate(size_t bytes, size_t alignment)
{
    void *memory = NULL;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

/* The system takes it back by itself when memory is short. */
void pxi_platform_return_free_memory(void)
{
}

void pxi_platform_discard(void *memory, size_t bytes)
{
    (void)memory;
    (void)bytes;
}

void pxi_lock_acquire(pxi_lock *lock)
{
    os_unfair_lock_lock((os_unfair_lock *)lock);
}

void pxi_lock_release(pxi_lock *lock)
{
    os_unfair_lock_unlock((os_unfair_lock *)lock);
}

static int read_setting(const char *name, int fallback)
{
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : fallback;
}

int pxi_platform_core_count(void)
{
    return read_setting("hw.activecpu", 1);
}

/* Every arm64 Mac has the instructions. */
bool pxi_platform_has_neon_dot(void)
{
    return read_setting("hw.optional.arm64", 0) != 0;
}

/* No NVIDIA driver exists for macOS. */
const struct pxi_library_names pxi_library_names = {
    .blas = "/System/Library/Frameworks/Accelerate.framework/Accelerate"};
