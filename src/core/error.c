/* The per-thread message, and reading option structs of any size. */
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[PXI_MESSAGE_SIZE];

const char *pxh_last_error(void)
{
    return message;
}

void pxi_set_message(const char *format, ...)
{
    char formatted[PXI_MESSAGE_SIZE]; /* an argument may be the current message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted, sizeof formatted, format, arguments);
    va_end(arguments);
    memcpy(message, formatted, strlen(formatted) + 1);
}

pxh_status pxi_read_options(const void *given, void *defaults)
{
    if (!given)
        return PXH_OK;
    const size_t given_size = *(const size_t *)given, known_size = *(const size_t *)defaults;
    if (given_size < sizeof(size_t) || given_size > known_size)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "options.size is %zu where this library expects %zu: start from the "
                        "options' _INIT macro",
                        given_size, known_size);
    memcpy(defaults, given, given_size);
    return PXH_OK;
}
