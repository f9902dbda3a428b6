/* Volumes, against the definitions. Each window is also scored as a volume of its own, and a plain
 * search of those scores must give the library's hits bit for bit. */
#include <stdlib.h>

#include "core/memory.h"
#include "support.h"

typedef enum content { NOISE, WAVES, SPECKS, TERRACES, RAMP, OFFSET, SPIKES, CONTENTS } content;

/* Images whose rows are slices, and whose channels lie along x. */
typedef struct scene {
    int round;
    test_image volume, templ, mask;
    pxh_volume mask_view;
    pxh_volume_options options;
    int64_t size[3], positions[3], count; /* x, y, z */
    pxh_volume_hit *windows;              /* each position, scored alone */
} scene;

static pxh_volume as_volume(const pxh_image *image)
{
    return (pxh_volume){image->data,           image->channels,   image->width,
                        image->height,         image->row_stride, image->pixel_stride,
                        image->channel_stride, image->type,       image->memory};
}

static double voxel(const test_image *image, int64_t x, int64_t y, int64_t z)
{
    return get_sample(&image->view, y, z, x);
}

static double draw_voxel(random_state *random, content kind, bool is_float, double x, double y,
                         double z)
{
    const double wave =
        128 + 50 * sin(0.31 * x + 0.2 * z + sin(0.4 * y)) + 50 * cos(0.23 * y - 0.37 * z);
    const double luck = random_unit(random);
    switch (kind) {
    case NOISE: return 255 * luck;
    case WAVES: return wave + 4 * luck;
    case SPECKS: return luck < 0.002 ? 200 * random_unit(random) : 17;
    case TERRACES: return 40 * floor(wave / 80);
    case RAMP: return x + 2 * y + fmod(z, 2);
    case OFFSET: return is_float ? 1e6 + wave / 16 : 30000 * (x > 9) + wave / 32 + luck;
    default: return luck < 0.001 && is_float ? NAN : luck < 0.003 ? 1e30 : wave;
    }
}

static void draw_template(random_state *random, scene *made)
{
    const double noise = random_between(random, 0, 1) ? 0 : 3, hidden = 0.3 * random_unit(random);
    const bool is_solid = random_between(random, 0, 1), is_flat = random_between(random, 0, 7) == 0;
    int64_t at[3];
    for (int axis = 0; axis < 3; axis++)
        at[axis] = random_between(random, 0, made->positions[axis] - 1);
    for (int64_t z = 0; z < made->size[2]; z++) {
        for (int64_t y = 0; y < made->size[1]; y++) {
            for (int64_t x = 0; x < made->size[0]; x++) {
                const bool is_first = x == made->size[0] - 1 && y + z == 0;
                double value = voxel(&made->volume, at[0] + x, at[1] + y, at[2] + z);
                value = is_flat || isnan(value) ? 17 : value + noise * random_normal(random);
                set_sample(&made->templ.view, y, z, x, value);
                set_sample(&made->mask.view, y, z, x,
                           is_first || (is_solid ? x + y + z > 1 : random_unit(random) > hidden));
            }
        }
    }
}

/* Some volumes are long enough on one axis to be cut into blocks, and some of their templates long
 * enough to be transformed along z. */
static void draw_scene(random_state *random, scene *made)
{
    const pxh_type type = (pxh_type)random_between(random, PXH_UINT8, PXH_FLOAT64);
    const content kind = (content)random_between(random, 0, CONTENTS - 1);
    const int64_t long_axis = pxi_min(2, random_between(random, -7, 3));
    int64_t sides[3];
    for (int axis = 0; axis < 3; axis++) {
        const bool is_long = axis == long_axis, is_thin = long_axis >= 0 && !is_long;
        made->size[axis] = random_between(random, 1, is_long ? 40 : is_thin ? 4 : 12);
        made->positions[axis] = is_long ? random_between(random, 300, 600)
                                        : random_between(random, 1, is_thin ? 4 : 24);
        sides[axis] = made->positions[axis] + made->size[axis] - 1;
    }
    made->count = made->positions[0] * made->positions[1] * made->positions[2];
    made->volume = test_image_create(sides[1], sides[2], sides[0], type, random);
    made->templ = test_image_create(made->size[1], made->size[2], made->size[0], type, random);
    made->mask = test_image_create(made->size[1], made->size[2], made->size[0], PXH_UINT16, random);
    const bool is_extreme = type == PXH_FLOAT64 && random_between(random, 0, 5) == 0;
    const double unit = !is_extreme ? 1 : random_between(random, 0, 1) ? 0x1p-200 : 0x1p200;
    for (int64_t z = 0; z < sides[2]; z++)
        for (int64_t y = 0; y < sides[1]; y++)
            for (int64_t x = 0; x < sides[0]; x++)
                set_sample(&made->volume.view, y, z, x,
                           unit * draw_voxel(random, kind, pxi_type_is_float(type), x, y, z));
    draw_template(random, made);
    made->mask_view = as_volume(&made->mask.view);
    made->options = (pxh_volume_options)PXH_VOLUME_OPTIONS_INIT;
    made->options.method = random_between(random, 0, 2) ? PXH_ZNCC : PXH_SSD;
    made->options.mask = random_between(random, 0, 2) ? NULL : &made->mask_view;
}

static void destroy_scene(scene *made)
{
    test_image_destroy(&made->volume);
    test_image_destroy(&made->templ);
    test_image_destroy(&made->mask);
}

/* Values are taken about the first, which keeps a large offset out of the sums. */
static double define_score(const scene *made, int64_t left, int64_t top, int64_t front)
{
    double count = 0, w0 = 0, t0 = 0, w1 = 0, t1 = 0, ww = 0, tt = 0, wt = 0, ssd = 0;
    for (int64_t z = 0; z < made->size[2]; z++) {
        for (int64_t y = 0; y < made->size[1]; y++) {
            for (int64_t x = 0; x < made->size[0]; x++) {
                if (made->options.mask && voxel(&made->mask, x, y, z) == 0)
                    continue;
                double w = voxel(&made->volume, left + x, top + y, front + z);
                double t = voxel(&made->templ, x, y, z);
                ssd += (w - t) * (w - t);
                if (count++ == 0)
                    w0 = w, t0 = t;
                w -= w0, t -= t0;
                w1 += w, t1 += t, ww += w * w, tt += t * t, wt += w * t;
            }
        }
    }
    const double norm = sqrt(count * ww - w1 * w1) * sqrt(count * tt - t1 * t1);
    if (made->options.method == PXH_SSD || isnan(ssd))
        return ssd;
    return ssd == 0 ? 1 : norm > 0 ? (count * wt - w1 * t1) / norm : 0;
}

static void assert_close(const scene *made, double score, double wanted, double tolerance)
{
    const double size = made->options.method == PXH_SSD ? wanted : 1;
    if (score != wanted && !(fabs(score - wanted) <= tolerance * size) &&
        !(isnan(score) && isnan(wanted)))
        fail_msg("round %d: a score is %.17g, not %.17g", made->round, score, wanted);
}

static void score_alone(pxh_context *cpu, random_state *random, scene *made)
{
    const pxh_volume whole = as_volume(&made->volume.view), templ = as_volume(&made->templ.view);
    const double any = made->options.method == PXH_SSD ? INFINITY : -INFINITY;
    pxh_volume_options options = made->options;
    pxh_volume_hits hits = {0};
    options.threshold = &any;
    options.exhaustive = true;
    made->windows = calloc((size_t)made->count, sizeof *made->windows);
    for (int64_t i = 0; i < made->count; i++) {
        const int64_t x = i % made->positions[0], y = i / made->positions[0] % made->positions[1];
        const int64_t z = i / made->positions[0] / made->positions[1];
        pxh_volume window = whole;
        window.data = (char *)whole.data + x * whole.voxel_stride + y * whole.row_stride +
                      z * whole.slice_stride;
        window.width = templ.width, window.height = templ.height, window.depth = templ.depth;
        pxh_volume_hit *hit = &made->windows[i];
        assert_ok(pxh_volume_find(cpu, &window, &templ, &options, &hits));
        *hit = hits.count > 0 ? hits.items[0] : (pxh_volume_hit){.score = NAN, .difference = NAN};
        hit->x = x, hit->y = y, hit->z = z;
        if (random_between(random, 0, made->count / 100) == 0)
            assert_close(made, hit->score, define_score(made, x, y, z), 1e-9);
    }
    pxh_volume_hits_free(&hits);
}

static void check_map(pxh_context *context, random_state *random, const scene *made)
{
    const pxh_volume volume = as_volume(&made->volume.view), templ = as_volume(&made->templ.view);
    const bool is_narrow = random_between(random, 0, 1);
    test_image map = test_image_create(made->positions[1], made->positions[2], made->positions[0],
                                       is_narrow ? PXH_FLOAT32 : PXH_FLOAT64, random);
    const pxh_volume scores = as_volume(&map.view);
    assert_ok(pxh_volume_score_map(context, &volume, &templ, &made->options, &scores));
    for (const pxh_volume_hit *alone = made->windows; alone < made->windows + made->count; alone++)
        assert_close(made, voxel(&map, alone->x, alone->y, alone->z),
                     is_narrow ? (float)alone->score : alone->score,
                     alone->difference == 0           ? 0
                     : pxi_type_is_float(volume.type) ? 1e-5
                                                      : 1e-6);
    test_image_destroy(&map);
}

static double sign_of(const scene *made)
{
    return made->options.method == PXH_SSD ? -1 : 1;
}

static bool is_peak(const scene *made, const pxh_volume_hit *own)
{
    const int64_t *count = made->positions;
    for (int64_t z = pxi_max(own->z - 1, 0); z < pxi_min(own->z + 2, count[2]); z++)
        for (int64_t y = pxi_max(own->y - 1, 0); y < pxi_min(own->y + 2, count[1]); y++)
            for (int64_t x = pxi_max(own->x - 1, 0); x < pxi_min(own->x + 2, count[0]); x++)
                if (sign_of(made) * made->windows[(z * count[1] + y) * count[0] + x].score >
                    sign_of(made) * own->score)
                    return false;
    return true;
}

static bool overlaps(const pxh_volume_hit *a, const pxh_volume_hit *b, double overlap)
{
    const int64_t shared = pxi_max(0, a->width - llabs(a->x - b->x)) *
                           pxi_max(0, a->height - llabs(a->y - b->y)) *
                           pxi_max(0, a->depth - llabs(a->z - b->z));
    return (double)shared / (double)(2 * a->width * a->height * a->depth - shared) > overlap;
}

/* Takes the best peak that is left, again and again. */
static void check_hits(const scene *made, const pxh_volume_options *options,
                       const pxh_volume_hits *hits)
{
    enum { MOST_CHECKED = 60 };
    const double sign = sign_of(made);
    bool *is_left = malloc((size_t)made->count);
    for (int64_t i = 0; i < made->count; i++)
        is_left[i] = sign * made->windows[i].score >= sign * *options->threshold &&
                     is_peak(made, &made->windows[i]);
    for (size_t number = 0; number < MOST_CHECKED; number++) {
        const pxh_volume_hit *best = NULL;
        for (const pxh_volume_hit *next = made->windows; next < made->windows + made->count; next++)
            if (is_left[next - made->windows] &&
                (!best || sign * next->score > sign * best->score ||
                 (next->score == best->score && next->difference < best->difference)))
                best = next;
        if (!best || (options->limit && number == (size_t)options->limit)) {
            assert_int_equal(hits->count, number);
            break;
        }
        if (number == hits->count ||
            memcmp(&hits->items[number], best, offsetof(pxh_volume_hit, center)) != 0)
            fail_msg("round %d: hit %zu of %zu is not (%d, %d, %d), which scores %.17g",
                     made->round, number, hits->count, (int)best->x, (int)best->y, (int)best->z,
                     best->score);
        for (int64_t i = 0; i < made->count; i++)
            is_left[i] = is_left[i] && &made->windows[i] != best &&
                         !overlaps(best, &made->windows[i], options->overlap);
    }
    free(is_left);
}

/* A threshold is some window's own score, so a bound that is too tight by any margin loses it. */
static void check_search(pxh_context *context, random_state *random, const scene *made)
{
    const pxh_volume volume = as_volume(&made->volume.view), templ = as_volume(&made->templ.view);
    const double sign = sign_of(made);
    double threshold = -sign * INFINITY;
    const int64_t tries = random_between(random, 0, 3) * random_between(random, 0, made->count);
    for (int64_t i = 0; i < tries; i++)
        threshold =
            sign * fmax(sign * threshold,
                        sign * made->windows[random_between(random, 0, made->count - 1)].score);
    pxh_volume_options options = made->options;
    options.threshold = &threshold;
    options.limit = random_between(random, 0, 2) * random_between(random, 1, 2);
    options.overlap = (double)random_between(random, 0, 4) / 4;
    options.exhaustive = random_between(random, 0, 4) == 0;
    options.subpixel = options.limit && random_between(random, 0, 1);
    pxh_volume_hits hits = {0};
    assert_ok(pxh_volume_find(context, &volume, &templ, &options, &hits));
    check_hits(made, &options, &hits);
    for (const pxh_volume_hit *hit = hits.items; hit < hits.items + hits.count; hit++)
        assert_true(fabs(hit->center[2] - (double)hit->z - (double)(hit->depth - 1) / 2) <=
                    options.subpixel + 1e-9);
    pxh_volume_hits_free(&hits);
}

static void test_maps_and_searches(void **state)
{
    (void)state;
    test_contexts contexts = test_contexts_create(PXH_ENGINE_AUTO);
    pxh_context *cpu = NULL;
    assert_ok(pxh_context_create(NULL, &cpu));
    for (int round = 0; round < test_rounds(120); round++) {
        random_state random = random_start((uint64_t)round);
        scene made = {.round = round};
        draw_scene(&random, &made);
        score_alone(cpu, &random, &made);
        for (int i = 0; i < contexts.count; i++) {
            pxh_context_set_threads(contexts.items[i], (int)random_between(&random, 1, 5));
            check_map(contexts.items[i], &random, &made);
            check_search(contexts.items[i], &random, &made);
            check_search(contexts.items[i], &random, &made);
        }
        free(made.windows);
        destroy_scene(&made);
    }
    pxh_context_destroy(cpu);
    test_contexts_destroy(&contexts);
}

/* A new context each time, since an old one has kept its memory. */
static void test_any_allocation_may_fail(void **state)
{
    (void)state;
    enum { SIDE = 20, PART = 8, POSITIONS = SIDE - PART + 1 };
    static float voxels[SIDE][SIDE][SIDE], scores[POSITIONS][POSITIONS][POSITIONS];
    random_state random = random_start(1000);
    for (int i = 0; i < SIDE * SIDE * SIDE; i++) {
        const int x = i % SIDE, y = i / SIDE % SIDE, z = i / SIDE / SIDE;
        voxels[z][y][x] = (float)draw_voxel(&random, WAVES, true, x, y, z);
    }
    const pxh_volume volume = pxh_volume_view(voxels, SIDE, SIDE, SIDE, PXH_FLOAT32);
    const pxh_volume map = pxh_volume_view(scores, POSITIONS, POSITIONS, POSITIONS, PXH_FLOAT32);
    pxh_volume templ = volume;
    templ.data = &voxels[3][4][5];
    templ.width = templ.height = templ.depth = PART;
    pxh_volume_options options = PXH_VOLUME_OPTIONS_INIT;
    options.mask = &templ;
    options.subpixel = true;
    for (int call = 0; call < 3; call++) {
        pxh_status status = PXH_ERROR_MEMORY;
        pxh_volume_hits hits = {0};
        options.limit = call;
        options.exhaustive = call == 2;
        for (int64_t successes = 0; status == PXH_ERROR_MEMORY; successes++) {
            pxh_context *context = NULL;
            assert_int_equal(hits.count, 0);
            assert_ok(pxh_context_create(NULL, &context));
            pxi_fail_allocation_after(successes);
            status = call ? pxh_volume_find(context, &volume, &templ, &options, &hits)
                          : pxh_volume_score_map(context, &volume, &templ, &options, &map);
            pxi_fail_allocation_after(-1);
            pxh_context_destroy(context);
        }
        assert_ok(status);
        assert_true(call ? hits.count > 0 && hits.items->score == 1 && hits.items->z == 3
                         : scores[3][4][5] == 1);
        pxh_volume_hits_free(&hits);
    }
}

static void test_arguments(void **state)
{
    (void)state;
    static float memory[64];
    pxh_context *context = NULL;
    assert_ok(pxh_context_create(NULL, &context));
    const pxh_volume volume = pxh_volume_view(memory, 4, 3, 2, PXH_FLOAT32);
    const pxh_volume templ = pxh_volume_view(memory, 2, 2, 2, PXH_FLOAT32);
    pxh_volume map = pxh_volume_view(memory, 3, 2, 1, PXH_FLOAT32);
    pxh_volume_hits hits = {0};
    assert_refused(pxh_volume_find(context, NULL, &templ, NULL, &hits), PXH_ERROR_VALUE,
                   "volume is NULL");
    assert_refused(pxh_volume_find(context, &volume, &templ, NULL, NULL), PXH_ERROR_VALUE, "hits");
    assert_refused(
        pxh_volume_find(context, &templ, &volume, NULL, &hits), PXH_ERROR_VALUE,
        "(2, 3, 4), is larger than the volume, of shape (2, 2, 2); are the two swapped?");
    assert_refused(pxh_volume_score_map(context, &volume, &templ, NULL, &map), PXH_ERROR_VALUE,
                   "overlaps");
    map = pxh_volume_view(memory + 32, 2, 3, 1, PXH_FLOAT32);
    assert_refused(pxh_volume_score_map(context, &volume, &templ, NULL, &map), PXH_ERROR_VALUE,
                   "must have (1, 2, 3)");

    pxh_volume huge = {memory, 1 << 16, 1 << 16, 1 << 16, 0, 0, 0, PXH_FLOAT32, PXH_MEMORY_HOST};
    assert_refused(pxh_volume_find(context, &huge, &huge, NULL, &hits), PXH_ERROR_LIMIT,
                   "template");
    assert_refused(pxh_volume_find(context, &huge, &templ, NULL, &hits), PXH_ERROR_LIMIT, "rows");
    huge.memory = PXH_MEMORY_CUDA;
    assert_refused(pxh_volume_find(context, &huge, &templ, NULL, &hits), PXH_ERROR_VALUE, "GPU");
    pxh_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_maps_and_searches),
        cmocka_unit_test(test_any_allocation_may_fail),
        cmocka_unit_test(test_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
