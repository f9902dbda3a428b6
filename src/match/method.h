/* What each method is made of, for C and CUDA alike. Code asks for a trait, and never tests a
 * method's name or its place in the enum. */
#pragma once

#include "core/common.h"

/* With w the window and t the template. A method with neither of the first two traits has a matcher
 * of its own, and score.h gives it no value. */
enum {
    PXI_PRODUCT = 1,    /* it is built on sum(wt) */
    PXI_DISTANCE = 2,   /* it is built on sum((w - t)^2) */
    PXI_CENTRED = 4,    /* w and t first lose each channel's mean */
    PXI_NORMALISED = 8, /* it is divided by the norms of w and t */
    PXI_LOWER_IS_BETTER = 16,
};

#define PXI_METHODS(ROW)                                                                           \
    ROW(PXH_ZNCC, "zncc", PXI_PRODUCT | PXI_CENTRED | PXI_NORMALISED)                              \
    ROW(PXH_NCC, "ncc", PXI_PRODUCT | PXI_NORMALISED)                                              \
    ROW(PXH_CCOEFF, "ccoeff", PXI_PRODUCT | PXI_CENTRED)                                           \
    ROW(PXH_CCORR, "ccorr", PXI_PRODUCT)                                                           \
    ROW(PXH_SSD, "ssd", PXI_DISTANCE | PXI_LOWER_IS_BETTER)                                        \
    ROW(PXH_SSD_NORMED, "ssd_normed", PXI_DISTANCE | PXI_NORMALISED | PXI_LOWER_IS_BETTER)         \
    ROW(PXH_MOMENTS, "moments", PXI_LOWER_IS_BETTER)                                               \
    ROW(PXH_SHAPE, "shape", 0)

/* Whether the method has all of the traits. The table folds into one constant for each trait, with
 * a bit for each method. */
PXI_INLINE bool pxi_has_traits(pxh_method method, int traits)
{
#define PXI_BIT_OF_METHOD(value, name, own) | (unsigned)((traits & (own)) == traits) << (value)
    return (0U PXI_METHODS(PXI_BIT_OF_METHOD)) >> (method & 31) & 1;
#undef PXI_BIT_OF_METHOD
}

PXI_INLINE bool pxi_is_product(pxh_method method)
{
    return pxi_has_traits(method, PXI_PRODUCT);
}

PXI_INLINE bool pxi_is_distance(pxh_method method)
{
    return pxi_has_traits(method, PXI_DISTANCE);
}

PXI_INLINE bool pxi_is_centred(pxh_method method)
{
    return pxi_has_traits(method, PXI_CENTRED);
}

PXI_INLINE bool pxi_is_normalised(pxh_method method)
{
    return pxi_has_traits(method, PXI_NORMALISED);
}

PXI_INLINE bool pxi_lower_is_better(pxh_method method)
{
    return pxi_has_traits(method, PXI_LOWER_IS_BETTER);
}

/* Its score lies between -1 and 1. */
PXI_INLINE bool pxi_is_cosine(pxh_method method)
{
    return pxi_has_traits(method, PXI_PRODUCT | PXI_NORMALISED);
}

/* Its score is a centred cosine, which is Pearson's correlation. */
PXI_INLINE bool pxi_is_correlation(pxh_method method)
{
    return pxi_has_traits(method, PXI_PRODUCT | PXI_CENTRED | PXI_NORMALISED);
}

/* Its score is a dot product of the window with fixed weights. */
PXI_INLINE bool pxi_is_linear(pxh_method method)
{
    return pxi_is_product(method) && !pxi_is_normalised(method);
}

/* A similarity is a score turned so that higher is better. This converts either way. */
PXI_INLINE double pxi_similarity(pxh_method method, double score)
{
    return pxi_lower_is_better(method) ? -score : score;
}
