#include "cpu/kernels/elementwise.h"

#include "cpu/simd/simd.h"

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t half_vector __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef uint8_t quarter_vector __attribute__((vector_size(VECTOR_BYTES / 4)));

#define ADD_AS(Element, operator)                                                                  \
    {                                                                                              \
        Element x, y;                                                                              \
        memcpy(&x, a, sizeof x);                                                                   \
        memcpy(&y, b, sizeof y);                                                                   \
        x = (Element)(x operator y);                                                               \
        memcpy(sum, &x, sizeof x);                                                                 \
        break;                                                                                     \
    }

PXI_INLINE void add_one(pxh_type type, char *sum, const char *a, const char *b)
{
    switch (type) {
    case PXH_BOOL: ADD_AS(uint8_t, |)
    case PXH_UINT8: ADD_AS(uint8_t, +)
    case PXH_UINT16: ADD_AS(uint16_t, +)
    case PXH_UINT32: ADD_AS(uint32_t, +)
    case PXH_UINT64: ADD_AS(uint64_t, +)
    case PXH_FLOAT32: ADD_AS(float, +)
    default: ADD_AS(double, +)
    }
}

/* Bytes up to the next whole vector, if the run is long enough for that to pay. */
PXI_INLINE size_t bytes_to_align(const char *start, size_t bytes)
{
    return bytes > 4 * (size_t)VECTOR_BYTES ? -(uintptr_t)start % VECTOR_BYTES : 0;
}

PXI_INLINE void add_run(pxh_type type, int64_t size, int64_t count, char *restrict sum,
                        const char *a, const char *b)
{
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i++)
        add_one(type, sum + i * size, a + i * size, b + i * size);
}

/* A complex element is two parts of `type`. */
PXI_INLINE void add_as(pxh_type type, int64_t size, const pxi_loop *given)
{
    const pxi_loop loop = *given;
    const pxi_axis inner = loop.axes[0], outer = loop.axes[1];
    const bool is_contiguous = pxi_loop_is_contiguous(given);
    for (int64_t y = 0; y < outer.length; y++) {
        char *sum = loop.data[0] + y * outer.stride[0];
        const char *a = loop.data[1] + y * outer.stride[1], *b = loop.data[2] + y * outer.stride[2];
        if (is_contiguous) {
            const int64_t bytes = inner.length * loop.size;
            const int64_t head = (int64_t)bytes_to_align(a, (size_t)bytes) / size * size;
            add_run(type, size, head / size, sum, a, b);
            add_run(type, size, (bytes - head) / size, sum + head, a + head, b + head);
            continue;
        }
        for (int64_t part = 0; part < loop.size; part += size)
#pragma GCC unroll 4
            for (int64_t x = 0; x < inner.length; x++)
                add_one(type, sum + part + x * inner.stride[0], a + part + x * inner.stride[1],
                        b + part + x * inner.stride[2]);
    }
}

static void add(const pxi_loop *loop, pxh_type type)
{
    if (type == PXH_FLOAT32 || type == PXH_COMPLEX64)
        add_as(PXH_FLOAT32, 4, loop);
    else if (type == PXH_FLOAT64 || type == PXH_COMPLEX128)
        add_as(PXH_FLOAT64, 8, loop);
    else if (type == PXH_BOOL)
        add_as(PXH_BOOL, 1, loop);
    else if (loop->size == 1)
        add_as(PXH_UINT8, 1, loop);
    else if (loop->size == 2)
        add_as(PXH_UINT16, 2, loop);
    else if (loop->size == 4)
        add_as(PXH_UINT32, 4, loop);
    else
        add_as(PXH_UINT64, 8, loop);
}

/* Of `size` to twice `size` bytes, as two pieces that may overlap. */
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

/* Of up to two vectors. */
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

PXI_INLINE void exchange_as(int64_t size, bool has_lanes, const pxi_loop *given)
{
    const pxi_loop loop = *given;
    const pxi_axis inner = loop.axes[0], outer = loop.axes[1];
    const bool is_mirrored = has_lanes && inner.stride[0] == size && inner.stride[1] == -size;
    for (int64_t y = 0; y < outer.length; y++) {
        char *a = loop.data[0] + y * outer.stride[0], *b = loop.data[1] + y * outer.stride[1];
        int64_t x = 0;
        for (; is_mirrored && (inner.length - x) * size >= VECTOR_BYTES; x += VECTOR_BYTES / size) {
            char *left = a + x * size, *right = b - (x - 1) * size - VECTOR_BYTES;
            const vu8 held = vu8_load(left);
            vu8_store(left, reversed(size, vu8_load(right)));
            vu8_store(right, reversed(size, held));
        }
        for (; x < inner.length; x++)
            exchange_run(a + x * inner.stride[0], b + x * inner.stride[1], (size_t)size);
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
    case 1: exchange_as(1, true, loop); break;
    case 2: exchange_as(2, true, loop); break;
    case 3: exchange_as(3, false, loop); break;
    case 4: exchange_as(4, true, loop); break;
    case 6: exchange_as(6, false, loop); break;
    case 8: exchange_as(8, true, loop); break;
    case 12: exchange_as(12, false, loop); break;
    case 16: exchange_as(16, false, loop); break;
    default: exchange_as(loop->size, false, loop);
    }
}

const pxi_elementwise_kernels PXI_KERNEL_TABLE(elementwise) = {add, exchange};
