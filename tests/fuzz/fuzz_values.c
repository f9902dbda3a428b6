/* Options' values: a parser stores a value within its contract, or nothing. Names become text. */
#include <math.h>
#include <string.h>

#include "text.h"
#include "values.h"

typedef union value {
    const char *text;
    double numbers[2];
    int64_t integers[4];
    int choice;
} value;

static bool accepts(value_parser *parse, const char *text, value *parsed)
{
    const value untouched = {.integers = {-7, -7, -7, -7}};
    *parsed = untouched;
    const bool is_accepted = !parse(text, parsed);
    g_assert(is_accepted ||
             memcmp(parsed->integers, untouched.integers, sizeof untouched.integers) == 0);
    return is_accepted;
}

static void check_parsers(const char *text)
{
    value got;
    if (accepts(parse_number, text, &got))
        g_assert(isfinite(got.numbers[0]) &&
                 g_ascii_strtod(exact_number(got.numbers[0]).text, NULL) == got.numbers[0]);
    if (accepts(parse_range, text, &got) || accepts(parse_point, text, &got))
        g_assert(isfinite(got.numbers[0]) && isfinite(got.numbers[1]));
    g_assert(!accepts(parse_text, text, &got) || got.text == text);
    g_assert(!accepts(parse_positive, text, &got) ||
             (isfinite(got.numbers[0]) && got.numbers[0] > 0));
    g_assert(!accepts(parse_whole, text, &got) || got.integers[0] >= 0);
    g_assert(!accepts(parse_count, text, &got) || got.integers[0] > 0);
    g_assert(!accepts(parse_extent, text, &got) || MIN(got.integers[0], got.integers[1]) > 0);
    g_assert(!accepts(parse_rect, text, &got) || MIN(got.integers[2], got.integers[3]) > 0);
    g_assert(!accepts(parse_pages, text, &got) || MIN(got.integers[0], got.integers[1]) >= 0);
    g_assert(!accepts(parse_polarity, text, &got) ||
             (got.choice >= PXH_POLARITY_SAME && got.choice <= PXH_POLARITY_LOCAL));
    g_assert(!accepts(parse_method, text, &got) || pxh_method_name(got.choice));
    g_assert(!accepts(parse_alpha, text, &got) || got.choice != PXH_ALPHA_AUTO);
    g_assert(!accepts(parse_float_type, text, &got) ||
             g_str_equal(pxh_type_name(got.choice), text));
    g_assert(!accepts(parse_device, text, &got) || got.choice >= PXH_DEVICE_CPU);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    check_parsers(text);
    g_autofree char *line = printable_text(text);
    g_autofree char *field = csv_path(text);
    g_assert(g_utf8_validate(line, -1, NULL) && !strpbrk(line, "\n\r\033"));
    g_assert(g_utf8_validate(field, -1, NULL) && strspn(field + (*field == '"'), "=+@") == 0);
    return 0;
}
