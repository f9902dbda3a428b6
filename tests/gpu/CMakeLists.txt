# Each test_*.c here needs a GPU. CTest runs them, and the C tests that can use a GPU, on the emulator.
file(GLOB gpu_tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${gpu_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source} pair.c)
    target_include_directories(${name} PRIVATE ../c ../emulator)
    target_link_libraries(${name} PRIVATE test_support Threads::Threads ${CMAKE_DL_LIBS})
    list(APPEND emulated ${name})
endforeach()

list(APPEND emulated test_scans test_reduce test_elementwise test_moments test_map test_search
     test_pose test_pose_options test_pose_parts test_pose_recall test_shape test_track test_frames
     test_copies test_volume)

if(TARGET emulator)
    foreach(name ${emulated})
        add_test(NAME emulated_${name} COMMAND ${name})
        set_tests_properties(emulated_${name} PROPERTIES LABELS emulated ENVIRONMENT
            "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator;PIXHOUND_TEST_DEVICE=cuda;PIXHOUND_TEST_EFFORT=0.1")
    endforeach()
endif()
