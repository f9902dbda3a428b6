/* Choosing the colour test of each coarse template. detect/colour_test.h says what that is. */
#pragma once

#include "match/search.h"
#include "pose/model/model.h"

/* The weights of the three channels in each tint. */
extern const float pxi_tint_weights[PXI_TINTS][PXH_MAX_CHANNELS];

/* A test for each of the model's coarse templates, for a search that has tolerances. They are made
 * on first use, and the template owns them. */
pxh_status pxi_template_colour_tests(pxh_context *context, const pxi_search *search,
                                     const pxi_colour_test **tests);

/* Whether the level's tests read the tints. */
bool pxi_tests_tints(const pxh_template *templ, const pxi_scale_level *level);
