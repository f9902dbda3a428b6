#include "files/decoder.h"

#include <unistd.h>

#include "files/codec.h"
#include "files/misreads.h"

/* Decoders hold hundreds of rows, so a wider file would need gigabytes before its first pixel. */
enum { MAX_FILE_SIDE = 1 << 20 };
enum { MAX_UNSTREAMED_PIXELS = 1 << 29 };

/* By descriptor, since libvips would take brackets in a name for options. */
static VipsImage *load(FILE *file, VipsAccess access, int page, VipsFailOn fail_on,
                       VipsForeignFlags *flags)
{
    char options[32] = "";
    if (page > 1)
        snprintf(options, sizeof options, "page=%d", page - 1);
    lseek(fileno(file), 0, SEEK_SET);
    AUTO_UNREF VipsSource *source = vips_source_new_from_descriptor(fileno(file));
    return source ? vips_image_new_from_source(source, options, "access", access, "fail_on",
                                               fail_on, "flags", flags, NULL)
                  : NULL;
}

static bool is_loaded_by(VipsImage *stream, const char *loader)
{
    const char *name = "";
    return vips_image_get_string(stream, VIPS_META_LOADER, &name) == 0 &&
           g_str_has_prefix(name, loader);
}

bool is_tiff(VipsImage *stream)
{
    return is_loaded_by(stream, "tiff");
}

static bool check_header(VipsImage *stream, int page)
{
    /* JPEG 2000's pages are the same picture at smaller sizes. */
    const int pages = is_loaded_by(stream, "jp2k") ? 1 : vips_image_get_n_pages(stream);
    if (page == 0 && pages > 1)
        return FAIL("the file has %d pages or frames; 'find --page N' searches one", pages);
    if (page > pages)
        return FAIL("there is no page %d: the file has %d", page, pages);
    if (stream->Xsize > MAX_FILE_SIDE || stream->Ysize > MAX_FILE_SIDE)
        return FAIL("the header claims %dx%d pixels; the limit for an image file is %d a side",
                    stream->Xsize, stream->Ysize, MAX_FILE_SIDE);
    return true;
}

static bool make_upright_rgb(VipsImage **stream)
{
    if (vips_image_get_orientation(*stream) > 1 && !TRANSFORM(stream, vips_autorot, NULL))
        return false;
    if ((*stream)->Coding == VIPS_CODING_RAD && !TRANSFORM(stream, vips_rad2float, NULL))
        return false;
    switch ((*stream)->Type) {
    case VIPS_INTERPRETATION_CMYK:
    case VIPS_INTERPRETATION_LAB:
    case VIPS_INTERPRETATION_LABQ:
    case VIPS_INTERPRETATION_LABS:
    case VIPS_INTERPRETATION_XYZ: {
        const bool is_deep = (*stream)->BandFmt != VIPS_FORMAT_UCHAR;
        return TRANSFORM(stream, vips_colourspace,
                         is_deep ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_sRGB, NULL);
    }
    default: return true;
    }
}

/* BMP, GIF and WebP come out in colour even if a grey picture went in. */
static bool may_hide_grey(VipsImage *stream)
{
    return stream->BandFmt == VIPS_FORMAT_UCHAR && (stream->Bands == 3 || stream->Bands == 4) &&
           (is_loaded_by(stream, "magick") || is_loaded_by(stream, "gif") ||
            is_loaded_by(stream, "webp"));
}

/* Those are decoded in one piece, by code that aborts if it cannot have the memory. */
static bool check_room(const VipsImage *stream)
{
    const size_t pixels = (size_t)stream->Xsize * (size_t)stream->Ysize;
    g_autofree void *room = pixels <= MAX_UNSTREAMED_PIXELS ? g_try_malloc_n(pixels, 8) : NULL;
    return room || FAIL("the header claims %dx%d pixels, too many to decode in one piece; large "
                        "images must be TIFF, PNG or JPEG",
                        stream->Xsize, stream->Ysize);
}

static bool restore_grey(VipsImage **stream)
{
    const int width = (*stream)->Xsize, bands = (*stream)->Bands;
    AUTO_UNREF VipsRegion *region = vips_region_new(*stream);
    for (int y = 0; y < (*stream)->Ysize; y++) {
        if (vips_region_prepare(region, &(VipsRect){0, y, width, 1}) != 0)
            return CODEC_FAIL(DAMAGED_FILE);
        const VipsPel *row = VIPS_REGION_ADDR(region, 0, y);
        for (const VipsPel *pixel = row; pixel < row + width * bands; pixel += bands)
            if (pixel[0] != pixel[1] || pixel[1] != pixel[2])
                return true;
    }
    return TRANSFORM(stream, vips_extract_band, 2, "n", bands - 2, NULL);
}

/* Newer libvips fails the first row of a TIFF for any warning about its tags. Tiles stay strict,
 * since it takes one that is missing for no more than a warning. */
static bool is_stopped_by_tags(VipsImage *stream, VipsForeignFlags flags)
{
    if (!is_tiff(stream) || !(flags & VIPS_FOREIGN_SEQUENTIAL))
        return false;
    AUTO_UNREF VipsRegion *region = vips_region_new(stream);
    return vips_region_prepare(region, &(VipsRect){0, 0, 1, 1}) != 0;
}

static bool open_stream(FILE *file, int page, VipsForeignFlags flags, VipsImage **stream)
{
    if (!check_header(*stream, page))
        return false;
    /* Turning an image, or looking it over, reads it out of order. */
    const bool is_in_order = vips_image_get_orientation(*stream) == 1 && !may_hide_grey(*stream);
    const bool is_lenient = is_stopped_by_tags(*stream, flags);
    if (page > 1 || !is_in_order || is_lenient) {
        g_object_unref(*stream);
        *stream = load(file, page > 1 || !is_in_order ? VIPS_ACCESS_RANDOM : VIPS_ACCESS_SEQUENTIAL,
                       page, is_lenient ? VIPS_FAIL_ON_ERROR : VIPS_FAIL_ON_WARNING, &flags);
        if (!*stream)
            return CODEC_FAIL(DAMAGED_FILE);
    }
    return check_header(*stream, MAX(page, 1)) &&
           (!is_loaded_by(*stream, "ppm") || check_pnm(file, *stream)) &&
           (!is_loaded_by(*stream, "png") || page == 1 || check_still_png(file)) &&
           (!may_hide_grey(*stream) || (check_room(*stream) && restore_grey(stream))) &&
           make_upright_rgb(stream);
}

VipsImage *open_decoder(FILE *file, int page, bool *is_unrecognised)
{
    if (!start_codecs())
        return NULL;
    VipsForeignFlags flags = VIPS_FOREIGN_NONE;
    VipsImage *stream = load(file, VIPS_ACCESS_SEQUENTIAL, 0, VIPS_FAIL_ON_WARNING, &flags);
    *is_unrecognised = !stream;
    if (!stream)
        set_codec_failure("not an image, or a damaged one");
    else if (!open_stream(file, page, flags, &stream))
        g_clear_object(&stream);
    return stream;
}
