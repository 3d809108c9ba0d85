"""slotmd's speed beside OpenMM's and GROMACS's on the GPU, and on several CPU threads."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from functools import partial

import numpy as np
from cases import Case
from context import Context
from machine import BIN, CORE_COUNT, Command, Machine, Process, StepFailed, StepSkipped, require
from peer_process import PEERS, get_gromacs_thread_count, run_timed_section, start_peer, wait_for_preparation
from workload import Result, compute_force_error, load_reference_forces

PROGRAMS = ("slotmd", *PEERS)
GOAL_RATIO = 2
MAX_FORCE_ERRORS = {"dhfr": 8e-4}
DEFAULT_MAX_FORCE_ERROR = 1.5e-3
# Below this, GROMACS's thread synchronization may cost more than its pair search gains.
MIN_ATOMS_FOR_ALL_THREADS = 50_000
CPU_THREAD_COUNTS = (4, 8, 16)


def get_timed_seconds(machine: Machine) -> float:
    return 0.1 if machine.has_fake_driver else 1.6


def count_atoms(case: Case) -> int:
    return int(case.read_reference()["particles"]) * math.prod(map(int, case.tile.split(",")))


def time_slotmd(machine: Machine, case: Case, hardware_options: Command) -> Result:
    command = [BIN / "slotmd", "bench", case.run_file, *hardware_options, "--json", "--replicate", case.tile]
    result: Result = json.loads(machine.run_command([*command, "--seconds", get_timed_seconds(machine)], case.timeout))
    return result


def measure_slotmd_force_error(machine: Machine, case: Case) -> float:
    """Uses one cell, since `slotmd energy` does not tile."""
    forces_file = machine.create_directory("forces") / "forces"
    machine.run_command([BIN / "slotmd", "energy", case.run_file, "--device", 0, "--forces", forces_file], 60)
    return float(compute_force_error(np.loadtxt(forces_file), load_reference_forces(case.directory)))


def prepare_peer(machine: Machine, peer: str, case: Case) -> Process:
    tries_fewer_threads = peer == "gromacs" and count_atoms(case) < MIN_ATOMS_FOR_ALL_THREADS
    options = ["--other-threads", max(1, get_gromacs_thread_count() // 2)] if tries_fewer_threads else []
    process = start_peer(machine, peer, case, get_timed_seconds(machine), options)
    wait_for_preparation(process)
    return process


def describe_result(program: str, result: Result) -> Iterator[str]:
    line = f"{program}: {result['ns_per_day']:.1f} ns/day, force error {result['force_error']:.1e}"
    if program == "gromacs":
        line += f", nstlist {result['nstlist']}, rcoulomb {result['coulomb_cutoff']:.2f}, {result['Threads']} threads"
        line += f", best of {len(result['trials'])}"
    yield f"{line} [{result['wall_seconds']:.0f} s]"
    yield from (f"  note: {note}" for note in result.get("notes", ()))


def run_comparison(
    context: Context, case: Case, force_error: Future[float] | None, peers: Mapping[str, Future[Process]]
) -> Iterator[str]:
    machine = context.machine
    results: dict[str, Result] = {}
    comparison = {"case": str(case), "atoms": count_atoms(case), "programs": results, "ratio": None}
    context.speed_results.append(comparison)
    failed_programs = []
    for program in context.programs:
        start = time.monotonic()
        try:
            if program in peers:
                result = run_timed_section(peers[program].result(), case.timeout)
            else:
                assert force_error
                result = {"force_error": force_error.result(), **time_slotmd(machine, case, ["--device", 0])}
        except Exception as error:  # the other programs' results are still useful
            failed_programs.append(program)
            yield f"{program} FAILED: {error if isinstance(error, StepFailed) else repr(error)}"
            continue
        results[program] = {**result, "wall_seconds": time.monotonic() - start}
        yield from describe_result(program, results[program])

    peer_speeds = [results[peer]["ns_per_day"] for peer in PEERS if peer in results]
    if "slotmd" in results and peer_speeds:
        comparison["ratio"] = ratio = results["slotmd"]["ns_per_day"] / max(peer_speeds)
        goal = machine.describe_goal(ratio >= GOAL_RATIO, str(GOAL_RATIO)) if len(peer_speeds) == len(PEERS) else ""
        yield f"{case}: ratio {ratio:.2f}{goal}"
    require(not failed_programs, f"no result from {', '.join(failed_programs)}")
    if force_error:
        limit = MAX_FORCE_ERRORS.get(case.system, DEFAULT_MAX_FORCE_ERROR)
        require(force_error.result() <= limit, f"slotmd's force error {force_error.result():.2e} exceeds {limit:.1e}")


def start_comparison(context: Context, case: Case) -> Iterator[str]:
    machine, case = context.machine, case.resolve(context.machine)
    peers = {
        peer: context.prepare_in_background(partial(prepare_peer, machine, peer, case))
        for peer in PEERS
        if peer in context.programs
    }
    force_error = None
    if "slotmd" in context.programs:
        force_error = context.prepare_in_background(partial(measure_slotmd_force_error, machine, case))
    return run_comparison(context, case, force_error, peers)


def time_cpu_threads(context: Context, case: Case) -> Iterator[str]:
    machine, case = context.machine, case.resolve(context.machine)
    thread_counts = [
        count for count in ((1, 2) if machine.has_fake_driver else CPU_THREAD_COUNTS) if count <= CORE_COUNT
    ]
    if not thread_counts:
        raise StepSkipped(f"only {CORE_COUNT} cores are available")
    for count in thread_counts:
        result = time_slotmd(machine, case, ["--cpu", "--threads", count])
        yield f"{case.system} on {count} threads: {result['ns_per_day']:.1f} ns/day"
