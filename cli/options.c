#include "options.h"

#include <getopt.h>
#include <glib.h>

common_settings common = {.device = PXH_DEVICE_CPU};

const command_option common_options[] = {
    {"device", 0, "DEVICE", parse_device, &common.device,
     "Run on cpu (the default), cuda or cuda:N"},
    {"threads", 0, "N", parse_count, &common.threads,
     "Use at most N threads (default: PIXHOUND_THREADS, or every core)"},
    {"explain", 0, NULL, NULL, &common.explains,
     "Print each stage of the search, with its counts and times, on standard error"},
    {"without", 0, "STAGE,...", parse_text, &common.without,
     "Turn off these stages, which only changes the time"},
    {"help", 'h', NULL, NULL, &common.wants_help, "Show the command's help"},
    {0},
};

static int append_options(const command_option *table, const command_option **list, int count)
{
    for (const command_option *option = table; option && option->name; option++) {
        g_assert(count + 1 < MAX_OPTIONS);
        list[count++] = option;
    }
    list[count] = NULL;
    return count;
}

int list_options(const command *chosen, const command_option *list[MAX_OPTIONS])
{
    int count = 0;
    for (int i = 0; i < MAX_OPTION_TABLES; i++)
        count = append_options(chosen->options[i], list, count);
    return count;
}

typedef struct parser {
    const command_option *options[MAX_OPTIONS];
    bool is_given[MAX_OPTIONS];
    struct option names[MAX_OPTIONS];
    char letters[2 * MAX_OPTIONS + 1];
} parser;

static void describe_to_getopt(const command *chosen, parser *state)
{
    const int count =
        append_options(common_options, state->options, list_options(chosen, state->options));
    char *letter = state->letters;
    *letter++ = ':';
    for (int i = 0; i < count; i++) {
        const command_option *option = state->options[i];
        state->names[i] = (struct option){.name = option->name,
                                          .has_arg = option->value != NULL,
                                          .val = option->letter ? option->letter : UCHAR_MAX + i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
}

/* -1 if no option has that code. */
static int index_of(const parser *state, int code)
{
    for (int i = 0; state->options[i]; i++)
        if (state->names[i].val == code)
            return i;
    return -1;
}

static bool refuse_option(const parser *state, const char *word)
{
    const int index = index_of(state, optopt);
    if (index >= 0 && state->options[index]->value)
        return FAIL("--%s needs a value", state->options[index]->name);
    if (index >= 0)
        return FAIL("--%s takes no value", state->options[index]->name);
    return optopt ? FAIL("unknown option -%c", optopt) : FAIL("unknown option %s", word);
}

static bool store_option(const command_option *option, const char *text)
{
    if (!option->value) {
        *(bool *)option->target = true;
        return true;
    }
    const char *wanted = option->parse(text, option->target);
    return !wanted || FAIL("--%s must be %s, not '%s'", option->name, wanted, text);
}

static bool check_complete(const command *chosen, const parser *state, const invocation *call)
{
    if (call->operand_count < chosen->least_operands)
        return FAIL("%s needs %s", chosen->name, chosen->operands);
    if (call->operand_count > chosen->most_operands)
        return FAIL("%s has no use for '%s'", chosen->name, call->operands[chosen->most_operands]);
    for (int i = 0; state->options[i]; i++)
        if (state->options[i]->is_required && !state->is_given[i])
            return FAIL("%s needs --%s %s", chosen->name, state->options[i]->name,
                        state->options[i]->value);
    return true;
}

/* The names of the command's own options that were given. */
static const char *given_names[MAX_OPTIONS];

bool check_given_among(const char *names, const char *reason)
{
    g_auto(GStrv) allowed = g_strsplit(names, " ", 0);
    for (int i = 0; i < MAX_OPTIONS; i++)
        if (given_names[i] && !g_strv_contains((const char *const *)allowed, given_names[i]))
            return FAIL("--%s does not go with %s", given_names[i], reason);
    return true;
}

static bool read_words(const command *chosen, int count, char **words, invocation *call)
{
    parser state = {0};
    describe_to_getopt(chosen, &state);
    for (int code; (code = getopt_long(count, words, state.letters, state.names, NULL)) != -1;) {
        const int index = index_of(&state, code);
        if (index < 0)
            return refuse_option(&state, words[optind - 1]);
        if (!store_option(state.options[index], optarg))
            return false;
        state.is_given[index] = true;
    }
    for (int i = 0; state.options[i] != common_options; i++)
        given_names[i] = state.is_given[i] ? state.options[i]->name : NULL;
    call->operands = words + optind;
    call->operand_count = count - optind;
    return common.wants_help || check_complete(chosen, &state, call);
}

bool parse_arguments(const command *chosen, int count, char **words, invocation *call)
{
    return read_words(chosen, count, words, call) ||
           FAIL("%s; see 'pixhound help %s'", failure_message(), chosen->name);
}
