# What differs from one system to the next.

if(MSVC)
    message(FATAL_ERROR "pixhound's kernels need the vector types of GCC or Clang. Install the wheel, "
                        "link to the DLL, or build with MinGW-w64: see docs/installing.md")
endif()

if(WIN32)
    set(other_systems "linux|macos|posix")
    set(system_libraries "")
    add_compile_definitions(_FILE_OFFSET_BITS=64 _WIN32_WINNT=0x0A00)
    # GCC checks formats against an old C library that had no %zu.
    add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-format>)
    # GCC cannot align the stack for AVX here, yet some builds of it spill as if it could.
    add_compile_options($<$<C_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
    add_link_options(-static) # nothing of the compiler's is needed at run time
else()
    if(APPLE)
        set(other_systems "linux|windows")
    else()
        set(other_systems "macos|windows")
    endif()
    find_package(Threads REQUIRED)
    set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
endif()

# In a folder named os, a file whose name starts with a system's is for that system alone.
function(drop_other_systems sources)
    list(FILTER ${sources} EXCLUDE REGEX "(^|/)os/(test_)?(${other_systems})[^/]*$")
    set(${sources} ${${sources}} PARENT_SCOPE)
endfunction()
