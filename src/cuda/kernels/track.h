/* The arguments of track.cu. */
#pragma once

#include "pose/peak.h"

enum {
    PXI_TRACK_THREADS = 160,
    PXI_TRACK_WARPS = PXI_TRACK_THREADS / 32,
    PXI_TRACK_CHUNK = 16, /* a thread takes this many columns of a patch, at one more offset */
    PXI_READ_THREADS = 64,
};

/* What a block leaves of a patch, beside its surface. */
typedef struct pxi_sighting {
    pxi_patch patch;
    pxi_seed best;
    float rival;
} pxi_sighting;

/* A block's working memory, in floats from its start. Rows are an odd number of 16 bytes apart, so
 * that eight of them share no bank. */
typedef struct pxi_track_layout {
    int32_t side, span, chunks;
    int32_t patch_stride, stride, run_stride;
    int64_t area, runs, sums, cross, covariance, variance, surface, totals, size;
} pxi_track_layout;

PXI_INLINE pxi_track_layout pxi_lay_out_tracking(const pxi_tracking *tracking)
{
    const int32_t width = (int32_t)pxi_round_up(tracking->window, PXI_TRACK_CHUNK);
    pxi_track_layout at;
    at.side = 2 * tracking->radius + 1;
    at.span = tracking->window + at.side - 1;
    at.chunks = (int32_t)pxi_divide_up(at.side - 1, PXI_TRACK_CHUNK);
    at.patch_stride = width + 4;
    at.stride = width + at.chunks * PXI_TRACK_CHUNK + 4;
    at.run_stride = at.span | 1;
    const int64_t offsets = (int64_t)at.side * at.side;
    at.area = (int64_t)at.patch_stride * tracking->window;
    at.runs = at.area + (int64_t)at.stride * at.span;
    at.sums = at.runs + 2 * (int64_t)at.run_stride * at.side;
    at.cross = at.sums + 2 * offsets;
    at.covariance = at.cross + offsets;
    at.variance = at.covariance + offsets;
    at.surface = at.variance + offsets;
    at.totals = at.surface + (int64_t)(at.side + 2) * (at.side + 2);
    at.size = pxi_round_up(at.totals + (int64_t)PXI_TRACK_WARPS * PXI_PATCH_SUMS, 4);
    return at;
}

/* A block takes each patch, and then a thread reads each surface. */
typedef struct pxi_track_arguments {
    pxi_tracking tracking;
    pxi_track_layout layout;
    const pxi_corner *corners;
    float *workspaces; /* one a block; NULL where shared memory holds them */
    float *surfaces;   /* with their borders */
    pxi_sighting *sightings;
    pxi_motion *motions;
    int32_t count;
} pxi_track_arguments;
