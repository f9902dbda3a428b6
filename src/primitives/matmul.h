/* Matrices as BLAS takes them. */
#pragma once

#include "core/common.h"

/* The elements from one row to the next if rows are unbroken, aligned and in order, else 0. */
int pxi_leading_dimension(const pxh_image *matrix);

/* One operand of a row-major product. `leading` is 0 if it must be copied first. */
typedef struct pxi_blas_operand {
    bool is_transposed;
    int leading;
} pxi_blas_operand;

pxi_blas_operand pxi_blas_operand_of(const pxh_image *matrix);
