/* The list of commands. Each is defined by the file of its name in commands/. */
#include "command.h"

#define FOR_EACH_COMMAND(X)                                                                        \
    X(find)                                                                                        \
    X(map)                                                                                         \
    X(track)                                                                                       \
    X(register)                                                                                    \
    X(integral)                                                                                    \
    X(features)                                                                                    \
    X(reduce)                                                                                      \
    X(flip)                                                                                        \
    X(scan)                                                                                        \
    X(phasor)                                                                                      \
    X(add)                                                                                         \
    X(matmul)                                                                                      \
    X(info)                                                                                        \
    X(help)

#define DECLARE(name) extern const command name##_command;
#define LIST(name) &name##_command,

FOR_EACH_COMMAND(DECLARE)

const command *const commands[] = {FOR_EACH_COMMAND(LIST) NULL};

const command *command_named(const char *name)
{
    for (const command *const *each = commands; *each; each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    set_failure("there is no command '%s'; 'pixhound help' lists them", name);
    return NULL;
}
