"""Holds `slotmd energy`, at its default settings, to the accuracy gate: gate_test.py SLOTMD [FOLDER...]

Takes every system in the folders through each of its formats. With none, it takes the project's own systems and those
in $SLOTMD_SYSTEMS. The CUDA kernels run on the stand-in driver that was built with SLOTMD.
"""

import gzip
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

BONDED = "bond angle urey_bradley torsion_proper torsion_improper_periodic improper_harmonic cmap".split()
SKIP_EXIT_CODE = 77


def run_files(folder: Path, reference: dict) -> dict[str, str]:
    files, settings = reference["files"], reference["settings"]

    def naming(**keys: str) -> str:
        return "".join(f'{keyword} "{folder / files[key]}"\n' for keyword, key in keys.items() if key in files)

    found = {"xml": naming(system="system_xml", coordinates="state_xml")}
    if "topology" in files:
        start = settings["lj_switch_start"]
        found[files["topology"].split(".")[1]] = (
            naming(structure="topology", parameters="parameters", coordinates="coordinates")
            + f"cutoff {10 * settings['cutoff']:g}\ndispersioncorrection {settings['dispersion_correction']}\n"
            + (f"switchdistance {10 * start:g}\n" if start else "switching off\n")
        )
    return found


def errors(slotmd: Path, engine: str, run_file: str, folder: Path, expected: dict[str, float]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "input").write_text(run_file)
        command = [slotmd, "energy", "input", *engine.split(), "--threads", "1", "--json", "--forces", "forces"]
        energies = json.loads(subprocess.check_output(command, cwd=scratch))["energies"]
        forces = [float(word) for word in (Path(scratch) / "forces").read_text().split()]
    with gzip.open(folder / "forces.txt.gz", "rt") as rows:
        right = [float(word) for row in rows if not row.startswith("#") for word in row.split()]
    off = {term: abs((energies[term] - value) / expected["total"]) for term, value in expected.items()}
    return {
        "force": math.dist(forces, right) / math.hypot(*right),
        "total": off["total"],
        "lj": off["lj"],
        "bonded": max(off[term] for term in BONDED),
    }


def main() -> int:
    slotmd = Path(sys.argv[1]).resolve()
    roots = sys.argv[2:] or [Path(__file__).parents[2] / "data" / "systems", os.environ.get("SLOTMD_SYSTEMS")]
    folders = {
        path.parent.name: path.parent.resolve()
        for root in roots
        if root
        for path in Path(root).glob("*/reference.json")
    }
    skips = [] if "dhfr" in folders or sys.argv[2:] else ["the gate on dhfr, which needs SLOTMD_SYSTEMS"]
    engines = ["--reference", "--cpu"]
    if "sm_" in subprocess.check_output([slotmd, "--version"], text=True):
        engines.append("--device 0")
        os.environ.update(LD_LIBRARY_PATH=str(slotmd.parents[1] / "standin"), STANDIN_GPUS="RTX 3080:86")
    else:
        skips.append("the gate on CUDA, which was not built")
    misses = 0
    for name, folder in sorted(folders.items()):
        reference = json.loads((folder / "reference.json").read_text())
        gate = {"force": 8e-4 if name == "dhfr" else 1.5e-3, "total": 3e-4, "lj": 3e-4, "bonded": 1e-5}
        for kind, run_file in run_files(folder, reference).items():
            for engine in engines:
                try:
                    found = errors(slotmd, engine, run_file, folder, reference["energies"])
                except subprocess.CalledProcessError:
                    found = dict.fromkeys(gate, math.nan)
                missed = [key for key, limit in gate.items() if not found[key] <= limit]
                misses += len(missed)
                figures = "  ".join(f"{key} {value:.1e}" for key, value in found.items())
                print(f"{name:18} {kind:7} {engine:12} {figures}", *(f"MISSED {key}" for key in missed), flush=True)
    for reason in skips:
        print("SKIPPED:", reason)
    if misses or not folders:
        return 1
    return SKIP_EXIT_CODE if skips else 0


if __name__ == "__main__":
    sys.exit(main())
