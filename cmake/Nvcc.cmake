# Finds the CUDA toolkit for Cuda.cmake. If it works, sets `nvcc`, `nvcc_flags` and `architectures`.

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
    set(architectures 75 80 90a)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
        list(APPEND architectures 120)
    endif()
endif()

set(nvcc_flags -std=c++17 -O3 -Xfatbin=-compress-all
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src)
if(PIXHOUND_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings)
endif()
foreach(architecture ${architectures})
    string(REPLACE -virtual "" number ${architecture})
    if(number STREQUAL architecture)
        list(APPEND nvcc_flags -gencode=arch=compute_${number},code=sm_${number})
    endif()
    if(NOT number STREQUAL architecture OR number STREQUAL 80) # PTX, which newer cards compile
        list(APPEND nvcc_flags -gencode=arch=compute_${number},code=compute_${number})
    endif()
endforeach()

# For builds that take their kernels from this one.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/cuda/toolkit.cmake
     CONTENT "set(CUDAToolkit_INCLUDE_DIRS \"${CUDAToolkit_INCLUDE_DIRS}\")\n")
