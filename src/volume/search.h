/* A search of a volume, from the positions that may match to the hits. */
#pragma once

#include "match/search.h"
#include "volume/job.h"

/* Candidates are those of match/search.h. Their y counts the rows of positions through all slices,
 * so they sort in reading order as they are. */
typedef struct pxi_volume_search {
    pxi_volume_job *job;
    const pxh_volume_options *options;
    double threshold; /* no lesser similarity can become a hit; it rises as candidates come in */
    pxi_candidates found;
    pxi_candidate last_needed;
    size_t next_trim;
    bool ranks_by_difference; /* windows tie if their differences do, however their ssd rounds */
} pxi_volume_search;

PXI_INLINE double pxi_volume_similarity(const pxi_volume_search *search, pxi_score score)
{
    const pxi_scoring *scoring = &search->job->templ.pattern.scoring;
    return search->ranks_by_difference
               ? -score.difference * score.difference * (double)scoring->pixels
               : pxi_similarity(scoring->method, score.value);
}

/* A block's positions, with those around them that serve as neighbours. */
typedef struct pxi_search_block {
    pxi_volume_task task;
    int64_t origin[PXI_AXES]; /* of the task, among the job's positions */
    pxi_cuboid owned;         /* within the task */
} pxi_search_block;

/* ---- search.c ---- */

pxh_status pxi_search_volume(pxi_volume_search *search);

pxh_status pxi_start_search_block(const pxi_volume_job *job, const pxi_cuboid *owned,
                                  pxi_search_block *block);

/* Scores the survivors and their close neighbours exactly, and offers the owned survivors that are
 * peaks. Any neighbour that may beat a survivor must be close to it, or a survivor too. */
pxh_status pxi_confirm_survivors(pxi_volume_search *search, const pxi_search_block *block,
                                 const pxi_volume_survivor *survivors, int64_t count);

/* ---- select.c ---- */

/* Keeps a peak that precedes `last_needed`. */
pxh_status pxi_keep_volume_peak(pxi_volume_search *search, pxi_candidate peak);

/* Raises the threshold and drops candidates, as far as the limit allows. */
pxh_status pxi_trim_volume_peaks(pxi_volume_search *search);

/* Sorts the candidates, and gives those that no better one suppresses. */
pxh_status pxi_select_volume_hits(pxi_volume_search *search, pxh_volume_hits *hits);

/* ---- subpixel.c ---- */

/* Moves each centre, by at most a voxel each way, to where zncc peaks. */
pxh_status pxi_refine_volume_hits(const pxi_volume_job *job, const pxh_volume_hits *hits);
