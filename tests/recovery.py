"""Fits of replicated simulations, set against the values that they were made from."""

import numpy as np
import pandas as pd

import mixspec
from mixspec.simulation.population import simulate_population
from mixspec.simulation.traits import covariance_matrices, simulate_traits

_RIGHT = "C(parity) + legendre(dim, 3) + animal(cow) + pe(cow) + (1 | herd:date)"
_SHARES = np.array([[0.3, 0.2, 0.15, 0.35], [0.15, 0.15, 0.2, 0.5]])


def replicate(seed, cows, traits, engine="auto"):
    """Rows of quantity, trait and value. A second trait lacks a fifth of its values."""
    rng = np.random.default_rng([seed, 11])
    names = [f"y{k + 1}" for k in range(traits)]
    population = simulate_population(cows, rng)
    matrices = covariance_matrices(_SHARES[:traits], rng)
    y, true_values = simulate_traits(population, matrices, rng)
    y[rng.random(len(y)) < 0.2, 1:] = np.nan
    records = population.records.copy()
    records[names] = y
    model = f"{' + '.join(names)} ~ {_RIGHT}"
    fit = mixspec.fit(records, population.pedigree, model=model, engine=engine)
    assert fit.status != "not_converged"
    for k, name in enumerate(names):
        yield from _variance_rows(fit, name, _SHARES[k])
        yield from _accuracy_rows(fit, name, true_values[:, k], records["cow"])


def _variance_rows(fit, trait, shares):
    """Each trait's true variance is 1, so the `shares` are its true components."""
    variances = fit.components.query("trait1 == trait2 == @trait")
    for row, share in zip(variances.itertuples(), shares, strict=True):
        yield f"variance of {row.term}, over the true one", trait, row.estimate / share
    h2 = fit.parameters.query("parameter == 'heritability' and trait1 == @trait").iloc[0]
    yield "heritability, over the true one", trait, h2["estimate"] / shares[0]
    is_covered = abs(h2["estimate"] - shares[0]) <= 1.96 * h2["se"]
    yield "95% interval covers the heritability", trait, float(is_covered)


def _accuracy_rows(fit, trait, true_values, recorded_cows):
    ebv = fit.ebv.query("trait == @trait")
    ids = ebv["id"].astype(int)
    true_bv = true_values[ids - 1]
    is_recorded = ids.isin(recorded_cows).to_numpy()
    for group, rows in ("recorded", is_recorded), ("other", ~is_recorded):
        accuracy = np.corrcoef(true_bv[rows], ebv["ebv"][rows])[0, 1]
        yield f"squared accuracy, {group} animals", trait, accuracy**2
        yield f"mean reliability, {group} animals", trait, ebv["reliability"][rows].mean()


def summary(rows):
    table = pd.DataFrame(rows, columns=["quantity", "trait", "value"])
    return table.groupby(["quantity", "trait"], sort=False)["value"].agg(["mean", "sem"])
