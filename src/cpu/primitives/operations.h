/* The CPU's array operations; primitives/primitives.h has their contracts. */
#pragma once

#include "cpu/isa.h"
#include "primitives/primitives.h"

pxh_status pxi_cpu_tables(pxh_context *context, const pxh_image *image, const pxh_image *tables,
                          int count, bool must_check_total);
pxh_status pxi_cpu_row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums);
pxh_status pxi_cpu_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                               double start_imaginary, const pxh_image *phasors);
pxh_status pxi_cpu_block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                                int64_t block_height, pxh_reduction reduction,
                                const pxh_image *blocks);
pxh_status pxi_cpu_windows(pxh_context *context, const pxh_image *image, const pxi_window *window,
                           const pxi_target *target, const pxh_image *output);
pxh_status pxi_cpu_flip(pxh_context *context, const pxh_image *image, pxh_flip_axes axes);
pxh_status pxi_cpu_add(pxh_context *context, const pxh_image *a, const pxh_image *b,
                       const pxh_image *sum);
pxh_status pxi_cpu_matmul(pxh_context *context, const pxh_image *a, const pxh_image *b,
                          const pxh_image *product);

/* Copies unpadded values of the view's shape and type into it. */
void pxi_store_tile(pxi_isa isa, const void *values, const pxh_image *tile);

/* The reverse. Returns a view of the values. */
pxh_image pxi_load_tile(pxi_isa isa, const pxh_image *tile, void *values);
