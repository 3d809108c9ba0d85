# shellcheck shell=bash
# Installs packages from conda-forge, in a cache that checkouts share.
source scripts/lib/packages.sh

conda_cache=${XDG_CACHE_HOME:-$HOME/.cache}/slotwrap

# need_conda_packages PREFIX PROGRAM PACKAGE...: creates an environment, unless PREFIX/bin/PROGRAM exists.
need_conda_packages() {
    local prefix=$1 program=$2 installer
    shift 2
    [[ -x $prefix/bin/$program ]] && return 0
    echo "Installing $* from conda-forge" >&2
    if installer=$(command -v micromamba || command -v mamba || command -v conda); then
        "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
    else
        need_python_packages "$conda_cache/rattler" py-rattler==0.28.0
        "$conda_cache/rattler/bin/python" scripts/lib/conda_install.py "$prefix" "$@"
    fi
}
