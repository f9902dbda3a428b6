/* Reading image files, by the rules that the command line and Python share.
 *
 * A file has pages: the frames of an animation, the slices of a stack, or just one. A page is read
 * as a viewer shows it, at its full depth: upright, and grey or RGB with any alpha last, or else as
 * the bands of data that the file declares. Samples that it declares missing are NaN.
 *
 * Messages do not name the file. A status says what kind of fault it is:
 *   PXH_ERROR_TYPE     the file is no image at all
 *   PXH_ERROR_LIBRARY  it may be sound, but no decoder here can read it
 *   PXH_ERROR_VALUE    it is truncated or damaged, or has no such page */
#pragma once

#include "pixhound.h"

/* A range of bytes in memory or in a file. It must outlast whatever reads it. */
typedef struct pxi_input {
    const uint8_t *bytes; /* NULL for a file */
    int descriptor;
    int64_t start, size;
} pxi_input;

typedef enum pxi_last_channel {
    PXI_LAST_IS_DATA,
    PXI_LAST_IS_ALPHA,
    PXI_LAST_MAY_BE_ALPHA, /* many programs call any fourth band of a TIFF alpha */
} pxi_last_channel;

typedef struct pxi_page {
    pxh_image shape; /* unpadded, with no data */
    pxi_last_channel last_channel;
    bool is_turned; /* by an orientation tag */
} pxi_page;

/* One thread uses a reader at a time. */
typedef struct pxi_reader pxi_reader;

pxh_status pxi_open_reader(const pxi_input *input, pxi_reader **opened);
void pxi_close_reader(pxi_reader *reader);

int64_t pxi_page_count(const pxi_reader *reader);

/* Goes to the top of a page, counting from 0. Pages are quickest in order. */
pxh_status pxi_open_page(pxi_reader *reader, int64_t index, pxi_page *page);

/* Opens the only page. A file with several is refused, and `advice` ends the message. */
pxh_status pxi_open_only_page(pxi_reader *reader, const char *advice, pxi_page *page);

/* Writes the open page's next `count` rows, unpadded, to aligned memory. */
pxh_status pxi_read_rows(pxi_reader *reader, int64_t count, void *rows);

/* Takes libvips from this shared library or from one that it depends on; NULL is the program
 * itself. Until then, what only libvips decodes fails with PXH_ERROR_LIBRARY. No other thread may
 * be using libvips through a reader. */
pxh_status pxi_load_libvips(const char *name);

/* `load` will be called before each use of libvips, so that its slow start can be put off. So can
 * its modules, until it lacks a loader or has to guess a format. */
void pxi_load_libvips_on_demand(void (*load)(bool with_modules));

/* For a forked child, where libvips would wait for ever on its parent's threads. The decoders that
 * need them fail with PXH_ERROR_LIBRARY from now on. */
void pxi_forget_libvips_threads(void);
