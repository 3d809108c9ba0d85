#!/usr/bin/env bash
# Build reference systems, such as the membrane, with AmberTools and OpenMM: FOLDER NAME...
set -euo pipefail
source scripts/lib/peers.sh

export AMBERHOME=${AMBERHOME:-$conda_cache/ambertools}
need_conda_packages "$AMBERHOME" tleap ambertools
PATH=$AMBERHOME/bin:$PATH
need_peers
OPENMM_CPU_THREADS=1 python tests/data/systems/make_systems.py "$@"
