# The reader of image files that the command line and Python share. It is no part of the installed
# library, and needs nothing to build: libvips is loaded at run time.
file(GLOB_RECURSE reader_sources CONFIGURE_DEPENDS *.c)
add_library(pixhound_files STATIC EXCLUDE_FROM_ALL ${reader_sources})
target_link_libraries(pixhound_files PUBLIC pixhound_static pixhound_internal)
