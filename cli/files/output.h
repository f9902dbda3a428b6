/* Output files: written whole or not at all, and never over an input. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* No output may then replace this file, by any of its names. "-" is standard input. */
void protect_input(const char *path);

/* Fails if `path` is an input or cannot be written; call it before long work. */
bool check_output(const char *path);

typedef struct output {
    FILE *stream;
    char *final_path, *temporary_path; /* NULL for a device or a pipe, which is written directly */
} output;

/* One at a time. "-" is standard output. */
bool open_output(const char *path, output *file);

/* Puts the file in place; or, if any write failed, removes it and fails. */
bool close_output(output *file);
