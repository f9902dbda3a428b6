/* The arguments of the kernels that suppress a round's candidates.
 *
 * Each job's positions are cut into bins, so small that any two candidates in one conflict. A bin
 * therefore holds at most one hit, and conflicts only with the bins up to two away. */
#pragma once

#include "cuda/prune/kernels/round.h"

enum {
    PXI_SELECTION_THREADS = 256,
    PXI_SELECTION_BLOCKS = 4, /* on one multiprocessor */
    PXI_SWEEPS = 16,          /* over the bins, in one launch */
};

/* A slot in a hash table, which starts as zeros. */
typedef struct pxi_bin {
    unsigned long long key;
    uint32_t start, count; /* of its candidates in `binned` */
    uint32_t state;        /* see selection.cu */
} pxi_bin;

typedef struct pxi_bin_place {
    uint32_t slot, rank;
} pxi_bin_place;

/* They start as zeros too. */
typedef struct pxi_selection_counters {
    unsigned long long batched;
    uint32_t bins, binned, blocks_done;
    uint32_t settled;       /* the candidates in bins that have their hit, or can have none */
    uint32_t deferred_hits; /* as if their bounds were their scores */
} pxi_selection_counters;

/* What becomes of the binned candidates. */
typedef enum pxi_sifting {
    PXI_SIFT_HITS,   /* those that no hit suppresses are confirmed */
    PXI_SIFT_LIKELY, /* deferred ones that may be hits are listed for scoring; the rest stay */
    PXI_SIFT_ALL,    /* the same, for every deferred one */
} pxi_sifting;

typedef struct pxi_selection_arguments {
    int32_t count, slot_bits;
    pxi_bin *slots;
    pxi_selection_counters *counters;
    pxi_bin_place *places; /* of each confirmed candidate */
    uint32_t *bins;        /* the slots in use */
    pxi_confirmed *binned;
    pxi_sifting sifting;
    int32_t most_batched;      /* deferred candidates to list at once */
    pxi_round_arguments round; /* its mailbox gets `deferred_hits` << 32 | `settled` */
} pxi_selection_arguments;
