# shellcheck shell=bash
# The programs that slotmd is measured against.
source scripts/lib/conda.sh

# need_peers: puts a Python with OpenMM, and GROMACS's gmx, first on PATH. Debian's builds of both are older and
# slower, so they come from conda-forge. SLOTMD_PEERS names an environment that already holds them.
need_peers() {
    local folder=${SLOTMD_PEERS:-$conda_cache/peers}
    need_conda_packages "$folder" gmx gromacs openmm numpy scipy matplotlib-base python=3.12
    PATH=$folder/bin:$PATH
}

# need_cuda_gromacs: prints the prefix of GROMACS's CUDA build. The override lets conda install it without a GPU.
need_cuda_gromacs() {
    local prefix=$conda_cache/gromacs-cuda
    CONDA_OVERRIDE_CUDA=13.0 need_conda_packages "$prefix" gmx 'gromacs=2026.3=nompi_cuda*' >&2 || return
    echo "$prefix"
}
