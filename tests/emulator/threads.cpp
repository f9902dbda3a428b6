/* Runs a block's threads as fibers. A warp runs as far as it can before the next has a turn, and
 * the order alternates from block to block, so that a missing barrier shows. */
#include <sys/mman.h>

#include "card.h"
#include "language.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

extern "C" void switch_stack(void **saved, void *next);
asm(".text\n"
    "switch_stack:\n"
    "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "    mov %rsp, (%rdi)\n"
    "    mov %rsi, %rsp\n"
    "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "    pop %rax; jmp *%rax\n");

namespace emulator
{

void *shared_memory;

namespace
{

constexpr size_t MOST_THREADS = 1024, STACK_BYTES = (64 << 10) + 192, SHARED_BYTES = 256 << 10;

struct Warp {
    unsigned alive, waiting, masks[32];
    void *slots[32];
    void (*finishers[32])(void *const *);
};

void (*kernel)(const void *);
const void *arguments;
void *host_stack, *stacks[MOST_THREADS];
Warp warps[MOST_THREADS / 32];
unsigned ready[MOST_THREADS], ready_count, at_barrier[MOST_THREADS], barrier_count;
unsigned alive_count, votes, counted_votes;

void yield()
{
    void **saved = &stacks[threadIdx.x];
    if (ready_count == 0 && alive_count > 0)
        fault("the threads of a block wait at different places");
    if (ready_count > 0)
        threadIdx.x = ready[--ready_count];
    if (alive_count == 0)
        switch_stack(saved, host_stack);
    else if (saved != &stacks[threadIdx.x])
        switch_stack(saved, stacks[threadIdx.x]);
}

void open_barrier_if_full()
{
    if (barrier_count < alive_count)
        return;
    counted_votes = replace(&votes, 0U);
    while (barrier_count > 0)
        ready[ready_count++] = at_barrier[--barrier_count];
}

void finish_if_met(unsigned index, int lane)
{
    Warp &warp = warps[index];
    const unsigned group = warp.masks[lane] & warp.alive;
    if ((warp.waiting & group) != group)
        return;
    void *slots[32];
    for (int other = 31; other >= 0; other--) {
        slots[other] = group >> other & 1 ? warp.slots[other] : nullptr;
        if (slots[other] && warp.finishers[other] != warp.finishers[lane])
            fault("the lanes of a warp meet in different operations");
        if (slots[other])
            ready[ready_count++] = 32 * index + other;
    }
    warp.waiting &= ~group;
    warp.finishers[lane](slots);
}

void run_thread()
{
    kernel(arguments);
    Warp &warp = warps[threadIdx.x / 32];
    warp.alive &= ~(1U << lane());
    alive_count--;
    if (warp.waiting)
        finish_if_met(threadIdx.x / 32, __builtin_ctz(warp.waiting));
    open_barrier_if_full();
    yield();
}

char *map_before_guard(size_t bytes)
{
    char *memory = (char *)mmap(nullptr, bytes + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    mprotect(memory, bytes, PROT_READ | PROT_WRITE);
    return memory;
}

void run_block(bool backwards)
{
    static char *const memory = map_before_guard(MOST_THREADS * STACK_BYTES);
    alive_count = ready_count = blockDim.x;
    for (unsigned thread = 0; thread < blockDim.x; thread++) {
        void **top = (void **)(memory + (thread + 1) * STACK_BYTES);
        top[-1] = nullptr;
        top[-2] = (void *)run_thread;
        stacks[thread] = top - 8;
        ready[backwards ? thread : blockDim.x - 1 - thread] = thread;
        warps[thread / 32].alive |= 1U << thread % 32;
    }
    threadIdx.x = ready[--ready_count];
    switch_stack(&host_stack, stacks[threadIdx.x]);
}

} // namespace

void meet_warp(unsigned mask, void *slot, void (*finish)(void *const *slots))
{
    Warp &warp = warps[threadIdx.x / 32];
    warp.masks[lane()] = mask;
    warp.slots[lane()] = slot;
    warp.finishers[lane()] = finish;
    warp.waiting |= 1U << lane();
    finish_if_met(threadIdx.x / 32, lane());
    yield();
}

int meet_block(bool vote)
{
    votes += vote;
    at_barrier[barrier_count++] = threadIdx.x;
    open_barrier_if_full();
    yield();
    return (int)counted_votes;
}

void multiply_bytes(void *const *slots)
{
    uint8_t a[16][32], b[8][32];
    for (int lane = 0; lane < 32; lane++) {
        const Multiplication *own = (Multiplication *)slots[lane];
        const int row = lane / 4, column = lane % 4 * 4;
        for (int i = 0; i < 4; i++)
            memcpy(&a[row + i % 2 * 8][column + i / 2 * 16], &own->a.x + i, 4);
        for (int i = 0; i < 2; i++)
            memcpy(&b[row][column + i * 16], &own->b[i], 4);
    }
    for (int lane = 0; lane < 32; lane++) {
        for (int i = 0; i < 4; i++) {
            uint32_t sum = 0;
            for (int k = 0; k < 32; k++)
                sum += a[lane / 4 + i / 2 * 8][k] * b[lane % 4 * 2 + i % 2][k];
            ((Multiplication *)slots[lane])->sums[i] += sum;
        }
    }
}

void run_grid(void (*function)(const void *), const void *given, const unsigned blocks[3],
              unsigned threads, size_t shared_bytes)
{
    static char *const shared_end = map_before_guard(SHARED_BYTES) + SHARED_BYTES;
    kernel = function;
    arguments = given;
    gridDim = {blocks[0], blocks[1], blocks[2]};
    blockDim = {threads, 1, 1};
    shared_memory = shared_end - (shared_bytes + 15) / 16 * 16;
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++) {
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
                memset(shared_memory, 0xCB, shared_bytes);
                run_block((blockIdx.x + blockIdx.y + pxi_emulator.launches) % 2);
            }
        }
    }
}

} // namespace emulator
