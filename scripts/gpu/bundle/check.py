#!/usr/bin/env python3
"""Check and time slotmd and slotwrap on GPU 0. A failure ends only its own step.

The selected steps' preparation starts at once, in the background. Timed steps wait until all of it has ended, so name
untimed ones first. Needs NVIDIA's driver, the CUDA 13 toolkit, and Python 3.12 with NumPy. Exits with status 1 if a
step failed or was not reached; a missed speed, latency or memory goal is reported, but is not a failure.
"""

import argparse
import fnmatch
import json
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

from cases import CHARMM, CHARMM_LARGE, LARGE, MEDIUM, SMALL, Case
from context import Context, Step
from dynamics import check_drift, check_resume, measure_volume
from machine import Machine, StepFailed, StepSkipped, extract_programs
from programs import measure_memory, run_sanitizer, run_selftest, run_sweep, run_tests
from responsiveness import measure_responsiveness
from speed import PROGRAMS, start_comparison, time_cpu_threads
from summary import Outcome, StepReport, format_speed_table, format_step_table
from tracing import start_gromacs_trace, trace_slotmd
from wrapped import check_slotwrap

VerboseStep = partial(Step, is_timed=True, is_verbose=True)
TimedStep = partial(Step, is_timed=True)

SPEED_CASES: dict[str, Case] = {
    "speed-small": SMALL,
    "speed-small-npt": SMALL.with_barostat(),
    "speed-medium": MEDIUM,
    "speed-charmm": CHARMM,
    "speed-large": LARGE,
    "speed-medium-npt": MEDIUM.with_barostat(),
    "speed-charmm-large": CHARMM_LARGE,
    "speed-large-npt": LARGE.with_barostat(),
}
# The untimed steps that come first overlap the preparation; the rest are in order of importance.
DEFAULT_STEPS = {
    "selftest": Step(run_selftest),
    "physics-tests": Step(partial(run_tests, program="engines_test", test_filter="[cuda]")),
    "cuda-tests": Step(
        partial(run_tests, program="cuda_test", test_filter="[lists],[mesh],[forces],[repeats],[driver]")
    ),
    "slotwrap": Step(check_slotwrap),
    "resume": Step(partial(check_resume, case=SMALL)),
    "density": Step(partial(measure_volume, case=SMALL)),
    **{name: VerboseStep(partial(start_comparison, case=case)) for name, case in SPEED_CASES.items()},
    "memory-large": TimedStep(partial(measure_memory, case=LARGE)),
    "responsiveness": TimedStep(partial(measure_responsiveness, case=SMALL)),
    "responsiveness-npt": TimedStep(partial(measure_responsiveness, case=SMALL.with_barostat())),
    "responsiveness-large": TimedStep(partial(measure_responsiveness, case=LARGE)),
    "cpu-threads": TimedStep(partial(time_cpu_threads, case=SMALL)),
    "drift": Step(partial(check_drift, cases=(SMALL, CHARMM))),
    "memcheck": Step(partial(run_sanitizer, tool="memcheck")),
    "racecheck": Step(partial(run_sanitizer, tool="racecheck")),
    "synccheck": Step(partial(run_sanitizer, tool="synccheck")),
    "trace-small": VerboseStep(partial(trace_slotmd, case=SMALL, seconds=0.3)),
    "trace-small-npt": VerboseStep(partial(trace_slotmd, case=SMALL.with_barostat(), seconds=0.3)),
    "trace-charmm": VerboseStep(partial(trace_slotmd, case=CHARMM, seconds=0.3)),
    "trace-large": VerboseStep(partial(trace_slotmd, case=LARGE, seconds=1)),
}
TUNING_STEPS = {
    "sweep-small": VerboseStep(partial(run_sweep, case=SMALL)),
    "sweep-large": VerboseStep(partial(run_sweep, case=LARGE)),
    "trace-gromacs-small": VerboseStep(partial(start_gromacs_trace, case=SMALL, seconds=0.3)),
    "trace-gromacs-large": VerboseStep(partial(start_gromacs_trace, case=LARGE, seconds=1)),
}
STEPS = DEFAULT_STEPS | TUNING_STEPS
# These measure the whole GPU's memory or a cold start, which the waiting peers' CUDA contexts would distort.
IDLE_GPU_STEP_PREFIXES = ("memory", "responsiveness")


def parse_programs(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(PROGRAMS):
        raise argparse.ArgumentTypeError(f"'{min(unknown)}' is not one of {', '.join(PROGRAMS)}")
    return [program for program in PROGRAMS if program in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    epilog = f"default steps: {' '.join(DEFAULT_STEPS)}\n\nother steps: {' '.join(TUNING_STEPS)}"
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help="a step's name, or a pattern such as 'speed-*'")
    add("--programs", type=parse_programs, default=PROGRAMS, help=f"those to run in speed-* ({','.join(PROGRAMS)})")
    add("--logs", type=Path, default=Path(), help="the directory for check.json, and check.log with all output")
    add("--minutes", type=float, help="the timeout for all steps together (9.5; on the fake driver, 60)")
    args = parser.parse_intermixed_args()
    names = []
    for pattern in args.steps or DEFAULT_STEPS:
        names += fnmatch.filter(STEPS, pattern) or parser.error(f"no step matches {pattern}")
    args.steps = order_steps(list(dict.fromkeys(names)))
    return args


def order_steps(names: list[str]) -> list[str]:
    """Keeps the order, but delays the steps that need an idle GPU until after the last speed step."""
    count = max((index + 1 for index, name in enumerate(names) if name in SPEED_CASES), default=0)
    return sorted(names[:count], key=lambda name: name.startswith(IDLE_GPU_STEP_PREFIXES)) + names[count:]


def start_step(name: str, context: Context) -> Iterator[str]:
    """An exception from the step's start is raised when the step runs."""

    def raise_later(error: Exception) -> Iterator[str]:
        yield from ()
        raise error

    try:
        return STEPS[name].start(context)
    except Exception as error:
        return raise_later(error)


def run_step(name: str, lines: Iterator[str], context: Context) -> StepReport:
    def print_line(line: str) -> None:
        print(line, flush=True)
        context.machine.write_log(f"{line}\n")

    if STEPS[name].is_timed and (wait_seconds := context.wait_for_preparation()) >= 1:
        print_line(f"(waited {wait_seconds:.0f} s for the preparation)")
    report = StepReport()
    if context.machine.get_remaining_seconds() < 1:
        return report
    print_line(f"{name}:")
    start = time.monotonic()
    try:
        for line in lines:
            print_line(f"  {line}")
            report.lines.append(line)
        report.outcome = Outcome.PASSED
    except StepSkipped as reason:
        report.outcome, report.reason = Outcome.SKIPPED, str(reason)
    except Exception as error:  # a bug in one step must not end the others
        report.outcome, report.reason = Outcome.FAILED, str(error) if isinstance(error, StepFailed) else repr(error)
    if report.reason:
        print_line(f"  {report.outcome}: {report.reason}")
    report.seconds = time.monotonic() - start
    return report


def run_steps(names: list[str], context: Context, json_file: Path) -> dict[str, StepReport]:
    started_steps = {name: start_step(name, context) for name in names}
    reports = {}
    for name, lines in started_steps.items():
        reports[name] = run_step(name, lines, context)
        results = {"steps": {key: asdict(report) for key, report in reports.items()}, "speed": context.speed_results}
        json_file.write_text(json.dumps(results, indent=1) + "\n")
    return reports


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that the children are killed
    args.logs.mkdir(parents=True, exist_ok=True)
    log_file = args.logs.resolve() / "check.log"
    log_file.write_text("")
    extract_programs()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch_directory:
        try:
            machine = Machine(Path(scratch_directory), log_file, args.minutes)
        except StepFailed as error:
            sys.exit(str(error))
        if machine.has_fake_driver:
            print("Fake driver, tiny systems and peers on the CPU: the times, speeds and drifts below are meaningless.")
        with closing(Context(machine, args.programs)) as context:
            reports = run_steps(args.steps, context, log_file.with_suffix(".json"))

    lines = ["", *format_step_table(reports, {name for name in reports if STEPS[name].is_verbose})]
    if context.speed_results:
        lines += ["", *format_speed_table(context.speed_results)]
    print(*lines, sep="\n")
    machine.write_log("\n".join([*lines, ""]))
    sys.exit(int(any(report.outcome in (Outcome.FAILED, Outcome.NOT_REACHED) for report in reports.values())))


if __name__ == "__main__":
    main()
