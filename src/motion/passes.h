/* The table of passes, from which each device makes its loops. items.h says what a pass is. */
#pragma once

#include "motion/repeats.h"
#include "motion/vectors.h"

/* A pass's name, its rule, the state that the rule takes, its items to a window, and the rough
 * nanoseconds that a window takes on one core. */
#define PXI_FOR_EACH_PASS(X)                                                                       \
    X(PXI_OPEN_NODES, pxi_open_node, growth, 1, 1)                                                 \
    X(PXI_LIST_UNSOLVED, pxi_list_unsolved, growth, 1, 1)                                          \
    X(PXI_START_FROM_COARSER, pxi_start_from_coarser, growth, 1, 50)                               \
    X(PXI_START_NEIGHBOURS, pxi_start_neighbour, growth, PXI_SQUARE_CELLS, 100)                    \
    X(PXI_LIST_SEARCHED, pxi_list_searched, growth, 1, 3)                                          \
    X(PXI_NOTE_NODES, pxi_note_node, growth, 1, 2)                                                 \
    X(PXI_KEEP_FITS, pxi_keep_fit, growth, 1, 20)                                                  \
    X(PXI_START_CONTRADICTED, pxi_start_contradicted, growth, 1, 30)                               \
    X(PXI_DROP_REPEATED, pxi_drop_repeated, growth, 1, 10)                                         \
    X(PXI_PASS_PERIOD_ON, pxi_pass_period_on, growth, PXI_SQUARE_CELLS, 50)                        \
    X(PXI_LIST_DISTINCT, pxi_list_distinct, growth, 1, 1)                                          \
    X(PXI_DIFFERENCE_NODES, pxi_difference_node, batch, 1, 20)                                     \
    X(PXI_START_WANTED, pxi_start_wanted, batch, 1, 100)                                           \
    X(PXI_LIST_FAILURES, pxi_list_failure, batch, 1, 5)                                            \
    X(PXI_KEEP_FOUND, pxi_keep_found, batch, 1, 10)                                                \
    X(PXI_WRITE_VECTORS, pxi_write_vector, batch, 1, 150)                                          \
    X(PXI_NOTE_VECTORS, pxi_note_vector, batch, 1, 2)                                              \
    X(PXI_CONFIRM_VECTORS, pxi_confirm_vector, batch, 1, 2)                                        \
    X(PXI_START_WITNESSES, pxi_start_witness, batch, 1, 5)                                         \
    X(PXI_HEAR_WITNESSES, pxi_hear_witness, batch, 1, 100)                                         \
    X(PXI_LIST_VALID, pxi_list_valid, batch, 1, 2)

#define PXI_PASS_NAME(name, ...) name,
typedef enum pxi_pass { PXI_FOR_EACH_PASS(PXI_PASS_NAME) } pxi_pass;

typedef union pxi_pass_state {
    pxi_growth growth;
    pxi_vector_batch batch;
} pxi_pass_state;

PXI_INLINE int pxi_pass_parts(pxi_pass pass)
{
#define PXI_PASS_PARTS(name, rule, state, parts, nanoseconds) parts,
    const int table[] = {PXI_FOR_EACH_PASS(PXI_PASS_PARTS)};
    return table[pass];
}

PXI_INLINE int64_t pxi_apply_rule(pxi_pass pass, const pxi_pass_state *states, pxi_item item)
{
#define PXI_APPLY_RULE(name, rule, state, ...)                                                     \
    case name: return rule(&states->state, item);
    switch (pass) {
        PXI_FOR_EACH_PASS(PXI_APPLY_RULE)
    }
    return PXI_UNLISTED;
}
