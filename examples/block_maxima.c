/* Prints the greatest value in each 2x2 block. The partial blocks at the edges count too. */
#include <stdio.h>
#include <stdlib.h>

#include <pixhound.h>

static void check(pxh_status status)
{
    if (status != PXH_OK) {
        fprintf(stderr, "%s\n", pxh_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    const int16_t values[3][5] = {
        {1, 7, -2, -4, 3},
        {5, 2, -8, -1, 9},
        {0, 4, 6, 2, -5},
    };
    int16_t maxima[2][3] = {0};
    const pxh_image image = pxh_image_view(values, 5, 3, 1, PXH_INT16);
    const pxh_image blocks = pxh_image_view(maxima, 3, 2, 1, PXH_INT16);

    pxh_context *context = NULL;
    check(pxh_context_create(NULL, &context));
    check(pxh_block_reduce(context, &image, 2, 2, PXH_REDUCE_MAX, &blocks));
    pxh_context_destroy(context);

    for (int y = 0; y < 2; y++)
        printf("%3d %3d %3d\n", maxima[y][0], maxima[y][1], maxima[y][2]);
    return maxima[0][1] == -1 && maxima[1][2] == -5 ? EXIT_SUCCESS : EXIT_FAILURE;
}
