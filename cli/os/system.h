/* What the command line needs of the system, beyond GLib and core/platform.h. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Makes the standard streams carry bytes unchanged, and a failed write an error, not a signal. */
void prepare_process(void);

/* Whether a person sees the stream, with its escape sequences obeyed. */
bool is_terminal(FILE *stream);

/* A text that is the same for every name of one file; NULL if there is no file. "-" is standard
 * input. This and the next are for g_free. */
char *file_identity(const char *path);

/* The path with its links followed, or as it is if there is no file. */
char *resolve_links(const char *path);

void set_permissions(int descriptor, unsigned mode);

/* Until the next call, Ctrl-C or a request to end removes this file first. NULL names none.
 * The descriptor is -1 unless the file stays open. Once a removal has begun, this does not return.
 */
void remove_if_interrupted(const char *path, int descriptor);
