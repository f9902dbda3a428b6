/* Loading the CUDA driver and NVIDIA's libraries, and turning their errors into messages. */
#include "cuda/runtime/driver.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/platform.h"

#define FORK_ADVICE "CUDA cannot be used in a process forked from one that has used it: spawn it"

pxi_cuda_driver pxi_driver;

static char obstacle[PXI_MESSAGE_SIZE]; /* empty if the driver is usable */

static void note_fork(void)
{
    strcpy(obstacle, FORK_ADVICE);
}

pxh_status pxi_cuda_failure(CUresult result, const char *call)
{
    const char *reason = NULL;
    if (pxi_driver.cuGetErrorString(result, &reason) != CUDA_SUCCESS)
        reason = "unknown error";
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return PXI_FAIL(PXH_ERROR_MEMORY, "out of GPU memory in %s", call);
    if (result == CUDA_ERROR_NOT_INITIALIZED)
        return PXI_FAIL(PXH_ERROR_DEVICE, "%s: %s. " FORK_ADVICE, call, reason);
    return PXI_FAIL(PXH_ERROR_DEVICE, "the GPU failed in %s: %s (CUDA error %d)", call, reason,
                    (int)result);
}

bool pxi_cuda_has_less_free_than(size_t bytes)
{
    size_t free_bytes = 0, total_bytes = 0;
    return pxi_driver.cuMemGetInfo(&free_bytes, &total_bytes) == CUDA_SUCCESS && free_bytes < bytes;
}

/* Returns the first symbol that is missing, or NULL. */
static const char *find_symbols(void *library, const char *const *symbols, void **functions,
                                size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *function = pxi_platform_find_symbol(library, symbols[i]);
        if (!function)
            return symbols[i];
        memcpy(&functions[i], &function, sizeof function);
    }
    return NULL;
}

#define QUOTE(name) #name,
#define QUOTE_CURRENT(name) QUOTE(name)

static pxh_status load_driver(void)
{
    static const char *const symbols[] = {PXI_DRIVER_FUNCTIONS(QUOTE_CURRENT)};
    void *library = pxi_platform_load_library(pxi_library_names.cuda_driver);
    if (!library)
        return PXI_FAIL(PXH_ERROR_DEVICE, "no GPU: the NVIDIA driver (%s) is not there",
                        pxi_library_names.cuda_driver);
    const char *missing = find_symbols(library, symbols, (void **)&pxi_driver, PXI_LENGTH(symbols));
    if (missing)
        return PXI_FAIL(PXH_ERROR_DEVICE, "the NVIDIA driver is too old: it lacks %s", missing);
    const CUresult result = pxi_driver.cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE)
        return PXI_FAIL(PXH_ERROR_DEVICE, "no GPU: the NVIDIA driver sees no card");
    PXI_TRY(pxi_cuda_status(result, "cuInit"));
    return pxi_platform_on_fork(note_fork) ? PXH_OK : PXI_OUT_OF_MEMORY();
}

static void load_driver_once(void)
{
    if (load_driver() != PXH_OK)
        snprintf(obstacle, sizeof obstacle, "%s", pxh_last_error());
}

pxh_status pxi_cuda_start_driver(void)
{
    static pxi_once once;
    pxi_call_once(&once, load_driver_once);
    return obstacle[0] ? PXI_FAIL(PXH_ERROR_DEVICE, "%s", obstacle) : PXH_OK;
}

bool pxi_cuda_driver_is_unstarted(void)
{
    static const char *const symbol = "cuDeviceGetCount";
    void *library = pxi_platform_load_library(pxi_library_names.cuda_driver);
    __typeof__(cuDeviceGetCount) *get_count = NULL;
    int count = 0;
    return library && !find_symbols(library, &symbol, (void **)&get_count, 1) &&
           get_count(&count) == CUDA_ERROR_NOT_INITIALIZED;
}

/* `root` and then `within` name a toolkit or a wheel. */
static void *load_from(const char *root, const char *within, const char *file)
{
    void *library = NULL;
    for (size_t i = 0; root && !library && i < PXI_LENGTH(pxi_library_names.cuda_folders); i++) {
        const char *folder = pxi_library_names.cuda_folders[i];
        char path[4096];
        if (folder && snprintf(path, sizeof path, "%s%s/%s/%s", root, within, folder, file) <
                          (int)sizeof path)
            library = pxi_platform_load_library(path);
    }
    return library;
}

static void *find_library(const char *name, const char *file)
{
    char here[2048], by_name[64], by_release[64];
    snprintf(by_name, sizeof by_name, "/../nvidia/%s", name);
    snprintf(by_release, sizeof by_release, "/../nvidia/cu%d", CUDA_VERSION / 1000);
    const char *own = pxi_platform_own_folder(here, sizeof here) ? here : NULL;
    const char *const places[][2] = {{own, by_release},
                                     {own, by_name},
                                     {getenv("CUDA_HOME"), ""},
                                     {getenv("CUDA_PATH"), ""},
                                     {"/usr/local/cuda", ""}};
    void *library = pxi_platform_load_library(file);
    for (size_t i = 0; !library && i < PXI_LENGTH(places); i++)
        library = load_from(places[i][0], places[i][1], file);
    return library;
}

pxh_status pxi_cuda_load_library(const char *name, int version, const char *const *symbols,
                                 void **functions, size_t count)
{
    char file[64];
    snprintf(file, sizeof file, "%s%s%s%d%s", pxi_library_names.cuda_prefix, name,
             pxi_library_names.cuda_infix, version, pxi_library_names.cuda_suffix);
    void *library = find_library(name, file);
    if (!library)
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "%s was not found: install the CUDA %d toolkit, or pip's nvidia-%s%s", file,
                        CUDA_VERSION / 1000, name, CUDA_VERSION < 13000 ? "-cu12" : "");
    const char *missing = find_symbols(library, symbols, functions, count);
    return missing ? PXI_FAIL(PXH_ERROR_LIBRARY, "%s lacks %s", file, missing) : PXH_OK;
}
