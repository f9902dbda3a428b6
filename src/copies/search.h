/* Searches that verify their hits. */
#pragma once

#include "match/matcher.h"

/* Fills each list, which starts empty, with the copies of its zncc template that the part owns.
 * With a threshold in the options, they are the copies that also meet it. */
pxh_status pxi_find_copies(pxh_context *context, const pxi_scope *scope,
                           const pxh_template *const *templates, size_t count,
                           const pxh_find_options *options, pxh_hits *hits);

/* A matcher's `select` for what pxi_find_copies gave when it did not select. A photograph's
 * candidates include those with a flaw, which may suppress others before they are dropped. */
pxh_status pxi_select_copies(const pxh_template *templ, const pxh_find_options *options,
                             pxh_hits *candidates);

/* Verifies every hit, and keeps those that are no copies too. */
pxh_status pxi_measure_hits(pxh_context *context, const pxh_part *part,
                            const pxh_template *const *templates, size_t count, bool is_explained,
                            pxh_hits *hits);
