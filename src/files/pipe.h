/* Cutting a pipe into frames, each a whole file for pxi_open_reader.
 *
 * A frame of PNM, PNG, JPEG, BMP or WebP is handed over as soon as its last byte arrives, and only
 * that frame is held. A file of any other format takes the rest of the pipe. */
#pragma once

#include "files/reader.h"

/* Waits for at least one byte, and gives up to `size`. 0 at the end, and -1 on failure. */
typedef int64_t pxi_pipe_source(void *user, void *bytes, int64_t size);

typedef struct pxi_pipe pxi_pipe;

/* A frame of more than `largest` bytes goes to a temporary file, with all that follows it. */
pxh_status pxi_open_pipe(pxi_pipe_source *source, void *user, int64_t largest, pxi_pipe **pipe);
void pxi_close_pipe(pxi_pipe *pipe);

/* The frame lasts until the next call, and has no bytes after the last. One that is cut short is
 * given as it is, for its reader to refuse. */
pxh_status pxi_next_frame(pxi_pipe *pipe, pxi_input *frame);
