#include "text.h"

#include <stdbool.h>
#include <string.h>

static char *escape(const char *bytes, bool keeps_controls)
{
    GString *text = g_string_new(NULL);
    while (*bytes) {
        const gunichar character = g_utf8_get_char_validated(bytes, -1);
        if (g_unichar_validate(character) && (keeps_controls || !g_unichar_iscntrl(character))) {
            g_string_append_unichar(text, character);
            bytes = g_utf8_next_char(bytes);
        } else {
            g_string_append_printf(text, "\\x%02x", (unsigned char)*bytes++);
        }
    }
    return g_string_free(text, FALSE);
}

char *valid_text(const char *bytes)
{
    return escape(bytes, true);
}

char *printable_text(const char *bytes)
{
    return escape(bytes, false);
}

char *csv_path(const char *path)
{
    g_autofree char *text = valid_text(path);
    GString *field = g_string_new(text);
    if (strspn(text, "=+-@ \t\r\n") > 0 && strcmp(text, "-") != 0)
        g_string_prepend(field, "./");
    if (strpbrk(text, ",;\"\t\r\n")) {
        g_string_replace(field, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(field, '"'), '"');
    }
    return g_string_free(field, FALSE);
}
