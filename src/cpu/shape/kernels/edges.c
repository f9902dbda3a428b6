#include "cpu/shape/kernels/edges.h"

#include "core/simd/sources.h"

enum {
    SPAN = PXI_SPAN_TILES * PXI_TILE,
    LEFT = 16, /* room before a row's first pixel, which keeps that aligned */
    STRIDE = LEFT + SPAN + 16,
    ROWS = PXI_TILE + 2 * PXI_EDGE_HALO,
    LIST = PXI_TILE * PXI_TILE + F32_LANES,
};

/* Each image has the span's first pixel at ORIGIN. */
enum { ORIGIN = PXI_EDGE_HALO * STRIDE + LEFT };

typedef struct workspace {
    float pixels[(ROWS + 1) * STRIDE]; /* and later the energies */
    float smoothed[ROWS * STRIDE];
    float line[2][STRIDE + 16];

    /* A tile's edges, gathered so that vectors can encode them. */
    float gradient_x[LIST], gradient_y[LIST], before[LIST], here[LIST], after[LIST];
    uint32_t words[LIST], planes[LIST];
    uint16_t places[LIST];
} workspace;

/* Reads the span and its halo. The image's border is repeated outwards. */
PXI_INLINE void read_span(source_layout layout, const pxi_source *source, int32_t left, int32_t top,
                          int32_t width, float *pixels)
{
    const int32_t first = left > 0 ? -PXI_EDGE_HALO : 0, last = width + PXI_EDGE_HALO;
    const int32_t end = (int32_t)pxi_min(last, source->image.width - left);
    for (int32_t y = -PXI_EDGE_HALO; y < PXI_TILE + PXI_EDGE_HALO; y++) {
        const int64_t from = pxi_clamp(top + y, 0, source->image.height - 1);
        float *row = pixels + y * STRIDE;
        for (int32_t x = first; x < end; x += F32_LANES)
            vf32_store(row + x, read_samples(layout, source, left + x, from));
        for (int32_t x = -PXI_EDGE_HALO; x < first; x++)
            row[x] = row[0];
        for (int32_t x = end; x < last; x++)
            row[x] = row[end - 1];
    }
}

static void measure_span(const pxi_source *given, int32_t left, int32_t top, int32_t width,
                         workspace *room)
{
    const pxi_source source = *given;
    float *pixels = room->pixels + ORIGIN, *smoothed = room->smoothed + ORIGIN;
    if (layout_of(&source) == LAYOUT_BYTES)
        read_span(LAYOUT_BYTES, &source, left, top, width, pixels);
    else
        read_span(layout_of(&source), &source, left, top, width, pixels);

    /* A line is smoothed across a row later than down, when its stores have finished. */
    for (int32_t y = -2; y <= PXI_TILE + 2; y++) {
        float *line = room->line[y & 1] + LEFT;
        const float *last_line = room->line[~y & 1] + LEFT;
        for (int32_t x = -4; x < width + 4 && y < PXI_TILE + 2; x += F32_LANES)
            vf32_store(line + x, pxi_smooth(pixels + (y - 2) * STRIDE + x, STRIDE));
        for (int32_t x = -2; x < width + 2 && y > -2; x += F32_LANES)
            vf32_store(smoothed + (y - 1) * STRIDE + x, pxi_smooth(last_line + x - 2, 1));
    }
    for (int32_t y = -1; y <= PXI_TILE; y++)
        for (int32_t x = -1; x <= width; x += F32_LANES)
            vf32_store(pixels + y * STRIDE + x,
                       pxi_energy(pxi_gradient_at(smoothed + y * STRIDE + x, STRIDE)));
}

static float tile_threshold(const float *smoothed, pxi_edge_limits limits)
{
    enum { PER_ROW = PXI_TILE / F32_LANES, SAMPLES = PER_ROW * PXI_TILE / PXI_NOISE_STRIDE };
    vf32 grains[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        grains[i] = pxi_grain_at(
            smoothed + i / PER_ROW * PXI_NOISE_STRIDE * STRIDE + i % PER_ROW * F32_LANES, STRIDE);
    for (int step = 0; step < PXI_NOISE_BISECTIONS; step++) {
        const float level = pxi_noise_level(limits);
        vi32 quiet = {0};
        for (int i = 0; i < SAMPLES; i++)
            quiet -= grains[i] <= level;
        limits = pxi_narrow_limits(limits, (int32_t)vf32_sum(pxi_to_reals(quiet)));
    }
    return limits.greatest;
}

/* Lists the edges of the tile that starts at `column` of the span, and at (left, top) of the map.
 */
static int list_edges(const pxi_edge_job *job, int32_t column, int32_t left, int32_t top,
                      workspace *room)
{
    const float *energies = room->pixels + ORIGIN + column;
    const float *smoothed = room->smoothed + ORIGIN + column;
    const float threshold = tile_threshold(smoothed, job->limits);
    const int64_t inner_width = pxi_min(job->map.width - 1 - left, PXI_TILE);
    const uint32_t inner = (uint32_t)((UINT64_C(1) << inner_width) - 1) & (left == 0 ? ~1U : ~0U);
    int count = 0;
    for (int y = top == 0; y < pxi_min(job->map.height - 1 - top, PXI_TILE); y++) {
        vi32 is_strong = {0};
        for (int x = 0; x < PXI_TILE; x += F32_LANES)
            is_strong |= vf32_load(energies + y * STRIDE + x) > threshold;
        if (!vi32_bits(is_strong))
            continue;
        uint32_t bits = 0;
        for (int x = 0, at = y * STRIDE; x < PXI_TILE; x += F32_LANES, at += F32_LANES)
            bits |= vi32_bits(pxi_is_edge(pxi_profile_at(smoothed + at, energies + at, STRIDE),
                                          threshold))
                    << x;
        for (bits &= inner; bits; bits &= bits - 1)
            room->places[count++] = (uint16_t)(y * PXI_TILE + __builtin_ctz(bits));
    }
    for (int i = 0; i < count; i++) {
        const int at = room->places[i] / PXI_TILE * STRIDE + room->places[i] % PXI_TILE;
        room->gradient_x[i] = smoothed[at + 1] - smoothed[at - 1];
        room->gradient_y[i] = smoothed[at + STRIDE] - smoothed[at - STRIDE];
        const int step =
            1 + (STRIDE - 1) * (fabsf(room->gradient_x[i]) < fabsf(room->gradient_y[i]));
        room->before[i] = energies[at - step];
        room->here[i] = energies[at];
        room->after[i] = energies[at + step];
    }
    return count;
}

static void record_edges(const pxi_edge_job *job, int count, int32_t left, int32_t top,
                         uint32_t *words, workspace *room)
{
    for (int i = 0; i < count; i += F32_LANES) {
        const pxi_profile profile = {
            {vf32_load(room->gradient_x + i), vf32_load(room->gradient_y + i)},
            vf32_load(room->before + i),
            vf32_load(room->here + i),
            vf32_load(room->after + i)};
        const vu32 encoded = pxi_encode_edge(profile, job->limits.least);
        vu32_store(room->words + i, encoded);
        vu32_store(room->planes + i, pxi_planes_of_edge(job->set, encoded));
    }
    const int32_t columns = job->map.columns, plane_words = job->marks.strips * job->marks.rows;
    const int32_t corner = pxi_word_index(&job->marks, 0, left / PXI_TILE, top);
    for (int i = 0; i < count; i++) {
        const int x = room->places[i] % PXI_TILE, y = room->places[i] / PXI_TILE;
        words[(top + y) * columns + left + x] = room->words[i];
        for (uint32_t planes = room->planes[i]; planes; planes &= planes - 1)
            job->marks.words[corner + __builtin_ctz(planes) * plane_words + y] |= 1U << x;
    }
}

static void find_in_span(const pxi_edge_job *job, int32_t left, int32_t top, void *room)
{
    const pxi_edge_map *map = &job->map;
    const int32_t width = (int32_t)pxi_min(SPAN, map->columns - left);
    for (int32_t channel = 0; channel < map->channels; channel++) {
        uint32_t *words = map->words + (size_t)channel * map->columns * map->rows;
        for (int32_t y = top; y < top + PXI_TILE; y++)
            for (int32_t x = left; x < left + width; x += F32_LANES)
                vu32_store(words + y * map->columns + x, vu32_splat(0));
        measure_span(&job->channels[channel], left, top, width, room);
        for (int32_t x = 0; x < width; x += PXI_TILE)
            record_edges(job, list_edges(job, x, left + x, top, room), left + x, top, words, room);
    }
}

static void spread(const pxi_plane_pyramid *pyramid, int32_t plane)
{
    for (int level = 0; level <= pyramid->top; level++) {
        const pxi_planes to = pyramid->levels[level];
        const pxi_planes from = level ? pyramid->levels[level - 1] : pyramid->marks;
        const int32_t rows = to.last_live_row + 1 - PXI_FIRST_LIVE_ROW, times = level ? 2 : 1;
        memset(pxi_word_at(&to, plane, to.first_strip, to.first_row), 0, pxi_plane_bytes(&to));
        for (int32_t strip = PXI_FIRST_LIVE_STRIP; strip <= to.last_live_strip; strip++) {
            uint32_t *words = pxi_word_at(&to, plane, strip, PXI_FIRST_LIVE_ROW);
            const uint32_t *below =
                pxi_word_at(&from, plane, times * strip, times * PXI_FIRST_LIVE_ROW);
            if (level == 0) {
                PXI_INDEPENDENT
                for (int64_t y = 0; y < rows; y++)
                    words[y] = pxi_dilate_word(below + y, from.rows);
            } else {
                PXI_INDEPENDENT
                for (int64_t y = 0; y < rows; y++)
                    words[y] = pxi_pool_word(below + 2 * y, from.rows);
            }
        }
    }
}

static void unite(const pxi_plane_pyramid *pyramid, int32_t plane)
{
    for (int level = 1; level <= pyramid->top; level++) {
        const pxi_planes *planes = &pyramid->levels[level];
        const int64_t size = planes->strips * planes->rows;
        const uint32_t *own = planes->words + plane * size;
        const uint32_t *next = planes->words + pxi_next_plane(pyramid->set, plane) * size;
        uint32_t *both = planes->words + (pyramid->set.count + plane) * size;
        PXI_INDEPENDENT
        for (int64_t i = 0; i < size; i++)
            both[i] = own[i] | next[i];
    }
}

const pxi_edge_kernels PXI_KERNEL_TABLE(edge) = {find_in_span, sizeof(workspace), spread, unite};
