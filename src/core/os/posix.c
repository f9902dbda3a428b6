/* The part of the platform layer that Linux and macOS share. */
#define _GNU_SOURCE
#include "core/platform.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* macOS and musl would give a thread a fraction of this. */
enum { STACK_SIZE = 8 << 20 };

enum { CHILD_SECONDS = 60 };

const int64_t pxi_platform_large_block = 16 << 20;

void pxi_platform_free(void *memory)
{
    free(memory);
}

typedef struct event_state {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_signalled;
} event_state;

static_assert(sizeof(event_state) <= sizeof(pxi_event), "an event holds its state");

void pxi_event_init(pxi_event *event)
{
    event_state *state = (event_state *)event;
    pthread_mutex_init(&state->mutex, NULL);
    pthread_cond_init(&state->changed, NULL);
    state->is_signalled = false;
}

void pxi_event_wait(pxi_event *event)
{
    event_state *state = (event_state *)event;
    pthread_mutex_lock(&state->mutex);
    while (!state->is_signalled)
        pthread_cond_wait(&state->changed, &state->mutex);
    state->is_signalled = false;
    pthread_mutex_unlock(&state->mutex);
}

void pxi_event_signal(pxi_event *event)
{
    event_state *state = (event_state *)event;
    pthread_mutex_lock(&state->mutex);
    state->is_signalled = true;
    pthread_mutex_unlock(&state->mutex);
    pthread_cond_signal(&state->changed);
}

static void *run_thread(void *argument)
{
    const pxi_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

bool pxi_platform_start_thread(pxi_thread *thread)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t handle;
    const bool has_started = pthread_create(&handle, &attributes, run_thread, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

void pxi_platform_yield(void)
{
    sched_yield();
}

bool pxi_platform_on_fork(void (*in_child)(void))
{
    return pthread_atfork(NULL, NULL, in_child) == 0;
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

int64_t pxi_platform_read_at(int descriptor, void *bytes, size_t size, int64_t offset)
{
    return pread(descriptor, bytes, size < INT32_MAX ? size : INT32_MAX, offset);
}

void *pxi_platform_map_file(int descriptor, size_t size)
{
    void *mapping =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

void pxi_platform_unmap_file(void *mapping, size_t size)
{
    munmap(mapping, size);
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
