#include <glib.h>

#include "files/codec.h"
#include "manual.h"
#include "options.h"
#include "os/system.h"
#include "terminal.h"

static void print_report(const pxh_report *report)
{
    const size_t size = pxh_report_format(report, NULL, 0) + 1;
    g_autofree char *table = g_malloc(size);
    pxh_report_format(report, table, size);
    hide_progress();
    fputs(table, stderr);
}

static exit_status run_in_context(const command *chosen, const invocation *call)
{
    pxh_report *report = NULL;
    if (!succeeded(pxh_context_set_without(call->context, common.without)) ||
        (common.explains && !succeeded(pxh_report_create(&report))))
        return STATUS_ERROR;
    pxh_context_set_report(call->context, report);
    const exit_status status = chosen->run(call);
    if (report && status != STATUS_ERROR)
        print_report(report);
    pxh_context_set_report(call->context, NULL);
    pxh_report_destroy(report);
    return status;
}

static exit_status run_command(const command *chosen, int count, char **words)
{
    invocation call = {0};
    if (!chosen || !parse_arguments(chosen, count, words, &call))
        return STATUS_ERROR;
    if (common.wants_help) {
        print_command_help(chosen);
        return STATUS_OK;
    }
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = common.device;
    options.threads = (int)MIN(common.threads, INT_MAX);
    if (!succeeded(pxh_context_create(&options, &call.context)))
        return STATUS_ERROR;
    common.threads = pxh_context_describe(call.context).threads;
    const exit_status status = run_in_context(chosen, &call);
    pxh_context_destroy(call.context);
    return status;
}

static exit_status run(int count, char **words)
{
    if (count == 0) {
        print_overview(stderr);
        return STATUS_ERROR;
    }
    if (g_str_equal(words[0], "--version") || g_str_equal(words[0], "-V")) {
        printf("pixhound %s\n", pxh_version());
        return STATUS_OK;
    }
    const bool wants_help = g_str_equal(words[0], "--help") || g_str_equal(words[0], "-h");
    return run_command(command_named(wants_help ? "help" : words[0]), count, words);
}

int main(int argc, char **argv)
{
    prepare_process();
    put_off_codec_modules();
    exit_status status = run(argc - 1, argv + 1);
    hide_progress();
    if (status != STATUS_ERROR && !flush_standard_output())
        status = STATUS_ERROR;
    if (status == STATUS_ERROR)
        report_failure();
    return (int)status;
}
