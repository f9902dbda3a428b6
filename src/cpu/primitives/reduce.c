/* Block reductions. The unit of work is a strip: as many blocks as the cache holds a row of
 * each of. A strip that is too large for one job is cut into parts, folded afterwards. */
#include "core/image.h"
#include "core/pool.h"
#include "cpu/primitives/kernels/fold.h"
#include "cpu/primitives/kernels/widen.h"
#include "cpu/primitives/operations.h"

enum {
    ROW_BYTES = 8192,
    STAGED_BYTES = 16384,
    JOB_ELEMENTS = 1 << 17,
    NARROW = 16,
    MIN_PLANE_PIXELS = 1024,
    SHORT_BLOCK = 16,
    MIN_WIDENED_BYTES = 64,
    SHORT_ROW_BYTES = 256,  /* setting one up costs as much as gathering it */
    TURNED_STRIP_ROWS = 16, /* enough to transpose the results in vectors */
    BYTES_PER_NANOSECOND = 40,
};

typedef struct reduce {
    pxh_image image, blocks;
    int64_t block_width, block_height;
    pxh_reduction reduction;
    pxi_isa isa;
    const pxi_fold_steps *fold;
    pxi_ranking ranking;
    pxh_type accumulator;
    int64_t pixel_bytes; /* of accumulators */

    int64_t row_pixels; /* that are accumulated at once */
    int64_t strip_blocks, strip_rows, strips_across, strips_down, strips, strips_per_job;
    int64_t part_width, part_height, parts_across, parts;
    char *partials; /* for each strip and part, if there are several parts */
} reduce;

typedef struct buffers {
    char *columns, *spare, *staged;
    int64_t staged_bytes;
} buffers;

static pxh_status take_buffers(const reduce *work, pxi_arena *scratch, buffers *held)
{
    const int64_t row_bytes = work->strip_rows * work->row_pixels * work->pixel_bytes;
    held->staged_bytes = pxi_max(row_bytes, STAGED_BYTES);
    PXI_TAKE(held->columns, scratch, row_bytes);
    PXI_TAKE(held->spare, scratch, held->staged_bytes);
    PXI_TAKE(held->staged, scratch, held->staged_bytes);
    return PXH_OK;
}

/* Puts the rows in `staged`, unpadded, as the folds read them. */
static void stage(const reduce *work, const pxh_image *rows, const buffers *held)
{
    if (work->fold->unrank || rows->type == work->accumulator) {
        pxi_load_tile(work->isa, rows, held->staged);
        return;
    }
    const int64_t row_bytes = rows->width * rows->channels * (int64_t)pxh_type_size(rows->type);
    const bool is_direct = pxi_rows_are_contiguous(rows) && row_bytes >= MIN_WIDENED_BYTES;
    const pxh_image packed = is_direct ? *rows : pxi_load_tile(work->isa, rows, held->spare);
    PXI_KERNELS(work->isa, widen)->widen(&packed, work->accumulator, held->staged);
}

static void fold_rows(const reduce *work, pxh_rect rect, char *columns, const buffers *held)
{
    const pxh_image area = pxi_crop(&work->image, rect);
    const int64_t count = area.width * area.channels, row_bytes = area.width * work->pixel_bytes;
    const bool is_sum = !work->fold->unrank;
    if (pxi_rows_are_contiguous(&area) && (!is_sum || area.type == work->accumulator)) {
        work->fold->rows(area.data, area.row_stride, area.height, count, work->ranking, columns);
        return;
    }
    const int64_t step = held->staged_bytes / row_bytes;
    for (int64_t y = 0; y < area.height; y += step) {
        const pxh_image rows =
            pxi_crop(&area, pxi_rect(0, y, area.width, pxi_min(step, area.height - y)));
        stage(work, &rows, held);
        work->fold->rows(held->staged, row_bytes, rows.height, count, work->ranking, columns);
    }
}

/* Folds the first rows of all the blocks as one long row, then their second rows, and so on. */
static void fold_short_rows(const reduce *work, pxh_rect rect, int64_t pitch, const buffers *held)
{
    for (int64_t y = 0; y < pxi_min(work->block_height, rect.height); y++) {
        pxh_image rows =
            pxi_crop(&work->image, pxi_rect(rect.x, rect.y + y, rect.width,
                                            pxi_divide_up(rect.height - y, work->block_height)));
        rows.row_stride *= work->block_height;
        stage(work, &rows, held);
        work->fold->rows(held->staged, 0, 1, rows.width * rows.height * rows.channels,
                         work->ranking, held->columns);
    }
    if (pitch == rect.width * work->pixel_bytes)
        return;
    /* Spreads the rows out, so that their partial blocks are padded. */
    pxh_image spread =
        pxh_image_view(held->columns, rect.width, pxi_divide_up(rect.height, work->block_height),
                       work->image.channels, work->accumulator);
    pxi_load_tile(work->isa, &spread, held->spare);
    spread.row_stride = pitch;
    memset(held->columns, 0, (size_t)(spread.height * pitch));
    pxi_store_tile(work->isa, held->spare, &spread);
}

/* Reduces `rect`, which covers `blocks` or lies within them. Returns where their accumulators are.
 */
static void *fold_area(const reduce *work, pxh_rect rect, pxh_rect blocks, const buffers *held)
{
    const int64_t width = pxi_min(work->block_width, work->row_pixels);
    const int64_t pitch = blocks.width * width * work->pixel_bytes;
    memset(held->columns, 0, (size_t)(blocks.height * pitch));
    if (pitch < SHORT_ROW_BYTES && blocks.height > 1 && work->block_height <= SHORT_BLOCK) {
        fold_short_rows(work, rect, pitch, held);
    } else {
        for (int64_t row = 0; row < blocks.height; row++) {
            const int64_t y = row * work->block_height;
            for (int64_t x = 0; x < rect.width; x += work->row_pixels)
                fold_rows(work,
                          pxi_rect(rect.x + x, rect.y + y,
                                   pxi_min(work->row_pixels, rect.width - x),
                                   pxi_min(work->block_height, rect.height - y)),
                          held->columns + row * pitch, held);
        }
    }
    return work->fold->columns(held->columns, blocks.width * blocks.height, width,
                               work->image.channels, held->spare);
}

static pxh_rect blocks_of_strip(const reduce *work, int64_t strip)
{
    /* Strips follow one another as the image's memory does. */
    const bool goes_down = pxi_is_column_major(&work->image);
    const int64_t run = goes_down ? work->strips_down : work->strips_across;
    const int64_t x = (goes_down ? strip / run : strip % run) * work->strip_blocks;
    const int64_t y = (goes_down ? strip % run : strip / run) * work->strip_rows;
    return pxi_rect(x, y, pxi_min(work->strip_blocks, work->blocks.width - x),
                    pxi_min(work->strip_rows, work->blocks.height - y));
}

static pxh_rect pixels_of_blocks(const reduce *work, pxh_rect blocks)
{
    return pxi_rect_intersect(pxi_rect(blocks.x * work->block_width, blocks.y * work->block_height,
                                       blocks.width * work->block_width,
                                       blocks.height * work->block_height),
                              pxi_rect(0, 0, work->image.width, work->image.height));
}

static void divide(pxh_type type, char *sums, int64_t count, int64_t pixels)
{
    for (int64_t i = 0; i < count; i++, sums += sizeof(double)) {
        int64_t bits = 0;
        memcpy(&bits, sums, sizeof bits);
        const double sum = type == PXH_INT64 ? (double)bits : pxi_double_from((uint64_t)bits);
        const double mean = sum / (double)pixels;
        memcpy(sums, &mean, sizeof mean);
    }
}

static void finish(const reduce *work, pxh_rect blocks, char *results)
{
    const int64_t channels = work->image.channels, last = blocks.width - 1;
    if (work->fold->unrank)
        work->fold->unrank(results, blocks.width * blocks.height * channels, work->ranking);
    for (int64_t y = 0; work->reduction == PXH_REDUCE_MEAN && y < blocks.height; y++) {
        const pxh_rect edge = pixels_of_blocks(work, pxi_rect(blocks.x + last, blocks.y + y, 1, 1));
        char *row = results + y * blocks.width * work->pixel_bytes;
        divide(work->accumulator, row, last * channels, work->block_width * edge.height);
        divide(work->accumulator, row + last * work->pixel_bytes, channels,
               edge.width * edge.height);
    }
    const pxh_image output = pxi_crop(&work->blocks, blocks);
    pxi_store_tile(work->isa, results, &output);
}

static char *partial_of(const reduce *work, int64_t index)
{
    return work->partials + index * work->strip_blocks * work->pixel_bytes;
}

static pxh_status fold_part(void *argument, int64_t job, const pxi_worker *worker)
{
    const reduce *work = argument;
    buffers held;
    PXI_TRY(take_buffers(work, worker->scratch, &held));
    const int64_t part = job % work->parts;
    const pxh_rect blocks = blocks_of_strip(work, job / work->parts);
    const pxh_rect strip = pixels_of_blocks(work, blocks);
    const pxh_rect rect =
        pxi_rect_intersect(strip, pxi_rect(strip.x + part % work->parts_across * work->part_width,
                                           strip.y + part / work->parts_across * work->part_height,
                                           work->part_width, work->part_height));
    const size_t bytes = (size_t)(blocks.width * work->pixel_bytes);
    if (pxi_rect_is_empty(rect))
        memset(partial_of(work, job), 0, bytes);
    else
        memcpy(partial_of(work, job), fold_area(work, rect, blocks, &held), bytes);
    return PXH_OK;
}

static void *fold_parts(const reduce *work, int64_t strip, int64_t count, const buffers *held)
{
    memset(held->columns, 0, (size_t)(count * work->pixel_bytes));
    work->fold->rows(partial_of(work, strip * work->parts), work->strip_blocks * work->pixel_bytes,
                     work->parts, count * work->image.channels, (pxi_ranking){0}, held->columns);
    return held->columns;
}

static pxh_status reduce_strips(void *argument, int64_t job, const pxi_worker *worker)
{
    const reduce *work = argument;
    buffers held;
    PXI_TRY(take_buffers(work, worker->scratch, &held));
    const int64_t end = pxi_min(work->strips, (job + 1) * work->strips_per_job);
    for (int64_t strip = job * work->strips_per_job; strip < end; strip++) {
        const pxh_rect blocks = blocks_of_strip(work, strip);
        finish(work, blocks,
               work->partials ? fold_parts(work, strip, blocks.width, &held)
                              : fold_area(work, pixels_of_blocks(work, blocks), blocks, &held));
    }
    return PXH_OK;
}

/* Depends on the shapes alone, so that a float sum does not depend on the threads. */
static void divide_work(reduce *work)
{
    const int64_t channels = work->image.channels;
    const int64_t row_bytes = work->fold->unrank ? 2 * ROW_BYTES : ROW_BYTES;
    const int64_t room = pxi_max(1, row_bytes / work->pixel_bytes);
    work->strip_blocks = pxi_min(work->blocks.width, pxi_max(1, room / work->block_width));
    const int64_t strip_width = work->strip_blocks * work->block_width;
    work->row_pixels = pxi_min(room, strip_width);
    work->strips_across = pxi_divide_up(work->blocks.width, work->strip_blocks);

    const int64_t job_pixels = pxi_max(room, JOB_ELEMENTS / channels);
    work->part_width = pxi_min(strip_width, job_pixels);
    work->part_height = pxi_min(work->block_height, job_pixels / work->part_width);
    work->parts_across = pxi_divide_up(strip_width, work->part_width);
    work->parts = work->parts_across * pxi_divide_up(work->block_height, work->part_height);

    const int64_t rows_per_job = job_pixels / (work->part_width * work->part_height);
    const int64_t wanted_rows =
        pxi_max(room / strip_width, pxi_is_column_major(&work->blocks) ? TURNED_STRIP_ROWS : 1);
    work->strip_rows =
        work->parts > 1 ? 1 : pxi_min(wanted_rows, pxi_min(rows_per_job, work->blocks.height));
    work->strips_down = pxi_divide_up(work->blocks.height, work->strip_rows);
    work->strips = work->strips_across * work->strips_down;
    work->strips_per_job = rows_per_job / work->strip_rows;
}

static pxh_status reduce_pixels(pxh_context *context, const pxh_image *image, int64_t block_width,
                                int64_t block_height, pxh_reduction reduction,
                                const pxh_image *blocks)
{
    const int64_t size = (int64_t)pxh_type_size(image->type);
    const bool is_turned = pxi_is_narrow(image, block_height > SHORT_BLOCK ? NARROW : NARROW / 2) ||
                           (pxi_is_column_major(image) && image->height >= NARROW);
    const pxh_type accumulator = pxi_accumulator_type(reduction, image->type, size);
    reduce work = {.image = is_turned ? pxi_transposed(image) : *image,
                   .blocks = is_turned ? pxi_transposed(blocks) : *blocks,
                   .block_width = is_turned ? block_height : block_width,
                   .block_height = is_turned ? block_width : block_height,
                   .reduction = reduction,
                   .isa = context->isa,
                   .fold = PXI_KERNELS(context->isa, fold)->steps_for(accumulator),
                   .ranking = pxi_ranking_of(image->type, size, reduction == PXH_REDUCE_MIN),
                   .accumulator = accumulator,
                   .pixel_bytes = image->channels * (int64_t)pxh_type_size(accumulator)};
    divide_work(&work);
    double nanoseconds =
        (double)(image->width * image->height) * (double)work.pixel_bytes / BYTES_PER_NANOSECOND;
    if (work.parts > 1) {
        PXI_TAKE(work.partials, &context->scratch,
                 work.strips * work.parts * work.strip_blocks * work.pixel_bytes);
        PXI_TRY(pxi_parallel(context, work.strips * work.parts, nanoseconds, fold_part, &work));
        nanoseconds /= (double)work.part_height;
    }
    return pxi_parallel(context, pxi_divide_up(work.strips, work.strips_per_job), nanoseconds,
                        reduce_strips, &work);
}

pxh_status pxi_cpu_block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                                int64_t block_height, pxh_reduction reduction,
                                const pxh_image *blocks)
{
    /* Channels that are planes are read one at a time. */
    const bool is_planar =
        image->width * image->height >= MIN_PLANE_PIXELS &&
        pxi_magnitude(image->channel_stride) >
            pxi_max(pxi_magnitude(image->row_stride), pxi_magnitude(image->pixel_stride));
    const int64_t together = is_planar ? 1 : image->channels;
    for (int64_t channel = 0; channel < image->channels; channel += together) {
        const pxh_image from = pxi_channels(image, channel, together),
                        to = pxi_channels(blocks, channel, together);
        PXI_TRY(reduce_pixels(context, &from, block_width, block_height, reduction, &to));
    }
    return PXH_OK;
}
