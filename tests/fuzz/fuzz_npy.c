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
    pxh_image again;
    int axes_again = 0;
    g_assert(parse_npy(written, written_size, &again, &axes_again));
    g_assert(axes_again == axes && again.type == copy.type && again.width == copy.width &&
             again.height == copy.height && again.channels == copy.channels);
    g_assert(bytes == 0 || memcmp(again.data, room, bytes) == 0);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree void *file = g_memdup2(data, size);
    pxh_image array;
    int axes = 0;
    size_t bytes = 0;
    /* An empty array may have sides too long for the library. */
    if (parse_npy(file, size, &array, &axes) && pxi_image_bytes(&array, &bytes) == PXH_OK)
        check_round_trip(&array, axes);
    return 0;
}
