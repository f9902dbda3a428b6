/* The calls of libvips and GLib that decoding needs.
 *
 * They are declared here and found at run time, since Python's wheel of libvips comes with no
 * headers. All are in the stable ABI of libvips 8.12 and later. */
#pragma once

#include "pixhound.h"

typedef struct pxi_vips_image pxi_vips_image;
typedef void pxi_log_handler(const char *domain, int level, const char *text, void *user);

enum {
    PXI_VIPS_ACCESS_SEQUENTIAL = 1,
    PXI_VIPS_FAIL_ON_ERROR = 2,
    PXI_VIPS_FAIL_ON_WARNING = 3,
    PXI_VIPS_FOREIGN_PARTIAL = 1,
    PXI_VIPS_FOREIGN_SEQUENTIAL = 4,
    PXI_VIPS_CODING_RAD = 6,
    PXI_VIPS_ROUND_RINT = 0,
    PXI_VIPS_XYZ = 12,
    PXI_VIPS_LAB = 13,
    PXI_VIPS_CMYK = 15,
    PXI_VIPS_LABQ = 16,
    PXI_VIPS_LABS = 21,
    PXI_VIPS_SRGB = 22,
    PXI_VIPS_RGB16 = 25,
    PXI_LOG_LEVEL_WARNING = 16,
};

/* Each call's result, name and parameters. */
#define PXI_LIBVIPS_CALLS(X)                                                                       \
    X(int, vips_init, (const char *))                                                              \
    X(int, vips_version, (int))                                                                    \
    X(int, vips_call, (const char *, ...))                                                         \
    X(char *, vips_error_buffer_copy, (void))                                                      \
    X(void, vips_error_clear, (void))                                                              \
    X(int, vips_cache_get_max, (void))                                                             \
    X(void, vips_cache_set_max, (int))                                                             \
    X(size_t, vips_type_find, (const char *, const char *))                                        \
    X(void *, vips_source_custom_new, (void))                                                      \
    X(void *, vips_source_new_from_descriptor, (int))                                              \
    X(pxi_vips_image *, vips_image_new_from_source, (void *, const char *, ...))                   \
    X(int, vips_image_get_width, (const pxi_vips_image *))                                         \
    X(int, vips_image_get_height, (const pxi_vips_image *))                                        \
    X(int, vips_image_get_bands, (const pxi_vips_image *))                                         \
    X(int, vips_image_get_format, (const pxi_vips_image *))                                        \
    X(int, vips_image_get_coding, (const pxi_vips_image *))                                        \
    X(int, vips_image_get_interpretation, (const pxi_vips_image *))                                \
    X(int, vips_image_get_n_pages, (pxi_vips_image *))                                             \
    X(int, vips_image_get_orientation, (pxi_vips_image *))                                         \
    X(size_t, vips_image_get_typeof, (const pxi_vips_image *, const char *))                       \
    X(int, vips_image_get_string, (const pxi_vips_image *, const char *, const char **))           \
    X(void *, vips_region_new, (pxi_vips_image *))                                                 \
    X(uint8_t *, vips_region_fetch, (void *, int, int, int, int, size_t *))                        \
    X(void, g_free, (void *))                                                                      \
    X(void, g_object_unref, (void *))                                                              \
    X(void, g_object_set_data_full, (void *, const char *, void *, void (*)(void *)))              \
    X(unsigned long, g_signal_connect_data,                                                        \
      (void *, const char *, void (*)(void), void *, void *, int))                                 \
    X(unsigned, g_log_set_handler, (const char *, int, pxi_log_handler *, void *))                 \
    X(void, g_log_remove_handler, (const char *, unsigned))

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define PXI_LIBVIPS_MEMBER(result, name, parameters) result(*name) parameters;

extern struct pxi_libvips {
    PXI_LIBVIPS_CALLS(PXI_LIBVIPS_MEMBER)
    bool is_loaded, has_lost_threads;
} pxi_libvips;

/* Whether the calls may be used. */
bool pxi_has_libvips(bool with_modules);

/* Whether libvips, which is loaded, has this operation. */
bool pxi_libvips_offers(const char *operation);
