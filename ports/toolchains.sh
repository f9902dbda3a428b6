# Functions that fetch what the cross builds need, once, into $BUILD/ports. Source it from the root.
# Everything comes by name from Debian, PyPI and conda-forge.

root=$PWD
ports=$(realpath -m "${BUILD:-build}/ports")
tools=$ports/tools/bin
export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)}
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 PIP_ROOT_USER_ACTION=ignore

# usage: fetch_once NAME COMMAND...   The command fills the working folder, $ports/NAME. It runs again
# if it failed before, or its words or its function have changed.
fetch_once() {
    local folder=$ports/$1 recipe
    shift
    recipe="$* $(declare -f "$1" || true)"
    [[ -f $folder/.recipe && $(<"$folder/.recipe") == "$recipe" ]] && return
    echo "Fetching ${folder##*/}"
    rm -rf "$folder"
    mkdir -p "$folder"
    (cd "$folder" && "$@")
    echo "$recipe" >"$folder/.recipe"
}

make_tools() {
    python3 -m venv .
    bin/pip install --no-compile --upgrade pip 'py-rattler==0.30.*' 'scikit-build-core>=0.10' \
        abi3audit auditwheel build cibuildwheel
}

need_tools() {
    scripts/setup wheels
    fetch_once tools make_tools
}

# usage: unpack_conda PLATFORM SPEC...
unpack_conda() { "$tools/python" "$root/ports/unpack_conda.py" . "$@"; }

# Unpacks the upstream sources of Debian's packages, leaving the system's own lists as they are.
unpack_debian_sources() {
    mkdir -p apt/lists/partial
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
        sort -u >apt/sources.list
    local package apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/apt/sources.list"
        -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt"
        -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update || true
    (cd apt && "${apt[@]}" source --download-only "$@")
    for package; do
        mkdir "$package"
        tar -xf "apt/$package"_*.orig.tar.?z -C "$package" --strip-components=1
    done
    rm -r apt
}

# The kernels compile without a GPU. NVIDIA's wheels stand in for a missing toolkit.
need_nvcc() {
    command -v nvcc >/dev/null && return
    scripts/setup nvcc
    local toolkit library
    toolkit=$(echo "$PWD"/.venv/lib/python3*/site-packages/nvidia/cu13)
    for library in "$toolkit"/lib/lib{cudart,cufft}.so.*; do
        ln -sf "$library" "${library%.*}" # CMake looks for them without a version
    done
    export PATH=$toolkit/bin:$PATH
}

# Sets `kernels` to the GPU's compiled kernels, which every system shares. KERNEL_BUILD names a build
# that may have them already, and PIXHOUND_CUDA_ARCHITECTURES passes to CMake.
need_kernels() {
    local folder=${KERNEL_BUILD:-$ports/kernels}
    need_nvcc
    cmake -S . -B "$folder" --log-level=WARNING -DPIXHOUND_CUDA=ON \
        -DPIXHOUND_CUDA_ARCHITECTURES="${PIXHOUND_CUDA_ARCHITECTURES-}"
    cmake --build "$folder" --target cuda_kernels -- --quiet
    kernels=$(realpath "$folder/cuda")
}

version() { sed -n 's/^#define PXH_VERSION "\(.*\)"/\1/p' "$root/include/pixhound.h"; }

# usage: need_python PLATFORM   Python 3.11 for a platform of conda's, in $ports/python-PLATFORM.
need_python() { fetch_once "python-$1" unpack_conda "$1" python=3.11; }

# usage: need_sysroot PLATFORM   Sets `sysroot` to glibc 2.28 for linux-64 or linux-aarch64.
need_sysroot() {
    fetch_once "glibc-$1" unpack_conda "$1" "sysroot_$1=2.28"
    sysroot=$(echo "$ports/glibc-$1"/*-conda-linux-gnu/sysroot)
}

public_functions() {
    grep '^PXH_API' "$root/include/pixhound.h" | grep -o 'pxh_\w*(' | tr -d '(' | sort
}
