/* Running sums of bytes in 32 bits, and the float32 zncc that follows from them. */
#include "cpu/dense/kernels/zncc.h"

#include "cpu/dense/kernels/sliding.h"

enum { ROWS = PXI_ZNCC_ROWS };

/* Moves the squares, which come first, and each plane's sums down a row. */
PXI_INLINE void slide_columns(int planes, const pxi_zncc_tile *tile, const uint8_t *entering,
                              const uint8_t *leaving, vu32 *sums)
{
#pragma GCC unroll 3
    for (int64_t plane = 0; plane < planes; plane++) {
        const vu32 in = vu32_from_u8(entering + plane * tile->plane_pitch);
        const vu32 out = leaving ? vu32_from_u8(leaving + plane * tile->plane_pitch) : (vu32){0};
        sums[1 + plane] += in - out;
        /* The upper half of the second factor is 0, so this adds in * in - out * out. */
        sums[0] = (vu32)vi32_dot_shorts((vi32)sums[0], (vi16)(in - out), (vi16)(in + out));
    }
}

/* Leaves the column sums of each row's windows, carrying on from the last row of the
 * step before. */
PXI_INLINE void slide_down(int planes, const pxi_zncc_tile *tile, int64_t top, int64_t columns)
{
    const int64_t height = tile->template_height, pitch = tile->pixel_pitch;
    for (int64_t x = 0; x < columns; x += F32_LANES) {
        const uint8_t *pixels = tile->pixels + x;
        vu32 sums[1 + PXI_ZNCC_COLOURS];
#pragma GCC unroll 4
        for (int64_t i = 0; i < 1 + planes; i++)
            sums[i] = vu32_load(tile->columns + (i * ROWS + ROWS - 1) * tile->pitch + x);
        for (int64_t y = 0; top == 0 && y < height - 1; y++)
            slide_columns(planes, tile, pixels + y * pitch, NULL, sums);
#pragma GCC unroll 4
        for (int64_t row = 0; row < ROWS; row++) {
            const uint8_t *entering = pixels + (top + row + height - 1) * pitch;
            if (row > 0 || top > 0)
                slide_columns(planes, tile, entering, pixels + (top + row - 1) * pitch, sums);
            else
                slide_columns(planes, tile, entering, NULL, sums);
#pragma GCC unroll 4
            for (int64_t i = 0; i < 1 + planes; i++)
                vu32_store(tile->columns + (i * ROWS + row) * tile->pitch + x, sums[i]);
        }
    }
}

/* Returns the uncertain lanes, whose scores are NaN. */
PXI_INLINE vi32 score_vector(int planes, const pxi_zncc_tile *tile, const uint32_t *crosses,
                             int64_t x, vf32 *scores)
{
    const uint32_t area = (uint32_t)(tile->template_width * tile->template_height);
    const float per_area = 1 / (float)area;
    vu32 squares = vu32_load(tile->windows + x), cross = vu32_load(crosses + x) + tile->offset;
    vf32 excess[PXI_ZNCC_COLOURS];
#pragma GCC unroll 3
    for (int64_t plane = 0; plane < planes; plane++) {
        const vu32 sum = vu32_load(tile->windows + (1 + plane) * tile->pitch + x);
        const centred_window window = centre_window(area, per_area, sum, squares);
        cross -=
            sum * (uint32_t)tile->pivot[plane] + window.pivot * (uint32_t)tile->residual[plane];
        squares = window.squares;
        excess[plane] = window.excess;
    }
    vf32 along = signed_to_float(cross), variance = signed_to_float(squares);
#pragma GCC unroll 3
    for (int plane = 0; plane < planes; plane++) {
        along =
            vf32_fma(excess[plane], vf32_splat(-(float)tile->residual[plane] * per_area), along);
        variance = less_excess(variance, excess[plane], per_area);
    }
    along *= tile->per_norm;
    const vi32 is_uncertain = along * along > variance * (tile->most * tile->most);
    *scores = (vf32)((vi32)along | is_uncertain) / vf32_sqrt(variance + 0x1p-126F);
    return is_uncertain;
}

PXI_INLINE bool score_row(int planes, const pxi_zncc_tile *tile, int64_t row,
                          const uint32_t *crosses, int64_t count, float *scores)
{
    const int64_t pitch = tile->pitch;
    for (int64_t i = 0; i < 1 + planes; i += 2)
        slide_two_rows(tile->columns + (i * ROWS + row) * pitch,
                       tile->columns + ((i + 1) * ROWS + row) * pitch, tile->template_width, count,
                       tile->windows + i * pitch, tile->windows + (i + 1) * pitch);
    vi32 uncertain = {0};
    vf32 made;
    int64_t x = 0;
    for (; x + F32_LANES <= count; x += F32_LANES) {
        uncertain |= score_vector(planes, tile, crosses, x, &made);
        vf32_store(scores + x, made);
    }
    if (x == count)
        return vi32_bits(uncertain) != 0;
    const uint32_t last_uncertain = vi32_bits(score_vector(planes, tile, crosses, x, &made));
    vf32_store_first(scores + x, made, count - x);
    return (vi32_bits(uncertain) | (last_uncertain & ((1U << (count - x)) - 1))) != 0;
}

PXI_INLINE bool score_planes(int planes, pxi_zncc_tile tile, const uint32_t *crosses,
                             const pxh_image *scores, int64_t top)
{
    slide_down(planes, &tile, top, scores->width + tile.template_width - 1);
    bool has_uncertain = false;
    for (int64_t y = 0; y < pxi_min(ROWS, scores->height - top); y++)
        has_uncertain |= score_row(planes, &tile, y, crosses + y * tile.pitch, scores->width,
                                   (float *)pxi_pixel_at(scores, 0, top + y));
    return has_uncertain;
}

static bool score_rows(const pxi_zncc_tile *tile, const uint32_t *crosses, const pxh_image *scores,
                       int64_t top)
{
    return tile->planes == 1 ? score_planes(1, *tile, crosses, scores, top)
                             : score_planes(PXI_ZNCC_COLOURS, *tile, crosses, scores, top);
}

const pxi_zncc_kernels PXI_KERNEL_TABLE(zncc) = {score_rows};
