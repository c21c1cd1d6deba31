"""Steps that are timed inside one process, on an .npz of x, y and new. Each prints its seconds."""

import sys
import timeit
from pathlib import Path

import numpy as np

FACTORS = 20


def best(function, repeats=3):
    return min(timeit.repeat(function, number=1, repeat=repeats))


def cross_validation(x, y, new, folds):
    from mixspec.calibration.methods.pls import FactorMethod

    training = np.arange(len(x)) % int(folds) != np.arange(int(folds))[:, None]
    return best(lambda: FactorMethod().held_out(x, y[:, None], training, FACTORS), 5)


def ikpls(x, y, new):
    """The quickest of its two algorithms, each with and without its fast cross-validation."""
    from ikpls import numpy as plain
    from ikpls.fast_cross_validation import numpy as fast

    def seconds(module, algorithm):
        model, folds = module.PLS(algorithm, scale_X=False, scale_Y=False), np.arange(len(x))
        return best(
            lambda: model.cross_validate(x, y, FACTORS, folds, np.subtract, n_jobs=1, verbose=0), 1
        )

    return min(
        seconds(module, algorithm) for module, algorithm in ((fast, 1), (fast, 2), (plain, 1))
    )


def local_changepoint(x, y, new):
    from mixspec.estimators import LocalChangepointPLS

    return best(lambda: LocalChangepointPLS().fit(x, y).predict(new))


def sampler(x, y, new, method, draws):
    from mixspec.calibration.methods.bayes.posterior import sample_posterior
    from mixspec.calibration.recipe import Recipe

    recipe, found = Recipe(method=method), []
    lengths = {
        "iterations": recipe.iterations,
        "burn_in": recipe.dropped_draws,
        "chains": recipe.chains,
    }
    sample_posterior(method, x[:20, :5], y[:20], seed=1, **lengths)  # loads the compiled code
    seconds = best(
        lambda: found.append(sample_posterior(method, x, y, seed=1, watched=new[:8], **lengths)), 1
    )
    np.savez(draws, **found[0].quantities())
    return seconds


if __name__ == "__main__":
    with np.load(Path(sys.argv[2])) as data:
        print(globals()[sys.argv[1]](data["x"], data["y"], data["new"], *sys.argv[3:]))
