"""Textbook formulas on dense matrices, which the sparse code must agree with, and random data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.linalg

RANDOM = "animal(cow) + pe(cow) + (1 | herd)"
RIGHT = f"C(parity) + age + {RANDOM}"
TERMS = ["animal", "pe", "herd", "residual"]


def random_parents(rng, animals, founders=6, unknown=0.15):
    """Even numbers are males. A short window of parents gives much inbreeding."""
    parents = np.full((animals, 2), -1)
    for animal in range(founders, animals):
        for side in (0, 1):
            candidates = np.arange(side, animal, 2)[-(4 if side == 0 else 15) :]
            parents[animal, side] = rng.choice(candidates) if rng.random() > unknown else -1
    return parents


def tabular_a(parents):
    a = np.zeros((len(parents) + 1,) * 2)  # row -1 stays zero
    for i, (sire, dam) in enumerate(parents):
        a[i, :i] = a[:i, i] = (a[sire, :i] + a[dam, :i]) / 2
        a[i, i] = 1 + a[sire, dam] / 2
    return a[:-1, :-1]


def pedigree_table(parents):
    return (
        pd.DataFrame({"id": np.arange(len(parents)), "sire": parents[:, 0], "dam": parents[:, 1]})
        + 1
    )


def random_covariance(rng, size, scale=1.0):
    loadings = rng.normal(size=(size, size + 3))
    return scale * loadings @ loadings.T / (size + 3)


class Gls:
    """y = Xb + Σ Z u + e, with var(u) given for each Z, and V formed in full."""

    def __init__(self, y, x, random, residual):
        self.y = y
        self.x = x
        self.random = random
        v = residual + sum(z @ g @ z.T for z, g in random)
        inverse = np.linalg.inv(v)
        self.fixed_covariance = np.linalg.inv(x.T @ inverse @ x)
        self.fixed = self.fixed_covariance @ x.T @ inverse @ y
        self.p = inverse - inverse @ x @ self.fixed_covariance @ x.T @ inverse
        logdets = np.linalg.slogdet(v)[1] - np.linalg.slogdet(self.fixed_covariance)[1]
        self.loglik = -0.5 * (logdets + y @ self.p @ y)
        self.residuals = residual @ self.p @ y

    def effects(self, k):
        z, g = self.random[k]
        return g @ z.T @ self.p @ self.y

    def pev(self, k):
        z, g = self.random[k]
        return g - g @ z.T @ self.p @ z @ g


@dataclass
class Herd:
    """Records and a pedigree for the model RIGHT."""

    records: pd.DataFrame
    pedigree: pd.DataFrame
    a: np.ndarray
    traits: list
    truth: list

    @property
    def model(self):
        return f"{' + '.join(self.traits)} ~ {RIGHT}"

    def kernels(self):
        """Z and K of each random term."""
        cow = np.eye(len(self.a))[self.records["cow"] - 1]
        pe, herd = (pd.get_dummies(self.records[c]).to_numpy(float) for c in ("cow", "herd"))
        return [(cow, self.a), (pe, np.eye(pe.shape[1])), (herd, np.eye(herd.shape[1]))]

    def gls(self, matrices):
        """Vectors run over traits, and within a trait over records or levels."""
        y = self.records[self.traits].to_numpy().T.ravel()
        seen = ~np.isnan(y)
        eye = np.eye(len(self.traits))
        dummies = pd.get_dummies(self.records["parity"], drop_first=True)
        x = np.column_stack([np.ones(len(dummies)), dummies, self.records["age"]]).astype(float)
        pairs = zip(self.kernels(), matrices, strict=False)
        random = [(np.kron(eye, z)[seen], np.kron(g, k)) for (z, k), g in pairs]
        residual = np.kron(matrices[-1], np.eye(len(x)))[np.ix_(seen, seen)]
        return Gls(y[seen], np.kron(eye, x)[seen], random, residual)

    def components(self, matrices):
        rows = []
        for term, matrix in zip(TERMS, matrices, strict=True):
            for i, j in zip(*np.triu_indices(len(matrix)), strict=True):
                rows.append((term, self.traits[i], self.traits[j], matrix[i, j]))
        return pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])


def random_herd(seed, traits=1, missing=0.0, animals=70, records=130, truth=None):
    rng = np.random.default_rng(seed)
    parents = random_parents(rng, animals)
    table = pd.DataFrame(
        {
            "cow": rng.integers(animals // 7, animals - 8, records) + 1,  # the youngest have none
            "herd": rng.integers(max(8, records // 15), size=records) + 1,
            "parity": rng.permutation(np.arange(records) % 3) + 1,
            "age": rng.normal(40, 5, records),
        }
    )
    if truth is None:
        truth = [random_covariance(rng, traits, scale) for scale in (1, 0.7, 0.7, 1)]
    names = [f"y{k + 1}" for k in range(traits)]
    herd = Herd(table, pedigree_table(parents), tabular_a(parents), names, truth)
    y = 10 + table[["parity"]].to_numpy() + 0.1 * table[["age"]].to_numpy()
    for (z, k), g in zip([*herd.kernels(), (np.eye(records),) * 2], truth, strict=True):
        values, vectors = scipy.linalg.eigh(g)
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        y = y + z @ np.linalg.cholesky(k) @ rng.normal(size=(len(k), traits)) @ root
    gaps = rng.random(y.shape) < missing
    gaps[np.arange(records), rng.integers(traits, size=records)] = False
    table[herd.traits] = np.where(gaps, np.nan, y)
    return herd


def matrices_of(fit, column="estimate"):
    """By term, in the fit's order."""
    matrices = {}
    for term, rows in fit.components.groupby("term", sort=False):
        matrix = np.zeros((len(fit.traits), len(fit.traits)))
        i = rows["trait1"].map(fit.traits.index)
        j = rows["trait2"].map(fit.traits.index)
        matrix[i, j] = matrix[j, i] = rows[column]
        matrices[term] = matrix
    return matrices


def by_animal(fit, column, ids):
    """Animals × traits, for these ids."""
    wide = fit.stored("ebv").pivot(index="id", columns="trait", values=column)
    return wide.loc[[str(name) for name in ids], fit.traits].to_numpy()
