/* Searching a tile of offsets for a window. The patch is the window's pixels in the first frame,
 * and the area is all that it meets in the second. */
#include "cpu/motion/kernels/motion.h"
#include "cpu/motion/kernels/tiles.h"
#include "motion/peak.h"

/* Every array of rows has the same pitch, and is padded so that whole vectors can be used. */
typedef struct arrays {
    int64_t pitch, strips;
    float *samples, *sums, *squares, *cross, *variance, *surface;
    float *patch_grid, *area_grid, *fft_work;
} arrays;

static float *take(char *memory, size_t *bytes, int64_t count)
{
    return take_vectors(memory, bytes, pxi_divide_up(count, F32_LANES));
}

/* Gives the size, and points into `memory` unless that is NULL. */
static size_t lay_out(const pxi_search_plan *plan, char *memory, arrays *at)
{
    const pxi_fft_shape *shape = &plan->shape;
    const int64_t rows = pxi_round_up(plan->rows + 2, F32_LANES);
    size_t bytes = 0;
    /* An odd number of vectors, so that a column does not fall in one set of the cache. */
    at->pitch =
        ((pxi_divide_up(plan->columns + plan->pair->window, F32_LANES) + 1) | 1) * F32_LANES;
    at->strips = shape->across.length / F32_LANES;
    at->samples = take(memory, &bytes, at->pitch * shape->down.length);
    at->sums = take(memory, &bytes, 2 * at->pitch);
    at->squares = take(memory, &bytes, 2 * at->pitch);
    at->cross = take(memory, &bytes, at->pitch * F32_LANES);
    at->variance = take(memory, &bytes, at->pitch * rows);
    at->surface = take(memory, &bytes, at->pitch * (rows + 2));
    at->patch_grid = take(memory, &bytes, at->strips * shape->strip_pitch);
    at->area_grid = take(memory, &bytes, at->strips * shape->strip_pitch);
    at->fft_work = take(memory, &bytes, shape->across.length * 2 * F32_LANES);
    return bytes;
}

static size_t workspace_bytes(const pxi_search_plan *plan)
{
    arrays unused;
    return lay_out(plan, NULL, &unused);
}

/* Reads samples less their mean, with zeros for the missing ones and for the padding. Returns the
 * sum of their squares. */
static float read_centred(const pxi_frame *frame, int colour, pxh_rect rect, const arrays *at)
{
    const float pivot =
        pxi_square_pivot(frame, colour, rect.x, rect.y, pxi_min(rect.width, rect.height));
    const int64_t pitch = at->pitch, width = pxi_round_up(rect.width, F32_LANES);
    vf32 sum = {0}, count = {0}, squares = {0};
    read_colour(frame, colour, rect, pivot, at->samples, pitch);
    for (float *row = at->samples; row < at->samples + rect.height * pitch; row += pitch) {
        float *last = row + width - F32_LANES;
        vf32_store(last, vf32_select(lanes_below(rect.width - (width - F32_LANES)), vf32_load(last),
                                     vf32_splat(NAN)));
        for (int64_t x = 0; x < width; x += F32_LANES) {
            sum += pxi_zero_missing(vf32_load(row + x));
            count += pxi_count_present(vf32_load(row + x));
        }
    }
    const float mean = vf32_sum(sum) / vf32_sum(count);
    for (int64_t y = 0; y < pxi_round_up(rect.height, F32_LANES); y++) {
        float *row = at->samples + y * pitch;
        int64_t x = 0;
        for (; x < width && y < rect.height; x += F32_LANES) {
            const vf32 centred = pxi_zero_missing(vf32_load(row + x) - mean);
            vf32_store(row + x, centred);
            squares = vf32_fma(centred, centred, squares);
        }
        memset(row + x, 0, (size_t)(pitch - x) * sizeof *row);
    }
    return vf32_sum(squares);
}

static void transform_rows(const pxi_search_plan *plan, const arrays *at, int64_t width,
                           int64_t height, float *grid)
{
    for (int64_t y = 0; y < height; y += F32_LANES) {
        const pxi_fft_rows rows = {at->samples + y * at->pitch, at->pitch, width};
        plan->fft->forward_rows(&plan->shape, &rows, grid, y, at->fft_work);
    }
}

/* The sums of runs of `length` values, by doubling. `spare` has room for `count` + `length`. */
static void sum_runs(const float *values, int64_t length, int64_t count, float *spare, float *sums)
{
    memset(sums, 0, (size_t)pxi_round_up(count, F32_LANES) * sizeof *sums);
    for (int64_t run = 1, done = 0; done < length; run *= 2, values = spare) {
        for (int64_t x = 0; x < count && (length & run); x += F32_LANES)
            vf32_store(sums + x, vf32_load(sums + x) + vf32_load(values + x + done));
        done += length & run;
        for (int64_t x = 0; x < count + length - 2 * run && done < length; x += F32_LANES)
            vf32_store(spare + x, vf32_load(values + x) + vf32_load(values + x + run));
    }
}

/* Adds each window's sum of squares about its mean. */
static void add_variances(const arrays *at, const pxi_search_tile *tile, int64_t window)
{
    const int64_t pitch = at->pitch, width = tile->columns + window - 1;
    const float per_pixel = 1 / ((float)window * (float)window);
    memset(at->sums, 0, (size_t)pitch * sizeof *at->sums);
    memset(at->squares, 0, (size_t)pitch * sizeof *at->squares);
    for (int64_t y = 1 - window; y < tile->rows; y++) {
        for (int64_t x = 0; x < width; x += F32_LANES) {
            const vf32 in = vf32_load(at->samples + (y + window - 1) * pitch + x);
            const vf32 out = y > 0 ? vf32_load(at->samples + (y - 1) * pitch + x) : vf32_splat(0);
            vf32_store(at->sums + x, vf32_load(at->sums + x) + (in - out));
            vf32_store(at->squares + x, vf32_fma(in - out, in + out, vf32_load(at->squares + x)));
        }
        if (y < 0)
            continue;
        sum_runs(at->sums, window, tile->columns, at->cross, at->sums + pitch);
        sum_runs(at->squares, window, tile->columns, at->cross, at->squares + pitch);
        for (int64_t x = 0; x < tile->columns; x += F32_LANES) {
            const vf32 sum = vf32_load(at->sums + pitch + x);
            float *variance = at->variance + y * pitch + x;
            vf32_store(variance, vf32_load(variance) + vf32_load(at->squares + pitch + x) -
                                     sum * sum * per_pixel);
        }
    }
}

/* Adds the correlation of the two grids, whose rows have been transformed, to the surface. */
static void add_covariances(const pxi_search_plan *plan, const arrays *at,
                            const pxi_search_tile *tile, float *surface)
{
    const pxi_fft_shape *shape = &plan->shape;
    const int64_t window = plan->pair->window, pitch = at->pitch;
    const float unscaling = 1 / ((float)shape->across.length * (float)shape->down.length);
    for (int64_t strip = 0; strip < at->strips; strip++) {
        float *patch = at->patch_grid + strip * shape->strip_pitch;
        float *area = at->area_grid + strip * shape->strip_pitch;
        plan->fft->forward_strip(&shape->down, window, patch, NULL);
        plan->fft->forward_strip(&shape->down, window + tile->rows - 1, area, NULL);
        plan->fft->inverse_strip(&shape->down, area, patch, area);
    }
    for (int64_t first = 0; first < tile->rows; first += F32_LANES) {
        const pxi_fft_rows rows = {at->cross, pitch, tile->columns};
        plan->fft->inverse_rows(shape, at->area_grid, first, false, &rows, at->fft_work);
        for (int64_t y = first; y < pxi_min(first + F32_LANES, tile->rows); y++)
            for (int64_t x = 0; x < tile->columns; x += F32_LANES)
                vf32_store(surface + y * pitch + x,
                           vf32_fma(vf32_load(at->cross + (y - first) * pitch + x),
                                    vf32_splat(unscaling), vf32_load(surface + y * pitch + x)));
    }
}

static pxi_peaks find_peaks(const float *surface, int64_t pitch, const pxi_search_tile *tile)
{
    /* A parabola seldom lifts a peak by more than this, so lower samples need no closer look. */
    const float most_lift = 1.5F;
    pxi_peaks peaks = pxi_no_peaks();
    for (int32_t y = 0; y < tile->rows; y++)
        for (int32_t x = 0; x < tile->columns; x += F32_LANES) {
            const float *scores = surface + y * pitch + x;
            const vi32 is_high = vf32_load(scores) * most_lift > peaks.rival;
            uint32_t lanes =
                vi32_bits(is_high) ? vi32_bits(is_high & pxi_is_local_maximum(scores, pitch)) : 0;
            for (; lanes; lanes &= lanes - 1) {
                const int lane = __builtin_ctz(lanes);
                if (pxi_tile_owns(tile, x + lane, y))
                    peaks =
                        pxi_merge_peaks(peaks, pxi_peak_at(scores + lane, pitch,
                                                           tile->left + x + lane, tile->top + y));
            }
        }
    return peaks;
}

static pxi_peaks search(const pxi_search_plan *plan, const pxi_search_tile *tile, void *workspace)
{
    const pxi_pair *pair = plan->pair;
    const int64_t window = pair->window;
    const pxh_rect patch = {tile->x, tile->y, window, window};
    const pxh_rect area = {patch.x + tile->left, patch.y + tile->top, window + tile->columns - 1,
                           window + tile->rows - 1};
    arrays at;
    lay_out(plan, workspace, &at);
    float *surface = at.surface + 2 * at.pitch, patch_variance = 0, area_variance = 0;
    memset(surface, 0, (size_t)(tile->rows * at.pitch) * sizeof *surface);
    memset(at.variance, 0, (size_t)(tile->rows * at.pitch) * sizeof *at.variance);
    for (int colour = 0; colour < pair->before.source.image.channels; colour++) {
        const float variance = read_centred(&pair->before, colour, patch, &at);
        if (variance == 0)
            continue;
        patch_variance += variance;
        transform_rows(plan, &at, window, window, at.patch_grid);
        area_variance += read_centred(&pair->after, colour, area, &at);
        transform_rows(plan, &at, area.width, area.height, at.area_grid);
        add_variances(&at, tile, window);
        add_covariances(plan, &at, tile, surface);
    }
    if (patch_variance == 0 || area_variance == 0)
        return pxi_no_peaks();
    const float least = pxi_least_variance(area_variance, window, area);
    for (int64_t y = -2; y <= tile->rows; y++) {
        const int64_t columns = y >= 0 && y < tile->rows ? tile->columns : 0;
        float *row = surface + y * at.pitch;
        int64_t x = 0;
        for (; x < columns; x += F32_LANES) {
            const vf32 score =
                pxi_offset_score(vf32_load(row + x), vf32_load(at.variance + y * at.pitch + x),
                                 least, patch_variance);
            vf32_store(row + x,
                       vf32_select(lanes_below(columns - x), score, vf32_splat(PXI_UNSCORED)));
        }
        for (; x < at.pitch; x += F32_LANES)
            vf32_store(row + x, vf32_splat(PXI_UNSCORED));
    }
    return find_peaks(surface, at.pitch, tile);
}

const pxi_window_search_kernels PXI_KERNEL_TABLE(window_search) = {workspace_bytes, search};
