#!/usr/bin/env bash
# Proves that each kind of package installs in a clean environment, outside the checkout, and finds
# a template. usage: check_packages.sh [wheels|sdist|git|free_threaded|release]...
# The git install takes the checkout's HEAD.
set -euo pipefail
cd "$(dirname "$0")/../.."
. ports/toolchains.sh
. ports/wine.sh

NEWEST_PYTHON=3.15
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
check=$root/tests/python/check_installed.py

# usage: install_and_run NAME PYTHON PACKAGE HAS_CUDA [VARIABLE=VALUE]...
install_and_run() {
    local folder=$work/$1
    "$2" -m venv --without-pip "$folder"
    env "${@:5}" "$tools/pip" --python "$folder/bin/python" install --no-compile --no-cache-dir "$3"
    (cd "$folder" && env "${@:5}" bin/python -I "$check" "$4")
    echo "$1: installed and ran (CUDA: $4)"
}

# The wheel for aarch64 runs under qemu, on glibc 2.28 itself.
run_on_aarch64() {
    local python=$ports/python-linux-aarch64 packages=$work/aarch64
    "$tools/pip" install --no-compile --platform manylinux_2_28_aarch64 --python-version 3.11 \
        --only-binary=:all: --no-deps --target "$packages" "$1" numpy pillow
    need_sysroot linux-aarch64
    PYTHONPATH=$packages qemu-aarch64 -L "$sysroot" -cpu neoverse-n1 "$python/bin/python3.11" -c "$2"
    echo "aarch64: installed and ran"
}

run_on_windows() {
    local packages=$work/windows
    need_wine
    need_windows_test_packages
    windows_pip "$packages" --no-deps "$1"
    PYTHONPATH="Z:$packages;Z:$ports/windows-packages" windows_python -c "$2"
    echo "windows: installed and ran"
}

check_wheels() {
    DIST=$work/dist CMAKE_ARGS="-DPIXHOUND_WERROR=ON ${CMAKE_ARGS-}" scripts/wheels
    "$tools/abi3audit" --strict "$work"/dist/*.whl
    local wheel=$work/dist/pixhound-$(version)-cp311-abi3
    # Windows and Python hold all that the extension imports.
    unzip -q "$wheel-win_amd64.whl" pixhound/_core.pyd -d "$work"
    llvm-readobj --coff-imports "$work/pixhound/_core.pyd" | sed -n 's/^ *Name: //p' >"$work/imports"
    diff <(grep -v '^api-ms-win-crt-' "$work/imports" | sort) <(printf '%s.dll\n' KERNEL32 python3)

    fetch_once python-newest unpack_conda linux-64 "python $NEWEST_PYTHON.* *_cp${NEWEST_PYTHON/./}"
    for python in python-linux-64/bin/python3.11 python-newest/bin/python$NEWEST_PYTHON; do
        install_and_run "${python##*/}" "$ports/$python" "$wheel-manylinux_2_28_x86_64.whl" yes PATH=/nowhere
    done
    local search="import pixhound as ph; assert len(ph.find('samples/screen.png', 'samples/icon.png')) == 5"
    run_on_aarch64 "$wheel-manylinux_2_28_aarch64.whl" "$search"
    run_on_windows "$wheel-win_amd64.whl" "$search"
}

# These prove the packaging, so they compile as little as they can, and share it through ccache.
from_source=(CMAKE_ARGS="-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON -DCMAKE_C_FLAGS_RELEASE=-O0"
    SKBUILD_BUILD_DIR=build TMPDIR="$work" CCACHE_BASEDIR="$work")

check_sdist() {
    "$tools/python" -m build --sdist --no-isolation --outdir "$work" >/dev/null
    install_and_run sdist python3 "$work/pixhound-$(version).tar.gz" no "${from_source[@]}"
}

check_free_threaded() {
    fetch_once python-free-threaded unpack_conda linux-64 'python 3.14.* *_cp314t'
    "$ports/python-free-threaded/bin/python3.14" -m venv --without-pip "$work/free"
    "$tools/pip" --python "$work/free/bin/python" install --no-deps . >"$work/log" 2>&1 || true
    grep "does not support free-threaded" "$work/log" >/dev/null || { cat "$work/log" && false; }
    echo "free-threaded: refused by name"
}

check_git() { install_and_run git python3 "git+file://$root" no "${from_source[@]}"; }

check_release() {
    fetch_once actionlint unpack_conda linux-64 actionlint
    "$ports/actionlint/bin/actionlint" .github/workflows/*.yml
    for platform in linux macos; do
        "$tools/cibuildwheel" --platform $platform --print-build-identifiers | grep '^cp311-'
    done
}

need_tools
(($#)) || set -- wheels sdist git free_threaded release
for kind; do "check_$kind"; done
