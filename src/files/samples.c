#include "files/samples.h"

#include "core/common.h"

#define SWAP_ALL(bits)                                                                             \
    for (int64_t i = 0; i + (bits) / 8 <= size; i += (bits) / 8) {                                 \
        uint##bits##_t number;                                                                     \
        memcpy(&number, bytes + i, sizeof number);                                                 \
        number = __builtin_bswap##bits(number);                                                    \
        memcpy(bytes + i, &number, sizeof number);                                                 \
    }

void pxi_to_native_order(uint8_t *bytes, int64_t size, int width, bool is_big_endian)
{
    switch (is_big_endian == PXI_IS_BIG_ENDIAN ? 1 : width) {
    case 2: SWAP_ALL(16) break;
    case 4: SWAP_ALL(32) break;
    case 8: SWAP_ALL(64) break;
    default: break;
    }
}

float pxi_float_of_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float finite = exponent ? (float)(1024 + fraction) * (float)(1U << exponent) * 0x1p-25F
                                  : (float)fraction * 0x1p-24F;
    const float magnitude = exponent < 31 ? finite : fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}
