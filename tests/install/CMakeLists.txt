# A project outside pixhound's tree, as a user would write it. check.sh builds it.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C CXX)

find_package(pixhound 0.1 REQUIRED) # any later release of the same major version serves
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(user_c user.c)
target_link_libraries(user_c PRIVATE pixhound::static)
add_executable(user_cpp user.cpp)
target_link_libraries(user_cpp PRIVATE pixhound::pixhound)

find_path(opencv_headers opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(opencv_core opencv_core REQUIRED)
add_executable(user_opencv user_opencv.cpp)
target_compile_features(user_opencv PRIVATE cxx_std_17)
target_compile_options(user_opencv PRIVATE -Wshadow -Wconversion -fsanitize=address)
target_link_options(user_opencv PRIVATE -fsanitize=address)
target_include_directories(user_opencv SYSTEM PRIVATE ${opencv_headers})
target_link_libraries(user_opencv PRIVATE pixhound::pixhound ${opencv_core})
