/* The sieve that tests positions against the template's model. */
#include "cpu/prune/box_model.h"
#include "cpu/prune/kernels/quantised.h"
#include "cpu/prune/quantiser.h"
#include "cpu/prune/sieve.h"

/* Wide enough that a table's margin costs little, and narrow enough for the cache. */
enum { PATCH_WIDTH = 256, PATCH_HEIGHT = 128, SHADE_REACH = 1 << 18 };

typedef struct scan {
    const pxi_box_model *model;
    pxi_isa isa;
    pxi_box_test test;
    int64_t pitch; /* of a table, in bytes */
} scan;

typedef struct patch_state {
    pxi_box_test test;
    double threshold; /* that the stages are for */
    const char *table;
} patch_state;

static pxh_status start_patch(const void *shared, pxi_patch *patch, pxi_arena *scratch)
{
    const scan *pass = shared;
    const pxi_isa isa = pass->isa;
    const pxh_image *pixels = &patch->pixels;
    pxi_quantiser quantiser;
    patch_state *state = NULL;
    char *table = NULL;
    const pxi_sum_kind kind = pxi_kind_of_sums(pixels, 1);
    PXI_TRY(pxi_start_quantiser(isa, pixels, &kind, SHADE_REACH, scratch, &quantiser));
    if (quantiser.scale == 0)
        return PXH_OK;
    PXI_TAKE(state, scratch, 1);
    PXI_TAKE(table, scratch, (pixels->height + 2) * pass->pitch);
    /* The column of zeros comes just ahead of an aligned row. */
    char *first = (char *)memset(table, 0, (size_t)(pass->pitch + PXI_ALIGNMENT)) + PXI_ALIGNMENT;
    for (int64_t y = 0; y < pixels->height; y++) {
        char *sums = first + (y + 1) * pass->pitch;
        pxi_read_quantiser_row(&quantiser, y);
        if (!quantiser.is_exact)
            PXI_KERNELS(isa, quantised)
                ->rescale(quantiser.work, pixels->width, quantiser.scale, quantiser.offset,
                          quantiser.work, NULL);
        PXI_KERNELS(isa, boxes)
            ->add_table_row(quantiser.work, pixels->width, pass->test.is_narrow, sums - pass->pitch,
                            sums);
        memset(sums - sizeof(uint32_t), 0, sizeof(uint32_t));
    }
    *state = (patch_state){pass->test, NAN, first - (pass->test.is_narrow ? 2 : 4)};
    patch->state = state;
    return PXH_OK;
}

/* The table's time depends on how much of the patch is open, so it is counted here. */
static void start_turn(const void *shared, const pxi_patch *patch)
{
    (void)shared;
    const pxh_image *pixels = &patch->pixels;
    patch->cascade->time_spent += (0.1 + 0.06 * (double)pixels->pixel_stride) *
                                  (double)(pixels->width * pixels->height) *
                                  patch->ladder->slowdown;
}

static void test_row(const void *shared, const pxi_patch *patch, int64_t row, uint32_t *open)
{
    const scan *pass = shared;
    const pxi_ladder *ladder = patch->ladder;
    patch_state *state = patch->state;
    const double threshold = pxi_pruning_threshold(ladder);
    if (threshold != state->threshold)
        pxi_choose_box_stages(pass->model, ladder->exact->templ, state->threshold = threshold,
                              &state->test);
    const int64_t boxes = PXI_KERNELS(ladder->exact->isa, boxes)
                              ->test_row(&state->test, state->table + row * pass->pitch,
                                         pxi_divide_up(patch->area.width, PXI_WORD_BITS), open);
    patch->cascade->time_spent +=
        (double)boxes * (state->test.is_narrow ? 2 : 2.6) * ladder->slowdown;
}

double pxi_scan_time(const pxi_ladder *ladder, double positions)
{
    return 0.8 * positions * ladder->slowdown;
}

pxh_status pxi_scan_sketch(pxi_search_state *hunt)
{
    const pxh_template *templ = hunt->ladder.exact->templ;
    scan pass = {.isa = hunt->context->isa};
    PXI_TRY(pxi_template_box_model(hunt->context, templ, &pass.model));
    const int64_t row_size =
        (PATCH_WIDTH + templ->width + 2 * (int64_t)PXI_BOX_RUN) * (pass.model->is_narrow ? 2 : 4);
    pass.pitch = pxi_round_up(row_size, 2 * (int64_t)PXI_ALIGNMENT) + PXI_ALIGNMENT;
    pxi_place_boxes(pass.model, templ, pass.pitch, &pass.test);
    pxi_choose_box_stages(pass.model, templ, pxi_pruning_threshold(&hunt->ladder), &pass.test);

    pxi_sieve sieve = {.hunts = {hunt},
                       .count = 1,
                       .patch_width = PATCH_WIDTH,
                       .patch_height = PATCH_HEIGHT,
                       .other_time_factor = 1,
                       .shared = &pass,
                       .start_patch = start_patch,
                       .start_turn = start_turn,
                       .test_row = test_row};
    const bool may_pay =
        pass.test.stage_count > 0 &&
        pxi_scan_time(&hunt->ladder, pass.test.stages[0].boxes / 8.0) * hunt->block_area <
            hunt->sure_block_time;
    if (!may_pay)
        return PXH_OK;
    PXI_TRY(pxi_choose_patches(&sieve));
    return pxi_run_sieve(&sieve);
}
