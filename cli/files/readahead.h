/* Decodes the next files on other threads, and hands them over in order. */
#pragma once

#include "files/inputs.h"
#include "files/picture.h"

typedef struct readahead readahead;

/* Files that decode to more than `largest_bytes` are only opened. At most about twice that is
 * held ahead. With `page` 0, each comes as open_pages leaves it. */
readahead *start_readahead(const GArray *inputs, int64_t page, int64_t largest_bytes, int threads);

/* The next file, which is the caller's to close even on failure. Messages do not name it. */
bool take_picture(readahead *queue, picture *image);

void stop_readahead(readahead *queue);
