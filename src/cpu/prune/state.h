/* The state of one template's search in one view, and what its stages share. */
#pragma once

#include "cpu/dense/plan.h"
#include "cpu/prune/collector.h"
#include "cpu/prune/open.h"
#include "cpu/prune/pyramid.h"

typedef struct pxi_search_state {
    pxh_context *context;
    const pxh_template *templ;
    pxi_pyramid *pyramid;
    pxi_exact exact;

    /* What is known. */
    pxi_collector collector;
    pxi_open_set open;
    bool closed_may_reach; /* not every closed position is known to be below the threshold */
    double speculation;    /* the bounds act as if the threshold were at least this */

    /* What earlier stages leave for later ones. */
    pxi_open_set tested;      /* the groups that last passed a cell bound; its side is 0 if none */
    int32_t seed_side;        /* at which seeds are sought, or 0 */
    float *seed_similarities; /* of all groups of that side, in rows of whole spans */
    bool has_seed_similarities;

    /* What is predicted. None of this decides whether a position is open. */
    const pxi_costs *costs;
    int batch_size;
    pxi_plan plan; /* of a dense search of the whole view */
    double exact_cost;
    double dense_rate;     /* the dense search's cost for each position */
    double reaching_share; /* of the open positions that reach the threshold, by a sample, or NaN */
    double filter_rate;    /* the same for the FFT filter, if that applies and is less */
} pxi_search_state;

/* Searches whose templates are of like size. They share the transforms of the image. */
enum { PXI_MAX_BATCH = 16 };

typedef struct pxi_batch_of_searches {
    pxi_search_state *states[PXI_MAX_BATCH];
    int count;
} pxi_batch_of_searches;

/* The state stays where it is until pxi_end_state, which follows even a failure. */
pxh_status pxi_start_state(pxh_context *context, pxi_pyramid *pyramid, pxi_search *search,
                           int batch_size, pxi_search_state *state);
void pxi_end_state(pxi_search_state *state);

/* The threshold that the bounds use. */
PXI_INLINE double pxi_pruning_threshold(const pxi_search_state *state)
{
    const double threshold = state->collector.threshold;
    return threshold > state->speculation ? threshold : state->speculation;
}

PXI_INLINE bool pxi_is_speculating(const pxi_search_state *state)
{
    return state->collector.threshold < state->speculation;
}

/* The most that one stage may cost. It is finite while the search speculates. */
double pxi_stage_budget(const pxi_search_state *state);

/* What finishing the open groups in a rectangle of them costs with no further bound: either
 * `position_cost` for each open position, or `rate` for each position, whichever is less. */
double pxi_finishing_cost_in(const pxi_search_state *state, pxh_rect groups, double position_cost,
                             double rate);

/* The same for the whole set, which is judged block by block. */
double pxi_finishing_cost(const pxi_search_state *state, double position_cost, double rate);

/* If more than this share of the open positions truly reaches the threshold, no bound pays. */
#define PXI_MOST_REACHING 0.25

/* Sets `reaching_share`, unless it is set. It stays 0 for a search with a small limit, whose
 * threshold will rise; the sample then starts that. */
pxh_status pxi_sample_scores(pxi_search_state *state);

/* Brings a level's bound thresholds up to the search's threshold, and returns the groups'. */
float pxi_update_thresholds(const pxi_search_state *state, const pxi_level *level,
                            pxi_bound_thresholds *thresholds);

/* Builds the template's level and the image's cells of this side, unless they are built, and lays
 * the one over the other in the context's scratch. The side is at least 2. */
pxh_status pxi_place_level(pxi_search_state *state, int32_t side, pxi_placed_level *placed);

/* The costs of that, of testing one span's groups or its quarters tap by tap, and of testing one
 * group's phases. */
double pxi_placing_cost(const pxi_search_state *state, int32_t side);
double pxi_span_cost(const pxi_costs *costs, const pxi_level_shape *shape);
double pxi_quarters_cost(const pxi_costs *costs, const pxi_level_shape *shape);
double pxi_phases_cost(const pxi_costs *costs, const pxi_level_shape *shape);
