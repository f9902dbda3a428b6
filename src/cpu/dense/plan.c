/* Choosing the engine, the tiles and the lengths of the transforms, from the cost table. */
#include "cpu/dense/plan.h"

#include "core/platform.h"
#include "cpu/dense/kernels/direct.h"
#include "cpu/dense/kernels/zncc.h"

enum { DIRECT_TILE_WIDTH = 512, DIRECT_TILE_HEIGHT = 128, MAX_LENGTHS = 40 };

/* Lengths with many odd factors pay only where memory sets the pace. */
enum { LEAST_AWKWARD_LENGTH = 700 };

/* The caches hold a line of this many points, and grids of this many bytes. */
enum { L1_POINTS = 320, L2_BYTES = 800000, L3_BYTES = 8000000 };

/* A grid, or twice a batch's spectra, takes more than SMALL_GRID_BYTES only if a huge template
 * needs it, and then at most MOST_BYTES_PER_PIXEL of the template. All threads' grids together stay
 * within ALL_TILES_BYTES, unless one thread's exceed it. */
enum { SMALL_GRID_BYTES = 32 << 20, MOST_BYTES_PER_PIXEL = 20, ALL_TILES_BYTES = 112 << 20 };

/* Larger spectra come from memory slower than their columns are transformed again. */
enum { MOST_BYTES_OF_WHOLE_SPECTRA = 4 << 20 };

typedef struct problem {
    const pxi_costs *costs;
    const pxh_template *templ;        /* for a dense engine, or else */
    const pxi_filter_request *filter; /* for the FFT filter */
    const pxi_direct_kernels *direct;
    int64_t template_width, template_height;
    int64_t width, height, border, tile_side, multiple, threads;
    bool allows_bands;
} problem;

double pxi_exact_cost(pxi_isa isa, const pxh_template *templ)
{
    const pxi_costs *costs = pxi_costs_of(isa);
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const double rows = (double)templ->height, samples = (double)(templ->width * templ->channels);
    if (templ->pattern.pixels.type == PXH_UINT8 && templ->channels == scoring->planes)
        return costs->byte_window + rows * (samples + 8) * costs->byte_sample;
    const double reading = templ->channels > 1 ? costs->channel_sample : 0;
    const double summing = templ->pattern.pixels.type == PXH_FLOAT64 ? costs->float64_sample
                           : scoring->is_float                       ? costs->float32_sample
                                                                     : costs->integer_sample;
    return costs->window + rows * (samples + 8) * (reading + summing);
}

bool pxi_suits_short_cut(const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    return templ->pattern.pixels.type == PXH_UINT8 && pxi_is_correlation(scoring->method) &&
           (templ->channels == 1 || templ->channels == PXI_ZNCC_COLOURS) && !templ->pattern.mask &&
           !scoring->is_glyph && scoring->variance > 0 &&
           scoring->pixels * templ->channels <= PXI_ZNCC_MAX_SAMPLES;
}

/* A tile's work besides the correlation: its windows' sums, and their scores or tests. */
static double finishing_cost(const problem *task, const pxi_plan *plan)
{
    const pxi_costs *costs = task->costs;
    const double slid =
        (double)((plan->tile_width + task->template_width) *
                 (2 * plan->tile_height + pxi_max(plan->bands, 1) * task->template_height));
    if (task->filter)
        return slid *
               (costs->filter_test +
                (costs->filter_variance + costs->filter_channel * (double)task->filter->channels) /
                    task->filter->templates);
    const double planes = task->templ->pattern.scoring.planes;
    const double sliding = task->templ->pattern.mask ? 0 : slid * planes * costs->running_sum;
    const double estimating = (double)(plan->tile_width * plan->tile_height) *
                              (costs->estimate + planes * costs->estimate_plane);
    return costs->tile + (sliding + estimating) / (pxi_suits_short_cut(task->templ) ? 2 : 1);
}

/* One axis of the tiles. */
typedef struct cut {
    int64_t count, length;
} cut;

/* The fewest equal pieces that, with their border, are no longer than `most`. */
static cut cut_axis(const problem *task, int64_t positions, int64_t most, int64_t multiple)
{
    most = pxi_min(most, task->tile_side + task->tile_side / 4);
    const int64_t count =
        pxi_round_up(positions, multiple) + 2 * task->border <= most
            ? 1
            : pxi_divide_up(positions, (most - 2 * task->border) / multiple * multiple);
    return (cut){count, pxi_round_up(pxi_divide_up(positions, count), multiple)};
}

static pxi_plan plan_of_cuts(const problem *task, pxi_dense_engine engine, cut across, cut down)
{
    return (pxi_plan){.engine = engine,
                      .border = task->border,
                      .columns = across.count,
                      .rows = down.count,
                      .tile_width = across.length,
                      .tile_height = down.length};
}

static pxi_plan cut_tiles(const problem *task, pxi_dense_engine engine, int64_t width,
                          int64_t height)
{
    return plan_of_cuts(task, engine, cut_axis(task, task->width, width, 1),
                        cut_axis(task, task->height, height, 1));
}

static int threads_for_tiles(const pxi_plan *plan, int64_t threads)
{
    const double fitting = ALL_TILES_BYTES / (plan->tile_bytes + 1);
    return fitting < 1 ? 1 : fitting < (double)threads ? (int)fitting : (int)threads;
}

/* Threads share the tiles, and the set-up of a large transform. */
static double elapsed_cost(const problem *task, const pxi_plan *plan)
{
    enum { BARRIERS_PER_TILE = 3 }; /* after the rows, the columns and the bands */
    const double threads = (double)task->threads;
    const int64_t tiles = plan->columns * plan->rows;
    const double serial = 3 * task->costs->fft_setup;
    const double shared = plan->setup_cost > serial ? plan->setup_cost - serial : 0;
    const double setup = plan->setup_cost - shared + shared / threads;
    if (!plan->bands)
        return setup + (double)pxi_divide_up(tiles, threads_for_tiles(plan, task->threads)) *
                           plan->tile_cost;
    return setup + (double)tiles *
                       (BARRIERS_PER_TILE * task->costs->barrier + plan->transform_cost / threads +
                        (plan->tile_cost - plan->transform_cost) / (double)plan->bands);
}

static pxi_plan faster(const problem *task, pxi_plan a, pxi_plan b)
{
    return elapsed_cost(task, &b) < elapsed_cost(task, &a) ? b : a;
}

static bool suits_direct(const pxh_template *templ)
{
    return templ->pattern.pixels.type == PXH_UINT8 &&
           templ->width * templ->height <= PXI_DIRECT_MAX_AREA &&
           !(templ->pattern.scoring.is_glyph && templ->pattern.mask);
}

static pxi_plan plan_direct(const problem *task)
{
    const pxh_template *templ = task->templ;
    const int64_t shares = task->threads * 2 / pxi_divide_up(task->width, DIRECT_TILE_WIDTH) + 1;
    const int64_t height = pxi_min(DIRECT_TILE_HEIGHT, pxi_max(64, task->height / shares));
    pxi_plan plan = cut_tiles(task, PXI_DENSE_DIRECT, DIRECT_TILE_WIDTH, height);
    if (plan.columns > 1) /* Every tile but the last then fills whole vectors. */
        plan.tile_width =
            pxi_round_up(plan.tile_width + 2 * task->border, PXI_DIRECT_COLUMNS) - 2 * task->border;
    plan.columns = pxi_divide_up(task->width, plan.tile_width);

    const int64_t terms =
        templ->pattern.mask ? 2 * templ->channels + pxi_square_digits(templ) : templ->channels;
    const int64_t area = pxi_round_up(plan.tile_width, task->direct->columns) *
                         pxi_round_up(plan.tile_height, PXI_DIRECT_ROWS);
    const double products =
        (double)((pxi_round_up(templ->width, task->direct->weights_in_word) + 2) *
                 (templ->height + 1));
    plan.tile_cost = (double)(terms * area) *
                         (task->costs->direct_position + products * task->costs->direct_product) +
                     finishing_cost(task, &plan);
    return plan;
}

/* A length of transform along one axis, with the tiles that it allows. */
typedef struct fft_axis {
    int64_t length;
    cut tiles;
    double point_cost;
} fft_axis;

static double point_cost(const pxi_costs *costs, int64_t length)
{
    const int twos = __builtin_ctzll((uint64_t)length);
    const int64_t odd = length >> twos;
    const double passes = (twos == 3 ? 2 : twos / 2.0) + (odd > 1) + (odd > 5) + (odd > 25);
    return costs->fft_point + costs->fft_pass * passes + costs->fft_line / (double)length +
           (length > L1_POINTS ? costs->fft_beyond_l1 : 0);
}

/* Lists the lengths that are worth trying, shortest first. A transform across takes twice its
 * length in pixels. */
static int list_axes(const problem *task, bool is_across, fft_axis *axes)
{
    static const int64_t quarters[] = {32, 36, 40, 45, 48, 50, 54, 60};
    const int64_t side = is_across ? task->template_width : task->template_height;
    const int64_t positions = is_across ? task->width : task->height, halves = 1 + is_across;
    const int64_t multiple = is_across ? task->multiple : 1;
    const int64_t all = pxi_round_up(positions, multiple) + 2 * task->border;
    const int64_t fewest = pxi_min(all, halves * (side / 4 + 3 + 2 * task->border + multiple));
    const int64_t least = pxi_divide_up(side - 1 + fewest, halves);
    const int64_t most =
        pxi_max(least, pxi_min(pxi_divide_up(side - 1 + all, halves), pxi_max(6 * side, 256)));
    int count = 0;
    for (int64_t factor = 1;; factor *= 2) {
        for (size_t i = 0; i < PXI_LENGTH(quarters); i++) {
            const int64_t length = quarters[i] * factor / 4;
            const bool is_awkward = quarters[i] % 4 != 0 && length < LEAST_AWKWARD_LENGTH;
            if (length < least || (length & (task->filter ? 15 : 7)) != 0 || is_awkward)
                continue;
            axes[count++] =
                (fft_axis){length, cut_axis(task, positions, halves * length - side + 1, multiple),
                           point_cost(task->costs, length)};
            if (length >= most || count == MAX_LENGTHS)
                return count;
        }
    }
}

static pxi_plan plan_transforms(const problem *task, const fft_axis *across, const fft_axis *down)
{
    const pxi_costs *costs = task->costs;
    const int planes = task->filter ? 1 : task->templ->pattern.scoring.planes;
    const int has_mask = !task->filter && task->templ->pattern.mask;
    const double inputs = planes + has_mask, outputs = 1 + has_mask * (planes + 1);
    const double points = (double)(across->length * down->length) / (task->filter ? 2 : 1);
    const double bytes = points * 16 * (2 * inputs + has_mask);
    const double transform = points * (across->point_cost + down->point_cost +
                                       (bytes < L2_BYTES   ? 0
                                        : bytes < L3_BYTES ? costs->fft_beyond_l2
                                                           : costs->fft_beyond_l3));
    pxi_plan plan = plan_of_cuts(task, PXI_DENSE_FFT, across->tiles, down->tiles);
    plan.fft_width = across->length;
    plan.fft_height = down->length;
    plan.tile_bytes = points * 16 * (inputs + has_mask);
    plan.has_partial_spectra = !task->filter && plan.tile_bytes > MOST_BYTES_OF_WHOLE_SPECTRA;
    /* Most of a template's rows are zero, and need no transform across. */
    const double template_rows = 0.2 * inputs, template_columns = 0.5 * inputs;
    const double per_tile = plan.has_partial_spectra ? template_columns : 0;
    plan.setup_cost = costs->fft_setup + (template_rows + template_columns - per_tile) * transform;
    plan.transform_cost =
        (per_tile + inputs / (task->filter ? task->filter->templates : 1) + outputs) * transform;
    plan.tile_cost = plan.transform_cost + finishing_cost(task, &plan);
    return plan;
}

/* A tile that one core's cache holds is best left to that core. */
static bool suits_bands(const problem *task, const pxi_plan *plan)
{
    return task->allows_bands && plan->tile_bytes > L2_BYTES &&
           threads_for_tiles(plan, task->threads) > 1;
}

/* A band may need a transform of its own, in another frame, so memory limits their number. */
static pxi_plan with_bands(const problem *task, pxi_plan plan)
{
    plan.bands = threads_for_tiles(&plan, task->threads);
    plan.tile_cost = plan.transform_cost + finishing_cost(task, &plan);
    return plan;
}

static pxi_plan plan_fft(const problem *task)
{
    fft_axis widths[MAX_LENGTHS], heights[MAX_LENGTHS];
    const int width_count = list_axes(task, true, widths);
    const int height_count = list_axes(task, false, heights);
    const int64_t most_points =
        pxi_max(SMALL_GRID_BYTES / (task->filter ? 16 * task->filter->templates : 16),
                MOST_BYTES_PER_PIXEL * task->template_width * task->template_height / 16);
    pxi_plan best = plan_transforms(task, widths, heights);
    double best_cost = elapsed_cost(task, &best);
    for (const fft_axis *down = heights; down < heights + height_count; down++) {
        for (const fft_axis *across = widths;
             across < widths + width_count && across->length * down->length <= most_points;
             across++) {
            /* A longer transform that gives the same tiles is seldom quicker. */
            if ((across > widths + 1 && across[-2].tiles.count == across->tiles.count) ||
                (down > heights + 1 && down[-2].tiles.count == down->tiles.count))
                continue;
            pxi_plan plan = plan_transforms(task, across, down);
            plan = suits_bands(task, &plan) ? faster(task, plan, with_bands(task, plan)) : plan;
            const double cost = elapsed_cost(task, &plan);
            best = cost < best_cost ? plan : best;
            best_cost = cost < best_cost ? cost : best_cost;
        }
    }
    return best;
}

static problem start_problem(const pxh_context *context, const pxh_template *templ,
                             pxh_rect positions)
{
    return (problem){.costs = pxi_costs_of(context->isa),
                     .templ = templ,
                     .direct = PXI_KERNELS(context->isa, direct),
                     .template_width = templ ? templ->width : 0,
                     .template_height = templ ? templ->height : 0,
                     .width = positions.width,
                     .height = positions.height,
                     .tile_side = PXI_ANY_TILE_SIDE,
                     .multiple = 1,
                     .threads = context->threads};
}

pxi_plan pxi_plan_dense(const pxh_context *context, const pxh_template *templ, pxh_rect positions,
                        int64_t border, int64_t tile_side)
{
    problem task = start_problem(context, templ, positions);
    task.border = border;
    task.tile_side = tile_side;
    task.allows_bands = context->threads > 1;
    if (context->engine == PXH_ENGINE_FFT)
        return plan_fft(&task);
    if (context->engine == PXH_ENGINE_DIRECT && suits_direct(templ))
        return plan_direct(&task);
    pxi_plan plan = cut_tiles(&task, PXI_DENSE_ONE_BY_ONE, 64, 16);
    plan.tile_cost =
        (double)(plan.tile_width * plan.tile_height) * pxi_exact_cost(context->isa, templ);
    if (suits_direct(templ))
        plan = faster(&task, plan, plan_direct(&task));
    /* Planning transforms takes a few microseconds, which the smallest calls would notice. */
    const double least_fft_cost = task.costs->fft_setup + 4 * point_cost(task.costs, 64) *
                                                              (double)(task.width * task.height) /
                                                              2;
    return pxi_plan_cost(&plan) < least_fft_cost ? plan : faster(&task, plan, plan_fft(&task));
}

pxi_plan pxi_plan_fft(const pxh_context *context, const pxh_template *templ, pxh_rect positions)
{
    const problem task = start_problem(context, templ, positions);
    return plan_fft(&task);
}

pxi_plan pxi_plan_filter(const pxh_context *context, const pxi_filter_request *request)
{
    problem task = start_problem(context, NULL, request->positions);
    task.filter = request;
    task.template_width = request->width;
    task.template_height = request->height;
    task.multiple = request->multiple;
    return plan_fft(&task);
}

pxh_rect pxi_tile_positions(const pxi_plan *plan, pxh_rect positions, int64_t tile)
{
    return pxi_rect_intersect(positions,
                              pxi_rect(positions.x + tile % plan->columns * plan->tile_width,
                                       positions.y + tile / plan->columns * plan->tile_height,
                                       plan->tile_width, plan->tile_height));
}

void pxi_make_room_for_tiles(pxh_context *context, const pxi_plan *plan)
{
    if (plan->fft_width * plan->fft_height * 16 <= SMALL_GRID_BYTES)
        return;
    pxi_arena_free_unused(&context->scratch);
    for (int i = 0; i < context->workers_used; i++)
        pxi_arena_free_unused(&context->worker_scratch[i]);
    pxi_platform_return_free_memory();
}

pxh_status pxi_run_tiles(pxh_context *context, const pxi_plan *plan, int64_t count, double cost,
                         pxi_job job, void *argument)
{
    const int threads = context->threads;
    context->threads = threads_for_tiles(plan, threads);
    const pxh_status status = pxi_parallel(context, count, cost, job, argument);
    context->threads = threads;
    return status;
}
