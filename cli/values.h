/* Parsers of options' values. Each stores into `target` and returns NULL; or leaves `target` alone
 * and returns what it wanted, to follow "must be". */
#pragma once

#include "pixhound.h"

typedef const char *value_parser(const char *text, void *target);

typedef struct extent {
    int64_t width, height;
} extent;

value_parser parse_text;       /* const char * */
value_parser parse_number;     /* double, finite */
value_parser parse_positive;   /* double, finite and above 0 */
value_parser parse_whole;      /* int64_t, 0 or more */
value_parser parse_count;      /* int64_t, 1 or more */
value_parser parse_range;      /* pxh_range, from LOW:HIGH or one number for both */
value_parser parse_point;      /* pxh_point, from X,Y */
value_parser parse_extent;     /* extent, from WIDTHxHEIGHT or one number for both */
value_parser parse_rect;       /* pxh_rect, from X,Y,WIDTH,HEIGHT */
value_parser parse_pages;      /* int64_t[2], from A,B */
value_parser parse_method;     /* pxh_method */
value_parser parse_polarity;   /* pxh_polarity */
value_parser parse_alpha;      /* pxh_alpha, from true or false */
value_parser parse_float_type; /* pxh_type, from float32 or float64 */
value_parser parse_device;     /* int, from cpu, cuda or cuda:N */
