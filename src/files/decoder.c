#include "files/decoder.h"

#include <errno.h>
#include <stdio.h>

#include "core/memory.h"

enum { STRIP_ROWS = 16, STRIP_BYTES = 8 << 20, CAUSE_SIZE = 160 };

static const struct pxi_libvips *const lib = &pxi_libvips;

/* In the order of VipsBandFormat. */
static const pxh_type types[] = {PXH_UINT8,   PXH_INT8,      PXH_UINT16,  PXH_INT16,
                                 PXH_UINT32,  PXH_INT32,     PXH_FLOAT32, PXH_COMPLEX64,
                                 PXH_FLOAT64, PXH_COMPLEX128};

/* ---- The source ----------------------------------------------------------------------------- */

typedef struct spliced_file {
    pxi_input rest;
    int64_t at, head_size;
    uint8_t head[];
} spliced_file;

static int64_t read_spliced(void *source, uint8_t *bytes, int64_t size, spliced_file *file)
{
    (void)source;
    const int64_t from_head = pxi_max(0, pxi_min(size, file->head_size - file->at));
    if (from_head > 0)
        memcpy(bytes, file->head + file->at, (size_t)from_head);
    const int64_t offset = file->at + from_head - file->head_size;
    const int64_t from_rest = pxi_max(0, pxi_min(size - from_head, file->rest.size - offset));
    if (from_rest > 0 && pxi_read_at(&file->rest, offset, from_rest, bytes + from_head) != PXH_OK)
        return -1;
    file->at += from_head + from_rest;
    return from_head + from_rest;
}

static int64_t seek_spliced(void *source, int64_t offset, int whence, spliced_file *file)
{
    (void)source;
    const int64_t size = file->head_size + file->rest.size;
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->at : size;
    if (offset < -base || offset > size - base)
        return -1;
    return file->at = base + offset;
}

/* Never by name, since libvips would take brackets in one for options. */
static void *make_source(const pxi_encoded *encoded)
{
    /* It may try its loaders on the whole of an unknown file, which it can map by a descriptor. */
    if (!encoded->name && !encoded->rest.bytes && encoded->rest.start == 0)
        return lib->vips_source_new_from_descriptor(encoded->rest.descriptor);
    spliced_file *file = pxi_allocate(sizeof *file + (size_t)encoded->head_size);
    void *source = file ? lib->vips_source_custom_new() : NULL;
    if (!source) {
        pxi_free(file);
        return NULL;
    }
    *file = (spliced_file){.rest = encoded->rest, .head_size = encoded->head_size};
    if (encoded->head_size > 0)
        memcpy(file->head, encoded->head, (size_t)encoded->head_size);
    lib->g_object_set_data_full(source, "pixhound", file, pxi_free);
    lib->g_signal_connect_data(source, "read", (void (*)(void))read_spliced, file, NULL, 0);
    lib->g_signal_connect_data(source, "seek", (void (*)(void))seek_spliced, file, NULL, 0);
    return source;
}

/* ---- Warnings and failures ------------------------------------------------------------------ */

static const char *const log_domains[] = {"VIPS", "tiff2vips"};

static _Thread_local char first_warning[CAUSE_SIZE];

static void keep_warning(const char *domain, int level, const char *text, void *user)
{
    (void)domain, (void)level, (void)user;
    if (!*first_warning)
        snprintf(first_warning, sizeof first_warning, "%s", text);
}

/* Only for the length of a call, since the program may have its own use for libvips's log. */
typedef struct listener {
    unsigned handlers[PXI_LENGTH(log_domains)];
} listener;

static listener start_listening(void)
{
    listener made;
    for (size_t i = 0; i < PXI_LENGTH(log_domains); i++)
        made.handlers[i] =
            lib->g_log_set_handler(log_domains[i], PXI_LOG_LEVEL_WARNING, keep_warning, NULL);
    *first_warning = '\0';
    errno = 0;
    return made;
}

static void stop_listening(const listener *made)
{
    for (size_t i = 0; i < PXI_LENGTH(log_domains); i++)
        lib->g_log_remove_handler(log_domains[i], made->handlers[i]);
}

/* Call this straight after the failure: errno is the one sign of memory running out that all the
 * codecs share. */
static pxh_status explain_failure(const pxi_decoder *decoder)
{
    const bool is_out_of_memory = errno == ENOMEM;
    char cause[CAUSE_SIZE], *errors = lib->vips_error_buffer_copy();
    const char *text = *errors ? errors : *first_warning ? first_warning : "its decoder failed";
    snprintf(cause, sizeof cause, "%.*s", (int)strcspn(text, "\n"), text);
    lib->g_free(errors);
    if (is_out_of_memory)
        return PXI_FAIL(PXH_ERROR_MEMORY, "not enough memory to decode it");
    if (decoder->may_lack_codec && decoder->next_row == 0)
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "this libvips cannot decode the %s, and may lack its codec (%s)",
                        decoder->name, cause);
    if (decoder->is_tiff && !decoder->image) /* whose structure has been checked */
        return PXI_FAIL(PXH_ERROR_LIBRARY, "libvips does not read this kind of TIFF (%s)", cause);
    if (!decoder->name && !decoder->image)
        return PXI_FAIL(PXH_ERROR_TYPE, "not an image in a known format");
    return PXI_DAMAGED("%s", cause);
}

/* ---- Colours -------------------------------------------------------------------------------- */

/* Replaces the decoder's image with what a libvips operation makes of it. */
#define TRANSFORM(decoder, operation, ...)                                                         \
    do {                                                                                           \
        pxi_vips_image *made = NULL;                                                               \
        if (lib->vips_call(operation, (decoder)->image, &made, __VA_ARGS__) != 0)                  \
            return explain_failure(decoder);                                                       \
        lib->g_object_unref((decoder)->image);                                                     \
        (decoder)->image = made;                                                                   \
    } while (0)

/* Each colour is what its own ink and the black leave of white. */
static pxh_status mix_inks(pxi_decoder *decoder, int format)
{
    const double white = types[format] == PXH_UINT8 ? UINT8_MAX : UINT16_MAX;
    TRANSFORM(decoder, "invert", NULL);
    TRANSFORM(decoder, "premultiply", "max_alpha", white, NULL);
    TRANSFORM(decoder, "extract_band", 0, "n", 3, NULL);
    TRANSFORM(decoder, "round", PXI_VIPS_ROUND_RINT, NULL);
    TRANSFORM(decoder, "cast", format, NULL);
    return PXH_OK;
}

static pxh_status make_rgb(pxi_decoder *decoder)
{
    const int format = lib->vips_image_get_format(decoder->image);
    const int space = lib->vips_image_get_interpretation(decoder->image);
    const bool is_deep = types[format] != PXH_UINT8, is_cmyk = space == PXI_VIPS_CMYK;
    if (lib->vips_image_get_coding(decoder->image) == PXI_VIPS_CODING_RAD)
        TRANSFORM(decoder, "rad2float", NULL);
    else if (is_cmyk && lib->vips_image_get_typeof(decoder->image, "icc-profile-data"))
        TRANSFORM(decoder, "icc_transform", "srgb", "embedded", 1, "depth", is_deep ? 16 : 8, NULL);
    else if (is_cmyk && lib->vips_image_get_bands(decoder->image) == 4 &&
             (!is_deep || types[format] == PXH_UINT16))
        return mix_inks(decoder, format);
    else if (is_cmyk || space == PXI_VIPS_LAB || space == PXI_VIPS_LABQ || space == PXI_VIPS_LABS ||
             space == PXI_VIPS_XYZ)
        TRANSFORM(decoder, "colourspace", is_deep ? PXI_VIPS_RGB16 : PXI_VIPS_SRGB, NULL);
    return PXH_OK;
}

/* ---- Opening and reading -------------------------------------------------------------------- */

static bool is_loaded_by(const pxi_decoder *decoder, const char *loader)
{
    const char *name = "";
    return lib->vips_image_get_string(decoder->image, "vips-loader", &name) == 0 &&
           strncmp(name, loader, strlen(loader)) == 0;
}

/* These loaders hold a whole frame, and abort if they cannot have the memory. */
static pxh_status check_room(const pxi_decoder *decoder, int pages)
{
    if (!is_loaded_by(decoder, "magick") && !is_loaded_by(decoder, "gif") &&
        !is_loaded_by(decoder, "webp"))
        return PXH_OK;
    pxh_image frame = decoder->shape;
    frame.height /= pxi_max(pages, 1);
    PXI_TRY(pxi_check_unstreamed(&frame));
    void *room = pxi_allocate((size_t)(8 * frame.width * frame.height));
    pxi_free(room);
    return room ? PXH_OK : PXI_FAIL(PXH_ERROR_MEMORY, "not enough memory to decode it");
}

static pxh_status load(const pxi_encoded *encoded, pxi_decoder *decoder)
{
    char options[64] = "";
    if (encoded->page > 0 || encoded->pages > 1)
        snprintf(options, sizeof options, "page=%d,n=%d", encoded->page, encoded->pages);
    else if (encoded->is_tiff && lib->vips_version(1) >= 17)
        strcpy(options, "unlimited=true"); /* or a large strip is refused */
    void *source = make_source(encoded);
    if (!source)
        return PXI_OUT_OF_MEMORY();
    int flags = 0;
    lib->vips_error_clear(); /* or an earlier complaint would be given as the cause */
    decoder->image = lib->vips_image_new_from_source(
        source, options, "access", PXI_VIPS_ACCESS_SEQUENTIAL, "fail_on",
        encoded->always_warns ? PXI_VIPS_FAIL_ON_ERROR : PXI_VIPS_FAIL_ON_WARNING, "flags", &flags,
        NULL);
    const pxh_status status = decoder->image ? PXH_OK : explain_failure(decoder);
    lib->g_object_unref(source);
    PXI_TRY(status);

    decoder->is_streamed = flags & (PXI_VIPS_FOREIGN_PARTIAL | PXI_VIPS_FOREIGN_SEQUENTIAL);
    if (!decoder->is_streamed && lib->has_lost_threads)
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "libvips needs its threads for this format, and they do not survive a "
                        "fork; start the process by \"spawn\" or \"forkserver\"");
    /* JPEG 2000's pages are the same picture at smaller sizes. */
    decoder->page_count =
        is_loaded_by(decoder, "jp2k") ? 1 : lib->vips_image_get_n_pages(decoder->image);
    decoder->orientation = lib->vips_image_get_orientation(decoder->image);
    PXI_TRY(make_rgb(decoder));
    const pxi_vips_image *image = decoder->image;
    decoder->shape =
        pxh_image_view(NULL, lib->vips_image_get_width(image), lib->vips_image_get_height(image),
                       lib->vips_image_get_bands(image), types[lib->vips_image_get_format(image)]);
    return check_room(decoder, encoded->pages);
}

pxh_status pxi_open_decoder(const pxi_encoded *encoded, pxi_decoder *decoder)
{
    pxi_close_decoder(decoder);
    *decoder = (pxi_decoder){.name = encoded->name,
                             .may_lack_codec = encoded->may_lack_codec,
                             .is_tiff = encoded->is_tiff,
                             .logs_damage = encoded->logs_damage};
    if (!pxi_has_libvips(!encoded->name))
        return encoded->name
                   ? PXI_FAIL(PXH_ERROR_LIBRARY, "this %s needs libvips", encoded->name)
                   : PXI_FAIL(PXH_ERROR_TYPE, "not an image in a format known without libvips");
    if (encoded->loader && !pxi_libvips_offers(encoded->loader))
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "this libvips has no decoder for %s; convert the file, or install one "
                        "that has",
                        encoded->name);
    const listener ears = start_listening();
    const pxh_status status = load(encoded, decoder);
    stop_listening(&ears);
    if (status != PXH_OK)
        pxi_close_decoder(decoder);
    return status;
}

/* No load is ever repeated, but libvips would cache each with its decoder's memory. The cache is
 * emptied first, so that the decoder ends, and gives its last warnings, on this thread. */
static void release_image(pxi_decoder *decoder)
{
    const int cache_size = lib->vips_cache_get_max();
    lib->vips_cache_set_max(0);
    lib->g_object_unref(decoder->image);
    decoder->image = NULL;
    if (cache_size > 0) /* it is 0 while another thread is here */
        lib->vips_cache_set_max(cache_size);
}

void pxi_close_decoder(pxi_decoder *decoder)
{
    if (!decoder->image)
        return;
    const listener ears = start_listening();
    release_image(decoder);
    stop_listening(&ears);
}

/* Through a region, so that the work stays on this thread. */
static pxh_status fetch_rows(pxi_decoder *decoder, void *region, int64_t count, uint8_t *rows)
{
    const int64_t row_size = decoder->shape.row_stride;
    const int64_t step = pxi_max(1, pxi_min(STRIP_ROWS, STRIP_BYTES / row_size));
    for (int64_t done = 0; done < count; done += step) {
        const int height = (int)pxi_min(step, count - done);
        size_t size = 0;
        errno = 0;
        uint8_t *strip = lib->vips_region_fetch(region, 0, (int)decoder->next_row,
                                                (int)decoder->shape.width, height, &size);
        if (!strip)
            return explain_failure(decoder);
        memcpy(rows + done * row_size, strip, (size_t)pxi_min((int64_t)size, height * row_size));
        lib->g_free(strip);
        decoder->next_row += height;
        if (decoder->logs_damage && *first_warning)
            break;
    }
    return PXH_OK;
}

pxh_status pxi_decode_rows(pxi_decoder *decoder, int64_t count, uint8_t *rows)
{
    if (!decoder->image || count > decoder->shape.height - decoder->next_row)
        return PXI_DAMAGED("its decoder has too few rows");
    const listener ears = start_listening();
    void *region = lib->vips_region_new(decoder->image);
    pxh_status status =
        region ? fetch_rows(decoder, region, count, rows) : explain_failure(decoder);
    if (region)
        lib->g_object_unref(region);
    if (status != PXH_OK || decoder->next_row == decoder->shape.height)
        release_image(decoder);
    if (status == PXH_OK && decoder->logs_damage && *first_warning)
        status = PXI_DAMAGED("%s", first_warning);
    stop_listening(&ears);
    if (status != PXH_OK)
        pxi_close_decoder(decoder);
    return status;
}

pxh_status pxi_adopt_shape(pxi_file *file, const pxi_decoder *decoder, int64_t height)
{
    const pxh_image *shape = &decoder->shape;
    PXI_TRY(pxi_set_shape(file, shape->width, height, shape->channels, shape->type));
    file->page.orientation = decoder->orientation;
    return PXH_OK;
}

pxh_status pxi_read_decoded_rows(pxi_file *file, int64_t top, int64_t count, uint8_t *rows)
{
    (void)top;
    return pxi_decode_rows(file->state, count, rows);
}

void pxi_close_decoded_file(pxi_file *file)
{
    pxi_close_decoder(file->state);
}
