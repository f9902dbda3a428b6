/* TIFF: which directories are pages, and what their tags say that the samples mean. */
#include <stdlib.h>

#include "core/memory.h"
#include "files/tiff/bands.h"

enum { WHITE_IS_ZERO = 0, BLACK_IS_ZERO = 1, RGB = 2, PALETTE = 3, INKS = 5 };
enum { SENSOR_MOSAIC = 32803, LINEAR_RAW = 34892 };
enum { UNSPECIFIED = 0, PREMULTIPLIED = 1, UNASSOCIATED = 2, UNDECLARED = -1 };

typedef struct tiff_state {
    pxi_decoder decoder; /* of a page that is not read as bands */
    pxi_tiff_bands *bands;
    pxi_tiff_layout layout;
    bool is_inverted, is_premultiplied;

    pxi_tiff_file file;
    int64_t *directories; /* the pages' offsets */
    size_t directory_count, directory_capacity;
} tiff_state;

/* ---- Pages ---------------------------------------------------------------------------------- */

static bool is_overview_or_mask(const pxi_directory *tags)
{
    enum { REDUCED = 1, MASK = 4, OLD_REDUCED = 2 };
    return (pxi_tag_or(tags, PXI_TAG_SUBFILE_TYPE, 0) & (REDUCED | MASK)) ||
           pxi_tag_or(tags, PXI_TAG_OLD_SUBFILE_TYPE, 0) == OLD_REDUCED;
}

static pxh_status add_directory(tiff_state *state, int64_t offset)
{
    int64_t *offsets = pxi_grow(state->directories, sizeof *offsets, state->directory_count,
                                state->directory_count + 1, &state->directory_capacity);
    if (!offsets)
        return PXH_ERROR_MEMORY;
    state->directories = offsets;
    offsets[state->directory_count++] = offset;
    return PXH_OK;
}

/* A directory that cannot be read is listed too, to fail in its turn. Brent's method finds a
 * chain that loops. */
static pxh_status list_directories(tiff_state *state, int64_t first)
{
    pxi_directory tags;
    int64_t remembered = 0;
    for (int64_t offset = first, count = 1; offset != 0; offset = tags.next, count++) {
        if (offset == remembered)
            return PXI_DAMAGED("its pages form a loop");
        remembered = count & (count - 1) ? remembered : offset;
        if (pxi_read_directory(&state->file, offset, &tags) != PXH_OK)
            return add_directory(state, offset);
        if (!is_overview_or_mask(&tags))
            PXI_TRY(add_directory(state, offset));
    }
    return state->directory_count > 0 ? PXH_OK : add_directory(state, first);
}

/* The samples in tifffile's description of a stack whose later directories it left out. */
static double count_described_samples(const char *description)
{
    const char *shape = strstr(description, "\"shape\": [");
    if (!shape || !strstr(description, "\"truncated\": true"))
        return 0;
    double samples = 1;
    for (char *next = strchr(shape, '['); *next == '[' || *next == ',';)
        samples *= (double)strtoll(next + 1, &next, 10);
    return samples;
}

/* ImageJ, MetaMorph and tifffile may give a stack one directory, with the slices end to end. */
static int64_t count_slices(const pxi_tiff_file *file, const pxi_directory *tags)
{
    char description[512];
    pxi_read_text(file, &tags->fields[PXI_TAG_DESCRIPTION], description, sizeof description);
    const char *images = strstr(description, "\nimages=");
    const double slice_samples = (double)pxi_tag_or(tags, PXI_TAG_WIDTH, 0) *
                                 (double)pxi_tag_or(tags, PXI_TAG_HEIGHT, 0) *
                                 (double)pxi_tag_or(tags, PXI_TAG_SAMPLES, 1);
    const double slices = pxi_has_tag(tags, PXI_TAG_METAMORPH_PLANES)
                              ? (double)tags->fields[PXI_TAG_METAMORPH_PLANES].count
                          : images && !strncmp(description, "ImageJ=", 7)
                              ? pxi_parse_number(images + strlen("\nimages="))
                              : count_described_samples(description) / slice_samples;

    /* Programs copy the description to a slice that they save alone, leaving no room for more. */
    const double slice_size = slice_samples * (double)pxi_tag_or(tags, PXI_TAG_BITS, 1) / 8;
    const bool has_room = (double)file->input->size >= 2 * slice_size;
    const bool is_plain = pxi_tag_or(tags, PXI_TAG_COMPRESSION, 1) == PXI_TIFF_UNCOMPRESSED &&
                          !pxi_has_tag(tags, PXI_TAG_TILE_WIDTH);
    return is_plain && has_room && slices > 1 && slices < INT32_MAX ? (int64_t)slices : 1;
}

static pxh_status open_tiff(pxi_file *file)
{
    tiff_state *state = file->state;
    int64_t first = 0;
    pxi_directory tags;
    PXI_TRY(pxi_open_tiff_file(&file->input, &state->file, &first));
    PXI_TRY(list_directories(state, first));
    PXI_TRY(pxi_read_directory(&state->file, state->directories[0], &tags));
    file->page_count = state->directory_count > 1 ? (int64_t)state->directory_count
                                                  : count_slices(&state->file, &tags);
    return PXH_OK;
}

/* ---- What the samples mean ------------------------------------------------------------------ */

static int64_t photometric_of(const pxi_tiff_layout *layout)
{
    return pxi_tag_or(&layout->directory, PXI_TAG_PHOTOMETRIC, BLACK_IS_ZERO);
}

/* What the file calls the last of two or four channels. */
static int64_t last_extra_sample(const pxi_tiff_layout *layout)
{
    const pxi_tiff_field *field = &layout->directory.fields[PXI_TAG_EXTRA_SAMPLES];
    int64_t kinds[4];
    const bool is_read = field->count > 0 && field->count <= (int64_t)PXI_LENGTH(kinds) &&
                         pxi_read_integers(layout->file, field, field->count, kinds, 1) == PXH_OK;
    return is_read ? kinds[field->count - 1] : UNDECLARED;
}

static pxi_last_channel choose_last_channel(const pxi_tiff_layout *layout, int64_t channels)
{
    const int64_t kind = last_extra_sample(layout);
    const bool is_alpha = kind == PREMULTIPLIED || kind == UNASSOCIATED;
    if (channels == 2 && is_alpha)
        return PXI_LAST_IS_ALPHA;
    const bool is_untagged_rgba = kind == UNDECLARED && photometric_of(layout) == RGB;
    return channels == 4 && (is_alpha || is_untagged_rgba) ? PXI_LAST_MAY_BE_ALPHA
                                                           : PXI_LAST_IS_DATA;
}

static void describe_page(pxi_file *file)
{
    const pxi_tiff_layout *layout = &((const tiff_state *)file->state)->layout;
    const pxi_directory *tags = &layout->directory;
    pxi_stored_page *page = &file->page;
    char no_data[64];
    pxi_read_text(layout->file, &tags->fields[PXI_TAG_NO_DATA], no_data, sizeof no_data);
    const int64_t photometric = photometric_of(layout);
    const bool keeps_values = photometric != PALETTE && photometric != INKS &&
                              photometric != WHITE_IS_ZERO && layout->bits >= 8;
    page->no_data = keeps_values ? pxi_parse_number(no_data) : NAN;
    page->orientation = (int)pxi_min(pxi_tag_or(tags, PXI_TAG_ORIENTATION, 1), INT16_MAX);
    page->last_channel = choose_last_channel(layout, page->shape.channels);
}

static void invert(const pxh_image *shape, int bits, int64_t pixels, uint8_t *samples)
{
    const int size = (int)shape->channel_stride;
    const bool is_narrow = bits > 8 && bits < 8 * size; /* so its upper bits stay clear */
    for (uint8_t *first = samples; first < samples + pixels * shape->pixel_stride;
         first += shape->pixel_stride)
        if (shape->type == PXH_FLOAT32)
            *(float *)first = 1 - *(float *)first;
        else if (shape->type == PXH_FLOAT64)
            *(double *)first = 1 - *(double *)first;
        else if (is_narrow && shape->type == PXH_UINT16)
            *(uint16_t *)first ^= (1U << bits) - 1;
        else if (is_narrow && shape->type == PXH_UINT32)
            *(uint32_t *)first ^= (1U << bits) - 1;
        else
            for (int byte = 0; byte < size; byte++)
                first[byte] ^= UINT8_MAX;
}

static void unpremultiply(const pxh_image *shape, int64_t pixels, uint8_t *samples)
{
    const double opaque = shape->type == PXH_UINT8    ? UINT8_MAX
                          : shape->type == PXH_UINT16 ? UINT16_MAX
                                                      : 1;
    for (int64_t last = shape->channels - 1; last < pixels * shape->channels;
         last += shape->channels) {
        const double alpha = pxi_sample(samples, last, shape->type);
        for (int64_t i = last + 1 - shape->channels; i < last && alpha > 0 && alpha < opaque; i++) {
            const double value = pxi_sample(samples, i, shape->type) * opaque / alpha;
            if (shape->type == PXH_UINT8)
                samples[i] = (uint8_t)rint(fmin(value, opaque));
            else if (shape->type == PXH_UINT16)
                ((uint16_t *)samples)[i] = (uint16_t)rint(fmin(value, opaque));
            else
                ((float *)samples)[i] = (float)value;
        }
    }
}

/* ---- Reading -------------------------------------------------------------------------------- */

static bool holds_bands(const pxi_tiff_layout *layout)
{
    const int64_t photometric = photometric_of(layout);
    return layout->codec->takes_any_bytes &&
           (photometric <= RGB || photometric == SENSOR_MOSAIC || photometric == LINEAR_RAW);
}

static pxh_status open_bands(pxi_file *file)
{
    tiff_state *state = file->state;
    const pxi_tiff_layout *layout = &state->layout;
    pxh_type type = PXH_UINT8;
    PXI_TRY(pxi_tiff_sample_type(layout, &type));
    PXI_TRY(pxi_set_shape(file, layout->width, layout->height, layout->channels, type));
    describe_page(file);
    state->is_inverted = photometric_of(layout) == WHITE_IS_ZERO && type < PXH_COMPLEX64;
    state->is_premultiplied = file->page.last_channel != PXI_LAST_IS_DATA &&
                              last_extra_sample(layout) == PREMULTIPLIED &&
                              (type == PXH_UINT8 || type == PXH_UINT16 || type == PXH_FLOAT32);
    return pxi_open_tiff_bands(layout, &file->page, &state->bands);
}

/* Some programs code the last JPEG strip at full height, and libtiff warns of that. */
static int64_t coded_height(const pxi_tiff_layout *layout)
{
    if (layout->codec->number != PXI_TIFF_JPEG || layout->is_tiled)
        return layout->height;
    const pxi_chunk last = layout->chunks[layout->down - 1];
    const pxi_input strip = pxi_input_range(layout->file->input, last.offset, last.size);
    return pxi_jpeg_height(&strip) == layout->chunk_height ? layout->down * layout->chunk_height
                                                           : layout->height;
}

/* For palettes, inks, Lab, and the codecs that know about pixels. */
static pxh_status open_with_libvips(pxi_file *file, int64_t index)
{
    tiff_state *state = file->state;
    const pxi_tiff_layout *layout = &state->layout;
    const int64_t count = layout->planes * layout->across * layout->down;
    pxi_encoded encoded = pxi_tiff_encoding(layout);
    pxi_directory tags = layout->directory;
    pxi_set_tag(&tags, PXI_TAG_HEIGHT, coded_height(layout));
    if (photometric_of(layout) != INKS)
        tags.fields[PXI_TAG_PROFILE].count = 0;
    for (int64_t i = 0; i < count; i++)
        if (pxi_is_left_out(&layout->chunks[i]))
            return PXI_FAIL(PXH_ERROR_LIBRARY, "sparse TIFF is not supported with this compression "
                                               "or colour space");
    /* libvips refuses tiled planes, and jumbles planes of grey. */
    if (layout->planes > 1 && (layout->is_tiled || photometric_of(layout) < RGB))
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "separate planes are not supported with this compression "
                        "or colour space; save the channels interleaved");
    if (layout->codec->number == PXI_TIFF_OLD_JPEG) { /* whose tags point into the file */
        encoded.rest = file->input;
        encoded.always_warns = true;
        encoded.page = (int)index;
        encoded.pages = 1;
        PXI_TRY(pxi_open_decoder(&encoded, &state->decoder));
    } else {
        PXI_TRY(pxi_open_tidy_tiff(layout->file, &tags, layout->chunks, count, encoded,
                                   &state->decoder));
    }
    PXI_TRY(pxi_adopt_shape(file, &state->decoder, layout->height));
    describe_page(file);
    return PXH_OK;
}

/* TIFF does not say where a file ends, so a series of them cannot be cut apart as it arrives. */
static pxh_status refuse_series(const pxi_tiff_layout *layout)
{
    int64_t end = layout->directory.end;
    for (int64_t i = 0; i < layout->planes * layout->across * layout->down; i++)
        end = pxi_max(end, layout->chunks[i].offset + layout->chunks[i].size);
    pxi_cursor cursor = {.input = layout->file->input, .at = end};
    if (layout->directory.next != 0 || !pxi_skip_padding(&cursor) ||
        pxi_identify(&cursor) != &pxi_tiff)
        return PXH_OK;
    return PXI_FAIL(PXH_ERROR_VALUE,
                    "several TIFF files follow one another; send frames as PPM, PNG or JPEG");
}

static void close_page(tiff_state *state)
{
    pxi_close_decoder(&state->decoder);
    pxi_close_tiff_bands(state->bands);
    pxi_free(state->layout.chunks);
    state->bands = NULL;
    state->layout = (pxi_tiff_layout){.file = &state->file};
}

static pxh_status open_tiff_page(pxi_file *file, int64_t index)
{
    tiff_state *state = file->state;
    pxi_tiff_layout *layout = &state->layout;
    const pxi_directory *tags = &layout->directory;
    const int64_t slice = state->directory_count == 1 ? index : 0;
    close_page(state);
    PXI_TRY(
        pxi_read_directory(&state->file, state->directories[index - slice], &layout->directory));
    layout->width = pxi_tag_or(tags, PXI_TAG_WIDTH, 0);
    layout->height = pxi_tag_or(tags, PXI_TAG_HEIGHT, 0);
    layout->channels = pxi_tag_or(tags, PXI_TAG_SAMPLES, 1);
    PXI_TRY(pxi_set_shape(file, layout->width, layout->height, layout->channels, PXH_UINT8));
    PXI_TRY(pxi_read_layout(layout, slice));
    if (file->page_count == 1)
        PXI_TRY(refuse_series(layout));
    return holds_bands(layout) ? open_bands(file) : open_with_libvips(file, index);
}

static pxh_status read_tiff_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    tiff_state *state = file->state;
    const pxh_image *shape = &file->page.shape;
    if (!state->bands)
        return pxi_decode_rows(&state->decoder, count, rows);
    PXI_TRY(pxi_read_tiff_bands(state->bands, top, count, rows));
    if (state->is_inverted)
        invert(shape, state->layout.bits, count * shape->width, rows);
    if (state->is_premultiplied)
        unpremultiply(shape, count * shape->width, rows);
    return PXH_OK;
}

static void close_tiff(pxi_file *file)
{
    tiff_state *state = file->state;
    close_page(state);
    pxi_free(state->directories);
}

const pxi_format pxi_tiff = {
    "TIFF", sizeof(tiff_state), open_tiff, open_tiff_page, read_tiff_rows, close_tiff, NULL,
};
