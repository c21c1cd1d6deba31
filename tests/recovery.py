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
    rng, names = np.random.default_rng([seed, 11]), [f"y{k + 1}" for k in range(traits)]
    population = simulate_population(cows, rng)
    y, true = simulate_traits(population, covariance_matrices(_SHARES[:traits], rng), rng)
    y[rng.random(len(y)) < 0.2, 1:] = np.nan
    records = population.records.assign(**dict(zip(names, y.T, strict=True)))
    fit = mixspec.fit(
        records, population.pedigree, model=f"{' + '.join(names)} ~ {_RIGHT}", engine=engine
    )
    assert fit.status != "not_converged"
    for k, name in enumerate(names):
        variances = fit.components.query("trait1 == trait2 == @name")
        for term, estimate, share in zip(
            variances["term"], variances["estimate"], _SHARES[k], strict=True
        ):
            yield f"variance of {term}, over the true one", name, estimate / share
        h2 = fit.parameters.query("parameter == 'heritability' and trait1 == @name").iloc[0]
        yield "heritability, over the true one", name, h2["estimate"] / _SHARES[k, 0]
        yield (
            "95% interval covers the heritability",
            name,
            float(abs(h2["estimate"] - _SHARES[k, 0]) <= 1.96 * h2["se"]),
        )
        ebv = fit.ebv.query("trait == @name")
        own, recorded = (
            true[ebv["id"].astype(int) - 1, k],
            ebv["id"].astype(int).isin(records["cow"]).to_numpy(),
        )
        for group, rows in ("recorded", recorded), ("other", ~recorded):
            accuracy = np.corrcoef(own[rows], ebv["ebv"][rows])[0, 1]
            yield f"squared accuracy, {group} animals", name, accuracy**2
            yield f"mean reliability, {group} animals", name, ebv["reliability"][rows].mean()


def summary(rows):
    table = pd.DataFrame(rows, columns=["quantity", "trait", "value"])
    return table.groupby(["quantity", "trait"], sort=False)["value"].agg(["mean", "sem"])
