"""The Markdown tables that end check.py's output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from speed import GOAL_RATIO, PROGRAMS
from workload import Result

MAX_DETAIL_LENGTH = 200


class Outcome(StrEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "FAILED"
    NOT_REACHED = "NOT REACHED"


@dataclass
class StepReport:
    outcome: Outcome = Outcome.NOT_REACHED
    seconds: float = 0
    reason: str = ""
    lines: list[str] = field(default_factory=list)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield "| " + " | ".join(str(cell).replace("|", "/") for cell in row) + " |"


def format_step_table(reports: Mapping[str, StepReport], verbose_steps: set[str]) -> Iterator[str]:
    rows = []
    for name, report in reports.items():
        details = [*report.reason.splitlines()[:1], *([] if name in verbose_steps else report.lines)]
        rows.append(
            [name, report.outcome, f"{report.seconds:.0f}", " ".join("; ".join(details).split())[:MAX_DETAIL_LENGTH]]
        )
    return format_table(["Step", "Outcome", "Seconds", "Details"], rows)


def format_speed_row(comparison: Result) -> list[object]:
    def format_values(key: str, specification: str) -> list[str]:
        results = comparison["programs"]
        return [format(results[program][key], specification) if program in results else "-" for program in PROGRAMS]

    ratio = f"{comparison['ratio']:.2f}" if comparison["ratio"] else "-"
    errors = ", ".join(format_values("force_error", ".1e"))
    return [comparison["case"], comparison["atoms"], *format_values("ns_per_day", ".1f"), ratio, errors]


def format_speed_table(comparisons: Sequence[Result]) -> Iterator[str]:
    header = ["Case (ns/day)", "Atoms", *PROGRAMS, f"Ratio (goal {GOAL_RATIO})", "Force errors"]
    return format_table(header, map(format_speed_row, comparisons))
