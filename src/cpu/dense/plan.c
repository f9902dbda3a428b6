#include "cpu/dense/plan.h"

#include "cpu/dense/kernels/direct.h"
#include "cpu/dense/kernels/grey.h"

static const struct {
    double vector, byte_dot;
} slowdowns[] = {
    [PXI_ISA_PORTABLE] = {3.6, 24},
    [PXI_ISA_AVX2] = {1.6, 4},
    [PXI_ISA_AVX512] = {1, 1},
    [PXI_ISA_NEON] = {3, 3},
};

enum { DIRECT_TILE_WIDTH = 512, DIRECT_TILE_HEIGHT = 128, MAX_LENGTHS = 40 };

/* Lengths with many odd factors pay only where memory sets the pace. */
enum { LEAST_AWKWARD_LENGTH = 700 };

/* Threads share only the set-up beyond this. */
enum { SERIAL_SETUP_TIME = 60000 };

typedef struct problem {
    const pxh_template *templ;
    pxi_isa isa;
    int64_t width, height, border, tile_side, threads;
    int64_t rough_multiple; /* of a rough pass's tile sides; 0 for a dense engine */
    double image_share;     /* of the work on the image, which templates may have in common */
} problem;

double pxi_vector_slowdown(pxi_isa isa)
{
    return slowdowns[isa].vector;
}

double pxi_exact_cost(pxi_isa isa, const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const double rows = (double)templ->height, samples = (double)(templ->width * templ->channels);
    if (templ->pattern.pixels.type == PXH_UINT8 && templ->channels == scoring->planes)
        return 30 + rows * (samples + 32) * (2 + scoring->planes) * 0.003 * slowdowns[isa].byte_dot;
    const double reading = templ->channels > 1 ? 0.3 : 0;
    const double summing = (templ->pattern.pixels.type == PXH_FLOAT64 ? 0.2
                            : scoring->is_float                       ? 0.12
                                                                      : 0.07) *
                           slowdowns[isa].vector;
    return 100 + rows * (samples + 8) * (reading + summing);
}

bool pxi_suits_short_cut(const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    return templ->pattern.pixels.type == PXH_UINT8 && pxi_is_correlation(scoring->method) &&
           templ->channels == 1 && !templ->pattern.mask && !scoring->is_glyph &&
           scoring->variance > 0 && scoring->pixels <= PXI_GREY_MAX_AREA;
}

/* Window sums and estimates. */
static double finishing_time(const problem *task, int64_t width, int64_t height)
{
    const pxh_template *templ = task->templ;
    if (task->rough_multiple)
        return (double)((width + templ->width) * (2 * height + templ->height)) *
               (0.06 + (0.07 + 0.035 * (double)templ->channels) * task->image_share) *
               slowdowns[task->isa].vector;
    const double planes = templ->pattern.scoring.planes;
    const double sliding = templ->pattern.mask ? 0
                                               : (double)(width + templ->width + 40) *
                                                     (double)(2 * height + templ->height) * 0.05;
    return 500 + (sliding * planes + (double)(width * height) * (0.16 + 0.08 * planes)) *
                     slowdowns[task->isa].vector * (pxi_suits_short_cut(templ) ? 0.5 : 1);
}

static int64_t count_tiles(const problem *task, int64_t positions, int64_t most)
{
    const int64_t multiple = pxi_max(1, task->rough_multiple);
    return most >= positions
               ? 1
               : pxi_divide_up(positions, (most - 2 * task->border) / multiple * multiple);
}

/* The fewest equal tiles that, with their border, fit within the size. */
static pxi_plan cut_tiles(const problem *task, pxi_dense_engine engine, int64_t width,
                          int64_t height)
{
    pxi_plan plan = {.engine = engine};
    width = pxi_min(width, task->tile_side + task->tile_side / 4);
    height = pxi_min(height, task->tile_side + task->tile_side / 4);
    const int64_t multiple = pxi_max(1, task->rough_multiple);
    plan.columns = count_tiles(task, task->width, width);
    plan.rows = count_tiles(task, task->height, height);
    plan.tile_width = pxi_round_up(pxi_divide_up(task->width, plan.columns), multiple);
    plan.tile_height = pxi_round_up(pxi_divide_up(task->height, plan.rows), multiple);
    return plan;
}

static double elapsed_time(const problem *task, const pxi_plan *plan)
{
    const int64_t rounds = pxi_divide_up(plan->columns * plan->rows, task->threads);
    const double shared_setup = fmax(0, plan->setup_cost - SERIAL_SETUP_TIME);
    return plan->setup_cost - shared_setup + shared_setup / (double)task->threads +
           (double)rounds * plan->tile_cost;
}

static pxi_plan plan_one_by_one(const problem *task)
{
    pxi_plan plan = cut_tiles(task, PXI_DENSE_ONE_BY_ONE, 64, 16);
    plan.tile_cost =
        (double)(plan.tile_width * plan.tile_height) * pxi_exact_cost(task->isa, task->templ);
    return plan;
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
    if (plan.columns > 1) /* whole vectors, but for the last tile */
        plan.tile_width =
            pxi_round_up(plan.tile_width + 2 * task->border, PXI_DIRECT_COLUMNS) - 2 * task->border;
    plan.columns = pxi_divide_up(task->width, plan.tile_width);

    const int64_t terms =
        templ->pattern.mask ? 2 * templ->channels + pxi_square_digits(templ) : templ->channels;
    const int64_t area = pxi_round_up(plan.tile_width, PXI_DIRECT_COLUMNS) *
                         pxi_round_up(plan.tile_height, PXI_DIRECT_ROWS);
    const double products = (double)((pxi_round_up(templ->width, 4) + 2) * (templ->height + 1));
    plan.tile_cost =
        (double)(terms * area) * (0.1 + products * 0.0021 * slowdowns[task->isa].byte_dot) +
        finishing_time(task, plan.tile_width, plan.tile_height);
    return plan;
}

/* Transform lengths worth trying for `positions` of a template's `side`. */
static int list_lengths(const problem *task, int64_t side, int64_t positions, int64_t *lengths)
{
    static const int64_t quarters[] = {32, 36, 40, 45, 48, 50, 54, 60};
    const int64_t least =
        side - 1 + pxi_min(positions, side / 4 + 4 + 2 * task->border + task->rough_multiple);
    const int64_t most = pxi_max(least, pxi_min(side - 1 + positions, pxi_max(6 * side, 256)));
    int count = 0;
    for (int64_t factor = 1;; factor *= 2) {
        for (size_t i = 0; i < PXI_LENGTH(quarters); i++) {
            const int64_t length = quarters[i] * factor / 4;
            const bool is_awkward = quarters[i] % 4 != 0 && length < LEAST_AWKWARD_LENGTH;
            if (length < least || length % (task->rough_multiple ? 16 : 8) != 0 || is_awkward)
                continue;
            lengths[count++] = length;
            if (length >= most || count == MAX_LENGTHS)
                return count;
        }
    }
}

/* Of one point, along one axis. */
static double transform_time(int64_t length)
{
    const int64_t odd = length >> __builtin_ctzll((uint64_t)length);
    const int passes =
        (__builtin_ctzll((uint64_t)length) + 2) / 3 + (odd > 1) + (odd > 5) + (odd > 25);
    return 0.25 + 0.09 * passes + (length > 320 ? 0.08 : 0) + 3 / (double)length;
}

static double memory_time(double bytes)
{
    return bytes < 0.8e6 ? 0 : bytes < 8e6 ? 0.2 : 0.5;
}

static pxi_plan plan_fft(const problem *task)
{
    const pxh_template *templ = task->templ;
    const int planes = templ->pattern.scoring.planes;
    const int has_mask = templ->pattern.mask != NULL;
    const double precision = task->rough_multiple ? 0.5 : 1;
    const double inputs = planes + has_mask, outputs = 1 + has_mask * (planes + 1);
    int64_t widths[MAX_LENGTHS], heights[MAX_LENGTHS];
    const int width_count = list_lengths(task, templ->width, pxi_divide_up(task->width, 2), widths);
    const int height_count = list_lengths(task, templ->height, task->height, heights);

    pxi_plan best = {.tile_cost = INFINITY, .columns = 1, .rows = 1};
    double best_time = INFINITY;
    for (int i = 0; i < width_count * height_count; i++) {
        const int64_t width = widths[i % width_count], height = heights[i / width_count];
        const double points = (double)(width * height) * precision;
        const double transform = points * ((transform_time(width) + transform_time(height)) *
                                               slowdowns[task->isa].vector +
                                           memory_time(points * 16 * (2 * inputs + has_mask)));
        pxi_plan plan = cut_tiles(task, PXI_DENSE_FFT, 2 * (width - templ->width + 1),
                                  height - templ->height + 1);
        plan.fft_width = width;
        plan.fft_height = height;
        plan.setup_cost = 20000 + 0.7 * inputs * transform;
        plan.tile_cost = (inputs * task->image_share + outputs) * transform +
                         finishing_time(task, plan.tile_width, plan.tile_height);
        if (elapsed_time(task, &plan) < best_time) {
            best = plan;
            best_time = elapsed_time(task, &plan);
        }
    }
    return best;
}

static pxi_plan faster(const problem *task, pxi_plan a, pxi_plan b)
{
    return elapsed_time(task, &b) < elapsed_time(task, &a) ? b : a;
}

pxi_plan pxi_plan_dense(const pxh_context *context, const pxh_template *templ, pxh_rect positions,
                        int64_t border, int64_t tile_side)
{
    const problem task = {templ,  context->isa, positions.width,  positions.height,
                          border, tile_side,    context->threads, 0,
                          1};
    if (context->engine == PXH_ENGINE_FFT)
        return plan_fft(&task);
    if (context->engine == PXH_ENGINE_DIRECT && suits_direct(templ))
        return plan_direct(&task);
    pxi_plan plan = plan_one_by_one(&task);
    if (suits_direct(templ))
        plan = faster(&task, plan, plan_direct(&task));
    const double least_fft_time =
        15000 + 1.8 * slowdowns[task.isa].vector * (double)(task.width * task.height);
    return pxi_plan_cost(&plan) < least_fft_time ? plan : faster(&task, plan, plan_fft(&task));
}

pxi_plan pxi_plan_fft(const pxh_context *context, const pxh_template *templ, pxh_rect positions)
{
    const problem task = {templ, context->isa,      positions.width,  positions.height,
                          0,     PXI_ANY_TILE_SIDE, context->threads, 0,
                          1};
    return plan_fft(&task);
}

pxi_plan pxi_plan_rough(const pxh_context *context, const pxi_rough_request *request)
{
    const pxh_template largest = {.width = request->width,
                                  .height = request->height,
                                  .channels = request->channels,
                                  .pattern.scoring.planes = 1};
    const problem task = {
        &largest,          context->isa,     request->positions.width, request->positions.height, 0,
        PXI_ANY_TILE_SIDE, context->threads, request->multiple,        1.0 / request->templates};
    return plan_fft(&task);
}

pxh_rect pxi_tile_positions(const pxi_plan *plan, pxh_rect positions, int64_t tile)
{
    return pxi_rect_intersect(positions,
                              pxi_rect(positions.x + tile % plan->columns * plan->tile_width,
                                       positions.y + tile / plan->columns * plan->tile_height,
                                       plan->tile_width, plan->tile_height));
}
