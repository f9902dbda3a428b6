/* The GPU's loops for shape/edges.h, planes.h, count.h and fit.h. */
#include "cuda/runtime/kernels/device.cuh"
#include "cuda/shape/kernels/shape.h"

/* ---- Edges: a block for each tile, and a warp for each of its rows in turn ---- */

constexpr int SIDE = PXI_TILE + 2 * PXI_EDGE_HALO, ORIGIN = PXI_EDGE_HALO * (SIDE + 1);
constexpr int WARPS = PXI_SHAPE_THREADS / 32;
static_assert(WARPS * PXI_NOISE_STRIDE == PXI_TILE, "each thread holds one sample of the noise");

/* Calls visit(x, y) for the tile and `across` and `down` more on each side, and then waits. */
template <int across, int down, typename Visit> PXI_DEVICE void for_each_around_tile(Visit visit)
{
    constexpr int width = PXI_TILE + 2 * across, area = width * (PXI_TILE + 2 * down);
#pragma unroll
    for (int first = 0; first < area; first += PXI_SHAPE_THREADS)
        if (const int i = first + (int)threadIdx.x; i < area)
            visit(i % width - across, i / width - down);
    __syncthreads();
}

PXI_DEVICE void read_tile(pxh_type type, const pxi_source &source, int left, int top, float *pixels)
{
    const int right = (int)source.image.width - 1, bottom = (int)source.image.height - 1;
    for_each_around_tile<PXI_EDGE_HALO, PXI_EDGE_HALO>([&](int x, int y) {
        pixels[y * SIDE + x] = pxi_read_typed(type, &source, min(max(left + x, 0), right),
                                              min(max(top + y, 0), bottom));
    });
}

/* Leaves the smoothed pixels in place of the pixels. */
PXI_DEVICE void measure_tile(float *pixels, float *energies)
{
    for_each_around_tile<PXI_EDGE_HALO, 2>([&](int x, int y) {
        energies[y * SIDE + x] = pxi_smooth(pixels + (y - 2) * SIDE + x, SIDE);
    });
    for_each_around_tile<2, 2>(
        [&](int x, int y) { pixels[y * SIDE + x] = pxi_smooth(energies + y * SIDE + x - 2, 1); });
    for_each_around_tile<1, 1>([&](int x, int y) {
        energies[y * SIDE + x] = pxi_energy(pxi_gradient_at(pixels + y * SIDE + x, SIDE));
    });
}

PXI_DEVICE float tile_threshold(const float *smoothed, pxi_edge_limits limits)
{
    const float sample =
        pxi_grain_at(smoothed + pxi_warp() * PXI_NOISE_STRIDE * SIDE + pxi_lane(), SIDE);
    for (int i = 0; i < PXI_NOISE_BISECTIONS; i++)
        limits = pxi_narrow_limits(limits, __syncthreads_count(sample <= pxi_noise_level(limits)));
    return limits.greatest;
}

PXI_KERNEL(shape_edges, pxi_edge_job, job, PXI_SHAPE_THREADS)
{
    constexpr int MOST_PLANES = PXI_DIRECTIONS * 3 / 2;
    __shared__ float pixel_room[SIDE * SIDE], energy_room[SIDE * SIDE];
    __shared__ uint32_t marks[MOST_PLANES][PXI_TILE];
    float *pixels = pixel_room + ORIGIN, *energies = energy_room + ORIGIN;
    const int left = (int)blockIdx.x * PXI_TILE, top = (int)blockIdx.y * PXI_TILE;
    const int x = left + pxi_lane();
    for (int plane = pxi_warp(); plane < MOST_PLANES; plane += WARPS)
        marks[plane][pxi_lane()] = 0;
    for (int channel = 0; channel < job.map.channels; channel++) {
        PXI_FOR_PIXEL_TYPE(job.channels[channel].image.type, read_tile, job.channels[channel], left,
                           top, pixels);
        measure_tile(pixels, energies);
        const float threshold = tile_threshold(pixels, job.limits);
        for (int row = pxi_warp(); row < PXI_TILE; row += WARPS) {
            const int y = top + row, at = row * SIDE + pxi_lane();
            const pxi_profile profile = pxi_profile_at(pixels + at, energies + at, SIDE);
            uint32_t word = 0;
            if (pxi_is_edge(profile, threshold) && x > 0 && y > 0 && x < job.map.width - 1 &&
                y < job.map.height - 1) {
                word = pxi_encode_edge(profile, job.limits.least);
                for (uint32_t planes = pxi_planes_of_edge(job.set, word); planes;
                     planes &= planes - 1)
                    atomicOr(&marks[__ffs((int)planes) - 1][row], 1U << pxi_lane());
            }
            job.map.words[((size_t)channel * job.map.rows + y) * job.map.columns + x] = word;
        }
        __syncthreads();
    }
    for (int plane = pxi_warp(); plane < job.set.count; plane += WARPS)
        *pxi_word_at(&job.marks, plane, (int)blockIdx.x, top + pxi_lane()) =
            marks[plane][pxi_lane()];
}

/* ---- Planes: a thread for each word ---- */

PXI_KERNEL(shape_spread, pxi_shape_spread_arguments, job, PXI_SHAPE_THREADS)
{
    const int index = (int)(blockIdx.x * PXI_SHAPE_THREADS + threadIdx.x), plane = (int)blockIdx.y;
    if (index >= job.to.strips * job.to.rows)
        return;
    const int strip = job.to.first_strip + index / job.to.rows;
    const int row = job.to.first_row + index % job.to.rows;
    const bool is_live = strip >= PXI_FIRST_LIVE_STRIP && strip <= job.to.last_live_strip &&
                         row >= PXI_FIRST_LIVE_ROW && row <= job.to.last_live_row;
    if (job.level == 0) {
        *pxi_word_at(&job.to, plane, strip, row) =
            is_live ? pxi_dilate_word(pxi_word_at(&job.from, plane, strip, row), job.from.rows) : 0;
        return;
    }
    const auto pool = [&](int from) {
        return is_live
                   ? pxi_pool_word(pxi_word_at(&job.from, from, 2 * strip, 2 * row), job.from.rows)
                   : 0;
    };
    const uint32_t own = pool(plane), next = pool(pxi_next_plane(job.set, plane));
    *pxi_word_at(&job.to, plane, strip, row) = own;
    *pxi_word_at(&job.to, job.set.count + plane, strip, row) = own | next;
}

/* ---- The grid: a team of threads for each node, and a thread for each of its rows ---- */

constexpr int TEAMS = PXI_NODE_THREADS / PXI_NODE_ROWS;
constexpr uint32_t TEAM_BITS = (1U << PXI_NODE_ROWS) - 1;

PXI_DEVICE int team_row()
{
    return (int)threadIdx.x % PXI_NODE_ROWS;
}

PXI_DEVICE uint32_t team_ballot(bool vote)
{
    return __ballot_sync(PXI_WHOLE_WARP, vote) >> (pxi_lane() - team_row()) & TEAM_BITS;
}

/* Groups vary fastest, so that neighbouring teams read the same words. */
PXI_DEVICE pxi_shape_node top_node(const pxi_shape_level_arguments &job, int64_t number)
{
    const int32_t groups = pxi_group_count(&job.scan.model, job.level);
    const int32_t block = (int32_t)(number / groups);
    const int32_t rows = pxi_blocks_along(job.scan.height, job.level, PXI_NODE_ROWS);
    return {pxi_group_at(&job.scan.model, job.level, (int32_t)(number - (int64_t)block * groups)),
            (uint16_t)(block / rows), (uint16_t)(block % rows)};
}

/* A tap is packed as its index above its shift. */
PXI_DEVICE pxi_tally tally_node(const pxi_shape_level_arguments &job, pxi_shape_node node,
                                uint32_t *taps)
{
    const pxi_shape_model *model = &job.scan.model;
    const pxi_placement placement = pxi_place_group(model, job.level, node.group);
    __syncwarp();
#pragma unroll
    for (int probe = team_row(); probe < PXI_PROBES; probe += PXI_NODE_ROWS) {
        const pxi_probe_tap tap =
            pxi_tap_probe(&job.scan, job.level, &placement,
                          pxi_batches_at(model, model->probes) + probe / PXI_POINT_LANES,
                          probe % PXI_POINT_LANES, probe);
        taps[probe] = (uint32_t)tap.index << 5 | (uint32_t)tap.shift;
    }
    __syncwarp();
    const pxi_planes &planes = job.scan.pyramid.levels[job.level];
    const uint32_t *low = planes.words + node.x * planes.rows + node.y * PXI_NODE_ROWS + team_row();
    const uint32_t *high = low + planes.rows;
    const auto read = [&](uint32_t tap) {
        return __funnelshift_r(__ldg(low + (tap >> 5)), __ldg(high + (tap >> 5)), tap);
    };
    pxi_tally tally = pxi_start_tally(job.scan.least_count);
#pragma unroll 1
    for (int first = 0; first < PXI_PROBES; first += PXI_TALLY_BATCH) {
        uint32_t held[PXI_BATCH_SLICES - 1];
#pragma unroll
        for (int pair = 0; pair < PXI_TALLY_BATCH / 2; pair += 2) {
            const uint4 four = *(const uint4 *)(taps + first + 2 * pair);
            pxi_tally_pair(&tally, held, pair, read(four.x), read(four.y));
            pxi_tally_pair(&tally, held, pair + 1, read(four.z), read(four.w));
        }
        if (!__any_sync(PXI_WHOLE_WARP, tally.is_open))
            break;
    }
    return tally;
}

PXI_DEVICE void list_children(const pxi_shape_level_arguments &job, pxi_shape_node node,
                              uint32_t is_open)
{
    const int level = job.level - 1;
    const bool has_right = 2 * node.x + 1 < pxi_blocks_along(job.scan.width, level, PXI_TILE);
    const bool has_lower = 2 * node.y + 1 < pxi_blocks_along(job.scan.height, level, PXI_NODE_ROWS);
    uint32_t quarters = 0, count = 0; /* two bits for each that is open */
    for (uint32_t right = 0; right < 2; right++) {
        const uint32_t rows = team_ballot(is_open >> 16 * right & 0xffff);
        for (uint32_t down = 0; down < 2; down++)
            if (rows >> down * PXI_NODE_ROWS / 2 & TEAM_BITS >> PXI_NODE_ROWS / 2 &&
                (has_right || !right) && (has_lower || !down))
                quarters |= (right | down << 1) << 2 * count++;
    }
    const uint32_t groups = count ? pxi_child_count(&job.scan.model, job.level, node.group) : 0;
    uint32_t start = 0;
    if (count && team_row() == 0)
        start = atomicAdd(&job.counts->nodes[level], count * groups);
    start = __shfl_sync(PXI_WHOLE_WARP, start, 0, PXI_NODE_ROWS);
    for (uint32_t i = team_row(); i < count * groups && start + i < job.room; i += PXI_NODE_ROWS) {
        const uint32_t quarter = quarters >> 2 * (i / groups);
        job.children[start + i] = {
            pxi_child_at(&job.scan.model, job.level, node.group, (int32_t)(i % groups)),
            (uint16_t)(2 * node.x + (quarter & 1)), (uint16_t)(2 * node.y + (quarter >> 1 & 1))};
    }
}

/* `room` is the team's. */
PXI_DEVICE void list_peaks(const pxi_shape_level_arguments &job, pxi_shape_node node,
                           const pxi_tally &tally, uint32_t *room)
{
    constexpr int COLUMNS = PXI_TILE / PXI_PEAK_SIDE;
    static_assert((PXI_SLICES + 1) * PXI_NODE_ROWS <= PXI_PROBES, "a tally fits in the taps' room");
    if (!__any_sync(PXI_WHOLE_WARP, tally.is_open))
        return;
    __syncwarp();
#pragma unroll
    for (int k = 0; k < PXI_SLICES; k++)
        room[k * PXI_NODE_ROWS + team_row()] = tally.slices[k];
    room[PXI_SLICES * PXI_NODE_ROWS + team_row()] = tally.is_open;
    __syncwarp();
    for (int i = team_row(); i < COLUMNS * PXI_NODE_ROWS / PXI_PEAK_SIDE; i += PXI_NODE_ROWS) {
        pxi_shape_peak peak = {job.scan.x + node.x * PXI_TILE, job.scan.y + node.y * PXI_NODE_ROWS,
                               0, node.group};
        if (pxi_find_peak(&job.scan, room, PXI_NODE_ROWS, i % COLUMNS * PXI_PEAK_SIDE,
                          i / COLUMNS * PXI_PEAK_SIDE, &peak))
            if (const uint32_t place = atomicAdd(&job.counts->peaks, 1); place < job.room)
                job.peaks[place] = peak;
    }
}

PXI_KERNEL(shape_level, pxi_shape_level_arguments, job, PXI_NODE_THREADS)
{
    __shared__ __align__(16) uint32_t rooms[TEAMS][PXI_PROBES + 4]; /* teams start on other banks */
    uint32_t *room = rooms[threadIdx.x / PXI_NODE_ROWS];
    const uint32_t count = job.nodes ? job.counts->nodes[job.level] : job.count;
    if (job.nodes && count > job.room)
        return;
    const uint32_t place_in_warp = pxi_lane() / PXI_NODE_ROWS;
    for (uint32_t i = blockIdx.x * TEAMS + threadIdx.x / PXI_NODE_ROWS; i - place_in_warp < count;
         i += gridDim.x * TEAMS) {
        const uint32_t number = min(i, count - 1);
        const pxi_shape_node node =
            job.nodes ? job.nodes[number] : top_node(job, job.first + number);
        pxi_tally tally = tally_node(job, node, room);
        tally.is_open = i < count ? tally.is_open : 0;
        if (job.level > 0)
            list_children(job, node, tally.is_open);
        else
            list_peaks(job, node, tally, room);
    }
}

/* ---- Fits: a warp for each ---- */

PXI_KERNEL(shape_fit, pxi_shape_fit_arguments, job, PXI_POINT_LANES)
{
    pxi_fitter fitter = pxi_start_fit(&job.model, job.fits[blockIdx.x].seed);
    for (bool is_finished = false; !is_finished;) {
        const pxi_point_batch *batches = pxi_batches_at(&job.model, fitter.batches);
        float sums[PXI_FIT_SUMS] = {0};
        for (int32_t i = 0; i < fitter.batch_count; i++)
            pxi_add_points(&job.map, &fitter, batches + i, pxi_lane(), sums);
#pragma unroll
        for (int k = 0; k < PXI_FIT_SUMS; k++)
            sums[k] = pxi_warp_sum(sums[k]);
        is_finished = pxi_finish_pass(&job.model, sums, &fitter);
    }
    if (pxi_lane() == 0)
        job.fits[blockIdx.x] = fitter.fit;
}
