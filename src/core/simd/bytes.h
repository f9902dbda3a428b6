/* Sixteen bytes, which every instruction set can put in any order. */
#pragma once

#include "core/simd/simd.h"

enum { SHORT_VECTOR_BYTES = 16 };

typedef uint8_t short_vector __attribute__((vector_size(SHORT_VECTOR_BYTES)));

PXI_INLINE short_vector short_vector_load(const void *from)
{
    short_vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

PXI_INLINE void short_vector_store(void *to, short_vector vector)
{
    memcpy(to, &vector, sizeof vector);
}

/* Byte i of the result is byte index(i, argument) of `a` then `b`. */
#define PICK_BYTES(a, b, index, argument) SHUFFLE(short_vector, a, b, LANES_16(index, argument))
