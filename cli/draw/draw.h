/* Pictures of results. Messages name the file. */
#pragma once

#include "search/search.h"

/* Boxes and labels each hit, in a colour for each template. */
bool draw_hits(const searcher *search, picture *image, const char *path);

/* From dark for the worst score of a float32 map to bright for the best, and grey for none. */
bool draw_heat_map(pxh_context *context, const pxh_image *map, bool lower_is_better,
                   const char *path);
