"""Runs slotmd's half of the validation. Every run starts afresh, in its own folder."""

import gzip
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from protocol import TEMPERATURE, Stage

BUILD = Path("build").resolve()
RUN = (str(BUILD / "bin/slotmd"), "run", "--threads", "1")
CHAIN = Path(__file__).with_name("dhfr_job")
CHAIN_STAGES = ("minimise", "equilibrate", "produce")

# Back end, then term, then stride in nm.
SlopeErrors = dict[str, dict[str, dict[float, float]]]


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def simulate(system: Path, stage: Stage, folder: Path, more: str = "") -> Path:
    """`system` holds OpenMM's system.xml and state.xml, which may be gzipped."""
    print(f"slotmd: {folder.name}", flush=True)
    coupling = f"thermostat on\nthermostattemperature {TEMPERATURE}\nthermostatdamping 1\nbarostat on\n"
    (fresh(folder) / "input").write_text(
        f'system "{next(system.resolve().glob("system.xml*"))}"\n'
        f'coordinates "{next(system.resolve().glob("state.xml*"))}"\n'
        f"hydrogenmass off\ntimestep {1000 * stage.timestep:g}\nseed 1\n{coupling if stage.coupled else ''}"
        f"trajectoryperiod {stage.period}\nrun {stage.steps}\n{more}"
    )
    if "slowperiod" in more:
        begin_on_standin(folder)
    with (folder / "log").open("w") as log:
        subprocess.run([*RUN, "input", "--cpu"], cwd=folder, stdout=log, check=True)
    if "slowperiod" in more and "at every step" in (folder / "log").read_text():
        raise RuntimeError(f"the mesh was not delayed in {folder}")
    return folder


def begin_on_standin(folder: Path) -> None:
    """Only a run that begins on a GPU delays the mesh. It keeps that method when the CPU resumes it."""
    (folder / "begin").write_text((folder / "input").read_text() + "\nrun 0\n")
    standin = {"LD_LIBRARY_PATH": str(BUILD / "standin"), "STANDIN_GPUS": "RTX 3080:86"}
    subprocess.run([*RUN, "begin", "--device", "0"], cwd=folder, env=standin, stdout=subprocess.DEVNULL, check=True)


def engine_of(folder: Path) -> str:
    """As the run's log describes it."""
    return str(re.findall(r" atoms on (.*); seed", (folder / "log").read_text())[0])


def slope_errors() -> SlopeErrors:
    printed = subprocess.check_output([BUILD / "tests/bin/engines_test", "[slopes]"], text=True)
    errors: SlopeErrors = defaultdict(lambda: defaultdict(dict))
    for backend, term, stride, error in re.findall(r"^slope (\S+) (\S+) (\S+) (\S+)$", printed, re.MULTILINE):
        errors[backend][term][float(stride)] = float(error)
    return errors


def run_chain(dhfr: Path, folder: Path) -> Path:
    """Runs dhfr_job under slotwrap, with a quit and a kill on the way. Returns the folder of its outputs."""
    print("slotwrap: DHFR", flush=True)
    app = shutil.copytree(CHAIN, fresh(folder) / "app")
    shutil.copy(BUILD / "bin/slotmd", app)
    for name in ("system.prmtop", "system.rst7"):
        (app / "sample" / name).write_bytes(gzip.decompress((dhfr / f"{name}.gz").read_bytes()))
    disturbances = [f"--do={step}" for step in ("30%", "quit", "restart", "75%", "kill", "restart")]
    command = [BUILD / "bin/slotctl", "try", app, "--cpu", "--quiet", "--out", folder / "out", *disturbances]
    subprocess.run(list(map(str, command)), check=True)
    return folder / "out"
