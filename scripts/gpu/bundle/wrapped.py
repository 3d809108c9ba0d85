"""slotwrap on this machine's driver, in a data directory with the BOINC client's layout."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from context import Context
from machine import BIN, BUNDLE, Machine, StepFailed, read_if_present, require
from workload import write_run_file

# Neither task names a device, so each should see only the assigned GPU.
JOB = """<job_desc>
  <task><application>print_gpus</application><stdout_filename>gpus</stdout_filename></task>
  <task>
    <application>slotmd</application>
    <command_line>run input</command_line>
    <stdout_filename>slotmd.log</stdout_filename>
  </task>
</job_desc>
"""
# The delay lets slotwrap query NVML while a task runs.
PRINT_GPUS = '#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES"\nsleep 1.5\n'
INIT_DATA = """<app_init_data>
<project_dir>{project}</project_dir>
<gpu_type>NVIDIA</gpu_type>
<gpu_device_num>0</gpu_device_num>
<gpu_usage>1</gpu_usage>
</app_init_data>
"""
# slotmd loads cuFFT only for a mesh with a long edge. Extending the cell with vacuum gives a small system one.
LONG_EDGE_ANGSTROMS = 2000


def write_input(machine: Machine, slot: Path) -> None:
    system_directory = BUNDLE / "systems/ala2"
    box = json.loads((system_directory / "reference.json").read_text())["box_vectors"]
    edges = f"{LONG_EDGE_ANGSTROMS} {10 * box[1][1]} {10 * box[2][2]}"
    write_run_file(slot / "input", system_directory, boxsize=edges, run=25 if machine.has_fake_driver else 5000)


def populate_data_directory(machine: Machine, project: Path, slot: Path) -> None:
    cufft_soname = ".".join(machine.cufft.name.split(".")[:3])
    project.mkdir(parents=True)
    slot.mkdir(parents=True)
    shutil.copy(BIN / "slotmd", project)
    (project / "print_gpus").write_text(PRINT_GPUS)
    (project / "print_gpus").chmod(0o755)
    (project / "shipped_cufft").symlink_to(machine.cufft)
    # A file of the same name on the client's library path, with which slotmd could not run.
    shutil.copy(BUNDLE / "lib/libgcc_s.so.1", project / cufft_soname)
    for logical, physical in ("slotmd", "slotmd"), ("print_gpus", "print_gpus"), (cufft_soname, "shipped_cufft"):
        (slot / logical).write_text(f"<soft_link>../../projects/{project.name}/{physical}</soft_link>\n")
    (slot / "job.xml").write_text(JOB)
    (slot / "init_data.xml").write_text(INIT_DATA.format(project=project))
    write_input(machine, slot)


def check_slotwrap(context: Context) -> Iterator[str]:
    machine = context.machine
    data_directory = machine.create_directory("boinc")
    project, slot = data_directory / "projects/p", data_directory / "slots/0"
    populate_data_directory(machine, project, slot)
    library_path = machine.get_library_path("../../projects/p", ".", "../..", BUNDLE / "lib")
    with machine.start_process([BIN / "slotwrap"], slot, {"LD_LIBRARY_PATH": library_path}) as process:
        try:
            process.wait_for_exit(60)
        except StepFailed as error:
            raise StepFailed(f"{error}\n{read_if_present(slot / 'stderr.txt')[-1500:]}") from None
        finally:
            slotwrap_log, slotmd_log = read_if_present(slot / "stderr.txt"), read_if_present(slot / "slotmd.log")
            machine.write_log(slotwrap_log + slotmd_log)
    verdict = json.loads(slotwrap_log.rpartition("slotwrap-verdict:")[2].splitlines()[0])

    gpu = verdict["card"]
    require(gpu["identified_by"] == "driver", "the driver did not identify the GPU")
    yield f"{gpu['model']}, {gpu['architecture']}, {gpu['pci_bus_id']}, driver {gpu['driver']}"
    require((slot / "gpus").read_text().strip() == gpu["uuid"], "the task was not confined to the assigned GPU")
    fallback = "".join(re.findall(r"\nslotmd: .*", slotwrap_log))
    require(gpu["uuid"] in slotmd_log, f"slotmd did not run on the assigned GPU{fallback}")
    yield "confined to the assigned GPU"
    mesh = next(iter(re.findall(r"mesh \d+ x \d+ x \d+", slotmd_log)), "unknown mesh")
    loaded = [library for library in verdict["libraries"] if library["name"].startswith("libcufft")]
    require(loaded, f"slotwrap saw no cuFFT loaded ({mesh})")
    require(all(library["from_slot"] for library in loaded), "cuFFT was not loaded from the slot")
    yield f"cuFFT loaded from the slot ({mesh})"
    require(verdict["temperature_c"], "NVML gave no temperature")
    require(not any("mismatch" in note for note in verdict["notes"]), "NVML saw the task on another GPU")
    yield f"NVML: {verdict['temperature_c']} C, no other GPU in use"
