/* The parts of the DLPack 1.x binary interface that a consumer needs. */
#pragma once

#include <stdint.h>

enum { DLPACK_MAJOR = 1 };
enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_CUDA_HOST = 3, DLPACK_CUDA_MANAGED = 13 };
enum { DLPACK_INT = 0, DLPACK_UINT = 1, DLPACK_FLOAT = 2, DLPACK_COMPLEX = 5, DLPACK_BOOL = 6 };
enum { DLPACK_READ_ONLY = 1, DLPACK_IS_COPIED = 2 };

typedef struct dlpack_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL for row-major order */
    uint64_t byte_offset;
} dlpack_tensor;

/* In a capsule named "dltensor". */
typedef struct dlpack_legacy {
    dlpack_tensor tensor;
    void *manager;
    void (*deleter)(struct dlpack_legacy *self);
} dlpack_legacy;

/* In a capsule named "dltensor_versioned". Past `deleter`, the layout depends on `major`. */
typedef struct dlpack_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dlpack_versioned *self);
    uint64_t flags;
    dlpack_tensor tensor;
} dlpack_versioned;

/* In a capsule named "dlpack_exchange_api", on an array's type. Nothing here synchronises. */
typedef struct dlpack_exchange {
    uint32_t major, minor;
    const struct dlpack_exchange *previous;
    void *allocate;
    int (*from_object)(void *object, dlpack_versioned **tensor);
    void *to_object, *view_object;
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} dlpack_exchange;
