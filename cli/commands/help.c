#include "manual.h"

static bool wants_man, wants_markdown;

static exit_status run(const invocation *call)
{
    if (call->operand_count > 0) {
        const command *chosen = command_named(call->operands[0]);
        if (!chosen)
            return STATUS_ERROR;
        print_command_help(chosen);
    } else if (wants_man) {
        print_man_page();
    } else if (wants_markdown) {
        print_markdown();
    } else {
        print_overview(stdout);
    }
    return STATUS_OK;
}

static const command_option options[] = {
    {"man", 0, NULL, NULL, &wants_man, "Print the whole manual as a man page"},
    {"markdown", 0, NULL, NULL, &wants_markdown, "Print the whole manual as Markdown"},
    {0},
};

static const command_example examples[] = {
    {"help find", "The options of find, with examples"},
    {0},
};

const command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .most_operands = 1,
    .summary = "Show a command's options and examples",
    .description = "Lists the commands, or explains one.",
    .options = {options},
    .examples = examples,
    .run = run,
};
