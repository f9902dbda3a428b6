/* Copies tiles between layouts, which may transpose them or interleave their channels. */
#include "cpu/primitives/kernels/rearrange.h"

#include "core/simd/bytes.h"

enum { TO, FROM };
enum { SHORT_RUN = 8, LONG_RUN_BYTES = 256 };

typedef struct plane {
    char *to;
    const char *from;
    pxi_axis inner, outer;
} plane;

/* Runs of at least `piece` bytes. The last piece may overlap the one before. */
PXI_INLINE void copy_pieces(int64_t piece, plane at, int64_t bytes)
{
#pragma GCC unroll 2
    for (int64_t y = 0; y < at.outer.length; y++) {
        char *to = at.to + y * at.outer.stride[TO];
        const char *from = at.from + y * at.outer.stride[FROM];
        memcpy(to, from, (size_t)piece);
        for (int64_t x = piece; piece == VECTOR_BYTES && x < bytes - piece; x += piece)
            vu8_store(to + x, vu8_load(from + x));
        memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
    }
}

static void copy_runs(plane at, int64_t bytes)
{
    if (bytes > LONG_RUN_BYTES) {
        for (int64_t y = 0; y < at.outer.length; y++)
            memcpy(at.to + y * at.outer.stride[TO], at.from + y * at.outer.stride[FROM],
                   (size_t)bytes);
        return;
    }
    if (bytes >= VECTOR_BYTES)
        copy_pieces(VECTOR_BYTES, at, bytes);
    else if (VECTOR_BYTES > 32 && bytes >= 32)
        copy_pieces(32, at, bytes);
    else if (VECTOR_BYTES > 16 && bytes >= 16)
        copy_pieces(16, at, bytes);
    else if (bytes >= 8)
        copy_pieces(8, at, bytes);
    else if (bytes >= 4)
        copy_pieces(4, at, bytes);
    else if (bytes >= 2)
        copy_pieces(2, at, bytes);
    else
        copy_pieces(1, at, bytes);
}

/* Elements of the lower or upper halves of `a` and `b`, in turn. */
PXI_INLINE short_vector zip(int64_t size, bool is_upper, short_vector a, short_vector b)
{
#define LOWER(byte, size)                                                                          \
    ((byte) / (size) % 2 * 16 + (byte) / (size) / 2 * (size) + (byte) % (size))
#define UPPER(byte, size) (LOWER(byte, size) + 8)
#define ZIP(size) (is_upper ? PICK_BYTES(a, b, UPPER, size) : PICK_BYTES(a, b, LOWER, size))
    return size == 1 ? ZIP(1) : size == 2 ? ZIP(2) : size == 4 ? ZIP(4) : ZIP(8);
}

/* A square with a short vector in each row. */
PXI_INLINE void transpose_square(int64_t size, char *to, int64_t to_stride, const char *from,
                                 int64_t from_stride)
{
    const int64_t side = SHORT_VECTOR_BYTES / size;
    short_vector rows[SHORT_VECTOR_BYTES], zipped[SHORT_VECTOR_BYTES];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        rows[i] = short_vector_load(from + i * from_stride);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzll((uint64_t)side); round++) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            zipped[i] = zip(size, i % 2, rows[i / 2], rows[(i + side) / 2]);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        short_vector_store(to + i * to_stride, rows[i]);
}

/* The last squares of each axis may overlap those before. */
PXI_INLINE void transpose(int64_t size, plane at)
{
    const int64_t side = SHORT_VECTOR_BYTES / size;
    const int64_t to_stride = at.outer.stride[TO], from_stride = at.inner.stride[FROM];
    for (int64_t top = 0; top < at.outer.length; top += side) {
        for (int64_t left = 0; left < at.inner.length; left += side) {
            const int64_t x = pxi_min(left, at.inner.length - side);
            const int64_t y = pxi_min(top, at.outer.length - side);
            transpose_square(size, at.to + y * to_stride + x * size, to_stride,
                             at.from + x * from_stride + y * size, from_stride);
        }
    }
}

PXI_INLINE void copy_one(int64_t size, char *to, const char *from)
{
#define COPY_AS(Element)                                                                           \
    if (size == sizeof(Element)) {                                                                 \
        Element element;                                                                           \
        memcpy(&element, from, sizeof element);                                                    \
        memcpy(to, &element, sizeof element);                                                      \
    }
    COPY_AS(uint8_t)
    COPY_AS(uint16_t)
    COPY_AS(uint32_t)
    COPY_AS(uint64_t)
    COPY_AS(short_vector)
}

/* Constant strides compile to vector shuffles. */
PXI_INLINE void copy_run(int64_t size, int64_t count, char *restrict to, int64_t to_stride,
                         const char *restrict from, int64_t from_stride)
{
#pragma GCC unroll 4
    for (int64_t x = 0; x < count; x++)
        copy_one(size, to + x * to_stride, from + x * from_stride);
}

/* As does a constant number of planes. */
PXI_INLINE void interleave(int64_t size, int64_t planes, int64_t count, char *restrict to,
                           const char *restrict from, int64_t plane_stride)
{
    for (int64_t x = 0; x < count; x++)
        for (int64_t i = 0; i < planes; i++)
            copy_one(size, to + (x * planes + i) * size, from + i * plane_stride + x * size);
}

PXI_INLINE void copy_rows(int64_t size, plane at, int64_t to_stride, int64_t from_stride)
{
    for (int64_t y = 0; y < at.outer.length; y++)
        copy_run(size, at.inner.length, at.to + y * at.outer.stride[TO], to_stride,
                 at.from + y * at.outer.stride[FROM], from_stride);
}

PXI_INLINE void copy_as(int64_t size, plane at)
{
    const int64_t side = SHORT_VECTOR_BYTES / size;
    if (size <= 8 && at.inner.stride[TO] == size && at.outer.stride[FROM] == size &&
        at.inner.length >= side && at.outer.length >= side) {
        transpose(size, at);
        return;
    }
    if (size <= 4 && at.inner.length == 3 && at.inner.stride[TO] == size &&
        at.outer.stride[TO] == 3 * size && at.outer.stride[FROM] == size) {
        interleave(size, 3, at.outer.length, at.to, at.from, at.inner.stride[FROM]);
        return;
    }
    if (at.inner.length < pxi_min(SHORT_RUN, at.outer.length))
        at = (plane){at.to, at.from, at.outer, at.inner};
    const int64_t stride = size <= 4 && at.inner.stride[TO] == size ? at.inner.stride[FROM] : 0;
    if (stride == -size)
        copy_rows(size, at, size, -size);
    else if (stride == 2 * size)
        copy_rows(size, at, size, 2 * size);
    else if (stride == 3 * size)
        copy_rows(size, at, size, 3 * size);
    else if (stride == 4 * size)
        copy_rows(size, at, size, 4 * size);
    else
        copy_rows(size, at, at.inner.stride[TO], at.inner.stride[FROM]);
}

static void copy(const pxi_loop *loop)
{
    const plane at = {loop->data[TO], loop->data[FROM], loop->axes[0], loop->axes[1]};
    if (pxi_loop_is_contiguous(loop)) {
        copy_runs(at, at.inner.length * loop->size);
        return;
    }
    switch (loop->size) {
    case 1: copy_as(1, at); break;
    case 2: copy_as(2, at); break;
    case 4: copy_as(4, at); break;
    case 8: copy_as(8, at); break;
    default: copy_as(16, at);
    }
}

const pxi_rearrange_kernels PXI_KERNEL_TABLE(rearrange) = {copy};
