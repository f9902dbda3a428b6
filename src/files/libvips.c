#include "files/libvips.h"

#include "core/error.h"
#include "core/platform.h"
#include "files/reader.h"

struct pxi_libvips pxi_libvips;

static void (*load_on_demand)(bool with_modules);

static bool find_call(void *library, const char *name, void *call)
{
    void *address = pxi_platform_find_symbol(library, name);
    memcpy(call, &address, sizeof address);
    return address != NULL;
}

pxh_status pxi_load_libvips(const char *name)
{
    void *library = pxi_platform_load_library(name);
    if (!library)
        return PXI_FAIL(PXH_ERROR_LIBRARY, "%s cannot be loaded", name ? name : "libvips");
#define FIND(result, call, parameters)                                                             \
    if (!find_call(library, #call, &pxi_libvips.call))                                             \
        return PXI_FAIL(PXH_ERROR_LIBRARY, "this libvips has no %s", #call);
    PXI_LIBVIPS_CALLS(FIND)
    if (pxi_libvips.vips_version(0) == 8 && pxi_libvips.vips_version(1) < 12)
        return PXI_FAIL(PXH_ERROR_LIBRARY, "this libvips is older than 8.12");
    if (pxi_libvips.vips_init("pixhound") != 0)
        return PXI_FAIL(PXH_ERROR_LIBRARY, "libvips did not start");
    pxi_libvips.is_loaded = true;
    return PXH_OK;
}

void pxi_load_libvips_on_demand(void (*load)(bool with_modules))
{
    load_on_demand = load;
}

void pxi_forget_libvips_threads(void)
{
    pxi_libvips.has_lost_threads = true;
}

bool pxi_has_libvips(bool with_modules)
{
    if (load_on_demand)
        load_on_demand(with_modules);
    return pxi_libvips.is_loaded;
}

bool pxi_libvips_offers(const char *operation)
{
    return pxi_libvips.vips_type_find("VipsOperation", operation) ||
           (pxi_has_libvips(true) && pxi_libvips.vips_type_find("VipsOperation", operation));
}
