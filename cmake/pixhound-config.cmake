# Gives pixhound::pixhound, the shared library, and pixhound::static.
if(NOT WIN32)
    include(CMakeFindDependencyMacro)
    find_dependency(Threads)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/pixhound-targets.cmake)
