/* Turning a fuzzer's bytes into the arguments of the C API. */
#pragma once

#include <glib.h>

#include "../c/support.h"
#include "core/image.h"

/* Reading starts again at the end, so the size must not be 0. */
typedef struct input {
    const uint8_t *data;
    size_t size, at;
} input;

/* A shorter input would repeat before it had given each option. */
enum { LEAST_INPUT = 32 };

int64_t next_byte(input *from);

/* Mostly from 0 to 1, but also NaN, infinite, negative or vast. */
double next_number(input *from);

/* The five that matching takes, and one that it refuses. */
pxh_type next_type(input *from);

/* Any strides that stay inside an allocation of just the view's extent, which the caller frees. It
 * holds the input's own bytes, or a texture that does not repeat. */
pxh_image make_view(input *from, int64_t width, int64_t height, int64_t channels, pxh_type type,
                    void **memory);

/* A part of the view, of a template's size. It may be empty. */
pxh_image next_crop(input *from, const pxh_image *view);

/* Any number chooses an instruction set. */
pxh_context *context_for(pxh_engine engine, int64_t isa);
