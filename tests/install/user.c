#include <pixhound.h>

int main(void)
{
    const uint8_t pixels[] = {9, 2, 7, 1, 8, 3, 3, 0}, part[] = {1, 8, 3};
    const pxh_image image = pxh_image_view(pixels, 8, 1, 1, PXH_UINT8);
    const pxh_image pattern = pxh_image_view(part, 3, 1, 1, PXH_UINT8);
    pxh_context *context = NULL;
    pxh_template *templ = NULL;
    pxh_hit hit;
    bool found = false;
    if (pxh_context_create(NULL, &context) ||
        pxh_template_create(context, &pattern, NULL, &templ) ||
        pxh_best(context, &image, templ, NULL, &hit, &found))
        return 2;
    pxh_template_destroy(templ);
    pxh_context_destroy(context);
    return found && hit.x == 3 ? 0 : 1;
}
