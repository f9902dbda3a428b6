#!/usr/bin/env bash
# Cross-builds the DLL, the program and the wheel for Windows, and tests them under Wine.
set -euo pipefail
cd "$(dirname "$0")/../.."
. ports/toolchains.sh
. ports/wine.sh

export DIST=$ports/dist CMAKE_ARGS=-DPIXHOUND_WERROR=ON
work=$ports/windows-test
rm -rf "$work" "$DIST"
mkdir -p "$work"
scripts/windows-zip -DPIXHOUND_TESTS=ON -DPIXHOUND_WERROR=ON
scripts/wheels windows x86_64
need_wine
need_windows_test_packages
trap 'wineserver --kill || true' EXIT
wineserver --persistent
wineboot 2>/dev/null # its services would otherwise keep the first test's output open

echo "The C tests"
PIXHOUND_TEST_EFFORT=${PIXHOUND_TEST_EFFORT:-0.05} WINEPATH=$ports/windows/bin \
    ctest --test-dir "$ports/windows-build" --output-on-failure --no-tests=error --timeout 300 \
    --parallel "$CMAKE_BUILD_PARALLEL_LEVEL"

echo "The DLL, from a program with Microsoft's ABI and linker options"
unzip -q "$DIST"/*.zip -d "$work"
package=$(echo "$work"/pixhound-*)
diff <(llvm-readobj --coff-exports "$package/bin/pixhound.dll" | sed -n 's/^ *Name: //p' | sort) \
    <(public_functions)
clang --driver-mode=cl -nologo -W4 -WX -GS- -Zl -Xclang -ffreestanding -I"$package/include" -c \
    -Fo"$work/user.obj" tests/ports/msvc_user.c
lld-link -entry:run -subsystem:console -opt:ref -out:"$package/bin/user.exe" "$work/user.obj" \
    "$package/lib/pixhound.lib"
wine "$package/bin/user.exe"

echo "Ctrl-C in a terminal"
.venv/bin/python tests/ports/interrupt.py "$package/bin/pixhound.exe"

echo "The wheel, and the same scores as on Linux"
windows_pip "$work/windows" --no-deps "$DIST"/*win_amd64.whl
"$tools/pip" install --no-deps --target "$work/linux" "$DIST"/*manylinux*x86_64.whl
PYTHONPATH=$work/linux .venv/bin/python tests/ports/sample_scores.py >"$work/scores"
export PYTHONPATH="Z:$work/windows;Z:$ports/windows-packages" PIXHOUND=Z:$package/bin/pixhound.exe
windows_python tests/ports/sample_scores.py | tr -d '\r' | diff - "$work/scores"
# A Dask cluster's sockets hang under Wine.
windows_python -m pytest -q -p no:cacheprovider tests/python tests/ports -k 'not worker' \
    -o faulthandler_timeout=300 -o faulthandler_exit_on_timeout=true
