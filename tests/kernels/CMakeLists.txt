# One program that checks and times every table of CPU kernels: see harness.h.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_kernels ${sources})
target_link_libraries(test_kernels PRIVATE test_support)
target_include_directories(test_kernels PRIVATE ../c)
add_test(NAME test_kernels COMMAND test_kernels)

foreach(source ${kernel_sources})
    file(READ ${PROJECT_SOURCE_DIR}/${source} text)
    string(REGEX MATCHALL "PXI_KERNEL_TABLE\\([a-z0-9_]+\\)" tables "${text}")
    list(TRANSFORM tables REPLACE ".*\\((.*)\\)" "\"\\1\"")
    list(APPEND families ${tables})
endforeach()
# The tracking tables have no check yet.
list(JOIN families "," families)
set_source_files_properties(harness.c PROPERTIES COMPILE_DEFINITIONS KERNEL_FAMILIES=${families})
