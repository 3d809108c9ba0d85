"""The systems that the steps simulate."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from machine import BUNDLE, Machine, StepSkipped


@dataclass(frozen=True)
class Case:
    system: str
    tile: str
    timeout: float  # seconds, for one program's start-up and timed runs
    barostat: bool = False

    def __str__(self) -> str:
        return f"{self.system} {self.tile} {'NPT' if self.barostat else 'NVT'}"

    @property
    def directory(self) -> Path:
        return BUNDLE / "systems" / self.system

    @property
    def run_file(self) -> Path:
        return self.directory / ("npt" if self.barostat else "nvt")

    def read_reference(self) -> Any:
        return json.loads((self.directory / "reference.json").read_text())

    def with_barostat(self) -> "Case":
        return replace(self, barostat=True)

    def resolve(self, machine: Machine) -> "Case":
        """Returns the case to run: on the fake driver, a tiny one."""
        if not self.directory.is_dir():
            raise StepSkipped(f"{self.system} was not packed")
        if machine.has_fake_driver:
            return replace(self, system="ala2" if self.system == "dhfr" else self.system, tile="1,1,1")
        return self


if (BUNDLE / "systems/dhfr").is_dir():
    SMALL, MEDIUM, LARGE = Case("dhfr", "1,1,1", 30), Case("dhfr", "2,2,1", 35), Case("dhfr", "4,4,3", 80)
else:
    SMALL, MEDIUM, LARGE = Case("ala2", "3,2,2", 30), Case("ala2", "4,4,3", 35), Case("ala2", "8,8,8", 80)
CHARMM, CHARMM_LARGE = Case("ala3_charmm", "2,2,2", 30), Case("ala3_charmm", "4,4,4", 45)
