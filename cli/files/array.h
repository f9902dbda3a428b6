/* Arrays that the program makes, and saving them. */
#pragma once

#include "pixhound.h"

/* Uninitialised and unpadded, in host memory whatever the device. */
bool create_array(int64_t width, int64_t height, int64_t channels, pxh_type type, pxh_image *array);

/* Also for a zeroed `array`. */
void destroy_array(pxh_image *array);

/* An unpadded copy of a host view. */
bool copy_array(pxh_context *context, const pxh_image *view, pxh_image *copy);

/* Whether the path's extension, in any case, is one of a list such as ".tif .tiff". */
bool has_extension(const char *path, const char *extensions);

#define OUTPUT_EXTENSIONS ".png .tif .tiff .jpg .jpeg .webp .npy"

/* Fails, naming the file, if save_array is bound to: call it before long work. */
bool check_array_output(const char *path);

/* Writes a host view in the format that the extension names; "-" is .npy on standard output.
 * A format that cannot hold the type is refused. A .npy gets at least `axes` axes.
 * Messages name the file. */
bool save_array(pxh_context *context, const char *path, const pxh_image *array, int axes);
