/* Adds arrays of any element type and strides. */
#include "cpu/primitives/kernels/add.h"

#include "core/simd/bytes.h"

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

PXI_INLINE void add_piece(pxh_type type, int64_t size, int64_t piece, char *restrict sum,
                          const char *restrict a, const char *restrict b)
{
    for (int64_t at = 0; at < piece; at += size)
        add_one(type, sum + at, a + at, b + at);
}

/* Rows too short to repay a vector loop's set-up. The last piece may overlap the one before. */
PXI_INLINE void add_short_rows(pxh_type type, int64_t size, int64_t piece, pxi_loop loop)
{
    const pxi_axis outer = loop.axes[1];
    const int64_t last = loop.axes[0].length * loop.size - piece;
    for (int64_t y = 0; y < outer.length; y++) {
        char *sum = loop.data[0] + y * outer.stride[0];
        const char *a = loop.data[1] + y * outer.stride[1], *b = loop.data[2] + y * outer.stride[2];
        for (int64_t x = 0; x < last; x += piece)
            add_piece(type, size, piece, sum + x, a + x, b + x);
        add_piece(type, size, piece, sum + last, a + last, b + last);
    }
}

/* A complex element is two parts of `type`. */
PXI_INLINE void add_as(pxh_type type, int64_t size, const pxi_loop *given)
{
    const pxi_loop loop = *given;
    const pxi_axis inner = loop.axes[0], outer = loop.axes[1];
    const bool is_contiguous = pxi_loop_is_contiguous(given);
    const int64_t bytes = inner.length * loop.size;
    if (is_contiguous && bytes >= 8 && bytes < 2 * (int64_t)VECTOR_BYTES) {
        if (bytes >= SHORT_VECTOR_BYTES)
            add_short_rows(type, size, SHORT_VECTOR_BYTES, loop);
        else
            add_short_rows(type, size, 8, loop);
        return;
    }
    for (int64_t y = 0; y < outer.length; y++) {
        char *sum = loop.data[0] + y * outer.stride[0];
        const char *a = loop.data[1] + y * outer.stride[1], *b = loop.data[2] + y * outer.stride[2];
        if (is_contiguous) {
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

const pxi_add_kernels PXI_KERNEL_TABLE(add) = {add};
