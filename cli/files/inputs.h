/* The files that operands name, folders included. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct input {
    char *path;
    bool is_optional; /* found in a folder, and not named like an image: it may be anything */
} input;

/* An array of `input`, all protected from outputs. Folders are entered, in order of name, but
 * hidden files and links to folders are left out. */
GArray *list_inputs(char *const *operands, int count);
