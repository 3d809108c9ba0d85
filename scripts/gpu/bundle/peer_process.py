"""Runs peers.py on the packed OpenMM and GROMACS, with its preparation separate from its timed runs."""

import json
import sys
import tarfile
import threading
from collections.abc import Mapping
from pathlib import Path

from cases import Case
from machine import BUNDLE, CORE_COUNT, Command, Machine, Process, StepFailed, find_cuda_library
from workload import READY_LINE, Result

PEERS = ("openmm", "gromacs")
PREPARATION_TIMEOUT = 150
# GROMACS's default mesh spacing of 0.12 nm suits a cutoff of 0.9 nm; longer cutoffs keep that accuracy.
MESH_SPACING_PER_CUTOFF = 0.12 / 0.9
# GPU-resident GROMACS uses threads mainly for the pair search, which gains little from more.
MAX_GROMACS_THREADS = 16

extraction_locks = {peer: threading.Lock() for peer in PEERS}


def extract_peer(machine: Machine, peer: str) -> Path:
    """Returns the peer's prefix."""
    prefix = machine.scratch_directory / peer
    with extraction_locks[peer]:
        if not prefix.exists():
            with tarfile.open(BUNDLE / f"{peer}.tar.xz", "r|xz") as archive:
                archive.extractall(machine.scratch_directory, filter="data")
    return prefix


def get_gromacs_thread_count() -> int:
    return min(CORE_COUNT, MAX_GROMACS_THREADS)


def make_gromacs_options(machine: Machine, case: Case) -> Command:
    spacing = round(MESH_SPACING_PER_CUTOFF * case.read_reference()["settings"]["cutoff"], 6)
    options = ["--gmx", extract_peer(machine, "gromacs") / "bin/gmx", "--fourier-spacing", spacing]
    if machine.has_fake_driver:
        return [*options, "--threads", 1, "--nstlist", 10, 20, "--pme-scales", 1.1]
    return [*options, "--threads", get_gromacs_thread_count(), "--mdrun-args=-pin on"]


def start_peer(
    machine: Machine, peer: str, case: Case, seconds: float, options: Command = (), environment: Mapping[str, str] = {}
) -> Process:
    """Starts the peer's preparation. `seconds` is the length of its timed run."""
    command: list[object] = [sys.executable, BUNDLE / "peers.py", case.directory, "--peer", peer, "--tile", case.tile]
    command += ["--platform", "CPU" if machine.has_fake_driver else "CUDA", "--seconds", seconds, "--repeats", 1]
    command += ["--wait", *(["--barostat"] if case.barostat else [])]
    command += make_gromacs_options(machine, case) if peer == "gromacs" else ["--threads", 1]
    # Both peers' inputs are read through OpenMM. Its libraries, and gmx's, are found through their RPATH.
    library_directory = extract_peer(machine, "openmm") / "lib"
    toolkit_libraries = filter(None, map(find_cuda_library, ("libnvrtc.so.13", "libcupti.so.13")))
    defaults = {
        "PYTHONPATH": str(library_directory / "python3.12/site-packages"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OPENMM_PLUGIN_DIR": str(library_directory / "plugins"),
        "LD_LIBRARY_PATH": ":".join(
            [machine.get_library_path(library_directory), *(str(file.parent) for file in toolkit_libraries)]
        ),
    }
    return machine.start_process([*command, *options], environment={**defaults, **environment})


def wait_for_preparation(process: Process) -> None:
    try:
        process.wait_until(lambda: READY_LINE in process.read_stdout().split("\n"), "it was ready", PREPARATION_TIMEOUT)
    except StepFailed:
        process.close()  # after a timeout it would disturb the timed runs
        raise


def run_timed_section(process: Process, timeout: float) -> Result:
    with process:
        process.send_line()
        process.wait_for_exit(timeout)
    result: Result = json.loads(process.read_stdout().splitlines()[-1])
    return result
