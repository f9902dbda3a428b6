/* Reports of the stages that ran, their table as text, and the switches that turn stages off. */
#include "core/explain.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/backend.h"
#include "core/platform.h"

static_assert((int)PXI_STAGE_COUNT <= (int)PXI_STAGE_SWITCHES,
              "a context has a switch for each stage");

#define IS_OPTIONAL true
#define IS_NEEDED false
#define DESCRIBE(constant, name, need) {name, IS_##need},

static const struct {
    const char *name;
    bool is_optional;
} stages[] = {PXI_FOR_EACH_STAGE(DESCRIBE)};

struct pxh_report {
    pxi_lock lock;
    size_t count;
    pxh_stage rows[PXI_STAGE_COUNT];
};

pxh_status pxh_report_create(pxh_report **report)
{
    PXI_REQUIRE(report);
    *report = pxi_allocate_zeroed(sizeof **report);
    if (!*report)
        return PXH_ERROR_MEMORY;
    return PXH_OK;
}

void pxh_report_destroy(pxh_report *report)
{
    pxi_free(report);
}

void pxh_context_set_report(pxh_context *context, pxh_report *report)
{
    if (context)
        context->report = report;
}

static void add_row(pxh_report *report, const pxh_stage *added)
{
    pxi_lock_acquire(&report->lock);
    pxh_stage *row = report->rows;
    while (row < report->rows + report->count && row->name != added->name)
        row++;
    if (row == report->rows + report->count) {
        *row = *added;
        report->count++;
    } else {
        row->runs += added->runs;
        row->positions_in += added->positions_in;
        row->positions_out += added->positions_out;
        row->predicted_seconds += added->predicted_seconds;
        row->seconds += added->seconds;
    }
    pxi_lock_release(&report->lock);
}

void pxh_report_add(pxh_report *total, const pxh_report *part)
{
    for (size_t i = 0; total && part && i < part->count; i++)
        add_row(total, &part->rows[i]);
}

const pxh_stage *pxh_report_stage(const pxh_report *report, size_t index)
{
    return report && index < report->count ? &report->rows[index] : NULL;
}

int64_t pxi_stage_clock(pxh_context *context)
{
    if (!pxi_is_explaining(context))
        return 0;
    if (PXI_BACKEND(context, device)->finish)
        PXI_BACKEND(context, device)->finish(context);
    return pxi_platform_nanoseconds();
}

void pxi_record_stage(const pxh_context *context, pxi_stage_id stage, int64_t positions_in,
                      int64_t positions_out, double predicted, int64_t measured)
{
    if (!pxi_is_explaining(context))
        return;
    assert(pxi_stage_is_on(context, stage) && positions_out >= 0 && positions_out <= positions_in);
    add_row(context->report, &(pxh_stage){.name = stages[stage].name,
                                          .runs = 1,
                                          .positions_in = positions_in,
                                          .positions_out = positions_out,
                                          .predicted_seconds = predicted * 1e-9,
                                          .seconds = (double)measured * 1e-9,
                                          .is_optional = stages[stage].is_optional});
}

/* Whole microseconds need no decimal point, which would depend on the program's locale. */
static void format_microseconds(double seconds, char *text, size_t size)
{
    if (isfinite(seconds))
        snprintf(text, size, "%.0f", seconds * 1e6);
    else
        snprintf(text, size, "-");
}

size_t pxh_report_format(const pxh_report *report, char *text, size_t size)
{
    size = text ? size : 0;
    size_t length =
        (size_t)snprintf(text, size, "%-18s %6s %14s %14s %13s %12s\n", "stage", "runs",
                         "positions in", "positions out", "predicted us", "measured us");
    for (size_t i = 0; report && i < report->count; i++) {
        const pxh_stage *row = &report->rows[i];
        char predicted[32], measured[32];
        format_microseconds(row->predicted_seconds, predicted, sizeof predicted);
        format_microseconds(row->seconds, measured, sizeof measured);
        const size_t room = length < size ? size - length : 0;
        length += (size_t)snprintf(room ? text + length : NULL, room,
                                   "%-18s %6" PRId64 " %14" PRId64 " %14" PRId64 " %13s %12s\n",
                                   row->name, row->runs, row->positions_in, row->positions_out,
                                   predicted, measured);
    }
    return length;
}

static pxh_status find_stage(const char *name, size_t length, pxi_stage_id *stage)
{
    for (*stage = 0; *stage < PXI_STAGE_COUNT; ++*stage)
        if (strncmp(stages[*stage].name, name, length) == 0 && !stages[*stage].name[length])
            return PXH_OK;
    return PXI_FAIL(PXH_ERROR_VALUE,
                    "there is no stage \"%.*s\": explain a search to see the names of its stages",
                    (int)pxi_min((int64_t)length, 80), name);
}

pxh_status pxh_context_set_without(pxh_context *context, const char *names)
{
    PXI_REQUIRE(context);
    bool is_off[PXI_STAGE_SWITCHES] = {false};
    for (const char *name = names ? names : ""; *(name += strspn(name, ", "));) {
        const size_t length = strcspn(name, ", ");
        pxi_stage_id stage = 0;
        PXI_TRY(find_stage(name, length, &stage));
        is_off[stage] = stages[stage].is_optional;
        name += length;
    }
    memcpy(context->is_stage_off, is_off, sizeof is_off);
    return PXH_OK;
}
