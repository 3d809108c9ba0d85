"""The machine under test: its driver and toolkit, and child processes with timeouts and logging."""

import contextlib
import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

BUNDLE = Path(__file__).resolve().parent
BIN = BUNDLE / "bin"
CORE_COUNT = len(os.sched_getaffinity(0))
POLL_INTERVAL_SECONDS = 0.002

Command = Sequence[object]


class StepFailed(Exception):
    pass


class StepSkipped(Exception):
    pass


def require(condition: object, message: str) -> None:
    if not condition:
        raise StepFailed(message)


def extract_programs() -> None:
    with tarfile.open(BUNDLE / "bin.tar.xz", "r|xz") as archive:
        archive.extractall(BUNDLE, filter="data")


def read_if_present(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


def find_system_library(soname: str) -> Path | None:
    """Loads a library, and returns the file that the loader chose."""
    try:
        ctypes.CDLL(soname)
    except OSError:
        return None
    mapped = (Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines())
    return next(file for file in mapped if file.name.startswith(soname.split(".")[0] + ".so"))


def get_inherited_library_path() -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]


def find_cuda_library(soname: str) -> Path | None:
    """Searches LD_LIBRARY_PATH, the toolkit, NVIDIA's Python packages and the system, in that order."""
    toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
    directories = [
        *get_inherited_library_path(),
        *(toolkit / name for name in ("lib64", "lib", "extras/CUPTI/lib64")),
        *(Path(entry, "nvidia/cu13/lib") for entry in sys.path),
    ]
    files = (directory / soname for directory in directories)
    return next((file for file in files if file.exists()), None) or find_system_library(soname)


class Process:
    """A child in its own process group. `close` kills the group and appends the child's output to the log."""

    def __init__(self, machine: "Machine", command: Command, directory: Path, environment: Mapping[str, str]) -> None:
        self.machine = machine
        self.arguments = list(map(str, command))
        output_directory = machine.create_directory("output")
        self.stdout_file, self.stderr_file = output_directory / "stdout", output_directory / "stderr"
        self.is_closed = False
        with self.stdout_file.open("w") as stdout, self.stderr_file.open("w") as stderr:
            self.start_time = time.monotonic()
            self.popen = subprocess.Popen(
                self.arguments,
                cwd=directory,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def read_stdout(self) -> str:
        return read_if_present(self.stdout_file)

    def read_stderr(self) -> str:
        return read_if_present(self.stderr_file)

    def send_line(self) -> None:
        assert self.popen.stdin
        with contextlib.suppress(BrokenPipeError):  # wait_for_exit reports the exit status
            os.write(self.popen.stdin.fileno(), b"\n")

    def make_error(self, problem: str) -> StepFailed:
        """The message ends with the last lines of the child's output, except the settings that slotmd echoes."""
        lines = [*self.read_stdout().splitlines(), *self.read_stderr().splitlines()]
        tail = [f"  | {line[:200]}" for line in lines if line.strip() and not line.startswith("$ ")][-16:]
        name = Path(self.arguments[self.arguments[0] == sys.executable]).name
        return StepFailed("\n".join([f"{name} {problem}", *tail]))

    def wait_until(self, condition: Callable[[], bool], description: str, timeout: float) -> None:
        timeout = self.machine.limit_timeout(timeout)
        deadline = time.monotonic() + timeout
        while not condition():
            if self.popen.poll() is not None:
                raise self.make_error(f"exited with status {self.popen.returncode} before {description}")
            if time.monotonic() > deadline:
                raise self.make_error(f"timed out after {timeout:.0f} s before {description}")
            time.sleep(POLL_INTERVAL_SECONDS)

    def wait_for_exit(self, timeout: float, expected_status: int = 0) -> None:
        timeout = self.machine.limit_timeout(timeout)
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self.make_error(f"timed out after {timeout:.0f} s") from None
        if status != expected_status:
            raise self.make_error(f"exited with status {status}")

    def close(self) -> None:
        with self.machine.lock:
            if self.is_closed:
                return
            self.is_closed = True
        if self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # it can be blocked in a hung driver
                self.popen.wait(2)
        self.machine.write_log(f"$ {shlex.join(self.arguments)}\n{self.read_stderr()}{self.read_stdout()}")


class Machine:
    """Its methods may be called from several threads."""

    def __init__(self, scratch_directory: Path, log_file: Path, minutes: float | None) -> None:
        self.scratch_directory = scratch_directory
        self.log_file = log_file
        self.lock = threading.RLock()
        self.processes: list[Process] = []
        driver = find_system_library("libcuda.so.1")
        cufft = find_cuda_library("libcufft.so.12") or find_cuda_library("libcufft.so.11")
        if driver is None or cufft is None:
            raise StepFailed("NVIDIA's driver is not installed" if driver is None else "cuFFT is not installed")
        self.cufft = cufft
        self.has_fake_driver = hasattr(ctypes.CDLL(str(driver)), "standinCounts")
        self.deadline = time.monotonic() + 60 * (minutes or (60 if self.has_fake_driver else 9.5))
        self.cuda_directories = [*get_inherited_library_path(), cufft.parent]

    def get_library_path(self, *first_directories: object) -> str:
        return ":".join(map(str, [*first_directories, *self.cuda_directories]))

    def get_remaining_seconds(self) -> float:
        return self.deadline - time.monotonic()

    def limit_timeout(self, timeout: float) -> float:
        """Timeouts are for a GPU, so on the fake driver only the overall deadline applies."""
        remaining = max(0, self.get_remaining_seconds())
        return remaining if self.has_fake_driver else min(timeout, remaining)

    def create_directory(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.scratch_directory))

    def write_log(self, text: str) -> None:
        with self.lock, self.log_file.open("a") as log:
            log.write(text)

    def describe_goal(self, is_met: bool, goal: str) -> str:
        return "" if self.has_fake_driver else f" ({'meets' if is_met else 'MISSES'} the goal of {goal})"

    def start_process(
        self, command: Command, directory: Path | None = None, environment: Mapping[str, str] = {}
    ) -> Process:
        defaults = {
            "LD_LIBRARY_PATH": self.get_library_path(BUNDLE / "lib"),
            "SLOTMD_SYSTEMS": str(BUNDLE / "systems"),
            "TMPDIR": str(self.scratch_directory),
        }
        with self.lock:
            require(self.get_remaining_seconds() > 0, "the deadline for all steps has passed")
            process = Process(
                self, command, directory or self.scratch_directory, os.environ | defaults | dict(environment)
            )
            self.processes.append(process)
        return process

    def run_command(
        self, command: Command, timeout: float, directory: Path | None = None, environment: Mapping[str, str] = {}
    ) -> str:
        """Returns the standard output."""
        with self.start_process(command, directory, environment) as process:
            process.wait_for_exit(timeout)
        return process.read_stdout()

    def close(self) -> None:
        """Kills the remaining children, and prevents new ones."""
        with self.lock:
            self.deadline = 0
        for process in self.processes:
            process.close()
