/* PNG's chunks. libvips takes an animation for its first frame, so each frame is handed to it as a
 * still PNG, and drawn on a canvas here. */
#include "core/image.h"
#include "core/memory.h"
#include "files/decoder.h"

enum { SIGNATURE_SIZE = 8, CHUNK_OVERHEAD = 12, IHDR_SIZE = 13, FCTL_SIZE = 26 };
enum { DISPOSE_BACKGROUND = 1, DISPOSE_PREVIOUS = 2, BLEND_OVER = 1 };

typedef struct chunk {
    char type[5];
    int64_t start, size; /* of its data */
} chunk;

typedef struct png_state {
    pxi_decoder decoder;

    /* The rest serves animations. */
    uint8_t *still; /* the file that is made of a frame */
    size_t still_size, still_capacity;
    pxh_image canvas;  /* which shows frame `drawn - 1` */
    pxh_image covered; /* what replaces that frame's rectangle; no data if it stays */
    pxh_rect rectangle;
    int64_t drawn, next_chunk;
} png_state;

static bool take_chunk(pxi_cursor *cursor, chunk *found)
{
    uint8_t start[8];
    if (!pxi_take_bytes(cursor, sizeof start, start))
        return false;
    *found = (chunk){.start = cursor->at, .size = pxi_big_endian(start, 4)};
    memcpy(found->type, start + 4, 4);
    return pxi_skip_bytes(cursor, found->size + 4);
}

static bool is(const chunk *found, const char *type)
{
    return strcmp(found->type, type) == 0;
}

static bool skip_png(pxi_cursor *cursor)
{
    cursor->at += SIGNATURE_SIZE;
    for (chunk next; take_chunk(cursor, &next);)
        if (is(&next, "IEND"))
            return true;
    return false;
}

static pxh_status open_png(pxi_file *file)
{
    pxi_cursor cursor = {.input = &file->input, .at = SIGNATURE_SIZE};
    uint8_t frames[4];
    for (chunk next; take_chunk(&cursor, &next) && !is(&next, "IDAT");)
        if (is(&next, "acTL")) {
            PXI_TRY(pxi_read_at(&file->input, next.start, sizeof frames, frames));
            file->page_count = pxi_max(1, pxi_big_endian(frames, 4));
        }
    return PXH_OK;
}

/* ---- Making a still of a frame -------------------------------------------------------------- */

static uint32_t crc_of(const uint8_t *bytes, int64_t size)
{
    uint32_t table[16], crc = UINT32_MAX;
    for (uint32_t i = 0; i < 16; i++) {
        table[i] = i;
        for (int bit = 0; bit < 4; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    for (int64_t i = 0; i < 2 * size; i++)
        crc = crc >> 4 ^ table[(crc ^ (uint32_t)bytes[i / 2] >> (i % 2 * 4)) & 15];
    return ~crc;
}

/* Appends a chunk with the input's data, less its first `skipped` bytes. */
static pxh_status add_chunk(png_state *state, const char *type, const pxi_input *input,
                            const chunk *source, int64_t skipped)
{
    const int64_t size = pxi_max(0, source->size - skipped);
    const size_t end = state->still_size + CHUNK_OVERHEAD + (size_t)size;
    uint8_t *still = pxi_grow(state->still, 1, state->still_size, end, &state->still_capacity);
    if (!still)
        return PXH_ERROR_MEMORY;
    state->still = still;
    uint8_t *added = still + state->still_size;
    pxi_pack(added, 4, true, (uint64_t)size);
    memcpy(added + 4, type, 4);
    PXI_TRY(pxi_read_at(input, source->start + skipped, size, added + 8));
    pxi_pack(added + 8 + size, 4, true, crc_of(added + 4, 4 + size));
    state->still_size = end;
    return PXH_OK;
}

/* The signature, and the chunks that say what the samples mean. */
static pxh_status start_still(pxi_file *file, const uint8_t *control)
{
    png_state *state = file->state;
    uint8_t start[SIGNATURE_SIZE + 8 + IHDR_SIZE];
    PXI_TRY(pxi_read_at(&file->input, 0, sizeof start, start));
    memcpy(start + SIGNATURE_SIZE + 8, control + 4, 8); /* the frame's width and height */
    uint8_t *still = pxi_grow(state->still, 1, 0, SIGNATURE_SIZE, &state->still_capacity);
    if (!still)
        return PXH_ERROR_MEMORY;
    state->still = memcpy(still, start, SIGNATURE_SIZE);
    state->still_size = SIGNATURE_SIZE;
    PXI_TRY(add_chunk(state, "IHDR", &(pxi_input){.bytes = start, .size = sizeof start},
                      &(chunk){.start = SIGNATURE_SIZE + 8, .size = IHDR_SIZE}, 0));
    pxi_cursor cursor = {.input = &file->input, .at = SIGNATURE_SIZE};
    for (chunk next; take_chunk(&cursor, &next) && !is(&next, "IDAT");)
        if (is(&next, "PLTE") || is(&next, "tRNS"))
            PXI_TRY(add_chunk(state, next.type, &file->input, &next, 0));
    return PXH_OK;
}

/* Reads the next frame's control chunk, and opens the decoder on its pixels. */
static pxh_status open_next_frame(pxi_file *file, uint8_t control[FCTL_SIZE])
{
    png_state *state = file->state;
    pxi_cursor cursor = {.input = &file->input, .at = state->next_chunk};
    chunk next;
    do {
        if (!take_chunk(&cursor, &next))
            return PXI_TRUNCATED();
    } while (!is(&next, "fcTL"));
    PXI_TRY(pxi_read_at(&file->input, next.start, FCTL_SIZE, control));
    PXI_TRY(start_still(file, control));
    for (state->next_chunk = cursor.at; take_chunk(&cursor, &next) && !is(&next, "fcTL");) {
        state->next_chunk = cursor.at;
        if (is(&next, "IDAT") || is(&next, "fdAT"))
            PXI_TRY(add_chunk(state, "IDAT", &file->input, &next, is(&next, "fdAT") ? 4 : 0));
    }
    PXI_TRY(add_chunk(state, "IEND", &file->input, &(chunk){0}, 0));
    const pxi_encoded encoded = {
        .name = "PNG", .head = state->still, .head_size = (int64_t)state->still_size};
    return pxi_open_decoder(&encoded, &state->decoder);
}

/* ---- Drawing frames ------------------------------------------------------------------------- */

static pxh_status allocate_clear(pxh_image *image, const pxh_image *shape)
{
    pxi_free(image->data);
    *image = pxh_image_view(NULL, shape->width, shape->height, shape->channels, shape->type);
    image->data = pxi_allocate_zeroed((size_t)(image->height * image->row_stride));
    return image->data ? PXH_OK : PXH_ERROR_MEMORY;
}

/* Puts `under` behind a row of the frame. */
static void blend_row(const pxh_image *shape, const void *under, void *row)
{
    const pxh_type type = shape->type;
    const double opaque = type == PXH_UINT8 ? UINT8_MAX : UINT16_MAX;
    for (int64_t first = 0; first < shape->width * shape->channels; first += shape->channels) {
        const int64_t last = first + shape->channels - 1;
        const double front = pxi_sample(row, last, type);
        const double back = pxi_sample(under, last, type) * (1 - front / opaque);
        for (int64_t i = first; i <= last && front < opaque; i++) {
            const double behind = pxi_sample(under, i, type);
            const double share = front > 0 ? front / (front + back) : 0;
            const double value =
                i == last ? front + back : behind + share * (pxi_sample(row, i, type) - behind);
            if (type == PXH_UINT8)
                ((uint8_t *)row)[i] = (uint8_t)lrint(value);
            else
                ((uint16_t *)row)[i] = (uint16_t)lrint(value);
        }
    }
}

static pxh_status draw_frame(png_state *state, const pxh_image *place, bool is_blended)
{
    const pxh_image *shape = &state->decoder.shape;
    uint8_t *rows = pxi_allocate((size_t)(shape->height * shape->row_stride));
    const pxh_status status =
        rows ? pxi_decode_rows(&state->decoder, shape->height, rows) : PXH_ERROR_MEMORY;
    for (int64_t y = 0; y < shape->height && status == PXH_OK; y++) {
        uint8_t *row = rows + y * shape->row_stride;
        if (is_blended && shape->channels % 2 == 0)
            blend_row(shape, pxi_pixel_at(place, 0, y), row);
        memcpy(pxi_pixel_at(place, 0, y), row, (size_t)shape->row_stride);
    }
    pxi_free(rows);
    return status;
}

static pxh_status draw_next_frame(pxi_file *file)
{
    png_state *state = file->state;
    if (state->covered.data) {
        const pxh_image place = pxi_crop(&state->canvas, state->rectangle);
        pxi_copy_pixels(&state->covered, &place);
        pxi_free(state->covered.data);
        state->covered.data = NULL;
    }
    uint8_t control[FCTL_SIZE];
    PXI_TRY(open_next_frame(file, control));
    const pxh_image *shape = &state->decoder.shape, *canvas = &state->canvas;
    const pxh_rect rectangle = {pxi_big_endian(control + 12, 4), pxi_big_endian(control + 16, 4),
                                shape->width, shape->height};
    if (rectangle.x + shape->width > canvas->width ||
        rectangle.y + shape->height > canvas->height || shape->pixel_stride != canvas->pixel_stride)
        return PXI_DAMAGED("a frame does not fit the picture");
    state->rectangle = rectangle;
    const pxh_image place = pxi_crop(canvas, rectangle);
    const int disposal = control[24], blending = control[25];
    if (disposal == DISPOSE_BACKGROUND || disposal == DISPOSE_PREVIOUS)
        PXI_TRY(allocate_clear(&state->covered, shape));
    if (disposal == DISPOSE_PREVIOUS)
        pxi_copy_pixels(&place, &state->covered);
    return draw_frame(state, &place, blending == BLEND_OVER);
}

static pxh_status open_still(pxi_file *file)
{
    pxi_decoder *decoder = file->state;
    PXI_TRY(pxi_open_decoder(&(pxi_encoded){.name = "PNG", .rest = file->input}, decoder));
    return pxi_adopt_shape(file, decoder, decoder->shape.height);
}

static pxh_status rewind_animation(pxi_file *file)
{
    png_state *state = file->state;
    pxi_free(state->covered.data);
    state->covered.data = NULL;
    state->drawn = 0;
    state->next_chunk = SIGNATURE_SIZE;
    PXI_TRY(open_still(file));
    PXI_TRY(pxi_check_unstreamed(&file->page.shape));
    return allocate_clear(&state->canvas, &file->page.shape);
}

static pxh_status open_png_page(pxi_file *file, int64_t index)
{
    png_state *state = file->state;
    if (file->page_count == 1)
        return open_still(file);
    if (state->drawn == 0 || state->drawn > index + 1)
        PXI_TRY(rewind_animation(file));
    while (state->drawn <= index) {
        const pxh_status status = draw_next_frame(file);
        state->drawn = status == PXH_OK ? state->drawn + 1 : 0;
        PXI_TRY(status);
    }
    return PXH_OK;
}

static pxh_status read_png_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    png_state *state = file->state;
    if (file->page_count == 1)
        return pxi_decode_rows(&state->decoder, count, rows);
    memcpy(rows, pxi_pixel_at(&state->canvas, 0, top), (size_t)(count * state->canvas.row_stride));
    return PXH_OK;
}

static void close_png(pxi_file *file)
{
    png_state *state = file->state;
    pxi_close_decoder(&state->decoder);
    pxi_free(state->still);
    pxi_free(state->canvas.data);
    pxi_free(state->covered.data);
}

const pxi_format pxi_png = {
    "PNG", sizeof(png_state), open_png, open_png_page, read_png_rows, close_png, skip_png,
};
