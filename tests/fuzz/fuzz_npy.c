/* An array that the reader accepts lies within its file, and survives being written and read. */
#include <glib.h>
#include <stdlib.h>

#include "core/image.h"
#include "files/npy.h"

static void check_round_trip(const pxh_image *array, int axes)
{
    size_t bytes = 0, written_size = 0;
    g_assert(pxi_image_bytes(array, &bytes) == PXH_OK);
    g_autofree void *room = g_malloc(bytes);
    const pxh_image copy =
        pxh_image_view(room, array->width, array->height, array->channels, array->type);
    pxi_copy_pixels(array, &copy);

    char *written = NULL;
    FILE *stream = open_memstream(&written, &written_size);
    write_npy(stream, &copy, axes);
    fclose(stream);
    npy_array read;
    const pxh_image *again = &read.view;
    g_assert(parse_npy(written, written_size, &read));
    g_assert(read.axes == axes && again->type == copy.type && again->width == copy.width &&
             again->height == copy.height && again->channels == copy.channels);
    g_assert(bytes == 0 || memcmp(again->data, room, bytes) == 0);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree void *file = g_memdup2(data, size);
    npy_array array;
    size_t bytes = 0;
    /* An empty array may have sides too long for the library. */
    if (!parse_npy(file, size, &array) || (array.axes > 3 && array.depth == 0) ||
        pxi_image_bytes(&array.view, &bytes) != PXH_OK)
        return 0;
    check_round_trip(&array.view, MIN(array.axes, 3));
    if (array.axes > 2 && array.depth > 0 &&
        pxi_image_bytes(&array.slice, &(size_t){0}) == PXH_OK) {
        pxh_image last = array.slice;
        last.data = (char *)last.data + (array.depth - 1) * array.slice_stride;
        check_round_trip(&last, 3);
    }
    if (array.is_half) {
        g_autofree float *floats = g_malloc(2 * bytes);
        widen_halves(&array.view, floats);
    }
    return 0;
}
