#!/usr/bin/env python3
"""Time OpenMM and GROMACS on the same physics and measure their force errors.

    peers.py FOLDER --threads 2                       both peers on the CPU
    peers.py FOLDER --peer openmm --platform CUDA --tile 2,2,1
    peers.py FOLDER --measure drift --drift-ps 200

Physics: PME, the cutoff and LJ switch in the system's reference.json, bonds to
hydrogen constrained, rigid water, repartitioned hydrogen mass (not in water),
4 fs, 300 K, and constant volume unless --barostat.
OpenMM uses LangevinMiddle at 1/ps.  GROMACS uses
leap-frog with v-rescale, since its Langevin integrator is slower and has no GPU
version.  Both are fed from system.xml.gz, so the force field cannot differ.
On a GPU, GROMACS runs GPU-resident with CUDA graphs, and couples the pressure at
its own default interval.

Prints one JSON line per peer.  Needs numpy and openmm, and gmx for GROMACS.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import openmm as mm
from gromacs_peer import run_gromacs
from gromacs_runner import GromacsError
from model import Model
from openmm_peer import run_openmm
from workload import READY_LINE, STEP_PS


def tile_counts(text: str) -> list[int]:
    counts = [int(v) for v in text.split(",")]
    if len(counts) not in (1, 3) or min(counts) < 1:
        raise argparse.ArgumentTypeError("give n or nx,ny,nz, each 1 or more")
    return counts * (3 // len(counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("system", type=Path, help="a folder laid out like those in tests/data/systems")
    add("--peer", choices=("openmm", "gromacs", "both"), default="both")
    add(
        "--measure",
        choices=("speed", "error", "drift"),
        default="speed",
        help="ns/day, force error alone, or NVE drift at 2 fs with the shipped masses; all report the force error",
    )
    add(
        "--platform",
        choices=("CPU", "CUDA", "OpenCL"),
        default="CPU",
        help="anything but CPU sends GROMACS to whichever GPU backend it was built for",
    )
    add("--tile", type=tile_counts, default=[1, 1, 1], metavar="N|NX,NY,NZ")
    add("--barostat", action="store_true", help="1 bar, with the volume moved every 25 steps")
    add("--threads", type=int, default=os.cpu_count())
    add("--seconds", type=float, default=20, help="length of each timed run (%(default)s)")
    add("--repeats", type=int, default=3, help="timed runs; the median is reported (%(default)s)")
    add("--wait", action="store_true", help=f"print '{READY_LINE}' and read a line before each peer's timed runs")
    add("--hydrogen-mass", type=float, default=3.024, help="(%(default)s)")
    add("--drift-ps", type=float, default=200, help="(%(default)s)")
    add = parser.add_argument_group("OpenMM").add_argument
    add("--precision", choices=("mixed", "single"), default="mixed", help="GPU platforms only (%(default)s)")
    add("--ewald-tol", type=float, default=5e-4, help="(%(default)s)")
    add = parser.add_argument_group("GROMACS").add_argument
    add("--gmx", default="gmx", help="the executable (default: gmx on PATH)")
    add("--ewald-rtol", type=float, default=1e-5, help="(%(default)s)")
    add("--fourier-spacing", type=float, default=0.12, help="nm (%(default)s)")
    add("--buffer-tolerance", type=float, default=0.005, help="kJ/mol/ps per atom (%(default)s)")
    add("--nstlist", type=int, nargs="+", help="values to try, fastest wins; 0 is mdrun's own choice")
    add(
        "--pme-scales",
        type=float,
        nargs="*",
        help="factors to try on both the Coulomb cutoff and the mesh spacing, as mdrun's PME tuning would "
        "(on a GPU 1.1 1.3, on the CPU none)",
    )
    add("--other-threads", type=int, nargs="*", default=[], help="thread counts to try after --threads")
    add("--mdrun-args", default="", help="for example --mdrun-args='-pin on'")
    add("--keep", type=Path, help="write GROMACS's files to this folder and leave them there")
    args = parser.parse_args()
    if min(args.threads, args.repeats, args.seconds) <= 0 or args.drift_ps < 4:
        parser.error("--threads, --repeats and --seconds must be positive, and --drift-ps at least 4")

    folder = args.system
    if not (folder / "reference.json").is_file():
        parser.error(f"{folder} has no reference.json")
    model = Model(folder, args.tile)
    common = {"system": folder.name, "tile": args.tile, "atoms": len(model.x), "cutoff": model.settings["cutoff"]}
    if args.measure == "speed":
        common.update(step_fs=STEP_PS * 1000, hydrogen_mass=args.hydrogen_mass)

    def wait_for_start() -> None:
        if args.wait:
            print(READY_LINE, flush=True)
            if not sys.stdin.readline():
                sys.exit("standard input was closed before the timed runs")

    if args.peer != "gromacs":
        try:
            print(json.dumps({"peer": "openmm", **common, **run_openmm(model, args, wait_for_start)}), flush=True)
        except mm.OpenMMException as error:
            failures = (text for text in mm.Platform.getPluginLoadFailures() if args.platform in text)
            sys.exit("\n".join([f"OpenMM: {error}", *failures]))
    if args.peer != "openmm":
        with tempfile.TemporaryDirectory() as scratch:
            work = args.keep or Path(scratch)
            work.mkdir(parents=True, exist_ok=True)
            try:
                result = run_gromacs(model, args, work, wait_for_start)
            except GromacsError as error:
                sys.exit(f"GROMACS: {error}")
            print(json.dumps({"peer": "gromacs", **common, **result}), flush=True)


if __name__ == "__main__":
    main()
