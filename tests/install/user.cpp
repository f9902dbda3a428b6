#include <pixhound.h>

// The header's initialisers, and the C program, are C++ too.
[[maybe_unused]] static const pxh_context_options context_options = PXH_CONTEXT_OPTIONS_INIT;
[[maybe_unused]] static const pxh_template_options template_options = PXH_TEMPLATE_OPTIONS_INIT;
[[maybe_unused]] static const pxh_find_options find_options = PXH_FIND_OPTIONS_INIT;
[[maybe_unused]] static const pxh_track_options track_options = PXH_TRACK_OPTIONS_INIT;
[[maybe_unused]] static const pxh_register_options register_options = PXH_REGISTER_OPTIONS_INIT;

#include "user.c"
