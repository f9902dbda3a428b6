#!/usr/bin/env bash
# Checks when configuring takes in the GPU back end. It builds nothing, and needs nvcc.
set -euo pipefail
command -v nvcc >/dev/null || { echo "No nvcc: the choice of back end is not checked." && exit; }
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# usage: expect with|without|error WORDS [CMAKE OPTION]...
expect() {
    local wanted=$1 words=$2 outcome=without
    shift 2
    rm -rf "$work/build"
    if ! cmake -S "$root" -B "$work/build" -DPIXHOUND_CLI=OFF "$@" >"$work/log" 2>&1; then
        outcome=error
    elif grep -q PXI_HAVE_CUDA "$work/build/compile_commands.json"; then
        outcome=with
    fi
    [[ $outcome == "$wanted" ]] && grep -q "$words" "$work/log" && return
    echo "Configuring with '$*' gave '$outcome', and should give '$wanted' and say '$words':" >&2
    cat "$work/log" >&2
    exit 1
}

if [[ ! -e /dev/nvidiactl && ! -e /proc/driver/nvidia && ! -e /dev/dxg ]]; then
    expect without "no NVIDIA card"
fi
CUDAHOSTCXX=/bin/false expect without CUDAHOSTCXX -DPIXHOUND_CUDA_ARCHITECTURES=80
CUDAHOSTCXX=/bin/false expect error CUDAHOSTCXX -DPIXHOUND_CUDA=ON
CUDAHOSTCXX=$(command -v g++) expect with done -DPIXHOUND_CUDA_ARCHITECTURES=80
grep -rq -e "-ccbin=$(command -v g++)" "$work/build"
