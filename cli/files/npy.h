/* NumPy's .npy format, for arrays of up to three axes: rows, columns and channels. */
#pragma once

#include <stdio.h>

#include "pixhound.h"

bool is_npy(const void *bytes, size_t size);

/* Makes `array` a view into the file's bytes, which are swapped in place if their order is not
 * this machine's. Fewer than two axes make one row. */
bool parse_npy(void *bytes, size_t size, pxh_image *array, int *axes);

/* `array` is unpadded, in host memory. It gets `axes` axes, or more if its shape
 * needs them. Failures show in ferror(). */
void write_npy(FILE *stream, const pxh_image *array, int axes);
