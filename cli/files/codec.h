/* The bridge to libvips, which decodes and encodes every image format. */
#pragma once

#include <vips/vips.h>

#include "failure.h"

static inline void clear_object(void *pointer)
{
    g_clear_object((GObject **)pointer);
}

/* For a variable that holds a libvips object, or NULL, until the end of its scope. */
#define AUTO_UNREF __attribute__((cleanup(clear_object)))

/* Call this before any use of libvips. It is put off because it takes a while. */
bool start_codecs(void);

/* Takes libvips's message as ours, after `what`. */
void set_codec_failure(const char *what);

#define CODEC_FAIL(what) (set_codec_failure(what), false)
#define DAMAGED_FILE "the file is truncated or damaged"

/* Replaces `*image` with the result of a libvips operation such as vips_cast, or fails. */
#define TRANSFORM(image, operation, ...)                                                           \
    take_result((image), operation(*(image), result_slot(), __VA_ARGS__))

VipsImage **result_slot(void);
bool take_result(VipsImage **image, int status);

/* A view of unpadded rows at `data`, with the width, channels and type of `image`. */
pxh_image view_of_rows(const VipsImage *image, const void *data, int64_t rows);

/* Borrows unpadded pixels. Fails, and returns NULL, if libvips has no such type or size. */
VipsImage *wrap_pixels(const pxh_image *pixels);

/* Computes all of `stream` into `pixels`, which are for destroy_array even after a failure. */
bool decode_pixels(VipsImage *stream, pxh_image *pixels);
