"""Random hard models and data, each fitted by mixspec and by a general optimiser on dense V."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize

import mixspec
from tests.dense import random_covariance
from tests.dense_models import Dense

_FEATURE_CHANCES = {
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
        features = [name for name, chance in _FEATURE_CHANCES.items() if rng.random() < chance]
        traits = rng.choice([1, 2, 3, 4], p=[0.35, 0.4, 0.17, 0.08])
        if "maternal" in features or "curve" in features:
            traits = min(traits, 2)
        records = rng.choice([25, 40, 70, 120])
        animals = 20 + records // rng.integers(2, 5)
        super().__init__(seed, features, traits, animals, records, rng.choice([0, 1.5]))

        y = np.zeros(self.seen.size)
        tail_freedom = rng.choice([3, 1000])
        for term, _, relationships, effects in self.terms:
            root = _awkward_root(rng, len(effects), is_residual=term == "residual")
            draws = rng.standard_t(tail_freedom, (len(relationships), len(effects)))
            values = np.linalg.cholesky(relationships) @ draws @ root.T
            y += self._z(effects) @ values.T.ravel()
        gaps = rng.random(self.seen.shape) < rng.choice([0, 0.2, 0.5])
        gaps[rng.integers(traits, size=records), np.arange(records)] = False
        self.seen &= ~gaps
        self.records[self.traits] = np.where(self.seen, 5 + y.reshape(traits, -1), np.nan).T


def _awkward_root(rng, size, is_residual):
    """The root of a matrix that is full, zero or of rank 1. A residual one only nears rank 1."""
    shape = rng.choice(["full", "zero", "rank 1"], p=[0.5, 0.25, 0.25])
    root = np.linalg.cholesky(random_covariance(rng, size, rng.lognormal()))
    if shape == "rank 1":
        root[:, 1:] *= 0.1 if is_residual else 0
    elif shape == "zero" and not is_residual:
        root *= 0
    return root


class Likelihood:
    """Of the error contrasts, as a function of a square root of each matrix."""

    def __init__(self, case):
        contrasts = scipy.linalg.null_space(case.whole_x().T).T
        values = case.records[case.traits].to_numpy()
        self.y = contrasts @ values.T[case.seen]
        self.kernels = []  # by term: what each element of its matrix adds to V
        self.floors = []
        residual_floor = np.diag(_FLOOR * np.nanvar(values, axis=0))
        for (z, _), described in zip(case.parts(case.truth), case.terms, strict=True):
            term, _, relationships, effects = described
            by_effect = np.array(np.hsplit(contrasts @ z, len(effects)))
            halves = by_effect @ np.linalg.cholesky(relationships)
            self.kernels.append(halves[:, None] @ halves.mT)
            self.floors.append(residual_floor if term == "residual" else 0)

    def at(self, matrices):
        """The log-likelihood, but for a constant, and its gradient by each matrix."""
        v = sum(np.tensordot(g, k) for g, k in zip(matrices, self.kernels, strict=True))
        factor = scipy.linalg.cho_factor(v)
        inverse = scipy.linalg.cho_solve(factor, np.eye(len(v)))
        py = inverse @ self.y
        loglik = -np.log(np.diag(factor[0])).sum() - self.y @ py / 2
        slope_by_v = (np.outer(py, py) - inverse) / 2
        return loglik, [np.tensordot(kernel, slope_by_v) for kernel in self.kernels]

    def maximum(self, start):
        """The highest log-likelihood that BFGS reaches from the matrices `start`."""
        ends = np.cumsum([matrix.size for matrix in start])[:-1]

        def loss(vector):
            pieces = zip(np.split(vector, ends), start, strict=True)
            roots = [piece.reshape(matrix.shape) for piece, matrix in pieces]
            matrices = [r @ r.T + floor for r, floor in zip(roots, self.floors, strict=True)]
            try:
                loglik, slopes = self.at(matrices)
            except np.linalg.LinAlgError:
                return 1e10, vector
            by_root = [(slope @ root).ravel() for slope, root in zip(slopes, roots, strict=True)]
            return -loglik, -2 * np.concatenate(by_root)

        first = np.concatenate([np.linalg.cholesky(matrix).ravel() for matrix in start])
        options = {"maxiter": 400}
        return -scipy.optimize.minimize(loss, first, jac=True, method="BFGS", options=options).fun


@dataclass(frozen=True)
class Verdict:
    status: str  # or refused
    reason: str
    shortfall: float = 0.0  # of the log-likelihood, against the dense optimiser's

    @property
    def outcome(self):
        if self.status in ("refused", "not_converged"):
            if "no maximum" in self.reason:
                return f"{self.status}, with a singular residual matrix"
            return self.status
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
    dense = Likelihood(case)
    ours = [np.nan_to_num(matrix) for matrix in case.matrices(fit)]
    share = dense.y.var() / len(ours)
    equal_shares = [share * np.eye(len(matrix)) for matrix in ours]
    near_ours = [matrix + 0.01 * share * np.eye(len(matrix)) for matrix in ours]
    best = max(dense.maximum(equal_shares), dense.maximum(near_ours))
    our_loglik, _ = dense.at(ours)
    return Verdict(fit.status, " ".join(fit.info["notes"]), best - our_loglik)
