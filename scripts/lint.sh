#!/usr/bin/env bash
# Check format and lint, on all files or the named ones; --fix reformats first
set -euo pipefail
source scripts/lib/toolchain.sh

tools=build/lint-tools
need_python_packages $tools ruff==0.6.9 mypy==1.11.2 numpy
# One release of clang-format, because each lays code out a little differently.
format=clang-format-19
need_packages git shellcheck $format clang-tidy-22

fix=false
if [[ ${1:-} == --fix ]]; then
    fix=true
    shift
fi
files=$(git ls-files --cached --others --exclude-standard -- "$@")

# on PATTERN COMMAND...: runs the command on the files whose names match.
on() {
    local pattern=$1
    shift
    { grep -E "$pattern" <<<"$files" || true; } | xargs --no-run-if-empty --delimiter '\n' "$@"
}

cxx='\.(c|cpp|h|cu|cuh)$'
if $fix; then
    on "$cxx" $format -i
    on '\.py$' $tools/bin/ruff format --quiet
fi
on "$cxx" $format --dry-run --Werror
on '\.sh$|^dev$|^\.ci/run$' shellcheck --external-sources
on '\.py$' $tools/bin/ruff format --check --quiet
on '\.py$' $tools/bin/ruff check --quiet
files=$(grep -v '^tests/' <<<"$files" || true) on '\.py$' $tools/bin/mypy --strict --ignore-missing-imports

# Sources that the build compiles; clang-tidy reaches headers and kernels through them.
# The compiler's warnings are the build's to give, and clang has some about GCC's library, hence -w.
# run_clang_tidy BUILD_DIRECTORY PATTERN ARGUMENT...
run_clang_tidy() {
    local database=$1/compile_commands.json compiler include_options
    compiler=$(sed -n '/"command":/ { s/^ *"command": "\([^ ]*++\) .*/\1/p; T; q }' "$database")
    mapfile -t include_options < <(get_clang_include_options "$compiler")
    files=$(sed -n "s|^ *\"file\": \"$PWD/\(.*\)\",\?\$|\1|p" "$database" | sort -u | grep -Fxf <(echo "$files") || true) \
        on "$2" --max-procs "$job_count" --max-args 1 clang-tidy-22 -p "$1" --quiet --extra-arg=-w \
        "${include_options[@]/#/--extra-arg-before=}" "${@:3}" 2> >(grep -v 'warnings\? generated' >&2)
}
./dev build embedded_files
run_clang_tidy build .
for_windows='_windows(_test)?\.c(pp)?$'
if grep -Eq "$for_windows" <<<"$files"; then
    [[ -f build/windows/compile_commands.json ]] || ./dev build windows platform
    run_clang_tidy build/windows "$for_windows" --extra-arg=-fno-integrated-as # or clang refuses the assembler's option
fi
echo "lint: clean"
