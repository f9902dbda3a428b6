/* Threads that a test can join, which the library's own never are. */
#pragma once

#include "core/platform.h"

enum { MAX_TEST_THREADS = 8 };

/* Runs the threads side by side, and returns once all have ended: Wine may crash if one ends while
 * the process does. False if one could not start. */
bool run_threads(pxi_thread *threads, int count);
