/* Flips and sums. */
#include "cuda/primitives/kernels/elementwise.h"

#include <stdio.h>

#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_elementwise;

enum { PACK_BYTES = 16, SECTOR_BYTES = 32 };

/* `family` and `part_size`, the size of what is added or mirrored, name the kernel. */
static pxh_status launch(pxh_context *context, const pxi_loop *loop, const char *family,
                         int64_t part_size)
{
    pxi_loop_arguments job = {.loop = *loop};
    int spare_bits = PXI_LOOP_THREAD_BITS;
    for (int axis = 0; axis < PXI_LOOP_AXES; axis++) {
        /* Where operands run different ways, a warp takes a patch that suits them all. */
        const int most = axis == 0 && pxi_loop_is_crossed(loop)
                             ? pxi_bits_to_hold(2 * SECTOR_BYTES / loop->size, 4)
                             : spare_bits;
        job.bits[axis] = pxi_bits_to_hold(loop->axes[axis].length, most);
        spare_bits -= job.bits[axis];
    }
    const int64_t repeats = PXI_LOOP_REPEATS(loop->size);
    while (job.repeated_axis + 1 < PXI_LOOP_AXES && loop->axes[job.repeated_axis + 1].length > 1 &&
           loop->axes[job.repeated_axis].length < repeats << job.bits[job.repeated_axis])
        job.repeated_axis++;
    int64_t blocks = 1;
    for (int axis = 0; axis < PXI_LOOP_AXES; axis++) {
        const int64_t box = (axis == job.repeated_axis ? repeats : 1) << job.bits[axis];
        job.blocks[axis] = (uint32_t)pxi_divide_up(loop->axes[axis].length, box);
        blocks *= pxi_divide_up(loop->axes[axis].length, box);
    }
    char name[32];
    snprintf(name, sizeof name, "%s_%d_%d", family, (int)part_size, (int)loop->size);
    return pxi_cuda_launch(context, &pxi_cuda_module_elementwise, name,
                           pxi_grid_of(blocks * PXI_LOOP_THREADS, PXI_LOOP_THREADS), &job);
}

static pxi_loop part_of(pxi_loop loop, int64_t first, int64_t length)
{
    loop.axes[0].length = length;
    for (int i = 0; i < loop.operands; i++)
        loop.data[i] += first * loop.axes[0].stride[i];
    return loop;
}

/* Regroups the innermost axis, after `head` elements, into packs of `bytes`. False unless that axis
 * is a run in every operand, forward or backward, and every pack is aligned. */
static bool pack(const pxi_loop *loop, int64_t bytes, int64_t *head, pxi_loop *packed)
{
    const int64_t count = bytes / loop->size;
    *head = (int64_t)(-(uintptr_t)loop->data[0] % (uintptr_t)bytes) / loop->size;
    if (loop->axes[0].length < *head + count)
        return false;
    *packed = part_of(*loop, *head, (loop->axes[0].length - *head) / count);
    packed->size = bytes;
    for (int i = 0; i < loop->operands; i++) {
        const int64_t stride = loop->axes[0].stride[i];
        packed->data[i] -= stride < 0 ? bytes - loop->size : 0;
        packed->axes[0].stride[i] = stride * count;
        const uintptr_t bits = (uintptr_t)packed->data[i] | (uintptr_t)loop->axes[1].stride[i] |
                               (uintptr_t)loop->axes[2].stride[i];
        if (pxi_magnitude(stride) != loop->size || bits % (uintptr_t)bytes != 0)
            return false;
    }
    return true;
}

/* Runs the elements before and after the packs. */
static pxh_status launch_ends(pxh_context *context, const pxi_loop *loop, int64_t head,
                              const pxi_loop *packed, const char *family, int64_t part_size)
{
    const int64_t done = head + packed->axes[0].length * packed->size / loop->size;
    const pxi_loop ends[] = {part_of(*loop, 0, head),
                             part_of(*loop, done, loop->axes[0].length - done)};
    for (size_t i = 0; i < PXI_LENGTH(ends); i++)
        if (ends[i].axes[0].length > 0)
            PXI_TRY(launch(context, &ends[i], family, part_size));
    return PXH_OK;
}

static pxh_status exchange(pxh_context *context, const pxi_loop *loop)
{
    const bool is_forward = pxi_loop_is_contiguous(loop);
    int64_t head = 0;
    pxi_loop packed;
    for (int64_t bytes = PACK_BYTES; bytes > loop->size && (is_forward || bytes == PACK_BYTES);
         bytes /= 2) {
        const bool is_short = loop->axes[0].length * loop->size < 16L * PACK_BYTES;
        if (!pack(loop, bytes, &head, &packed) ||
            (is_short && packed.axes[0].length * bytes != loop->axes[0].length * loop->size))
            continue;
        PXI_TRY(launch_ends(context, loop, head, &packed, "exchange", loop->size));
        if (is_forward && packed.axes[0].length == 1) { /* the packs may now be mirrored runs */
            pxi_absorb_run(&packed);
            return exchange(context, &packed);
        }
        return launch(context, &packed, "exchange", is_forward ? bytes : loop->size);
    }
    return launch(context, loop, "exchange", loop->size);
}

pxh_status pxi_cuda_flip(pxh_context *context, const pxh_image *image, pxh_flip_axes axes)
{
    pxi_loop exchanges[2];
    const int count = pxi_plan_flip(image, axes, exchanges);
    for (int i = 0; i < count; i++)
        PXI_TRY(exchange(context, &exchanges[i]));
    return PXH_OK;
}

pxh_status pxi_cuda_add(pxh_context *context, const pxh_image *a, const pxh_image *b,
                        const pxh_image *sum)
{
    const pxi_loop loop = pxi_loop_over((const pxh_image *[]){sum, a, b}, 3);
    const bool is_complex = a->type == PXH_COMPLEX64 || a->type == PXH_COMPLEX128;
    const int64_t part_size = is_complex ? loop.size / 2 : loop.size;
    const char *family = a->type == PXH_BOOL                        ? "add_bool"
                         : is_complex || pxi_type_is_float(a->type) ? "add_real"
                                                                    : "add_integer";
    int64_t head = 0;
    pxi_loop packed;
    if (!pxi_loop_is_contiguous(&loop) || !pack(&loop, PACK_BYTES, &head, &packed))
        return launch(context, &loop, family, part_size);
    PXI_TRY(launch_ends(context, &loop, head, &packed, family, part_size));
    return launch(context, &packed, family, part_size);
}
