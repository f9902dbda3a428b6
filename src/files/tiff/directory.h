/* TIFF's directories: reading their tags, and writing a tidy one for libvips. */
#pragma once

#include "files/decoder.h"

/* The tags that are read, by name and number. Those before SUBFILE_TYPE are the ones that decoding
 * needs, in the order of their numbers. */
#define PXI_TIFF_TAGS(X)                                                                           \
    X(WIDTH, 256)                                                                                  \
    X(HEIGHT, 257)                                                                                 \
    X(BITS, 258)                                                                                   \
    X(COMPRESSION, 259)                                                                            \
    X(PHOTOMETRIC, 262)                                                                            \
    X(FILL_ORDER, 266)                                                                             \
    X(STRIP_OFFSETS, 273)                                                                          \
    X(SAMPLES, 277)                                                                                \
    X(ROWS_PER_STRIP, 278)                                                                         \
    X(STRIP_SIZES, 279)                                                                            \
    X(PLANAR, 284)                                                                                 \
    X(T4_OPTIONS, 292)                                                                             \
    X(T6_OPTIONS, 293)                                                                             \
    X(PREDICTOR, 317)                                                                              \
    X(COLOUR_MAP, 320)                                                                             \
    X(TILE_WIDTH, 322)                                                                             \
    X(TILE_HEIGHT, 323)                                                                            \
    X(TILE_OFFSETS, 324)                                                                           \
    X(TILE_SIZES, 325)                                                                             \
    X(INK_SET, 332)                                                                                \
    X(EXTRA_SAMPLES, 338)                                                                          \
    X(SAMPLE_FORMAT, 339)                                                                          \
    X(JPEG_TABLES, 347)                                                                            \
    X(YCBCR_COEFFICIENTS, 529)                                                                     \
    X(YCBCR_SUBSAMPLING, 530)                                                                      \
    X(REFERENCE_LEVELS, 532)                                                                       \
    X(PROFILE, 34675)                                                                              \
    X(LERC_PARAMETERS, 50674)                                                                      \
    X(SUBFILE_TYPE, 254)                                                                           \
    X(OLD_SUBFILE_TYPE, 255)                                                                       \
    X(DESCRIPTION, 270)                                                                            \
    X(ORIENTATION, 274)                                                                            \
    X(METAMORPH_PLANES, 33629)                                                                     \
    X(NO_DATA, 42113)

#define PXI_TIFF_ENUMERATOR(name, number) PXI_TAG_##name,
typedef enum pxi_tag { PXI_TIFF_TAGS(PXI_TIFF_ENUMERATOR) PXI_TAG_COUNT } pxi_tag;

typedef struct pxi_tiff_file {
    const pxi_input *input;
    bool is_big_endian;
    int offset_size; /* 4, or 8 in a BigTIFF */
} pxi_tiff_file;

typedef struct pxi_tiff_field {
    int type;
    int64_t count;  /* 0 if the tag is missing */
    int64_t offset; /* of the values; -1 if they lie outside the file */
    int64_t first;  /* value, if they are integers */
} pxi_tiff_field;

typedef struct pxi_directory {
    pxi_tiff_field fields[PXI_TAG_COUNT];
    int64_t next; /* directory's offset; 0 after the last */
    int64_t end;  /* of the directory, or of its last value outside it */
} pxi_directory;

/* A strip or a tile. */
typedef struct pxi_chunk {
    int64_t offset, size; /* both 0 for one that a sparse file leaves out */
} pxi_chunk;

static inline bool pxi_is_left_out(const pxi_chunk *chunk)
{
    return chunk->offset == 0 && chunk->size == 0;
}

/* Reads the header, which gives the first directory's offset. */
pxh_status pxi_open_tiff_file(const pxi_input *input, pxi_tiff_file *file, int64_t *first);

pxh_status pxi_read_directory(const pxi_tiff_file *file, int64_t offset, pxi_directory *directory);

static inline bool pxi_has_tag(const pxi_directory *directory, pxi_tag tag)
{
    return directory->fields[tag].count > 0;
}

/* The tag's first value, from 0 to 2^62. */
static inline int64_t pxi_tag_or(const pxi_directory *directory, pxi_tag tag, int64_t missing)
{
    return pxi_has_tag(directory, tag) ? directory->fields[tag].first : missing;
}

/* Gives the tag one integer. */
void pxi_set_tag(pxi_directory *directory, pxi_tag tag, int64_t value);

/* A field's first `count` integers, written `stride` apart. */
pxh_status pxi_read_integers(const pxi_tiff_file *file, const pxi_tiff_field *field, int64_t count,
                             int64_t *values, int64_t stride);

/* As much of a field's text as fits; empty if it has none. */
void pxi_read_text(const pxi_tiff_file *file, const pxi_tiff_field *field, char *text, size_t room);

/* Opens libvips on a TIFF that has only the tags of `directory` that decoding needs, and whose
 * strips or tiles are `chunks` of the file. `encoded` says how its codec behaves. */
pxh_status pxi_open_tidy_tiff(const pxi_tiff_file *file, const pxi_directory *directory,
                              const pxi_chunk *chunks, int64_t chunk_count, pxi_encoded encoded,
                              pxi_decoder *decoder);
