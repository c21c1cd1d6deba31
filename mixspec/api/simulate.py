"""The public function `simulate`."""

from mixspec.options.command import command
from mixspec.options.running import Out, Seed
from mixspec.options.simulation import Cows, ReferenceSamples
from mixspec.options.types import Simulation


@command()
def simulate(
    cows: Cows = 3000,
    *,
    reference_samples: ReferenceSamples = 1000,
    seed: Seed = 1,
    out: Out = None,
) -> Simulation:
    """Simulate records, spectra and true breeding values.

    The data are of herds with a pedigree and test days. The reference trait, bhb, is measured in
    whole herds until there are `reference_samples` values.

    Returns
    -------
    Simulation
        The tables records, pedigree, spectra, reference and true_bv.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> data.records["cow"].nunique()
    300
    """
    import mixspec.simulation.simulate as job

    return job.simulate(cows, reference_samples=reference_samples, seed=seed, out=out)
