/* Every coefficient by which the GPU's upright search predicts a cost.
 *
 * Costs are nanoseconds on an H100, with the card full of such work. pxi_gpu_slowness scales them
 * to another card. They decide only which engine and stages run, never the hits. To check one,
 * explain a search or a map that it dominates, and compare the predicted time with the measured. */
#pragma once

static const struct {
    int multiprocessors;    /* of the card that these are for */
    double double_slowness; /* a card at least this quick in double is bound by its memory */
    double launch;
    double round; /* its launches and its wait */

    /* Scoring one window exactly. */
    double float_window, float_sample;
    double integer_window, integer_sample, grey_byte_sample;

    /* The direct engines. A term is one plane of digits against one table of bands. */
    double term_tile;
    double band_row_hopper, band_row; /* one step of one template row, over a tile */
    double digits_factor;             /* a term of the digits engine, over one of the fused */
    double fused_position;

    /* From sums to scores. */
    double finish_position, finish_position_plane;
    double exact_position; /* what an exact map adds, with the search for its peaks */

    /* The block FFT. A wave is one tile's correlation on each multiprocessor. */
    double block_wave_hopper, block_wave; /* the second is times the card's slowness in double */
    double linear_position;

    /* cuFFT, for one point of one transform. The last four add to the first. */
    double point;
    double point_uneven_side; /* for each side that is no power of two */
    double point_tall, point_very_tall, point_very_wide;
    double template_transforms; /* for each plane; under 1, since its spectrum is often kept */
    double least_cufft_position;

    /* The cell bound. Testing the groups costs the same as `position_taps` more taps would. */
    double tap, tap_in_rows, position_taps;
    double quad_tap;        /* one tap of one group, against four quarters or phases */
    double failed_position; /* a seeded bound that rejects nothing */
    double peak_windows;    /* exact scores that show a candidate to be a peak */

    /* Where the fused kernel can take a tile: how many candidates are worth listing in its place,
     * and a factor on the cost of its survivors, which one block tests while the rest wait. A
     * search for the best alone leaves few tiles, and gains more from leaving none. */
    double tile_candidates, tile_candidates_best;
    double lone_block_factor, lone_block_factor_best;

    /* Suppression on the card. A turn sorts the candidates into bins, sweeps those and sifts them.
     */
    double turn, turn_candidate;
    double sweeps, swept_bin; /* a launch of them with its wait, and one bin's part in one */
    double turns;             /* that deferred candidates usually take */
    double peaks_at_once;     /* that the card scores side by side */
    double host_candidate;    /* to send one to the host, and sort and suppress it there */
    double unsettled_share;   /* of the host's cost, which sweeps may spend before they save it */

    /* Shares of the dense search's cost. */
    double most_bound_share; /* a level that is predicted to cost more is not tried */
    double budget_share;     /* the bound gives up once its survivors would cost more */
    double risky_share;      /* a failure that would cost more is tried only now and then */
    double sparse_share;     /* scoring some tiles costs this much more than their own share */
    double crowded_share;    /* a threshold that leaves some tiles has others spend their budget */
} pxi_gpu_costs = {
    .multiprocessors = 132,
    .double_slowness = 12,
    .launch = 3e3,
    .round = 4e4,

    .float_window = 1,
    .float_sample = 1e-3,
    .integer_window = 0.7,
    .integer_sample = 1e-3,
    .grey_byte_sample = 2.5e-4,

    .term_tile = 10,
    .band_row_hopper = 0.38,
    .band_row = 0.55,
    .digits_factor = 1.25,
    .fused_position = 3e-3,

    .finish_position = 0.009,
    .finish_position_plane = 0.004,
    .exact_position = 0.04,

    .block_wave_hopper = 13e3,
    .block_wave = 12e3,
    .linear_position = 2e-3,

    .point = 0.034,
    .point_uneven_side = 0.006,
    .point_tall = 0.003,
    .point_very_tall = 0.012,
    .point_very_wide = 0.012,
    .template_transforms = 0.25,
    .least_cufft_position = 0.04,

    .tap = 6e-4,
    .tap_in_rows = 1.2e-4,
    .position_taps = 3,
    .quad_tap = 6e-4,
    .failed_position = 1.5e-3,
    .peak_windows = 3,

    .tile_candidates = 128,
    .tile_candidates_best = 512,
    .lone_block_factor = 1.25,
    .lone_block_factor_best = 1,

    .turn = 1e5,
    .turn_candidate = 1,
    .sweeps = 4e4,
    .swept_bin = 0.5,
    .turns = 3,
    .peaks_at_once = 1000,
    .host_candidate = 50,
    .unsettled_share = 0.5,

    .most_bound_share = 0.7,
    .budget_share = 0.4,
    .risky_share = 0.12,
    .sparse_share = 0.25,
    .crowded_share = 0.53,
};
