# FindPython learnt of the stable ABI only in CMake 3.26, so the module is put together here.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
add_library(pixhound_python MODULE ${extension_sources})
target_compile_definitions(pixhound_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(pixhound_python PRIVATE pixhound_files Python::Module)
# Keeps the library's symbols apart from those of another copy in the same process.
target_link_options(pixhound_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/pixhound)
set_target_properties(pixhound_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
    install(TARGETS pixhound_python LIBRARY DESTINATION pixhound COMPONENT python)
    return()
endif()

# Links to the sources make build/python importable, and show edits at once.
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS pixhound/*.py pixhound/*.pyi pixhound/py.typed)
foreach(module ${modules})
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
