"""The chain from absorbances to the features that a model sees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixspec.spectra.filters import (
    GapDerivative,
    SavitzkyGolay,
    Wavelet,
    divided,
    emsc,
    emsc_parts,
    snv,
    snv_divisor,
)


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """In order: a filter, SNV or EMSC, and wavelets. Only EMSC's reference is learnt from data."""

    points: np.ndarray
    stretches: np.ndarray
    filter: SavitzkyGolay | GapDerivative | None = None
    snv: bool = False
    emsc_degree: int | None = None
    wavelet: Wavelet | None = None

    @property
    def places(self) -> np.ndarray:
        """Of the features on the axis."""
        return self.wavelet.places(self.points, self.stretches) if self.wavelet else self.points

    def filtered(self, spectra: np.ndarray) -> np.ndarray:
        return self.filter.apply(spectra, self.stretches) if self.filter else spectra

    def features(self, filtered: np.ndarray, reference: np.ndarray) -> np.ndarray:
        if self.emsc_degree is not None:
            filtered = emsc(filtered, reference, self.points, self.emsc_degree)
        return self._transformed(snv(filtered) if self.snv else filtered)

    def _transformed(self, spectra: np.ndarray) -> np.ndarray:
        return self.wavelet.apply(spectra, self.stretches) if self.wavelet else spectra

    def projection(
        self, directions: np.ndarray, reference: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From absorbances straight to features · directions, in one product.

        Every step is linear but for one divisor a spectrum, so the chain folds into the directions.
        """
        linear = self.filtered(np.eye(len(self.points)))
        divisor = np.empty((len(linear), 0))
        if self.emsc_degree is not None:
            linear, divisor = emsc_parts(linear, reference, self.points, self.emsc_degree)
        elif self.snv:
            linear = linear - linear.mean(axis=1, keepdims=True)
        matrix = np.vstack([(self._transformed(linear) @ directions).T, divisor.T])

        def project(spectra: np.ndarray) -> np.ndarray:
            product = (matrix @ spectra.T).T
            if self.emsc_degree is not None:
                return divided(product[:, :-1], product[:, -1:])
            return divided(product, snv_divisor(self.filtered(spectra))) if self.snv else product

        return project

    def describe(self) -> list[str]:
        steps = []
        if self.filter:
            name = "Savitzky-Golay" if isinstance(self.filter, SavitzkyGolay) else "gap derivative"
            steps.append(f"{name} {list(vars(self.filter).values())}")
        steps += ["SNV"] * self.snv
        if self.emsc_degree is not None:
            steps.append(f"EMSC of degree {self.emsc_degree}" if self.emsc_degree else "MSC")
        return steps + ([f"wavelets {list(vars(self.wavelet).values())}"] if self.wavelet else [])
