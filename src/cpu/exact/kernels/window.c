/* One window's sums: exact for integers, and in the fixed order of score.h for floats. */
#include "cpu/exact/kernels/window.h"

#include "core/simd/simd.h"

/* A block's columns of bytes fit in 15 bits, and all of its products in 31. */
enum { STEP_BYTES = VECTOR_BYTES / 2, BLOCK_WIDTH = 256, BLOCK_HEIGHT = 128 };

typedef struct byte_lanes {
    vi32 cross, squares;
    vi16 columns;
} byte_lanes;

PXI_INLINE int64_t total_of(vi32 lanes)
{
    int32_t values[F32_LANES], total = 0;
    vi32_store(values, lanes);
#pragma GCC unroll 1
    for (int lane = 0; lane < F32_LANES; lane++)
        total += values[lane];
    return total;
}

PXI_INLINE void add_step(byte_lanes *lanes, const uint8_t *pixels, const int16_t *weights,
                         vi16 counts)
{
    const vi16 window = vi16_from_u8(pixels) & counts;
    lanes->cross = vi32_dot_shorts(lanes->cross, window, vi16_load(weights));
    lanes->squares = vi32_dot_shorts(lanes->squares, window, window);
    lanes->columns += window;
}

/* Two rows at a time hide the additions' latency. */
PXI_INLINE void sum_block(int64_t counts_pitch, const pxi_byte_operands *operands,
                          const uint8_t *window, int64_t row_stride, pxh_rect block,
                          pxi_integer_sums *sums)
{
    const int64_t length = operands->row_length, bottom = block.y + block.height;
    byte_lanes even = {0}, odd = {0};
    vi32 planes[PXH_MAX_CHANNELS] = {0};
    for (int64_t x = block.x; x < block.x + block.width; x += STEP_BYTES) {
        const int16_t *weights = operands->weights + x, *counts = operands->counts + x;
        int64_t y = block.y;
        even.columns = odd.columns = (vi16){0};
        for (; y + 1 < bottom; y += 2) {
            add_step(&even, window + y * row_stride + x, weights + y * length,
                     vi16_load(counts + y * counts_pitch));
            add_step(&odd, window + (y + 1) * row_stride + x, weights + (y + 1) * length,
                     vi16_load(counts + (y + 1) * counts_pitch));
        }
        if (y < bottom)
            add_step(&even, window + y * row_stride + x, weights + y * length,
                     vi16_load(counts + y * counts_pitch));
        for (int plane = 0; plane < operands->planes; plane++)
            planes[plane] = vi32_dot_shorts(planes[plane], even.columns + odd.columns,
                                            vi16_load(operands->ones + plane * length + x));
    }
    sums->cross += total_of(even.cross + odd.cross);
    sums->squares += total_of(even.squares + odd.squares);
    for (int plane = 0; plane < operands->planes; plane++)
        sums->sum[plane] += total_of(planes[plane]);
}

static pxi_integer_sums sum_bytes(const pxi_byte_operands *operands, const uint8_t *window,
                                  int64_t row_stride)
{
    const pxh_rect all = {0, 0, operands->row_length, operands->height};
    pxi_integer_sums sums = {0};
    for (int64_t y = 0; y < all.height; y += BLOCK_HEIGHT) {
        for (int64_t x = 0; x < all.width; x += BLOCK_WIDTH) {
            const pxh_rect block =
                pxi_rect_intersect(all, pxi_rect(x, y, BLOCK_WIDTH, BLOCK_HEIGHT));
            if (operands->counts_pitch == 0)
                sum_block(0, operands, window, row_stride, block, &sums);
            else
                sum_block(operands->counts_pitch, operands, window, row_stride, block, &sums);
        }
    }
    return sums;
}

/* 0 outside the mask. */
PXI_INLINE vf64 load_window(pxh_type type, const pxi_plane_operands *operands, int64_t x, int64_t y,
                            vi64 counts)
{
    return (vf64)((vi64)vf64_from_samples(type, operands->window + y * operands->row_stride, x) &
                  counts);
}

/* Every product and sum is exact, so the order is free. */
PXI_INLINE void sum_integers_of(pxh_type type, pxi_plane_operands operands, int plane,
                                pxi_integer_sums *sums)
{
    enum { CHAINS = PXI_LANE_COLUMNS / F64_LANES };
    const int64_t pitch = operands.pitch,
                  width = pxi_min(pitch, PXI_WINDOW_MAX_EXACT / operands.rows / 8 * 8);
    for (int64_t left = 0; left < pitch; left += width) {
        vf64 sum[CHAINS] = {0}, squares[CHAINS] = {0}, cross[CHAINS] = {0};
        for (int64_t y = 0; y < operands.rows; y++) {
            for (int64_t first = left; first < pxi_min(pitch, left + width);
                 first += PXI_LANE_COLUMNS) {
#pragma GCC unroll 4
                for (int64_t i = 0; i < CHAINS; i++) {
                    const int64_t x = first + i * F64_LANES;
                    const vf64 w =
                        load_window(type, &operands, x, y,
                                    vi64_load(operands.counts + y * operands.counts_pitch + x));
                    sum[i] += w;
                    squares[i] = vf64_fma(w, w, squares[i]);
                    cross[i] = vf64_fma(w, vf64_load(operands.templ + y * pitch + x), cross[i]);
                }
            }
        }
        for (int i = 0; i < CHAINS; i++) {
            sums->sum[plane] += (int64_t)vf64_sum(sum[i]);
            sums->squares += (int64_t)vf64_sum(squares[i]);
            sums->cross += (int64_t)vf64_sum(cross[i]);
        }
    }
}

static void sum_integers(const pxi_plane_operands *operands, int plane, pxi_integer_sums *sums)
{
    PXI_FOR_PIXEL_TYPE(operands->type, sum_integers_of, *operands, plane, sums);
}

PXI_INLINE pxi_float_sums get_lane(const pxi_float_lanes *lanes, int64_t lane)
{
    return (pxi_float_sums){lanes->sum[lane],    lanes->squares[lane],
                            lanes->cross[lane],  lanes->squared_difference[lane],
                            lanes->spread[lane], lanes->gap[lane]};
}

PXI_INLINE void set_lane(pxi_float_lanes *lanes, int64_t lane, pxi_float_sums sums)
{
    lanes->sum[lane] = sums.sum;
    lanes->squares[lane] = sums.squares;
    lanes->cross[lane] = sums.cross;
    lanes->squared_difference[lane] = sums.squared_difference;
    lanes->spread[lane] = sums.spread;
    lanes->gap[lane] = sums.gap;
}

/* A vector's lanes of pxi_float_lanes. */
typedef struct vector_sums {
    vf64 sum, squares, cross, squared_difference, spread, gap;
} vector_sums;

PXI_INLINE vector_sums load_sums(const pxi_float_lanes *lanes, int64_t lane)
{
    return (vector_sums){
        vf64_load(lanes->sum + lane),    vf64_load(lanes->squares + lane),
        vf64_load(lanes->cross + lane),  vf64_load(lanes->squared_difference + lane),
        vf64_load(lanes->spread + lane), vf64_load(lanes->gap + lane)};
}

PXI_INLINE void store_sums(pxi_float_lanes *lanes, int64_t lane, const vector_sums *sums)
{
    vf64_store(lanes->sum + lane, sums->sum);
    vf64_store(lanes->squares + lane, sums->squares);
    vf64_store(lanes->cross + lane, sums->cross);
    vf64_store(lanes->squared_difference + lane, sums->squared_difference);
    vf64_store(lanes->spread + lane, sums->spread);
    vf64_store(lanes->gap + lane, sums->gap);
}

/* pxi_add_float_sample, a vector at a time. */
PXI_INLINE void sum_floats_of(pxh_type type, pxi_plane_operands operands,
                              const pxi_scoring *scoring, int plane, const pxi_terms *scales,
                              double first, pxi_float_lanes *lanes)
{
    enum { CHAINS = PXI_LANE_COLUMNS / F64_LANES };
    const bool may_scale = type == PXH_FLOAT64; /* no float32 is large or small enough */
    const double scale = may_scale ? scales->scale : 1, unit = may_scale ? scales->unit : 1,
                 pivot = first * scale;
    const double template_scale = may_scale ? scoring->scale : 1,
                 template_pivot = scoring->pivot[plane];
    const int64_t pitch = operands.pitch, size = may_scale ? sizeof(double) : sizeof(float);
    for (int64_t top = 0; top < PXI_LANE_ROWS; top++) {
        vector_sums chains[CHAINS];
        for (int64_t i = 0; i < CHAINS; i++)
            chains[i] = load_sums(lanes, top * PXI_LANE_COLUMNS + i * F64_LANES);
        for (int64_t y = top; y < operands.rows; y += PXI_LANE_ROWS) {
            for (int64_t left = 0; left < pitch; left += PXI_LANE_COLUMNS) {
                __builtin_prefetch(operands.ahead + y * operands.ahead_stride + left * size);
                __builtin_prefetch(operands.templ + (y + PXI_LANE_ROWS) * pitch + left);
#pragma GCC unroll 4
                for (int64_t i = 0; i < CHAINS; i++) {
                    const int64_t x = left + i * F64_LANES;
                    vector_sums *sums = &chains[i];
                    const vi64 counts = vi64_load(operands.counts + y * operands.counts_pitch + x);
                    const vf64 w = load_window(type, &operands, x, y, counts),
                               t = vf64_load(operands.templ + y * pitch + x);
                    const vf64 deviation = (vf64)((vi64)(w * scale - pivot) & counts),
                               difference = w * unit - t * unit;
                    sums->sum += deviation;
                    sums->squares += deviation * deviation;
                    sums->cross += deviation * (t * template_scale - template_pivot);
                    sums->squared_difference += difference * difference;
                    if (!may_scale)
                        continue;
                    sums->spread =
                        vf64_greater(vf64_abs((vf64)((vi64)(w - first) & counts)), sums->spread);
                    sums->gap = vf64_greater(vf64_abs(w - t), sums->gap);
                }
            }
        }
        for (int64_t i = 0; i < CHAINS; i++)
            store_sums(lanes, top * PXI_LANE_COLUMNS + i * F64_LANES, &chains[i]);
    }
}

static void sum_floats(const pxi_plane_operands *operands, const pxi_scoring *scoring, int plane,
                       const pxi_terms *scales, double first, pxi_float_lanes *lanes)
{
    if (operands->type == PXH_FLOAT32)
        sum_floats_of(PXH_FLOAT32, *operands, scoring, plane, scales, first, lanes);
    else
        sum_floats_of(PXH_FLOAT64, *operands, scoring, plane, scales, first, lanes);
}

static pxi_float_sums merge_lanes(pxi_float_lanes *lanes)
{
#pragma GCC unroll 5
    for (int half = PXI_WINDOW_LANES / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) {
            pxi_float_sums sums = get_lane(lanes, lane);
            const pxi_float_sums other = get_lane(lanes, lane + half);
            pxi_absorb_float_sums(&sums, &other);
            set_lane(lanes, lane, sums);
        }
    }
    return get_lane(lanes, 0);
}

const pxi_window_kernels PXI_KERNEL_TABLE(window) = {STEP_BYTES, sum_bytes, sum_integers,
                                                     sum_floats, merge_lanes};
