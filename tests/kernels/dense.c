/* The kernels of the dense engines. */
#include "cpu/dense/kernels/direct.h"
#include "harness.h"

KERNEL_CHECK(direct)
{
    const int64_t quads = kernel_choice(run, 1, 9, 4), height = kernel_choice(run, 1, 20, 16);
    const int64_t columns = kernel_choice(run, 1, 150, 256), width = 4 * quads;
    const int64_t pitch = pxi_round_up(columns, PXI_DIRECT_COLUMNS), pixel_pitch = pitch + width;
    const uint8_t *pixels = kernel_bytes(run, pixel_pitch * (height + PXI_DIRECT_ROWS - 1));
    pxi_byte_weights weights = {kernel_bytes(run, width * height), quads, height, 0};
    for (int64_t i = 0; i < width * height; i++)
        weights.sum += weights.rows[i];
    double *sums = KERNEL_ARRAY(double, pitch *PXI_DIRECT_ROWS);
    uint32_t *words = KERNEL_ARRAY(uint32_t, pitch * PXI_DIRECT_ROWS);

    const int64_t products = PXI_DIRECT_ROWS * columns * width * height;
    KERNEL_CALL("correlate, per product", products,
                kernels->correlate(pixels, pixel_pitch, &weights, columns, 2, true, sums, pitch));
    kernels->correlate(pixels, pixel_pitch, &weights, columns, 256, false, sums, pitch);
    KERNEL_CALL("correlate_words, per product", products,
                kernels->correlate_words(pixels, pixel_pitch, &weights, columns, words, pitch));

    for (int64_t y = 0; y < PXI_DIRECT_ROWS; y++) {
        for (int64_t x = 0; x < columns; x++) {
            int32_t sum = 0;
            for (int64_t i = 0; i < width * height; i++)
                sum += weights.rows[i] * pixels[(y + i / width) * pixel_pitch + x + i % width];
            expect_near(sums[y * pitch + x], 258.0 * sum, 0);
            expect_near((int32_t)words[y * pitch + x], sum, 0);
        }
    }
}
