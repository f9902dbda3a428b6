/* Block reductions. The unit of work is a strip: as many blocks of one block row as the cache
 * holds a row of. A strip that is too large for one job is cut into parts, folded afterwards. */
#include "core/image.h"
#include "cpu/kernels/fold.h"
#include "cpu/kernels/widen.h"
#include "cpu/pool.h"
#include "cpu/primitives/operations.h"

enum {
    ROW_BYTES = 8192,
    STAGED_BYTES = 16384,
    JOB_ELEMENTS = 1 << 17,
    NARROW = 16,
    SMALL_STRIP = 128, /* pixels; setting one up costs as much as gathering them */
    BYTES_PER_NANOSECOND = 40,
};

typedef struct reduce {
    pxh_image image, blocks;
    int64_t block_width, block_height;
    pxh_reduction reduction;
    const pxi_widen_kernels *reader;
    const pxi_fold_steps *fold;
    pxi_ranking ranking;
    pxh_type accumulator;
    int64_t pixel_bytes; /* of accumulators */

    int64_t row_pixels; /* that are accumulated at once */
    int64_t strip_blocks, strips_across, strips, strips_per_job;
    int64_t part_width, part_height, parts_across, parts;
    char *partials; /* for each strip and part, if there are several parts */
} reduce;

typedef struct buffers {
    char *columns, *spare, *staged;
    int64_t staged_bytes;
} buffers;

static pxh_status take_buffers(const reduce *work, pxi_arena *scratch, buffers *held)
{
    const int64_t row_bytes = work->row_pixels * work->pixel_bytes;
    held->staged_bytes = pxi_max(row_bytes, STAGED_BYTES);
    PXI_TAKE(held->columns, scratch, row_bytes);
    PXI_TAKE(held->spare, scratch, row_bytes);
    PXI_TAKE(held->staged, scratch, held->staged_bytes);
    return PXH_OK;
}

static void fold_rows(const reduce *work, pxh_rect rect, const buffers *held)
{
    const pxh_image area = pxi_crop(&work->image, rect);
    const int64_t count = area.width * area.channels, row_bytes = area.width * work->pixel_bytes;
    const bool is_sum = !work->fold->unrank;
    if (pxi_rows_are_contiguous(&area) && (!is_sum || area.type == work->accumulator)) {
        work->fold->rows(area.data, area.row_stride, area.height, count, work->ranking,
                         held->columns);
        return;
    }
    const int64_t step = held->staged_bytes / row_bytes;
    for (int64_t y = 0; y < area.height; y += step) {
        const pxh_image rows =
            pxi_crop(&area, pxi_rect(0, y, area.width, pxi_min(step, area.height - y)));
        if (is_sum) {
            work->reader->widen(&rows, work->accumulator, held->staged);
        } else {
            const pxh_image staged =
                pxh_image_view(held->staged, rows.width, rows.height, rows.channels, rows.type);
            pxi_copy_pixels(&rows, &staged);
        }
        work->fold->rows(held->staged, row_bytes, rows.height, count, work->ranking, held->columns);
    }
}

/* Of `count` blocks, which `rect` covers or lies within. Returns where their accumulators are. */
static void *fold_area(const reduce *work, pxh_rect rect, int64_t count, const buffers *held)
{
    const int64_t width = pxi_min(work->block_width, work->row_pixels);
    memset(held->columns, 0, (size_t)(count * width * work->pixel_bytes));
    for (int64_t x = 0; x < rect.width; x += work->row_pixels)
        fold_rows(
            work,
            pxi_rect(rect.x + x, rect.y, pxi_min(work->row_pixels, rect.width - x), rect.height),
            held);
    return work->fold->columns(held->columns, count, width, work->image.channels, held->spare);
}

static pxh_rect blocks_of_strip(const reduce *work, int64_t strip)
{
    /* Strips follow one another as the image's memory does. */
    const bool goes_down = pxi_is_column_major(&work->image);
    const int64_t run = goes_down ? work->blocks.height : work->strips_across;
    const int64_t x = (goes_down ? strip / run : strip % run) * work->strip_blocks;
    return pxi_rect(x, goes_down ? strip % run : strip / run,
                    pxi_min(work->strip_blocks, work->blocks.width - x), 1);
}

static pxh_rect pixels_of_blocks(const reduce *work, pxh_rect blocks)
{
    return pxi_rect_intersect(pxi_rect(blocks.x * work->block_width, blocks.y * work->block_height,
                                       blocks.width * work->block_width, work->block_height),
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
        work->fold->unrank(results, blocks.width * channels, work->ranking);
    if (work->reduction == PXH_REDUCE_MEAN) {
        const pxh_rect edge = pixels_of_blocks(work, pxi_rect(blocks.x + last, blocks.y, 1, 1));
        divide(work->accumulator, results, last * channels, work->block_width * edge.height);
        divide(work->accumulator, results + last * work->pixel_bytes, channels,
               edge.width * edge.height);
    }
    const pxh_image output = pxi_crop(&work->blocks, blocks);
    pxi_store_tile(results, &output);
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
        memcpy(partial_of(work, job), fold_area(work, rect, blocks.width, &held), bytes);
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
               work->partials
                   ? fold_parts(work, strip, blocks.width, &held)
                   : fold_area(work, pixels_of_blocks(work, blocks), blocks.width, &held));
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
    work->strips = work->strips_across * work->blocks.height;

    const int64_t job_pixels = pxi_max(room, JOB_ELEMENTS / channels);
    work->part_width = pxi_min(strip_width, job_pixels);
    work->part_height = pxi_min(work->block_height, job_pixels / work->part_width);
    work->parts_across = pxi_divide_up(strip_width, work->part_width);
    work->parts = work->parts_across * pxi_divide_up(work->block_height, work->part_height);
    work->strips_per_job = job_pixels / (work->part_width * work->part_height);
}

pxh_status pxi_cpu_block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                                int64_t block_height, pxh_reduction reduction,
                                const pxh_image *blocks)
{
    const int64_t size = (int64_t)pxh_type_size(image->type);
    const bool is_turned = pxi_is_narrow(image, pxi_max(NARROW, SMALL_STRIP / block_height)) ||
                           (pxi_is_column_major(image) && image->height >= NARROW);
    const pxh_type accumulator = pxi_accumulator_type(reduction, image->type, size);
    reduce work = {.image = is_turned ? pxi_transposed(image) : *image,
                   .blocks = is_turned ? pxi_transposed(blocks) : *blocks,
                   .block_width = is_turned ? block_height : block_width,
                   .block_height = is_turned ? block_width : block_height,
                   .reduction = reduction,
                   .reader = PXI_KERNELS(context->isa, widen),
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
