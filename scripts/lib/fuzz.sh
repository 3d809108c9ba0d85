# shellcheck shell=bash
# libFuzzer targets, built under ASan and UBSan in build/fuzz.
source scripts/lib/toolchain.sh

# build_fuzzer TARGET
build_fuzzer() {
    need_packages clang-22 libclang-rt-22-dev
    ./dev build platform # for the packages that it installs
    need_toolchain
    # Clang would otherwise take the system's libstdc++, which may be too old.
    configure_preset fuzz -DCMAKE_CXX_FLAGS="--gcc-install-dir=$(dirname "$(c++ -print-libgcc-file-name)")"
    build_preset fuzz "$1"
}

# run_fuzzer NAME COMMAND...: its log and its findings go to build/fuzz/NAME*.
run_fuzzer() {
    local name=$1
    shift
    if ! "$@" -timeout=20 -malloc_limit_mb=256 -artifact_prefix="build/fuzz/$name-" 2>"build/fuzz/$name.log"; then
        tail -n 60 "build/fuzz/$name.log"
        return 1
    fi
    echo "$name: $(tail -n 1 "build/fuzz/$name.log")"
}
