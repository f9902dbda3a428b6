/* Tracking and registration, against known motions. */
#include <stdlib.h>

#include "core/error.h"
#include "core/image.h"
#include "core/memory.h"
#include "waves.h"

static test_contexts contexts;

typedef struct frames {
    test_image before, after;
} frames;

static frames frames_create(random_state *random, int64_t side, int64_t channels, pxh_type type,
                            double dx, double dy)
{
    const waves texture = waves_create(random, 6, type);
    const frames made = {test_image_create(side, side, channels, type, random),
                         test_image_create(side, side, channels, type, random)};
    waves_fill(&texture, 0, 0, &made.before.view);
    waves_fill(&texture, dx, dy, &made.after.view);
    return made;
}

static void frames_destroy(frames *pair)
{
    test_image_destroy(&pair->before);
    test_image_destroy(&pair->after);
}

static void check_field(pxh_context *context, const frames *pair, const pxh_track_options *options,
                        double dx, double dy)
{
    pxh_vector vectors[4];
    int64_t columns = 0, rows = 0;
    assert_ok(pxh_track_shape(&pair->before.view, options, &columns, &rows));
    assert_true(columns == 2 && rows == 2);
    assert_ok(pxh_track(context, &pair->before.view, &pair->after.view, options, vectors));
    const double first = (double)options->radius + (double)(options->window - 1) / 2;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++) {
            const pxh_vector *vector = &vectors[row * columns + column];
            const double within = 0.03;
            assert_true(vector->x == first + (double)(column * options->step));
            assert_true(vector->y == first + (double)(row * options->step));
            assert_true(vector->valid && vector->flags == 0);
            assert_float_equal(vector->dx, dx, within);
            assert_float_equal(vector->dy, dy, within);
            assert_float_equal(vector->score, 1, within / 10);
        }
}

static void measures_shifts_at_any_size_and_type(void **state)
{
    (void)state;
    random_state random = random_start(1);
    for (int round = 0; round < test_rounds(24); round++) {
        const bool is_large = round % 24 == 20;
        const pxh_track_options options = {.size = sizeof options,
                                           .window =
                                               is_large ? 130 : random_between(&random, 19, 50),
                                           .deform = round % 5 < 3,
                                           .step = random_between(&random, 1, 20),
                                           .radius = random_between(&random, 3, is_large ? 5 : 20)};
        const double reach = (double)options.radius - 0.8;
        const double dx = round % 3 ? reach * (2 * random_unit(&random) - 1) : reach;
        const double dy = reach * (2 * random_unit(&random) - 1);
        frames pair =
            frames_create(&random, options.window + 2 * options.radius + options.step,
                          1 + round % 4, round % 2 ? PXH_UINT8 : (pxh_type)(round % 5), dx, dy);
        for (int i = 0; i < contexts.count; i++)
            check_field(contexts.items[i], &pair, &options, dx, dy);
        frames_destroy(&pair);
    }
}

/* Asserts that every context flags the point alike. */
static pxh_vector track_point(const frames *pair, double x, double y)
{
    pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
    options.points = &(pxh_point){x, y};
    options.point_count = 1;
    pxh_vector vectors[PXI_LENGTH(contexts.items)] = {0};
    for (int i = 0; i < contexts.count; i++) {
        assert_ok(pxh_track(contexts.items[i], &pair->before.view, &pair->after.view, &options,
                            &vectors[i]));
        assert_int_equal(vectors[i].flags, vectors[0].flags);
    }
    return vectors[0];
}

static double flat(double x, double y)
{
    return 200 + 0 * (x + y);
}

static double slanted_edge(double x, double y)
{
    return 128 + 100 * tanh(0.9 * (x - 32) + 0.4 * (y - 32));
}

static double lattice(double x, double y)
{
    return 128 + 50 * (sin(1.1 * x) + sin(1.1 * y));
}

static uint32_t flags_of(double (*picture)(double x, double y))
{
    const test_image image = test_image_create(64, 64, 1, PXH_UINT8, NULL);
    frames pair = {image, image};
    for (int y = 0; y < 64; y++)
        for (int x = 0; x < 64; x++)
            set_sample(&image.view, x, y, 0, picture(x, y));
    const uint32_t flags = track_point(&pair, 31.5, 31.5).flags;
    test_image_destroy(&pair.before);
    return flags;
}

static void flags_what_cannot_be_measured(void **state)
{
    (void)state;
    assert_int_equal(flags_of(flat), PXH_TRACK_FLAT);
    assert_true(flags_of(slanted_edge) & PXH_TRACK_EDGE);
    assert_int_equal(flags_of(lattice), PXH_TRACK_AMBIGUOUS);
}

enum { MANY_POINTS = 60, MOST_VECTORS = 40 * 40 };

static void scatter_points(random_state *random, double low, double high,
                           pxh_point points[MANY_POINTS])
{
    for (int i = 0; i < MANY_POINTS; i++) {
        points[i].x = low + (high - low) * random_unit(random);
        points[i].y = low + (high - low) * random_unit(random);
    }
}

typedef struct field {
    pxh_vector vectors[MOST_VECTORS];
    int64_t count;
} field;

/* The result lasts until the next call. */
static const field *track_all(pxh_context *context, const frames *pair,
                              const pxh_track_options *options)
{
    static field result;
    int64_t columns = 0, rows = 0;
    assert_ok(pxh_track_shape(&pair->before.view, options, &columns, &rows));
    result.count = columns * rows;
    assert_true(result.count <= MOST_VECTORS);
    assert_ok(pxh_track(context, &pair->before.view, &pair->after.view, options, result.vectors));
    return &result;
}

static void missing_data_spoils_only_its_pixels(void **state)
{
    (void)state;
    random_state random = random_start(3);
    frames pair = frames_create(&random, 70, 1, PXH_FLOAT32, 4, 5);
    const pxh_vector in_corner = track_point(&pair, 15.5, 15.5);
    assert_true(in_corner.flags == 0 && hypot(in_corner.dx - 4, in_corner.dy - 5) < 0.01);
    assert_int_equal(track_point(&pair, 14.5, 30).flags, PXH_TRACK_NO_DATA);
    assert_int_equal(track_point(&pair, 1e300, 30).flags, PXH_TRACK_NO_DATA);
    assert_true(isnan(track_point(&pair, NAN, 30).dx));

    set_sample(&pair.after.view, 35, 36, 0, NAN);
    set_sample(&pair.after.view, 15, 25, 0, 1e30);
    set_sample(&pair.before.view, 32, 32, 0, INFINITY);
    const pxh_vector holed = track_point(&pair, 31.5, 31.5);
    assert_true(holed.flags == 0 && hypot(holed.dx - 4, holed.dy - 5) < 0.01);
    for (int i = 0; i < 70 * 40; i++)
        set_sample(&pair.before.view, i % 70, i / 70, 0, NAN);
    assert_int_equal(track_point(&pair, 31.5, 31.5).flags, PXH_TRACK_NO_DATA);
    frames_destroy(&pair);
}

static void flags_movement_past_the_radius(void **state)
{
    (void)state;
    random_state random = random_start(2);
    frames pair = frames_create(&random, 64, 1, PXH_UINT8, 8.9, 1);
    pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
    assert_int_equal(track_all(contexts.items[0], &pair, &options)->vectors[0].flags, 0);
    options.radius = 8;
    assert_int_equal(track_all(contexts.items[0], &pair, &options)->vectors[0].flags,
                     PXH_TRACK_BORDER);
    frames_destroy(&pair);
}

/* A turn of ten degrees, growth and a far shift, on the grid and at points. */
static void follows_a_far_turn(void **state)
{
    (void)state;
    enum { SIDE = 200 };
    random_state random = random_start(4);
    const double middle = (SIDE - 1) / 2.0, along = 1.05 * cos(0.17453293),
                 aside = 1.05 * sin(0.17453293);
    const waves texture = waves_create(&random, 6, PXH_UINT8);
    frames pair = frames_create(&random, SIDE, 1, PXH_UINT8, 0, 0);
    waves_fill(&texture, 0, 0, &pair.before.view);
    waves_paint(&texture, INFINITY, INFINITY, (placing){middle + 21.3, middle - 14.6, 10, 1.05},
                &pair.after.view);
    pxh_point points[MANY_POINTS];
    scatter_points(&random, 20, SIDE - 20, points);
    for (int i = 0; i < 2 * contexts.count; i++) {
        pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
        options.points = i % 2 ? points : NULL;
        options.point_count = i % 2 ? 10 : 0;
        const field *found = track_all(contexts.items[i / 2], &pair, &options);
        for (const pxh_vector *vector = found->vectors; vector < found->vectors + found->count;
             vector++) {
            const double x = vector->x - middle, y = vector->y - middle;
            const double to_x = 21.3 + along * x + aside * y, to_y = -14.6 - aside * x + along * y;
            const double miss = hypot(x + vector->dx - to_x, y + vector->dy - to_y);
            assert_true(vector->flags || miss < 0.5);
            if (fmax(fabs(to_x), fabs(to_y)) > middle - 22)
                continue;
            assert_true(vector->flags == 0 && miss < 0.02 && vector->error < 0.02);
            assert_float_equal(vector->gradient[0][0], along - 1, 0.002);
            assert_float_equal(vector->gradient[0][1], aside, 0.002);
            assert_float_equal(vector->gradient[1][0], -aside, 0.002);
        }
    }
    frames_destroy(&pair);
}

static double bend(double y)
{
    return 4 * sin(y / 35);
}

/* A window that only turned and stretched would miss the crests by 0.14 pixels. */
static void follows_a_bend_at_any_step(void **state)
{
    (void)state;
    enum { SIDE = 112 };
    random_state random = random_start(5);
    const waves texture = waves_create(&random, 6, PXH_UINT16);
    frames pair = frames_create(&random, SIDE, 1, PXH_UINT16, 0, 0);
    for (int y = 0; y < SIDE; y++) {
        const pxh_image before = pxi_crop(&pair.before.view, pxi_rect(0, y, SIDE, 1));
        const pxh_image after = pxi_crop(&pair.after.view, pxi_rect(0, y, SIDE, 1));
        waves_fill(&texture, 0, -y, &before);
        waves_fill(&texture, bend(y), -y, &after);
    }
    const int64_t steps[] = {16, 7, 40};
    for (size_t i = 0; i < PXI_LENGTH(steps) * (size_t)contexts.count; i++) {
        pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
        options.step = steps[i % PXI_LENGTH(steps)];
        const field *found = track_all(contexts.items[i / PXI_LENGTH(steps)], &pair, &options);
        for (const pxh_vector *vector = found->vectors; vector < found->vectors + found->count;
             vector++)
            assert_true(!vector->flags && hypot(vector->dx - bend(vector->y), vector->dy) < 0.03);
    }
    frames_destroy(&pair);
}

static void a_fixed_shadow_misleads_no_valid_vector(void **state)
{
    (void)state;
    enum { SIDE = 176 };
    random_state random = random_start(7);
    test_image mask = test_image_create(SIDE, SIDE, 1, PXH_INT16, &random);
    for (int round = 0; round < 2; round++) {
        frames pair = frames_create(&random, SIDE, 1, PXH_UINT8, 2.3, -4.6);
        for (int i = 0; i < SIDE * SIDE; i++) {
            const int x = i % SIDE, y = i / SIDE;
            const double light = hypot(x - 88, y - 88) < 40 ? 0.35 * round : 1;
            set_sample(&pair.before.view, x, y, 0, light * get_sample(&pair.before.view, x, y, 0));
            set_sample(&pair.after.view, x, y, 0, light * get_sample(&pair.after.view, x, y, 0));
            set_sample(&mask.view, x, y, 0, light == 1 ? 256 : 0);
        }
        for (int i = 0; i < 2 * contexts.count; i++) {
            pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
            options.mask = i % 2 ? &mask.view : NULL;
            const field *found = track_all(contexts.items[i / 2], &pair, &options);
            for (const pxh_vector *vector = found->vectors; vector < found->vectors + found->count;
                 vector++) {
                const double miss = hypot(vector->dx - 2.3, vector->dy + 4.6);
                assert_true(vector->flags || miss < (options.mask ? 0.1 : 1));
                assert_true(!vector->flags ||
                            hypot(vector->x - 88, vector->y - 88) < (options.mask ? 50 : 72));
            }
        }
        frames_destroy(&pair);
    }
    test_image_destroy(&mask);
}

static void a_repeated_pattern_follows_distinct_content(void **state)
{
    (void)state;
    enum { SIDE = 272, DX = 29, DY = -17, PATCH = 50 };
    random_state random = random_start(21);
    frames pair = frames_create(&random, SIDE, 1, PXH_UINT8, DX, DY);
    for (int i = 0; i < 2 * SIDE * SIDE; i++) {
        const int is_after = i / SIDE / SIDE, column = i % SIDE, row = i / SIDE % SIDE;
        const double x = column - is_after * DX, y = row - is_after * DY;
        if (hypot(x - SIDE / 2.0, y - SIDE / 2.0) > PATCH)
            set_sample(is_after ? &pair.after.view : &pair.before.view, column, row, 0,
                       lattice(x / 3, y / 3));
    }
    for (int i = 0; i < contexts.count; i++) {
        const field *got = track_all(contexts.items[i], &pair, NULL);
        int valid = 0;
        for (const pxh_vector *v = got->vectors; v < got->vectors + got->count; v++) {
            assert_true(!v->valid || hypot(v->dx - DX, v->dy - DY) < 0.1);
            valid += v->valid;
        }
        assert_true(valid > 0.8 * (double)got->count);
    }
    frames_destroy(&pair);
}

static int count_valid(const frames *pair, const pxh_track_options *options)
{
    const field *found = track_all(contexts.items[contexts.count - 1], pair, options);
    int valid = 0;
    for (int64_t i = 0; i < found->count; i++)
        valid += found->vectors[i].flags == 0;
    return valid;
}

/* On smooth texture, chance alone gives one clear and high peak to about a patch in four. */
static void a_vanished_patch_is_not_valid_but_a_noisy_one_is(void **state)
{
    (void)state;
    random_state random = random_start(6);
    pxh_point points[MANY_POINTS];
    const pxh_track_options scattered = {sizeof scattered, 20, 1, 6, points, MANY_POINTS,
                                         .deform = false};
    const pxh_track_options dense = {sizeof dense, 20, 6, 6, .deform = true};
    for (int round = 0; round < test_rounds(3); round++) {
        frames pair = frames_create(&random, 149, 1, PXH_UINT8, 2.5, -1);
        scatter_points(&random, 20, 129, points);
        add_noise(&pair.after.view, 15, &random);
        assert_true(count_valid(&pair, &scattered) >= MANY_POINTS * 9 / 10);
        const waves first = waves_create(&random, 6 + 3 * (round % 3), PXH_UINT8);
        const waves second = waves_create(&random, 6 + 3 * (round % 3), PXH_UINT8);
        waves_fill(&first, 0, 0, &pair.before.view);
        waves_fill(&second, 0, 0, &pair.after.view);
        assert_in_range(count_valid(&pair, &scattered), 0, MANY_POINTS / 15);
        assert_in_range(count_valid(&pair, &dense), 0, 20 * 20 / 50);
        frames_destroy(&pair);
    }
}

/* Asserts that every context agrees whether there is a shift. */
static bool finds_shift(const pxh_image *before, const pxh_image *after, double dx, double dy)
{
    bool found[PXI_LENGTH(contexts.items)] = {false};
    for (int i = 0; i < contexts.count; i++) {
        pxh_shift shift = {0};
        assert_ok(pxh_register(contexts.items[i], before, after, NULL, &shift, &found[i]));
        assert_int_equal(found[i], found[0]);
        assert_true(!found[i] ||
                    (hypot(shift.dx - dx, shift.dy - dy) < 0.02 && shift.score > 0.99));
    }
    return found[0];
}

static void registers_frames_of_any_size(void **state)
{
    (void)state;
    random_state random = random_start(8);
    for (int round = 0; round < test_rounds(5); round++) {
        const int64_t side = round == 1 ? 270 : 90;
        const double dx = (double)side * (0.8 * random_unit(&random) - 0.4),
                     dy = -0.3 * (double)side;
        frames pair = frames_create(&random, side, 1 + round % 3, (pxh_type)(round % 5), dx, dy);
        const pxh_image part = pxi_crop(&pair.after.view, pxi_rect(20, 5, side / 2, side - 30));
        assert_true(finds_shift(&pair.before.view, &pair.after.view, dx, dy));
        assert_true(finds_shift(&pair.before.view, &part, dx - 20, dy - 5));
        assert_true(finds_shift(&part, &pair.before.view, 20 - dx, 5 - dy));
        frames_destroy(&pair);
    }
}

/* No small window could tell this shift from chance. */
static void registers_frames_under_heavy_noise(void **state)
{
    (void)state;
    random_state random = random_start(11);
    frames pair = frames_create(&random, 300, 1, PXH_INT16, 25.2, -14.7);
    add_noise(&pair.before.view, 10000, &random);
    add_noise(&pair.after.view, 10000, &random);
    pxh_shift shift = {0};
    bool found = false;
    assert_ok(pxh_register(contexts.items[contexts.count - 1], &pair.before.view, &pair.after.view,
                           NULL, &shift, &found));
    assert_true(found && hypot(shift.dx - 25.2, shift.dy + 14.7) < 0.5 && shift.score < 0.3);
    frames_destroy(&pair);
}

static void registers_nothing_by_chance(void **state)
{
    (void)state;
    random_state random = random_start(9);
    frames pair = frames_create(&random, 96, 1, PXH_UINT8, 0, 0);
    double (*const pictures[])(double x, double y) = {flat, slanted_edge, lattice};
    const waves other = waves_create(&random, 6, PXH_UINT8);
    waves_fill(&other, 0, 0, &pair.after.view);
    assert_false(finds_shift(&pair.before.view, &pair.after.view, NAN, NAN));
    for (size_t picture = 0; picture < PXI_LENGTH(pictures); picture++) {
        for (int y = 0; y < 96; y++)
            for (int x = 0; x < 96; x++)
                set_sample(&pair.before.view, x, y, 0, pictures[picture](x, y));
        assert_false(finds_shift(&pair.before.view, &pair.before.view, NAN, NAN));
    }
    const pxh_image speck = pxi_crop(&pair.after.view, pxi_rect(0, 0, 1, 2));
    assert_false(finds_shift(&speck, &pair.after.view, NAN, NAN));
    frames_destroy(&pair);
}

static pxh_status track_and_register(pxh_context *context, const frames *pair)
{
    const pxh_point points[] = {{60, 60}, {120, 150}};
    const pxh_track_options options = {sizeof options, 16, 1, 0, points, PXI_LENGTH(points),
                                       .deform = true};
    const pxh_image corner = pxi_crop(&pair->before.view, pxi_rect(0, 0, 40, 40));
    pxh_vector vectors[PXI_LENGTH(points)];
    pxh_shift shift;
    bool found = false;
    PXI_TRY(pxh_track(context, &pair->before.view, &pair->after.view, &options, vectors));
    return pxh_register(context, &corner, &corner, NULL, &shift, &found);
}

static void survives_each_failed_allocation(void **state)
{
    (void)state;
    random_state random = random_start(10);
    frames pair = frames_create(&random, 192, 1, PXH_FLOAT32, 20, 3);
    int64_t successes = 0;
    for (pxh_status status = PXH_ERROR_MEMORY; status != PXH_OK; successes++) {
        pxh_context *context = NULL;
        assert_ok(pxh_context_create(NULL, &context));
        pxi_fail_allocation_after(successes);
        status = track_and_register(context, &pair);
        pxi_fail_allocation_after(-1);
        assert_true(status == PXH_OK || status == PXH_ERROR_MEMORY);
        pxh_context_destroy(context);
    }
    assert_true(successes > 20);
    frames_destroy(&pair);
}

static void refuses_bad_arguments(void **state)
{
    (void)state;
    uint8_t pixels[60 * 60 * 3] = {0};
    pxh_vector vector;
    pxh_context *context = contexts.items[0];
    const pxh_image grey = pxh_image_view(pixels, 60, 60, 1, PXH_UINT8);
    const pxh_image others[] = {pxh_image_view(pixels, 59, 60, 1, PXH_UINT8),
                                pxh_image_view(pixels, 60, 60, 3, PXH_UINT8),
                                pxh_image_view(pixels, 60, 60, 1, PXH_UINT16)};
    const char *const differences[] = {"size", "channels", "uint16"};
    for (size_t i = 0; i < PXI_LENGTH(others); i++)
        assert_refused(pxh_track(context, &grey, &others[i], NULL, &vector), PXH_ERROR_VALUE,
                       differences[i]);

    const int64_t sizes[][3] = {{3, 16, 8},   {32, 0, 8},         {32, 16, -1},
                                {32, 16, 15}, {INT64_MAX, 16, 8}, {2000, 16, 2000}};
    const char *const causes[] = {"window", "step", "radius", "smaller", "limits", "radius limit"};
    for (size_t i = 0; i < PXI_LENGTH(sizes); i++) {
        const pxh_track_options options = {sizeof options, sizes[i][0], sizes[i][1], sizes[i][2],
                                           .deform = true};
        assert_refused(pxh_track(context, &grey, &grey, &options, &vector),
                       i >= 4 ? PXH_ERROR_LIMIT : PXH_ERROR_VALUE, causes[i]);
    }
    assert_refused(pxh_track(context, &grey, &grey, NULL, NULL), PXH_ERROR_VALUE, "vectors");
    pxh_track_options elsewhere = PXH_TRACK_OPTIONS_INIT;
    elsewhere.memory = PXH_MEMORY_CUDA;
    assert_refused(pxh_track(context, &grey, &grey, &elsewhere, &vector), PXH_ERROR_VALUE,
                   "GPU memory");

    pxh_shift shift;
    bool found = false;
    const pxh_register_options bad[] = {
        {sizeof *bad, NAN, NULL}, {sizeof *bad, 0.1, &others[0]}, {sizeof *bad, 0.1, &others[1]}};
    const char *const faults[] = {"min_overlap", "59x60", "3 channels"};
    for (size_t i = 0; i < PXI_LENGTH(bad); i++)
        assert_refused(pxh_register(context, &grey, &grey, &bad[i], &shift, &found),
                       PXH_ERROR_VALUE, faults[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measures_shifts_at_any_size_and_type),
        cmocka_unit_test(flags_what_cannot_be_measured),
        cmocka_unit_test(missing_data_spoils_only_its_pixels),
        cmocka_unit_test(flags_movement_past_the_radius),
        cmocka_unit_test(follows_a_far_turn),
        cmocka_unit_test(follows_a_bend_at_any_step),
        cmocka_unit_test(a_fixed_shadow_misleads_no_valid_vector),
        cmocka_unit_test(registers_frames_of_any_size),
        cmocka_unit_test(registers_frames_under_heavy_noise),
        cmocka_unit_test(registers_nothing_by_chance),
        cmocka_unit_test(survives_each_failed_allocation),
        cmocka_unit_test(a_repeated_pattern_follows_distinct_content),
        cmocka_unit_test(a_vanished_patch_is_not_valid_but_a_noisy_one_is),
        cmocka_unit_test(refuses_bad_arguments),
    };
    contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&contexts);
    return failures;
}
