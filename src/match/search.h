/* What a search asks of a device, and the candidates that it collects. */
#pragma once

#include "core/backend.h"
#include "match/template.h"

/* A position that none of its eight neighbours beats, with its exact score from score.h. */
typedef struct pxi_candidate {
    double similarity, difference;
    int32_t x, y;
} pxi_candidate;

typedef struct pxi_candidates {
    pxi_candidate *items;
    size_t count, capacity;
} pxi_candidates;

/* A position that may be a candidate. Until it is exact, its similarity is an upper bound. */
typedef struct pxi_provisional {
    pxi_candidate candidate;
    uint16_t rivals; /* bit 3 * dy + dx + 4 is set if that neighbour may beat it */
    bool is_exact;
} pxi_provisional;

enum { PXI_ALL_RIVALS = 0x1EF };

typedef struct pxi_provisionals {
    pxi_provisional *items;
    size_t count, capacity;
} pxi_provisionals;

typedef struct pxi_search {
    const pxh_template *templ;
    const pxh_find_options *options;
    double threshold; /* no lesser similarity can become a hit; it rises as candidates come in */
    double tolerance; /* infinite if there is none */
    int64_t limit;    /* 0 if there is none */
    double overlap;
    bool exhaustive;

    /* If they are not 0, only copies that keep the template's colours are wanted. These are how far
     * a local mean may move, in the pixels' units. A matcher may skip the places that move more. */
    double luma_tolerance, chroma_tolerance;

    /* A device may act as if the threshold were at least `speculation`, and may then also give up.
     * It raises `skipped_below` to the least similarity from which on it has missed nothing. */
    double speculation, skipped_below;
    bool is_repeating; /* it has started again */
    bool lacks_seeds;  /* a speculation went without them, or sought them only among what it left */
    bool is_in_round;  /* false once it is finished, while others start again */

    /* If the candidates go straight to suppression, a device may defer those that are costly to
     * confirm. Most are then suppressed, and never scored. */
    bool may_defer;
    bool is_in_one_view;       /* so a device sees every candidate that may suppress another */
    pxi_provisionals deferred; /* in the image's coordinates */

    /* The view being searched lies at the origin in the image. Only its wanted positions are
     * reported, and there may be none. The rest serve as neighbours. */
    pxh_rect wanted;
    int32_t origin_x, origin_y;

    pxi_candidates found; /* in the image's coordinates */
    pxi_candidate last_needed;
    size_t next_trim;
} pxi_search;

/* If so, any position may be offered, and its similarity is a threshold. The best of all positions
 * is always a peak. */
PXI_INLINE bool pxi_wants_only_best(const pxi_search *search)
{
    return search->limit == 1 && search->tolerance == INFINITY;
}

PXI_INLINE bool pxi_candidate_precedes(const pxi_candidate *a, const pxi_candidate *b)
{
    if (a->similarity != b->similarity)
        return a->similarity > b->similarity;
    if (a->difference != b->difference)
        return a->difference < b->difference;
    return a->y != b->y ? a->y < b->y : a->x < b->x;
}

pxh_status pxi_append_candidate(pxi_candidates *list, pxi_candidate candidate);

/* Takes candidates in the view's coordinates, each at most once, drops those that are not wanted or
 * cannot become hits, and raises the threshold where the limit allows. Not thread-safe. */
pxh_status pxi_search_offer(pxi_search *search, const pxi_candidate *candidates, size_t count);

/* The same for provisional candidates, which are kept apart. */
pxh_status pxi_search_defer(pxi_search *search, const pxi_provisional *items, size_t count);

/* Sorts the candidates and leaves those that become hits. */
pxh_status pxi_search_select(pxh_context *context, pxi_search *search);

/* Images are checked, hold just the template's channels, and lie in host memory or the device's. */
typedef struct pxi_match_backend {
    pxh_status (*score_map)(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map);

    /* Offers each search every wanted candidate that reaches its threshold and may become a hit. */
    pxh_status (*search)(pxh_context *context, const pxh_image *image, pxi_search *searches,
                         size_t count);

    int64_t view_positions; /* a larger search reaches it as views of about this many positions */

    /* Confirms the deferred candidates that nothing suppresses, and may drop any candidate that is
     * suppressed. It is NULL on a device that never defers. */
    pxh_status (*confirm)(pxh_context *context, const pxh_part *part, pxi_search *search);
} pxi_match_backend;

PXI_DECLARE_BACKEND(match);
