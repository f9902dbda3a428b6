/* What the kernels for sliding windows share. */
#pragma once

#include "cuda/primitives/kernels/values.cuh"
#include "cuda/primitives/kernels/windows.h"

constexpr int BATCH = PXI_WINDOW_BATCH;

PXI_DEVICE void put(void *to, double a, double b, double c, double d)
{
    ((pxi_pack<double, 2> *)to)[0] = {{a, b}};
    ((pxi_pack<double, 2> *)to)[1] = {{c, d}};
}

PXI_DEVICE void write_window(const pxi_window_arguments &job, int64_t x, int64_t y,
                             pxi_features features)
{
    const pxh_image &output = job.output;
    char *to = pxi_pixel_at(&output, x, y);
    if (job.wants_distances) {
        const double earlier = job.earlier ? job.earlier[y * output.width + x] : 0;
        double distance = pxi_extend_distance(earlier, features, &job.target, &job.noise);
        distance = distance == distance ? distance : job.if_undefined;
        if (output.type == PXH_FLOAT32)
            *(float *)to = (float)distance;
        else
            *(double *)to = distance;
    } else if (output.channel_stride == sizeof(double) && (uintptr_t)to % 16 == 0) {
        put(to, features.of[0], features.of[1], features.of[2], features.of[3]);
    } else {
#pragma unroll
        for (int i = 0; i < PXI_FEATURE_COUNT; i++)
            *(double *)(to + i * output.channel_stride) = features.of[i];
    }
}
