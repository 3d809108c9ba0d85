# shellcheck shell=bash
# Provides GCC 16 and CMake 4.4, from conda-forge where the system's are older, and runs CMake's presets.
source scripts/lib/conda.sh

gcc_prefix=$conda_cache/gcc-16
job_count=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# is_version_at_least MINIMUM VERSION
is_version_at_least() { printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet; }

# Installs conda-forge's GCC, with the sysroot of glibc 2.28 that releases are compiled against.
need_conda_gcc() {
    local platform=linux-64
    [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
    need_conda_packages "$gcc_prefix" "$(uname -m)-conda-linux-gnu-g++" "gxx_impl_$platform=16" "sysroot_$platform=2.28"
    # As installed, it writes its own prefix into every program's search path.
    sed -i 's/%{!static:-rpath [^}]*}//' "$gcc_prefix"/lib/gcc/*/*/specs
}

# write_compiler_wrapper PATH DRIVER: a script that runs conda-forge's compiler on this system's headers and libraries.
# The system's libstdc++ is too old, so GCC's own is linked statically; sanitizer runtimes need a search path instead.
write_compiler_wrapper() {
    local multiarch
    multiarch=$(uname -m)-linux-gnu
    install -m 755 /dev/stdin "$1" <<END
#!/bin/sh
case "\$*" in
    *-fsanitize=*) set -- "\$@" "-Wl,-rpath,$gcc_prefix/lib" ;;
    *) set -- "\$@" -static-libstdc++ -static-libgcc ;;
esac
exec "$gcc_prefix/bin/$(uname -m)-conda-linux-gnu-$2" --sysroot=/ -B/usr/lib/$multiarch "\$@"
END
}

# Puts the required versions of cc, c++, cmake, ctest and cpack first on PATH.
need_toolchain() {
    local directory=$PWD/build/toolchain
    if ! is_version_at_least 16 "$(c++ -dumpversion 2>/dev/null)"; then
        need_conda_gcc
        mkdir -p "$directory"
        write_compiler_wrapper "$directory/cc" gcc
        write_compiler_wrapper "$directory/c++" g++
        PATH=$directory:$PATH
    fi
    if ! is_version_at_least 4.4 "$(cmake --version 2>/dev/null | grep -Eo '[0-9.]+' | head -n 1)"; then
        need_conda_packages "$conda_cache/cmake-4.4" cmake cmake=4.4
        mkdir -p "$directory"
        ln -sf "$conda_cache"/cmake-4.4/bin/{cmake,ctest,cpack} "$directory"
        PATH=$directory:$PATH
    fi
}

# get_clang_include_options COMPILER: prints, one on a line, the options that make Clang use that GCC's library headers.
get_clang_include_options() {
    echo -nostdlibinc
    "$1" -xc++ -E -v /dev/null 2>&1 | sed -nE '/^#include </,/^End of search/ {
        \|/include/c\+\+| s/^ /-isystem/p
        \|/gcc/[^/]+/[^/]+/include(-fixed)?$| !s/^ /-idirafter/p
    }'
}

# configure_preset PRESET [CMAKE_ARGUMENT...]: configures once, and afresh when the arguments or the toolchain change.
configure_preset() {
    local directory=build/$1 configuration
    [[ $1 != default ]] || directory=build
    configuration="$* $(command -v cmake c++) $(c++ -dumpfullversion)"
    [[ -f $directory/build.ninja && $(cat "$directory/configuration" 2>/dev/null) == "$configuration" ]] && return 0
    cmake --fresh --preset "$@"
    echo "$configuration" >"$directory/configuration"
}

# build_preset PRESET [TARGET...]
build_preset() {
    local preset=$1
    shift
    cmake --build --preset "$preset" --parallel "$job_count" --target "${@:-all}"
}
