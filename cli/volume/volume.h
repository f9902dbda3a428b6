/* `find` and `map` with --volume. The method and the mask come from template_settings. */
#pragma once

#include <glib.h>

#include "command.h"
#include "search/print.h"

/* The options, between spaces, that both commands take with --volume. */
#define VOLUME_OPTIONS "volume method mask"

typedef struct volume_search {
    GPtrArray *templates;       /* their paths */
    pxh_volume_options options; /* its threshold, method and mask are not read */
    double threshold;           /* NaN unless given */
    bool best, quiet;
    printer print;
} volume_search;

/* Searches each operand after the first. */
exit_status find_in_volumes(const invocation *call, const volume_search *search);

/* The operands are the template and the volume. */
bool map_volume(const invocation *call, pxh_type type, const char *output_path);
