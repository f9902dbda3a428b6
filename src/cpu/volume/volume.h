/* The CPU's entries of pxi_volume_backend that have files of their own. */
#pragma once

#include "volume/search.h"

pxh_status pxi_prepare_cpu_volume_engine(pxi_volume_job *job);
pxh_status pxi_run_cpu_volume_pass(const pxi_volume_job *job, const pxi_volume_task *task,
                                   pxi_volume_pass *pass, pxi_pending *pending);
pxh_status pxi_search_volume_by_cells(pxi_volume_search *search, const pxi_tiling *tiling,
                                      bool *is_done);
