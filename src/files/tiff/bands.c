#include "files/tiff/bands.h"

#include "core/image.h"
#include "core/memory.h"
#include "files/samples.h"

enum { UNSIGNED = 1, SIGNED = 2, FLOAT = 3, UNTYPED = 4, COMPLEX = 6 };
enum { BY_DIFFERENCE = 2, BY_FLOAT_BYTES = 3 };
enum { MASK = 4 };

enum {
    BLOCK_BYTES = 1 << 18, /* of strips' rows, unpacked at a time while they are in cache */
    MAX_RUN_ROWS = PXI_MAX_FILE_SIDE, /* for one decoder; libvips's limit is ten million */
    ROWS_OF_A_TILE = 16,              /* as libvips sees it, which is slow over many short rows */
};

/* A plane's decoder covers a run of chunks. */
typedef struct plane {
    pxi_decoder decoder;
    int64_t run_end;
} plane;

struct pxi_tiff_bands {
    const pxi_tiff_layout *layout;
    pxh_image shape;
    int format, predictor;
    int64_t stride; /* samples of a pixel in one plane */
    int64_t joined; /* rows of a chunk that libvips sees as one */
    int64_t block_rows;
    bool is_compressed;
    bool spans_strips; /* a block may, since each plane has one decoder for all of them */
    uint8_t fill[16];  /* a sample of a missing chunk */

    uint8_t *block;    /* rows of a chunk, decompressed */
    uint8_t *samples;  /* one of those rows, unpacked */
    uint8_t *tile_row; /* the pixels of a row of tiles */
    plane planes[];
};

pxh_status pxi_tiff_sample_type(const pxi_tiff_layout *layout, pxh_type *type)
{
    static const pxh_type integers[][4] = {{PXH_UINT8, PXH_UINT16, PXH_UINT32, PXH_UINT64},
                                           {PXH_INT8, PXH_INT16, PXH_INT32, PXH_INT64}};
    const int64_t format = pxi_tag_or(&layout->directory, PXI_TAG_SAMPLE_FORMAT, UNSIGNED);
    const int bits = layout->bits;
    /* Programs disagree on the byte order of 24-bit samples. */
    if ((format == UNSIGNED || format == SIGNED || format == UNTYPED) &&
        ((bits <= 32 && bits != 24) || bits == 64))
        *type = integers[format == SIGNED][(bits > 8) + (bits > 16) + (bits > 32)];
    else if (format == FLOAT && (bits == 16 || bits == 32 || bits == 64))
        *type = bits == 64 ? PXH_FLOAT64 : PXH_FLOAT32;
    else if (format == COMPLEX && (bits == 64 || bits == 128))
        *type = bits == 64 ? PXH_COMPLEX64 : PXH_COMPLEX128;
    else
        return PXI_FAIL(PXH_ERROR_LIBRARY, "TIFF samples of %d bits in format %d are not supported",
                        bits, (int)format);
    return PXH_OK;
}

static void store_integer(uint8_t *sample, int size, uint64_t value)
{
    pxi_pack(sample, size, PXI_IS_BIG_ENDIAN, value);
}

static void choose_fill(pxi_tiff_bands *bands, const pxi_stored_page *page)
{
    const double value = page->no_data;
    const bool is_declared = pxi_has_tag(&bands->layout->directory, PXI_TAG_NO_DATA);
    if (is_declared && bands->shape.type == PXH_FLOAT32)
        memcpy(bands->fill, &(float){(float)value}, sizeof(float));
    else if (is_declared && bands->shape.type == PXH_FLOAT64)
        memcpy(bands->fill, &value, sizeof value);
    else if (fabs(value) < 0x1p63 && bands->format != COMPLEX)
        store_integer(bands->fill, (int)bands->shape.channel_stride, (uint64_t)(int64_t)value);
}

static void choose_blocks(pxi_tiff_bands *bands)
{
    const pxi_tiff_layout *layout = bands->layout;
    bands->is_compressed = layout->codec->number != PXI_TIFF_UNCOMPRESSED ||
                           pxi_tag_or(&layout->directory, PXI_TAG_FILL_ORDER, 1) == 2;
    bands->spans_strips = bands->is_compressed && !layout->is_tiled;
    for (int64_t i = 0; i < layout->planes * layout->down; i++)
        bands->spans_strips &= !pxi_is_left_out(&layout->chunks[i]);
    bands->block_rows =
        layout->is_tiled ? layout->chunk_height : 1 + BLOCK_BYTES / layout->row_size;
    bands->joined = layout->is_tiled && layout->chunk_height % ROWS_OF_A_TILE == 0
                        ? layout->chunk_height / ROWS_OF_A_TILE
                        : 1;
}

pxh_status pxi_open_tiff_bands(const pxi_tiff_layout *layout, const pxi_stored_page *page,
                               pxi_tiff_bands **opened)
{
    pxi_tiff_bands *bands = *opened =
        pxi_allocate_zeroed(sizeof *bands + (size_t)layout->planes * sizeof(plane));
    if (!bands)
        return PXH_ERROR_MEMORY;
    const pxi_directory *tags = &layout->directory;
    bands->layout = layout;
    bands->shape = page->shape;
    bands->format = (int)pxi_tag_or(tags, PXI_TAG_SAMPLE_FORMAT, UNSIGNED);
    bands->predictor =
        layout->codec->takes_predictor ? (int)pxi_tag_or(tags, PXI_TAG_PREDICTOR, 1) : 1;
    bands->stride = layout->channels / layout->planes;
    choose_blocks(bands);
    choose_fill(bands, page);
    const int bits = layout->bits;
    if (bands->predictor > 1 && (bands->predictor > BY_FLOAT_BYTES || bands->format == COMPLEX ||
                                 bits < 8 || (bits & (bits - 1))))
        return PXI_FAIL(PXH_ERROR_LIBRARY, "TIFF's predictor %d is not supported for these samples",
                        bands->predictor);

    bands->block = pxi_allocate((size_t)(bands->block_rows * layout->row_size));
    bands->samples = pxi_allocate((size_t)(layout->chunk_width * page->shape.pixel_stride));
    const int64_t held_rows = layout->is_tiled ? pxi_min(layout->chunk_height, layout->height) : 0;
    bands->tile_row = pxi_allocate((size_t)(held_rows * page->shape.row_stride));
    return bands->block && bands->samples && bands->tile_row ? PXH_OK : PXH_ERROR_MEMORY;
}

void pxi_close_tiff_bands(pxi_tiff_bands *bands)
{
    if (!bands)
        return;
    for (int64_t i = 0; i < bands->layout->planes; i++)
        pxi_close_decoder(&bands->planes[i].decoder);
    pxi_free(bands->block);
    pxi_free(bands->samples);
    pxi_free(bands->tile_row);
    pxi_free(bands);
}

/* ---- Decompressing -------------------------------------------------------------------------- */

/* Describes the chunks from `first` on as the strips of a picture with a byte to a pixel. */
static pxh_status open_run(const pxi_tiff_bands *bands, plane *reader, int64_t first)
{
    const pxi_tiff_layout *layout = bands->layout;
    const int64_t plane_end = pxi_round_up(first + 1, layout->across * layout->down);
    int64_t end = first, rows = 0;
    for (; end < plane_end && rows < MAX_RUN_ROWS && !pxi_is_left_out(&layout->chunks[end]); end++)
        rows += pxi_chunk_rows(layout, end) / bands->joined;
    pxi_directory tags = {0};
    pxi_set_tag(&tags, PXI_TAG_WIDTH, pxi_min(layout->row_size * bands->joined, INT32_MAX));
    pxi_set_tag(&tags, PXI_TAG_HEIGHT, rows);
    pxi_set_tag(&tags, PXI_TAG_BITS, 8);
    pxi_set_tag(&tags, PXI_TAG_COMPRESSION, layout->codec->number);
    pxi_set_tag(&tags, PXI_TAG_PHOTOMETRIC, MASK); /* which libvips copies; grey is slower */
    pxi_set_tag(&tags, PXI_TAG_ROWS_PER_STRIP, layout->chunk_height / bands->joined);
    if (pxi_tag_or(&layout->directory, PXI_TAG_FILL_ORDER, 1) == 2)
        pxi_set_tag(&tags, PXI_TAG_FILL_ORDER, 2);
    reader->run_end = end;
    PXI_TRY(pxi_open_tidy_tiff(layout->file, &tags, layout->chunks + first, end - first,
                               pxi_tiff_encoding(layout), &reader->decoder));
    if (reader->decoder.shape.row_stride != layout->row_size * bands->joined)
        return PXI_FAIL(PXH_ERROR_LIMIT, "the TIFF's rows are too long to decompress");
    return PXH_OK;
}

static pxh_status decompress(pxi_tiff_bands *bands, int64_t index, int64_t top, int64_t count,
                             uint8_t *block)
{
    const pxi_tiff_layout *layout = bands->layout;
    if (!bands->is_compressed)
        return pxi_read_at(layout->file->input,
                           layout->chunks[index].offset + top * layout->row_size,
                           count * layout->row_size, block);
    plane *reader = &bands->planes[index / (layout->across * layout->down)];
    if (index >= reader->run_end)
        PXI_TRY(open_run(bands, reader, index));
    return pxi_decode_rows(&reader->decoder, count / bands->joined, block);
}

/* ---- Unpacking ------------------------------------------------------------------------------ */

/* Each channel's sum stays in a register. */
#define ADD_UP(type)                                                                               \
    for (int64_t channel = 0; channel < stride; channel++) {                                       \
        type sum = 0;                                                                              \
        for (int64_t i = channel; i < count; i += stride)                                          \
            ((type *)row)[i] = sum += ((type *)row)[i];                                            \
    }

static void add_up_differences(uint8_t *row, int64_t count, int64_t stride, int size)
{
    switch (size) {
    case 1: ADD_UP(uint8_t) break;
    case 2: ADD_UP(uint16_t) break;
    case 4: ADD_UP(uint32_t) break;
    default: ADD_UP(uint64_t) break;
    }
}

/* Undoes the predictor, and brings whole numbers of bytes into this machine's order, in place. */
static void restore_row(const pxi_tiff_bands *bands, uint8_t *row)
{
    const pxi_tiff_layout *layout = bands->layout;
    const int size = layout->bits % 8 ? 1 : layout->bits / 8;
    const int64_t count = layout->row_size / size;
    if (bands->predictor == BY_FLOAT_BYTES) {
        /* The row holds every sample's highest byte, then every next one, and so on. */
        add_up_differences(row, layout->row_size, bands->stride, 1);
        for (int byte = 0; byte < size; byte++) {
            uint8_t *to = bands->samples + (PXI_IS_BIG_ENDIAN ? byte : size - 1 - byte);
            for (int64_t i = 0; i < count; i++)
                to[i * size] = row[byte * count + i];
        }
        memcpy(row, bands->samples, (size_t)layout->row_size);
        return;
    }
    pxi_to_native_order(row, layout->row_size, bands->format == COMPLEX ? size / 2 : size,
                        layout->file->is_big_endian);
    if (bands->predictor == BY_DIFFERENCE)
        add_up_differences(row, count, bands->stride, size);
}

/* Samples of fewer than 8 bits are stretched, so that white is 255. Wider ones keep their value. */
static void widen_row(const pxi_tiff_bands *bands, const uint8_t *row)
{
    const pxi_tiff_layout *layout = bands->layout;
    const int bits = layout->bits, size = (int)bands->shape.channel_stride;
    const int64_t range = INT64_C(1) << bits;
    for (int64_t i = 0; i < layout->chunk_width * bands->stride; i++) {
        if (bands->format == FLOAT) {
            ((float *)bands->samples)[i] = pxi_float_of_half(((const uint16_t *)row)[i]);
            continue;
        }
        int64_t value = pxi_packed_sample(row, i, bits);
        if (bands->format == SIGNED)
            value -= value >= range / 2 ? range : 0;
        else if (bits < 8)
            value = value * UINT8_MAX / (range - 1);
        store_integer(bands->samples + i * size, size, (uint64_t)value);
    }
}

/* Fills `to`, which is one plane's channels, from the rows of a chunk that start at `top`. */
static pxh_status read_chunk(pxi_tiff_bands *bands, int64_t index, int64_t top, const pxh_image *to)
{
    const pxi_tiff_layout *layout = bands->layout;
    pxh_image from = pxh_image_view(bands->fill, to->width, 1, to->channels, to->type);
    if (pxi_is_left_out(&layout->chunks[index])) {
        from.height = to->height;
        from.row_stride = from.pixel_stride = from.channel_stride = 0;
        pxi_copy_pixels(&from, to);
        return PXH_OK;
    }
    const bool is_widened = layout->bits != 8 * to->channel_stride;
    const bool is_in_place = !is_widened && !layout->is_tiled && layout->planes == 1;
    uint8_t *block = is_in_place ? to->data : bands->block;
    PXI_TRY(
        decompress(bands, index, top, layout->is_tiled ? layout->chunk_height : to->height, block));
    for (int64_t y = 0; y < to->height; y++) {
        uint8_t *row = block + y * layout->row_size;
        restore_row(bands, row);
        if (is_widened)
            widen_row(bands, row);
        from.data = is_widened ? bands->samples : row;
        const pxh_image target = pxi_crop(to, pxi_rect(0, y, to->width, 1));
        if (!is_in_place)
            pxi_copy_pixels(&from, &target);
    }
    return PXH_OK;
}

/* The rows lie within one row of chunks, unless they span strips. */
static pxh_status read_chunks(pxi_tiff_bands *bands, int64_t top, int64_t count, uint8_t *rows)
{
    const pxi_tiff_layout *layout = bands->layout;
    pxh_image whole = bands->shape;
    whole.data = rows;
    for (int64_t number = 0; number < layout->planes; number++) {
        const pxh_image channels = pxi_channels(&whole, number, bands->stride);
        const int64_t first = (number * layout->down + top / layout->chunk_height) * layout->across;
        for (int64_t column = 0; column < layout->across; column++) {
            const int64_t left = column * layout->chunk_width;
            const pxh_image to = pxi_crop(
                &channels,
                pxi_rect(left, 0, pxi_min(layout->chunk_width, whole.width - left), count));
            PXI_TRY(read_chunk(bands, first + column, top % layout->chunk_height, &to));
        }
    }
    return PXH_OK;
}

pxh_status pxi_read_tiff_bands(pxi_tiff_bands *bands, int64_t top, int64_t count, uint8_t *rows)
{
    const pxi_tiff_layout *layout = bands->layout;
    const int64_t row_size = bands->shape.row_stride;
    for (int64_t y = top, step = 0; y < top + count; y += step, rows += step * row_size) {
        const int64_t inside = y % layout->chunk_height;
        step = pxi_min(top + count - y, bands->block_rows);
        step = bands->spans_strips ? step : pxi_min(step, layout->chunk_height - inside);
        if (!layout->is_tiled) {
            PXI_TRY(read_chunks(bands, y, step, rows));
            continue;
        }
        if (inside == 0)
            PXI_TRY(read_chunks(bands, y, pxi_min(layout->chunk_height, layout->height - y),
                                bands->tile_row));
        memcpy(rows, bands->tile_row + inside * row_size, (size_t)(step * row_size));
    }
    return PXH_OK;
}
