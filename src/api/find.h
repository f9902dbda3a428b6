/* The search behind every public one, for the library's own callers. */
#pragma once

#include "api/options.h"

/* The pixels of an image of this size that are searched. `region` may be NULL. */
pxh_status pxi_choose_area(int64_t width, int64_t height, const pxh_rect *region, pxh_rect *area);

/* Refuses templates that do not suit the options, or one another. */
pxh_status pxi_check_templates(const pxh_template *const *templates, size_t count,
                               const pxh_find_options *options);

/* Fills `count` empty lists with what the part owns, under options that have been read. If
 * `selects`, the part is the whole image and the lists are its hits. If not, they are candidates
 * for pxi_select_many. */
pxh_status pxi_find_in_part(pxh_context *context, const pxh_part *part,
                            const pxh_template *const *templates, size_t count,
                            const pxh_find_options *options, bool selects, pxh_hits *hits);

pxh_status pxi_select_many(const pxh_template *const *templates, size_t count,
                           const pxh_find_options *options, pxh_hits *candidates);
