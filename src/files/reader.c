#include "files/reader.h"

#include <float.h>
#include <inttypes.h>

#include "core/image.h"
#include "core/memory.h"
#include "core/runs.h"
#include "files/format.h"

struct pxi_reader {
    pxi_input input;
    pxi_file file;

    /* Where each file starts, if the input is a series of them. Each is then one page. */
    int64_t *starts;
    size_t start_count, start_capacity;

    pxh_image shape; /* of the open page; it has no rows if none is open */
    int64_t next_row;
    pxh_image upright; /* a view into `whole`, once a page that must be turned is decoded */
    void *whole;
    void *stored_row; /* for a page whose samples are converted */
};

/* ---- Files ---------------------------------------------------------------------------------- */

static void close_file(pxi_file *file)
{
    if (file->state && file->format->close)
        file->format->close(file);
    pxi_free(file->state);
    file->state = NULL;
}

pxh_status pxi_open_file(pxi_file *file, const pxi_format *format, pxi_input input)
{
    close_file(file);
    *file = (pxi_file){format, input, pxi_allocate_zeroed(format->state_size), .page_count = 1};
    if (!file->state)
        return PXH_ERROR_MEMORY;
    return format->open ? format->open(file) : PXH_OK;
}

pxh_status pxi_set_shape(pxi_file *file, int64_t width, int64_t height, int64_t channels,
                         pxh_type type)
{
    if (width < 1 || height < 1 || channels < 1 || channels > PXI_MAX_FILE_BANDS)
        return PXI_DAMAGED("its header claims %" PRId64 "x%" PRId64 "x%" PRId64 " samples", width,
                           height, channels);
    if (width > PXI_MAX_FILE_SIDE || height > PXI_MAX_FILE_SIDE)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the header claims %" PRId64 "x%" PRId64
                        " pixels; the limit for an image file is %d a side",
                        width, height, PXI_MAX_FILE_SIDE);
    file->page = (pxi_stored_page){
        .shape = pxh_image_view(NULL, width, height, channels, type),
        .last_channel = channels == 2 || channels == 4 ? PXI_LAST_IS_ALPHA : PXI_LAST_IS_DATA,
        .orientation = 1,
        .no_data = NAN,
        .scale = 1,
    };
    return PXH_OK;
}

pxh_status pxi_check_unstreamed(const pxh_image *shape)
{
    if (shape->width * shape->height <= PXI_MAX_UNSTREAMED_PIXELS)
        return PXH_OK;
    return PXI_FAIL(PXH_ERROR_LIMIT,
                    "the header claims %" PRId64 "x%" PRId64 " pixels, too many to decode in one "
                    "piece; large images must be TIFF, PNG or JPEG",
                    shape->width, shape->height);
}

/* Bytes after a file that do not start another of its format are left alone. */
static pxh_status list_series(pxi_reader *reader, const pxi_format *format, pxi_cursor *cursor)
{
    do {
        int64_t *starts = pxi_grow(reader->starts, sizeof *starts, reader->start_count,
                                   reader->start_count + 1, &reader->start_capacity);
        if (!starts)
            return PXH_ERROR_MEMORY;
        reader->starts = starts;
        starts[reader->start_count++] = cursor->at;
    } while (format->skip && format->skip(cursor) && pxi_skip_padding(cursor) &&
             pxi_identify(cursor) == format);
    return PXH_OK;
}

static pxi_input file_in_series(const pxi_reader *reader, size_t index)
{
    const int64_t start = reader->starts[index];
    const bool is_last = index + 1 == reader->start_count;
    return pxi_input_range(&reader->input, start,
                           (is_last ? reader->input.size : reader->starts[index + 1]) - start);
}

pxh_status pxi_open_reader(const pxi_input *input, pxi_reader **opened)
{
    *opened = NULL;
    if (input->size == 0)
        return PXI_FAIL(PXH_ERROR_TYPE, "the file is empty");
    pxi_reader *reader = pxi_allocate_zeroed(sizeof *reader);
    if (!reader)
        return PXH_ERROR_MEMORY;
    reader->input = *input;
    pxi_cursor cursor = {.input = input};
    const pxi_format *format = pxi_identify(&cursor);
    pxh_status status = list_series(reader, format, &cursor);
    if (status == PXH_OK)
        status = pxi_open_file(&reader->file, format, file_in_series(reader, 0));
    if (status == PXH_OK)
        *opened = reader;
    else
        pxi_close_reader(reader);
    return status;
}

static void close_page(pxi_reader *reader)
{
    pxi_free(reader->whole);
    pxi_free(reader->stored_row);
    reader->whole = reader->stored_row = NULL;
    reader->shape.height = reader->next_row = 0;
}

void pxi_close_reader(pxi_reader *reader)
{
    if (!reader)
        return;
    close_page(reader);
    close_file(&reader->file);
    pxi_free(reader->starts);
    pxi_free(reader);
}

int64_t pxi_page_count(const pxi_reader *reader)
{
    return reader->start_count > 1 ? (int64_t)reader->start_count : reader->file.page_count;
}

/* ---- Missing and scaled samples ------------------------------------------------------------- */

static bool can_occur(double value, pxh_type type)
{
    if (type == PXH_COMPLEX64 || type == PXH_COMPLEX128 || isnan(value))
        return false;
    const bool is_signed =
        type == PXH_INT8 || type == PXH_INT16 || type == PXH_INT32 || type == PXH_INT64;
    const double end = ldexp(1, 8 * (int)pxh_type_size(type) - is_signed);
    return pxi_type_is_float(type) ||
           (value == floor(value) && value >= (is_signed ? -end : 0) && value <= end - 1);
}

static bool is_converted(const pxi_stored_page *page)
{
    return page->scale != 1 || page->offset != 0 || can_occur(page->no_data, page->shape.type);
}

/* The narrowest float that holds every sample. */
static pxh_type converted_type(pxh_type type)
{
    return type == PXH_FLOAT32 || pxh_type_size(type) <= 2 ? PXH_FLOAT32 : PXH_FLOAT64;
}

/* The tag is decimal text, and the greatest float32 is often written with too few digits. */
static bool is_missing(const pxi_stored_page *page, double sample)
{
    if (page->shape.type != PXH_FLOAT32)
        return sample == page->no_data;
    return sample == (float)page->no_data ||
           (fabs(sample) == FLT_MAX && fabs(page->no_data / sample - 1) < 1e-5);
}

/* A photograph's saturated colours have channels at 0 and 255, so there a pixel is missing only if
 * all its colours are. */
static bool is_photographed(const pxi_stored_page *page, const pxh_image *row, int64_t x)
{
    const uint8_t *pixel = (const uint8_t *)row->data + x * row->pixel_stride;
    return row->type == PXH_UINT8 && row->channels >= 3 &&
           !(is_missing(page, pixel[0]) && pixel[1] == pixel[0] && pixel[2] == pixel[0]);
}

static void convert_row(const pxi_stored_page *page, const pxh_image *row, void *converted)
{
    const pxh_image to =
        pxh_image_view(converted, row->width, 1, row->channels, converted_type(row->type));
    const int64_t colours = row->channels - (page->last_channel != PXI_LAST_IS_DATA);
    double run[PXI_RUN];
    for (int64_t left = 0; left < row->width; left += PXI_RUN)
        for (int64_t channel = 0; channel < row->channels; channel++) {
            const int64_t count = pxi_min(PXI_RUN, row->width - left);
            pxi_load_run(row, left, 0, channel, count, run);
            for (int64_t i = 0; i < count; i++) {
                const bool is_nan = is_missing(page, run[i]) && channel < colours &&
                                    !is_photographed(page, row, left + i);
                run[i] = is_nan ? NAN : page->offset + page->scale * run[i];
            }
            pxi_store_run(&to, left, 0, channel, count, run);
        }
}

/* Rows in the stored order, and of the page's final type. */
static pxh_status read_values(pxi_reader *reader, int64_t top, int64_t count, uint8_t *rows)
{
    pxi_file *file = &reader->file;
    if (!reader->stored_row)
        return file->format->read_rows(file, top, count, rows);
    pxh_image row = file->page.shape;
    row.data = reader->stored_row;
    row.height = 1;
    for (int64_t y = 0; y < count; y++) {
        PXI_TRY(file->format->read_rows(file, top + y, 1, row.data));
        convert_row(&file->page, &row, rows + y * row.width * reader->shape.pixel_stride);
    }
    return PXH_OK;
}

/* ---- Orientation ---------------------------------------------------------------------------- */

static bool is_turned(const pxi_stored_page *page)
{
    return page->orientation >= 2 && page->orientation <= 8;
}

static bool is_sideways(const pxi_stored_page *page)
{
    return is_turned(page) && page->orientation >= 5;
}

static pxh_status decode_whole(pxi_reader *reader)
{
    const pxi_stored_page *page = &reader->file.page;
    pxh_image view = reader->shape;
    view.data = reader->whole = pxi_allocate((size_t)(view.height * view.row_stride));
    if (!view.data)
        return PXH_ERROR_MEMORY;
    PXI_TRY(read_values(reader, 0, page->shape.height, view.data));
    if (is_sideways(page)) {
        view.row_stride = view.pixel_stride;
        view.pixel_stride *= view.height;
    }
    const int turn = page->orientation;
    if (turn == 2 || turn == 3 || turn == 6 || turn == 7) {
        view.data = (char *)view.data + (view.width - 1) * view.pixel_stride;
        view.pixel_stride = -view.pixel_stride;
    }
    if (turn == 3 || turn == 4 || turn == 7 || turn == 8) {
        view.data = (char *)view.data + (view.height - 1) * view.row_stride;
        view.row_stride = -view.row_stride;
    }
    reader->upright = view;
    return PXH_OK;
}

static pxh_status read_turned(pxi_reader *reader, int64_t count, void *rows)
{
    if (!reader->whole)
        PXI_TRY(decode_whole(reader));
    const pxh_image from =
        pxi_crop(&reader->upright, pxi_rect(0, reader->next_row, reader->shape.width, count));
    const pxh_image to = pxh_image_view(rows, from.width, count, from.channels, from.type);
    pxi_copy_pixels(&from, &to);
    return PXH_OK;
}

/* ---- Pages ---------------------------------------------------------------------------------- */

pxh_status pxi_open_page(pxi_reader *reader, int64_t index, pxi_page *page)
{
    pxi_file *file = &reader->file;
    close_page(reader);
    if (index < 0 || index >= pxi_page_count(reader))
        return PXI_FAIL(PXH_ERROR_VALUE, "there is no page %" PRId64 ": the file has %" PRId64,
                        index + 1, pxi_page_count(reader));
    if (reader->start_count > 1) {
        PXI_TRY(pxi_open_file(file, file->format, file_in_series(reader, (size_t)index)));
        index = 0;
    }
    PXI_TRY(file->format->open_page(file, index));

    const pxi_stored_page *stored = &file->page;
    pxh_image shape = stored->shape;
    if (is_converted(stored)) {
        reader->stored_row = pxi_allocate((size_t)shape.row_stride);
        if (!reader->stored_row)
            return PXH_ERROR_MEMORY;
        shape.type = converted_type(shape.type);
    }
    reader->shape = pxh_image_view(NULL, is_sideways(stored) ? shape.height : shape.width,
                                   is_sideways(stored) ? shape.width : shape.height, shape.channels,
                                   shape.type);
    *page = (pxi_page){reader->shape, stored->last_channel, is_turned(stored)};
    return PXH_OK;
}

pxh_status pxi_open_only_page(pxi_reader *reader, const char *advice, pxi_page *page)
{
    /* A file that is cut short seems to have one more page, and opening that names the cause. */
    const int64_t count = pxi_page_count(reader);
    PXI_TRY(pxi_open_page(reader, count == 2, page));
    if (count == 1)
        return PXH_OK;
    return PXI_FAIL(PXH_ERROR_VALUE, "the file has %" PRId64 " pages or frames; %s", count, advice);
}

pxh_status pxi_read_rows(pxi_reader *reader, int64_t count, void *rows)
{
    if (count < 1 || count > reader->shape.height - reader->next_row)
        return PXI_FAIL(PXH_ERROR_VALUE, "no open page has %" PRId64 " more rows", count);
    const pxh_status status = is_turned(&reader->file.page)
                                  ? read_turned(reader, count, rows)
                                  : read_values(reader, reader->next_row, count, rows);
    reader->next_row += count;
    if (status != PXH_OK || reader->next_row == reader->shape.height)
        close_page(reader);
    return status;
}
