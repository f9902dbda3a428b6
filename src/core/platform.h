/* Everything that POSIX threads and standard C do not cover. A port rewrites platform.c alone. */
#pragma once

#include "core/common.h"

/* Memory for free(). */
void *pxi_platform_allocate(size_t bytes, size_t alignment);

/* Cores that this process may use, given its affinity and its container's quota. */
int pxi_platform_core_count(void);

/* A clock that never steps back. */
int64_t pxi_platform_nanoseconds(void);

bool pxi_platform_has_neon_dot(void);

/* NULL if the shared library or the symbol is missing. Libraries stay loaded. */
void *pxi_platform_load_library(const char *name);
void *pxi_platform_find_symbol(void *library, const char *name);

/* The folder of the program or shared library that holds this code. */
bool pxi_platform_own_folder(char *folder, size_t size);
