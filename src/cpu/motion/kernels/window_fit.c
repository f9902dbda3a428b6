/* The team of motion/fit.h on the CPU: one thread, whose vector lanes are a strip's columns. */
#include "cpu/motion/kernels/motion.h"
#include "cpu/motion/kernels/tiles.h"

typedef int64_t team_index;

#define TEAM_FUNCTION PXI_INLINE
#define TEAM_LANES F32_LANES
#define team_first_column() 0
#define team_number() 0
#define team_size(at) 1
#define team_wait() ((void)0)

PXI_INLINE vf32 team_lanes(void)
{
    return (vf32){EACH_F32_LANE(LANE_NUMBER, 0)};
}

PXI_INLINE bool team_band(const pxi_fit_layout *at, int32_t band, int32_t *first, int32_t *end)
{
    *first = band * at->band_rows;
    *end = (int32_t)pxi_min(*first + at->band_rows, at->window);
    return band < at->bands;
}

PXI_INLINE void team_sum(const pxi_fit_layout *at, const vf32 *values, int count, float *totals)
{
    (void)at;
    PXI_UNROLL
    for (int first = 0; first < count; first += F32_LANES) {
        vi32 group[F32_LANES];
        PXI_UNROLL
        for (int i = 0; i < F32_LANES; i++)
            group[i] = (vi32)(first + i < count ? values[first + i] : vf32_splat(0));
        const vi32 sums = sum_each(false, group);
        memcpy(totals + first, &sums, sizeof *totals * (size_t)pxi_min(count - first, F32_LANES));
    }
}

PXI_INLINE void team_read(const pxi_fit_layout *at, const pxi_frame *frame, int colour,
                          pxh_rect rect, float *to)
{
    read_colour(frame, colour, rect, pxi_tile_pivot(frame, colour, rect, at->window), to,
                at->tile_pitch);
}

#include "motion/fit.h"

/* A strip's lanes can share the 4 x 4 samples of its middle, moved along by their own number, if
 * none lies more than this many pixels outside that piece of the spline. The piece then strays from
 * the next by under a thousandth of the contrast. */
#define MOST_OVERREACH 0.2F

/* The greatest change, from a strip's middle to its ends, of the places less the column. */
PXI_INLINE float overreach(const placement *where)
{
    const float(*terms)[2] = where->places.terms;
    float steepest = 0;
    for (int axis = 0; axis < 2; axis++)
        steepest =
            pxi_at_least(fabsf(terms[PXI_TERM_X][axis] - (axis == 0 ? where->half : 0)) +
                             2 * fabsf(terms[PXI_TERM_XX][axis]) + fabsf(terms[PXI_TERM_XY][axis]),
                         steepest);
    const int last_lane = F32_LANES - 1;
    return steepest / where->half * (float)last_lane / 2;
}

/* Warps a strip by loads of whole vectors. */
PXI_INLINE void warp_strip_by_rows(const pxi_fit_layout *at, const float *tile,
                                   const placement *where, int32_t x, int32_t top_row, int32_t end,
                                   float *moved)
{
    const int64_t pitch = at->pitch, tile_pitch = at->tile_pitch, window = at->window;
    const float middle = (float)(pxi_min(F32_LANES, window - x) - 1) / 2,
                per_half = 1 / where->half;
    vf32 across[3], down[3], middle_across[3], middle_down[3];
    strip_places(&where->places, 0, strip_coordinates(x, where->half), across);
    strip_places(&where->places, 1, strip_coordinates(x, where->half), down);
    strip_places(&where->places, 0, vf32_splat(((float)x + middle) * per_half - 1), middle_across);
    strip_places(&where->places, 1, vf32_splat(((float)x + middle) * per_half - 1), middle_down);
    across[0] -= team_lanes();
    middle_across[0] -= middle;
    for (int64_t first = top_row; first < end; first += F32_LANES) {
        const vf32 rows = (team_lanes() + (float)first) * per_half - 1;
        const vi32 lefts = pxi_truncate(place_in_row(middle_across, rows));
        const vi32 tops = pxi_truncate(place_in_row(middle_down, rows));
        float ys[F32_LANES], left[F32_LANES], top[F32_LANES];
        int32_t corners[F32_LANES];
        vf32_store(ys, rows);
        vf32_store(left, pxi_to_reals(lefts));
        vf32_store(top, pxi_to_reals(tops));
        vi32_store(corners, (tops - 1) * (int32_t)tile_pitch + lefts - 1);
#pragma GCC unroll 1
        for (int64_t i = 0; i < pxi_min(F32_LANES, end - first); i++) {
            const float *corner = tile + corners[i];
            vf32 along[4], over[4];
            spline_weights(place_in_row(across, vf32_splat(ys[i])) - left[i], along);
            spline_weights(place_in_row(down, vf32_splat(ys[i])) - top[i], over);
            vf32_store(moved + (first + i) * pitch + x,
                       weigh_square(along, over, corner, tile_pitch));
        }
    }
}

/* Warps a strip by gathering each lane's own samples. */
static void warp_strip_by_lanes(const pxi_fit_layout *at, const float *tile, const placement *where,
                                int32_t x, int32_t first, int32_t end, float *moved)
{
    const int64_t tile_pitch = at->tile_pitch;
    vf32 across[3], down[3];
    strip_places(&where->places, 0, strip_coordinates(x, where->half), across);
    strip_places(&where->places, 1, strip_coordinates(x, where->half), down);
    for (int64_t y = first; y < end; y++) {
        const vf32 row = vf32_splat((float)y / where->half - 1);
        const vf32 place_x = place_in_row(across, row), place_y = place_in_row(down, row);
        const vi32 left = pxi_truncate(place_x), top = pxi_truncate(place_y);
        const vi32 corner = (top - 1) * (int32_t)tile_pitch + left - 1;
        vf32 along[4], over[4], rows[4];
        spline_weights(place_x - pxi_to_reals(left), along);
        spline_weights(place_y - pxi_to_reals(top), over);
        for (int i = 0; i < 4; i += 2) {
            vf32 near[4], far[4];
            pxi_fetch_squares(tile + i * tile_pitch, tile_pitch, &corner, near);
            pxi_fetch_squares(tile + i * tile_pitch + 2, tile_pitch, &corner, far);
            rows[i] = weigh_four(along, near[0], near[1], far[0], far[1]);
            rows[i + 1] = weigh_four(along, near[2], near[3], far[2], far[3]);
        }
        vf32_store(moved + y * at->pitch + x, weigh_four(over, rows[0], rows[1], rows[2], rows[3]));
    }
}

PXI_INLINE void team_warp(const pxi_fit_layout *at, const float *tile, const placement *where,
                          float *moved)
{
    const bool is_gentle = overreach(where) < MOST_OVERREACH;
    FOR_EACH_STRIP(at) {
        if (is_gentle)
            warp_strip_by_rows(at, tile, where, x, first, end, moved);
        else
            warp_strip_by_lanes(at, tile, where, x, first, end, moved);
    }
}

static void fit(const pxi_pair *pair, pxi_fit_kind kind, const pxi_start *start, float *workspace,
                pxi_fit *result)
{
    const pxi_fit_layout at = pxi_lay_out_fit(pair->window, pair->before.source.image.channels,
                                              kind, F32_LANES, PXI_CPU_BAND_ROWS);
    team_state team;
    if (kind == PXI_FIT_DEFORMATION)
        fit_window(true, pair, kind, &at, start, workspace, &team, result);
    else
        fit_window(false, pair, kind, &at, start, workspace, &team, result);
}

const pxi_window_fit_kernels PXI_KERNEL_TABLE(window_fit) = {F32_LANES, fit};
