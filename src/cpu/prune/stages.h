/* The stages of a search on the CPU. docs/search.md describes them, and stages.c lists them.
 *
 * A stage closes open positions: by a bound, or by offering those that are candidates. Its first
 * function predicts what running it would cost now, and leaves that infinite if the stage does not
 * apply or would not pay. It may try a sample, but closes nothing. Its second function runs it. */
#pragma once

#include "cpu/prune/state.h"

/* Runs the stages for each search that wants positions in the pyramid's image. */
pxh_status pxi_run_stages(pxh_context *context, pxi_pyramid *pyramid, pxi_search *searches,
                          size_t count);

/* False for an exhaustive search, and for one that is over before bounds could be set up. */
bool pxi_bounds_may_pay(const pxi_search_state *state);

/* ---- seeds.c ---- */

/* Chooses the seeds' side, and takes the memory that outlasts their stage. */
pxh_status pxi_reserve_seeds(pxi_search_state *state);
pxh_status pxi_predict_seeds(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_seeds(pxi_search_state *state);

/* The group's best position by its phases. `work` holds the taps and a span. */
pxi_lead pxi_best_phase(const pxi_search_state *state, const pxi_placed_level *placed,
                        pxi_lead group, float *work);

/* ---- cell_bound.c ---- */

/* The cost of testing the open groups at a level tap by tap. */
double pxi_direct_cost(const pxi_search_state *state, const pxi_level_shape *shape);

/* The same by FFT. It may be infinite if it is not below the `direct` cost. */
double pxi_fft_cost(const pxi_search_state *state, int32_t side, double direct);

pxh_status pxi_predict_cell_bound(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_cell_bound(const pxi_batch_of_searches *batch, int32_t side);

/* Tests the open groups in a rectangle of whole spans, tap by tap. */
pxh_status pxi_test_groups(const pxi_search_state *state, const pxi_placed_level *placed,
                           pxh_rect groups, const pxi_worker *worker);

/* ---- phase_bound.c ---- */

/* Tests the quarters of the groups that have just passed the cell bound at twice this side. */
pxh_status pxi_predict_quarters(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_quarters(pxi_search_state *state);

/* What testing the phases and then scoring their survivors would cost, by a sample. It may leave
 * the cost as it is if that is over `most`. */
pxh_status pxi_finishing_cost_by_phases(pxi_search_state *state, double most, double *cost);

pxh_status pxi_predict_phase_bound(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_phase_bound(pxi_search_state *state);

/* ---- repeats.c ---- */

pxh_status pxi_predict_repeats(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_repeats(pxi_search_state *state);

/* Closes the windows, of this size in the pixels, that are flat. The pixels' corner is that of the
 * first of the groups, which start at a span. */
pxh_status pxi_close_flat_windows(const pxi_open_set *open, pxh_rect groups,
                                  const pxh_image *pixels, int64_t width, int64_t height,
                                  pxi_arena *scratch);

/* ---- box_filter.c ---- */

pxh_status pxi_predict_box_filter(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_box_filter(pxi_search_state *state);

/* ---- fft_filter.c ---- */

/* The cost, for each group in the open set's box, of testing them by FFT. It is infinite if the
 * level does not allow that. */
double pxi_fft_filter_rate(const pxi_search_state *state, int32_t side);
pxh_status pxi_predict_fft_filter(pxi_search_state *state, int32_t side, double *cost);

/* Tests the groups of this side by FFT, in the tiles where that pays. In the others, groups of more
 * than one position are tested tap by tap. */
pxh_status pxi_run_fft_filter(const pxi_batch_of_searches *batch, int32_t side);

/* ---- fallback.c ---- */

pxh_status pxi_predict_dense(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_dense(pxi_search_state *state);

/* This closes every position that is left. */
pxh_status pxi_predict_exact(pxi_search_state *state, int32_t side, double *cost);
pxh_status pxi_run_exact(pxi_search_state *state);
