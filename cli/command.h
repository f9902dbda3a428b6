/* What a command is. Parsing, help, the man page and docs/cli.md all derive from these tables. */
#pragma once

#include <limits.h>

#include "failure.h"
#include "values.h"

/* As grep's. */
typedef enum exit_status { STATUS_OK, STATUS_NOT_FOUND, STATUS_ERROR } exit_status;

typedef struct command_option {
    const char *name;
    char letter;         /* or 0 */
    const char *value;   /* what help calls the value. NULL: a flag, which sets a bool */
    value_parser *parse; /* NULL for a flag */
    void *target;
    const char *help;
    bool is_required;
} command_option;

typedef struct command_example {
    const char *line; /* what follows "pixhound " */
    const char *purpose;
} command_example;

typedef struct invocation {
    pxh_context *context; /* on the device that --device names */
    char **operands;
    int operand_count;
} invocation;

enum { ANY_NUMBER = INT_MAX, MAX_OPTION_TABLES = 4 };

typedef struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    int least_operands, most_operands;
    const char *summary;
    const char *description; /* a paragraph a line */
    /* Each table ends with a zeroed entry, as do the examples. */
    const command_option *options[MAX_OPTION_TABLES];
    const command_example *examples;
    /* A message left by FAIL is printed after STATUS_ERROR. */
    exit_status (*run)(const invocation *call);
} command;

/* In the order that help lists them, and then NULL. */
extern const command *const commands[];

/* Fails, and returns NULL, if there is no such command. */
const command *command_named(const char *name);
