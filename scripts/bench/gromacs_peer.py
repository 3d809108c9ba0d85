"""Runs GROMACS on a Model, and searches for its fastest settings."""

import argparse
import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from gromacs_runner import GromacsError, GromacsRunner, MdrunOutput
from gromacs_topology import gromacs_topology
from model import Model
from workload import (
    BAROSTAT_STRIDE,
    DRIFT_STEP_PS,
    DRIFT_STRIDE,
    KT,
    STEP_PS,
    TEMPERATURE,
    Result,
    convert_to_steps,
    fit_drift,
)

# Sets the length of the first trial on a GPU, where a separate pilot run would cost seconds of start-up.
NOMINAL_GPU_ATOM_STEPS_PER_SECOND = 2e8
GPU_WARM_UP_SECONDS = 0.1
# At 4 fs the list radius for a 0.9 nm cutoff is 1.1 nm at nstlist 50, 1.4 nm at 100 and 2.2 nm at 200.
GPU_NSTLISTS = (50, 100, 150, 200)


@dataclass(frozen=True)
class Settings:
    nstlist: int  # 0 is mdrun's own choice
    pme_scale: float
    thread_count: int


def write_initial_state(model: Model, hydrogen_mass: float | None, path: Path) -> None:
    """Writes a .g96 file. Velocities are drawn here, because grompp draws none for a continuation."""
    masses = np.tile(model.masses(hydrogen_mass), model.copies)
    deviations = np.sqrt(KT / np.where(masses > 0, masses, np.inf))
    velocities = deviations[:, None] * np.random.default_rng(1).standard_normal(model.x.shape)
    box = model.box[[0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1]]
    row_format = "    1 MOL   X    %7d%15.9f%15.9f%15.9f\n"
    with path.open("w") as file:
        file.write("TITLE\npeer\nEND\n")
        for block, vectors in ("POSITION", model.x), ("VELOCITY", velocities):
            file.write(f"{block}\n")
            rows = zip(itertools.cycle(range(1, 10**7)), *vectors.T.tolist())
            file.writelines(row_format % row for row in rows)
            file.write("END\n")
        file.write(f"BOX\n{'%15.9f' * 9 % tuple(box)}\nEND\n")


def make_parameters(model: Model, args: argparse.Namespace) -> Result:
    cutoff, switch = model.settings["cutoff"], model.settings["lj_switch_start"]
    parameters = {
        "integrator": "md",
        "dt": STEP_PS,
        "coulombtype": "PME",
        "rcoulomb": cutoff,
        "rvdw": cutoff,
        "ewald-rtol": args.ewald_rtol,
        "fourierspacing": args.fourier_spacing,
        "pme-order": 4,
        "vdw-modifier": "Potential-switch" if switch else "Potential-shift",
        "rvdw-switch": switch or 0,
        "DispCorr": ("EnerPres" if args.barostat else "Ener") if model.settings["dispersion_correction"] else "no",
        "verlet-buffer-tolerance": args.buffer_tolerance,
        "tcoupl": "v-rescale",
        "tc-grps": "System",
        "tau-t": 2.0,
        "ref-t": TEMPERATURE,
        "nsttcouple": 100,
        "continuation": "yes",  # step 0 then has the reference coordinates, and its forces give the force error
        "nstcalcenergy": 1000,
        "nstcomm": 1000,
        "nstenergy": 0,
        "nstlog": 0,
    }
    if args.barostat:
        parameters |= {
            "pcoupl": "C-rescale",
            # On a GPU each coupling step copies the state to the host and discards the graph. -1 is grompp's default.
            "nstpcouple": BAROSTAT_STRIDE if args.platform == "CPU" else -1,
            "tau-p": 5,
            "ref-p": 1,
            "compressibility": 4.5e-5,
        }
    return parameters


def find_fft_size(minimum: float) -> int:
    """Returns the smallest multiple of 4 from `minimum` up whose prime factors are at most 7."""
    return next(size for size in itertools.count(4 * math.ceil(minimum / 4), 4) if pow(2 * 3 * 5 * 7, size, size) == 0)


def scale_pme(model: Model, parameters: Result, scale: float) -> Result:
    """Coarsens the mesh by at most `scale` and, as mdrun's tuning does, keeps the ratio of rcoulomb to the spacing."""
    if scale == 1:
        return parameters
    edges, spacing = np.linalg.norm(model.box, axis=1), parameters["fourierspacing"]
    sizes = [find_fft_size(edge / (scale * spacing)) for edge in edges]
    rcoulomb = parameters["rcoulomb"] * max(1, max(edges / sizes) / spacing)
    return {**parameters, "rcoulomb": rcoulomb, **{f"fourier-n{axis}": size for axis, size in zip("xyz", sizes)}}


class SettingsSearch:
    """A coordinate search over mdrun's settings, with one short timed run for each candidate."""

    def __init__(self, runner: GromacsRunner, first: Settings, trial_seconds: float) -> None:
        self.runner = runner
        self.trial_seconds = trial_seconds
        self.best = first
        self.trials: dict[Settings, float] = {}
        if runner.is_gpu:
            self.ns_per_day = NOMINAL_GPU_ATOM_STEPS_PER_SECOND / runner.atom_count * STEP_PS * 86.4
        else:
            self.ns_per_day = self.time_steps(replace(first, nstlist=0), 100, 100).get_ns_per_day()

    def time_steps(self, settings: Settings, warm_up_steps: int, timed_steps: int) -> MdrunOutput:
        flags = ["-nsteps", warm_up_steps + timed_steps, "-resetstep", warm_up_steps, "-nstlist", settings.nstlist]
        return self.runner.run_mdrun(get_run_name(settings.pme_scale), settings.thread_count, *flags)

    def count_steps(self, settings: Settings, seconds: float) -> int:
        """Returns whole list periods, so that the pair search has its true weight."""
        return convert_to_steps(seconds, self.ns_per_day, (settings.nstlist or 100) if self.runner.is_gpu else 200)

    def time_run(self, settings: Settings, seconds: float) -> MdrunOutput:
        warm_up_steps = self.count_steps(settings, GPU_WARM_UP_SECONDS if self.runner.is_gpu else 0)
        return self.time_steps(settings, warm_up_steps, self.count_steps(settings, seconds))

    def try_candidates(self, candidates: Sequence[Settings]) -> None:
        """On a GPU, stops at the first candidate that is not the fastest so far."""
        for settings in candidates:
            try:
                self.trials[settings] = self.time_run(settings, self.trial_seconds).get_ns_per_day()
            except GromacsError as error:
                if not self.trials:
                    raise
                self.runner.notes.append(f"skipped {settings}: {error.summarize()}")
            self.best = max(self.trials, key=self.trials.__getitem__)
            self.ns_per_day = self.trials[self.best]
            if self.runner.is_gpu and self.best != settings:
                return


def get_run_name(pme_scale: float) -> str:
    return f"md{round(100 * pme_scale)}"


def preprocess_scales(model: Model, runner: GromacsRunner, parameters: Result, scales: Sequence[float]) -> list[float]:
    """Writes the .tpr files for scale 1 and for `scales`. Returns those of `scales` that grompp accepts."""
    with ThreadPoolExecutor(1 + len(scales)) as pool:
        unscaled, *futures = (
            pool.submit(runner.run_grompp, get_run_name(scale), scale_pme(model, parameters, scale))
            for scale in (1, *scales)
        )
    unscaled.result()
    accepted = []
    for scale, future in zip(scales, futures):
        try:
            future.result()
            accepted.append(scale)
        except GromacsError as error:
            runner.notes.append(f"skipped PME scale {scale}: {error.summarize()}")
    return accepted


def measure_speed(
    runner: GromacsRunner, pme_scales: Sequence[float], args: argparse.Namespace
) -> tuple[Result, MdrunOutput]:
    """Returns the result, and the output of the median run."""
    nstlists = args.nstlist or (GPU_NSTLISTS if runner.is_gpu else [0, 10, 20, 40])
    search = SettingsSearch(runner, Settings(nstlists[0], 1, args.threads), args.seconds / 4)
    if len(nstlists) > 1 or pme_scales or args.other_threads:
        search.try_candidates([replace(search.best, nstlist=nstlist) for nstlist in nstlists])
        search.try_candidates([replace(search.best, pme_scale=scale) for scale in pme_scales])
        search.try_candidates([replace(search.best, thread_count=count) for count in args.other_threads])
    runs = sorted(
        (search.time_run(search.best, args.seconds) for _ in range(args.repeats)), key=MdrunOutput.get_ns_per_day
    )
    speeds, median_run = [run.get_ns_per_day() for run in runs], runs[len(runs) // 2]
    pair_list = median_run.search_log(r"updated every\s+(\d+) steps, buffer \S+ nm, rlist (\S+) nm")
    return {
        "Threads": str(search.best.thread_count),
        "ns_per_day": statistics.median(speeds),
        "ns_per_day_runs": speeds,
        "timed_steps": search.count_steps(search.best, args.seconds),
        "nstlist": int(pair_list[1]),
        "rlist": float(pair_list[2]),
        "nstpcouple": int(median_run.get_parameter("nstpcouple")) if args.barostat else None,
        "trials": [{**asdict(settings), "ns_per_day": speed} for settings, speed in search.trials.items()],
    }, median_run


def measure_drift(
    model: Model, runner: GromacsRunner, parameters: Result, args: argparse.Namespace
) -> tuple[Result, MdrunOutput]:
    overrides = {
        "dt": DRIFT_STEP_PS,
        "nsteps": round(args.drift_ps / DRIFT_STEP_PS),
        "tcoupl": "no",
        "nstcalcenergy": DRIFT_STRIDE,
        "nstenergy": DRIFT_STRIDE,
    }
    runner.run_grompp("nve", parameters | overrides)
    output = runner.run_mdrun("nve", args.threads)
    runner.run_command(
        "energy", "-f", "nve.edr", "-o", "nve.xvg", "-xvg", "none", "-dp", standard_input="Total-Energy\n"
    )
    times, energies = np.loadtxt(runner.directory / "nve.xvg").T.tolist()
    return {"integrator": "leap-frog", **fit_drift(times, energies, model.dof)}, output


def run_gromacs(model: Model, args: argparse.Namespace, directory: Path, wait_for_start: Callable[[], None]) -> Result:
    """Calls `wait_for_start` after all preparation and before the first timed run."""
    runner = GromacsRunner(args, directory, len(model.x))
    hydrogen_mass = None if args.measure == "drift" else args.hydrogen_mass
    (directory / "topol.top").write_text(gromacs_topology(model, hydrogen_mass))
    write_initial_state(model, hydrogen_mass, directory / "start.g96")
    parameters = make_parameters(model, args)

    if args.measure == "drift":
        result, output = measure_drift(model, runner, parameters, args)
    elif args.measure == "speed":
        default_scales = [1.1, 1.3] if runner.is_gpu else []
        scales = preprocess_scales(
            model, runner, parameters, default_scales if args.pme_scales is None else args.pme_scales
        )
        wait_for_start()
        result, output = measure_speed(runner, scales, args)
    else:
        runner.run_grompp("force", parameters)
        result, output = {}, runner.run_mdrun("force", args.threads)

    return {
        "version": output.get_parameter("GROMACS version"),
        "simd": output.get_parameter("SIMD instructions"),
        "platform": "GPU" if runner.is_gpu else "CPU",
        "Threads": str(args.threads),
        "integrator": "leap-frog + v-rescale",
        "ewald_rtol": args.ewald_rtol,
        "verlet_buffer_tolerance": args.buffer_tolerance,
        **result,
        "coulomb_cutoff": float(output.get_parameter("rcoulomb")),
        "pme_order": 4,
        "pme_grid": [int(output.get_parameter(f"fourier-n{axis}")) for axis in "xyz"],
        "force_error": model.force_error(output.forces),
        "notes": runner.notes,
    }
