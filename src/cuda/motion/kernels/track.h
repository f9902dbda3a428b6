/* The arguments of track.cu. */
#pragma once

#include "motion/peak.h"

enum {
    PXI_TRACK_THREADS = 160,
    PXI_TRACK_WARPS = PXI_TRACK_THREADS / 32,
    PXI_TRACK_CHUNK = 16, /* a thread takes this many columns of a patch, at one more offset */
    PXI_READ_THREADS = 64,
    PXI_USUAL_WINDOW = 32, /* the default sizes have kernels in which they are constants */
    PXI_USUAL_RADIUS = 8,
};

/* What a block leaves of a patch, beside its surface. */
typedef struct pxi_sighting {
    pxi_patch patch;
    pxi_surface_peak best;
    float rival;
} pxi_sighting;

/* A block's working memory, in floats from its start. Rows are an odd number of 16 bytes apart, so
 * that eight of them share no bank. */
typedef struct pxi_track_layout {
    int32_t window, radius, side, span, chunks;
    int32_t patch_stride, stride, run_stride;
    int32_t area, runs, sums, cross, covariance, variance, surface, totals, size;
} pxi_track_layout;

PXI_INLINE pxi_track_layout pxi_lay_out_tracking(int32_t window, int32_t radius)
{
    const int32_t width = (int32_t)pxi_round_up(window, PXI_TRACK_CHUNK);
    pxi_track_layout at;
    at.window = window;
    at.radius = radius;
    at.side = 2 * radius + 1;
    at.span = window + at.side - 1;
    at.chunks = (int32_t)pxi_divide_up(at.side - 1, PXI_TRACK_CHUNK);
    at.patch_stride = width + 4;
    at.stride = width + at.chunks * PXI_TRACK_CHUNK + 4;
    at.run_stride = at.span | 1;
    const int32_t offsets = at.side * at.side;
    at.area = at.patch_stride * window;
    at.runs = at.area + at.stride * at.span;
    at.sums = at.runs + 2 * at.run_stride * at.side;
    at.cross = at.sums + 2 * offsets;
    at.covariance = at.cross + offsets;
    at.variance = at.covariance + offsets;
    at.surface = at.variance + offsets;
    at.totals = at.surface + (at.side + 2) * (at.side + 2);
    at.size = (int32_t)pxi_round_up(at.totals + PXI_TRACK_WARPS * PXI_PATCH_SUMS, 4);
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
