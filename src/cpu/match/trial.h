/* Giving up on a pass that does not pay. Its jobs run in a scattered order, so that the first few
 * tell how the rest will go. */
#pragma once

#include <stdatomic.h>

#include "core/common.h"

/* Visits each number below `count` once. */
typedef struct pxi_scatter {
    int64_t at, left, count, stride;
} pxi_scatter;

PXI_INLINE pxi_scatter pxi_start_scatter(int64_t count)
{
    for (int64_t stride = llround(0.618 * (double)count);; stride++) {
        int64_t divisor = count;
        for (int64_t other = stride, rest = 0; other != 0; divisor = other, other = rest)
            rest = divisor % other;
        if (divisor == 1)
            return (pxi_scatter){count / 2, count, count, stride};
    }
}

PXI_INLINE void pxi_advance_scatter(pxi_scatter *scatter)
{
    scatter->at += scatter->stride;
    scatter->at -= scatter->at >= scatter->count ? scatter->count : 0;
    scatter->left--;
}

typedef struct pxi_trial {
    int64_t sample, most_lost;
    _Atomic int64_t tried, time_saved;
} pxi_trial;

PXI_INLINE void pxi_start_trial(pxi_trial *trial, int64_t jobs, double dense_time)
{
    trial->most_lost = (int64_t)(0.025 * dense_time);
    trial->sample = pxi_max(4, jobs / 16);
}

/* Once the sample has paid, the threads stop sharing counts. */
PXI_INLINE bool pxi_trial_is_on(const pxi_trial *trial, int64_t job)
{
    return job < trial->sample || trial->time_saved < 0;
}

PXI_INLINE void pxi_record_trial(pxi_trial *trial, int64_t job, double time_saved)
{
    if (!pxi_trial_is_on(trial, job))
        return;
    trial->time_saved += (int64_t)time_saved;
    trial->tried++;
}

PXI_INLINE bool pxi_trial_has_failed(const pxi_trial *trial)
{
    return trial->time_saved < (trial->tried < trial->sample ? -trial->most_lost : 0);
}
