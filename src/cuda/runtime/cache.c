/* Copies of constant host data on the card. They fill one block, which starts afresh, larger if
 * need be, after a call that it could not serve. */
#include <stdatomic.h>

#include "cuda/runtime/runtime.h"

enum { ENTRIES = 4096, ALIGNMENT = 256, LEAST_BYTES = 8 << 20, MOST_BYTES = 512 << 20 };

struct pxi_cuda_cache {
    char *memory;
    size_t size, used;
    size_t wanted; /* by the call in progress */
    pxi_arena overflow;
    struct cache_entry {
        uint64_t serial;
        const void *copy;
    } entries[ENTRIES];
};

pxi_cuda_constant pxi_cuda_make_constant(const void *memory, size_t bytes)
{
    static _Atomic uint64_t serials;
    return (pxi_cuda_constant){memory, bytes, atomic_fetch_add(&serials, 1) + 1};
}

static pxh_status open_cache(pxh_context *context)
{
    pxi_cuda *cuda = context->cuda;
    if (!cuda->cache) {
        cuda->cache = pxi_allocate_zeroed(sizeof *cuda->cache);
        if (!cuda->cache)
            return PXH_ERROR_MEMORY;
        cuda->cache->size = LEAST_BYTES;
        cuda->cache->overflow = pxi_cuda_arena(context);
    }
    if (!cuda->cache->memory)
        cuda->cache->memory = pxi_cuda_allocate(context, cuda->cache->size);
    if (cuda->cache->memory)
        return PXH_OK;
    cuda->cache->size = LEAST_BYTES;
    return PXH_ERROR_MEMORY;
}

pxh_status pxi_cuda_resident(pxh_context *context, const pxi_cuda_constant *constant,
                             const void **copy)
{
    PXI_TRY(open_cache(context));
    struct pxi_cuda_cache *cache = context->cuda->cache;
    struct cache_entry *entry = &cache->entries[constant->serial % ENTRIES];
    const size_t bytes = (size_t)pxi_round_up((int64_t)constant->bytes, ALIGNMENT);
    cache->wanted += bytes;
    if (entry->serial != constant->serial) {
        char *place = cache->memory + cache->used;
        if (bytes <= cache->size - cache->used)
            cache->used += bytes;
        else
            PXI_TAKE(place, &cache->overflow, bytes);
        PXI_TRY(pxi_cuda_upload(context, constant->memory, place, constant->bytes));
        *entry = (struct cache_entry){constant->serial, place};
    }
    *copy = entry->copy;
    return PXH_OK;
}

void pxi_cuda_renew_cache(pxh_context *context)
{
    struct pxi_cuda_cache *cache = context->cuda->cache;
    if (!cache)
        return;
    const size_t size = (size_t)pxi_min(2 * (int64_t)cache->wanted, MOST_BYTES);
    cache->wanted = 0;
    if (cache->overflow.used == 0)
        return;
    pxi_arena_reset(&cache->overflow, LEAST_BYTES);
    memset(cache->entries, 0, sizeof cache->entries);
    cache->used = 0;
    if (size > cache->size) {
        pxi_cuda_release(context, cache->memory);
        cache->memory = NULL;
        cache->size = size;
    }
}

void pxi_cuda_destroy_cache(pxh_context *context)
{
    struct pxi_cuda_cache *cache = context->cuda->cache;
    if (!cache)
        return;
    if (cache->memory)
        pxi_cuda_release(context, cache->memory);
    pxi_arena_destroy(&cache->overflow);
    pxi_free(cache);
}
