/* What shape matching asks of a device. Sources, maps and planes lie in the device's memory; peaks
 * and fits lie in the host's. */
#pragma once

#include "core/backend.h"
#include "match/template.h"
#include "shape/fit.h"

typedef struct pxi_shape_peaks {
    pxi_shape_peak *items; /* for pxi_free */
    size_t count, capacity;
} pxi_shape_peaks;

/* Refuses more peaks than one search may have. */
pxh_status pxi_check_peak_count(size_t count);

/* Makes room for `extra` more, or refuses if they would be too many. */
pxh_status pxi_reserve_peaks(pxi_shape_peaks *peaks, size_t extra);

typedef struct pxi_shape_backend {
    /* Fills the map and the marks. */
    pxh_status (*find_edges)(pxh_context *context, const pxi_edge_job *job);

    /* Fills the levels from the marks. */
    pxh_status (*spread)(pxh_context *context, const pxi_plane_pyramid *pyramid);

    /* Appends every peak, in any order, and adds to `counted` the poses that level 0 counted. */
    pxh_status (*scan)(pxh_context *context, const pxh_template *templ, const pxi_shape_scan *scan,
                       pxi_shape_peaks *peaks, int64_t *counted);

    /* Refines and scores each fit from its seed. There is at least one. */
    pxh_status (*fit)(pxh_context *context, const pxh_template *templ, const pxi_shape_model *model,
                      const pxi_edge_map *map, pxi_shape_fit *fits, size_t count);
} pxi_shape_backend;

PXI_DECLARE_BACKEND(shape);
