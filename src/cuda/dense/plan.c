/* Predicts what each dense engine would cost, and chooses the cheapest. */
#include "cuda/dense/plan.h"

#include "cuda/dense/cufft_plans.h"
#include "cuda/dense/kernels/fourier.h"

/* The longest that one launch may keep an interrupt waiting. */
#define LONGEST_COST 1e8

enum { MOST_LENGTHS = 48, MOST_GRIDS = 65535 };

/* For work in double that the reference card does at the speed of its memory. */
static double double_slowness(const pxh_context *context)
{
    return pxi_gpu_slowness(context) *
           fmax(1, context->cuda->card.double_slowness / pxi_gpu_costs.double_slowness);
}

double pxi_gpu_exact_cost(const pxh_context *context, const pxh_template *templ)
{
    const pxi_pattern *pattern = &templ->pattern;
    const double samples = (double)(templ->width * templ->height * templ->channels);
    if (pattern->scoring.is_float)
        return (pxi_gpu_costs.float_window + pxi_gpu_costs.float_sample * samples) *
               pxi_gpu_slowness(context) * context->cuda->card.double_slowness / 2;
    const bool is_grey_bytes = templ->channels == 1 && pattern->pixels.type == PXH_UINT8;
    return (pxi_gpu_costs.integer_window +
            (is_grey_bytes ? pxi_gpu_costs.grey_byte_sample : pxi_gpu_costs.integer_sample) *
                samples) *
           pxi_gpu_slowness(context);
}

int32_t pxi_gpu_runs_at_once(const pxh_context *context, const pxh_template *templ)
{
    return (int32_t)ceil(LONGEST_COST / (32 * pxi_gpu_exact_cost(context, templ)));
}

/* ---- The direct engine ---- */

static void add_term(pxi_correlate_arguments *task, int sum, int plane, int table, int power)
{
    task->terms[task->first_term[sum + 1]++] =
        (pxi_term){(uint8_t)plane, (uint8_t)table, (uint8_t)power};
}

int pxi_list_terms(const pxh_template *templ, pxi_correlate_arguments *task)
{
    const pxi_digits digits = pxi_choose_digits(templ);
    const int planes = templ->pattern.scoring.planes, mask = planes * digits.template_count;
    task->first_term[0] = task->first_term[1] = 0;
    for (int power = digits.count + digits.template_count - 2; power >= 0; power--)
        for (int table = 0; table < mask; table++) {
            const int digit = power - table % digits.template_count;
            if (digit >= 0 && digit < digits.count)
                add_term(task, PXI_SUM_CROSS, table / digits.template_count * digits.count + digit,
                         table, power);
        }
    const int sums = pxi_sums_boxes(templ) ? 1 : PXI_SUM_PLANES + planes;
    for (int sum = PXI_SUM_SQUARES; sum < sums; sum++) {
        const bool is_squares = sum == PXI_SUM_SQUARES;
        const int first = (is_squares ? planes : sum - PXI_SUM_PLANES) * digits.count;
        task->first_term[sum + 1] = task->first_term[sum];
        for (int digit = is_squares ? digits.square_count : digits.count; digit-- > 0;)
            add_term(task, sum, first + digit, mask, digit);
    }
    return sums;
}

/* To correlate one plane of digits with one table. A lone tile has a multiprocessor to itself. */
static double term_cost(const pxh_context *context, const pxh_template *templ, pxh_rect positions)
{
    const int64_t tiles = pxi_divide_up(positions.width, PXI_TILE_WIDTH) *
                          pxi_divide_up(positions.height, PXI_TILE_HEIGHT);
    const double row_cost = context->cuda->card.capability == 90 ? pxi_gpu_costs.band_row_hopper
                                                                 : pxi_gpu_costs.band_row;
    const double tile_cost =
        pxi_gpu_costs.term_tile +
        row_cost * (double)(pxi_band_steps(templ->width) * (templ->height + 4));
    return tile_cost * pxi_gpu_slowness(context) *
           (double)pxi_max(tiles, context->cuda->card.multiprocessors);
}

static double finish_cost(const pxh_context *context, const pxh_template *templ, pxh_rect positions)
{
    return pxi_area(positions) *
           (pxi_gpu_costs.finish_position +
            pxi_gpu_costs.finish_position_plane * templ->pattern.scoring.planes) *
           double_slowness(context);
}

static bool can_fuse(const pxh_context *context, const pxh_template *templ, pxh_type map_type)
{
    const pxi_pattern *pattern = &templ->pattern;
    if (templ->channels != 1 || pattern->pixels.type != PXH_UINT8 || pattern->mask ||
        pattern->scoring.is_glyph || map_type != PXH_FLOAT32 || templ->width > PXI_FUSED_WIDTH ||
        templ->height > PXI_FUSED_HEIGHT)
        return false;
    return pxi_fused_bytes(templ->width, templ->height) + PXI_STATIC_BYTES <=
           context->cuda->card.shared_bytes;
}

/* Whether double holds every sum of integers exactly. */
static bool fits_double(const pxh_template *templ)
{
    const double reach = pxi_sums_boxes(templ) ? pxi_box_pixels(templ->height)
                                               : (double)templ->pattern.scoring.pixels;
    return !templ->pattern.scoring.is_float && reach * pxi_choose_digits(templ).peak < 0x1p52;
}

static pxi_gpu_plan plan_direct(const pxh_context *context, const pxh_template *templ,
                                pxh_rect positions, pxh_type map_type)
{
    if (can_fuse(context, templ, map_type))
        return (pxi_gpu_plan){.engine = PXI_GPU_FUSED,
                              .cost = pxi_gpu_costs.launch + term_cost(context, templ, positions) +
                                      pxi_gpu_costs.fused_position * pxi_area(positions) *
                                          pxi_gpu_slowness(context)};
    if (!fits_double(templ))
        return (pxi_gpu_plan){.cost = INFINITY};
    pxi_correlate_arguments task;
    const int sums = pxi_list_terms(templ, &task), terms = task.first_term[sums];
    return (pxi_gpu_plan){.engine = PXI_GPU_DIGITS,
                          .cost = 4 * pxi_gpu_costs.launch +
                                  pxi_gpu_costs.digits_factor * terms *
                                      term_cost(context, templ, positions) +
                                  finish_cost(context, templ, positions)};
}

/* ---- The FFT engine ---- */

typedef struct axis_choice {
    int64_t length, tiles;
} axis_choice;

/* Lengths that cuFFT likes, and few enough that its plans are reused. Returns their number. */
static int list_lengths(int64_t side, int64_t positions, axis_choice *choices)
{
    static const int64_t eighths[] = {8, 10, 12};
    int count = 0;
    for (int64_t i = 0; count < MOST_LENGTHS; i++) {
        const int64_t length = eighths[i % 3] << (2 + i / 3);
        if (length < side)
            continue;
        const int64_t tiles = pxi_divide_up(positions, length - side + 1);
        choices[count++] = (axis_choice){length, tiles};
        if ((tiles == 1 && i % 3 == 0) || length >= pxi_max(4096, 4 * side))
            break;
    }
    return count;
}

static double transforms_per_grid(const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    return pxi_sums_boxes(templ) ? scoring->planes + 1
                                 : 2 * (scoring->planes + 1 + scoring->is_float) + 1;
}

static double point_cost(int64_t width, int64_t height)
{
    const int uneven = ((width & (width - 1)) != 0) + ((height & (height - 1)) != 0);
    return pxi_gpu_costs.point + pxi_gpu_costs.point_uneven_side * uneven +
           pxi_gpu_costs.point_tall * (height >= 1024) +
           pxi_gpu_costs.point_very_wide * (width > 4096) +
           pxi_gpu_costs.point_very_tall * (height > 2560);
}

static pxi_gpu_plan plan_fourier(const pxh_context *context, const pxh_template *templ,
                                 pxh_rect positions)
{
    axis_choice across[MOST_LENGTHS], down[MOST_LENGTHS];
    const int widths = list_lengths(templ->width, positions.width, across);
    const int heights = list_lengths(templ->height, positions.height, down);
    const double transforms = transforms_per_grid(templ);
    const double for_template = pxi_gpu_costs.template_transforms * templ->pattern.scoring.planes;
    pxi_gpu_plan best = {.engine = PXI_GPU_FOURIER, .cost = INFINITY};
    for (const axis_choice *x = across; x < across + widths; x++) {
        for (const axis_choice *y = down; y < down + heights; y++) {
            const int64_t grids = (x->tiles + 1) / 2 * y->tiles;
            const double cost = ((double)grids * transforms + for_template) *
                                (double)(x->length * y->length) * point_cost(x->length, y->length);
            if (cost < best.cost && grids <= MOST_GRIDS)
                best = (pxi_gpu_plan){PXI_GPU_FOURIER, (int32_t)x->length, (int32_t)y->length, cost,
                                      false};
        }
    }
    best.cost = best.cost * double_slowness(context) + finish_cost(context, templ, positions) +
                (12 + 2 * transforms) * pxi_gpu_costs.launch;
    return best;
}

/* Whether the scores are the correlation itself. A float64 map of integers needs exact sums. */
static bool is_linear(const pxh_template *templ, pxh_type map_type)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const bool has_weights = scoring->method == PXH_CCOEFF
                                 ? scoring->variance > 0
                                 : scoring->method == PXH_CCORR && scoring->squares > 0;
    return has_weights && scoring->planes == 1 && scoring->scale == 1 &&
           (scoring->is_float || map_type == PXH_FLOAT32);
}

static pxi_gpu_plan plan_blocks(const pxh_context *context, const pxh_template *templ,
                                pxh_rect positions, pxh_type map_type)
{
    const pxi_cuda_card *card = &context->cuda->card;
    if (pxi_max(templ->width, templ->height) > PXI_BLOCK_SIDE ||
        PXI_BLOCK_BYTES + 1024 > card->shared_bytes)
        return (pxi_gpu_plan){.cost = INFINITY};
    const int64_t tiles = pxi_blocks_along(positions.width, templ->width) *
                          pxi_blocks_along(positions.height, templ->height);
    const double turn =
        (card->capability == 90 ? pxi_gpu_costs.block_wave_hopper
                                : pxi_gpu_costs.block_wave * card->double_slowness) *
        (double)pxi_divide_up(tiles, card->multiprocessors);
    const int planes = templ->pattern.scoring.planes,
              terms = pxi_sums_boxes(templ) ? planes : 2 * planes + 1;
    const double cost =
        is_linear(templ, map_type)
            ? 8 * pxi_gpu_costs.launch + turn +
                  pxi_gpu_costs.linear_position * pxi_area(positions) * pxi_gpu_slowness(context)
            : 7 * pxi_gpu_costs.launch + terms * turn + finish_cost(context, templ, positions);
    return (pxi_gpu_plan){PXI_GPU_BLOCKS, PXI_BLOCK_SIDE, PXI_BLOCK_SIDE, cost,
                          is_linear(templ, map_type)};
}

static void prefer_sooner(pxi_gpu_plan *plan, pxi_gpu_plan other)
{
    if (other.cost < plan->cost)
        *plan = other;
}

pxh_status pxi_gpu_plan_map(const pxh_context *context, const pxh_template *templ,
                            pxh_rect positions, pxh_type map_type, pxi_gpu_plan *plan)
{
    if (context->engine == PXH_ENGINE_FFT) {
        *plan = plan_fourier(context, templ, positions);
        prefer_sooner(plan, plan_blocks(context, templ, positions, map_type));
        return plan->engine == PXI_GPU_FOURIER ? pxi_load_cufft() : PXH_OK;
    }
    *plan = plan_direct(context, templ, positions, map_type);
    if (context->engine == PXH_ENGINE_DIRECT && plan->cost < INFINITY)
        return PXH_OK;
    /* A warp scores its 32 windows in turn, however idle the card. */
    const double windows = fmax(pxi_area(positions), 512.0 * context->cuda->card.multiprocessors);
    const double one_by_one = pxi_gpu_costs.launch + windows * pxi_gpu_exact_cost(context, templ);
    prefer_sooner(plan, (pxi_gpu_plan){.engine = PXI_GPU_ONE_BY_ONE, .cost = one_by_one});
    if (plan->engine != PXI_GPU_FUSED) /* which a search gains more from than its time shows */
        prefer_sooner(plan, plan_blocks(context, templ, positions, map_type));
    const double least_fourier = 16 * pxi_gpu_costs.launch + pxi_gpu_costs.least_cufft_position *
                                                                 pxi_area(positions) *
                                                                 pxi_gpu_slowness(context);
    if (plan->cost <= least_fourier)
        return PXH_OK;
    const pxi_gpu_plan fourier = plan_fourier(context, templ, positions);
    if (fourier.cost < plan->cost && pxi_load_cufft() == PXH_OK)
        *plan = fourier;
    return PXH_OK;
}

bool pxi_gpu_has_exact_sums(const pxi_gpu_plan *plan, const pxh_template *templ)
{
    if (plan->engine != PXI_GPU_BLOCKS && plan->engine != PXI_GPU_FOURIER)
        return plan->engine == PXI_GPU_DIGITS;
    const double samples = 2.0 * plan->grid_width * plan->grid_height;
    return pxi_sums_boxes(templ) && fits_double(templ) &&
           pxi_fft_error(samples, samples * pxi_choose_digits(templ).peak,
                         templ->pattern.scoring.energy, false) == 0;
}

pxi_gpu_plan pxi_gpu_plan_exact_map(const pxh_context *context, const pxh_template *templ,
                                    pxh_rect positions, const pxi_gpu_plan *usual)
{
    pxi_gpu_plan plan = pxi_gpu_has_exact_sums(usual, templ)
                            ? *usual
                            : plan_direct(context, templ, positions, PXH_FLOAT64);
    plan.is_linear = false;
    plan.cost += pxi_gpu_costs.exact_position * pxi_area(positions) * double_slowness(context);
    /* A glyph's difference is that of its colours, which no engine sums. */
    if (templ->pattern.scoring.is_glyph || pxi_gpu_is_too_long(&plan, plan.cost))
        plan.cost = INFINITY;
    return plan;
}

/* A transform must hold the template however few the positions, so halving them may not help. */
bool pxi_gpu_is_too_long(const pxi_gpu_plan *plan, double cost)
{
    return plan->engine != PXI_GPU_FOURIER && cost > LONGEST_COST;
}
