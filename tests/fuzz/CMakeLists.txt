# Each fuzz_NAME.c is a libFuzzer target, which starts from the files in seeds/NAME. Without
# PIXHOUND_FUZZ it is a test, which mutate.c drives.
find_package(PkgConfig REQUIRED)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
find_library(cmocka_library cmocka REQUIRED)

set(parsers failure.c terminal.c text.c values.c files/npy.c files/output.c files/points.c
            os/posix.c)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/cli/)
add_library(fuzzed STATIC ${parsers} input.c search.c ../c/oracle.c ../c/support.c ../c/os/posix.c)
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR}/cli ../c)
target_link_libraries(fuzzed PUBLIC pixhound_files PkgConfig::glib
                      ${cmocka_library} m)

set(rounds_of_fuzz_frames 60)
set(rounds_of_fuzz_match 200)
set(rounds_of_fuzz_motion 60)
set(rounds_of_fuzz_pose 30)
set(rounds_of_fuzz_reader 1000)
set(rounds_of_fuzz_volume 100)

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzzed)
    if(PIXHOUND_FUZZ)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
        continue()
    endif()
    target_sources(${name} PRIVATE mutate.c)
    string(REPLACE fuzz_ seeds/ folder ${name})
    file(GLOB seeds CONFIGURE_DEPENDS ${folder}/*)
    if(NOT DEFINED rounds_of_${name})
        set(rounds_of_${name} 20000)
    endif()
    add_test(NAME ${name} COMMAND ${name} ${rounds_of_${name}} ${seeds})
endforeach()
