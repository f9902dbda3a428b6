/* Suppressing a round's candidates on the card, where there may be thousands for each hit. */
#pragma once

#include "cuda/prune/stages.h"

/* Gives the job its bins, and says whether the card may suppress and defer its candidates. */
bool pxi_gpu_plan_selection(const pxi_round *work, const pxi_gpu_task *task, pxi_gpu_job *job);

/* Follows the stages. If the confirmed candidates stayed on the card, it gives the round new
 * results, which lack only candidates that are suppressed, and have none that are deferred. */
pxh_status pxi_gpu_select(pxi_round *round);
