"""The job behind `simulate`, whose options have been checked."""

from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.simulation.milk import Simulation, simulate_study


def simulate(cows: int, *, reference_samples: int, seed: int, out: PathLike | None) -> Simulation:
    Simulation.check_destination(out)
    return saved(simulate_study(cows, seed, reference_samples), out)
