#!/usr/bin/env bash
# Installs a finished build, moves the result, and uses every part of it. usage: check.sh BUILD
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --prefix "$work/first" >/dev/null
cp -r "$root/tests/install" "$work/user"
cd "$work"
mv first prefix
libraries=$(dirname "$(find "$PWD/prefix" -name libpixhound.a)")

readelf -d "$libraries/libpixhound.so" | grep -F 'soname: [libpixhound.so.1]' >/dev/null
# The shared library exports what the header declares, and nothing else.
diff <(nm -D --defined-only --format=just-symbols "$libraries/libpixhound.so" | sort) \
    <(grep '^PXH_API' prefix/include/pixhound.h | grep -o 'pxh_\w*(' | tr -d '(' | sort)

cmake -S user -B build -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
cmake --build build
build/user_c
build/user_cpp
build/user_opencv

export PKG_CONFIG_PATH=$libraries/pkgconfig
cc -std=c11 user/user.c $(pkg-config --cflags --libs pixhound) -o shared_c
c++ user/user.cpp $(pkg-config --cflags --libs pixhound) -o shared_cpp
LD_LIBRARY_PATH=$libraries ./shared_c
LD_LIBRARY_PATH=$libraries ./shared_cpp
rm "$libraries"/libpixhound.so*
cc user/user.c $(pkg-config --static --cflags --libs pixhound) -o static_c
./static_c

prefix/bin/pixhound find "$root/samples/icon.png" "$root/samples/screen.png" --quiet
warnings=$(groff -man -ww -z prefix/share/man/man1/pixhound.1 2>&1)
[[ -z $warnings ]] || { echo "$warnings" >&2 && exit 1; }
"$root/tests/install/check_cuda_choice.sh"
echo "The installed libraries, program and man page work."
