# Gives pixhound::pixhound, the shared library, and pixhound::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/pixhound-targets.cmake)
