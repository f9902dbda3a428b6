/* Windows that repeat others. No bound rejects a tie, and a blank or dithered frame is all ties.
 * But a window with the very pixels of an earlier one comes after it, so it is never the best. */
#include "cpu/prune/stages.h"

/* A few open windows are compared with their neighbours, to find a shift that many repeat. */
enum { SAMPLES = 16, MOST_PASSES = 3 };

enum { ROWS_PER_JOB = 256 };

/* The stage may cost this share of finishing without it. */
#define MOST_SHARE 0.5

/* The first byte in [from, to) at which two rows differ, or `to`. */
static int64_t first_difference(const char *a, const char *b, int64_t from, int64_t to)
{
    while (from + 32 <= to && memcmp(a + from, b + from, 32) == 0)
        from += 32;
    while (from < to && a[from] == b[from])
        from++;
    return from;
}

/* The last such byte, or from - 1. */
static int64_t last_difference(const char *a, const char *b, int64_t from, int64_t to)
{
    while (to - 8 >= from && memcmp(a + to - 8, b + to - 8, 8) == 0)
        to -= 8;
    while (to > from && a[to - 1] == b[to - 1])
        to--;
    return to - 1;
}

/* Clears the bits of the runs of `width` pixels in row `a` that equal those in row `b`. */
static void clear_equal_runs(const pxh_image *pixels, const char *a, const char *b, int64_t count,
                             int64_t width, uint16_t *bits)
{
    const int64_t stride = pixels->pixel_stride, run = pxi_bytes_spanned(pixels, width);
    const int64_t end = pxi_bytes_spanned(pixels, count + width - 1);
    for (int64_t x = 0; x < count;) {
        int64_t unequal = last_difference(a, b, x * stride, x * stride + run);
        if (unequal < x * stride) {
            unequal = first_difference(a, b, x * stride + run, end);
            pxi_clear_bits(bits, x, (unequal - run) / stride + 1);
        }
        x = unequal / stride + 1;
    }
}

/* Sets a bit for each window at `corners` that differs from the one a shift away. A window has the
 * width and height of `size`. The rows of bits start at the first corner. */
static pxh_status mark_differences(const pxh_image *pixels, pxh_rect corners, pxh_rect size,
                                   pxi_shift by, pxi_arena *scratch, uint16_t **marks)
{
    const int64_t pitch = pxi_divide_up(corners.width, PXI_SPAN);
    const int64_t rows = corners.height + size.height - 1;
    uint16_t *bits = NULL;
    PXI_TAKE(bits, scratch, rows * pitch);
    *marks = memset(bits, 0xFF, sizeof *bits * (size_t)(rows * pitch));
    for (int64_t y = 0; y < rows; y++)
        clear_equal_runs(pixels, pxi_pixel_at(pixels, corners.x, corners.y + y),
                         pxi_pixel_at(pixels, corners.x + by.x, corners.y + y + by.y),
                         corners.width, size.width, bits + y * pitch);
    /* Each row takes in those below it, up to twice as many at each step. */
    for (int64_t covered = 1; covered < size.height;) {
        const int64_t step = pxi_min(covered, size.height - covered);
        covered += step;
        PXI_INDEPENDENT
        for (int64_t i = 0; i < (rows - covered + 1) * pitch; i++)
            bits[i] |= bits[i + step * pitch];
    }
    return PXH_OK;
}

pxh_status pxi_close_flat_windows(const pxi_open_set *open, pxh_rect groups,
                                  const pxh_image *pixels, int64_t width, int64_t height,
                                  pxi_arena *scratch)
{
    if (width < 2 || height < 2)
        return PXH_OK;
    /* A window is flat if each row equals the next, and its first row is of one value. */
    const pxh_rect corners = {0, 0, groups.width, groups.height};
    const int64_t pitch = pxi_divide_up(groups.width, PXI_SPAN);
    uint16_t *down = NULL, *across = NULL;
    PXI_TRY(mark_differences(pixels, corners, pxi_rect(0, 0, width, height - 1), (pxi_shift){0, 1},
                             scratch, &down));
    PXI_TRY(mark_differences(pixels, corners, pxi_rect(0, 0, width - 1, 1), (pxi_shift){1, 0},
                             scratch, &across));
    for (int64_t y = 0; y < groups.height; y++)
        for (int64_t i = 0; i < pitch; i++)
            pxi_span_at(open, groups.x, groups.y + y)[i] &=
                down[y * pitch + i] | across[y * pitch + i];
    return PXH_OK;
}

/* The positions whose window, a shift away, is one that this search reports. */
static pxh_rect positions_with_twins(const pxi_search_state *state, pxi_shift by)
{
    pxh_rect wanted = state->collector.search->wanted;
    wanted.x -= by.x;
    wanted.y -= by.y;
    return pxi_rect_intersect(wanted, pxi_rect(0, 0, state->open.width, state->open.height));
}

static bool window_repeats(const pxi_search_state *state, int64_t x, int64_t y, pxi_shift by)
{
    return pxi_rect_contains(positions_with_twins(state, by), x, y) &&
           pxi_area_repeats(&state->exact.image, pxi_footprint(pxi_rect(x, y, 1, 1), state->templ),
                            by);
}

/* The shift that most of a sample of the open windows repeat, or NULL if too few repeat any. */
static const pxi_shift *choose_shift(const pxi_search_state *state)
{
    const int64_t side = state->open.side;
    pxh_rect picks[SAMPLES];
    int votes[PXI_SHIFTS] = {0};
    size_t best = 0;
    pxi_sample_open(&state->open, SAMPLES, picks);
    for (const pxh_rect *pick = picks; pick < picks + SAMPLES; pick++) {
        size_t i = 0;
        while (i < PXI_SHIFTS &&
               !window_repeats(state, pick->x * side, pick->y * side, pxi_shifts[i]))
            i++;
        if (i < PXI_SHIFTS && ++votes[i] > votes[best])
            best = i;
    }
    /* While most is open, the filters may yet reject the repeats for less. */
    const bool is_mostly_open =
        2 * pxi_open_positions(&state->open) > state->open.width * state->open.height;
    return votes[best] >= SAMPLES / (is_mostly_open ? 2 : 8) ? &pxi_shifts[best] : NULL;
}

static double pass_cost(const pxi_search_state *state)
{
    const pxh_rect area = pxi_footprint(pxi_open_box(&state->open, 1), state->templ);
    return state->costs->repeat_byte *
           (double)(area.width * area.height * state->exact.image.pixel_stride);
}

static bool pass_may_pay(const pxi_search_state *state)
{
    /* Ties cost their exact scores, whatever else is tried first. */
    return pass_cost(state) + state->costs->pruning_setup <
           MOST_SHARE * pxi_finishing_cost(state, state->exact_cost, INFINITY);
}

pxh_status pxi_predict_repeats(pxi_search_state *state, int32_t side, double *cost)
{
    (void)side;
    if (pxi_wants_only_best(state->collector.search) && pass_may_pay(state) && choose_shift(state))
        *cost = pass_cost(state);
    return PXH_OK;
}

typedef struct repeats_task {
    const pxi_search_state *state;
    pxi_shift by;
    pxh_rect positions;
} repeats_task;

static pxh_status close_repeats(void *argument, int64_t job, const pxi_worker *worker)
{
    const repeats_task *task = argument;
    const pxi_search_state *state = task->state;
    const pxh_rect all = task->positions;
    const pxh_rect rows = pxi_rect_intersect(
        all, pxi_rect(all.x, all.y + job * ROWS_PER_JOB, all.width, ROWS_PER_JOB));
    const int64_t pitch = pxi_divide_up(rows.width, PXI_SPAN), lead = rows.x % PXI_SPAN;
    uint16_t *differs = NULL;
    PXI_TRY(mark_differences(&state->exact.image, rows,
                             pxi_rect(0, 0, state->templ->width, state->templ->height), task->by,
                             worker->scratch, &differs));
    for (int64_t y = 0; y < rows.height; y++) {
        uint16_t *spans = pxi_span_at(&state->open, rows.x, rows.y + y);
        for (int64_t i = 0; i < pitch; i++) {
            const uint32_t repeats = (uint32_t)(uint16_t)~differs[y * pitch + i] << lead;
            spans[i] &= (uint16_t)~repeats;
            if (repeats >> PXI_SPAN)
                spans[i + 1] &= (uint16_t) ~(repeats >> PXI_SPAN);
        }
    }
    return PXH_OK;
}

pxh_status pxi_run_repeats(pxi_search_state *state)
{
    pxi_split_groups(&state->open, 1);
    for (int pass = 0; pass < MOST_PASSES && pass_may_pay(state); pass++) {
        const pxi_shift *by = choose_shift(state);
        if (!by)
            break;
        repeats_task task = {state, *by,
                             pxi_rect_intersect(state->open.box, positions_with_twins(state, *by))};
        PXI_TRY(pxi_parallel(state->context, pxi_divide_up(task.positions.height, ROWS_PER_JOB),
                             pass_cost(state), close_repeats, &task));
        pxi_recount_open(&state->open);
    }
    return PXH_OK;
}
