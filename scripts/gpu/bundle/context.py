"""What the steps of one check share: options, background preparation and measurements."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from machine import CORE_COUNT, Machine
from workload import Result

T = TypeVar("T")


class Context:
    def __init__(self, machine: Machine, programs: Sequence[str]) -> None:
        self.machine = machine
        self.programs = programs
        self.speed_results: list[Result] = []
        # More workers than cores, so that the largest systems do not queue behind the small ones.
        self.pool = ThreadPoolExecutor(2 * CORE_COUNT)
        self.futures: list[Future[Any]] = []

    def prepare_in_background(self, function: Callable[[], T]) -> Future[T]:
        future = self.pool.submit(function)
        self.futures.append(future)
        return future

    def wait_for_preparation(self) -> float:
        """Waits until no preparation uses the CPU or the GPU. Returns the seconds waited."""
        start = time.monotonic()
        wait(self.futures)
        return time.monotonic() - start

    def close(self) -> None:
        self.machine.close()
        self.pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Step:
    """`start` is called for every selected step before any runs. It submits the step's preparation, if there is one,
    and returns a generator that runs the step and yields its output lines.
    """

    start: Callable[[Context], Iterator[str]]
    is_timed: bool = False  # runs only after all preparation has ended
    is_verbose: bool = False  # its output is left out of the summary
