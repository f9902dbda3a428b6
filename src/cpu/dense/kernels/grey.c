/* Running sums of grey bytes in 32 bits, and the float32 zncc that follows from them. */
#include "cpu/dense/kernels/grey.h"

#include "cpu/dense/kernels/sliding.h"

enum { ROWS = PXI_GREY_ROWS };

/* Leaves the column sums of each row's windows, carrying on from the last row of the
 * step before. */
PXI_INLINE void slide_down(const pxi_grey_tile *tile, int64_t top, int64_t columns)
{
    const int64_t height = tile->template_height, pitch = tile->pixel_pitch;
    for (int64_t x = 0; x < columns; x += F32_LANES) {
        const uint8_t *pixels = tile->pixels + x;
        vu32 sums = vu32_load(tile->sums + (ROWS - 1) * tile->pitch + x);
        vu32 squares = vu32_load(tile->squares + (ROWS - 1) * tile->pitch + x);
        for (int64_t y = 0; top == 0 && y < height - 1; y++) {
            sums += vu32_from_u8(pixels + y * pitch);
            squares += vu32_from_u8(pixels + y * pitch) * vu32_from_u8(pixels + y * pitch);
        }
#pragma GCC unroll 4
        for (int64_t row = 0; row < ROWS; row++) {
            const vu32 in = vu32_from_u8(pixels + (top + row + height - 1) * pitch);
            const vu32 out =
                top + row > 0 ? vu32_from_u8(pixels + (top + row - 1) * pitch) : vu32_splat(0);
            vu32_store(tile->sums + row * tile->pitch + x, sums += in - out);
            vu32_store(tile->squares + row * tile->pitch + x, squares += (in - out) * (in + out));
        }
    }
}

typedef struct row_sums {
    const uint32_t *sums, *squares, *crosses;
} row_sums;

/* Returns the uncertain lanes, whose scores are NaN. */
PXI_INLINE vi32 score_vector(const pxi_grey_tile *tile, row_sums row, int64_t x, vf32 *scores)
{
    const uint32_t area = (uint32_t)(tile->template_width * tile->template_height);
    const float per_area = 1 / (float)area;
    const vu32 sum = vu32_load(row.sums + x);
    const centred_window window = centre_window(area, per_area, sum, vu32_load(row.squares + x));
    const vu32 cross = vu32_load(row.crosses + x) + tile->offset - sum * (uint32_t)tile->pivot -
                       window.pivot * (uint32_t)tile->residual;
    const vf32 along = vf32_fma(window.excess, vf32_splat(-(float)tile->residual * per_area),
                                signed_to_float(cross)) *
                       tile->per_norm;
    const vi32 is_uncertain = along * along > window.variance * (tile->most * tile->most);
    *scores = (vf32)((vi32)along | is_uncertain) / vf32_sqrt(window.variance + 0x1p-126F);
    return is_uncertain;
}

PXI_INLINE bool score_row(const pxi_grey_tile *tile, int64_t offset, const uint32_t *crosses,
                          int64_t count, float *scores)
{
    uint32_t *sums = tile->window_sums, *squares = sums + tile->pitch;
    slide_two_rows(tile->sums + offset, tile->squares + offset, tile->template_width, count, sums,
                   squares);
    const row_sums row = {sums, squares, crosses};
    vi32 uncertain = {0};
    vf32 made;
    int64_t x = 0;
    for (; x + F32_LANES <= count; x += F32_LANES) {
        uncertain |= score_vector(tile, row, x, &made);
        vf32_store(scores + x, made);
    }
    if (x == count)
        return vi32_bits(uncertain) != 0;
    const uint32_t last_uncertain = vi32_bits(score_vector(tile, row, x, &made));
    vf32_store_first(scores + x, made, count - x);
    return (vi32_bits(uncertain) | (last_uncertain & ((1U << (count - x)) - 1))) != 0;
}

static bool score_rows(const pxi_grey_tile *shared, const uint32_t *crosses,
                       const pxh_image *scores, int64_t top)
{
    const pxi_grey_tile tile = *shared;
    slide_down(&tile, top, scores->width + tile.template_width - 1);
    bool has_uncertain = false;
    for (int64_t y = 0; y < pxi_min(ROWS, scores->height - top); y++)
        has_uncertain |= score_row(&tile, y * tile.pitch, crosses + y * tile.pitch, scores->width,
                                   (float *)pxi_pixel_at(scores, 0, top + y));
    return has_uncertain;
}

const pxi_grey_kernels PXI_KERNEL_TABLE(grey) = {score_rows};
