/* Copies a matrix to the GPU, computes (A + A) A there, and copies the result back. */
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
    /* The library never falls back by itself. The same calls work on either device. */
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = 0;
    pxh_context *context = NULL;
    if (pxh_context_create(&options, &context) != PXH_OK) {
        printf("using the CPU: %s\n", pxh_last_error());
        check(pxh_context_create(NULL, &context));
    }

    float values[2][2] = {{1, 2}, {3, 4}};
    const pxh_image host = pxh_image_view(values, 2, 2, 1, PXH_FLOAT32);

    pxh_image a, sum, product; /* in the device's memory */
    check(pxh_image_create(context, 2, 2, 1, PXH_FLOAT32, &a));
    check(pxh_image_create(context, 2, 2, 1, PXH_FLOAT32, &sum));
    check(pxh_image_create(context, 2, 2, 1, PXH_FLOAT32, &product));

    check(pxh_copy(context, &host, &a));
    check(pxh_add(context, &a, &a, &sum));
    check(pxh_matmul(context, &sum, &a, &product));
    check(pxh_copy(context, &product, &host)); /* waits for the work before it */
    printf("%g %g\n%g %g\n", values[0][0], values[0][1], values[1][0], values[1][1]);

    pxh_image_destroy(context, &a);
    pxh_image_destroy(context, &sum);
    pxh_image_destroy(context, &product);
    pxh_context_destroy(context);
    return values[0][1] == 20 && values[1][1] == 44 ? EXIT_SUCCESS : EXIT_FAILURE;
}
