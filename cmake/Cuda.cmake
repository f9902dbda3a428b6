# The GPU back end. Each NAME.cu in src/cuda becomes a fatbin, embedded as pxi_cuda_module_NAME;
# the host side is C and loads the driver at run time. Adds the results to `objects`.

set(PIXHOUND_CUDA_ARCHITECTURES "" CACHE STRING
    "Machine code to embed, such as 90a, or none for the emulator alone. Empty: 80, 90a and 120")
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

# The kernels take most of a build's time. A wheel, or a build for named architectures, may be meant
# for another machine. /dev/dxg is the card under WSL.
if(PIXHOUND_CUDA STREQUAL "AUTO" AND NOT SKBUILD AND NOT PIXHOUND_CUDA_ARCHITECTURES
   AND NOT EXISTS /dev/nvidiactl AND NOT EXISTS /proc/driver/nvidia AND NOT EXISTS /dev/dxg)
    go_without_cuda(STATUS "this machine has no NVIDIA card; -DPIXHOUND_CUDA=ON builds it anyway")
endif()

find_package(CUDAToolkit 12.0 QUIET)
find_file(cufft_header cufft.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT cufft_header)
    go_without_cuda(STATUS "nvcc 12.0 or newer, or cufft.h, was not found")
endif()

if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(CMAKE_CUDA_HOST_COMPILER "$ENV{CUDAHOSTCXX}" CACHE STRING "The compiler under nvcc" FORCE)
endif()
set(nvcc ${CUDAToolkit_NVCC_EXECUTABLE})
if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND nvcc -ccbin=${CMAKE_CUDA_HOST_COMPILER})
endif()

# nvcc refuses a host compiler that is newer than itself.
if(NOT PIXHOUND_CUDA_ARCHITECTURES STREQUAL "none" AND NOT working_nvcc STREQUAL nvcc)
    set(probe ${PROJECT_BINARY_DIR}/cuda/probe.cu)
    file(WRITE ${probe} "__global__ void probe() {}\n")
    execute_process(COMMAND ${nvcc} -std=c++17 -fatbin -o ${probe}.fatbin ${probe}
                    RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(NOT result EQUAL 0)
        message(WARNING "${output}")
        go_without_cuda(WARNING "nvcc fails with the host compiler; CUDAHOSTCXX names another")
    endif()
    set(working_nvcc "${nvcc}" CACHE INTERNAL "")
endif()

set(architectures ${PIXHOUND_CUDA_ARCHITECTURES})
if(NOT architectures)
    set(architectures 80 90a)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
        list(APPEND architectures 120)
    endif()
endif()

# Contraction would give scores other bits than the CPU's. Kernels call fma where they want it.
set(nvcc_flags -std=c++17 -O3 --fmad=false -Xfatbin=-compress-all
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src)
if(PIXHOUND_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings)
endif()
foreach(architecture ${architectures})
    list(APPEND nvcc_flags -gencode=arch=compute_${architecture},code=sm_${architecture})
    if(architecture STREQUAL 80)
        list(APPEND nvcc_flags -gencode=arch=compute_80,code=compute_80)
    endif()
endforeach()

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/cuda/*.c)
file(GLOB_RECURSE cuda_kernels CONFIGURE_DEPENDS src/cuda/*.cu)
foreach(kernel ${cuda_kernels})
    get_filename_component(name ${kernel} NAME_WE)
    set(fatbin ${PROJECT_BINARY_DIR}/cuda/${name}.fatbin)
    if(architectures STREQUAL "none")
        add_custom_command(OUTPUT ${fatbin} COMMAND ${CMAKE_COMMAND} -E touch ${fatbin})
    else()
        add_custom_command(OUTPUT ${fatbin} DEPENDS ${kernel} DEPFILE ${fatbin}.d VERBATIM
            COMMENT "Compiling CUDA kernels ${name}.cu"
            COMMAND ${nvcc} ${nvcc_flags} -fatbin -MD -MF ${fatbin}.d -o ${fatbin} ${kernel})
    endif()
    configure_file(cmake/module.c.in ${fatbin}.c @ONLY)
    set_source_files_properties(${fatbin}.c PROPERTIES OBJECT_DEPENDS ${fatbin})
    list(APPEND cuda_sources ${fatbin}.c ${fatbin})
endforeach()

target_compile_definitions(pixhound_internal INTERFACE PXI_HAVE_CUDA)
target_include_directories(pixhound_internal SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
add_library(pixhound_cuda OBJECT ${cuda_sources})
target_link_libraries(pixhound_cuda PRIVATE pixhound_internal)
list(APPEND objects $<TARGET_OBJECTS:pixhound_cuda>)
