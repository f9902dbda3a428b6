# The GPU back end. Each NAME.cu in src/cuda becomes a fatbin, embedded as pxi_cuda_module_NAME;
# the host side is C and loads the driver at run time. Adds the results to `objects`.

set(PIXHOUND_CUDA_ARCHITECTURES "" CACHE STRING
    "Code to embed, such as 90a or 75-virtual, or none for the emulator. Empty: 75, 80, 90a and 120")
set(PIXHOUND_CUDA_KERNELS "" CACHE PATH
    "The cuda folder of another build of these sources, whose kernels serve any system")
if(NOT PIXHOUND_CUDA)
    return()
endif()

# Leaves this file with a message of that level, which is an error if the back end was demanded.
macro(go_without_cuda level reason)
    if(NOT PIXHOUND_CUDA STREQUAL "AUTO")
        message(FATAL_ERROR "PIXHOUND_CUDA is on, but ${reason}")
    endif()
    message(${level} "Building without the GPU back end, since ${reason}")
    return()
endmacro()

if(APPLE)
    go_without_cuda(STATUS "macOS has no NVIDIA driver")
endif()

# The kernels take most of a build's time. A wheel, or a build for named architectures, may be meant
# for another machine. /dev/dxg is the card under WSL.
if(PIXHOUND_CUDA STREQUAL "AUTO" AND NOT SKBUILD AND NOT PIXHOUND_CUDA_ARCHITECTURES
   AND NOT PIXHOUND_CUDA_KERNELS AND NOT CMAKE_HOST_WIN32
   AND NOT EXISTS /dev/nvidiactl AND NOT EXISTS /proc/driver/nvidia AND NOT EXISTS /dev/dxg)
    go_without_cuda(STATUS "this machine has no NVIDIA card; -DPIXHOUND_CUDA=ON builds it anyway")
endif()

if(PIXHOUND_CUDA_KERNELS)
    include(${PIXHOUND_CUDA_KERNELS}/toolkit.cmake)
else()
    include(cmake/Nvcc.cmake)
    if(NOT nvcc_flags)
        return()
    endif()
endif()

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/cuda/*.c)
file(GLOB_RECURSE cuda_kernels CONFIGURE_DEPENDS src/cuda/*.cu)
foreach(kernel ${cuda_kernels})
    get_filename_component(name ${kernel} NAME_WE)
    set(fatbin ${PROJECT_BINARY_DIR}/cuda/${name}.fatbin)
    set(embedding ${fatbin}.c)
    if(PIXHOUND_CUDA_KERNELS)
        set(fatbin ${PIXHOUND_CUDA_KERNELS}/${name}.fatbin)
    elseif(architectures STREQUAL "none")
        add_custom_command(OUTPUT ${fatbin} COMMAND ${CMAKE_COMMAND} -E touch ${fatbin})
    else()
        # Contraction would give scores other bits than the CPU's, so kernels call fma where they
        # want it. A window's fit promises no bits, and one thread's divisions hold up its block.
        set(rounding --fmad=false)
        if(name STREQUAL "window_fit")
            set(rounding --prec-div=false --prec-sqrt=false)
        endif()
        add_custom_command(OUTPUT ${fatbin} DEPENDS ${kernel} DEPFILE ${fatbin}.d VERBATIM
            COMMENT "Compiling CUDA kernels ${name}.cu"
            COMMAND ${nvcc} ${nvcc_flags} ${rounding} -fatbin -MD -MF ${fatbin}.d -o ${fatbin}
                    ${kernel})
    endif()
    configure_file(cmake/module.c.in ${embedding} @ONLY)
    set_source_files_properties(${embedding} PROPERTIES OBJECT_DEPENDS ${fatbin})
    list(APPEND cuda_sources ${embedding})
    list(APPEND fatbins ${fatbin})
endforeach()
add_custom_target(cuda_kernels DEPENDS ${fatbins})

target_compile_definitions(pixhound_internal INTERFACE PXI_HAVE_CUDA)
target_include_directories(pixhound_internal SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
add_library(pixhound_cuda OBJECT ${cuda_sources})
target_link_libraries(pixhound_cuda PRIVATE pixhound_internal)
add_dependencies(pixhound_cuda cuda_kernels)
list(APPEND objects $<TARGET_OBJECTS:pixhound_cuda>)
