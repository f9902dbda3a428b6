/* The emulated card's settings and counters. Tests find them as the symbol pxi_emulator. */
#pragma once

#include <stdint.h>

typedef struct pxi_emulator_state {
    int capability, shared_bytes, multiprocessors;
    int64_t memory;
    int64_t successes_left; /* allocations until one fails; negative: none does */
    int has_libraries;      /* 0 makes cuFFT and cuBLAS refuse to start */
    int64_t kernel_room;    /* free, but not to be allocated */

    int64_t allocations, launches, waits; /* so far */
    int64_t held_bytes, held_objects;
    int64_t resets; /* each gives the context another identity */
    int lacks_code; /* no module then holds code for the card */
} pxi_emulator_state;
