/* Decoding through libvips, which holds the codecs.
 *
 * libvips stops for any warning or for none, and its codecs warn of untidy headers as well as of
 * damaged pixels. So a format hands it a tidy header, and then every warning means damage. */
#pragma once

#include "files/format.h"
#include "files/libvips.h"

/* The file that libvips sees: `head`, which is copied, and then `rest`. */
typedef struct pxi_encoded {
    const char *name; /* of the format, for messages; NULL if it is not known */
    const uint8_t *head;
    int64_t head_size;
    pxi_input rest;

    const char *loader;  /* one that libvips may have been built without, or NULL */
    bool may_lack_codec; /* although it has the loader, so failing at once is no sign of damage */
    bool is_tiff;
    bool logs_damage;  /* the codec may only log a warning, and go on */
    bool always_warns; /* so only errors count */
    int page, pages;   /* the first and how many, one below another; 0 and 0 for the default */
} pxi_encoded;

/* Start it zeroed. */
typedef struct pxi_decoder {
    pxh_image shape; /* grey or RGB, with any alpha */
    int orientation, page_count;
    bool is_streamed; /* or else it is decoded whole, when the first row is asked for */
    int64_t next_row;

    pxi_vips_image *image;
    const char *name;
    bool may_lack_codec, is_tiff, logs_damage;
} pxi_decoder;

/* Closes the decoder first, if it is open. */
pxh_status pxi_open_decoder(const pxi_encoded *encoded, pxi_decoder *decoder);
void pxi_close_decoder(pxi_decoder *decoder);

/* The next rows, unpadded. After the last, or a failure, the decoder is closed. */
pxh_status pxi_decode_rows(pxi_decoder *decoder, int64_t count, uint8_t *rows);

/* Makes the file's page what the decoder gives, but `height` rows high. */
pxh_status pxi_adopt_shape(pxi_file *file, const pxi_decoder *decoder, int64_t height);

/* A format's calls, if its state starts with a decoder. */
pxh_status pxi_read_decoded_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows);
void pxi_close_decoded_file(pxi_file *file);
