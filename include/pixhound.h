/* pixhound: exact template matching and the array operations beneath it, on CPUs and NVIDIA GPUs.
 *
 * Every function that can fail returns a pxh_status and leaves a message for pxh_last_error().
 * The library never prints, exits or aborts, and keeps no pointer that it was given unless a
 * function says so.
 *
 * Structs can grow without breaking programs that are already built. Options start with their size
 * and end without padding, and results end in `reserved` room. */
#ifndef PIXHOUND_H
#define PIXHOUND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PXH_VERSION "0.2.0"
#ifdef _WIN32
#define PXH_API /* the import library is enough */
#else
#define PXH_API __attribute__((visibility("default")))
#endif

/* ---- Limits: a call past one returns PXH_ERROR_LIMIT ---------------------------------------- */

#define PXH_MAX_CHANNELS 4                         /* of an image or template to match */
#define PXH_MAX_IMAGE_SIDE (INT64_C(1) << 30)      /* pixels, of an image to search */
#define PXH_MAX_TEMPLATE_PIXELS (INT64_C(1) << 26) /* 8192 x 8192 */
#define PXH_MAX_CANDIDATES (INT64_C(1) << 26)      /* peaks that meet the threshold in one search */
#define PXH_MAX_POSE_PIXELS (INT64_C(1) << 24) /* of a template, with angle, scale or subpixel */
#define PXH_MAX_POSES 65536          /* coarse steps of angle times scale, for one template */
#define PXH_MAX_SHAPE_POSES 16777216 /* steps of angle times scale times stretch, for a shape */
#define PXH_MAX_SCALE 1024           /* a range that ends past it is clipped */
#define PXH_MAX_TRACK_SIDE 4096      /* a tracked window, and twice its radius */
#define PXH_MAX_TRACK_WORK 262144    /* a tracked window times its offsets, 2 * radius + 1 */

/* ---- Errors --------------------------------------------------------------------------------- */

typedef enum pxh_status {
    PXH_OK = 0,
    PXH_ERROR_VALUE,       /* an argument's value or shape is wrong */
    PXH_ERROR_TYPE,        /* the operation does not take this element type */
    PXH_ERROR_LIMIT,       /* a stated limit is exceeded */
    PXH_ERROR_MEMORY,      /* host or GPU memory ran out */
    PXH_ERROR_DEVICE,      /* the GPU is missing, unsupported or failed */
    PXH_ERROR_LIBRARY,     /* a library that is loaded on first use is missing */
    PXH_ERROR_INTERRUPTED, /* the context's interrupt callback asked to stop */
} pxh_status;

/* What this thread's latest failure was. Valid until its next call. */
PXH_API const char *pxh_last_error(void);

/* The version of the library that is running, which may be newer than PXH_VERSION. */
PXH_API const char *pxh_version(void);

/* ---- Images --------------------------------------------------------------------------------- */

/* Matching takes the first five. */
typedef enum pxh_type {
    PXH_UINT8,
    PXH_UINT16,
    PXH_INT16,
    PXH_FLOAT32,
    PXH_FLOAT64,
    PXH_BOOL,
    PXH_INT8,
    PXH_UINT32,
    PXH_INT32,
    PXH_UINT64,
    PXH_INT64,
    PXH_COMPLEX64,
    PXH_COMPLEX128,
} pxh_type;

typedef enum pxh_memory { PXH_MEMORY_HOST, PXH_MEMORY_CUDA } pxh_memory;

/* A borrowed view of pixels. Strides are in bytes and may be negative or unaligned. */
typedef struct pxh_image {
    void *data; /* channel 0 of the top left pixel */
    int64_t width, height, channels;
    int64_t row_stride, pixel_stride, channel_stride;
    pxh_type type;
    pxh_memory memory;
} pxh_image;

typedef struct pxh_rect {
    int64_t x, y, width, height;
} pxh_rect;

/* Bytes in one element; 0 for a value that is no type. */
PXH_API size_t pxh_type_size(pxh_type type);

/* NumPy's name for the type, such as "uint8". */
PXH_API const char *pxh_type_name(pxh_type type);

/* A view of host pixels stored row after row, channels interleaved, with no padding. */
PXH_API pxh_image pxh_image_view(const void *data, int64_t width, int64_t height, int64_t channels,
                                 pxh_type type);

/* ---- Contexts ------------------------------------------------------------------------------- */

/* Where calls run, and the working memory that they reuse. One thread uses a context at a time. */
typedef struct pxh_context pxh_context;

#define PXH_DEVICE_CPU (-1) /* devices from 0 up are CUDA's */

/* Dense engines give the same hits; naming one serves tests and benchmarks. */
typedef enum pxh_engine { PXH_ENGINE_AUTO, PXH_ENGINE_DIRECT, PXH_ENGINE_FFT } pxh_engine;

typedef struct pxh_context_options {
    size_t size;
    int device;        /* PXH_DEVICE_CPU, or a CUDA device number */
    int threads;       /* at most this many; 0: PIXHOUND_THREADS, else every core we may use */
    const char *isa;   /* at most "portable", "avx2", "avx512" or "neon"; NULL: PIXHOUND_ISA */
    pxh_engine engine; /* used wherever it applies to the input */
    int32_t reserved;  /* 0 */
} pxh_context_options;

#define PXH_CONTEXT_OPTIONS_INIT                                                                   \
    {                                                                                              \
        sizeof(pxh_context_options), PXH_DEVICE_CPU, 0, NULL, PXH_ENGINE_AUTO, 0                   \
    }

/* NULL options mean the defaults, here and below. A GPU that is not there is an error. */
PXH_API pxh_status pxh_context_create(const pxh_context_options *options, pxh_context **context);
PXH_API void pxh_context_destroy(pxh_context *context);

/* Later GPU work joins this cudaStream_t or CUstream; NULL is the legacy default stream.
 * A result in GPU memory is ready in stream order, and one in host memory on return. */
PXH_API void pxh_context_set_stream(pxh_context *context, void *stream);

/* Long calls ask `should_stop`, on the calling thread, about every 50 ms. NULL removes it. */
PXH_API void pxh_context_set_interrupt(pxh_context *context, bool (*should_stop)(void *user),
                                       void *user);

/* Changes the thread count; 0 restores the default. */
PXH_API void pxh_context_set_threads(pxh_context *context, int threads);

typedef struct pxh_context_info {
    const char *isa; /* the instruction set in use */
    int threads;
    char gpu[128]; /* the card's name; empty on the CPU */
    int32_t reserved[9];
} pxh_context_info;

PXH_API pxh_context_info pxh_context_describe(const pxh_context *context);

/* Describes a GPU that can run the library's kernels, or fails with the reason. Unlike making a
 * context, it does not start CUDA in this process, so children that are forked later can use it. */
PXH_API pxh_status pxh_probe_gpu(int device, pxh_context_info *info);

/* Uninitialised, unpadded pixels on the context's device. Free them with the same context. */
PXH_API pxh_status pxh_image_create(pxh_context *context, int64_t width, int64_t height,
                                    int64_t channels, pxh_type type, pxh_image *image);
PXH_API void pxh_image_destroy(pxh_context *context, pxh_image *image);

/* Copies between views of one shape and type. GPU memory needs a GPU context. */
PXH_API pxh_status pxh_copy(pxh_context *context, const pxh_image *from, const pxh_image *to);

/* ---- Seeing what a search did --------------------------------------------------------------- */

/* The totals of one stage. Stages and their names may change from one version to the next. */
typedef struct pxh_stage {
    const char *name;
    int64_t runs;
    int64_t positions_in, positions_out; /* or poses or candidates, in a stage that takes those */
    double predicted_seconds;            /* for one core or one card; NaN if it predicts nothing */
    double seconds;
    bool is_optional; /* pxh_context_set_without can turn it off */
    uint8_t reserved[15];
} pxh_stage;

/* The stages that ran, in the order of their first runs. Read it only between calls. */
typedef struct pxh_report pxh_report;

PXH_API pxh_status pxh_report_create(pxh_report **report);
PXH_API void pxh_report_destroy(pxh_report *report);

/* Later calls add their stages to `report`, which the context holds until it is given NULL.
 * Counting takes some time, and a GPU waits after every stage. */
PXH_API void pxh_context_set_report(pxh_context *context, pxh_report *report);

/* NULL past the last stage. */
PXH_API const pxh_stage *pxh_report_stage(const pxh_report *report, size_t index);

PXH_API void pxh_report_add(pxh_report *total, const pxh_report *part);

/* Writes the table as snprintf does, and returns its whole length. */
PXH_API size_t pxh_report_format(const pxh_report *report, char *text, size_t size);

/* Turns off just the stages in a list of names with commas between; NULL names none. A stage that
 * the answer needs runs all the same. An unknown name is an error, which changes nothing. */
PXH_API pxh_status pxh_context_set_without(pxh_context *context, const char *names);

/* ---- Templates ------------------------------------------------------------------------------ */

/* w is the window, t the template, and w', t' are those less their own mean in each channel. */
typedef enum pxh_method {
    PXH_ZNCC,       /* sum(w't') / sqrt(sum(w'w') sum(t't')); higher is better */
    PXH_NCC,        /* sum(wt) / sqrt(sum(ww) sum(tt)); higher */
    PXH_CCOEFF,     /* sum(w't'); higher */
    PXH_CCORR,      /* sum(wt); higher */
    PXH_SSD,        /* sum((w-t)^2); lower */
    PXH_SSD_NORMED, /* sum((w-t)^2) / sqrt(sum(ww) sum(tt)); lower */
    PXH_MOMENTS,    /* distance between the window features of w and t; lower */
    PXH_SHAPE,      /* the share of the template's edges that the image shows; higher */
} pxh_method;

/* The method's name, such as "zncc"; NULL for a value that is no method. */
PXH_API const char *pxh_method_name(pxh_method method);
PXH_API pxh_status pxh_method_from_name(const char *name, pxh_method *method);

/* A template's alpha becomes its mask; an image's is ignored. */
typedef enum pxh_alpha {
    PXH_ALPHA_AUTO, /* a fourth channel is alpha; a template's that looks like data is refused */
    PXH_ALPHA_LAST, /* the last of two or four channels is alpha */
    PXH_ALPHA_NONE, /* every channel is data */
} pxh_alpha;

typedef struct pxh_range {
    double low, high;
} pxh_range;

/* Whether a copy may be dark where the template is light. */
typedef enum pxh_polarity {
    PXH_POLARITY_SAME,
    PXH_POLARITY_EITHER, /* the same figure in any ink on any ground; zncc and shape */
    PXH_POLARITY_LOCAL,  /* each edge chooses its own sign; shape alone */
} pxh_polarity;

typedef struct pxh_template_options {
    size_t size;
    pxh_method method;
    pxh_alpha alpha;
    const pxh_image *mask;  /* one channel of any real type; non-zero pixels count. NULL: all */
    const pxh_range *angle; /* degrees, counter-clockwise as displayed. NULL: upright */
    const pxh_range *scale; /* size in the image over the template's. NULL: 1 */
    pxh_polarity polarity;
    bool mirror;              /* also the template flipped left to right before it is turned */
    uint8_t reserved[3];      /* 0 */
    const pxh_range *stretch; /* the scale along the template's x axis over `scale`. NULL: 1 */
    double angle_step;        /* only its multiples, within `angle` or a full turn. 0: any angle */
    double contrast; /* shape: the least step of an edge, in pixel values. 0: from the noise */
} pxh_template_options;

#define PXH_TEMPLATE_OPTIONS_INIT                                                                  \
    {                                                                                              \
        sizeof(pxh_template_options), PXH_ZNCC, PXH_ALPHA_AUTO, NULL, NULL, NULL,                  \
            PXH_POLARITY_SAME, false, {0}, NULL, 0, 0                                              \
    }

/* A copy of the pixels, prepared for search. Any number of threads and contexts may share it. */
typedef struct pxh_template pxh_template;

PXH_API pxh_status pxh_template_create(pxh_context *context, const pxh_image *pixels,
                                       const pxh_template_options *options, pxh_template **templ);
PXH_API void pxh_template_destroy(pxh_template *templ);

/* What a template shows, which decides what counts as a copy of it. */
typedef enum pxh_kind {
    PXH_KIND_PHOTOGRAPHED, /* a copy may differ in exposure and grain */
    PXH_KIND_DRAWN,        /* a copy has its colours, and differs in no detail */
    PXH_KIND_GLYPH,        /* one colour on a clear ground; a copy is that ink on any ground */
    PXH_KIND_SWATCH,       /* one colour all over; a copy has that colour */
} pxh_kind;

/* "photographed", "drawn", "glyph" or "swatch"; NULL for a value that is no kind. */
PXH_API const char *pxh_kind_name(pxh_kind kind);

PXH_API pxh_status pxh_template_kind(pxh_context *context, const pxh_template *templ,
                                     pxh_kind *kind);

typedef struct pxh_template_info {
    int64_t width, height;
    int64_t channels; /* without alpha */
    pxh_type type;
    pxh_method method;
    bool lower_is_better;
    double default_threshold; /* for hits that are not verified; NaN if the method has none */
    int64_t margin;           /* see pxh_find_part */
    int32_t reserved[16];
} pxh_template_info;

PXH_API pxh_template_info pxh_template_describe(const pxh_template *templ);

/* ---- Conversion -----------------------------------------------------------------------------
 * Matching wants an image and a template of one type and the same colours. These calls bring any
 * two real host images to such a form. */

typedef struct pxh_form {
    pxh_type type;    /* the narrowest type that matching takes and that holds `values` exactly */
    int64_t colours;  /* 1, or 3 for red, green and blue; a further channel is alpha */
    pxh_range values; /* the type's range; for floats and wider integers, that of the pixels */
    double white;     /* 255 for uint8, 65535 for uint16, and 1 for bool and for floats that stay
                         near 0 to 1. 0 for all else: such values have no scale to convert from */
} pxh_form;

/* Refuses complex pixels, and integers too large for float64 to hold exactly. */
PXH_API pxh_status pxh_form_of(pxh_context *context, const pxh_image *image, pxh_form *form);

/* A form that loses no depth of either, and is grey if either is. */
PXH_API pxh_form pxh_common_form(const pxh_form *a, const pxh_form *b);

/* Writes `image`, whose form is `own`, into `converted`, which has the type of `common`. White
 * stays white if both forms have one; otherwise values are kept. `converted` has the image's
 * channels, or one of luma (BT.601) in place of three colours; it may leave out alpha. */
PXH_API pxh_status pxh_convert(pxh_context *context, const pxh_image *image, const pxh_form *own,
                               const pxh_form *common, const pxh_image *converted);

/* ---- Matching ------------------------------------------------------------------------------- */

/* Scores every position. `map` has one float32 or float64 channel, and is the image's size less
 * the template's, plus one each way. */
PXH_API pxh_status pxh_score_map(pxh_context *context, const pxh_image *image,
                                 const pxh_template *templ, const pxh_image *map);

/* pxh_score_map under OpenCV's kind of mask, on the CPU. `weights` has one channel or as many as
 * `pixels`, all of which are data. Integers are binary. Floats, from 0 up, are squared in the sums
 * but not in the means. */
PXH_API pxh_status pxh_weighted_map(pxh_context *context, const pxh_image *image,
                                    const pxh_image *pixels, const pxh_image *weights,
                                    pxh_method method, const pxh_image *map);

/* Pixel centres lie on integers. */
typedef struct pxh_point {
    double x, y;
} pxh_point;

/* Why a place is no copy. */
typedef enum pxh_flaw {
    PXH_FLAW_NONE,
    PXH_FLAW_DETAIL,   /* some part shows something else */
    PXH_FLAW_COLOUR,   /* the same figure in another colour or brightness */
    PXH_FLAW_CONTRAST, /* the same figure, fainter or stronger */
} pxh_flaw;

typedef struct pxh_hit {
    int64_t x, y, width, height; /* the upright box */
    double score;
    double difference; /* root mean square of w-t, in pixel values */
    pxh_point center;
    double angle; /* degrees in (-180, 180] */
    double scale;
    pxh_point corners[4]; /* the template's outer corners, clockwise from its top left */
    double mismatch;      /* the worst local disagreement, from 0 to 1; NaN if not verified */
    double stretch;       /* the scale along the template's x axis over `scale` */
    bool mirrored;        /* flipped left to right before it was turned */
    uint8_t unused[3];
    pxh_flaw flaw;     /* see PXH_VERIFY_EXPLAIN */
    pxh_point flaw_at; /* where a verified hit disagrees most */
    uint64_t reserved[3];
} pxh_hit;

/* Takes an offset (u, v, 1) from the template's centre to a place in the image. */
PXH_API void pxh_hit_matrix(const pxh_hit *hit, double matrix[2][3]);

/* Resamples the copy into the template's frame. `aligned` is float32 or float64 with the image's
 * channels, and its centre is the template's: give it the template's size, or more for a margin.
 * What lies outside the image is NaN. */
PXH_API pxh_status pxh_align(pxh_context *context, const pxh_image *image, const pxh_hit *hit,
                             const pxh_image *aligned);

/* Start it zeroed. Calls reuse its memory; pxh_hits_free releases it. */
typedef struct pxh_hits {
    pxh_hit *items;
    size_t count, capacity;
} pxh_hits;

PXH_API void pxh_hits_free(pxh_hits *hits);

/* Verification keeps the copies of a zncc template, and drops what merely resembles it. */
typedef enum pxh_verify {
    PXH_VERIFY_AUTO, /* for zncc when no threshold is given, except in pxh_best */
    PXH_VERIFY_ON,
    PXH_VERIFY_OFF,
    PXH_VERIFY_EXPLAIN, /* the hits of OFF, each with its `mismatch` and any `flaw` */
} pxh_verify;

typedef struct pxh_find_options {
    size_t size;
    const double *threshold; /* the worst score to accept. NULL: see pxh_find */
    const double *tolerance; /* the greatest difference to accept. NULL: any */
    const pxh_rect *region;  /* search this crop, clipped to the image. NULL: all of it */
    int64_t limit;           /* at most this many hits; 0: all */
    double overlap;          /* the greatest intersection over union of two hits, 0 to 1 */
    bool subpixel;           /* refine each centre */
    bool exhaustive;         /* score every position; the hits are the same */
    bool compete;            /* pxh_find_many: a place goes to the template that fits it best */
    uint8_t reserved;        /* 0 */
    pxh_verify verify;
    const double *overhang; /* the share of the template that may lie outside the image, under 1.
                               NULL: 0 upright, 0.1 with poses and 0.4 for shapes */
} pxh_find_options;

#define PXH_FIND_OPTIONS_INIT                                                                      \
    {                                                                                              \
        sizeof(pxh_find_options), NULL, NULL, NULL, 0, 0.3, false, false, false, 0,                \
            PXH_VERIFY_AUTO, NULL                                                                  \
    }

/* The copies of a zncc template, best first; or with a threshold, every place that meets it.
 * Without verification the template's default threshold applies, and a method that has none needs a
 * threshold or a limit. */
PXH_API pxh_status pxh_find(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_find_options *options, pxh_hits *hits);

/* The best place, however poor unless the options give a threshold or PXH_VERIFY_ON. */
PXH_API pxh_status pxh_best(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_find_options *options, pxh_hit *hit, bool *found);

/* Says in words why a search with these options found nothing. `closest` is what pxh_best gives
 * with PXH_VERIFY_EXPLAIN and no threshold or tolerance, or NULL. 256 bytes hold any text. */
PXH_API pxh_status pxh_describe_miss(const pxh_template *templ, const pxh_find_options *options,
                                     const pxh_hit *closest, char *text, size_t size);

/* pxh_find for `count` templates, sharing the work on the image. Fills `count` lists. */
PXH_API pxh_status pxh_find_many(pxh_context *context, const pxh_image *image,
                                 const pxh_template *const *templates, size_t count,
                                 const pxh_find_options *options, pxh_hits *hits);

/* One piece of an image that is too large to hold, or is spread over machines. */
typedef struct pxh_part {
    pxh_image pixels;
    int64_t x, y;                      /* where `pixels` lies in the whole image */
    int64_t whole_width, whole_height; /* of the whole image */
    pxh_rect owned; /* in the whole image. The parts' owned rectangles tile it, and `pixels`
                       reaches the template's margin beyond `owned`, or to the image's edge */
} pxh_part;

/* Appends the part's candidates, in the whole image's coordinates. Once every part has been
 * searched, pxh_select_hits on them all leaves just the hits of pxh_find on the whole image. */
PXH_API pxh_status pxh_find_part(pxh_context *context, const pxh_part *part,
                                 const pxh_template *templ, const pxh_find_options *options,
                                 pxh_hits *candidates);
PXH_API pxh_status pxh_select_hits(const pxh_template *templ, const pxh_find_options *options,
                                   pxh_hits *candidates);

/* pxh_select_hits on `count` lists, after which they compete if the options say so. */
PXH_API pxh_status pxh_select_many(const pxh_template *const *templates, size_t count,
                                   const pxh_find_options *options, pxh_hits *candidates);

/* ---- Frames --------------------------------------------------------------------------------- */

/* pxh_find in each of `count` frames, which fills `count` lists. Small frames spread over the
 * threads. A GPU searches frames of one shape together, and soonest if each follows the last in its
 * memory. */
PXH_API pxh_status pxh_find_each(pxh_context *context, const pxh_image *frames, size_t count,
                                 const pxh_template *templ, const pxh_find_options *options,
                                 pxh_hits *hits);

/* Searches one frame after another, at the cost of what changed. It holds a copy of the last frame
 * and its candidates. One thread uses it at a time, with any context. */
typedef struct pxh_watcher pxh_watcher;

/* It copies the options and the list, but the templates themselves must outlive it. */
PXH_API pxh_status pxh_watcher_create(const pxh_template *const *templates, size_t count,
                                      const pxh_find_options *options, pxh_watcher **watcher);
PXH_API void pxh_watcher_destroy(pxh_watcher *watcher);

/* Fills a list for each template, exactly as pxh_find_many would. The frame may have another size
 * than the last, or be the same buffer drawn over. `has_changed`, which may be NULL, is false if
 * the pixels that are searched are those of the last frame. After a failure the next update starts
 * afresh. */
PXH_API pxh_status pxh_watcher_update(pxh_context *context, pxh_watcher *watcher,
                                      const pxh_image *frame, pxh_hits *hits, bool *has_changed);

/* One template's candidates in the last frame, until the next update; NULL past the last template.
 * With copies of them, pxh_select_many lets the templates of several watchers compete. */
PXH_API const pxh_hits *pxh_watcher_candidates(const pxh_watcher *watcher, size_t index);

/* ---- Volumes --------------------------------------------------------------------------------
 * Upright matching in three dimensions. A volume and its template have one of the five types that
 * matching takes, and the same one. The limits on an image's sides and a template's pixels hold.
 * For a search, depth times height is at most PXH_MAX_IMAGE_SIDE too. */

/* A borrowed view of voxels. Strides are in bytes and may be negative or unaligned. */
typedef struct pxh_volume {
    void *data; /* the top left voxel of the first slice */
    int64_t width, height, depth;
    int64_t slice_stride, row_stride, voxel_stride;
    pxh_type type;
    pxh_memory memory;
} pxh_volume;

/* A view of host voxels stored slice after slice and row after row, with no padding. */
PXH_API pxh_volume pxh_volume_view(const void *data, int64_t width, int64_t height, int64_t depth,
                                   pxh_type type);

/* A map reads only `method` and `mask`. */
typedef struct pxh_volume_options {
    size_t size;
    pxh_method method;       /* PXH_ZNCC or PXH_SSD */
    bool subpixel;           /* refine each centre */
    bool exhaustive;         /* score every position; the hits are the same */
    uint8_t reserved[2];     /* 0 */
    const pxh_volume *mask;  /* the template's shape, any real type; non-zero counts. NULL: all */
    const double *threshold; /* the worst score to accept. NULL: 0.9 for zncc */
    int64_t limit;           /* at most this many hits; 0: all */
    double overlap;          /* the greatest intersection over union of two hits, 0 to 1 */
} pxh_volume_options;

#define PXH_VOLUME_OPTIONS_INIT                                                                    \
    {                                                                                              \
        sizeof(pxh_volume_options), PXH_ZNCC, false, false, {0}, NULL, NULL, 0, 0.3                \
    }

typedef struct pxh_volume_hit {
    int64_t x, y, z, width, height, depth; /* the box */
    double score;
    double difference; /* root mean square of w-t, in voxel values */
    double center[3];  /* x, y and z. Voxel centres lie on integers */
    uint8_t reserved[40];
} pxh_volume_hit;

/* Start it zeroed. Calls reuse its memory; pxh_volume_hits_free releases it. */
typedef struct pxh_volume_hits {
    pxh_volume_hit *items;
    size_t count, capacity;
} pxh_volume_hits;

PXH_API void pxh_volume_hits_free(pxh_volume_hits *hits);

/* Scores every position. `map` is float32 or float64, and is the volume's size less the template's,
 * plus one each way. */
PXH_API pxh_status pxh_volume_score_map(pxh_context *context, const pxh_volume *volume,
                                        const pxh_volume *templ, const pxh_volume_options *options,
                                        const pxh_volume *map);

/* Every place that matches and that none of its 26 neighbours beats, best first. ssd needs a
 * threshold or a limit. */
PXH_API pxh_status pxh_volume_find(pxh_context *context, const pxh_volume *volume,
                                   const pxh_volume *templ, const pxh_volume_options *options,
                                   pxh_volume_hits *hits);

/* The best place, however poor unless the options give a threshold. */
PXH_API pxh_status pxh_volume_best(pxh_context *context, const pxh_volume *volume,
                                   const pxh_volume *templ, const pxh_volume_options *options,
                                   pxh_volume_hit *hit, bool *found);

/* A short piece of a shape's outline. */
typedef struct pxh_edge {
    pxh_point place;
    pxh_point normal; /* of unit length, towards the side that is lighter in the template */
    double length;    /* of the outline that it stands for */
    bool is_shown;
    uint8_t reserved[7];
} pxh_edge;

/* Returns how many edges the template has, which is 0 unless its method is PXH_SHAPE. Unless
 * `edges` is NULL, it receives them in the template's pixels. */
PXH_API size_t pxh_template_edges(const pxh_template *templ, pxh_edge *edges);

/* Writes the same edges as they lie at a hit in `image`, and whether the image shows each. */
PXH_API pxh_status pxh_trace_edges(pxh_context *context, const pxh_image *image,
                                   const pxh_template *templ, const pxh_hit *hit, pxh_edge *edges);

/* ---- Motion --------------------------------------------------------------------------------- */

typedef struct pxh_track_options {
    size_t size;
    int64_t window;          /* a patch's side */
    int64_t step;            /* between the patches of the grid */
    int64_t radius;          /* the greatest movement each way. 0: a quarter of the frame */
    const pxh_point *points; /* patch centres, in host memory. NULL: a grid */
    size_t point_count;
    const pxh_image *mask; /* one channel of any real type; non-zero pixels count. NULL: all */
    bool deform;           /* patches turn, stretch and bend with the field, or else only shift */
    uint8_t reserved[3];   /* 0 */
    pxh_memory memory;     /* where the vectors lie */
} pxh_track_options;

#define PXH_TRACK_OPTIONS_INIT                                                                     \
    {                                                                                              \
        sizeof(pxh_track_options), 32, 16, 0, NULL, 0, NULL, true, {0}, PXH_MEMORY_HOST            \
    }

/* Why a vector is not valid. */
typedef enum pxh_track_flag {
    PXH_TRACK_FLAT = 1,      /* the patch has no contrast */
    PXH_TRACK_EDGE = 2,      /* a lone straight edge: movement along it cannot be seen */
    PXH_TRACK_AMBIGUOUS = 4, /* no one movement fits precisely, and clearly better than chance */
    PXH_TRACK_BORDER = 8,    /* the movement is greater than the radius */
    PXH_TRACK_NO_DATA = 16,  /* too much of the patch is outside a frame, masked or not finite */
} pxh_track_flag;

typedef struct pxh_vector {
    double x, y;           /* the patch's centre in `before` */
    double dx, dy;         /* its movement; NaN if it is flat or has no data */
    double score;          /* the zncc of the patch as it moved, in lightly smoothed frames */
    uint32_t flags;        /* pxh_track_flag bits */
    bool valid;            /* it has no flag */
    uint8_t padding[3];    /* zeros */
    double gradient[2][2]; /* the derivatives of dx, then of dy, by x and by y */
    double error;          /* an estimate of the standard error of the movement, in pixels */
    double reserved[3];
} pxh_vector;

/* How many vectors pxh_track writes. Points make one row. */
PXH_API pxh_status pxh_track_shape(const pxh_image *before, const pxh_track_options *options,
                                   int64_t *columns, int64_t *rows);

/* Follows patches of `before` into `after`. `vectors` is filled row by row. */
PXH_API pxh_status pxh_track(pxh_context *context, const pxh_image *before, const pxh_image *after,
                             const pxh_track_options *options, pxh_vector *vectors);

typedef struct pxh_register_options {
    size_t size;
    double min_overlap;    /* the least share of the smaller frame that the other must cover */
    const pxh_image *mask; /* as in tracking, of `before`, and of `after` too if it has that size */
} pxh_register_options;

#define PXH_REGISTER_OPTIONS_INIT                                                                  \
    {                                                                                              \
        sizeof(pxh_register_options), 0.1, NULL                                                    \
    }

typedef struct pxh_shift {
    double dx, dy;  /* what lies at (x, y) in `before` lies at (x + dx, y + dy) in `after` */
    double score;   /* the zncc of patches spread over the overlap, in lightly smoothed frames */
    double overlap; /* as a share of the smaller frame */
    double reserved[4];
} pxh_shift;

/* The shift between two frames, which may differ in size. It is not found unless one shift stands
 * out from chance, and from all others. */
PXH_API pxh_status pxh_register(pxh_context *context, const pxh_image *before,
                                const pxh_image *after, const pxh_register_options *options,
                                pxh_shift *shift, bool *found);

/* ---- Array operations -----------------------------------------------------------------------
 * Each treats channels apart, takes any size, empty too, and checks everything before it writes.
 * An output must not overlap an input. */

/* The type that sums of `type` widen to: int64, or float64 for floats. */
PXH_API pxh_type pxh_sum_type(pxh_type type);

/* Summed-area table, one larger each way, with a zero first row and column. `table` has the sum
 * type, or uint32 if the image's sum fits. */
PXH_API pxh_status pxh_integral(pxh_context *context, const pxh_image *image,
                                const pxh_image *table);

/* Tables of I, I*I, x*I and y*I in one pass, each of the sum type. */
PXH_API pxh_status pxh_moment_tables(pxh_context *context, const pxh_image *image,
                                     const pxh_image tables[4]);

/* Mean, variance, x moment and y moment of every window: four float64 channels for each of the
 * image's. */
PXH_API pxh_status pxh_window_features(pxh_context *context, const pxh_image *image,
                                       int64_t window_width, int64_t window_height,
                                       const pxh_image *features);

typedef enum pxh_reduction {
    PXH_REDUCE_MAX,
    PXH_REDUCE_MIN,
    PXH_REDUCE_SUM,
    PXH_REDUCE_MEAN,
} pxh_reduction;

/* From "max", "min", "sum" or "mean". */
PXH_API pxh_status pxh_reduction_from_name(const char *name, pxh_reduction *reduction);

/* The type of pxh_block_reduce's result. */
PXH_API pxh_type pxh_reduction_type(pxh_reduction reduction, pxh_type type);

/* One value a block; partial edge blocks count, and NaN propagates. */
PXH_API pxh_status pxh_block_reduce(pxh_context *context, const pxh_image *image,
                                    int64_t block_width, int64_t block_height,
                                    pxh_reduction reduction, const pxh_image *blocks);

typedef enum pxh_flip_axes {
    PXH_FLIP_ROWS = 1,    /* top to bottom */
    PXH_FLIP_COLUMNS = 2, /* left to right */
    PXH_FLIP_BOTH = 3,
} pxh_flip_axes;

/* In place, with no second buffer. */
PXH_API pxh_status pxh_flip(pxh_context *context, const pxh_image *image, pxh_flip_axes axes);

/* Running sum along each row, into the sum type. */
PXH_API pxh_status pxh_row_scan(pxh_context *context, const pxh_image *image,
                                const pxh_image *sums);

/* z[r,0] = start and z[r,c] = z[r,c-1] exp(i phase[r,c]): complex64 from float32, complex128 from
 * float64. */
PXH_API pxh_status pxh_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                                   double start_imaginary, const pxh_image *phasors);

/* Element by element; integers wrap. */
PXH_API pxh_status pxh_add(pxh_context *context, const pxh_image *a, const pxh_image *b,
                           const pxh_image *sum);

/* Takes OpenBLAS from this shared library, or from one that it depends on, in place of the system's
 * libopenblas.so.0. The first to load serves the whole process, and later calls do nothing. */
PXH_API pxh_status pxh_load_openblas(const char *path);

/* One channel of float32 or float64, at full precision, through OpenBLAS or cuBLAS. */
PXH_API pxh_status pxh_matmul(pxh_context *context, const pxh_image *a, const pxh_image *b,
                              const pxh_image *product);

#ifdef __cplusplus
}
#endif

#endif
