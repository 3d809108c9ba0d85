"""The validation page's sections. Each draws its plot and returns its table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from analysis import RADII, Array, Estimate, Run, WaterRun, by_blocks, read_table
from protocol import NVE, TEMPERATURE
from scipy import stats
from slotmd_runs import CHAIN_STAGES, SlopeErrors

DRIFT_GATE = 0.03  # kT/ns per degree of freedom
MOST_SIGMAS = 3.0
# The stride in nm at which each back end is judged, and the error allowed there.
SLOPE_LIMITS = {"reference": (1e-6, 1e-6), "CPU": (3e-4, 3e-3), "CUDA": (3e-4, 3e-3)}

Row = Sequence[str]
WaterRuns = dict[str, WaterRun]  # by name, OpenMM's first


def table(heading: Row, rows: Sequence[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def with_error(estimate: Estimate, places: int) -> str:
    return f"{estimate.value:.{places}f} ± {estimate.error:.{places}f}"


class Sections:
    def __init__(self, plots: Path) -> None:
        self.plots = plots
        self.checks = self.failures = 0
        plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "slotmd", "lines.linewidth": 1})

    def verdict(self, passed: bool) -> str:
        self.checks += 1
        self.failures += not passed
        return "pass" if passed else "**FAIL**"

    @contextmanager
    def plot(self, name: str, x: str, *ys: str) -> Iterator[Any]:
        """Yields one panel for each y label."""
        figure, panels = plt.subplots(1, len(ys), figsize=(4 + 2.5 * len(ys), 3.2), squeeze=False, layout="constrained")
        for panel, y in zip(panels[0], ys, strict=True):
            panel.set(xlabel=x, ylabel=y)
        yield panels[0]
        panels[0][0].legend(frameon=False, fontsize="small")
        figure.savefig(self.plots / f"{name}.svg", metadata={"Date": None})

    def compared(self, heading: str, estimates: dict[str, Estimate], places: int) -> str:
        (peer_name, peer), *ours = estimates.items()
        rows = [[peer_name, with_error(peer, places), "", ""]]
        for name, estimate in ours:
            sigmas = estimate.sigmas_from(peer)
            rows.append([name, with_error(estimate, places), f"{sigmas:.1f}", self.verdict(sigmas < MOST_SIGMAS)])
        return table(["", heading, "Standard errors apart", ""], rows)

    def drift(self, runs: dict[str, Run]) -> str:
        rows = []
        with self.plot("drift", "time, ps", "ΔE, kT per degree of freedom") as (panel,):
            times = np.array([0, NVE.duration])
            panel.fill_between(times, -DRIFT_GATE * times / 1000, DRIFT_GATE * times / 1000, color="0.93", label="gate")
            for name, run in runs.items():
                panel.plot(*run.energy_change(NVE.duration).T, label=name)
                drift = run.drift(NVE.duration)
                verdict = self.verdict(abs(drift.value) <= DRIFT_GATE) if name.startswith("slotmd") else ""
                rows.append([name, with_error(drift, 4), verdict])
        return table(["", "kT/ns per degree of freedom", ""], rows)

    def kinetic_energy(self, runs: WaterRuns) -> str:
        shape = 3 * next(iter(runs.values())).count
        theory = stats.gamma(shape, scale=TEMPERATURE / shape)
        rows = [["Theory", f"{theory.mean():.2f}", f"{theory.std():.2f}", ""]]
        with self.plot("kinetic", "kinetic energy, as a temperature in K", "probability density") as (panel,):
            edges = np.linspace(theory.ppf(1e-4), theory.isf(1e-4), 31)
            panel.plot(edges, theory.pdf(edges), "k--", label="theory")
            for name, run in runs.items():
                panel.hist(run.temperatures(), edges, density=True, histtype="step", label=name)
                mean, width = (by_blocks(measure, run.temperatures()) for measure in (np.mean, np.std))
                sigmas = max(mean.sigmas_from(Estimate(theory.mean(), 0)), width.sigmas_from(Estimate(theory.std(), 0)))
                verdict = self.verdict(sigmas < MOST_SIGMAS) if name.startswith("slotmd") else ""
                rows.append([name, with_error(mean, 2), with_error(width, 2), verdict])
        return table(["", "Mean, K", "Standard deviation, K", ""], rows)

    def density(self, runs: WaterRuns) -> str:
        with self.plot("volume", "volume, nm³", "probability density") as (panel,):
            for name, run in runs.items():
                panel.hist(run.column("volume_nm3"), 25, density=True, histtype="step", label=name)
        means = {name: run.density() for name, run in runs.items()}
        widths = {name: by_blocks(np.std, run.column("volume_nm3")) for name, run in runs.items()}
        return f"{self.compared('Density, g/cm³', means, 4)}\n\n{self.compared('Volume fluctuation, nm³', widths, 4)}"

    def structure(self, runs: WaterRuns) -> str:
        radii = (RADII[1:] + RADII[:-1]) / 2
        curves = {name: run.oxygen_distribution() for name, run in runs.items()}
        peer = next(iter(curves.values()))
        rows = []
        with self.plot("structure", "O-O distance, nm", "g(r)", "difference from OpenMM") as (whole, difference):
            difference.fill_between(radii, -2 * peer.error, 2 * peer.error, color="0.9")
            for name, curve in curves.items():
                whole.plot(radii, curve.value, label=name)
                difference.plot(radii, curve.value - peer.value)
                peak = curve.value.argmax()
                rows.append([name, with_error(Estimate(curve.value[peak], curve.error[peak]), 3), "", ""])
                if curve is not peer:
                    sigmas = np.sqrt(np.mean(curve.sigmas_from(peer) ** 2))
                    rows[-1][2:] = [f"{sigmas:.2f}", self.verdict(sigmas < 1.5)]
        return table(["", "First peak", "Standard errors apart, RMS over the bins", ""], rows)

    def diffusion(self, runs: WaterRuns) -> str:
        with self.plot("diffusion", "lag, ps", "mean squared displacement, nm²") as (panel,):
            for name, run in runs.items():
                panel.plot(*run.displacement(run.centres()).T, ".-", label=name)
        return self.compared("D, 10⁻⁹ m²/s", {name: run.diffusion() for name, run in runs.items()}, 2)

    def variants(self, runs: dict[str, Run]) -> str:
        measures: dict[str, tuple[str, Callable[[Array], Any], int]] = {
            "Volume, nm³": ("volume_nm3", np.mean, 3),
            "Its fluctuation": ("volume_nm3", np.std, 3),
            "Potential energy, kJ/mol": ("potential_kj_mol", np.mean, 0),
            "Temperature, K": ("temperature_k", np.mean, 1),
        }
        found = {
            name: [by_blocks(measure, run.column(column)) for column, measure, _ in measures.values()]
            for name, run in runs.items()
        }
        plain = next(iter(found.values()))
        rows = []
        for name, estimates in found.items():
            cells = [
                with_error(estimate, places)
                for estimate, (*_, places) in zip(estimates, measures.values(), strict=True)
            ]
            sigmas = max(map(Estimate.sigmas_from, estimates, plain))
            verdict = ["", ""] if estimates is plain else [f"{sigmas:.1f}", self.verdict(sigmas < MOST_SIGMAS)]
            rows.append([f"`{name}`", *cells, *verdict])
        return table(["", *measures, "Most standard errors apart", ""], rows)

    def slopes(self, errors: SlopeErrors) -> str:
        with self.plot("slopes", "stride, nm", *(f"relative error, {backend}" for backend in errors)) as panels:
            for panel, terms in zip(panels, errors.values(), strict=True):
                panel.set_prop_cycle(color=plt.get_cmap("tab20").colors)
                panel.set_ylim(1e-12, 1)
                for curve in terms.values():
                    panel.loglog(list(curve), list(curve.values()))
            panels[0].plot([], [], "k", label="one line for each term")
        rows = []
        for term in errors["reference"]:
            found = {backend: terms[term][SLOPE_LIMITS[backend][0]] for backend, terms in errors.items()}
            passed = all(error < SLOPE_LIMITS[backend][1] for backend, error in found.items())
            rows.append([f"`{term}`", *(f"{error:.0e}" for error in found.values()), self.verdict(passed)])
        return table(["Term", *errors, ""], rows)

    def chain(self, outputs: Path) -> str:
        minimised, *stages = (read_table(outputs / stage / "output.csv") for stage in CHAIN_STAGES)
        columns = ("temperature_k", "volume_nm3", "restraint_kj_mol")
        with self.plot("dhfr", "time, ps", "temperature, K", "volume, nm³", "restraint energy, kJ/mol") as panels:
            for name, stage, start in zip(CHAIN_STAGES[1:], stages, (0, stages[0]["time_ps"][-1]), strict=True):
                for panel, column in zip(panels, columns, strict=True):
                    panel.plot(start + stage["time_ps"], stage[column], label=name)
        rows = [
            [CHAIN_STAGES[0], f"{minimised['potential_kj_mol'][-1]:.0f}", "", f"{minimised['volume_nm3'][-1]:.1f}", ""]
        ]
        for name, stage in zip(CHAIN_STAGES[1:], stages, strict=True):
            energy, temperature, volume = (
                stage[column][len(stage) // 2 :].mean() for column in ("potential_kj_mol", *columns[:2])
            )
            verdict = self.verdict(abs(temperature - TEMPERATURE) < 3)
            rows.append([name, f"{energy:.0f}", f"{temperature:.1f}", f"{volume:.1f}", verdict])
        heading = [
            "Stage (means over its second half)",
            "Potential energy, kJ/mol",
            "Temperature, K",
            "Volume, nm³",
            "",
        ]
        return "![The DHFR protocol](validation/dhfr.svg)\n\n" + table(heading, rows)
