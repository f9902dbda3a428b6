#!/usr/bin/env bash
# Cross-compiles and links the library and the Python extension for both kinds of Mac. Nothing is run.
set -euo pipefail
cd "$(dirname "$0")/../.."
. ports/toolchains.sh

# Zig's wheel holds the open-source headers of macOS, and the list of what libSystem exports.
make_sdk() {
    "$tools/pip" install --no-compile --target zig 'ziglang==0.17.*'
    mkdir -p usr/lib
    mv zig/ziglang/lib/libc/include/any-darwin-any usr/include
    sed -i /_Float16/d usr/include/math.h # which Clang 14 lacks on x86-64
    # Our linker needs arm64 to be named, and refuses the name of a newer processor.
    sed 's/arm64e-/arm64-/g; s/arm64e\.x1-/arm64e-/g' zig/ziglang/lib/libc/darwin/libSystem.tbd \
        >usr/lib/libSystem.tbd
    ln -s libSystem.tbd usr/lib/libm.tbd
    rm -r zig
}

exports() { llvm-nm --extern-only --defined-only --just-symbol-name "$1" | sort; }
unbound() { llvm-nm -m --undefined-only "$1" | awk '/dynamically looked up/ { print $3 }'; }

need_tools
scripts/setup clang
fetch_once macos-sdk make_sdk
need_python osx-arm64
for processor in arm64 x86_64; do
    build=$ports/macos-$processor
    cmake -S . -B "$build" --log-level=WARNING --no-warn-unused-cli --toolchain cmake/macos.cmake \
        -DCMAKE_OSX_ARCHITECTURES=$processor -DCMAKE_OSX_SYSROOT="$ports/macos-sdk" \
        -DCMAKE_BUILD_TYPE=None -DPIXHOUND_WERROR=ON -DPIXHOUND_CLI=OFF -DPIXHOUND_PYTHON=ON \
        -DPIXHOUND_TARGET_PYTHON="$ports/python-osx-arm64"
    cmake --build "$build" -- --quiet

    extension=$build/python/pixhound/_core.abi3.so
    llvm-objdump --macho --private-header "$extension" | grep -iE "$processor.* BUNDLE " >/dev/null
    diff <(exports "$build/libpixhound.dylib") <(public_functions | sed 's/^/_/')
    diff <(exports "$extension") <(echo _PyInit__core)
    # The linker lets an extension leave any name for later, so a missing one would go unnoticed.
    diff <(unbound "$extension" | grep -vE '^__?Py') /dev/null
    echo "macOS $processor: linked"
done
