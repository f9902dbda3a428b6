/* What each file format gives the reader. A format yields a page as it is stored; the reader
 * then turns it upright and marks its missing samples. */
#pragma once

#include "files/input.h"

/* Decoders hold dozens of rows, so a wider file would need gigabytes before its first pixel. */
enum { PXI_MAX_FILE_SIDE = 1 << 20, PXI_MAX_FILE_BANDS = 1 << 16 };

/* Of a page that cannot be decoded a few rows at a time. */
enum { PXI_MAX_UNSTREAMED_PIXELS = 1 << 29 };

typedef struct pxi_stored_page {
    pxh_image shape;
    pxi_last_channel last_channel;
    int orientation;      /* EXIF's, where 1 is upright */
    double no_data;       /* the sample that marks a missing one; NaN if there is none */
    double scale, offset; /* a value is offset + scale * sample */
} pxi_stored_page;

typedef struct pxi_format pxi_format;

typedef struct pxi_file {
    const pxi_format *format;
    pxi_input input;
    void *state; /* the format's own, zeroed at first */
    int64_t page_count;
    pxi_stored_page page;
} pxi_file;

struct pxi_format {
    const char *name; /* NULL if only libvips can tell what the file is */
    size_t state_size;

    /* Sets `page_count`, unless it is 1. May be NULL. */
    pxh_status (*open)(pxi_file *file);

    /* Calls pxi_set_shape, and then sets whatever else differs from a plain page. */
    pxh_status (*open_page)(pxi_file *file, int64_t index);

    /* Rows are asked for in order, each once. */
    pxh_status (*read_rows)(pxi_file *file, int64_t top, int64_t count, uint8_t *rows);

    /* Releases what the state holds, whatever failed. May be NULL. */
    void (*close)(pxi_file *file);

    /* Moves from the start of a file to its end, where another may follow as the next frame. False
     * if the end cannot be found. NULL if the format never comes as a series of files. */
    bool (*skip)(pxi_cursor *cursor);
};

extern const pxi_format pxi_bmp, pxi_fits, pxi_gif, pxi_heic, pxi_ico, pxi_jpeg, pxi_other_format,
    pxi_png, pxi_pnm, pxi_tiff, pxi_webp;
extern const pxi_format pxi_avif, pxi_jpeg_2000, pxi_jpeg_xl, pxi_openexr, pxi_video;

/* The format whose signature is at the cursor, which stays where it is; or pxi_other_format. */
const pxi_format *pxi_identify(pxi_cursor *cursor);

/* Closes `file`, which may be zeroed, and opens it anew. */
pxh_status pxi_open_file(pxi_file *file, const pxi_format *format, pxi_input input);

/* Checks the size against the limits. A second or fourth channel is taken for alpha. */
pxh_status pxi_set_shape(pxi_file *file, int64_t width, int64_t height, int64_t channels,
                         pxh_type type);

/* Refuses a page too large to hold whole. */
pxh_status pxi_check_unstreamed(const pxh_image *shape);

/* Reads the height from a JPEG's header; 0 if it has none. */
int64_t pxi_jpeg_height(const pxi_input *input);
