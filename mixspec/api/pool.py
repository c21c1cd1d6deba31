"""The public function `pool`."""

from mixspec.api.arguments import option_group
from mixspec.options.command import command
from mixspec.options.models import Parts, PartWeights
from mixspec.options.running import Out
from mixspec.options.tables import Columns, Decimal, Encoding
from mixspec.options.types import Pooled


@command()
def pool(
    parts: Parts,
    *,
    weights: PartWeights = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    columns: Columns = None,
    out: Out = None,
) -> Pooled:
    """Pool fits of some traits each into whole covariance matrices.

    The matrices are positive definite, and can start a fit of all the traits or serve for BLUP.

    Returns
    -------
    Pooled
        The pooled variance components.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> fits = [
    ...     mixspec.fit(data.records, model=f"{traits} ~ C(parity) + pe(cow)")
    ...     for traits in ["milk + fat", "milk + protein", "fat + protein"]
    ... ]
    >>> sorted(set(mixspec.pool(fits).components["trait1"]))
    ['fat', 'milk', 'protein']
    """
    arguments = dict(locals())
    import mixspec.inference.components.pool as job

    return job.pool(
        parts, weights=weights, out=out, settings=option_group(job.ReadOptions, arguments)
    )
