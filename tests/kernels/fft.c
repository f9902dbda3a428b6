/* The FFT kernels. Their grids differ by instruction set, so each table takes a whole correlation,
 * which is compared with the plain sum. */
#include "cpu/dense/spectra.h"
#include "harness.h"

enum { WEIGHTS = 5 /* each way */, PADDING = 64 };

typedef struct transform {
    const pxi_fft_kernels *kernels;
    pxi_fft_shape shape;
    pxh_type type;
    int64_t width, height, strips, strip_bytes;
    void *work;
} transform;

static transform plan_transform(const kernel_run *run, const pxi_fft_kernels *kernels)
{
    static const int64_t lengths[] = {16, 32, 48, 64, 80, 96, 128};
    const int64_t last = (int64_t)PXI_LENGTH(lengths) - 1, size = kernels->element_size;
    transform made = {.kernels = kernels,
                      .type = size == sizeof(float) ? PXH_FLOAT32 : PXH_FLOAT64};
    made.width = lengths[kernel_choice(run, 0, last, last)];
    made.height = lengths[kernel_choice(run, 0, last, last)];
    made.strips = made.width / kernels->lanes;
    made.shape.strip_pitch = (made.height + 1) * 2 * kernels->lanes;
    made.strip_bytes = made.shape.strip_pitch * size;
    made.work = kernel_memory(made.width * 2 * kernels->lanes * size);
    assert_ok(pxi_plan_fft_axis(run->context, made.width, true, kernels, &made.shape.across));
    assert_ok(pxi_plan_fft_axis(run->context, made.height, false, kernels, &made.shape.down));
    return made;
}

static pxh_image blank_rows(const transform *plan, pxh_type type)
{
    const int64_t pitch = 2 * plan->width + PADDING;
    return pxh_image_view(kernel_memory(pitch * plan->height * (int64_t)pxh_type_size(type)), pitch,
                          plan->height, 1, type);
}

static pxi_fft_rows rows_from(const pxh_image *image, int64_t y, int64_t width)
{
    return (pxi_fft_rows){pxi_pixel_at(image, 0, y), image->width, width};
}

/* Bytes go through forward_bytes, and other types through forward_rows. */
static void forward(const transform *plan, const pxh_image *image, int64_t width, int64_t filled,
                    char *grid)
{
    for (int64_t y = 0; y < filled; y += plan->kernels->lanes) {
        const pxi_fft_rows rows = rows_from(image, y, width);
        if (image->type == PXH_UINT8)
            plan->kernels->forward_bytes(&plan->shape, &rows, 0, grid, y, plan->work);
        else
            plan->kernels->forward_rows(&plan->shape, &rows, grid, y, plan->work);
    }
    for (int64_t strip = 0; strip < plan->strips; strip++)
        plan->kernels->forward_strip(&plan->shape.down, filled, grid + strip * plan->strip_bytes,
                                     NULL);
}

/* Words come from inverse_words, with the product taken apart. */
static void correlate(const transform *plan, const char *grid, const char *spectrum, int64_t width,
                      char *product, const pxh_image *sums)
{
    const bool to_words = sums->type == PXH_UINT32;
    for (int64_t at = 0; at < plan->strips * plan->strip_bytes; at += plan->strip_bytes) {
        if (to_words)
            plan->kernels->multiply(plan->height, grid + at, spectrum + at, true, product + at);
        plan->kernels->inverse_strip(&plan->shape.down, to_words ? product + at : grid + at,
                                     to_words ? NULL : spectrum + at, product + at);
    }
    for (int64_t y = 0; y < plan->height; y += plan->kernels->lanes) {
        const pxi_fft_rows rows = rows_from(sums, y, width);
        if (to_words)
            plan->kernels->inverse_words(&plan->shape, product, y, &rows, plan->work);
        else
            plan->kernels->inverse_rows(&plan->shape, product, y, false, &rows, plan->work);
    }
}

static void check_correlation(const kernel_run *run, const pxi_fft_kernels *kernels, bool in_bytes)
{
    const transform plan = plan_transform(run, kernels);
    const int64_t positions = 2 * plan.width - WEIGHTS + 1, points = plan.width * plan.height;
    const pxh_image pixels = blank_rows(&plan, in_bytes ? PXH_UINT8 : plan.type);
    const pxh_image weights = blank_rows(&plan, plan.type);
    const pxh_image sums = blank_rows(&plan, in_bytes ? PXH_UINT32 : plan.type);
    const uint8_t *given = kernel_bytes(run, (int64_t)WEIGHTS * WEIGHTS);
    for (int i = 0; i < WEIGHTS * WEIGHTS; i++)
        set_sample(&weights, i % WEIGHTS, i / WEIGHTS, 0, given[i] / (double)points);
    for (int64_t i = 0; i < pixels.width * pixels.height; i++)
        set_sample(&pixels, i % pixels.width, i / pixels.width, 0,
                   (double)random_between(run->random, 0, UINT8_MAX));
    char *grid = kernel_memory(plan.strips * plan.strip_bytes);
    char *spectrum = kernel_memory(plan.strips * plan.strip_bytes);
    char *product = kernel_memory(plan.strips * plan.strip_bytes);

    forward(&plan, &weights, WEIGHTS, WEIGHTS, spectrum);
    KERNEL_CALL(in_bytes ? "forward from bytes, per point" : "forward, per point", points,
                forward(&plan, &pixels, 2 * plan.width, plan.height, grid));
    KERNEL_CALL(in_bytes ? "multiply and invert to words, per point"
                         : "multiply and invert, per point",
                points, correlate(&plan, grid, spectrum, positions, product, &sums));

    const double tolerance = in_bytes ? 0 : plan.type == PXH_FLOAT32 ? 1 : 1e-8;
    for (int64_t n = 0; n < 300; n++) {
        const int64_t x = n ? random_between(run->random, 0, positions - 1) : positions - 1;
        const int64_t y = random_between(run->random, 0, plan.height - WEIGHTS);
        double sum = 0;
        for (int i = 0; i < WEIGHTS * WEIGHTS; i++)
            sum += given[i] * get_sample(&pixels, x + i % WEIGHTS, y + i / WEIGHTS, 0);
        expect_near(in_bytes ? ((const uint32_t *)sums.data)[y * sums.width + x]
                             : get_sample(&sums, x, y, 0),
                    sum, tolerance);
    }
}

KERNEL_CHECK(fft)
{
    check_correlation(run, kernels, false);
    check_correlation(run, kernels, true);
}

KERNEL_CHECK(float_fft)
{
    check_correlation(run, kernels, false);
}
