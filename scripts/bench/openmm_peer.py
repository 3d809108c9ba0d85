"""Runs OpenMM on a Model."""

import argparse
import copy
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Container
from typing import Any

import openmm as mm
from model import Model, bare, only, terms
from workload import (
    BAROSTAT_STRIDE,
    DRIFT_STEP_PS,
    DRIFT_STRIDE,
    STEP_PS,
    TEMPERATURE,
    Result,
    convert_to_steps,
    fit_drift,
)

# The GPU platforms reorder the atoms on the host at this interval, in steps.
REORDER_INTERVAL = 250

# Force class -> (noun in its method names, atoms per term).
BONDED = {
    mm.HarmonicBondForce: ("Bond", 2),
    mm.HarmonicAngleForce: ("Angle", 3),
    mm.PeriodicTorsionForce: ("Torsion", 4),
    mm.CustomTorsionForce: ("Torsion", 4),
}


def tiled_system(model: Model, hydrogen: float | None) -> Any:
    offsets = [k * model.n for k in range(model.copies)]
    system = mm.System()
    system.setDefaultPeriodicBoxVectors(*model.box)
    for mass in model.masses(hydrogen).tolist() * model.copies:
        system.addParticle(mass)
    for o in offsets:
        for a, b, length in model.constraints:
            system.addConstraint(a + o, b + o, length)
        for i, site in model.sites.items():
            system.setVirtualSite(
                i + o,
                mm.ThreeParticleAverageSite(
                    *(site.getParticle(k) + o for k in range(3)), *(site.getWeight(k) for k in range(3))
                ),
            )

    def repeat(add: Callable[..., Any], rows: list[Any], columns: Container[int]) -> None:
        for offset in offsets[1:]:
            shifted = ([v + offset for v in values] if k in columns else values for k, values in enumerate(zip(*rows)))
            for row in zip(*shifted):
                add(*row)

    for source in model.cell.getForces():
        force = copy.deepcopy(source)
        force.setForceGroup(0)
        if type(force) in BONDED:
            noun, atoms = BONDED[type(force)]
            repeat(getattr(force, "add" + noun), terms(source, noun), range(atoms))
        elif isinstance(force, mm.CMAPTorsionForce):
            repeat(force.addTorsion, terms(source, "Torsion"), range(1, 9))
        elif isinstance(force, mm.NonbondedForce):
            repeat(force.addParticle, terms(source, "Particle"), ())
            repeat(force.addException, terms(source, "Exception"), range(2))
        elif isinstance(force, mm.CustomNonbondedForce):
            repeat(force.addParticle, [[p] for p in terms(source, "Particle")], ())
            repeat(
                force.addExclusion,
                [source.getExclusionParticles(i) for i in range(source.getNumExclusions())],
                range(2),
            )
        elif isinstance(force, mm.CMMotionRemover):
            force.setFrequency(500)
        else:
            sys.exit(f"cannot tile a {type(force).__name__}")
        system.addForce(force)
    return system


def run_openmm(model: Model, args: argparse.Namespace, wait_for_start: Callable[[], None]) -> Result:
    """Calls `wait_for_start` after all preparation and before the first timed step."""
    os.environ["OPENMM_CPU_THREADS"] = str(args.threads)  # the PME threads only look here
    platform = mm.Platform.getPlatformByName(args.platform)
    properties = {"Threads": str(args.threads)} if args.platform == "CPU" else {"Precision": args.precision}
    result = {
        "version": mm.__version__,
        "platform": args.platform,
        **properties,
        "integrator": "LangevinMiddle 1/ps",
        "ewald_tolerance": args.ewald_tol,
    }

    def start(integrator: Any, hydrogen: float | None) -> Any:
        system = tiled_system(model, hydrogen)
        pme = only(system, mm.NonbondedForce)
        pme.setEwaldErrorTolerance(args.ewald_tol)
        if args.barostat:
            system.addForce(mm.MonteCarloBarostat(1.0, TEMPERATURE, BAROSTAT_STRIDE))
        context = mm.Context(system, integrator, platform, properties)
        context.setPositions(model.x)
        forces = bare(context.getState(getForces=True).getForces(asNumpy=True))
        alpha, *grid = pme.getPMEParametersInContext(context)  # the CPU platform needs one evaluation first
        result.update(ewald_alpha=alpha, pme_grid=grid, pme_order=5, force_error=model.force_error(forces))
        context.applyConstraints(1e-6)
        context.setVelocitiesToTemperature(TEMPERATURE, 1)
        return context

    def advance(context: Any, steps: int) -> float:
        """Seconds for `steps` steps; reading the energy waits for the device to finish."""
        begin = time.perf_counter()
        context.getIntegrator().step(steps)
        energy = bare(context.getState(getEnergy=True).getPotentialEnergy())
        seconds = time.perf_counter() - begin
        if not math.isfinite(energy):
            sys.exit(f"OpenMM: the potential energy is {energy}")
        return seconds

    if args.measure == "drift":
        context = start(mm.VerletIntegrator(DRIFT_STEP_PS), None)
        times, energies = [], []
        for k in range(1, round(args.drift_ps / DRIFT_STEP_PS / DRIFT_STRIDE) + 1):
            context.getIntegrator().step(DRIFT_STRIDE)
            state = context.getState(getEnergy=True)
            times.append(k * DRIFT_STRIDE * DRIFT_STEP_PS)
            energies.append(bare(state.getPotentialEnergy() + state.getKineticEnergy()))
        return {**result, "integrator": "Verlet", **fit_drift(times, energies, model.dof)}

    context = start(mm.LangevinMiddleIntegrator(TEMPERATURE, 1.0, STEP_PS), args.hydrogen_mass)
    if args.measure == "speed":
        is_gpu = args.platform != "CPU"
        if is_gpu:
            advance(context, 2 * BAROSTAT_STRIDE)  # compiles the integrator's and the barostat's kernels
        wait_for_start()
        steps = 20
        while (seconds := advance(context, steps)) < args.seconds / 10:  # doubles as warm-up
            steps *= 2
        steps = convert_to_steps(args.seconds, steps * STEP_PS * 86.4 / seconds, REORDER_INTERVAL if is_gpu else 20)
        rates = [steps * STEP_PS * 86.4 / advance(context, steps) for _ in range(args.repeats)]
        result.update(ns_per_day=statistics.median(rates), ns_per_day_runs=rates, timed_steps=steps)
    return result
