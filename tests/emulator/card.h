/* What the emulator's own files share. */
#pragma once

#include <cstddef>

#include "emulator.h"

extern "C" pxi_emulator_state pxi_emulator;

namespace emulator
{

/* While one exists, its thread has the card to itself and device memory is readable. */
struct Access {
    Access();
    ~Access();
};

/* Whether the allocation that is being made should fail. */
bool failure_is_due();

[[noreturn]] void fault(const char *what);

void run_grid(void (*kernel)(const void *), const void *arguments, const unsigned blocks[3],
              unsigned threads, size_t shared_bytes);

} // namespace emulator
