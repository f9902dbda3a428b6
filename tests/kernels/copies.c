/* The kernels of src/copies. */
#include "copies/kernels/luma.h"
#include "copies/kernels/planes.h"
#include "harness.h"

static void check_rows(const kernel_run *run, const pxi_luma_kernels *kernels)
{
    const int64_t width = kernel_choice(run, 1, 150, 1920), stored = kernel_choice(run, 1, 4, 4);
    pxh_image image = kernel_image(run, width, 1, stored, (pxh_type)kernel_choice(run, 0, 4, 0));
    image.channels -= stored > 1 && kernel_choice(run, 0, 1, 1);
    const pxi_ink ink = {{-0.5, pxi_type_is_float(image.type) ? 200 : 1.0 / 200}, {9, 200, 90, 30}};
    uint8_t *work = kernel_memory(4 * width), *row = kernel_memory(width + PXI_LUMA_PADDING);
    KERNEL_CALL("luma, per pixel", width, kernels->luma_row(&image, ink.levels, 0, work, row));
    for (int64_t x = 0; x < width; x++)
        assert_int_equal(row[x],
                         PXI_FOR_PIXEL_TYPE(image.type, pxi_luma_at, &image, ink.levels, x, 0));
    KERNEL_CALL("ink distance, per pixel", width,
                kernels->ink_distance_row(&image, &ink, 0, work, row));
    for (int64_t x = 0; x < width; x++)
        assert_int_equal(row[x],
                         PXI_FOR_PIXEL_TYPE(image.type, pxi_ink_distance_at, &image, &ink, x, 0));
}

KERNEL_CHECK(luma)
{
    check_rows(run, kernels);
    enum { REACH = 40, TESTS = 5 };
    const int64_t count = kernel_choice(run, 1, 400, 4096), room = count + REACH + PXI_LUMA_PADDING;
    const uint8_t *const rows[] = {kernel_bytes(run, room), kernel_bytes(run, room),
                                   kernel_bytes(run, room)};
    int8_t *smooth = kernel_memory(room);
    uint8_t *columns = kernel_memory(room);
    KERNEL_CALL("smooth, per pixel", count,
                kernels->smooth_row(rows, count + REACH, columns, smooth));
    expect_same(smooth, count + REACH);

    pxi_pair_test tests[TESTS];
    for (int i = 0; i < TESTS; i++)
        tests[i] = (pxi_pair_test){(int32_t)random_between(run->random, 0, REACH),
                                   (int32_t)random_between(run->random, 0, REACH),
                                   (int8_t)random_between(run->random, -20, 5)};
    int32_t *work = KERNEL_ARRAY(int32_t, room), *passed = KERNEL_ARRAY(int32_t, room);
    const int spare = (int)kernel_choice(run, 0, 2, 0);
    int64_t found = 0, wanted = 0;
    KERNEL_CALL("five pairs, per position", count,
                found = kernels->test_pairs(smooth, count, tests, TESTS, spare, work, passed));
    for (int64_t x = 0; x < count; x++) {
        int failures = 0;
        for (int i = 0; i < TESTS; i++)
            failures += smooth[x + tests[i].light] - smooth[x + tests[i].dark] < tests[i].least;
        if (failures <= spare)
            assert_int_equal(passed[wanted++], x);
    }
    assert_int_equal(found, wanted);
}

KERNEL_CHECK(planes)
{
    const pxi_raster raster =
        pxi_make_raster(kernel_choice(run, 1, 50, 96), kernel_choice(run, 1, 30, 32), 1);
    const int32_t size = raster.size;
    float *templ = KERNEL_ARRAY(float, size), *window = KERNEL_ARRAY(float, size);
    float *out = KERNEL_ARRAY(float, size), *work = KERNEL_ARRAY(float, PXI_ALIGN_PLANES *size);
    for (int32_t i = 0; i < size; i++)
        templ[i] = (float)(255 * random_unit(run->random));
    KERNEL_CALL("blur of three passes, per cell", size,
                kernels->blur(&raster, templ, 3, work, out));
    expect_same(out, size * (int64_t)sizeof *out);

    pxi_plane_sums sums = {0};
    KERNEL_CALL("sums, per cell", size, sums = kernels->sum(&raster, out, templ, out));
    expect_same(&sums, sizeof sums);

    pxi_worst worst = {0};
    templ[pxi_middle_cell(&raster)] = 256;
    KERNEL_CALL("worst, per cell", size, worst = kernels->find_worst(&raster, templ));
    assert_int_equal(worst.cell, pxi_middle_cell(&raster));

    /* A window that is the template moved by a whole cell aligns exactly. */
    memcpy(window + 1, templ, sizeof *window * (size_t)(size - 1));
    const pxi_plane_pair pair = {templ, window, 0.1F, 0.1F};
    KERNEL_CALL("align, per cell", size, kernels->align(&raster, &pair, work, out));
    for (int32_t i = 0; i < size; i++)
        expect_near(out[i], 0, 0);
}
