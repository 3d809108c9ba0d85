"""Runs slotmd beside OpenMM's finished runs, and writes docs/validation.md. Usage: validate.py WORK OPENMM_FOLDER"""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from string import Template

from analysis import Run, WaterRun
from protocol import NPT, NVE, VARIANT, VARIANTS
from sections import Sections
from slotmd_runs import engine_of, fresh, run_chain, simulate, slope_errors

LONGER = 4  # slotmd is fast enough to leave most of the statistical error to OpenMM
PEPTIDE = Path("tests/data/systems/ala2")
DCD = "trajectoryfile output.dcd\n"


def find_system(name: str) -> Path | None:
    folders = (Path(root) / name for root in ("tests/data/systems", os.environ.get("SLOTMD_SYSTEMS")) if root)
    return next((folder for folder in folders if folder.is_dir()), None)


def main(work: Path, openmm: Path) -> None:
    nve = {
        "OpenMM": WaterRun(openmm / NVE.name),
        "slotmd": WaterRun(simulate(openmm, NVE.lengthened(LONGER), work / "nve", DCD)),
    }
    npt = {
        "OpenMM": WaterRun(openmm / NPT.name),
        "slotmd": WaterRun(simulate(openmm, NPT.lengthened(LONGER), work / "npt", DCD)),
    }
    drifts: dict[str, Run] = {f"{program}, water": run for program, run in nve.items()}
    for name in ("ala2", "pep_opc_oct", "ala3_charmm", "dhfr"):
        if system := find_system(name):
            drifts[f"slotmd, {name}"] = Run(simulate(system, replace(NVE, interval=1), work / name))
    delayed = simulate(PEPTIDE, replace(NVE, interval=1), work / "delayed", "slowperiod 2")
    drifts["slotmd, ala2, slowperiod 2"] = Run(delayed)
    variants = {
        line: Run(simulate(PEPTIDE, VARIANT, work / line.split()[0], f"hydrogenmass 3.024\n{line}"))
        for line in VARIANTS
    }
    dhfr = find_system("dhfr")
    outputs = dhfr and run_chain(dhfr, work / "chain")
    slopes = slope_errors()

    sections = Sections(fresh(Path("docs/validation")))
    page = Template(Path(__file__).with_name("page.md").read_text()).substitute(
        drift=sections.drift(drifts),
        kinetic_energy=sections.kinetic_energy(npt),
        density=sections.density(npt),
        structure=sections.structure(npt),
        diffusion=sections.diffusion(nve),
        variants=sections.variants(variants),
        variant=f"{VARIANT.duration:g}",
        slopes=sections.slopes(slopes),
        chain=sections.chain(outputs) if outputs else "It was not run, since `SLOTMD_SYSTEMS` names no DHFR.",
        passed=f"{sections.checks - sections.failures} of {sections.checks}",
        processor=re.findall(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[0],
        engine=engine_of(work / "npt"),
        openmm=(openmm / "version").read_text(),
        waters=npt["OpenMM"].count,
        npt=f"{NPT.duration:g}",
        nve=f"{NVE.duration:g}",
        longer=LONGER,
    )
    Path("docs/validation.md").write_text(page)
    print(f"docs/validation.md: {sections.failures} of {sections.checks} checks failed")
    sys.exit(sections.failures > 0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
