#include "files/picture.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/array.h"
#include "files/codec.h"
#include "files/npy.h"
#include "files/output.h"

/* Decoders hold hundreds of rows, so a wider file would need gigabytes before its first pixel. */
enum { MAX_FILE_SIDE = 1 << 20 };

/* Decoders seek, so what comes from a pipe goes to a temporary file first. */
static FILE *spool(FILE *pipe)
{
    FILE *copy = tmpfile();
    char bytes[1 << 16];
    for (size_t size; copy && !ferror(copy) && (size = fread(bytes, 1, sizeof bytes, pipe)) > 0;)
        fwrite(bytes, 1, size, copy);
    if (copy && !ferror(pipe) && !ferror(copy) && fflush(copy) == 0)
        return copy;
    const int cause = errno;
    if (copy)
        fclose(copy);
    errno = cause;
    return NULL;
}

static FILE *open_seekable(const char *path)
{
    if (g_str_equal(path, "-"))
        return spool(stdin);
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || (fstat(fileno(file), &status) == 0 && !S_ISFIFO(status.st_mode)))
        return file;
    FILE *copy = spool(file);
    fclose(file);
    return copy;
}

/* An array is mapped privately: its pages are read as they are needed, and writes stay ours. */
static bool open_file(picture *image)
{
    struct stat status;
    image->file = open_seekable(image->path);
    if (!image->file || fstat(fileno(image->file), &status) != 0)
        return FAIL("%s", g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(S_ISDIR(status.st_mode) ? "is a folder" : "is a device, not a file");
    if (status.st_size == 0) {
        image->is_unrecognised = true;
        return FAIL("the file is empty");
    }
    char start[16];
    const ssize_t size = pread(fileno(image->file), start, sizeof start, 0);
    image->is_array = size > 0 && is_npy(start, (size_t)size);
    if (!image->is_array)
        return true;
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_NORESERVE, fileno(image->file), 0);
    if (mapping == MAP_FAILED)
        return FAIL("%s", g_strerror(errno));
    image->mapping = mapping;
    image->mapping_size = (size_t)status.st_size;
    return true;
}

/* By descriptor, since libvips would take brackets in a name for options. */
static VipsImage *load(const picture *image, VipsAccess access, int page)
{
    char options[32] = "";
    if (page > 1)
        snprintf(options, sizeof options, "page=%d", page - 1);
    lseek(fileno(image->file), 0, SEEK_SET);
    AUTO_UNREF VipsSource *source = vips_source_new_from_descriptor(fileno(image->file));
    return source ? vips_image_new_from_source(source, options, "access", access, "fail_on",
                                               VIPS_FAIL_ON_WARNING, NULL)
                  : NULL;
}

static bool check_header(VipsImage *stream, int page)
{
    const int pages = vips_image_get_n_pages(stream);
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

static bool open_stream(picture *image)
{
    AUTO_UNREF VipsImage *first = load(image, VIPS_ACCESS_SEQUENTIAL, 0);
    if (!first) {
        image->is_unrecognised = true;
        return CODEC_FAIL("not an image, or a damaged one");
    }
    if (!check_header(first, image->page))
        return false;
    /* Turning an image reads it out of order. */
    if (image->page > 1 || vips_image_get_orientation(first) > 1) {
        g_clear_object(&first);
        first = load(image, VIPS_ACCESS_RANDOM, image->page);
    }
    image->stream = g_steal_pointer(&first);
    return (image->stream || CODEC_FAIL(DAMAGED_FILE)) &&
           check_header(image->stream, MAX(image->page, 1)) && make_upright_rgb(&image->stream);
}

bool open_picture(const char *path, int page, picture *image)
{
    *image = (picture){.path = path, .page = page};
    protect_input(path);
    if (!open_file(image))
        return false;
    if (image->is_array)
        return (page <= 1 || FAIL("an array has no pages")) &&
               parse_npy(image->mapping, image->mapping_size, &image->pixels, &image->axes);
    if (!start_codecs() || !open_stream(image))
        return false;
    image->pixels = view_of_rows(image->stream, NULL, image->stream->Ysize);
    image->axes = image->pixels.channels > 1 ? 3 : 2;
    return true;
}

VipsImage *stream_picture(picture *image)
{
    return image->stream || open_stream(image) ? g_steal_pointer(&image->stream) : NULL;
}

int64_t picture_size(const picture *image)
{
    const pxh_image *pixels = &image->pixels;
    return pixels->width * pixels->height * pixels->channels * (int64_t)pxh_type_size(pixels->type);
}

bool decode_picture(picture *image)
{
    if (!image->pixels.data) {
        AUTO_UNREF VipsImage *stream = stream_picture(image);
        if (!stream || !decode_pixels(stream, &image->pixels))
            return false;
    }
    /* A thousand templates must not hold a thousand descriptors. */
    g_clear_pointer(&image->file, fclose);
    return true;
}

bool read_picture(const char *path, picture *image)
{
    return about_file(path, open_picture(path, 0, image) && decode_picture(image));
}

void close_picture(picture *image)
{
    g_clear_object(&image->stream);
    if (image->mapping)
        munmap(image->mapping, image->mapping_size);
    else
        destroy_array(&image->pixels);
    g_clear_pointer(&image->file, fclose);
    *image = (picture){0};
}
