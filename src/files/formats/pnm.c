/* Netpbm's formats: PBM, PGM and PPM as text or bytes, PAM, and PFM. The greatest value that the
 * header names is white, so samples are stretched to 8 or 16 bits. */
#include "files/format.h"
#include "files/samples.h"

enum { WORD_SIZE = 40 };

typedef struct pnm_header {
    int kind; /* the character after the P */
    int64_t width, height, channels, white;
    bool has_alpha, is_big_endian;
    int64_t row_size; /* in bytes, unless it is text */
} pnm_header;

typedef struct pnm_state {
    pnm_header header;
    int64_t start; /* of the samples */
    pxi_cursor cursor;
} pnm_state;

static bool is_text(const pnm_header *header)
{
    return header->kind >= '1' && header->kind <= '3';
}

static bool is_bitmap(const pnm_header *header)
{
    return header->kind == '1' || header->kind == '4';
}

static bool is_float(const pnm_header *header)
{
    return header->kind == 'f' || header->kind == 'F';
}

static bool is_space(int byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static void skip_spaces(pxi_cursor *cursor)
{
    bool is_comment = false;
    for (int byte; (byte = pxi_peek_byte(cursor)) >= 0; cursor->at++) {
        is_comment = byte == '#' || (is_comment && byte != '\n' && byte != '\r');
        if (!is_comment && !is_space(byte))
            return;
    }
}

static bool take_word(pxi_cursor *cursor, char word[WORD_SIZE])
{
    int length = 0;
    skip_spaces(cursor);
    while (length < WORD_SIZE - 1 && pxi_peek_byte(cursor) > ' ')
        word[length++] = (char)pxi_take_byte(cursor);
    word[length] = '\0';
    return length > 0;
}

/* -1 if there is none. A bitmap's digits need no spaces between them. */
static int64_t take_number(pxi_cursor *cursor, bool is_one_digit)
{
    int64_t number = -1;
    skip_spaces(cursor);
    for (int byte; (byte = pxi_peek_byte(cursor)) >= '0' && byte <= '9';) {
        number = pxi_min(10 * pxi_max(number, 0) + byte - '0', INT32_MAX);
        cursor->at++;
        if (is_one_digit)
            break;
    }
    return number;
}

static bool take_pam_fields(pxi_cursor *cursor, pnm_header *header)
{
    for (char word[WORD_SIZE]; take_word(cursor, word);) {
        int64_t *field = !strcmp(word, "WIDTH")    ? &header->width
                         : !strcmp(word, "HEIGHT") ? &header->height
                         : !strcmp(word, "DEPTH")  ? &header->channels
                         : !strcmp(word, "MAXVAL") ? &header->white
                                                   : NULL;
        if (field)
            *field = take_number(cursor, false);
        header->has_alpha |= strstr(word, "_ALPHA") != NULL;
        if (!strcmp(word, "ENDHDR"))
            return true;
    }
    return false;
}

static bool take_fields(pxi_cursor *cursor, pnm_header *header)
{
    if (header->kind == '7')
        return take_pam_fields(cursor, header);
    header->channels = strchr("36F", header->kind) ? 3 : 1;
    header->width = take_number(cursor, false);
    header->height = take_number(cursor, false);
    header->white = is_bitmap(header) || is_float(header) ? 1 : take_number(cursor, false);
    char scale[WORD_SIZE] = "";
    const bool is_complete = !is_float(header) || take_word(cursor, scale);
    header->is_big_endian = scale[0] != '-';
    return is_complete;
}

/* Leaves the cursor at the first sample. */
static bool take_header(pxi_cursor *cursor, pnm_header *header)
{
    uint8_t start[4];
    if (!pxi_take_bytes(cursor, sizeof start, start))
        return false;
    cursor->at -= 2;
    *header = (pnm_header){.kind = start[1]};
    if (!take_fields(cursor, header) || header->width < 1 || header->height < 1 ||
        header->channels < 1 || header->channels > PXI_MAX_FILE_BANDS || header->white < 1 ||
        header->white > UINT16_MAX)
        return false;
    const int sample_size = is_float(header) ? 4 : header->white > UINT8_MAX ? 2 : 1;
    header->row_size = is_bitmap(header) ? pxi_divide_up(header->width, 8)
                                         : header->width * header->channels * sample_size;

    /* One space ends the header, or two if its lines end as they do on Windows. */
    const int end = pxi_take_byte(cursor);
    if (end == '\r' && memcmp(start + 2, "\r\n", 2) == 0 && pxi_peek_byte(cursor) == '\n')
        cursor->at++;
    return is_space(end);
}

static bool skip_pnm(pxi_cursor *cursor)
{
    pnm_header header;
    if (!take_header(cursor, &header) || pxi_max(header.width, header.height) > PXI_MAX_FILE_SIDE)
        return false;
    if (!is_text(&header))
        return pxi_skip_bytes(cursor, header.height * header.row_size);
    for (int64_t i = 0; i < header.width * header.height * header.channels; i++)
        if (take_number(cursor, is_bitmap(&header)) < 0)
            return false;
    return true;
}

static pxh_status open_pnm_page(pxi_file *file, int64_t index)
{
    (void)index;
    pnm_state *state = file->state;
    const pnm_header *header = &state->header;
    state->cursor = (pxi_cursor){.input = &file->input};
    if (!take_header(&state->cursor, &state->header))
        return state->cursor.has_ended ? PXI_TRUNCATED() : PXI_DAMAGED("its header is not PNM's");
    state->start = state->cursor.at;
    PXI_TRY(pxi_set_shape(file, header->width, header->height, header->channels,
                          is_float(header)            ? PXH_FLOAT32
                          : header->white > UINT8_MAX ? PXH_UINT16
                                                      : PXH_UINT8));
    if (!header->has_alpha)
        file->page.last_channel = PXI_LAST_IS_DATA;
    const int64_t least_row = is_text(header) ? header->width * header->channels : header->row_size;
    return pxi_input_holds(&file->input, state->start, header->height * least_row)
               ? PXH_OK
               : PXI_TRUNCATED();
}

static pxh_status read_text(pnm_state *state, int64_t count, uint8_t *samples)
{
    const pnm_header *header = &state->header;
    for (int64_t i = 0; i < count; i++) {
        const int64_t number = take_number(&state->cursor, is_bitmap(header));
        if (number < 0)
            return state->cursor.has_ended ? PXI_TRUNCATED() : PXI_DAMAGED("a sample is no number");
        const int64_t value = is_bitmap(header) ? !number : pxi_min(number, header->white);
        if (header->white > UINT8_MAX)
            ((uint16_t *)samples)[i] = (uint16_t)value;
        else
            samples[i] = (uint8_t)value;
    }
    return PXH_OK;
}

static pxh_status read_bytes(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    const pnm_state *state = file->state;
    const pnm_header *header = &state->header;
    const int64_t size = header->row_size, stride = file->page.shape.row_stride;
    const int64_t step = is_bitmap(header) || is_float(header) ? 1 : count;
    for (int64_t y = 0; y < count; y += step) {
        uint8_t *row = rows + y * stride;
        const int64_t stored = is_float(header) ? header->height - 1 - (top + y) : top + y;
        PXI_TRY(pxi_read_at(&file->input, state->start + stored * size, step * size, row));
        for (int64_t x = header->width - 1; is_bitmap(header) && x >= 0; x--)
            row[x] = !pxi_packed_sample(row, x, 1);
    }
    pxi_to_native_order(rows, count * stride, (int)file->page.shape.channel_stride,
                        header->is_big_endian);
    return PXH_OK;
}

static void stretch(int64_t white, int64_t count, uint8_t *samples)
{
    uint16_t *words = (uint16_t *)samples;
    for (int64_t i = 0; i < count; i++)
        if (white > UINT8_MAX)
            words[i] =
                (uint16_t)rint((double)pxi_min(words[i], white) / (double)white * UINT16_MAX);
        else
            samples[i] =
                (uint8_t)rint((double)pxi_min(samples[i], white) / (double)white * UINT8_MAX);
}

static pxh_status read_pnm_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    pnm_state *state = file->state;
    const pnm_header *header = &state->header;
    const int64_t samples = count * header->width * header->channels;
    PXI_TRY(is_text(header) ? read_text(state, samples, rows) : read_bytes(file, top, count, rows));
    if (!is_float(header) && header->white != UINT8_MAX && header->white != UINT16_MAX)
        stretch(header->white, samples, rows);
    return PXH_OK;
}

const pxi_format pxi_pnm = {
    .name = "PNM",
    .state_size = sizeof(pnm_state),
    .open_page = open_pnm_page,
    .read_rows = read_pnm_rows,
    .skip = skip_pnm,
};
