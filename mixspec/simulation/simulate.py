"""`simulate`: a study with known breeding values, of any size."""

from mixspec.errors import InputError
from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.naming import option
from mixspec.simulation.milk import Simulation, simulate_study

_FEWEST_COWS = 50
_MOST_COWS = 1_500_000


def simulate(
    cows: int = 3000, *, reference_samples: int = 1000, seed: int = 1, out: PathLike | None = None
) -> Simulation:
    """Simulate herds, a pedigree, test days, spectra and a trait with known breeding values.

    The reference trait is measured in whole herds, until there are `reference_samples` values.
    """
    if not _FEWEST_COWS <= cows <= _MOST_COWS or reference_samples < 1 or seed < 0:
        raise InputError(
            f"{option('cows')} takes {_FEWEST_COWS} to {_MOST_COWS:,}, "
            f"{option('reference_samples')} at least 1, and {option('seed')} at least 0."
        )
    Simulation.check_destination(out)
    return saved(simulate_study(cows, seed, reference_samples), out)
