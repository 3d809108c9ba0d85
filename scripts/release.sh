#!/usr/bin/env bash
# Write portable archives to build/release: linux, windows; by default both
set -euo pipefail
source scripts/lib/toolchain.sh

version=$(sed -n 's/^project(slotwrap VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
out=$PWD/build/release work=$PWD/build/release-work
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# CUDA 13 has dropped cards that volunteers still use.
cuda=$conda_cache/cuda-12.9
need_conda_packages "$cuda" nvcc cuda-version=12.9 cuda-nvcc-tools cuda-nvcc-impl cuda-nvcc-dev_linux-64

# stage SYSTEM: builds and installs the preset release-SYSTEM, and sets `name` to that of the new directory in $work.
stage() {
    name=slotwrap-$version-$1-x86_64
    build_preset "release-$1"
    rm -rf "${work:?}/$name"
    cmake --install "build/release-$1" --strip --prefix "$work/$name" >/dev/null
    find "$work/$name" -exec touch --date="@$SOURCE_DATE_EPOCH" {} +
}

require_portable() {
    local needs
    needs=$(readelf --wide --dynamic --version-info "$1"/bin/* |
        grep -oE 'R(UN)?PATH.*|Shared library: .*|(GLIBC|GLIBCXX|CXXABI)_[0-9A-Z_.]+' | sort -u)
    if grep -Ev '\[(libc|libm|libdl|librt|libpthread|ld-linux-x86-64)\.so|^GLIBC_2\.(1?[0-9]|2[0-8])(\.|$)' <<<"$needs"; then
        echo "release: the programs must need nothing but glibc 2.28, and they need the above" >&2
        return 1
    fi
    "$1/bin/slotmd" --version | grep 'sm_50 .* sm_120 compute_'
}

release_linux() {
    stage linux
    require_portable "$work/$name"
    tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
    cpack --preset release-linux -B "$work" >/dev/null
    mv "$work"/*.deb "$out"
}

release_windows() {
    source scripts/lib/windows.sh
    need_windows_toolchain
    need_packages mingw-w64-common # for the licence of mingw-w64's runtime
    build_preset release-linux md_cuda_fatbin
    configure_preset release-windows -DSLOTMD_NVCC="$cuda/bin/nvcc" \
        -DSLOTMD_SHARED_FATBIN="$PWD/build/release-linux/kernels/cuda/kernels.fatbin"
    stage windows
    (cd "$work" && cmake -E tar cf "$out/$name.zip" --format=zip "$name")
}

(($#)) || set -- linux windows
for system; do
    [[ $system == linux || $system == windows ]] || { echo "usage: ./dev release [linux] [windows]" >&2 && exit 2; }
done
./dev build platform # for the packages that it installs
rm -rf "$out"
mkdir -p "$out" "$work"
need_toolchain
need_conda_gcc
PATH=$PATH:$gcc_prefix/bin
configure_preset release-linux -DSLOTMD_NVCC="$cuda/bin/nvcc"
for system; do "release_$system"; done
(cd "$out" && sha256sum slotwrap* | tee SHA256SUMS)
