#include "files/points.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "failure.h"
#include "files/output.h"
#include "values.h"

enum { NONE = -1 };

/* Which fields hold the point. */
typedef struct columns {
    guint count;       /* 0 until the first row */
    int x, y;          /* the same if one field holds the pair */
    int width, height; /* NONE unless x and y are the corner of a box */
} columns;

typedef struct table {
    const char *next; /* the text yet to be read */
    char separator;
    char decimal_mark; /* 0 until a number has one */
    int line;
    columns layout;
    GPtrArray *comment; /* the words of the latest comment that names columns, or NULL */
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

/* A unit may follow the name, as in "x (px)". */
static int find_column(const GPtrArray *header, const char *name)
{
    const size_t length = strlen(name);
    for (guint i = 0; i < header->len; i++) {
        const char *field = header->pdata[i];
        if (g_ascii_strncasecmp(field, name, length) != 0)
            continue;
        const char *rest = field + length + strspn(field + length, " ");
        if (!*rest || *rest == '(' || *rest == '[')
            return (int)i;
    }
    return NONE;
}

static bool read_header(const GPtrArray *header, columns *found)
{
    static const char *const names[][2] = {
        {"center_x", "center_y"}, {"center", "center"}, {"x", "y"},
        {"col", "row"},           {"column", "row"},    {"axis-1", "axis-0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const bool may_be_corner = g_str_equal(names[i][0], "x");
        const columns named = {header->len, find_column(header, names[i][0]),
                               find_column(header, names[i][1]),
                               may_be_corner ? find_column(header, "width") : NONE,
                               may_be_corner ? find_column(header, "height") : NONE};
        if (named.x != NONE && named.y != NONE) {
            *found = named;
            return true;
        }
    }
    return false;
}

/* NumPy writes a header as a comment, and parts its words as the caller pleases. */
static void take_comment(table *rows)
{
    const size_t length = strcspn(rows->next, "\r\n");
    g_autofree char *text = g_strndup(rows->next, length);
    g_auto(GStrv) words = g_strsplit_set(text, "#,;:()[] \t", -1);
    g_autoptr(GPtrArray) header = g_ptr_array_new_with_free_func(g_free);
    for (char **word = words; *word; word++)
        if (**word && !g_str_equal(*word, "px"))
            g_ptr_array_add(header, g_strdup(*word));
    if (read_header(header, &(columns){0})) {
        g_clear_pointer(&rows->comment, g_ptr_array_unref);
        rows->comment = g_steal_pointer(&header);
    }
    rows->next += length;
}

/* A comment is the header if it has a word for each field. Failing that, it may say "y, x". */
static void choose_columns(table *rows, const GPtrArray *first_row)
{
    columns named = {0};
    if (rows->comment)
        read_header(rows->comment, &named);
    const bool is_swapped = named.x == named.y + 1;
    rows->layout =
        named.count == first_row->len ? named : (columns){2, is_swapped, !is_swapped, NONE, NONE};
}

/* Refuses a comma that may group thousands, and a file that uses both marks. */
static bool read_number(table *rows, const char *text, double *number)
{
    g_autofree char *copy = g_strdup(text);
    char *comma = strchr(copy, ',');
    const char mark = comma ? ',' : strchr(copy, '.') ? '.' : rows->decimal_mark;
    if (comma && rows->separator != ';' && rows->decimal_mark != ',' && strlen(comma) == 4)
        return false;
    if (comma)
        *comma = '.';
    const bool is_mixed = rows->decimal_mark && mark != rows->decimal_mark;
    rows->decimal_mark = mark;
    return !is_mixed && !parse_number(copy, number);
}

/* Such as "(12.5, 30.5)", which is how pandas writes a hit's centre. */
static bool read_pair(const char *text, pxh_point *point)
{
    g_autofree char *copy = g_strdelimit(g_strdup(text), "()[]", ' ');
    g_auto(GStrv) halves = g_strsplit(copy, ",", 2);
    return g_strv_length(halves) == 2 && !parse_number(g_strstrip(halves[0]), &point->x) &&
           !parse_number(g_strstrip(halves[1]), &point->y);
}

static bool read_fields(table *rows, const GPtrArray *row, int x, int y, pxh_point *point)
{
    const char *x_text = row->pdata[x], *y_text = row->pdata[y];
    return (x == y
                ? read_pair(x_text, point)
                : read_number(rows, x_text, &point->x) && read_number(rows, y_text, &point->y)) ||
           FAIL("line %d has '%.40s' and '%.40s' for x and y; write numbers such as 12.5, all "
                "with one decimal mark and no grouping of thousands",
                rows->line, x_text, y_text);
}

static bool take_point(table *rows, const GPtrArray *row, GArray *points)
{
    const columns *at = &rows->layout;
    const bool is_box = at->width != NONE && at->height != NONE;
    const int last = MAX(MAX(at->x, at->y), is_box ? MAX(at->width, at->height) : 0);
    if (row->len > at->count || (int)row->len <= last)
        return FAIL(
            "line %d should have %u fields, not %u; give x,y on each line, or a header that "
            "names those columns",
            rows->line, at->count, row->len);
    pxh_point point, size = {1, 1};
    if (!read_fields(rows, row, at->x, at->y, &point) ||
        (is_box && !read_fields(rows, row, at->width, at->height, &size)))
        return false;
    point = (pxh_point){point.x + (size.x - 1) / 2, point.y + (size.y - 1) / 2};
    g_array_append_val(points, point);
    return (isfinite(point.x) && isfinite(point.y)) || FAIL("line %d is out of range", rows->line);
}

/* Such as #DIV/0! and #N/A, which are no comments. */
static bool is_spreadsheet_error(const char *text)
{
    const char end = text[strcspn(text, ",;\t\r\n") - 1];
    return end == '!' || end == '?' || g_str_has_prefix(text, "#N/A");
}

static bool has_number(const GPtrArray *row)
{
    for (guint i = 0; i < row->len; i++) {
        g_autofree char *text = g_strdelimit(g_strdup(row->pdata[i]), ",", '.');
        if (!parse_number(text, &(double){0}))
            return true;
    }
    return false;
}

/* Lines of words may stand above a header. */
static bool take_rows(table *rows, GArray *points)
{
    int title_line = 0;
    while (*rows->next) {
        if (rows->next[0] == '#' &&
            (rows->next[1] == ' ' || (!rows->layout.count && !is_spreadsheet_error(rows->next))))
            take_comment(rows);
        if (!rows->layout.count)
            rows->separator = choose_separator(rows->next);
        g_autoptr(GPtrArray) row = take_row(rows);
        if (row->len == 0 || (!rows->layout.count && read_header(row, &rows->layout)))
            continue;
        if (!rows->layout.count && !has_number(row)) {
            title_line = title_line ? title_line : rows->line;
            continue;
        }
        if (!rows->layout.count && title_line)
            return FAIL("line %d is no header that names the columns x and y", title_line);
        if (!rows->layout.count)
            choose_columns(rows, row);
        if (!take_point(rows, row, points))
            return false;
    }
    return true;
}

bool parse_points(const char *text, size_t size, GArray *points)
{
    if (memchr(text, '\0', size))
        return FAIL("not plain text; save it as UTF-8 CSV");
    g_autofree char *copy = g_strndup(text, size);
    table rows = {.next = copy + (g_str_has_prefix(copy, "\uFEFF") ? 3 : 0)};
    const guint before = points->len;
    const bool is_read = take_rows(&rows, points);
    g_clear_pointer(&rows.comment, g_ptr_array_unref);
    return is_read && (points->len > before || FAIL("there are no points in it"));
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
