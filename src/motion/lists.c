/* The passes and copies of lists.h. */
#include "motion/lists.h"

#include <stdlib.h>

pxh_status pxi_move_bytes(pxh_context *context, const void *from, void *to, size_t bytes,
                          bool is_to_device)
{
    const pxi_device_backend *device = PXI_BACKEND(context, device);
    pxh_image source = pxh_image_view(from, (int64_t)bytes, 1, 1, PXH_UINT8), target = source;
    target.data = to;
    (is_to_device ? &target : &source)->memory = device->memory;
    return bytes > 0 ? device->copy(context, &source, &target) : PXH_OK;
}

pxh_status pxi_run_pass(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                        pxi_list list, pxi_list *listed)
{
    if (list.count > 0)
        return PXI_BACKEND(context, motion)->run_pass(context, pass, state, list, listed);
    if (listed)
        listed->count = 0;
    return PXH_OK;
}

static int compare_notes(const void *a, const void *b)
{
    const int64_t first = ((const pxi_note *)a)->number, second = ((const pxi_note *)b)->number;
    return (first > second) - (first < second);
}

pxh_status pxi_fetch_notes(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                           pxi_note **resident, pxi_list list, pxi_note **notes)
{
    PXI_TAKE(*notes, &context->scratch, list.count);
    const pxi_mark mark = pxi_arena_mark(pxi_device_scratch(context));
    PXI_TAKE(*resident, pxi_device_scratch(context), list.count);
    PXI_TRY(pxi_run_pass(context, pass, state, list, NULL));
    PXI_TRY(PXI_FETCH(context, *resident, *notes, list.count));
    pxi_arena_release(mark);
    qsort(*notes, (size_t)list.count, sizeof **notes, compare_notes);
    return PXH_OK;
}

pxh_status pxi_send_numbers(pxh_context *context, const pxi_note *notes, int64_t count,
                            pxi_list *list)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    int64_t *numbers = NULL;
    PXI_TAKE(numbers, &context->scratch, count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = notes[i].number;
    list->count = count;
    PXI_TRY(PXI_SEND(context, numbers, list->numbers, count));
    pxi_arena_release(mark);
    return PXH_OK;
}
