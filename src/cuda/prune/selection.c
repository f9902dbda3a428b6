/* Deferred candidates are scored in turns. A turn suppresses as if each bound were a score, and
 * then scores the hits that were deferred, with those that they suppress only narrowly. A turn
 * whose hits all have their scores is the last: what it suppressed can only be worse than it
 * seemed.
 */
#include "cuda/prune/selection.h"

#include "core/explain.h"
#include "cuda/prune/kernels/selection.h"
#include "match/select/suppression.h"

extern pxi_cuda_module pxi_cuda_module_selection;

/* ---- Planning ---- */

static double peak_cost(const pxh_context *context, const pxh_template *templ)
{
    return pxi_gpu_costs.peak_windows * pxi_gpu_exact_cost(context, templ);
}

/* However few the peaks that a turn scores, they take as long as if they filled the card. */
static double turn_cost(const pxh_context *context, double peak)
{
    return pxi_gpu_costs.turn + peak * pxi_gpu_costs.peaks_at_once / pxi_gpu_slowness(context);
}

/* How many peaks it takes for turns to cost less than scoring them all. 0 if no number does. */
static int32_t count_worth_deferring(const pxh_context *context, const pxh_template *templ)
{
    const double peak = peak_cost(context, templ), turns = pxi_gpu_costs.turns;
    const double saving = peak - turns * pxi_gpu_costs.turn_candidate * pxi_gpu_slowness(context);
    return saving > 0 ? (int32_t)fmin(ceil(turns * turn_cost(context, peak) / saving), INT32_MAX)
                      : 0;
}

/* Windows within a bin of each other share at least the same part of each side. */
static int32_t bin_side(int64_t side, double shared_part)
{
    return (int32_t)pxi_max(1, side + 1 - (int64_t)ceil((double)side * shared_part + 0x1p-20));
}

bool pxi_gpu_plan_selection(const pxi_round *work, const pxi_gpu_task *task, pxi_gpu_job *job)
{
    const pxi_search *search = task->search;
    const pxh_template *templ = search->templ;
    const int64_t area = templ->width * templ->height;
    const bool selects = search->may_defer && search->is_in_one_view && task->aim == PXI_AIM_ALL &&
                         search->overlap < 1 && pxi_area(job->wanted) == pxi_area(search->wanted);
    job->least_shared = (int32_t)(selects ? pxi_least_shared(area, search->overlap) : area + 1);
    job->bin_width = bin_side(templ->width, sqrt(job->least_shared / (double)area));
    job->bin_height = bin_side(templ->height, sqrt(job->least_shared / (double)area));
    job->defers_from = selects ? count_worth_deferring(work->context, templ) : 0;
    return selects;
}

/* ---- A turn ---- */

typedef struct selection {
    pxi_round *round;
    pxi_selection_arguments task;
    double peak_cost; /* the greatest of a job that defers */
    double spent;
    uint64_t deferred;
} selection;

static pxh_status launch(const selection *work, const char *kernel, int64_t blocks, bool is_first)
{
    const pxi_cuda_grid grid = {
        .blocks = blocks, .threads = PXI_SELECTION_THREADS, .may_start_early = !is_first};
    return pxi_cuda_launch(work->round->context, &pxi_cuda_module_selection, kernel, grid,
                           &work->task);
}

/* With as many blocks as the card holds at once. */
static pxh_status launch_on_bins(const selection *work, const char *kernel)
{
    const pxi_cuda_card *card = &work->round->context->cuda->card;
    return launch(work, kernel, (int64_t)PXI_SELECTION_BLOCKS * card->multiprocessors, false);
}

static int64_t most_bins(const selection *work)
{
    int64_t count = 0;
    for (int32_t i = 0; i < work->task.round.job_count; i++) {
        const pxi_gpu_job *job = &work->round->jobs[i];
        count +=
            (job->wanted.width / job->bin_width + 2) * (job->wanted.height / job->bin_height + 2);
    }
    return pxi_min(count, work->task.count);
}

static pxh_status sort_into_bins(selection *work)
{
    pxh_context *context = work->round->context;
    pxi_arena *scratch = &context->cuda->scratch;
    pxi_selection_arguments *task = &work->task;
    const int64_t bins = most_bins(work),
                  blocks = pxi_divide_up(task->count, PXI_SELECTION_THREADS);
    task->slot_bits = 65 - __builtin_clzll((uint64_t)bins);
    const size_t bytes = sizeof *task->counters + (sizeof *task->slots << task->slot_bits);
    char *zeros = NULL;
    PXI_TAKE(zeros, scratch, bytes);
    task->counters = (void *)zeros;
    task->slots = (void *)(task->counters + 1);
    PXI_TAKE(task->places, scratch, task->count);
    PXI_TAKE(task->bins, scratch, bins);
    PXI_TAKE(task->binned, scratch, task->count);
    PXI_TRY(pxi_cuda_zero(context, zeros, bytes));
    PXI_TRY(launch(work, "count_in_bins", blocks, true));
    PXI_TRY(launch(work, "lay_out_bins", blocks, false));
    return launch(work, "fill_bins", blocks, false);
}

/* What is worth spending on sweeps. Deferred candidates could all be scored instead, and the host
 * could suppress the others. The first sweeps settle few of them, so some of the rest count too. */
static double allowance(const selection *work, uint32_t settled)
{
    const double rest = work->task.count - (double)settled;
    return work->deferred > 0
               ? work->peak_cost * (double)work->deferred
               : pxi_gpu_costs.host_candidate * (settled + pxi_gpu_costs.unsettled_share * rest);
}

/* Chooses the sifting that follows. */
static pxh_status sweep(selection *work)
{
    pxh_context *context = work->round->context;
    pxi_selection_arguments *task = &work->task;
    const double bin_cost = PXI_SWEEPS * pxi_gpu_costs.swept_bin * pxi_gpu_slowness(context);
    const double bins_per_candidate = (double)most_bins(work) / task->count;
    task->sifting = work->deferred > 0 ? PXI_SIFT_ALL : PXI_SIFT_HITS;
    for (uint32_t settled = 0; work->spent <= allowance(work, settled);) {
        PXI_TRY(pxi_cuda_open_mailbox(context, &task->round.mailbox));
        PXI_TRY(launch_on_bins(work, "sweep_bins"));
        PXI_TRY(pxi_cuda_await_mail(context));
        const uint64_t mail = *task->round.mailbox;
        settled = (uint32_t)mail;
        const double rest = task->count - (double)settled;
        work->spent += pxi_gpu_costs.sweeps + bin_cost * bins_per_candidate * rest;
        if (rest == 0) {
            task->sifting = mail >> 32 ? PXI_SIFT_LIKELY : PXI_SIFT_HITS;
            break;
        }
    }
    return PXH_OK;
}

static pxh_status take_turn(selection *work)
{
    pxi_round *round = work->round;
    const pxi_mark mark = pxi_arena_mark(&round->context->cuda->scratch);
    work->task.count = (int32_t)round->arguments.results->counters.confirmed;
    work->deferred = round->arguments.results->counters.deferred;
    work->spent = work->deferred > 0 ? work->spent : 0;
    PXI_TRY(sort_into_bins(work));
    PXI_TRY(sweep(work));
    PXI_TRY(launch_on_bins(work, "sift_bins"));
    pxi_arena_release(mark);
    work->spent += turn_cost(round->context, work->peak_cost);
    if (work->task.sifting == PXI_SIFT_HITS)
        round->arguments.selects_from = INT32_MAX;
    return pxi_gpu_confirm(round);
}

pxh_status pxi_gpu_select(pxi_round *round)
{
    pxh_context *context = round->context;
    const pxi_round_counters *counters = &round->arguments.results->counters;
    if (!pxi_stays_on_card(&round->arguments, counters->confirmed, counters->deferred))
        return PXH_OK;
    const pxi_stage_id stage = counters->deferred ? PXI_STAGE_DEFERRED : PXI_STAGE_SUPPRESS;
    const int64_t start = pxi_stage_clock(context), count = (int64_t)counters->confirmed;
    selection work = {
        .round = round,
        .task = {.most_batched = round->arguments.capacity, .round = round->arguments}};
    for (int32_t i = 0; i < round->arguments.job_count; i++) {
        const pxh_template *templ = round->tasks[i].search->templ;
        if (!round->jobs[i].defers_from)
            continue;
        work.peak_cost = fmax(work.peak_cost, peak_cost(context, templ));
        work.task.most_batched =
            (int32_t)pxi_min(work.task.most_batched, pxi_gpu_runs_at_once(context, templ));
    }
    while (pxi_stays_on_card(&round->arguments, counters->confirmed, counters->deferred))
        PXI_TRY(take_turn(&work));
    pxi_record_stage(context, stage, count, (int64_t)counters->confirmed, NAN,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}
