/* Reading squares of bytes a row at a time, one square in each lane of a vector. */
#pragma once

#include "core/simd/sources.h"

/* A row is read in whole vectors, of pixels that are at most this many bytes apart. */
enum { WIDEST_PIXEL_STEP = 4 };

typedef struct lane_squares {
    const uint8_t *rows[F32_LANES]; /* the top one of each */
    int64_t strides[F32_LANES];
    int64_t side, step, row_bytes;
} lane_squares;

PXI_INLINE int64_t lane_row_bytes(int64_t side, int64_t step)
{
    return pxi_round_up(side * step, VECTOR_BYTES);
}

/* What open_squares may copy. */
PXI_INLINE int64_t lane_spare_bytes(int64_t side)
{
    return F32_LANES * side * lane_row_bytes(side, WIDEST_PIXEL_STEP);
}

/* What lies outside the image becomes 0. */
static void copy_square(const pxh_image *image, pxh_rect square, const lane_squares *at,
                        uint8_t *to)
{
    const pxh_rect inside = pxi_rect_intersect(square, pxi_rect(0, 0, image->width, image->height));
    const int64_t step = at->step, pixel_stride = image->pixel_stride;
    memset(to, 0, (size_t)(at->side * at->row_bytes));
    for (int64_t y = inside.y; y < inside.y + inside.height && inside.width > 0; y++) {
        const uint8_t *from = (const uint8_t *)pxi_pixel_at(image, inside.x, y);
        uint8_t *row = to + (y - square.y) * at->row_bytes + (inside.x - square.x) * step;
        if (pixel_stride == step)
            memcpy(row, from, (size_t)((inside.width - 1) * step + 1));
        else
            for (int64_t x = 0; x < inside.width; x++)
                row[x] = from[x * pixel_stride];
    }
}

/* The image has one channel. A square is read in place if it can be, and else copied to `spare`. */
PXI_INLINE void open_squares(const pxh_image *image, vi32 lefts, vi32 tops, int64_t side,
                             uint8_t *spare, lane_squares *at)
{
    const bool is_dense = image->pixel_stride > 0 && image->pixel_stride <= WIDEST_PIXEL_STEP;
    at->side = side;
    at->step = is_dense ? image->pixel_stride : 1;
    at->row_bytes = lane_row_bytes(side, at->step);
    const int64_t last_left = image->width - 1 - pxi_divide_up(at->row_bytes - 1, at->step);
    for (int lane = 0; lane < F32_LANES; lane++, spare += side * at->row_bytes) {
        const pxh_rect square = {lefts[lane], tops[lane], side, side};
        const bool is_in_place = is_dense && square.x >= 0 && square.x <= last_left &&
                                 square.y >= 0 && square.y + side <= image->height;
        if (!is_in_place)
            copy_square(image, square, at, spare);
        at->rows[lane] =
            is_in_place ? (const uint8_t *)pxi_pixel_at(image, square.x, square.y) : spare;
        at->strides[lane] = is_in_place ? image->row_stride : at->row_bytes;
    }
}

/* Lane i of vector j and lane j of vector i change places. */
PXI_INLINE void transpose_words(vu32 words[F32_LANES])
{
    PXI_UNROLL
    for (int round = 1; round < F32_LANES; round *= 2) {
        vu32 dealt[F32_LANES];
        PXI_UNROLL
        for (int i = 0; i < F32_LANES; i += 2) {
            dealt[i / 2] = SHUFFLE(vi32, words[i], words[i + 1], EACH_F32_LANE(ALTERNATE, 0));
            dealt[(i + F32_LANES) / 2] =
                SHUFFLE(vi32, words[i], words[i + 1], EACH_F32_LANE(ALTERNATE, 1));
        }
        PXI_UNROLL
        for (int i = 0; i < F32_LANES; i++)
            words[i] = dealt[i];
    }
}

/* Row `y` of every square, as words of four bytes. */
static void read_lane_row(const lane_squares *at, int64_t y, vu32 *restrict row)
{
    for (int64_t x = 0; x < at->row_bytes; x += VECTOR_BYTES, row += F32_LANES) {
        vu32 words[F32_LANES];
        PXI_UNROLL
        for (int lane = 0; lane < F32_LANES; lane++)
            words[lane] = vu32_load(at->rows[lane] + y * at->strides[lane] + x);
        transpose_words(words);
        PXI_UNROLL
        for (int i = 0; i < F32_LANES; i++)
            row[i] = words[i];
    }
}

PXI_INLINE vi32 lane_sample(const vu32 *row, uint64_t byte)
{
    return (vi32)(row[byte / 4] >> (uint32_t)(byte % 4 * 8) & 255);
}

/* The sample at (x, y) of each square. */
PXI_INLINE vi32 lane_samples_at(const lane_squares *at, int64_t x, int64_t y)
{
    vi32 samples = {0};
    for (int lane = 0; lane < F32_LANES; lane++)
        samples[lane] = at->rows[lane][y * at->strides[lane] + x * at->step];
    return samples;
}
