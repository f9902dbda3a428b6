# What `cmake --install` gives C and C++ programs. The installed tree can be moved.
if(SKBUILD)
    return()
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Structs grow in place, so all releases of one major version serve the same programs, and the
# SONAME and the CMake package change together. libpixhound.so.0 was 0.1, whose structs had no room.
math(EXPR abi "${PROJECT_VERSION_MAJOR} + 1")
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(pixhound_shared PROPERTIES EXPORT_NAME pixhound LINK_DEPENDS ${exports}
                      SOVERSION ${abi}
                      VERSION ${abi}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH})
set_target_properties(pixhound_static PROPERTIES EXPORT_NAME static)
target_link_options(pixhound_shared PRIVATE LINKER:--version-script=${exports}
                    LINKER:-z,nodelete) # the pool's threads outlive dlclose

install(TARGETS pixhound_shared pixhound_static EXPORT pixhound
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/pixhound.h TYPE INCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pixhound)
install(EXPORT pixhound NAMESPACE pixhound:: FILE pixhound-targets.cmake
        DESTINATION ${config_folder})
write_basic_package_version_file(pixhound-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/pixhound-config.cmake ${PROJECT_BINARY_DIR}/pixhound-config-version.cmake
        DESTINATION ${config_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/pixhound.pc.in pixhound.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pixhound.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
