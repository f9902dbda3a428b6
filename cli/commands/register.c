/* pixhound register: the shift between two frames. */
#include "command.h"
#include "motion/pair.h"
#include "terminal.h"
#include "text.h"

static pxh_register_options settings = PXH_REGISTER_OPTIONS_INIT;
static bool wants_csv;

static exit_status print_shift(const invocation *call, frame_pair *pair)
{
    pxh_shift shift;
    bool found = false;
    if (!read_frames(call, pair))
        return STATUS_ERROR;
    settings.mask = pair->mask.data ? &pair->mask : NULL;
    if (!succeeded(pxh_register(call->context, &pair->frames[0].view, &pair->frames[1].view,
                                &settings, &shift, &found)))
        return STATUS_ERROR;
    if (wants_csv)
        puts("dx,dy,score,overlap");
    if (!found)
        fprintf(stderr, "no one shift stands out where the frames overlap by %g%% or more\n",
                100 * settings.min_overlap);
    else if (wants_csv)
        printf("%s,%s,%s,%s\n", exact_number(shift.dx).text, exact_number(shift.dy).text,
               exact_number(shift.score).text, exact_number(shift.overlap).text);
    else
        printf("dx %.3f  dy %.3f  score %.3f  overlap %.3f\n", shift.dx, shift.dy, shift.score,
               shift.overlap);
    return !flush_standard_output() ? STATUS_ERROR : found ? STATUS_OK : STATUS_NOT_FOUND;
}

static exit_status run(const invocation *call)
{
    frame_pair pair = {0};
    const exit_status status = print_shift(call, &pair);
    close_frames(&pair);
    return status;
}

static const command_option options[] = {
    {"min-overlap", 0, "SHARE", parse_positive, &settings.min_overlap,
     "The least share of the smaller frame that the other must cover (default 0.1)"},
    {"csv", 0, NULL, NULL, &wants_csv, "Print the shift as CSV"},
    {0},
};

static const command_example examples[] = {
    {"register before.png after.png", "The drift between two frames, or the offset of two tiles"},
    {0},
};

const command register_command = {
    .name = "register",
    .operands = "BEFORE AFTER",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Measure the shift between two frames",
    .description =
        "Prints the shift of the whole of BEFORE, however great: what lies at (x, y) in it lies at "
        "(x + dx, y + dy) in AFTER. The frames may differ in size.\n"
        "The exit status is 1 if no one shift stands out from chance, and from all others.",
    .options = {options, frame_options},
    .examples = examples,
    .run = run,
};
