#!/bin/sh
# launch_test_program.sh EMULATOR PROGRAM ARGUMENT...: runs a Catch2 program; EMULATOR is `env` for a native one.
# A program that is not built lists one case, which fails, so that CTest can still run the other programs' cases.
if [ ! -f "$2" ] && [ "$3" = --list-cases ]; then
    printf 'NOT BUILT\t\n'
    exit 0
fi
exec "$@"
