/* Laying out a template for the window kernels, and summing one window with them. */
#include "cpu/exact/exact.h"

#include "core/image.h"

enum { SAMPLES_PER_CHUNK = 1024, ROWS_IN_PLACE = 64, ROWS_PER_POLL = 256 };

static void lay_out_weights(const pxi_pattern *pattern, int64_t y, int64_t step,
                            int16_t *restrict weights)
{
    const int64_t planes = pattern->scoring.planes, width = pattern->pixels.width;
    const uint8_t *pixels = (const uint8_t *)pxi_pixel_at(&pattern->pixels, 0, y);
    if (!pattern->mask && step == planes) {
        for (int64_t i = 0; i < width * planes; i++)
            weights[i] = pixels[i];
        return;
    }
    for (int64_t plane = 0; plane < planes; plane++)
        for (int64_t x = 0; x < width; x++)
            if (!pattern->mask || pattern->mask[y * width + x])
                weights[x * step + plane] = pixels[x * planes + plane];
}

static pxh_status prepare_bytes(pxh_context *context, int64_t step, pxi_exact_pattern *prepared)
{
    const pxi_pattern *pattern = prepared->pattern;
    const int64_t width = pattern->pixels.width, height = pattern->pixels.height;
    const int64_t length =
        pxi_round_up(width * step, PXI_KERNELS(context->isa, window)->step_bytes);
    const int planes = pattern->scoring.planes;
    const int64_t count_rows = pattern->mask ? height : 1, rows = height + count_rows + planes;
    int16_t *weights = NULL;
    PXI_TAKE(weights, &context->scratch, rows * length);
    memset(weights, 0, sizeof *weights * (size_t)(rows * length));
    int16_t *counts = weights + height * length, *ones = counts + count_rows * length;
    for (int64_t y = 0; y < height; y++)
        lay_out_weights(pattern, y, step, weights + y * length);
    for (int64_t plane = 0; plane < planes; plane++) {
        for (int64_t x = 0; x < width; x++)
            ones[plane * length + x * step + plane] = 1;
        for (int64_t y = 0; y < count_rows; y++)
            for (int64_t x = 0; x < width; x++)
                counts[y * length + x * step + plane] =
                    !pattern->mask || pattern->mask[y * width + x] ? -1 : 0;
    }
    prepared->bytes = (pxi_byte_operands){
        weights, counts, ones, length, height, pattern->mask ? length : 0, planes};
    return PXH_OK;
}

static pxh_status prepare_planes(pxh_context *context, pxi_exact_pattern *prepared)
{
    const pxi_pattern *pattern = prepared->pattern;
    const int64_t width = pattern->pixels.width, height = pattern->pixels.height;
    const int64_t pitch = prepared->pitch = pxi_round_up(width, PXI_LANE_COLUMNS);
    PXI_TAKE(prepared->planes, &context->scratch, pattern->scoring.planes * height * pitch);
    const int64_t count_rows = pattern->mask ? height : 1;
    PXI_TAKE(prepared->counts, &context->scratch, count_rows * pitch);
    for (int plane = 0; plane < pattern->scoring.planes; plane++) {
        const pxi_plane_reader reader = {pxi_channels(&pattern->pixels, plane, 1), 1, 0};
        for (int64_t y = 0; y < height; y += ROWS_PER_POLL) {
            const int64_t rows = pxi_min(ROWS_PER_POLL, height - y);
            double *values = prepared->planes + (plane * height + y) * pitch;
            PXI_TRY(y > 0 ? pxi_poll_interrupt(context) : PXH_OK);
            memset(values, 0, sizeof *values * (size_t)(rows * pitch));
            PXI_KERNELS(context->isa, samples)
                ->read(&reader, pxi_rect(0, y, width, rows), values, pitch);
        }
    }
    for (int64_t y = 0; y < count_rows; y++) {
        int64_t *counts =
            memset(prepared->counts + y * pitch, 0xFF, sizeof *counts * (size_t)width);
        memset(counts + width, 0, sizeof *counts * (size_t)(pitch - width));
        for (int64_t x = 0; pattern->mask && x < width; x++)
            counts[x] = pattern->mask[y * width + x] ? -1 : 0;
    }
    return PXH_OK;
}

static pxh_status prepare_pattern(pxh_context *context, const pxh_image *image,
                                  const pxi_pattern *pattern, pxi_exact_pattern *prepared)
{
    prepared->pattern = pattern;
    return image->type == PXH_UINT8 && pattern->scoring.planes == image->channels
               ? prepare_bytes(context, pxi_sample_step(image), prepared)
               : prepare_planes(context, prepared);
}

pxh_status pxi_prepare_exact(pxh_context *context, const pxh_image *packed,
                             const pxh_template *templ, pxi_exact *exact)
{
    *exact = (pxi_exact){.image = *packed, .templ = templ, .isa = context->isa};
    if (templ->pattern.scoring.is_glyph)
        PXI_TRY(prepare_pattern(context, packed, &templ->colours, &exact->colours));
    return prepare_pattern(context, packed, &templ->pattern, &exact->scored);
}

static int64_t rows_per_chunk(const pxi_exact_pattern *prepared)
{
    return pxi_round_up(pxi_divide_up(SAMPLES_PER_CHUNK, prepared->pitch), PXI_LANE_ROWS);
}

static size_t buffer_size(const pxi_exact_pattern *prepared)
{
    if (prepared->bytes.weights)
        return (size_t)(prepared->bytes.row_length * prepared->bytes.height);
    if (!prepared->pattern)
        return 0;
    return sizeof(double) *
           (size_t)(prepared->pattern->scoring.planes * rows_per_chunk(prepared) * prepared->pitch);
}

pxh_status pxi_take_window_buffer(const pxi_exact *exact, pxi_arena *scratch, void **buffer)
{
    const size_t size = (size_t)pxi_max((int64_t)buffer_size(&exact->scored),
                                        (int64_t)buffer_size(&exact->colours));
    *buffer = pxi_arena_take(scratch, size);
    if (!*buffer)
        return PXH_ERROR_MEMORY;
    memset(*buffer, 0, size);
    return PXH_OK;
}

/* One window of one pattern. */
typedef struct summing {
    const pxi_exact *exact;
    const pxi_exact_pattern *prepared;
    pxh_rect window;
    void *buffer;
} summing;

static pxi_score score_bytes(const summing *job)
{
    const pxh_image *image = &job->exact->image;
    const pxi_byte_operands *bytes = &job->prepared->bytes;
    const char *window = pxi_pixel_at(image, job->window.x, job->window.y);
    int64_t row_stride = image->row_stride;
    const bool vectors_leave_view =
        bytes->row_length > pxi_bytes_spanned(image, image->width - job->window.x);
    if (vectors_leave_view) {
        for (int64_t row = 0; row < bytes->height; row++)
            memcpy((char *)job->buffer + row * bytes->row_length, window + row * row_stride,
                   (size_t)pxi_bytes_spanned(image, job->window.width));
        window = job->buffer;
        row_stride = bytes->row_length;
    }
    const pxi_integer_sums sums =
        PXI_KERNELS(job->exact->isa, window)->sum_bytes(bytes, (const uint8_t *)window, row_stride);
    return pxi_score_of_integers(&job->prepared->pattern->scoring, &sums);
}

static void read_window(const summing *job, int plane, pxh_rect part, double *values)
{
    const pxi_plane_reader reader =
        pxi_read_plane(&job->exact->image, &job->prepared->pattern->scoring, plane, 1, 0);
    part.x += job->window.x;
    part.y += job->window.y;
    PXI_KERNELS(job->exact->isa, samples)->read(&reader, part, values, job->prepared->pitch);
}

/* Some rows of the window from `row` down, with a channel for each plane. Its rows are unbroken,
 * and may be read up to the pattern's pitch. */
static pxh_image take_chunk(const summing *job, int64_t row)
{
    const pxi_exact_pattern *prepared = job->prepared;
    const pxh_image *image = &job->exact->image;
    const pxh_rect window = job->window;
    const bool is_in_place =
        pxi_sample_step(image) == 1 && window.x + prepared->pitch <= image->width;
    const int64_t rows =
        pxi_min(is_in_place ? ROWS_IN_PLACE : rows_per_chunk(prepared), window.height - row);
    const pxh_image packed =
        pxi_crop(image, pxi_rect(window.x, window.y + row, window.width, rows));
    if (is_in_place)
        return packed;
    const bool sums_channels = prepared->pattern->scoring.planes < image->channels;
    pxh_image planar = pxh_image_view(job->buffer, prepared->pitch, rows, 1,
                                      sums_channels ? PXH_FLOAT64 : image->type);
    planar.width = window.width;
    planar.channels = prepared->pattern->scoring.planes;
    planar.channel_stride = rows * planar.row_stride;
    if (sums_channels)
        read_window(job, 0, pxi_rect(0, row, window.width, rows), job->buffer);
    else
        PXI_KERNELS(job->exact->isa, samples)->separate(&packed, &planar);
    return planar;
}

static pxi_plane_operands operands_of(const summing *job, const pxh_image *chunk, int plane,
                                      int64_t row)
{
    const pxi_exact_pattern *prepared = job->prepared;
    const int64_t pitch = prepared->pitch, counts_pitch = prepared->pattern->mask ? pitch : 0;
    const pxh_image *image = &job->exact->image;
    /* Each plane of a copied chunk fetches a share of the next chunk's pixels. */
    const int64_t rows_ahead = chunk->data == job->buffer ? chunk->height : PXI_LANE_ROWS;
    const char *ahead = pxi_pixel_at(image, job->window.x,
                                     pxi_min(job->window.y + row + rows_ahead, image->height - 1));
    return (pxi_plane_operands){.ahead = ahead + plane * job->window.width * image->channel_stride,
                                .ahead_stride = image->row_stride,
                                .window = (const char *)chunk->data + plane * chunk->channel_stride,
                                .row_stride = chunk->row_stride,
                                .type = chunk->type,
                                .templ =
                                    prepared->planes + (plane * job->window.height + row) * pitch,
                                .counts = prepared->counts + row * counts_pitch,
                                .pitch = pitch,
                                .rows = chunk->height,
                                .counts_pitch = counts_pitch};
}

static pxi_score score_integers(const summing *job)
{
    const pxi_scoring *scoring = &job->prepared->pattern->scoring;
    pxi_integer_sums sums = {0};
    for (int64_t row = 0; row < job->window.height;) {
        const pxh_image chunk = take_chunk(job, row);
        for (int plane = 0; plane < scoring->planes; plane++) {
            const pxi_plane_operands operands = operands_of(job, &chunk, plane, row);
            PXI_KERNELS(job->exact->isa, window)->sum_integers(&operands, plane, &sums);
        }
        row += chunk.height;
    }
    return pxi_score_of_integers(scoring, &sums);
}

static void sum_floats(const summing *job, pxi_float_window *summed)
{
    const pxi_window_kernels *kernels = PXI_KERNELS(job->exact->isa, window);
    const pxi_scoring *scoring = &job->prepared->pattern->scoring;
    const int64_t anchor = job->prepared->pattern->first_pixel, width = job->window.width;
    double firsts[PXH_MAX_CHANNELS] = {0};
    pxi_float_lanes lanes[PXH_MAX_CHANNELS];
    memset(lanes, 0, sizeof *lanes * (size_t)scoring->planes);
    for (int plane = 0; plane < scoring->planes; plane++)
        read_window(job, plane, pxi_rect(anchor % width, anchor / width, 1, 1), &firsts[plane]);
    for (int64_t row = 0; row < job->window.height;) {
        const pxh_image chunk = take_chunk(job, row);
        for (int plane = 0; plane < scoring->planes; plane++) {
            const pxi_plane_operands operands = operands_of(job, &chunk, plane, row);
            kernels->sum_floats(&operands, scoring, plane, &summed->terms, firsts[plane],
                                &lanes[plane]);
        }
        row += chunk.height;
    }
    for (int plane = 0; plane < scoring->planes; plane++) {
        const pxi_float_sums sums = kernels->merge_lanes(&lanes[plane]);
        pxi_add_float_plane(summed, scoring, plane, firsts[plane], &sums);
    }
}

pxi_score pxi_score_window(const pxi_exact *exact, const pxi_exact_pattern *prepared, int64_t x,
                           int64_t y, void *buffer)
{
    const pxi_scoring *scoring = &prepared->pattern->scoring;
    const summing job = {exact, prepared, pxi_footprint(pxi_rect(x, y, 1, 1), exact->templ),
                         buffer};
    if (prepared->bytes.weights)
        return score_bytes(&job);
    if (!scoring->is_float)
        return score_integers(&job);
    pxi_float_window summed = pxi_start_float_window(scoring->scale, scoring->scale);
    sum_floats(&job, &summed);
    if (pxi_rescale_float_window(&summed, scoring))
        sum_floats(&job, &summed);
    return pxi_score_of_terms(scoring, &summed.terms);
}
