/* Starting libvips, and handing it pixels to encode. */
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

/* libvips starts by loading its modules for rare formats, which takes longer than all else in a
 * small job. The first call prevents that, and must come before there are other threads. The second
 * loads them, once the codecs have started. */
void put_off_codec_modules(void);
void load_codec_modules(void);

/* A thread that may have used libvips calls this before it ends. */
void leave_codecs(void);

/* Takes libvips's message as ours, after `what`. */
void set_codec_failure(const char *what);

#define CODEC_FAIL(what) (set_codec_failure(what), false)

/* Borrows unpadded pixels. Fails, and returns NULL, if libvips has no such type or size. */
VipsImage *wrap_pixels(const pxh_image *pixels);
