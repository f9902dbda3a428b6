#include "values.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The readers advance `text` past what they take. */

static bool read_number(const char **text, double *number)
{
    char *end = NULL;
    *number = strtod(*text, &end);
    const bool is_read = end != *text && isfinite(*number);
    *text = end;
    return is_read;
}

static bool read_integer(const char **text, int64_t least, int64_t *integer)
{
    char *end = NULL;
    errno = 0;
    *integer = strtoll(*text, &end, 10);
    const bool is_read = end != *text && errno == 0 && *integer >= least;
    *text = end;
    return is_read;
}

static bool read_separator(const char **text, const char *choices)
{
    if (!**text || !strchr(choices, **text))
        return false;
    ++*text;
    return true;
}

const char *parse_text(const char *text, void *target)
{
    if (!*text)
        return "a name";
    *(const char **)target = text;
    return NULL;
}

const char *parse_number(const char *text, void *target)
{
    double number = 0;
    if (!read_number(&text, &number) || *text)
        return "a finite number, such as 0.85";
    *(double *)target = number;
    return NULL;
}

const char *parse_positive(const char *text, void *target)
{
    double number = 0;
    if (parse_number(text, &number) || number <= 0)
        return "a number above 0";
    *(double *)target = number;
    return NULL;
}

static bool store_integer(const char *text, int64_t least, int64_t *target)
{
    int64_t integer = 0;
    if (!read_integer(&text, least, &integer) || *text)
        return false;
    *target = integer;
    return true;
}

const char *parse_whole(const char *text, void *target)
{
    return store_integer(text, 0, target) ? NULL : "a whole number, 0 or more";
}

const char *parse_count(const char *text, void *target)
{
    return store_integer(text, 1, target) ? NULL : "a whole number, 1 or more";
}

const char *parse_range(const char *text, void *target)
{
    pxh_range range = {0};
    bool is_read = read_number(&text, &range.low);
    range.high = range.low;
    if (is_read && read_separator(&text, ":"))
        is_read = read_number(&text, &range.high);
    if (!is_read || *text)
        return "LOW:HIGH or one finite number";
    *(pxh_range *)target = range;
    return NULL;
}

const char *parse_point(const char *text, void *target)
{
    pxh_point point = {0};
    if (!read_number(&text, &point.x) || !read_separator(&text, ",") ||
        !read_number(&text, &point.y) || *text)
        return "two finite numbers with a comma between them";
    *(pxh_point *)target = point;
    return NULL;
}

const char *parse_pages(const char *text, void *target)
{
    int64_t pages[2];
    if (!read_integer(&text, 1, &pages[0]) || !read_separator(&text, ",") ||
        !read_integer(&text, 1, &pages[1]) || *text)
        return "two page numbers, counting from 1, such as 4,5";
    memcpy(target, pages, sizeof pages);
    return NULL;
}

const char *parse_extent(const char *text, void *target)
{
    extent size = {0};
    bool is_read = read_integer(&text, 1, &size.width);
    size.height = size.width;
    if (is_read && read_separator(&text, "xX"))
        is_read = read_integer(&text, 1, &size.height);
    if (!is_read || *text)
        return "WIDTHxHEIGHT or one whole number, 1 or more";
    *(extent *)target = size;
    return NULL;
}

const char *parse_rect(const char *text, void *target)
{
    pxh_rect rect = {0};
    if (!read_integer(&text, INT64_MIN, &rect.x) || !read_separator(&text, ",") ||
        !read_integer(&text, INT64_MIN, &rect.y) || !read_separator(&text, ",") ||
        !read_integer(&text, 1, &rect.width) || !read_separator(&text, ",") ||
        !read_integer(&text, 1, &rect.height) || *text)
        return "X,Y,WIDTH,HEIGHT in whole pixels, with a size of 1 or more";
    *(pxh_rect *)target = rect;
    return NULL;
}

const char *parse_method(const char *text, void *target)
{
    return pxh_method_from_name(text, target) == PXH_OK
               ? NULL
               : "zncc, ncc, ccoeff, ccorr, ssd, ssd_normed, moments or shape";
}

const char *parse_polarity(const char *text, void *target)
{
    static const char *const names[] = {"same", "either", "local"};
    for (pxh_polarity polarity = PXH_POLARITY_SAME; polarity <= PXH_POLARITY_LOCAL; polarity++) {
        if (strcmp(text, names[polarity]) == 0) {
            *(pxh_polarity *)target = polarity;
            return NULL;
        }
    }
    return "same, either or local";
}

const char *parse_alpha(const char *text, void *target)
{
    const bool is_true = strcasecmp(text, "true") == 0;
    if (!is_true && strcasecmp(text, "false") != 0)
        return "true or false";
    *(pxh_alpha *)target = is_true ? PXH_ALPHA_LAST : PXH_ALPHA_NONE;
    return NULL;
}

const char *parse_float_type(const char *text, void *target)
{
    const bool is_single = strcmp(text, "float32") == 0;
    if (!is_single && strcmp(text, "float64") != 0)
        return "float32 or float64";
    *(pxh_type *)target = is_single ? PXH_FLOAT32 : PXH_FLOAT64;
    return NULL;
}

const char *parse_device(const char *text, void *target)
{
    int64_t device = 0;
    if (strcmp(text, "cpu") == 0)
        device = PXH_DEVICE_CPU;
    else if (strcmp(text, "cuda") != 0 &&
             (strncmp(text, "cuda:", 5) != 0 || !store_integer(text + 5, 0, &device) ||
              device > INT_MAX))
        return "cpu, cuda or cuda:N";
    *(int *)target = (int)device;
    return NULL;
}
