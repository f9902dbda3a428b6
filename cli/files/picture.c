#include "files/picture.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/platform.h"
#include "files/array.h"
#include "files/codec.h"
#include "files/output.h"

/* A larger file on a pipe goes to a temporary file. It is more than an 8K frame takes. */
enum { LARGEST_HELD_FRAME = 120 << 20 };

#define SEVERAL_PAGES "find searches them all, and --page or --pages names one for other commands"

/* Pages of one size share their memory, which then need not be faulted in again. */
static bool own_pixels(picture *image, const pxh_image *shape, pxh_type type)
{
    pxh_image *owned = &image->owned;
    if (owned->data && owned->width == shape->width && owned->height == shape->height &&
        owned->channels == shape->channels && owned->type == type)
        return true;
    destroy_array(owned);
    return create_array(shape->width, shape->height, shape->channels, type, owned);
}

/* ---- Arrays --------------------------------------------------------------------------------- */

static bool holds_array(const pxi_input *input)
{
    char start[8];
    if (input->bytes)
        return is_npy(input->bytes, (size_t)input->size);
    return pxi_platform_read_at(input->descriptor, start, sizeof start, 0) == sizeof start &&
           is_npy(start, sizeof start);
}

/* A file is mapped privately: its pages are read as they are needed, and writes stay ours. */
static bool open_array(picture *image, const pxi_input *input)
{
    const size_t size = (size_t)input->size;
    void *bytes = (void *)input->bytes;
    if (!bytes) {
        bytes = pxi_platform_map_file(input->descriptor, size);
        if (!bytes)
            return FAIL("%s", g_strerror(errno));
        image->mapping = bytes;
        image->mapping_size = size;
    }
    const npy_array *array = &image->array;
    image->is_array = true;
    if (!parse_npy(bytes, size, &image->array))
        return false;
    const bool is_stack =
        array->axes > 3 || (array->axes == 3 && array->view.channels > PXH_MAX_CHANNELS);
    image->page_count = is_stack && !image->must_be_alone ? array->depth : 1;
    image->axes = array->axes - (is_stack && !image->must_be_alone);
    if (image->axes > 3)
        return FAIL("the array has more than three axes: rows, columns and channels");
    return !image->pipe || !is_npy((char *)bytes + array->file_size, size - array->file_size) ||
           FAIL("several arrays follow one another; stack them into one");
}

static bool show_array(picture *image, const pxh_image *view)
{
    image->pixels = *view;
    if (!image->array.is_half)
        return true;
    if (!own_pixels(image, view, PXH_FLOAT32))
        return false;
    widen_halves(view, image->owned.data);
    image->pixels = image->owned;
    return true;
}

static bool open_slice(picture *image)
{
    const npy_array *array = &image->array;
    if (image->page > image->page_count)
        return FAIL("there is no page %" PRId64 ": the array has %" PRId64, image->page,
                    image->page_count);
    if (image->axes == array->axes)
        return show_array(image, &array->view);
    pxh_image slice = array->slice;
    slice.data = (char *)slice.data + (image->page - 1) * array->slice_stride;
    return show_array(image, &slice);
}

/* ---- Files and pipes ------------------------------------------------------------------------ */

static void load_libvips(bool with_modules)
{
    if (start_codecs() && with_modules)
        load_codec_modules();
}

static bool open_contents(picture *image, const pxi_input *input)
{
    static gsize is_set_up;
    if (g_once_init_enter(&is_set_up)) {
        pxi_load_libvips_on_demand(load_libvips);
        g_once_init_leave(&is_set_up, 1);
    }
    if (holds_array(input))
        return open_array(image, input);
    const pxh_status status = pxi_open_reader(input, &image->reader);
    image->is_unrecognised = status == PXH_ERROR_TYPE;
    if (status == PXH_OK && !image->pipe)
        image->page_count = pxi_page_count(image->reader);
    return succeeded(status);
}

static int64_t read_pipe(void *file, void *bytes, int64_t size)
{
    ssize_t count = 0;
    do
        count = read(fileno(file), bytes, (size_t)size);
    while (count < 0 && errno == EINTR);
    return count;
}

/* Windows denies access to a folder, where other systems open it. */
static const char *failure_to_open(const char *path)
{
    const int error = errno;
    return error == EACCES && g_file_test(path, G_FILE_TEST_IS_DIR) ? "is a folder"
                                                                    : g_strerror(error);
}

static bool open_file(picture *image)
{
    struct stat status;
    const bool is_standard = g_str_equal(image->path, "-");
    image->file = is_standard ? fdopen(dup(STDIN_FILENO), "rb") : fopen(image->path, "rb");
    if (!image->file || fstat(fileno(image->file), &status) != 0)
        return FAIL("%s", failure_to_open(image->path));
    pxi_input input = {.descriptor = fileno(image->file), .size = status.st_size};
    const bool is_whole_file = S_ISREG(status.st_mode) && lseek(input.descriptor, 0, SEEK_CUR) == 0;
    if ((is_standard && !is_whole_file) || S_ISFIFO(status.st_mode)) {
        if (!succeeded(pxi_open_pipe(read_pipe, image->file, LARGEST_HELD_FRAME, &image->pipe)) ||
            !succeeded(pxi_next_frame(image->pipe, &input)))
            return false;
    } else if (!S_ISREG(status.st_mode)) {
        return FAIL(S_ISDIR(status.st_mode) ? "is a folder" : "is a device, not a file");
    }
    return open_contents(image, &input);
}

static void close_file(picture *image)
{
    g_clear_pointer(&image->reader, pxi_close_reader);
    g_clear_pointer(&image->file, fclose);
    if (!image->is_array)
        g_clear_pointer(&image->pipe, pxi_close_pipe);
}

/* Moves along a pipe to the frame that holds the page. The reader is NULL if the pipe ends first.
 */
static bool reach_page(picture *image, int64_t page)
{
    while (image->pipe && image->reader &&
           page > image->pages_before + pxi_page_count(image->reader)) {
        image->pages_before += pxi_page_count(image->reader);
        g_clear_pointer(&image->reader, pxi_close_reader);
        pxi_input frame;
        if (!succeeded(pxi_next_frame(image->pipe, &frame)) ||
            (frame.size > 0 && !succeeded(pxi_open_reader(&frame, &image->reader))))
            return false;
    }
    return true;
}

/* ---- Pages ---------------------------------------------------------------------------------- */

static bool open_page(picture *image)
{
    if (image->is_array)
        return open_slice(image);
    if (!reach_page(image, image->page))
        return false;
    if (!image->reader)
        return FAIL("there is no page %" PRId64 ": the pipe has %" PRId64, image->page,
                    image->pages_before);
    pxi_page page;
    if (!succeeded(
            image->must_be_alone
                ? pxi_open_only_page(image->reader, SEVERAL_PAGES, &page)
                : pxi_open_page(image->reader, image->page - 1 - image->pages_before, &page)))
        return false;
    image->pixels = page.shape;
    image->last_channel = page.last_channel;
    image->axes = page.shape.channels > 1 ? 3 : 2;
    image->is_at_top = true;
    return true;
}

bool open_picture(const char *path, int64_t page, picture *image)
{
    *image = (picture){.path = path, .page = MAX(page, 1), .must_be_alone = page == 0};
    protect_input(path);
    return open_file(image) && open_page(image);
}

bool open_pages(const char *path, picture *image)
{
    const bool is_open = open_picture(path, 1, image);
    image->wants_every_page = true;
    return is_open;
}

bool open_next_page(picture *image, bool *has_page)
{
    *has_page = false;
    if (!image->wants_every_page || image->page == image->page_count)
        return true;
    image->pixels = (pxh_image){0};
    if (!reach_page(image, ++image->page))
        return false;
    *has_page = image->is_array || image->reader;
    image->page -= !*has_page;
    return !*has_page || open_page(image);
}

bool rewind_picture(picture *image)
{
    return image->is_at_top || open_page(image);
}

bool read_rows(picture *image, int64_t count, void *rows)
{
    image->is_at_top = false;
    return succeeded(pxi_read_rows(image->reader, count, rows));
}

int64_t picture_size(const picture *image)
{
    const pxh_image *pixels = &image->pixels;
    return pixels->width * pixels->height * pixels->channels * (int64_t)pxh_type_size(pixels->type);
}

static bool check_pipe_ends(picture *image)
{
    return reach_page(image, 2) &&
           (!image->reader || FAIL("the pipe has several frames; " SEVERAL_PAGES));
}

bool decode_picture(picture *image)
{
    const pxh_image shape = image->pixels;
    if (!shape.data) {
        if (!rewind_picture(image) || !own_pixels(image, &shape, shape.type) ||
            !read_rows(image, shape.height, image->owned.data) ||
            (image->must_be_alone && image->pipe && !check_pipe_ends(image)))
            return false;
        image->pixels = image->owned;
    }
    /* A thousand templates must not hold a thousand descriptors. */
    if (!has_pages(image))
        close_file(image);
    return true;
}

bool read_page(const char *path, int64_t page, picture *image)
{
    return about_file(path, open_picture(path, page, image) && decode_picture(image));
}

bool read_picture(const char *path, picture *image)
{
    return read_page(path, 0, image);
}

void close_picture(picture *image)
{
    image->is_array = false;
    close_file(image);
    if (image->mapping)
        pxi_platform_unmap_file(image->mapping, image->mapping_size);
    destroy_array(&image->owned);
    *image = (picture){0};
}

bool about_page(const picture *image, bool success)
{
    const bool is_one_of_many = image->page > 1 || image->page_count > 1;
    if (!success && image->wants_every_page && is_one_of_many)
        set_failure("page %" PRId64 ": %s", image->page, failure_message());
    return about_file(image->path, success);
}

/* ---- Volumes -------------------------------------------------------------------------------- */

static bool slice_array(picture *image)
{
    if (image->array.axes != 3)
        return FAIL("a volume has three axes, and the array has %d", image->array.axes);
    if (!show_array(image, &image->array.view))
        return false;
    const pxh_image whole = image->pixels;
    image->depth = whole.height;
    image->slice_stride = whole.row_stride;
    image->pixels = pxh_image_view(whole.data, whole.channels, whole.width, 1, whole.type);
    image->pixels.row_stride = whole.pixel_stride;
    image->pixels.pixel_stride = whole.channel_stride;
    return true;
}

static bool stack_pages(picture *image, pxh_image *block)
{
    const pxh_image first = image->pixels;
    if (first.channels != 1)
        return FAIL("a volume has one channel, and its pages have %" PRId64, first.channels);
    image->slice_stride = picture_size(image);
    for (bool has_page = true; has_page;) {
        const pxh_image *page = &image->pixels;
        if (page->width != first.width || page->height != first.height || page->channels != 1 ||
            page->type != first.type)
            return FAIL("its size or type is not that of the first page");
        if (image->depth == block->height) {
            const int64_t depth = image->pipe ? 2 * image->depth + 1 : image->page_count;
            pxh_image larger;
            if (!create_array(first.width * first.height, depth, 1, first.type, &larger))
                return false;
            if (image->depth > 0)
                memcpy(larger.data, block->data, (size_t)(image->depth * image->slice_stride));
            destroy_array(block);
            *block = larger;
        }
        if (!read_rows(image, first.height,
                       (char *)block->data + image->depth++ * image->slice_stride) ||
            !open_next_page(image, &has_page))
            return false;
    }
    image->pixels = first;
    image->pixels.data = block->data;
    return true;
}

bool read_volume(const char *path, picture *image)
{
    pxh_image block = {0};
    const bool is_read = open_pages(path, image) &&
                         (image->is_array ? slice_array(image) : stack_pages(image, &block));
    if (block.data)
        image->owned = block;
    close_file(image);
    return about_page(image, is_read);
}
