"""Checks of whole `slotmd run` simulations: energy drift, resumption after SIGKILL, and volume."""

import csv
import filecmp
import re
import signal
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from cases import Case
from context import Context
from machine import BIN, Machine, read_if_present, require
from workload import DRIFT_STEP_PS, STEP_PS, fit_drift, write_run_file

RUN_COMMAND = (BIN / "slotmd", "run", "input", "--device", 0)
MAX_DRIFT = 0.03  # kT/ns for each degree of freedom
RESULT_FILES = ("output.csv", "output.xtc", "output.coor", "output.vel", "output.xsc")
# Each kill follows a fraction of the output rows by a delay in seconds, so that it can fall inside a write or between
# two. Progress, unlike elapsed time, does not depend on the GPU's speed.
KILL_POINTS = ((0.1, 0), (0.3, 0.003), (0.5, 0.017), (0.65, 0.06))


def create_run_directory(machine: Machine, case: Case, row_count: int, row_period: int, **settings: object) -> Path:
    directory = machine.create_directory("run")
    write_run_file(
        directory / "input", case.directory, run=row_count * row_period, trajectoryperiod=row_period, **settings
    )
    return directory


def read_column(directory: Path, name: str) -> list[float]:
    with (directory / "output.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file)]


def count_rows(directory: Path) -> int:
    return read_if_present(directory / "output.csv").count("\n") - 1


def count_degrees_of_freedom(case: Case) -> int:
    reference = case.read_reference()
    return int(
        3 * (reference["particles"] - reference["virtual_sites"]) - reference["settings"]["constraint_count"] - 3
    )


def check_drift(context: Context, cases: Sequence[Case]) -> Iterator[str]:
    """Runs one cell of each case for 1 ns at constant energy, with the topology's own masses."""
    machine = context.machine
    row_count, row_period = (10, 5) if machine.has_fake_driver else (100, 5000)
    failed_systems = []
    for case in [case.resolve(machine) for case in cases if case.directory.is_dir()]:
        settings = {"timestep": 1000 * DRIFT_STEP_PS, "hydrogenmass": "off", "thermostat": "off"}
        directory = create_run_directory(machine, case, row_count, row_period, **settings)
        machine.run_command(RUN_COMMAND, 120, directory)
        times, energies = read_column(directory, "time_ps"), read_column(directory, "total_kj_mol")
        fit = fit_drift(times, energies, count_degrees_of_freedom(case))
        drift, error = fit["drift_kt_per_ns_per_dof"], fit["drift_standard_error"]
        yield f"{case.system}: {drift:+.4f} ± {error:.4f} kT/ns/dof over {times[-1]:g} ps"
        if not (abs(drift) <= MAX_DRIFT or machine.has_fake_driver):
            failed_systems.append(case.system)
    require(not failed_systems, f"the drift of {', '.join(failed_systems)} exceeds ±{MAX_DRIFT}")


def check_resume(context: Context, case: Case) -> Iterator[str]:
    machine, case = context.machine, case.resolve(context.machine)
    row_count, row_period = (10, 25) if machine.has_fake_driver else (40, 750)
    expected, actual = (create_run_directory(machine, case, row_count, row_period, barostat="on") for _ in range(2))
    machine.run_command(RUN_COMMAND, 60, expected)

    # The short period also puts checkpoints between frames, where the undisturbed run had none.
    command = [*RUN_COMMAND, "--checkpoint-period", 0.02]
    log = ""
    for fraction, delay in KILL_POINTS:
        with machine.start_process(command, actual) as process:
            process.wait_until(lambda: "[ps]" in process.read_stdout(), "its first step", 60)
            process.wait_until(lambda: count_rows(actual) >= fraction * row_count, f"{fraction:.0%} of its rows", 60)
            time.sleep(delay)
            process.popen.kill()
            process.wait_for_exit(10, -signal.SIGKILL)
        log += process.read_stdout()
    log += machine.run_command(command, 60, actual)

    resumed_steps = re.findall(r"Resuming from step (\d+)", log)
    require(len(resumed_steps) == len(KILL_POINTS), f"{len(resumed_steps)} of {len(KILL_POINTS)} restarts resumed")
    yield f"killed and resumed at steps {', '.join(resumed_steps)} of {row_count * row_period}"
    different = [name for name in RESULT_FILES if not filecmp.cmp(expected / name, actual / name, shallow=False)]
    require(not different, f"{', '.join(different)} differ from those of the undisturbed run")
    yield "the table, trajectory and final state are bitwise equal"


def measure_volume(context: Context, case: Case) -> Iterator[str]:
    """Reports the second half of a run of one cell at constant pressure."""
    machine, case = context.machine, case.resolve(context.machine)
    row_count, row_period = (4, 25) if machine.has_fake_driver else (100, 500)
    directory = create_run_directory(machine, case, row_count, row_period, barostat="on")
    machine.run_command(RUN_COMMAND, 60, directory)
    volumes, temperatures = (read_column(directory, name)[row_count // 2 :] for name in ("volume_nm3", "temperature_k"))
    yield (
        f"{case.system}: mean volume {statistics.mean(volumes):.2f} nm^3, standard deviation "
        f"{statistics.stdev(volumes):.2f}, at {statistics.mean(temperatures):.1f} K, "
        f"in the second half of {row_count * row_period * STEP_PS:g} ps"
    )
