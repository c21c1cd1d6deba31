"""Steps that are timed inside one process: `calibration_steps.py STEP DATA [ARGUMENT...]`.

DATA is an .npz file of spectra x, their trait y, and new spectra. Each step prints its seconds.
"""

import sys
import time
import timeit
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

FACTORS = 20
Data = Mapping[str, np.ndarray]


def best_time(function: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(function, number=1, repeat=repeats))


def cross_validation(data: Data, folds: str) -> float:
    from mixspec.calibration.methods.pls import FactorMethod

    fold_of_sample = np.arange(len(data["y"])) % int(folds)
    is_training = fold_of_sample != np.arange(int(folds))[:, None]
    held_out = partial(FactorMethod().held_out, data["x"], data["y"][:, None], is_training, FACTORS)
    return best_time(held_out, repeats=5)


def ikpls(data: Data) -> float:
    """Leave-one-out, by the quickest of its algorithms and its kinds of cross-validation."""
    from ikpls import numpy as plain
    from ikpls.fast_cross_validation import numpy as fast

    folds = np.arange(len(data["y"]))
    times = []
    for module, algorithm in (fast, 1), (fast, 2), (plain, 1):
        model = module.PLS(algorithm, scale_X=False, scale_Y=False)
        start = time.perf_counter()
        model.cross_validate(data["x"], data["y"], FACTORS, folds, np.subtract, n_jobs=1, verbose=0)
        times.append(time.perf_counter() - start)
    return min(times)


def local_changepoint(data: Data) -> float:
    from mixspec.estimators import LocalChangepointPLS

    def fit_and_predict() -> None:
        LocalChangepointPLS().fit(data["x"], data["y"]).predict(data["new"])

    return best_time(fit_and_predict, repeats=3)


def sampler(data: Data, method: str, draws_path: str) -> float:
    """Also saves the draws, with those of the predictions for eight new spectra."""
    from mixspec.calibration.methods.bayes.posterior import sample_posterior
    from mixspec.calibration.recipe import Recipe

    defaults = Recipe(method=method)
    sample = partial(
        sample_posterior,
        method,
        seed=1,
        iterations=defaults.iterations,
        burn_in=defaults.dropped_draws,
        chains=defaults.chains,
    )
    sample(data["x"][:20, :5], data["y"][:20])  # This loads the compiled code.
    start = time.perf_counter()
    posterior = sample(data["x"], data["y"], watched=data["new"][:8])
    seconds = time.perf_counter() - start
    np.savez(draws_path, **posterior.quantities())
    return seconds


if __name__ == "__main__":
    step, path, *step_arguments = sys.argv[1:]
    with np.load(path) as arrays:
        print(globals()[step](dict(arrays), *step_arguments))
