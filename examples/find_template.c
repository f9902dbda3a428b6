/* Finds a patch of an image, and prints where it is. */
#include <stdio.h>
#include <stdlib.h>

#include <pixhound.h>

enum { WIDTH = 320, HEIGHT = 240, PATCH_X = 200, PATCH_Y = 90, PATCH_SIDE = 24 };

static void check(pxh_status status)
{
    if (status != PXH_OK) {
        fprintf(stderr, "%s\n", pxh_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    static uint8_t pixels[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            pixels[y][x] = (uint8_t)rand();
    const pxh_image image = pxh_image_view(pixels, WIDTH, HEIGHT, 1, PXH_UINT8);

    /* A view borrows its pixels, so a crop is the same view with another corner and size. */
    pxh_image patch = image;
    patch.data = &pixels[PATCH_Y][PATCH_X];
    patch.width = patch.height = PATCH_SIDE;

    /* NULL options are the defaults: the CPU, zncc, and every place that scores 0.9 or more. */
    pxh_context *context = NULL;
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    check(pxh_context_create(NULL, &context));
    check(pxh_template_create(context, &patch, NULL, &templ));
    check(pxh_find(context, &image, templ, NULL, &hits));

    for (size_t i = 0; i < hits.count; i++)
        printf("x %d, y %d, score %g\n", (int)hits.items[i].x, (int)hits.items[i].y,
               hits.items[i].score);
    const bool is_right = hits.count == 1 && hits.items->x == PATCH_X && hits.items->y == PATCH_Y;

    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    pxh_context_destroy(context);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
