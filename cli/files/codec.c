#include "files/codec.h"

#include <inttypes.h>

#include "files/array.h"
#include "options.h"

/* Most decoders are serial, and each further thread holds more rows. */
enum { MAX_CODEC_THREADS = 2 };

static const pxh_type types[] = {
    [VIPS_FORMAT_UCHAR] = PXH_UINT8,    [VIPS_FORMAT_CHAR] = PXH_INT8,
    [VIPS_FORMAT_USHORT] = PXH_UINT16,  [VIPS_FORMAT_SHORT] = PXH_INT16,
    [VIPS_FORMAT_UINT] = PXH_UINT32,    [VIPS_FORMAT_INT] = PXH_INT32,
    [VIPS_FORMAT_FLOAT] = PXH_FLOAT32,  [VIPS_FORMAT_COMPLEX] = PXH_COMPLEX64,
    [VIPS_FORMAT_DOUBLE] = PXH_FLOAT64, [VIPS_FORMAT_DPCOMPLEX] = PXH_COMPLEX128,
};

/* What matters in a warning comes back as an error. */
static void ignore_warning(const char *domain, GLogLevelFlags level, const char *text, void *user)
{
    (void)domain, (void)level, (void)text, (void)user;
}

static void *start_once(void *started)
{
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore_warning, NULL);
    if (VIPS_INIT("pixhound") != 0)
        return NULL;
    vips_cache_set_max(0); /* no file is read twice, and cached ones would hold their memory */
    vips_concurrency_set((int)MIN(common.threads, MAX_CODEC_THREADS));
    return started;
}

bool start_codecs(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, start_once, &once) || CODEC_FAIL("libvips did not start");
}

void set_codec_failure(const char *what)
{
    g_autofree char *lines = vips_error_buffer_copy();
    lines[strcspn(lines, "\n")] = '\0';
    if (*lines)
        set_failure("%s (%s)", what, g_strstrip(lines));
    else
        set_failure("%s", what);
}

VipsImage **result_slot(void)
{
    static _Thread_local VipsImage *result;
    return &result;
}

bool take_result(VipsImage **image, int status)
{
    if (status != 0)
        return CODEC_FAIL("the image cannot be converted");
    g_object_unref(*image);
    *image = g_steal_pointer(result_slot());
    return true;
}

pxh_image view_of_rows(const VipsImage *image, const void *data, int64_t rows)
{
    return pxh_image_view(data, image->Xsize, rows, image->Bands, types[image->BandFmt]);
}

/* Without it, a saver would convert the pixels from what it guesses them to mean. */
static VipsInterpretation interpretation_of(const pxh_image *pixels)
{
    const bool is_grey = pixels->channels < 3;
    if (pixels->channels > 4)
        return VIPS_INTERPRETATION_MULTIBAND;
    if (pixels->type == PXH_UINT16)
        return is_grey ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_RGB16;
    return is_grey ? VIPS_INTERPRETATION_B_W : VIPS_INTERPRETATION_sRGB;
}

static bool find_format(const pxh_image *pixels, VipsBandFormat *format)
{
    const int64_t sides[] = {pixels->width, pixels->height, pixels->channels};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
        if (sides[i] < 1 || sides[i] > VIPS_MAX_COORD)
            return FAIL("no image format holds %" PRId64 "x%" PRId64 " pixels; use .npy",
                        pixels->width, pixels->height);
    for (*format = 0; *format < (int)G_N_ELEMENTS(types); ++*format)
        if (types[*format] == pixels->type)
            return true;
    return FAIL("no image format holds %s; use .npy", pxh_type_name(pixels->type));
}

VipsImage *wrap_pixels(const pxh_image *pixels)
{
    VipsBandFormat format = VIPS_FORMAT_NOTSET;
    if (!start_codecs() || !find_format(pixels, &format))
        return NULL;
    const size_t size =
        pxh_type_size(pixels->type) * (size_t)(pixels->width * pixels->height * pixels->channels);
    VipsImage *image = vips_image_new_from_memory(
        pixels->data, size, (int)pixels->width, (int)pixels->height, (int)pixels->channels, format);
    if (image)
        image->Type = interpretation_of(pixels);
    else
        set_codec_failure("the image cannot be made");
    return image;
}

bool decode_pixels(VipsImage *stream, pxh_image *pixels)
{
    if (!create_array(stream->Xsize, stream->Ysize, stream->Bands, types[stream->BandFmt], pixels))
        return false;
    AUTO_UNREF VipsImage *target = wrap_pixels(pixels);
    return target && (vips_image_write(stream, target) == 0 || CODEC_FAIL(DAMAGED_FILE));
}
