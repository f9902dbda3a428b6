/* Keeping a copy of the last frame, and finding where the next one differs from it. */
#pragma once

#include "core/context.h"

enum { PXI_MOST_CHANGES = 16 };

/* Rectangles that hold every pixel that differs. They may overlap. */
typedef struct pxi_changes {
    pxh_rect items[PXI_MOST_CHANGES];
    int count;
    bool is_new; /* there was no frame of this layout to compare with */
} pxi_changes;

/* Zeroed, it holds no frame. */
typedef struct pxi_kept_frame {
    pxh_image pixels;
    bool is_valid;      /* the pixels are those of the last frame */
    pxh_image storage;  /* their bytes */
    pxh_context *owner; /* of `storage`. The callers' contexts may not last as long */
} pxi_kept_frame;

/* Makes `kept` a copy of `frame` on the context's device. A change costs its area and that of a
 * border of `reach` pixels, so changes are joined where that makes them cheaper. */
pxh_status pxi_keep_frame(pxh_context *context, const pxh_image *frame, int64_t reach,
                          pxi_kept_frame *kept, pxi_changes *changes);

void pxi_free_kept_frame(pxi_kept_frame *kept);
