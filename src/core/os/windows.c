/* The platform layer on Windows 10 and later. */
#include "core/platform.h"

#include <errno.h>
#include <io.h>
#include <malloc.h>
#include <process.h>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

enum { STACK_SIZE = 8 << 20, LONGEST_PATH = 4096 };

void *pxi_platform_allocate(size_t bytes, size_t alignment)
{
    return _aligned_malloc(bytes, alignment);
}

const int64_t pxi_platform_large_block = 1 << 20;

void pxi_platform_free(void *memory)
{
    _aligned_free(memory);
}

void pxi_platform_return_free_memory(void)
{
    _heapmin();
}

void pxi_platform_discard(void *memory, size_t bytes)
{
    (void)memory;
    (void)bytes;
}

void pxi_lock_acquire(pxi_lock *lock)
{
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void pxi_lock_release(pxi_lock *lock)
{
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

typedef struct event_state {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
    bool is_signalled;
} event_state;

void pxi_event_init(pxi_event *event)
{
    *(event_state *)event = (event_state){SRWLOCK_INIT, CONDITION_VARIABLE_INIT, false};
}

void pxi_event_wait(pxi_event *event)
{
    event_state *state = (event_state *)event;
    AcquireSRWLockExclusive(&state->lock);
    while (!state->is_signalled)
        SleepConditionVariableSRW(&state->changed, &state->lock, INFINITE, 0);
    state->is_signalled = false;
    ReleaseSRWLockExclusive(&state->lock);
}

void pxi_event_signal(pxi_event *event)
{
    event_state *state = (event_state *)event;
    AcquireSRWLockExclusive(&state->lock);
    state->is_signalled = true;
    ReleaseSRWLockExclusive(&state->lock);
    WakeConditionVariable(&state->changed);
}

/* The program or DLL that holds this code, which from now on cannot be unloaded. */
static HMODULE pin_own_module(void)
{
    static const wchar_t anchor;
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &anchor, &module);
    return module;
}

static unsigned run_thread(void *argument)
{
    const pxi_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool pxi_platform_start_thread(pxi_thread *thread)
{
    pin_own_module();
    const uintptr_t handle = _beginthreadex(NULL, STACK_SIZE, run_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (handle)
        CloseHandle((HANDLE)handle);
    return handle != 0;
}

void pxi_platform_yield(void)
{
    SwitchToThread();
}

bool pxi_platform_on_fork(void (*in_child)(void))
{
    (void)in_child;
    return true;
}

bool pxi_platform_run_in_child(void (*work)(void *result), void *result, size_t size)
{
    (void)size;
    work(result);
    return true;
}

/* A process that spans several groups of 64 processors has no mask. */
int pxi_platform_core_count(void)
{
    DWORD_PTR allowed = 0, all = 0;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed)
        return __builtin_popcountll(allowed);
    return (int)pxi_max(1, GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

int64_t pxi_platform_nanoseconds(void)
{
    const int64_t second = 1000000000;
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * second +
           ticks.QuadPart % rate.QuadPart * second / rate.QuadPart;
}

bool pxi_platform_has_neon_dot(void)
{
    return false;
}

/* ReadFile moves the position even when it is given an offset, so it is put back under a lock. */
int64_t pxi_platform_read_at(int descriptor, void *bytes, size_t size, int64_t offset)
{
    static pxi_lock locks[64];
    pxi_lock *lock = &locks[(unsigned)descriptor % PXI_LENGTH(locks)];
    HANDLE file = (HANDLE)_get_osfhandle(descriptor);
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    LARGE_INTEGER position = {0};
    DWORD count = 0;
    pxi_lock_acquire(lock);
    SetFilePointerEx(file, position, &position, FILE_CURRENT);
    const bool is_read =
        ReadFile(file, bytes, size < INT32_MAX ? (DWORD)size : INT32_MAX, &count, &place) ||
        GetLastError() == ERROR_HANDLE_EOF;
    SetFilePointerEx(file, position, NULL, FILE_BEGIN);
    pxi_lock_release(lock);
    if (!is_read)
        errno = EIO;
    return is_read ? (int64_t)count : -1;
}

void *pxi_platform_map_file(int descriptor, size_t size)
{
    HANDLE section =
        CreateFileMappingW((HANDLE)_get_osfhandle(descriptor), NULL, PAGE_WRITECOPY, 0, 0, NULL);
    void *mapping = section ? MapViewOfFile(section, FILE_MAP_COPY, 0, 0, size) : NULL;
    if (section)
        CloseHandle(section);
    if (!mapping)
        errno = section ? ENOMEM : EACCES;
    return mapping;
}

void pxi_platform_unmap_file(void *mapping, size_t size)
{
    (void)size;
    UnmapViewOfFile(mapping);
}

/* A bare name is not sought in the working folder or along PATH, which others may fill. */
void *pxi_platform_load_library(const char *name)
{
    wchar_t wide[LONGEST_PATH], full[LONGEST_PATH];
    if (!name)
        return GetModuleHandleW(NULL);
    if (!MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, LONGEST_PATH))
        return NULL;
    if (!strpbrk(name, "/\\"))
        return LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    const DWORD length = GetFullPathNameW(wide, LONGEST_PATH, full, NULL);
    if (length == 0 || length >= LONGEST_PATH)
        return NULL;
    return LoadLibraryExW(full, NULL,
                          LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
}

/* GetProcAddress looks in one module alone, so this goes on to those that the module imports. */
static void *find_in_imports(HMODULE module, const char *name, int depth)
{
    void *address = (void *)GetProcAddress(module, name);
    const char *base = (const char *)module;
    const IMAGE_NT_HEADERS *headers =
        (const IMAGE_NT_HEADERS *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    const DWORD table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    const IMAGE_IMPORT_DESCRIPTOR *import = (const IMAGE_IMPORT_DESCRIPTOR *)(base + table);
    for (; !address && depth > 0 && table && import->Name; import++) {
        HMODULE imported = GetModuleHandleA(base + import->Name);
        address = imported ? find_in_imports(imported, name, depth - 1) : NULL;
    }
    return address;
}

void *pxi_platform_find_symbol(void *library, const char *name)
{
    return find_in_imports(library, name, 2);
}

bool pxi_platform_own_folder(char *folder, size_t size)
{
    wchar_t path[LONGEST_PATH];
    const DWORD length = GetModuleFileNameW(pin_own_module(), path, LONGEST_PATH);
    wchar_t *slash = length > 0 && length < LONGEST_PATH ? wcsrchr(path, L'\\') : NULL;
    if (slash)
        *slash = 0;
    return slash && WideCharToMultiByte(CP_UTF8, 0, path, -1, folder, (int)size, NULL, NULL);
}

const struct pxi_library_names pxi_library_names = {
    "libopenblas.dll", "nvcuda.dll", "", "64_", ".dll", {"bin/x64", "bin/x86_64", "bin"}};
