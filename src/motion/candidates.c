/* The coarse correlation of candidates.h. One level is the template of a score map, and the other,
 * in a border of zeros, is its image. Each product is then normalised over the cells that
 * overlap. */
#include "motion/candidates.h"

#include "core/image.h"
#include "motion/frames.h"
#include "motion/peak.h"

/* An overlap with less than this share of a level's energy is flat, but for rounding. */
#define LEAST_ENERGY_SHARE 1e-6

typedef struct level {
    pxh_image cells;
    double *energies; /* the summed-area table of the squares */
} level;

static int64_t area_of(const pxh_image *image)
{
    return image->width * image->height;
}

static pxh_status read_level(pxh_context *context, const pxi_frame *frame, int32_t factor,
                             level *to)
{
    pxi_coarse_frame coarse;
    PXI_TRY(pxi_shrink_frame(context, frame, factor, &coarse));
    const pxh_image *band = &coarse.band.source.image;
    const int64_t width = band->width, pitch = width + 1;
    PXI_TRY(pxi_scratch_image(context, width, band->height, 1, PXH_FLOAT32, &to->cells));
    PXI_TRY(pxh_copy(context, band, &to->cells));
    PXI_TAKE(to->energies, &context->scratch, pitch * (band->height + 1));
    memset(to->energies, 0, (size_t)pitch * sizeof *to->energies);
    float *cell = to->cells.data;
    for (double *row = to->energies + pitch; row <= to->energies + band->height * pitch;
         row += pitch) {
        double sum = row[0] = 0;
        for (int64_t x = 1; x <= width; x++, cell++) {
            *cell = pxi_zero_missing(*cell);
            sum += (double)*cell * *cell;
            row[x] = row[x - pitch] + sum;
        }
    }
    return PXH_OK;
}

static double energy_in(const level *of, pxh_rect rect)
{
    const int64_t pitch = of->cells.width + 1;
    const double *top = of->energies + rect.y * pitch + rect.x, *bottom = top + rect.height * pitch;
    return bottom[rect.width] - bottom[0] - top[rect.width] + top[0];
}

static pxh_rect bounds_of(const level *of)
{
    return pxi_rect(0, 0, of->cells.width, of->cells.height);
}

/* The sum of products at each position of `small` on `large`, from (-border.x, -border.y). */
static pxh_status correlate(pxh_context *context, const level *small, const level *large,
                            pxh_rect border, const pxh_image *products)
{
    pxh_image padded;
    PXI_TRY(pxi_scratch_image(context, border.width, border.height, 1, PXH_FLOAT32, &padded));
    memset(padded.data, 0, (size_t)area_of(&padded) * sizeof(float));
    const pxh_image middle =
        pxi_crop(&padded, pxi_rect(border.x, border.y, large->cells.width, large->cells.height));
    pxi_copy_pixels(&large->cells, &middle);
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_CCORR;
    pxh_template *templ = NULL;
    PXI_TRY(pxh_template_create(context, &small->cells, &options, &templ));
    const pxh_status status = pxh_score_map(context, &padded, templ, products);
    pxh_template_destroy(templ);
    return status;
}

static void normalise(const level *small, const level *large, pxh_rect border, double least_cells,
                      const pxh_image *products)
{
    const double least_energy = LEAST_ENERGY_SHARE * energy_in(small, bounds_of(small)) *
                                LEAST_ENERGY_SHARE * energy_in(large, bounds_of(large));
    for (int64_t y = 0; y < products->height; y++) {
        float *row = (float *)pxi_pixel_at(products, 0, y);
        for (int64_t x = 0; x < products->width; x++) {
            const pxh_rect placed = {x - border.x, y - border.y, small->cells.width,
                                     small->cells.height};
            const pxh_rect shared = pxi_rect_intersect(placed, bounds_of(large));
            const double cells = (double)(shared.width * shared.height);
            const pxh_rect own = {shared.x - placed.x, shared.y - placed.y, shared.width,
                                  shared.height};
            const double energy = cells >= least_cells && row[x] > 0
                                      ? energy_in(small, own) * energy_in(large, shared)
                                      : 0;
            row[x] = energy > least_energy ? (float)(row[x] * sqrt(cells / energy)) : 0;
        }
    }
}

static void keep_candidate(pxi_shift_candidates *list, pxi_shift_candidate candidate)
{
    int place = list->count < PXI_MOST_SHIFTS ? list->count++ : PXI_MOST_SHIFTS - 1;
    for (; place > 0 && list->items[place - 1].strength < candidate.strength; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = candidate;
}

pxh_status pxi_list_shifts(pxh_context *context, const pxi_pair *pair, int32_t factor,
                           double least_overlap, pxi_shift_candidates *candidates)
{
    level before, after;
    PXI_TRY(read_level(context, &pair->before, factor, &before));
    PXI_TRY(read_level(context, &pair->after, factor, &after));
    *candidates = (pxi_shift_candidates){before.cells, after.cells, .count = 0};
    const int sign = area_of(&before.cells) <= area_of(&after.cells) ? 1 : -1;
    const level *small = sign > 0 ? &before : &after, *large = sign > 0 ? &after : &before;
    const int64_t width = small->cells.width, height = small->cells.height;

    /* Whole cells understate an overlap by up to two rows and two columns. */
    const double least_cells =
        fmax(least_overlap * (double)(width * height) - 2 * (double)(width + height), 1);
    const int64_t left = width - (int64_t)ceil(least_cells / (double)height);
    const int64_t top = height - (int64_t)ceil(least_cells / (double)width);
    const pxh_rect border = {left, top, large->cells.width + 2 * left,
                             large->cells.height + 2 * top};
    if (border.width < width || border.height < height || energy_in(small, bounds_of(small)) == 0 ||
        energy_in(large, bounds_of(large)) == 0)
        return PXH_OK;

    const pxh_rect positions = {1, 1, border.width - width + 1, border.height - height + 1};
    pxh_image surface;
    PXI_TRY(pxi_scratch_image(context, positions.width + 2, positions.height + 2, 1, PXH_FLOAT32,
                              &surface));
    memset(surface.data, 0, (size_t)area_of(&surface) * sizeof(float));
    const pxh_image strengths = pxi_crop(&surface, positions);
    PXI_TRY(correlate(context, small, large, border, &strengths));
    normalise(small, large, border, least_cells, &strengths);
    double least = 0;
    for (int64_t y = 0; y < strengths.height; y++) {
        const float *row = (const float *)pxi_pixel_at(&strengths, 0, y);
        for (int64_t x = 0; x < strengths.width; x++) {
            if (!(row[x] > least) || !pxi_is_local_maximum(row + x, surface.width))
                continue;
            keep_candidate(candidates,
                           (pxi_shift_candidate){sign * (x - left), sign * (y - top), row[x]});
            if (candidates->count == PXI_MOST_SHIFTS)
                least = candidates->items[PXI_MOST_SHIFTS - 1].strength;
        }
    }
    return PXH_OK;
}
