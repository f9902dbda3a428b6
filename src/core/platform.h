/* Everything that standard C does not cover. The folder os/ has a file for each system, and one for
 * what Linux and macOS share. Paths are UTF-8 on Windows. */
#pragma once

#include <stdatomic.h>

#include "core/common.h"

/* ---- Memory ---- */

void *pxi_platform_allocate(size_t bytes, size_t alignment);
void pxi_platform_free(void *memory);

/* From this size up, each new block costs page faults, since freed ones go back to the system. */
extern const int64_t pxi_platform_large_block;

/* Gives the system the memory that has been freed but kept. */
void pxi_platform_return_free_memory(void);

/* Before a block is freed, gives the system those of its pages that the call above could not. */
void pxi_platform_discard(void *memory, size_t bytes);

/* ---- Threads ---- */

/* A mutex. Zeroed memory is an open lock, and there is nothing to destroy. */
typedef struct pxi_lock {
    uint64_t state[6];
} pxi_lock;

void pxi_lock_acquire(pxi_lock *lock);
void pxi_lock_release(pxi_lock *lock);

/* Start it zeroed. */
typedef struct pxi_once {
    atomic_bool is_done;
    pxi_lock lock;
} pxi_once;

/* The first caller runs the function, and the others wait for it. */
static inline void pxi_call_once(pxi_once *once, void (*function)(void))
{
    if (once->is_done)
        return;
    pxi_lock_acquire(&once->lock);
    if (!once->is_done)
        function();
    once->is_done = true;
    pxi_lock_release(&once->lock);
}

/* Lets one thread sleep until another wakes it. A signal that comes early is kept. */
typedef struct pxi_event {
    uint64_t state[16];
} pxi_event;

void pxi_event_init(pxi_event *event);
void pxi_event_wait(pxi_event *event);
void pxi_event_signal(pxi_event *event);

/* What a thread runs. It must outlive the thread. */
typedef struct pxi_thread {
    void (*run)(void *argument);
    void *argument;
} pxi_thread;

/* The thread is never joined, takes no signals, and keeps this library loaded. */
bool pxi_platform_start_thread(pxi_thread *thread);
void pxi_platform_yield(void);

/* Has every forked child call the function first. False if memory ran out. */
bool pxi_platform_on_fork(void (*in_child)(void));

/* Calls `work` in a forked child, and copies its `size` bytes of `result` back. False if there
 * could be no child, or it did not finish within a minute. Windows, which cannot fork, calls it
 * in this process. */
bool pxi_platform_run_in_child(void (*work)(void *result), void *result, size_t size);

/* ---- The machine ---- */

/* Cores that this thread may use now, given its affinity and the process's quota. */
int pxi_platform_core_count(void);

/* On Linux, that quota in whole cores, or INT32_MAX if there is none. `root` is "" except in tests,
 * where it stands in front of the system's paths. */
int pxi_platform_core_quota(const char *root);

/* A clock that never steps back. */
int64_t pxi_platform_nanoseconds(void);

bool pxi_platform_has_neon_dot(void);

/* ---- Files, by their descriptors. A failure sets errno ---- */

/* Returns the bytes read, 0 at the end, or -1. The descriptor's position stays. */
int64_t pxi_platform_read_at(int descriptor, void *bytes, size_t size, int64_t offset);

/* The file's first `size` bytes, or NULL. Writes to them do not reach the file. */
void *pxi_platform_map_file(int descriptor, size_t size);
void pxi_platform_unmap_file(void *mapping, size_t size);

/* ---- Shared libraries ---- */

/* NULL if it is missing. A NULL name means the program itself. Libraries stay loaded. */
void *pxi_platform_load_library(const char *name);

/* From the library or from one that it depends on; NULL if none has it. */
void *pxi_platform_find_symbol(void *library, const char *name);

/* The folder of the program or shared library that holds this code. */
bool pxi_platform_own_folder(char *folder, size_t size);

/* What this system calls the libraries that are loaded on first use. */
extern const struct pxi_library_names {
    const char *blas;
    const char *cuda_driver;
    const char *cuda_prefix, *cuda_infix, *cuda_suffix; /* around a name and then its version */
    const char *cuda_folders[3];                        /* within a toolkit or a wheel, or NULL */
} pxi_library_names;
