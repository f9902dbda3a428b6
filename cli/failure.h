/* Failing with a per-thread message, as the library does. Functions return false and leave one. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "pixhound.h"

__attribute__((format(printf, 1, 2))) void set_failure(const char *format, ...);

/* Sets the message and evaluates to false. */
#define FAIL(...) (set_failure(__VA_ARGS__), false)

/* Whether a library call succeeded; if not, its message becomes ours. */
static inline bool succeeded(pxh_status status)
{
    return status == PXH_OK || FAIL("%s", pxh_last_error());
}

/* This thread's message; empty if there is none. */
const char *failure_message(void);

/* Prints the message, if there is one, and forgets it. */
void report_failure(void);

void forget_failure(void);

/* Returns `success`. If that is false, the message now starts with the file's name. */
static inline bool about_file(const char *path, bool success)
{
    return success ||
           FAIL("%s: %s", strcmp(path, "-") ? path : "standard input", failure_message());
}
