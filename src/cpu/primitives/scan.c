/* Tables, row scans and phasor scans, a cache-sized tile at a time.
 *
 * Threads take pieces: bands of rows, or runs of columns if the rows are few. Where a piece needs
 * the sums of those before it, a rehearsal that reads the image and writes no output finds them. */
#include "core/image.h"
#include "core/pool.h"
#include "cpu/primitives/operations.h"
#include "cpu/primitives/scan_tile.h"
#include "primitives/fit.h"
#include "primitives/turns.h"

enum {
    TILE_ELEMENTS = 1024,
    BYTE_TILE_ELEMENTS = 32768,
    MAX_TILE_WIDTH = 4096,
    MAX_INTERLEAVED_ROW = 65536, /* elements */
    MIN_BYTE_ROW = 5,
    TURNED_TILE_SIDE = 64, /* for views that run down their columns */
    LINE_ELEMENTS = 16,
    APART_BYTES = 512, /* threads that write any closer slow each other */
    PIECES_PER_THREAD = 2,
    TILES_BETWEEN_POLLS = 64,
    MIN_BAND_HEIGHT = 32,
    MIN_SHARED_BYTES = 1 << 20, /* of output; less does not repay a rehearsal */
    MAX_PIECE_BYTES = 32 << 20,
    BYTES_PER_NANOSECOND = 20,
};

static int64_t lanes_of(const scan *work)
{
    return work->terms * work->image->channels;
}

/* A rehearsal has only summed each column. Their running sums are a table of one row. */
static void scan_column_sums(const scan *work, char *handover, const tile *at)
{
    const int64_t width = work->image->width * work->interleaved;
    for (int64_t lane = 0; lane < lanes_of(work); lane += work->interleaved) {
        char *row = handover + lane * work->image->width * work->size;
        void *above =
            work->interleaved > 1 ? memset(at->terms, 0, (size_t)(width * work->size)) : NULL;
        PXI_KERNELS(work->isa, scan)
            ->scan(work->type, &(pxi_scan_tile){.terms = row,
                                                .width = width,
                                                .height = 1,
                                                .columns = above,
                                                .sums = row,
                                                .channels = work->interleaved});
    }
}

static pxh_status scan_tile(const scan *work, tile *at, const pxi_worker *worker)
{
    pxi_scan_one_tile(work, *at);
    return ++at->number % TILES_BETWEEN_POLLS ? PXH_OK : pxi_check_in(worker);
}

static pxh_status scan_band(const scan *work, int64_t piece, char *handover, tile at,
                            const pxi_worker *worker)
{
    const pxh_image *image = work->image;
    const int64_t end = pxi_min((piece + 1) * work->piece_length, image->height);
    at.carries_per_term = work->tile_height;
    at.columns_per_term = image->width;
    const int64_t carries = lanes_of(work) * at.carries_per_term;
    if (image->width > work->tile_width)
        PXI_TAKE(at.carries, worker->scratch, carries);
    for (int64_t y = piece * work->piece_length; y < end; y += work->tile_height) {
        if (at.carries)
            memset(at.carries, 0, (size_t)carries * sizeof *at.carries);
        for (int64_t x = 0; x < image->width; x += work->tile_width) {
            at.rect = pxi_rect(x, y, pxi_min(work->tile_width, image->width - x),
                               pxi_min(work->tile_height, end - y));
            at.columns = handover ? handover + x * work->size : NULL;
            PXI_TRY(scan_tile(work, &at, worker));
        }
    }
    if (work->is_rehearsal)
        scan_column_sums(work, handover, &at);
    return PXH_OK;
}

static pxh_status scan_columns(const scan *work, int64_t piece, pxi_carry *handover, tile at,
                               const pxi_worker *worker)
{
    const pxh_image *image = work->image;
    const int64_t end = pxi_min((piece + 1) * work->piece_length, image->width);
    at.carries_per_term = image->height;
    at.columns_per_term = work->tile_width;
    const int64_t column_bytes = lanes_of(work) * at.columns_per_term * work->size;
    if (work->kind == TABLES)
        PXI_TAKE(at.columns, worker->scratch, column_bytes + PXI_SCAN_PADDING);
    for (int64_t x = piece * work->piece_length; x < end; x += work->tile_width) {
        if (at.columns)
            memset(at.columns, 0, (size_t)column_bytes);
        for (int64_t y = 0; y < image->height; y += work->tile_height) {
            at.rect = pxi_rect(x, y, pxi_min(work->tile_width, end - x),
                               pxi_min(work->tile_height, image->height - y));
            at.carries = handover + y;
            PXI_TRY(scan_tile(work, &at, worker));
        }
    }
    return PXH_OK;
}

/* Zeroes the row above the piece's columns, if it has the image's top. */
static void clear_top_border(const scan *work, int64_t piece)
{
    static const double zeros[TILE_ELEMENTS * PXI_SCAN_MAX_CHANNELS];
    const int64_t width = work->image->width;
    const int64_t end = work->in_bands ? width : pxi_min(width, (piece + 1) * work->piece_length);
    if (work->in_bands && piece > 0)
        return;
    tile at = {0};
    for (int64_t x = piece ? piece * work->piece_length : -1; x < end; x += TILE_ELEMENTS) {
        at.rect = pxi_rect(x, -1, pxi_min(TILE_ELEMENTS, end - x), 1);
        for (int64_t lane = 0; lane < lanes_of(work); lane += work->interleaved) {
            at.channel = lane / work->terms;
            const pxh_image border = view_of(work, &work->outputs[lane % work->terms], &at);
            pxi_store_tile(work->isa, zeros, &border);
        }
    }
}

static pxh_status scan_piece(void *argument, int64_t piece, const pxi_worker *worker)
{
    const scan *work = argument;
    const int64_t elements = work->tile_width * work->tile_height * work->interleaved;
    double *values = NULL, *terms = NULL;
    PXI_TAKE(values, worker->scratch, 2 * elements); /* may hold complex128 */
    PXI_TAKE(terms, worker->scratch, elements);
    const tile at = {.values = values, .terms = terms};
    if (work->kind == TABLES && !work->is_rehearsal)
        clear_top_border(work, piece);
    char *handover = work->handovers;
    if (handover)
        handover += (piece + work->is_rehearsal) * work->handover_stride;
    return work->in_bands ? scan_band(work, piece, handover, at, worker)
                          : scan_columns(work, piece, (pxi_carry *)handover, at, worker);
}

/* Turns each piece's own sums into those of everything before it. */
static void accumulate_handover(const scan *work, int64_t piece)
{
    char *own = work->handovers + piece * work->handover_stride;
    char *earlier = own - work->handover_stride;
    for (int64_t at = 0; at < work->handover_stride;) {
        if (!work->in_bands) {
            pxi_carry *sum = (pxi_carry *)(own + at);
            const pxi_carry *before = (const pxi_carry *)(earlier + at);
            if (work->type == PXH_FLOAT64)
                sum->real = pxi_long_sum_of(before->real.high,
                                            sum->real.high + (sum->real.low + before->real.low));
            else if (work->kind == PHASORS)
                sum->integer = pxi_add_turns(sum->integer, before->integer);
            else
                sum->integer += before->integer;
            at += sizeof *sum;
        } else {
            if (work->type == PXH_FLOAT64)
                *(double *)(own + at) += *(const double *)(earlier + at);
            else if (work->type == PXH_INT64)
                *(uint64_t *)(own + at) += *(const uint64_t *)(earlier + at);
            else
                *(uint32_t *)(own + at) += *(const uint32_t *)(earlier + at);
            at += work->size;
        }
    }
}

static bool can_interleave(const scan *work)
{
    const pxh_image *image = work->image;
    return work->kind == TABLES && work->terms == 1 && image->channels <= PXI_SCAN_MAX_CHANNELS &&
           image->width * image->channels <= MAX_INTERLEAVED_ROW &&
           pxi_rows_are_contiguous(work->outputs);
}

static void choose_tiles(scan *work)
{
    const pxh_image *image = work->image;
    const bool is_turned = (pxi_is_column_major(image) || pxi_is_column_major(work->outputs)) &&
                           image->height >= LINE_ELEMENTS;
    work->reads_bytes = PXI_KERNELS(work->isa, scan)->scan_bytes && work->type == PXH_UINT32 &&
                        image->type == PXH_UINT8 && image->width * image->channels >= MIN_BYTE_ROW;
    work->interleaved = !is_turned && can_interleave(work) ? image->channels : 1;
    const int64_t elements = work->reads_bytes && !is_turned ? BYTE_TILE_ELEMENTS
                             : is_turned                     ? TURNED_TILE_SIDE * TURNED_TILE_SIDE
                             : work->type == PXH_UINT32      ? 2 * TILE_ELEMENTS
                                                             : TILE_ELEMENTS;
    /* A turned tile is not a power of two wide, so that its columns spread over the cache. */
    work->tile_width =
        pxi_min(image->width, is_turned ? TURNED_TILE_SIDE - 8 : pxi_min(elements, MAX_TILE_WIDTH));
    if (work->interleaved > 1)
        work->tile_width = image->width;
    work->tile_height =
        pxi_min(image->height, pxi_max(1, elements / (work->tile_width * work->interleaved)));
}

static void choose_pieces(scan *work, int threads, int64_t bytes)
{
    const pxh_image *image = work->image;
    const int64_t wanted =
        pxi_max(threads > 1 ? PIECES_PER_THREAD * threads : 1, bytes / MAX_PIECE_BYTES);
    const int64_t bands =
        pxi_min(wanted, image->height / (work->kind == TABLES ? MIN_BAND_HEIGHT : 1));
    work->in_bands = 2 * bands >= wanted || image->width <= work->tile_width;
    const int64_t length = work->in_bands ? image->height : image->width;
    work->piece_length = work->in_bands
                             ? pxi_divide_up(length, pxi_max(1, bands))
                             : pxi_round_up(pxi_divide_up(length, wanted), work->tile_width);
    work->pieces = pxi_divide_up(length, work->piece_length);
}

static pxh_status run(pxh_context *context, scan *work)
{
    const pxh_image *image = work->image;
    work->isa = context->isa;
    work->size = (int64_t)pxh_type_size(work->type);
    const int64_t bytes = image->width * image->height * lanes_of(work) * work->size;
    const double nanoseconds =
        (double)bytes / BYTES_PER_NANOSECOND * (work->kind == PHASORS ? 2 : 1);
    const int threads = work->kind == TABLES && bytes < MIN_SHARED_BYTES ? 1 : context->threads;
    choose_tiles(work);
    choose_pieces(work, threads, bytes);
    if (work->in_bands && work->kind != TABLES)
        return pxi_parallel(context, work->pieces, nanoseconds, scan_piece, work);

    const bool is_shared = threads > 1 && work->pieces > 1 && bytes >= MIN_SHARED_BYTES;
    const int64_t lane_bytes =
        work->in_bands ? image->width * work->size : image->height * (int64_t)sizeof(pxi_carry);
    const int64_t handover =
        pxi_round_up(lanes_of(work) * lane_bytes + PXI_SCAN_PADDING, APART_BYTES);
    const int64_t handover_bytes = is_shared ? handover * work->pieces : handover;
    PXI_TAKE(work->handovers, &context->scratch, handover_bytes);
    memset(work->handovers, 0, (size_t)handover_bytes);
    if (!is_shared)
        return pxi_parallel(context, work->pieces, 0, scan_piece, work);

    work->handover_stride = handover;
    work->is_rehearsal = true;
    PXI_TRY(pxi_parallel(context, work->pieces - 1, nanoseconds, scan_piece, work));
    for (int64_t piece = 2; piece < work->pieces; piece++)
        accumulate_handover(work, piece);
    work->is_rehearsal = false;
    return pxi_parallel(context, work->pieces, nanoseconds, scan_piece, work);
}

static pxh_status check_totals(pxh_context *context, const pxh_image *image)
{
    pxh_image totals;
    PXI_TRY(pxi_scratch_image(context, 1, 1, image->channels, PXH_INT64, &totals));
    PXI_TRY(
        pxi_cpu_block_reduce(context, image, image->width, image->height, PXH_REDUCE_SUM, &totals));
    for (int64_t channel = 0; channel < image->channels; channel++)
        PXI_TRY(pxi_check_total(((const uint64_t *)totals.data)[channel]));
    return PXH_OK;
}

pxh_status pxi_cpu_tables(pxh_context *context, const pxh_image *image, const pxh_image *tables,
                          int count, bool must_check_total)
{
    if (must_check_total)
        PXI_TRY(check_totals(context, image));
    scan work = {.kind = TABLES, .image = image, .terms = count, .type = tables->type};
    for (int i = 0; i < count; i++)
        work.outputs[i] = pxi_crop(&tables[i], pxi_rect(1, 1, image->width, image->height));
    /* A transposed image has the transposed table, so rows may as well follow the table's memory.
     */
    const pxh_image turned = pxi_transposed(image);
    if (count == 1 && pxi_is_column_major(tables) &&
        (pxi_is_column_major(image) || image->height == 1)) {
        work.image = &turned;
        work.outputs[0] = pxi_transposed(work.outputs);
    }
    return run(context, &work);
}

pxh_status pxi_cpu_row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums)
{
    scan work = {
        .kind = ROW_SUMS, .image = image, .outputs = {*sums}, .terms = 1, .type = sums->type};
    return run(context, &work);
}

pxh_status pxi_cpu_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                               double start_imaginary, const pxh_image *phasors)
{
    scan work = {.kind = PHASORS,
                 .image = phase,
                 .outputs = {*phasors},
                 .terms = 1,
                 .start = {start_real, start_imaginary},
                 .type = PXH_INT64};
    return run(context, &work);
}
