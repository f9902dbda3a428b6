#!/usr/bin/env bash
# Proves that each kind of package installs in a clean environment, outside the checkout, and finds
# a template. usage: check_packages.sh [sdist|wheel|git]...
#
# The wheel is built from the sdist, with CUDA if nvcc is here. For the other two, CMake finds no
# CUDA toolkit. The git install takes the checkout's HEAD.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
[ $# -gt 0 ] || set -- wheel sdist git

without_nvcc() {
    CMAKE_ARGS="${CMAKE_ARGS:-} -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON" "$@"
}

build() {
    [ -d builder ] || { "$python" -m venv builder && builder/bin/pip install build; }
    builder/bin/python -m build --outdir dist "$@" >build.log 2>&1 || { cat build.log && false; }
}

for kind in "$@"; do
    "$python" -m venv "$kind"
    has_cuda=no
    case $kind in
    wheel)
        build "$root"
        "$kind/bin/pip" install --no-compile dist/pixhound-*-cp311-abi3-*.whl
        if command -v nvcc >/dev/null; then has_cuda=yes; fi
        ;;
    sdist)
        [ -d dist ] || build --sdist "$root"
        without_nvcc "$kind/bin/pip" install --no-compile dist/pixhound-*.tar.gz
        ;;
    git) without_nvcc "$kind/bin/pip" install --no-compile "git+file://$root" ;;
    *) echo "unknown kind of package: $kind" >&2 && exit 2 ;;
    esac
    "$kind/bin/python" -I "$root/tests/python/check_installed.py" "$has_cuda"
    echo "$kind: installed and ran (CUDA: $has_cuda)"
done
