/* The layouts and constants that built programs rely on, on 64-bit systems. A change that fails
 * here needs a new SONAME. Options may gain fields at their ends, and results may name some of
 * their reserved room: add such fields below. */
#include "support.h"

typedef struct field {
    const char *name;
    size_t offset, size, promised_offset;
} field;

/* These describe the struct that T names. */
#define AT(name, offset) ((field){#name, offsetof(T, name), sizeof(((T *)0)->name), (offset)})
#define FIELDS(...) ((const field[]){__VA_ARGS__, {0}})
#define FIXED(size, ...)                                                                           \
    check_offsets(FIELDS(__VA_ARGS__), __LINE__);                                                  \
    assert_int_equal(sizeof(T), (size))
/* Options have no padding, or a new field could leave their size unchanged. */
#define OPTIONS(...) assert_int_equal(check_offsets(FIELDS(__VA_ARGS__), __LINE__), sizeof(T))

/* Returns the fields' total size. */
static size_t check_offsets(const field *fields, int line)
{
    size_t total = 0;
    for (const field *each = fields; each->name; total += each++->size)
        if (each->offset != each->promised_offset)
            fail_msg("line %d: %s has moved to %zu", line, each->name, each->offset);
    return total;
}

// NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers
static void test_structs(void **state)
{
    (void)state;
    if (sizeof(void *) != 8)
        skip();

#define T pxh_image
    FIXED(64, AT(data, 0), AT(width, 8), AT(height, 16), AT(channels, 24), AT(row_stride, 32),
          AT(pixel_stride, 40), AT(channel_stride, 48), AT(type, 56), AT(memory, 60));
#undef T

#define T pxh_rect
    FIXED(32, AT(x, 0), AT(y, 8), AT(width, 16), AT(height, 24));
#undef T

#define T pxh_context_options
    OPTIONS(AT(size, 0), AT(device, 8), AT(threads, 12), AT(isa, 16), AT(engine, 24),
            AT(reserved, 28));
#undef T

#define T pxh_context_info
    FIXED(176, AT(isa, 0), AT(threads, 8), AT(gpu, 12));
#undef T

#define T pxh_stage
    FIXED(64, AT(name, 0), AT(runs, 8), AT(positions_in, 16), AT(positions_out, 24),
          AT(predicted_seconds, 32), AT(seconds, 40), AT(is_optional, 48));
#undef T

#define T pxh_range
    FIXED(16, AT(low, 0), AT(high, 8));
#undef T

#define T pxh_template_options
    OPTIONS(AT(size, 0), AT(method, 8), AT(alpha, 12), AT(mask, 16), AT(angle, 24), AT(scale, 32),
            AT(polarity, 40), AT(mirror, 44), AT(reserved, 45), AT(stretch, 48), AT(angle_step, 56),
            AT(contrast, 64));
#undef T

#define T pxh_template_info
    FIXED(120, AT(width, 0), AT(height, 8), AT(channels, 16), AT(type, 24), AT(method, 28),
          AT(lower_is_better, 32), AT(default_threshold, 40), AT(margin, 48));
#undef T

#define T pxh_form
    FIXED(40, AT(type, 0), AT(colours, 8), AT(values, 16), AT(white, 32));
#undef T

#define T pxh_point
    FIXED(16, AT(x, 0), AT(y, 8));
#undef T

#define T pxh_hit
    FIXED(208, AT(x, 0), AT(y, 8), AT(width, 16), AT(height, 24), AT(score, 32), AT(difference, 40),
          AT(center, 48), AT(angle, 64), AT(scale, 72), AT(corners, 80), AT(mismatch, 144),
          AT(stretch, 152), AT(mirrored, 160), AT(flaw, 164), AT(flaw_at, 168));
#undef T

#define T pxh_hits
    FIXED(24, AT(items, 0), AT(count, 8), AT(capacity, 16));
#undef T

#define T pxh_find_options
    OPTIONS(AT(size, 0), AT(threshold, 8), AT(tolerance, 16), AT(region, 24), AT(limit, 32),
            AT(overlap, 40), AT(subpixel, 48), AT(exhaustive, 49), AT(compete, 50),
            AT(reserved, 51), AT(verify, 52), AT(overhang, 56));
#undef T

#define T pxh_part
    FIXED(128, AT(pixels, 0), AT(x, 64), AT(y, 72), AT(whole_width, 80), AT(whole_height, 88),
          AT(owned, 96));
#undef T

#define T pxh_edge
    FIXED(48, AT(place, 0), AT(normal, 16), AT(length, 32), AT(is_shown, 40));
#undef T

#define T pxh_volume
    FIXED(64, AT(data, 0), AT(width, 8), AT(height, 16), AT(depth, 24), AT(slice_stride, 32),
          AT(row_stride, 40), AT(voxel_stride, 48), AT(type, 56), AT(memory, 60));
#undef T

#define T pxh_volume_options
    OPTIONS(AT(size, 0), AT(method, 8), AT(subpixel, 12), AT(exhaustive, 13), AT(reserved, 14),
            AT(mask, 16), AT(threshold, 24), AT(limit, 32), AT(overlap, 40));
#undef T

#define T pxh_volume_hit
    FIXED(128, AT(x, 0), AT(y, 8), AT(z, 16), AT(width, 24), AT(height, 32), AT(depth, 40),
          AT(score, 48), AT(difference, 56), AT(center, 64));
#undef T

#define T pxh_volume_hits
    FIXED(24, AT(items, 0), AT(count, 8), AT(capacity, 16));
#undef T

#define T pxh_track_options
    OPTIONS(AT(size, 0), AT(window, 8), AT(step, 16), AT(radius, 24), AT(points, 32),
            AT(point_count, 40), AT(mask, 48), AT(deform, 56), AT(reserved, 57), AT(memory, 60));
#undef T

#define T pxh_vector
    FIXED(112, AT(x, 0), AT(y, 8), AT(dx, 16), AT(dy, 24), AT(score, 32), AT(flags, 40),
          AT(valid, 44), AT(gradient, 48), AT(error, 80));
#undef T

#define T pxh_register_options
    OPTIONS(AT(size, 0), AT(min_overlap, 8), AT(mask, 16));
#undef T

#define T pxh_shift
    FIXED(64, AT(dx, 0), AT(dy, 8), AT(score, 16), AT(overlap, 24));
#undef T
}
// NOLINTEND(bugprone-sizeof-expression)

/* Each constant is the last that its enumeration had, so one put ahead of it shows. */
static void test_constants(void **state)
{
    (void)state;
    assert_int_equal(PXH_ERROR_INTERRUPTED, 7);
    assert_int_equal(PXH_COMPLEX128, 12);
    assert_int_equal(PXH_MEMORY_CUDA, 1);
    assert_int_equal(PXH_ENGINE_FFT, 2);
    assert_int_equal(PXH_SHAPE, 7);
    assert_int_equal(PXH_ALPHA_NONE, 2);
    assert_int_equal(PXH_POLARITY_LOCAL, 2);
    assert_int_equal(PXH_KIND_SWATCH, 3);
    assert_int_equal(PXH_VERIFY_OFF, 2);
    assert_int_equal(PXH_REDUCE_MEAN, 3);
}

/* A program built when the options were shorter gets the defaults of the later fields. */
static void test_shorter_options(void **state)
{
    (void)state;
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    pxh_context *context = NULL;
    options.threads = 3;
    options.isa = "no such set";
    options.size = offsetof(pxh_context_options, isa);
    assert_ok(pxh_context_create(&options, &context));
    assert_int_equal(pxh_context_describe(context).threads, 3);
    pxh_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_structs),
        cmocka_unit_test(test_constants),
        cmocka_unit_test(test_shorter_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
