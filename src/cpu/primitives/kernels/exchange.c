/* Swaps the elements of two arrays, one of which may run backwards. */
#include "cpu/primitives/kernels/exchange.h"

#include "core/simd/bytes.h"

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t short_fours __attribute__((vector_size(SHORT_VECTOR_BYTES)));
typedef uint64_t short_eights __attribute__((vector_size(SHORT_VECTOR_BYTES)));
typedef uint8_t half_vector __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef uint8_t quarter_vector __attribute__((vector_size(VECTOR_BYTES / 4)));

/* Exchanges from `size` to twice `size` bytes, as two pieces that may overlap. */
PXI_INLINE void exchange_ends(size_t size, char *a, char *b, size_t bytes)
{
#define EXCHANGE_AS(Piece)                                                                         \
    if (size == sizeof(Piece)) {                                                                   \
        Piece a_first, a_last, b_first, b_last;                                                    \
        memcpy(&a_first, a, size);                                                                 \
        memcpy(&a_last, a + bytes - size, size);                                                   \
        memcpy(&b_first, b, size);                                                                 \
        memcpy(&b_last, b + bytes - size, size);                                                   \
        memcpy(a, &b_first, size);                                                                 \
        memcpy(a + bytes - size, &b_last, size);                                                   \
        memcpy(b, &a_first, size);                                                                 \
        memcpy(b + bytes - size, &a_last, size);                                                   \
        return;                                                                                    \
    }
    EXCHANGE_AS(uint8_t)
    EXCHANGE_AS(uint16_t)
    EXCHANGE_AS(uint32_t)
    EXCHANGE_AS(uint64_t)
    EXCHANGE_AS(vu8)
    EXCHANGE_AS(half_vector)
    EXCHANGE_AS(quarter_vector)
}

/* Exchanges up to two vectors' worth of bytes. */
PXI_INLINE void exchange_bytes(char *a, char *b, size_t bytes)
{
#pragma GCC unroll 8
    for (size_t size = VECTOR_BYTES; size > 0; size /= 2) {
        if (bytes >= size) {
            exchange_ends(size, a, b, bytes);
            return;
        }
    }
}

/* The ends are read first and written last, so that the aligned vectors between may overlap them.
 */
PXI_INLINE void exchange_run(char *a, char *b, size_t bytes)
{
    if (bytes <= 2 * (size_t)VECTOR_BYTES) {
        exchange_bytes(a, b, bytes);
        return;
    }
    const size_t last = bytes - VECTOR_BYTES;
    const vu8 ends[] = {vu8_load(a), vu8_load(b), vu8_load(a + last), vu8_load(b + last)};
#pragma GCC unroll 2
    for (size_t at = VECTOR_BYTES - (uintptr_t)a % VECTOR_BYTES; at < last; at += VECTOR_BYTES) {
        const vu8 held = vu8_load(a + at);
        vu8_store(a + at, vu8_load(b + at));
        vu8_store(b + at, held);
    }
    vu8_store(a, ends[1]);
    vu8_store(b, ends[0]);
    vu8_store(a + last, ends[3]);
    vu8_store(b + last, ends[2]);
}

/* The vector's elements of 1, 2, 4 or 8 bytes in the opposite order. */
PXI_INLINE vu8 reversed(int64_t size, vu8 vector)
{
#define MIRRORED_LANE(lane, unused) (F64_LANES - 1 - (lane))
    words whole = SHUFFLE(vi64, (words)vector, (words)vector, EACH_F64_LANE(MIRRORED_LANE, 0));
    if (size < 8)
        whole = whole << 32 | whole >> 32;
    if (size < 4)
        whole = (words)((vu32)whole << 16 | (vu32)whole >> 16);
    if (size < 2)
        whole = (words)((vu16)whole << 8 | (vu16)whole >> 8);
    return (vu8)whole;
}

/* Holds a whole number of pixels of three 1-, 2- or 4-byte channels. */
enum { TRIPLE_BYTES = 3 * SHORT_VECTOR_BYTES };

/* Up to a vector or a triple of bytes, in whichever member suits their number. */
typedef struct piece {
    vu8 whole;
    short_vector parts[3];
} piece;

/* Where a byte comes from when the elements of `bytes` bytes change to the opposite order. */
#define SOURCE(byte, size, bytes) ((bytes) - ((byte) / (size) + 1) * (size) + (byte) % (size))

/* A triple's part lies within two short vectors, which start 16, 8 or 0 bytes in. */
PXI_INLINE short_vector reversed_part(int64_t size, int64_t part, const char *triple)
{
#define FIRST_PART(byte, size) (SOURCE(byte, size, TRIPLE_BYTES) - 16)
#define SECOND_PART(byte, size) (SOURCE((byte) + 16, size, TRIPLE_BYTES) - 8)
#define THIRD_PART(byte, size) SOURCE((byte) + 32, size, TRIPLE_BYTES)
#define PART(size)                                                                                 \
    (part == 0   ? PICK_BYTES(a, b, FIRST_PART, size)                                              \
     : part == 1 ? PICK_BYTES(a, b, SECOND_PART, size)                                             \
                 : PICK_BYTES(a, b, THIRD_PART, size))
    const short_vector a = short_vector_load(triple + 16 - 8 * part);
    const short_vector b = short_vector_load(triple + 32 - 8 * part);
    return size == 3 ? PART(3) : size == 6 ? PART(6) : PART(12);
}

PXI_INLINE piece load_reversed(int64_t size, int64_t bytes, const char *from)
{
#define SHORT_SOURCE(byte, size) SOURCE(byte, size, SHORT_VECTOR_BYTES)
#define REVERSED(size) PICK_BYTES(given, given, SHORT_SOURCE, size)
    piece held = {0};
    if (bytes == VECTOR_BYTES) {
        held.whole = reversed(size, vu8_load(from));
    } else if (bytes == TRIPLE_BYTES) {
        held.parts[0] = reversed_part(size, 0, from);
        held.parts[1] = reversed_part(size, 1, from);
        held.parts[2] = reversed_part(size, 2, from);
    } else {
        /* Fewer bytes are repeated to fill the vector. */
        uint64_t eight = 0;
        uint32_t four = 0;
        memcpy(bytes == 4 ? (void *)&four : (void *)&eight, from, bytes == 4 ? 4 : 8);
        const short_vector given = bytes == 4 ? (short_vector)(short_fours){four, four, four, four}
                                   : bytes == 8 ? (short_vector)(short_eights){eight, eight}
                                                : short_vector_load(from);
        held.parts[0] = size == 1   ? REVERSED(1)
                        : size == 2 ? REVERSED(2)
                        : size == 4 ? REVERSED(4)
                                    : REVERSED(8);
    }
    return held;
}

PXI_INLINE void store_piece(int64_t bytes, char *to, piece held)
{
    const uint64_t eight = ((short_eights)held.parts[0])[0];
    const uint32_t four = ((short_fours)held.parts[0])[0];
    if (bytes == VECTOR_BYTES)
        vu8_store(to, held.whole);
    else if (bytes < SHORT_VECTOR_BYTES)
        memcpy(to, bytes == 4 ? (const void *)&four : (const void *)&eight, (size_t)bytes);
    else
        short_vector_store(to, held.parts[0]);
    if (bytes == TRIPLE_BYTES) {
        short_vector_store(to + 16, held.parts[1]);
        short_vector_store(to + 32, held.parts[2]);
    }
}

/* In pieces of `bytes`. The last is read first and written last, so it may overlap the others. */
PXI_INLINE void exchange_mirrored(int64_t size, int64_t bytes, pxi_loop loop)
{
    const pxi_axis outer = loop.axes[1];
    const int64_t last = loop.axes[0].length * size - bytes;
    for (int64_t y = 0; y < outer.length; y++) {
        char *a = loop.data[0] + y * outer.stride[0];
        char *b = loop.data[1] + y * outer.stride[1] + size - bytes;
        const piece last_a = load_reversed(size, bytes, a + last);
        const piece last_b = load_reversed(size, bytes, b - last);
        for (int64_t at = 0; at < last; at += bytes) {
            const piece held = load_reversed(size, bytes, a + at);
            store_piece(bytes, a + at, load_reversed(size, bytes, b - at));
            store_piece(bytes, b - at, held);
        }
        store_piece(bytes, a + last, last_b);
        store_piece(bytes, b - last, last_a);
    }
}

PXI_INLINE void exchange_each(int64_t size, pxi_loop loop)
{
    const pxi_axis inner = loop.axes[0], outer = loop.axes[1];
    for (int64_t y = 0; y < outer.length; y++) {
        char *a = loop.data[0] + y * outer.stride[0], *b = loop.data[1] + y * outer.stride[1];
#pragma GCC unroll 4
        for (int64_t x = 0; x < inner.length; x++)
            exchange_run(a + x * inner.stride[0], b + x * inner.stride[1], (size_t)size);
    }
}

PXI_INLINE void exchange_as(int64_t size, const pxi_loop *loop)
{
    const int64_t bytes = pxi_mirrored_bytes(loop);
    const bool has_lanes = 8 % size == 0;
    if (size % 3 == 0 && bytes >= TRIPLE_BYTES)
        exchange_mirrored(size, TRIPLE_BYTES, *loop);
    else if (has_lanes && bytes >= VECTOR_BYTES)
        exchange_mirrored(size, VECTOR_BYTES, *loop);
    else if (has_lanes && bytes >= SHORT_VECTOR_BYTES)
        exchange_mirrored(size, SHORT_VECTOR_BYTES, *loop);
    else if (has_lanes && bytes >= 8)
        exchange_mirrored(size, 8, *loop);
    else if (size <= 2 && bytes >= 4)
        exchange_mirrored(size, 4, *loop);
    else
        exchange_each(size, *loop);
}

/* Elements of any size, with the choice of pieces made once where they are short. */
static void exchange_any(pxi_loop loop)
{
    const pxi_axis inner = loop.axes[0], outer = loop.axes[1];
    const size_t size = (size_t)loop.size;
    for (int64_t y = 0; y < outer.length; y++) {
        char *a = loop.data[0] + y * outer.stride[0], *b = loop.data[1] + y * outer.stride[1];
        if (size / SHORT_VECTOR_BYTES == 1)
            for (int64_t x = 0; x < inner.length; x++)
                exchange_ends(SHORT_VECTOR_BYTES, a + x * inner.stride[0], b + x * inner.stride[1],
                              size);
        else
            for (int64_t x = 0; x < inner.length; x++)
                exchange_run(a + x * inner.stride[0], b + x * inner.stride[1], size);
    }
}

static void exchange(const pxi_loop *loop)
{
    if (pxi_loop_is_contiguous(loop)) {
        const pxi_axis outer = loop->axes[1];
        const size_t bytes = (size_t)(loop->axes[0].length * loop->size);
        char *const a = loop->data[0], *const b = loop->data[1];
        for (int64_t y = 0; y < outer.length; y++)
            exchange_run(a + y * outer.stride[0], b + y * outer.stride[1], bytes);
        return;
    }
    switch (loop->size) {
    case 1: exchange_as(1, loop); break;
    case 2: exchange_as(2, loop); break;
    case 3: exchange_as(3, loop); break;
    case 4: exchange_as(4, loop); break;
    case 6: exchange_as(6, loop); break;
    case 8: exchange_as(8, loop); break;
    case 12: exchange_as(12, loop); break;
    case 16: exchange_each(16, *loop); break;
    case 32: exchange_each(32, *loop); break;
    default: exchange_any(*loop);
    }
}

const pxi_exchange_kernels PXI_KERNEL_TABLE(exchange) = {exchange};
