# Each fuzz_NAME.c is a libFuzzer target, which starts from the files in seeds/NAME.
find_package(PkgConfig REQUIRED)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)

set(parsers failure.c terminal.c text.c values.c files/npy.c files/output.c files/points.c)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/cli/)
add_library(fuzzed STATIC EXCLUDE_FROM_ALL ${parsers})
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(fuzzed PUBLIC pixhound_static pixhound_internal PkgConfig::glib m)

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name} PRIVATE fuzzed)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

find_library(cmocka_library cmocka REQUIRED)
target_sources(fuzz_match PRIVATE ../c/oracle.c ../c/support.c)
target_link_libraries(fuzz_match PRIVATE ${cmocka_library})
