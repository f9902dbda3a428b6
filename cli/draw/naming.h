/* Where --draw puts its pictures. */
#pragma once

#include <stdint.h>

#include "files/inputs.h"

/* Fails if a picture cannot be saved there. */
bool check_drawing(const char *path);

/* One path for each input. `target` is a file if there is one input; otherwise, or if it is a
 * folder or ends with a slash, it is a folder, which is made if need be. NULL on failure. */
GPtrArray *plan_drawings(const char *target, const GArray *inputs);

/* The drawing of a page after the first: "hits.png" becomes "hits-page7.png". For g_free. */
char *name_page_drawing(const char *path, int64_t page);
