# What `cmake --install` gives C and C++ programs. The installed tree can be moved.
if(SKBUILD)
    return()
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Structs grow in place, so all releases of one major version serve the same programs, and the
# SONAME and the CMake package change together. libpixhound.so.0 was 0.1, whose structs had no room.
math(EXPR abi "${PROJECT_VERSION_MAJOR} + 1")
set_target_properties(pixhound_shared PROPERTIES EXPORT_NAME pixhound SOVERSION ${abi}
                      VERSION ${abi}.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH})
set_target_properties(pixhound_static PROPERTIES EXPORT_NAME static)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/pixhound.h)
file(READ include/pixhound.h header)
string(REGEX MATCHALL "\nPXH_API [^(]*" functions "${header}")
list(TRANSFORM functions REPLACE ".*[ *\n](pxh_[a-z0-9_]+)$" "\\1")
export_only(pixhound_shared ${functions})

if(WIN32)
    set_target_properties(pixhound_shared PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
    # LLVM writes an import library in Microsoft's own format, which every linker takes.
    find_program(LLVM_DLLTOOL llvm-dlltool)
    if(LLVM_DLLTOOL)
        add_custom_command(TARGET pixhound_shared POST_BUILD VERBATIM
            COMMAND ${LLVM_DLLTOOL} -m i386:x86-64 -d pixhound_shared.exports.def -D pixhound.dll
                    -l $<TARGET_LINKER_FILE:pixhound_shared>)
    endif()
endif()

install(TARGETS pixhound_shared pixhound_static EXPORT pixhound
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/pixhound.h include/pixhound.hpp TYPE INCLUDE)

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
