/* Samples of the tests on cells, and the cost of what they leave. */
#include "cpu/prune/survivors.h"

#include "cpu/prune/spans.h"

/* A sample has about this share of the cost of the test that it predicts. Too few spans would
 * mislead, and a test that cannot afford more is cheap anyway. */
enum { FEWEST_SPANS = 4, MOST_SPANS = 24 };
#define SAMPLING_SHARE 0.1

static void tally(pxi_survivors *left, int survivors, int tested, int64_t spans)
{
    left->positions += (double)survivors / tested / (double)spans;
    left->spans += (survivors > 0) / (double)spans;
}

pxh_status pxi_sample_survivors(pxi_search_state *state, const pxi_open_set *open, int32_t side,
                                double cost, pxi_survivors *groups, pxi_survivors *quarters)
{
    const pxi_level_shape shape = pxi_shape_level(state->templ, side);
    const int64_t count =
        (int64_t)fmin(MOST_SPANS, SAMPLING_SHARE * cost / pxi_quarters_cost(state->costs, &shape));
    if (count < FEWEST_SPANS)
        return PXH_OK;
    const pxi_groups_kernels *kernels = PXI_KERNELS(state->exact.isa, groups);
    const pxh_rect box = pxi_open_box(open, side);
    const int32_t factor = open->side / side;
    pxi_placed_level placed;
    pxi_bound_thresholds thresholds;
    pxh_rect picks[MOST_SPANS];
    thresholds.for_threshold = NAN;
    PXI_TRY(pxi_place_level(state, side, &placed));
    pxi_update_thresholds(state, placed.level, &thresholds);
    pxi_sample_open(open, count, picks);
    for (const pxh_rect *pick = picks; pick < picks + count; pick++) {
        const int64_t x = pick->x * factor / PXI_SPAN * PXI_SPAN;
        const int64_t span = pick->y * factor * placed.pitch + x;
        uint16_t left = 0, by_quarter[PXI_QUARTERS];
        for (int bit = 0; bit < pxi_min(PXI_SPAN, box.x + box.width - x); bit++)
            left |= (uint16_t)(pxi_is_open(open, (x + bit) / factor, pick->y) << bit);
        const int tested = pxi_count_bits(left);
        if (groups) {
            float similarities[PXI_SPAN];
            kernels->measure_span(&placed, span, similarities);
            kernels->test_spans(similarities, 1, thresholds.of_groups, &left);
            tally(groups, pxi_count_bits(left), tested, count);
        }
        uint64_t bits = 0;
        kernels->test_quarters(&placed, span, left, thresholds.of_quarters, by_quarter);
        memcpy(&bits, by_quarter, sizeof bits);
        tally(quarters, pxi_count_bits(bits), PXI_QUARTERS * tested, count);
    }
    return PXH_OK;
}

double pxi_cost_of_survivors(const pxi_search_state *state, int32_t side, pxi_survivors left)
{
    double scattered = state->exact_cost, together = state->filter_rate; /* for each position */
    /* Survivors lie near one another, so some tiles end up clear, but far fewer than spans. */
    double share_together = sqrt(sqrt(left.spans));
    const pxi_level_shape shape =
        side > 1 ? pxi_shape_level(state->templ, side) : (pxi_level_shape){.taps = 0};
    if (shape.taps > 0) {
        const double span = pxi_span_cost(state->costs, &shape), area = side * side;
        /* Seeds are always measured tap by tap. */
        const bool by_fft = side != state->seed_side &&
                            state->filter_rate < fmin(state->dense_rate, span / PXI_SPAN);
        scattered = pxi_scattered_cost(state->costs, &shape, span) / area;
        together = (by_fft ? state->filter_rate : span / PXI_SPAN) / area;
        share_together = by_fft ? share_together : left.spans;
    }
    return fmin(left.positions * (double)pxi_open_positions(&state->open) * scattered,
                share_together * pxi_finishing_cost(state, scattered, together));
}
