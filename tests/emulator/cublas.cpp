/* As much of cuBLAS as the library uses, by the definitions. */
#include <cstdint>

#include "card.h"

namespace
{

enum Status { SUCCESS = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7 };

/* Column-major. */
template <typename Real> struct Factor {
    bool is_transposed;
    const Real *data;
    int64_t leading;

    Real at(int64_t row, int64_t column) const
    {
        return is_transposed ? data[row * leading + column] : data[column * leading + row];
    }
};

template <typename Real>
int multiply(Factor<Real> a, Factor<Real> b, int m, int n, int k, Real alpha, Real beta, Real *c,
             int64_t ldc)
{
    if (a.leading < (a.is_transposed ? k : m) || b.leading < (b.is_transposed ? n : k) || ldc < m)
        return INVALID_VALUE;
    const emulator::Access access;
    for (int column = 0; column < n; column++) {
        for (int row = 0; row < m; row++) {
            double sum = 0;
            for (int i = 0; i < k; i++)
                sum += (double)a.at(row, i) * b.at(i, column);
            Real &result = c[column * ldc + row];
            result = (Real)(alpha * sum + (beta == 0 ? 0 : beta * result));
        }
    }
    return SUCCESS;
}

} // namespace

extern "C" int cublasCreate_v2(void **handle)
{
    static char token;
    if (!pxi_emulator.has_libraries)
        return NOT_INITIALIZED;
    *handle = &token;
    return SUCCESS;
}

extern "C" int cublasDestroy_v2(void *)
{
    return SUCCESS;
}

extern "C" int cublasSetStream_v2(void *, void *)
{
    return SUCCESS;
}

#define DEFINE_GEMM(name, Real)                                                                    \
    extern "C" int name(void *, int transposes_a, int transposes_b, int m, int n, int k,           \
                        const Real *alpha, const Real *a, int lda, const Real *b, int ldb,         \
                        const Real *beta, Real *c, int ldc)                                        \
    {                                                                                              \
        return multiply<Real>({transposes_a != 0, a, lda}, {transposes_b != 0, b, ldb}, m, n, k,   \
                              *alpha, *beta, c, ldc);                                              \
    }

DEFINE_GEMM(cublasSgemm_v2, float)
DEFINE_GEMM(cublasDgemm_v2, double)
