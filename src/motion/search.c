/* Cutting ranges of offsets into the device's tiles, and joining the tiles' peaks. */
#include "motion/search.h"

#include "core/explain.h"
#include "motion/lists.h"
#include "motion/peak.h"

/* Tiles go to the device this many at a time, which bounds the memory of a wide search. */
enum { BATCH_TILES = 1 << 14 };

/* A window that has turned gives a weak peak among those of chance. Its rivals do not count if it
 * then fits closely. */
#define WEAK_PEAK 0.75F
#define STRONG_FIT 0.92F

typedef struct tile_batch {
    pxi_pair pair; /* its window is the searched square */
    pxi_search_tile *tiles;
    pxi_peaks *found, **owners;
    int64_t count;
} tile_batch;

static pxh_status search_batch(pxh_context *context, tile_batch *batch)
{
    if (batch->count == 0)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    PXI_TRY(PXI_BACKEND(context, motion)
                ->search(context, &batch->pair, batch->tiles, batch->count, batch->found));
    pxi_arena_release(mark);
    for (int64_t i = 0; i < batch->count; i++)
        *batch->owners[i] = pxi_merge_peaks(*batch->owners[i], batch->found[i]);
    batch->count = 0;
    return pxi_poll_interrupt(context);
}

/* The offsets at which at least half of the square, each way, lies in the second frame. */
static pxh_rect offsets_of(const pxi_pair *pair, const pxi_search_range *range, int32_t inset)
{
    const pxh_image *after = &pair->after.source.image;
    const int64_t to_middle = inset + pair->window / 2;
    return pxi_rect_intersect(
        pxi_rect((int64_t)range->centre_x - range->reach_x,
                 (int64_t)range->centre_y - range->reach_y, 2 * (int64_t)range->reach_x + 1,
                 2 * (int64_t)range->reach_y + 1),
        pxi_rect(-range->x - to_middle, -range->y - to_middle, after->width, after->height));
}

/* A tile also holds the offsets all round its own, so that it can tell its peaks. */
static pxh_status add_tiles(pxh_context *context, tile_batch *batch, pxi_search_tile whole,
                            pxi_peaks *owner)
{
    const pxh_rect all = {whole.left, whole.top, whole.columns, whole.rows};
    const int64_t side = PXI_BACKEND(context, motion)->tile_side(batch->pair.window);
    const int64_t width = all.width <= side ? all.width : pxi_piece_length(all.width, side - 2);
    const int64_t height = all.height <= side ? all.height : pxi_piece_length(all.height, side - 2);
    for (int64_t y = 0; y < all.height; y += height)
        for (int64_t x = 0; x < all.width; x += width) {
            const pxh_rect held = pxi_rect_intersect(
                pxi_rect_grow(pxi_rect(all.x + x, all.y + y, width, height), 1), all);
            const uint32_t shared = (x > 0 ? PXI_LEFT_EDGE : 0) | (y > 0 ? PXI_TOP_EDGE : 0) |
                                    (x + width < all.width ? PXI_RIGHT_EDGE : 0) |
                                    (y + height < all.height ? PXI_BOTTOM_EDGE : 0);
            batch->owners[batch->count] = owner;
            batch->tiles[batch->count++] = (pxi_search_tile){whole.x,
                                                             whole.y,
                                                             (int32_t)held.x,
                                                             (int32_t)held.y,
                                                             (int32_t)held.width,
                                                             (int32_t)held.height,
                                                             shared};
            if (batch->count == BATCH_TILES)
                PXI_TRY(search_batch(context, batch));
        }
    return PXH_OK;
}

pxh_status pxi_search_windows(pxh_context *context, const pxi_pair *pair, int32_t searched,
                              const pxi_search_range *ranges, int64_t count, pxi_peaks *peaks)
{
    if (count == 0)
        return PXH_OK;
    const int64_t start = pxi_stage_clock(context);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const int32_t inset = (pair->window - searched) / 2;
    tile_batch batch = {.pair = *pair};
    batch.pair.window = searched;
    PXI_TAKE(batch.tiles, &context->scratch, BATCH_TILES);
    PXI_TAKE(batch.found, &context->scratch, BATCH_TILES);
    PXI_TAKE(batch.owners, &context->scratch, BATCH_TILES);
    int64_t positions = 0;
    for (int64_t i = 0; i < count; i++) {
        const pxh_rect offsets = offsets_of(&batch.pair, &ranges[i], inset);
        const pxi_search_tile whole = {ranges[i].x + inset,
                                       ranges[i].y + inset,
                                       (int32_t)offsets.x,
                                       (int32_t)offsets.y,
                                       (int32_t)offsets.width,
                                       (int32_t)offsets.height,
                                       0};
        peaks[i] = pxi_no_peaks();
        positions += offsets.width * offsets.height;
        PXI_TRY(add_tiles(context, &batch, whole, &peaks[i]));
    }
    PXI_TRY(search_batch(context, &batch));
    pxi_arena_release(mark);
    pxi_record_stage(context, PXI_STAGE_WINDOW_SEARCH, positions, pxi_min(count, positions), NAN,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}

static pxh_status record_fits(pxh_context *context, const pxi_fit *resident, int64_t count,
                              int64_t nanoseconds)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_fit *fits = NULL;
    PXI_TAKE(fits, &context->scratch, count);
    PXI_TRY(PXI_FETCH(context, resident, fits, count));
    int64_t good = 0;
    for (int64_t i = 0; i < count; i++)
        good += pxi_fit_is_good(&fits[i]);
    pxi_record_stage(context, PXI_STAGE_WINDOW_FIT, count, good, NAN, nanoseconds);
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_fit_listed(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                          const pxi_start *starts, pxi_list list, pxi_fit *fits)
{
    const int64_t start = pxi_stage_clock(context);
    PXI_TRY(PXI_BACKEND(context, motion)->fit(context, pair, kind, starts, list, fits));
    if (pxi_is_explaining(context))
        PXI_TRY(record_fits(context, fits, list.count, pxi_stage_clock(context) - start));
    return pxi_poll_interrupt(context);
}

pxh_status pxi_fit_windows(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                           const pxi_start *starts, int64_t count, pxi_fit *fits)
{
    pxi_arena *scratch = pxi_device_scratch(context);
    const pxi_mark mark = pxi_arena_mark(scratch);
    pxi_start *resident_starts = NULL;
    pxi_fit *resident_fits = NULL;
    PXI_TAKE(resident_starts, scratch, count);
    PXI_TAKE(resident_fits, scratch, count);
    PXI_TRY(PXI_SEND(context, starts, resident_starts, count));
    PXI_TRY(pxi_fit_listed(context, pair, kind, resident_starts, (pxi_list){NULL, count},
                           resident_fits));
    PXI_TRY(PXI_FETCH(context, resident_fits, fits, count));
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_find_windows(pxh_context *context, const pxi_pair *pair, int32_t searched,
                            pxi_fit_kind kind, const pxi_search_range *ranges, int64_t count,
                            pxi_fit *fits)
{
    if (count == 0)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_peaks *peaks = NULL;
    pxi_start *starts = NULL;
    PXI_TAKE(peaks, &context->scratch, count);
    PXI_TAKE(starts, &context->scratch, count);
    PXI_TRY(pxi_search_windows(context, pair, searched, ranges, count, peaks));
    for (int64_t i = 0; i < count; i++)
        starts[i] = (pxi_start){ranges[i].x, ranges[i].y, {{{peaks[i].dx, peaks[i].dy}}}};
    PXI_TRY(pxi_fit_windows(context, pair, kind, starts, count, fits));
    for (int64_t i = 0; i < count; i++)
        if (pxi_is_ambiguous(peaks[i].height, peaks[i].rival) &&
            !(peaks[i].height < WEAK_PEAK && fits[i].score > STRONG_FIT) &&
            !(fits[i].flags & (PXH_TRACK_FLAT | PXH_TRACK_NO_DATA)))
            fits[i].flags |= PXH_TRACK_AMBIGUOUS;
    pxi_arena_release(mark);
    return PXH_OK;
}
