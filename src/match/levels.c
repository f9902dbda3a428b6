/* Choosing a template's levels, and laying them out. kernels/phases.c fills them in. */
#include "match/levels.h"

#include "match/kernels/phases.h"

/* Fewer cells than this tell windows apart too seldom to pay. */
enum { MIN_TAPS = 9, ARRAY_PADDING = 16 };

/* With more taps, the rounding of their sums in float would leave the bounds too loose. */
enum { MOST_TAPS_OF_ANY_LEVEL = 1 << 20 };

/* A level has a weight for each of the template's pixels. The levels of all sides together have at
 * most this many, so a huge template has only the coarsest. */
enum { MOST_WEIGHTS = 1 << 23 };

/* Its variant is the side of a single level, or 0 for the list. */
static const char levels_kind;

static pxi_bound choose_bound(const pxh_template *templ, int32_t side)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const pxh_method method = scoring->method;
    if (!pxi_suits_float_bounds(&templ->pattern))
        return PXI_BOUND_NONE;
    if (pxi_is_distance(method))
        return pxi_is_normalised(method) ? PXI_BOUND_NONE : PXI_BOUND_DISTANCE;
    if (!pxi_is_cosine(method) && !(pxi_is_linear(method) && side == 1 && templ->channels == 1))
        return PXI_BOUND_NONE;
    if (!pxi_is_centred(method))
        return scoring->squares > 0 ? PXI_BOUND_RAW : PXI_BOUND_NONE;
    if (!(scoring->variance > 0))
        return PXI_BOUND_NONE;
    return scoring->is_glyph ? PXI_BOUND_ABSOLUTE : PXI_BOUND_CENTRED;
}

/* Whether the cell lies under the mask at every phase. */
static bool tap_is_unmasked(const pxi_pattern *pattern, int64_t side, int64_t x, int64_t y)
{
    for (int64_t row = y * side; pattern->mask && row < (y + 2) * side - 1; row++)
        if (memchr(pattern->mask + row * pattern->pixels.width + x * side, 0,
                   (size_t)(2 * side - 1)))
            return false;
    return true;
}

/* Returns their number. `taps` may be NULL. */
static int32_t list_taps(const pxi_pattern *pattern, const pxi_level_shape *shape, pxi_tap *taps)
{
    if (!taps && !pattern->mask)
        return shape->columns * shape->rows;
    int32_t count = 0;
    for (int32_t y = 0; y < shape->rows; y++) {
        for (int32_t x = 0; x < shape->columns; x++) {
            if (!tap_is_unmasked(pattern, shape->side, x, y))
                continue;
            if (taps)
                taps[count] = (pxi_tap){(int16_t)x, (int16_t)y};
            count++;
        }
    }
    return count;
}

/* Keeps the top left part of a level that has more than `most` places for taps. */
static void crop_taps(pxi_level_shape *shape, int64_t most)
{
    while ((int64_t)shape->columns * shape->rows > most)
        --*(shape->columns > shape->rows ? &shape->columns : &shape->rows);
}

/* At the coarsest side the taps are cropped to `most`. At any other, a level with more has none. */
static pxi_level_shape shape_level(const pxh_template *templ, int32_t side, int64_t most)
{
    const pxi_pattern *pattern = &templ->pattern;
    const pxi_bound bound = choose_bound(templ, side);
    pxi_level_shape shape = {
        .bound = bound,
        .side = side,
        .columns = (int32_t)pxi_max(0, (templ->width - side + 1) / side),
        .rows = (int32_t)pxi_max(0, (templ->height - side + 1) / side),
        .cell_samples = side * side * (int32_t)templ->channels,
    };
    if (side == PXI_MAX_CELL_SIDE)
        crop_taps(&shape, most);
    const int64_t rank = __builtin_ctz(2U * PXI_MAX_CELL_SIDE / (unsigned)side);
    if (side > 1 && rank > 1 && rank * templ->width * templ->height > MOST_WEIGHTS)
        return shape;
    if (bound == PXI_BOUND_NONE || pxi_max(shape.columns, shape.rows) > INT16_MAX ||
        (int64_t)shape.columns * shape.rows > MOST_TAPS_OF_ANY_LEVEL)
        return shape;
    shape.taps = list_taps(pattern, &shape, NULL);
    if (shape.taps < MIN_TAPS || shape.taps > most)
        shape.taps = 0;
    shape.root_taps = sqrtf((float)shape.taps);
    shape.arithmetic_error = (float)(shape.taps + 16) * 0x1p-24F;

    const int64_t greatest = pattern->pixels.type == PXH_UINT8 ? UINT8_MAX : UINT16_MAX;
    const bool cells_are_exact =
        !pattern->scoring.is_float && greatest * shape.cell_samples <= (1 << 24);
    const bool uses_level = bound == PXI_BOUND_RAW || bound == PXI_BOUND_DISTANCE;
    /* A cell is at most 2 * side + 4 additions deep. */
    shape.cell_error =
        (float)((cells_are_exact ? 0 : 2 * side + 6) + (uses_level ? 6 : 0)) * 0x1p-24F;
    shape.underflow = pattern->scoring.is_float ? 0x1p-55F : 0;
    return shape;
}

pxi_level_shape pxi_shape_level(const pxh_template *templ, int32_t side)
{
    return shape_level(templ, side, MOST_TAPS_OF_ANY_LEVEL);
}

static void choose_levels(const pxh_template *templ, int32_t only_side, pxi_levels *levels)
{
    if (only_side)
        levels->level[levels->count++].shape = pxi_shape_level(templ, only_side);
    for (int32_t side = PXI_MAX_CELL_SIDE; !only_side && side >= 2; side /= 2) {
        const pxi_level_shape shape = shape_level(templ, side, PXI_MAX_TAPS);
        if (shape.taps > 0)
            levels->level[levels->count++].shape = shape;
    }
}

/* Every array is padded, so that a vector may be read from any of its elements. */
static void *place(char *memory, size_t *offset, int64_t count)
{
    void *array = memory ? memory + *offset : NULL;
    *offset += sizeof(float) * (size_t)pxi_round_up(count + ARRAY_PADDING, ARRAY_PADDING);
    return array;
}

/* Returns the size. With NULL memory it only measures. */
static size_t lay_out(pxi_levels *levels, char *memory)
{
    size_t offset = 0;
    for (pxi_level *level = levels->level; level < levels->level + levels->count; level++) {
        const int64_t taps = level->shape.taps;
        const int64_t phases = (int64_t)level->shape.side * level->shape.side;
        level->taps = place(memory, &offset, taps);
        level->weights = place(memory, &offset, taps * phases);
        level->level = place(memory, &offset, phases);
        level->energy = place(memory, &offset, phases);
        level->share = place(memory, &offset, phases);
        level->spread = place(memory, &offset, phases);
        /* One phase is its own mean, and each of four is its own quarter. */
        level->group_weights = phases > 1 ? place(memory, &offset, taps) : level->weights;
        level->quarter_weights =
            phases > PXI_QUARTERS ? place(memory, &offset, taps * PXI_QUARTERS) : level->weights;
        level->quarter_spread = place(memory, &offset, phases);
    }
    return offset;
}

static pxh_status fill_levels(const pxh_template *templ, pxi_isa isa, pxi_arena *scratch,
                              pxi_levels *levels)
{
    const pxi_phases_kernels *kernels = PXI_KERNELS(isa, phases);
    const pxi_mark mark = pxi_arena_mark(scratch);
    lay_out(levels, memset(levels->memory, 0, levels->bytes));

    const pxi_level_shape *coarsest = &levels->level[0].shape; /* It may have been cropped. */
    pxi_box_plane boxes = {NULL, templ->width, templ->height};
    if (levels->count == 1) {
        boxes.width = pxi_min(boxes.width, (int64_t)(coarsest->columns + 1) * coarsest->side);
        boxes.height = pxi_min(boxes.height, (int64_t)(coarsest->rows + 1) * coarsest->side);
    }
    PXI_TAKE(boxes.sums, scratch, boxes.width * boxes.height);
    const double offset = kernels->centre(&templ->pattern, &boxes);
    int32_t side = 1;
    for (pxi_level *level = levels->level + levels->count; level-- > levels->level;) {
        for (; side < level->shape.side; side *= 2)
            kernels->double_boxes(&boxes, side);
        list_taps(&templ->pattern, &level->shape, level->taps);
        kernels->fill_level(&templ->pattern, &boxes, offset, level);
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static void destroy_levels(pxi_attachment *attachment)
{
    pxi_free(((pxi_levels *)attachment)->memory);
    pxi_free(attachment);
}

static pxh_status attach_levels(const pxh_template *templ, int32_t only_side, pxi_isa isa,
                                pxi_arena *scratch, const pxi_levels **levels)
{
    *levels = (const pxi_levels *)pxi_find_attachment(templ, &levels_kind, only_side);
    if (*levels)
        return PXH_OK;
    pxi_levels *made = pxi_allocate_zeroed(sizeof *made);
    if (!made)
        return PXH_ERROR_MEMORY;
    made->attachment =
        (pxi_attachment){.kind = &levels_kind, .variant = only_side, .destroy = destroy_levels};
    choose_levels(templ, only_side, made);
    made->bytes = lay_out(made, NULL);
    made->memory = pxi_allocate(made->bytes);
    const pxh_status status = !made->memory ? PXH_ERROR_MEMORY
                              : made->count ? fill_levels(templ, isa, scratch, made)
                                            : PXH_OK;
    if (status != PXH_OK) {
        destroy_levels(&made->attachment);
        return status;
    }
    pxi_attach(templ, &made->attachment);
    *levels = made;
    return PXH_OK;
}

pxh_status pxi_template_levels(const pxh_template *templ, pxi_isa isa, pxi_arena *scratch,
                               const pxi_levels **levels)
{
    return attach_levels(templ, 0, isa, scratch, levels);
}

pxh_status pxi_template_level(const pxh_template *templ, int32_t side, pxi_isa isa,
                              pxi_arena *scratch, const pxi_level **level)
{
    if (side == 1) {
        pxi_levels *made = NULL;
        PXI_TAKE(made, scratch, 1);
        *made = (pxi_levels){.count = 0};
        choose_levels(templ, side, made);
        made->bytes = lay_out(made, NULL);
        made->memory = pxi_arena_take(scratch, made->bytes);
        *level = made->level;
        return made->memory ? fill_levels(templ, isa, scratch, made) : PXH_ERROR_MEMORY;
    }
    const pxi_levels *levels = NULL;
    PXI_TRY(attach_levels(templ, side, isa, scratch, &levels));
    *level = levels->level;
    return PXH_OK;
}
