#!/usr/bin/env bash
# programs_test.sh TEST WINDOWS_BIN LINUX_BIN: the finished programs, run from outside wine.
set -euo pipefail
windows=$2 linux=$3
sample=$(realpath "$windows/../share/slotwrap/samples/slotmd")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/Zoë's 分子 runs"
cd "$scratch/Zoë's 分子 runs"

imports() {
    for program in slotwrap slotctl slotmd; do
        x86_64-w64-mingw32-objdump -p "$windows/$program.exe" | awk '/DLL Name:/ { print tolower($3) }' |
            grep -v '^api-ms-win-crt-' | diff <(echo kernel32.dll) -
    done
    diff <("$linux/slotmd" --version) <(wine "$windows/slotmd.exe" --version)
}

# leg FOLDER STEPS PROGRAM...
leg() {
    mkdir -p "$1"
    printf '%s\n' 'parmfile ../system.prmtop.gz' 'coordinates ../system.rst7.gz' 'thermostat on' 'seed 1' \
        'trajectoryperiod 20' "run $2" >"$1/入力"
    (cd "$1" && "${@:3}" run 入力 --cpu --threads 2)
}

# Systems round differently, and over 60 steps that stays far below a step's own change of energy.
checkpoints() {
    cp "$sample"/*.gz .
    leg straight 60 "$linux/slotmd"
    leg mixed 20 "$linux/slotmd"
    leg mixed 40 wine "$windows/slotmd.exe" 2>&1 | grep -i 'resum.* 20'
    leg mixed 60 "$linux/slotmd" 2>&1 | grep -i 'resum.* 40'
    paste -d, straight/output.csv mixed/output.csv | awk -F, '
        { print }
        NR == 1 { for (i = NF / 2; i > 0; --i) if ($i == "total_kj_mol") column = i; next }
        $1 != $(1 + NF / 2) || ($column - $(column + NF / 2)) ^ 2 > 1 { wrong = 1 }
        END { exit wrong || !column || NR < 4 }'
}

slotctl() {
    wine "$windows/slotctl.exe" init slotmd app
    wine "$windows/slotctl.exe" check app
    wine "$windows/slotctl.exe" pack app --app md --version 1.00 --platform windows_x86_64 --out packed
    cmp "$windows/slotwrap.exe" packed/apps/md/1.00/windows_x86_64/slotwrap*.exe
    wine "$windows/slotctl.exe" try app --cpu
}

"$1"
