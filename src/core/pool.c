/* The thread pool. One call owns it at a time, and offers its batch of jobs to each helper thread.
 * A thread runs its own share of the jobs, and then takes from the others' shares. */
#include "core/pool.h"

#include <stdatomic.h>
#include <stdio.h>

#include "core/platform.h"

enum {
    MIN_NANOSECONDS_PER_THREAD = 15000,
    /* Bridges the gaps between the stages of one call; waking a thread costs about as much. */
    SPIN_NANOSECONDS = 150000,
};

/* One thread's run of jobs. */
typedef struct share {
    _Alignas(PXI_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
} share;

typedef struct pxi_batch {
    pxh_context *context;
    pxi_job job;
    void *argument;
    int threads;
    bool is_long; /* enough to be worth reading the clock for interrupts */
    share *shares;
    _Atomic pxh_status status;
    char message[PXI_MESSAGE_SIZE];
} batch;

/* The owner offers a batch to a helper; either the helper accepts or the owner withdraws it. */
typedef enum helper_state { IDLE, ASLEEP, OFFERED, WORKING } helper_state;

typedef struct helper {
    _Alignas(PXI_ALIGNMENT) _Atomic helper_state state;
    pxi_event woken;
    pxi_thread thread;
} helper;

static struct {
    atomic_bool is_owned;
    batch *current;
    int started;
    bool watches_forks;
    helper helpers[PXI_MAX_THREADS - 1];
    share shares[PXI_MAX_THREADS];
} pool;

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void record_failure(batch *work, pxh_status status)
{
    pxh_status expected = PXH_OK;
    if (atomic_compare_exchange_strong(&work->status, &expected, status))
        snprintf(work->message, sizeof work->message, "%s", pxh_last_error());
}

static void poll_interrupt(batch *work)
{
    const pxh_status status = pxi_poll_interrupt(work->context);
    if (status != PXH_OK)
        record_failure(work, status);
}

pxh_status pxi_check_in(const pxi_worker *worker)
{
    if (worker->index == 0)
        poll_interrupt(worker->batch);
    return atomic_load_explicit(&worker->batch->status, memory_order_relaxed);
}

static void run_share(batch *work, share *jobs, const pxi_worker *worker)
{
    while (atomic_load_explicit(&work->status, memory_order_relaxed) == PXH_OK) {
        const int64_t job = atomic_fetch_add_explicit(&jobs->next, 1, memory_order_relaxed);
        if (job >= jobs->end)
            return;
        const pxh_status status = work->job(work->argument, job, worker);
        pxi_arena_release((pxi_mark){worker->scratch, 0});
        if (status != PXH_OK)
            record_failure(work, status);
        else if (worker->index == 0 && work->is_long)
            poll_interrupt(work);
    }
}

/* Its own share first, then what is left of the others'. */
static void run_jobs(batch *work, int index)
{
    const pxi_worker worker = {index, &work->context->worker_scratch[index], work};
    for (int i = 0; i < work->threads; i++) {
        share *jobs = &work->shares[(index + i) % work->threads];
        if (atomic_load_explicit(&jobs->next, memory_order_relaxed) < jobs->end)
            run_share(work, jobs, &worker);
    }
}

static bool change_state(helper *self, helper_state from, helper_state to)
{
    return atomic_compare_exchange_strong(&self->state, &from, to);
}

static void wait_for_offer(helper *self)
{
    const int64_t deadline = pxi_platform_nanoseconds() + SPIN_NANOSECONDS;
    while (self->state == IDLE && pxi_platform_nanoseconds() < deadline)
        relax();
    if (change_state(self, IDLE, ASLEEP))
        pxi_event_wait(&self->woken);
}

static void help(void *argument)
{
    helper *self = argument;
    for (;;) {
        wait_for_offer(self);
        if (change_state(self, OFFERED, WORKING)) {
            run_jobs(pool.current, (int)(self - pool.helpers) + 1);
            self->state = IDLE;
        }
    }
}

/* A forked child has none of the threads. */
static void forget_helpers(void)
{
    pool.started = 0;
    pool.is_owned = false;
}

/* Returns how many helpers there are, up to `wanted`: too few only makes the work slower. */
static int start_helpers(int wanted)
{
    if (pool.started >= wanted)
        return wanted;
    pool.watches_forks = pool.watches_forks || pxi_platform_on_fork(forget_helpers);
    if (!pool.watches_forks)
        return 0;
    for (; pool.started < wanted; pool.started++) {
        helper *self = &pool.helpers[pool.started];
        self->state = IDLE;
        self->thread = (pxi_thread){help, self};
        pxi_event_init(&self->woken);
        if (!pxi_platform_start_thread(&self->thread))
            break;
    }
    return pool.started;
}

static void offer(helper *self)
{
    if (atomic_exchange(&self->state, OFFERED) == ASLEEP)
        pxi_event_signal(&self->woken);
}

static void withdraw_or_wait(batch *work, helper *self)
{
    enum { SPINS_BEFORE_YIELDING = 2000 };
    if (change_state(self, OFFERED, IDLE))
        return;
    for (int64_t spins = 0; self->state == WORKING; spins++) {
        relax();
        if (spins < SPINS_BEFORE_YIELDING)
            continue;
        pxi_platform_yield();
        if (work->status == PXH_OK)
            poll_interrupt(work);
    }
}

static void run_with_helpers(batch *work, int64_t count, int wanted)
{
    const int helpers = start_helpers(wanted);
    work->threads = helpers + 1;
    work->shares = pool.shares;
    for (int i = 0; i < work->threads; i++) {
        atomic_store_explicit(&pool.shares[i].next, count * i / work->threads,
                              memory_order_relaxed);
        pool.shares[i].end = count * (i + 1) / work->threads;
    }
    pool.current = work;
    for (int i = 0; i < helpers; i++)
        offer(&pool.helpers[i]);
    run_jobs(work, 0);
    for (int i = 0; i < helpers; i++)
        withdraw_or_wait(work, &pool.helpers[i]);
}

pxh_status pxi_parallel(pxh_context *context, int64_t count, double nanoseconds, pxi_job job,
                        void *argument)
{
    share all = {0, count};
    batch work;
    work.context = context;
    work.job = job;
    work.argument = argument;
    work.threads = 1;
    work.is_long = count > 1 || nanoseconds > MIN_NANOSECONDS_PER_THREAD;
    work.shares = &all;
    atomic_init(&work.status, PXH_OK);

    const double affordable = nanoseconds / MIN_NANOSECONDS_PER_THREAD;
    const int threads = (int)fmax(1, fmin((double)pxi_min(context->threads, count), affordable));
    context->workers_used = (int)pxi_max(context->workers_used, threads);
    if (threads > 1 && !atomic_exchange(&pool.is_owned, true)) {
        run_with_helpers(&work, count, threads - 1);
        pool.is_owned = false;
    } else {
        run_jobs(&work, 0);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): every helper has let go of `work`
    return work.status == PXH_OK ? PXH_OK : PXI_FAIL(work.status, "%s", work.message);
}
