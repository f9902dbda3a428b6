/* Everything that POSIX threads and standard C do not cover. A port rewrites platform.c alone. */
#pragma once

#include "core/common.h"

/* Memory for free(). */
void *pxi_platform_allocate(size_t bytes, size_t alignment);

/* Gives the system the memory that free() has kept. */
void pxi_platform_return_free_memory(void);

/* Cores that this thread may use now, given its affinity and the process's quota. */
int pxi_platform_core_count(void);

/* That quota in whole cores, or INT32_MAX if there is none. `root` is "" except in tests, where it
 * stands in front of the system's paths. */
int pxi_platform_core_quota(const char *root);

/* Calls `work` in a forked child, and copies its `size` bytes of `result` back. False if there
 * could be no child, or it did not finish within a minute. */
bool pxi_platform_run_in_child(void (*work)(void *result), void *result, size_t size);

/* A clock that never steps back. */
int64_t pxi_platform_nanoseconds(void);

bool pxi_platform_has_neon_dot(void);

/* NULL if the shared library or the symbol is missing. Libraries stay loaded. */
void *pxi_platform_load_library(const char *name);
void *pxi_platform_find_symbol(void *library, const char *name);

/* The folder of the program or shared library that holds this code. */
bool pxi_platform_own_folder(char *folder, size_t size);
