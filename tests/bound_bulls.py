"""Herds in which a stock bull sires 5%, 30% or 95% of the cows, beside AI bulls."""

import numpy as np
import pandas as pd

from tests.dense import random_covariance

SHARES = {"animal": 0.3, "pe": 0.1, "herd_year": 0.3, "residual": 0.5}


def herds_with_stock_bulls(
    herds, size, years=4, traits=1, ai_bulls=40, herds_a_bull=1, regions=1, closed=False, seed=1
):
    """Records and a pedigree. Each year adds about `size` daughters of a herd's own cows.

    A stock bull serves `herds_a_bull` neighbouring herds for two years. Each of the `regions` has
    its own AI bulls. With `closed`, new bulls are sons of the last year's bulls and cows.
    """
    rng = np.random.default_rng(seed)
    parents = [np.zeros((0, 2), int)]

    def born(sires, dams):
        first = 1 + sum(map(len, parents))
        parents.append(np.column_stack([sires, dams]))
        return np.arange(first, first + len(sires))

    def founders(count):
        return born(np.zeros(count, int), np.zeros(count, int))

    herd_sizes = np.maximum(2, rng.poisson(size * rng.gamma(4, 0.25, herds)))
    herd = np.repeat(np.arange(herds), herd_sizes)
    first_of_herd = np.searchsorted(herd, herd)
    herd_size = herd_sizes[herd]
    stock_share = rng.choice([0.05, 0.3, 0.95], herds)[herd]
    circle = herd // herds_a_bull  # the herds that share a stock bull
    cows = founders(len(herd))
    ai = founders(ai_bulls)
    records = []
    for year in range(years):
        bull_dams = rng.choice(cows, ai_bulls) if closed else founders(ai_bulls)
        ai = born(rng.choice(ai[: 2 + ai_bulls // 8], ai_bulls), bull_dams)
        if year % 2 == 0:
            stock = born(rng.choice(ai, circle[-1] + 1), rng.choice(cows, circle[-1] + 1))
        popular = (ai_bulls // regions * rng.random(len(herd)) ** 2).astype(int)
        by_ai = ai[popular * regions + circle % regions]
        sires = np.where(rng.random(len(herd)) < stock_share, stock[circle], by_ai)
        dams = cows[first_of_herd + rng.integers(herd_size)]
        dams = np.where(rng.random(len(herd)) < 0.03, rng.choice(cows, len(herd)), dams)  # bought
        cows = born(sires, dams)
        first_year = pd.DataFrame({"cow": cows, "herd": herd, "year": year, "parity": 1})
        stays = rng.random(len(herd)) < 0.4
        records += [first_year, first_year[stays].assign(year=year + 1, parity=2)]
    born(rng.choice(ai, len(herd) // 4), rng.choice(cows, len(herd) // 4))  # calves

    pedigree = pd.DataFrame(np.vstack(parents), columns=["sire", "dam"])
    pedigree.insert(0, "id", np.arange(1, len(pedigree) + 1))
    table = pd.concat(records, ignore_index=True)
    table["herd_year"] = table["herd"] * 100 + table["year"]
    table[trait_names(traits)] = rng.normal(size=(len(table), traits))  # PEVs do not depend on y
    return table, pedigree


def trait_names(traits):
    return [f"y{k + 1}" for k in range(traits)]


def model_and_components(traits, groups, seed=1):
    """Herd-years are "fixed" or "random" `groups`. Each term has its own correlations."""
    rng = np.random.default_rng(seed)
    names = trait_names(traits)
    rows = []
    for term, share in SHARES.items():
        matrix = random_covariance(rng, traits)
        matrix *= share / np.diag(matrix).mean()
        if term != "herd_year" or groups == "random":
            pairs = zip(*np.triu_indices(traits), strict=True)
            rows += [(term, names[i], names[j], matrix[i, j]) for i, j in pairs]
    herd_year = "(1 | herd_year)" if groups == "random" else "C(herd_year)"
    model = f"{' + '.join(names)} ~ C(parity) + {herd_year} + animal(cow) + pe(cow)"
    return model, pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])


def recorded_offspring(records, pedigree, ids):
    """For these ids: the count of offspring with records, and whether the animal is their sire."""
    recorded = pedigree[pedigree["id"].isin(records["cow"])]
    ids = ids.astype(int)
    as_sire = ids.map(recorded["sire"].value_counts()).fillna(0)
    as_dam = ids.map(recorded["dam"].value_counts()).fillna(0)
    return (as_sire + as_dam).to_numpy(), (as_sire > 0).to_numpy()
