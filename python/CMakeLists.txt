# FindPython learnt of the stable ABI only in CMake 3.26, so the module is put together here.
set(PIXHOUND_TARGET_PYTHON "" CACHE PATH "In a cross build, a Python 3.11 of the other system")
if(PIXHOUND_TARGET_PYTHON)
    find_path(python_headers Python.h PATHS ${PIXHOUND_TARGET_PYTHON}/include NO_CACHE REQUIRED
              PATH_SUFFIXES python3.11 NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
else()
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
    execute_process(RESULT_VARIABLE is_free_threaded COMMAND ${Python_EXECUTABLE} -c
        "import sys, sysconfig; sys.exit(sysconfig.get_config_var('Py_GIL_DISABLED'))")
    if(is_free_threaded)
        message(FATAL_ERROR "pixhound does not support free-threaded Python. Use a standard build: "
                            "pixhound releases the GIL, so threads search side by side there too.")
    endif()
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
    list(GET Python_INCLUDE_DIRS 0 python_headers)
endif()

file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
add_library(pixhound_python MODULE ${extension_sources})
target_compile_definitions(pixhound_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(pixhound_python SYSTEM PRIVATE ${python_headers} ${Python_INCLUDE_DIRS})
target_link_libraries(pixhound_python PRIVATE pixhound_files)
# Keeps the library's symbols apart from those of another copy in the same process.
export_only(pixhound_python PyInit__core)
set(package ${CMAKE_CURRENT_BINARY_DIR}/pixhound)
set_target_properties(pixhound_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})
if(WIN32)
    set_target_properties(pixhound_python PROPERTIES SUFFIX .pyd)
    target_compile_definitions(pixhound_python PRIVATE MS_WIN64=) # pyconfig.h sets it for MSVC alone
    target_link_libraries(pixhound_python PRIVATE ${python_headers}/../libs/python3.lib)
elseif(APPLE)
    target_link_options(pixhound_python PRIVATE LINKER:-undefined,dynamic_lookup)
endif()

if(SKBUILD)
    install(TARGETS pixhound_python LIBRARY DESTINATION pixhound COMPONENT python)
    return()
endif()

# Links to the sources make build/python importable, and show edits at once.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS pixhound/*.py pixhound/*.pyi pixhound/py.typed)
foreach(module ${modules})
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC COPY_ON_ERROR)
endforeach()
