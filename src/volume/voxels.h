/* Views of voxels, and cuboids within them, for C and CUDA alike. Axes are numbered, so that one
 * loop serves all three. An index counts a cuboid's places in reading order: x fastest, then y. */
#pragma once

#include "core/common.h"

enum { PXI_X, PXI_Y, PXI_Z, PXI_AXES };

typedef struct pxi_cuboid {
    int64_t start[PXI_AXES], size[PXI_AXES];
} pxi_cuboid;

typedef struct pxi_voxels {
    char *data;
    int64_t size[PXI_AXES], stride[PXI_AXES];
    pxh_type type;
    pxh_memory memory;
} pxi_voxels;

PXI_INLINE int64_t pxi_volume_of(const int64_t size[PXI_AXES])
{
    return size[PXI_X] * size[PXI_Y] * size[PXI_Z];
}

PXI_INLINE int64_t pxi_index_of(const int64_t size[PXI_AXES], int64_t x, int64_t y, int64_t z)
{
    return (z * size[PXI_Y] + y) * size[PXI_X] + x;
}

/* Indices fit in 32 bits, whose division is much the quicker. */
PXI_INLINE void pxi_place_of(const int64_t size[PXI_AXES], int32_t index, int64_t place[PXI_AXES])
{
    const uint32_t row = (uint32_t)index / (uint32_t)size[PXI_X];
    place[PXI_X] = (uint32_t)index % (uint32_t)size[PXI_X];
    place[PXI_Y] = row % (uint32_t)size[PXI_Y];
    place[PXI_Z] = row / (uint32_t)size[PXI_Y];
}

PXI_INLINE bool pxi_cuboid_contains(const pxi_cuboid *cuboid, const int64_t place[PXI_AXES])
{
    bool is_inside = true;
    for (int axis = 0; axis < PXI_AXES; axis++)
        is_inside &= (uint64_t)(place[axis] - cuboid->start[axis]) < (uint64_t)cuboid->size[axis];
    return is_inside;
}

PXI_INLINE char *pxi_voxel_at(const pxi_voxels *voxels, int64_t x, int64_t y, int64_t z)
{
    return voxels->data + x * voxels->stride[PXI_X] + y * voxels->stride[PXI_Y] +
           z * voxels->stride[PXI_Z];
}

PXI_INLINE pxi_voxels pxi_crop_voxels(const pxi_voxels *voxels, const int64_t start[PXI_AXES],
                                      const int64_t size[PXI_AXES])
{
    pxi_voxels crop = *voxels;
    crop.data = pxi_voxel_at(voxels, start[PXI_X], start[PXI_Y], start[PXI_Z]);
    for (int axis = 0; axis < PXI_AXES; axis++)
        crop.size[axis] = size[axis];
    return crop;
}

PXI_INLINE pxh_image pxi_slice_of(const pxi_voxels *voxels, int64_t z)
{
    const pxh_image image = {pxi_voxel_at(voxels, 0, 0, z),
                             voxels->size[PXI_X],
                             voxels->size[PXI_Y],
                             1,
                             voxels->stride[PXI_Y],
                             voxels->stride[PXI_X],
                             voxels->stride[PXI_X],
                             voxels->type,
                             voxels->memory};
    return image;
}

/* The voxels as an image whose rows are slices and whose channels lie along x. The library's checks
 * and copies take it in that form. */
PXI_INLINE pxh_image pxi_voxels_as_image(const pxi_voxels *voxels)
{
    const pxh_image image = {voxels->data,          voxels->size[PXI_Y],   voxels->size[PXI_Z],
                             voxels->size[PXI_X],   voxels->stride[PXI_Z], voxels->stride[PXI_Y],
                             voxels->stride[PXI_X], voxels->type,          voxels->memory};
    return image;
}

PXI_INLINE pxi_voxels pxi_image_as_voxels(const pxh_image *image)
{
    const pxi_voxels voxels = {(char *)image->data,
                               {image->channels, image->width, image->height},
                               {image->channel_stride, image->pixel_stride, image->row_stride},
                               image->type,
                               image->memory};
    return voxels;
}

/* A cuboid cut into blocks of one size, of which the last on each axis may be shorter. */
typedef struct pxi_tiling {
    pxi_cuboid whole;
    int64_t block[PXI_AXES];
} pxi_tiling;

PXI_INLINE int64_t pxi_block_count(const pxi_tiling *tiling)
{
    int64_t count = 1;
    for (int axis = 0; axis < PXI_AXES; axis++)
        count *= pxi_divide_up(tiling->whole.size[axis], tiling->block[axis]);
    return count;
}

PXI_INLINE pxi_cuboid pxi_block_at(const pxi_tiling *tiling, int64_t number)
{
    pxi_cuboid block = tiling->whole;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const int64_t count = pxi_divide_up(block.size[axis], tiling->block[axis]);
        const int64_t offset = number % count * tiling->block[axis];
        block.start[axis] += offset;
        block.size[axis] = pxi_min(tiling->block[axis], block.size[axis] - offset);
        number /= count;
    }
    return block;
}
