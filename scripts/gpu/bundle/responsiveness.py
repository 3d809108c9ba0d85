"""slotmd's latency to start and to stop, and its load on the host."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from cases import Case
from context import Context
from machine import BIN

STOPPED_STATUS = 75
LOAD_SAMPLE_SECONDS = 3


def read_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_responsiveness(context: Context, case: Case) -> Iterator[str]:
    machine, is_tiled = context.machine, case.tile != "1,1,1"
    case = case.resolve(machine)
    # Only `bench` tiles a system. It runs the same loop, and handles stop requests in the same way.
    mode = ["bench", "--replicate", case.tile, "--seconds", 3600] if is_tiled else ["run"]
    command = [BIN / "slotmd", *mode, case.run_file, "--device", 0]
    with machine.start_process(command, machine.create_directory("responsiveness")) as process:
        # The table's header is printed just before the first step.
        read_log = process.read_stderr if is_tiled else process.read_stdout
        process.wait_until(lambda: "[ps]" in read_log(), "its first step", case.timeout)
        start_latency = time.monotonic() - process.start_time
        yield f"first step after {start_latency:.2f} s{machine.describe_goal(start_latency < 1, '1 s')}"

        time.sleep(0.5)
        initial_cpu_seconds = read_cpu_seconds(process.popen.pid)
        time.sleep(LOAD_SAMPLE_SECONDS)
        percent = 100 * (read_cpu_seconds(process.popen.pid) - initial_cpu_seconds) / LOAD_SAMPLE_SECONDS
        yield f"{percent:.1f}% of a core{machine.describe_goal(percent < 5, '5%')}"

        request_time = time.monotonic()
        process.popen.terminate()
        process.wait_for_exit(15, STOPPED_STATUS)
        stop_latency = time.monotonic() - request_time
        yield f"stopped in {stop_latency:.2f} s{machine.describe_goal(stop_latency < 0.5, '0.5 s')}"
