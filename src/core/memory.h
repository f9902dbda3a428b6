/* Allocation. All of the library's host memory comes from here, so tests can make any
 * request fail. */
#pragma once

#include "core/common.h"

enum { PXI_ALIGNMENT = 64 };

/* Aligned to PXI_ALIGNMENT. NULL on failure, with the error message set. */
void *pxi_allocate(size_t bytes);
void *pxi_allocate_zeroed(size_t bytes);
void pxi_free(void *memory);

/* Returns `items`, or a larger copy that replaces it, with room for `needed`. NULL on failure,
 * when `items` is left as it was. */
void *pxi_grow(void *items, size_t item_size, size_t count, size_t needed, size_t *capacity);

/* Makes the allocation after the next `successes` fail; a negative count makes none fail. */
void pxi_fail_allocation_after(int64_t successes);

typedef struct pxi_block {
    void *memory;
    size_t size;
} pxi_block;

/* A stack of blocks that outlive the call, so that a repeated call allocates nothing.
 * Zeroed, it holds host memory; `allocate` and `release` give it another kind. */
typedef struct pxi_arena {
    /* Aligned, so that threads' arenas share no cache line. */
    pxi_block *blocks __attribute__((aligned(PXI_ALIGNMENT)));
    size_t used, count, capacity;
    void *(*allocate)(void *owner, size_t bytes);
    void (*release)(void *owner, void *memory);
    void *owner;
} pxi_arena;

/* Uninitialised and aligned. NULL on failure, with the error message set. */
void *pxi_arena_take(pxi_arena *arena, size_t bytes);

/* How much of an arena was in use at some moment. */
typedef struct pxi_mark {
    pxi_arena *arena;
    size_t used;
} pxi_mark;

PXI_INLINE pxi_mark pxi_arena_mark(pxi_arena *arena)
{
    const pxi_mark mark = {arena, arena->used};
    return mark;
}

/* Releases the blocks taken since the mark. AddressSanitizer reports any later use of them. */
void pxi_arena_release(pxi_mark mark);

/* Frees the blocks that are not in use. */
void pxi_arena_free_unused(pxi_arena *arena);

/* Releases every block, and frees those past the first `kept_bytes`. */
void pxi_arena_reset(pxi_arena *arena, size_t kept_bytes);
void pxi_arena_destroy(pxi_arena *arena);

/* Points `pointer` at `count` elements from the arena, or returns from the calling function. */
#define PXI_TAKE(pointer, arena, count)                                                            \
    do {                                                                                           \
        (pointer) = pxi_arena_take((arena), sizeof *(pointer) * (size_t)(count));                  \
        if (!(pointer))                                                                            \
            return PXH_ERROR_MEMORY;                                                               \
    } while (0)
