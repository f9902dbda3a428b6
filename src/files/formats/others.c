/* The formats that libvips reads with no help: GIF, WebP, AVIF, HEIC and the rest. */
#include "files/decoder.h"

/* An animation's frame is drawn over those before it, so frames are decoded in runs, one below
 * another. libvips limits a run's rows, and some loaders hold all of it. */
enum { MAX_RUN_ROWS = 8000000, MAX_HELD_RUN_BYTES = 64 << 20 };

typedef struct other_state {
    pxi_decoder decoder;
    int64_t first_page; /* of the decoder's run */
    int64_t frame_height, run_length;
} other_state;

static pxh_status open_run(pxi_file *file, int64_t first, int64_t count)
{
    const pxi_format *format = file->format;
    const bool is_heif = format == &pxi_heic || format == &pxi_avif;
    const pxi_encoded encoded = {
        .name = format->name,
        .rest = file->input,
        .loader = is_heif                    ? "heifload"
                  : format == &pxi_jpeg_xl   ? "jxlload"
                  : format == &pxi_jpeg_2000 ? "jp2kload"
                  : format == &pxi_openexr   ? "magickload"
                                             : NULL,
        .may_lack_codec = is_heif || format == &pxi_openexr,
        .page = (int)first,
        .pages = (int)count,
    };
    other_state *state = file->state;
    state->first_page = first;
    PXI_TRY(pxi_open_decoder(&encoded, &state->decoder));
    state->frame_height = state->decoder.shape.height / count;
    return PXH_OK;
}

static pxh_status open_other(pxi_file *file)
{
    other_state *state = file->state;
    const pxi_decoder *decoder = &state->decoder;
    PXI_TRY(open_run(file, 0, 1));
    file->page_count = decoder->page_count;
    const int64_t rows =
        decoder->is_streamed ? MAX_RUN_ROWS : MAX_HELD_RUN_BYTES / decoder->shape.row_stride;
    const bool is_animation = file->format == &pxi_gif || file->format == &pxi_webp;
    state->run_length =
        is_animation ? pxi_max(1, pxi_min(rows, MAX_RUN_ROWS) / state->frame_height) : 1;
    return PXH_OK;
}

static pxh_status open_other_page(pxi_file *file, int64_t index)
{
    other_state *state = file->state;
    const pxi_decoder *decoder = &state->decoder;
    if (!decoder->image || decoder->next_row != (index - state->first_page) * state->frame_height)
        PXI_TRY(open_run(file, index, pxi_min(state->run_length, file->page_count - index)));
    return pxi_adopt_shape(file, decoder, state->frame_height);
}

static bool skip_riff(pxi_cursor *cursor)
{
    uint8_t header[8];
    return pxi_take_bytes(cursor, sizeof header, header) &&
           pxi_skip_bytes(cursor, pxi_little_endian(header + 4, 4));
}

#define OTHER_FORMAT(name, skip)                                                                   \
    {                                                                                              \
        name, sizeof(other_state), open_other, open_other_page, pxi_read_decoded_rows,             \
            pxi_close_decoded_file, skip                                                           \
    }

const pxi_format pxi_gif = OTHER_FORMAT("GIF", NULL);
const pxi_format pxi_webp = OTHER_FORMAT("WebP", skip_riff);
const pxi_format pxi_avif = OTHER_FORMAT("AVIF", NULL);
const pxi_format pxi_heic = OTHER_FORMAT("HEIC", NULL);
const pxi_format pxi_jpeg_2000 = OTHER_FORMAT("JPEG 2000", NULL);
const pxi_format pxi_jpeg_xl = OTHER_FORMAT("JPEG XL", NULL);
const pxi_format pxi_openexr = OTHER_FORMAT("OpenEXR", NULL);
const pxi_format pxi_other_format = OTHER_FORMAT(NULL, NULL);
