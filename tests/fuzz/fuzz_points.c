/* A list of points that the reader accepts has some, and all are finite. */
#include <math.h>

#include "files/points.h"
#include "pixhound.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(pxh_point));
    g_assert(!parse_points((const char *)data, size, points) || points->len > 0);
    for (guint i = 0; i < points->len; i++) {
        const pxh_point point = g_array_index(points, pxh_point, i);
        g_assert(isfinite(point.x) && isfinite(point.y));
    }
    return 0;
}
