/* Hits as text, JSON and CSV on standard output, and misses on standard error. */
#pragma once

#include "pixhound.h"
#include "text.h"

typedef enum hit_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_COUNT } hit_format;

typedef struct printer {
    hit_format format;
    bool names_image, names_template; /* in text; the other formats always do */
    bool shows_pose;
    int64_t page;    /* of the hits, from 1 */
    bool names_page; /* in text */
} printer;

void print_header(const printer *print);
void print_hits(const printer *print, const char *image, const char *templ, const pxh_hits *hits);

void print_miss(const char *image, const char *templ, const char *reason);

/* JSON has no infinity, so that becomes null. */
struct json_t *json_number(double number);

/* What starts a line of text with the file's name, or else nothing. It is for g_free. */
char *name_prefix(const char *path, bool is_wanted);

/* Scores near 1 line up; those of the other methods may be of any size. */
number_text short_score(double score);
