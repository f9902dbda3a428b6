/* Exact scores, without summing any window twice. */
#pragma once

#include "core/pool.h"
#include "cpu/exact/exact.h"
#include "cpu/exact/shifts.h"
#include "match/search.h"

/* One thread's scorer. It remembers recent scores, and scores a run of flat windows in constant
 * time each if they come in reading order. If it remembers more rows than PXI_LONGEST_SHIFT, it
 * also spares the windows that repeat one a shift away. */
typedef struct pxi_scorer {
    const pxi_exact *exact;
    void *buffer;
    struct pxi_memo *memos;
    int64_t column_mask, row_mask;
    int64_t windows_summed, next_check_in;
} pxi_scorer;

/* It remembers at least `columns` x `rows` neighbouring positions. */
pxh_status pxi_start_scorer(const pxi_exact *exact, pxi_arena *scratch, int64_t columns,
                            int64_t rows, pxi_scorer *scorer);

double pxi_similarity_at(pxi_scorer *scorer, int64_t x, int64_t y);
pxi_candidate pxi_candidate_at(pxi_scorer *scorer, int64_t x, int64_t y);

/* Takes a score that was found in another way. */
void pxi_remember_score(pxi_scorer *scorer, int64_t x, int64_t y, pxi_score score);

/* pxi_check_in, once in every few million pixels summed. */
PXI_INLINE pxh_status pxi_check_in_scorer(pxi_scorer *scorer, const pxi_worker *worker)
{
    if (scorer->windows_summed < scorer->next_check_in)
        return PXH_OK;
    scorer->next_check_in =
        scorer->windows_summed + 1 + (1 << 22) / scorer->exact->templ->pattern.scoring.pixels;
    return pxi_check_in(worker);
}

/* If true, the window's similarity is remembered. */
bool pxi_window_is_flat(pxi_scorer *scorer, int64_t x, int64_t y);
