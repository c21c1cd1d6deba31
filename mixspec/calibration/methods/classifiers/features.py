"""More samples or more features from the same spectra (Vistamilk challenge 2022)."""

import numpy as np

from mixspec.calibration.methods.models import Polynomials
from mixspec.calibration.methods.selection.scores import best_columns, fisher_scores

_TERMS = 4
_FACTORS = 3
_BLOCK = 1 << 22


def augmented(spectra: np.ndarray, copies: int, seed: int) -> np.ndarray:
    """The spectra, and then copies with a random offset, gain and slope (Bjerrum et al. 2017).

    Offsets and slopes reach a tenth of the spread of all absorbances; gains, 5%.
    """
    rng = np.random.default_rng(seed)
    repeated = np.tile(spectra, (copies, 1))
    offset, gain, slope = rng.uniform(-1, 1, (3, len(repeated), 1))
    baseline = 0.1 * spectra.std() * (offset + slope * np.linspace(-0.5, 0.5, spectra.shape[1]))
    return np.vstack([spectra, repeated * (1 + 0.05 * gain) + baseline])


def random_polynomials(columns: int, count: int, seed: int) -> Polynomials:
    """The columns themselves, then random sums of up to four products of up to three columns."""
    rng = np.random.default_rng(seed)
    terms = rng.integers(1, _TERMS + 1, count)
    factors = rng.integers(1, _FACTORS + 1, (count, _TERMS))
    factors[terms == 1] = factors[terms == 1].clip(2)  # A lone factor would repeat a column.
    has_term = np.arange(_TERMS) < terms[:, None]
    has_factor = np.arange(_FACTORS) < factors[..., None]
    picks = rng.integers(columns, size=(count, _TERMS, _FACTORS))
    picks = np.where(has_factor, picks, -1)
    signs = rng.choice([-1.0, 1.0], (count, _TERMS)) * has_term

    plain_picks = np.full((columns, _TERMS, _FACTORS), -1)
    plain_picks[:, 0, 0] = np.arange(columns)
    plain_signs = np.zeros((columns, _TERMS))
    plain_signs[:, 0] = 1
    return Polynomials(np.vstack([plain_picks, picks]), np.vstack([plain_signs, signs]))


def best_polynomials(x: np.ndarray, y: np.ndarray, count: int, kept: int, seed: int) -> Polynomials:
    """Those with the highest F between the classes."""
    candidates = random_polynomials(x.shape[1], count, seed)
    total = len(candidates.signs)
    scores = []
    for block in np.array_split(np.arange(total), 1 + len(x) * total // _BLOCK):
        features = Polynomials(candidates.columns[block], candidates.signs[block]).predict(x)
        scores.append(fisher_scores(features, y))
    best = best_columns(np.concatenate(scores), kept)
    return Polynomials(candidates.columns[best], candidates.signs[best])
