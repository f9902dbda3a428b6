# Fetches what runs Windows programs here. Source it after toolchains.sh.

export WINEPREFIX=$ports/wine WINEDEBUG=-all
export LC_ALL=C.UTF-8 # or Wine loses letters of file names
# Microsoft's C library comes before Wine's, and Wine neither offers installs nor adds menus.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe="

make_wine_prefix() {
    wineboot --init 2>/dev/null
    wine winecfg -v win10
    wineserver --wait
    local system=drive_c/windows/system32
    [[ -f $system/bcryptprimitives.dll ]] || x86_64-w64-mingw32-gcc-win32 -shared -s \
        "$root/ports/process_prng.c" -o $system/bcryptprimitives.dll
    mkdir conda
    (cd conda && unpack_conda win-64 libopenblas ucrt)
    cp --remove-destination conda/ucrtbase.dll $system
    cp conda/Library/bin/openblas.dll $system/libopenblas.dll
    rm -r conda
}

need_wine() {
    scripts/setup windows wine clang
    fetch_once wine make_wine_prefix
    need_python win-64
}

# usage: windows_pip FOLDER [ARGUMENT]...
windows_pip() {
    "$tools/pip" install --no-compile --platform win_amd64 --python-version 3.11 --only-binary=:all: \
        --target "$@"
}

make_windows_test_packages() {
    windows_pip . "$@"
    # pyvips comes as source, and is pure Python if it finds no libvips to compile against.
    PKG_CONFIG_LIBDIR=$PWD "$tools/pip" install --no-deps --no-cache-dir --target . pyvips
}

need_windows_test_packages() {
    scripts/setup test
    # pip reads markers as this system would, so the packages for Windows alone are named here.
    fetch_once windows-packages make_windows_test_packages colorama tzdata cffi pyvips-binary \
        $(python3 scripts/requirements.py | grep -v '^pyvips')
}

# Python refuses some kinds of standard stream under Wine, but never a pipe.
windows_python() {
    true | wine "$ports/python-win-64/python.exe" "$@" 2>&1 | cat
}
