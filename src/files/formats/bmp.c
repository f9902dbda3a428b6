/* Windows bitmaps and icons, for which libvips has no loader of its own. An icon holds one picture
 * at several sizes, as PNGs or as bitmaps with a mask, and its page is the largest. */
#include <stdlib.h>

#include "core/memory.h"
#include "files/format.h"
#include "files/samples.h"

enum { FILE_HEADER_SIZE = 14, OS2_INFO_SIZE = 12, INFO_SIZE = 40, MASKS_END = 56 };
enum { PLAIN = 0, RLE8 = 1, RLE4 = 2, BIT_FIELDS = 3, ALPHA_BIT_FIELDS = 6 };

typedef struct bmp_state {
    int64_t width, height, row_size;
    int bits, compression;
    bool is_top_down;
    uint32_t masks[4]; /* of red, green, blue and alpha */
    uint8_t palette[256][3];
    int64_t start;      /* of the pixels */
    int64_t mask_start; /* of an icon's transparent pixels; 0 if there are none */
    uint8_t *stored;    /* a row; or if it is run-length coded, a byte for every pixel */
} bmp_state;

static bool is_run_length_coded(const bmp_state *state)
{
    return state->compression == RLE8 || state->compression == RLE4;
}

static int64_t padded_row_size(int64_t width, int bits)
{
    return 4 * pxi_divide_up(width * bits, 32);
}

/* Returns how many bytes of masks follow the header, outside it. */
static int64_t choose_masks(bmp_state *state, const uint8_t *info, int64_t info_size)
{
    static const uint32_t words[] = {0x7c00, 0x3e0, 0x1f, 0}, bytes[] = {0xff0000, 0xff00, 0xff, 0};
    memcpy(state->masks, state->bits == 16 ? words : bytes, sizeof state->masks);
    if (state->compression != BIT_FIELDS && state->compression != ALPHA_BIT_FIELDS)
        return 0;
    const int count = info_size >= MASKS_END || state->compression == ALPHA_BIT_FIELDS ? 4 : 3;
    for (int i = 0; i < count; i++)
        state->masks[i] = (uint32_t)pxi_little_endian(info + INFO_SIZE + 4 * i, 4);
    return info_size == INFO_SIZE ? 4 * count : 0;
}

/* Reads the header at `at` and the palette, and sets `start` to what follows them. */
static pxh_status read_info(const pxi_input *input, int64_t at, bmp_state *state)
{
    uint8_t info[MASKS_END] = {0};
    PXI_TRY(pxi_read_at(input, at, pxi_max(OS2_INFO_SIZE, pxi_min(sizeof info, input->size - at)),
                        info));
    const int64_t info_size = pxi_little_endian(info, 4);
    const bool is_os2 = info_size == OS2_INFO_SIZE, is_full = info_size >= INFO_SIZE;
    const int64_t height =
        is_os2 ? pxi_little_endian(info + 6, 2) : (int32_t)pxi_little_endian(info + 8, 4);
    state->width = pxi_little_endian(info + 4, is_os2 ? 2 : 4);
    state->height = llabs(height);
    state->is_top_down = height < 0;
    state->bits = (int)pxi_little_endian(info + (is_os2 ? 10 : 14), 2);
    state->compression = is_full ? info[16] : PLAIN;
    state->row_size = padded_row_size(state->width, state->bits);
    const int bits = state->bits;
    if (state->compression > BIT_FIELDS && state->compression != ALPHA_BIT_FIELDS)
        return PXI_FAIL(PXH_ERROR_LIBRARY, "BMP's compression %d is not supported",
                        state->compression);
    if (bits < 1 || bits > 32 || ((bits & (bits - 1)) && bits != 24) ||
        (is_run_length_coded(state) && bits != (state->compression == RLE8 ? 8 : 4)))
        return PXI_DAMAGED("its header claims %d bits a pixel", bits);
    at += info_size + choose_masks(state, info, info_size);

    const int64_t named = is_full ? pxi_little_endian(info + 32, 4) : 0, entry = is_os2 ? 3 : 4;
    const int64_t colours = bits > 8 ? 0 : named > 0 ? pxi_min(named, 1 << bits) : 1 << bits;
    uint8_t entries[256 * 4];
    PXI_TRY(pxi_read_at(input, at, colours * entry, entries));
    for (int64_t i = 0; i < 3 * colours; i++)
        state->palette[i / 3][i % 3] = entries[i / 3 * entry + 2 - i % 3];
    state->start = at + colours * entry;
    return PXH_OK;
}

/* BMP has no grey, but says so by a palette that runs evenly from black to white. */
static bool is_grey(const bmp_state *state)
{
    if (state->bits != 1 && state->bits != 8)
        return false;
    const int levels = 1 << state->bits;
    for (int i = 0; i < 3 * levels; i++)
        if (state->palette[i / 3][i % 3] != i / 3 * UINT8_MAX / (levels - 1))
            return false;
    return true;
}

static pxh_status decode_runs(const pxi_input *input, const bmp_state *state)
{
    enum { END_OF_ROW, END_OF_PICTURE, JUMP };
    pxi_cursor cursor = {.input = input, .at = state->start};
    uint8_t code[2], literal[256];
    for (int64_t x = 0, y = 0; y < state->height;) {
        if (!pxi_take_bytes(&cursor, 2, code))
            return y == state->height - 1 && x >= state->width ? PXH_OK : PXI_TRUNCATED();
        const bool is_run = code[0] > 0;
        if (!is_run && code[1] == END_OF_PICTURE)
            break;
        if (!is_run && code[1] <= JUMP) {
            x = code[1] == JUMP ? x + pxi_max(0, pxi_take_byte(&cursor)) : 0;
            y += code[1] == JUMP ? pxi_max(0, pxi_take_byte(&cursor)) : 1;
            continue;
        }
        const int count = code[is_run ? 0 : 1];
        if (is_run)
            memset(literal, code[1], (size_t)count);
        else if (!pxi_take_bytes(&cursor, 2 * pxi_divide_up(count * state->bits, 16), literal))
            return PXI_TRUNCATED();
        for (int i = 0; i < count && x < state->width; i++, x++)
            state->stored[y * state->width + x] =
                (uint8_t)pxi_packed_sample(literal, i, state->bits);
    }
    return PXH_OK;
}

static pxh_status open_bitmap_page(pxi_file *file, int64_t index)
{
    (void)index;
    bmp_state *state = file->state;
    const bool has_alpha = state->mask_start || (state->bits > 8 && state->masks[3]);
    PXI_TRY(pxi_set_shape(file, state->width, state->height,
                          has_alpha        ? 4
                          : is_grey(state) ? 1
                                           : 3,
                          PXH_UINT8));
    const bool is_coded = is_run_length_coded(state);
    if (is_coded)
        PXI_TRY(pxi_check_unstreamed(&file->page.shape));
    else if (!pxi_input_holds(&file->input, state->start, state->height * state->row_size))
        return PXI_TRUNCATED();
    pxi_free(state->stored);
    state->stored =
        pxi_allocate_zeroed((size_t)(is_coded ? state->width * state->height : state->row_size));
    if (!state->stored)
        return PXH_ERROR_MEMORY;
    return is_coded ? decode_runs(&file->input, state) : PXH_OK;
}

static void unpack_fields(const bmp_state *state, int64_t channels, uint8_t *row)
{
    const int size = state->bits / 8;
    const int64_t width = state->width;
    for (int64_t channel = 0; channel < channels; channel++) {
        const uint32_t mask = state->masks[channel];
        const int shift = mask ? __builtin_ctz(mask) : 0;
        const uint64_t full = mask >> shift;
        const uint8_t *from = state->stored;
        uint8_t *to = row + channel;
        if (full == UINT8_MAX && shift % 8 == 0 && shift < state->bits)
            for (int64_t x = 0; x < width; x++)
                to[x * channels] = from[x * size + shift / 8];
        else
            for (int64_t x = 0; x < width; x++) {
                const uint64_t field = (pxi_unpack(from + x * size, size, false) & mask) >> shift;
                to[x * channels] = full ? (uint8_t)(field * UINT8_MAX / full) : UINT8_MAX;
            }
    }
}

static void look_up_colours(const bmp_state *state, int64_t y, int64_t channels, uint8_t *row)
{
    const bool is_coded = is_run_length_coded(state);
    const uint8_t *indices = state->stored + (is_coded ? y * state->width : 0);
    for (int64_t x = 0; x < state->width; x++) {
        const uint8_t *colour = state->palette[is_coded || state->bits == 8
                                                   ? indices[x]
                                                   : pxi_packed_sample(indices, x, state->bits)];
        for (int64_t channel = 0; channel < pxi_min(channels, 3); channel++)
            row[x * channels + channel] = colour[channel];
    }
}

static pxh_status apply_mask(pxi_file *file, int64_t y, uint8_t *row)
{
    const bmp_state *state = file->state;
    const int64_t size = padded_row_size(state->width, 1);
    PXI_TRY(pxi_read_at(&file->input, state->mask_start + y * size, size, state->stored));
    for (int64_t x = 0; x < state->width; x++)
        row[4 * x + 3] = pxi_packed_sample(state->stored, x, 1) ? 0 : UINT8_MAX;
    return PXH_OK;
}

static pxh_status read_bitmap_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    const bmp_state *state = file->state;
    const pxh_image *shape = &file->page.shape;
    for (int64_t i = 0; i < count; i++) {
        const int64_t y = state->is_top_down ? top + i : state->height - 1 - (top + i);
        uint8_t *row = rows + i * shape->row_stride;
        if (!is_run_length_coded(state))
            PXI_TRY(pxi_read_at(&file->input, state->start + y * state->row_size, state->row_size,
                                state->stored));
        if (state->bits > 8)
            unpack_fields(state, shape->channels, row);
        else
            look_up_colours(state, y, shape->channels, row);
        if (state->mask_start)
            PXI_TRY(apply_mask(file, y, row));
    }
    return PXH_OK;
}

static void close_bitmap(pxi_file *file)
{
    pxi_free(((bmp_state *)file->state)->stored);
}

static pxh_status open_bmp(pxi_file *file)
{
    bmp_state *state = file->state;
    uint8_t header[FILE_HEADER_SIZE];
    PXI_TRY(pxi_read_at(&file->input, 0, sizeof header, header));
    PXI_TRY(read_info(&file->input, sizeof header, state));
    const int64_t start = pxi_little_endian(header + 10, 4);
    state->start = start > 0 ? start : state->start;
    return PXH_OK;
}

/* Some programs leave the file's size out of its header, or count only the headers. */
static bool skip_bmp(pxi_cursor *cursor)
{
    uint8_t header[FILE_HEADER_SIZE];
    if (!pxi_take_bytes(cursor, sizeof header, header))
        return false;
    const int64_t size = pxi_little_endian(header + 2, 4);
    if (size <= pxi_max(pxi_little_endian(header + 10, 4), sizeof header))
        return pxi_skip_bytes(cursor, INT64_MAX / 2);
    return pxi_skip_bytes(cursor, size - FILE_HEADER_SIZE);
}

static pxh_status find_largest_icon(const pxi_input *input, pxi_input *largest)
{
    uint8_t header[6], entry[16];
    PXI_TRY(pxi_read_at(input, 0, sizeof header, header));
    int64_t best = 0, start = -1;
    for (int i = 0; i < header[4]; i++) {
        PXI_TRY(
            pxi_read_at(input, (int64_t)(sizeof header + i * sizeof entry), sizeof entry, entry));
        const int64_t area = (entry[0] ? entry[0] : 256) * (entry[1] ? entry[1] : 256);
        const int64_t rank = area << 8 | entry[6]; /* and then by depth */
        start = rank > best ? pxi_little_endian(entry + 12, 4) : start;
        best = pxi_max(best, rank);
    }
    if (!pxi_input_holds(input, start, 1))
        return PXI_TRUNCATED();
    *largest = pxi_input_range(input, start, input->size - start);
    return PXH_OK;
}

/* Icons from before alpha may have 32 bits a pixel too, and leave the last byte zero. */
static bool uses_fourth_byte(const pxi_input *input, const bmp_state *state)
{
    pxi_cursor cursor = {.input = input};
    for (int64_t i = 0; i < state->width * state->height && !cursor.has_ended; i++) {
        cursor.at = state->start + 4 * i + 3;
        if (pxi_peek_byte(&cursor) > 0)
            return true;
    }
    return false;
}

static pxh_status open_icon(pxi_file *file)
{
    pxi_input largest;
    PXI_TRY(find_largest_icon(&file->input, &largest));
    if (pxi_identify(&(pxi_cursor){.input = &largest}) == &pxi_png)
        return pxi_open_file(file, &pxi_png, largest);
    bmp_state *state = file->state;
    file->input = largest;
    PXI_TRY(read_info(&largest, 0, state));
    state->height /= 2; /* it counts the mask's rows too */
    if (is_run_length_coded(state) || pxi_max(state->width, state->height) > PXI_MAX_FILE_SIDE)
        return PXI_DAMAGED("its header is not an icon's");
    if (state->bits == 32 && uses_fourth_byte(&largest, state))
        state->masks[3] = 0xff000000;
    else
        state->mask_start = state->start + state->height * state->row_size;
    return PXH_OK;
}

const pxi_format pxi_bmp = {
    "BMP", sizeof(bmp_state), open_bmp, open_bitmap_page, read_bitmap_rows, close_bitmap, skip_bmp,
};

const pxi_format pxi_ico = {
    "ICO", sizeof(bmp_state), open_icon, open_bitmap_page, read_bitmap_rows, close_bitmap, NULL,
};
