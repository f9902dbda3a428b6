/* Turns a picture of letters by 180 degrees, with no second buffer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    char rows[3][6] = {"abcde", "fghij", "klmno"};

    /* A longer row stride steps over each row's terminator, as it would over padding. */
    pxh_image image = pxh_image_view(rows, 5, 3, 1, PXH_UINT8);
    image.row_stride = sizeof rows[0];

    pxh_context *context = NULL;
    check(pxh_context_create(NULL, &context));
    check(pxh_flip(context, &image, PXH_FLIP_BOTH));
    pxh_context_destroy(context);

    printf("%s\n%s\n%s\n", rows[0], rows[1], rows[2]);
    return strcmp(rows[0], "onmlk") == 0 && strcmp(rows[1], "jihgf") == 0 ? EXIT_SUCCESS
                                                                          : EXIT_FAILURE;
}
