/* Telling what a template shows. */
#include "core/common.h"

const char *pxh_kind_name(pxh_kind kind)
{
    static const char *const names[] = {"photographed", "drawn", "glyph", "swatch"};
    return (size_t)kind < PXI_LENGTH(names) ? names[kind] : NULL;
}
