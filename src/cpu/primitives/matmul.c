/* Matrix products through OpenBLAS, which is loaded on first use. */
#include "primitives/matmul.h"

#include <stdatomic.h>
#include <stdio.h>

#include "core/image.h"
#include "core/platform.h"
#include "cpu/primitives/operations.h"

/* The values of CBLAS's enumerations. */
enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };

/* Multiply-adds between polls for an interrupt, for each thread, and the fewest rows in a panel. */
#define PANEL_WORK 1e10
enum { MIN_PANEL_ROWS = 512 };

typedef struct openblas {
    void (*sgemm)(int order, int form_a, int form_b, int m, int n, int k, float alpha,
                  const void *a, int lda, const void *b, int ldb, float beta, void *c, int ldc);
    void (*dgemm)(int order, int form_a, int form_b, int m, int n, int k, double alpha,
                  const void *a, int lda, const void *b, int ldb, double beta, void *c, int ldc);
    int (*get_threads)(void);
    void (*set_threads)(int threads);
} openblas;

static bool find(void *library, const char *prefix, const char *name, void *function)
{
    char full[64];
    snprintf(full, sizeof full, "%s%s", prefix, name);
    void *address = pxi_platform_find_symbol(library, full);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

static bool open_library(const char *name, const char *prefix, openblas *blas)
{
    void *library = pxi_platform_load_library(name);
    return library && find(library, prefix, "cblas_sgemm", (void *)&blas->sgemm) &&
           find(library, prefix, "cblas_dgemm", (void *)&blas->dgemm) &&
           find(library, prefix, "openblas_get_num_threads", (void *)&blas->get_threads) &&
           find(library, prefix, "openblas_set_num_threads", (void *)&blas->set_threads);
}

/* A failure is not remembered: the library may be installed or loaded later. */
static pxh_status load(openblas *blas)
{
    static openblas loaded;
    static atomic_bool is_claimed, is_loaded;
    if (is_loaded) {
        *blas = loaded;
        return PXH_OK;
    }
    /* The first is found only if the process has loaded it, as the Python package does. */
    if (!open_library("libscipy_openblas.so", "scipy_", blas) &&
        !open_library("libopenblas.so.0", "", blas))
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "matmul needs OpenBLAS, and libopenblas.so.0 was not found: install "
                        "libopenblas0, or for Python scipy-openblas32");
    if (!atomic_exchange(&is_claimed, true)) {
        loaded = *blas;
        is_loaded = true;
    }
    return PXH_OK;
}

static pxh_status make_readable(pxh_context *context, const pxh_image *given, pxh_image *matrix)
{
    *matrix = *given;
    if (pxi_blas_operand_of(given).leading)
        return PXH_OK;
    PXI_TRY(pxi_scratch_image(context, given->width, given->height, 1, given->type, matrix));
    return pxh_copy(context, given, matrix);
}

static void multiply(const openblas *blas, const pxh_image *a, const pxh_image *b,
                     const pxh_image *product)
{
    const pxi_blas_operand left = pxi_blas_operand_of(a), right = pxi_blas_operand_of(b);
    const int form_a = left.is_transposed ? TRANSPOSED : AS_STORED;
    const int form_b = right.is_transposed ? TRANSPOSED : AS_STORED;
    const int m = (int)a->height, n = (int)b->width, k = (int)a->width;
    if (a->type == PXH_FLOAT32)
        blas->sgemm(ROW_MAJOR, form_a, form_b, m, n, k, 1, a->data, left.leading, b->data,
                    right.leading, 0, product->data, pxi_leading_dimension(product));
    else
        blas->dgemm(ROW_MAJOR, form_a, form_b, m, n, k, 1, a->data, left.leading, b->data,
                    right.leading, 0, product->data, pxi_leading_dimension(product));
}

static pxh_status multiply_in_panels(pxh_context *context, const openblas *blas, const pxh_image *a,
                                     const pxh_image *b, const pxh_image *product)
{
    const double affordable = PANEL_WORK * context->threads / (double)(a->width * b->width);
    const int64_t panels = pxi_max(1, a->height / (int64_t)fmax(affordable, MIN_PANEL_ROWS));
    const int64_t rows = pxi_divide_up(a->height, panels);
    for (int64_t y = 0; y < a->height; y += rows) {
        PXI_TRY(pxi_poll_interrupt(context));
        const int64_t height = pxi_min(rows, a->height - y);
        const pxh_image left = pxi_crop(a, pxi_rect(0, y, a->width, height));
        const pxh_image result = pxi_crop(product, pxi_rect(0, y, product->width, height));
        multiply(blas, &left, b, &result);
    }
    return PXH_OK;
}

/* OpenBLAS has one thread count for the whole process, so one call at a time may lower it. */
static atomic_bool is_lowered;

/* Returns the count to restore, or 0. */
static int limit_threads(const openblas *blas, int most)
{
    if (blas->get_threads() <= most || atomic_exchange(&is_lowered, true))
        return 0;
    const int usual = blas->get_threads();
    blas->set_threads(most);
    return usual;
}

static void restore_threads(const openblas *blas, int usual)
{
    if (usual == 0)
        return;
    blas->set_threads(usual);
    is_lowered = false;
}

pxh_status pxi_cpu_matmul(pxh_context *context, const pxh_image *a, const pxh_image *b,
                          const pxh_image *product)
{
    openblas blas;
    pxh_image left, right, result = *product;
    PXI_TRY(load(&blas));
    PXI_TRY(make_readable(context, a, &left));
    PXI_TRY(make_readable(context, b, &right));
    if (!pxi_leading_dimension(product))
        PXI_TRY(pxi_scratch_image(context, result.width, result.height, 1, result.type, &result));

    const int usual_threads = limit_threads(&blas, context->threads);
    const pxh_status status = multiply_in_panels(context, &blas, &left, &right, &result);
    restore_threads(&blas, usual_threads);
    PXI_TRY(status);
    return result.data == product->data ? PXH_OK : pxh_copy(context, &result, product);
}
