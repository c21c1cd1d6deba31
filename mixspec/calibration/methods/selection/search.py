"""Searches for a set of columns, judged by the cross-validated error of PLS."""

import numpy as np

from mixspec.calibration.methods.extraction import Extraction, centred, extract
from mixspec.calibration.methods.tuning import Inner
from mixspec.spectra.components import spreads

_MOST_FACTORS = 10
_SHRINK = 0.8  # of the columns, at each step of elimination
_TOLERANCES = np.arange(13) / 100
_REPEATS = 20
_INTERVALS = 60
_POPULATION = 24
_GENERATIONS = 20
_FOLDS = 3


def _squares(extraction: Extraction, y: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Held-out squared errors, sets × factor counts."""
    sets, rows = np.nonzero(~training)
    errors = extraction.predictions(sets, rows) - y[rows, None]
    squares = np.zeros(extraction.squares.shape)
    np.add.at(squares, sets, (errors**2).sum(axis=2))
    return squares


def _errors(
    x: np.ndarray, y: np.ndarray, candidates: np.ndarray, masks: np.ndarray, scale: bool
) -> np.ndarray:
    """Each candidate's squared error over these splits, at its best factor count."""
    block_count = min(len(candidates), 1 + len(candidates) * masks.size // 200_000)
    errors = []
    for block in np.array_split(candidates, block_count):
        training = np.tile(masks, (len(block), 1))
        columns = np.repeat(block, len(masks), axis=0)
        extraction = extract(x, y, training, _MOST_FACTORS, scale=scale, columns=columns)
        squares = _squares(extraction, y, training).reshape(len(block), len(masks), -1)
        errors.append(squares.sum(axis=1))
    return np.asarray(np.concatenate(errors).min(axis=1))


def eliminate(x: np.ndarray, y: np.ndarray, inner: Inner, scale: bool, by_vip: bool) -> np.ndarray:
    """Recursive elimination (Tedde et al. 2021).

    Each fold ranks and drops its own columns, so that the error at each size is a fair one. A last
    training set, of all rows, gives the candidates.
    """
    x = centred(x)
    training = np.vstack([inner.masks(), np.ones(len(x), bool)])
    columns = np.ones((len(training), x.shape[1]), bool)
    units = spreads(x) if scale else 1.0
    candidates = []
    errors = []
    size = x.shape[1]
    while size:
        extraction = extract(
            x, y, training, _MOST_FACTORS, scale=scale, columns=columns, directions=True
        )
        squares = _squares(extraction, y, training).sum(axis=0)
        candidates.append(columns[-1])
        errors.append(np.sqrt(squares.min()))
        best = extraction.first(int(squares.argmin()) + 1)
        importance = best.vip() if by_vip else np.linalg.norm(best.coefficients(), axis=2) * units
        order = np.argsort(-np.where(columns, importance, -1), axis=1, kind="stable")
        size = int(size * _SHRINK)
        columns = np.argsort(order, axis=1) < size

    # The smallest candidate within each tolerance of the least error goes to a final round.
    is_within = np.array(errors) <= min(errors) * (1 + _TOLERANCES[:, None])
    smallest = np.unique([np.flatnonzero(row)[-1] for row in is_within])
    finalists = np.array(candidates)[smallest[::-1]]
    final_errors = _errors(x, y, finalists, inner.repeated(_REPEATS), scale)
    return np.flatnonzero(finalists[final_errors.argmin()])


def evolve(x: np.ndarray, y: np.ndarray, inner: Inner, scale: bool) -> np.ndarray:
    """A genetic algorithm on intervals of columns, which keeps the best of each generation."""
    x = centred(x)
    masks = inner.masks(_FOLDS)
    rng = np.random.default_rng(inner.seed)
    genes = min(_INTERVALS, x.shape[1])
    gene_of = np.arange(x.shape[1]) * genes // x.shape[1]
    population = np.empty((0, genes), bool)
    errors = np.empty(0)
    offspring = rng.random((_POPULATION, genes)) < rng.uniform(0.1, 0.7, (_POPULATION, 1))
    offspring[0] = True
    for _ in range(_GENERATIONS):
        offspring = np.unique(offspring[offspring.any(axis=1)], axis=0)
        is_known = (offspring[:, None] == population).all(axis=2).any(axis=1)
        offspring = offspring[~is_known]
        if len(offspring):
            population = np.vstack([population, offspring])
            errors = np.append(errors, _errors(x, y, offspring[:, gene_of], masks, scale))
            fittest = np.argsort(errors, kind="stable")[:_POPULATION]
            population = population[fittest]
            errors = errors[fittest]
        offspring = _breed(population, rng)
    return np.flatnonzero(population[0, gene_of])


def _breed(population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tournaments of two, uniform crossover and mutation. The population has its best first."""
    winners = rng.integers(len(population), size=(2, 2, _POPULATION)).min(axis=0)
    sires, dams = population[winners]
    from_sire = rng.random(sires.shape) < 0.5
    mutates = rng.random(sires.shape) < 1 / population.shape[1]
    return np.asarray(np.where(from_sire, sires, dams) ^ mutates)
