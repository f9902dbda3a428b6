#include "cpu/prune/trial.h"

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

void pxi_scatter(int64_t count, int64_t parts, int32_t *order)
{
    for (int64_t part = 0; part < parts; part++) {
        const int64_t first = count * part / parts, length = count * (part + 1) / parts - first;
        int64_t stride = llround(0.618 * (double)length);
        while (length > 0 && greatest_common_divisor(length, stride) != 1)
            stride++;
        for (int64_t i = 0, at = length / 2; i < length; i++) {
            order[first + i] = (int32_t)(first + at);
            at += at + stride < length ? stride : stride - length;
        }
    }
}
