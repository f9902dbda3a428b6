/* The arguments of sequence.cu. */
#pragma once

#include "frames/tiles.h"

enum { PXI_SEQUENCE_THREADS = 256 };

/* Rows are read in words, whose size divides every address and length here. */
typedef struct pxi_absorb_arguments {
    pxh_image frame, kept;
    pxi_tile_flags changed; /* zero at the start */
    int64_t row_words;
    int32_t word_bytes, tile_words;
} pxi_absorb_arguments;

typedef struct pxi_stack_arguments {
    pxh_image frame; /* the layout of each */
    const char *const *starts;
    pxh_image stacked;
    int32_t sample_bytes;
} pxi_stack_arguments;
