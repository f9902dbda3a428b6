# A toolchain file: cross-compiles with Debian's clang and lld. It needs CMAKE_OSX_ARCHITECTURES, and
# a CMAKE_OSX_SYSROOT that holds the system's headers and libSystem.tbd.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20) # macOS 11
set(CMAKE_OSX_DEPLOYMENT_TARGET 11.0)
set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET ${CMAKE_OSX_ARCHITECTURES}-apple-macos11)
foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
endforeach()
set(CMAKE_INSTALL_NAME_TOOL true) # only installing would use it
