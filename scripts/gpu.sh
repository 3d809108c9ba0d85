#!/usr/bin/env bash
# Pack build/gpu, which checks and times slotmd on a machine with a GPU; --rehearse also runs it on the fake driver
set -euo pipefail
source scripts/lib/toolchain.sh
source scripts/lib/peers.sh
source scripts/gpu/pack_peers.sh

if [[ ${1:---rehearse} != --rehearse ]]; then
    echo "usage: ./dev gpu [--rehearse [CHECK_ARGUMENT...]]" >&2
    exit 2
fi

bundle=build/gpu
max_megabytes=57

pack_programs() {
    mkdir -p $bundle/{bin,lib}
    cp build/bin/{slotmd,slotwrap} build/tests/bin/{cuda_test,engines_test,cuda_probe} $bundle/bin
    strip $bundle/bin/*
    # The test programs' RPATH names the fake driver, which would take precedence over the real one.
    patchelf --remove-rpath $bundle/bin/*
    # Every library but the C library's own and NVIDIA's.
    ldd $bundle/bin/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|mvec|dl|rt|pthread|cuda|cufft)\.so/ { print $3 }' | sort -u |
        xargs cp --dereference --no-preserve=mode --target-directory $bundle/lib
    strip $bundle/lib/*
    cp build/tests/bin/*.fatbin $bundle/bin
    # Four of the programs embed the same kernels, which a solid archive stores once.
    XZ_OPT=--lzma2=preset=1,dict=32MiB tar --create --xz --remove-files --file $bundle/bin.tar.xz --directory $bundle bin
}

# Links to CUPTI by its soname; the library itself comes from the target's toolkit.
pack_tracer() {
    need_python_packages build/cupti nvidia-cuda-{cupti==13.0.85,runtime==13.0.96,crt==13.0.88}
    local toolkit=(build/cupti/lib/python*/site-packages/nvidia/cu13)
    cc -std=c23 -O2 -Wall -Wextra -shared -fPIC -Wl,-z,nodelete -isystem "${toolkit[0]}/include" \
        scripts/gpu/kernel_tracer.c -L "${toolkit[0]}/lib" -l:libcupti.so.13 -o $bundle/lib/libkernel_tracer.so
}

# Each system gets the run files that ./dev bench uses.
pack_systems() {
    local directory
    mkdir -p $bundle/systems
    for directory in tests/data/systems/* "${SLOTMD_SYSTEMS:-tests/data/systems}"/{dhfr,ala3_charmm}; do
        if [[ -f $directory/system.xml.gz ]]; then cp --recursive --no-preserve=mode "$directory" $bundle/systems; fi
    done
    [[ -d $bundle/systems/dhfr ]] || echo "SLOTMD_SYSTEMS has no dhfr: tiles of ala2 replace it"
    PYTHONPATH=scripts/bench python -B - $bundle/systems/* <<'END'
import pathlib, sys, workload
for directory in sys.argv[1:]:
    for name, barostat in ("nvt", "off"), ("npt", "on"):
        workload.write_run_file(pathlib.Path(directory, name), pathlib.Path(), barostat=barostat)
END
}

need_packages binutils patchelf xz-utils
./dev build slotmd slotwrap cuda_test engines_test cuda_probe standin
if build/bin/slotmd --version | grep -q 'CUDA kernels: none'; then
    echo "slotmd was built without CUDA" >&2
    exit 1
fi
./dev build kernel_variants
need_toolchain
rm -rf $bundle
pack_programs
pack_tracer
gromacs_prefix=$(need_cuda_gromacs)
pack_peer gromacs "$gromacs_prefix" $bundle
need_peers
pack_peer openmm "$(python -c 'import sys; print(sys.prefix)')" $bundle
pack_systems
cp scripts/gpu/bundle/*.py scripts/bench/{workload,model,peers,openmm_peer,gromacs_{peer,runner,topology}}.py $bundle

megabytes=$(du --summarize --block-size=1MB $bundle | cut -f 1)
if ((megabytes > max_megabytes)); then
    echo "$bundle is $megabytes MB, over the limit of $max_megabytes MB" >&2
    exit 1
fi
echo "$bundle, $megabytes MB: copy it to a machine with a GPU and run python3 check.py there"

if (($#)); then
    shift
    LD_LIBRARY_PATH=$PWD/build/standin python -B $bundle/check.py --logs build/gpu-rehearsal "$@"
fi
