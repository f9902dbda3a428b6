/* Lists of peaks, and the choice of those that are refined.
 *
 * A peak is a seed unless a neighbour beats it, whether or not that one is a seed itself. So the
 * choice depends on nothing far away, and on no peak with a lesser count. */
#include <inttypes.h>
#include <stdlib.h>

#include "shape/shape.h"

enum { PEAKS_PER_POLL = 1 << 12 };

pxh_status pxi_check_peak_count(size_t count)
{
    if (count > (size_t)PXH_MAX_CANDIDATES)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "over %" PRId64 " poses come near the threshold: raise it, or use a shape "
                        "with more detail",
                        PXH_MAX_CANDIDATES);
    return PXH_OK;
}

pxh_status pxi_reserve_peaks(pxi_shape_peaks *peaks, size_t extra)
{
    PXI_TRY(pxi_check_peak_count(peaks->count + extra));
    pxi_shape_peak *items =
        pxi_grow(peaks->items, sizeof *items, peaks->count, peaks->count + extra, &peaks->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    peaks->items = items;
    return PXH_OK;
}

/* A hash table of peaks by their cell of position and angle. A peak's neighbours lie in at most two
 * cells along each. */
typedef struct peak_table {
    const pxi_shape_model *model;
    const pxi_shape_peak *peaks;
    int32_t *heads, *next; /* -1 ends a chain */
    uint32_t mask;
    int shift; /* from a position to its cell */
    int32_t angle_cells;
} peak_table;

static int32_t angle_cell(const peak_table *table, int32_t index)
{
    return (int32_t)((uint32_t)index * (uint32_t)table->angle_cells /
                     (uint32_t)table->model->axes[PXI_ANGLE].count);
}

static int32_t *head_of(const peak_table *table, int32_t x, int32_t y, int32_t angle)
{
    const uint32_t hash = ((uint32_t)x * 0x9e3779b1U + (uint32_t)y) * 0x85ebca6bU;
    return &table->heads[((hash ^ hash >> 15) + (uint32_t)angle) & table->mask];
}

static bool beats(const pxi_shape_model *model, const pxi_shape_peak *a, const pxi_shape_peak *b)
{
    if (a->count < b->count || a->pose.reading != b->pose.reading ||
        abs(a->x - b->x) > model->near || abs(a->y - b->y) > model->near)
        return false;
    int order = a->y != b->y ? a->y - b->y : a->x - b->x;
    for (int i = PXI_AXES - 1; i >= 0; i--) {
        const pxi_axis *axis = &model->axes[i];
        const int difference = a->pose.index[i] - b->pose.index[i];
        if (abs(difference) > axis->near &&
            !(axis->wraps && axis->count - abs(difference) <= axis->near))
            return false;
        order = difference ? difference : order;
    }
    return a->count > b->count || order < 0;
}

/* Given the cells of a value and of its least and greatest neighbours, the one that is not its own,
 * if there is one. */
static int32_t other_cell(int32_t own, int32_t least, int32_t greatest)
{
    return least != own ? least : greatest;
}

static bool is_beaten(const peak_table *table, const pxi_shape_peak *peak)
{
    const pxi_axis *angles = &table->model->axes[PXI_ANGLE];
    const int32_t near = table->model->near, shift = table->shift,
                  angle = peak->pose.index[PXI_ANGLE];
    const int32_t x = peak->x >> shift, y = peak->y >> shift, turn = angle_cell(table, angle);
    const int32_t xs[] = {x, other_cell(x, (peak->x - near) >> shift, (peak->x + near) >> shift)};
    const int32_t ys[] = {y, other_cell(y, (peak->y - near) >> shift, (peak->y + near) >> shift)};
    for (int side = 0; side < 2; side++) {
        const int32_t cell =
            side == 0 ? turn
                      : other_cell(turn,
                                   angle_cell(table, (angle + angles->count - angles->near) %
                                                         angles->count),
                                   angle_cell(table, (angle + angles->near) % angles->count));
        for (int i = 0; i < 4; i++)
            for (int32_t other = *head_of(table, xs[i % 2], ys[i / 2], cell);
                 other >= 0 && table->peaks[other].count >= peak->count; other = table->next[other])
                if (beats(table->model, &table->peaks[other], peak))
                    return true;
    }
    return false;
}

/* Each chain has its greatest counts first. */
static pxh_status fill_table(pxh_context *context, int32_t count, peak_table *table)
{
    int32_t firsts[PXI_PROBES + 1];
    memset(firsts, -1, sizeof firsts);
    for (table->mask = 63; table->mask < (uint32_t)count;)
        table->mask = 2 * table->mask + 1;
    PXI_TAKE(table->heads, &context->scratch, table->mask + 1);
    PXI_TAKE(table->next, &context->scratch, count + 1);
    memset(table->heads, -1, sizeof *table->heads * (table->mask + 1));
    for (int32_t i = 0; i < count; i++) {
        table->next[i] = firsts[table->peaks[i].count];
        firsts[table->peaks[i].count] = i;
    }
    for (int level = 0; level <= PXI_PROBES; level++) {
        PXI_TRY(pxi_poll_interrupt(context));
        for (int32_t i = firsts[level], following = 0; i >= 0; i = following) {
            const pxi_shape_peak *peak = &table->peaks[i];
            int32_t *head = head_of(table, peak->x >> table->shift, peak->y >> table->shift,
                                    angle_cell(table, peak->pose.index[PXI_ANGLE]));
            following = table->next[i];
            table->next[i] = *head;
            *head = i;
        }
    }
    return PXH_OK;
}

pxh_status pxi_choose_seeds(pxh_context *context, const pxi_shape_model *model,
                            const pxi_shape_peaks *peaks, pxi_shape_fit **fits, size_t *count)
{
    const pxi_axis *angles = &model->axes[PXI_ANGLE];
    peak_table table = {.model = model,
                        .peaks = peaks->items,
                        .angle_cells = (int32_t)pxi_max(angles->count / (2 * angles->near + 1), 1)};
    while (1 << table.shift < 2 * model->near)
        table.shift++;
    PXI_TRY(fill_table(context, (int32_t)peaks->count, &table));
    uint32_t *seeds = NULL;
    PXI_TAKE(seeds, &context->scratch, peaks->count + 1);
    *count = 0;
    for (uint32_t i = 0; i < peaks->count; i++) {
        if (i % PEAKS_PER_POLL == PEAKS_PER_POLL - 1)
            PXI_TRY(pxi_poll_interrupt(context));
        if (!is_beaten(&table, &peaks->items[i]))
            seeds[(*count)++] = i;
    }
    PXI_TAKE(*fits, &context->scratch, *count + 1);
    for (size_t i = 0; i < *count; i++)
        (*fits)[i] = (pxi_shape_fit){.seed = peaks->items[seeds[i]]};
    return PXH_OK;
}
