#!/usr/bin/env bash
# Run the physical validation beside OpenMM, and write docs/validation.md
set -euo pipefail
source scripts/lib/peers.sh

need_peers
./dev build slotmd slotwrap slotctl engines_test standin

# OpenMM's runs are the slower half, and are kept until this folder is removed.
openmm=build/validation/openmm
if [[ ! -f $openmm/version ]]; then
    echo "OpenMM: water"
    OPENMM_CPU_THREADS=1 python scripts/validation/openmm_water.py $openmm
fi
MPLBACKEND=svg python scripts/validation/validate.py build/validation/slotmd $openmm
