/* The kernels of tracking: coarse levels, searches and fits. */
#include "cpu/motion/kernels/motion.h"
#include "cpu/dense/spectra.h"
#include "harness.h"
#include "motion/backend.h"
#include "waves.h"

KERNEL_CHECK(coarse)
{
    const int64_t factor = kernel_choice(run, 1, 6, 4), count = kernel_choice(run, 1, 150, 256);
    const pxi_frame frame = pxi_plain_frame(
        kernel_image(run, factor * count, factor, kernel_choice(run, 1, 3, 1),
                     (pxh_type)kernel_choice(run, PXH_UINT8, PXH_UINT16, PXH_UINT8)));
    float *work = KERNEL_ARRAY(float, 2 * pxi_round_up(factor * count, PXI_PLANE_PADDING));
    float *cells = KERNEL_ARRAY(float, count);
    KERNEL_CALL("shrink_row, per pixel", factor * factor * count,
                kernels->shrink_row(&frame, factor, 0, count, work, cells));
    const pxh_image *image = &frame.source.image;
    for (int64_t cell = 0; cell < count; cell++) {
        double sum = 0;
        for (int64_t y = 0; y < factor; y++)
            for (int64_t i = 0; i < factor * image->channels; i++)
                sum += get_sample(image, cell * factor + i % factor, y, i / factor);
        expect_near(cells[cell], sum / (double)(factor * factor), 0.05);
    }

    const int64_t pitch = pxi_round_up(count, PXI_PLANE_PADDING) + PXI_PLANE_PADDING;
    float *plane = kernel_image(run, pitch, 2 * PXI_BAND_REACH + 1, 1, PXH_FLOAT32).data;
    float *band = KERNEL_ARRAY(float, pitch), *first = plane + PXI_BAND_REACH * (pitch + 1);
    plane[random_between(run->random, 0, PXI_BAND_REACH * pitch)] = NAN;
    KERNEL_CALL("band_pass_row, per cell", count,
                kernels->band_pass_row(first, pitch, count, band));
    for (int64_t x = 0; x < count; x++)
        expect_near(band[x], pxi_band_pass(first + x, pitch), 1e-5);
}

enum { MARGIN = 16 };

/* The second frame is the first, turned about its centre and moved. */
static pxi_pair draw_pair(const kernel_run *run, int32_t window, pxh_point shift, double angle)
{
    const int64_t side = window + 2 * MARGIN, channels = kernel_choice(run, 1, 3, 1);
    const pxh_type type = (pxh_type)kernel_choice(run, PXH_UINT8, PXH_INT16, PXH_UINT8);
    const waves texture = waves_create(run->random, 6, type);
    const pxi_pair pair = {pxi_plain_frame(kernel_image(run, side, side, channels, type)),
                           pxi_plain_frame(kernel_image(run, side, side, channels, type)), window};
    const double middle = (double)(side - 1) / 2;
    waves_fill(&texture, 0, 0, &pair.before.source.image);
    waves_paint(&texture, INFINITY, INFINITY,
                (placing){middle + shift.x, middle + shift.y, angle, 1}, &pair.after.source.image);
    return pair;
}

KERNEL_CHECK(window_search)
{
    const int32_t window = (int32_t)kernel_choice(run, 16, 40, 32);
    const pxi_pair pair = draw_pair(run, window, (pxh_point){3, -5}, 0);
    const pxi_search_tile tile = {MARGIN,
                                  MARGIN,
                                  -7,
                                  -9,
                                  (int32_t)kernel_choice(run, 12, 41, 19),
                                  (int32_t)kernel_choice(run, 6, 25, 19),
                                  0};
    const pxi_plan grid = {.fft_width = 64, .fft_height = 64};
    pxi_spectra no_spectra = {.kernels = PXI_KERNELS(run->isa, float_fft)};
    assert_ok(pxi_make_spectra(run->context, &grid, &no_spectra));
    const pxi_search_plan plan = {&pair, no_spectra.kernels, no_spectra.shape, tile.columns,
                                  tile.rows};
    void *workspace = kernel_memory((int64_t)kernels->workspace_bytes(&plan));
    pxi_peaks peaks = {0};
    KERNEL_CALL("search, per offset", tile.columns * tile.rows,
                peaks = kernels->search(&plan, &tile, workspace));
    expect_near(hypotf(peaks.dx - 3, peaks.dy + 5), 0, 0.1);
    expect_near(peaks.height, 1, 1e-3);
    expect_close_floats(&peaks.dx, 1, 1e-3);
    expect_near(fmaxf(peaks.rival, 0), 0, 0.8);
}

/* Slight turns are warped by rows, and greater ones by lanes. */
KERNEL_CHECK(window_fit)
{
    const int32_t window = (int32_t)kernel_choice(run, 18, 45, 32);
    const pxh_point shift = {4 * random_unit(run->random), -4 * random_unit(run->random)};
    const pxi_fit_kind kinds[] = {PXI_FIT_SHIFT, PXI_FIT_DEFORMATION, PXI_FIT_DEFORMATION};
    const char *const labels[] = {"shift, per pixel", "slight turn, per pixel",
                                  "great turn, per pixel"};
    const float angles[] = {0, 0.8F, 30};
    for (size_t i = 0; i < PXI_LENGTH(kinds); i++) {
        const pxi_pair pair = draw_pair(run, window, shift, angles[i]);
        const float along = cosf(angles[i] / 57.29578F) - 1, aside = sinf(angles[i] / 57.29578F);
        const float off = run->is_timing ? 0 : 0.6F;
        const pxi_start start = {
            MARGIN,
            MARGIN,
            {{{(float)shift.x + off, (float)shift.y - off}, {along, -aside}, {aside, along}}}};
        float *workspace =
            KERNEL_ARRAY(float, pxi_lay_out_fit(window, pair.before.source.image.channels, kinds[i],
                                                kernels->lanes, PXI_CPU_BAND_ROWS)
                                    .size);
        pxi_fit fit = {0};
        KERNEL_CALL(labels[i], window * window,
                    kernels->fit(&pair, kinds[i], &start, workspace, &fit));
        expect_near(fit.flags, 0, 0);
        expect_near(fit.motion.terms[PXI_TERM_1][0], shift.x, 0.02);
        expect_near(fit.motion.terms[PXI_TERM_1][1], shift.y, 0.02);
        expect_near(fit.motion.terms[PXI_TERM_Y][0], aside, 0.003);
        expect_near(fit.score, 1, 1e-3);
    }
}
