#!/usr/bin/env bash
# Build, then run the tests; name "linux", "windows" or "sanitizers" for one part. Other arguments go to ctest
set -euo pipefail
source scripts/lib/toolchain.sh

# list_skips BUILD_DIRECTORY: prints the reasons, which CTest's summary omits.
list_skips() { grep -h 'SKIPPED: ' "$1/Testing/Temporary/LastTest.log" | sort -u || true; }

# test_sanitized PRESET PROGRAM...: omits the cases tagged [slow].
test_sanitized() {
    ./dev build "$@"
    ctest --preset "$1" --parallel "$job_count" --tests-regex "^($(IFS='|' && echo "${*:2}")):" \
        --label-exclude '^slow$' "${ctest_arguments[@]}"
}

need_packages g++
need_toolchain
ctest_arguments=("${@:2}")
case ${1:-} in
    linux)
        need_boinc_client
        need_python_packages build/test-tools mdtraj
        ./dev build
        # Many tests wait on child processes more than they compute.
        ctest --preset default --parallel "$((job_count + 2))" "${ctest_arguments[@]}"
        list_skips build
        ;;
    windows)
        source scripts/lib/windows.sh
        test_windows "${ctest_arguments[@]}"
        list_skips build/windows
        ;;
    sanitizers)
        test_sanitized asan formats_test platform_test team_test
        test_sanitized tsan team_test
        ;;
    *)
        # A filter may select tests in only one part.
        (($# == 0)) || set -- --no-tests=ignore "$@"
        ./dev test linux "$@"
        # Wine runs 64-bit Windows programs only on their own processor.
        if [[ $(uname -m) == x86_64 ]]; then ./dev test windows "$@"; else echo "SKIPPED: Windows, which needs x86-64"; fi
        ;;
esac
