#include "files/points.h"

#include <errno.h>
#include <stdio.h>

#include "failure.h"
#include "files/output.h"
#include "values.h"

typedef struct table {
    const char *next; /* the text yet to be read */
    char separator;
    int line;
    guint columns; /* 0 until the first row */
    guint x, y;
} table;

static char choose_separator(const char *text)
{
    const size_t line_length = strcspn(text, "\r\n");
    for (const char *choice = "\t;,"; *choice; choice++)
        if (memchr(text, *choice, line_length))
            return *choice;
    return ' ';
}

static char *take_field(table *rows)
{
    GString *field = g_string_new(NULL);
    const char ends[] = {rows->separator, '\r', '\n', '\0'};
    for (bool is_quoted = false; *rows->next && (is_quoted || !strchr(ends, *rows->next));) {
        const char character = *rows->next++;
        rows->line += character == '\n';
        if (character == '"')
            is_quoted = !is_quoted;
        else
            g_string_append_c(field, character);
    }
    return g_strstrip(g_string_free(field, FALSE));
}

/* The next line's fields, less the empty ones at its end. */
static GPtrArray *take_row(table *rows)
{
    GPtrArray *fields = g_ptr_array_new_with_free_func(g_free);
    rows->line++;
    do {
        rows->next += strspn(rows->next, " ");
        g_ptr_array_add(fields, take_field(rows));
    } while (*rows->next && *rows->next++ == rows->separator);
    rows->next += rows->next[0] == '\n' && rows->next[-1] == '\r';
    while (fields->len > 0 && !*(char *)fields->pdata[fields->len - 1])
        g_ptr_array_set_size(fields, (int)fields->len - 1);
    return fields;
}

static bool find_column(const GPtrArray *header, const char *name, guint *column)
{
    for (*column = 0; *column < header->len; ++*column)
        if (g_ascii_strcasecmp(header->pdata[*column], name) == 0)
            return true;
    return false;
}

static bool take_header(table *rows, const GPtrArray *row)
{
    if ((find_column(row, "center_x", &rows->x) && find_column(row, "center_y", &rows->y)) ||
        (find_column(row, "x", &rows->x) && find_column(row, "y", &rows->y))) {
        rows->columns = row->len;
        return true;
    }
    *rows = (table){rows->next, rows->separator, rows->line, .columns = 2, .x = 0, .y = 1};
    return false;
}

static bool take_point(const table *rows, const GPtrArray *row, GArray *points)
{
    pxh_point point;
    if (row->len > rows->columns || row->len <= MAX(rows->x, rows->y))
        return FAIL(
            "line %d should have %u fields, not %u; give x,y on each line, or a header that "
            "names those columns",
            rows->line, rows->columns, row->len);
    const char *x = row->pdata[rows->x], *y = row->pdata[rows->y];
    if (parse_number(x, &point.x) || parse_number(y, &point.y))
        return FAIL("line %d has '%.40s' and '%.40s' for x and y; write numbers such as 12.5",
                    rows->line, x, y);
    g_array_append_val(points, point);
    return true;
}

bool parse_points(const char *text, size_t size, GArray *points)
{
    if (memchr(text, '\0', size))
        return FAIL("not plain text; save it as UTF-8 CSV");
    g_autofree char *copy = g_strndup(text, size);
    table rows = {.next = copy + (g_str_has_prefix(copy, "\uFEFF") ? 3 : 0)};
    const guint before = points->len;
    while (*rows.next) {
        const bool is_comment = g_str_has_prefix(rows.next, "# "); /* unlike #DIV/0! */
        if (!rows.columns)
            rows.separator = choose_separator(rows.next);
        g_autoptr(GPtrArray) row = take_row(&rows);
        if (row->len == 0 || is_comment)
            continue;
        if ((rows.columns || !take_header(&rows, row)) && !take_point(&rows, row, points))
            return false;
    }
    return points->len > before || FAIL("there are no points in it");
}

static bool read_text(const char *path, GString *text)
{
    FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "rb");
    if (!file)
        return FAIL("%s", g_strerror(errno));
    char bytes[1 << 16];
    bool is_text = true;
    for (size_t size; is_text && (size = fread(bytes, 1, sizeof bytes, file)) > 0;) {
        g_string_append_len(text, bytes, (gssize)size);
        is_text = !memchr(bytes, '\0', size);
    }
    const bool is_read = !ferror(file) || FAIL("%s", g_strerror(errno));
    fclose(file);
    return is_read;
}

bool read_points(const char *path, GArray *points)
{
    g_autoptr(GString) text = g_string_new(NULL);
    protect_input(path);
    return about_file(path, read_text(path, text) && parse_points(text->str, text->len, points));
}
