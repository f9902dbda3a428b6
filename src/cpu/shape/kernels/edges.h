/* The CPU's loops for shape/edges.h and shape/planes.h. */
#pragma once

#include "core/isa.h"
#include "shape/backend.h"

/* A span is this many tiles side by side. */
enum { PXI_SPAN_TILES = 4 };

typedef struct pxi_edge_kernels {
    /* Fills the map and sets the marks of the span with this corner, in every channel. */
    void (*find_in_span)(const pxi_edge_job *job, int32_t x, int32_t y, void *workspace);
    size_t workspace_bytes;

    /* Fills one plane at every level, except for the unions; and then its unions. */
    void (*spread)(const pxi_plane_pyramid *pyramid, int32_t plane);
    void (*unite)(const pxi_plane_pyramid *pyramid, int32_t plane);
} pxi_edge_kernels;

PXI_DECLARE_KERNELS(edge);
