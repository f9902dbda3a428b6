/* Reading packed pixels: aligned, with channels side by side and at most four samples a pixel. */
#pragma once

#include "core/isa.h"
#include "core/memory.h"

/* One plane of an image, as u = w * scale - pivot. w is the sum of `channels` channels. */
typedef struct pxi_plane_reader {
    pxh_image pixels;
    double scale, pivot;
} pxi_plane_reader;

typedef struct pxi_row_totals {
    double squares, peak;
} pxi_row_totals;

typedef struct pxi_samples_kernels {
    void (*read)(const pxi_plane_reader *reader, pxh_rect rect, double *values, int64_t pitch);

    /* Moves a planar image's column sums down a row, and adds the change in their squares to
     * `squares`. `leaving` is negative if no row leaves. The image is at least a vector wide. */
    void (*slide_down)(const pxi_plane_reader *reader, int64_t entering, int64_t leaving,
                       double *sums, double *squares);

    /* Zeroes each value that is NaN or beyond `clip`, and sets its flag to 1. True if there was
     * one. */
    bool (*screen)(double *values, int64_t count, double clip, double *flags);

    /* `count` is a multiple of 32. The peak is NaN if a value is. */
    pxi_row_totals (*total)(const double *values, int64_t count);

    /* squares = values^2, or += unless `is_first`. */
    void (*square)(const double *values, int64_t count, bool is_first, double *squares);

    /* Copies a packed image to one whose channels are separate planes. */
    void (*separate)(const pxh_image *packed, const pxh_image *planar);

    /* Writes the bytes of each pixel's sum of squares, lowest first, to the channels of `digits`.
     * Both images are planar bytes. */
    void (*square_bytes)(const pxh_image *planar, const pxh_image *digits);
} pxi_samples_kernels;

PXI_DECLARE_KERNELS(samples);

/* Rows of doubles that kernels read or write whole vectors of have this many spare elements. */
enum { PXI_ROW_PADDING = 64 };

PXI_INLINE int64_t pxi_sample_step(const pxh_image *packed)
{
    return packed->pixel_stride / (int64_t)pxh_type_size(packed->type);
}

/* A tile's rows are too short for the processor to fetch ahead by itself. */
PXI_INLINE void pxi_prefetch_rows(const pxh_image *pixels, int64_t from, int64_t to)
{
    for (int64_t y = from; y < pxi_min(to, pixels->height); y++)
        for (int64_t at = 0; at < pixels->width * pixels->pixel_stride + PXI_ALIGNMENT - 1;
             at += PXI_ALIGNMENT)
            __builtin_prefetch(pxi_pixel_at(pixels, 0, y) + at);
}
