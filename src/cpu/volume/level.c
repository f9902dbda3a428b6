#include "cpu/volume/level.h"

#include "match/levels.h"

/* Fewer cells than these tell windows apart too seldom to pay. */
enum { LEAST_TAPS = 8, LEAST_CELLS_A_SIDE = 2 };

static pxi_bound choose_bound(const pxi_pattern *pattern)
{
    if (!pxi_suits_float_bounds(pattern))
        return PXI_BOUND_NONE;
    if (pxi_is_distance(pattern->scoring.method))
        return PXI_BOUND_DISTANCE;
    return pattern->scoring.variance > 0 ? PXI_BOUND_CENTRED : PXI_BOUND_NONE;
}

static bool choose_sides(const int64_t size[PXI_AXES], int64_t taps_per_position,
                         pxi_volume_level *level)
{
    for (int64_t side = 2; side <= PXI_MAX_VOXEL_CELL_SIDE; side++) {
        for (int axis = 0; axis < PXI_AXES; axis++) {
            level->side[axis] =
                pxi_max(1, pxi_min(side, (size[axis] + 1) / (LEAST_CELLS_A_SIDE + 1)));
            level->reach[axis] = (size[axis] + 1) / level->side[axis] - 1;
        }
        level->phases = pxi_volume_of(level->side);
        level->phase_pitch = pxi_round_up(level->phases, PXI_PHASES_AT_ONCE);
        if (pxi_volume_of(level->reach) <= taps_per_position * level->phases)
            return true;
    }
    return false;
}

/* The first of the template's voxels that the tap covers at any phase. */
static int64_t find_corner(const pxi_volume_job *job, const pxi_volume_level *level, int32_t tap)
{
    int64_t place[PXI_AXES];
    pxi_place_of(level->reach, tap, place);
    return pxi_index_of(job->size, place[PXI_X] * level->side[PXI_X],
                        place[PXI_Y] * level->side[PXI_Y], place[PXI_Z] * level->side[PXI_Z]);
}

/* Whether the cell lies under the mask at every phase. */
static bool tap_is_unmasked(const pxi_volume_job *job, const pxi_volume_level *level, int32_t tap)
{
    const uint8_t *mask = job->templ.pattern.mask;
    for (int64_t z = 0; mask && z < 2 * level->side[PXI_Z] - 1; z++)
        for (int64_t y = 0; y < 2 * level->side[PXI_Y] - 1; y++)
            if (memchr(mask + find_corner(job, level, tap) + pxi_index_of(job->size, 0, y, z), 0,
                       (size_t)(2 * level->side[PXI_X] - 1)))
                return false;
    return true;
}

static void describe_rounding(const pxi_volume_job *job, pxi_volume_level *level)
{
    pxi_level_shape *shape = &level->shape;
    const bool is_float = pxi_type_is_float(job->volume.type);
    const int64_t greatest = job->volume.type == PXH_UINT8 ? UINT8_MAX : UINT16_MAX;
    const bool cells_are_exact = !is_float && greatest * level->phases <= 1 << 24;
    shape->cell_samples = (int32_t)level->phases;
    shape->root_taps = sqrtf((float)shape->taps);
    shape->arithmetic_error = (float)(shape->taps + 16) * 0x1p-24F;
    /* A cell is summed exactly or in double, and then rounded once. */
    shape->cell_error =
        (float)((cells_are_exact ? 0 : 2) + (shape->bound == PXI_BOUND_DISTANCE ? 6 : 0)) *
        0x1p-24F;
    shape->underflow = is_float ? 32 * PXI_LEAST_CELL * shape->root_taps : 0;
}

PXI_INLINE void centre_voxels(pxh_type type, const pxi_pattern *pattern, int64_t count,
                              double *values)
{
    const double pivot = pattern->scoring.pivot[0];
    for (int64_t i = 0; i < count; i++)
        values[i] = pxi_sample(pattern->pixels.data, i, type) - pivot;
}

/* The sum of t - pivot over the cell that starts at each voxel, wherever one fits. `boxes` and
 * `spare` each have room for the template. */
static double *sum_cells(const pxi_volume_job *job, const pxi_volume_level *level, double *boxes,
                         double *spare)
{
    int64_t count = pxi_volume_of(job->size);
    PXI_FOR_PIXEL_TYPE(job->volume.type, centre_voxels, &job->templ.pattern, count, boxes);
    for (int64_t axis = 0, step = 1; axis < PXI_AXES; step *= job->size[axis++]) {
        double *restrict sums = spare;
        count -= (level->side[axis] - 1) * step;
        memcpy(sums, boxes, sizeof *sums * (size_t)count);
        for (int64_t k = 1; k < level->side[axis]; k++)
            for (int64_t i = 0; i < count; i++)
                sums[i] += boxes[i + k * step];
        spare = boxes;
        boxes = sums;
    }
    return boxes;
}

/* Fills the phase's figures and weights, and adds its share of the phases' mean to `mean`. */
static void fill_phase(const pxi_volume_job *job, pxi_volume_level *level, int32_t phase,
                       const double *boxes, const int32_t *corners, double *mean)
{
    const pxi_scoring *scoring = &job->templ.pattern.scoring;
    const int32_t taps = level->shape.taps;
    const double samples = (double)level->phases;
    int64_t back[PXI_AXES];
    pxi_place_of(level->side, (int32_t)level->phases - 1 - phase, back);
    boxes += pxi_index_of(job->size, back[PXI_X], back[PXI_Y], back[PXI_Z]);
    double centre = 0, energy = 0;
    for (int32_t tap = 0; tap < taps; tap++)
        centre += boxes[corners[tap]];
    centre /= taps;
    for (int32_t tap = 0; tap < taps; tap++)
        energy += (boxes[corners[tap]] - centre) * (boxes[corners[tap]] - centre);

    const double share = energy / samples / (scoring->variance / (double)scoring->pixels);
    double factor = 1;
    if (level->shape.bound == PXI_BOUND_DISTANCE) {
        level->level[phase] = (float)(sqrt(taps) * (centre + samples * scoring->pivot[0]));
        level->energy[phase] = (float)energy;
        level->share[phase] = (float)sqrt(scoring->squares);
    } else {
        factor = share > 0x1p-30 ? 1 / sqrt(energy) : 0;
        level->share[phase] = (float)(share * (1 - 0x1p-20));
    }
    for (int32_t tap = 0; tap < taps; tap++) {
        const double weight = (boxes[corners[tap]] - centre) * factor;
        level->weights[tap * level->phase_pitch + phase] = (float)weight;
        mean[tap] += weight / samples;
    }
}

/* Sets the group's weights, and each phase's distance from them, rounded up. */
static void fill_group(pxi_volume_level *level, const double *mean)
{
    double energy = 0, group_level = 0;
    for (int32_t tap = 0; tap < level->shape.taps; tap++)
        energy += mean[tap] * mean[tap];
    for (int64_t phase = 0; phase < level->phases; phase++)
        group_level += level->level[phase] / (double)level->phases;
    level->group_level = (float)group_level;
    level->group_energy = (float)energy;

    const bool is_cosine = level->shape.bound == PXI_BOUND_CENTRED;
    const double factor = is_cosine ? 1 / sqrt(energy) : 1;
    for (int32_t tap = 0; tap < level->shape.taps; tap++) {
        const float weight = level->group_weights[tap] = (float)(mean[tap] * factor);
        const float *weights = level->weights + tap * level->phase_pitch;
        for (int64_t phase = 0; phase < level->phases; phase++)
            level->spread[phase] += (weights[phase] - weight) * (weights[phase] - weight);
    }
    for (int64_t phase = 0; phase < level->phases; phase++) {
        const float gap = level->level[phase] - level->group_level;
        level->spread[phase] =
            sqrtf(level->spread[phase] + gap * gap) * (1 + level->shape.arithmetic_error) +
            (is_cosine ? 0x1p-20F : level->shape.underflow);
    }
    /* Phases that cancel have no direction in common. */
    if (is_cosine && energy < 0x1p-20)
        level->shape.taps = 0;
}

static pxh_status fill_level(const pxi_volume_job *job, pxi_volume_level *level)
{
    pxi_arena *scratch = &job->context->scratch;
    const int64_t taps = level->shape.taps, pitch = level->phase_pitch;
    const int64_t floats = (taps + 4) * pitch + taps, voxels = pxi_volume_of(job->size);
    PXI_TAKE(level->weights, scratch, floats);
    memset(level->weights, 0, sizeof(float) * (size_t)floats);
    level->level = level->weights + taps * pitch;
    level->energy = level->level + pitch;
    level->share = level->energy + pitch;
    level->spread = level->share + pitch;
    level->group_weights = level->spread + pitch;

    const pxi_mark mark = pxi_arena_mark(scratch);
    double *mean = NULL;
    int32_t *corners = NULL;
    PXI_TAKE(mean, scratch, taps + 2 * voxels);
    PXI_TAKE(corners, scratch, taps);
    const double *boxes = sum_cells(job, level, mean + taps, mean + taps + voxels);
    for (int64_t tap = 0; tap < taps; tap++) {
        corners[tap] = (int32_t)find_corner(job, level, level->taps[tap]);
        mean[tap] = 0;
    }
    for (int32_t phase = 0; phase < level->phases; phase++)
        fill_phase(job, level, phase, boxes, corners, mean);
    fill_group(level, mean);
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_make_volume_level(const pxi_volume_job *job, int64_t taps_per_position,
                                 int64_t most_samples, pxi_volume_level *level)
{
    *level = (pxi_volume_level){.shape = {.bound = choose_bound(&job->templ.pattern)}};
    if (level->shape.bound == PXI_BOUND_NONE ||
        !choose_sides(job->size, taps_per_position, level) || level->phases >= most_samples)
        return PXH_OK;
    int32_t taps = 0;
    PXI_TAKE(level->taps, &job->context->scratch, pxi_volume_of(level->reach));
    for (int32_t tap = 0; tap < pxi_volume_of(level->reach); tap++)
        if (tap_is_unmasked(job, level, tap))
            level->taps[taps++] = tap;
    if (taps < LEAST_TAPS)
        return PXH_OK;
    level->shape.taps = taps;
    describe_rounding(job, level);
    return fill_level(job, level);
}

float pxi_volume_level_thresholds(const pxi_volume_level *level, double threshold, float *phases)
{
    const pxi_bound bound = level->shape.bound;
    float group = INFINITY;
    for (int64_t phase = 0; phase < level->phases; phase++) {
        phases[phase] = pxi_phase_threshold(bound, &level->shape, (float)fmin(threshold, 1),
                                            level->share[phase]);
        group = fminf(group, pxi_widen_threshold(bound, phases[phase], level->spread[phase]));
    }
    return group;
}
