/* Prints the seconds that a first call and the best warm call take from C.
 * usage: timer score_map|best cpu|cuda IMAGE.pgm TEMPLATE.pgm */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "pixhound.h"

static void require(bool is_met, const char *message)
{
    if (!is_met) {
        fprintf(stderr, "timer: %s\n", message ? message : pxh_last_error());
        exit(2);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Just the three-line header that OpenCV writes. */
static pxh_image read_pgm(const char *path)
{
    char lines[3][64], *rest = NULL;
    FILE *file = fopen(path, "rb");
    for (int i = 0; i < 3; i++)
        require(file && fgets(lines[i], sizeof lines[i], file), path);
    const long width = strtol(lines[1], &rest, 10), height = strtol(rest, NULL, 10);
    void *pixels = malloc((size_t)(width * height));
    require(pixels && fread(pixels, (size_t)(width * height), 1, file) == 1, path);
    fclose(file);
    return pxh_image_view(pixels, width, height, 1, PXH_UINT8);
}

/* `map` is NULL for the best hit. */
static void match(pxh_context *context, const pxh_image *image, const pxh_image *pixels,
                  const pxh_image *map)
{
    pxh_template *templ = NULL;
    pxh_hit hit;
    bool found = false;
    require(pxh_template_create(context, pixels, NULL, &templ) == PXH_OK, NULL);
    const pxh_status status = map ? pxh_score_map(context, image, templ, map)
                                  : pxh_best(context, image, templ, NULL, &hit, &found);
    require(status == PXH_OK, NULL);
    pxh_template_destroy(templ);
}

int main(int count, char **arguments)
{
    require(count == 5, "usage: timer score_map|best cpu|cuda IMAGE.pgm TEMPLATE.pgm");
    const pxh_image image = read_pgm(arguments[3]), pixels = read_pgm(arguments[4]);
    const int64_t width = image.width - pixels.width + 1, height = image.height - pixels.height + 1;
    const pxh_image map = pxh_image_view(calloc((size_t)(width * height), sizeof(float)), width,
                                         height, 1, PXH_FLOAT32);
    const pxh_image *wanted = strcmp(arguments[1], "best") == 0 ? NULL : &map;
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = strcmp(arguments[2], "cpu") == 0 ? PXH_DEVICE_CPU : 0;

    const double start = now();
    pxh_context *context = NULL;
    require(pxh_context_create(&options, &context) == PXH_OK, NULL);
    match(context, &image, &pixels, wanted);
    const double first = now() - start;
    double best = first;
    while (now() - start < first + 0.1) {
        const double before = now();
        match(context, &image, &pixels, wanted);
        const double seconds = now() - before;
        best = seconds < best ? seconds : best;
    }
    printf("%g %g\n", first, best);
    pxh_context_destroy(context);
    free(image.data);
    free(pixels.data);
    free(map.data);
    return 0;
}
