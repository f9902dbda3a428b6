/* The driver API. Work runs as it is queued. Device memory starts as junk, ends at a guard page and
 * cannot be touched by the host. */
#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "card.h"

pxi_emulator_state pxi_emulator = {90, 227 << 10, 2, INT64_C(4) << 30, -1, 1, 16 << 20};

namespace
{

constexpr size_t PAGE = 4096;

struct Allocation {
    char *pages;
    size_t page_bytes, bytes;
    bool is_host;
};

struct Kernel {
    void (*function)(const void *);
    unsigned most_threads;
    int shared_bytes = 48 << 10;
};

std::recursive_mutex lock;
auto &allocations = *new std::map<CUdeviceptr, Allocation>;
auto &kernels = *new std::map<std::string, Kernel>;
thread_local int context_depth;
bool is_started;

void protect_device_memory(int protection)
{
    for (const auto &[address, allocation] : allocations)
        if (!allocation.is_host)
            mprotect(allocation.pages, allocation.page_bytes, protection);
}

const Allocation *find_allocation(CUdeviceptr address, size_t bytes)
{
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin())
        return nullptr;
    --found;
    return address + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
}

void require_context()
{
    if (context_depth == 0)
        emulator::fault("the driver was called with no current context");
}

void *device_range(CUdeviceptr address, size_t bytes)
{
    if (!find_allocation(address, bytes))
        emulator::fault("a copy leaves device memory");
    return (void *)address;
}

CUresult allocate(CUdeviceptr *address, size_t bytes, bool is_host)
{
    const std::lock_guard guard(lock);
    require_context();
    if (bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (emulator::failure_is_due() ||
        (!is_host && bytes > (size_t)(pxi_emulator.memory - pxi_emulator.held_bytes)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    const size_t page_bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    char *pages =
        (char *)mmap(nullptr, page_bytes + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) +
        PAGE;
    mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
    memset(pages, 0xCB, page_bytes);
    if (!is_host)
        mprotect(pages, page_bytes, PROT_NONE);
    *address = (CUdeviceptr)(pages + page_bytes - (bytes + 15) / 16 * 16);
    allocations[*address] = {pages, page_bytes, bytes, is_host};
    pxi_emulator.held_bytes += is_host ? 0 : bytes;
    pxi_emulator.held_objects++;
    return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr address)
{
    const std::lock_guard guard(lock);
    require_context();
    if (!allocations.count(address))
        emulator::fault("memory was freed that is not allocated");
    const Allocation allocation = allocations.extract(address).mapped();
    munmap(allocation.pages - PAGE, allocation.page_bytes + 2 * PAGE);
    pxi_emulator.held_bytes -= allocation.is_host ? 0 : allocation.bytes;
    pxi_emulator.held_objects--;
    return CUDA_SUCCESS;
}

CUresult count(int64_t *counter, int64_t change)
{
    const std::lock_guard guard(lock);
    require_context();
    *counter += change;
    return CUDA_SUCCESS;
}

template <typename T, typename Value> CUresult answer(T *place, Value value)
{
    *place = (T)value;
    return CUDA_SUCCESS;
}

} // namespace

emulator::Access::Access()
{
    lock.lock();
    require_context();
    protect_device_memory(PROT_READ | PROT_WRITE);
}

emulator::Access::~Access()
{
    protect_device_memory(PROT_NONE);
    lock.unlock();
}

bool emulator::failure_is_due()
{
    pxi_emulator.allocations++;
    return pxi_emulator.successes_left >= 0 && pxi_emulator.successes_left-- == 0;
}

void emulator::fault(const char *what)
{
    fprintf(stderr, "CUDA emulator: %s\n", what);
    abort();
}

// clang-format off
CUresult cuInit(unsigned) { return answer(&is_started, 1); }
CUresult cuGetErrorString(CUresult, const char **text) { return answer(text, "emulated error"); }
CUresult cuDeviceGet(CUdevice *device, int number) { return answer(device, number); }
CUresult cuDeviceGetCount(int *count) { return is_started ? answer(count, 1) : CUDA_ERROR_NOT_INITIALIZED; }
CUresult cuDeviceGetName(char *name, int size, CUdevice) { snprintf(name, size, "emulated GPU"); return CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return answer(bytes, pxi_emulator.memory); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return answer(context, &lock); }
CUresult cuCtxPushCurrent(CUcontext) { return answer(&context_depth, context_depth + 1); }
CUresult cuCtxGetId(CUcontext, unsigned long long *identity) { return answer(identity, pxi_emulator.resets); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus *status) { return answer(status, CU_STREAM_CAPTURE_STATUS_NONE); }
CUresult cuCtxPopCurrent(CUcontext *) { require_context(); return answer(&context_depth, context_depth - 1); }
CUresult cuModuleLoadData(CUmodule *module, const void *code) { return answer(module, code); }
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute, CUfunction) { return answer(value, 0); }
CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute, int value) { return answer(&((Kernel *)kernel)->shared_bytes, value); }
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { return allocate(address, bytes, false); }
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned) { return allocate((CUdeviceptr *)address, bytes, true); }
CUresult cuMemFree(CUdeviceptr address) { return release(address); }
CUresult cuMemFreeHost(void *address) { return release((CUdeviceptr)address); }
CUresult cuStreamSynchronize(CUstream) { return count(&pxi_emulator.waits, 1); }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent *event, unsigned) { answer(event, &lock); return count(&pxi_emulator.held_objects, 1); }
CUresult cuEventDestroy(CUevent) { return count(&pxi_emulator.held_objects, -1); }
CUresult cuStreamQuery(CUstream) { return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent) { return CUDA_SUCCESS; }
// clang-format on

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice)
{
    const std::map<CUdevice_attribute, int> values = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, pxi_emulator.capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, pxi_emulator.capability % 10},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, pxi_emulator.multiprocessors},
        {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, 0},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, pxi_emulator.shared_bytes}};
    return answer(value, values.at(attribute));
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    const std::lock_guard guard(lock);
    *total = pxi_emulator.memory;
    return answer(free, pxi_emulator.memory - pxi_emulator.held_bytes + pxi_emulator.kernel_room);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    const std::lock_guard guard(lock);
    const Allocation *found = find_allocation(address, 1);
    for (unsigned i = 0; i < count && found; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            answer((unsigned *)values[i],
                   found->is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            answer((CUdeviceptr *)values[i], std::prev(allocations.upper_bound(address))->first);
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            answer((size_t *)values[i], found->bytes);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream)
{
    const emulator::Access access;
    memcpy(device_range(to, bytes), from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream)
{
    const emulator::Access access;
    memcpy(to, device_range(from, bytes), bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream)
{
    const emulator::Access access;
    memset(device_range(to, bytes), value, bytes);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name)
{
    static void *const self = dlopen("libcuda.so.1", RTLD_NOW);
    const std::lock_guard guard(lock);
    if (pxi_emulator.lacks_code)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    const void *threads = dlsym(self, (std::string(name) + "_most_threads").c_str());
    if (!threads)
        return CUDA_ERROR_NOT_FOUND;
    const Kernel kernel = {(void (*)(const void *))dlsym(self, name), *(const unsigned *)threads};
    return answer(function, &kernels.emplace(name, kernel).first->second);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **)
{
    const emulator::Access access;
    const Kernel *kernel = (const Kernel *)function;
    const unsigned blocks[] = {config->gridDimX, config->gridDimY, config->gridDimZ};
    if (!blocks[0] || !config->blockDimX || config->blockDimX > kernel->most_threads ||
        config->sharedMemBytes > (unsigned)kernel->shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    pxi_emulator.launches++;
    emulator::run_grid(kernel->function, parameters[0], blocks, config->blockDimX,
                       config->sharedMemBytes);
    return CUDA_SUCCESS;
}
