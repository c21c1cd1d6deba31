"""The public function `study`."""

from mixspec.options.command import command
from mixspec.options.running import Out, Scheduler, Seed
from mixspec.options.simulation import (
    R2,
    Difference,
    FactorCounts,
    ReferenceCows,
    Scores,
    StudyCows,
    StudyReplicates,
)
from mixspec.options.types import Study


@command()
def study(
    *,
    r2: R2 = (0.3, 0.7),
    factors: FactorCounts = (2, 4),
    scores: Scores = ("pls", "pca"),
    difference: Difference = (0, 1),
    cows: StudyCows = 1500,
    reference_cows: ReferenceCows = 300,
    replicates: StudyReplicates = 10,
    seed: Seed = 1,
    scheduler: Scheduler = None,
    out: Out = None,
) -> Study:
    """Compare DP, IP and the joint route in replicated simulations.

    Every combination of `r2`, `factors`, `scores` and `difference` is simulated, calibrated and
    evaluated.

    Returns
    -------
    Study
        The accuracy of each route in each replicate, their means, and paired contrasts.

    Examples
    --------
    >>> import mixspec
    >>> study = mixspec.study(
    ...     r2=0.7, factors=1, scores="pls", difference=1, cows=200, reference_cows=0, replicates=2
    ... )
    >>> study.replicates["replicate"].unique().tolist()
    [1, 2]
    """
    import mixspec.workflow.replicates as job

    return job.study(
        r2=r2,
        factors=factors,
        scores=scores,
        difference=difference,
        cows=cows,
        reference_cows=reference_cows,
        replicates=replicates,
        seed=seed,
        scheduler=scheduler,
        out=out,
    )
