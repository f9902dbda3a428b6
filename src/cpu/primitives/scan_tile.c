/* Widens one tile of a scan, forms its terms, and sums them. */
#include "cpu/primitives/scan_tile.h"

#include "cpu/primitives/kernels/phasors.h"
#include "cpu/primitives/kernels/widen.h"
#include "cpu/primitives/operations.h"
#include "primitives/turns.h"

PXI_INLINE void clear_column(pxh_image column, size_t size)
{
    for (int64_t channel = 0; channel < column.channels; channel++)
#pragma GCC unroll 4
        for (int64_t y = 0; y < column.height; y++)
            memset(pxi_pixel_at(&column, 0, y) + channel * column.channel_stride, 0, size);
}

static void clear_left_border(const pxh_image *table, int64_t size)
{
    const pxh_image column = pxi_crop(table, pxi_rect(-1, 0, 1, table->height));
    if (size == 4)
        clear_column(column, 4);
    else
        clear_column(column, 8);
}

static void sum_tile(const scan *work, const tile *at, const pxh_image *input)
{
    const pxi_scan_kernels *kernels = PXI_KERNELS(work->isa, scan);
    for (int term = 0; term < work->terms; term++) {
        const pxh_image output = view_of(work, &work->outputs[term], at);
        const bool is_direct = !work->is_rehearsal && pxi_rows_are_contiguous(&output);
        if (term != PXI_TERM_VALUE)
            kernels->weigh(work->type, term, at->values, at->rect, at->terms);
        const pxi_scan_tile rows = {
            .terms = work->reads_bytes        ? input->data
                     : term == PXI_TERM_VALUE ? at->values
                                              : at->terms,
            .width = at->rect.width * work->interleaved,
            .height = at->rect.height,
            .carries = at->carries ? at->carries + term * at->carries_per_term : NULL,
            .columns = at->columns ? at->columns + term * at->columns_per_term * work->size : NULL,
            .sums = is_direct                              ? output.data
                    : work->is_rehearsal && work->in_bands ? NULL
                                                           : at->terms,
            .row_stride =
                is_direct ? output.row_stride : at->rect.width * work->interleaved * work->size,
            .channels = work->interleaved};
        if (work->reads_bytes)
            kernels->scan_bytes(&rows, input->row_stride);
        else
            kernels->scan(work->type, &rows);
        if (work->is_rehearsal)
            continue;
        if (!is_direct)
            pxi_store_tile(work->isa, at->terms, &output);
        if (work->kind == TABLES && at->rect.x == 0)
            clear_left_border(&output, work->size);
    }
}

static void sum_any_angles(const tile *at)
{
    const double *radians = at->values;
    uint64_t *turns = at->terms;
    for (int64_t y = 0; y < at->rect.height; y++) {
        uint64_t turn = at->carries ? at->carries[y].integer : 0;
        for (int64_t x = 0; x < at->rect.width; x++)
            *turns++ = turn = pxi_add_turns(turn, pxi_turn_of(*radians++));
        if (at->carries)
            at->carries[y].integer = turn;
    }
}

static void turn_tile(const scan *work, const tile *at)
{
    const pxi_phasors_kernels *kernels = PXI_KERNELS(work->isa, phasors);
    const int64_t width = at->rect.width, height = at->rect.height;
    const bool is_single = work->image->type == PXH_FLOAT32;
    for (int64_t y = 0; at->rect.x == 0 && y < height; y++)
        ((double *)at->values)[y * width] = 0;
    if (kernels->to_turns(at->values, width * height, is_single, at->terms))
        PXI_KERNELS(work->isa, scan)
            ->scan(PXH_INT64, &(pxi_scan_tile){at->terms, width, height, at->carries, NULL,
                                               at->terms, width * work->size, 1});
    else
        sum_any_angles(at);
    if (work->is_rehearsal)
        return;
    const pxh_image output = view_of(work, work->outputs, at);
    const bool is_one_run =
        pxi_rows_are_contiguous(&output) &&
        (height == 1 || output.row_stride == width * (int64_t)pxh_type_size(output.type));
    kernels->to_phasors(at->terms, width * height, work->start, is_single,
                        is_one_run ? output.data : at->values);
    if (!is_one_run)
        pxi_store_tile(work->isa, at->values, &output);
}

void pxi_scan_one_tile(const scan *work, tile at)
{
    for (; at.channel < work->image->channels; at.channel += work->interleaved) {
        pxh_image input = view_of(work, work->image, &at);
        if (work->reads_bytes && !pxi_rows_are_contiguous(&input))
            input = pxi_load_tile(work->isa, &input, at.values);
        if (!work->reads_bytes)
            PXI_KERNELS(work->isa, widen)
                ->widen(&input, work->kind == PHASORS ? PXH_FLOAT64 : work->type, at.values);
        if (work->kind == PHASORS)
            turn_tile(work, &at);
        else
            sum_tile(work, &at, &input);
        if (at.carries)
            at.carries += work->terms * at.carries_per_term;
        if (at.columns)
            at.columns += work->terms * at.columns_per_term * work->size;
    }
}
