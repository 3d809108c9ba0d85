# shellcheck shell=bash
# Packs the peers as relocatable archives, without conda's CUDA libraries: the target's toolkit matches its driver.

# stage_openmm PREFIX DIRECTORY: without the application layer and its force fields.
stage_openmm() {
    if [[ ! -f $1/lib/plugins/libOpenMMCUDA.so ]]; then
        echo "The OpenMM in $1 has no CUDA platform" >&2
        return 1
    fi
    tar --create --directory "$1" --dereference --exclude={app,__pycache__} \
        lib/libOpenMM{,Amoeba,Drude,RPMD}.so lib/plugins/libOpenMM{CUDA,CPU,PME}.so lib/lib{stdc++.so.6,gcc_s.so.1} \
        lib/python3.12/site-packages/openmm | tar --extract --directory "$2"
    strip "$2"/lib/lib{stdc++.so.6,gcc_s.so.1}
}

# stage_gromacs PREFIX DIRECTORY: the AVX2 build only.
stage_gromacs() {
    mkdir -p "$2"/{bin,lib,share/gromacs/top}
    cp "$1/bin.AVX2_256/gmx" "$2/bin"
    cp "$1"/lib.AVX2_256/lib{gromacs.so.11,muparser.so.2} "$1"/lib/lib{fftw3f.so.3,gomp.so.1,stdc++.so.6,gcc_s.so.1} "$2/lib"
    cp "$1"/share/gromacs/top/*.dat "$2/share/gromacs/top"
    # GROMACS imports symbols whose version is the soname.
    cc -std=c23 -O2 -Wall -Wextra -shared -fPIC -Wl,-soname,libcufft.so.11,--default-symver \
        scripts/gpu/cufft_forwarder.c -ldl -o "$2/lib/libcufft.so.11"
    strip "$2"/{bin,lib}/*
}

# pack_peer NAME PREFIX OUTPUT_DIRECTORY: writes NAME.tar.xz. Compression takes a minute, so the archive is cached.
pack_peer() {
    local name=$1 prefix=$2 cache=${XDG_CACHE_HOME:-$HOME/.cache}/slotwrap/gpu-archives hash staging
    hash=$({ ls "$prefix/conda-meta" && declare -f "stage_$name" && cat scripts/gpu/cufft_forwarder.c; } | sha256sum)
    local archive=$cache/$name-${hash:0:16}.tar.xz
    if [[ ! -f $archive ]]; then
        echo "Compressing $name, once"
        mkdir -p "$cache"
        staging=$(mktemp --directory "$cache/staging.XXXXXX")
        mkdir "$staging/$name"
        "stage_$name" "$prefix" "$staging/$name"
        tar --create --directory "$staging" "$name" | xz -3 >"$staging/archive"
        mv "$staging/archive" "$archive"
        rm -r "$staging"
    fi
    cp "$archive" "$3/$name.tar.xz"
}
