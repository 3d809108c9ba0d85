"""Times slotmd on the CPU beside GROMACS and OpenMM, on the physics of peers.py, and prints a table of ns/day.

A case is SYSTEM[:X,Y,Z][:npt]. SYSTEM is a folder, or a name under tests/data/systems or $SLOTMD_SYSTEMS.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workload import Result, compute_force_error, load_reference_forces, write_run_file

ROOT = Path(__file__).resolve().parents[2]
ALL_CASES = ["dhfr", "dhfr:npt", "dhfr:2,2,1", "ala2", "pep_opc_oct", "ala3_charmm"]
SIMD_OF_GROMACS = {"AVX_512": "avx512", "AVX2_256": "avx2", "AVX2_128": "avx2"}


@dataclass
class Case:
    name: str
    folder: Path
    tile: str
    barostat: bool


def find_case(text: str) -> Case | None:
    system, *options = text.split(":")
    roots = [Path(), ROOT / "tests/data/systems", Path(os.environ.get("SLOTMD_SYSTEMS", ""))]
    folder = next((root / system for root in roots if (root / system / "reference.json").is_file()), None)
    if folder is None:
        print(f"skipped {text}: no such system; SLOTMD_SYSTEMS may name a folder that holds it", file=sys.stderr)
        return None
    tile = next((option for option in options if option != "npt"), "1,1,1")
    return Case(" ".join([folder.name, *options]), folder.resolve(), tile, "npt" in options)


def json_from(*command: object, simd: str = "") -> Result:
    environment = {**os.environ, "SLOTMD_SIMD": simd}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        sys.exit(done.stderr)
    result: Result = json.loads(done.stdout)
    return result


def run_peer(peer: str, case: Case, threads: int, args: argparse.Namespace) -> Result:
    options = ["--peer", peer, "--tile", case.tile, "--threads", threads, "--seconds", args.seconds]
    options += ["--repeats", args.repeats, *(["--barostat"] if case.barostat else [])]
    return json_from(sys.executable, Path(__file__).with_name("peers.py"), case.folder, *options)


def run_slotmd(case: Case, threads: int, simd: str, args: argparse.Namespace) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        run_file, forces_file = Path(scratch, "input"), Path(scratch, "forces")
        write_run_file(run_file, case.folder, barostat="on" if case.barostat else "off")
        common = [run_file, "--cpu", "--threads", threads, "--json"]
        json_from(args.slotmd, "energy", *common, "--forces", forces_file, simd=simd)
        timed = [args.slotmd, "bench", *common, "--replicate", case.tile, "--seconds", args.seconds]
        return {
            "ns_per_day": statistics.median(json_from(*timed, simd=simd)["ns_per_day"] for _ in range(args.repeats)),
            "force_error": compute_force_error(np.loadtxt(forces_file), load_reference_forces(case.folder)),
        }


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def measure(case: Case, threads: int, with_openmm: bool, args: argparse.Namespace) -> None:
    gromacs = run_peer("gromacs", case, threads, args)
    simd = SIMD_OF_GROMACS.get(gromacs["simd"], "sse4")
    ours = run_slotmd(case, threads, simd, args)
    widest = run_slotmd(case, threads, "", args)
    openmm = f"{run_peer('openmm', case, threads, args)['ns_per_day']:.1f}" if with_openmm else ""
    print_row(
        case.name,
        gromacs["atoms"],
        threads,
        simd,
        f"{ours['ns_per_day']:.1f}",
        f"{gromacs['ns_per_day']:.1f}",
        f"{ours['ns_per_day'] / gromacs['ns_per_day']:.2f}",
        f"{widest['ns_per_day']:.1f}",
        openmm,
        f"{ours['force_error']:.1e}, {gromacs['force_error']:.1e}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="default: dhfr, or ala2 without it; OpenMM runs the first case only")
    parser.add_argument("--all", action="store_true", help=f"add {' '.join(ALL_CASES)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[2], help="%(default)s")
    parser.add_argument("--seconds", type=float, default=5, help="length of each timed run (%(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; the median is reported (%(default)s)")
    parser.add_argument("--no-openmm", action="store_true")
    parser.add_argument("--slotmd", default=ROOT / "build/bin/slotmd", help="the program to time")
    args = parser.parse_args()

    names = (ALL_CASES if args.all else []) + args.cases
    found = [find_case(name) for name in names] if names else [find_case("dhfr") or find_case("ala2")]
    cases = [case for case in found if case]
    if not cases:
        sys.exit("nothing to time")
    columns = ["Case", "Atoms", "Threads", "Vectors", "slotmd", "GROMACS", "Ratio", "slotmd, widest vectors"]
    columns += ["OpenMM", "Force error: slotmd, GROMACS"]
    print_row(*columns)
    print_row(*["---"] * len(columns))
    for case in cases:
        for threads in args.threads:
            measure(case, threads, case is cases[0] and not args.no_openmm, args)


if __name__ == "__main__":
    main()
