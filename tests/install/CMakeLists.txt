# A project outside pixhound's tree, as a user would write it. check.sh builds it.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C CXX)

find_package(pixhound 0.1 REQUIRED) # any later release of the same major version serves
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

add_executable(user_c user.c)
target_link_libraries(user_c PRIVATE pixhound::static)
add_executable(user_cpp user.cpp)
target_link_libraries(user_cpp PRIVATE pixhound::pixhound)
