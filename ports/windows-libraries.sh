# Fetches the libraries that the command line and the C tests need on Windows, into $ports/windows.
# Source it after toolchains.sh.

# usage: describe_library NAME VERSION LIBRARY [INCLUDE FOLDER]...
describe_library() {
    local name=$1 version=$2 library=$3
    shift 3
    printf 'Name: %s\nDescription: For Windows\nVersion: %s\nLibs: -L%s -l%s\nCflags: %s\n' \
        "$name" "$version" "$PWD/lib" "$library" "${*/#/-I$PWD/}" >"lib/pkgconfig/$name.pc"
}

# usage: build_library SOURCE [CMAKE OPTION]...
build_library() {
    cmake -S "$1" -B "$1/build" --toolchain "$root/cmake/windows.cmake" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_INSTALL_PREFIX="$PWD" "${@:2}" >"$1/log" 2>&1 &&
        cmake --build "$1/build" --target install >>"$1/log" || { cat "$1/log" && false; }
}

make_windows_libraries() {
    mkdir -p bin include lib/pkgconfig conda licenses

    # libvips's own build holds GLib and every codec in one DLL, and comes with no headers. Debian's
    # serve, since the ABI of both is stable.
    "$tools/pip" install --no-deps --platform win_amd64 --only-binary=:all: -t vips pyvips-binary
    cp vips/libvips-42*.dll bin/libvips-42.dll
    cp -r vips/*.dist-info/licenses licenses/libvips
    { echo EXPORTS && llvm-readobj --coff-exports bin/libvips-42.dll | sed -n 's/ *Name: //p'; } >vips.def
    llvm-dlltool -m i386:x86-64 -d vips.def -D libvips-42.dll -l lib/vips.lib
    cp -r /usr/include/{vips,glib-2.0/*} include
    sed -E -f "$root/ports/glibconfig.sed" \
        "$(pkg-config --variable=libdir glib-2.0)/glib-2.0/include/glibconfig.h" >include/glibconfig.h
    describe_library vips "$(pkg-config --modversion vips)" vips include

    (cd conda && unpack_conda win-64 cairo)
    cp conda/Library/lib/cairo.lib lib
    describe_library cairo 1 cairo conda/Library/include/cairo

    unpack_debian_sources jansson cmocka
    build_library jansson -DJANSSON_BUILD_DOCS=OFF -DJANSSON_EXAMPLES=OFF -DJANSSON_WITHOUT_TESTS=ON
    cp jansson/LICENSE licenses/jansson
    build_library cmocka -DWITH_EXAMPLES=OFF
}

need_windows_libraries() {
    scripts/setup windows
    fetch_once windows make_windows_libraries
}
