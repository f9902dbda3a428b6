#include "files/codec.h"

#include <inttypes.h>

#include "core/platform.h"
#include "files/reader.h"

#define STRIP_ROWS 16

static const pxh_type types[] = {
    [VIPS_FORMAT_UCHAR] = PXH_UINT8,    [VIPS_FORMAT_CHAR] = PXH_INT8,
    [VIPS_FORMAT_USHORT] = PXH_UINT16,  [VIPS_FORMAT_SHORT] = PXH_INT16,
    [VIPS_FORMAT_UINT] = PXH_UINT32,    [VIPS_FORMAT_INT] = PXH_INT32,
    [VIPS_FORMAT_FLOAT] = PXH_FLOAT32,  [VIPS_FORMAT_COMPLEX] = PXH_COMPLEX64,
    [VIPS_FORMAT_DOUBLE] = PXH_FLOAT64, [VIPS_FORMAT_DPCOMPLEX] = PXH_COMPLEX128,
};

/* What matters in libvips's warnings reaches the user as a failure. */
static void ignore_log(const char *domain, GLogLevelFlags level, const char *text, void *user)
{
    (void)domain, (void)level, (void)text, (void)user;
}

/* Decoders keep a few tiles' height of rows, and only a command line option sets that. */
static void keep_few_rows(void)
{
    g_auto(GStrv) words =
        g_strsplit("pixhound --vips-tile-height=" G_STRINGIFY(STRIP_ROWS), " ", 0);
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    GOptionGroup *options = g_option_group_new("vips", "", "", NULL, NULL);
    vips_add_option_entries(options);
    g_option_context_set_main_group(parser, options);
    g_option_context_parse_strv(parser, &words, NULL);
}

static void *start_once(void *started)
{
    g_log_set_default_handler(ignore_log, NULL);
    if (VIPS_INIT("pixhound") != 0 || pxi_load_libvips(NULL) != PXH_OK)
        return NULL;
    vips_cache_set_max(0);   /* no file is read twice, and cached ones would hold their memory */
    vips_concurrency_set(1); /* decoders are serial, and each further thread holds more rows */
    keep_few_rows();
    return started;
}

static _Thread_local bool has_used_codecs;

bool start_codecs(void)
{
    static GOnce once = G_ONCE_INIT;
    has_used_codecs = g_once(&once, start_once, &once);
    return has_used_codecs || CODEC_FAIL("libvips did not start");
}

static char *module_folder; /* NULL if libvips loads its modules itself */
static void *(*open_module)(const char *path, int flags);

void put_off_codec_modules(void)
{
    /* libvips blocks only the untrusted loaders that it has when it starts. */
    if (g_getenv("VIPSHOME") || g_getenv("VIPS_BLOCK_UNTRUSTED"))
        return;
    g_autofree char *folder = g_strdup_printf(VIPS_LIBRARY_FOLDER "/vips-modules-%d.%d",
                                              vips_version(0), vips_version(1));
    void *program =
        g_file_test(folder, G_FILE_TEST_IS_DIR) ? pxi_platform_load_library(NULL) : NULL;
    void *call = program ? pxi_platform_find_symbol(program, "g_module_open") : NULL;
    /* It looks under lib in its home, and this folder has none. */
    if (!call || !g_setenv("VIPSHOME", folder, FALSE))
        return;
    memcpy(&open_module, &call, sizeof call);
    module_folder = g_steal_pointer(&folder);
}

static void *load_modules_once(void *unused)
{
    enum { BIND_LAZILY = 1 };
    g_autoptr(GDir) folder = module_folder ? g_dir_open(module_folder, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(module_folder, name, NULL);
        open_module(path, BIND_LAZILY);
    }
    return unused;
}

void load_codec_modules(void)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, load_modules_once, NULL);
}

void leave_codecs(void)
{
    if (has_used_codecs)
        vips_thread_shutdown();
}

void set_codec_failure(const char *what)
{
    g_autofree char *lines = vips_error_buffer_copy();
    lines[strcspn(lines, "\n")] = '\0';
    if (*lines)
        set_failure("%s (%s)", what, g_strstrip(lines));
    else
        set_failure("%s", what);
}

/* Without it, a saver would convert the pixels from what it guesses them to mean. */
static VipsInterpretation interpretation_of(const pxh_image *pixels)
{
    const bool is_grey = pixels->channels < 3;
    if (pixels->channels > 4)
        return VIPS_INTERPRETATION_MULTIBAND;
    if (pixels->type == PXH_UINT16)
        return is_grey ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_RGB16;
    return is_grey ? VIPS_INTERPRETATION_B_W : VIPS_INTERPRETATION_sRGB;
}

static bool find_format(const pxh_image *pixels, VipsBandFormat *format)
{
    const int64_t sides[] = {pixels->width, pixels->height, pixels->channels};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
        if (sides[i] < 1 || sides[i] > VIPS_MAX_COORD)
            return FAIL("no image format holds %" PRId64 "x%" PRId64 " pixels; use .npy",
                        pixels->width, pixels->height);
    for (*format = 0; *format < (int)G_N_ELEMENTS(types); ++*format)
        if (types[*format] == pixels->type)
            return true;
    return FAIL("no image format holds %s; use .npy", pxh_type_name(pixels->type));
}

VipsImage *wrap_pixels(const pxh_image *pixels)
{
    VipsBandFormat format = VIPS_FORMAT_NOTSET;
    if (!start_codecs() || !find_format(pixels, &format))
        return NULL;
    const size_t size =
        pxh_type_size(pixels->type) * (size_t)(pixels->width * pixels->height * pixels->channels);
    VipsImage *image = vips_image_new_from_memory(
        pixels->data, size, (int)pixels->width, (int)pixels->height, (int)pixels->channels, format);
    if (image)
        image->Type = interpretation_of(pixels);
    else
        set_codec_failure("the image cannot be made");
    return image;
}
