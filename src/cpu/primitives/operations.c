#include "cpu/primitives/operations.h"

#include "core/image.h"

void pxi_store_tile(const void *values, const pxh_image *tile)
{
    enum { SHORT_RUN = 8 };
    const pxh_image from =
        pxh_image_view(values, tile->width, tile->height, tile->channels, tile->type);
    if (!(pxi_is_column_major(tile) && tile->height >= SHORT_RUN) &&
        !pxi_is_narrow(tile, SHORT_RUN)) {
        pxi_copy_pixels(&from, tile);
        return;
    }
    const pxh_image turned_from = pxi_transposed(&from), turned_to = pxi_transposed(tile);
    pxi_copy_pixels(&turned_from, &turned_to);
}

const pxi_primitives_backend pxi_cpu_primitives = {
    .tables = pxi_cpu_tables,
    .row_scan = pxi_cpu_row_scan,
    .phasor_scan = pxi_cpu_phasor_scan,
    .block_reduce = pxi_cpu_block_reduce,
    .windows = pxi_cpu_windows,
    .flip = pxi_cpu_flip,
    .add = pxi_cpu_add,
    .matmul = pxi_cpu_matmul,
};
