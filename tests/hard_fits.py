"""Random hard models and data, each fitted by mixspec and by a general optimiser on dense V."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize

import mixspec
from tests.dense import random_covariance
from tests.dense_models import Dense

_FEATURES = {
    "maternal": 0.15,
    "curve": 0.15,
    "groups": 0.15,
    "weights": 0.2,
    "classes": 0.15,
    "own terms": 0.15,
}
_FLOOR = 1e-6  # of a residual matrix, as a share of each trait's variance
TOLERANCE = 1e-3  # of the log-likelihood


class Hard(Dense):
    """Tiny, unbalanced and heavy-tailed, with zero variances, correlations of 1 and many gaps."""

    def __init__(self, seed):
        rng = np.random.default_rng([seed, 7])
        features = [name for name, chance in _FEATURES.items() if rng.random() < chance]
        traits = rng.choice([1, 2, 3, 4], p=[0.35, 0.4, 0.17, 0.08])
        traits = min(traits, 2) if {"maternal", "curve"} & set(features) else traits
        records = rng.choice([25, 40, 70, 120])
        super().__init__(
            seed,
            features,
            traits,
            20 + records // rng.integers(2, 5),
            records,
            rng.choice([0, 1.5]),
        )
        y, tails = np.zeros(self.seen.size), rng.choice([3, 1000])
        for term, _, k, effects in self.terms:
            size, kind = len(effects), rng.choice(["full", "zero", "rank 1"], p=[0.5, 0.25, 0.25])
            root = np.linalg.cholesky(random_covariance(rng, size, rng.lognormal()))
            if kind == "rank 1" or (kind == "zero" and term != "residual"):
                root[:, int(kind == "rank 1") :] *= 0.1 * (term == "residual")
            y += (
                self._z(effects)
                @ (np.linalg.cholesky(k) @ rng.standard_t(tails, (len(k), size)) @ root.T).T.ravel()
            )
        gaps = rng.random(self.seen.shape) < rng.choice([0, 0.2, 0.5])
        gaps[rng.integers(traits, size=records), np.arange(records)] = False
        self.seen &= ~gaps
        self.records[self.traits] = np.where(self.seen, 5 + y.reshape(traits, -1), np.nan).T


class Likelihood:
    """Of the error contrasts, as a function of a square root of each matrix."""

    def __init__(self, case):
        contrasts = scipy.linalg.null_space(case.whole_x().T).T
        values = case.records[case.traits].to_numpy()
        self.y, self.kernels, self.floors = contrasts @ values.T[case.seen], [], []
        for (z, _), (term, _, k, effects) in zip(case.parts(case.truth), case.terms, strict=True):
            halves = np.array(np.hsplit(contrasts @ z, len(effects))) @ np.linalg.cholesky(k)
            self.kernels.append(halves[:, None] @ halves.mT)
            self.floors.append(
                np.diag(_FLOOR * np.nanvar(values, axis=0)) if term == "residual" else 0
            )

    def at(self, matrices):
        """The log-likelihood, but for a constant, and its gradient by each matrix."""
        v = sum(np.tensordot(g, k) for g, k in zip(matrices, self.kernels, strict=True))
        factor = scipy.linalg.cho_factor(v)
        inverse = scipy.linalg.cho_solve(factor, np.eye(len(v)))
        py = inverse @ self.y
        slope = (np.outer(py, py) - inverse) / 2
        return -np.log(np.diag(factor[0])).sum() - self.y @ py / 2, [
            np.tensordot(k, slope) for k in self.kernels
        ]

    def maximum(self, start):
        ends = np.cumsum([g.size for g in start])[:-1]

        def unpacked(vector):
            roots = [
                part.reshape(g.shape) for part, g in zip(np.split(vector, ends), start, strict=True)
            ]
            return roots, [r @ r.T + floor for r, floor in zip(roots, self.floors, strict=True)]

        def loss(vector):
            roots, matrices = unpacked(vector)
            try:
                value, slopes = self.at(matrices)
            except np.linalg.LinAlgError:
                return 1e10, vector
            return -value, -2 * np.concatenate(
                [(s @ r).ravel() for s, r in zip(slopes, roots, strict=True)]
            )

        first = np.concatenate([np.linalg.cholesky(g).ravel() for g in start])
        found = scipy.optimize.minimize(
            loss, first, jac=True, method="BFGS", options={"maxiter": 400}
        )
        return -found.fun, unpacked(found.x)[1]


@dataclass(frozen=True)
class Verdict:
    status: str  # or refused
    reason: str
    shortfall: float = 0.0  # of the log-likelihood, against the dense optimiser's

    @property
    def outcome(self):
        if self.status in ("refused", "not_converged"):
            return self.status + ", with a singular residual matrix" * ("no maximum" in self.reason)
        if self.shortfall < TOLERANCE:
            return "at the optimum"
        return "lower, and warns of several maxima" if "several maxima" in self.reason else "FALSE"


def judge(seed):
    case = Hard(seed)
    try:
        fit = mixspec.fit(**case.inputs, missing="none")
    except mixspec.InputError as error:
        return Verdict("refused", str(error))
    for values in (
        fit.components["estimate"],
        fit.ebv[["ebv", "pev", "reliability"]],
        fit.fitted["fitted"],
        fit.loglik,
    ):
        assert np.isfinite(values).all(axis=None), seed
    assert fit.ebv["reliability"].between(0, 1).all(), seed
    dense, ours = Likelihood(case), [np.nan_to_num(g) for g in case.matrices(fit)]
    share = dense.y.var() / len(ours)
    starts = (
        [share * np.eye(len(g)) for g in ours],
        [g + 0.01 * share * np.eye(len(g)) for g in ours],
    )
    best = max(dense.maximum(start)[0] for start in starts)
    return Verdict(fit.status, " ".join(fit.info["notes"]), best - dense.at(ours)[0])
