/* Colour and the progress bar, which appear only on a terminal; and standard output's health. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef enum text_style { STYLE_PLAIN, STYLE_STRONG, STYLE_NAME, STYLE_ERROR } text_style;

/* The escape sequence for stdout or stderr. Empty unless that is a terminal that wants colour. */
const char *style(FILE *stream, text_style wanted);

/* `done` counts files, and parts of one. Nothing shows during the first moments of a run. */
void show_progress(double done, size_t total);

/* The same, within a file that has `total` pages; 0 if they are still arriving on a pipe. */
void show_page_progress(int64_t done, int64_t total);

/* Call this before printing anything. */
void hide_progress(void);

/* Fails if anything written to standard output so far was lost. */
bool flush_standard_output(void);
