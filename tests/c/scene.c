#include "scene.h"

#include <stdio.h>

scene_recipe random_recipe(random_state *random, int64_t side, int64_t positions)
{
    static const pxh_type types[] = {PXH_UINT8, PXH_UINT8,   PXH_UINT8,  PXH_UINT16,
                                     PXH_INT16, PXH_FLOAT32, PXH_FLOAT64};
    static const int64_t channels[] = {1, 1, 1, 1, 2, 3, 3, 4};
    scene_recipe recipe;
    recipe.template_width = random_between(random, 1, side);
    recipe.template_height = random_between(random, 1, side);
    recipe.width = recipe.template_width + random_between(random, 0, positions - 1);
    recipe.height = recipe.template_height + random_between(random, 0, positions - 1);
    recipe.channels = channels[random_between(random, 0, PXI_LENGTH(channels) - 1)];
    recipe.type = types[random_between(random, 0, PXI_LENGTH(types) - 1)];
    recipe.method = (pxh_method)random_between(random, PXH_ZNCC, PXH_SSD_NORMED);
    recipe.kind = (scene_kind)random_between(random, 0, SCENE_KINDS - 1);
    recipe.has_mask = random_between(random, 0, 3) == 0;
    recipe.is_wild = pxi_type_is_float(recipe.type) && random_between(random, 0, 1);
    return recipe;
}

scene_recipe shared_tile_recipe(random_state *random)
{
    scene_recipe recipe = random_recipe(random, 20, 40);
    recipe.template_width += 250;
    recipe.template_height += 250;
    recipe.width += 330;
    recipe.height += 330;
    return recipe;
}

/* From 0 to 1, and the same for the same arguments. */
static double lattice(uint64_t salt, int64_t x, int64_t y)
{
    random_state random = {salt + (uint64_t)x * 0x632BE59BD9B4E019U +
                           (uint64_t)y * 0xD1B54A32D192ED03U};
    return random_unit(&random);
}

static double blurred(uint64_t salt, int64_t x, int64_t y, int64_t size)
{
    const double right = (double)(x % size) / (double)size,
                 down = (double)(y % size) / (double)size;
    x /= size;
    y /= size;
    return (lattice(salt, x, y) * (1 - right) + lattice(salt, x + 1, y) * right) * (1 - down) +
           (lattice(salt, x, y + 1) * (1 - right) + lattice(salt, x + 1, y + 1) * right) * down;
}

static double shade(const scene_recipe *recipe, uint64_t salt, int64_t x, int64_t y,
                    int64_t channel)
{
    const int64_t size = 3 + (int64_t)(salt % 20);
    const double noise = lattice(salt + (uint64_t)channel, x, y);
    switch (recipe->kind) {
    case SCENE_NOISE: return noise;
    case SCENE_EXTREMES: return noise < 0.95;
    case SCENE_SMOOTH:
        return 0.7 * blurred(salt, x, y, size) +
               0.3 * blurred(salt + (uint64_t)channel, x, y, 1 + size / 3);
    case SCENE_PANELS: {
        const double panel = rint(3 * lattice(salt, x / (4 * size), y / (3 * size))) / 3;
        return noise < 0.001 ? 1 - panel : noise < 0.003 ? fabs(panel - 1.0 / 255) : panel;
    }
    case SCENE_CHECKERBOARD: return 0.5 + ((x + y) % 2 ? 0.5 : -0.5) * lattice(salt, x / 2, y / 2);
    case SCENE_REPEATS:
        return blurred(salt + (uint64_t)channel, x % recipe->template_width, y % (size + 2),
                       1 + size / 4);
    default: return (double)((x + y * (int64_t)(salt % 3)) % 256) / 255;
    }
}

typedef struct range {
    double low, size;
} range;

static range choose_range(const scene_recipe *recipe, random_state *random)
{
    const bool is_faint = random_between(random, 0, 5) == 0;
    switch (recipe->type) {
    case PXH_UINT8: return is_faint ? (range){252, 3} : (range){0, UINT8_MAX};
    case PXH_UINT16: return is_faint ? (range){65500, 35} : (range){0, UINT16_MAX};
    case PXH_INT16: return is_faint ? (range){-20, 40} : (range){INT16_MIN, UINT16_MAX};
    default: break;
    }
    if (!recipe->is_wild)
        return (range){is_faint ? -0.5 : 0, 1};
    const int64_t reach = recipe->type == PXH_FLOAT32 ? 30 : 280;
    const double size = pow(10, (double)random_between(random, -reach, reach));
    return (range){is_faint ? size * (recipe->type == PXH_FLOAT32 ? 1e4 : 1e11) : 0, size};
}

static void paint(const scene_recipe *recipe, const pxh_image *image, range values, uint64_t salt)
{
    for (int64_t y = 0; y < image->height; y++)
        for (int64_t x = 0; x < image->width; x++)
            for (int64_t c = 0; c < image->channels; c++)
                set_sample(image, x, y, c, values.low + values.size * shade(recipe, salt, x, y, c));
}

static void spoil(const pxh_image *image, random_state *random)
{
    const double huge = image->type == PXH_FLOAT32 ? -3.4028234e38 : -1.7e308;
    const double strays[] = {NAN, INFINITY, huge, -huge, 1e20, 0};
    for (int64_t patches = random_between(random, 0, 3); patches > 0; patches--) {
        const double stray = strays[random_between(random, 0, PXI_LENGTH(strays) - 1)];
        const int64_t side = random_between(random, 0, 1) ? 1 : random_between(random, 2, 30);
        const int64_t left = random_between(random, 0, image->width - 1);
        const int64_t top = random_between(random, 0, image->height - 1);
        for (int64_t y = top; y < pxi_min(top + side, image->height); y++)
            for (int64_t x = left; x < pxi_min(left + side, image->width); x++)
                for (int64_t c = isfinite(stray) ? 0 : image->channels - 1; c < image->channels;
                     c++)
                    set_sample(image, x, y, c, stray);
    }
}

/* Flat channels far greater than the rest: the first, and perhaps the last with the other sign. */
static void flatten_channels(const pxh_image *image, double level, bool cancels)
{
    for (int64_t y = 0; y < image->height; y++) {
        for (int64_t x = 0; x < image->width; x++) {
            set_sample(image, x, y, 0, level);
            if (cancels && image->channels > 2)
                set_sample(image, x, y, image->channels - 1, -level);
        }
    }
}

static void add_flat_channels(const scene *made, range values, random_state *random)
{
    static const double ratios[] = {1e12, 1e17, 1e25, 1e200};
    const double most = made->recipe.type == PXH_FLOAT32 ? 3e38 : 1.7e308;
    const double level = fmin(values.size * ratios[random_between(random, 0, 3)], most);
    const bool cancels = random_between(random, 0, 1);
    flatten_channels(&made->image.view, level, cancels);
    flatten_channels(&made->pixels.view, random_between(random, 0, 1) ? level : 0, cancels);
}

static int64_t choose_place(random_state *random, int64_t last)
{
    return pxi_min(last, pxi_max(0, random_between(random, -last / 4, last + last / 4)));
}

static void cut_template(const scene *made, range values, random_state *random)
{
    static const double noises[] = {0, 0, 0.01, 0.08};
    const pxh_image *image = &made->image.view, *pixels = &made->pixels.view;
    const int64_t left = choose_place(random, image->width - pixels->width);
    const int64_t top = choose_place(random, image->height - pixels->height);
    const double noise = values.size * noises[random_between(random, 0, PXI_LENGTH(noises) - 1)];
    for (int64_t y = 0; y < pixels->height; y++)
        for (int64_t x = 0; x < pixels->width; x++)
            for (int64_t c = 0; c < pixels->channels; c++)
                set_sample(pixels, x, y, c,
                           get_sample(image, left + x, top + y, c) + noise * random_normal(random));
}

/* Scattered pixels, or an ellipse. */
static void draw_mask(const pxh_image *mask, random_state *random)
{
    const bool is_scattered = random_between(random, 0, 2) == 0;
    for (int64_t y = 0; y < mask->height; y++) {
        for (int64_t x = 0; x < mask->width; x++) {
            const double radius = hypot((double)(2 * x + 1) / (double)mask->width - 1,
                                        (double)(2 * y + 1) / (double)mask->height - 1);
            set_sample(mask, x, y, 0, is_scattered ? random_unit(random) < 0.5 : radius < 1);
        }
    }
    set_sample(mask, mask->width / 2, mask->height / 2, 0, 1);
}

scene scene_create(pxh_context *context, const scene_recipe *recipe, random_state *random)
{
    const int64_t width = recipe->template_width, height = recipe->template_height;
    scene made = {.recipe = *recipe};
    made.image =
        test_image_create(recipe->width, recipe->height, recipe->channels, recipe->type, random);
    made.pixels = test_image_create(width, height, recipe->channels, recipe->type, random);
    made.mask = test_image_create(width, height, 1, PXH_UINT8, random);
    const range values = choose_range(recipe, random);
    paint(recipe, &made.image.view, values, (uint64_t)random_between(random, 0, INT32_MAX));
    cut_template(&made, values, random);
    draw_mask(&made.mask.view, random);
    if (pxi_type_is_float(recipe->type) && recipe->channels > 1 && !random_between(random, 0, 3))
        add_flat_channels(&made, values, random);
    if (recipe->is_wild)
        spoil(&made.image.view, random);

    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = recipe->method;
    options.alpha = PXH_ALPHA_NONE;
    options.mask = recipe->has_mask ? &made.mask.view : NULL;
    assert_ok(pxh_template_create(context, &made.pixels.view, &options, &made.templ));
    return made;
}

void scene_destroy(scene *made)
{
    pxh_template_destroy(made->templ);
    test_image_destroy(&made->image);
    test_image_destroy(&made->pixels);
    test_image_destroy(&made->mask);
}

oracle_problem scene_problem(const scene *made)
{
    return (oracle_problem){&made->image.view, &made->pixels.view,
                            made->recipe.has_mask ? &made->mask.view : NULL, made->recipe.method};
}

void scene_fail(const scene *made, const char *format, ...)
{
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const scene_recipe *recipe = &made->recipe;
    fail_msg("%s [%s of %dx%d in %dx%dx%d %s, kind %d%s%s]", message,
             pxh_method_name(recipe->method), (int)recipe->template_width,
             (int)recipe->template_height, (int)recipe->width, (int)recipe->height,
             (int)recipe->channels, pxh_type_name(recipe->type), (int)recipe->kind,
             recipe->has_mask ? ", masked" : "", recipe->is_wild ? ", wild" : "");
}

void assert_same_hits(const scene *made, const pxh_hits *got, const pxh_hit *wanted, size_t count)
{
    for (size_t i = 0; i < count && i < got->count; i++) {
        const pxh_hit *a = &got->items[i], *b = &wanted[i];
        if (a->x != b->x || a->y != b->y || a->score != b->score || a->difference != b->difference)
            scene_fail(made, "hit %zu is (%d, %d) %.17g, not (%d, %d) %.17g", i, (int)a->x,
                       (int)a->y, a->score, (int)b->x, (int)b->y, b->score);
    }
    if (got->count != count)
        scene_fail(made, "%zu hits, not %zu", got->count, count);
}
