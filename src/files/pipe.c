#include "files/pipe.h"

#include <errno.h>
#include <stdio.h>

#include "core/memory.h"
#include "files/format.h"

enum { READ_SIZE = 1 << 16, MARK_SIZE = 4 };

struct pxi_pipe {
    pxi_pipe_source *source;
    void *user;
    int64_t largest;
    pxh_status status;
    bool has_ended, is_full;

    uint8_t *bytes;
    size_t capacity;
    pxi_input held; /* from the start of the latest frame */
    int64_t frame_size, frames;
    uint8_t mark[MARK_SIZE]; /* how the first frame starts */
    bool has_lost_place;     /* the latest frame's end could not be found */
    FILE *spill;
};

pxh_status pxi_open_pipe(pxi_pipe_source *source, void *user, int64_t largest, pxi_pipe **pipe)
{
    *pipe = pxi_allocate(sizeof **pipe);
    if (!*pipe)
        return PXH_ERROR_MEMORY;
    **pipe = (pxi_pipe){.source = source, .user = user, .largest = largest};
    return PXH_OK;
}

void pxi_close_pipe(pxi_pipe *pipe)
{
    if (!pipe)
        return;
    if (pipe->spill)
        fclose(pipe->spill);
    pxi_free(pipe->bytes);
    pxi_free(pipe);
}

static pxh_status read_more(pxi_pipe *pipe)
{
    const size_t size = (size_t)pipe->held.size;
    uint8_t *bytes = pxi_grow(pipe->bytes, 1, size, size + READ_SIZE, &pipe->capacity);
    if (!bytes)
        return PXH_ERROR_MEMORY;
    pipe->held.bytes = pipe->bytes = bytes;
    const int64_t count = pipe->source(pipe->user, bytes + size, READ_SIZE);
    if (count < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s", strerror(errno));
    pipe->held.size += count;
    pipe->has_ended = count == 0;
    return PXH_OK;
}

static void wait_for(void *argument, int64_t size)
{
    pxi_pipe *pipe = argument;
    while (pipe->held.size < size && !pipe->has_ended && pipe->status == PXH_OK &&
           !(pipe->is_full = pipe->held.size >= pipe->largest))
        pipe->status = read_more(pipe);
}

static pxi_cursor cursor_of(pxi_pipe *pipe)
{
    return (pxi_cursor){.input = &pipe->held, .wait = wait_for, .pipe = pipe};
}

static void drop(pxi_pipe *pipe, int64_t size)
{
    pipe->held.size -= size;
    if (size > 0)
        memmove(pipe->bytes, pipe->bytes + size, (size_t)pipe->held.size);
}

static pxh_status spill_the_rest(pxi_pipe *pipe, pxi_input *frame)
{
    int64_t size = 0;
    bool is_written = (pipe->spill = tmpfile()) != NULL;
    while (is_written && pipe->held.size > 0) {
        is_written = fwrite(pipe->bytes, (size_t)pipe->held.size, 1, pipe->spill) == 1;
        size += pipe->held.size;
        pipe->held.size = 0;
        if (is_written)
            PXI_TRY(read_more(pipe));
    }
    if (!is_written || fflush(pipe->spill) != 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "no temporary file could hold it: %s", strerror(errno));
    *frame = (pxi_input){.descriptor = fileno(pipe->spill), .size = size};
    return PXH_OK;
}

/* Cameras and editors leave data of their own after a picture. So bytes that start no frame are
 * passed over, if they follow the only one and hide no other. */
static pxh_status skip_trailer(pxi_pipe *pipe)
{
    const size_t start = (size_t)pxi_min(pipe->held.size, MARK_SIZE);
    if (memcmp(pipe->bytes, pipe->mark, start) == 0)
        return PXI_TRUNCATED();
    bool is_trailer = pipe->frames == 1;
    while (is_trailer && pipe->held.size >= MARK_SIZE) {
        const int64_t last = pipe->held.size - MARK_SIZE;
        for (int64_t i = 0; i <= last; i++)
            is_trailer &= memcmp(pipe->bytes + i, pipe->mark, MARK_SIZE) != 0;
        drop(pipe, last + 1);
        wait_for(pipe, MARK_SIZE);
    }
    drop(pipe, pipe->held.size);
    PXI_TRY(pipe->status);
    return is_trailer ? PXH_OK : PXI_DAMAGED("the bytes after the frame before start no image");
}

pxh_status pxi_next_frame(pxi_pipe *pipe, pxi_input *frame)
{
    *frame = (pxi_input){0};
    if (pipe->has_lost_place)
        return PXI_DAMAGED("the end of the frame before cannot be found");
    drop(pipe, pipe->frame_size);
    pipe->frame_size = 0;
    pxi_cursor cursor = cursor_of(pipe);
    if (pipe->frames > 0) {
        pxi_skip_padding(&cursor);
        drop(pipe, cursor.at);
        cursor = cursor_of(pipe);
    }
    const pxi_format *format = pxi_identify(&cursor);
    if (pipe->status != PXH_OK || pipe->held.size == 0)
        return pipe->status;
    if (pipe->frames > 0 && format == &pxi_other_format)
        return skip_trailer(pipe);
    if (pipe->frames++ == 0)
        memcpy(pipe->mark, pipe->bytes, (size_t)pxi_min(pipe->held.size, MARK_SIZE));

    cursor.has_ended = false;
    if (format == &pxi_video) { /* which may never end, and is refused by its first bytes */
        pipe->has_lost_place = true;
    } else if (!format->skip || !format->skip(&cursor)) {
        pipe->has_lost_place = format->skip && !cursor.has_ended;
        if (!pipe->has_lost_place)
            wait_for(pipe, INT64_MAX);
        PXI_TRY(pipe->status);
        if (pipe->is_full)
            return spill_the_rest(pipe, frame);
    } else {
        pipe->frame_size = cursor.at;
    }
    pipe->frame_size = pipe->frame_size ? pipe->frame_size : pipe->held.size;
    *frame = pxi_input_range(&pipe->held, 0, pipe->frame_size);
    return PXH_OK;
}
