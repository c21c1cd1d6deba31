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
        parts = self.scores[sets, :, rows][..., None] * self.y_loadings[sets]
        return np.asarray(self.y_mean[sets, None] + np.cumsum(parts, axis=1))

    def first(self, factors: int) -> "Extraction":
        by_factor = "scores", "squares", "y_loadings", "weights", "rotation"
        return replace(self, **{name: getattr(self, name)[:, :factors] for name in by_factor})

    def coefficients(self) -> np.ndarray:
        """Sets × columns × traits, with all factors."""
        return np.asarray(self.rotation.mT @ self.y_loadings)

    def vip(self) -> np.ndarray:
        """Sets × columns: √(p Σ s_k w_k² / Σ s_k), with s_k what factor k explains of y."""
        explained = self.squares * (self.y_loadings**2).sum(axis=2)
        shares = explained * _reciprocal(explained.sum(axis=1, keepdims=True))
        return np.sqrt(self.weights.shape[2] * np.einsum("fk,fkp->fp", shares, self.weights**2))


def _reciprocal(values: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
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
    sets, rows, width = len(member), x.shape[-2], x.shape[-1]
    y_mean = share @ y
    residual = (y.mT - y_mean.mT) * member
    gain = np.ones((1, 1, 1)) if columns is None else columns[:, None, :].astype(float)
    if scale or modified:
        total = _times(member, x * x)
        left = total - _times(member, x) * _times(share, x)  # each column's unexplained squares
        floor = 1e-13 * total
        if scale:
            freedom = member.sum(axis=2, keepdims=True) - 1
            gain = gain * np.sqrt(freedom * _reciprocal(left, left > floor))

    scores, squares = np.zeros((sets, factors, rows)), np.zeros((sets, factors))
    y_loadings = np.zeros((sets, factors, y.shape[-1]))
    weights, rotation = np.zeros((2, sets, factors * directions, width))
    inverse = np.zeros((sets, 1, factors))  # 1 / t't
    alive = np.ones((sets, 1, 1), bool)
    for k in range(factors):
        weight = _times(residual, x)
        if scale or columns is not None:
            weight *= gain
        if y.shape[-1] > 1:
            weight = _dominant(weight)
        length = np.sqrt(weight @ weight.mT)
        if k == 0:
            least = _EXHAUSTED * length
        alive &= length > least
        if modified:
            weight *= np.sqrt(_reciprocal(left * gain**2, (left > floor) & (gain > 0)))
            length = np.sqrt(weight @ weight.mT)
        weight *= _reciprocal(length, alive & (length > 0))
        direction = weight * gain if scale else weight
        score = _times(direction, x.mT)
        score -= score @ share.mT
        size = (score * score) @ member.mT
        along = np.zeros((sets, 1, k))
        for _ in range(2 * bool(k)):  # once leaves roundoff that would build up
            step = ((score * member) @ scores[:, :k].mT) * inverse[..., :k]
            score -= step @ scores[:, :k]
            along += step
        trained = score * member
        square = trained @ trained.mT
        alive &= square > np.maximum(1e-20 * size, _EXHAUSTED**2 * squares[:, None, :1])
        if not alive.any():
            break
        inverse[..., k : k + 1] = _reciprocal(square, alive)
        scores[:, k : k + 1], squares[:, k] = score * alive, (square * alive)[:, 0, 0]
        loading = (residual @ trained.mT) * inverse[..., k : k + 1]
        y_loadings[:, k] = loading[..., 0]
        residual -= loading * trained
        if modified:
            left -= _times(trained, x) ** 2 * inverse[..., k : k + 1]
        if directions:
            weights[:, k : k + 1] = weight * alive
            rotation[:, k : k + 1] = (direction - along @ rotation[:, :k]) * alive
    return Extraction(scores, squares, y_mean[:, 0], y_loadings, weights, rotation)


def _dominant(covariances: np.ndarray) -> np.ndarray:
    """The combination of the traits' covariances with the greatest length."""
    mix = np.linalg.eigh(covariances @ covariances.mT)[1][..., -1]
    mix *= np.sign(np.take_along_axis(mix, np.abs(mix).argmax(axis=1)[:, None], 1))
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
    x, paths = centred(x), []
    size = max(16, _BLOCK // (factors * len(x)))
    for start in range(0, len(training), size):
        block = training[start : start + size]
        usable = None if columns is None else columns[start : start + size]
        found = extract(x, y, block, factors, scale=scale, modified=modified, columns=usable)
        ends = np.cumsum((~block).sum(axis=1))
        paths += np.split(found.predictions(*np.nonzero(~block)), ends[:-1])
    return paths
