/* Taking bytes and numbers from an input, with every access checked against its size. */
#pragma once

#include "core/error.h"
#include "files/reader.h"

#define PXI_DAMAGED(...)                                                                           \
    (pxi_set_message(__VA_ARGS__),                                                                 \
     PXI_FAIL(PXH_ERROR_VALUE, "the file is truncated or damaged (%s)", pxh_last_error()))
#define PXI_TRUNCATED() PXI_FAIL(PXH_ERROR_VALUE, "the file is truncated")

static inline bool pxi_input_holds(const pxi_input *input, int64_t offset, int64_t size)
{
    return offset >= 0 && size >= 0 && offset <= input->size && size <= input->size - offset;
}

/* The range must lie within the input. */
static inline pxi_input pxi_input_range(const pxi_input *input, int64_t offset, int64_t size)
{
    return (pxi_input){input->bytes, input->descriptor, input->start + offset, size};
}

/* All of the bytes, or a failure. */
pxh_status pxi_read_at(const pxi_input *input, int64_t offset, int64_t size, void *bytes);

/* An unsigned integer of up to eight bytes. */
static inline uint64_t pxi_unpack(const uint8_t *bytes, int size, bool is_big_endian)
{
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
    return value;
}

static inline void pxi_pack(uint8_t *bytes, int size, bool is_big_endian, uint64_t value)
{
    for (int i = 0; i < size; i++, value >>= 8)
        bytes[is_big_endian ? size - 1 - i : i] = (uint8_t)value;
}

/* These two take at most four bytes. */
static inline int64_t pxi_big_endian(const uint8_t *bytes, int size)
{
    return (int64_t)pxi_unpack(bytes, size, true);
}

static inline int64_t pxi_little_endian(const uint8_t *bytes, int size)
{
    return (int64_t)pxi_unpack(bytes, size, false);
}

/* The number that starts the text, whatever the locale; NaN if there is none. */
double pxi_parse_number(const char *text);

/* A buffered position in an input. Start it with `input` and `at`, and the rest zeroed. */
typedef struct pxi_cursor {
    const pxi_input *input;
    int64_t at;     /* may be set freely */
    bool has_ended; /* a byte was asked for that is not there */

    /* On a pipe, this waits until the input has `size` bytes or will get no more. */
    void (*wait)(void *pipe, int64_t size);
    void *pipe;

    int64_t buffer_start, buffer_end;
    uint8_t buffer[4096];
} pxi_cursor;

bool pxi_refill(pxi_cursor *cursor);

/* -1 at the end. */
static inline int pxi_peek_byte(pxi_cursor *cursor)
{
    const bool is_held = cursor->at >= cursor->buffer_start && cursor->at < cursor->buffer_end;
    return is_held || pxi_refill(cursor) ? cursor->buffer[cursor->at - cursor->buffer_start] : -1;
}

static inline int pxi_take_byte(pxi_cursor *cursor)
{
    const int byte = pxi_peek_byte(cursor);
    cursor->at += byte >= 0;
    return byte;
}

/* These three return false if the input ends first. */
bool pxi_take_bytes(pxi_cursor *cursor, int64_t size, uint8_t *bytes);
bool pxi_skip_bytes(pxi_cursor *cursor, int64_t size);
bool pxi_skip_past(pxi_cursor *cursor, uint8_t byte);

/* Skips the white space and zeros that may lie between frames. False if nothing follows. */
bool pxi_skip_padding(pxi_cursor *cursor);
