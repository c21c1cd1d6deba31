"""A saved calibration: its axis, preprocessing and PLS model, and how to apply them."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mixspec.calibration.pls import Pls
from mixspec.errors import InputError
from mixspec.io.read import PathLike
from mixspec.io.result import Result, show
from mixspec.spectra.filters import SavitzkyGolay, emsc

FINGERPRINT_COLUMN = "calibration_fingerprint"
_OUTLIER_DISTANCE = 3.0


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """On absorbances at the region's points: the filter, stretch by stretch, and then EMSC."""

    points: np.ndarray
    stretches: np.ndarray
    savgol: SavitzkyGolay | None
    emsc_degree: int | None

    def filtered(self, spectra: np.ndarray) -> np.ndarray:
        return self.savgol.apply(spectra, self.stretches) if self.savgol else spectra

    def corrected(self, filtered: np.ndarray, reference: np.ndarray) -> np.ndarray:
        if self.emsc_degree is None:
            return filtered
        return emsc(filtered, reference, self.points, self.emsc_degree)


def fingerprint(document: dict[str, Any], arrays: dict[str, np.ndarray] | Any) -> str:
    """Of everything that decides the scores and the prediction."""
    digest = hashlib.sha256(
        json.dumps([document[key] for key in ("trait", "savgol", "emsc", "y_mean")]).encode()
    )
    for name in ("points", "stretches", "emsc_reference", "x_mean", "rotation", "y_loadings"):
        digest.update(np.ascontiguousarray(arrays[name], "<f8").tobytes())
    return "cal-" + digest.hexdigest()[:16]


def signatures(spectra: np.ndarray) -> np.ndarray:
    """A few fixed projections that tell samples apart, without keeping their spectra."""
    phase = np.outer(np.arange(spectra.shape[1]) ** 2, np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]))
    return np.asarray(spectra @ np.cos(phase))


class Calibration(Result):
    """Tables: validation, factor_errors, coefficients, predictions, left_out and unmatched."""

    kind = "calibration"
    usual_files = ("validation.csv", "coefficients.csv", "predictions.csv")

    @property
    def trait(self) -> str:
        return str(self._document["trait"])

    @property
    def factors(self) -> int:
        return int(self._document["factors"])

    @property
    def fingerprint(self) -> str:
        return str(self._document["fingerprint"])

    @property
    def validated_r2(self) -> float:
        """The squared correlation in the test set or, without one, in cross-validation."""
        return float(self.validation["r2"].iloc[-1])

    @property
    def preprocessing(self) -> Preprocessing:
        savgol = self._document["savgol"] and SavitzkyGolay(*self._document["savgol"])
        return Preprocessing(
            self._arrays["points"], self._arrays["stretches"], savgol, self._document["emsc"]
        )

    @property
    def pls(self) -> Pls:
        x_mean, rotation, loadings, q = (
            self._arrays[n] for n in ("x_mean", "rotation", "x_loadings", "y_loadings")
        )
        return Pls(x_mean, rotation, loadings, self._document["y_mean"], q)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        loaded = super().load(folder)
        try:
            intact = fingerprint(loaded._document, loaded._arrays) == loaded.fingerprint
        except KeyError:
            intact = False
        if not intact:
            raise InputError(
                f"The calibration in {folder} was changed after it was saved. Restore it."
            )
        return loaded

    def apply(self, absorbance: np.ndarray) -> pd.DataFrame:
        """For absorbances at `preprocessing.points`: prediction, scores, distance and outlier flag.

        The distance is the global H: the squared Mahalanobis distance of the scores, per factor.
        """
        steps, pls = self.preprocessing, self.pls
        scores = np.full((len(absorbance), self.factors), np.nan)
        known = ~np.isnan(absorbance[:, 0])
        if known.any():
            filtered = steps.filtered(absorbance if known.all() else absorbance[known])
            scores[known] = pls.scores(steps.corrected(filtered, self._arrays["emsc_reference"]))
        distance = (scores**2 / self._arrays["score_variance"]).mean(axis=1)
        columns = {f"{self.trait}_predicted": pls.y_mean + scores @ pls.y_loadings}
        columns |= {f"score{k + 1}": score for k, score in enumerate(scores.T)}
        return pd.DataFrame(
            columns | {"distance": distance, "outlier": (distance > _OUTLIER_DISTANCE) * 1}
        )

    def is_off_scale(self, absorbance: np.ndarray) -> np.ndarray:
        """Which spectra are far from the mean one, beside both its size and the samples' spread."""
        mean = self._arrays["absorbance_mean"]
        squares = (
            np.einsum("ij,ij->i", absorbance, absorbance) - 2 * (absorbance @ mean) + mean @ mean
        )
        spread = self._document["absorbance_spread"]
        return np.asarray(squares > max(16 * spread**2 * len(mean), 0.16 * (mean @ mean)))

    def was_trained_on(self, signature: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Which samples have, but for rounding, the spectrum and value of a training sample."""
        from scipy.spatial import KDTree

        trained, trained_values = self._arrays["signatures"], self._arrays["trait_values"]
        tree = KDTree(trained)
        radius = 0.05 * np.median(tree.query(trained, 2)[0][:, 1]) + 1e-6 * np.abs(trained).max()
        shared, usable = (
            np.zeros(len(values), bool),
            np.flatnonzero(~np.isnan(signature[:, 0] + values)),
        )
        tolerance = 0.01 * trained_values.std()
        for row, near in zip(usable, tree.query_ball_point(signature[usable], radius), strict=True):
            shared[row] = (np.abs(trained_values[near] - values[row]) <= tolerance).any()
        return shared

    def __repr__(self) -> str:
        info, points = self._document, self._arrays["points"]
        steps = ["absorbance from transmittance"] * info["transmittance"]
        steps += [f"Savitzky-Golay {info['savgol']}"] * bool(info["savgol"])
        steps += [f"EMSC of degree {info['emsc']}"] * (info["emsc"] is not None)
        steps += ["centred and scaled" if info["scale"] else "centred"]
        lines = [
            f"PLS calibration of {self.trait}: {self.factors} factors "
            f"({info['factors_chosen_by']})",
            f"Region {info['region']}: {len(points):,} points from {points[0]:g} to "
            f"{points[-1]:g}; {', '.join(steps)}",
            f"Cross-validation: {info['split']}",
            *info["notes"],
            "",
            show(self.validation),
            "r2 is the squared correlation; r2_explained is 1 - SSE/SST.",
        ]
        return "\n".join(lines)
