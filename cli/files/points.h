/* Lists of points, as CSV. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends pxh_points. A header, which may be a comment, names the columns: the centres of hits, or
 * x and y, or rows and columns. With no header there must be just two, x and y. Commas, semicolons,
 * tabs or spaces part them, and between semicolons or tabs a comma may be the decimal mark. */
bool parse_points(const char *text, size_t size, GArray *points);

/* Messages name the file. "-" is standard input. */
bool read_points(const char *path, GArray *points);
