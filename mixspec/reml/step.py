"""One step of the outer iteration: a quadratic model maximised over semi-definite matrices."""

import itertools

import numpy as np
from scipy.linalg import block_diag, lapack

from mixspec.reml.parameters import congruence, from_coordinates, to_matrices, to_vector
from mixspec.runtime.threads import threaded_blas

_GAP = 1e-13  # per eigenvalue, relative to the information's scale
_ROUNDOFF = 1e-14
_FEASIBLE = 1e-11  # by which an equality may be missed
_FAR = 1e-3  # the share of a large gain that may be left
_MANY = 500  # parameters that are worth threads
_MOST_ROUNDS = 80


def constrained_step(
    score: np.ndarray,
    information: np.ndarray,
    room: np.ndarray,
    sizes: list[int],
    equalities: np.ndarray | None = None,
    target: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Maximise g'd - ½ d'Hd subject to the matrices of room + d being ⪰ 0, and to Ed = target."""
    rows = np.empty((0, len(score))) if equalities is None else equalities
    with threaded_blas(len(score) > _MANY):
        step = _solve_within(information, score, rows, target + np.zeros(len(rows)))
        if all(np.linalg.eigvalsh(matrix)[0] > 0 for matrix in to_matrices(room + step, sizes)):
            return step
        level = target + rows @ room
        return _interior_point(score, information, room, sizes, rows, level) - room


def _solve_within(
    matrix: np.ndarray, right: np.ndarray, rows: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Minimise ½ x'Mx - right'x subject to rows·x = target."""
    if not len(rows):
        return _solve(matrix, right)
    basis, upper = np.linalg.qr(rows.T, "complete")
    x = basis[:, : len(rows)] @ lapack.dtrtrs(upper[: len(rows)], target, trans=1)[0]
    free = basis[:, len(rows) :]
    if not free.size:
        return np.asarray(x)
    return np.asarray(x + free @ _solve(free.T @ matrix @ free, free.T @ (right - matrix @ x)))


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For a matrix that is positive definite but for roundoff, which a ridge makes up for."""
    diagonal = np.diag(matrix)
    ridge = _ROUNDOFF
    while True:
        ridged = matrix.T.copy("F")
        np.fill_diagonal(ridged, diagonal * (1 + ridge))
        factor, failed = lapack.dpotrf(ridged, lower=True, overwrite_a=True, clean=False)
        if not failed or ridge > 1:
            return np.asarray(lapack.dpotrs(factor, right, lower=True)[0])
        ridge *= 100


def _transformed(information: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    """J'HJ for a block-diagonal J."""
    edges = itertools.accumulate(map(len, blocks), initial=0)
    spans = [slice(*pair) for pair in itertools.pairwise(edges)]
    result = np.empty_like(information)
    for (i, rows), (j, columns) in itertools.combinations_with_replacement(enumerate(spans), 2):
        result[rows, columns] = blocks[i].T @ information[rows, columns] @ blocks[j]
        result[columns, rows] = result[rows, columns].T
    return result


class _PrimalDual:
    """Matrices S and their duals Z, held as W and σ with S = W diag(σ) W' and W'ZW = diag(σ).

    Neighbouring matrices of one size form a stack, and each list has an entry for each stack.
    """

    def __init__(self, sizes: list[int], magnitude: float) -> None:
        self._identities = []
        for size, run in itertools.groupby(sizes):
            self._identities.append(np.tile(np.eye(size), (len(list(run)), 1, 1)))
        self._w = [identity * magnitude**-0.25 for identity in self._identities]
        self._sigma = [np.full(w.shape[:2], np.sqrt(magnitude)) for w in self._w]
        lengths = [len(to_vector([w])) for w in self._w]
        self._edges = list(itertools.accumulate(lengths, initial=0))

    def _stacks(self, vectors: np.ndarray) -> list[np.ndarray]:
        stacks = []
        for (start, end), w in zip(itertools.pairwise(self._edges), self._w, strict=True):
            by_matrix = vectors[..., start:end].reshape(*vectors.shape[:-1], len(w), -1)
            stacks.append(from_coordinates(by_matrix, w.shape[1]))
        return stacks

    def point(self) -> np.ndarray:
        """S."""
        pairs = zip(self._w, self._sigma, strict=True)
        return to_vector([w * sigma[:, None] @ w.mT for w, sigma in pairs])

    def total_gap(self) -> float:
        """Σ tr(SZ)."""
        return float(sum(np.vdot(sigma, sigma) for sigma in self._sigma))

    def inverse_sigma(self) -> np.ndarray:
        pairs = zip(self._identities, self._sigma, strict=True)
        return to_vector([identity / sigma[:, None] for identity, sigma in pairs])

    def congruences(self) -> list[np.ndarray]:
        """For each matrix, X → WXW' on coordinates."""
        return list(itertools.chain.from_iterable(congruence(w) for w in self._w))

    def scaled(self, gradient: np.ndarray) -> np.ndarray:
        """W'GW."""
        pairs = zip(self._w, self._stacks(gradient), strict=True)
        return to_vector([w.mT @ stack @ w for w, stack in pairs])

    def advance(self, primal: np.ndarray, centre: np.ndarray) -> float:
        """Take the share of a scaled Newton step that keeps S and Z definite, and return it."""
        pairs = zip(self._identities, self._sigma, strict=True)
        diagonals = [identity * sigma[:, None] for identity, sigma in pairs]
        dual = centre - to_vector(diagonals) - primal
        moves = self._stacks(np.array([primal, dual]))
        steepest_fall = 0.95
        for move, sigma in zip(moves, self._sigma, strict=True):
            relative = move / np.sqrt(sigma[:, None] * sigma[..., None])
            steepest_fall = max(steepest_fall, -np.linalg.eigvalsh(relative).min())
        length = 0.95 / steepest_fall
        for k, move in enumerate(moves):
            primal_root, dual_root = np.linalg.cholesky(diagonals[k] + length * move)
            _, self._sigma[k], turn = np.linalg.svd(dual_root.mT @ primal_root)
            self._w[k] = self._w[k] @ primal_root @ turn.mT / np.sqrt(self._sigma[k])[:, None]
        return length


def _interior_point(
    score: np.ndarray,
    information: np.ndarray,
    room: np.ndarray,
    sizes: list[int],
    rows: np.ndarray,
    level: np.ndarray,
) -> np.ndarray:
    """Primal-dual path following with Nesterov-Todd scaling, for S = room + d and rows·S = level.

    Unlike first-order methods, it takes 15 to 30 rounds however the information is conditioned.
    """
    magnitude = max(1.0, float(np.abs(score).max()), float(np.abs(information @ room).max()))
    pair = _PrimalDual(sizes, magnitude)
    goal = _GAP * float(np.diag(information).min() + 1e-3)
    shrink = 0.3  # the share of the gap that a round aims to leave
    for _ in range(_MOST_ROUNDS):
        point = pair.point()
        gap = pair.total_gap() / sum(sizes)
        slope = score - information @ (point - room)
        gain = float((score + slope) @ (point - room)) / 2
        shortfall = level - rows @ point
        is_near = gap < goal or (gain > len(room) and gap * sum(sizes) < _FAR * gain)
        is_feasible = np.abs(shortfall).max(initial=0) < _FEASIBLE
        if (is_near and is_feasible) or gap < _ROUNDOFF * goal:
            break

        centre = shrink * gap * pair.inverse_sigma()
        congruences = pair.congruences()
        curvature = _transformed(information, congruences)
        curvature.flat[:: len(room) + 1] += 1
        scaled_rows = rows @ block_diag(*congruences) if len(rows) else rows
        primal = _solve_within(curvature, centre + pair.scaled(slope), scaled_rows, shortfall)
        length = pair.advance(primal, centre)
        shrink = 0.03 if length > 0.9 else 0.3
    return point
