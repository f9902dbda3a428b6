/* Matrix products through OpenBLAS or another CBLAS, which is loaded on first use. */
#include "primitives/matmul.h"

#include <stdatomic.h>
#include <stdio.h>

#include "core/image.h"
#include "core/platform.h"
#include "cpu/primitives/operations.h"

/* The values of CBLAS's enumerations. */
enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };

/* Multiply-adds times the element's size, for each thread, between polls for an interrupt. */
#define PIECE_WORK 1e10

#define GEMM(Real, Index)                                                                          \
    void (*)(int order, int form_a, int form_b, Index m, Index n, Index k, Real alpha,             \
             const void *a, Index lda, const void *b, Index ldb, Real beta, void *c, Index ldc)

typedef struct openblas {
    void (*sgemm)(void), (*dgemm)(void); /* each is a GEMM */
    bool has_wide_indices;
    int (*get_threads)(void); /* NULL unless it is OpenBLAS */
    void (*set_threads)(int threads);
} openblas;

/* The first to load serves the process. A failure is not remembered. */
static openblas loaded;
static atomic_bool is_loaded;

static bool find(void *library, const char *prefix, const char *name, const char *suffix,
                 void *function)
{
    char full[64];
    snprintf(full, sizeof full, "%s%s%s", prefix, name, suffix);
    void *address = pxi_platform_find_symbol(library, full);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

/* Python's wheels add a prefix to the names, and builds with 64-bit indices a suffix. */
static bool find_functions(void *library, openblas *blas)
{
    for (int form = 0; form < 4; form++) {
        const char *prefix = form & 1 ? "scipy_" : "", *suffix = form & 2 ? "64_" : "";
        blas->has_wide_indices = *suffix;
        if (find(library, prefix, "cblas_sgemm", suffix, (void *)&blas->sgemm) &&
            find(library, prefix, "cblas_dgemm", suffix, (void *)&blas->dgemm)) {
            if (find(library, prefix, "openblas_set_num_threads", suffix,
                     (void *)&blas->set_threads))
                find(library, prefix, "openblas_get_num_threads", suffix,
                     (void *)&blas->get_threads);
            return true;
        }
    }
    return false;
}

pxh_status pxh_load_openblas(const char *path)
{
    static atomic_bool is_claimed;
    PXI_REQUIRE(path);
    if (is_loaded)
        return PXH_OK;
    openblas found = {0};
    void *library = pxi_platform_load_library(path);
    if (!library || !find_functions(library, &found))
        return PXI_FAIL(PXH_ERROR_LIBRARY,
                        "matmul needs OpenBLAS, which %.200s did not supply: install libopenblas0",
                        path);
    if (!atomic_exchange(&is_claimed, true)) {
        loaded = found;
        is_loaded = true;
    }
    while (!is_loaded) /* another thread is storing its own */
        pxi_platform_yield();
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

static void multiply(const pxh_image *a, const pxh_image *b, const pxh_image *product, bool adds)
{
    const pxi_blas_operand left = pxi_blas_operand_of(a), right = pxi_blas_operand_of(b);
    const int form_a = left.is_transposed ? TRANSPOSED : AS_STORED;
    const int form_b = right.is_transposed ? TRANSPOSED : AS_STORED;
    const int m = (int)a->height, n = (int)b->width, k = (int)a->width;
#define CALL(function, Real, Index)                                                                \
    ((GEMM(Real, Index))(function))(ROW_MAJOR, form_a, form_b, m, n, k, 1, a->data, left.leading,  \
                                    b->data, right.leading, adds, product->data,                   \
                                    pxi_leading_dimension(product))
    if (a->type == PXH_FLOAT32 && loaded.has_wide_indices)
        CALL(loaded.sgemm, float, int64_t);
    else if (a->type == PXH_FLOAT32)
        CALL(loaded.sgemm, float, int);
    else if (loaded.has_wide_indices)
        CALL(loaded.dgemm, double, int64_t);
    else
        CALL(loaded.dgemm, double, int);
}

/* Halves the work until it is short. BLAS works through the shared side in slices anyway, so
 * cutting that costs least. */
static pxh_status multiply_in_pieces(pxh_context *context, pxh_image a, pxh_image b,
                                     pxh_image product, bool adds)
{
    const int64_t m = a.height, n = b.width, k = a.width;
    if ((double)m * (double)n * (double)k * (double)pxh_type_size(a.type) <=
        PIECE_WORK * context->threads) {
        PXI_TRY(pxi_poll_interrupt(context));
        multiply(&a, &b, &product, adds);
        return PXH_OK;
    }
    const bool cuts_k = 4 * k >= pxi_max(m, n), cuts_m = !cuts_k && m >= n;
    const int64_t length = cuts_k ? k : cuts_m ? m : n;
    for (int half = 0; half < 2; half++) {
        const int64_t start = half * (length / 2), size = half ? length - start : length / 2;
        const pxh_rect part = cuts_k   ? pxi_rect(0, 0, n, m)
                              : cuts_m ? pxi_rect(0, start, n, size)
                                       : pxi_rect(start, 0, size, m);
        const int64_t first = cuts_k ? start : 0, depth = cuts_k ? size : k;
        PXI_TRY(multiply_in_pieces(context,
                                   pxi_crop(&a, pxi_rect(first, part.y, depth, part.height)),
                                   pxi_crop(&b, pxi_rect(part.x, first, part.width, depth)),
                                   pxi_crop(&product, part), adds || first > 0));
    }
    return PXH_OK;
}

/* OpenBLAS has one thread count for the whole process, so one call at a time may lower it. */
static atomic_bool is_lowered;

/* Returns the count to restore, or 0. */
static int limit_threads(int most)
{
    if (!loaded.get_threads || loaded.get_threads() <= most || atomic_exchange(&is_lowered, true))
        return 0;
    const int usual = loaded.get_threads();
    loaded.set_threads(most);
    return usual;
}

static void restore_threads(int usual)
{
    if (usual == 0)
        return;
    loaded.set_threads(usual);
    is_lowered = false;
}

pxh_status pxi_cpu_matmul(pxh_context *context, const pxh_image *a, const pxh_image *b,
                          const pxh_image *product)
{
    pxh_image left, right, result = *product;
    PXI_TRY(pxh_load_openblas(pxi_library_names.blas));
    PXI_TRY(make_readable(context, a, &left));
    PXI_TRY(make_readable(context, b, &right));
    if (!pxi_leading_dimension(product))
        PXI_TRY(pxi_scratch_image(context, result.width, result.height, 1, result.type, &result));

    const int usual_threads = limit_threads(context->threads);
    const pxh_status status = multiply_in_pieces(context, left, right, result, false);
    restore_threads(usual_threads);
    PXI_TRY(status);
    return result.data == product->data ? PXH_OK : pxh_copy(context, &result, product);
}
