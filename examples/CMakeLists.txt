# Each example is one file, checks its own result, and runs as a test.
foreach(name find_template device_round_trip block_maxima flip_in_place)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE pixhound_static)
    add_test(NAME example_${name} COMMAND ${name})
endforeach()
