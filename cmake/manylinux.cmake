# A toolchain file: Debian's gcc, against the older glibc in CMAKE_SYSROOT. It needs
# CMAKE_SYSTEM_PROCESSOR too.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_SYSTEM_PROCESSOR)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-gcc)

# gcc would look in the folders of its own glibc first.
set(CMAKE_C_FLAGS_INIT "-isystem ${CMAKE_SYSROOT}/usr/include -B${CMAKE_SYSROOT}/usr/lib64")
