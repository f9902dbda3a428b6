/* An image file's pixels as a viewer shows them: upright, and grey or RGB, with any alpha. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <vips/vips.h>

/* Pixels to read once, from top to bottom; for g_object_unref. NULL on failure.
 * `page` counts from 1; 0 refuses a file that has several. */
VipsImage *open_decoder(FILE *file, int page, bool *is_unrecognised);

bool is_tiff(VipsImage *stream);
