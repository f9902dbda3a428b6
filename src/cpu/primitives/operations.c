/* The CPU's table of array operations. */
#include "cpu/primitives/operations.h"

#include "core/image.h"
#include "cpu/primitives/kernels/rearrange.h"

static void copy_tile(pxi_isa isa, const pxh_image *from, const pxh_image *to)
{
    pxi_loop loop = pxi_loop_over((const pxh_image *[]){to, from}, 2);
    /* The kernel takes the two longest axes, unless that would break up contiguous runs. */
    if (loop.axes[0].length < pxi_min(loop.axes[1].length, loop.axes[2].length) &&
        !pxi_loop_is_contiguous(&loop))
        pxi_rotate_axes(&loop);
    for (int64_t z = 0; z < loop.axes[2].length; z++) {
        pxi_loop plane = loop;
        pxi_narrow_axis(&plane, 2, z, 1);
        PXI_KERNELS(isa, rearrange)->copy(&plane);
    }
}

void pxi_store_tile(pxi_isa isa, const void *values, const pxh_image *tile)
{
    const pxh_image from =
        pxh_image_view(values, tile->width, tile->height, tile->channels, tile->type);
    copy_tile(isa, &from, tile);
}

pxh_image pxi_load_tile(pxi_isa isa, const pxh_image *tile, void *values)
{
    const pxh_image to =
        pxh_image_view(values, tile->width, tile->height, tile->channels, tile->type);
    copy_tile(isa, tile, &to);
    return to;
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
