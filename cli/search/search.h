/* Searching one picture, whole or in bands, for all the templates. */
#pragma once

#include "search/pattern.h"

/* What one template found in one picture. */
typedef struct finding {
    pxh_hits hits;
    pxh_hits nearest; /* after a miss: the best place, if any has a score */
    char *hint;       /* after a miss: another option that would find it, or NULL */
    bool is_in_file;  /* it was found on this page, or an earlier one */
} finding;

typedef struct searcher {
    pxh_context *context;
    pattern *patterns;
    finding *findings; /* one for each pattern */
    size_t count;
    pxh_find_options options;
    bool wants_nearest, wants_hint;
    int64_t band_bytes;            /* for a picture that is not decoded */
    size_t files_done, file_count; /* for the progress bar */
} searcher;

/* Replaces the findings. Messages do not name the file. */
bool search_picture(const searcher *search, picture *image);

/* Whether the search keeps only copies. */
bool verifies(const pxh_find_options *options);

/* The threshold that every score meets. */
const double *any_score(const pattern *source);
