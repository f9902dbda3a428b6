/* Lists of points, as CSV. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends pxh_points. The columns are those that a header calls center_x and center_y, or x and y;
 * with no header there must be just two. Commas, semicolons, tabs or spaces part them. */
bool parse_points(const char *text, size_t size, GArray *points);

/* Messages name the file. "-" is standard input. */
bool read_points(const char *path, GArray *points);
