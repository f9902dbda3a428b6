/* FITS. Each plane of each image unit is a page, except that three planes are red, green and blue.
 * The first row is the bottom one, as astronomers' viewers show it. */
#include <stdio.h>
#include <stdlib.h>

#include "core/image.h"
#include "core/memory.h"
#include "files/format.h"
#include "files/samples.h"

enum { CARD_SIZE = 80, KEY_SIZE = 8, BLOCK_SIZE = 2880 };

/* A header and its data. */
typedef struct unit {
    bool is_image, is_compressed;
    int64_t bits; /* negative for floats */
    int64_t axes, width, height, planes, extra_bytes;
    double scale, zero, blank;
    int64_t data, end; /* offsets */
} unit;

typedef struct fits_state {
    unit current;
    int64_t start; /* of the page's samples */
    bool flips_sign;
    uint8_t *row;
} fits_state;

/* Lengths are capped where their product would overflow, which is past any file's size. */
static int64_t capped_product(int64_t a, int64_t b)
{
    return (int64_t)fmin((double)a * (double)b, 0x1p52);
}

static void read_card(const char *card, unit *found)
{
    char key[KEY_SIZE + 1];
    snprintf(key, sizeof key, "%.*s", (int)pxi_min((int64_t)strcspn(card, " ="), KEY_SIZE), card);
    const char *text = card + KEY_SIZE + 1 + strspn(card + KEY_SIZE + 1, " ");
    const double number = pxi_parse_number(text);
    const int64_t whole = fabs(number) < 0x1p52 ? (int64_t)number : 0, length = pxi_max(whole, 0);
    if (!strcmp(key, "SIMPLE") || !strcmp(key, "XTENSION"))
        found->is_image = key[0] == 'S' || !strncmp(text, "'IMAGE", 6);
    else if (!strcmp(key, "ZIMAGE"))
        found->is_compressed = true;
    else if (!strcmp(key, "BITPIX"))
        found->bits = whole;
    else if (!strcmp(key, "NAXIS"))
        found->axes = length;
    else if (!strcmp(key, "NAXIS1"))
        found->width = length;
    else if (!strcmp(key, "NAXIS2"))
        found->height = length;
    else if (!strncmp(key, "NAXIS", 5))
        found->planes = capped_product(found->planes, length);
    else if (!strcmp(key, "PCOUNT"))
        found->extra_bytes = length;
    else if (!strcmp(key, "BSCALE") && isfinite(number))
        found->scale = number;
    else if (!strcmp(key, "BZERO") && isfinite(number))
        found->zero = number;
    else if (!strcmp(key, "BLANK"))
        found->blank = number;
}

static pxh_status read_unit(const pxi_input *input, int64_t start, unit *found)
{
    *found = (unit){.height = 1, .planes = 1, .scale = 1, .blank = NAN};
    pxi_cursor cursor = {.input = input, .at = start};
    for (char card[CARD_SIZE + 1] = ""; strncmp(card, "END     ", KEY_SIZE) != 0;) {
        if (!pxi_take_bytes(&cursor, CARD_SIZE, (uint8_t *)card))
            return PXI_TRUNCATED();
        if (card[KEY_SIZE] == '=')
            read_card(card, found);
    }
    const int64_t bits = found->bits;
    if (bits != 8 && bits != 16 && llabs(bits) != 32 && llabs(bits) != 64)
        return PXI_DAMAGED("its BITPIX is not FITS's");
    const int64_t samples =
        capped_product(capped_product(found->width, found->height), found->planes);
    found->is_image &= found->axes >= 2 && samples > 0;
    found->data = pxi_round_up(cursor.at, BLOCK_SIZE);
    found->end =
        found->data + pxi_round_up(samples * llabs(bits) / 8 + found->extra_bytes, BLOCK_SIZE);
    return PXH_OK;
}

static int64_t channels_of(const unit *found)
{
    return found->planes == 3 ? 3 : 1;
}

static bool has_extension_at(const pxi_input *input, int64_t start)
{
    char key[KEY_SIZE];
    return pxi_read_at(input, start, sizeof key, key) == PXH_OK && !memcmp(key, "XTENSION", 8);
}

static pxh_status open_fits(pxi_file *file)
{
    unit next = {0};
    file->page_count = 0;
    do {
        PXI_TRY(read_unit(&file->input, next.end, &next));
        if (next.is_compressed)
            return PXI_FAIL(PXH_ERROR_LIBRARY, "compressed FITS is not supported; funpack it");
        file->page_count += next.is_image ? next.planes / channels_of(&next) : 0;
    } while (has_extension_at(&file->input, next.end));
    return file->page_count > 0 ? PXH_OK : PXI_FAIL(PXH_ERROR_TYPE, "the FITS file holds no image");
}

/* FITS has one integer type of each size, and gives the other by an offset of half its range. */
static pxh_type choose_type(const unit *found, bool *flips_sign)
{
    const double half = ldexp(1, (int)found->bits - 1);
    *flips_sign =
        found->bits > 0 && found->scale == 1 && found->zero == (found->bits == 8 ? -half : half);
    switch (found->bits) {
    case 8: return *flips_sign ? PXH_INT8 : PXH_UINT8;
    case 16: return *flips_sign ? PXH_UINT16 : PXH_INT16;
    case 32: return *flips_sign ? PXH_UINT32 : PXH_INT32;
    case 64: return *flips_sign ? PXH_UINT64 : PXH_INT64;
    default: return found->bits == -32 ? PXH_FLOAT32 : PXH_FLOAT64;
    }
}

static pxh_status open_fits_page(pxi_file *file, int64_t index)
{
    fits_state *state = file->state;
    unit *found = &state->current;
    found->end = 0;
    for (int64_t pages = 0; index >= pages;) {
        index -= pages;
        PXI_TRY(read_unit(&file->input, found->end, found));
        pages = found->is_image ? found->planes / channels_of(found) : 0;
    }
    pxi_stored_page *page = &file->page;
    PXI_TRY(pxi_set_shape(file, found->width, found->height, channels_of(found),
                          choose_type(found, &state->flips_sign)));
    page->no_data = found->bits < 0 ? NAN : found->blank + (state->flips_sign ? found->zero : 0);
    page->scale = found->scale;
    page->offset = state->flips_sign ? 0 : found->zero;

    const int64_t size = page->shape.height * page->shape.row_stride;
    state->start = found->data + capped_product(index, size);
    if (!pxi_input_holds(&file->input, state->start, size))
        return PXI_TRUNCATED();
    pxi_free(state->row);
    state->row = pxi_allocate((size_t)page->shape.row_stride);
    return state->row ? PXH_OK : PXH_ERROR_MEMORY;
}

static pxh_status read_fits_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    const fits_state *state = file->state;
    pxh_image whole = file->page.shape;
    whole.data = rows;
    const int64_t sample_size = whole.channel_stride, size = whole.width * sample_size;
    const pxh_image from = pxh_image_view(state->row, whole.width, 1, 1, whole.type);
    for (int64_t channel = 0; channel < whole.channels; channel++)
        for (int64_t y = 0; y < count; y++) {
            const int64_t stored = (channel + 1) * whole.height - 1 - (top + y);
            PXI_TRY(pxi_read_at(&file->input, state->start + stored * size, size, state->row));
            for (int64_t i = 0; state->flips_sign && i < size; i += sample_size)
                state->row[i] ^= 0x80;
            pxi_to_native_order(state->row, size, (int)sample_size, true);
            const pxh_image row = pxi_crop(&whole, pxi_rect(0, y, whole.width, 1));
            const pxh_image to = pxi_channels(&row, channel, 1);
            pxi_copy_pixels(&from, &to);
        }
    return PXH_OK;
}

static void close_fits(pxi_file *file)
{
    pxi_free(((fits_state *)file->state)->row);
}

const pxi_format pxi_fits = {
    "FITS", sizeof(fits_state), open_fits, open_fits_page, read_fits_rows, close_fits, NULL,
};
