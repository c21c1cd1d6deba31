"""More samples or more features from the same spectra (Vistamilk challenge 2022)."""

import numpy as np

from mixspec.calibration.methods.models import Polynomials
from mixspec.calibration.methods.selection.scores import best_columns, fisher_scores

_TERMS, _FACTORS = 4, 3
_BLOCK = 1 << 22


def augmented(spectra: np.ndarray, copies: int, seed: int) -> np.ndarray:
    """The spectra, and then copies with a random offset, gain and slope (Bjerrum et al. 2017).

    Offsets and slopes reach a tenth of the spread of all absorbances; gains, 5%.
    """
    rng, repeated = np.random.default_rng(seed), np.tile(spectra, (copies, 1))
    offset, gain, slope = rng.uniform(-1, 1, (3, len(repeated), 1))
    baseline = 0.1 * spectra.std() * (offset + slope * np.linspace(-0.5, 0.5, spectra.shape[1]))
    return np.vstack([spectra, repeated * (1 + 0.05 * gain) + baseline])


def random_polynomials(columns: int, count: int, seed: int) -> Polynomials:
    """The columns themselves, then random sums of up to four products of up to three columns."""
    rng = np.random.default_rng(seed)
    terms, factors = (
        rng.integers(1, _TERMS + 1, count),
        rng.integers(1, _FACTORS + 1, (count, _TERMS)),
    )
    factors[terms == 1] = factors[terms == 1].clip(2)
    picks = np.where(
        np.arange(_FACTORS) < factors[..., None],
        rng.integers(columns, size=(count, _TERMS, _FACTORS)),
        -1,
    )
    signs = rng.choice([-1.0, 1.0], (count, _TERMS)) * (np.arange(_TERMS) < terms[:, None])
    own = np.full((columns, _TERMS, _FACTORS), -1)
    own[:, 0, 0] = np.arange(columns)
    return Polynomials(np.vstack([own, picks]), np.vstack([(own[..., 0] >= 0) * 1.0, signs]))


def best_polynomials(x: np.ndarray, y: np.ndarray, count: int, kept: int, seed: int) -> Polynomials:
    """Those with the highest F between the classes."""
    every = random_polynomials(x.shape[1], count, seed)
    blocks = np.array_split(np.arange(len(every.signs)), 1 + len(x) * len(every.signs) // _BLOCK)
    scores = [
        fisher_scores(Polynomials(every.columns[b], every.signs[b]).predict(x), y) for b in blocks
    ]
    best = best_columns(np.concatenate(scores), kept)
    return Polynomials(every.columns[best], every.signs[best])
