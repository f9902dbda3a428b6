/* The kernels of shape matching. */
#include "cpu/shape/kernels/shape.h"
#include "core/image.h"
#include "cpu/shape/kernels/edges.h"
#include "harness.h"
#include "shape/shape.h"

/* A template cut from the corner of an image of waves and noise, with that image's planes. */
typedef struct setting {
    pxh_template *templ;
    pxi_shape_view view;
    pxi_shape_scan scan;
} setting;

static setting make_setting(const kernel_run *run)
{
    const int64_t width = kernel_choice(run, 40, 150, 256),
                  height = kernel_choice(run, 40, 70, 256);
    const pxh_image image =
        kernel_image(run, width, height, kernel_choice(run, 1, 3, 1),
                     (pxh_type)kernel_choice(run, PXH_UINT8, PXH_FLOAT64, PXH_UINT8));
    for (int64_t i = 0; i < width * height * image.channels; i++) {
        const int64_t x = i % width, y = i / width % height, channel = i / width / height;
        const double wave = sin(0.17 * (double)(x + channel)) + sin(0.11 * (double)(x + 2 * y));
        set_sample(&image, x, y, channel,
                   120 + 60 * tanh(4 * wave) + 2 * random_normal(run->random));
    }
    const pxh_image corner = pxi_crop(&image, pxi_rect(0, 0, 40, 40));
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_SHAPE;
    options.angle = &(pxh_range){-10, 10};
    options.polarity =
        (pxh_polarity)kernel_choice(run, PXH_POLARITY_SAME, PXH_POLARITY_LOCAL, PXH_POLARITY_SAME);
    setting made = {0};
    assert_ok(pxh_template_create(run->context, &corner, &options, &made.templ));
    const pxi_shape *shape = pxi_shape_of(made.templ);
    const pxi_scope scope = {.part.pixels = image, .area = {0, 0, width, height}};
    made.scan = (pxi_shape_scan){.model = shape->model,
                                 .pyramid.top = PXI_SHAPE_LEVELS - 1,
                                 .least_count = (int32_t)kernel_choice(run, 1, PXI_PROBES, 1)};
    assert_ok(pxi_open_view(run->context, shape, &scope, scope.area, &made.view));
    assert_ok(pxi_prepare_scan(run->context, &made.view, scope.area, &made.scan));
    return made;
}

static bool bit_at(const pxi_planes *planes, int32_t plane, int32_t x, int32_t y)
{
    return *pxi_word_at(planes, plane, x >> 5, y) >> (x & 31) & 1;
}

/* Whether the map has an edge for any of the planes in the window that planes.h gives a cell. */
static bool has_edge(const pxi_edge_job *job, uint32_t planes, int level, int32_t x, int32_t y)
{
    const pxi_edge_map *map = &job->map;
    const int64_t side = 1 << level;
    const pxh_rect window =
        pxi_rect_intersect(pxi_rect(x * side - 1, y * side - 1, 3 * side, 3 * side),
                           pxi_rect(0, 0, map->width, map->height));
    uint32_t seen = 0;
    for (int64_t channel = 0; channel < map->channels; channel++)
        for (int64_t row = window.y; row < window.y + window.height; row++)
            for (int64_t column = window.x; column < window.x + window.width; column++)
                seen |= pxi_planes_of_edge(
                    job->set, map->words[(channel * map->rows + row) * map->columns + column]);
    return seen & planes;
}

KERNEL_CHECK(edge)
{
    setting made = make_setting(run);
    const pxi_edge_job *job = &made.view.edges;
    const pxi_plane_pyramid *pyramid = &made.scan.pyramid;
    const int64_t area = (int64_t)job->map.width * job->map.height;
    void *workspace = kernel_memory((int64_t)kernels->workspace_bytes);
    KERNEL_CALL("find_in_span, per pixel", PXI_SPAN_TILES * PXI_TILE * PXI_TILE,
                kernels->find_in_span(job, 0, 0, workspace));
    KERNEL_CALL("spread, per pixel", area, kernels->spread(pyramid, 0));
    KERNEL_CALL("unite, per pixel", area, kernels->unite(pyramid, 0));
    expect_same(job->map.words, (int64_t)sizeof(uint32_t) * pxi_edge_map_words(&job->map));
    for (int i = 0; i < 100; i++) {
        const int level = (int)random_between(run->random, 0, pyramid->top);
        const int32_t plane = (int32_t)random_between(run->random, 0, job->set.count - 1);
        const int32_t x = (int32_t)random_between(run->random, -4, (job->map.width >> level) + 2);
        const int32_t y = (int32_t)random_between(run->random, -4, (job->map.height >> level) + 2);
        const pxi_planes *planes = &pyramid->levels[level];
        assert_int_equal(bit_at(planes, plane, x, y), has_edge(job, 1U << plane, level, x, y));
        if (level > 0)
            assert_int_equal(
                bit_at(planes, job->set.count + plane, x, y),
                has_edge(job, 1U << plane | 1U << pxi_next_plane(job->set, plane), level, x, y));
    }
    pxh_template_destroy(made.templ);
}

/* The count of one position, a probe at a time. */
static int32_t count_at(const pxi_shape_scan *scan, pxi_grid_pose pose, int32_t x, int32_t y)
{
    const pxi_placement placement = pxi_place_group(&scan->model, 0, pose);
    const pxi_point_batch *batches = pxi_batches_at(&scan->model, scan->model.probes);
    const pxi_planes *planes = scan->pyramid.levels;
    int32_t count = 0;
    for (int i = 0; i < PXI_PROBES; i++) {
        const pxi_probe_tap tap = pxi_tap_probe(scan, 0, &placement, batches + i / PXI_POINT_LANES,
                                                i % PXI_POINT_LANES, i);
        const int32_t bit = tap.shift + x;
        count += planes->words[tap.index + bit / PXI_TILE * planes->rows + y] >> bit % PXI_TILE & 1;
    }
    return count;
}

KERNEL_CHECK(shape)
{
    setting made = make_setting(run);
    const pxi_shape_scan *scan = &made.scan;
    const pxi_grid_pose group = pxi_group_at(&scan->model, 1, pxi_group_count(&scan->model, 1) / 2);
    const pxi_shape_block parent = {0, 0}, block = {0, 1};
    pxi_shape_block children[4];
    pxi_shape_peak peaks[PXI_TILE * PXI_TILE / (PXI_PEAK_SIDE * PXI_PEAK_SIDE)];
    const int32_t rows = kernels->block_rows;
    int32_t open = 0, count = 0;
    KERNEL_CALL("bound, per position", PXI_TILE * rows,
                open = kernels->bound(scan, 1, group, &parent, 1, children));
    KERNEL_CALL("count, per position", PXI_TILE * rows,
                count = kernels->count(scan, group, &block, 1, peaks));

    int32_t greatest = 0, found = 0;
    for (int32_t i = 0; i < PXI_TILE * rows; i++)
        greatest =
            (int32_t)pxi_max(greatest, count_at(scan, group, i % PXI_TILE, rows + i / PXI_TILE));
    for (int32_t i = 0; i < count; i++) {
        assert_int_equal(peaks[i].count, count_at(scan, group, peaks[i].x, peaks[i].y));
        found = (int32_t)pxi_max(found, peaks[i].count);
    }
    assert_int_equal(found, greatest >= scan->least_count ? greatest : 0);
    bool is_listed = false;
    for (int32_t i = 0; i < open; i++)
        is_listed |= children[i].x == block.x && children[i].y == block.y;
    assert_true(is_listed || count == 0);

    pxi_shape_fit fit = {.seed = {21, 19, 0, group}};
    KERNEL_CALL("fit, per point", scan->model.point_count,
                kernels->fit(&scan->model, &made.view.edges.map, &fit));
    expect_same(&fit, sizeof fit);
    pxh_template_destroy(made.templ);
}
