/* Aligned allocation that tests can make fail, growing arrays, and arenas. */
#include "core/memory.h"

#include <assert.h>
#include <stdatomic.h>

#include "core/error.h"
#include "core/platform.h"

#ifdef PXI_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)0)
#endif

enum { SMALL_BYTES = 16 << 10 };

static _Atomic int64_t successes_left = -1;

void pxi_fail_allocation_after(int64_t successes)
{
    atomic_store(&successes_left, successes);
}

static bool failure_is_due(void)
{
    return atomic_load_explicit(&successes_left, memory_order_relaxed) >= 0 &&
           atomic_fetch_sub(&successes_left, 1) == 0;
}

void *pxi_allocate(size_t bytes)
{
    void *memory = NULL;
    if (bytes <= PTRDIFF_MAX / 2 && !failure_is_due())
        memory = pxi_platform_allocate(bytes ? bytes : 1, PXI_ALIGNMENT);
    if (!memory)
        pxi_set_message("out of memory: could not allocate %zu bytes", bytes);
    return memory;
}

void *pxi_allocate_zeroed(size_t bytes)
{
    void *memory = pxi_allocate(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void pxi_free(void *memory)
{
    pxi_platform_free(memory);
}

void *pxi_grow(void *items, size_t item_size, size_t count, size_t needed, size_t *capacity)
{
    if (items && needed <= *capacity)
        return items;
    const size_t room = (size_t)pxi_max(pxi_max((int64_t)needed, 2 * (int64_t)*capacity), 8);
    void *larger = pxi_allocate(room * item_size);
    if (!larger)
        return NULL;
    if (items)
        memcpy(larger, items, count * item_size);
    pxi_free(items);
    *capacity = room;
    return larger;
}

static void free_block(const pxi_arena *arena, pxi_block *block)
{
    if (!arena->release)
        pxi_free(block->memory);
    else if (block->memory)
        arena->release(arena->owner, block->memory);
    *block = (pxi_block){0};
}

static bool block_serves(const pxi_block *block, size_t bytes)
{
#ifdef PXI_SANITIZE /* slack would hide overruns */
    return block->memory && block->size == bytes;
#else
    return block->memory && block->size >= bytes;
#endif
}

/* Moves the unused block that suits the request best to the top: the smallest that serves, or else
 * the largest, which is then replaced. Otherwise every block would in time grow to the largest. */
static void choose_block(const pxi_arena *arena, size_t bytes)
{
    pxi_block *top = &arena->blocks[arena->used], *best = top;
    if (top->size >= bytes && top->size <= 2 * bytes + SMALL_BYTES)
        return;
    for (pxi_block *next = top + 1; next < arena->blocks + arena->count; next++) {
        if (best->size < bytes ? next->size > best->size
                               : next->size >= bytes && next->size < best->size)
            best = next;
    }
    const pxi_block chosen = *best;
    *best = *top;
    *top = chosen;
}

void *pxi_arena_take(pxi_arena *arena, size_t bytes)
{
    if (arena->used == arena->count) {
        pxi_block *blocks = pxi_grow(arena->blocks, sizeof *blocks, arena->count, arena->count + 1,
                                     &arena->capacity);
        if (!blocks)
            return NULL;
        arena->blocks = blocks;
        blocks[arena->count++] = (pxi_block){0};
    }
    choose_block(arena, bytes);
    pxi_block *block = &arena->blocks[arena->used];
    if (!block_serves(block, bytes)) {
        free_block(arena, block);
        block->memory =
            arena->allocate ? arena->allocate(arena->owner, bytes) : pxi_allocate(bytes);
        if (!block->memory)
            return NULL;
        block->size = bytes;
    }
    if (!arena->allocate)
        ASAN_UNPOISON_MEMORY_REGION(block->memory, block->size);
    arena->used++;
    return block->memory;
}

void pxi_arena_release(pxi_mark mark)
{
    pxi_arena *arena = mark.arena;
    assert(mark.used <= arena->used);
    for (size_t i = mark.used; i < arena->used && !arena->allocate; i++)
        ASAN_POISON_MEMORY_REGION(arena->blocks[i].memory, arena->blocks[i].size);
    arena->used = mark.used;
}

void pxi_arena_free_unused(pxi_arena *arena)
{
    for (size_t i = arena->used; i < arena->count; i++)
        free_block(arena, &arena->blocks[i]);
}

void pxi_arena_reset(pxi_arena *arena, size_t kept_bytes)
{
    pxi_arena_release((pxi_mark){arena, 0});
    for (size_t i = 0; i < arena->count; i++) {
        if (arena->blocks[i].size > kept_bytes)
            free_block(arena, &arena->blocks[i]);
        kept_bytes -= arena->blocks[i].size;
    }
}

void pxi_arena_destroy(pxi_arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free_block(arena, &arena->blocks[i]);
    pxi_free(arena->blocks);
    arena->blocks = NULL;
    arena->used = arena->count = arena->capacity = 0;
}
