/* File names are any bytes. These make text of them, for g_free. */
#pragma once

#include <glib.h>

/* Bytes that are not UTF-8 become \xNN. */
char *valid_text(const char *bytes);

/* So do control characters, which would break a line or drive a terminal. */
char *printable_text(const char *bytes);

/* A CSV field that a spreadsheet takes for text, and that still names the file. */
char *csv_path(const char *path);
