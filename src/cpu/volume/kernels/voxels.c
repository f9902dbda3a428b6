#include "cpu/volume/kernels/voxels.h"

#include "core/simd/simd.h"

/* A vector of voxels as u. `flags` is 1 where they are unusable. */
PXI_INLINE vf64 frame(pxh_type type, bool screens, const pxi_voxel_slider *slider,
                      const char *voxels, vf64 *flags)
{
    const vf64 value = vf64_from_samples(type, voxels, 0);
    const vf64 u = (pxi_type_is_float(type) ? value * slider->scale : value) - slider->pivot;
    const vi64 is_usable = screens ? vf64_abs(u) <= slider->clip : vi64_splat(-1);
    *flags = (vf64)((vi64)vf64_splat(1) & ~is_usable);
    return (vf64)((vi64)u & is_usable);
}

PXI_INLINE void slide_vector(pxh_type type, bool screens, const pxi_voxel_slider *slider,
                             const char *entering, const char *leaving, double *columns,
                             const double *dropped, double *running)
{
    vf64 flags_in, flags_out = {0};
    const vf64 in = frame(type, screens, slider, entering, &flags_in);
    const vf64 out = leaving ? frame(type, screens, slider, leaving, &flags_out) : vf64_splat(0);
    const vf64 changes[] = {(in - out) * (in + out), in - out, flags_in - flags_out};
#pragma GCC unroll 3
    for (int64_t i = 0; i < 2 + screens; i++) {
        const vf64 column = vf64_load(columns + i * slider->pitch) + changes[i];
        double *sum = running + i * slider->running_pitch;
        vf64_store(columns + i * slider->pitch, column);
        vf64_store(sum, vf64_load(sum) + (column - vf64_load(dropped + i * slider->pitch)));
    }
}

PXI_INLINE void slide_row(pxh_type type, bool screens, pxi_voxel_slider slider,
                          const char *entering, const char *leaving, double *columns,
                          const double *dropped, double *running)
{
    const int64_t size = type == PXH_UINT8     ? 1
                         : type == PXH_FLOAT64 ? 8
                         : type == PXH_FLOAT32 ? 4
                                               : 2;
    int64_t x = 0;
    for (; x + F64_LANES <= slider.width; x += F64_LANES)
        slide_vector(type, screens, &slider, entering + x * size,
                     leaving ? leaving + x * size : NULL, columns + x, dropped + x, running + x);
    if (x == slider.width)
        return;
    double in[F64_LANES] = {0}, out[F64_LANES] = {0};
    memcpy(in, entering + x * size, (size_t)((slider.width - x) * size));
    if (leaving)
        memcpy(out, leaving + x * size, (size_t)((slider.width - x) * size));
    slide_vector(type, screens, &slider, (char *)in, leaving ? (char *)out : NULL, columns + x,
                 dropped + x, running + x);
}

static void slide(const pxi_voxel_slider *slider, const char *entering, const char *leaving,
                  double *columns, const double *dropped, double *running)
{
    if (slider->screens)
        PXI_FOR_PIXEL_TYPE(slider->type, slide_row, true, *slider, entering, leaving, columns,
                           dropped, running);
    else
        PXI_FOR_PIXEL_TYPE(slider->type, slide_row, false, *slider, entering, leaving, columns,
                           dropped, running);
}

enum { POINT = 2 * F64_LANES };

PXI_INLINE void copy_point(const double *from, double *to)
{
    vf64_store(to, vf64_load(from));
    vf64_store(to + F64_LANES, vf64_load(from + F64_LANES));
}

static void gather_lines(const double *slices, int64_t slice_pitch, int64_t count, double *lines,
                         int64_t line_pitch)
{
    for (int64_t z = 0; z < count; z++)
#pragma GCC unroll 8
        for (int64_t i = 0; i < PXI_LINES_AT_ONCE; i++)
            copy_point(slices + (z * slice_pitch + i) * POINT,
                       lines + (i * line_pitch + z) * POINT);
}

static void scatter_lines(const double *lines, int64_t line_pitch, int64_t count, double *slices,
                          int64_t slice_pitch)
{
    for (int64_t z = 0; z < count; z++)
#pragma GCC unroll 8
        for (int64_t i = 0; i < PXI_LINES_AT_ONCE; i++)
            copy_point(lines + (i * line_pitch + z) * POINT,
                       slices + (z * slice_pitch + i) * POINT);
}

const pxi_voxels_kernels PXI_KERNEL_TABLE(voxels) = {slide, gather_lines, scatter_lines};
