/* Reading image files, as a viewer shows them, and .npy arrays. */
#pragma once

#include <stdio.h>
#include <vips/vips.h>

#include "pixhound.h"

/* Start it zeroed, and close it whether or not reading succeeds. */
typedef struct picture {
    const char *path; /* borrowed; "-" is standard input */
    pxh_image pixels; /* in host memory and writable. `data` is NULL until they are decoded */
    int axes;         /* a .npy array's; for an image, 2 if it has one channel and otherwise 3 */
    bool is_array;
    bool is_tiff;         /* whose fourth channel may be data, such as infrared */
    bool is_unrecognised; /* opening failed because the file is in no known format */

    int page;
    FILE *file;
    void *mapping;
    size_t mapping_size;
    VipsImage *stream; /* the pixels yet to be decoded, to be read once from top to bottom */
} picture;

/* Opens and decodes. Messages name the file. */
bool read_picture(const char *path, picture *image);
void close_picture(picture *image);

/* The steps apart, for a file that may be too large to hold. Their messages do not name it. */

/* Reads the header. `page` counts from 1; 0 refuses a file that has several. */
bool open_picture(const char *path, int page, picture *image);
bool decode_picture(picture *image);

/* The undecoded pixels from the top again, for g_object_unref. NULL on failure. */
VipsImage *stream_picture(picture *image);

/* Bytes of the decoded pixels. */
int64_t picture_size(const picture *image);
