# shellcheck shell=bash
# Cross-builds for Windows with mingw-w64, and tests under wine.
source scripts/lib/toolchain.sh
source scripts/lib/boinc.sh

windows=build/windows

# Puts the cross compiler on PATH, and builds the libraries from the same releases as the Linux build's.
need_windows_toolchain() {
    local mingw=$conda_cache/mingw work=build/windows-libraries recipe=cmake/windows/libraries
    need_conda_packages "$mingw" x86_64-w64-mingw32-g++ 'gxx_impl_win-64>=15'
    PATH=$mingw/bin:$PATH
    cmp --silent $recipe/CMakeLists.txt $work/built-from && return 0
    need_packages dpkg-dev
    echo "Building the libraries for Windows, once"
    rm -rf $work $windows build/release-windows
    get_sources $work/sources "$(own_release_sources)" libdeflate pugixml yaml-cpp zlib >/dev/null
    cmake -S $recipe -B $work/build -G Ninja --toolchain "$PWD/cmake/windows/toolchain.cmake" --log-level WARNING \
        -DSOURCES="$PWD/$work/sources" --install-prefix "$PWD/$work"
    cmake --build $work/build --parallel "$job_count" --target install
    rm -rf $work/sources $work/build
    cp $recipe/CMakeLists.txt $work/built-from
}

# build_windows [TARGET...]: by default, the three programs.
build_windows() {
    need_windows_toolchain
    configure_preset default
    local fatbin=''
    # GPU code is the same for both systems, so it is compiled once.
    if grep -q md_cuda_fatbin build/build.ninja; then
        build_preset default md_cuda_fatbin
        fatbin=$PWD/build/kernels/cuda/kernels.fatbin
    fi
    configure_preset windows "-DSLOTMD_SHARED_FATBIN=$fatbin" "-D$(grep ^SLOTMD_CUDA_ARCHITECTURES: build/CMakeCache.txt)"
    (($#)) || set -- slotwrap slotctl slotmd
    build_preset windows "$@"
}

build_boinc_for_windows() {
    local tree=$boinc_cache/boinc-windows-ucrt
    need_packages make xz-utils
    download_boinc_source
    mkdir -p "$tree"
    tar -xf "$boinc_cache"/apt/boinc_*.orig.tar.* -C "$tree" --strip-components=1 --wildcards --no-wildcards-match-slash \
        '*/'{api,lib,zip,samples/wrapper,version.h.in}
    # In place of what ./configure would write.
    sed -E 's/@[A-Z_]+@/8/' "$tree/version.h.in" >"$tree/version.h"
    echo '#define SVN_VERSION "8"' >"$tree/svn_version.h"
    printf '#define %s 1\n' HAVE_{STRDUP,_STRDUP,DECL__FPRESET,DECL___CPUID} >"$tree/config.h"
    make -C "$tree/lib" -f Makefile.mingw wrapper MINGW=x86_64-w64-mingw32 CC=x86_64-w64-mingw32-gcc \
        CXX='x86_64-w64-mingw32-g++ -static' OPTFLAGS='-O0 -w'
}

# Prints the folder that holds the stock wrapper.exe, and client.exe, our small client on BOINC's own library.
need_boinc_for_windows() {
    local tree=$boinc_cache/boinc-windows-ucrt source=tests/windows/programs/boinc_client.cpp
    [[ -f $tree/lib/wrapper.exe ]] || logged boinc-windows-ucrt build_boinc_for_windows || return
    [[ $tree/lib/client.exe -nt $source ]] || x86_64-w64-mingw32-g++ -static -isystem "$tree" -isystem "$tree/lib" \
        $source "$tree/lib/libboinc.a" -lpsapi -o "$tree/lib/client.exe" || return
    echo "$tree/lib"
}

# Debian's wine has no preloader. A heap that is placed at random can cover an address that Windows programs need,
# and the process would then fail to start.
with_fixed_addresses() { setarch --addr-no-randomize "$@"; }

# Starts wine in a prefix of its own, until this script ends.
start_wine() {
    need_packages wine wine64
    export WINEPREFIX=$PWD/$windows/wine WINEDEBUG=-all LC_ALL=C.UTF-8
    # Wine starts its debugger at a crash, whatever the error mode and the job say; Windows would not.
    export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;opencl=n'
    unset DISPLAY WAYLAND_DISPLAY
    mkdir -p "$WINEPREFIX"
    trap 'wineserver --kill' EXIT
    {
        with_fixed_addresses wine reg add 'HKCU\Software\Wine\Drivers' /v Graphics /d null /f # windows with no screen
        wineserver --wait # that counts from the next start
        wineserver --persistent
        with_fixed_addresses wineboot
    } >$windows/wine.log 2>&1
}

# test_windows [--boinc] [CTEST_ARGUMENT...]
test_windows() {
    ./dev build slotmd
    build_windows all
    if [[ ${1:-} == --boinc ]]; then
        SLOTWRAP_WINDOWS_BOINC=$(need_boinc_for_windows)
        export SLOTWRAP_WINDOWS_BOINC
        shift
    fi
    start_wine
    # Drivers are loaded from nowhere else.
    cp $windows/standin/*.dll "$WINEPREFIX/drive_c/windows/system32"
    cp $windows/standin/opencl/OpenCL.dll "$WINEPREFIX/drive_c/windows/system32/opencl.dll"
    with_fixed_addresses ctest --preset windows --parallel "$((job_count + 1))" "$@"
}
