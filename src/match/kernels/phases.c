/* The weights of a level's phases, their mean directions, and each phase's distance from those. */
#include "match/kernels/phases.h"

#include "core/simd/simd.h"

enum { MAX_PHASES = PXI_MAX_CELL_SIDE * PXI_MAX_CELL_SIDE };

PXI_INLINE void centre_planes(pxh_type type, const pxi_pattern *pattern, int planes,
                              const pxi_box_plane *boxes)
{
    const bool is_whole = boxes->width == pattern->pixels.width; /* then one long row serves */
    const int64_t count = is_whole ? boxes->width * boxes->height : boxes->width;
    for (int64_t y = 0; y < (is_whole ? 1 : boxes->height); y++) {
        const void *pixels = pxi_pixel_at(&pattern->pixels, 0, y);
        float *restrict sums = boxes->sums + y * count;
        for (int64_t i = 0; i < count; i++) {
            double sum = 0;
            for (int plane = 0; plane < planes; plane++)
                sum += pxi_sample(pixels, i * planes + plane, type) - pattern->scoring.pivot[plane];
            sums[i] = (float)sum;
        }
    }
}

static double centre(const pxi_pattern *pattern, const pxi_box_plane *boxes)
{
    const int planes = pattern->scoring.planes;
    if (planes == 1)
        PXI_FOR_PIXEL_TYPE(pattern->pixels.type, centre_planes, pattern, 1, boxes);
    else if (planes == 3 && pattern->pixels.type == PXH_UINT8)
        centre_planes(PXH_UINT8, pattern, 3, boxes);
    else
        centre_planes(pattern->pixels.type, pattern, planes, boxes);
    double offset = 0;
    for (int plane = 0; plane < planes; plane++)
        offset += pattern->scoring.pivot[plane];
    return offset;
}

/* Boxes that cross the right edge come out wrong, and are never read. */
static void double_boxes(const pxi_box_plane *plane, int64_t side)
{
    float *boxes = plane->sums;
    const int64_t below = side * plane->width,
                  count = (plane->height - 2 * side + 1) * plane->width - side;
    PXI_INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        boxes[i] = (boxes[i] + boxes[i + side]) + (boxes[i + below] + boxes[i + below + side]);
}

/* Per-phase totals, in double so that the constants derived from them are exact to a float. */
typedef struct phase_totals {
    double sum[MAX_PHASES], squares[MAX_PHASES];
} phase_totals;

PXI_INLINE void gather_phases(int side, const float *boxes, int64_t width, const pxi_level *level,
                              phase_totals *restrict totals)
{
    const int phases = side * side;
    memset(totals->sum, 0, sizeof(double) * (size_t)phases);
    memset(totals->squares, 0, sizeof(double) * (size_t)phases);
    for (int64_t tap = 0; tap < level->shape.taps; tap++) {
        float *restrict cells = level->weights + tap * phases;
        const float *last = boxes + (level->taps[tap].y * width + level->taps[tap].x) * side +
                            (side - 1) * (width + 1);
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                cells[y * side + x] = last[-y * width - x];
        for (int phase = 0; phase < phases; phase++) {
            totals->sum[phase] += cells[phase];
            totals->squares[phase] += (double)cells[phase] * cells[phase];
        }
    }
}

/* Sets each phase's constants, and gives the mean and factor that turn its cells into weights. */
PXI_INLINE void describe_phases(int side, const pxi_pattern *pattern, double offset,
                                const phase_totals *totals, pxi_level *level, float *restrict means,
                                float *restrict factors)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const pxi_bound bound = level->shape.bound;
    const bool is_distance = bound == PXI_BOUND_DISTANCE;
    const double per_tap = 1.0 / level->shape.taps;
    const double level_factor =
        is_distance || bound == PXI_BOUND_RAW ? sqrt((double)level->shape.taps) : 0;
    const double whole =
        level_factor ? scoring->squares : scoring->variance / (double)scoring->pixels;
    const double per_whole = 1 / (whole * side * side * scoring->planes);
    for (int phase = 0; phase < side * side; phase++) {
        const double mean = totals->sum[phase] * per_tap;
        const double centred = totals->squares[phase] - totals->sum[phase] * mean;
        const double energy = centred > 0 ? centred : 0;
        const double height = level_factor * (mean + offset * side * side);
        const double squares = energy + height * height, share = squares * per_whole;
        /* A phase that holds next to nothing can never be rejected; it gets no direction. */
        const double factor = is_distance ? 1 : share > 1e-6 ? 1 / sqrt(squares) : 0;
        means[phase] = (float)mean;
        factors[phase] = (float)factor;
        level->level[phase] = (float)(height * factor);
        level->energy[phase] = (float)(energy * factor * factor);
        level->share[phase] = (float)(is_distance ? sqrt(whole) : share);
    }
}

PXI_INLINE double sum_phases(int phases, const float *values)
{
    enum { LANES = 16 };
    if (phases == 1)
        return values[0];
    if (phases == 4)
        return (values[0] + values[2]) + (values[1] + values[3]);
    float lanes[LANES] = {0};
    for (int start = 0; start < phases; start += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += values[start + lane];
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

/* Directions that stand for sets of phases: `count` of them, side by side for each tap. */
typedef struct directions {
    float *weights, *level, *energy;
} directions;

/* Each holds the sum of `terms` phases. Any vector serves, since the spreads are measured from it;
 * it need only be centred and, for a cosine, of unit length. */
PXI_INLINE void finish_directions(int count, int terms, const pxi_level_shape *shape,
                                  directions set)
{
    const int64_t taps = shape->taps;
    double mean[PXI_QUARTERS] = {0}, energy[PXI_QUARTERS] = {0}, factor[PXI_QUARTERS];
    for (int64_t tap = 0; tap < taps; tap++)
        for (int i = 0; i < count; i++)
            mean[i] += set.weights[tap * count + i];
    for (int i = 0; i < count; i++)
        mean[i] /= (double)taps;
    for (int64_t tap = 0; tap < taps; tap++)
        for (int i = 0; i < count; i++)
            energy[i] +=
                (set.weights[tap * count + i] - mean[i]) * (set.weights[tap * count + i] - mean[i]);
    for (int i = 0; i < count; i++) {
        const double squares = energy[i] + (double)set.level[i] * set.level[i];
        factor[i] = shape->bound == PXI_BOUND_DISTANCE ? 1.0 / terms
                    : squares > 0                      ? 1 / sqrt(squares)
                                                       : 0;
        set.level[i] = (float)(set.level[i] * factor[i]);
        set.energy[i] = (float)(energy[i] * factor[i] * factor[i]);
    }
    for (int64_t tap = 0; tap < taps; tap++)
        for (int i = 0; i < count; i++)
            set.weights[tap * count + i] =
                (float)((set.weights[tap * count + i] - mean[i]) * factor[i]);
}

PXI_INLINE vf32 own_direction(int count, vi32 quarters, const float *values)
{
    if (count == 1)
        return vf32_splat(values[0]);
    const vi32 is_right = (quarters & 1) != 0;
    return vf32_select(quarters > 1,
                       vf32_select(is_right, vf32_splat(values[3]), vf32_splat(values[2])),
                       vf32_select(is_right, vf32_splat(values[1]), vf32_splat(values[0])));
}

/* Each phase's distance from its direction. */
PXI_INLINE void measure_spreads(int side, int count, const pxi_level *level, directions set,
                                float *spreads)
{
    const int phases = side * side;
    const bool is_distance = level->shape.bound == PXI_BOUND_DISTANCE;
    for (int first = 0; first < phases; first += F32_LANES) {
        vi32 quarters = {0};
        for (int lane = 0; lane < F32_LANES; lane++)
            quarters[lane] = pxi_quarter_of_phase(side, first + lane);
        const vf32 height = own_direction(count, quarters, set.level);
        vf32 sum =
            (vf32_load(level->level + first) - height) * (vf32_load(level->level + first) - height);
        for (int64_t tap = 0; tap < level->shape.taps; tap++) {
            const vf32 gap = vf32_load(level->weights + tap * phases + first) -
                             own_direction(count, quarters, set.weights + tap * count);
            sum += gap * gap;
        }
        const vi32 has_direction = own_direction(count, quarters, set.energy) + height * height > 0;
        const vf32 spread = vf32_sqrt(sum) * (1 + level->shape.arithmetic_error) + 0x1p-20F;
        vf32_store(spreads + first,
                   is_distance ? spread : vf32_select(has_direction, spread, vf32_splat(2)));
    }
}

/* A quarter's direction is the mean of the two phases on either side of its centre. */
PXI_INLINE void fill_quarters(int side, pxi_level *level)
{
    const int phases = side * side, half = side / 2;
    int before[PXI_QUARTERS];
    for (int i = 0; i < PXI_QUARTERS; i++) {
        before[i] = (i / 2 * half + (half - 1) / 2) * side + i % 2 * half + (half - 1) / 2;
        level->quarter_level[i] = level->level[before[i]] + level->level[before[i] + side + 1];
    }
    for (int64_t tap = 0; tap < level->shape.taps; tap++) {
        const float *weights = level->weights + tap * phases;
        for (int i = 0; i < PXI_QUARTERS; i++)
            level->quarter_weights[tap * PXI_QUARTERS + i] =
                weights[before[i]] + weights[before[i] + side + 1];
    }
    const directions set = {level->quarter_weights, level->quarter_level, level->quarter_energy};
    finish_directions(PXI_QUARTERS, 2, &level->shape, set);
    measure_spreads(side, PXI_QUARTERS, level, set, level->quarter_spread);
}

PXI_INLINE void fill_level_of_side(int side, const pxi_pattern *pattern, const pxi_box_plane *boxes,
                                   double offset, pxi_level *level)
{
    const int phases = side * side;
    phase_totals totals;
    float means[MAX_PHASES], factors[MAX_PHASES];
    gather_phases(side, boxes->sums, boxes->width, level, &totals);
    describe_phases(side, pattern, offset, &totals, level, means, factors);
    for (int64_t tap = 0; tap < level->shape.taps; tap++) {
        float *restrict weights = level->weights + tap * phases;
        for (int phase = 0; phase < phases; phase++)
            weights[phase] = (weights[phase] - means[phase]) * factors[phase];
        level->group_weights[tap] = (float)sum_phases(phases, weights);
    }
    level->group_level = (float)sum_phases(phases, level->level);
    const directions mean = {level->group_weights, &level->group_level, &level->group_energy};
    finish_directions(1, phases, &level->shape, mean);
    measure_spreads(side, 1, level, mean, level->spread);
    if (side > 2)
        fill_quarters(side, level);
    /* At side 2 the quarters share the phases' weights, and their spreads stay 0. */
    for (int i = 0; side == 2 && i < PXI_QUARTERS; i++) {
        level->quarter_level[i] = level->level[i];
        level->quarter_energy[i] = level->energy[i];
    }
}

static void fill_level(const pxi_pattern *pattern, const pxi_box_plane *boxes, double offset,
                       pxi_level *level)
{
    switch (level->shape.side) {
    case 1: fill_level_of_side(1, pattern, boxes, offset, level); break;
    case 2: fill_level_of_side(2, pattern, boxes, offset, level); break;
    case 4: fill_level_of_side(4, pattern, boxes, offset, level); break;
    case 8: fill_level_of_side(8, pattern, boxes, offset, level); break;
    case 16: fill_level_of_side(16, pattern, boxes, offset, level); break;
    default: fill_level_of_side(PXI_MAX_CELL_SIDE, pattern, boxes, offset, level);
    }
}

const pxi_phases_kernels PXI_KERNEL_TABLE(phases) = {centre, double_boxes, fill_level};
