/* Each lane of a vector follows its own patch, so no sum crosses lanes and no offset is wasted. */
#include "core/image.h"
#include "cpu/motion/kernels/lane_rows.h"
#include "cpu/motion/kernels/track.h"
#include "motion/peak.h"

/* A word holds the samples that one instruction multiplies. */
#ifdef PXI_KERNEL_AVX2
enum { WORD_SAMPLES = 2 };
PXI_INLINE vi32 add_products(vi32 sum, vu32 samples, vu32 weights)
{
    /* Given the intrinsics, GCC 12 forms every product of a block first, and spills them. */
    vi32 products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(samples), "x"(weights));
    return sum;
}
#else
enum { WORD_SAMPLES = 4 };
PXI_INLINE vi32 add_products(vi32 sum, vu32 samples, vu32 weights)
{
    return vi32_dot_bytes(sum, (vu8)samples, (vi8)weights);
}
#endif

enum { SAMPLE_BITS = 32 / WORD_SAMPLES, BLOCK_COLUMNS = 6 };

/* Arrays of offsets are side x side, and `cross` has a spare row. */
typedef struct bench {
    int64_t window, side, span, patch_words;
    vu32 *weights;  /* the patch less 128, under one row of zeros */
    vu32 *row;      /* as it was read */
    vu32 *windows;  /* the word that starts at each sample of the area's row */
    vf32 *recent;   /* the patch's latest three rows */
    vi32 *prefixes; /* of the area's row, and of its squares, in turn */
    vi32 *totals;   /* the same, of each offset's columns in the rows so far */
    vi32 *sums;     /* the same, of each offset's window */
    vi32 *cross;
    vf32 *covariance, *variance, *surface;
    uint8_t *spare;
} bench;

/* Gives the size, and points into `memory` unless that is NULL. */
static size_t lay_out(const pxi_tracking *tracking, char *memory, bench *at)
{
    size_t bytes = 0;
    const int64_t window = at->window = tracking->window;
    const int64_t side = at->side = 2 * tracking->radius + 1, span = at->span = window + side - 1;
    at->patch_words = pxi_divide_up(window, WORD_SAMPLES);
    at->weights = take_vectors(memory, &bytes, at->patch_words * (window + 1));
    at->row = take_vectors(memory, &bytes, lane_row_bytes(span, WIDEST_PIXEL_STEP) / 4);
    at->windows = take_vectors(memory, &bytes, span + 2 * (int64_t)WORD_SAMPLES);
    at->recent = take_vectors(memory, &bytes, 3 * window);
    at->prefixes = take_vectors(memory, &bytes, 2 * (span + 1));
    at->totals = take_vectors(memory, &bytes, 2 * side);
    at->cross = take_vectors(memory, &bytes, side * (side + 1));
    at->sums = take_vectors(memory, &bytes, 2 * side * side);
    at->covariance = take_vectors(memory, &bytes, side * side);
    at->variance = take_vectors(memory, &bytes, side * side);
    at->surface = take_vectors(memory, &bytes, (side + 2) * (side + 2));
    at->spare = take_vectors(memory, &bytes, lane_spare_bytes(span) / VECTOR_BYTES);
    return bytes;
}

static size_t workspace_bytes(const pxi_tracking *tracking)
{
    bench unused;
    return lay_out(tracking, NULL, &unused);
}

PXI_INLINE vu32 push_sample(vu32 word, vi32 sample)
{
    return word >> SAMPLE_BITS | (vu32)sample << (32 - SAMPLE_BITS);
}

/* Makes one row of weights, and keeps its samples less the pivot. */
PXI_INLINE void take_patch_row(int64_t step, const bench *at, vi32 pivot, vu32 *restrict weights,
                               vf32 *restrict values)
{
    for (int64_t word = 0; word < at->patch_words; word++) {
        vu32 packed = {0};
        PXI_UNROLL
        for (int64_t i = 0; i < WORD_SAMPLES; i++) {
            const int64_t x = word * WORD_SAMPLES + i;
            vi32 sample = vi32_splat(128);
            if (x < at->window) {
                sample = lane_sample(at->row, (uint64_t)(x * step));
                values[x] = pxi_to_reals(sample - pivot);
            }
            packed = push_sample(packed, sample - 128);
        }
        weights[word] = packed;
    }
}

/* Adds the last row's samples, and the middle row's gradients. */
PXI_INLINE void sum_patch_row(vf32 *const rows[3], int64_t window, bool has_middle,
                              vf32 totals[PXI_PATCH_SUMS])
{
    vf32 sums[PXI_PATCH_SUMS];
    PXI_UNROLL
    for (int i = 0; i < PXI_PATCH_SUMS; i++)
        sums[i] = vf32_splat(0);
    for (int64_t x = 0; x < window; x++) {
        sums[PXI_SUM] += rows[2][x];
        sums[PXI_SQUARES] = vf32_fma(rows[2][x], rows[2][x], sums[PXI_SQUARES]);
    }
    for (int64_t x = 0; x < window - 2 && has_middle; x++) {
        vf32 near[3][3];
        PXI_UNROLL
        for (int i = 0; i < 9; i++)
            near[i / 3][i % 3] = rows[i / 3][x + i % 3];
        pxi_add_gradient(sums, near, vi32_splat(-1));
    }
    PXI_UNROLL
    for (int i = 0; i < PXI_PATCH_SUMS; i++)
        totals[i] += sums[i];
}

static void read_patches(const bench *shared, const lane_squares *squares, vi32 pivot,
                         vf32 totals[PXI_PATCH_SUMS])
{
    const bench at = *shared;
    memset(totals, 0, PXI_PATCH_SUMS * sizeof *totals);
    for (int64_t y = 0; y < at.window; y++) {
        vf32 *rows[3] = {at.recent + (y + 1) % 3 * at.window, at.recent + (y + 2) % 3 * at.window,
                         at.recent + y % 3 * at.window};
        read_lane_row(squares, y, at.row);
        if (squares->step == 1)
            take_patch_row(1, &at, pivot, at.weights + (y + 1) * at.patch_words, rows[2]);
        else
            take_patch_row(squares->step, &at, pivot, at.weights + (y + 1) * at.patch_words,
                           rows[2]);
        sum_patch_row(rows, at.window, y >= 2, totals);
    }
}

PXI_INLINE void take_area_row(int64_t step, const bench *at, vi32 pivot)
{
    vu32 word = {0}, *windows = at->windows;
    vi32 sum = {0}, squares = {0}, *prefixes = at->prefixes + 2;
    for (int64_t x = 0; x < at->span; x++) {
        const vi32 sample = lane_sample(at->row, (uint64_t)(x * step));
        *windows++ = word = push_sample(word, sample);
        *prefixes++ = sum += sample - pivot;
        *prefixes++ = squares += (sample - pivot) * (sample - pivot);
    }
    for (int i = 1; i < WORD_SAMPLES; i++)
        *windows++ = word >>= SAMPLE_BITS;
}

/* Row `y` of the area starts the windows below it, and ends those that reach it last. */
PXI_INLINE void add_to_windows(const bench *at, int64_t y)
{
    const int64_t count = 2 * at->side;
    for (int64_t i = 0; i < count; i++) {
        const vi32 before = y == 0 ? vi32_splat(0) : at->totals[i];
        const vi32 total = before + at->prefixes[i + 2 * at->window] - at->prefixes[i];
        at->totals[i] = total;
        if (y < at->side)
            at->sums[y * count + i] = before;
        if (y >= at->window - 1)
            at->sums[(y + 1 - at->window) * count + i] =
                total - at->sums[(y + 1 - at->window) * count + i];
    }
}

/* Adds a row of the patch to some offsets, and the row above it to the offsets below them. */
PXI_INLINE void multiply_block(int columns, const bench *at, const vu32 *windows,
                               const vu32 *weights, vi32 *cross)
{
    vi32 upper[BLOCK_COLUMNS], lower[BLOCK_COLUMNS];
    PXI_UNROLL
    for (int i = 0; i < columns; i++) {
        upper[i] = cross[i];
        lower[i] = cross[at->side + i];
    }
    for (int64_t word = 0; word < at->patch_words; word++, windows += WORD_SAMPLES) {
        PXI_UNROLL
        for (int i = 0; i < columns; i++) {
            upper[i] = add_products(upper[i], windows[i], weights[word]);
            lower[i] = add_products(lower[i], windows[i], weights[word - at->patch_words]);
        }
    }
    PXI_UNROLL
    for (int i = 0; i < columns; i++) {
        cross[i] = upper[i];
        cross[at->side + i] = lower[i];
    }
}

/* Adds row `y` of the area to every offset whose window holds it. The side is odd. */
static __attribute__((noinline)) void multiply_row(const bench *shared, int64_t y)
{
    const bench at = *shared;
    for (int64_t dy = pxi_max(y + 1 - at.window, 0); dy <= y && dy < at.side; dy += 2) {
        const vu32 *weights = at.weights + (y - dy + 1) * at.patch_words;
        const vu32 *windows = at.windows + WORD_SAMPLES - 1;
        vi32 *cross = at.cross + dy * at.side;
        int64_t dx = 0;
        for (; dx + BLOCK_COLUMNS <= at.side; dx += BLOCK_COLUMNS)
            multiply_block(BLOCK_COLUMNS, &at, windows + dx, weights, cross + dx);
        switch (at.side - dx) {
        case 1: multiply_block(1, &at, windows + dx, weights, cross + dx); break;
        case 3: multiply_block(3, &at, windows + dx, weights, cross + dx); break;
        default: multiply_block(5, &at, windows + dx, weights, cross + dx);
        }
    }
}

static void read_areas(const bench *shared, const lane_squares *squares, vi32 pivot)
{
    const bench at = *shared;
    memset(at.cross, 0, (size_t)(at.side * (at.side + 1)) * sizeof *at.cross);
    for (int64_t y = 0; y < at.span; y++) {
        read_lane_row(squares, y, at.row);
        if (squares->step == 1)
            take_area_row(1, &at, pivot);
        else
            take_area_row(squares->step, &at, pivot);
        add_to_windows(&at, y);
        multiply_row(shared, y);
    }
}

/* The top left pixels of the patches, and of their areas. */
typedef struct lane_corners {
    vi32 x, y, area_x, area_y;
} lane_corners;

static void add_plane(const pxi_tracking *tracking, const bench *at, int plane,
                      const lane_corners *corners, pxi_patch patches[F32_LANES])
{
    const pxh_image before = pxi_channels(&tracking->before.image, plane, 1);
    const pxh_image after = pxi_channels(&tracking->after.image, plane, 1);
    lane_squares squares;
    vf32 totals[PXI_PATCH_SUMS];
    open_squares(&before, corners->x, corners->y, at->window, at->spare, &squares);
    const vi32 patch_pivot = lane_samples_at(&squares, at->window / 2, at->window / 2);
    read_patches(at, &squares, patch_pivot, totals);
    open_squares(&after, corners->area_x, corners->area_y, at->span, at->spare, &squares);
    const vi32 area_pivot = lane_samples_at(&squares, at->span / 2, at->span / 2);
    read_areas(at, &squares, area_pivot);

    for (int lane = 0; lane < F32_LANES; lane++) {
        float own[PXI_PATCH_SUMS];
        for (int i = 0; i < PXI_PATCH_SUMS; i++)
            own[i] = totals[i][lane];
        pxi_add_patch_plane(&patches[lane], own, tracking->window);
    }
    for (int64_t i = 0; i < at->side * at->side; i++) {
        const vi32 sum = at->sums[2 * i];
        const vf32 cross = pxi_unbias(at->cross[i], DOT_PIXEL_BIAS, tracking->window,
                                      pxi_truncate(totals[PXI_SUM]), patch_pivot, sum, area_pivot);
        if (plane == 0)
            at->covariance[i] = at->variance[i] = vf32_splat(0);
        pxi_add_window_plane(&at->covariance[i], &at->variance[i], cross, pxi_to_reals(sum),
                             pxi_to_reals(at->sums[2 * i + 1]), totals[PXI_SUM], tracking->window);
    }
}

static vf32 *surface_at(const bench *at, int64_t x, int64_t y)
{
    return at->surface + (y + 1) * (at->side + 2) + x + 1;
}

/* Fills the surfaces, and gives the number of each one's best offset: the first, among equals. */
static vi32 score_offsets(const bench *at, const pxh_image *frame, const lane_corners *corners,
                          const pxi_patch patches[F32_LANES])
{
    const int32_t last_x = (int32_t)(frame->width - at->window);
    const int32_t last_y = (int32_t)(frame->height - at->window);
    vf32 deviation = {0}, best = vf32_splat(PXI_UNSCORED);
    vi32 best_number = {0};
    for (int lane = 0; lane < F32_LANES; lane++)
        deviation[lane] = sqrtf(patches[lane].variance);
    for (int32_t dy = 0, i = 0; dy < at->side; dy++)
        for (int32_t dx = 0; dx < at->side; dx++, i++) {
            const vi32 x = corners->area_x + dx, y = corners->area_y + dy;
            const vf32 score =
                vf32_select((x >= 0) & (x <= last_x) & (y >= 0) & (y <= last_y),
                            pxi_offset_score(at->covariance[i], at->variance[i], deviation),
                            vf32_splat(PXI_UNSCORED));
            *surface_at(at, dx, dy) = score;
            best_number = (best_number & ~(score > best)) | (i & (score > best));
            best = vf32_select(score > best, score, best);
        }
    return best_number;
}

/* The greatest height of each surface's peaks, but for its best. */
static void find_rivals(const bench *at, vi32 best_number, float rivals[F32_LANES])
{
    const int32_t stride = (int32_t)(at->side + 2) * F32_LANES;
    vf32_store(rivals, vf32_splat(PXI_UNSCORED));
    for (int32_t dy = 0, i = 0; dy < at->side; dy++)
        for (int32_t dx = 0; dx < at->side; dx++, i++) {
            const float *scores = (const float *)surface_at(at, dx, dy);
            uint32_t lanes =
                vi32_bits(pxi_is_local_maximum(scores, F32_LANES, stride) & (best_number != i));
            for (; lanes; lanes &= lanes - 1) {
                const int lane = __builtin_ctz(lanes);
                const float height = pxi_peak_height(scores + lane, F32_LANES, stride);
                rivals[lane] = height > rivals[lane] ? height : rivals[lane];
            }
        }
}

/* Spare lanes repeat the first patch. */
static lane_corners spread_corners(const pxi_corner *corners, int64_t count, int32_t radius)
{
    int32_t x[F32_LANES], y[F32_LANES], area_x[F32_LANES], area_y[F32_LANES];
    for (int lane = 0; lane < F32_LANES; lane++) {
        const pxi_corner corner = corners[lane < count ? lane : 0];
        x[lane] = corner.x;
        y[lane] = corner.y;
        area_x[lane] = corner.x + corner.shift_x - radius;
        area_y[lane] = corner.y + corner.shift_y - radius;
    }
    return (lane_corners){vi32_load(x), vi32_load(y), vi32_load(area_x), vi32_load(area_y)};
}

static void track_together(const pxi_tracking *tracking, const bench *at, const pxi_corner *corners,
                           int64_t count, pxi_motion *motions)
{
    const lane_corners lanes = spread_corners(corners, count, tracking->radius);
    pxi_patch patches[F32_LANES] = {{0}};
    for (int plane = 0; plane < tracking->before.image.channels; plane++)
        add_plane(tracking, at, plane, &lanes, patches);
    const vi32 best_number = score_offsets(at, &tracking->after.image, &lanes, patches);
    float rivals[F32_LANES];
    find_rivals(at, best_number, rivals);
    const int32_t side = (int32_t)at->side;
    for (int lane = 0; lane < count; lane++) {
        const pxi_surface surface = {(const float *)surface_at(at, 0, 0) + lane, F32_LANES,
                                     (side + 2) * F32_LANES, tracking->radius};
        pxi_surface_peak best = {.x = best_number[lane] % side, .y = best_number[lane] / side};
        best.score = *pxi_score_at(surface, best.x, best.y);
        motions[lane] =
            pxi_patch_fits(tracking, corners[lane])
                ? pxi_read_surface(&patches[lane], tracking->window, surface, best, rivals[lane])
                : pxi_no_motion(PXH_TRACK_NO_DATA);
    }
}

static void track(const pxi_tracking *tracking, const pxi_corner *corners, int64_t count,
                  void *workspace, pxi_motion *motions)
{
    bench at;
    lay_out(tracking, workspace, &at);
    memset(at.weights, 0, (size_t)at.patch_words * sizeof *at.weights);
    at.prefixes[0] = at.prefixes[1] = vi32_splat(0);
    for (int64_t i = 0; i < (at.side + 2) * (at.side + 2); i++)
        at.surface[i] = vf32_splat(PXI_UNSCORED);
    for (int64_t first = 0; first < count; first += F32_LANES)
        track_together(tracking, &at, corners + first, pxi_min(count - first, F32_LANES),
                       motions + first);
}

const pxi_track_kernels PXI_KERNEL_TABLE(abreast) = {workspace_bytes, track};
