/* A pass over the open groups that tests each position against the template's sketch. */
#include "core/image.h"
#include "cpu/kernels/cells.h"
#include "cpu/match/hunt.h"
#include "cpu/match/sketch.h"

/* A job is a patch of blocks, wide enough that its table's margin costs little. */
enum { PATCH_WIDTH = 256, PATCH_HEIGHT = 128 };

typedef struct scan {
    const pxi_sketch *sketch;
    pxi_box_test test;
    int64_t pitch;                     /* of a table, in bytes */
    int64_t block_columns, block_rows; /* in a patch */
    int64_t columns;                   /* of patches */
    int32_t *order;
    pxi_trial trial;
    bool stops_when_found; /* at the hoped bar, since cells may be quicker from there */
} scan;

typedef struct patch {
    pxi_hunt *hunt;
    pxi_cascade *cascade;
    pxi_box_test test;
    double bar;    /* that the stages are for */
    pxh_rect area; /* the positions around its open blocks */
    char *table;
} patch;

static pxi_block_state *block_at(const pxi_hunt *hunt, int64_t x, int64_t y)
{
    const int shift = __builtin_ctz((unsigned)(PXI_SPAN * hunt->ladder.side));
    return &hunt->blocks[(y >> shift) * hunt->block_columns + (x >> shift)];
}

/* Returns what finishing its blocks in another way would take. */
static double bound_open_blocks(const pxi_hunt *hunt, const scan *pass, int64_t index,
                                pxh_rect *area)
{
    const int64_t size = (int64_t)PXI_SPAN * hunt->ladder.side;
    const int64_t width = pass->block_columns * size, height = pass->block_rows * size;
    const pxh_rect all = pxi_rect_intersect(
        hunt->ladder.positions,
        pxi_rect(index % pass->columns * width, index / pass->columns * height, width, height));
    int64_t left = INT64_MAX, top = INT64_MAX, right = 0, bottom = 0;
    double time = 0;
    for (int64_t y = all.y; y < all.y + all.height; y += size) {
        for (int64_t x = all.x; x < all.x + all.width; x += size) {
            const pxi_block_state *block = block_at(hunt, x, y);
            if (!pxi_block_is_open(block))
                continue;
            time += fmin(block->time_left, hunt->dense_block_time);
            left = pxi_min(left, x);
            top = pxi_min(top, y);
            right = pxi_max(right, x + size);
            bottom = y + size;
        }
    }
    *area = time > 0 ? pxi_rect_intersect(all, pxi_rect(left, top, right - left, bottom - top))
                     : pxi_rect(0, 0, 0, 0);
    return time;
}

/* Leaves the table NULL if the pixels are floats that one scale cannot turn into integers. */
static pxh_status build_table(patch *self, const scan *pass, pxi_arena *scratch)
{
    const pxi_exact *exact = self->hunt->ladder.exact;
    const pxi_boxes_kernels *kernels = PXI_KERNELS(exact->isa, boxes);
    const pxh_image pixels = pxi_crop(&exact->image, pxi_footprint(self->area, exact->templ));
    const bool is_float = pxi_type_is_float(pixels.type);
    const int64_t pitch =
        pxi_round_up(pixels.width * pxi_sample_step(&pixels), 16) + PXI_ROW_PADDING;
    float *values = NULL, peak = 0;
    PXI_TAKE(values, scratch, pitch);
    for (int64_t y = 0; is_float && y < pixels.height; y++) {
        PXI_KERNELS(exact->isa, cells)->sum_channels(&pixels, y, values);
        const float row_peak = kernels->find_peak(values, pixels.width);
        if (!(row_peak < 0x1p100F))
            return PXH_OK;
        peak = fmaxf(peak, row_peak);
    }
    const float scale = is_float ? 0x1p19F / fmaxf(peak, 0x1p-100F) : 1;
    char *table = pxi_arena_take(scratch, (size_t)((pixels.height + 2) * pass->pitch));
    if (!table)
        return PXH_ERROR_MEMORY;
    /* The column of zeros comes just ahead of an aligned row. */
    const int64_t size = self->test.is_narrow ? 2 : 4;
    char *first = (char *)memset(table, 0, (size_t)(pass->pitch + PXI_ALIGNMENT)) + PXI_ALIGNMENT;
    for (int64_t y = 0; y < pixels.height; y++) {
        char *sums = first + (y + 1) * pass->pitch;
        PXI_KERNELS(exact->isa, cells)->sum_channels(&pixels, y, values);
        kernels->add_table_row(values, pixels.width, scale, self->test.is_narrow,
                               sums - pass->pitch, sums);
        memset(sums - 4, 0, 4);
    }
    self->table = first - size;
    self->cascade->time_spent += (0.1 + 0.06 * (double)pixels.pixel_stride) *
                                 (double)(pixels.width * pixels.height) *
                                 self->hunt->ladder.slowdown;
    return PXH_OK;
}

static void set_bits(uint32_t *words, int64_t from, int64_t to)
{
    for (int64_t word = from / PXI_BOX_RUN; word * PXI_BOX_RUN < to; word++) {
        const int64_t low = pxi_max(from - word * PXI_BOX_RUN, 0),
                      high = pxi_min(to - word * PXI_BOX_RUN, PXI_BOX_RUN);
        words[word] |= (uint32_t)((UINT64_C(1) << high) - (UINT64_C(1) << low));
    }
}

/* A bit for each open position in the row of groups at y. False if there is none. */
static bool list_open(const patch *self, int64_t y, uint32_t *open)
{
    const int64_t side = self->hunt->ladder.side, row = y / side % PXI_SPAN;
    uint32_t any = 0;
    memset(open, 0, sizeof *open * PXI_MAX_BOX_RUNS);
    for (int64_t left = 0; left < self->area.width; left += PXI_SPAN * side) {
        uint32_t groups = block_at(self->hunt, self->area.x + left, y)->open[row];
        for (any |= groups; groups;) {
            const uint32_t carried = groups + (groups & -groups); /* past the lowest run of ones */
            set_bits(open, left + __builtin_ctz(groups) * side,
                     pxi_min(left + __builtin_ctz(carried) * side, self->area.width));
            groups &= carried;
        }
    }
    return any;
}

static pxh_status scan_row(patch *self, const scan *pass, int64_t y, const uint32_t *open)
{
    const pxi_ladder *ladder = &self->hunt->ladder;
    const int64_t runs = pxi_divide_up(self->area.width, PXI_BOX_RUN);
    const double bar = pxi_pruning_bar(ladder);
    if (bar != self->bar)
        pxi_choose_box_stages(pass->sketch, ladder->exact->templ, self->bar = bar, &self->test);
    uint32_t survivors[PXI_MAX_BOX_RUNS];
    memcpy(survivors, open, sizeof survivors);
    const int64_t boxes =
        PXI_KERNELS(ladder->exact->isa, boxes)
            ->test_row(&self->test, self->table + (y - self->area.y) * pass->pitch, runs,
                       survivors);
    self->cascade->time_spent += (double)boxes * (self->test.is_narrow ? 2 : 3) * ladder->slowdown;
    for (int64_t run = 0; run < runs; run++)
        if (survivors[run])
            PXI_TRY(pxi_score_positions(self->cascade, self->area.x + run * PXI_BOX_RUN, y,
                                        survivors[run]));
    return PXH_OK;
}

static void close_row(const patch *self, int64_t y)
{
    static const uint16_t none[PXI_SPAN];
    const int64_t side = self->hunt->ladder.side, row = y / side % PXI_SPAN;
    for (int64_t x = self->area.x; x < self->area.x + self->area.width; x += PXI_SPAN * side) {
        pxi_block_state *block = block_at(self->hunt, x, y);
        if (memcmp(block->open + row + 1, none, sizeof *none * (size_t)(PXI_SPAN - 1 - row)) == 0)
            block->time_left = 0; /* rows close from the top */
        block->open[row] = 0;
        block->closeness = NULL;
    }
}

/* A row of groups is reported and closed whole, or not at all. */
static pxh_status scan_rows(patch *self, const scan *pass, double patience)
{
    const int64_t side = self->hunt->ladder.side, bottom = self->area.y + self->area.height;
    const double start = self->cascade->time_spent;
    for (int64_t top = self->area.y; top < bottom; top += side) {
        uint32_t open[PXI_MAX_BOX_RUNS];
        if (!list_open(self, top, open))
            continue;
        for (int64_t y = top; y < pxi_min(top + side, bottom); y++) {
            PXI_TRY(scan_row(self, pass, y, open));
            const double share_done = (double)(y + 1 - self->area.y) / (double)self->area.height;
            if (self->cascade->time_spent - start > (0.3 + share_done) * patience) {
                self->cascade->found.count = 0;
                return PXH_OK;
            }
        }
        close_row(self, top);
        PXI_TRY(pxi_collect(self->hunt->ladder.collector, &self->cascade->found));
    }
    return PXH_OK;
}

static pxh_status scan_patch(pxi_hunt *hunt, void *argument, int64_t index, pxi_cascade *cascade,
                             pxi_arena *scratch)
{
    scan *pass = argument;
    if (pxi_trial_has_failed(&pass->trial) ||
        (pass->stops_when_found && hunt->ladder.collector->bar >= hunt->ladder.hoped_bar))
        return PXH_OK;
    patch self = {.hunt = hunt, .cascade = cascade, .test = pass->test, .bar = NAN};
    const double other_way = bound_open_blocks(hunt, pass, pass->order[index], &self.area);
    const double start = cascade->time_spent;
    PXI_TRY(build_table(&self, pass, scratch));
    if (self.table)
        PXI_TRY(scan_rows(&self, pass, other_way));
    const double left = bound_open_blocks(hunt, pass, pass->order[index], &self.area);
    pxi_record_trial(&pass->trial, index, other_way - left - (cascade->time_spent - start));
    return PXH_OK;
}

double pxi_scan_time(const pxi_ladder *ladder, double positions)
{
    return 0.8 * positions * ladder->slowdown;
}

pxh_status pxi_scan_sketch(pxi_hunt *hunt)
{
    const pxh_template *templ = hunt->ladder.exact->templ;
    const int64_t size = (int64_t)PXI_SPAN * hunt->ladder.side;
    scan pass = {.block_columns = pxi_divide_up(PATCH_WIDTH, size),
                 .block_rows = pxi_divide_up(PATCH_HEIGHT, size)};
    PXI_TRY(pxi_template_sketch(hunt->context, templ, &pass.sketch));
    const int64_t row_size = (pass.block_columns * size + templ->width + 2 * (int64_t)PXI_BOX_RUN) *
                             (pass.sketch->is_narrow ? 2 : 4);
    pass.pitch = pxi_round_up(row_size, 2 * (int64_t)PXI_ALIGNMENT) + PXI_ALIGNMENT;
    pxi_place_boxes(pass.sketch, templ, pass.pitch, &pass.test);
    pxi_choose_box_stages(pass.sketch, templ, pxi_pruning_bar(&hunt->ladder), &pass.test);
    if (pass.test.stage_count == 0)
        return PXH_OK;

    pass.columns = pxi_divide_up(hunt->block_columns, pass.block_columns);
    const int64_t patches =
        pass.columns * pxi_divide_up(hunt->block_count / hunt->block_columns, pass.block_rows);
    PXI_TAKE(pass.order, &hunt->context->scratch, patches);
    int64_t count = 0;
    for (pxi_scatter next = pxi_start_scatter(patches); next.left > 0; pxi_advance_scatter(&next)) {
        pxh_rect area;
        if (bound_open_blocks(hunt, &pass, next.at, &area) > 0)
            pass.order[count++] = (int32_t)next.at;
    }
    pxi_start_trial(&pass.trial, count, pxi_plan_time(&hunt->plan));
    pass.stops_when_found = hunt->ladder.collector->bar < hunt->ladder.hoped_bar;
    return pxi_run_block_jobs(hunt, count, pxi_scan_time(&hunt->ladder, PATCH_WIDTH * PATCH_HEIGHT),
                              scan_patch, &pass);
}
