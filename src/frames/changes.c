/* The kept frame's memory, and the way from changed tiles to a few rectangles. */
#include "frames/changes.h"

#include "core/explain.h"
#include "core/image.h"
#include "frames/backend.h"

void pxi_free_kept_frame(pxi_kept_frame *kept)
{
    pxh_image_destroy(kept->owner, &kept->storage);
    pxh_context_destroy(kept->owner);
    *kept = (pxi_kept_frame){0};
}

static bool is_laid_out_like(const pxh_image *a, const pxh_image *b)
{
    return a->width == b->width && a->height == b->height && a->channels == b->channels &&
           a->type == b->type && a->pixel_stride == b->pixel_stride;
}

static pxh_status make_room(const pxh_context *context, const pxh_image *frame,
                            pxi_kept_frame *kept)
{
    if (kept->owner && kept->owner->device != context->device)
        pxi_free_kept_frame(kept);
    if (kept->storage.data && is_laid_out_like(&kept->pixels, frame))
        return PXH_OK;
    kept->is_valid = false;
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = context->device;
    if (!kept->owner)
        PXI_TRY(pxh_context_create(&options, &kept->owner));
    pxh_image_destroy(kept->owner, &kept->storage);
    PXI_TRY(pxh_image_create(kept->owner, frame->width * frame->pixel_stride, frame->height, 1,
                             PXH_UINT8, &kept->storage));
    kept->pixels = *frame;
    kept->pixels.data = kept->storage.data;
    kept->pixels.row_stride = kept->storage.row_stride;
    return PXH_OK;
}

static pxh_image bytes_of(const pxh_image *packed)
{
    return (pxh_image){packed->data,
                       pxi_packed_row_bytes(packed),
                       packed->height,
                       1,
                       packed->row_stride,
                       1,
                       1,
                       PXH_UINT8,
                       packed->memory};
}

static int64_t cost_of(pxh_rect change, int64_t reach)
{
    return (change.width + reach) * (change.height + reach);
}

/* Joins it with the rectangle that this costs least, if that is a saving or the list is full. */
static void add_change(pxi_changes *changes, pxh_rect change, int64_t reach)
{
    for (;;) {
        int nearest = -1;
        int64_t least = changes->count < PXI_MOST_CHANGES ? 1 : INT64_MAX;
        for (int i = 0; i < changes->count; i++) {
            const int64_t extra = cost_of(pxi_rect_unite(changes->items[i], change), reach) -
                                  cost_of(changes->items[i], reach) - cost_of(change, reach);
            nearest = extra < least ? i : nearest;
            least = pxi_min(least, extra);
        }
        if (nearest < 0)
            break;
        change = pxi_rect_unite(changes->items[nearest], change);
        changes->items[nearest] = changes->items[--changes->count];
    }
    changes->items[changes->count++] = change;
}

/* Returns how many pixels the changed tiles have. */
static int64_t gather_changes(const pxi_tile_flags *changed, pxh_rect whole, int64_t reach,
                              pxi_changes *changes)
{
    const int64_t side = PXI_CHANGE_TILE_SIDE;
    int64_t pixels = 0;
    for (int64_t row = 0; row < changed->rows; row++) {
        const uint8_t *flags = changed->items + row * changed->columns;
        for (int64_t first = 0, end = 0; first < changed->columns; first = end + 1) {
            for (end = first; end < changed->columns && flags[end];)
                end++;
            if (end == first)
                continue;
            const pxh_rect run = pxi_rect_intersect(
                whole, pxi_rect(first * side, row * side, (end - first) * side, side));
            add_change(changes, run, reach);
            pixels += run.width * run.height;
        }
    }
    return pixels;
}

static pxh_status compare_and_copy(pxh_context *context, const pxh_image *frame, int64_t reach,
                                   const pxh_image *kept, pxi_changes *changes)
{
    const int64_t start = pxi_stage_clock(context);
    pxi_tile_flags changed = {NULL, pxi_divide_up(frame->width, PXI_CHANGE_TILE_SIDE),
                              pxi_divide_up(frame->height, PXI_CHANGE_TILE_SIDE)};
    PXI_TAKE(changed.items, &context->scratch, changed.columns * changed.rows);
    PXI_TRY(PXI_BACKEND(context, frames)->absorb(context, frame, kept, &changed));
    const int64_t pixels =
        gather_changes(&changed, pxi_rect(0, 0, frame->width, frame->height), reach, changes);
    pxi_record_stage(context, PXI_STAGE_CHANGES, frame->width * frame->height, pixels, NAN,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}

pxh_status pxi_keep_frame(pxh_context *context, const pxh_image *frame, int64_t reach,
                          pxi_kept_frame *kept, pxi_changes *changes)
{
    pxh_image packed;
    PXI_TRY(PXI_BACKEND(context, frames)->pack(context, frame, &packed));
    /* An axis of one element may have any stride. */
    packed.channel_stride = (int64_t)pxh_type_size(packed.type);
    if (packed.width == 1)
        packed.pixel_stride = packed.channels * packed.channel_stride;
    PXI_TRY(make_room(context, &packed, kept));
    *changes = (pxi_changes){.is_new = !kept->is_valid};
    kept->is_valid = false;
    if (changes->is_new) {
        const pxh_image from = bytes_of(&packed), to = bytes_of(&kept->pixels);
        changes->items[changes->count++] = pxi_rect(0, 0, frame->width, frame->height);
        PXI_TRY(pxh_copy(context, &from, &to));
    } else {
        PXI_TRY(compare_and_copy(context, &packed, reach, &kept->pixels, changes));
    }
    kept->is_valid = true;
    return PXH_OK;
}
