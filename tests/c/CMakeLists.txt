# Each test_*.c is a cmocka program; the other sources here support them all.
find_library(cmocka_library cmocka REQUIRED)

file(GLOB support CONFIGURE_DEPENDS *.c)
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
list(REMOVE_ITEM support ${tests})
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC pixhound_static pixhound_internal ${cmocka_library} m)

foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
