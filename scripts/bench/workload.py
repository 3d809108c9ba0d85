"""The simulation settings and accuracy measures that all benchmarked programs share. Does not need OpenMM."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Result = dict[str, Any]

TEMPERATURE = 300.0
KT = 0.00831446261815324 * TEMPERATURE
STEP_PS = 0.004
DRIFT_STEP_PS = 0.002
DRIFT_STRIDE = 100
BAROSTAT_STRIDE = 25
# The line that `peers.py --wait` prints once only the timed runs remain.
READY_LINE = "ready"


def write_run_file(path: Path, system_directory: Path, **overrides: object) -> Path:
    """Writes slotmd's run file for the benchmark settings, with `overrides` as further keywords. Returns `path`."""
    settings = {
        "system": f'"{system_directory}/system.xml.gz"',
        "coordinates": f'"{system_directory}/state.xml.gz"',
        "timestep": 1000 * STEP_PS,
        "hydrogenmass": 3.024,
        "thermostat": "on",
        "thermostatdamping": 1,
        "barostat": "off",
        "seed": 1,
        "run": 1_000_000_000,
        **overrides,
    }
    path.write_text("".join(f"{keyword} {value}\n" for keyword, value in settings.items()))
    return path


def load_reference_forces(system_directory: Path) -> NDArray[np.float64]:
    return np.loadtxt(system_directory / "forces.txt.gz")


def compute_force_error(actual: NDArray[np.float64], expected: NDArray[np.float64]) -> float:
    """Returns the relative RMS error."""
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def convert_to_steps(seconds: float, ns_per_day: float, multiple: int) -> int:
    """Returns the positive multiple of `multiple` steps whose wall time at `ns_per_day` is nearest to `seconds`."""
    return multiple * max(1, round(seconds * ns_per_day / 86.4 / STEP_PS / multiple))


def fit_drift(times_ps: Sequence[float], energies: Sequence[float], degrees_of_freedom: int) -> Result:
    """Fits total energies (kJ/mol) after the first tenth. The slope is in kT/ns/dof; its error comes from quarters."""
    start = len(times_ps) // 10
    t, e = np.array(times_ps[start:]) / 1000, np.array(energies[start:]) / KT / degrees_of_freedom
    slopes = [np.polyfit(a, b, 1)[0] for a, b in zip(np.array_split(t, 4), np.array_split(e, 4))]
    return {
        "drift_kt_per_ns_per_dof": float(np.polyfit(t, e, 1)[0]),
        "drift_standard_error": statistics.stdev(slopes) / 2,
        "drift_ps": times_ps[-1],
    }
