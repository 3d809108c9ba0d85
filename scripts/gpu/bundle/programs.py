"""Steps that run one of the packed test programs."""

import re
import shutil
from collections.abc import Iterator

from cases import Case
from context import Context
from machine import BIN, Machine, StepFailed, StepSkipped

MEMORY_GOAL_MB = 1500


def get_last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def run_selftest(context: Context) -> Iterator[str]:
    if shutil.which("nvidia-smi"):
        query = "--query-gpu=name,driver_version,compute_cap,clocks.max.sm"
        yield from context.machine.run_command(["nvidia-smi", query, "--format=csv,noheader"], 30).splitlines()
    yield from context.machine.run_command([BIN / "slotmd", "selftest", "--device", 0], 60).splitlines()


def run_tests(context: Context, program: str, test_filter: str) -> Iterator[str]:
    yield get_last_line(context.machine.run_command([BIN / program, test_filter], 90))


def run_sanitizer(context: Context, tool: str) -> Iterator[str]:
    if context.machine.has_fake_driver or not shutil.which("compute-sanitizer"):
        raise StepSkipped("needs compute-sanitizer on PATH, and a real driver")
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", 9, "--kernel-name", "kns=slotmd_"]
    yield get_last_line(context.machine.run_command([*command, BIN / "cuda_test", "[brief]"], 45))


def run_probe(machine: Machine, command: str, case: Case, timeout: float) -> str:
    case = case.resolve(machine)
    seconds = 0 if machine.has_fake_driver else 0.5
    return machine.run_command([BIN / "cuda_probe", command, case.run_file, case.tile, seconds], timeout)


def run_sweep(context: Context, case: Case) -> Iterator[str]:
    yield from run_probe(context.machine, "sweep", case, 2 * case.timeout).splitlines()


def measure_memory(context: Context, case: Case) -> Iterator[str]:
    output = run_probe(context.machine, "memory", case, case.timeout)
    if not (match := re.search(r"(?m)^.*?([\d.]+) MB.*$", output)):
        raise StepFailed(f"cuda_probe printed no size in MB: {output}")
    yield match[0] + context.machine.describe_goal(float(match[1]) < MEMORY_GOAL_MB, f"{MEMORY_GOAL_MB} MB")
