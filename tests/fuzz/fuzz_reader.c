/* The reader of image files and pipes stays within its input and its own memory, whatever the
 * bytes. libvips is not loaded, so this reaches all that pixhound parses and none of the codecs. */
#include <glib.h>

#include "files/pipe.h"

enum { MOST_PAGES = 4, MOST_BYTES = 1 << 18 };

static void read_page(pxi_reader *reader, int64_t index)
{
    pxi_page page;
    if (pxi_open_page(reader, index, &page) != PXH_OK)
        return;
    const pxh_image *shape = &page.shape;
    g_assert(shape->width > 0 && shape->height > 0 && shape->channels > 0);
    g_assert(page.last_channel == PXI_LAST_IS_DATA || shape->channels % 2 == 0);
    for (int64_t top = 0, count = 1;
         shape->height * shape->row_stride <= MOST_BYTES && count > 0;) {
        g_autofree void *rows = g_malloc((size_t)(count * shape->row_stride));
        if (pxi_read_rows(reader, count, rows) != PXH_OK)
            return;
        top += count;
        count = MIN(3 * count, shape->height - top);
    }
}

static void read_file(const pxi_input *input)
{
    pxi_reader *reader = NULL;
    if (pxi_open_reader(input, &reader) != PXH_OK)
        return;
    g_assert(pxi_page_count(reader) > 0);
    for (int64_t index = 0; index < MIN(pxi_page_count(reader), MOST_PAGES); index++)
        read_page(reader, index);
    read_page(reader, pxi_page_count(reader) - 1);
    pxi_close_reader(reader);
}

/* `user` is what is left of the input, which arrives in small pieces. */
static int64_t trickle(void *user, void *bytes, int64_t size)
{
    pxi_input *rest = user;
    const int64_t count = MIN(MIN(size, 1 + rest->size % 61), rest->size);
    if (count > 0)
        memcpy(bytes, rest->bytes + rest->start, (size_t)count);
    rest->start += count;
    rest->size -= count;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pxi_input input = {.bytes = data, .size = (int64_t)size}, frame;
    read_file(&input);

    pxi_pipe *pipe = NULL;
    g_assert(pxi_open_pipe(trickle, &input, INT64_MAX, &pipe) == PXH_OK);
    for (int64_t total = 0; pxi_next_frame(pipe, &frame) == PXH_OK && frame.size > 0;) {
        total += frame.size;
        g_assert(total <= (int64_t)size);
        if (frame.size < (int64_t)size)
            read_file(&frame);
    }
    pxi_close_pipe(pipe);
    return 0;
}
