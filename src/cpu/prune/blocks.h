/* The bounded search's unit of work: a square of the coarsest level's groups, one span wide. */
#pragma once

#include "cpu/prune/cascade.h"

typedef struct pxi_block_state {
    int32_t column, row;     /* of its first group */
    uint16_t open[PXI_SPAN]; /* a bit for each group that may still hold an unreported candidate */
    int32_t level;           /* at which it was last tried */
    float time_left;         /* to finish it there; infinite if that is unknown */
    double threshold;        /* when it was last tried */
    float *closeness;        /* of its groups at the coarsest level, or NULL if not measured */
} pxi_block_state;

/* A span's first `count` groups. */
PXI_INLINE uint16_t pxi_low_bits(int64_t count)
{
    return (uint16_t)((1U << pxi_max(0, pxi_min(count, PXI_SPAN))) - 1);
}

/* Of a span. Code outside the kernels has no instruction for it. */
PXI_INLINE int pxi_count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    return (int)(((bits + (bits >> 4)) & 0x0F0F) * 0x0101 >> 8 & 0xFF);
}

/* A block's time_left runs low, since it knows only the tests that were reached. */
#define PXI_ESTIMATE_MARGIN 1.5

/* Every group within the image is open. */
void pxi_open_block(const pxi_ladder *ladder, int64_t column, int64_t row, pxi_block_state *block);

PXI_INLINE bool pxi_block_is_open(const pxi_block_state *block)
{
    return block->time_left > 0;
}

/* The least rectangle around the open groups. */
pxh_rect pxi_open_positions(const pxi_ladder *ladder, const pxi_block_state *block);

/* Fills `closeness`, which holds PXI_SPAN spans; closed groups get -infinity. */
void pxi_measure_block(const pxi_ladder *ladder, const pxi_block_state *block, float *closeness);

/* Of the group tests of its open spans, tap by tap. */
double pxi_measuring_time(const pxi_ladder *ladder, const pxi_block_state *block, int level);

/* The ways to finish a block that a level leaves open. */
typedef struct pxi_fallback {
    double dense_time;
    bool may_go_finer;
    double scan_time;   /* of one group; infinite if there will be no scan */
    double survey_time; /* of the block at the next level; infinite likewise */
} pxi_fallback;

/* About what the quickest of them would take. */
double pxi_fallback_time(const pxi_ladder *ladder, const pxi_block_state *block, int level,
                         const pxi_fallback *fallback);

/* Tests the open groups at the level and descends into the survivors, unless that looks set to take
 * longer than the fallback. */
pxh_status pxi_search_block(pxi_cascade *cascade, pxi_block_state *block, int level,
                            const pxi_fallback *fallback, pxi_arena *scratch);
