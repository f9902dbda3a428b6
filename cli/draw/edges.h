/* The edges of a shape's hits. */
#pragma once

#include "draw/canvas.h"
#include "search/search.h"

/* Traces each hit in its template's ink, and in red where the picture lacks an edge. It does
 * nothing unless the method is shape. Messages do not name the file. */
bool draw_edges(const canvas *sheet, const searcher *search, picture *image, const colour *inks,
                size_t ink_count);
