"""The public function `demo`."""

from mixspec.options.command import command
from mixspec.options.running import Out, Seed
from mixspec.options.simulation import Cows
from mixspec.options.types import Evaluation


@command()
def demo(*, cows: Cows = 3000, seed: Seed = 1, out: Out = None) -> Evaluation:
    """Simulate a study, calibrate it, and compare DP with IP.

    Half of the measured herds train the calibration, and the others are the validation set. It
    needs at least 300 cows. `out` gets the folders data, calibration, evaluation, scan and lists,
    and report.html.

    Returns
    -------
    Evaluation
        The fits of both routes, and their comparison.

    Examples
    --------
    >>> import mixspec
    >>> evaluation = mixspec.demo(cows=300)
    >>> evaluation.routes["dp"].traits
    ['bhb_predicted']
    """
    import mixspec.workflow.demo as job

    return job.demo(cows=cows, seed=seed, out=out)
