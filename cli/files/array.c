#include "files/array.h"

#include <inttypes.h>

#include "core/memory.h"
#include "failure.h"

bool create_array(int64_t width, int64_t height, int64_t channels, pxh_type type, pxh_image *array)
{
    size_t size = pxh_type_size(type);
    const bool overflows = __builtin_mul_overflow(size, width, &size) ||
                           __builtin_mul_overflow(size, height, &size) ||
                           __builtin_mul_overflow(size, channels, &size) || size > PTRDIFF_MAX;
    *array = pxh_image_view(NULL, width, height, channels, type);
    array->data = overflows ? NULL : pxi_allocate(size);
    return array->data || FAIL("not enough memory for %" PRId64 "x%" PRId64 "x%" PRId64 " of %s",
                               width, height, channels, pxh_type_name(type));
}

void destroy_array(pxh_image *array)
{
    pxi_free(array->data);
    *array = (pxh_image){0};
}
