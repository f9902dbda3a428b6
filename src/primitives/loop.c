/* Orders and merges the axes of views, to make the simplest loop nest over them. */
#include "primitives/loop.h"

#include "core/image.h"

static void remove_axis(pxi_loop *loop, int index)
{
    for (int i = index; i < PXI_LOOP_AXES - 1; i++)
        loop->axes[i] = loop->axes[i + 1];
    loop->axes[PXI_LOOP_AXES - 1] = (pxi_axis){.length = 1};
}

static void run_forward(pxi_loop *loop, pxi_axis *axis)
{
    if (axis->stride[0] >= 0)
        return;
    for (int i = 0; i < loop->operands; i++) {
        loop->data[i] += (axis->length - 1) * axis->stride[i];
        axis->stride[i] = -axis->stride[i];
    }
}

static bool continues(const pxi_loop *loop, const pxi_axis *inner, const pxi_axis *outer)
{
    for (int i = 0; i < loop->operands; i++)
        if (outer->stride[i] != inner->stride[i] * inner->length)
            return false;
    return outer->length > 1;
}

pxi_loop pxi_loop_over(const pxh_image *const *views, int count)
{
    pxi_axis given[] = {
        {.length = views[0]->channels}, {.length = views[0]->width}, {.length = views[0]->height}};
    pxi_loop loop = {.axes = {{.length = 1}, {.length = 1}, {.length = 1}},
                     .size = (int64_t)pxh_type_size(views[0]->type),
                     .operands = count};
    for (int i = 0; i < count; i++) {
        loop.data[i] = views[i]->data;
        given[0].stride[i] = views[i]->channel_stride;
        given[1].stride[i] = views[i]->pixel_stride;
        given[2].stride[i] = views[i]->row_stride;
    }
    int used = 0;
    for (pxi_axis *axis = given; axis < given + PXI_LOOP_AXES; axis++) {
        if (axis->length == 1)
            continue;
        run_forward(&loop, axis);
        int place = used++;
        for (; place > 0 && loop.axes[place - 1].stride[0] > axis->stride[0]; place--)
            loop.axes[place] = loop.axes[place - 1];
        loop.axes[place] = *axis;
    }
    for (int i = PXI_LOOP_AXES - 1; i > 0; i--) {
        if (continues(&loop, &loop.axes[i - 1], &loop.axes[i])) {
            loop.axes[i - 1].length *= loop.axes[i].length;
            remove_axis(&loop, i);
        }
    }
    return loop;
}

bool pxi_loop_is_contiguous(const pxi_loop *loop)
{
    for (int i = 0; i < loop->operands; i++)
        if (loop->axes[0].stride[i] != loop->size)
            return false;
    return true;
}

bool pxi_loop_is_crossed(const pxi_loop *loop)
{
    for (int i = 1; i < loop->operands && loop->axes[1].length > 1; i++)
        if (loop->axes[1].stride[i] != 0 &&
            pxi_magnitude(loop->axes[0].stride[i]) > pxi_magnitude(loop->axes[1].stride[i]))
            return true;
    return false;
}

void pxi_absorb_run(pxi_loop *loop)
{
    loop->size *= loop->axes[0].length;
    remove_axis(loop, 0);
}

/* Pairs the `half` at the image's top left with its counterpart. False if that is empty. */
static bool plan_exchange(const pxh_image *image, pxh_flip_axes axes, pxh_rect half, pxi_loop *loop)
{
    if (pxi_rect_is_empty(half))
        return false;
    const pxh_image first = pxi_crop(image, half);
    pxh_image second = first;
    if (axes & PXH_FLIP_ROWS) {
        second.data = pxi_pixel_at(&second, 0, image->height - 1);
        second.row_stride = -second.row_stride;
    }
    if (axes & PXH_FLIP_COLUMNS) {
        second.data = pxi_pixel_at(&second, image->width - 1, 0);
        second.pixel_stride = -second.pixel_stride;
    }
    *loop = pxi_loop_over((const pxh_image *[]){&first, &second}, 2);
    return true;
}

int pxi_plan_flip(const pxh_image *image, pxh_flip_axes axes, pxi_loop exchanges[2])
{
    const int64_t width = image->width, height = image->height;
    if (axes == PXH_FLIP_COLUMNS)
        return plan_exchange(image, axes, pxi_rect(0, 0, width / 2, height), exchanges);
    const int count = plan_exchange(image, axes, pxi_rect(0, 0, width, height / 2), exchanges);
    if (axes == PXH_FLIP_ROWS || height % 2 == 0)
        return count;
    const pxh_image middle = pxi_crop(image, pxi_rect(0, height / 2, width, 1));
    return count + plan_exchange(&middle, PXH_FLIP_COLUMNS, pxi_rect(0, 0, width / 2, 1),
                                 &exchanges[count]);
}
