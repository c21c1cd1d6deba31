"""The public function `lrt`."""

from mixspec.options.command import command
from mixspec.options.models import FirstFit, SecondFit
from mixspec.options.running import OptionalOut
from mixspec.options.types import LikelihoodRatio


@command()
def lrt(first: FirstFit, second: SecondFit, *, out: OptionalOut = None) -> LikelihoodRatio:
    """Compare two REML fits by a likelihood-ratio test and AIC.

    They must have the same records, weights, fixed effects and relationships. There is a test only
    if one model restricts the other.

    Returns
    -------
    LikelihoodRatio
        Each model's log-likelihood and AIC, and any test.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> model = "milk ~ C(parity) + animal(cow) + pe(cow)"
    >>> fit = mixspec.fit(data.records, data.pedigree, model=model)
    >>> smaller = mixspec.fit(data.records, model="milk ~ C(parity) + pe(cow)")
    >>> mixspec.lrt(smaller, fit).test["df"].tolist()
    [1]
    """
    import mixspec.inference.hypotheses.lrt as job

    return job.lrt(first, second, out=out)
