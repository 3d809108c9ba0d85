"""Runs gmx's commands in one directory, and parses what mdrun writes."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from workload import Result

# For each mdrun option that selects the GPU: the log's confirmation, and the error for an input that needs the CPU.
GPU_TASKS = {
    "-nb": ("PP tasks will do", None),
    "-pme": ("PME tasks will do all aspects on the GPU", None),
    "-bonded": ("and most bonded interactions on the GPU", "Bonded interactions can not be computed on a GPU"),
    "-update": ("update and constrain coordinates on the GPU", "Update task can not run on the GPU"),
}
GRAPH_CONFIRMATION = "CUDA Graphs will be used"


class GromacsError(Exception):
    def summarize(self) -> str:
        """Returns the message on one line, without the banner that gmx prints before and after it."""
        message = re.split(r"(?m)^Source file:.*\n(?:Function:.*\n)?", str(self))[-1]
        return " ".join(message.partition("For more information")[0].split())[-400:]


@dataclass(frozen=True)
class MdrunOutput:
    log: str
    forces: NDArray[np.float64]  # at step 0, in kJ/mol/nm

    def search_log(self, pattern: str) -> re.Match[str]:
        if match := re.search(pattern, self.log, re.M):
            return match
        raise GromacsError(f"mdrun's log does not match {pattern}:\n{self.log[-2000:]}")

    def get_parameter(self, name: str) -> str:
        return self.search_log(rf"^\s*{name}\s*[=:]\s*(\S+)")[1]

    def get_ns_per_day(self) -> float:
        return float(self.search_log(r"^Performance:\s+(\S+)")[1])


class GromacsRunner:
    """`directory` must hold topol.top and start.g96."""

    def __init__(self, args: argparse.Namespace, directory: Path, atom_count: int) -> None:
        executable = shutil.which(args.gmx)
        if not executable:
            raise GromacsError(f"{args.gmx}: not found; use --gmx")
        self.executable = os.path.abspath(executable)
        self.directory = directory
        self.atom_count = atom_count
        self.extra_flags = shlex.split(args.mdrun_args)
        self.is_gpu = args.platform != "CPU"
        self.gpu_tasks = [task for task in GPU_TASKS if task not in self.extra_flags] if self.is_gpu else []
        self.uses_graphs = self.is_gpu
        self.has_completed_run = False
        self.notes: list[str] = []

    def run_command(self, *arguments: object, thread_count: int = 1, standard_input: str = "") -> None:
        environment = {**os.environ, "OMP_NUM_THREADS": str(thread_count)}
        if self.uses_graphs:
            environment["GMX_CUDA_GRAPH"] = "1"
        process = subprocess.run(
            [self.executable, "-quiet", "-nobackup", *map(str, arguments)],
            cwd=self.directory,
            input=standard_input,
            text=True,
            capture_output=True,
            env=environment,
        )
        if process.returncode:
            raise GromacsError(f"gmx {arguments[0]} exited with status {process.returncode}:\n{process.stderr[-3000:]}")

    def run_grompp(self, name: str, parameters: Result) -> None:
        """Writes `name`.tpr. Calls with different names may run concurrently."""
        parameters = {**parameters, "nstfout": 10**9}  # step 0 only
        (self.directory / f"{name}.mdp").write_text("".join(f"{key} = {value}\n" for key, value in parameters.items()))
        files = ["-f", name, "-c", "start.g96", "-p", "topol.top", "-o", name, "-po", f"{name}-processed"]
        # Two warnings are expected: net charge with PME, and bond periods near five time steps.
        self.run_command("grompp", *files, "-maxwarn", 2)

    def run_mdrun(self, name: str, thread_count: int, *flags: object) -> MdrunOutput:
        """Runs `name`.tpr. Until one run has completed, a failure disables the GPU feature that may have caused it."""
        # mdrun's own PME tuning starts only after 5 s, and makes -resetstep an error until it ends.
        common = ["-deffnm", name, "-ntmpi", 1, "-ntomp", thread_count, "-noconfout", "-notunepme"]
        while True:
            device = [flag for task in self.gpu_tasks for flag in (task, "gpu")] if self.is_gpu else ["-nb", "cpu"]
            try:
                self.run_command("mdrun", *common, *device, *flags, *self.extra_flags, thread_count=thread_count)
                break
            except GromacsError as error:
                if self.has_completed_run or not self.disable_failed_feature(error):
                    raise
        output = self.read_output(name)
        if not self.has_completed_run:
            self.check_gpu_residency(output.log)
        self.has_completed_run = True
        return output

    def disable_failed_feature(self, error: GromacsError) -> bool:
        """Returns whether there was a feature to disable."""
        message = error.summarize()
        for task in self.gpu_tasks:
            if (rejection := GPU_TASKS[task][1]) and rejection in " ".join(str(error).split()):
                self.gpu_tasks.remove(task)
                self.notes.append(f"ran without {task} gpu: {message}")
                return True
        if not self.uses_graphs:
            return False
        self.uses_graphs = False
        self.notes.append(f"ran without CUDA graphs after a failure with them: {message}")
        return True

    def check_gpu_residency(self, log: str) -> None:
        for task in self.gpu_tasks:
            if GPU_TASKS[task][0] not in log:
                self.notes.append(f"mdrun's log does not confirm {task} gpu")
        if self.uses_graphs and GRAPH_CONFIRMATION not in log:
            self.notes.append("mdrun's log does not confirm CUDA graphs")
        if self.is_gpu and "CMAP Dih." in log:
            self.notes.append("CMAP has no GPU kernel, and mdrun uses no CUDA graph while the CPU computes forces")

    def read_output(self, name: str) -> MdrunOutput:
        log = (self.directory / f"{name}.log").read_text()
        # The only frame of the .trr file ends with the forces, as big-endian reals.
        real = np.dtype(">f8" if re.search(r"^Precision:\s+double", log, re.M) else ">f4")
        frame = (self.directory / f"{name}.trr").read_bytes()
        forces = np.frombuffer(frame[-3 * self.atom_count * real.itemsize :], real)
        return MdrunOutput(log, forces.reshape(-1, 3).astype(np.float64))
