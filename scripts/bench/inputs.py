"""Times `slotmd run` with no steps on large systems, in each format: reading, setting up, forces and final files.

Each SYSTEM is a folder of gzipped files in a rectangular cell. It is tiled in each format that it has.
"""

import argparse
import gzip
import itertools
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np


def read(path: Path) -> str:
    return gzip.decompress(path.read_bytes()).decode()


def table(values: list[object], field: str, per_line: int) -> str:
    whole, rest = divmod(len(values), per_line)
    return ((field * per_line + "\n") * whole + field * rest + "\n") % tuple(values)


def shifted(numbers: list[str], copies: int, step: int, moves: list[bool]) -> list[object]:
    """Atom numbers for every copy. `moves` marks their columns; zeros and signs are flags, and are kept."""
    values = np.array(numbers, dtype=np.int64)
    direction = np.resize(moves, len(values)) * np.where(values < 0, -1, 1)
    return list((values + np.arange(copies)[:, None] * step * direction).ravel().tolist())


def grid(copies: int) -> tuple[int, ...]:
    """A stack of at least that many cells, and few more, with no side over twice another."""
    sides = range(1, 2 * math.ceil(copies ** (1 / 3)) + 1)
    stacks = (stack for stack in itertools.combinations_with_replacement(sides, 3) if stack[2] <= 2 * stack[0])
    return min((stack for stack in stacks if math.prod(stack) >= copies), key=math.prod)


def corners(copies: int, edges: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Where each copy goes, and the edges of the whole cell."""
    return np.array(list(np.ndindex(grid(copies)))) * edges, (edges * grid(copies)).tolist()


def prmtop(system: Path, copies: int) -> Iterator[str]:
    sections = [part.split("\n", 2) for part in read(system / "system.prmtop.gz").split("%FLAG ")[1:]]
    counts = [int(word) for word in sections[1][2].split()]
    atoms = counts[0]
    for flag, layout, body in sections:
        flag, words = flag.strip(), body.split()
        if flag == "POINTERS":
            grows = (0, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14)
            body = table([count * (copies if k in grows else 1) for k, count in enumerate(counts)], "%8d", 10)
        elif flag.endswith("_HYDROGEN"):
            columns = {"B": 2, "A": 3, "D": 4}[flag[0]]
            body = table(shifted(words, copies, 3 * atoms, [True] * columns + [False]), "%8d", 10)
        elif flag in ("RESIDUE_POINTER", "EXCLUDED_ATOMS_LIST"):
            body = table(shifted(words, copies, atoms, [word != "0" for word in words]), "%8d", 10)
        elif len(words) == atoms or flag.endswith(("_NAME", "_LABEL", "ATOM_TYPE")):
            body *= copies
        yield f"%FLAG {flag}\n{layout}\n{body}"


def tiled_state(system: Path, copies: int) -> tuple[list[object], list[object], list[float]]:
    """Positions, velocities and the cell's edges, in Amber's units."""
    values = np.array(read(system / "system.rst7.gz").split("\n", 2)[2].split(), dtype=float)
    positions, velocities = values[:-6].reshape(2, -1, 3)
    shifts, edges = corners(copies, values[-6:-3])
    return (positions + shifts[:, None]).ravel().tolist(), velocities.ravel().tolist() * copies, edges


def rst7(system: Path, copies: int) -> Iterator[str]:
    positions, velocities, edges = tiled_state(system, copies)
    yield f"tiled\n{len(positions) // 3}\n"
    for block in (positions, velocities, [*edges, 90, 90, 90]):
        yield table(list(block), "%12.7f", 6)


def state(system: Path, copies: int) -> Iterator[str]:
    positions, velocities, edges = tiled_state(system, copies)
    row = '\t\t<%s x="%%r" y="%%r" z="%%r"/>'
    cell = "".join(row % name for name in "ABC") % tuple((np.diag(edges) / 10).ravel().tolist())
    yield f'<State type="State">\n<PeriodicBoxVectors>{cell}</PeriodicBoxVectors>\n'
    for group, name, values in (("Positions", "Position", positions), ("Velocities", "Velocity", velocities)):
        rows = (row % name + "\n") * (len(values) // 3) % tuple((np.array(values) / 10).tolist())
        yield f"<{group}>\n{rows}</{group}>\n"
    yield "</State>\n"


def xml(system: Path, copies: int) -> Iterator[str]:
    text = read(system / "system.xml.gz")
    atoms = text.count("<Particle mass")
    is_term = re.compile(r"\s*<(Particle|Constraint|Bond|Angle|Torsion|Exception) ").match
    for repeats, lines in itertools.groupby(text.splitlines(keepends=True), lambda line: bool(is_term(line))):
        parts = re.split(r'(?<= p\d=")(\d+)', "".join(lines))
        template, numbers = "%d".join(parts[::2]), np.array(parts[1::2], dtype=int)
        yield from (template % tuple((numbers + copy * atoms).tolist()) for copy in range(copies if repeats else 1))


def psf(system: Path, copies: int) -> Iterator[str]:
    yield "PSF EXT CMAP XPLOR\n"
    sections = re.findall(
        r"(\d+) !(NATOM|NBOND|NTHETA|NPHI|NIMPHI|NCRTERM).*\n((?:.+\n)*)", read(system / "system.psf.gz")
    )
    atoms = int(sections[0][0])
    for count, name, body in sections:
        yield f"\n{int(count) * copies:10} !{name}\n"
        yield body * copies if name == "NATOM" else table(shifted(body.split(), copies, atoms, [True]), "%10d", 8)


def pdb(system: Path, copies: int) -> Iterator[str]:
    text = read(system / "system.pdb.gz")
    lines = [line for line in text.splitlines(keepends=True) if line.startswith(("ATOM", "HETATM"))]
    positions = np.array([line[30:54].split() for line in lines], dtype=float)
    template = "".join(line[:30] + "%8.3f" * 3 + line[54:] for line in lines)
    shifts, edges = corners(copies, np.array(text.split("CRYST1")[1].split(maxsplit=3)[:3], dtype=float))
    yield "CRYST1" + "".join(f"{edge:9.3f}" for edge in edges) + "  90.00" * 3 + "\n"
    yield from (template % tuple((positions + shift).ravel().tolist()) for shift in shifts)


def tiled(folder: Path, writer: Callable[[Path, int], Iterator[str]], system: Path, copies: int) -> Path:
    path = folder / f"{system.name}.{copies}.{writer.__name__}"
    if not path.exists():
        with path.open("w") as file:
            file.writelines(writer(system, copies))
    return path


def time_run(slotmd: Path, folder: Path, lines: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    (folder / "input").write_text(lines + "restart off\nrun 0\n")
    start = time.perf_counter()
    # GNU time starts slotmd afresh; a child of this process would be charged with its memory.
    command = ["time", "-f", "%M", str(slotmd), "run", "input", "--cpu", "--threads", "1"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(run.stderr)
    return time.perf_counter() - start, int(run.stderr.split()[-1]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slotmd", type=Path)
    parser.add_argument("folder", type=Path, help="for the tiled files, which are kept")
    parser.add_argument("systems", type=Path, nargs="+", metavar="SYSTEM")
    parser.add_argument("--atoms", type=int, nargs="+", default=[250_000, 1_000_000])
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for system in options.systems:
        atoms = read(system / "system.xml.gz").count("<Particle mass")
        is_charmm = (system / "system.psf.gz").exists()
        for writers, wanted in itertools.product(
            [(psf, pdb)] if is_charmm else [(prmtop, rst7), (xml, state)], options.atoms
        ):
            copies = math.prod(grid(-(-wanted // atoms)))
            files = [tiled(folder, writer, system, copies) for writer in writers]
            lines = f'structure "{files[0]}"\ncoordinates "{files[1]}"\n'
            lines += f'parameters "{system.resolve()}/system.prm"\n' if is_charmm else ""
            seconds, memory = time_run(options.slotmd.resolve(), folder, lines)
            size = sum(map(os.path.getsize, files)) / 1e6
            print(
                f"{system.name:12}{writers[0].__name__:7}{copies * atoms:9} atoms {size:5.0f} MB "
                f"{seconds:6.2f} s {memory:5.0f} MB peak"
            )


if __name__ == "__main__":
    main()
