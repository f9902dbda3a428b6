/* The host's hold on lists that lie in the device's memory: running passes over them, and moving
 * them across. Any count may be 0. */
#pragma once

#include "motion/backend.h"

PXI_INLINE pxi_arena *pxi_device_scratch(pxh_context *context)
{
    return PXI_BACKEND(context, device)->scratch(context);
}

/* The part of a list, of at most `most`, from `first`. It has its numbers. */
PXI_INLINE pxi_list pxi_list_from(pxi_list list, int64_t first, int64_t most)
{
    return (pxi_list){list.numbers + first, pxi_min(most, list.count - first)};
}

/* Copies between the host's memory and the device's. */
pxh_status pxi_move_bytes(pxh_context *context, const void *from, void *to, size_t bytes,
                          bool is_to_device);

#define PXI_SEND(context, from, to, count)                                                         \
    pxi_move_bytes(context, from, to, (size_t)(count) * sizeof *(to), true)
#define PXI_FETCH(context, from, to, count)                                                        \
    pxi_move_bytes(context, from, to, (size_t)(count) * sizeof *(to), false)

/* The backend's `run_pass`. */
pxh_status pxi_run_pass(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                        pxi_list list, pxi_list *listed);

/* Runs a pass that writes notes, and gives them in the host's scratch, in order of their numbers.
 * `resident` is the member of the state through which the pass writes them. */
pxh_status pxi_fetch_notes(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                           pxi_note **resident, pxi_list list, pxi_note **notes);

/* Makes `list`, which has the room, that of the notes' numbers. */
pxh_status pxi_send_numbers(pxh_context *context, const pxi_note *notes, int64_t count,
                            pxi_list *list);
