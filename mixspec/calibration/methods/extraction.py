"""PLS factors for many training sets at once, equal to NIPALS but without deflating X.

With r the residual trait, the next score is XX'r made orthogonal to the earlier ones. Doing that
on the training rows and carrying the held-out rows along gives their scores too, so all folds
share two matrix products a factor.
"""

from dataclasses import dataclass, replace

import numpy as np

_EXHAUSTED = 1e-13  # a covariance or score this small beside the first one is roundoff
_BLOCK = 1 << 22  # scores held at a time


@dataclass(frozen=True, eq=False)
class Extraction:
    """The first axis runs over training sets. Factors beyond what one holds are all zeros."""

    scores: np.ndarray  # sets × factors × rows, held-out ones included
    squares: np.ndarray  # t't over the training rows
    y_mean: np.ndarray  # sets × traits
    y_loadings: np.ndarray  # sets × factors × traits
    weights: np.ndarray  # sets × factors × columns, of unit length; empty without `directions`
    rotation: np.ndarray  # W (P'W)⁻¹ likewise, for unscaled columns

    def predictions(self, sets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For these pairs, pairs × factors × traits: with the first 1, 2, ... factors."""
        by_factor = self.scores[sets, :, rows][..., None] * self.y_loadings[sets]
        return np.asarray(self.y_mean[sets, None] + np.cumsum(by_factor, axis=1))

    def first(self, factors: int) -> Extraction:
        return replace(
            self,
            scores=self.scores[:, :factors],
            squares=self.squares[:, :factors],
            y_loadings=self.y_loadings[:, :factors],
            weights=self.weights[:, :factors],
            rotation=self.rotation[:, :factors],
        )

    def coefficients(self) -> np.ndarray:
        """Sets × columns × traits, with all factors."""
        return np.asarray(self.rotation.mT @ self.y_loadings)

    def vip(self) -> np.ndarray:
        """Sets × columns: √(p Σ s_k w_k² / Σ s_k), with s_k what factor k explains of y."""
        explained = self.squares * (self.y_loadings**2).sum(axis=2)
        shares = explained * _reciprocal(explained.sum(axis=1, keepdims=True))
        return np.sqrt(self.weights.shape[2] * np.einsum("fk,fkp->fp", shares, self.weights**2))


def _reciprocal(values: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """1 / values, but 0 where they are not `usable`, or by default not positive."""
    where = values > 0 if usable is None else usable
    return np.asarray(np.divide(1, values, out=np.zeros(values.shape), where=where))


def _times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each set's rows times its own matrix, or in one product times a shared one."""
    if matrix.ndim == 3:
        return np.asarray(rows @ matrix)
    return np.asarray(rows.reshape(-1, len(matrix)) @ matrix).reshape(*rows.shape[:2], -1)


def centred(x: np.ndarray) -> np.ndarray:
    """A constant column becomes exactly 0."""
    shifted = x - x[..., :1, :]
    shifted -= shifted.mean(axis=-2, keepdims=True)
    return np.asarray(shifted)


class _ColumnWeights:
    """Each training set's PLS weights, under its choice of columns, scaling and modification."""

    def __init__(
        self,
        x: np.ndarray,
        member: np.ndarray,
        share: np.ndarray,
        columns: np.ndarray | None,
        *,
        scale: bool,
        modified: bool,
    ) -> None:
        self._x = x
        self._has_gain = scale or columns is not None
        # A column's gain is 0 if the set may not use it, and 1 / SD if it is scaled.
        self.gain = np.ones((1, 1, 1)) if columns is None else columns[:, None, :].astype(float)
        if scale or modified:
            total = _times(member, x * x)
            self._unexplained = total - _times(member, x) * _times(share, x)  # sums of squares
            self._floor = 1e-13 * total
        if scale:
            freedom = member.sum(axis=2, keepdims=True) - 1
            varies = self._unexplained > self._floor
            self.gain = self.gain * np.sqrt(freedom * _reciprocal(self._unexplained, varies))

    def covariances(self, residual: np.ndarray) -> np.ndarray:
        """X'r, or for several traits its dominant combination."""
        weight = _times(residual, self._x)
        if self._has_gain:
            weight *= self.gain
        return _dominant(weight) if residual.shape[1] > 1 else weight

    def to_correlations(self) -> np.ndarray:
        """What modified PLS multiplies the covariances by."""
        usable = (self._unexplained > self._floor) & (self.gain > 0)
        return np.asarray(np.sqrt(_reciprocal(self._unexplained * self.gain**2, usable)))

    def explain(self, training_score: np.ndarray, inverse_square: np.ndarray) -> None:
        """Take a new factor out of the columns' sums of squares."""
        self._unexplained -= _times(training_score, self._x) ** 2 * inverse_square


def extract(
    x: np.ndarray,
    y: np.ndarray,
    training: np.ndarray,
    factors: int,
    *,
    scale: bool = False,
    modified: bool = False,
    columns: np.ndarray | None = None,
    directions: bool = False,
) -> Extraction:
    """`x` (rows × columns, roughly centred) and `y` (rows × traits) may have a first axis of sets.

    `training` marks each set's rows, and `columns` those that it may use. Modified PLS weights a
    column by its residual's correlation with the residual trait, in place of the covariance.
    """
    member = training[:, None, :].astype(float)
    share = member / member.sum(axis=2, keepdims=True)
    y_mean = share @ y
    residual = (y.mT - y_mean.mT) * member
    weighting = _ColumnWeights(x, member, share, columns, scale=scale, modified=modified)

    sets = len(member)
    rows, width = x.shape[-2:]
    scores = np.zeros((sets, factors, rows))
    squares = np.zeros((sets, factors))
    y_loadings = np.zeros((sets, factors, y.shape[-1]))
    weights, rotation = np.zeros((2, sets, factors if directions else 0, width))
    inverse = np.zeros((sets, 1, factors))  # 1 / t't
    alive = np.ones((sets, 1, 1), bool)  # the sets that may hold another factor
    for k in range(factors):
        weight = weighting.covariances(residual)
        length = np.sqrt(weight @ weight.mT)
        if k == 0:
            least_length = _EXHAUSTED * length
        alive &= length > least_length
        if modified:
            weight *= weighting.to_correlations()
            length = np.sqrt(weight @ weight.mT)
        weight *= _reciprocal(length, alive & (length > 0))
        direction = weight * weighting.gain if scale else weight

        score = _times(direction, x.mT)
        score -= score @ share.mT
        square_before = (score * score) @ member.mT
        along_earlier = _orthogonalise(score, scores[:, :k], inverse[..., :k], member)
        training_score = score * member
        square = training_score @ training_score.mT
        alive &= square > np.maximum(1e-20 * square_before, _EXHAUSTED**2 * squares[:, None, :1])
        if not alive.any():
            break

        inverse_square = _reciprocal(square, alive)
        inverse[..., k : k + 1] = inverse_square
        scores[:, k : k + 1] = score * alive
        squares[:, k] = (square * alive)[:, 0, 0]
        loading = (residual @ training_score.mT) * inverse_square
        y_loadings[:, k] = loading[..., 0]
        residual -= loading * training_score
        if modified:
            weighting.explain(training_score, inverse_square)
        if directions:
            weights[:, k : k + 1] = weight * alive
            rotation[:, k : k + 1] = (direction - along_earlier @ rotation[:, :k]) * alive
    return Extraction(scores, squares, y_mean[:, 0], y_loadings, weights, rotation)


def _orthogonalise(
    score: np.ndarray, earlier: np.ndarray, inverse_squares: np.ndarray, member: np.ndarray
) -> np.ndarray:
    """Take the earlier scores out of `score`, in place, and return how much of each it held."""
    along = np.zeros(inverse_squares.shape)
    if earlier.shape[1]:
        for _ in range(2):  # Once would leave roundoff that builds up.
            step = ((score * member) @ earlier.mT) * inverse_squares
            score -= step @ earlier
            along += step
    return along


def _dominant(covariances: np.ndarray) -> np.ndarray:
    """The combination of the traits' covariances with the greatest length."""
    mix = np.linalg.eigh(covariances @ covariances.mT)[1][..., -1]
    largest = np.abs(mix).argmax(axis=1)[:, None]
    mix *= np.sign(np.take_along_axis(mix, largest, 1))
    return np.asarray(mix[:, None, :] @ covariances)


def held_out_paths(
    x: np.ndarray,
    y: np.ndarray,
    training: np.ndarray,
    factors: int,
    *,
    scale: bool = False,
    modified: bool = False,
    columns: np.ndarray | None = None,
) -> list[np.ndarray]:
    """For each training set, its other rows × factor counts × traits."""
    x = centred(x)
    paths = []
    size = max(16, _BLOCK // (factors * len(x)))
    for start in range(0, len(training), size):
        block = training[start : start + size]
        usable = None if columns is None else columns[start : start + size]
        extraction = extract(x, y, block, factors, scale=scale, modified=modified, columns=usable)
        ends = np.cumsum((~block).sum(axis=1))
        paths += np.split(extraction.predictions(*np.nonzero(~block)), ends[:-1])
    return paths
