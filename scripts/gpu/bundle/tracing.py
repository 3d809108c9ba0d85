"""Runs slotmd or GROMACS under the kernel tracer."""

from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

from cases import Case
from context import Context
from machine import BIN, BUNDLE, Machine, Process, StepSkipped, find_cuda_library
from peer_process import run_timed_section, start_peer, wait_for_preparation
from timeline import summarize_trace

TRACER = BUNDLE / "lib/libkernel_tracer.so"


def make_tracer_environment(trace_file: Path) -> dict[str, str]:
    return {"CUDA_INJECTION64_PATH": str(TRACER), "KERNEL_TRACE_FILE": str(trace_file)}


def find_cupti() -> Path:
    if cupti := find_cuda_library("libcupti.so.13"):
        return cupti
    raise StepSkipped("libcupti.so.13 is not installed")


def report_trace(machine: Machine, process: Process, trace_file: Path) -> Iterator[str]:
    if machine.has_fake_driver:
        raise StepSkipped("the program ran, but the fake driver loads no tracer")
    if not trace_file.exists() or not trace_file.stat().st_size:
        raise process.make_error(f"ran, but {TRACER.name} recorded nothing")
    yield from summarize_trace(trace_file)


def trace_slotmd(context: Context, case: Case, seconds: float) -> Iterator[str]:
    machine, case = context.machine, case.resolve(context.machine)
    trace_file = machine.create_directory("trace") / "trace.txt"
    environment = make_tracer_environment(trace_file)
    environment["LD_LIBRARY_PATH"] = f"{machine.get_library_path(BUNDLE / 'lib')}:{find_cupti().parent}"
    command = [BIN / "slotmd", "bench", case.run_file, "--device", 0, "--replicate", case.tile, "--seconds", seconds]
    with machine.start_process(command, environment=environment) as process:
        process.wait_for_exit(case.timeout)
    yield from report_trace(machine, process, trace_file)


def start_gromacs_trace(context: Context, case: Case, seconds: float) -> Iterator[str]:
    """Uses nstlist 100 and the default mesh, with no search for the fastest settings."""
    machine, case = context.machine, case.resolve(context.machine)
    find_cupti()
    trace_file = machine.create_directory("trace") / "trace.txt"
    options = ["--nstlist", 10 if machine.has_fake_driver else 100, "--pme-scales"]

    def prepare_gromacs() -> Process:
        process = start_peer(machine, "gromacs", case, seconds, options, make_tracer_environment(trace_file))
        wait_for_preparation(process)
        return process

    def run_trace(preparation: Future[Process]) -> Iterator[str]:
        result = run_timed_section(preparation.result(), case.timeout)
        yield from (f"note: {note}" for note in result["notes"])
        yield from report_trace(machine, preparation.result(), trace_file)

    return run_trace(context.prepare_in_background(prepare_gromacs))
