#!/usr/bin/env bash
# Build the programs into build/bin; name a preset (windows, debug, asan, tsan) first, or CMake targets to build only those
set -euo pipefail
source scripts/lib/toolchain.sh
source scripts/lib/cuda.sh

# The system's g++ is nvcc's host compiler, and brings the C library's headers.
packages=(
    g++ ninja-build pkg-config python3 catch2
    libfmt-dev libcli11-dev nlohmann-json3-dev libpugixml-dev zlib1g-dev libxxhash-dev
    libminizip-dev libdeflate-dev
    libboost-dev libboost-context-dev libfftw3-dev
    libhwy-dev librandom123-dev libyaml-cpp-dev
)
need_packages "${packages[@]}"
need_toolchain
need_cuda_compiler

preset=default
if [[ ${1:-} =~ ^(windows|debug|asan|tsan)$ ]]; then
    preset=$1
    shift
fi
if [[ $preset == windows ]]; then
    source scripts/lib/windows.sh
    build_windows "$@"
else
    configure_preset "$preset"
    build_preset "$preset" "$@"
fi
