# What differs from one system to the next.

if(MSVC)
    message(FATAL_ERROR "pixhound's kernels need the vector types of GCC or Clang. Install the wheel, "
                        "link to the DLL, or build with MinGW-w64: see docs/installing.md")
endif()

if(WIN32)
    set(other_systems "linux|macos|posix")
    set(system_libraries "")
    set(read_only_section .rdata)
    add_compile_definitions(_FILE_OFFSET_BITS=64 _WIN32_WINNT=0x0A00)
    add_link_options(-static) # nothing of the compiler's is needed at run time
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        # GCC checks formats against an old C library that had no %zu. It cannot align the stack
        # for AVX here, yet some builds of it spill as if it could.
        add_compile_options(-Wno-format -Wa,-muse-unaligned-vector-move)
        # The Universal C Runtime has no sincos, into which GCC would join these.
        add_compile_options(-fno-builtin-sin -fno-builtin-sinf)
        set(math ${PROJECT_BINARY_DIR}/ucrt-math.lib)
        execute_process(COMMAND ${CMAKE_DLLTOOL} -d ${CMAKE_CURRENT_LIST_DIR}/ucrt-math.def -l ${math}
                        WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
        set(system_libraries $<BUILD_INTERFACE:${math}>)
    endif()
else()
    if(APPLE)
        set(other_systems "linux|windows")
    else()
        set(other_systems "macos|windows")
    endif()
    find_package(Threads REQUIRED)
    set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
    set(read_only_section .rodata)
endif()

# Apple's compiler builds for CMAKE_OSX_ARCHITECTURES, whatever the processor is.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES ";")
    message(FATAL_ERROR "Each architecture has its own kernels: build arm64 and x86_64 apart")
elseif(APPLE AND CMAKE_OSX_ARCHITECTURES)
    set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    message(FATAL_ERROR "pixhound needs a 64-bit system")
endif()

# In a folder named os, a file or test whose name starts with a system's is for that system alone.
function(drop_other_systems list)
    list(FILTER ${list} EXCLUDE REGEX "(^|/)os/(test_)?(${other_systems})[^/]*$")
    set(${list} ${${list}} PARENT_SCOPE)
endfunction()

# A shared library or module exports the functions named, and nothing else.
function(export_only target)
    set(file ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
    if(WIN32)
        list(JOIN ARGN "\n" names)
        file(CONFIGURE OUTPUT ${file}.def CONTENT "EXPORTS\n${names}\n")
        target_sources(${target} PRIVATE ${file}.def)
    elseif(APPLE)
        list(JOIN ARGN "\n_" names)
        file(CONFIGURE OUTPUT ${file} CONTENT "_${names}\n")
        target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${file})
        set_target_properties(${target} PROPERTIES LINK_DEPENDS ${file})
    else()
        file(CONFIGURE OUTPUT ${file} CONTENT "{ global: ${ARGN}; local: *; };\n")
        # The pool's threads outlive dlclose.
        target_link_options(${target} PRIVATE LINKER:--version-script=${file} LINKER:-z,nodelete)
        set_target_properties(${target} PROPERTIES LINK_DEPENDS ${file})
    endif()
endfunction()
