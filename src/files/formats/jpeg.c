/* JPEG's markers. libjpeg reports only its first complaint, so an untidy header would hide damaged
 * pixels: it is given a tidy copy of the header. */
#include "core/memory.h"
#include "files/decoder.h"

enum {
    SOF0 = 0xc0,
    SOF1 = 0xc1,
    SOF2 = 0xc2,
    DHT = 0xc4,
    DAC = 0xcc,
    SOF15 = 0xcf,
    RST0 = 0xd0,
    SOI = 0xd8,
    EOI = 0xd9,
    SOS = 0xda,
    APP0 = 0xe0,
    APP1 = 0xe1,
    APP2 = 0xe2,
};

typedef struct segment {
    int marker;
    int64_t start, size; /* of what follows the marker and the length */
} segment;

/* Goes past the next segment, and any stray bytes or compressed data before it. */
static bool take_segment(pxi_cursor *cursor, segment *found)
{
    int marker = 0;
    do {
        if (!pxi_skip_past(cursor, 0xff))
            return false;
        marker = pxi_peek_byte(cursor);
    } while (marker < SOF0 || marker == 0xff || (marker >= RST0 && marker < SOI));
    cursor->at++;
    uint8_t length[2] = {0, 2};
    if (marker != SOI && marker != EOI && !pxi_take_bytes(cursor, 2, length))
        return false;
    *found = (segment){marker, cursor->at, pxi_max(0, pxi_big_endian(length, 2) - 2)};
    return pxi_skip_bytes(cursor, found->size);
}

static bool starts_frame(int marker)
{
    return marker <= SOF15 && marker != DHT && marker != DAC;
}

int64_t pxi_jpeg_height(const pxi_input *input)
{
    pxi_cursor cursor = {.input = input};
    uint8_t height[2];
    for (segment next; take_segment(&cursor, &next) && next.marker != SOS;)
        if (starts_frame(next.marker))
            return pxi_read_at(input, next.start + 1, 2, height) == PXH_OK
                       ? pxi_big_endian(height, 2)
                       : 0;
    return 0;
}

typedef struct header {
    uint8_t *bytes;
    size_t size, capacity;
    bool is_sequential;
    bool is_rare; /* 12-bit, lossless or arithmetic, which not every libjpeg decodes */
} header;

/* libjpeg warns of these fields, and then ignores them. */
static void tidy_segment(const header *made, const segment *copied, uint8_t *body)
{
    if (copied->marker == APP0 && copied->size > 5 && memcmp(body, "JFIF", 5) == 0)
        body[5] = 1; /* the version */
    if (copied->marker == SOS && made->is_sequential && copied->size > 3)
        memcpy(body + copied->size - 3, (uint8_t[]){0, 63, 0}, 3); /* a progressive scan's range */
}

static pxh_status copy_header(pxi_cursor *cursor, header *made)
{
    for (segment next = {0}; next.marker != SOS;) {
        if (!take_segment(cursor, &next) || next.marker == EOI)
            return PXI_TRUNCATED();
        const size_t prefix = next.marker == SOI ? 2 : 4;
        const size_t size = made->size + prefix + (size_t)next.size;
        uint8_t *bytes = pxi_grow(made->bytes, 1, made->size, size, &made->capacity);
        if (!bytes)
            return PXH_ERROR_MEMORY;
        made->bytes = bytes;
        PXI_TRY(pxi_read_at(cursor->input, next.start - (int64_t)prefix,
                            (int64_t)prefix + next.size, bytes + made->size));
        made->is_sequential |= next.marker == SOF0 || next.marker == SOF1;
        if (starts_frame(next.marker) && next.size > 0)
            made->is_rare = next.marker > SOF2 || bytes[made->size + prefix] != 8;
        tidy_segment(made, &next, bytes + made->size + prefix);
        made->size = size;
    }
    return PXH_OK;
}

static pxh_status open_jpeg_page(pxi_file *file, int64_t index)
{
    (void)index;
    pxi_decoder *decoder = file->state;
    pxi_cursor cursor = {.input = &file->input};
    header tidy = {0};
    pxh_status status = copy_header(&cursor, &tidy);
    if (status == PXH_OK) {
        const pxi_encoded encoded = {
            .name = tidy.is_rare ? "12-bit, lossless or arithmetic JPEG" : "JPEG",
            .may_lack_codec = tidy.is_rare,
            .head = tidy.bytes,
            .head_size = (int64_t)tidy.size,
            .rest = pxi_input_range(&file->input, cursor.at, file->input.size - cursor.at),
            .logs_damage = true, /* if it lies in the last rows */
        };
        status = pxi_open_decoder(&encoded, decoder);
    }
    pxi_free(tidy.bytes);
    return status == PXH_OK ? pxi_adopt_shape(file, decoder, decoder->shape.height) : status;
}

/* A camera's multi-picture segment says how many previews and gain maps follow its photograph. */
static int64_t count_attachments(const pxi_input *input, const segment *found)
{
    enum { ENTRIES_AT = 14, ENTRY_SIZE = 12, COUNT_ENTRY = ENTRIES_AT + ENTRY_SIZE };
    enum { NUMBER_OF_IMAGES = 0xb001 };
    uint8_t start[COUNT_ENTRY + ENTRY_SIZE];
    if (found->size < (int64_t)sizeof start ||
        pxi_read_at(input, found->start, sizeof start, start) != PXH_OK ||
        memcmp(start, "MPF", 4) != 0)
        return 0;
    const bool is_big_endian = start[4] == 'M';
    if (pxi_unpack(start + COUNT_ENTRY, 2, is_big_endian) != NUMBER_OF_IMAGES)
        return 0;
    return pxi_max(0, (int64_t)pxi_unpack(start + COUNT_ENTRY + 8, 4, is_big_endian) - 1);
}

static bool skip_jpeg(pxi_cursor *cursor)
{
    int64_t pictures = 1;
    for (segment next; take_segment(cursor, &next);) {
        /* In a file, whatever follows a photograph with a camera's metadata belongs to it. */
        if ((next.marker == APP1 || next.marker == APP2) && !cursor->pipe)
            return false;
        if (next.marker == APP2)
            pictures += count_attachments(cursor->input, &next);
        if (next.marker == EOI && --pictures == 0)
            return true;
    }
    return false;
}

const pxi_format pxi_jpeg = {
    .name = "JPEG",
    .state_size = sizeof(pxi_decoder),
    .open_page = open_jpeg_page,
    .read_rows = pxi_read_decoded_rows,
    .close = pxi_close_decoded_file,
    .skip = skip_jpeg,
};
