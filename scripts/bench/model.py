"""A benchmark system, read from its OpenMM XML so that every program gets the same force field."""

import gzip
import itertools
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import openmm as mm
from numpy.typing import NDArray
from workload import compute_force_error, load_reference_forces


def bare(value: Any) -> Any:
    """Drop OpenMM's unit wrapper; its getters already use nm, ps and kJ/mol."""
    return value._value if hasattr(value, "_value") else value


def terms(force: Any, noun: str) -> list[list[Any]]:
    get = getattr(force, f"get{noun}Parameters")
    return [[bare(v) for v in get(i)] for i in range(getattr(force, f"getNum{noun}s")())]


def only(system: Any, kind: type) -> Any:
    return next((f for f in system.getForces() if isinstance(f, kind)), None)


class Model:
    """A system folder, and the number of copies wanted along each box vector."""

    def __init__(self, folder: Path, tile: list[int]) -> None:
        def xml(name: str) -> Any:
            with gzip.open(folder / name, "rt") as f:
                return mm.XmlSerializer.deserialize(f.read())

        self.settings = json.loads((folder / "reference.json").read_text())["settings"]
        self.cell = cell = xml("system.xml.gz")
        state = xml("state.xml.gz")
        box = bare(state.getPeriodicBoxVectors(asNumpy=True))
        shifts = np.array(list(itertools.product(*map(range, tile)))) @ box
        self.copies = len(shifts)
        self.n = cell.getNumParticles()
        self.x = (bare(state.getPositions(asNumpy=True)) + shifts[:, None]).reshape(-1, 3)
        self.box = box * np.array(tile)[:, None]
        for i, j in ((2, 1), (2, 0), (1, 0)):  # both peers want reduced box vectors
            self.box[i] -= self.box[j] * round(self.box[i, j] / self.box[j, j])
        # A periodic copy feels the same forces as the original.
        self.reference = np.tile(load_reference_forces(folder), (self.copies, 1))
        self.mass = np.array([bare(cell.getParticleMass(i)) for i in range(self.n)])
        self.constraints = terms(cell, "Constraint")
        self.sites = {i: cell.getVirtualSite(i) for i in range(self.n) if cell.isVirtualSite(i)}
        self.dof = self.copies * (3 * (self.n - len(self.sites)) - len(self.constraints)) - 3

    def masses(self, hydrogen: float | None) -> NDArray[np.float64]:
        """Masses of one copy with non-water hydrogens set to `hydrogen` (None: as shipped)."""
        mass: NDArray[np.float64] = self.mass.copy()
        held: dict[int, int] = defaultdict(int)
        for a, b, _ in self.constraints:
            held[a] += 1
            held[b] += 1
        for a, b, _ in self.constraints if hydrogen else ():
            light, heavy = sorted((a, b), key=lambda i: self.mass[i])
            if held[light] == 1:  # a water hydrogen is in two constraints
                mass[heavy] -= hydrogen - mass[light]
                mass[light] = hydrogen
        return mass

    def force_error(self, forces: NDArray[np.float64]) -> float:
        real = np.tile(self.mass > 0, self.copies)
        return compute_force_error(forces[real], self.reference[real])
