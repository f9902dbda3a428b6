/* Telling from a map of estimates which positions may be peaks, for C and CUDA alike. */
#pragma once

#include "core/simd/lanes.h"
#include "match/estimate.h"
#include "volume/voxels.h"

/* Neighbour n lies at the offset (n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1). */
enum { PXI_NEIGHBOURS = 27, PXI_SELF = 13 };

/* A position that needs an exact score, since it may be a peak that meets the threshold. */
typedef struct pxi_volume_survivor {
    int32_t index;
    float similarity; /* estimated */
    uint32_t close;   /* a bit for each neighbour that is too close to tell from it */
} pxi_volume_survivor;

typedef struct pxi_peak_query {
    pxh_method method;
    const float *scores; /* unpadded */
    int64_t size[PXI_AXES];
    pxi_cuboid owned; /* the other positions serve only as neighbours */
    float floor;      /* the least estimate of a similarity that may meet the threshold */
} pxi_peak_query;

/* The neighbour's index, or -1 if it lies outside. */
PXI_INLINE int64_t pxi_neighbour_index(const int64_t size[PXI_AXES], const int64_t place[PXI_AXES],
                                       int neighbour)
{
    const int64_t x = place[PXI_X] + neighbour % 3 - 1, y = place[PXI_Y] + neighbour / 3 % 3 - 1;
    const int64_t z = place[PXI_Z] + neighbour / 9 - 1;
    const bool is_inside = ((uint64_t)x < (uint64_t)size[PXI_X]) &
                           ((uint64_t)y < (uint64_t)size[PXI_Y]) &
                           ((uint64_t)z < (uint64_t)size[PXI_Z]);
    return is_inside ? pxi_index_of(size, x, y, z) : -1;
}

/* Whether the position reaches the floor and no neighbour surely beats it. An estimate that has
 * overflowed is close to all of its neighbours. */
PXI_INLINE bool pxi_may_be_peak(const pxi_peak_query *query, const int64_t place[PXI_AXES],
                                pxi_volume_survivor *survivor)
{
    const float sign = (float)pxi_similarity(query->method, 1);
    survivor->index = (int32_t)pxi_neighbour_index(query->size, place, PXI_SELF);
    survivor->similarity = sign * query->scores[survivor->index];
    survivor->close = 0;
    if (!(survivor->similarity >= query->floor))
        return false;
    const float slack = 2 * (float)pxi_estimate_slack(query->method, survivor->similarity);
    const float high = survivor->similarity + slack, low = survivor->similarity - slack;
    PXI_UNROLL
    for (int neighbour = 0; neighbour < PXI_NEIGHBOURS; neighbour++) {
        const int64_t index = pxi_neighbour_index(query->size, place, neighbour);
        const float other = index < 0 || neighbour == PXI_SELF ? NAN : sign * query->scores[index];
        if (other > high)
            return false;
        survivor->close |= (uint32_t)(other >= low) << neighbour;
    }
    return true;
}
