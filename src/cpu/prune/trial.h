/* Giving up on a pass that does not pay. Its jobs run in a scattered order, so that the first few
 * tell how the rest will go. */
#pragma once

#include <stdatomic.h>

#include "core/memory.h"

/* Lists the numbers below `count`, scattered within each of `parts` equal runs. */
void pxi_scatter(int64_t count, int64_t parts, int32_t *order);

typedef struct pxi_trial {
    _Alignas(PXI_ALIGNMENT) int64_t sample;
    int64_t most_lost;
    _Atomic int64_t tried, time_saved;
} pxi_trial;

PXI_INLINE void pxi_start_trial(pxi_trial *trial, int64_t jobs, double dense_time)
{
    trial->most_lost = (int64_t)(0.025 * dense_time);
    trial->sample = pxi_max(4, jobs / 16);
}

/* Once the sample has paid, the threads stop sharing counts. */
PXI_INLINE bool pxi_trial_is_on(const pxi_trial *trial)
{
    return trial->tried < trial->sample || trial->time_saved < 0;
}

PXI_INLINE void pxi_record_trial(pxi_trial *trial, double time_saved)
{
    if (!pxi_trial_is_on(trial))
        return;
    trial->time_saved += (int64_t)time_saved;
    trial->tried++;
}

PXI_INLINE bool pxi_trial_has_failed(const pxi_trial *trial)
{
    return trial->time_saved < (trial->tried < trial->sample ? -trial->most_lost : 0);
}
