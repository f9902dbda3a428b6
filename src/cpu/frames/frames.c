/* Comparing frames on the CPU. Memory bounds it, so the C library's own comparison serves. */
#include "core/pool.h"
#include "cpu/exact/packed.h"
#include "frames/backend.h"

enum { BYTES_A_NANOSECOND = 16 };

typedef struct comparison {
    const pxh_image *frame, *kept;
    const pxi_tile_flags *changed;
} comparison;

static pxh_status absorb_tile_row(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const comparison *task = argument;
    const int64_t row_bytes = pxi_packed_row_bytes(task->frame);
    const int64_t tile_bytes = PXI_CHANGE_TILE_SIDE * task->frame->pixel_stride;
    const int64_t end = pxi_min((job + 1) * PXI_CHANGE_TILE_SIDE, task->frame->height);
    uint8_t *flags = task->changed->items + job * task->changed->columns;
    memset(flags, 0, (size_t)task->changed->columns);
    for (int64_t y = job * PXI_CHANGE_TILE_SIDE; y < end; y++) {
        const char *row = pxi_pixel_at(task->frame, 0, y);
        char *kept = pxi_pixel_at(task->kept, 0, y);
        if (memcmp(row, kept, (size_t)row_bytes) == 0)
            continue;
        /* Each byte is copied after it is compared, and only in a flagged tile. So the copy and the
         * flags agree even if the frame is drawn on meanwhile. */
        for (int64_t tile = 0, first = 0; tile <= task->changed->columns; tile++) {
            const int64_t at = pxi_min(tile * tile_bytes, row_bytes);
            if (at < row_bytes && !flags[tile])
                flags[tile] =
                    memcmp(row + at, kept + at, (size_t)pxi_min(tile_bytes, row_bytes - at)) != 0;
            if (at < row_bytes && flags[tile])
                continue;
            if (first < at)
                memcpy(kept + first, row + first, (size_t)(at - first));
            first = at + tile_bytes;
        }
    }
    return PXH_OK;
}

static pxh_status absorb(pxh_context *context, const pxh_image *frame, const pxh_image *kept,
                         const pxi_tile_flags *changed)
{
    comparison task = {frame, kept, changed};
    return pxi_parallel(context, changed->rows,
                        (double)(frame->height * pxi_packed_row_bytes(frame)) / BYTES_A_NANOSECOND,
                        absorb_tile_row, &task);
}

const pxi_frames_backend pxi_cpu_frames = {pxi_pack_image, absorb, NULL, NULL};
