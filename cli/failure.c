#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

#include "terminal.h"
#include "text.h"

static _Thread_local char message[8192];

void set_failure(const char *format, ...)
{
    char made[sizeof message]; /* the old message may be an argument */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made, sizeof made, format, arguments);
    va_end(arguments);
    g_strlcpy(message, made, sizeof message);
}

const char *failure_message(void)
{
    return message;
}

void forget_failure(void)
{
    message[0] = '\0';
}

void report_failure(void)
{
    if (message[0]) {
        g_autofree char *text = printable_text(message);
        hide_progress();
        fprintf(stderr, "%spixhound:%s %s\n", style(stderr, STYLE_ERROR),
                style(stderr, STYLE_PLAIN), text);
    }
    forget_failure();
}
