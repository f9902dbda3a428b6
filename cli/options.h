/* Reading a command's arguments by its option tables. */
#pragma once

#include "command.h"

/* What every command takes. */
typedef struct common_settings {
    int device;
    int64_t threads;
    const char *without;
    bool explains, wants_help;
} common_settings;

extern common_settings common;
extern const command_option common_options[];

enum { MAX_OPTIONS = 64 };

/* The command's own options, followed by NULL; returns how many. */
int list_options(const command *chosen, const command_option *list[MAX_OPTIONS]);

/* Stores the options in their targets and the operands in `call`. `words` starts with the
 * command's name. */
bool parse_arguments(const command *chosen, int count, char **words, invocation *call);

/* Fails if any of the command's own options was given that is not among `names`, which spaces
 * divide. `reason` is the option that rules it out. */
bool check_given_among(const char *names, const char *reason);
