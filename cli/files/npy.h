/* NumPy's .npy format, for arrays of rows, columns and channels, and for stacks of them. */
#pragma once

#include <stdio.h>

#include "pixhound.h"

bool is_npy(const void *bytes, size_t size);

typedef struct npy_array {
    pxh_image view; /* fewer than two axes make one row; of four, only the first slice */
    int axes;
    bool is_half; /* float16, whose bits the view has as uint16 */

    /* With three or four axes: the array as slices along its first, of which this is slice 0. */
    pxh_image slice;
    int64_t depth, slice_stride;
    size_t file_size; /* where the array ends */
} npy_array;

/* Makes a view into the file's bytes, which are swapped in place if their order is not this
 * machine's. */
bool parse_npy(void *bytes, size_t size, npy_array *array);

/* Writes a view of float16 as unpadded float32. */
void widen_halves(const pxh_image *halves, float *floats);

/* `array` is unpadded, in host memory. It gets `axes` axes, or more if its shape
 * needs them. Failures show in ferror(). */
void write_npy(FILE *stream, const pxh_image *array, int axes);
