# A toolchain file: cross-compiles with Debian's gcc-mingw-w64-x86-64-win32, and runs tests under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-win32)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# The Universal C Runtime, in place of Debian's default. Python and libvips use it, and file
# descriptors pass between them and us.
set(CMAKE_C_FLAGS_INIT "-D_UCRT -D__MSVCRT_VERSION__=0xE00")
foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT "-specs=\"${CMAKE_CURRENT_LIST_DIR}/ucrt.specs\"")
endforeach()
