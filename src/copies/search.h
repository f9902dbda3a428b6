/* Searches that verify their hits. */
#pragma once

#include "match/matcher.h"

/* Fills each list, which starts empty, with the copies of its zncc template that the part owns.
 * With a threshold in the options, they are the copies that also meet it. */
pxh_status pxi_find_copies(pxh_context *context, const pxi_scope *scope,
                           const pxh_template *const *templates, size_t count,
                           const pxh_find_options *options, pxh_hits *hits);

/* Verifies every hit, and keeps those that are no copies too. */
pxh_status pxi_measure_hits(pxh_context *context, const pxh_part *part,
                            const pxh_template *const *templates, size_t count, bool is_explained,
                            pxh_hits *hits);
