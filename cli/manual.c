#include "manual.h"

#include <glib.h>

#include "options.h"
#include "terminal.h"

enum { LINE_WIDTH = 80, MARKDOWN_WIDTH = 100, HELP_COLUMN = 28 };

#define TAGLINE "find a template in images, exactly and fast"

static const char conventions[] =
    "As with grep, - is standard input, and the exit status is 0 for found, 1 for not found and 2 "
    "for an error.\n"
    "Inputs are image files of any kind that libvips reads, or NumPy .npy arrays; their contents "
    "decide, not their names. An output's extension chooses its format. It is written whole or "
    "not at all, and never over an input.";

static const char environment[] =
    "PIXHOUND_THREADS caps the threads. PIXHOUND_ISA caps the instruction set at portable, avx2, "
    "avx512 or neon. NO_COLOR turns colour off.";

/* One way of setting out text. */
typedef struct layout {
    void (*command)(const command *chosen, const char *usage);
    void (*heading)(const char *text);
    void (*paragraph)(const char *text);
    void (*option)(const char *usage, const char *help);
    void (*example)(const command_example *example);
} layout;

static void set_paragraphs(const layout *set, const char *text)
{
    g_auto(GStrv) paragraphs = g_strsplit(text, "\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++)
        set->paragraph(*paragraph);
}

static void set_option(const layout *set, const command_option *option)
{
    const char letter[] = {'-', option->letter, ',', ' ', '\0'};
    g_autofree char *usage = g_strconcat(option->letter ? letter : "", "--", option->name,
                                         option->value ? " " : NULL, option->value, NULL);
    set->option(usage, option->help);
}

static void set_options(const layout *set, const command_option *table)
{
    for (const command_option *option = table; option && option->name; option++)
        set_option(set, option);
}

static char *usage_of(const command *chosen)
{
    const command_option *options[MAX_OPTIONS];
    const int count = list_options(chosen, options);
    GString *usage = g_string_new(NULL);
    g_string_printf(usage, "pixhound %s%s%s", chosen->name, *chosen->operands ? " " : "",
                    chosen->operands);
    for (int i = 0; i < count; i++) {
        if (options[i]->is_required && options[i]->letter)
            g_string_append_printf(usage, " -%c %s", options[i]->letter, options[i]->value);
        else if (options[i]->is_required)
            g_string_append_printf(usage, " --%s %s", options[i]->name, options[i]->value);
    }
    return g_string_free(g_string_append(usage, " [OPTION]..."), FALSE);
}

/* `more_options` may be NULL. */
static void set_command(const layout *set, const command *chosen,
                        const command_option *more_options)
{
    g_autofree char *usage = usage_of(chosen);
    set->command(chosen, usage);
    set_paragraphs(set, chosen->description);
    if (chosen->options[0] || more_options)
        set->heading("Options");
    for (int i = 0; i < MAX_OPTION_TABLES; i++)
        set_options(set, chosen->options[i]);
    set_options(set, more_options);
    set->heading("Examples");
    for (const command_example *example = chosen->examples; example->line; example++)
        set->example(example);
}

/* Starts at `indent`, which the caller has reached, and ends the line. */
static void wrap(FILE *stream, const char *text, int indent, int width)
{
    for (int column = indent; *text; text += strspn(text, " ")) {
        const int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > width)
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    fputc('\n', stream);
}

/* ---- For a terminal ------------------------------------------------------------------------- */

static void plain_command(const command *chosen, const char *usage)
{
    (void)chosen;
    printf("%sUsage:%s %s\n", style(stdout, STYLE_STRONG), style(stdout, STYLE_PLAIN), usage);
}

static void plain_heading(const char *text)
{
    printf("\n%s%s:%s\n", style(stdout, STYLE_STRONG), text, style(stdout, STYLE_PLAIN));
}

static void plain_paragraph(const char *text)
{
    putchar('\n');
    wrap(stdout, text, 0, LINE_WIDTH);
}

static void plain_option(const char *usage, const char *help)
{
    int column = printf("  %s%s", usage[1] == '-' ? "    " : "", usage);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - column, "");
    wrap(stdout, help, HELP_COLUMN, LINE_WIDTH);
}

static void plain_example(const command_example *example)
{
    printf("  # %s\n  pixhound %s\n", example->purpose, example->line);
}

void print_command_help(const command *chosen)
{
    const layout plain = {plain_command, plain_heading, plain_paragraph, plain_option,
                          plain_example};
    set_command(&plain, chosen, common_options);
}

void print_overview(FILE *stream)
{
    const char *strong = style(stream, STYLE_STRONG), *plain = style(stream, STYLE_PLAIN);
    fprintf(stream, "pixhound: " TAGLINE "\n\n%sUsage:%s pixhound COMMAND [ARGUMENT]...\n\n",
            strong, plain);
    fprintf(stream, "%sCommands:%s\n", strong, plain);
    for (const command *const *each = commands; *each; each++)
        fprintf(stream, "  %-10s%s\n", (*each)->name, (*each)->summary);
    fprintf(stream, "\n%sExample:%s\n  pixhound find icon.png screenshot.png --draw hits.png\n\n",
            strong, plain);
    fputs("'pixhound help COMMAND' gives a command's options and examples, and\n"
          "'pixhound --version' the version.\n",
          stream);
}

/* ---- For man -------------------------------------------------------------------------------- */

static void roff_line(const char *request, const char *text)
{
    printf("%s\\&", request);
    for (; *text; text++) {
        switch (*text) {
        case '-': fputs("\\-", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        case '"': fputs("\\(dq", stdout); break;
        case '\\': fputs("\\e", stdout); break;
        default: putchar(*text);
        }
    }
    putchar('\n');
}

static void roff_command(const command *chosen, const char *usage)
{
    roff_line(".SS ", chosen->name);
    roff_line(".B ", usage);
}

static void roff_heading(const char *text)
{
    roff_line(".PP\n.I ", text);
}

static void roff_paragraph(const char *text)
{
    roff_line(".PP\n", text);
}

static void roff_option(const char *usage, const char *help)
{
    roff_line(".TP\n.B ", usage);
    roff_line("", help);
}

static void roff_example(const command_example *example)
{
    g_autofree char *line = g_strconcat("pixhound ", example->line, NULL);
    roff_option(line, example->purpose);
}

void print_man_page(void)
{
    const layout roff = {roff_command, roff_heading, roff_paragraph, roff_option, roff_example};
    puts(".TH PIXHOUND 1 \"\" \"pixhound " PXH_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\npixhound \\- " TAGLINE "\n"
         ".SH SYNOPSIS\n.B pixhound\n.I COMMAND\n.RI [ ARGUMENT ]...\n.br\n"
         ".B pixhound \\-\\-version\n.SH DESCRIPTION");
    set_paragraphs(&roff, conventions);
    puts(".SH OPTIONS\nEvery command takes these.");
    set_options(&roff, common_options);
    puts(".SH COMMANDS");
    for (const command *const *each = commands; *each; each++)
        set_command(&roff, *each, NULL);
    puts(".SH ENVIRONMENT");
    set_paragraphs(&roff, environment);
}

/* ---- As Markdown ---------------------------------------------------------------------------- */

static void markdown_command(const command *chosen, const char *usage)
{
    printf("\n## %s\n\n```text\n%s\n```\n", chosen->name, usage);
}

static void markdown_heading(const char *text)
{
    printf("\n| %s | |\n|---|---|\n", text);
}

static void markdown_paragraph(const char *text)
{
    putchar('\n');
    wrap(stdout, text, 0, MARKDOWN_WIDTH);
}

static void markdown_option(const char *usage, const char *help)
{
    g_autoptr(GString) cell = g_string_new(usage);
    g_string_replace(cell, "|", "\\|", 0);
    printf("| `%s` | %s |\n", cell->str, help);
}

static void markdown_example(const command_example *example)
{
    g_autofree char *line = g_strconcat("pixhound ", example->line, NULL);
    markdown_option(line, example->purpose);
}

void print_markdown(void)
{
    const layout markdown = {markdown_command, markdown_heading, markdown_paragraph,
                             markdown_option, markdown_example};
    puts("<!-- Made by `make docs` from the tables in cli/commands. -->\n# The command line");
    set_paragraphs(&markdown, conventions);
    markdown.paragraph("[Files](files.md) says how each kind of file is read.");
    markdown.paragraph(environment);
    markdown.heading("Options of every command");
    set_options(&markdown, common_options);
    for (const command *const *each = commands; *each; each++)
        set_command(&markdown, *each, NULL);
}
