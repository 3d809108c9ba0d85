"""What both programs simulate for the validation page."""

from dataclasses import dataclass, replace

TEMPERATURE = 300.0  # K
CUTOFF = 0.9  # nm
BOLTZMANN = 0.00831446261815324  # kJ / (mol K)


@dataclass(frozen=True)
class Stage:
    """One run from the equilibrated box. A coupled stage has the thermostat (1/ps) and the barostat (1 bar)."""

    name: str
    coupled: bool
    timestep: float  # ps
    duration: float  # ps
    interval: float  # ps between frames

    @property
    def steps(self) -> int:
        return round(self.duration / self.timestep)

    @property
    def period(self) -> int:
        return round(self.interval / self.timestep)

    def lengthened(self, factor: int) -> "Stage":
        return replace(self, duration=factor * self.duration)


NVE = Stage("nve", coupled=False, timestep=0.002, duration=100, interval=0.2)
NPT = Stage("npt", coupled=True, timestep=0.004, duration=300, interval=0.2)

# Each is compared with the first, on a solvated peptide with heavy hydrogens.
VARIANT = Stage("variant", coupled=True, timestep=0.004, duration=600, interval=0.2)
VARIANTS = ("barostat on", "barostatanisotropic on", "barostatconstratio on", "barostatconstxy on", "slowperiod 2")
