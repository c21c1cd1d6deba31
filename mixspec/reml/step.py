"""One step of the outer iteration: a quadratic model maximised over semi-definite matrices."""

import itertools

import numpy as np
from scipy.linalg import block_diag, lapack

from mixspec.reml.parameters import congruence, from_coordinates, to_matrices, to_vector
from mixspec.runtime.threads import threaded_blas

_GAP = 1e-13  # per eigenvalue, relative to the information's scale
_ROUNDOFF, _FEASIBLE = 1e-14, 1e-11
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
        return _interior_point(score, information, room, sizes, rows, target + rows @ room) - room


def _solve_within(
    matrix: np.ndarray, right: np.ndarray, rows: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Minimise ½ x'Mx - right'x subject to rows·x = target."""
    if not len(rows):
        return _solve(matrix, right)
    basis, upper = np.linalg.qr(rows.T, "complete")
    x = basis[:, : len(rows)] @ lapack.dtrtrs(upper[: len(rows)], target, trans=1)[0]
    free = basis[:, len(rows) :]
    return np.asarray(
        x + free @ _solve(free.T @ matrix @ free, free.T @ (right - matrix @ x)) if free.size else x
    )


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For a matrix that is positive definite but for roundoff, which a ridge makes up for."""
    diagonal, ridge = np.diag(matrix), _ROUNDOFF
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
    parts = [slice(*pair) for pair in itertools.pairwise(edges)]
    result = np.empty_like(information)
    for (i, rows), (j, columns) in itertools.combinations_with_replacement(enumerate(parts), 2):
        result[rows, columns] = blocks[i].T @ information[rows, columns] @ blocks[j]
        result[columns, rows] = result[rows, columns].T
    return result


def _interior_point(
    score: np.ndarray,
    information: np.ndarray,
    room: np.ndarray,
    sizes: list[int],
    rows: np.ndarray,
    level: np.ndarray,
) -> np.ndarray:
    """Primal-dual path following with Nesterov-Todd scaling, for S = room + d and its dual Z,
    with rows·S = level.

    Each pair is held as W and σ, with S = W diag(σ) W' and W'ZW = diag(σ). Unlike first-order
    methods this takes 15 to 30 rounds however badly the information is conditioned. Neighbouring
    matrices of one size form a stack.
    """
    size = max(1.0, float(np.abs(score).max()), float(np.abs(information @ room).max()))
    units = [np.array([np.eye(n) for _ in run]) for n, run in itertools.groupby(sizes)]
    scalings = [unit * size**-0.25 for unit in units]
    sigmas = [np.full(unit.shape[:2], np.sqrt(size)) for unit in units]
    edges = list(itertools.accumulate((len(to_vector([unit])) for unit in units), initial=0))

    def stacks(vectors: np.ndarray) -> list[np.ndarray]:
        lead = vectors.shape[:-1]
        return [
            from_coordinates(vectors[..., start:end].reshape(*lead, len(unit), -1), unit.shape[1])
            for (start, end), unit in zip(itertools.pairwise(edges), units, strict=True)
        ]

    target, shrink = _GAP * float(np.diag(information).min() + 1e-3), 0.3
    for _ in range(_MOST_ROUNDS):
        point = to_vector([w * s[:, None] @ w.mT for w, s in zip(scalings, sigmas, strict=True)])
        gap = float(sum(np.vdot(s, s) for s in sigmas)) / sum(sizes)
        slope = score - information @ (point - room)
        gain = float((score + slope) @ (point - room)) / 2
        short = level - rows @ point
        near = gap < target or (gain > len(room) and gap * sum(sizes) < _FAR * gain)
        if (near and np.abs(short).max(initial=0) < _FEASIBLE) or gap < _ROUNDOFF * target:
            break
        diagonals = [unit * s[:, None] for unit, s in zip(units, sigmas, strict=True)]
        centre = (
            shrink * gap * to_vector([u / s[:, None] for u, s in zip(units, sigmas, strict=True)])
        )
        turns = [turn for w in scalings for turn in congruence(w)]
        curvature = _transformed(information, turns)
        curvature.flat[:: len(room) + 1] += 1
        right = centre + to_vector(
            [w.mT @ m @ w for w, m in zip(scalings, stacks(slope), strict=True)]
        )
        primal = _solve_within(
            curvature, right, rows @ block_diag(*turns) if len(rows) else rows, short
        )
        moves = stacks(np.array([primal, centre - to_vector(diagonals) - primal]))  # and the dual
        relative = (
            m / np.sqrt(s[:, None] * s[..., None]) for m, s in zip(moves, sigmas, strict=True)
        )
        length = 0.95 / max(0.95, -min(np.linalg.eigvalsh(move).min() for move in relative))
        for k, move in enumerate(moves):
            primal_root, dual_root = np.linalg.cholesky(diagonals[k] + length * move)
            _, sigmas[k], turn = np.linalg.svd(dual_root.mT @ primal_root)
            scalings[k] = scalings[k] @ primal_root @ turn.mT / np.sqrt(sigmas[k])[:, None]
        shrink = 0.03 if length > 0.9 else 0.3
    return point
