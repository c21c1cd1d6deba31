"""Searches for a set of columns, judged by the cross-validated error of PLS."""

import numpy as np

from mixspec.calibration.methods.extraction import Extraction, centred, extract
from mixspec.calibration.methods.tuning import Inner
from mixspec.spectra.components import spreads

_MOST_FACTORS = 10
_SHRINK = 0.8  # of the columns, at each step of elimination
_TOLERANCES = np.arange(13) / 100
_REPEATS = 20
_INTERVALS, _POPULATION, _GENERATIONS, _FOLDS = 60, 24, 20, 3


def _squares(found: Extraction, y: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Held-out squared errors, sets × factor counts."""
    sets, rows = np.nonzero(~training)
    squares = np.zeros(found.squares.shape)
    np.add.at(squares, sets, ((found.predictions(sets, rows) - y[rows, None]) ** 2).sum(axis=2))
    return squares


def _errors(
    x: np.ndarray, y: np.ndarray, candidates: np.ndarray, masks: np.ndarray, scale: bool
) -> np.ndarray:
    """Each candidate's squared error over these splits, at its best factor count."""
    errors = []
    for some in np.array_split(
        candidates, min(len(candidates), 1 + len(candidates) * masks.size // 200_000)
    ):
        training, columns = np.tile(masks, (len(some), 1)), np.repeat(some, len(masks), axis=0)
        found = extract(x, y, training, _MOST_FACTORS, scale=scale, columns=columns)
        errors.append(_squares(found, y, training).reshape(len(some), len(masks), -1).sum(axis=1))
    return np.asarray(np.concatenate(errors).min(axis=1))


def eliminate(x: np.ndarray, y: np.ndarray, inner: Inner, scale: bool, by_vip: bool) -> np.ndarray:
    """Recursive elimination (Tedde et al. 2021). Each fold ranks and drops its own columns, so
    that the error at each size is a fair one; a last set, of all rows, gives the candidates."""
    x = centred(x)
    training = np.vstack([inner.masks(), np.ones(len(x), bool)])
    columns = np.ones((len(training), x.shape[1]), bool)
    units = spreads(x) if scale else 1.0
    candidates, errors, size = [], [], x.shape[1]
    while size:
        found = extract(
            x, y, training, _MOST_FACTORS, scale=scale, columns=columns, directions=True
        )
        squares = _squares(found, y, training).sum(axis=0)
        candidates.append(columns[-1])
        errors.append(np.sqrt(squares.min()))
        best = found.first(int(squares.argmin()) + 1)
        importance = best.vip() if by_vip else np.linalg.norm(best.coefficients(), axis=2) * units
        order = np.argsort(-np.where(columns, importance, -1), axis=1, kind="stable")
        size = int(size * _SHRINK)
        columns = np.argsort(order, axis=1) < size
    within = np.array(errors) <= min(errors) * (1 + _TOLERANCES[:, None])
    smallest = np.array(candidates)[np.unique([np.flatnonzero(row)[-1] for row in within])[::-1]]
    return np.flatnonzero(
        smallest[_errors(x, y, smallest, inner.repeated(_REPEATS), scale).argmin()]
    )


def evolve(x: np.ndarray, y: np.ndarray, inner: Inner, scale: bool) -> np.ndarray:
    """A genetic algorithm on intervals of columns: tournaments, uniform crossover and mutation,
    with the best of parents and offspring kept."""
    x, masks, rng = centred(x), inner.masks(_FOLDS), np.random.default_rng(inner.seed)
    genes = min(_INTERVALS, x.shape[1])
    gene_of = np.arange(x.shape[1]) * genes // x.shape[1]
    population, errors = np.empty((0, genes), bool), np.empty(0)
    offspring = rng.random((_POPULATION, genes)) < rng.uniform(0.1, 0.7, (_POPULATION, 1))
    offspring[0] = True
    for _ in range(_GENERATIONS):
        offspring = np.unique(offspring[offspring.any(axis=1)], axis=0)
        offspring = offspring[~(offspring[:, None] == population).all(axis=2).any(axis=1)]
        if len(offspring):
            population = np.vstack([population, offspring])
            errors = np.append(errors, _errors(x, y, offspring[:, gene_of], masks, scale))
            fittest = np.argsort(errors, kind="stable")[:_POPULATION]
            population, errors = population[fittest], errors[fittest]
        one, other = population[rng.integers(len(population), size=(2, 2, _POPULATION)).min(axis=0)]
        offspring = np.where(rng.random(one.shape) < 0.5, one, other) ^ (
            rng.random(one.shape) < 1 / genes
        )
    return np.flatnonzero(population[0, gene_of])
