#include "files/input.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "core/platform.h"

pxh_status pxi_read_at(const pxi_input *input, int64_t offset, int64_t size, void *bytes)
{
    if (!pxi_input_holds(input, offset, size))
        return PXI_TRUNCATED();
    if (input->bytes) {
        memcpy(bytes, input->bytes + input->start + offset, (size_t)size);
        return PXH_OK;
    }
    for (int64_t done = 0; done < size;) {
        const int64_t count =
            pxi_platform_read_at(input->descriptor, (char *)bytes + done, (size_t)(size - done),
                                 input->start + offset + done);
        if (count == 0)
            return PXI_TRUNCATED();
        if (count < 0 && errno != EINTR)
            return PXI_FAIL(PXH_ERROR_VALUE, "%s", strerror(errno));
        done += pxi_max(count, 0);
    }
    return PXH_OK;
}

double pxi_parse_number(const char *text)
{
    char local[80] = {0}, *end = NULL;
    for (size_t i = 0; text[i] && i < sizeof local - 1; i++) {
        local[i] = text[i];
        if (text[i] == '.')
            local[i] = *localeconv()->decimal_point;
        else if (text[i] == 'D') /* Fortran's exponent */
            local[i] = 'E';
    }
    const double number = strtod(local, &end);
    return end > local ? number : NAN;
}

bool pxi_refill(pxi_cursor *cursor)
{
    if (cursor->wait)
        cursor->wait(cursor->pipe, cursor->at + 1);
    const int64_t size = pxi_min(cursor->input->size - cursor->at, sizeof cursor->buffer);
    const bool is_read =
        size > 0 && pxi_read_at(cursor->input, cursor->at, size, cursor->buffer) == PXH_OK;
    cursor->buffer_start = cursor->at;
    cursor->buffer_end = cursor->at + (is_read ? size : 0);
    cursor->has_ended |= !is_read;
    return is_read;
}

bool pxi_take_bytes(pxi_cursor *cursor, int64_t size, uint8_t *bytes)
{
    for (int64_t i = 0; i < size; i++) {
        const int byte = pxi_take_byte(cursor);
        if (byte < 0)
            return false;
        bytes[i] = (uint8_t)byte;
    }
    return true;
}

bool pxi_skip_bytes(pxi_cursor *cursor, int64_t size)
{
    if (cursor->wait)
        cursor->wait(cursor->pipe, cursor->at + size);
    const bool is_there = pxi_input_holds(cursor->input, cursor->at, size);
    cursor->at = is_there ? cursor->at + size : cursor->input->size;
    cursor->has_ended |= !is_there;
    return is_there;
}

bool pxi_skip_past(pxi_cursor *cursor, uint8_t byte)
{
    while (pxi_peek_byte(cursor) >= 0) {
        const uint8_t *next = cursor->buffer + (cursor->at - cursor->buffer_start);
        const uint8_t *found = memchr(next, byte, (size_t)(cursor->buffer_end - cursor->at));
        cursor->at = found ? cursor->at + (found - next) + 1 : cursor->buffer_end;
        if (found)
            return true;
    }
    return false;
}

bool pxi_skip_padding(pxi_cursor *cursor)
{
    int byte = 0;
    while ((byte = pxi_peek_byte(cursor)) >= 0 && strchr(" \t\r\n", byte))
        cursor->at++;
    return byte >= 0;
}
