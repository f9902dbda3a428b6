/* The box filter: each open position is tested against the template's box model. The window's box
 * sums come from a summed-area table, which is made tile by tile. */
#include "core/image.h"
#include "cpu/prune/box_model.h"
#include "cpu/prune/kernels/quantised.h"
#include "cpu/prune/quantiser.h"
#include "cpu/prune/stages.h"

/* A tile is wide enough that its table's margin costs little, and narrow enough for the cache. */
enum { TILE_WIDTH = PXI_MAX_BOX_RUNS * PXI_BOX_RUN, TILE_HEIGHT = 128, GREATEST_QUANTUM = 1 << 18 };

/* The filter is first tried on a few small tiles. */
enum { SAMPLES = 12, SAMPLE_WIDTH = 2 * PXI_BOX_RUN, SAMPLE_HEIGHT = 4 };

/* A position seldom takes fewer boxes than this. */
enum { FEWEST_BOXES = 7 };

/* The stage may cost this share of finishing without it, and making the model this share. */
#define MOST_SHARE 0.8
#define MOST_MODEL_SHARE 0.125

typedef struct box_filter {
    const pxi_search_state *state;
    pxi_box_test test;
    int64_t pitch;   /* of a table, in bytes */
    int64_t columns; /* of tiles */
} box_filter;

static double table_cost(const pxi_search_state *state, int64_t width, int64_t height)
{
    const pxh_rect pixels = pxi_footprint(pxi_rect(0, 0, width, height), state->templ);
    return (double)(pixels.width * pixels.height) *
           (state->costs->box_table_pixel +
            state->costs->box_table_byte * (double)state->exact.image.pixel_stride);
}

/* The cost of reading one box for one position. */
static double box_cost(const pxi_search_state *state)
{
    return (pxi_boxes_are_narrow(state->templ) ? state->costs->narrow_box
                                               : state->costs->wide_box) /
           PXI_BOX_RUN;
}

static pxh_status start_filter(const pxi_search_state *state, box_filter *filter)
{
    const pxi_box_model *model = NULL;
    PXI_TRY(pxi_template_box_model(state->context, state->templ, &model));
    const int64_t row_size =
        (TILE_WIDTH + state->templ->width + 2 * (int64_t)PXI_BOX_RUN) * (model->is_narrow ? 2 : 4);
    filter->state = state;
    filter->pitch = pxi_round_up(row_size, 2 * (int64_t)PXI_ALIGNMENT) + PXI_ALIGNMENT;
    pxi_place_boxes(model, state->templ, filter->pitch, &filter->test);
    pxi_choose_box_steps(model, state->templ, pxi_pruning_threshold(state), &filter->test);
    return PXH_OK;
}

/* Makes the table of the pixels under these positions. It stays NULL if they hold infinity. */
static pxh_status make_table(const box_filter *filter, pxh_rect positions, pxi_arena *scratch,
                             const char **corner)
{
    const pxi_exact *exact = &filter->state->exact;
    const pxh_image pixels = pxi_crop(&exact->image, pxi_footprint(positions, exact->templ));
    const pxi_sum_kind kind = pxi_kind_of_sums(&pixels, 1);
    pxi_quantiser quantiser;
    char *table = NULL;
    PXI_TRY(pxi_start_quantiser(exact->isa, &pixels, &kind, GREATEST_QUANTUM, scratch, &quantiser));
    if (quantiser.scale == 0)
        return PXH_OK;
    PXI_TAKE(table, scratch, (pixels.height + 2) * filter->pitch);
    /* The column of zeros comes just ahead of an aligned row. */
    char *first = (char *)memset(table, 0, (size_t)(filter->pitch + PXI_ALIGNMENT)) + PXI_ALIGNMENT;
    for (int64_t y = 0; y < pixels.height; y++) {
        char *sums = first + (y + 1) * filter->pitch;
        pxi_read_quantiser_row(&quantiser, y);
        if (!quantiser.is_exact)
            PXI_KERNELS(exact->isa, quantised)
                ->rescale(quantiser.work, pixels.width, quantiser.scale, quantiser.offset,
                          quantiser.work, NULL);
        PXI_KERNELS(exact->isa, boxes)
            ->add_table_row(quantiser.work, pixels.width, filter->test.is_narrow,
                            sums - filter->pitch, sums);
        memset(sums - sizeof(uint32_t), 0, sizeof(uint32_t));
    }
    *corner = first - (filter->test.is_narrow ? 2 : 4);
    return PXH_OK;
}

typedef struct tally {
    int64_t tested, survivors, boxes_read;
} tally;

/* Tests a tile that starts at a span. Given a tally, it counts there and closes nothing. */
static pxh_status test_tile(const box_filter *filter, pxh_rect tile, pxi_arena *scratch,
                            tally *counts)
{
    const int64_t spans = pxi_divide_up(tile.width, PXI_SPAN);
    const char *table = NULL;
    PXI_TRY(make_table(filter, tile, scratch, &table));
    for (int64_t y = 0; table && y < tile.height; y++) {
        uint16_t *open = pxi_span_at(&filter->state->open, tile.x, tile.y + y);
        uint32_t runs[PXI_MAX_BOX_RUNS] = {0};
        for (int64_t i = 0; i < spans; i++)
            runs[i / 2] |= (uint32_t)open[i] << i % 2 * PXI_SPAN;
        const int64_t boxes_read =
            PXI_KERNELS(filter->state->exact.isa, boxes)
                ->test_row(&filter->test, table + y * filter->pitch, (spans + 1) / 2, runs);
        for (int64_t i = 0; !counts && i < spans; i++)
            open[i] = (uint16_t)(runs[i / 2] >> i % 2 * PXI_SPAN);
        for (int64_t i = 0; counts && i < spans; i++) {
            counts->tested += pxi_count_bits(open[i]);
            counts->survivors += i % 2 ? 0 : pxi_count_bits(runs[i / 2]);
            counts->boxes_read += i == 0 ? boxes_read * PXI_BOX_RUN : 0;
        }
    }
    return PXH_OK;
}

/* The cost of the tiles that are worth testing, if a position takes this many boxes. */
static double filter_cost(const pxi_search_state *state, double boxes)
{
    const double table_rate = table_cost(state, TILE_WIDTH, TILE_HEIGHT) / TILE_WIDTH / TILE_HEIGHT;
    return pxi_finishing_cost(state, state->exact_cost, table_rate) +
           (double)pxi_open_positions(&state->open) * boxes * box_cost(state);
}

pxh_status pxi_predict_box_filter(pxi_search_state *state, int32_t side, double *cost)
{
    pxi_arena *scratch = &state->context->scratch;
    const double model_cost = pxi_box_model_cost(state->costs, state->templ);
    if (model_cost == INFINITY)
        return PXH_OK;
    const double without = pxi_finishing_cost(state, state->exact_cost, state->filter_rate);
    /* One thread makes the model, while all would share the work that it may save. */
    if (model_cost * state->context->threads > MOST_MODEL_SHARE * without ||
        filter_cost(state, FEWEST_BOXES) > fmin(MOST_SHARE * without, pxi_stage_budget(state)))
        return PXH_OK;
    box_filter filter;
    PXI_TRY(start_filter(state, &filter));
    if (filter.test.step_count == 0)
        return PXH_OK;

    pxh_rect picks[SAMPLES];
    tally counts = {0};
    pxi_split_groups(&state->open, side);
    pxi_sample_open(&state->open, SAMPLES, picks);
    const pxi_mark mark = pxi_arena_mark(scratch);
    for (const pxh_rect *pick = picks; pick < picks + SAMPLES; pick++, pxi_arena_release(mark)) {
        const pxh_rect tile = {pick->x / PXI_SPAN * PXI_SPAN, pick->y, SAMPLE_WIDTH, SAMPLE_HEIGHT};
        PXI_TRY(test_tile(&filter, pxi_rect_intersect(tile, state->open.box), scratch, &counts));
    }
    if (counts.tested == 0)
        return PXH_OK;
    const double all = filter_cost(state, (double)counts.boxes_read / (double)counts.tested);
    const double survivors = (double)counts.survivors / (double)counts.tested;
    /* Survivors gather in a few places, so most of the tiles end up clear. */
    const double after =
        fmin(survivors * (double)state->open.count * state->exact_cost, sqrt(survivors) * without);
    if (all + after < MOST_SHARE * without)
        *cost = all;
    return PXH_OK;
}

static pxh_status run_tile(void *argument, int64_t index, const pxi_worker *worker)
{
    const box_filter *filter = argument;
    const pxi_search_state *state = filter->state;
    const pxh_rect box = state->open.box;
    const pxh_rect tile = pxi_rect_intersect(
        box, pxi_rect(box.x + index % filter->columns * TILE_WIDTH,
                      box.y + index / filter->columns * TILE_HEIGHT, TILE_WIDTH, TILE_HEIGHT));
    const double without = (double)pxi_count_open(&state->open, tile).groups * state->exact_cost;
    return without > table_cost(state, tile.width, tile.height)
               ? test_tile(filter, tile, worker->scratch, NULL)
               : PXH_OK;
}

pxh_status pxi_run_box_filter(pxi_search_state *state)
{
    const pxh_rect box = state->open.box;
    box_filter filter;
    PXI_TRY(start_filter(state, &filter));
    filter.columns = pxi_divide_up(box.width, TILE_WIDTH);
    return pxi_parallel(state->context, filter.columns * pxi_divide_up(box.height, TILE_HEIGHT),
                        filter_cost(state, FEWEST_BOXES), run_tile, &filter);
}
