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
        """Where on the axis each feature lies."""
        return self.wavelet.places(self.points, self.stretches) if self.wavelet else self.points

    def filtered(self, spectra: np.ndarray) -> np.ndarray:
        return self.filter.apply(spectra, self.stretches) if self.filter else spectra

    def features(self, filtered: np.ndarray, reference: np.ndarray) -> np.ndarray:
        if self.emsc_degree is not None:
            filtered = emsc(filtered, reference, self.points, self.emsc_degree)
        if self.snv:
            filtered = snv(filtered)
        return self._transformed(filtered)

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
        folded = self._transformed(linear) @ directions
        matrix = np.vstack([folded.T, divisor.T])

        def project(spectra: np.ndarray) -> np.ndarray:
            product = (matrix @ spectra.T).T
            if self.emsc_degree is not None:
                return divided(product[:, :-1], product[:, -1:])
            if self.snv:
                return divided(product, snv_divisor(self.filtered(spectra)))
            return product

        return project

    def describe(self) -> list[str]:
        steps = []
        if self.filter:
            name = "Savitzky-Golay" if isinstance(self.filter, SavitzkyGolay) else "gap derivative"
            steps.append(f"{name} {list(vars(self.filter).values())}")
        if self.snv:
            steps.append("SNV")
        if self.emsc_degree is not None:
            name = f"EMSC of degree {self.emsc_degree}" if self.emsc_degree else "MSC"
            steps.append(name)
        if self.wavelet:
            steps.append(f"wavelets {list(vars(self.wavelet).values())}")
        return steps
