/* The methods' names. */
#include "match/method.h"

#include "core/error.h"

#define NAME_OF(value, name, traits) [value] = (name),
static const char *const names[] = {PXI_METHODS(NAME_OF)};

const char *pxh_method_name(pxh_method method)
{
    return (size_t)method < PXI_LENGTH(names) ? names[method] : NULL;
}

pxh_status pxh_method_from_name(const char *name, pxh_method *method)
{
    PXI_REQUIRE(name);
    PXI_REQUIRE(method);
    for (size_t i = 0; i < PXI_LENGTH(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *method = (pxh_method)i;
            return PXH_OK;
        }
    }
    return PXI_FAIL(
        PXH_ERROR_VALUE,
        "unknown method \"%s\": use zncc, ncc, ccoeff, ccorr, ssd, ssd_normed, moments or shape",
        name);
}
