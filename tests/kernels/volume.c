/* The kernels for volumes, against plain loops. */
#include "cpu/volume/kernels/voxel_cells.h"
#include "cpu/volume/kernels/voxels.h"
#include "harness.h"

static void check_slide(const kernel_run *run, const pxi_voxels_kernels *kernels)
{
    const pxh_type type = (pxh_type)kernel_choice(run, PXH_UINT8, PXH_FLOAT64, PXH_UINT8);
    const int64_t width = kernel_choice(run, 1, 70, 256), pitch = pxi_round_up(width, 8);
    const bool is_float = pxi_type_is_float(type), screens = kernel_choice(run, 0, 1, 0);
    const bool leaves = kernel_choice(run, 0, 3, 1) > 0;
    const pxi_voxel_slider slider = {
        type, width, pitch, pitch + 8, is_float ? 64 : 1, 20, is_float ? 50 : 150, screens};
    const pxh_image rows[] = {kernel_image(run, width, 1, 1, type),
                              kernel_image(run, width, 1, 1, type)};
    double *columns = KERNEL_ARRAY(double, 3 * pitch),
           *running = KERNEL_ARRAY(double, 3 * (pitch + 8));
    const double *dropped = kernel_doubles(run, 3 * pitch, -9, 9);
    KERNEL_CALL("slide, per voxel", width,
                kernels->slide(&slider, rows[0].data, leaves ? rows[1].data : NULL, columns,
                               dropped, running));
    for (int64_t x = 0; x < width; x++) {
        double sums[3] = {0};
        for (int row = 0; row <= leaves; row++) {
            const double u = pxi_sample(rows[row].data, x, type) * slider.scale - slider.pivot;
            const double sign = row ? -1 : 1;
            const bool is_usable = !screens || fabs(u) <= slider.clip;
            sums[0] += is_usable ? sign * u * u : 0;
            sums[1] += is_usable ? sign * u : 0;
            sums[2] += is_usable ? 0 : sign;
        }
        for (int i = 0; i < 2 + screens; i++) {
            expect_near(columns[i * pitch + x], sums[i], is_float ? 1e-10 : 0);
            expect_near(running[i * (pitch + 8) + x], sums[i] - dropped[i * pitch + x], 1e-5);
        }
    }
}

KERNEL_CHECK(voxels)
{
    check_slide(run, kernels);
    const int64_t point = run->isa == PXI_ISA_AVX512 ? 16 : run->isa == PXI_ISA_AVX2 ? 8 : 4;
    const int64_t count = kernel_choice(run, 1, 20, 128), slice_pitch = PXI_LINES_AT_ONCE + 1;
    const double *slices = kernel_doubles(run, count * slice_pitch * 16, -1, 1);
    double *lines = KERNEL_ARRAY(double, PXI_LINES_AT_ONCE *count *point);
    double *back = KERNEL_ARRAY(double, count *slice_pitch *point);
    KERNEL_CALL("gather_lines, per value", PXI_LINES_AT_ONCE * count * point,
                kernels->gather_lines(slices, slice_pitch, count, lines, count));
    kernels->scatter_lines(lines, count, count, back, slice_pitch);
    for (int64_t i = 0; i < count * slice_pitch * point; i++) {
        const int64_t line = i / point % slice_pitch, z = i / point / slice_pitch;
        expect_near(back[i], line < PXI_LINES_AT_ONCE ? slices[i] : 0, 0);
        if (line < PXI_LINES_AT_ONCE)
            expect_near(lines[(line * count + z) * point + i % point], slices[i], 0);
    }
}

static void check_shrink(const kernel_run *run, const pxi_voxel_cells_kernels *kernels)
{
    const pxh_type type = (pxh_type)kernel_choice(run, PXH_UINT8, PXH_FLOAT64, PXH_UINT8);
    const int64_t count = kernel_choice(run, 1, 9, 64);
    int64_t side[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++)
        side[axis] = kernel_choice(run, 1, PXI_MAX_VOXEL_CELL_SIDE, 4);
    const pxh_image image = kernel_image(run, side[PXI_Y], side[PXI_Z], count * side[PXI_X], type);
    const pxi_voxels voxels = pxi_image_as_voxels(&image);
    double *spare = KERNEL_ARRAY(double, 2 * image.channels), *sums = KERNEL_ARRAY(double, count);
    float *cells = KERNEL_ARRAY(float, count);
    KERNEL_CALL("shrink, per voxel", pxi_volume_of(voxels.size),
                kernels->shrink(&voxels, count, 3, spare, cells));
    for (int64_t i = 0; i < pxi_volume_of(voxels.size); i++)
        sums[i % image.channels / side[PXI_X]] += pxi_sample(image.data, i, type) - 3;
    for (int64_t cell = 0; cell < count; cell++)
        expect_near(cells[cell], sums[cell], 0x1p-24 * fabs(sums[cell]) + 1e-9);
}

/* The cosine of the centred cells and the weights, or minus their distance. */
static double plain_similarity(const pxi_volume_level *level, const int32_t *offsets,
                               const float *cells)
{
    const int32_t taps = level->shape.taps;
    double mean = 0, dot = 0, squares = 0;
    for (int32_t tap = 0; tap < taps; tap++)
        mean += (double)cells[offsets[tap]] / taps;
    for (int32_t tap = 0; tap < taps; tap++) {
        dot += (cells[offsets[tap]] - mean) * level->group_weights[tap];
        squares += (cells[offsets[tap]] - mean) * (cells[offsets[tap]] - mean);
    }
    if (level->shape.bound == PXI_BOUND_CENTRED)
        return dot / sqrt(squares);
    return -sqrt(squares - 2 * dot + level->group_energy + taps * mean * mean);
}

KERNEL_CHECK(voxel_cells)
{
    check_shrink(run, kernels);
    const int32_t taps = 2 * (int32_t)kernel_choice(run, 4, 30, 172);
    const int64_t groups = PXI_GROUPS_AT_ONCE * kernel_choice(run, 1, 3, 20);
    const int64_t phases = kernel_choice(run, 1, 150, 64),
                  pitch = pxi_round_up(phases, PXI_PHASES_AT_ONCE);
    pxi_volume_level level = {
        .shape = {.bound = kernel_choice(run, 0, 1, 0) ? PXI_BOUND_DISTANCE : PXI_BOUND_CENTRED,
                  .taps = taps,
                  .root_taps = sqrtf((float)taps)},
        .phases = phases,
        .phase_pitch = pitch,
        .group_weights = KERNEL_ARRAY(float, taps),
        .group_energy = 1,
        .weights = KERNEL_ARRAY(float, taps *pitch),
        .level = KERNEL_ARRAY(float, pitch),
        .energy = KERNEL_ARRAY(float, pitch),
    };
    /* Odd phases have the group's weights, and even ones their opposite. */
    int32_t *offsets = KERNEL_ARRAY(int32_t, taps);
    for (int32_t tap = 0; tap < taps; tap++) {
        offsets[tap] = 1 + 3 * tap;
        level.group_weights[tap] = (tap % 2 ? 1.0F : -1.0F) / level.shape.root_taps;
        for (int64_t phase = 0; phase < pitch; phase++) {
            level.weights[tap * pitch + phase] =
                (phase % 2 ? 1.0F : -1.0F) * level.group_weights[tap];
            level.energy[phase] = 1;
        }
    }
    const float *cells = kernel_image(run, groups + offsets[taps - 1], 1, 1, PXH_FLOAT32).data;
    float *of_groups = KERNEL_ARRAY(float, groups), *of_phases = KERNEL_ARRAY(float, pitch);
    KERNEL_CALL("test_groups, per tap", groups * taps,
                kernels->test_groups(&level, offsets, cells, groups, of_groups));
    KERNEL_CALL("test_phases, per tap", pitch * taps,
                kernels->test_phases(&level, offsets, cells, of_phases));
    for (int64_t group = 0; group < groups; group++)
        expect_near(of_groups[group], plain_similarity(&level, offsets, cells + group), 1e-4);
    for (int64_t phase = phases; phase-- > 0;) {
        for (int32_t tap = 0; tap < taps; tap++)
            level.group_weights[tap] = level.weights[tap * pitch + phase];
        expect_near(of_phases[phase], plain_similarity(&level, offsets, cells), 1e-4);
    }
}
