/* The CPU's array operations; primitives/primitives.h has their contracts. */
#pragma once

#include "core/isa.h"
#include "primitives/primitives.h"

pxi_tables_operation pxi_cpu_tables;
pxi_row_scan_operation pxi_cpu_row_scan;
pxi_phasor_scan_operation pxi_cpu_phasor_scan;
pxi_block_reduce_operation pxi_cpu_block_reduce;
pxi_windows_operation pxi_cpu_windows;
pxi_flip_operation pxi_cpu_flip;
pxi_add_operation pxi_cpu_add;
pxi_matmul_operation pxi_cpu_matmul;

/* Copies unpadded values of the view's shape and type into it. */
void pxi_store_tile(pxi_isa isa, const void *values, const pxh_image *tile);

/* The reverse. Returns a view of the values. */
pxh_image pxi_load_tile(pxi_isa isa, const pxh_image *tile, void *values);
