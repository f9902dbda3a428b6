/* The kernels of planes.h. They are plain loops, which the compiler turns into vectors. */
#include "copies/kernels/planes.h"

/* The window is tried at every quarter of a cell across and every half down, because text is laid
 * out to fractions of a pixel along its line. */
enum { PHASES_X = 4, PHASES_Y = 2, TAPS = 6, TAPS_BEFORE = 2 };

/* A neighbourhood is three blocks each way, the middle one counting double. That is about a letter.
 */
enum { BLOCK = 4 };

/* The least blur, as a variance in cells, under which a line one pixel wide looks the same wherever
 * it falls between pixels. */
#define BLUR 0.6F

/* A plane that comes with up to this much blur gets that much less. */
#define SPARED_BLUR 0.15F

/* Cells within `stride` of either end keep their values. */
static void filter_binomial(const float *restrict from, int32_t size, int32_t stride,
                            float *restrict to)
{
    memcpy(to, from, sizeof *to * (size_t)stride);
    for (int32_t i = stride; i < size - stride; i++)
        to[i] = 0.25F * (from[i - stride] + from[i + stride]) + 0.5F * from[i];
    memcpy(to + size - stride, from + size - stride, sizeof *to * (size_t)stride);
}

static void blur(const pxi_raster *raster, const float *from, int passes, float *work, float *to)
{
    for (int pass = 0; pass < passes; pass++) {
        filter_binomial(pass ? to : from, raster->size, 1 << pass, work);
        filter_binomial(work, raster->size, raster->pitch << pass, to);
    }
}

static pxi_plane_sums sum(const pxi_raster *raster, const float *weights, const float *a,
                          const float *b)
{
    enum { SUMS = 6, RUN = 64 * PXI_RASTER_LANES };
    double totals[SUMS] = {0};
    const int32_t end = (PXI_RASTER_MARGIN + raster->height) * raster->pitch;
    for (int32_t run = PXI_RASTER_MARGIN * raster->pitch; run < end; run += RUN) {
        float lanes[SUMS][PXI_RASTER_LANES] = {{0}};
        for (int64_t at = run; at < pxi_min(run + RUN, end); at += PXI_RASTER_LANES) {
            _Pragma("GCC unroll 1") for (int i = 0; i < PXI_RASTER_LANES; i++)
            {
                const float weight = weights[at + i], first = a[at + i], second = b[at + i];
                lanes[0][i] += weight;
                lanes[1][i] += weight * first;
                lanes[2][i] += weight * second;
                lanes[3][i] += weight * first * first;
                lanes[4][i] += weight * first * second;
                lanes[5][i] += weight * second * second;
            }
        }
        for (int i = 0; i < PXI_RASTER_LANES; i++)
            for (int which = 0; which < SUMS; which++)
                totals[which] += lanes[which][i];
    }
    return (pxi_plane_sums){totals[0], totals[1], totals[2], totals[3], totals[4], totals[5]};
}

/* Floats that are not negative order as their bits do. */
PXI_INLINE int32_t bits_of(float value)
{
    int32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static pxi_worst find_worst(const pxi_raster *raster, const float *values)
{
    const int32_t first = pxi_cell(raster, 0, 0), end = pxi_cell(raster, 0, raster->height);
    int32_t greatest = 0, cell = end;
    for (int32_t i = first; i < end; i++)
        greatest = bits_of(values[i]) > greatest ? bits_of(values[i]) : greatest;
    for (int32_t i = first; i < end; i++) {
        const int32_t place = bits_of(values[i]) == greatest ? i : end;
        cell = place < cell ? place : cell;
    }
    return greatest > 0 ? (pxi_worst){values[cell], cell} : (pxi_worst){0, first};
}

typedef struct filter {
    float taps[TAPS];
} filter;

/* A Gaussian centred `phase` of a cell onwards. Its exponential is a power, so that its bits do not
 * depend on the C library. */
static filter make_gaussian(float variance, float phase)
{
    filter made;
    float total = 0;
    for (int i = 0; i < TAPS; i++) {
        const float distance = (float)(i - TAPS_BEFORE) - phase;
        float tap = 1 - distance * distance / (2 * 64 * variance);
        for (int squarings = 0; squarings < 6; squarings++)
            tap *= tap;
        total += made.taps[i] = tap;
    }
    for (int i = 0; i < TAPS; i++)
        made.taps[i] /= total;
    return made;
}

static void apply_filter(filter by, const float *restrict from, int32_t stride, int32_t first,
                         int32_t end, float *restrict to)
{
    for (int64_t i = first; i < end; i++) {
        float total = by.taps[0] * from[i - TAPS_BEFORE * stride];
        for (int64_t tap = 1; tap < TAPS; tap++)
            total += by.taps[tap] * from[i + (tap - TAPS_BEFORE) * stride];
        to[i] = total;
    }
}

/* Blurs the raster's rows, and those that whole blocks and a shift reach, into one plane for each
 * phase. */
static void blur_phases(const pxi_raster *raster, const float *from, float variance, int phases_x,
                        int phases_y, float *work, float *planes)
{
    const int32_t first = pxi_cell(raster, -PXI_RASTER_MARGIN, -1);
    const int32_t end =
        pxi_cell(raster, -PXI_RASTER_MARGIN, (int32_t)pxi_round_up(raster->height, BLOCK) + 1);
    for (int y = 0; y < phases_y; y++) {
        apply_filter(make_gaussian(variance, (float)y / PHASES_Y), from, raster->pitch,
                     first - PXI_RASTER_LANES, end + PXI_RASTER_LANES, work);
        for (int x = 0; x < phases_x; x++)
            apply_filter(make_gaussian(variance, (float)x / PHASES_X), work, 1,
                         first - PXI_RASTER_MARGIN, end + PXI_RASTER_MARGIN,
                         planes + (int64_t)(y * phases_x + x) * raster->size);
    }
}

/* For each column of each row of blocks, the squared differences summed over the neighbourhood.
 * `sums` and `spare` have a zeroed row of blocks before them and after. */
static void sum_neighbourhoods(const pxi_raster *raster, const float *restrict templ,
                               const float *restrict window, int32_t count, float *restrict spare,
                               float *restrict sums)
{
    const int64_t pitch = raster->pitch;
    for (int64_t row = 0; row < count; row += pitch) {
        const float *a = templ + BLOCK * row, *b = window + BLOCK * row;
        for (int64_t x = 0; x < pitch; x++) {
            float total = 0;
            for (int64_t y = 0; y < BLOCK; y++) {
                const float apart = b[y * pitch + x] - a[y * pitch + x];
                total = y ? total + apart * apart : apart * apart;
            }
            sums[row + x] = total;
        }
    }
    for (int64_t i = 0; i < count; i++)
        spare[i] = sums[i - pitch] + sums[i + pitch] + (sums[i] + sums[i]);
    for (int64_t i = 0; i < count; i++)
        sums[i] = (spare[i - 2] + spare[i - 1]) + (spare[i] + spare[i + 1]);
}

static void keep_least(const float *restrict sums, int32_t count, int32_t shift,
                       float *restrict least, int32_t *restrict shifts)
{
    for (int64_t i = 0; i < count; i++) {
        const float total = sums[i - BLOCK] + sums[i + BLOCK] + (sums[i] + sums[i]);
        shifts[i] = total < least[i] ? shift : shifts[i];
        least[i] = total < least[i] ? total : least[i];
    }
}

/* Shifts are numbered in rows, from a cell to the left and a cell up. */
enum { SHIFTS_X = 2 * PHASES_X + 1, SHIFTS_Y = 2 * PHASES_Y + 1, SHIFT_PITCH = 16 };

typedef struct alignment {
    const pxi_raster *raster;
    const float *templ, *windows;
    const int32_t *shifts;                   /* for each column of each row of blocks */
    int32_t offsets[SHIFTS_Y * SHIFT_PITCH]; /* from a cell to its place in `windows` */
} alignment;

static void keep_greater_residual(const alignment *aligned, int32_t cell, int32_t first,
                                  int32_t second, float *residuals)
{
    const int32_t between = (first % SHIFT_PITCH + second % SHIFT_PITCH) / 2 +
                            (first / SHIFT_PITCH + second / SHIFT_PITCH) / 2 * SHIFT_PITCH;
    const float residual =
        aligned->windows[cell + aligned->offsets[between]] - aligned->templ[cell];
    residuals[cell] = fabsf(residual) > fabsf(residuals[cell]) ? residual : residuals[cell];
}

/* The neighbourhoods on either side of a surplus hairline each move away from it, and so leave it
 * out. Where two move apart by a cell or more, what lies between them is therefore compared too. */
static void compare_gaps(const alignment *aligned, float *residuals)
{
    const pxi_raster *raster = aligned->raster;
    for (int32_t y = 0; y < raster->height; y += BLOCK) {
        const int32_t *chosen = aligned->shifts + y / BLOCK * raster->pitch + PXI_RASTER_MARGIN;
        const int32_t rows = (int32_t)pxi_min(BLOCK, raster->height - y);
        for (int32_t x = 0; x < raster->width; x++) {
            const int32_t own = chosen[x], left = chosen[x - (x > 0)];
            const int32_t above = y > 0 ? chosen[x - raster->pitch] : own;
            if (own % SHIFT_PITCH - left % SHIFT_PITCH >= PHASES_X)
                for (int32_t i = 0; i < 2 * rows; i++)
                    keep_greater_residual(aligned, pxi_cell(raster, x - i % 2, y + i / 2), left,
                                          own, residuals);
            if (own / SHIFT_PITCH - above / SHIFT_PITCH >= PHASES_Y)
                for (int32_t i = 0; i < 2; i++)
                    keep_greater_residual(aligned, pxi_cell(raster, x, y - i), above, own,
                                          residuals);
        }
    }
}

static void align(const pxi_raster *raster, const pxi_plane_pair *pair, float *work,
                  float *residuals)
{
    const int64_t size = raster->size, pitch = raster->pitch;
    float *templ = work, *windows = work + size, *rest = windows + PHASES_X * PHASES_Y * size;
    const float whole =
        BLUR + fmaxf(1.0F / 12, fmaxf(pair->templ_blur, pair->window_blur) - SPARED_BLUR);
    blur_phases(raster, pair->templ, fminf(whole - pair->templ_blur, 2), 1, 1, rest, templ);
    blur_phases(raster, pair->window, whole - pair->window_blur, PHASES_X, PHASES_Y, rest, windows);

    const int32_t count = (int32_t)(pxi_divide_up(raster->height, BLOCK) * pitch);
    float *spare = rest + pitch, *sums = spare + count + pitch, *least = sums + count + pitch;
    int32_t *shifts = (int32_t *)(rest + 2 * size);
    memset(rest, 0, sizeof *rest * (size_t)(least - rest));
    for (int32_t i = 0; i < count; i++) {
        least[i] = INFINITY;
        shifts[i] = PHASES_Y * SHIFT_PITCH + PHASES_X;
    }
    const int64_t top = PXI_RASTER_MARGIN * pitch;
    alignment aligned = {raster, templ, windows, shifts, {0}};
    for (int y = 0; y < SHIFTS_Y; y++) {
        for (int x = 0; x < SHIFTS_X; x++) {
            const int phase = y % PHASES_Y * PHASES_X + x % PHASES_X, shift = y * SHIFT_PITCH + x;
            const int64_t offset = phase * size + (y / PHASES_Y - 1) * pitch + x / PHASES_X - 1;
            aligned.offsets[shift] = (int32_t)offset;
            sum_neighbourhoods(raster, templ + top, windows + top + offset, count, spare, sums);
            keep_least(sums, count, shift, least, shifts);
        }
    }
    memset(residuals, 0, sizeof *residuals * (size_t)size);
    for (int32_t y = 0; y < raster->height; y++) {
        const int32_t *chosen = shifts + y / BLOCK * pitch + PXI_RASTER_MARGIN;
        for (int32_t x = 0, i = pxi_cell(raster, 0, y); x < raster->width; x++, i++)
            residuals[i] = windows[i + aligned.offsets[chosen[x]]] - templ[i];
    }
    compare_gaps(&aligned, residuals);
}

const pxi_planes_kernels PXI_KERNEL_TABLE(planes) = {blur, sum, find_worst, align};
