/* Samples as files store them: in either byte order, in odd numbers of bits, or as float16. */
#pragma once

#include "pixhound.h"

#define PXI_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Brings `size` bytes of numbers, each `width` bytes wide, into this machine's order. */
void pxi_to_native_order(uint8_t *bytes, int64_t size, int width, bool is_big_endian);

/* The sample at `index` in a row packed from the high bit down. `bits` is at most 32. */
static inline uint32_t pxi_packed_sample(const uint8_t *row, int64_t index, int bits)
{
    const int64_t end = (index + 1) * bits;
    uint64_t window = 0;
    for (int64_t byte = index * bits / 8; byte * 8 < end; byte++)
        window = window << 8 | row[byte];
    return (uint32_t)(window >> (-end & 7) & ((UINT64_C(1) << bits) - 1));
}

float pxi_float_of_half(uint16_t bits);
