/* Equal windows have equal scores, so the claims are hashed by those and by a few pixels, and then
 * compared. */
#include "copies/repeats.h"

#include <stdlib.h>

#include "core/image.h"

/* Windows that differ may tie too. So many of those are compared, at most. */
enum { MOST_PROBES = 16 };

static pxh_rect window_in(const pxi_host_view *view, const pxh_hit *hit)
{
    return pxi_rect(hit->x - view->x, hit->y - view->y, hit->width, hit->height);
}

/* If so, the verdict depends on nothing but the score and the window's own pixels. */
static bool reads_window_alone(const pxi_host_view *view, const pxi_claim *claim)
{
    const pxh_rect window = window_in(view, claim->hit);
    return !claim->reference->templ->has_poses && claim->reference->raster.step == 1 &&
           claim->hit->center.x == (double)claim->hit->x + (double)(window.width - 1) / 2 &&
           claim->hit->center.y == (double)claim->hit->y + (double)(window.height - 1) / 2 &&
           window.x >= 0 && window.y >= 0 && window.x + window.width <= view->pixels.width &&
           window.y + window.height <= view->pixels.height;
}

static bool areas_are_equal(const pxh_image *image, pxh_rect first, pxh_rect second)
{
    const int64_t size = (int64_t)pxh_type_size(image->type), step = image->pixel_stride;
    const int64_t last = (image->channels - 1) * image->channel_stride;
    /* What lies between a few channels is compared along with them. */
    const bool is_one_run = step > 0 && step <= PXH_MAX_CHANNELS * size && llabs(last) < step;
    const size_t run = (size_t)((first.width - 1) * step + llabs(last) + size);
    for (int64_t y = 0; y < first.height; y++) {
        const char *a = pxi_pixel_at(image, first.x, first.y + y);
        const char *b = pxi_pixel_at(image, second.x, second.y + y);
        if (is_one_run && memcmp(a + pxi_min(last, 0), b + pxi_min(last, 0), run) != 0)
            return false;
        for (int64_t c = 0; !is_one_run && c < image->channels; c++)
            for (int64_t x = 0, at = c * image->channel_stride; x < first.width; x++, at += step)
                if (memcmp(a + at, b + at, (size_t)size) != 0)
                    return false;
    }
    return true;
}

static bool is_repeat(const pxi_host_view *view, const pxi_claim *claim, const pxi_claim *other)
{
    return claim->reference == other->reference && claim->hit->score == other->hit->score &&
           claim->hit->difference == other->hit->difference &&
           areas_are_equal(&view->pixels, window_in(view, claim->hit), window_in(view, other->hit));
}

/* Windows that a line crosses at different places tie, but their diagonals differ. */
static uint64_t hash_of(const pxi_host_view *view, const pxh_hit *hit)
{
    enum { SHIFT = 24 };
    const pxh_rect window = window_in(view, hit);
    const int64_t length = pxi_max(window.width, window.height);
    const int64_t across = (window.width << SHIFT) / length,
                  down = (window.height << SHIFT) / length;
    const size_t size = pxh_type_size(view->pixels.type);
    const double sum = hit->score + hit->difference;
    uint64_t bits = 0;
    memcpy(&bits, &sum, sizeof bits);
    for (int64_t i = 0; i < length; i++) {
        const char *sample = pxi_pixel_at(&view->pixels, window.x + (i * across >> SHIFT),
                                          window.y + (i * down >> SHIFT));
        for (size_t byte = 0; byte < size; byte++)
            bits = 33 * bits + (uint8_t)sample[byte];
    }
    return (bits ^ bits >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> 32;
}

/* The earlier claim that this one repeats. If there is none, it takes a free slot. */
static const pxi_claim *look_up(const pxi_host_view *view, const pxi_claim **table, uint64_t slots,
                                const pxi_claim *claim)
{
    const uint64_t first = hash_of(view, claim->hit);
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        const pxi_claim **slot = &table[(first + probe) % slots];
        if (!*slot) {
            *slot = claim;
            break;
        }
        if (is_repeat(view, claim, *slot))
            return *slot;
    }
    return NULL;
}

pxh_status pxi_find_repeats(pxi_arena *scratch, const pxi_host_view *view, const pxi_claim *claims,
                            int64_t count, pxi_repeats *repeats)
{
    const uint64_t slots = 2 * (uint64_t)count + 1;
    const pxi_claim **table = NULL;
    *repeats = (pxi_repeats){0};
    PXI_TAKE(repeats->distinct, scratch, count);
    PXI_TAKE(repeats->originals, scratch, count);
    PXI_TAKE(table, scratch, slots);
    memset((void *)table, 0, slots * sizeof *table);
    const pxi_claim *original = NULL;
    for (int64_t i = 0; i < count; i++) {
        /* Along a line, one claim after another has the same original. */
        if (!reads_window_alone(view, &claims[i]))
            original = NULL;
        else if (!original || !is_repeat(view, &claims[i], original))
            original = look_up(view, table, slots, &claims[i]);
        repeats->originals[i] = original ? original->hit : NULL;
        if (!original)
            repeats->distinct[repeats->distinct_count++] = claims[i];
    }
    return PXH_OK;
}

void pxi_repeat_verdicts(const pxi_repeats *repeats, const pxi_claim *claims, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const pxh_hit *original = repeats->originals[i];
        pxh_hit *hit = claims[i].hit;
        if (!original)
            continue;
        hit->flaw = original->flaw;
        hit->mismatch = original->mismatch;
        hit->difference = original->difference;
        hit->flaw_at = (pxh_point){hit->center.x + (original->flaw_at.x - original->center.x),
                                   hit->center.y + (original->flaw_at.y - original->center.y)};
    }
}
