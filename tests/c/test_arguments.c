/* What the matcher refuses, and the rules for flat windows, masks and alpha. */
#include "core/image.h"
#include "support.h"

static pxh_context *context;

static int create_context(void **state)
{
    (void)state;
    return pxh_context_create(NULL, &context) != PXH_OK;
}

static int destroy_context(void **state)
{
    (void)state;
    pxh_context_destroy(context);
    return 0;
}

enum { SIDE = 48 };
static uint8_t bytes[SIDE][SIDE][4];

static pxh_image view(int64_t width, int64_t height, int64_t channels, pxh_type type)
{
    return pxh_image_view(bytes, width, height, channels, type);
}

static pxh_status try_template(pxh_image pixels, const pxh_template_options *options)
{
    pxh_template *templ = NULL;
    const pxh_status status = pxh_template_create(context, &pixels, options, &templ);
    assert_true((templ != NULL) == (status == PXH_OK));
    pxh_template_destroy(templ);
    return status;
}

static void bad_templates_are_refused(void **state)
{
    (void)state;
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    memset(bytes, 0, sizeof bytes);
    assert_refused(try_template(view(0, 3, 1, PXH_UINT8), NULL), PXH_ERROR_VALUE, "empty");
    assert_refused(try_template(view(-1, 3, 1, PXH_UINT8), NULL), PXH_ERROR_VALUE, "negative");
    assert_refused(try_template(view(3, 3, 5, PXH_UINT8), NULL), PXH_ERROR_VALUE, "5 channels");
    assert_refused(try_template(view(3, 3, 1, PXH_INT32), NULL), PXH_ERROR_TYPE, "int32");
    assert_refused(try_template(view(3, 3, 1, (pxh_type)99), NULL), PXH_ERROR_TYPE, "unknown");
    assert_refused(try_template(view(9000, 9000, 1, PXH_UINT8), NULL), PXH_ERROR_LIMIT, "limit");
    assert_refused(try_template(view(INT64_MAX, 9, 1, PXH_UINT8), NULL), PXH_ERROR_LIMIT,
                   "overflow");
    assert_refused(try_template(pxh_image_view(NULL, 3, 3, 1, PXH_UINT8), NULL), PXH_ERROR_VALUE,
                   "NULL");
    const float infinite[] = {1, INFINITY};
    assert_refused(try_template(pxh_image_view(infinite, 2, 1, 1, PXH_FLOAT32), NULL),
                   PXH_ERROR_VALUE, "infinity");

    pxh_image mask = view(3, 3, 1, PXH_BOOL);
    options.mask = &mask;
    assert_refused(try_template(view(3, 3, 1, PXH_UINT8), &options), PXH_ERROR_VALUE,
                   "mask is empty");
    assert_refused(try_template(view(4, 3, 1, PXH_UINT8), &options), PXH_ERROR_VALUE, "3x3");
    options.method = (pxh_method)77;
    assert_refused(try_template(view(3, 3, 1, PXH_UINT8), &options), PXH_ERROR_VALUE, "method");
    options.size = 0;
    assert_refused(try_template(view(3, 3, 1, PXH_UINT8), &options), PXH_ERROR_VALUE, "_INIT");
}

static pxh_status try_find(pxh_image image, pxh_method method, const pxh_find_options *options)
{
    const pxh_image pixels = view(8, 6, 1, PXH_UINT8);
    pxh_template_options template_options = PXH_TEMPLATE_OPTIONS_INIT;
    template_options.method = method;
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    assert_ok(pxh_template_create(context, &pixels, &template_options, &templ));
    const pxh_status status = pxh_find(context, &image, templ, options, &hits);
    assert_true(status == PXH_OK || hits.count == 0);
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    return status;
}

static void bad_searches_are_refused(void **state)
{
    (void)state;
    const pxh_image good = view(20, 20, 1, PXH_UINT8);
    pxh_image on_gpu = good;
    on_gpu.memory = PXH_MEMORY_CUDA;
    assert_refused(try_find(view(4, 4, 1, PXH_UINT8), PXH_ZNCC, NULL), PXH_ERROR_VALUE, "swapped");
    assert_refused(try_find(view(20, 4, 1, PXH_UINT8), PXH_ZNCC, NULL), PXH_ERROR_VALUE, "larger");
    assert_refused(try_find(view(20, 20, 3, PXH_UINT8), PXH_ZNCC, NULL), PXH_ERROR_VALUE,
                   "channels");
    assert_refused(try_find(view(20, 20, 1, PXH_UINT16), PXH_ZNCC, NULL), PXH_ERROR_VALUE,
                   "uint16");
    assert_refused(try_find(on_gpu, PXH_ZNCC, NULL), PXH_ERROR_VALUE, "GPU memory");
    assert_refused(try_find(good, PXH_SSD, NULL), PXH_ERROR_VALUE, "threshold or a limit");

    const double not_a_number = NAN, negative = -1;
    const pxh_rect outside = {30, 0, 9, 9}, small = {15, 0, 9, 9}, absurd = {0, 0, INT64_MAX, 9};
    const struct {
        pxh_find_options options;
        const char *words;
    } cases[] = {
        {{.threshold = &not_a_number}, "threshold"},
        {{.tolerance = &negative}, "tolerance"},
        {{.limit = -1}, "limit"},
        {{.overlap = 1.5}, "overlap"},
        {{.region = &outside}, "region"},
        {{.region = &small}, "larger than the region"},
        {{.region = &absurd}, "region"},
    };
    for (size_t i = 0; i < PXI_LENGTH(cases); i++) {
        pxh_find_options options = cases[i].options;
        options.size = sizeof options;
        assert_refused(try_find(good, PXH_ZNCC, &options), PXH_ERROR_VALUE, cases[i].words);
    }
}

static void bad_maps_are_refused_unwritten(void **state)
{
    (void)state;
    const pxh_image image = view(6, 5, 1, PXH_UINT8), pixels = view(4, 4, 1, PXH_UINT8);
    float scores[6] = {7, 7, 7, 7, 7, 7};
    pxh_template *templ = NULL;
    assert_ok(pxh_template_create(context, &pixels, NULL, &templ));
    pxh_image map = pxh_image_view(scores, 2, 3, 1, PXH_FLOAT32);
    assert_refused(pxh_score_map(context, &image, templ, &map), PXH_ERROR_VALUE,
                   "must have 2, 3 and 1");
    map = pxh_image_view(scores, 3, 2, 1, PXH_INT32);
    assert_refused(pxh_score_map(context, &image, templ, &map), PXH_ERROR_TYPE,
                   "float32 or float64");
    map.type = PXH_FLOAT32;
    map.row_stride = 4;
    assert_refused(pxh_score_map(context, &image, templ, &map), PXH_ERROR_VALUE,
                   "elements overlap");
    map = view(3, 2, 1, PXH_FLOAT32);
    assert_refused(pxh_score_map(context, &image, templ, &map), PXH_ERROR_VALUE,
                   "overlaps the image");
    assert_refused(pxh_score_map(NULL, &image, templ, &map), PXH_ERROR_VALUE, "context is NULL");
    for (size_t i = 0; i < PXI_LENGTH(scores); i++)
        assert_true(scores[i] == 7);
    pxh_template_destroy(templ);
}

static pxh_hits find_all(const pxh_image *image, const pxh_image *pixels)
{
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    assert_ok(pxh_template_create(context, pixels, NULL, &templ));
    assert_ok(pxh_find(context, image, templ, NULL, &hits));
    pxh_template_destroy(templ);
    return hits;
}

static void a_one_colour_template_finds_only_its_colour(void **state)
{
    (void)state;
    uint8_t panels[20][30];
    for (int i = 0; i < 20 * 30; i++)
        panels[i / 30][i % 30] = i % 30 >= 22 && i / 30 < 6 ? 200 : 90;
    const pxh_image image = pxh_image_view(panels, 30, 20, 1, PXH_UINT8);
    const pxh_image pixels = pxi_crop(&image, pxi_rect(22, 0, 8, 6));
    pxh_hits hits = find_all(&image, &pixels);
    assert_int_equal(hits.count, 1);
    assert_true(hits.items[0].x == 22 && hits.items[0].y == 0 && hits.items[0].score == 1);
    pxh_hits_free(&hits);
}

/* A ring with a soft edge, in one colour or in several. */
static void draw_icon(uint8_t icon[16][16][4], bool has_one_colour)
{
    for (int y = 0; y < 16; y++) {
        for (int x = 0; x < 16; x++) {
            for (int c = 0; c < 3; c++)
                icon[y][x][c] = has_one_colour ? 120 : (uint8_t)(x * (9 + c) + y * y);
            icon[y][x][3] = (uint8_t)(255 * fmax(0, fmin(1, 2.2 - fabs(hypot(x - 7, y - 8) - 5))));
        }
    }
}

static void alpha_finds_an_icon_on_light_and_dark_ground(void **state)
{
    (void)state;
    for (int has_one_colour = 0; has_one_colour < 2; has_one_colour++) {
        uint8_t icon[16][16][4];
        draw_icon(icon, has_one_colour);
        for (int i = 0; i < SIDE * SIDE * 4; i++) {
            const int y = i / (SIDE * 4), x = i / 4 % SIDE, c = i % 4, ground = y < 24 ? 250 : 10;
            const bool is_inside = x >= 5 && x < 21 && y % 24 >= 3 && y % 24 < 19;
            const uint8_t *over = is_inside ? icon[y % 24 - 3][x - 5] : (const uint8_t[4]){0};
            bytes[y][x][c] =
                (uint8_t)(c == 3 ? i * 7 : (over[c] * over[3] + ground * (255 - over[3])) / 255);
        }
        const pxh_image image = view(SIDE, SIDE, 4, PXH_UINT8),
                        pixels = pxh_image_view(icon, 16, 16, 4, PXH_UINT8);
        pxh_hits hits = find_all(&image, &pixels);
        assert_int_equal(hits.count, 2);
        for (size_t i = 0; i < hits.count; i++)
            assert_true(hits.items[i].x == 5 && hits.items[i].y % 24 == 3 &&
                        hits.items[i].score > 0.999 && hits.items[i].difference < 1);
        pxh_hits_free(&hits);
    }
}

static void a_fourth_channel_like_data_must_be_named(void **state)
{
    (void)state;
    random_state random = random_start(20);
    for (size_t i = 0; i < sizeof bytes; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_between(&random, 20, 230);
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    assert_refused(try_template(view(12, 12, 4, PXH_UINT8), &options), PXH_ERROR_VALUE,
                   "set alpha to false");
    for (options.alpha = PXH_ALPHA_LAST; options.alpha <= PXH_ALPHA_NONE; options.alpha++)
        assert_ok(try_template(view(12, 12, 4, PXH_UINT8), &options));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_templates_are_refused),
        cmocka_unit_test(bad_searches_are_refused),
        cmocka_unit_test(bad_maps_are_refused_unwritten),
        cmocka_unit_test(a_one_colour_template_finds_only_its_colour),
        cmocka_unit_test(alpha_finds_an_icon_on_light_and_dark_ground),
        cmocka_unit_test(a_fourth_channel_like_data_must_be_named),
    };
    return cmocka_run_group_tests(tests, create_context, destroy_context);
}
